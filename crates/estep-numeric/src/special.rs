//! The log-gamma and digamma functions with their leading terms taken out, so that large arguments
//! cancel no digits.

use std::f64::consts::TAU;

/// The error of Stirling's approximation, ln z! − ln(√(2πz) (z/e)^z).
pub fn stirling_error(z: f64) -> f64 {
    if z < 15.0 {
        return libm::lgamma(z + 1.0) - 0.5 * (TAU * z).ln() - z * (z.ln() - 1.0);
    }
    let series = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    let inverse_square = (z * z).recip();
    series.iter().fold(0.0, |sum, term| sum * inverse_square + term) / z
}

/// ln z − ψ(z), where ψ is the digamma function. It falls from ∞ to 0, and is about 1/(2z) for large z.
pub fn log_minus_digamma(z: f64) -> f64 {
    // ψ(z) = ψ(z + 1) − 1/z, up to where the asymptotic series holds.
    let (mut far, mut steps) = (z, 0.0);
    while far < 15.0 {
        (far, steps) = (far + 1.0, steps + far.recip());
    }
    let series = [1.0 / 132.0, -1.0 / 240.0, 1.0 / 252.0, -1.0 / 120.0, 1.0 / 12.0];
    let inverse_square = (far * far).recip();
    let tail = series.iter().fold(0.0, |sum, term| (sum + term) * inverse_square);
    0.5 / far + tail + (steps + (z / far).ln())
}
