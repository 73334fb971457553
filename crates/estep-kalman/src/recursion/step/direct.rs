//! A step in the usual covariance form. It returns `None` where subtracting covariances would lose too
//! many digits, or where R or the state noise is singular. The square-root form is then used instead.

use super::common::{GAINS, Given, LINK, Step, Stepper, has_settled};
use crate::tiles::{Tile, Tiling, ZERO_TILE, element, split_mut};

/// The number of matrices to work in.
pub(super) const MATRICES: usize = 9;
/// The least share of its predicted variance that a state may keep, given the readings and the
/// states before it.
pub(crate) const LEAST_KEPT: f64 = 1e-4;
/// The least that a diagonal entry of the backward noise V may be. V is found by subtraction from I, so
/// a smaller entry would have lost digits.
pub(crate) const LEAST_BACKWARD_VARIANCE: f64 = 1e-6;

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
            t.times(transition, previous).right_lower().store(moved);
            predicted.copy_from_slice(noise);
            t.times_transposed(moved, moved).symmetric().add_to(predicted);
            filtered.copy_from_slice(predicted);
            t.transpose(cross, moved);
            t.identity(error_covariance);

            let mut log_peak = 0.0;
            whitener.fill(ZERO_TILE);
            minus_gain.fill(ZERO_TILE);
            minus_error_gain.fill(ZERO_TILE);
            if readings.count > 0 {
                // The columns of tiles that the readings take up. Small sizes keep their constant loops.
                let r = if t.n <= 2 { t.n } else { readings.count.div_ceil(4) };
                // With L Lᵀ = F = H P Hᵀ + I, this block first finds `state_cross` = Cov(x', L⁻¹ v),
                // `error_cross` = Cov(ξ, L⁻¹ v) and `inverse_root` = L⁻ᵀ.
                t.times_transposed(predicted, h).columns(r).store(state_cross);
                t.times_transposed(cross, h).columns(r).store(error_cross);
                t.identity(innovation_covariance);
                t.times(h, state_cross).columns(r).add_to(innovation_covariance);
                t.identity(inverse_root);
                cholesky(
                    t,
                    readings.count,
                    innovation_covariance,
                    [&mut *state_cross, &mut *error_cross, &mut *inverse_root],
                );
                t.times_transposed(state_cross, state_cross)
                    .inner(r)
                    .symmetric()
                    .subtract_from(filtered);
                t.times_transposed(error_cross, state_cross).inner(r).subtract_from(cross);
                t.times_transposed(error_cross, error_cross)
                    .inner(r)
                    .symmetric()
                    .subtract_from(error_covariance);

                t.transpose(whitener, inverse_root);
                t.times_transposed(state_cross, inverse_root)
                    .inner(r)
                    .columns(r)
                    .subtract_from(minus_gain);
                t.times_transposed(error_cross, inverse_root)
                    .inner(r)
                    .columns(r)
                    .subtract_from(minus_error_gain);
                for tile in 0..r {
                    log_peak -=
                        t.diagonal(innovation_covariance, tile).0.iter().product::<f64>().ln();
                }
            }

            // S' S'ᵀ = P − G F Gᵀ, J = Cov(ξ, x' | z) S'⁻ᵀ, and V = Cov(ξ | z) − J Jᵀ.
            cholesky(t, states, filtered, [&mut *cross]);
            t.times_transposed(cross, cross).symmetric().subtract_from(error_covariance);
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
/// `others` by X L⁻ᵀ. Entries just above the diagonal are left as rounding. A negative pivot gives NaN.
///
/// It takes one column of tiles at a time: it subtracts what the earlier columns explain, and then
/// eliminates within the column.
#[inline(always)]
fn cholesky<const COUNT: usize>(
    t: Tiling,
    size: usize,
    matrix: &mut [Tile],
    mut others: [&mut [Tile]; COUNT],
) {
    let n = t.n;
    for tile in 0..n {
        if tile > 0 && 4 * tile < size {
            for q in 0..n {
                let explained = t.times_transposed(matrix, matrix).inner(tile);
                matrix[tile * n + q] = match q < tile {
                    true => ZERO_TILE,
                    false => t.difference(matrix[tile * n + q], explained.tile(q, tile)),
                };
                for other in &mut others {
                    let explained = t.times_transposed(other, matrix).inner(tile).tile(q, tile);
                    other[tile * n + q] = t.difference(other[tile * n + q], explained);
                }
            }
        }
        eliminate::<COUNT, 0>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 1>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 2>(t, size, tile, matrix, &mut others);
        eliminate::<COUNT, 3>(t, size, tile, matrix, &mut others);
    }
}

/// One Cholesky step, with the pivot j = 4 `tile` + `LANE`. Subtracts multiples of column j from the later
/// columns in its block of four, to zero their row j, and divides column j by the square root of the pivot.
/// The same column operations are applied to `others`.
#[inline(always)]
fn eliminate<const COUNT: usize, const LANE: usize>(
    t: Tiling,
    size: usize,
    tile: usize,
    matrix: &mut [Tile],
    others: &mut [&mut [Tile]; COUNT],
) {
    if 4 * tile + LANE >= size {
        return;
    }
    let column = matrix[tile * t.n + tile][LANE];
    let inverse = 1.0 / column.0[LANE];
    let (weights, scale) = (t.scale(column, -inverse).0, column.0[LANE].sqrt() * inverse);
    for q in tile * t.n..(tile + 1) * t.n {
        clear::<LANE>(t, &mut matrix[q], weights, scale);
        for other in &mut *others {
            clear::<LANE>(t, &mut other[q], weights, scale);
        }
    }
}

/// Adds the pivot column of a tile, times `weights`, to the columns after it, and scales it.
#[inline(always)]
fn clear<const LANE: usize>(t: Tiling, tile: &mut Tile, weights: [f64; 4], scale: f64) {
    for lane in LANE + 1..4 {
        tile[lane] = t.scale_add(tile[LANE], weights[lane], tile[lane]);
    }
    tile[LANE] = t.scale(tile[LANE], scale);
}
