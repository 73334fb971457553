//! Filtering one row at a time, exact however small a probability gets.

use estep_logspace::strip::Strip;
use estep_numeric::limits::LARGEST;
use estep_numeric::{Error, Result};

use super::edges::{Edges, require_numbers};
use super::forward;
use super::reader::{Reader, padded};
use crate::block::{Block, blocks};
use crate::chain::{Chain, Trellis, require_states};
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

/// A filter that is fed one observation at a time. It allocates nothing after the first.
///
/// ```
/// use estep_markov::{Chain, Filter, Transitions};
///
/// let transitions = Transitions::Constant(&[0.9, 0.1, 0.2, 0.8]);
/// let mut filter = Filter::new(Chain::new(&[0.5, 0.5], transitions)?);
/// let expected = filter.observe(&[-1.0, -9.0])?;
/// let surprising = filter.observe(&[-9.0, -1.0])?;
/// assert!(surprising < expected && filter.belief()[1] > 0.99);
/// # Ok::<(), estep_markov::Error>(())
/// ```
#[derive(Debug)]
pub struct Filter {
    edges: Edges,
    belief: Belief,
    rows: usize,
    log_densities: Vec<f64>,
    block: Box<Block>,
    transitions: Vec<Strip>,
    /// Whether the chain's transitions vary, so that each row must come with its own.
    varies: bool,
}

impl Filter {
    /// A filter at the start of a sequence.
    pub fn new(chain: Chain<'_>) -> Self {
        let edges = Edges::for_sums(chain, 1.0);
        Self {
            belief: Belief::new(chain, &edges),
            edges,
            rows: 0,
            log_densities: vec![0.0; padded(chain.states())],
            block: Box::default(),
            transitions: Vec::new(),
            varies: chain.transitions.constant().is_none(),
        }
    }

    /// Takes in the K log-densities of the next observation, and returns its log-density given those
    /// before. After an error the filter is as it was.
    pub fn observe(&mut self, log_densities: &[f64]) -> Result<f64> {
        self.observe_with(Transitions::Constant(&[]), log_densities)
    }

    /// [`Self::observe`] for any chain. If its transitions vary, the filter cannot keep them: they
    /// are given here, and are asked about row 0. Constant ones are not read again.
    pub fn observe_with(
        &mut self,
        transitions: Transitions<'_>,
        log_densities: &[f64],
    ) -> Result<f64> {
        let (row, states) = (self.rows, self.edges.states);
        require_states(log_densities.len(), states)?;
        if let Some(state) = log_densities.iter().position(|log| !(..=LARGEST).contains(log)) {
            let reason = format!("{} is not a log-density", log_densities[state]);
            return Err(Error::cell(row, state, reason));
        }
        if self.varies == transitions.constant().is_some() {
            let reason = "they must be given with each row if the chain's vary, and only then";
            return Err(Error::parameter("transitions", reason));
        }
        if self.varies {
            self.block.select(0..1);
            transitions.load::<true>(states, &mut self.block, &mut self.transitions);
            require_numbers(&self.transitions, row..row + 1)?;
            self.edges.load(&self.transitions, 0);
        }
        self.log_densities[..states].copy_from_slice(log_densities);
        let log_density = (self.belief.update(&self.edges, row == 0, &self.log_densities))
            .ok_or(Error::Impossible { row })?;
        self.rows += 1;
        Ok(log_density)
    }

    /// p(state | the observations so far). Before the first, the initial probabilities.
    pub fn belief(&self) -> &[f64] {
        self.belief.probabilities()
    }

    /// The number of observations so far.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

impl Clone for Filter {
    fn clone(&self) -> Self {
        Self {
            edges: self.edges.clone(),
            belief: self.belief.clone(),
            log_densities: self.log_densities.clone(),
            block: Box::default(),
            transitions: Vec::new(),
            ..*self
        }
    }
}
