//! Hidden states, forecasts and samples of any model.

mod batches;
mod checks;
mod memory;
mod online;
mod sampler;
mod stream;

pub use checks::{Signal, central};
use memory::require_memory;
pub use online::{Belief, Online};
pub use sampler::Sampler;
pub use stream::Stream;

use crate::faer::Mat;
use crate::model::each;
use crate::{AnyModel, Data, Random, Result};

/// What the state of a row is conditioned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Given {
    /// Its whole sequence: smoothing.
    Sequence,
    /// Its sequence up to and including itself: filtering.
    RowsSoFar,
}

/// The hidden state of every row.
#[derive(Clone, Debug)]
pub enum Beliefs {
    /// In a mixture or an HMM.
    Discrete {
        /// The most probable state of each row or, when an HMM smooths, the most probable path.
        states: Vec<usize>,
        /// The rows × K probabilities.
        probabilities: Mat<f64>,
    },
    /// In a state-space model.
    Gaussian(estep_lgssm::Beliefs),
    /// In a structural model.
    Components(estep_structural::Components),
}

impl Beliefs {
    fn row_by_row(probabilities: Mat<f64>) -> Self {
        let states = probabilities.row_iter().map(|row| most_probable(row.iter())).collect();
        Self::Discrete { states, probabilities }
    }

    /// The state of each row, if states are discrete.
    pub fn states(&self) -> Option<&[usize]> {
        match self {
            Self::Discrete { states, .. } => Some(states),
            Self::Gaussian(_) | Self::Components(_) => None,
        }
    }

    /// Appends one row's state and its probabilities, or its means and their variances.
    pub fn append(&self, row: usize, cells: &mut Vec<f64>) {
        match self {
            Self::Discrete { states, probabilities } => {
                cells.push(states[row] as f64);
                cells.extend(probabilities.row(row).iter());
            }
            Self::Components(parts) => {
                cells.extend(parts.means.row(row).iter().chain(parts.variances.row(row).iter()))
            }
            Self::Gaussian(states) => {
                cells.extend(states.means().row(row).iter());
                cells.extend(states.covariance(row).diagonal().column_vector().iter());
            }
        }
    }
}

/// The distribution of the rows to come, one row per step ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The mean of each column. A column of symbols has the probability of each in its place.
    pub means: Mat<f64>,
    /// The variances that go with them.
    pub variances: Mat<f64>,
    /// The probability of each state, if states are discrete.
    pub states: Option<Mat<f64>>,
}

impl From<estep_latent::Forecast> for Forecast {
    fn from(forecast: estep_latent::Forecast) -> Self {
        Self { means: forecast.means, variances: forecast.variances, states: Some(forecast.states) }
    }
}

impl From<estep_lgssm::Forecast> for Forecast {
    fn from(forecast: estep_lgssm::Forecast) -> Self {
        Self { means: forecast.means, variances: forecast.variances, states: None }
    }
}

impl AnyModel {
    /// The state of each row, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Beliefs> {
        self.beliefs(data, Given::Sequence)
    }

    /// The state of each row, given its sequence so far.
    pub fn filter(&self, data: Data<'_>) -> Result<Beliefs> {
        self.beliefs(data, Given::RowsSoFar)
    }

    fn beliefs(&self, data: Data<'_>, given: Given) -> Result<Beliefs> {
        require_memory(data.rows(), self.most_numbers(data))?;
        Ok(match (self, given) {
            (Self::Mixture(model), _) => Beliefs::row_by_row(model.posterior(data)?),
            (Self::Hmm(model), Given::RowsSoFar) => Beliefs::row_by_row(model.filter(data)?),
            (Self::Hmm(model), Given::Sequence) => Beliefs::Discrete {
                states: model.viterbi(data)?,
                probabilities: model.smooth(data)?,
            },
            (Self::Lgssm(model), Given::RowsSoFar) => Beliefs::Gaussian(model.filter(data)?),
            (Self::Lgssm(model), Given::Sequence) => Beliefs::Gaussian(model.smooth(data)?),
            (Self::Structural(model), Given::RowsSoFar) => Beliefs::Components(model.filter(data)?),
            (Self::Structural(model), Given::Sequence) => Beliefs::Components(model.smooth(data)?),
        })
    }

    /// A hidden state for each row, drawn from the posterior: one column with the state's number,
    /// or the K latent dimensions.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        let width = if self.family().is_some() { 1 } else { self.states() };
        require_memory(data.rows(), data.rows() * width)?;
        let mut path = Mat::zeros(data.rows(), width);
        let column =
            |states: Vec<usize>| Mat::from_fn(states.len(), 1, |row, _| states[row] as f64);
        for batch in self.batches(data) {
            let part = batch.with_data(data, |data| {
                require_memory(data.rows(), self.most_numbers(data))?;
                match self {
                    Self::Mixture(model) => model.sample_posterior(data, random).map(column),
                    Self::Hmm(model) => model.sample_posterior(data, random).map(column),
                    Self::Lgssm(model) => model.sample_posterior(data, random),
                    Self::Structural(model) => model.sample_posterior(data, random),
                }
            })?;
            path.get_mut(batch.rows, ..).copy_from(part);
        }
        Ok(path)
    }

    /// The `steps` rows that follow the last sequence, given any `inputs`, row after row.
    pub fn forecast(&self, data: Data<'_>, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        each!(self, model => model.forecast_with_inputs(data, steps, inputs).map(Forecast::from))
    }
}

/// The first of the largest.
fn most_probable<'a>(probabilities: impl Iterator<Item = &'a f64>) -> usize {
    let best =
        probabilities.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |best| best.0)
}
