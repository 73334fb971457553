//! The stationary components: a damped cycle, and an autoregression.

use std::f64::consts::{PI, TAU};

use estep_em::{Error, Result};
use estep_numeric::linalg::product;
use faer::{Mat, MatRef, mat};

/// The least distance of a damping or a partial correlation from ±1, where the variance would be infinite.
pub(crate) const MARGIN: f64 = 1e-9;

/// The range in which a slope's damping is learned. Below it the slope is much like noise in the level,
/// and above it like a slope that is not damped, so that the likelihood is nearly flat in both.
pub(crate) const LEAST_DAMPING: f64 = 0.5;
pub(crate) const MOST_DAMPING: f64 = 0.99;

/// That range, widened to hold a `damping` that was given.
pub(crate) fn damping_range(damping: f64) -> [f64; 2] {
    [LEAST_DAMPING.min(damping), MOST_DAMPING.max(damping)]
}

/// A damped stochastic cycle. At each row its two states are rotated by the angle 2π / `period`, and
/// multiplied by `damping`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cycle {
    /// The rows in one turn: more than 2.
    pub period: f64,
    /// The factor by which it shrinks, between 0 and 1.
    pub damping: f64,
}

impl Cycle {
    /// The frequency, in radians per row.
    pub(crate) fn frequency(self) -> f64 {
        TAU / self.period
    }

    /// The derivatives in the frequency and in the damping, given the gradient in [`Self::transition`].
    pub(crate) fn derivatives(self, gradient: MatRef<'_, f64>) -> [f64; 2] {
        let (sin, cos) = self.frequency().sin_cos();
        let (along, across) =
            (gradient[(0, 0)] + gradient[(1, 1)], gradient[(0, 1)] - gradient[(1, 0)]);
        [self.damping * (cos * across - sin * along), cos * along + sin * across]
    }

    pub(crate) fn transition(self) -> Result<Mat<f64>> {
        if !(self.frequency() > 0.0 && self.frequency() < PI) {
            return Err(Error::parameter("cycle", "the period must be above 2"));
        }
        if !(self.damping > 0.0 && self.damping < 1.0) {
            return Err(Error::parameter("cycle", "the damping must be between 0 and 1"));
        }
        let (sin, cos) = self.frequency().sin_cos();
        Ok(mat![[cos, sin], [-sin, cos]] * self.damping)
    }
}

/// The transition of (xₜ, .., xₜ₋ₚ₊₁) for xₜ = Σ φᵢ xₜ₋ᵢ.
pub(crate) fn companion(coefficients: &[f64]) -> Result<Mat<f64>> {
    if !partial_correlations(coefficients).iter().all(|partial| partial.abs() < 1.0) {
        return Err(Error::parameter("autoregression", "it is not stationary"));
    }
    let order = coefficients.len();
    Ok(Mat::from_fn(
        order,
        order,
        |i, j| if i == 0 { coefficients[j] } else { f64::from(i == j + 1) },
    ))
}

/// The coefficients of each order from 0 up, by the Durbin–Levinson recursion:
/// φₖ,ᵢ = φₖ₋₁,ᵢ − πₖ φₖ₋₁,ₖ₋ᵢ and φₖ,ₖ = πₖ. Partial correlations π within ±1 give just the
/// stationary ones.
pub(crate) fn orders(partials: &[f64]) -> Vec<Vec<f64>> {
    let mut orders = vec![Vec::new()];
    for (k, &partial) in partials.iter().enumerate() {
        let pairs = orders[k].iter().zip(orders[k].iter().rev());
        orders
            .push(pairs.map(|(entry, mirror)| entry - partial * mirror).chain([partial]).collect());
    }
    orders
}

/// The partial autocorrelations of an autoregression, by running the Durbin–Levinson recursion
/// backwards.
pub(crate) fn partial_correlations(coefficients: &[f64]) -> Vec<f64> {
    let (mut current, mut partials) = (coefficients.to_vec(), Vec::new());
    while let Some(partial) = current.pop() {
        let lower =
            |(entry, mirror): (&f64, &f64)| (entry + partial * mirror) / (1.0 - partial * partial);
        current = current.iter().zip(current.iter().rev()).map(lower).collect();
        partials.insert(0, partial);
    }
    partials
}

/// The gradient in the partial correlations, given that in the coefficients.
pub(crate) fn partial_gradient(partials: &[f64], mut gradient: Vec<f64>) -> Vec<f64> {
    let (orders, mut found) = (orders(partials), partials.to_vec());
    while let Some(last) = gradient.pop() {
        let k = gradient.len();
        found[k] =
            last - gradient.iter().zip(orders[k].iter().rev()).map(|(g, f)| g * f).sum::<f64>();
        let pairs = gradient.iter().zip(gradient.iter().rev());
        gradient = pairs.map(|(entry, mirror)| entry - partials[k] * mirror).collect();
    }
    found
}

/// Σₜ Aᵗ Q Aᵗᵀ, which solves X = A X Aᵀ + Q. Each round doubles the number of terms.
pub(crate) fn lyapunov(transition: MatRef<'_, f64>, noise: MatRef<'_, f64>) -> Mat<f64> {
    let (mut power, mut sum) = (transition.to_owned(), noise.to_owned());
    for _ in 0..64 {
        if sum.nrows() == 0 || power.norm_max() < 1e-10 {
            break;
        }
        sum += product(product(power.as_ref(), sum.as_ref()).as_ref(), power.transpose());
        power = product(power.as_ref(), power.as_ref());
    }
    Mat::from_fn(sum.nrows(), sum.nrows(), |i, j| sum[(i.max(j), i.min(j))])
}
