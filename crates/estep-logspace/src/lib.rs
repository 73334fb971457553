#![doc = include_str!("../README.md")]

mod elementary;
pub mod simd;
pub mod strip;

use simd::{Lanes, Simd};

/// Returns ln Σ exp(xᵢ), without overflow or underflow.
///
/// Empty input gives −∞, and any NaN gives NaN.
pub fn log_sum_exp(values: &[f64]) -> f64 {
    let top = maximum(values);
    if !top.is_finite() {
        return top;
    }
    top + sum_exp(values, top).ln()
}

/// Replaces xᵢ by exp(xᵢ) / Σ exp(xⱼ), and returns the [`log_sum_exp`] of the input.
///
/// If every value is −∞ there is no mass to share, and all become 0. Values of +∞ share the mass
/// equally. Any NaN makes all NaN.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = maximum(values);
    if top == f64::NEG_INFINITY {
        values.fill(0.0);
        return top;
    }
    for value in values.iter_mut() {
        *value = if *value == top { 0.0 } else { *value - top };
    }
    exp(values);
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

kernel! {
    /// Replaces each value by its exponential, to within 2 units in the last place.
    ///
    /// Arguments below −708 give exactly 0, because subnormal numbers slow some CPUs down.
    pub fn exp(simd, values: &mut [f64]) {
        map_in_place(simd, values, #[inline(always)] |x| x.exp());
    }
}

kernel! {
    /// Replaces each value by its natural logarithm, to within 2 units in the last place.
    pub fn ln(simd, values: &mut [f64]) {
        map_in_place(simd, values, #[inline(always)] |x| x.ln());
    }
}

#[inline(always)]
fn map_in_place<S: Simd>(simd: S, values: &mut [f64], f: impl Fn(Lanes<S>) -> Lanes<S>) {
    let mut chunks = values.chunks_exact_mut(S::F64_LANES);
    for chunk in &mut chunks {
        f(Lanes::load(simd, chunk, 0)).store(chunk, 0);
    }
    let rest = chunks.into_remainder();
    if !rest.is_empty() {
        f(Lanes::load_padded(simd, rest, 1.0)).store_partial(rest);
    }
}

kernel! {
    /// Σ exp(xᵢ − shift)
    fn sum_exp(simd, values: &[f64], shift: f64) -> f64 {
        let chunks = values.chunks_exact(S::F64_LANES);
        let mut sum = (Lanes::load_padded(simd, chunks.remainder(), f64::NEG_INFINITY) - shift).exp();
        for chunk in chunks {
            sum += (Lanes::load(simd, chunk, 0) - shift).exp();
        }
        sum.sum()
    }
}

/// The largest value, or NaN if there is one; `f64::max` would skip it.
fn maximum(values: &[f64]) -> f64 {
    let larger = |top: f64, &x: &f64| if x > top || x.is_nan() { x } else { top };
    values.iter().fold(f64::NEG_INFINITY, larger)
}
