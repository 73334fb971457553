//! The [smoother](crate::kalman::smoother) in every lane.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use super::algebra::{
    BELIEF, IDENTITY, K, L, LT, N, T, accumulate, add_product, apply, load_belief, load_matrix,
    mirrored, place, splat, store_belief, store_matrix,
};
use super::filter::link;
use super::stretches::{Stretches, is_within};
use crate::kalman::seams::Seam;
use crate::kalman::track::Track;
use crate::model::Lgssm;
use crate::tiles::Tile;

/// The smoothed covariances of the counted rows of a piece, added up.
#[derive(Default)]
pub(crate) struct Totals {
    /// Over the first rows, the later rows and the rows before those, and then Σ Cov(xₜ, xₜ₋₁).
    pub(crate) by_position: Vec<Tile>,
    pub(crate) by_group: Vec<Tile>,
}

/// Leaves the smoothed means in the track, at the counted rows and the one before.
#[inline(always)]
pub(super) fn smooth<S: Simd>(
    simd: S,
    model: &Lgssm,
    stretches: &mut Stretches,
    track: &mut Track,
) -> Totals {
    let (lanes, bounds, zero) = (S::F64_LANES, stretches.bounds(simd), Lanes::splat(simd, 0.0));
    let nothing = [[zero; K]; K];
    let (mut error, mut error_covariance) = ([zero; K], splat(simd, IDENTITY));
    let (mut by_position, mut by_group) = ([nothing; 4], vec![[0.0; BELIEF]; track.readings.len()]);
    let mut belief = [0.0; BELIEF * MAX_LANES];
    for step in (stretches.first_counted().saturating_sub(1)..stretches.length).rev() {
        if stretches.has_seam_after(step) {
            store_belief(error, &error_covariance, &mut belief);
            stretches.record(model, step, &belief, Seam::smoothed);
        }
        let (_, previous) = load_belief(simd, link::<S>(&mut track.lane_links, step)[0]);
        let [filtered, backward, smoother_gain] = link::<S>(&mut track.lane_links, step + 1);
        let ((mean, factor), smoother_gain) =
            (load_belief(simd, filtered), load_matrix(simd, smoother_gain));

        let partial = add_product::<L, N, S>(&nothing, &factor, &error_covariance);
        let covariance = add_product::<N, LT, S>(&nothing, &partial, &factor);
        store_belief(apply::<L, S>(mean, &factor, error), &covariance, &mut belief);
        let counts = is_within(bounds, step);
        accumulate::<L, S>(&mut by_position[step.min(1)], counts, &covariance);
        accumulate::<L, S>(&mut by_position[2], is_within(bounds, step + 1), &covariance);
        let carried = add_product::<L, N, S>(&nothing, &previous, &smoother_gain);
        let lagged = add_product::<N, T, S>(&nothing, &partial, &carried);
        accumulate::<N, S>(&mut by_position[3], counts, &lagged);

        let (shift, backward_noise) = load_belief(simd, backward);
        let partial = add_product::<N, N, S>(&nothing, &smoother_gain, &error_covariance);
        error_covariance =
            mirrored(add_product::<N, T, S>(&backward_noise, &partial, &smoother_gain));
        error = apply::<N, S>(shift, &smoother_gain, error);
        stretches.scatter(&belief, step, lanes, &mut track.rows, &mut by_group);
    }

    let (mut totals, mut stored) = (Totals::default(), [0.0; K * K * MAX_LANES]);
    for (position, sum) in by_position.iter().enumerate() {
        store_matrix(sum, &mut stored);
        totals.by_position.extend(model.tiling.pack(K, K, |i, j| {
            let at = if position < 3 && j > i { j * K + i } else { i * K + j };
            stored[at * lanes..][..lanes].iter().sum()
        }));
    }
    for sum in &by_group {
        totals.by_group.extend(model.tiling.pack(K, K, |i, j| sum[place(i, j)]));
    }
    totals
}
