//! The backward pass of a hidden semi-Markov model, from the filtered probabilities alone. αₜ(i) is the
//! filtered probability of state i, Hₜ(i) the probability that its spell ends after row t, and A the
//! transition matrix between spells.
//!
//! If a spell of state j begins at row t + 1, the one before it was of state i with a chance in
//! proportion to αₜ(i) Hₜ(i) Aᵢⱼ. If a spell ends at row t, it has each age with a chance in proportion
//! to that age's weight times its hazard. Smoothing shares probability out by these rules, and
//! sampling draws by them.

use std::ops::Range;

use estep_logspace::simd::{Lanes, Scalar, Simd};
use estep_logspace::strip::Strip;
use estep_logspace::{kernel, softmax};
use estep_numeric::limits::require_room;
use estep_numeric::{Merge, Result, parallel};

use super::ages::Tally;
use super::filter::filter;
use super::forward::Forward;
use super::square::Square;
use crate::block::{Buffers, blocks};
use crate::chain::{Spells, Trellis};
use crate::posterior::{Expectation, Goal, Posterior, Task, Visit};

/// A posterior probability below this is not followed back, so that no product is subnormal.
const NO_WEIGHT: f64 = 1e-150;

/// The forward pass over some whole sequences, and what the way back has found so far. Rows count from
/// the first of those sequences.
struct History {
    forward: Forward,
    log_likelihood: f64,
    /// Whether each row starts a sequence, and then one more that is true.
    starts: Vec<bool>,
    tallies: Vec<Tally>,
    /// The expected numbers of first states, and of moves from one spell to the next.
    initial: Vec<f64>,
    moves: Square,
    /// For each state, the posterior probability that a spell of it begins right after the latest row.
    beginning: Vec<f64>,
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
        let mut forward = Forward::new(spells, buffers);
        forward.records.reserve(rows.len() * states);
        let each = blocks(rows.clone()).map(|block| forward.read(trellis, block, buffers));
        let log_likelihood = each.sum::<Result<f64>>()?;
        let mut starts = vec![false; rows.len() + 1];
        let firsts = trellis.sequences.starts_in(rows.clone()).chain([rows.end]);
        firsts.for_each(|row| starts[row - rows.start] = true);
        let memory = std::iter::repeat_with(|| buffers.spell_weights.pop().unwrap_or_default());
        let each = forward.states.iter().zip(memory);
        let tallies = each.map(|(state, memory)| Tally::new(&state.ages, memory)).collect();
        let (initial, moves) = (vec![0.0; states], Square::from_fn(states, |_, _| 0.0));
        let beginning = moves.zeros();
        Ok(Self { forward, log_likelihood, starts, tallies, initial, moves, beginning })
    }

    /// The K values of ln α at `row`, if the row after it was taken in logarithms.
    #[inline(always)]
    fn take_logs(&mut self, row: usize) -> Option<Vec<f64>> {
        self.forward.logs.pop_if(|logs| logs.0 == row).map(|logs| logs.1)
    }

    /// Shares `beginning` among the states at `row`, and counts those moves. `factors` gets the
    /// posterior probability that a spell of each state ends there, over the chance H of that.
    ///
    /// The move from i to j has the probability α(i) H(i) Aᵢⱼ beginning(j) / entering(j).
    #[inline(always)]
    fn go_back<S: Simd>(&mut self, simd: S, row: usize, factors: &mut [f64], ratios: &mut [f64]) {
        let (states, matrix) = (factors.len(), &self.forward.matrix);
        let records = &self.forward.records[row * states..][..states];
        let leaving = records.iter().map(|record| record.probability * record.ends);
        matrix.combine_rows(simd, leaving, ratios);
        let vectors = states.div_ceil(S::F64_LANES);
        for v in 0..vectors {
            let beginning = Lanes::load(simd, &self.beginning, v);
            let ratio = beginning / Lanes::load(simd, ratios, v);
            beginning.less_than(NO_WEIGHT).select(0.0, ratio).store(ratios, v);
        }
        for (from, record) in records.iter().enumerate() {
            let (moves, mut sum) = (self.moves.row_mut(from), Lanes::splat(simd, 0.0));
            for v in 0..vectors {
                let odds = Lanes::load(simd, matrix.row(from), v) * Lanes::load(simd, ratios, v);
                let factor = odds * record.probability;
                factor.mul_add(record.ends, Lanes::load(simd, moves, v)).store(moves, v);
                sum += factor;
            }
            factors[from] = sum.sum();
        }
    }

    /// [`Self::go_back`] from the `logs` of α.
    #[inline(never)]
    fn go_back_in_logs(&mut self, row: usize, logs: &[f64], factors: &mut [f64]) {
        let (states, mut odds) = (factors.len(), factors.to_vec());
        factors.fill(0.0);
        for to in (0..states).filter(|&to| self.beginning[to] > NO_WEIGHT) {
            self.forward.predecessors(row, Some(logs), to, &mut odds);
            for from in (0..states).filter(|&from| odds[from] > 0.0) {
                let moving = odds[from] * self.beginning[to];
                self.moves.row_mut(from)[to] += moving;
                factors[from] += moving / self.forward.records[row * states + from].ends;
            }
        }
    }

    /// Leaves its memory for the next pass.
    fn recycle(self, buffers: &mut Buffers) {
        let weights = self.forward.states.into_iter().map(|state| state.ages.weights);
        buffers
            .spell_weights
            .extend(self.tallies.into_iter().map(|tally| tally.begun).chain(weights));
        buffers.spell_records = self.forward.records;
    }
}

