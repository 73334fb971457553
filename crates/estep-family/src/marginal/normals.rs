//! The distribution function of a mixture of normals, with the components side by side in vectors.
//!
//! For z ≥ 0, P(Z > z) = exp(−z²/2) f(t) / (z + 5), where t = (z − 5) / (z + 5). The function f is
//! smooth and lies between 0.4 and 2.5, so a polynomial gives it to the last digit.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES};

/// The Chebyshev interpolant of f for z from 0 to 38, highest power first. Its error is 1.5 × 10⁻¹⁷.
#[rustfmt::skip]
const POLYNOMIAL: [f64; 22] = [
    2.2432847650742764e-09, 7.687142926942085e-09, -1.0608696930107922e-08, -6.68060839493076e-08,
    4.3658784470803284e-08, 4.3455551452017027e-07, -3.3735897515446004e-07, -2.770367409722471e-06,
    3.9810916716527455e-06, 1.66817080194477e-05, -4.9762818944859676e-05, -5.937586319369767e-05,
    0.0005448990551012208, -0.0007978693760496965, -0.0029933767681178934, 0.020795066797741506,
    -0.06911863870654726, 0.1650203661704895, -0.313533156671295, 0.4953056159699744,
    -0.6653825028900568, 0.769193049750063,
];
/// Beyond this z the tail underflows.
const FARTHEST: f64 = 38.0;

/// The components. Each list is padded to whole vectors, with weights of 0.
#[derive(Debug, Default)]
pub(super) struct Normals {
    pub(super) count: usize,
    pub(super) weights: Vec<f64>,
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl Normals {
    pub(super) fn add(&mut self, weight: f64, [mean, deviation]: [f64; 2]) {
        if self.count == self.weights.len() {
            self.weights.extend([0.0; MAX_LANES]);
            self.means.extend([0.0; MAX_LANES]);
            self.deviations.extend([1.0; MAX_LANES]);
        }
        let at = self.count;
        (self.weights[at], self.means[at], self.deviations[at]) = (weight, mean, deviation);
        self.count += 1;
    }

    pub(super) fn mean(&self) -> f64 {
        estep_numeric::linalg::dot(&self.weights, &self.means)
    }

    pub(super) fn clear(&mut self) {
        self.count = 0;
        self.weights.clear();
        self.means.clear();
        self.deviations.clear();
    }
}

kernel! {
    /// The mixture's probabilities below and above x. Each has full relative accuracy until it underflows.
    pub(super) fn probabilities(simd, normals: &Normals, x: f64) -> [f64; 2] {
        let (mut below, mut above) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        let one = Lanes::splat(simd, 1.0);
        for vector in 0..normals.count.div_ceil(S::F64_LANES) {
            let gap = Lanes::load(simd, &normals.means, vector) - x;
            let is_above_mean = gap.less_than(0.0);
            let z = gap.max(gap * -1.0) / Lanes::load(simd, &normals.deviations, vector);
            let z = z.less_than(FARTHEST).select(z, FARTHEST);
            let inverse = one / (z + 5.0);
            let t = (z - 5.0) * inverse;
            let mut f = Lanes::splat(simd, 0.0);
            for coefficient in POLYNOMIAL {
                f = f.mul_add(t, coefficient);
            }
            let lesser = (z * z * -0.5).exp() * f * inverse;
            let weights = Lanes::load(simd, &normals.weights, vector);
            below = weights.mul_add(is_above_mean.select(one - lesser, lesser), below);
            above = weights.mul_add(is_above_mean.select(lesser, one - lesser), above);
        }
        [below.sum(), above.sum()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tails_agree_with_erfc() {
        estep_logspace::simd::on_each_instruction_set(|| {
            let mut normals = Normals::default();
            (0..11).for_each(|_| normals.add(1.0 / 11.0, [3.0, 2.0]));
            for z in (-360..=360).map(|tenths| f64::from(tenths) / 10.0) {
                let found = probabilities(&normals, 3.0 + 2.0 * z);
                for (found, z) in found.into_iter().zip([-z, z]) {
                    let exact = 0.5 * libm::erfc(z * std::f64::consts::FRAC_1_SQRT_2);
                    // The rounding of z is magnified z² times in a tail.
                    assert!((found / exact - 1.0).abs() < 1e-15 * (2.0 + z * z), "{found} at {z}");
                }
            }
        });
    }
}
