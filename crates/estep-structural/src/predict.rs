//! The components of a series, its forecast, and the prediction of each row.

use std::borrow::Cow;
use std::f64::consts::TAU;
use std::ops::Range;

use estep_em::{Data, Result};
use estep_kalman::Marginals;
use estep_kalman::sparse::{Filter, Moments, Sparse, Track};
use estep_numeric::limits::{require_finite, require_inputs, require_room};
use faer::{Mat, RowRef};

use crate::Structural;
use crate::layout::Weights;

/// The mean and the variance of the series, with a row for each step ahead. Where the rows do not
/// determine a step, as if its month has never been seen, the mean is NaN and the variance infinite.
pub type Forecast = Marginals<Mat<f64>>;
/// The mean and the variance of each of [`Structural::component_names`], with a row for each row of the
/// data. A variance is infinite where the rows do not determine the component, as one row does not
/// determine a slope.
pub type Components = Marginals<Mat<f64>>;
/// The mean and the variance of the signal: the sum of all components but the irregular.
pub type Signal = Marginals<Mat<f64>>;
/// The distribution of each row, given the earlier rows of its sequence.
pub type Predictions = estep_kalman::Predictions<Mat<f64>>;

fn zeros(rows: usize, columns: usize) -> Marginals<Mat<f64>> {
    Marginals { means: Mat::zeros(rows, columns), variances: Mat::zeros(rows, columns) }
}

fn set_row(table: &mut Components, row: usize, [means, variances]: &[Vec<f64>; 2]) {
    table.means.row_mut(row).copy_from(RowRef::from_slice(means));
    table.variances.row_mut(row).copy_from(RowRef::from_slice(variances));
}

