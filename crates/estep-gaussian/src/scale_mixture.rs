//! What a linear regression needs from the family of its residuals.

use estep_family::{Block, Family, Prior, Registered, Result, Strip};

use crate::gaussian::{Gaussian, GaussianStatistics, ShiftedLaw};

/// A scale mixture of normals: given a latent weight u, a row is normal with the covariance Σ/u. For the
/// Gaussian u is 1, and for Student's t it has a gamma distribution.
pub trait ScaleMixture: Registered + Family<Packed = ()> + 'static {
    /// The name of the regression's statistics.
    const REGRESSION: &'static str;
    /// The M-steps that a start needs after least squares.
    const FIRST_UPDATES: usize;

    /// N(μ, Σ)
    fn normal(&self) -> &Gaussian;

    /// This family with the μ and Σ of `normal`. In the states marked by `is_new`, a free ν is reset to its
    /// initial value.
    fn restarted(&self, normal: Gaussian, is_new: &[bool]) -> Self;

    /// ν, which is infinite if u is always 1.
    fn degrees(&self, state: usize) -> f64;

    /// [`Family::accumulate`] for a family with a single state. It also multiplies each row's entry in
    /// `weights` by the posterior mean of the row's u.
    fn add_weighted(&self, block: &mut Block, weights: &mut Strip, sums: &mut Self::Statistics);

    /// Joins the statistics of K one-state families into those of one family with K states. `change` may
    /// then modify their Gaussian part.
    fn joined(
        each: &[&Self::Statistics],
        change: impl FnOnce(&mut GaussianStatistics),
    ) -> Self::Statistics;

    /// The law of one state, with these `shifts` added to its columns.
    fn shifted(&self, state: usize, shifts: Vec<f64>) -> ShiftedLaw<'_, Self> {
        ShiftedLaw {
            family: self,
            normal: self.normal(),
            degrees: self.degrees(state),
            state,
            shifts,
        }
    }

    /// [`Family::update`] for statistics whose scatters were replaced by those of the residuals from a
    /// refitted regression.
    fn refit(&self, sums: Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        self.update(&sums, prior)
    }
}

impl ScaleMixture for Gaussian {
    const REGRESSION: &'static str = "gaussian regression";
    const FIRST_UPDATES: usize = 0;

    fn normal(&self) -> &Gaussian {
        self
    }

    fn restarted(&self, normal: Gaussian, _is_new: &[bool]) -> Self {
        normal
    }

    fn degrees(&self, _state: usize) -> f64 {
        f64::INFINITY
    }

    fn add_weighted(&self, block: &mut Block, weights: &mut Strip, sums: &mut GaussianStatistics) {
        self.accumulate(block, std::slice::from_ref(weights), sums);
    }

    fn joined(
        each: &[&GaussianStatistics],
        change: impl FnOnce(&mut GaussianStatistics),
    ) -> GaussianStatistics {
        let mut all = GaussianStatistics::joined(each.iter().copied());
        change(&mut all);
        all
    }

    /// Missing cells were imputed at the old regression line, which has moved. So they cannot be left out as
    /// they are for plain diagonal covariances, and count as present with their conditional variance.
    fn refit(&self, sums: GaussianStatistics, prior: Option<&Prior>) -> Result<Self> {
        self.update(&self.scaled(sums, std::iter::repeat([1.0; 2])), prior)
    }
}
