//! What an HMM expects of each row, and of those to come.

use estep_family::parts::Past;
use estep_latent::{fill, forecast_quantiles, score_rows, state_marginals};

use crate::faer::{Mat, RowRef};
use crate::{Data, Family, Hmm, Model, Result, RowScores, StateMarginals};

impl<F: Family> Hmm<F> {
    /// The log-density, fitted values and residuals of each row, given the earlier rows of its
    /// sequence.
    pub fn score_rows(&self, data: Data<'_>) -> Result<RowScores> {
        self.prepare(data)?;
        let (mut filtered, mut log_densities) =
            (Mat::zeros(data.rows(), self.states()), Vec::new());
        for rows in data.sequences() {
            let mut filter = self.online();
            for row in rows.clone() {
                let label = data.labels().and_then(|labels| labels[row]);
                let seen = filter.observe_with_inputs(data.row(row), data.input(row), label);
                log_densities.push(seen.map_err(|error| error.after_rows(rows.start))?);
                filtered.row_mut(row).copy_from(RowRef::from_slice(filter.belief()));
            }
        }
        score_rows(&self.family, &self.linkage(), data, log_densities, filtered.as_ref())
    }

    /// The data with each missing cell at its posterior mean, or its most probable symbol.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        Ok(fill(&self.family, data, self.smooth(data)?.as_ref()))
    }

    /// The distribution of each column in each state, over that state's rows of the data.
    pub fn marginals(&self, data: Data<'_>) -> Result<Vec<StateMarginals>> {
        Ok(state_marginals(&self.family, data, self.smooth(data)?.as_ref()))
    }

    /// For each probability, the steps × D quantiles of [`Self::forecast_with_inputs`].
    pub fn forecast_quantiles(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
        probabilities: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let belief = Vec::from_iter(self.filter(data)?.row(data.rows() - 1).iter().copied());
        let start = (Some(&belief[..]), &Past::after(&self.family, data));
        forecast_quantiles(&self.family, &self.linkage(), start, (steps, inputs), probabilities)
    }
}
