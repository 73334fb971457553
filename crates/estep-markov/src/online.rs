//! Filtering observations as they come.

use estep_numeric::limits::LARGEST;
use estep_numeric::{Error, Result};

use crate::chain::{Chain, require_states};
use crate::rows::RowFilter;
use crate::spells::SpellFilter;
use crate::transitions::Transitions;

/// A filter that is fed one observation at a time. It allocates nothing after the first, unless
/// the chain has spells, for which it keeps a number for each row of the spell under way.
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
#[derive(Clone, Debug)]
pub struct Filter {
    recursion: Recursion,
    rows: usize,
    /// Whether the chain's transitions vary, so that each row must come with its own.
    varies: bool,
}

#[derive(Clone, Debug)]
enum Recursion {
    Rows(Box<RowFilter>),
    Spells(Box<SpellFilter>),
}

impl Filter {
    /// A filter at the start of a sequence.
    pub fn new(chain: Chain<'_>) -> Self {
        let recursion = match chain.spells() {
            Some(spells) => Recursion::Spells(Box::new(SpellFilter::new(spells))),
            None => Recursion::Rows(Box::new(RowFilter::new(chain))),
        };
        Self { recursion, rows: 0, varies: matches!(chain.transitions, Transitions::Varying(_)) }
    }

    /// Takes in the K log-densities of the next observation, and returns its log-density given those
    /// before. After an error the filter is as it was.
    pub fn observe(&mut self, log_densities: &[f64]) -> Result<f64> {
        self.observe_with(Transitions::Constant(&[]), log_densities)
    }

    /// [`Self::observe`] for any chain. If its transitions vary, the filter cannot keep them: they
    /// are given here, and are asked about row 0. Other transitions are not read again.
    pub fn observe_with(
        &mut self,
        transitions: Transitions<'_>,
        log_densities: &[f64],
    ) -> Result<f64> {
        let row = self.rows;
        require_states(log_densities.len(), self.belief().len())?;
        if let Some(state) = log_densities.iter().position(|log| !(..=LARGEST).contains(log)) {
            let reason = format!("{} is not a log-density", log_densities[state]);
            return Err(Error::cell(row, state, reason));
        }
        if self.varies != matches!(transitions, Transitions::Varying(_)) {
            let reason = "they must be given with each row if the chain's vary, and only then";
            return Err(Error::parameter("transitions", reason));
        }
        let log_density = match &mut self.recursion {
            Recursion::Rows(filter) => {
                filter.enter(transitions, row)?;
                filter.update(row == 0, log_densities)
            }
            Recursion::Spells(filter) => filter.update(row == 0, log_densities),
        };
        self.rows += usize::from(log_density.is_some());
        log_density.ok_or(Error::Impossible { row })
    }

    /// p(state | the observations so far). Before the first, the initial probabilities.
    pub fn belief(&self) -> &[f64] {
        match &self.recursion {
            Recursion::Rows(filter) => filter.belief.probabilities(),
            Recursion::Spells(filter) => &filter.probabilities,
        }
    }

    /// [`Chain::endings_ahead`] after the observations so far.
    pub fn endings_ahead(&self, steps: usize) -> Result<Vec<f64>> {
        match &self.recursion {
            Recursion::Rows(_) => Ok(Vec::new()),
            Recursion::Spells(filter) => filter.forward.endings_ahead(steps),
        }
    }

    /// The number of observations so far.
    pub fn rows(&self) -> usize {
        self.rows
    }
}
