//! The gamma distribution of a rate λ, with the density ∝ λ^(a − 1) exp(−b λ) and the mean a / b.

use std::f64::consts::TAU;

use estep_numeric::special::{log_minus_digamma, stirling_error};

/// E\[ln λ\] − ln E\[λ\] = ψ(a) − ln a, for the `shape` a. It is negative, and about −1/(2a).
pub fn log_offset(shape: f64) -> f64 {
    -log_minus_digamma(shape)
}

/// KL(posterior ‖ prior), where each is given as \[a, b\].
pub fn divergence([shape, rate]: [f64; 2], [prior_shape, prior_rate]: [f64; 2]) -> f64 {
    let scaled_mean = prior_rate * shape / rate;
    shape_terms(shape, prior_shape) - prior_shape * scaled_mean.ln() + scaled_mean
}

/// (a − a₀) ψ(a) − ln Γ(a) + ln Γ(a₀) − a + a₀ ln a, which every divergence in this crate is made of.
/// Stirling's formula takes out the terms that would cancel when a is large.
pub(crate) fn shape_terms(shape: f64, prior_shape: f64) -> f64 {
    (shape - prior_shape) * log_offset(shape) + 0.5 * (shape / TAU).ln() - stirling_error(shape)
        + libm::lgamma(prior_shape)
}
