//! Forecasts, and their intervals.

use std::borrow::Cow;

use estep_em::{Data, Result};
use estep_kalman::Marginals;
use estep_numeric::limits::{require_inputs, require_room};
use faer::Mat;

use crate::layout::Layout;
use crate::row_filter::RowFilter;
use crate::{Shape, Structural, Trend};

/// The mean and the variance of the series, with a row for each step ahead. Where the rows do not
/// determine a step, as if its month has never been seen, the mean is NaN and the variance infinite.
pub type Forecast = Marginals<Mat<f64>>;

impl Structural {
    /// The `steps` rows that follow the last sequence of the data, if the parameters are right.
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
        self.shape().transform.moments(self.ahead(filter, steps, inputs)?)
    }

    /// For each probability, the quantiles of those rows, or NaN. Those of a fitted model allow for the
    /// errors of its parameters.
    pub fn forecast_quantiles(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        self.require_data(data)?;
        let rows = data.sequences().last().unwrap_or_default();
        let ahead = |model: &Self, regressors: usize| {
            let start = RowFilter::new(model, rows.start, regressors);
            model.ahead(start.after(model, data, rows.clone())?, steps, inputs)
        };
        let (centres, spreads) =
            (ahead(self, 0)?, ahead(&self.widened(), self.fitted.regressors())?);
        Ok(self.quantiles(&centres, &spreads, probabilities))
    }

    /// The model whose variances have their margins. It gives an interval its width, and is never fitted.
    pub(crate) fn widened(&self) -> Cow<'_, Self> {
        if self.fitted.margins.is_empty() {
            return Cow::Borrowed(self);
        }
        let (mut layout, mut values) = (self.layout.clone(), self.values.clone());
        let mut margins = &self.fitted.margins[..];
        let slope =
            (self.shape().trend == Trend::Steady).then(|| margins.split_off_last()).flatten();
        values.variances.iter_mut().zip(margins).for_each(|(variance, margin)| *variance += margin);
        if let Some(&slope) = slope {
            let linear = Shape { trend: Trend::Linear, ..self.shape().clone() };
            layout = Layout::new(&linear).expect("it has the same states").into();
            // It follows those of the irregular and the level.
            values.variances.insert(2, slope);
        }
        Self::build(layout, values, Default::default(), self.fitted.clone())
            .map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// The forecast of the transformed series. If the filter follows the inputs as regressors, the
    /// variances include the errors of their coefficients.
    ///
    /// An error e of the coefficients moves a forecast by eᵀ(u − û), where u are the inputs and û is what
    /// the filter would forecast for them: the components have absorbed the rest. That is independent of
    /// the error which the true coefficients would leave.
    pub(crate) fn ahead(
        &self,
        mut filter: RowFilter,
        steps: usize,
        inputs: &[f64],
    ) -> Result<Forecast> {
        let each = self.input_columns();
        require_room("steps", steps, 2)?;
        require_inputs(inputs, steps, each).map_err(|error| error.after_rows(filter.next_row))?;
        let (mut means, mut variances) = (Mat::zeros(steps, 1), Mat::zeros(steps, 1));
        for step in 0..steps {
            let inputs = &inputs[step * each..][..each];
            let (mean, variance) = filter.predict(self, inputs)?;
            let absorbed = filter.kalman.predicted_regressors(&filter.loadings);
            let left =
                Vec::from_iter(inputs.iter().zip(absorbed).map(|(u, absorbed)| u - absorbed));
            means[(step, 0)] = if variance.is_finite() { mean } else { f64::NAN };
            variances[(step, 0)] = variance + self.fitted.variance_of_effect(&left);
            filter.observe(self, f64::NAN, inputs)?;
        }
        Ok(Forecast { means, variances })
    }

    /// The quantiles about the means of `centres`, for the variances of `spreads`.
    pub(crate) fn quantiles(
        &self,
        centres: &Forecast,
        spreads: &Forecast,
        probabilities: &[f64],
    ) -> Vec<Mat<f64>> {
        let at = |&probability: &f64| {
            let error = self.fitted.error_quantile(probability);
            Mat::from_fn(centres.means.nrows(), 1, |step, _| {
                let quantile =
                    centres.means[(step, 0)] + error * spreads.variances[(step, 0)].sqrt();
                self.shape().transform.invert(quantile)
            })
        };
        probabilities.iter().map(at).collect()
    }
}
