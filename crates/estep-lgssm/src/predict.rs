//! What a given model says about states and rows. This is `estep-kalman`, with faer's matrices.

use estep_em::{Data, Random, Result};
use estep_kalman::{Marginals, Matrix};
use estep_numeric::limits::{require_inputs, require_room};
use faer::{Mat, MatRef, RowRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::model::{Lgssm, view};

/// The mean and the variance of each column, with a row for each step ahead. The variances include
/// the observation noise.
pub type Forecast = Marginals<Mat<f64>>;
/// The mean and the variance of C x + E u + d at each row, given its whole sequence.
pub type Signal = Marginals<Mat<f64>>;
/// The distribution of each row, given the earlier rows of its sequence.
pub type Predictions = estep_kalman::Predictions<Mat<f64>>;

fn owned(matrix: &Matrix) -> Mat<f64> {
    view(matrix).to_owned()
}

fn square(entries: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(entries, entries.len().isqrt(), entries.len().isqrt())
}

impl Lgssm {
    /// The belief about each state, given the rows of its sequence up to and including its own.
    pub fn filter(&self, data: Data<'_>) -> Result<Beliefs> {
        self.kalman.filter(data).map(Beliefs)
    }

    /// The belief about each state, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Beliefs> {
        self.kalman.smooth(data).map(Beliefs)
    }

    /// A path of states drawn from the posterior, one row per row of the data.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        Ok(owned(&self.kalman.sample_posterior(data, &mut || random.sample(StandardNormal))?))
    }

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
        Ok(self.kalman.forecast(data, steps, inputs)?.map(owned))
    }

    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        let estep_kalman::Predictions { log_densities, means, variances } =
            self.kalman.predictions(data)?;
        Ok(Predictions { log_densities, means: owned(&means), variances: owned(&variances) })
    }

    /// One column of C x + E u + d: the mean of a row, given its state and its input.
    pub fn signal(&self, column: usize, state: RowRef<'_, f64>, input: &[f64]) -> f64 {
        self.kalman.signal(column, &Vec::from_iter(state.iter().copied()), input)
    }

    /// The rows without their noise, given their whole sequence.
    pub fn smooth_signal(&self, data: Data<'_>) -> Result<Signal> {
        Ok(self.kalman.smooth_signal(data)?.map(owned))
    }

    /// The data with each missing cell at its posterior mean, where the rows determine that.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        Ok(owned(&self.kalman.fill(data)?))
    }

    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        Online(self.kalman.online())
    }

    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<'_> {
        Sampler(self.kalman.sampler())
    }

    /// One sequence of `rows` rows.
    pub fn sample(&self, rows: usize, random: &mut Random) -> Result<Sample> {
        self.sample_with_inputs(rows, &[], random)
    }

    /// [`Self::sample`], given the inputs, one row after another.
    pub fn sample_with_inputs(
        &self,
        rows: usize,
        inputs: &[f64],
        random: &mut Random,
    ) -> Result<Sample> {
        let (states, columns, each) = (self.states(), self.columns(), self.input_columns());
        require_inputs(inputs, rows, each)?;
        require_room("rows", rows, states + columns)?;
        let (mut states, mut values) =
            (Mat::zeros(rows, states), Vec::with_capacity(rows * columns));
        let mut sampler = self.sampler();
        for row in 0..rows {
            values.extend(sampler.draw_with_inputs(&inputs[row * each..][..each], random)?);
            states.row_mut(row).copy_from(RowRef::from_slice(sampler.state()));
        }
        Ok(Sample { states, values, inputs: inputs.to_vec() })
    }
}

/// A Gaussian belief about the state at each row. Rows in a steady state share one covariance.
#[derive(Clone, Debug, Default)]
pub struct Beliefs(estep_kalman::Beliefs);

impl Beliefs {
    /// These beliefs in the form of `estep-kalman`, whose plain slices are quicker to copy.
    pub fn plain(&self) -> &estep_kalman::Beliefs {
        &self.0
    }

    /// The means, one row per row of the data.
    pub fn means(&self) -> MatRef<'_, f64> {
        view(self.0.means())
    }

    /// The covariance of the state at a row. A diffuse state that the rows do not determine has an
    /// infinite variance.
    pub fn covariance(&self, row: usize) -> MatRef<'_, f64> {
        let states = self.0.means().columns();
        MatRef::from_column_major_slice(self.0.covariance(row), states, states)
    }

    /// Cov(xₜ, xₜ₋₁) for t = `row`. It is `None` at the first row of a sequence, and for filtered
    /// rather than smoothed beliefs.
    pub fn lag_covariance(&self, row: usize) -> Option<MatRef<'_, f64>> {
        self.0.lag_covariance(row).map(square)
    }

    /// ln det of [`Self::covariance`], which is −∞ if that is singular.
    pub fn log_determinant(&self, row: usize) -> f64 {
        self.0.log_determinant(row)
    }

    /// ln p(data), in nats.
    pub fn log_likelihood(&self) -> f64 {
        self.0.log_likelihood()
    }
}

/// A Kalman filter that is fed one row at a time. Once it has seen a row and any diffuse states are
/// determined, it allocates nothing. A row that is refused leaves the belief as it was.
#[derive(Clone, Debug)]
pub struct Online<'a>(estep_kalman::Online<'a>);

impl Online<'_> {
    /// The same filter with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Online<'static> {
        Online(self.0.into_owned())
    }

    /// Takes in the next row, with NaN for missing cells, and returns its log-density given the
    /// rows before it.
    pub fn observe(&mut self, row: &[f64]) -> Result<f64> {
        self.0.observe(row, &[])
    }

    /// [`Self::observe`] for a model with inputs.
    pub fn observe_with_inputs(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        self.0.observe(row, inputs)
    }

    /// The mean of the latest state given the rows so far, or of the first state before any row.
    pub fn mean(&self) -> &[f64] {
        self.0.mean()
    }

    /// The covariance that goes with [`Self::mean`].
    pub fn covariance(&self) -> MatRef<'_, f64> {
        square(self.0.covariance())
    }

    /// The next `steps` rows, given those so far.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        Ok(self.0.forecast(steps, inputs)?.map(owned))
    }
}

/// A sequence drawn from a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The hidden states, one row per row.
    pub states: Mat<f64>,
    /// The observations, row after row, as [`Data::from_rows`] takes them.
    pub values: Vec<f64>,
    inputs: Vec<f64>,
}

impl Sample {
    /// The rows as one sequence of data, with the inputs that they were drawn for.
    pub fn data(&self) -> Result<Data<'_>> {
        let rows = self.states.nrows().max(1);
        Data::from_rows(&self.values, self.values.len() / rows)?
            .with_inputs(&self.inputs, self.inputs.len() / rows)
    }
}

/// Draws a sequence one row at a time, in constant memory. A diffuse state starts at its entry of μ.
#[derive(Clone, Debug)]
pub struct Sampler<'a>(estep_kalman::Sampler<'a>);

impl Sampler<'_> {
    /// The same sampler with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Sampler<'static> {
        Sampler(self.0.into_owned())
    }

    /// The next row. Unstable dynamics overflow in the end, which is an error.
    pub fn draw(&mut self, random: &mut Random) -> Result<&[f64]> {
        self.draw_with_inputs(&[], random)
    }

    /// [`Self::draw`] for a model with inputs.
    pub fn draw_with_inputs(&mut self, inputs: &[f64], random: &mut Random) -> Result<&[f64]> {
        self.0.draw(inputs, &mut || random.sample(StandardNormal))
    }

    /// The state behind the latest row.
    pub fn state(&self) -> &[f64] {
        self.0.state()
    }
}
