//! Filtering one row at a time.

use super::checks::{normal_forecast, require_probabilities};
use super::most_probable;
use crate::faer::{Mat, MatRef};
use crate::{AnyFamily, AnyModel, Error, Forecast, Result};

/// A filter that is fed one row at a time, in constant memory.
#[derive(Clone, Debug)]
pub struct Online<'a>(Filter<'a>);

#[derive(Clone, Debug)]
enum Filter<'a> {
    Mixture(Box<estep_mixture::Online<'a, AnyFamily>>),
    Hmm(Box<estep_hmm::Online<'a, AnyFamily>>),
    Lgssm(Box<estep_lgssm::Online<'a>>),
    Structural(Box<estep_structural::Online<'a>>),
}

/// The hidden state of the latest row, given those so far.
#[derive(Clone, Copy, Debug)]
pub enum Belief<'a> {
    /// The probability of each state.
    Discrete(&'a [f64]),
    /// The mean and the covariance of the latent state.
    Gaussian(&'a [f64], MatRef<'a, f64>),
    /// The means and the variances of a structural model's components.
    Components(&'a [f64], &'a [f64]),
}

impl Belief<'_> {
    /// Appends what [`crate::Beliefs::append`] would.
    pub fn append(self, cells: &mut Vec<f64>) {
        match self {
            Self::Discrete(probabilities) => {
                cells.push(most_probable(probabilities.iter()) as f64);
                cells.extend(probabilities);
            }
            Self::Components(means, variances) => cells.extend(means.iter().chain(variances)),
            Self::Gaussian(mean, covariance) => {
                cells.extend(mean.iter().chain(covariance.diagonal().column_vector().iter()));
            }
        }
    }
}

impl AnyModel {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        Online(match self {
            Self::Mixture(model) => Filter::Mixture(Box::new(model.online())),
            Self::Hmm(model) => Filter::Hmm(Box::new(model.online())),
            Self::Lgssm(model) => Filter::Lgssm(Box::new(model.online())),
            Self::Structural(model) => Filter::Structural(Box::new(model.online())),
        })
    }
}

impl Online<'_> {
    /// The same filter with its own copy of the model.
    pub fn into_owned(self) -> Online<'static> {
        Online(match self.0 {
            Filter::Mixture(filter) => Filter::Mixture(Box::new(filter.into_owned())),
            Filter::Hmm(filter) => Filter::Hmm(Box::new(filter.into_owned())),
            Filter::Lgssm(filter) => Filter::Lgssm(Box::new(filter.into_owned())),
            Filter::Structural(filter) => Filter::Structural(Box::new(filter.into_owned())),
        })
    }

    /// Takes in the next row, with any inputs and any known state, and returns its log-density
    /// given the rows before.
    pub fn observe(&mut self, row: &[f64], inputs: &[f64], label: Option<usize>) -> Result<f64> {
        match &mut self.0 {
            Filter::Mixture(filter) => filter.observe_with_inputs(row, inputs, label),
            Filter::Hmm(filter) => filter.observe_with_inputs(row, inputs, label),
            Filter::Lgssm(_) | Filter::Structural(_) if label.is_some() => {
                Err(Error::Data("labels are for mixtures and HMMs only".into()))
            }
            Filter::Lgssm(filter) => filter.observe_with_inputs(row, inputs),
            Filter::Structural(filter) => filter.observe_with_inputs(row, inputs),
        }
    }

    /// The state of the latest row. Before the first, the initial distribution.
    pub fn belief(&self) -> Belief<'_> {
        match &self.0 {
            Filter::Mixture(filter) => Belief::Discrete(filter.belief()),
            Filter::Hmm(filter) => Belief::Discrete(filter.belief()),
            Filter::Lgssm(filter) => Belief::Gaussian(filter.mean(), filter.covariance()),
            Filter::Structural(filter) => Belief::Components(filter.means(), filter.variances()),
        }
    }

    /// The next `steps` rows, given those so far and any `inputs`, row after row.
    pub fn forecast(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        Ok(match &self.0 {
            Filter::Mixture(filter) => filter.forecast_with_inputs(steps, inputs)?.into(),
            Filter::Hmm(filter) => filter.forecast_with_inputs(steps, inputs)?.into(),
            Filter::Lgssm(filter) => filter.forecast_with_inputs(steps, inputs)?.into(),
            Filter::Structural(filter) => filter.forecast_with_inputs(steps, inputs)?.into(),
        })
    }

    /// For each probability, the steps × D quantiles of that forecast.
    pub fn forecast_quantiles(
        &self,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        require_probabilities(probabilities)?;
        match &self.0 {
            Filter::Mixture(filter) => filter.forecast_quantiles(steps, inputs, probabilities),
            Filter::Hmm(filter) => filter.forecast_quantiles(steps, inputs, probabilities),
            Filter::Structural(filter) => filter.forecast_quantiles(steps, inputs, probabilities),
            Filter::Lgssm(_) => Ok(normal_forecast(&self.forecast(steps, inputs)?, probabilities)),
        }
    }
}
