//! The spells that have outlasted the cut of their law.
//!
//! So far out, the hazard hardly changes with age. These spells therefore go on as one, like the spells
//! of an ordinary chain, with the hazard of their mean age. That is exact if the shape is 1 or if the
//! data show where the spell began. Otherwise the error is of second order in the spread of their ages.

use std::ops::Range;

/// The tail of one state's age distribution at one row.
#[derive(Clone, Debug, Default)]
pub(super) struct Tail {
    pub(super) row: usize,
    /// The probability that the spell is in the tail, given the state.
    pub(super) weight: f64,
    /// The mean age of the spell, given that.
    pub(super) age: f64,
    /// The first rows of the spells that join the tail after this row.
    pub(super) joining: Range<usize>,
}

impl Tail {
    /// The weight and the mean age once those spells have joined. `weights` has an entry for each first
    /// row.
    pub(super) fn gathered(&self, weights: &[f64]) -> (f64, f64) {
        let total = self.weight + weights[self.joining.clone()].iter().sum::<f64>();
        let pull =
            |first: usize| weights[first] / total * ((self.row + 1 - first) as f64 - self.age);
        (total, self.age + self.joining.clone().map(pull).sum::<f64>())
    }
}
