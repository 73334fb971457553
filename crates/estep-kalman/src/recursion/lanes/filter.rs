//! The filter in every lane, in information form. With L Lᵀ = P, the predicted state is a + L η for
//! a standard normal η, and the innovation is v = H L η + N(0, I). In the notation of `step`:
//!
//! ```text
//! B = L⁻¹ A S                      Cov(η, ξ)
//! Tᵀ T = I + (H L)ᵀ H L            the precision of η given v, with T lower triangular
//! e = T⁻¹ T⁻ᵀ (H L)ᵀ v             the mean of η given v
//!
//! m' = a + L e     S' = L T⁻¹      W v = Bᵀ e     J = Bᵀ T⁻¹     V = I − Bᵀ B
//! ```
//!
//! The log-density of v is ln det T⁻¹ − ½ |v − H L e|² − ½ |e|², less a constant that the reduction
//! counts. Where a sequence begins, m and S are set to 0 and the initial covariance stands for Q. Then
//! B = 0, so the smoother carries nothing back into the sequence before.

use estep_logspace::simd::{Lanes, Simd};

use super::algebra::{
    AS_IS, IDENTITY, K, LOWER, TRANSPOSED, UPPER, accumulate, add_product, apply, cholesky, each,
    flipped, load_matrix, load_vector, padded, splat, store_belief, store_matrix,
};
use super::link::Link;
use super::stretches::{Rows, Stretches, is_within};
use crate::model::Kalman;
use crate::recursion::seams::Seam;
use crate::recursion::step::LEAST_BACKWARD_VARIANCE;
use crate::recursion::track::Track;

/// The least that a diagonal entry of T⁻¹ may be. With more precise readings, v − H L e loses digits.
const LEAST_SHRINK: f64 = 1e-4;

/// The log-density of the counted readings, unless a step lost digits. If a smoother will `look_back`,
/// the link of each step is kept.
#[inline(always)]
pub(super) fn filter<S: Simd>(
    simd: S,
    model: &Kalman,
    stretches: &mut Stretches,
    track: &mut Track,
    look_back: bool,
) -> Option<f64> {
    let (system, bounds) = (&model.system, stretches.bounds(simd));
    Link::reserve::<S>(&mut track.lane_links, if look_back { stretches.length } else { 1 });

    let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    let (origin, zeros, identity) = ([zero; K], [[zero; K]; K], splat(simd, IDENTITY));
    let transition = padded(&system.transition, [[0.0; K]; K]);
    let initial_noise = padded(&system.initial_covariance, IDENTITY);
    let transition_noise = padded(&system.transition_noise, IDENTITY);
    let (mut mean, mut factor, mut log_density) = (origin, zeros, zero);
    let mut rows = Rows::default();
    for step in 0..stretches.length {
        let any_begins = stretches.gather::<S>(track, step, &mut rows);
        let continues = Lanes::load(simd, &rows.continues, 0);
        let (transition, mut noise) = (splat(simd, transition), splat(simd, transition_noise));
        if any_begins {
            let begins = continues.less_than(0.5);
            each!(i => mean[i] = begins.select(0.0, mean[i]));
            each!(i, j => factor[i][j] = begins.select(0.0, factor[i][j]));
            each!(i, j => noise[i][j] = begins.select(initial_noise[i][j], noise[i][j]));
        }

        // `root` is L, `cross` is B, `seen` is H L, and `shrink` is T⁻¹.
        let mut is_sound = one;
        let moved = add_product::<AS_IS, LOWER, S>(&zeros, &transition, &factor);
        let predicted = add_product::<AS_IS, TRANSPOSED, S>(&noise, &moved, &moved);
        let [root, inverse_root] = cholesky(&predicted, &identity, &mut is_sound);
        let cross = add_product::<LOWER, AS_IS, S>(&zeros, &inverse_root, &moved);
        let loadings = load_matrix(simd, &rows.loadings);
        let seen = add_product::<AS_IS, LOWER, S>(&zeros, &loadings, &root);
        let precision = add_product::<TRANSPOSED, AS_IS, S>(&identity, &seen, &seen);
        let shrink = flipped(&cholesky(&flipped(&precision), &identity, &mut is_sound)[1]);
        factor = add_product::<LOWER, LOWER, S>(&zeros, &root, &shrink);

        // `error` is e.
        let prediction = apply::<AS_IS, S>(load_vector(simd, &rows.slots), &transition, mean);
        let mut innovation = apply::<AS_IS, S>(origin, &loadings, prediction);
        each!(i => innovation[i] = Lanes::load(simd, &rows.slots, K + i) - innovation[i]);
        let score = apply::<TRANSPOSED, S>(origin, &seen, innovation);
        let error = apply::<LOWER, S>(origin, &shrink, apply::<UPPER, S>(origin, &shrink, score));
        let explained = apply::<AS_IS, S>(origin, &seen, error);
        mean = apply::<LOWER, S>(prediction, &root, error);

        let link = Link::at::<S>(&mut track.lane_links, if look_back { step } else { 0 });
        let mut backward_noise = identity;
        let passed_on = add_product::<TRANSPOSED, AS_IS, S>(&zeros, &cross, &cross);
        accumulate::<LOWER, S>(&mut backward_noise, Lanes::splat(simd, -1.0), &passed_on);
        store_belief(mean, &factor, link.filtered);
        store_belief(apply::<TRANSPOSED, S>(origin, &cross, error), &backward_noise, link.backward);
        let smoother_gain = add_product::<TRANSPOSED, LOWER, S>(&zeros, &cross, &shrink);
        store_matrix(&smoother_gain, link.smoother_gain);
        continues.store(link.continues, 0);

        let (mut squares, mut determinant) = (zero, one);
        each!(i => {
            let left = innovation[i] - explained[i];
            squares = left.mul_add(left, error[i].mul_add(error[i], squares));
            determinant = determinant * shrink[i][i];
            is_sound = shrink[i][i].less_than(LEAST_SHRINK).select(0.0, is_sound);
            is_sound = backward_noise[i][i].less_than(LEAST_BACKWARD_VARIANCE).select(0.0, is_sound);
        });
        if is_sound.less_than(0.5).any() {
            return None;
        }
        log_density += is_within(bounds, step) * squares.mul_add(-0.5, determinant.ln_normal());
        if stretches.has_seam_after(step) {
            stretches.record(model, step, link.filtered, Seam::filtered);
        }
    }
    Some(log_density.sum())
}
