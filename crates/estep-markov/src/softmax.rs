//! From log-odds to probabilities, for each row of a block.

use estep_logspace::strip::{Softmax, Strip};

/// Probabilities below e⁻³⁵⁰ of the largest become 0, so that products of two are never subnormal.
pub(crate) const CUTOFF: f64 = -350.0;
/// Terms below e⁻⁴⁵ of the largest change no digit of a sum.
pub(crate) const INVISIBLE: f64 = -45.0;

/// Replaces each ℓₖ by exp ℓₖ / Σⱼ exp ℓⱼ, or with `LOGS` by the logarithm of that.
/// A row whose terms are all −∞ gets probabilities of 0.
pub(crate) fn softmax<const LOGS: bool>(strips: &mut [Strip], rows: usize) {
    let (softmax, mut totals) = (Softmax::above(CUTOFF), Strip::default());
    if !LOGS {
        return softmax.shares(strips, rows, &mut totals);
    }
    softmax.shares_and_totals(&mut strips.to_vec(), rows, &mut totals);
    for strip in strips {
        strip.iter_mut().zip(totals.iter()).for_each(|(log, total)| *log -= total.max(f64::MIN));
    }
}
