//! The inverse-Wishart prior that shrinks a state's covariance Σ towards T = size × P, where P is the
//! pooled covariance of all the states. It acts like m imaginary rows with the covariance T: see
//! [`ShapePrior`].
//!
//! It is set from a fit (empirical Bayes), and then stays the same for a whole run of EM.

use std::sync::Arc;

use estep_em::ShapePrior;
use estep_em::Sharing::Variable;
use estep_family::Prior;
use estep_family::faer::Mat;
use estep_numeric::linalg::{cholesky, invert_lower, product};

use super::factors::Covariances;
use super::{Gaussian, GaussianStatistics};

/// The weight of a shape prior, in rows.
const SHAPE_ROWS: f64 = 2.0;
/// A state with at least this many effective rows per parameter of its longest regression (about one for
/// each column) is never marked as needing a shape prior.
const ENOUGH_ROWS: f64 = 5.0;
/// A state with fewer rows than `ENOUGH_ROWS` asks for needs a shape prior if, in some direction, its
/// variance is less than this fraction of the pooled variance (scaled down if the state is smaller
/// overall).
const THIN: f64 = 0.01;

/// For each of the `states`, its shape prior if it has one.
pub(super) fn by_state(prior: Option<&Prior>, states: usize) -> Vec<Option<&ShapePrior>> {
    let mut shapes = vec![None; states];
    prior.into_iter().flat_map(Prior::shapes).for_each(|shape| shapes[shape.state] = Some(shape));
    shapes
}

/// m Tᵢⱼ, the scatter of the imaginary rows.
pub(super) fn scatter(shape: &ShapePrior, i: usize, j: usize) -> f64 {
    shape.weight * shape.size * shape.pooled[(i, j.min(shape.pooled.ncols() - 1))]
}

impl Gaussian {
    /// The shape priors for a fit that has these statistics. `informative[k]` is the least effective
    /// number of rows that any column of state k has, given the columns before it.
    pub(super) fn shape_priors(
        &self,
        sums: &GaussianStatistics,
        informative: &[f64],
        prior: &Prior,
    ) -> Vec<ShapePrior> {
        let [_, shape, orientation] = self.form().letters();
        let (row, columns) = (prior.row_weight(), self.columns as f64);
        let rows: Vec<f64> = sums.states.iter().map(|state| state.weight / row).collect();
        // A normal density factorises into regressions of each column on the earlier ones. The last has the
        // most coefficients, this many.
        let is_dense = matches!(self.factored, Covariances::Dense(_));
        let coefficients = sums.regressors as f64 + if is_dense { columns } else { 1.0 };
        // The further rows that such a regression needs before its expected loss on new rows is finite.
        let lacking = |rows: f64| (coefficients + 2.0 - rows).max(0.0);
        let total: f64 = rows.iter().sum();
        let pooled = self.pooled(&rows, lacking(total + 1.0 - rows.len() as f64));
        let Some(factor) = self.factor_of(&pooled) else { return Vec::new() };
        let whitener = if is_dense { invert_lower(factor.as_ref()) } else { Mat::new() };
        let (pooled, factor) = (Arc::new(pooled), Arc::new(factor));

        let known = by_state(Some(prior), rows.len());
        let of_state = |state: usize| {
            // The mean eigenvalue of P⁻¹ Σ. A state with a single row has no spread, so 1 is added to its
            // `size` later, which gives it the size of P.
            let mean_ratio = || match &self.factored {
                Covariances::Dense(all) => {
                    product(whitener.as_ref(), all[state].factor.as_ref()).squared_norm_l2()
                        / columns
                }
                Covariances::Diagonal(_) => {
                    let ratio = |j| self.variance(state, j) / pooled[(j, 0)];
                    (0..self.columns).map(ratio).sum::<f64>() / columns
                }
            };
            let has_few = informative[state] < ENOUGH_ROWS * (coefficients + 1.0);
            let size = has_few.then(|| mean_ratio() + (2.0 - rows[state]).clamp(0.0, 1.0));
            let size = size.filter(|size| !self.exceeds(state, THIN * size.min(1.0), &pooled));
            let mut shape_prior = ShapePrior {
                state,
                first_column: 0,
                weight: row * (SHAPE_ROWS + lacking(rows[state])),
                size: size.unwrap_or(1.0),
                pooled: Arc::clone(&pooled),
                factor: Arc::clone(&factor),
                has_few_rows: has_few,
                is_needed: size.is_some(),
            };
            if !shape_prior.is_needed {
                if shape != Variable && orientation != Variable {
                    return None;
                }
                // The harmonic mean of the eigenvalues of P⁻¹ Σ, which is the size that gives Σ the highest
                // prior density. It is small if the state is far narrower than the pool in any direction, so
                // the prior does not widen that direction much.
                shape_prior.size = columns / self.trace_ratio(state, &shape_prior);
            }
            Some(shape_prior)
        };
        let is_new = |&state: &usize| known[state].is_none() && rows[state] >= 0.5;
        let varies = !self.form().is_tied();
        (0..rows.len()).filter(|_| varies).filter(is_new).filter_map(of_state).collect()
    }

