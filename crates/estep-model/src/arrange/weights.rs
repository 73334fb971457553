//! Weights that count rows, and sampling weights, whose scale means nothing.

use crate::{Data, Merge};

/// Totals over the rows that have a value and a positive weight. They decide whether the weights
/// are counts or sampling weights, and how the latter are scaled. Totals of the parts of a table
/// can be merged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WeightTotals {
    /// The number of those rows.
    pub rows: usize,
    /// The sum of their weights.
    pub sum: f64,
    /// Whether any is not a whole number.
    pub has_fractions: bool,
}

impl WeightTotals {
    /// The totals of these rows.
    pub fn of(data: Data<'_>) -> Self {
        let has_fractions = data
            .weights()
            .is_some_and(|weights| weights.iter().any(|weight| weight.fract() != 0.0));
        Self { rows: data.observed_rows(), sum: data.observations(), has_fractions }
    }

    /// What to divide the weights by to give them a mean of 1, if they are sampling weights: they
    /// are if they are `declared` so, or are not all whole numbers.
    pub fn sampling_scale(&self, declared: bool) -> Option<f64> {
        (declared || self.has_fractions)
            .then(|| if self.sum > 0.0 { self.sum / self.rows as f64 } else { 1.0 })
    }
}

impl Merge for WeightTotals {
    fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.sum += other.sum;
        self.has_fractions |= other.has_fractions;
    }
}
