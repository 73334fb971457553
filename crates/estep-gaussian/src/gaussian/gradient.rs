//! The gradient of the log-likelihood. For a state whose rows have the total weight n = Σw and the expected
//! scatter S about μ, the derivative with respect to μ is Σ⁻¹ Σw (x − μ), and the derivative with respect
//! to Σ is ½ Σ⁻¹(S − n Σ) Σ⁻¹.

use estep_family::faer::{Mat, MatRef};
use estep_numeric::linalg::product;

use super::factors::Covariances;
use super::{Gaussian, GaussianStatistics};

impl Gaussian {
    /// Σ⁻¹ b in one state.
    #[doc(hidden)]
    pub fn solve(&self, state: usize, b: MatRef<'_, f64>) -> Mat<f64> {
        match &self.factored {
            Covariances::Diagonal(_) => {
                Mat::from_fn(b.nrows(), b.ncols(), |i, j| b[(i, j)] / self.variance(state, i))
            }
            Covariances::Dense(matrices) => {
                let whitener = matrices[state].whitener.as_ref();
                product(whitener.transpose(), product(whitener, b).as_ref())
            }
        }
    }

    /// [`estep_family::Family::gradient`]. If `sums` were taken with rescaled weights, as for Student's t,
    /// `counts` has each state's total weight n before the rescaling.
    pub(crate) fn add_gradient(
        &self,
        sums: &GaussianStatistics,
        counts: Option<&[f64]>,
        out: &mut Vec<f64>,
    ) {
        let (side, states) = (self.columns, || sums.states.iter().enumerate());
        for (state, moments) in states() {
            let residuals = Mat::from_fn(side, 1, |j, _| moments.weight * moments.shift[j]);
            out.extend(self.solve(state, residuals.as_ref()).col_as_slice(0));
        }
        for (state, moments) in states() {
            let count = counts.map_or(moments.weight, |counts| counts[state]);
            let surplus = |i: usize, j: usize, covariance: f64| {
                let scatter = moments.scatter(i, j) + moments.imputed(i, j);
                0.5 * (scatter + moments.weight * moments.shift[i] * moments.shift[j]
                    - count * covariance)
            };
            let Covariances::Dense(matrices) = &self.factored else {
                let variances = (0..side).map(|j| (j, self.variance(state, j)));
                out.extend(
                    variances.map(|(j, variance)| surplus(j, j, variance) / variance / variance),
                );
                continue;
            };
            let entry = |i: usize, j: usize| {
                surplus(i.max(j), i.min(j), matrices[state].covariance[(i, j)])
            };
            let half = self.solve(state, Mat::from_fn(side, side, entry).as_ref());
            let gradient = self.solve(state, half.transpose());
            (0..side).for_each(|j| out.extend(gradient.col_as_slice(j)));
        }
    }
}
