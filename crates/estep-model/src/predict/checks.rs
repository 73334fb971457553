//! What any model expects of each cell: residuals, gaps filled in, bands and intervals.

use estep_family::{Family, normal_quantile};
use estep_latent::{RowScores, StateMarginals};

use estep_lgssm::predict::Predictions;
use estep_structural::Transform;

use super::memory::require_memory;
use crate::faer::Mat;
use crate::model::each;
use crate::{AnyModel, Data, Error, Forecast, Result};

/// A state-space model's rows without their noise, given their whole sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signal {
    /// The rows × D means.
    pub means: Mat<f64>,
    /// Their variances. One is infinite where the rows do not determine the signal.
    pub variances: Mat<f64>,
    /// The moments of its logarithm, if it is that which is normal.
    logarithm: Option<estep_structural::predict::Signal>,
}

impl Signal {
    /// The rows × D quantiles at this probability, with NaN where the signal is not determined.
    pub fn quantiles(&self, probability: f64) -> Mat<f64> {
        let Some(logarithm) = &self.logarithm else {
            return normal_quantiles(&self.means, &self.variances, probability);
        };
        let quantiles = normal_quantiles(&logarithm.means, &logarithm.variances, probability);
        Mat::from_fn(quantiles.nrows(), 1, |row, _| quantiles[(row, 0)].exp())
    }
}

/// The probabilities below the two ends of a central interval: 0.025 and 0.975 for a `level` of 0.95.
pub fn central(level: f64) -> Result<[f64; 2]> {
    let ends = [0.5 * (1.0 - level), 0.5 * (1.0 + level)];
    match level > 0.0 && ends[1] < 1.0 {
        true => Ok(ends),
        false => {
            Err(Error::parameter("level", format!("{level} is not between 0 and 1, as 0.95 is")))
        }
    }
}

impl AnyModel {
    /// The log-density, fitted values and residuals of each row, given the earlier rows of its
    /// sequence.
    pub fn score_rows(&self, data: Data<'_>) -> Result<RowScores> {
        data.require_dense("a residual for every cell")?;
        let symbols = (0..self.columns()).filter_map(|column| self.family()?.symbols(column));
        let filtered =
            if matches!(self, Self::Hmm(_)) || self.is_by_subject() { self.states() } else { 0 };
        // The result is gathered from the threads, and so is held twice.
        let each_row = filtered + 2 * (2 * self.columns() + symbols.sum::<usize>());
        require_memory(data.rows(), data.rows().saturating_mul(each_row))?;
        match self {
            Self::Mixture(model) => model.score_rows(data),
            Self::Hmm(model) => model.score_rows(data),
            Self::Lgssm(model) => Ok(standardised(model.predictions(data)?, data, Transform::None)),
            Self::Structural(model) => {
                Ok(standardised(model.predictions(data)?, data, model.shape().transform))
            }
        }
    }

    /// The data with each missing cell at its posterior mean, or its most probable symbol. A cell
    /// that the rows do not determine stays NaN.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        data.require_columns(self.columns())?;
        data.require_dense("filling gaps")?;
        let mut filled = Mat::zeros(data.rows(), data.columns());
        for batch in self.batches(data) {
            let part = batch.with_data(data, |data| {
                require_memory(data.rows(), self.most_numbers(data))?;
                each!(self, model => model.fill(data))
            })?;
            filled.get_mut(batch.rows, ..).copy_from(part);
        }
        Ok(filled)
    }

    /// The smoothed signal of a state-space or a structural model.
    pub fn signal(&self, data: Data<'_>) -> Result<Signal> {
        require_memory(data.rows(), self.most_numbers(data))?;
        let (signal, transform) = match self {
            Self::Lgssm(model) => (model.smooth_signal(data)?, Transform::None),
            Self::Structural(model) => (model.smooth_signal(data)?, model.shape().transform),
            _ => {
                return Err(Error::Data(
                    "only a state-space or structural model has a signal".into(),
                ));
            }
        };
        let logarithm = (transform == Transform::Log).then(|| signal.clone());
        let signal = transform.moments(signal)?;
        Ok(Signal { means: signal.means, variances: signal.variances, logarithm })
    }

    /// The distribution of each column in each state, over that state's rows of the data. There
    /// are none unless states are discrete.
    pub fn marginals(&self, data: Data<'_>) -> Result<Vec<StateMarginals>> {
        data.require_dense("the distribution of every column")?;
        match self {
            Self::Mixture(model) => model.marginals(data),
            Self::Hmm(model) => model.marginals(data),
            Self::Lgssm(_) | Self::Structural(_) => Ok(Vec::new()),
        }
    }

    /// For each probability, the steps × D quantiles of [`Self::forecast`]. A column of symbols has
    /// NaN.
    pub fn forecast_quantiles(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        require_probabilities(probabilities)?;
        match self {
            Self::Mixture(model) => model.forecast_quantiles(data, steps, inputs, probabilities),
            Self::Hmm(model) => model.forecast_quantiles(data, steps, inputs, probabilities),
            Self::Structural(model) => model.forecast_quantiles(data, steps, inputs, probabilities),
            Self::Lgssm(_) => {
                Ok(normal_forecast(&self.forecast(data, steps, inputs)?, probabilities))
            }
        }
    }
}

pub(super) fn require_probabilities(probabilities: &[f64]) -> Result<()> {
    match probabilities.iter().find(|&&p| !(p > 0.0 && p < 1.0)) {
        Some(bad) => {
            Err(Error::parameter("probabilities", format!("{bad} is not between 0 and 1")))
        }
        None => Ok(()),
    }
}

/// The quantiles of a state-space model's forecast.
pub(super) fn normal_forecast(forecast: &Forecast, probabilities: &[f64]) -> Vec<Mat<f64>> {
    probabilities
        .iter()
        .map(|&p| normal_quantiles(&forecast.means, &forecast.variances, p))
        .collect()
}

fn normal_quantiles(means: &Mat<f64>, variances: &Mat<f64>, probability: f64) -> Mat<f64> {
    let score = normal_quantile(probability);
    Mat::from_fn(means.nrows(), means.ncols(), |row, j| match variances[(row, j)] {
        f64::INFINITY => f64::NAN,
        variance => means[(row, j)] + score * variance.sqrt(),
    })
}

/// A normal cell's quantile residual is its innovation over its deviation.
fn standardised(predictions: Predictions, data: Data<'_>, transform: Transform) -> RowScores {
    let Predictions { log_densities, means: mut fitted, variances: mut residuals, .. } =
        predictions;
    for j in 0..data.columns() {
        let cells = fitted.col_as_slice_mut(j).iter_mut().zip(residuals.col_as_slice_mut(j));
        for (row, (mean, variance)) in cells.enumerate() {
            let centre = if variance.is_infinite() { f64::NAN } else { *mean };
            let innovation = transform.apply(data.row(row)[j]) - centre;
            *mean = transform.mean(centre, *variance);
            *variance = if *variance > 0.0 { innovation / variance.sqrt() } else { f64::NAN };
        }
    }
    let [jumps, probabilities] = [(); 2].map(|()| Mat::zeros(data.rows(), 0));
    RowScores { log_densities, fitted, residuals, jumps, probabilities }
}
