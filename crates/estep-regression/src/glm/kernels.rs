//! Log-densities ℓ and their derivatives for one column of a block, given its linear predictor η. A count
//! has the mean μ = exp η, and θ is the shape of a negative binomial.
//!
//! The log-density of a count y is computed relative to the saturated one, ln Poisson(y | y), so that no
//! term is much larger than the distance of y from μ. Comparisons are false for NaN, a missing cell.

use estep_family::Strip;
use estep_family::parts::lanes::{SHIFT, gamma_remainder, log_near_one, magnitude, series};
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};

use super::Response;

/// μ is at most exp of this, so that its square is finite.
const MOST_LOG_MEAN: f64 = 300.0;

/// One column of one state, with its predictor.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub(super) response: Response,
    pub(super) shape: f64,
    pub(super) rows: usize,
    pub(super) values: &'a Strip,
    pub(super) predictor: &'a Strip,
}

/// Σw, Σw y, and the first and second derivatives of the weighted log-likelihood with respect to ln θ.
pub(super) type Totals = [f64; 4];

#[inline(always)]
fn capped<S: Simd>(log_mean: Lanes<S>) -> Lanes<S> {
    log_mean.less_than(MOST_LOG_MEAN).select(log_mean, MOST_LOG_MEAN)
}

/// R′(z) and R″(z), for the R of [`gamma_remainder`].
#[inline(always)]
fn remainder_derivatives<S: Simd>(simd: S, z: Lanes<S>) -> [Lanes<S>; 2] {
    let (one, is_small) = (Lanes::splat(simd, 1.0), z.less_than(SHIFT as f64));
    let far = is_small.select(z + SHIFT as f64, z);
    let inverse = one / far;
    let square = inverse * inverse;
    let terms = [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0];
    let first = inverse * -0.5 - square * series(simd, square, terms);
    let terms = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0];
    let second = square * inverse.mul_add(series(simd, square, terms), 0.5);
    if !is_small.any() {
        return [first, second];
    }
    let mut back = [(far / z).ln_normal(), inverse - one / z];
    for i in 0..SHIFT {
        let step = one / (z + i as f64);
        back = [back[0] - step, step.mul_add(step, back[1])];
    }
    [first + is_small.select(back[0], 0.0), second + is_small.select(back[1], 0.0)]
}

kernel! {
    /// Adds ln p(y | η), for counts less ln Poisson(y | y).
    pub(super) fn add_log_densities(simd, cells: Cells<'_>, out: &mut Strip) {
        let (zero, shape) = (Lanes::splat(simd, 0.0), cells.shape);
        let at_zero = gamma_remainder(simd, zero + shape);
        for v in 0..Strip::vectors::<S>(cells.rows) {
            let (y, eta) = (cells.values.load(simd, v), cells.predictor.load(simd, v));
            let is_present = y.less_than(f64::INFINITY);
            let y = is_present.select(y, 0.0);
            let term = if cells.response == Response::Bernoulli {
                let lesser = (magnitude(eta) * -1.0).exp_above(-700.0);
                y * eta - eta.max(0.0) - log_near_one(lesser + 1.0, lesser)
            } else {
                let mean = capped(eta).exp();
                let d = capped(eta) - zero.less_than(y).select(y, 1.0).ln_normal();
                if cells.response == Response::Poisson {
                    // y (d − exp d + 1) with d = ln(μ/y). Near d = 0 its Taylor series avoids cancellation
                    // for huge counts.
                    let terms = [-1.0 / 2.0, -1.0 / 6.0, -1.0 / 24.0, -1.0 / 120.0, -1.0 / 720.0];
                    let is_near = y.less_than(0.5).select(1.0, magnitude(d)).less_than(0.01);
                    is_near.select(y * d * d * series(simd, d, terms), y * d + (y - mean))
                } else {
                    let total = y + shape;
                    let log = log_near_one((mean + shape) / total, (mean - y) / total);
                    y * d - total * log + (gamma_remainder(simd, total) - at_zero)
                }
            };
            out.store(v, out.load(simd, v) + is_present.select(term, 0.0));
        }
    }
}

kernel! {
    /// Sets the three `terms` to each row's weight w times ∂ℓ/∂η, ∂²ℓ/∂η∂ln θ and −∂²ℓ/∂η², and returns the
    /// block's totals.
    pub(super) fn derivatives(simd, cells: Cells<'_>, weights: &Strip, terms: &mut [Strip; 3]) -> Totals {
        let (zero, shape) = (Lanes::splat(simd, 0.0), cells.shape);
        let (mut totals, at_zero) = ([zero; 4], remainder_derivatives(simd, zero + shape));
        for v in 0..Strip::vectors::<S>(cells.rows) {
            let (y, eta) = (cells.values.load(simd, v), cells.predictor.load(simd, v));
            let is_present = y.less_than(f64::INFINITY);
            let (y, w) = (is_present.select(y, 0.0), is_present.select(weights.load(simd, v), 0.0));
            let each = match cells.response {
                Response::Bernoulli => {
                    let lesser = (magnitude(eta) * -1.0).exp_above(-300.0);
                    let rarer = lesser / (lesser + 1.0);
                    let gradient = eta.less_than(0.0).select(y - rarer, y - 1.0 + rarer);
                    [gradient, zero, rarer / (lesser + 1.0)]
                }
                Response::Poisson => {
                    let mean = capped(eta).exp_above(-300.0);
                    [y - mean, zero, mean]
                }
                Response::NegativeBinomial => {
                    let (mean, total) = (capped(eta).exp_above(-300.0), y + shape);
                    let inverse = Lanes::splat(simd, 1.0) / (mean + shape);
                    let (excess, at_total) = ((mean - y) * inverse, remainder_derivatives(simd, total));
                    let log = log_near_one((mean + shape) / total, (mean - y) / total);
                    let first = (excess - log + (at_total[0] - at_zero[0])) * shape;
                    let second = (excess * excess / total + (at_total[1] - at_zero[1])) * (shape * shape);
                    totals[2] += w * first;
                    totals[3] += w * (first + second);
                    let share = mean * inverse;
                    [excess * -shape, excess * -shape * share, total * share * inverse * shape]
                }
            };
            totals[0] += w;
            totals[1] += w * y;
            for i in 0..3 {
                terms[i].store(v, w * each[i]);
            }
        }
        [totals[0].sum(), totals[1].sum(), totals[2].sum(), totals[3].sum()]
    }
}