impl Forward {
    /// Sets `out` in proportion to the chance of each state at `row`, given that a spell of state `to`
    /// begins right after it.
    fn predecessors(&self, row: usize, logs: Option<&[f64]>, to: usize, out: &mut [f64]) {
        let records = &self.records[row * out.len()..][..out.len()];
        for (from, record) in records.iter().enumerate() {
            let moving = self.matrix.row(from)[to];
            out[from] = match logs {
                Some(logs) => logs[from] + record.ends.ln() + moving.ln(),
                None => record.probability * record.ends * moving,
            };
        }
        if logs.is_some() {
            softmax(out);
        }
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

fn smooth(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    rows: Range<usize>,
    buffers: &mut Buffers,
    visit: &mut Visit,
) -> Result<Expectation> {
    let (states, mut history) =
        (trellis.states, History::new(trellis, spells, rows.clone(), buffers)?);
    for block in blocks(rows.clone()).rev() {
        let (offsets, strips) =
            (block.start - rows.start..block.end - rows.start, &mut buffers.states[..states]);
        smooth_block(&mut history, offsets, strips);
        buffers.block.select(block);
        visit(Posterior {
            block: &mut buffers.block,
            states: strips,
            transitions: &[],
            moves: &[],
        });
    }
    let counts = Expectation {
        objective: history.log_likelihood,
        initial: history.initial.clone(),
        transitions: (0..states)
            .flat_map(|from| &history.moves.row(from)[..states])
            .copied()
            .collect(),
        spells: history.tallies.iter().map(Tally::counts).collect(),
        ..Expectation::zero(states, ())
    };
    history.recycle(buffers);
    Ok(counts)
}

kernel! {
    /// Goes back over some rows, and writes their posteriors to `strips`.
    fn smooth_block(simd, history: &mut History, rows: Range<usize>, strips: &mut [Strip]) {
        // A known K unrolls the loops, which for a few states cost more than the arithmetic.
        match strips.len() {
            2 => smooth_rows(simd, history, rows, strips, &mut [0.0; 2]),
            3 => smooth_rows(simd, history, rows, strips, &mut [0.0; 3]),
            4 => smooth_rows(simd, history, rows, strips, &mut [0.0; 4]),
            states => smooth_rows(simd, history, rows, strips, &mut vec![0.0; states]),
        }
    }
}

#[inline(always)]
fn smooth_rows<S: Simd>(
    simd: S,
    history: &mut History,
    rows: Range<usize>,
    strips: &mut [Strip],
    factors: &mut [f64],
) {
    let (count, mut ratios) = (factors.len(), history.moves.zeros());
    for (slot, row) in rows.enumerate().rev() {
        let is_last = history.starts[row + 1];
        match history.take_logs(row) {
            _ if is_last => factors.fill(0.0),
            Some(logs) => history.go_back_in_logs(row, &logs, factors),
            None => history.go_back(simd, row, factors, &mut ratios),
        }
        let (states, tallies) =
            (&mut history.forward.states[..count], &mut history.tallies[..count]);
        let records = &history.forward.records[row * count..][..count];
        for k in 0..count {
            if is_last {
                states[k].ages.cut_short(records[k], &mut tallies[k]);
            }
            [strips[k][slot], history.beginning[k]] =
                states[k].ages.rewind(simd, records[k], factors[k], &mut tallies[k]);
        }
        if history.starts[row] {
            history
                .initial
                .iter_mut()
                .zip(&history.beginning)
                .for_each(|(sum, first)| *sum += first);
        }
    }
}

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
        let (is_last, logs) = (history.starts[row + 1], history.take_logs(row));
        let (forward, tallies) = (&mut history.forward, &mut history.tallies);
        let records = &forward.records[row * states..][..states];
        for (path, first) in
            paths.chunks_mut(rows).zip(&mut drawn_from).filter(|draw| *draw.1 > row)
        {
            if is_last {
                (0..states).for_each(|k| odds[k] = records[k].probability);
            } else {
                forward.predecessors(row, logs.as_deref(), path[row + 1], &mut odds);
            }
            let state =
                pick(odds.iter().copied().enumerate(), odds.iter().sum::<f64>() * uniform());
            let beginnings = forward.states[state].ages.beginnings(records[state], is_last);
            *first = pick(beginnings, uniform()).min(row);
            path[*first..=row].fill(state);
        }
        for (k, state) in forward.states.iter_mut().enumerate() {
            state.ages.rewind(Scalar, records[k], 0.0, &mut tallies[k]);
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
