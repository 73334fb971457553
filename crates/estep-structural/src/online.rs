//! Filtering rows as they arrive.

use std::borrow::Cow;

use estep_em::{Data, Result};
use faer::Mat;

use crate::progress::Progress;
use crate::{Forecast, Structural};

impl Structural {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let (mut progress, cautious) = (Progress::new(self, 0, 0), self.cautious());
        let inputs = vec![0.0; self.input_columns()];
        let components = self.filtered_components(&mut progress, f64::NAN, &inputs);
        Online {
            model: Cow::Borrowed(self),
            progress,
            cautious_progress: Progress::new(&cautious, 0, self.fitted.regressors()),
            cautious,
            components: components.unwrap_or_default(),
        }
    }
}

/// A filter that is fed one row at a time. A row that is refused leaves it as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    model: Cow<'a, Structural>,
    progress: Progress,
    /// The same for the widths of intervals.
    cautious: Cow<'a, Structural>,
    cautious_progress: Progress,
    /// The means and the variances of the latest row's components.
    components: [Vec<f64>; 2],
}

impl Online<'_> {
    /// The same filter with its own copy of the model.
    pub fn into_owned(self) -> Online<'static> {
        let Self { model, progress, cautious, cautious_progress, components } = self;
        let [model, cautious] = [model, cautious].map(|model| Cow::Owned(model.into_owned()));
        Online { model, progress, cautious, cautious_progress, components }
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
        data.and_then(|data| model.require_data(data))
            .map_err(|error| error.after_rows(progress.next_row))?;
        let (transform, value) = (model.shape().transform, model.shape().transform.apply(row[0]));
        let prediction = progress.predict(model, inputs)?;
        let log_density = progress.score(model, prediction, value, inputs)?;
        self.cautious_progress.observe(&self.cautious, value, inputs)?;
        self.components = model.filtered_components(progress, value, inputs)?;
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
            self.progress.clone(),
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
        let centres = self.model.ahead(self.progress.clone(), steps, inputs)?;
        let spreads = self.cautious.ahead(self.cautious_progress.clone(), steps, inputs)?;
        Ok(self.model.quantiles(&centres, &spreads, probabilities))
    }
}
