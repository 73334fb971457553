//! Forecasts: the filter carried on through rows with no values.

use estep_em::{Data, Error, Result};
use estep_numeric::limits::{require_finite, require_room};
use faer::{Mat, RowRef};

use super::online::Online;
use crate::diffuse::Sparse;
use crate::model::Lgssm;

/// The distribution of the rows to come, one row per step ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The mean of each column.
    pub means: Mat<f64>,
    /// The variance of each column, observation noise included.
    pub variances: Mat<f64>,
}

impl Forecast {
    /// One that is to be filled in.
    pub fn zeros(steps: usize, columns: usize) -> Self {
        Self { means: Mat::zeros(steps, columns), variances: Mat::zeros(steps, columns) }
    }
}

impl Lgssm {
    /// The `steps` rows that follow the last sequence of the data.
    pub fn forecast(&self, data: Data<'_>, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(data, steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
    ) -> Result<Forecast> {
        self.require_data(data)?;
        self.require_inputs(inputs, data.rows(), steps)?;
        let mut online = self.online();
        let last = data.sequences().last().unwrap_or_default();
        for row in last.clone() {
            online
                .observe_with_inputs(data.row(row), data.input(row))
                .map_err(|error| error.after_rows(last.start))?;
        }
        online.forecast_with_inputs(steps, inputs)
    }
}

impl Online<'_> {
    /// The next `steps` rows, given those so far.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        let model = &*self.model;
        let (states, columns, each) = (model.states(), model.columns(), model.input_columns());
        require_room("steps", steps, 2 * columns)?;
        model.require_inputs(inputs, self.rows, steps)?;

        let (mut ahead, blank) = (self.clone(), vec![f64::NAN; columns]);
        let mut forecast = Forecast::zeros(steps, columns);
        for step in 0..steps {
            let input = &inputs[step * each..][..each];
            ahead.observe_with_inputs(&blank, input)?;
            let model = model.at(input)?;
            for (i, weights) in model.system.observation.row_iter().enumerate() {
                let seen = |j| {
                    (j..states)
                        .map(|k| weights[k] * model.tiling.entry(&ahead.factor, k, j))
                        .sum::<f64>()
                };
                let signal: f64 = match &ahead.by_row {
                    Some(filter) => filter.moments(&Sparse::new(weights.as_mat())).variance(0),
                    None => (0..states).map(|j| seen(j).powi(2)).sum(),
                };
                if signal == f64::INFINITY && ahead.by_row.is_some() {
                    return Err(Error::Data("the rows do not determine the diffuse states".into()));
                }
                let variance = signal + model.system.observation_noise.entry(i, i);
                forecast.means[(step, i)] = require_finite(
                    model.signal(i, RowRef::from_slice(ahead.mean()), input),
                    "the forecast",
                )?;
                forecast.variances[(step, i)] = require_finite(variance, "the forecast")?;
            }
        }
        Ok(forecast)
    }
}
