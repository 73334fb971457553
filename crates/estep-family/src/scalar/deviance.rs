//! The gamma density and its statistics, written in d(r) = r − 1 − ln r of the ratio r of a value to a
//! mean. That is half the unit deviance, and is to a gamma what half a squared distance is to a normal.
//!
//! Expanding ln r into ln x − ln μ needs no logarithm in the E-step, but cancels digits if the values lie
//! close to μ. So each kernel has a second form that takes the logarithm of the ratio itself.

use std::f64::consts::TAU;

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};

use crate::special::stirling_error;
use crate::stochastic::NO_WEIGHT;
use crate::{Merge, Strip};

/// The formulas that expand ln(x/μ) into ln x − ln μ are used as long as their terms are at most this many
/// times their result, which bounds the cancellation.
const CANCELLATION: f64 = 1e4;
const LARGEST_RATIO: f64 = 1e290;

/// The weighted sums of the positive values in a column.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Deviance {
    /// Σw
    pub weight: f64,
    /// Their mean x̄.
    pub mean: f64,
    /// Σw d(x/x̄)
    deviance: f64,
}

impl Deviance {
    /// Adds those of the first `rows` values that are positive, given the values and their logarithms.
    pub fn add(&mut self, rows: usize, [values, logs]: [&Strip; 2], weights: &Strip) {
        let [weight, total, log_total] = totals(rows, values, logs, weights);
        if weight > NO_WEIGHT {
            let mean = (total / weight).max(1e-300);
            let mut deviance = weight * mean.ln() - log_total;
            if CANCELLATION * deviance < weight * (1.0 + mean.ln().abs()) {
                deviance = total_deviance(rows, values, mean, weights);
            }
            self.merge(Self { weight, mean, deviance });
        }
    }

    /// Σw d(x/μ), with d(r) = r − 1 − ln r.
    pub fn about(&self, mean: f64) -> f64 {
        let ratio = (self.mean / mean).clamp(f64::MIN_POSITIVE, LARGEST_RATIO);
        self.deviance + self.weight * (ratio - 1.0 - ratio.ln())
    }
}

impl Merge for Deviance {
    fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            let weight = self.weight + other.weight;
            let mean = self.weight / weight * self.mean + other.weight / weight * other.mean;
            *self = Self { weight, mean, deviance: self.about(mean) + other.about(mean) };
        }
    }
}

/// ln p(x) = c − a d(x/μ) − ln x, the gamma density with the mean μ and the shape a.
#[derive(Clone, Copy, Debug)]
pub struct GammaDensity {
    /// μ
    pub mean: f64,
    /// a
    pub shape: f64,
    /// c = ln(aᵃ e⁻ᵃ / Γ(a))
    pub constant: f64,
    log_mean: f64,
}

impl GammaDensity {
    /// The gamma density with this mean and shape.
    pub fn new(mean: f64, shape: f64) -> Self {
        let constant = 0.5 * (shape / TAU).ln() - stirling_error(shape);
        Self { mean, shape, constant, log_mean: mean.ln() }
    }

    /// Σw ln p(x), without the terms −ln x, which depend on no parameter.
    pub fn log_likelihood(&self, sums: &Deviance) -> f64 {
        sums.weight * self.constant - self.shape * sums.about(self.mean)
    }

    /// Adds `offset` + ln p(x) to `out` for each positive value, given the values and their logarithms.
    pub fn add_logs(&self, rows: usize, [values, logs]: [&Strip; 2], offset: f64, out: &mut Strip) {
        let Self { mean, shape, constant, log_mean } = *self;
        // The second test keeps a x/μ finite.
        if shape * (1.0 + log_mean.abs()) < CANCELLATION && mean > 1e-150 {
            let terms = [constant + offset + shape * (1.0 - log_mean), -shape / mean, shape - 1.0];
            add_expanded(rows, values, logs, terms, out);
        } else {
            add_centred(rows, values, logs, [constant + offset, mean, shape], out);
        }
    }
}

/// d(x/μ), which is finite whatever x.
#[inline(always)]
fn deviance<S: Simd>(x: Lanes<S>, inverse_mean: f64) -> Lanes<S> {
    let ratio = x * inverse_mean;
    let ratio = ratio.less_than(LARGEST_RATIO).select(ratio, LARGEST_RATIO).max(f64::MIN_POSITIVE);
    ratio - 1.0 - ratio.ln_normal()
}

kernel! {
    /// out += t₀ + t₁ x + t₂ ln x where x > 0. Comparisons are false for NaN, so missing cells add nothing.
    fn add_expanded(simd, rows: usize, values: &Strip, logs: &Strip, terms: [f64; 3], out: &mut Strip) {
        let zero = Lanes::splat(simd, 0.0);
        for v in 0..Strip::vectors::<S>(rows) {
            let x = values.load(simd, v);
            let term = logs.load(simd, v).mul_add(terms[2], x.mul_add(terms[1], terms[0]));
            out.store(v, out.load(simd, v) + zero.less_than(x).select(term, 0.0));
        }
    }
}

kernel! {
    /// out += c − a d(x/μ) − ln x where x > 0.
    fn add_centred(simd, rows: usize, values: &Strip, logs: &Strip, terms: [f64; 3], out: &mut Strip) {
        let (zero, [constant, mean, shape]) = (Lanes::splat(simd, 0.0), terms);
        for v in 0..Strip::vectors::<S>(rows) {
            let x = values.load(simd, v);
            let term = deviance(x, mean.recip()).mul_add(-shape, constant) - logs.load(simd, v);
            out.store(v, out.load(simd, v) + zero.less_than(x).select(term, 0.0));
        }
    }
}

kernel! {
    /// Σw, Σw x and Σw ln x where x > 0.
    fn totals(simd, rows: usize, values: &Strip, logs: &Strip, weights: &Strip) -> [f64; 3] {
        let zero = Lanes::splat(simd, 0.0);
        let (mut weight, mut total, mut log_total) = (zero, zero, zero);
        for v in 0..Strip::vectors::<S>(rows) {
            let (x, w) = (values.load(simd, v), weights.load(simd, v));
            let positive = zero.less_than(x);
            weight += positive.select(w, 0.0);
            total += positive.select(w * x, 0.0);
            log_total += positive.select(w * logs.load(simd, v), 0.0);
        }
        [weight.sum(), total.sum(), log_total.sum()]
    }
}

kernel! {
    /// Σw d(x/μ) where x > 0.
    fn total_deviance(simd, rows: usize, values: &Strip, mean: f64, weights: &Strip) -> f64 {
        let zero = Lanes::splat(simd, 0.0);
        let mut total = zero;
        for v in 0..Strip::vectors::<S>(rows) {
            let x = values.load(simd, v);
            total += zero.less_than(x).select(weights.load(simd, v), 0.0) * deviance(x, mean.recip());
        }
        total.sum()
    }
}