impl Structural {
    /// The components of each row, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Components> {
        let mut components = zeros(data.rows(), self.states());
        self.visit_smoothed(data, &self.layout.components, &mut |row, moments| {
            set_row(
                &mut components,
                row,
                &self.components(moments, data.row(row)[0], data.input(row))?,
            );
            Ok(())
        })?;
        Ok(components)
    }

    /// The components of each row, given the rows of its sequence up to and including its own.
    pub fn filter(&self, data: Data<'_>) -> Result<Components> {
        self.require_data(data)?;
        let mut components = zeros(data.rows(), self.states());
        for rows in data.sequences() {
            let mut progress = Progress::new(self, rows.start);
            for row in rows {
                let (value, inputs) = (data.row(row)[0], data.input(row));
                progress.observe(self, value, inputs)?;
                set_row(&mut components, row, &progress.components(self, value, inputs)?);
            }
        }
        Ok(components)
    }

    /// The sum of all components but the irregular, given the whole sequence.
    pub fn smooth_signal(&self, data: Data<'_>) -> Result<Signal> {
        let mut signal = zeros(data.rows(), 1);
        // The sum of the states that are added as they are, and then each drifting coefficient.
        let drifting = self.layout.drifting.clone().map(|state| vec![(state, 1.0)]);
        let watched = Sparse::from_rows([self.layout.loadings.clone()].into_iter().chain(drifting));
        self.visit_smoothed(data, &watched, &mut |row, moments| {
            let inputs = data.input(row);
            let weights = [1.0].iter().chain(&inputs[self.coefficients().len()..]);
            let terms: Weights =
                weights.copied().enumerate().filter(|term| term.1 != 0.0).collect();
            let (mean, variance) = moments.sum(&terms);
            let is_determined =
                !data.is_blank(row) || terms.iter().all(|term| moments.is_determined[term.0]);
            signal.means[(row, 0)] = require_finite(mean + self.fixed_effect(inputs), "the state")?;
            signal.variances[(row, 0)] = if is_determined { variance } else { f64::INFINITY };
            Ok(())
        })?;
        Ok(signal)
    }

    /// The series with the smoothed signal in each gap, where the rows determine it.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        let Signal { means, variances } = self.smooth_signal(data)?;
        let is_filled = |row| data.is_blank(row) && variances[(row, 0)].is_finite();
        Ok(Mat::from_fn(data.rows(), 1, |row, _| {
            if is_filled(row) { means[(row, 0)] } else { data.row(row)[0] }
        }))
    }

    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        self.require_data(data)?;
        let (mut cells, mut log_densities) = (zeros(data.rows(), 1), Vec::new());
        for rows in data.sequences() {
            let mut progress = Progress::new(self, rows.start);
            for row in rows.clone() {
                let (value, inputs) = (data.row(row)[0], data.input(row));
                let prediction = progress.predict(self, inputs)?;
                (cells.means[(row, 0)], cells.variances[(row, 0)]) = prediction;
                log_densities.push(progress.score(self, prediction, value, inputs)?);
            }
            // With d diffuse states, only the first d observations have an infinite predictive variance in
            // exact arithmetic. With rounding, later ones can too, and `score` caps their log-likelihood
            // terms at 0. What the cap removed is shared equally among the first d observations, so that
            // the terms add up to the diffuse log-likelihood.
            let total = require_finite(progress.filter.log_likelihood(), "the log-likelihood")?;
            let held_back = total - log_densities[rows.clone()].iter().sum::<f64>();
            let first =
                Vec::from_iter(rows.filter(|&row| !data.is_blank(row)).take(self.layout.diffuse()));
            first.iter().for_each(|&row| log_densities[row] += held_back / first.len() as f64);
        }
        Ok(Predictions::new(log_densities, cells))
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
        self.require_data(data)?;
        self.run(data, data.sequences().last().unwrap_or_default())?.forecast(self, steps, inputs)
    }

    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let mut progress = Progress::new(self, 0);
        let components = progress.components(self, f64::NAN, &vec![0.0; self.input_columns()]);
        Online { model: Cow::Borrowed(self), progress, components: components.unwrap_or_default() }
    }

    /// The filter after the rows of one sequence.
    pub(crate) fn run(&self, data: Data<'_>, mut rows: Range<usize>) -> Result<Progress> {
        // The log-likelihood must be the one that the E-step finds, to the last digits.
        let mut progress = Progress { hands_over: false, ..Progress::new(self, rows.start) };
        rows.try_for_each(|row| progress.observe(self, data.row(row)[0], data.input(row)))?;
        Ok(progress)
    }

    /// Filters the rows of one sequence as `run` does, but keeps what the smoother needs, and takes the
    /// inputs with fixed coefficients as regressors.
    pub(crate) fn track<'a>(
        &self,
        data: Data<'_>,
        rows: Range<usize>,
        watched: &'a Sparse,
    ) -> Result<Track<'a>> {
        let mut track = Track::new(self.start(self.coefficients().len()), watched, rows.len());
        let mut loadings = Vec::new();
        for row in rows.clone() {
            if row > rows.start {
                track.filter.predict(&self.transition, &self.noise);
            }
            if !data.is_blank(row) {
                let reading = self.reading(data.row(row)[0], data.input(row), &mut loadings);
                track.observe(reading).map_err(|error| error.after_rows(row))?;
            }
            track.end_row();
        }
        Ok(track)
    }

    /// Shows `visit` each row, with the smoothed moments of the `watched` sums of states.
    fn visit_smoothed(
        &self,
        data: Data<'_>,
        watched: &Sparse,
        visit: &mut dyn FnMut(usize, &Moments) -> Result<()>,
    ) -> Result<()> {
        self.require_data(data)?;
        let transposed = self.transition.transposed();
        for rows in data.sequences() {
            let mut smoother =
                self.track(data, rows.clone(), watched)?.smoother(self.layout.states);
            for row in rows.rev() {
                smoother.retreat(&self.transition, &transposed);
                visit(row, smoother.moments())?;
            }
        }
        Ok(())
    }

    /// The means and the variances of all components, from the `moments` of those that are sums of states.
    fn components(&self, moments: &Moments, value: f64, inputs: &[f64]) -> Result<[Vec<f64>; 2]> {
        let (count, drifting) = (moments.means.len(), &inputs[self.coefficients().len()..]);
        let sum = |terms: &[(usize, f64)]| {
            let (mean, variance) = moments.sum(terms);
            (mean + self.fixed_effect(inputs), variance)
        };
        let mut parts: Vec<_> =
            (0..count).map(|i| (moments.means[i], moments.variance(i))).collect();
        let mut terms: Vec<_> = (count - drifting.len()..).zip(drifting.iter().copied()).collect();
        if !inputs.is_empty() {
            let (mean, variance) = sum(&terms);
            let is_determined = terms.iter().all(|&(i, u)| u == 0.0 || moments.is_determined[i]);
            parts.push((mean, if is_determined { variance } else { f64::INFINITY }));
        }
        terms.extend((0..count).filter(|&i| self.layout.is_added[i]).map(|i| (i, 1.0)));
        let ((signal, variance), irregular) = (sum(&terms), self.values.variances[0]);
        parts.push(match value.is_nan() || irregular == 0.0 {
            true => (0.0, irregular),
            false => (value - signal, variance.min(irregular)),
        });
        require_finite(parts.iter().map(|part| part.0).sum(), "the state")?;
        Ok(<(Vec<f64>, Vec<f64>)>::into(parts.into_iter().unzip()))
    }
}

