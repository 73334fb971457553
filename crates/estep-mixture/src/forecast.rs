//! The rows that follow some data.

use estep_family::parts::Past;
use estep_latent::{Origin, forecast, forecast_quantiles};

use crate::faer::Mat;
use crate::subjects::is_informative;
use crate::{Data, Family, Forecast, Mixture, Model, Result};

impl<F: Family> Mixture<F> {
    /// The `steps` rows that follow the data. Without lags or subjects, the data are only checked.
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
        let (belief, past) = (self.last_class(data)?, Past::after(&self.family, data));
        let origin = Origin { belief: belief.as_deref(), ..Origin::new(&past, steps, inputs) };
        forecast(&self.family, &self.linkage(), &[origin])
    }

    /// For each probability, the steps × D quantiles of [`Self::forecast_with_inputs`].
    pub fn forecast_quantiles(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let (belief, past) = (self.last_class(data)?, Past::after(&self.family, data));
        let origin = Origin { belief: belief.as_deref(), ..Origin::new(&past, steps, inputs) };
        forecast_quantiles(&self.family, &self.linkage(), origin, probabilities)
    }

    /// Checks the data. Returns the posterior of the last subject, if its rows say anything of the class
    /// of those to come.
    fn last_class(&self, data: Data<'_>) -> Result<Option<Vec<f64>>> {
        let mut last = data.sequences().last().unwrap_or_default();
        if !(self.is_by_subject && last.any(|row| is_informative(data, row))) {
            return self.log_likelihood(data).map(|_| None);
        }
        let mut posterior = None;
        self.prepare(data)?.visit(self, 1.0, |rows, strips, _| {
            if rows.end == data.rows() {
                posterior = Some(strips.iter().map(|strip| strip[rows.len() - 1]).collect());
            }
        })?;
        Ok(posterior)
    }
}
