//! The pseudo-counts that were chosen for one table of probabilities.

use super::Hyperparameter::{self, Counts, Sticky, TransitionCounts};
use super::{Array, Hyperparameters};

/// See [`Hyperparameters::counts`]. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChosenCounts<'a> {
    array: Option<&'a Array>,
    sticky: f64,
}

impl Hyperparameters {
    /// The pseudo-counts of the table that has this name: its own or else the general `counts`, and for
    /// transitions `sticky` on the diagonal.
    pub fn counts(&self, name: Hyperparameter) -> ChosenCounts<'_> {
        let sticky = self.get(Sticky).filter(|_| name == TransitionCounts);
        let array = self.get(name).or(self.get(Counts));
        ChosenCounts { array, sticky: sticky.map_or(0.0, |number| number.at(&[])) }
    }
}

impl ChosenCounts<'_> {
    /// Whether none were chosen.
    pub fn is_empty(&self) -> bool {
        self.array.is_none() && self.sticky == 0.0
    }

    /// The pseudo-count of one entry.
    #[inline]
    pub fn at(&self, row: usize, outcome: usize) -> f64 {
        let sticky = if row == outcome { self.sticky } else { 0.0 };
        self.array.map_or(0.0, |array| array.at(&[row, outcome])) + sticky
    }
}
