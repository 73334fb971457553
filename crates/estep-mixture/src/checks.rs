//! What a mixture expects of each row.

use estep_latent::{fill, score_rows, state_marginals};

use crate::faer::Mat;
use crate::{Data, Family, Mixture, Result, RowScores, StateMarginals};

impl<F: Family> Mixture<F> {
    /// The log-density, fitted values and residuals of each row.
    pub fn score_rows(&self, data: Data<'_>) -> Result<RowScores> {
        let (filtered, log_densities) = match self.is_by_subject {
            true => self.filter_subjects(data)?,
            false => (Vec::new(), self.row_log_likelihoods(data)?),
        };
        score_rows(&self.family, &self.linkage(), data, log_densities, [&filtered, &[]])
    }

    /// The data with each missing cell at its posterior mean, or its most probable symbol.
    pub fn fill(&self, data: Data<'_>) -> Result<Mat<f64>> {
        Ok(fill(&self.family, data, self.posterior(data)?.as_ref()))
    }

    /// The distribution of each column in each state, over that state's rows of the data.
    pub fn marginals(&self, data: Data<'_>) -> Result<Vec<StateMarginals>> {
        Ok(state_marginals(&self.family, data, self.posterior(data)?.as_ref()))
    }
}