    /// −m KL(N(0, T) ‖ N(0, Σ)) = −(m/2) (tr Σ⁻¹T − D − ln det Σ⁻¹T), summed over the states.
    pub(super) fn log_shape_prior(&self, prior: &Prior) -> f64 {
        let log_density = |shape: &ShapePrior| {
            let ratio = |j: usize| match &self.factored {
                Covariances::Dense(all) => {
                    (shape.factor[(j, j)] / all[shape.state].factor[(j, j)]).powi(2)
                }
                Covariances::Diagonal(_) => shape.pooled[(j, 0)] / self.variance(shape.state, j),
            };
            let log_determinant: f64 =
                (0..self.columns).map(|j| (shape.size * ratio(j)).ln()).sum();
            let trace = shape.size * self.trace_ratio(shape.state, shape);
            -0.5 * shape.weight * (trace - self.columns as f64 - log_determinant)
        };
        prior.shapes().iter().map(log_density).sum()
    }

    /// tr Σ⁻¹P, for the state's covariance Σ and the prior's pooled covariance P.
    fn trace_ratio(&self, state: usize, shape: &ShapePrior) -> f64 {
        match &self.factored {
            Covariances::Dense(all) => {
                product(all[state].whitener.as_ref(), (*shape.factor).as_ref()).squared_norm_l2()
            }
            Covariances::Diagonal(_) => {
                (0..self.columns).map(|j| shape.pooled[(j, 0)] / self.variance(state, j)).sum()
            }
        }
    }

    /// P, the mean of the covariances weighted by their `rows`. Its correlations are shrunk as if there were
    /// this many more rows that are `uncorrelated` and have the same variances.
    fn pooled(&self, rows: &[f64], uncorrelated: f64) -> Mat<f64> {
        let total: f64 = rows.iter().sum();
        let sum = |entry: &dyn Fn(usize) -> f64| {
            rows.iter().enumerate().map(|(state, rows)| rows * entry(state)).sum::<f64>()
        };
        match &self.factored {
            Covariances::Dense(all) => Mat::from_fn(self.columns, self.columns, |i, j| {
                sum(&|state| all[state].covariance[(i, j)])
                    / (total + if i == j { 0.0 } else { uncorrelated })
            }),
            Covariances::Diagonal(_) => {
                Mat::from_fn(self.columns, 1, |j, _| sum(&|state| self.variance(state, j)) / total)
            }
        }
    }

    /// The Cholesky factor of a matrix in the layout of `pooled`, if it is positive definite.
    fn factor_of(&self, matrix: &Mat<f64>) -> Option<Mat<f64>> {
        match self.factored {
            Covariances::Dense(_) => cholesky(matrix.as_ref()),
            Covariances::Diagonal(_) => (matrix.col(0).iter().all(|&variance| variance > 0.0))
                .then(|| Mat::from_fn(self.columns, 1, |j, _| matrix[(j, 0)].sqrt())),
        }
    }

    /// Whether a state has more than this `share` of the `pooled` variance in every direction.
    fn exceeds(&self, state: usize, share: f64, pooled: &Mat<f64>) -> bool {
        let entry = |i, j| match &self.factored {
            Covariances::Dense(all) => all[state].covariance[(i, j)],
            Covariances::Diagonal(_) => self.variance(state, i),
        };
        let margin = |i, j| entry(i, j) - share * pooled[(i, j)];
        self.factor_of(&Mat::from_fn(self.columns, pooled.ncols(), margin)).is_some()
    }
}
