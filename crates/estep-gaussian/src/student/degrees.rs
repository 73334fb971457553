//! The M-step for the degrees of freedom ν, from the hidden scale factors u of the rows.
//!
//! Textbook EM keeps the gamma posterior of each u fixed while it changes ν, and so moves very slowly where
//! ν is large. Here the distribution of u changes with the new ν: it takes the shape (ν + p)/2, and its
//! mean is multiplied by a factor c that is chosen for the whole state. Any distribution of u gives a
//! variational lower bound on the log-likelihood, so EM stays monotone, and this one needs no further sums.
//!
//! A row has the responsibility w, p observed cells, and the squared Mahalanobis distance δ. In the sums, u
//! stands for the posterior mean (ν + p) / (ν + δ).

use estep_family::scalar::{argmax, log_minus_digamma, stirling_error};
use estep_family::{Merge, Strip};
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};

use super::LIMITS;
use crate::GaussianStatistics;

/// The statistics of [`super::Student`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StudentStatistics {
    /// The Gaussian statistics of the rows, taken with the weights w u.
    pub(super) normal: GaussianStatistics,
    pub(super) scales: Vec<ScaleSums>,
}

impl Merge for StudentStatistics {
    fn merge(&mut self, other: Self) {
        self.normal.merge(other.normal);
        self.scales.merge(other.scales);
    }
}

/// The sums of the posterior means u over the rows of one state.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ScaleSums {
    /// Σw over the rows with 0, 1, .. D cells present.
    pub(super) weights: Vec<f64>,
    /// Σw u
    pub(super) scaled: f64,
    /// Σw ln u
    pub(super) logs: f64,
}

impl Merge for ScaleSums {
    fn merge(&mut self, other: Self) {
        self.weights.merge(other.weights);
        self.scaled += other.scaled;
        self.logs += other.logs;
    }
}

impl ScaleSums {
    pub(super) fn weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// Σ over p of `term(p)` times the weight of the rows with p cells.
    fn sum(&self, term: impl Fn(f64) -> f64) -> f64 {
        let seen = self.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
        seen.map(|(cells, weight)| weight * term(cells as f64)).sum()
    }

    /// The factor c that maximises the bound at the `new` ν: c = Σw (ν + p) / Σw u (ν + δ). The denominator
    /// needs no sum over δ, because u (ν + δ) = ν + p at the `old` ν.
    pub(super) fn factor(&self, old: f64, new: f64) -> f64 {
        self.sum(|cells| new + cells) / (self.sum(|cells| old + cells) + (new - old) * self.scaled)
    }

    /// The derivative of the lower bound with respect to ν, at ν = `degrees` and the factor c. At the old ν
    /// and c = 1 it equals the derivative of the log-likelihood.
    pub(super) fn derivative(&self, degrees: f64, c: f64) -> f64 {
        0.5 * (self.weight() * (log_minus_digamma(0.5 * degrees) + c.ln() + 1.0) + self.logs
            - c * self.scaled
            - self.sum(|cells| log_minus_digamma(0.5 * (degrees + cells))))
    }

    /// The ν at which the bound is highest.
    pub(super) fn best_degrees(&self, old: f64) -> f64 {
        argmax(|new| self.derivative(new, self.factor(old, new)), old, LIMITS)
    }
}

/// ln(Γ(a + b) / (Γ(a) aᵇ)) with a = ν/2 and b = p/2: what the t's constant adds to the normal's.
pub(super) fn log_constant(degrees: f64, cells: f64) -> f64 {
    let (a, b) = (0.5 * degrees, 0.5 * cells);
    (a + b - 0.5) * (b / a).ln_1p() - b + stirling_error(a + b) - stirling_error(a)
}

/// δ from −δ/2, kept finite.
#[inline(always)]
fn distance<S: Simd>(exponent: Lanes<S>) -> Lanes<S> {
    let distance = exponent * -2.0;
    distance.less_than(1e290).select(distance, 1e290)
}

kernel! {
    /// Turns −δ/2 into `constants` − (ν + p)/2 · ln(1 + δ/ν).
    pub(super) fn log_densities(simd, rows: usize, degrees: f64, cells: &Strip, constants: &Strip, strip: &mut Strip) {
        for v in 0..Strip::vectors::<S>(rows) {
            let log = distance(strip.load(simd, v)).mul_add(degrees.recip(), 1.0).ln_normal();
            strip.store(v, ((cells.load(simd, v) + degrees) * -0.5).mul_add(log, constants.load(simd, v)));
        }
    }
}

kernel! {
    /// Replaces −δ/2 in `strip` by w u, and adds w, w u and w ln u to the sums in `state`. The w of a row
    /// with missing cells is not added to `state.weights`: the caller does that.
    pub(super) fn reweigh(simd, rows: usize, degrees: f64, cells: &Strip, weights: &Strip, strip: &mut Strip, state: &mut ScaleSums) {
        let (zero, columns) = (Lanes::splat(simd, 0.0), state.weights.len() - 1);
        let (mut whole, mut scaled, mut logs) = (zero, zero, zero);
        for v in 0..Strip::vectors::<S>(rows) {
            let (w, cells) = (weights.load(simd, v), cells.load(simd, v));
            let u = (cells + degrees) / (distance(strip.load(simd, v)) + degrees);
            strip.store(v, w * u);
            whole += cells.less_than(columns as f64).select(0.0, w);
            scaled = w.mul_add(u, scaled);
            logs = w.mul_add(u.ln_normal(), logs);
        }
        strip.clear_tail(rows);
        state.weights[columns] += whole.sum();
        state.scaled += scaled.sum();
        state.logs += logs.sum();
    }
}
