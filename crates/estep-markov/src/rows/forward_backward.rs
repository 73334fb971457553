//! Forward-backward on whole sequences, which smooths from the filtered states alone:
//!
//! ```text
//! ξₜ(i, j) = γₜ(j) · αₜ₋₁(i) Aᵢⱼ / Σₖ αₜ₋₁(k) Aₖⱼ        γₜ₋₁(i) = Σⱼ ξₜ(i, j)
//! ```
//!
//! Only the α of one stretch of rows is kept. The backward pass works out each earlier stretch
//! again, from the α that entered it.

use std::ops::Range;

use estep_logspace::simd::Lanes;
use estep_logspace::strip::{BLOCK, SLOTS, Strip, gather};
use estep_logspace::{kernel, log_sum_exp};
use estep_numeric::limits::require_finite;
use estep_numeric::{Error, Merge, Result, parallel};

use super::edges::Edges;
use super::filter::filter_each;
use super::forward;
use super::reader::{Reader, padded};
use crate::block::{Buffers, blocks};
use crate::chain::Trellis;
use crate::posterior::{Expectation, Goal, Posterior, Task, Visit};
use crate::softmax::{CUTOFF, softmax};

/// The most blocks in a stretch, and the most numbers in its table unless one block has more.
const STRETCH_BLOCKS: usize = 32;
const STRETCH_NUMBERS: usize = 1 << 18;

pub(crate) fn forward_backward<S: Merge + Send>(
    trellis: Trellis<'_>,
    task: &Task<'_, S>,
) -> Result<Expectation<S>> {
    let (edges, groups) =
        (&Edges::for_sums(trellis.chain, task.temperature), &trellis.sequences.groups);
    let found = parallel::sum(groups.len(), |group| {
        let mut sum = (task.zero)();
        let found = trellis.sequences.buffers.with(|buffers| {
            let smoother = Smoother::new(Reader::new(trellis, edges, buffers));
            smoother.run(groups[group].clone(), task.goal, &mut |p| (task.add)(&mut sum, p))
        })?;
        Ok(Expectation { objective: found.objective * task.temperature, ..found.with_sum(sum) })
    });
    // At a low temperature a row can overflow without being impossible. A filter tells which it was.
    found.map_err(|_: Error| match filter_each(trellis, &mut |_, _, _| ()) {
        Err(error) => error,
        Ok(()) => Error::Overflow("the log-likelihood".into()),
    })
}

/// Forward-backward for one group of sequences. The `log_alphas` in the reader's buffers hold the ln α of
/// the row before the current stretch, followed by the ln α of each row in that stretch.
struct Smoother<'a> {
    reader: Reader<'a>,
    states: usize,
    /// For each lane of each edge: scratch, and the sum of ξ since the last [`Self::take_moves`].
    terms: Vec<f64>,
    moves: Vec<f64>,
    counts: Expectation,
}

impl<'a> Smoother<'a> {
    fn new(reader: Reader<'a>) -> Self {
        let (states, zeros) = (reader.trellis.states, vec![0.0; reader.edges.size()]);
        let counts = Expectation::zero(states, ());
        Self { reader, states, terms: zeros.clone(), moves: zeros, counts }
    }

    /// The counts of some whole sequences, and their objective divided by the temperature.
    fn run(mut self, rows: Range<usize>, goal: Goal, visit: &mut Visit) -> Result<Expectation> {
        let states = self.states;
        let length = BLOCK * (STRETCH_NUMBERS / (BLOCK * states)).clamp(1, STRETCH_BLOCKS);
        let stretches = rows.clone().step_by(length).map(|row| row..rows.end.min(row + length));
        // Before the first row there is nothing to explain, so α sums to 1.
        let (mut log_alpha, mut entering) = (vec![-(states as f64).ln(); states], Vec::new());
        for stretch in stretches.clone() {
            entering.push(log_alpha.clone());
            self.counts.objective += self.forward(stretch.clone(), &mut log_alpha)?;
            for block in blocks(stretch.clone()).filter(|_| goal == Goal::Filter) {
                self.reader.buffers.block.select(block.clone());
                softmax::<false>(self.copy_to_strips(&stretch, &block), block.len());
                visit(Posterior::in_buffers(self.reader.buffers, states));
            }
        }
        let mut gamma = log_alpha;
        self.counts.objective += estep_logspace::softmax(&mut gamma);
        for (stretch, mut log_alpha) in stretches.zip(entering).rev() {
            if goal != Goal::Smooth {
                return Ok(self.counts);
            }
            if stretch.end < rows.end {
                self.forward(stretch.clone(), &mut log_alpha)?;
            }
            for block in blocks(stretch.clone()).rev() {
                self.backward(&stretch, block, &mut gamma)?;
                visit(Posterior::in_buffers(self.reader.buffers, states));
            }
        }
        self.take_moves(None);
        Ok(self.counts)
    }

