//! Zeros among probabilities and rates. EM never moves a zero, so zeros in the starting model are
//! structural, and do not count as parameters. A fit with no prior can also converge to zeros, which count
//! as estimates.

use super::{Domain, Field};

impl Field {
    /// The entries that are 0, where that is a bound. A lone probability of 1 counts too, since the
    /// other outcome then has 0.
    pub fn zeros(&self) -> usize {
        let is_zero = |&&value: &&f64| match self.spec.domain {
            Domain::Simplex | Domain::Positive => value == 0.0,
            Domain::Probability => value == 0.0 || value == 1.0,
            _ => false,
        };
        self.values.iter().filter(is_zero).count()
    }

    /// Those of its [`Self::zeros`] that were given, and not estimated.
    pub fn held_zeros(&self) -> usize {
        self.zeros().saturating_sub(self.estimated_zeros)
    }

    /// The same field, of whose [`Self::zeros`] only this many were given.
    #[must_use]
    pub fn with_held_zeros(self, held: usize) -> Self {
        Self { estimated_zeros: self.zeros().saturating_sub(held), ..self }
    }
}
