//! The backward pass of a hidden semi-Markov model, from the filtered probabilities alone. αₜ(i) is the
//! filtered probability of state i, Hₜ(i) the probability that its spell ends after row t, and A the
//! transition matrix between spells.
//!
//! If a spell of state j begins at row t + 1, the one before it was of state i with a chance in
//! proportion to αₜ(i) Hₜ(i) Aᵢⱼ. If a spell ends at row t, it has each age with a chance in proportion
//! to that age's weight times its hazard. Smoothing shares probability out by these rules, and
//! sampling draws by them.

use std::ops::Range;

use estep_logspace::simd::{MAX_LANES, Scalar, Simd};
use estep_logspace::strip::Strip;
use estep_logspace::{kernel, softmax};
use estep_numeric::limits::require_room;
use estep_numeric::{Merge, Result, parallel};

use super::forward::{Forward, for_each_row};
use crate::block::{Buffers, SpellRecord, blocks};
use crate::chain::{Spells, Trellis};
use crate::posterior::{Expectation, Goal, Posterior, SpellCounts, Task, Visit};

/// The forward pass over some whole sequences, with what it noted of each row. Rows count from the
/// first of those sequences.
struct History {
    forward: Forward,
    log_likelihood: f64,
    /// K for each row.
    records: Vec<SpellRecord>,
    /// Whether the probabilities in each row's records are logarithms.
    in_logs: Vec<bool>,
    /// Whether each row starts a sequence, and then one more that is true.
    starts: Vec<bool>,
    /// For each state, the `begun` and the `lengths` of [`super::ages::Ages::rewind`].
    begun: Vec<Vec<f64>>,
    lengths: Vec<Vec<f64>>,
}

impl History {
    fn new(
        trellis: Trellis<'_>,
        spells: Spells<'_>,
        rows: Range<usize>,
        buffers: &mut Buffers,
    ) -> Result<Self> {
        let states = trellis.states;
        require_room("rows", rows.len(), 6 * states)?;
        let Buffers { block, states: strips, spell_weights: memory, spell_records, .. } = buffers;
        let (mut forward, mut records) =
            (Forward::new(spells, memory), std::mem::take(spell_records));
        records.clear();
        records.reserve(rows.len() * states);
        let (mut log_likelihood, mut in_logs, mut starts) =
            (0.0, vec![false; rows.len()], Vec::new());
        for_each_row(trellis, rows.clone(), (block, strips), |row, is_start, densities| {
            log_likelihood += forward.update(is_start, densities)?;
            if !forward.earlier_logs.is_empty() {
                let earlier = &mut records[(row - rows.start - 1) * states..];
                earlier
                    .iter_mut()
                    .zip(&forward.earlier_logs)
                    .for_each(|(record, &log)| record.probability = log);
                in_logs[row - rows.start - 1] = true;
            }
            for state in 0..states {
                records.push(forward.ages[state].record(forward.probabilities[state]));
            }
            starts.push(is_start);
            Some(())
        })?;
        starts.push(true);
        let zeros = |_| {
            let mut zeros = memory.pop().unwrap_or_default();
            zeros.clear();
            zeros.resize(rows.len() + MAX_LANES, 0.0);
            zeros
        };
        let begun = (0..states).map(zeros).collect();
        let lengths = forward.ages.iter().map(|ages| vec![0.0; ages.table_length()]).collect();
        Ok(Self { forward, log_likelihood, records, in_logs, starts, begun, lengths })
    }

    /// Makes `row` the latest row of each state's ages.
    #[inline(always)]
    fn restore(&mut self, row: usize) {
        let states = self.begun.len();
        for state in 0..states {
            self.forward.ages[state].restore(self.records[row * states + state]);
        }
    }