    /// Advances ln α over a stretch, and returns what was subtracted from it.
    fn forward(&mut self, stretch: Range<usize>, log_alpha: &mut [f64]) -> Result<f64> {
        let (states, width, reader) = (self.states, padded(self.states), &mut self.reader);
        let mut table = std::mem::take(&mut reader.buffers.log_alphas);
        table.resize((stretch.len() + 1) * width, 0.0);
        table[..states].copy_from_slice(log_alpha);
        let mut total = 0.0;
        for block in blocks(stretch.clone()) {
            reader.read(block.clone())?;
            for (slot, row) in block.enumerate() {
                let (before, now) = table[(row - stretch.start) * width..].split_at_mut(width);
                if reader.starts[slot] {
                    total += log_sum_exp(&before[..states]);
                }
                reader.enter(slot);
                let (before, densities) =
                    ((!reader.starts[slot]).then_some(&*before), reader.log_densities(slot));
                total += forward::step(&reader.edges, before, densities, now, &mut self.terms);
            }
            require_finite(total, "the log-likelihood")?;
        }
        log_alpha.copy_from_slice(&table[stretch.len() * width..][..states]);
        reader.buffers.log_alphas = table;
        Ok(total)
    }

    /// Takes γ from the last row of a block to the row before its first, and leaves the block's
    /// posterior in the buffers. Each row's γ takes the place of its ln α in the table.
    fn backward(
        &mut self,
        stretch: &Range<usize>,
        block: Range<usize>,
        gamma: &mut [f64],
    ) -> Result<()> {
        let (states, width) = (self.states, padded(self.states));
        self.reader.select(block.clone())?;
        let Buffers { moves, transitions, .. } = self.reader.buffers;
        Strip::reuse(moves, transitions.len()).iter_mut().for_each(|strip| strip.fill(0.0));
        for (slot, row) in block.clone().enumerate().rev() {
            self.reader.enter(slot);
            let Reader { buffers, edges, starts, .. } = &mut self.reader;
            let (before, now) =
                buffers.log_alphas[(row - stretch.start) * width..].split_at_mut(width);
            now[..states].copy_from_slice(gamma);
            now[states..width].fill(0.0);
            if starts[slot] {
                self.counts.initial.iter_mut().zip(&*gamma).for_each(|(count, p)| *count += p);
                gamma.copy_from_slice(&before[..states]);
                estep_logspace::softmax(gamma);
                continue;
            }
            step_back(edges, before, now, gamma, &mut self.terms, &mut self.moves);
            if !buffers.transitions.is_empty() {
                self.take_moves(Some(slot));
            }
        }
        let logs = &mut self.reader.buffers.transitions;
        logs.iter_mut().for_each(|strip| estep_logspace::exp(&mut strip[..block.len()]));
        self.copy_to_strips(stretch, &block);
        Ok(())
    }

    /// Adds the sums of ξ to the counts, writes them to any slot of the strips, and zeroes them.
    fn take_moves(&mut self, slot: Option<usize>) {
        for to in 0..self.states {
            for (from, place, _) in self.reader.edges.arriving(to) {
                let (pair, moves) =
                    (from * self.states + to, std::mem::take(&mut self.moves[place]));
                self.counts.transitions[pair] += moves;
                if let Some(slot) = slot {
                    self.reader.buffers.moves[pair][slot] = moves;
                }
            }
        }
    }

    /// What the table holds for a block, as a strip for each state.
    fn copy_to_strips(&mut self, stretch: &Range<usize>, block: &Range<usize>) -> &mut [Strip] {
        let (Buffers { states, log_alphas, .. }, width) =
            (&mut *self.reader.buffers, padded(self.states));
        let table = &log_alphas[(1 + block.start - stretch.start) * width..];
        gather(&mut states[..self.states], table, width, &SLOTS[..block.len()]);
        &mut states[..self.states]
    }
}

kernel! {
    /// Sets `earlier` to γₜ₋₁, from γₜ and the ln α of the row `before`, and adds ξₜ to `moves`.
    ///
    /// These are plain probabilities. If one underflows it is negligible for good, since γ has seen
    /// all the data. So vectors of states whose γ has underflowed are skipped.
    fn step_back(simd, edges: &Edges, before: &[f64], gamma: &[f64], earlier: &mut [f64], terms: &mut [f64], moves: &mut [f64]) {
        earlier.fill(0.0);
        let least = Lanes::splat(simd, CUTOFF.exp());
        for (v, into) in edges.into.iter().enumerate() {
            let gamma = Lanes::load(simd, gamma, v);
            if !least.less_than(gamma).any() {
                continue;
            }
            let (mut top, mut sum) = (Lanes::splat(simd, f64::MIN), Lanes::splat(simd, 0.0));
            edges.for_each_term(simd, v, &before[..edges.states], #[inline(always)] |index, term| {
                term.store(terms, into.start + index);
                top = top.max(term);
            });
            for edge in into.clone() {
                let term = (Lanes::load(simd, terms, edge) - top).exp_above(CUTOFF);
                term.store(terms, edge);
                sum += term;
            }
            let weight = least.less_than(gamma).select(gamma, 0.0) / sum.max(1.0);
            for edge in into.clone() {
                let xi = Lanes::load(simd, terms, edge) * weight;
                (Lanes::load(simd, moves, edge) + xi).store(moves, edge);
                edges.add_by_source((v, edge), xi, earlier);
            }
        }
    }
}
