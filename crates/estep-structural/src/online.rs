//! Filtering rows as they arrive.

use std::borrow::Cow;

use estep_em::{Data, Result};
use faer::Mat;

use crate::row_filter::RowFilter;
use crate::{Forecast, Structural};

impl Structural {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let (mut filter, widened) = (RowFilter::new(self, 0, 0), self.widened());
        let inputs = vec![0.0; self.input_columns()];
        let components = self.filtered_components(&mut filter, f64::NAN, &inputs);
        Online {
            model: Cow::Borrowed(self),
            filter,
            widened_filter: RowFilter::new(&widened, 0, self.fitted.regressors()),
            widened,
            components: components.unwrap_or_default(),
        }
    }
}

/// A filter that is fed one row at a time. A row that is refused leaves it as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    model: Cow<'a, Structural>,
    filter: RowFilter,
    /// [`Structural::widened`] and its filter, which give the widths of intervals.
    widened: Cow<'a, Structural>,
    widened_filter: RowFilter,
    /// The means and the variances of the latest row's components.
    components: [Vec<f64>; 2],
}

impl Online<'_> {
    /// The same filter with its own copy of the model.
    pub fn into_owned(self) -> Online<'static> {
        let Self { model, filter, widened, widened_filter, components } = self;
        let [model, widened] = [model, widened].map(|model| Cow::Owned(model.into_owned()));
        Online { model, filter, widened, widened_filter, components }
    }

    /// Takes in the next value, or NaN, and returns what it adds to the log-likelihood: its
    /// log-density given the rows before, once those determine the start.
    pub fn observe(&mut self, value: f64) -> Result<f64> {
        self.observe_with_inputs(&[value], &[])
    }

    /// [`Self::observe`] for a row of one value, and its inputs.
    pub fn observe_with_inputs(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let (model, filter) = (&*self.model, &mut self.filter);
        let data =
            Data::from_rows(row, row.len()).and_then(|data| data.with_inputs(inputs, inputs.len()));
        data.and_then(|data| model.require_data(data))
            .map_err(|error| error.after_rows(filter.next_row))?;
        let (transform, value) = (model.shape().transform, model.shape().transform.apply(row[0]));
        let prediction = filter.predict(model, inputs)?;
        let log_density = filter.score(model, prediction, value, inputs)?;
        self.widened_filter.observe(&self.widened, value, inputs)?;
        self.components = model.filtered_components(filter, value, inputs)?;
        Ok(log_density + transform.log_jacobian(row[0]))
    }

    /// A row of the means in [`crate::Components`], for the latest row given those so far.
    pub fn means(&self) -> &[f64] {
        &self.components[0]
    }

    /// The variances that go with those means.
    pub fn variances(&self) -> &[f64] {
        &self.components[1]
    }

    /// The next `steps` rows, given those so far and any inputs, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        self.model.shape().transform.moments(self.model.ahead(
            self.filter.clone(),
            steps,
            inputs,
        )?)
    }

    /// [`Structural::forecast_quantiles`] of those rows.
    pub fn forecast_quantiles(
        &self,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let centres = self.model.ahead(self.filter.clone(), steps, inputs)?;
        let spreads = self.widened.ahead(self.widened_filter.clone(), steps, inputs)?;
        Ok(self.model.quantiles(&centres, &spreads, probabilities))
    }
}
