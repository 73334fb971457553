//! Hidden states, forecasts and samples of any model.

mod batches;
mod checks;
mod memory;
mod online;
mod sampler;
mod stream;

use batches::BATCH_NUMBERS;
pub use checks::{Signal, central};
use estep_numeric::limits::require_room;
use memory::require_memory;
pub use online::{Belief, Online};
pub use sampler::Sampler;
pub use stream::Stream;

use crate::faer::{Mat, MatMut, MatRef};
use crate::model::each;
use crate::{AnyModel, Data, Error, Random, Result};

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
            (Self::Mixture(model), Given::RowsSoFar) => Beliefs::row_by_row(model.filter(data)?),
            (Self::Mixture(model), Given::Sequence) => Beliefs::row_by_row(model.posterior(data)?),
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

    /// The mean of the state of each row, row after row. For discrete states, that is the probability of
    /// each. Unlike [`Self::smooth`], it does not look for an HMM's most probable path too.
    pub fn state_means(&self, data: Data<'_>, given: Given) -> Result<Vec<f64>> {
        require_memory(data.rows(), self.most_numbers(data))?;
        match self {
            Self::Mixture(model) if given == Given::RowsSoFar => {
                Ok(row_after_row(model.filter(data)?.as_ref()))
            }
            Self::Mixture(model) => Ok(row_after_row(model.posterior(data)?.as_ref())),
            Self::Hmm(model) => model.infer(data, |chain, evidence| match given {
                Given::Sequence => Ok(chain.smooth(evidence)?.into_vec()),
                Given::RowsSoFar => Ok(chain.filter(evidence)?.into_vec()),
            }),
            Self::Lgssm(_) | Self::Structural(_) => Ok(match self.beliefs(data, given)? {
                Beliefs::Discrete { probabilities, .. } => row_after_row(probabilities.as_ref()),
                Beliefs::Gaussian(states) => row_after_row(states.means()),
                Beliefs::Components(parts) => row_after_row(parts.means.as_ref()),
            }),
        }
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

    /// So many draws like that of [`Self::sample_posterior`], a few at a time: each item has some whole
    /// draws one after another, and each draw is row after row. An HMM filters once for each item.
    pub fn sample_posteriors<'a>(
        &'a self,
        data: Data<'a>,
        draws: usize,
        random: &'a mut Random,
    ) -> impl Iterator<Item = Result<Vec<f64>>> + 'a {
        let together = match self {
            Self::Hmm(_) => (BATCH_NUMBERS / data.rows()).max(2 * self.states()),
            _ => 1,
        };
        (0..draws).step_by(together).map(move |first| match (self, together.min(draws - first)) {
            (Self::Hmm(model), count @ 2..) => {
                require_memory(data.rows(), self.most_numbers(data))?;
                let states = model.sample_paths(data, count, random)?;
                Ok(states.into_iter().map(|state| f64::from(state as u16)).collect())
            }
            _ => Ok(row_after_row(self.sample_posterior(data, random)?.as_ref())),
        })
    }

    /// The rows that follow each sequence in turn, in one table. `futures` gives each sequence its
    /// number of steps, and their inputs.
    pub fn forecast_each(&self, data: Data<'_>, futures: &[(usize, &[f64])]) -> Result<Forecast> {
        if let Self::Hmm(model) = self {
            return model.forecast_each(data, futures).map(Forecast::from);
        }
        let each = for_each_future(data, futures, |sequence, steps, inputs| {
            self.forecast(sequence, steps, inputs)
        })?;
        let states: Option<Vec<_>> = each.iter().map(|part| part.states.as_ref()).collect();
        Ok(Forecast {
            means: stacked(&Vec::from_iter(each.iter().map(|part| &part.means))),
            variances: stacked(&Vec::from_iter(each.iter().map(|part| &part.variances))),
            states: states.as_deref().map(stacked),
        })
    }

    /// For each probability, the quantiles of the rows of [`Self::forecast_each`].
    pub fn forecast_quantiles_each(
        &self,
        data: Data<'_>,
        futures: &[(usize, &[f64])],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let each = for_each_future(data, futures, |sequence, steps, inputs| {
            self.forecast_quantiles(sequence, steps, inputs, probabilities)
        })?;
        let table = |index| stacked(&Vec::from_iter(each.iter().map(|tables| &tables[index])));
        Ok((0..probabilities.len()).map(table).collect())
    }

    /// The `steps` rows that follow the last sequence, given any `inputs`, row after row.
    pub fn forecast(&self, data: Data<'_>, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        each!(self, model => model.forecast_with_inputs(data, steps, inputs).map(Forecast::from))
    }
}

/// `work(sequence, steps, inputs)` for each sequence and its future.
fn for_each_future<T>(
    data: Data<'_>,
    futures: &[(usize, &[f64])],
    work: impl Fn(Data<'_>, usize, &[f64]) -> Result<T>,
) -> Result<Vec<T>> {
    let (given, sequences) = (futures.len(), data.sequences().count());
    if given != sequences {
        return Err(Error::Data(format!("there are {given} futures for {sequences} sequences")));
    }
    let steps = futures.iter().fold(0, |steps: usize, future| steps.saturating_add(future.0));
    require_room("steps", steps, 4 * data.columns())?;
    let each = data.sequences().zip(futures).map(|(rows, &(steps, inputs))| {
        work(data.slice(rows.clone())?, steps, inputs).map_err(|error| error.after_rows(rows.start))
    });
    each.collect()
}

/// The rows of one table after another.
fn stacked(tables: &[&Mat<f64>]) -> Mat<f64> {
    let mut all = Mat::zeros(tables.iter().map(|table| table.nrows()).sum(), tables[0].ncols());
    let mut first = 0;
    for table in tables {
        all.subrows_mut(first, table.nrows()).copy_from(table);
        first += table.nrows();
    }
    all
}

/// The numbers in a table, row after row.
pub fn row_after_row(table: MatRef<'_, f64>) -> Vec<f64> {
    let mut values = vec![0.0; table.nrows() * table.ncols()];
    MatMut::from_row_major_slice_mut(&mut values, table.nrows(), table.ncols()).copy_from(table);
    values
}

/// The first of the largest.
fn most_probable<'a>(probabilities: impl Iterator<Item = &'a f64>) -> usize {
    let best =
        probabilities.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |best| best.0)
}