/// The filter partway through a sequence.
#[derive(Clone, Debug)]
pub(crate) struct Progress {
    pub(crate) filter: Filter,
    /// The number of the next row, and whether the filter has moved on to it already.
    next_row: usize,
    is_at_next_row: bool,
    /// The log-likelihood so far, if it has been computed since the latest value.
    log_likelihood: Option<f64>,
    /// The number of observed values so far, and whether the augmented filter may collapse to an
    /// ordinary one.
    values: usize,
    hands_over: bool,
    loadings: Weights,
}

impl Progress {
    fn new(model: &Structural, first_row: usize) -> Self {
        let (filter, loadings) = (model.start(0), Vec::new());
        Self {
            filter,
            next_row: first_row,
            is_at_next_row: true,
            log_likelihood: Some(0.0),
            values: 0,
            hands_over: true,
            loadings,
        }
    }

    fn move_on(&mut self, model: &Structural) {
        if !std::mem::replace(&mut self.is_at_next_row, true) {
            self.filter.predict(&model.transition, &model.noise);
        }
    }

    /// The mean and the variance of the next row. The variance is infinite if the rows so far do not
    /// determine the mean.
    fn predict(&mut self, model: &Structural, inputs: &[f64]) -> Result<(f64, f64)> {
        self.move_on(model);
        let reading = model.reading(0.0, inputs, &mut self.loadings);
        let signal = self.filter.moments(&[reading.loadings]);
        require_finite(signal.covariance[(0, 0)], "the forecast")?;
        let mean = require_finite(signal.means[0] + model.fixed_effect(inputs), "the forecast")?;
        Ok((mean, signal.variance(0) + reading.variance))
    }

    /// Takes in the next row. If its value is refused, that row is still the next.
    fn observe(&mut self, model: &Structural, value: f64, inputs: &[f64]) -> Result<()> {
        self.move_on(model);
        if !value.is_nan() {
            let reading = model.reading(value, inputs, &mut self.loadings);
            self.filter.observe(reading).map_err(|error| error.after_rows(self.next_row))?;
            self.log_likelihood = None;
            // An attempt to collapse the filter is costly, so it is made only when the count is a power
            // of two. It is never made with drifting coefficients, whose inputs may change in magnitude
            // at any row.
            self.values += 1;
            let is_due = self.values.is_power_of_two() && self.values >= 2 * model.layout.diffuse();
            if self.hands_over && is_due && model.layout.drifting.is_empty() {
                self.filter.hand_over();
            }
        }
        (self.next_row, self.is_at_next_row) = (self.next_row + 1, false);
        Ok(())
    }

