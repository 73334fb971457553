//! Filtering one observation at a time, and forecasts from the result.

use std::borrow::Cow;
use std::fmt;

use estep_family::parts::{Packed, Past, Workspace, require_input_columns};
use estep_latent::{forecast, forecast_quantiles};

use crate::belief::{Belief, Moves};
use crate::faer::Mat;
use crate::{Data, Error, Family, Forecast, Hmm, Result, Strip};

/// A filter that is fed one row at a time, in constant memory. Once its buffers have grown to fit,
/// it allocates nothing, unless the family has lags.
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
    belief: Belief,
    past: Past,
    moves: Moves,
    rows: usize,
    packed: Packed<F::Packed>,
    workspace: Workspace,
    strips: Vec<Strip>,
    log_densities: Vec<f64>,
}

impl<'a, F: Family> Online<'a, F> {
    pub(crate) fn new(model: Cow<'a, Hmm<F>>, belief: Belief, past: Past, rows: usize) -> Self {
        let (strips, log_densities) =
            (vec![Strip::default(); model.states()], vec![0.0; model.states()]);
        Self {
            model,
            belief,
            past,
            moves: Moves::default(),
            rows,
            packed: Packed::default(),
            workspace: Workspace::default(),
            strips,
            log_densities,
        }
    }

    /// The same filter with its own copy of the model.
    pub fn into_owned<'b>(self) -> Online<'b, F> {
        Online::new(Cow::Owned(self.model.into_owned()), self.belief, self.past, self.rows)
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
        let Self { model, packed, workspace, strips, rows, .. } = self;
        let Hmm { chain, logits, family } = &**model;
        let densities = |data: Data<'_>| {
            require_input_columns(family, model.covariates(), data)?;
            packed.refill(family, data)?;
            workspace.select([data.rows() - 1]);
            packed.log_densities(family, data, workspace, strips);
            Ok(())
        };
        self.past
            .before((row, inputs, label), densities)
            .map_err(|error| error.after_rows(*rows))?;
        self.log_densities.iter_mut().zip(strips).for_each(|(density, strip)| *density = strip[0]);
        let transitions = self.moves.of(chain, logits.as_ref().map(|logits| (logits, inputs)));
        let predictive = self
            .belief
            .update(chain, (*rows > 0).then_some(transitions), &self.log_densities)
            .ok_or(Error::Impossible { row: *rows })?;
        self.past.push(row);
        self.rows += 1;
        Ok(predictive)
    }

    /// p(state | the rows so far). Before the first row, the initial probabilities.
    pub fn belief(&self) -> &[f64] {
        &self.belief.probabilities
    }

    /// The next `steps` rows, given those so far.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(&self, steps: usize, inputs: &[f64]) -> Result<Forecast> {
        let belief = (self.rows > 0).then(|| self.belief());
        forecast(&self.model.family, &self.model.linkage(), (belief, &self.past), steps, inputs)
    }

    /// For each probability, the steps × D quantiles of that forecast.
    pub fn forecast_quantiles(
        &self,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let (model, start) = (&*self.model, ((self.rows > 0).then(|| self.belief()), &self.past));
        forecast_quantiles(&model.family, &model.linkage(), start, (steps, inputs), probabilities)
    }
}

impl<F: Family> fmt::Debug for Online<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Online").field("belief", &self.belief()).finish_non_exhaustive()
    }
}

impl<F: Family> Clone for Online<'_, F> {
    fn clone(&self) -> Self {
        Self::new(self.model.clone(), self.belief.clone(), self.past.clone(), self.rows)
    }
}
