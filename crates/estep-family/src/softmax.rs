//! From log joint densities to responsibilities.

use estep_logspace::kernel;
use estep_logspace::simd::Lanes;

use crate::Strip;

/// Weights below e⁻⁵⁰⁰ become 0, so that their products are never subnormal.
const CUTOFF: f64 = -500.0;

/// For each of `rows` rows, replaces the log-density ℓₖ in strip k by the responsibility
/// rₖ ∝ exp((ℓₖ + offsetₖ) / T), and sets `totals` to T ln Σₖ exp((ℓₖ + offsetₖ) / T). T is the
/// `temperature`. At T = 0 the first maximum gets the weight 1. A row whose terms are all −∞ gets weights
/// of 0 and a total of −∞.
pub fn softmax(
    strips: &mut [Strip],
    offsets: &[f64],
    temperature: f64,
    rows: usize,
    totals: &mut Strip,
) {
    let sharpness = 1.0 / temperature;
    if sharpness.is_finite() {
        soft(strips, offsets, temperature, rows, totals);
    } else {
        hard(strips, offsets, rows, totals);
    }
}

kernel! {
    fn soft(simd, strips: &mut [Strip], offsets: &[f64], temperature: f64, rows: usize, totals: &mut Strip) {
        // Two vectors at a time hide the latency of the maximum and the sum.
        for pair in 0..Strip::vectors::<S>(rows).div_ceil(2) {
            let mut top = [Lanes::splat(simd, f64::MIN); 2];
            for (strip, &offset) in strips.iter().zip(offsets) {
                for v in 0..2 {
                    top[v] = top[v].max(strip.load(simd, 2 * pair + v) + offset);
                }
            }
            let mut sum = [Lanes::splat(simd, 0.0); 2];
            for (strip, &offset) in strips.iter_mut().zip(offsets) {
                for v in 0..2 {
                    let relative = strip.load(simd, 2 * pair + v) + offset - top[v];
                    let term = (relative * (1.0 / temperature)).exp_above(CUTOFF);
                    strip.store(2 * pair + v, term);
                    sum[v] += term;
                }
            }
            for v in 0..2 {
                let safe = sum[v].max(1.0);
                let total = safe.ln_normal().mul_add(temperature, top[v]);
                totals.store(2 * pair + v, sum[v].less_than(0.5).select(f64::NEG_INFINITY, total));
                let scale = Lanes::splat(simd, 1.0) / safe;
                for strip in strips.iter_mut() {
                    strip.store(2 * pair + v, strip.load(simd, 2 * pair + v) * scale);
                }
            }
        }
    }
}

kernel! {
    fn hard(simd, strips: &mut [Strip], offsets: &[f64], rows: usize, totals: &mut Strip) {
        for v in 0..Strip::vectors::<S>(rows) {
            let mut top = Lanes::splat(simd, f64::NEG_INFINITY);
            let mut winner = Lanes::splat(simd, -1.0);
            for (state, (strip, &offset)) in strips.iter().zip(offsets).enumerate() {
                let joint = strip.load(simd, v) + offset;
                winner = top.less_than(joint).select(state as f64, winner);
                top = top.max(joint);
            }
            for (state, strip) in strips.iter_mut().enumerate() {
                let distance = winner - state as f64;
                strip.store(v, (distance * distance).less_than(0.5).select(1.0, 0.0));
            }
            totals.store(v, top);
        }
    }
}
