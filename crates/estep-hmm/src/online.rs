//! Filtering one observation at a time, and forecasts from the result.

use std::borrow::Cow;
use std::fmt;

use estep_em::faer::Mat;
use estep_em::{Data, Result};
use estep_family::Family;
use estep_family::parts::{Packed, Past, Workspace, require_input_columns};
use estep_latent::{Forecast, Origin, forecast, forecast_quantiles};
use estep_markov::{Filter, Strip};

use crate::hmm::Hmm;

/// A filter that is fed one row at a time, in constant memory. Once its buffers have grown to fit,
/// it allocates nothing, unless the family has lags. With durations it also keeps K numbers for each row
/// of the spell under way.
///
/// ```
/// use estep_hmm::{Chain, Hmm, Poisson, faer::mat};
///
/// let chain = Chain::new(&[0.5, 0.5], mat![[0.9, 0.1], [0.1, 0.9]])?;
/// let model = Hmm::new(chain, Poisson::new(mat![[1.0], [10.0]])?)?;
/// let mut filter = model.online();
/// let expected = filter.observe(&[1.0])?;
/// let surprising = filter.observe(&[12.0])?;
/// assert!(surprising < expected && filter.belief()[1] > 0.99);
/// # Ok::<(), estep_hmm::Error>(())
/// ```
pub struct Online<'a, F: Family> {
    model: Cow<'a, Hmm<F>>,
    filter: Filter,
    past: Past,
    packed: Packed<F::Packed>,
    workspace: Workspace,
    strips: Vec<Strip>,
    log_densities: Vec<f64>,
}

impl<F: Family> Hmm<F> {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_, F> {
        Online::new(Cow::Borrowed(self), self.transitions.filter(), Past::new(&self.family))
    }
}

impl<'a, F: Family> Online<'a, F> {
    fn new(model: Cow<'a, Hmm<F>>, filter: Filter, past: Past) -> Self {
        let (strips, log_densities) =
            (vec![Strip::default(); model.states()], vec![0.0; model.states()]);
        Self {
            model,
            filter,
            past,
            packed: Packed::default(),
            workspace: Workspace::default(),
            strips,
            log_densities,
        }
    }

    /// The same filter with its own copy of the model.
    pub fn into_owned<'b>(self) -> Online<'b, F> {
        Online::new(Cow::Owned(self.model.into_owned()), self.filter, self.past)
    }

    /// Takes in the next row, and returns its log-density given the rows before.
    /// After an error the filter is as it was.
    pub fn observe(&mut self, row: &[f64]) -> Result<f64> {
        self.observe_with_label(row, None)
    }

    /// [`Self::observe`] for a row whose state may be known.
    pub fn observe_with_label(&mut self, row: &[f64], label: Option<usize>) -> Result<f64> {
        self.observe_with_inputs(row, &[], label)
    }

    /// [`Self::observe_with_label`] for a model with inputs or covariates.
    pub fn observe_with_inputs(
        &mut self,
        row: &[f64],
        inputs: &[f64],
        label: Option<usize>,
    ) -> Result<f64> {
        let Self { model, filter, past, packed, workspace, strips, log_densities } = self;
        let rows = filter.rows();
        let evaluate = |data: Data<'_>| {
            require_input_columns(&model.family, model.covariates(), data)?;
            packed.refill(&model.family, data)?;
            workspace.select([data.rows() - 1]);
            packed.log_densities(&model.family, data, workspace, strips);
            Ok(())
        };
        past.before((row, inputs, label), evaluate).map_err(|error| error.after_rows(rows))?;
        log_densities.iter_mut().zip(strips).for_each(|(density, strip)| *density = strip[0]);
        let predictive = model.transitions.with_matrices(inputs, inputs.len(), |transitions| {
            filter.observe_with(transitions, log_densities)
        })?;
        past.push(row);
        Ok(predictive)
    }

    /// p(state | the rows so far). Before the first row, the initial probabilities.
    pub fn belief(&self) -> &[f64] {
        self.filter.belief()
    }

    /// The next `steps` rows, given those so far.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        let linkage = self.model.transitions.linkage();
        self.with_origin(steps, inputs, |origin| forecast(&self.model.family, &linkage, &[origin]))
    }

    /// For each probability, the steps × D quantiles of that forecast.
    pub fn forecast_quantiles(
        &self,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let (family, linkage) = (&self.model.family, self.model.transitions.linkage());
        self.with_origin(steps, inputs, |origin| {
            forecast_quantiles(family, &linkage, origin, probabilities)
        })
    }

    /// Lends `work` what a forecast of so many steps starts from.
    fn with_origin<T>(
        &self,
        steps: usize,
        inputs: &[f64],
        work: impl FnOnce(Origin<'_>) -> Result<T>,
    ) -> Result<T> {
        let belief = (self.filter.rows() > 0).then(|| self.belief());
        let (endings, hazards) = (&self.filter.endings_ahead(steps)?, &self.model.hazards(steps));
        work(Origin { belief, endings, hazards, past: &self.past, steps, inputs })
    }
}

impl<F: Family> fmt::Debug for Online<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Online").field("belief", &self.belief()).finish_non_exhaustive()
    }
}

impl<F: Family> Clone for Online<'_, F> {
    fn clone(&self) -> Self {
        Self::new(self.model.clone(), self.filter.clone(), self.past.clone())
    }
}
