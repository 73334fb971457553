//! The kernels of [`super::VonMises`]. An angle x is represented by the unit vector e(x) = (cos x, sin x).
//! 1 − cos(x − μ) is computed as ½ |e(x) − e(μ)|², which stays accurate when x is close to μ.

use crate::scalar::{Lanes, NO_WEIGHT, Simd, kernel};
use crate::{Merge, Strip};

/// A smaller 1 − |ē|² would have lost more than two digits in the subtraction.
const LEAST_SPREAD: f64 = 0.01;

/// The sums of one column and state of a [`super::VonMises`]: Σw, the mean point ē and Σw |e − ē|².
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AngleSums {
    pub(super) weight: f64,
    pub(super) mean: [f64; 2],
    scatter: f64,
}

impl AngleSums {
    /// Σw |e − point|²
    pub(super) fn scatter_about(&self, point: [f64; 2]) -> f64 {
        let [x, y] = [0, 1].map(|axis| self.mean[axis] - point[axis]);
        self.scatter + self.weight * (x * x + y * y)
    }
}

impl Merge for AngleSums {
    fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            let weight = self.weight + other.weight;
            let share = other.weight / weight;
            let mean = [0, 1].map(|i| self.mean[i] + share * (other.mean[i] - self.mean[i]));
            let scatter = self.scatter_about(mean) + other.scatter_about(mean);
            *self = Self { weight, mean, scatter };
        }
    }
}

/// |e − point|², which is NaN for a missing angle.
#[inline(always)]
fn square<S: Simd>(simd: S, angles: &[Strip], v: usize, point: [f64; 2]) -> Lanes<S> {
    let (x, y) = (angles[0].load(simd, v) - point[0], angles[1].load(simd, v) - point[1]);
    x.mul_add(x, y * y)
}

kernel! {
    /// out += c − κ/2 · |e − e(μ)|², where c is the `constant` (the log-density at the mode), κ the
    /// `concentration` and e(μ) the `centre`. Missing angles add nothing.
    pub(super) fn add_log_densities(simd, rows: usize, angles: &[Strip], centre: [f64; 2], concentration: f64, constant: f64, out: &mut Strip) {
        for v in 0..Strip::vectors::<S>(rows) {
            let square = square(simd, angles, v, centre);
            let term = square.less_than(f64::INFINITY).select(square.mul_add(-0.5 * concentration, constant), 0.0);
            out.store(v, out.load(simd, v) + term);
        }
    }
}

kernel! {
    /// The sums of a block: first its mean, and then the scatter about that.
    pub(super) fn sums(simd, rows: usize, angles: &[Strip], weights: &Strip) -> AngleSums {
        let zero = Lanes::splat(simd, 0.0);
        let (mut weight, mut totals, mut scatter) = (zero, [zero; 2], zero);
        for v in 0..Strip::vectors::<S>(rows) {
            let (w, present) = (weights.load(simd, v), angles[0].load(simd, v).less_than(f64::INFINITY));
            weight += present.select(w, 0.0);
            for axis in 0..2 {
                totals[axis] += present.select(w * angles[axis].load(simd, v), 0.0);
            }
        }
        let weight = weight.sum();
        if weight <= NO_WEIGHT {
            return AngleSums::default();
        }
        let mean = [totals[0].sum() / weight, totals[1].sum() / weight];
        // Since |e| = 1, the scatter is Σw (1 − |ē|²). Only close angles need the sum itself.
        let spread = 1.0 - mean[0] * mean[0] - mean[1] * mean[1];
        if spread > LEAST_SPREAD {
            return AngleSums { weight, mean, scatter: weight * spread };
        }
        for v in 0..Strip::vectors::<S>(rows) {
            let square = square(simd, angles, v, mean);
            scatter += square.less_than(f64::INFINITY).select(square * weights.load(simd, v), 0.0);
        }
        AngleSums { weight, mean, scatter: scatter.sum() }
    }
}