    /// Sets `out` in proportion to the chance of each state at `row`, given that a spell of state `to`
    /// begins right after it. Returns their sum.
    #[inline(always)]
    fn predecessors(&self, row: usize, to: usize, out: &mut [f64]) -> f64 {
        let (states, mut total) = (out.len(), 0.0);
        let records = &self.records[row * states..][..states];
        let matrix = &self.forward.matrix[..states * states];
        if self.in_logs[row] {
            for (from, SpellRecord { probability: log, ends, .. }) in records.iter().enumerate() {
                out[from] = log + ends.ln() + matrix[from * states + to].ln();
            }
            softmax(out);
            return 1.0;
        }
        for from in 0..states {
            out[from] = records[from].probability * records[from].ends * matrix[from * states + to];
            total += out[from];
        }
        total
    }

    /// Leaves its memory for the next pass.
    fn recycle(self, buffers: &mut Buffers) {
        buffers.spell_weights.extend(self.begun);
        buffers.spell_weights.extend(self.forward.ages.into_iter().map(|ages| ages.weights));
        buffers.spell_records = self.records;
    }
}

pub(crate) fn forward_backward<S: Merge + Send>(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    task: &Task<'_, S>,
) -> Result<Expectation<S>> {
    let groups = &trellis.sequences.groups;
    parallel::sum(groups.len(), |group| {
        let (rows, mut sum) = (groups[group].clone(), (task.zero)());
        let visit: &mut Visit = &mut |block| (task.add)(&mut sum, block);
        let found = trellis.sequences.buffers.with(|buffers| match task.goal {
            Goal::Smooth => smooth(trellis, spells, rows, buffers, visit),
            Goal::Filter | Goal::Objective => filter(trellis, spells, rows, buffers, visit),
        })?;
        Ok(found.with_sum(sum))
    })
}

fn filter(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    rows: Range<usize>,
    buffers: &mut Buffers,
    visit: &mut Visit,
) -> Result<Expectation> {
    let (mut forward, mut found) =
        (Forward::new(spells, &mut Vec::new()), Expectation::zero(trellis.states, ()));
    let mut filtered = vec![Strip::default(); trellis.states];
    for rows in blocks(rows) {
        let memory = (&mut buffers.block, &mut buffers.states);
        for_each_row(trellis, rows.clone(), memory, |row, is_start, densities| {
            found.objective += forward.filter(is_start, densities)?;
            for state in 0..filtered.len() {
                filtered[state][row - rows.start] = forward.probabilities[state];
            }
            Some(())
        })?;
        visit(Posterior {
            block: &mut buffers.block,
            states: &mut filtered,
            transitions: &[],
            moves: &[],
        });
    }
    Ok(found)
}

fn smooth(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    rows: Range<usize>,
    buffers: &mut Buffers,
    visit: &mut Visit,
) -> Result<Expectation> {
    let (states, mut history) =
        (trellis.states, History::new(trellis, spells, rows.clone(), buffers)?);
    let mut counts =
        Expectation { objective: history.log_likelihood, ..Expectation::zero(states, ()) };
    counts.spells = vec![SpellCounts::default(); states];
    let mut beginning = vec![0.0; states];
    for block in blocks(rows.clone()).rev() {
        let (offsets, strips) =
            (block.start - rows.start..block.end - rows.start, &mut buffers.states[..states]);
        smooth_block(&mut history, offsets, &mut beginning, strips, &mut counts);
        buffers.block.select(block);
        visit(Posterior {
            block: &mut buffers.block,
            states: strips,
            transitions: &[],
            moves: &[],
        });
    }
    for (spells, lengths) in counts.spells.iter_mut().zip(&history.lengths) {
        let by_length = (1..).zip(lengths.iter().rev().skip(MAX_LANES));
        by_length.for_each(|(length, &count)| spells.add(length, false, count));
    }
    history.recycle(buffers);
    Ok(counts)
}

kernel! {
    /// Goes back over some rows, and writes their posteriors to `strips`. `beginning` carries, from each
    /// row to the one before, the posterior probability that a spell of each state begins there.
    fn smooth_block(simd, history: &mut History, rows: Range<usize>, beginning: &mut [f64], strips: &mut [Strip], counts: &mut Expectation) {
        // A known K unrolls the loops, which for a few states cost more than the arithmetic.
        match beginning.len() {
            2 => smooth_rows(simd, history, rows, &mut beginning[..2], strips, counts),
            3 => smooth_rows(simd, history, rows, &mut beginning[..3], strips, counts),
            4 => smooth_rows(simd, history, rows, &mut beginning[..4], strips, counts),
            _ => smooth_rows(simd, history, rows, beginning, strips, counts),
        }
    }
}

