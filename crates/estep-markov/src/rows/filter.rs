//! Filtering one row at a time, exact however small a probability gets.

use estep_logspace::strip::Strip;
use estep_numeric::{Error, Result};

use super::edges::{Edges, require_numbers};
use super::forward;
use super::reader::{Reader, padded};
use crate::block::{Block, blocks};
use crate::chain::{Chain, Trellis};
use crate::transitions::Transitions;

/// p(sₜ | x₁..xₜ), as probabilities and as logarithms.
#[derive(Clone, Debug)]
pub(crate) struct Belief {
    probabilities: Vec<f64>,
    /// The padded ln α, whose largest entry is 0, and ln Σ α.
    pub(super) log_alpha: Vec<f64>,
    log_total: f64,
    next: Vec<f64>,
    scratch: Vec<f64>,
}

impl Belief {
    fn new(chain: Chain<'_>, edges: &Edges) -> Self {
        let row = vec![0.0; padded(chain.states())];
        Self {
            probabilities: chain.initial.to_vec(),
            log_alpha: row.clone(),
            log_total: 0.0,
            next: row,
            scratch: vec![0.0; edges.size()],
        }
    }

    pub(crate) fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// Takes in a row, and returns ln p(xₜ | x₁..xₜ₋₁). An impossible row changes nothing.
    fn update(&mut self, edges: &Edges, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        let before = (!is_start).then_some(&self.log_alpha[..]);
        let shift = forward::step(edges, before, log_densities, &mut self.next, &mut self.scratch);
        if !shift.is_finite() {
            return None;
        }
        let earlier_total = if is_start { 0.0 } else { self.log_total };
        std::mem::swap(&mut self.log_alpha, &mut self.next);
        let alpha = &mut self.next[..edges.initial.len()];
        alpha.copy_from_slice(&self.log_alpha[..edges.initial.len()]);
        estep_logspace::exp(alpha);
        let total: f64 = alpha.iter().sum();
        self.probabilities.iter_mut().zip(alpha).for_each(|(p, alpha)| *p = *alpha / total);
        self.log_total = total.ln();
        Some(shift + (self.log_total - earlier_total))
    }
}

/// Calls `visit(row, ln p(xₜ | x₁..xₜ₋₁), belief)` for one row after another.
pub(crate) fn filter_each(
    trellis: Trellis<'_>,
    visit: &mut dyn FnMut(usize, f64, &Belief),
) -> Result<()> {
    let edges = Edges::for_sums(trellis.chain, 1.0);
    let mut belief = Belief::new(trellis.chain, &edges);
    trellis.sequences.buffers.with(|buffers| {
        let mut reader = Reader::new(trellis, &edges, buffers);
        for rows in blocks(0..trellis.sequences.rows) {
            reader.read(rows.clone())?;
            for (slot, row) in rows.enumerate() {
                reader.enter(slot);
                let log_density = belief
                    .update(&reader.edges, reader.starts[slot], reader.log_densities(slot))
                    .ok_or(Error::Impossible { row })?;
                visit(row, log_density, &belief);
            }
        }
        Ok(())
    })
}

/// The same recursion for rows that come one at a time.
#[derive(Debug)]
pub(crate) struct RowFilter {
    edges: Edges,
    pub(crate) belief: Belief,
    log_densities: Vec<f64>,
    block: Box<Block>,
    transitions: Vec<Strip>,
}

impl RowFilter {
    pub(crate) fn new(chain: Chain<'_>) -> Self {
        let edges = Edges::for_sums(chain, 1.0);
        let (belief, log_densities) =
            (Belief::new(chain, &edges), vec![0.0; padded(chain.states())]);
        Self { edges, belief, log_densities, block: Box::default(), transitions: Vec::new() }
    }

    /// Reads any varying transitions into this row, which they know as row 0.
    pub(crate) fn enter(&mut self, transitions: Transitions<'_>, row: usize) -> Result<()> {
        self.block.select(0..1);
        transitions.load::<true>(self.edges.states, &mut self.block, &mut self.transitions);
        require_numbers(&self.transitions, row..row + 1)?;
        if !self.transitions.is_empty() {
            self.edges.load(&self.transitions, 0);
        }
        Ok(())
    }

    /// See [`Belief::update`].
    pub(crate) fn update(&mut self, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        self.log_densities[..log_densities.len()].copy_from_slice(log_densities);
        self.belief.update(&self.edges, is_start, &self.log_densities)
    }
}

impl Clone for RowFilter {
    fn clone(&self) -> Self {
        Self {
            edges: self.edges.clone(),
            belief: self.belief.clone(),
            log_densities: self.log_densities.clone(),
            block: Box::default(),
            transitions: Vec::new(),
        }
    }
}
