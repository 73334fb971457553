//! The filter in every lane, in information form. With L Lᵀ = P, the predicted state is a + L η for
//! a standard normal η, which the innovation v = H L η + N(0, I) then reveals:
//!
//! ```text
//! B = L⁻¹ A S                      Cov(η, ξ)
//! Tᵀ T = I + (H L)ᵀ H L            the precision of η given v, with T lower triangular
//! e = T⁻¹ T⁻ᵀ (H L)ᵀ v             its mean
//!
//! m' = a + L e     S' = L T⁻¹      W v = Bᵀ e     J = Bᵀ T⁻¹     V = I − Bᵀ B
//! ```
//!
//! The log-density of v is ln |T⁻¹| − ½ |v − H L e|² − ½ |e|².

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use faer::Mat;

use super::algebra::{
    BELIEF, IDENTITY, K, L, LT, N, T, accumulate, add_product, apply, cholesky, flipped,
    load_matrix, load_vector, splat, store_belief, store_matrix,
};
use super::stretches::{Stretches, is_within};
use crate::kalman::seams::Seam;
use crate::kalman::step::LEAST_BACKWARD_VARIANCE;
use crate::kalman::track::Track;
use crate::model::Lgssm;

/// The vectors in a [`link`].
const LINK: usize = 2 * BELIEF + K * K;

/// What a step leaves for the smoother: (m', S'), then (W v, V), then J. The storage begins with
/// one for the row before the first, where S is zero.
#[inline(always)]
pub(super) fn link<S: Simd>(storage: &mut [f64], index: usize) -> [&mut [f64]; 3] {
    let start = storage.as_ptr().align_offset(size_of::<[f64; MAX_LANES]>());
    let link = &mut storage[start + index * LINK * S::F64_LANES..][..LINK * S::F64_LANES];
    let (filtered, rest) = link.split_at_mut(BELIEF * S::F64_LANES);
    let (backward, smoother_gain) = rest.split_at_mut(BELIEF * S::F64_LANES);
    [filtered, backward, smoother_gain]
}

fn padded(matrix: &Mat<f64>, mut padding: [[f64; K]; K]) -> [[f64; K]; K] {
    for (row, padded) in matrix.row_iter().zip(&mut padding) {
        padded.iter_mut().zip(row.iter()).for_each(|(padded, entry)| *padded = *entry);
    }
    padding
}

/// The log-density of the counted readings, unless a step lost digits. Only the last link is kept
/// unless a smoother will `look_back`.
#[inline(always)]
pub(super) fn filter<S: Simd>(
    simd: S,
    model: &Lgssm,
    stretches: &mut Stretches,
    track: &mut Track,
    look_back: bool,
) -> Option<f64> {
    let (lanes, system, bounds) = (S::F64_LANES, &model.system, stretches.bounds(simd));
    let length = MAX_LANES + (2 + usize::from(look_back) * stretches.length) * LINK * lanes;
    track.lane_links.resize(length.max(track.lane_links.len()), 0.0);
    link::<S>(&mut track.lane_links, 0)[0].fill(0.0);

    let zero = Lanes::splat(simd, 0.0);
    let (nothing, identity) = ([[zero; K]; K], splat(simd, IDENTITY));
    let transition = padded(&system.transition, [[0.0; K]; K]);
    let noises =
        [&system.initial_covariance, &system.transition_noise].map(|own| padded(own, IDENTITY));
    let (mut mean, mut factor, mut log_density) = ([zero; K], nothing, zero);
    let (mut row, mut loadings) = ([0.0; 2 * K * MAX_LANES], [0.0; K * K * MAX_LANES]);
    for step in 0..stretches.length {
        stretches.gather(track, step, lanes, &mut row, &mut loadings);
        let (transition, noise) = (splat(simd, transition), splat(simd, noises[step.min(1)]));

        let mut sound = identity[0][0];
        let moved = add_product::<N, L, S>(&nothing, &transition, &factor);
        let predicted = add_product::<N, T, S>(&noise, &moved, &moved);
        let [root, whitener] = cholesky(&predicted, &identity, &mut sound);
        let cross = add_product::<L, N, S>(&nothing, &whitener, &moved);
        let h = load_matrix(simd, &loadings);
        let seen = add_product::<N, L, S>(&nothing, &h, &root);
        let precision = add_product::<T, N, S>(&identity, &seen, &seen);
        let shrink = flipped(&cholesky(&flipped(&precision), &identity, &mut sound)[1]);
        factor = add_product::<L, L, S>(&nothing, &root, &shrink);

        let prediction = apply::<N, S>(load_vector(simd, &row), &transition, mean);
        let mut innovation = apply::<N, S>([zero; K], &h, prediction);
        for i in 0..K {
            innovation[i] = Lanes::load(simd, &row, K + i) - innovation[i];
        }
        let pull = apply::<LT, S>([zero; K], &shrink, apply::<T, S>([zero; K], &seen, innovation));
        let error = apply::<L, S>([zero; K], &shrink, pull);
        let explained = apply::<N, S>([zero; K], &seen, error);
        mean = apply::<L, S>(prediction, &root, error);

        let [filtered, backward, smoother_gain] =
            link::<S>(&mut track.lane_links, 1 + usize::from(look_back) * step);
        let (mut backward_noise, passed) =
            (identity, add_product::<T, N, S>(&nothing, &cross, &cross));
        accumulate::<L, S>(&mut backward_noise, Lanes::splat(simd, -1.0), &passed);
        store_belief(mean, &factor, filtered);
        store_belief(apply::<T, S>([zero; K], &cross, error), &backward_noise, backward);
        store_matrix(&add_product::<T, L, S>(&nothing, &cross, &shrink), smoother_gain);

        let (mut squares, mut determinant) = (zero, identity[0][0]);
        for i in 0..K {
            let left = innovation[i] - explained[i];
            squares = left.mul_add(left, error[i].mul_add(error[i], squares));
            determinant = determinant * shrink[i][i];
            sound = backward_noise[i][i].less_than(LEAST_BACKWARD_VARIANCE).select(0.0, sound);
        }
        if (sound * determinant).less_than(f64::MIN_POSITIVE).any() {
            return None;
        }
        log_density += is_within(bounds, step) * squares.mul_add(-0.5, determinant.ln_normal());
        if stretches.has_seam_after(step) {
            stretches.record(model, step, filtered, Seam::filtered);
        }
    }
    Some(log_density.sum())
}
