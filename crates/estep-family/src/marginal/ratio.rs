//! The distribution of s = ln[(A/a) / (B/b)], where A and B are gamma variates of shapes a and b:
//! the logarithm of an F ratio.
//!
//! Its tail is the incomplete beta function Iₓ(a, b) at the odds x/(1 − x) = eˢ a/b. The tails of
//! Student's t, the gamma, the Poisson, the binomial and the negative binomial are all cases of it.
//! Libraries give Iₓ itself, which underflows just where a residual matters most.

use std::f64::consts::TAU;

use super::Tail;
use crate::special::stirling_error;

/// A stand-in for an infinite shape b. Then B/b is 1, so that eˢ is a gamma variate with mean 1.
pub const INFINITE_SHAPE: f64 = 1e150;
/// If both shapes exceed this, the continued fraction is slow and a normal approximation is used instead.
/// Its error is about the reciprocal of the smaller shape.
const NEARLY_NORMAL: f64 = 1e8;

/// ln(p/q), even if the quotient is out of range.
pub(super) fn log_quotient(p: f64, q: f64) -> f64 {
    if (p / q).is_normal() { (p / q).ln() } else { p.ln() - q.ln() }
}

/// How far the log-density at s is below that at 0, for a ≤ b.
fn deviance(a: f64, b: f64, s: f64) -> f64 {
    let share = a / (a + b);
    match s < 700.0 {
        true => ((a + b) * (share * s.exp_m1()).ln_1p() - a * s).max(0.0),
        false => (a + b) * share.ln() + b * s,
    }
}

/// The log-density of s, ln[xᵃ (1 − x)ᵇ / B(a, b)], with Stirling's formula taken out so that large shapes cancel nothing.
pub fn log_density(a: f64, b: f64, s: f64) -> f64 {
    if a > b {
        return log_density(b, a, -s);
    }
    let errors = stirling_error(a + b) - stirling_error(b) - stirling_error(a);
    0.5 * (a / TAU * (b / (a + b))).ln() + errors - deviance(a, b, s)
}

/// The distribution function at s, for the shapes a and b, held as one of its two tails.
pub fn tail(a: f64, b: f64, s: f64) -> Tail {
    if a > b {
        return tail(b, a, -s).mirrored();
    }
    if a > NEARLY_NORMAL {
        // The signed root of the deviance, less its mean (Temme).
        let skew = (1.0 - a / b) / (3.0 * (a * (1.0 + a / b)).sqrt());
        return Tail::normal((2.0 * deviance(a, b, s)).sqrt().copysign(s) + skew);
    }
    let logit = s + (a / b).ln();
    let (x, y) = ((1.0 + (-logit).exp()).recip(), (1.0 + logit.exp()).recip());
    // a y − b x, without the subtraction.
    let lambda = if s < 0.0 { -a * y * s.exp_m1() } else { b * x * (-s).exp_m1() };
    match lambda > x - y {
        true => Tail::lower(log_density(a, b, s) - fraction(a, b, x, lambda).ln()),
        false => Tail::upper(log_density(a, b, s) - fraction(b, a, y, -lambda).ln()),
    }
}

/// The s at which the distribution function is this `probability`, by bisection between ±700.
pub fn quantile(a: f64, b: f64, probability: f64) -> f64 {
    let (mut low, mut high) = (-700.0, 700.0);
    for _ in 0..64 {
        let middle = 0.5 * (low + high);
        *(if tail(a, b, middle).probabilities()[0] < probability { &mut low } else { &mut high }) =
            middle;
    }
    high
}

/// The density of s divided by Iₓ(a, b), by DiDonato and Morris's continued fraction, where `lambda` is a
/// (1 − x) − b x. It is evaluated by Lentz's method, whose ratios C and D are `above` and `below`.
fn fraction(a: f64, b: f64, x: f64, lambda: f64) -> f64 {
    let mut value = a / (a + 1.0) * (lambda + 1.0);
    let (mut above, mut below) = (value, 0.0);
    for m in (1..10_000).map(f64::from) {
        let odd = a + (2.0 * m - 1.0);
        let term = m * (b - m) * x;
        let numerator = (a + (m - 1.0)) / odd * ((a + b + (m - 1.0)) * x / odd) * term;
        let denominator = m + term / odd + (a + m) / (odd + 2.0) * (lambda + 1.0 + m * (2.0 - x));
        (above, below) =
            (denominator + numerator / above, (denominator + numerator * below).recip());
        value *= above * below;
        if (above * below - 1.0).abs() < 1e-15 {
            break;
        }
    }
    value
}