    /// [`Self::observe`], which returns the row's log-density under its prediction.
    ///
    /// A row whose prediction has infinite variance has no density, and gets its increment to the
    /// diffuse log-likelihood instead. In exact arithmetic, d values determine d diffuse states. For
    /// slow harmonics in floating point it takes many more, and each newly determined combination would
    /// give a later row an increment that is too large for a log-density. So after the first d values,
    /// the increment is capped at 0.
    fn score(
        &mut self,
        model: &Structural,
        (mean, variance): (f64, f64),
        value: f64,
        inputs: &[f64],
    ) -> Result<f64> {
        let log_density = if value.is_nan() || variance.is_finite() {
            self.observe(model, value, inputs)?;
            if value.is_nan() {
                0.0
            } else {
                -0.5 * ((TAU * variance).ln() + (value - mean).powi(2) / variance)
            }
        } else {
            let before = self.log_likelihood.unwrap_or_else(|| self.filter.log_likelihood());
            self.observe(model, value, inputs)?;
            let added = *self.log_likelihood.insert(self.filter.log_likelihood()) - before;
            if self.values > model.layout.diffuse() { added.min(0.0) } else { added }
        };
        require_finite(log_density, "the log-likelihood")
    }

    /// The means and the variances of the components of the latest row, which had this value.
    fn components(
        &mut self,
        model: &Structural,
        value: f64,
        inputs: &[f64],
    ) -> Result<[Vec<f64>; 2]> {
        let sums = &model.layout.components;
        let moments = self.filter.moments(&Vec::from_iter((0..sums.rows()).map(|i| sums.row(i))));
        model.components(&moments, value, inputs)
    }

    fn forecast(mut self, model: &Structural, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        let each = model.input_columns();
        require_room("steps", steps, 2)?;
        require_inputs(inputs, steps, each).map_err(|error| error.after_rows(self.next_row))?;
        let mut forecast = zeros(steps, 1);
        for step in 0..steps {
            let inputs = &inputs[step * each..][..each];
            (forecast.means[(step, 0)], forecast.variances[(step, 0)]) =
                self.predict(model, inputs)?;
            if forecast.variances[(step, 0)].is_infinite() {
                forecast.means[(step, 0)] = f64::NAN;
            }
            self.observe(model, f64::NAN, inputs)?;
        }
        Ok(forecast)
    }
}

/// A filter that is fed one row at a time. A row that is refused leaves it as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    model: Cow<'a, Structural>,
    progress: Progress,
    /// The means and the variances of the latest row's components.
    components: [Vec<f64>; 2],
}

impl Online<'_> {
    /// The same filter with its own copy of the model.
    pub fn into_owned(self) -> Online<'static> {
        let Self { model, progress, components } = self;
        Online { model: Cow::Owned(model.into_owned()), progress, components }
    }

    /// Takes in the next value, or NaN, and returns what it adds to the log-likelihood: its
    /// log-density given the rows before, once those determine the start.
    pub fn observe(&mut self, value: f64) -> Result<f64> {
        self.observe_with_inputs(&[value], &[])
    }

    /// [`Self::observe`] for a row of one value, and its inputs.
    pub fn observe_with_inputs(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let (model, progress) = (&*self.model, &mut self.progress);
        let data =
            Data::from_rows(row, row.len()).and_then(|data| data.with_inputs(inputs, inputs.len()));
        model.require_data(data.map_err(|error| error.after_rows(progress.next_row))?)?;
        let prediction = progress.predict(model, inputs)?;
        let log_density = progress.score(model, prediction, row[0], inputs)?;
        self.components = progress.components(model, row[0], inputs)?;
        Ok(log_density)
    }

    /// A row of the means in [`Components`], for the latest row given those so far.
    pub fn means(&self) -> &[f64] {
        &self.components[0]
    }

    /// The variances that go with those means.
    pub fn variances(&self) -> &[f64] {
        &self.components[1]
    }

    /// The next `steps` rows, given those so far and any inputs, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        self.progress.clone().forecast(&self.model, steps, inputs)
    }
}
