//! The filter, a row at a time.

use std::f64::consts::TAU;
use std::ops::Range;

use estep_em::{Data, Result};
use estep_kalman::sparse::Filter;
use estep_numeric::limits::require_finite;

use crate::Structural;
use crate::layout::Weights;

impl Structural {
    /// The filter after the rows of one sequence.
    pub(crate) fn run(&self, data: Data<'_>, rows: Range<usize>) -> Result<RowFilter> {
        // The log-likelihood must be the one that the E-step finds, to the last digits.
        RowFilter { may_collapse: false, ..RowFilter::new(self, rows.start, 0) }
            .after(self, data, rows)
    }
}

/// The filter partway through a sequence. Its values and densities are those of the transformed series.
#[derive(Clone, Debug)]
pub(crate) struct RowFilter {
    pub(crate) kalman: Filter,
    /// The number of the next row, and whether the filter has moved on to it already.
    pub(crate) next_row: usize,
    is_at_next_row: bool,
    /// The log-likelihood so far, if it has been computed since the latest value.
    log_likelihood: Option<f64>,
    /// The number of observed values so far, and whether the augmented filter may collapse to an
    /// ordinary one.
    values: usize,
    may_collapse: bool,
    /// Those of the latest row.
    pub(crate) loadings: Weights,
}

impl RowFilter {
    /// The filter also follows so many of the inputs as `regressors`.
    pub(crate) fn new(model: &Structural, first_row: usize, regressors: usize) -> Self {
        let (kalman, loadings) = (model.start(regressors), Vec::new());
        Self {
            kalman,
            next_row: first_row,
            is_at_next_row: true,
            log_likelihood: Some(0.0),
            values: 0,
            may_collapse: true,
            loadings,
        }
    }

    /// The same after these rows.
    pub(crate) fn after(
        mut self,
        model: &Structural,
        data: Data<'_>,
        rows: Range<usize>,
    ) -> Result<Self> {
        for row in rows {
            self.observe(model, model.transformed(data, row), data.input(row))?;
        }
        Ok(self)
    }

    fn move_on(&mut self, model: &Structural) {
        if !std::mem::replace(&mut self.is_at_next_row, true) {
            self.kalman.predict(&model.transition, &model.noise);
        }
    }

    /// The mean and the variance of the next row. The variance is infinite if the rows so far do not
    /// determine the mean.
    pub(crate) fn predict(&mut self, model: &Structural, inputs: &[f64]) -> Result<(f64, f64)> {
        self.move_on(model);
        let reading = model.reading(0.0, inputs, &mut self.loadings);
        let signal = self.kalman.moments(&[reading.loadings]);
        require_finite(signal.covariance[(0, 0)], "the forecast")?;
        let mean = require_finite(signal.means[0] + model.fixed_effect(inputs), "the forecast")?;
        Ok((mean, signal.variance(0) + reading.variance))
    }

    /// Takes in the next row. If its value is refused, that row is still the next.
    pub(crate) fn observe(&mut self, model: &Structural, value: f64, inputs: &[f64]) -> Result<()> {
        self.move_on(model);
        if !value.is_nan() {
            let reading = model.reading(value, inputs, &mut self.loadings);
            self.kalman.observe(reading).map_err(|error| error.after_rows(self.next_row))?;
            self.log_likelihood = None;
            // An attempt to collapse the filter is costly, so it is made only when the count is a power
            // of two. It is never made with drifting coefficients, whose inputs may change in magnitude
            // at any row.
            self.values += 1;
            let is_due = self.values.is_power_of_two() && self.values >= 2 * model.layout.diffuse();
            if self.may_collapse && is_due && model.layout.drifting.is_empty() {
                self.kalman.hand_over();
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
    pub(crate) fn score(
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
            let before = self.log_likelihood.unwrap_or_else(|| self.kalman.log_likelihood());
            self.observe(model, value, inputs)?;
            let added = *self.log_likelihood.insert(self.kalman.log_likelihood()) - before;
            if self.values > model.layout.diffuse() { added.min(0.0) } else { added }
        };
        require_finite(log_density, "the log-likelihood")
    }
}
