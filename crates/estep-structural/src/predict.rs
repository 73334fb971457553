//! The components of a series, and its forecast.

use std::borrow::Cow;
use std::ops::Range;

use estep_em::{Data, Error, Result};
use estep_lgssm::Forecast;
use estep_lgssm::diffuse::{Filter, Moments, Sparse, Track};
use estep_numeric::limits::{require_finite, require_inputs, require_room};
use faer::{Mat, RowRef};

use crate::Structural;

/// A row for each row of the data, and a column for each of [`Structural::component_names`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Components {
    /// The means.
    pub means: Mat<f64>,
    /// The variances. One is infinite where the rows do not determine the component, as one row does
    /// not a slope. Its mean is then one of many that fit equally well.
    pub variances: Mat<f64>,
}

impl Structural {
    /// The components of each row, given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Components> {
        let (mut components, transposed) = (self.room_for(data)?, self.transition.transposed());
        for rows in data.sequences() {
            let mut smoother = self
                .track(data, rows.clone(), &self.layout.components)?
                .smoother(self.layout.states);
            for row in rows.rev() {
                smoother.retreat(&self.transition, &transposed);
                components
                    .set(row, &self.parts(smoother.moments(), data.row(row)[0], data.input(row))?);
            }
        }
        Ok(components)
    }

    /// The components of each row, given the rows of its sequence up to and including its own.
    pub fn filter(&self, data: Data<'_>) -> Result<Components> {
        let mut components = self.room_for(data)?;
        for rows in data.sequences() {
            let mut online = self.online();
            for row in rows.clone() {
                let seen = online.observe_with_inputs(data.row(row), data.input(row));
                seen.map_err(|error| error.after_rows(rows.start))?;
                components.set(row, &online.parts);
            }
        }
        Ok(components)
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
        let filter = self.run(data, data.sequences().last().unwrap_or_default())?;
        self.forecast_from(filter, data.rows(), steps, inputs)
    }

    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let filter = self.start(0);
        let (start, inputs) = (filter.moments(&self.layout.components), self.input_columns());
        let parts = self.parts(&start, f64::NAN, &vec![0.0; inputs]).unwrap_or_default();
        Online { model: Cow::Borrowed(self), filter, rows: 0, log_likelihood: 0.0, parts }
    }

    /// The filter after the rows of one sequence.
    pub(crate) fn run(&self, data: Data<'_>, rows: Range<usize>) -> Result<Filter> {
        let (mut filter, mut loadings) = (self.start(0), Vec::new());
        for row in rows.clone() {
            if row > rows.start {
                filter.predict(&self.transition, &self.noise);
            }
            if !data.is_blank(row) {
                let reading = self.reading(data.row(row)[0], data.input(row), &mut loadings);
                filter.observe(reading).map_err(|error| error.after_rows(row))?;
            }
        }
        Ok(filter)
    }

    /// The same with what the smoother needs, and with the fixed inputs as regressors.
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

    fn room_for(&self, data: Data<'_>) -> Result<Components> {
        self.require_data(data)?;
        let means = Mat::zeros(data.rows(), self.states());
        Ok(Components { variances: means.clone(), means })
    }

    /// The means and the variances of the components, from those that are sums of states.
    fn parts(&self, moments: &Moments, value: f64, inputs: &[f64]) -> Result<[Vec<f64>; 2]> {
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

    /// The forecast from a filter that has seen this many `rows`.
    fn forecast_from(
        &self,
        mut filter: Filter,
        rows: usize,
        steps: usize,
        inputs: &[f64],
    ) -> Result<Forecast> {
        let each = self.input_columns();
        require_room("steps", steps, 2)?;
        require_inputs(inputs, steps, each).map_err(|error| error.after_rows(rows))?;
        let (mut forecast, mut loadings) = (Forecast::zeros(steps, 1), Vec::new());
        for step in 0..steps {
            filter.predict(&self.transition, &self.noise);
            let inputs = &inputs[step * each..][..each];
            let reading = self.reading(0.0, inputs, &mut loadings);
            let signal = filter.moments(&Sparse::from_rows([reading.loadings.iter().copied()]));
            if !signal.is_determined[0] {
                return Err(undetermined(&format!("step {} of the forecast", step + 1)));
            }
            let mean = signal.means[0] + self.fixed_effect(inputs);
            forecast.means[(step, 0)] = require_finite(mean, "the forecast")?;
            forecast.variances[(step, 0)] =
                require_finite(signal.variance(0) + reading.variance, "the forecast")?;
        }
        Ok(forecast)
    }
}

pub(crate) fn undetermined(what: &str) -> Error {
    Error::Data(format!(
        "the rows do not determine {what}: they are too few for the trend, or a part of the season \
         or a drifting input has never been seen"
    ))
}

impl Components {
    fn set(&mut self, row: usize, [means, variances]: &[Vec<f64>; 2]) {
        self.means.row_mut(row).copy_from(RowRef::from_slice(means));
        self.variances.row_mut(row).copy_from(RowRef::from_slice(variances));
    }
}

/// A filter that is fed one row at a time. A row that is refused leaves it as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    model: Cow<'a, Structural>,
    filter: Filter,
    rows: usize,
    log_likelihood: f64,
    parts: [Vec<f64>; 2],
}

impl Online<'_> {
    /// The same filter with its own copy of the model.
    pub fn into_owned(self) -> Online<'static> {
        let Self { model, filter, rows, log_likelihood, parts } = self;
        Online { model: Cow::Owned(model.into_owned()), filter, rows, log_likelihood, parts }
    }

    /// Takes in the next value, or NaN, and returns what it adds to the log-likelihood: its
    /// log-density given the rows before, once those determine the start.
    pub fn observe(&mut self, value: f64) -> Result<f64> {
        self.observe_with_inputs(&[value], &[])
    }

    /// [`Self::observe`] for a row of one value, and its inputs.
    pub fn observe_with_inputs(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let (model, mut filter) = (&*self.model, self.filter.clone());
        let mut step = || {
            model.require_data(
                Data::from_rows(row, row.len())?.with_inputs(inputs, inputs.len())?,
            )?;
            if self.rows > 0 {
                filter.predict(&model.transition, &model.noise);
            }
            if !row[0].is_nan() {
                filter.observe(model.reading(row[0], inputs, &mut Vec::new()))?;
            }
            let parts = model.parts(&filter.moments(&model.layout.components), row[0], inputs)?;
            Ok((parts, require_finite(filter.log_likelihood(), "the log-likelihood")?))
        };
        let before = self.log_likelihood;
        (self.parts, self.log_likelihood) = step().map_err(|e: Error| e.after_rows(self.rows))?;
        (self.filter, self.rows) = (filter, self.rows + 1);
        Ok(self.log_likelihood - before)
    }

    /// A row of [`Components::means`] for the latest row, given those so far.
    pub fn means(&self) -> &[f64] {
        &self.parts[0]
    }

    /// The same row of [`Components::variances`].
    pub fn variances(&self) -> &[f64] {
        &self.parts[1]
    }

    /// The next `steps` rows, given those so far and any inputs, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        self.model.forecast_from(self.filter.clone(), self.rows, steps, inputs)
    }
}
