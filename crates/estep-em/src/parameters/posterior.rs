//! What variational Bayes keeps of a field, besides its values.

use super::{Domain, Field};
use crate::{Coordinates, Error, Result};

/// The conjugate posterior of a field. The field's values are its mean, or for a covariance the inverse
/// of the mean precision, and this says how concentrated it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// The number of rows, real and imaginary, that each distribution rests on: the Dirichlet's Σα for each
    /// row of probabilities, the gamma's b for each rate, and for each state the κ of its mean or the ν of
    /// its covariance. With `sticks`, they are the expected counts of the states.
    pub rows: Vec<f64>,
    /// The concentration γ, if the values are stick-breaking weights.
    pub sticks: Option<f64>,
    /// Whether the model's log-densities are averaged over the posterior, as in a variational E-step.
    /// Otherwise they are those at the field's values.
    pub is_averaged: bool,
}

impl Posterior {
    /// Appends the roots of the rows, which follow the other coordinates and do not set the step.
    pub fn coordinates(&self, out: &mut Coordinates) {
        out.extend(self.rows.iter().map(|rows| rows.sqrt()), 0.0);
    }

    /// The inverse of [`Self::coordinates`], with every number of rows kept above the `least`.
    #[must_use]
    pub fn with_coordinates(&self, roots: &mut dyn Iterator<Item = f64>, least: f64) -> Self {
        let least = (least * (1.0 + 1e-9)).max(1e-100);
        let rows = roots.take(self.rows.len()).map(|root| (root * root).clamp(least, 1e200));
        Self { rows: rows.collect(), ..*self }
    }

    /// The posterior whose entry i is this one's entry `source(i)`.
    #[must_use]
    pub fn rearranged(&self, source: impl Fn(usize) -> usize) -> Self {
        Self { rows: (0..self.rows.len()).map(|at| self.rows[source(at)]).collect(), ..*self }
    }
}

impl Field {
    /// The same field with this posterior.
    #[must_use]
    pub fn with_posterior(self, posterior: Option<Posterior>) -> Self {
        Self { posterior, ..self }
    }

    /// Refuses a posterior that does not suit the field.
    pub(super) fn require_posterior(&self) -> Result<()> {
        let Some(Posterior { rows, sticks, .. }) = &self.posterior else { return Ok(()) };
        let (values, is_sticks) = (self.values.len(), sticks.is_some());
        let needed = match self.spec.domain {
            Domain::Simplex if !is_sticks => values / self.shape[self.shape.len() - 1],
            Domain::Real | Domain::Covariance => self.shape[0],
            _ => values,
        };
        let is_valid = |&x: &f64| x < 1e200 && (x > 0.0 || (is_sticks && x == 0.0));
        let suits_sticks = |gamma| gamma > 0.0 && self.spec.role == super::Role::MixtureWeights;
        if rows.len() == needed && rows.iter().all(is_valid) && sticks.is_none_or(suits_sticks) {
            return Ok(());
        }
        Err(Error::parameter(
            self.spec.name,
            format!("its posterior needs {needed} positive numbers"),
        ))
    }
}
