//! A step by the textbook's covariances, which gives up where their differences lose digits.

use super::common::{GAINS, Given, LEAST_BACKWARD_VARIANCE, LINK, Step, Stepper, has_settled};
use crate::tiles::{Tile, Tiling, ZERO_TILE, element, split_mut};

/// The number of matrices to work in.
pub(super) const MATRICES: usize = 9;
/// The least share of its predicted variance that a state may keep, given the readings and the
/// states before it.
const LEAST_KEPT: f64 = 1e-4;

pub(super) fn step(
    given: &Given<'_>,
    storage: &mut Stepper,
    link: &mut [Tile],
    gains: &mut [Tile],
) -> Option<Step> {
    let Given { model, first, readings, previous } = *given;
    let Stepper { matrices, variances, .. } = storage;
    let (states, disturbance) = (model.states(), model.disturbance(first));
    if readings.count > readings.noisy || disturbance.factor.rank() < states {
        return None;
    }
    model.tiling.run(
        #[inline(always)]
        |t| {
            let mut local = [ZERO_TILE; MATRICES];
            let [
                moved,
                predicted,
                filtered,
                cross,
                innovation_covariance,
                inverse_root,
                state_cross,
                error_cross,
                error_covariance,
            ] = t.scratch(&mut local, matrices);
            let [whitener, minus_gain, minus_error_gain, _] =
                split_mut::<_, GAINS>(gains, t.area());
            let [factor, smoother_gain, backward_noise] = split_mut::<_, LINK>(link, t.area());
            let ([transition], [noise], [h]) = (
                t.split(&model.transition),
                t.split(&disturbance.covariance),
                t.split(&readings.loadings),
            );

            // P = A S (A S)ᵀ + Q, and Cov(ξ, x') = (A S)ᵀ.
            t.product(moved, transition, previous);
            predicted.copy_from_slice(noise);
            t.add_product_transposed(predicted, moved, moved);
            filtered.copy_from_slice(predicted);
            t.transpose(cross, moved);
            t.identity(error_covariance);

            let mut log_peak = 0.0;
            whitener.fill(ZERO_TILE);
            minus_gain.fill(ZERO_TILE);
            minus_error_gain.fill(ZERO_TILE);
            if readings.count > 0 {
                // With L Lᵀ = F = H P Hᵀ + I, the covariances of x' and ξ with L⁻¹ v, and L⁻ᵀ.
                t.product_transposed(state_cross, predicted, h);
                t.product_transposed(error_cross, cross, h);
                t.identity(innovation_covariance);
                t.add_product(innovation_covariance, h, state_cross);
                t.identity(inverse_root);
                cholesky(
                    t,
                    readings.count,
                    innovation_covariance,
                    [&mut *state_cross, &mut *error_cross, &mut *inverse_root],
                );
                t.subtract_product_transposed(filtered, state_cross, state_cross);
                t.subtract_product_transposed(cross, error_cross, state_cross);
                t.subtract_product_transposed(error_covariance, error_cross, error_cross);

                t.transpose(whitener, inverse_root);
                t.subtract_product_transposed(minus_gain, state_cross, inverse_root);
                t.subtract_product_transposed(minus_error_gain, error_cross, inverse_root);
                for tile in 0..t.n {
                    log_peak -=
                        t.diagonal(innovation_covariance, tile).0.iter().product::<f64>().ln();
                }
            }

            // S' S'ᵀ = P − G F Gᵀ, J = Cov(ξ, x' | z) S'⁻ᵀ, and V = Cov(ξ | z) − J Jᵀ.
            cholesky(t, states, filtered, [&mut *cross]);
            t.subtract_product_transposed(error_covariance, cross, cross);
            factor.copy_from_slice(filtered);
            smoother_gain.copy_from_slice(cross);
            backward_noise.copy_from_slice(error_covariance);

            let mut is_sound = true;
            for tile in 0..t.n {
                let [pivots, before, backward_variances] = [
                    t.diagonal(filtered, tile),
                    t.diagonal(predicted, tile),
                    t.diagonal(error_covariance, tile),
                ];
                let margins = t.scale_add(before, -LEAST_KEPT, t.mul(pivots, pivots));
                for lane in 0..4 {
                    is_sound &= (4 * tile + lane >= states)
                        | (margins.0[lane] > 0.0)
                            & (backward_variances.0[lane] > LEAST_BACKWARD_VARIANCE);
                }
                variances[tile] = before;
            }
            let steady = has_settled(t, given, factor, |i| {
                (element(variances, i) / t.entry(factor, i, i)).powi(2)
            });
            is_sound.then_some(Step { log_peak, steady, redundant: false })
        },
    )
}

/// Replaces the leading `size` columns of `matrix` by its Cholesky factor L, and each X of
/// `others` by X L⁻ᵀ. Entries above the diagonal are left as rounding. A pivot below 0 gives NaN.
#[inline(always)]
fn cholesky<const COUNT: usize>(
    t: Tiling,
    size: usize,
    matrix: &mut [Tile],
    mut others: [&mut [Tile]; COUNT],
) {
    for tile in 0..t.n {
        eliminate::<COUNT, 0>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 1>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 2>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 3>(t, size, tile, matrix, &mut others);
    }
}

/// Subtracts column 4 `tile` + `LANE` from the later ones, so as to clear its row, and scales it.
#[inline(always)]
fn eliminate<const COUNT: usize, const LANE: usize>(
    t: Tiling,
    size: usize,
    tile: usize,
    matrix: &mut [Tile],
    others: &mut [&mut [Tile]; COUNT],
) {
    let n = t.n;
    if 4 * tile + LANE >= size {
        return;
    }
    let pivot = matrix[tile * n + tile][LANE].0[LANE];
    let inverse = 1.0 / pivot;
    for later in tile..n {
        let weights = t.scale(matrix[tile * n + later][LANE], -inverse).0;
        for q in 0..n {
            clear::<LANE>(t, matrix, (tile, later, q), weights);
            for other in &mut *others {
                clear::<LANE>(t, other, (tile, later, q), weights);
            }
        }
    }
    let scale = pivot.sqrt() * inverse;
    for q in tile * n..(tile + 1) * n {
        matrix[q][LANE] = t.scale(matrix[q][LANE], scale);
        for other in &mut *others {
            other[q][LANE] = t.scale(other[q][LANE], scale);
        }
    }
}

/// In tile row `q`, adds the pivot column, times `weights`, to the columns after it in tile column `later`.
#[inline(always)]
fn clear<const LANE: usize>(
    t: Tiling,
    matrix: &mut [Tile],
    (tile, later, q): (usize, usize, usize),
    weights: [f64; 4],
) {
    let column = matrix[tile * t.n + q][LANE];
    let target = &mut matrix[later * t.n + q];
    for lane in 0..4 {
        if lane > LANE || later > tile {
            target[lane] = t.scale_add(column, weights[lane], target[lane]);
        }
    }
}
