//! Checks of a fit: residuals, imputed cells, the distribution in each state, and forecast quantiles.

use estep_em::faer::{Mat, RowRef};
use estep_em::{Data, Result};
use estep_family::Family;
use estep_family::parts::Past;
use estep_latent::{
    RowScores, StateMarginals, fill, forecast_quantiles, score_rows, state_marginals,
};

use crate::hmm::Hmm;

impl<F: Family> Hmm<F> {
    /// The log-density, fitted values and residuals of each row, given the earlier rows of its
    /// sequence.
    pub fn score_rows(&self, data: Data<'_>) -> Result<RowScores> {
        let (mut filtered, mut log_densities) =
            (Mat::zeros(data.rows(), self.states()), Vec::new());
        self.infer(data, |chain, evidence| {
            chain.for_each_filtered(evidence, &mut |row, log_density, probabilities| {
                log_densities.push(log_density);
                filtered.row_mut(row).copy_from(RowRef::from_slice(probabilities));
            })
        })?;
        score_rows(
            &self.family,
            &self.transitions.linkage(),
            data,
            log_densities,
            filtered.as_ref(),
        )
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
        let last_states = self.infer(data, |chain, evidence| chain.last_states(evidence))?;
        let start = (last_states.rows().last(), &Past::after(&self.family, data));
        forecast_quantiles(
            &self.family,
            &self.transitions.linkage(),
            start,
            (steps, inputs),
            probabilities,
        )
    }
}
