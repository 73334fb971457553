//! What a linear regression needs from the family of its residuals.

use estep_family::{Block, Family, Prior, Registered, Result, Strip};

use crate::gaussian::{Gaussian, GaussianStatistics, ShiftedLaw};

/// Given a weight u for each row, the family is normal with the covariance Σ/u.
pub trait ScaleMixture: Registered + Family<Packed = ()> + 'static {
    /// The name of the regression's statistics.
    const REGRESSION: &'static str;
    /// The M-steps that a start needs after least squares.
    const FIRST_UPDATES: usize;

    /// N(μ, Σ)
    fn normal(&self) -> &Gaussian;

    /// The same family with another μ and Σ. The states for which `is_new` holds get the ν of a start.
    fn restarted(&self, normal: Gaussian, is_new: &[bool]) -> Self;

    /// ν, which is infinite if u is always 1.
    fn degrees(&self, state: usize) -> f64;

    /// [`Family::accumulate`] for a single state, which also multiplies the weights by E u.
    fn add_weighted(&self, block: &mut Block, weights: &mut Strip, sums: &mut Self::Statistics);

    /// The statistics of K states from those of each, which `change` may then rewrite.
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

    /// [`Family::update`] from scatters that were rewritten.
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
