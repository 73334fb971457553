//! Filtering one observation at a time, and forecasts from the result.

use estep_family::parts::{Packed, Workspace};

use crate::belief::{Belief, advance};
use crate::faer::Mat;
use crate::{Data, Error, Family, Hmm, Moments, Result, Strip};

/// The most numbers in a forecast: 8 GB.
const MAX_CELLS: f64 = 1e9;

/// What the next rows will be, a row of each matrix per step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The probability of each state.
    pub states: Mat<f64>,
    /// The mean of each column, or the probability of each symbol; see [`Moments`].
    pub means: Mat<f64>,
    /// The variances, which include the spread between the states.
    pub variances: Mat<f64>,
}

/// A filter that is fed one row at a time, in constant memory. Once its buffers have grown to fit,
/// it allocates nothing.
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
    model: &'a Hmm<F>,
    belief: Belief,
    rows: usize,
    packed: Packed<F::Packed>,
    workspace: Workspace,
    strips: Vec<Strip>,
    log_densities: Vec<f64>,
}

impl<'a, F: Family> Online<'a, F> {
    pub(crate) fn new(model: &'a Hmm<F>, belief: Belief, rows: usize) -> Self {
        let (strips, log_densities) =
            (vec![Strip::default(); model.states()], vec![0.0; model.states()]);
        Self {
            model,
            belief,
            rows,
            packed: Packed::default(),
            workspace: Workspace::default(),
            strips,
            log_densities,
        }
    }

    /// Takes in the next row, and returns its log-density given the rows before.
    /// After an error the filter is as it was.
    pub fn observe(&mut self, row: &[f64]) -> Result<f64> {
        self.observe_labelled(row, None)
    }

    /// [`Self::observe`] for a row whose state may be known.
    pub fn observe_labelled(&mut self, row: &[f64], label: Option<usize>) -> Result<f64> {
        let (Hmm { chain, family }, labels) = (self.model, [label]);
        let data = Data::from_rows(row, row.len()).and_then(|data| data.with_labels(&labels));
        let data = data.and_then(|data| self.packed.refill(family, data).map(|()| data)).map_err(
            |error| match error {
                Error::Value { part, reason, .. } => Error::Value { row: self.rows, part, reason },
                other => other,
            },
        )?;
        self.workspace.select([0]);
        self.packed.log_densities(family, data, &mut self.workspace, &mut self.strips);
        self.log_densities
            .iter_mut()
            .zip(&self.strips)
            .for_each(|(density, strip)| *density = strip[0]);
        let predictive = self
            .belief
            .update(chain, self.rows == 0, &self.log_densities)
            .ok_or(Error::Impossible { row: self.rows })?;
        self.rows += 1;
        Ok(predictive)
    }

    /// p(state | the rows so far). Before the first row, the initial probabilities.
    pub fn belief(&self) -> &[f64] {
        &self.belief.probabilities
    }

    /// The next `steps` rows, given those so far.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        let Hmm { chain, family } = self.model;
        let parts: Vec<_> = (0..chain.states()).map(|state| family.moments(state)).collect();
        if steps as f64 * (chain.states() + 2 * parts[0].mean.len()) as f64 > MAX_CELLS {
            return Err(Error::parameter(
                "steps",
                format!("{steps} steps need more than {MAX_CELLS:e} numbers"),
            ));
        }
        let moments = Mat::zeros(steps, parts[0].mean.len());
        let mut forecast = Forecast {
            states: Mat::zeros(steps, chain.states()),
            means: moments.clone(),
            variances: moments,
        };
        let mut states = self.belief().to_vec();
        for step in 0..steps {
            if self.rows + step > 0 {
                advance(chain, &states.clone(), &mut states);
            }
            let Moments { mean, variance } = Moments::of_mixture(&states, &parts);
            for (matrix, values) in [
                (&mut forecast.states, &states),
                (&mut forecast.means, &mean),
                (&mut forecast.variances, &variance),
            ] {
                values
                    .iter()
                    .enumerate()
                    .for_each(|(column, &value)| matrix[(step, column)] = value);
            }
        }
        Ok(forecast)
    }
}

impl<F: Family> Clone for Online<'_, F> {
    fn clone(&self) -> Self {
        Self::new(self.model, self.belief.clone(), self.rows)
    }
}
