//! From log-odds to probabilities, for each row of a block.

use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use estep_logspace::strip::Strip;

/// Probabilities below e⁻³⁵⁰ of the largest become 0, so that products of two are never subnormal.
pub(crate) const CUTOFF: f64 = -350.0;
/// Terms below e⁻⁴⁵ of the largest change no digit of a sum.
pub(crate) const INVISIBLE: f64 = -45.0;

kernel! {
    /// Replaces each ℓₖ by exp ℓₖ / Σⱼ exp ℓⱼ, or with `LOGS` by the logarithm of that.
    /// A row whose terms are all −∞ gets probabilities of 0.
    pub(crate) fn softmax<const LOGS: bool>(simd, strips: &mut [Strip], rows: usize) {
        // Two vectors at a time hide the latency of the maximum and the sum.
        for pair in 0..Strip::vectors::<S>(rows).div_ceil(2) {
            let mut top = [Lanes::splat(simd, f64::MIN); 2];
            for strip in strips.iter() {
                for v in 0..2 {
                    top[v] = top[v].max(strip.load(simd, 2 * pair + v));
                }
            }
            let mut sum = [Lanes::splat(simd, 0.0); 2];
            for strip in strips.iter_mut() {
                for v in 0..2 {
                    let relative = strip.load(simd, 2 * pair + v) - top[v];
                    let term = relative.exp_above(CUTOFF);
                    strip.store(2 * pair + v, if LOGS { relative } else { term });
                    sum[v] += term;
                }
            }
            for v in 0..2 {
                let sum = sum[v].max(1.0);
                let normaliser = if LOGS { sum.ln_normal() } else { Lanes::splat(simd, 1.0) / sum };
                for strip in strips.iter_mut() {
                    let value = strip.load(simd, 2 * pair + v);
                    strip.store(2 * pair + v, if LOGS { value - normaliser } else { value * normaliser });
                }
            }
        }
    }
}
