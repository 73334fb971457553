//! What both forms of a step start from, work in and return.

use super::rounding::Rounding;
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile, Tiling};

/// A factor that changes by less than this share has reached its steady state.
pub(crate) const SETTLED: f64 = 1e-13;

/// The number of matrices in a step's link, which is what the smoother needs of it: the factor S',
/// the smoother gain J and the backward noise V.
pub(crate) const LINK: usize = 3;
/// The number of matrices that the filter needs of a step. Each multiplies minus the innovation, −v = H
/// a − z. They are the whitener F^(−1/2), minus the gain G, minus the error gain W, and the
/// constraints. The rows of the last are the combinations of noise-free readings whose innovation
/// variance is 0, so that their innovations must be 0 too.
pub(crate) const GAINS: usize = 4;

/// What a step starts from.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub(crate) model: &'a Kalman,
    /// Whether this is the first row of a sequence, before which S is zero.
    pub(crate) first: bool,
    pub(crate) readings: &'a Readings,
    /// S, the lower-triangular factor of the previous row's filtered covariance.
    pub(crate) previous: &'a [Tile],
}

/// What a step finds apart from its matrices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// The log-density of the readings when the innovation is 0: −½ ln det F, and −½ ln 2π for each
    /// exact reading that is not redundant. The −½ ln 2π of each noisy reading is counted by the
    /// reduction.
    pub(crate) log_peak: f64,
    /// Whether S' = S, so that the same step serves the next row with the same cells.
    pub(crate) steady: bool,
    /// Whether F is singular: some noise-free reading is already determined by the earlier data.
    pub(crate) redundant: bool,
}

/// The working storage of a step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stepper {
    pub(super) matrices: Vec<Tile>,
    pub(super) array: Vec<Entries>,
    pub(super) variances: Vec<Quad>,
    pub(super) rounding: Rounding,
}

/// One column of the square-root array, for four rows of each of its three blocks z, x' and ξ.
pub(super) type Entries = [Quad; 3];

/// Whether the filter has reached its steady state: each entry in row i of the new `factor` S' differs
/// from that of S by a negligible share of S'ᵢᵢ, or by no more than the rounding of numbers whose
/// square is `size(i)`.
#[inline(always)]
pub(super) fn has_settled(
    t: Tiling,
    given: &Given<'_>,
    factor: &[Tile],
    size: impl Fn(usize) -> f64,
) -> bool {
    for i in 0..given.model.states() {
        let allowed =
            (SETTLED * t.entry(factor, i, i)).powi(2) + (8.0 * f64::EPSILON).powi(2) * size(i);
        for j in 0..=i {
            if (t.entry(factor, i, j) - t.entry(given.previous, i, j)).powi(2) > allowed {
                return false;
            }
        }
    }
    !given.first
}
