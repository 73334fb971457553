//! What both forms of a step start from, work in and return.

use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile, Tiling};

/// A factor that changes by less than this share has reached its steady state.
pub(crate) const SETTLED: f64 = 1e-13;

/// The number of matrices in a step's link, which is what the smoother needs of it: the factor S',
/// the smoother gain J and the backward noise V.
pub(crate) const LINK: usize = 3;
/// The number of matrices that the filter needs of a step. Each multiplies −v = H a − z. They are
/// the whitener F^(−1/2), minus the gain G, minus the error gain W, and the constraints: the
/// combinations of exact readings that were known beforehand, whose innovations must be 0.
pub(crate) const GAINS: usize = 4;

/// What a step starts from.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub(crate) model: &'a Kalman,
    /// Whether this is the first row of a sequence, before which S is zero.
    pub(crate) first: bool,
    pub(crate) readings: &'a Readings,
    /// S
    pub(crate) previous: &'a [Tile],
}

/// What a step finds apart from its matrices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// The log-density of the readings at their predicted values. It leaves out the −½ ln 2π of
    /// each noisy one, which the reduction counts.
    pub(crate) log_peak: f64,
    /// Whether S' = S, so that the same step serves the next row with the same cells.
    pub(crate) steady: bool,
    /// Whether an exact reading was known beforehand.
    pub(crate) redundant: bool,
}

/// The working storage of a step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stepper {
    pub(super) matrices: Vec<Tile>,
    pub(super) array: Vec<Entries>,
    pub(super) variances: Vec<Quad>,
}

/// Four rows of each block, in one column.
pub(super) type Entries = [Quad; 3];

/// Whether each row i of the factor has moved by a negligible share of its pivot, or by no more
/// than the rounding of numbers whose square is `size(i)`.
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
