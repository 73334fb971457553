//! Coordinates in which an E-step gives the exact gradient.

use crate::{Model, Result};

/// A local parametrisation: unconstrained coordinates for the models near a given model, which is at the
/// origin. See [`Model::chart`].
///
/// Each coordinate should have about one standard error as its unit, and every point should meet the
/// model's constraints. The gradient follows from Fisher's identity: the gradient of the log-likelihood
/// equals that of EM's Q function, the expected complete-data log-likelihood, at the model of the E-step.
pub trait Chart<M: Model> {
    /// The number of coordinates.
    fn dimension(&self) -> usize;

    /// The model at a point, or an error if that is too far away.
    fn model(&self, at: &[f64]) -> Result<M>;

    /// The gradient of the objective at a point, given the statistics of its `model`.
    fn gradient(&self, at: &[f64], model: &M, statistics: &M::Statistics) -> Vec<f64>;

    /// Whether a quasi-Newton run that has reached this point should keep these coordinates, rather than
    /// build a new chart centred there.
    fn serves(&self, _at: &[f64], _model: &M, _statistics: &M::Statistics) -> bool {
        true
    }
}
