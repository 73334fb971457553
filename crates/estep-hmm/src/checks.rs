//! Checks of a fit: residuals, imputed cells, the distribution in each state, and forecast quantiles.

use estep_em::faer::Mat;
use estep_em::{Data, Result};
use estep_family::Family;
use estep_latent::{
    RowScores, StateMarginals, fill, forecast_quantiles, score_rows, state_marginals,
};

use crate::hmm::Hmm;

impl<F: Family> Hmm<F> {
    /// The log-density, fitted values and residuals of each row, given the earlier rows of its
    /// sequence.
    pub fn score_rows(&self, data: Data<'_>) -> Result<RowScores> {
        let (mut log_densities, mut filtered, mut endings) = (Vec::new(), Vec::new(), Vec::new());
        self.infer(data, |chain, evidence| {
            chain.for_each_filtered(evidence, &mut |row| {
                log_densities.push(row.log_density);
                filtered.extend_from_slice(row.probabilities);
                endings.extend_from_slice(row.endings);
            })
        })?;
        score_rows(
            &self.family,
            &self.transitions.linkage(),
            data,
            log_densities,
            [&filtered, &endings],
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
        self.with_last_origin(data, (steps, inputs), |origin| {
            forecast_quantiles(&self.family, &self.transitions.linkage(), origin, probabilities)
        })
    }
}
