//! Special functions with their leading terms taken out, so that large arguments cancel no digits, and
//! the search for the shape that maximises a likelihood.

pub mod lanes;

use std::f64::consts::TAU;

pub use estep_numeric::special::{log_minus_digamma, stirling_error};

/// What a von Mises distribution needs of the modified Bessel functions.
pub(crate) struct Bessel {
    /// I₀(x) e⁻ˣ
    pub(crate) scaled: f64,
    /// 1 − I₁(x)/I₀(x), the circular variance at the concentration x. It falls from 1 to 0, and is about
    /// 1/(2x) for large x.
    pub(crate) deficit: f64,
}

/// Evaluates I₀ and I₁ by their power series for small x, and otherwise by their asymptotic series (DLMF
/// 10.25.2 and 10.40.1). The difference I₀ − I₁ is summed term by term, to avoid cancellation.
pub(crate) fn bessel(x: f64) -> Bessel {
    let is_near = x < 22.0;
    let (mut zeroth, mut first) = (1.0, if is_near { 0.5 * x } else { 1.0 });
    let (mut sum, mut difference, mut k) = (zeroth, zeroth - first, 0.0);
    while zeroth > 1e-17 * difference.abs() && k < 60.0 {
        k += 1.0;
        let odd: f64 = 2.0 * k - 1.0;
        zeroth *= if is_near { 0.25 * x * x / (k * k) } else { odd * odd / (8.0 * k * x) };
        first *= if is_near {
            0.25 * x * x / (k * (k + 1.0))
        } else {
            (odd * odd - 4.0) / (8.0 * k * x)
        };
        (sum, difference) = (sum + zeroth, difference + (zeroth - first));
    }
    let factor = if is_near { (-x).exp() } else { (TAU * x).sqrt().recip() };
    Bessel { scaled: factor * sum, deficit: difference / sum }
}

/// The positive x that maximises a function with this `derivative`: the first zero of the derivative
/// uphill from `start`, or the limit that comes before it.
///
/// It is bracketed by steps that double in ln x, and then found by false position (Illinois).
pub fn argmax(derivative: impl Fn(f64) -> f64, start: f64, [least, most]: [f64; 2]) -> f64 {
    let point = |x: f64| (x, derivative(x));
    let mut near = point(start.clamp(least, most));
    let mut factor: f64 = if near.1 > 0.0 { 1.25 } else { 0.8 };
    let mut far = loop {
        let next = point((near.0 * factor).clamp(least, most));
        if next.0 == near.0 || near.1 == 0.0 {
            return near.0;
        }
        if (next.1 > 0.0) != (near.1 > 0.0) {
            break next;
        }
        (near, factor) = (next, factor * factor);
    };
    for _ in 0..100 {
        let step = (far.0 / near.0).ln() * near.1 / (near.1 - far.1);
        if step.abs() < 1e-14 {
            break;
        }
        let next = point(near.0 * step.exp());
        far = if (next.1 > 0.0) == (near.1 > 0.0) { (far.0, 0.5 * far.1) } else { near };
        near = next;
    }
    near.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digamma_keeps_its_digits() {
        // From mpmath.
        for (z, expected) in [
            (0.001, 993.667816652828),
            (0.7, 0.863348609759202),
            (14.9, 0.0339322367353711),
            (15.1, 0.0334779038691696),
            (1000000000000.0, 5.00000000000083e-13),
        ] {
            let found = log_minus_digamma(z);
            assert!((found / expected - 1.0).abs() < 1e-13, "{found} at {z}");
        }
    }

    #[test]
    fn the_bessel_functions_keep_their_digits() {
        // From mpmath.
        for (x, scaled, deficit) in [
            (0.0, 1.0, 1.0),
            (0.3, 0.757580625182548, 0.851662573059125),
            (2.0, 0.308508322553671, 0.302225342035992),
            (21.9, 0.0857484655389304, 0.0231045203288813),
            (22.1, 0.0853549563843652, 0.022892853882721),
            (700.0, 0.0150812956515314, 7.14541181573907e-4),
            (1e+20, 3.98942280401433e-11, 5.0e-21),
        ] {
            let found = bessel(x);
            assert!((found.scaled / scaled - 1.0).abs() < 1e-13, "{} at {x}", found.scaled);
            assert!((found.deficit / deficit - 1.0).abs() < 1e-12, "{} at {x}", found.deficit);
        }
    }

    #[test]
    fn a_maximum_is_found_from_either_side_or_at_a_limit() {
        for start in [1e-9, 0.3, 7.0, 7.1, 1e9] {
            let derivative = |x: f64| (7.0 / x).ln() + 7.0 / x - 1.0;
            assert!((argmax(derivative, start, [1e-3, 1e3]) - 7.0).abs() < 1e-12, "from {start}");
            assert_eq!(argmax(derivative, start, [1e-3, 5.0]), 5.0);
            assert_eq!(argmax(derivative, start, [9.0, 1e3]), 9.0);
        }
    }
}
