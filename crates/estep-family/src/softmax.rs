//! From log joint densities to responsibilities.

use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use estep_logspace::strip::Softmax;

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
        Softmax { offsets, temperature, cutoff: CUTOFF }.shares_and_totals(strips, rows, totals);
    } else {
        hard(strips, offsets, rows, totals);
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
