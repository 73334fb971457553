//! The recursion of `recursion::smoother`, in every lane.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use super::algebra::{
    AS_IS, BELIEF, IDENTITY, K, LOWER, TRANSPOSED, UPPER, accumulate, add_product, apply, each,
    load_belief, load_matrix, mirrored, place, splat, store_belief,
};
use super::link::Link;
use super::stretches::{Stretches, is_within, tile};
use crate::model::Kalman;
use crate::recursion::seams::Seam;
use crate::recursion::track::Track;
use crate::tiles::Tile;

/// The smoothed covariances of the counted rows of a piece, added up.
#[derive(Default)]
pub(crate) struct Totals {
    /// Over the first rows of sequences, the later rows and the rows before those, and then
    /// Σ Cov(xₜ, xₜ₋₁).
    pub(crate) by_position: Vec<Tile>,
    pub(crate) by_group: Vec<Tile>,
}

/// Leaves the smoothed means in the track, at the counted rows and the one before them.
#[inline(always)]
pub(super) fn smooth<S: Simd>(
    simd: S,
    model: &Kalman,
    stretches: &mut Stretches,
    track: &mut Track,
) -> Totals {
    let (bounds, zero) = (stretches.bounds(simd), Lanes::splat(simd, 0.0));
    let zeros = [[zero; K]; K];
    let (mut error, mut error_covariance) = ([zero; K], splat(simd, IDENTITY));
    let [mut first, mut later, mut earlier, mut lagged] = [zeros; 4];
    let mut by_group = vec![[0.0; BELIEF]; track.steps.readings.len()];
    // `next_is_later` is 1 where the next row counts and continues a sequence.
    let (mut belief, mut next_is_later) = ([0.0; BELIEF * MAX_LANES], zero);
    for step in (stretches.first_counted().saturating_sub(1)..stretches.length).rev() {
        if stretches.has_seam_after(step) {
            store_belief(error, &error_covariance, &mut belief);
            stretches.record(model, step, &belief, Seam::smoothed);
        }
        // At step 0, J = 0, so any factor will do for the row before.
        let before = Link::at::<S>(&mut track.lane_links, step.saturating_sub(1));
        let (_, previous) = load_belief(simd, before.filtered);
        let link = Link::at::<S>(&mut track.lane_links, step);
        let (mean, factor) = load_belief(simd, link.filtered);
        let smoother_gain = load_matrix(simd, link.smoother_gain);

        let partial = add_product::<LOWER, AS_IS, S>(&zeros, &factor, &error_covariance);
        let covariance = add_product::<AS_IS, UPPER, S>(&zeros, &partial, &factor);
        store_belief(apply::<LOWER, S>(mean, &factor, error), &covariance, &mut belief);
        let carried = add_product::<LOWER, AS_IS, S>(&zeros, &previous, &smoother_gain);
        let with_previous = add_product::<AS_IS, TRANSPOSED, S>(&zeros, &partial, &carried);

        let counts = is_within(bounds, step);
        let is_later = counts * Lanes::load(simd, link.continues, 0);
        accumulate::<LOWER, S>(&mut first, counts - is_later, &covariance);
        accumulate::<LOWER, S>(&mut later, is_later, &covariance);
        accumulate::<LOWER, S>(&mut earlier, next_is_later, &covariance);
        accumulate::<AS_IS, S>(&mut lagged, is_later, &with_previous);
        next_is_later = is_later;

        let (shift, backward_noise) = load_belief(simd, link.backward);
        let partial = add_product::<AS_IS, AS_IS, S>(&zeros, &smoother_gain, &error_covariance);
        error_covariance = mirrored(add_product::<AS_IS, TRANSPOSED, S>(
            &backward_noise,
            &partial,
            &smoother_gain,
        ));
        error = apply::<AS_IS, S>(shift, &smoother_gain, error);
        stretches.scatter::<S>(&belief, step, &mut track.rows, &mut by_group);
    }

    let mut totals = Totals::default();
    for in_lanes in [mirrored(first), mirrored(later), mirrored(earlier), lagged] {
        let mut sum = [[0.0; K]; K];
        each!(i, j => sum[i][j] = in_lanes[i][j].sum());
        totals.by_position.push(tile(model, |i, j| sum[i][j]));
    }
    totals.by_group.extend(by_group.iter().map(|sum| tile(model, |i, j| sum[place(i, j)])));
    totals
}
