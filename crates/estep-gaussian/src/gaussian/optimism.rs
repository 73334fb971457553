//! A Gaussian as a chain of regressions, from which [`assess_columns`] estimates its overfitting.

use estep_family::parts::{ColumnFit, Residual, assess_columns};
use estep_family::{Assessment, Prior};
use estep_numeric::floor;

use super::factors::Covariances;
use super::statistics::WeightedMoments;
use super::{Gaussian, GaussianStatistics};

/// The share of a column's variance below which its residual counts as singular.
const SINGULAR: f64 = 1e-6;

impl Gaussian {
    /// The assessment, and for each state the least effective number of rows of any of its columns.
    pub(super) fn assess_states(
        &self,
        sums: &GaussianStatistics,
        prior: &Prior,
    ) -> (Assessment, Vec<f64>) {
        let floors = self.weak_floors(prior);
        let states = sums.states.iter().enumerate();
        let (weights, cells): (Vec<_>, Vec<_>) =
            states.map(|(k, state)| (state.weight, self.cells(k, state, &floors))).unzip();
        assess_columns(&weights, &cells, self.form(), sums.regressors, prior)
    }

    /// For each column of one state, its effective weight after missing cells, and its residual variance
    /// both given the earlier columns and alone.
    fn cells(&self, state: usize, moments: &WeightedMoments, floors: &[f64]) -> Vec<ColumnFit> {
        let floors = self.floors_about(self.mean(state), floors);
        let limits = match &self.factored {
            Covariances::Diagonal(_) => floors.clone(),
            Covariances::Dense(all) => floor::resolvable(all[state].covariance.as_ref(), &floors),
        };
        let cell = |j: usize| {
            let variance = self.variance(state, j);
            let alone = Residual { variance, floor_share: floors[j] / variance, coefficients: 1.0 };
            let Covariances::Dense(all) = &self.factored else {
                let weight = moments.weight - moments.imputed(j, j) / variance;
                return ColumnFit { weight: weight.max(0.0), given_earlier: alone, alone };
            };
            // Row j of the whitener gives the residual of column j, scaled to a variance of 1. A row of data
            // that has no information on it adds that whole variance to the imputed scatter. So the imputed
            // scatter of the residual is the weight that is lost to missing cells.
            let w = |i: usize| all[state].whitener[(j, i)];
            let imputed =
                |a: usize| (0..=j).map(move |b| w(a) * moments.imputed(a.max(b), a.min(b)) * w(b));
            let lost = match moments.imputed.is_empty() {
                true => 0.0,
                // If Σ is nearly singular, the sum below is all rounding error. Its limit is used instead:
                // the weight of the rows that have a missing cell.
                false if w(j).powi(-2) < SINGULAR * variance => moments.partial,
                false => (0..=j).flat_map(imputed).sum(),
            };
            let given_earlier = Residual {
                variance: w(j).powi(-2),
                floor_share: (0..=j).map(|i| w(i) * limits[i] * w(i)).sum(),
                coefficients: (j + 1) as f64,
            };
            ColumnFit {
                weight: (moments.weight - lost).clamp(0.0, moments.weight),
                given_earlier,
                alone,
            }
        };
        (0..self.columns).map(cell).collect()
    }
}
