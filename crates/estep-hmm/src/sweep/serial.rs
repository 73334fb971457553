//! Forward-backward on whole sequences, one row after another, with the steps of `edges`.
//!
//! Only the α of one stretch of rows is kept. The way back works out each earlier stretch again,
//! from the α that entered it.

use std::ops::Range;

use estep_family::parts::{Workspace, softmax};
use estep_logspace::log_sum_exp;
use estep_logspace::strip::{SLOTS, gather};
use estep_numeric::parallel;

use super::Goal;
use super::edges::{self, Edges, Tally};
use super::outcome::{Outcome, Sweep};
use super::run::{Sink, Visit};
use crate::evidence::{Buffers, Evidence};
use crate::{BLOCK, Chain, Merge, Strip};

/// The most blocks in a stretch, and the most numbers in its table unless one block has more.
const STRETCH_BLOCKS: usize = 32;
const STRETCH_NUMBERS: usize = 1 << 18;

/// `None` if the data are impossible.
pub(super) fn sweep<S: Merge + Send>(
    chain: &Chain,
    evidence: Evidence<'_>,
    (temperature, goal): (f64, Goal),
    zero: &(dyn Fn() -> S + Sync),
    sink: &Sink<'_, S>,
) -> Option<Sweep<S>> {
    let (edges, groups) = (&Edges::new(chain, temperature), &evidence.timeline.groups);
    let outcome = parallel::sum(groups.len(), |group| {
        let mut sum = zero();
        let found = evidence.timeline.buffers.with(|buffers| {
            let mut serial = Serial { edges, evidence, tally: edges.tally(), buffers };
            let mut visit = |rows: &mut Workspace, p: &mut [Strip]| sink(&mut sum, rows, p);
            serial.run(groups[group].clone(), goal, &mut visit)
        });
        found
            .map(|(objective, counts)| Outcome { objective, counts, sum, ends: Vec::new() })
            .ok_or(())
    });
    let Outcome { objective, counts, sum, .. } = outcome.ok()?;
    Some(Sweep { objective: objective * temperature, counts, sum, leak: 0.0 })
}

/// Its `buffers.alphas` hold the ln α before a stretch, and then that of each of its rows.
struct Serial<'a> {
    edges: &'a Edges,
    evidence: Evidence<'a>,
    tally: Tally,
    buffers: &'a mut Buffers,
}

impl Serial<'_> {
    /// The objective over T and the counts of some whole sequences.
    fn run(
        &mut self,
        rows: Range<usize>,
        goal: Goal,
        visit: &mut Visit,
    ) -> Option<(f64, Vec<f64>)> {
        let states = self.evidence.states;
        let length = BLOCK * (STRETCH_NUMBERS / (BLOCK * states)).clamp(1, STRETCH_BLOCKS);
        let stretches = rows.clone().step_by(length).map(|row| row..rows.end.min(row + length));
        // Before the first row there is nothing to explain, so α sums to 1.
        let (mut alpha, mut entering) = (vec![-(states as f64).ln(); states], Vec::new());
        let mut objective = 0.0;
        for stretch in stretches.clone() {
            entering.push(alpha.clone());
            objective += self.forward(stretch.clone(), &mut alpha)?;
            if goal == Goal::Filter {
                self.show(stretch, &mut |workspace, logs| {
                    let count = workspace.indices().len();
                    softmax(logs, &vec![0.0; states], 1.0, count, &mut Strip::default());
                    visit(workspace, logs);
                });
            }
        }
        let mut gamma = alpha;
        objective += estep_logspace::softmax(&mut gamma);
        if goal != Goal::Smooth {
            return Some((objective, Vec::new()));
        }
        let mut counts = vec![0.0; (states + 1) * states];
        for (stretch, mut alpha) in stretches.zip(entering).rev() {
            if stretch.end < rows.end {
                self.forward(stretch.clone(), &mut alpha)?;
            }
            self.backward(stretch.clone(), &mut gamma, &mut counts[states * states..]);
            self.show(stretch, visit);
        }
        self.edges.count(&self.tally, &mut counts);
        Some((objective, counts))
    }

    /// Advances ln α over a stretch, and returns what was taken out of it.
    fn forward(&mut self, rows: Range<usize>, alpha: &mut [f64]) -> Option<f64> {
        let (states, width) = (self.evidence.states, self.evidence.row_width());
        let table = &mut self.buffers.alphas;
        table.resize((rows.len() + 1) * width, 0.0);
        table[..states].copy_from_slice(alpha);
        let mut total = 0.0;
        let advance = |first: usize, is_start: bool, log_densities: &[f64]| {
            for (row, log_densities) in (first..).zip(log_densities.chunks_exact(width)) {
                let (before, now) = table[(row - rows.start) * width..].split_at_mut(width);
                let continues = !is_start || row > first;
                if !continues {
                    total += log_sum_exp(&before[..states]);
                }
                let before = continues.then_some(&*before);
                total += edges::forward(self.edges, before, log_densities, now, &mut self.tally);
            }
            if total.is_finite() { Ok(()) } else { Err(()) }
        };
        self.evidence.for_each_run(rows.clone(), advance).ok()?;
        alpha.copy_from_slice(&table[rows.len() * width..][..states]);
        Some(total)
    }

    /// Takes γ from the last row of a stretch to the row before its first, and leaves each row's in
    /// the place of its ln α.
    fn backward(&mut self, rows: Range<usize>, gamma: &mut [f64], firsts: &mut [f64]) {
        let (states, width) = (self.evidence.states, self.evidence.row_width());
        for (offset, row) in rows.enumerate().rev() {
            let (before, now) = self.buffers.alphas[offset * width..].split_at_mut(width);
            now[..states].copy_from_slice(gamma);
            now[states..width].fill(0.0);
            if self.evidence.timeline.is_start(row) {
                firsts.iter_mut().zip(&*gamma).for_each(|(first, gamma)| *first += gamma);
                gamma.copy_from_slice(&before[..states]);
                estep_logspace::softmax(gamma);
            } else {
                edges::backward(self.edges, before, now, gamma, &mut self.tally);
            }
        }
    }

    /// Shows `visit` what the table holds for a stretch, block by block.
    fn show(&mut self, rows: Range<usize>, visit: &mut Visit) {
        let Buffers { workspace, posteriors, alphas, .. } = self.buffers;
        let strips = Strip::reuse(posteriors, self.evidence.states);
        let width = self.evidence.row_width();
        for (first, table) in rows.step_by(BLOCK).zip(alphas[width..].chunks(BLOCK * width)) {
            let count = table.len() / width;
            gather(strips, table, width, &SLOTS[..count]);
            workspace.select(first..first + count);
            visit(workspace, strips);
        }
    }
}
