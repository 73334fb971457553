//! The Dirichlet prior on one table of probabilities.

use super::Stage;
use crate::tuning::TRIAL_PSEUDO_COUNT;
use crate::{ChosenCounts, Hyperparameter, Prior};

/// What is added to the count of each entry of a table; see [`Prior::pseudo_counts`].
#[derive(Clone, Copy, Debug)]
pub struct PseudoCounts<'a> {
    /// The whole prior.
    pub prior: &'a Prior,
    /// The pseudo-count of the weak prior. No entry gets less.
    pub least: f64,
    /// The concentration of a stick-breaking prior, which then replaces the pseudo-counts.
    pub sticks: Option<f64>,
    chosen: ChosenCounts<'a>,
}

impl Prior {
    /// The prior on the table of probabilities whose pseudo-counts have this name.
    pub fn pseudo_counts(&self, name: Hyperparameter) -> PseudoCounts<'_> {
        let least = match name {
            _ if self.is_variational() => 0.0,
            // In a trial run, a state that calls a symbol all but impossible could never win the rows that
            // have it.
            Hyperparameter::SymbolCounts if self.stage != Stage::Final => {
                TRIAL_PSEUDO_COUNT * self.row_weight()
            }
            _ => self.pseudo_count(),
        };
        let sticks =
            self.chosen(Hyperparameter::Sticks).filter(|_| name == Hyperparameter::WeightCounts);
        PseudoCounts {
            prior: self,
            least,
            sticks: sticks.map(|number| number.at(&[])),
            chosen: self.hyperparameters().map(|all| all.counts(name)).unwrap_or_default(),
        }
    }
}

impl PseudoCounts<'_> {
    /// Whether every entry gets only the [`Self::least`].
    pub fn is_weak(&self) -> bool {
        self.chosen.is_empty()
    }

    /// The pseudo-count of one entry.
    #[inline]
    pub fn at(&self, row: usize, outcome: usize) -> f64 {
        self.chosen.at(row, outcome).max(self.least)
    }
}