#[inline(always)]
fn smooth_rows<S: Simd>(
    simd: S,
    history: &mut History,
    rows: Range<usize>,
    beginning: &mut [f64],
    strips: &mut [Strip],
    counts: &mut Expectation,
) {
    let states = beginning.len();
    let (mut ended, mut odds) = (vec![0.0; states], vec![0.0; states]);
    let (ended, odds) = (&mut ended[..states], &mut odds[..states]);
    for row in rows.clone().rev() {
        history.restore(row);
        for to in 0..states {
            if history.starts[row + 1] {
                // The last spell of a sequence is cut short, so all that is known of it is its age.
                let (ages, probability) =
                    (&history.forward.ages[to], history.records[row * states + to].probability);
                for (first, weight) in ages.beginnings(true) {
                    history.begun[to][first] += probability * weight;
                    counts.spells[to].add(row + 1 - first, true, probability * weight);
                }
            } else if beginning[to] > NO_WEIGHT {
                let factor = beginning[to] / history.predecessors(row, to, odds);
                for from in 0..states {
                    counts.transitions[..states * states][from * states + to] +=
                        odds[from] * factor;
                    ended[from] += odds[from] * factor;
                }
            }
        }
        let History { forward, begun, lengths, .. } = history;
        for state in 0..states {
            let ended = std::mem::take(&mut ended[state]);
            [strips[state][row - rows.start], beginning[state]] =
                forward.ages[state].rewind(simd, ended, &mut begun[state], &mut lengths[state]);
            counts.initial[state] += if history.starts[row] { beginning[state] } else { 0.0 };
        }
    }
}

/// A posterior probability below this is not followed back, so that no product is subnormal.
const NO_WEIGHT: f64 = 1e-150;

pub(crate) fn sample_paths(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    draws: usize,
    uniform: &mut dyn FnMut() -> f64,
) -> Result<Vec<usize>> {
    let (rows, states) = (trellis.sequences.rows, trellis.states);
    require_room("draws", rows, draws)?;
    let mut history = trellis
        .sequences
        .buffers
        .with(|buffers| History::new(trellis, spells, 0..rows, buffers))?;
    // Paths are drawn backwards, one spell at a time. `drawn_from` has the earliest row that each has
    // reached.
    let (mut paths, mut drawn_from, mut odds) =
        (vec![0; draws * rows], vec![rows; draws], vec![0.0; states]);
    for row in (0..rows).rev() {
        history.restore(row);
        let is_last = history.starts[row + 1];
        for (path, first) in
            paths.chunks_mut(rows).zip(&mut drawn_from).filter(|draw| *draw.1 > row)
        {
            let total = if is_last {
                (0..states).for_each(|k| odds[k] = history.records[row * states + k].probability);
                1.0
            } else {
                history.predecessors(row, path[row + 1], &mut odds)
            };
            let state = pick(odds.iter().copied().enumerate(), total * uniform());
            *first = pick(history.forward.ages[state].beginnings(is_last), uniform()).min(row);
            path[*first..=row].fill(state);
        }
        let History { forward, begun, lengths, .. } = &mut history;
        for (state, ages) in forward.ages.iter_mut().enumerate() {
            ages.rewind(Scalar, 0.0, &mut begun[state], &mut lengths[state]);
        }
    }
    Ok(paths)
}

/// The first outcome at which the running sum of the weights passes `target`, or else the last one
/// that is possible.
fn pick(outcomes: impl Iterator<Item = (usize, f64)>, mut target: f64) -> usize {
    let mut chosen = 0;
    for (outcome, weight) in outcomes.filter(|outcome| outcome.1 > 0.0) {
        (chosen, target) = (outcome, target - weight);
        if target < 0.0 {
            break;
        }
    }
    chosen
}
