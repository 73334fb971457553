//! The components of a series, and the prediction of each row.

use std::ops::Range;

use estep_em::{Data, Result};
use estep_kalman::Marginals;
use estep_kalman::sparse::{Moments, Sparse, Track};
use estep_numeric::limits::require_finite;
use faer::{Mat, RowRef};

use crate::Structural;
use crate::layout::Weights;
use crate::row_filter::RowFilter;

/// The mean and the variance of each of [`Structural::component_names`], with a row for each row of the
/// data. A variance is infinite where the rows do not determine the component, as one row does not
/// determine a slope.
pub type Components = Marginals<Mat<f64>>;
/// The mean and the variance of the signal: the sum of all components but the irregular.
/// [`Transform::moments`](crate::Transform::moments) takes it to the scale of the data.
pub type Signal = Marginals<Mat<f64>>;
/// The distribution of each row, given the earlier rows of its sequence. The log-densities are those of
/// the data, and the means and variances those of the transformed series.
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
                &self.components(moments, self.transformed(data, row), data.input(row))?,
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
            let mut filter = RowFilter::new(self, rows.start, 0);
            for row in rows {
                let (value, inputs) = (self.transformed(data, row), data.input(row));
                filter.observe(self, value, inputs)?;
                set_row(
                    &mut components,
                    row,
                    &self.filtered_components(&mut filter, value, inputs)?,
                );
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

    /// The series with its posterior mean in each gap, where the rows determine it.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        let Signal { means, variances } = self.smooth_signal(data)?;
        let is_filled = |row| data.is_blank(row) && variances[(row, 0)].is_finite();
        Ok(Mat::from_fn(data.rows(), 1, |row, _| {
            let variance = variances[(row, 0)] + self.values.variances[0];
            if is_filled(row) {
                self.shape().transform.mean(means[(row, 0)], variance)
            } else {
                data.row(row)[0]
            }
        }))
    }

    /// The prediction of each row from the earlier rows of its sequence.
    pub fn predictions(&self, data: Data<'_>) -> Result<Predictions> {
        self.require_data(data)?;
        let (mut cells, mut log_densities) = (zeros(data.rows(), 1), Vec::new());
        for rows in data.sequences() {
            let mut filter = RowFilter::new(self, rows.start, 0);
            for row in rows.clone() {
                let (value, inputs) = (self.transformed(data, row), data.input(row));
                let prediction = filter.predict(self, inputs)?;
                (cells.means[(row, 0)], cells.variances[(row, 0)]) = prediction;
                log_densities.push(filter.score(self, prediction, value, inputs)?);
            }
            // With d diffuse states, only the first d observations have an infinite predictive variance in
            // exact arithmetic. With rounding, later ones can too, and `score` caps their log-likelihood
            // terms at 0. What the cap removed is shared equally among the first d observations, so that
            // the terms add up to the diffuse log-likelihood.
            let total = require_finite(filter.kalman.log_likelihood(), "the log-likelihood")?;
            let held_back = total - log_densities[rows.clone()].iter().sum::<f64>();
            let first =
                Vec::from_iter(rows.filter(|&row| !data.is_blank(row)).take(self.layout.diffuse()));
            first.iter().for_each(|&row| log_densities[row] += held_back / first.len() as f64);
        }
        for (log_density, &value) in log_densities.iter_mut().zip(data.values()) {
            *log_density += self.shape().transform.log_jacobian(value);
        }
        Ok(Predictions::new(log_densities, cells))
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
                let reading =
                    self.reading(self.transformed(data, row), data.input(row), &mut loadings);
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

    /// The means and the variances of the components of the latest row, which had this value.
    pub(crate) fn filtered_components(
        &self,
        filter: &mut RowFilter,
        value: f64,
        inputs: &[f64],
    ) -> Result<[Vec<f64>; 2]> {
        let sums = &self.layout.components;
        let moments = filter.kalman.moments(&Vec::from_iter((0..sums.rows()).map(|i| sums.row(i))));
        self.components(&moments, value, inputs)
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
