//! The distribution function of one angle, by quadrature.

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use crate::special::bessel;
use crate::{Law, Tail};

/// Once the log-density has fallen this far from its value at the start of an arc, the rest of the arc adds
/// less than rounding error to the integral.
const NEGLIGIBLE: f64 = 36.0;

/// One column of one state of a [`super::VonMises`].
#[derive(Clone, Debug)]
pub struct VonMisesCell {
    pub(super) direction: f64,
    pub(super) concentration: f64,
    /// cos μ and sin μ
    pub(super) centre: [f64; 2],
    /// The log-density at the mode, −ln(2π I₀(κ) exp(−κ)).
    pub(super) constant: f64,
}

impl VonMisesCell {
    /// The log-density at this distance from the mode.
    fn log_density(&self, distance: f64) -> f64 {
        self.constant - 2.0 * self.concentration * (0.5 * distance).sin().powi(2)
    }

    /// The log-probability of the angles at distances from `start` to `start + length` on one side of the
    /// mode, by Gauss-Legendre quadrature. The arc must end at a distance of at most π.
    fn log_of_arc(&self, start: f64, mut length: f64) -> f64 {
        if length <= 0.0 {
            return f64::NEG_INFINITY;
        }
        // κ cos(start) − κ cos(start + t)
        let fall = |t: f64| {
            (2.0 * self.concentration * (0.5 * t).sin() * (start + 0.5 * t).sin()).max(0.0)
        };
        while fall(0.5 * length) > NEGLIGIBLE {
            length *= 0.5;
        }
        let sum: f64 = NODES.iter().map(|[t, weight]| weight * (-fall(t * length)).exp()).sum();
        self.log_density(start) + (sum * length).ln()
    }
}

impl Law for VonMisesCell {
    fn mean(&self) -> f64 {
        self.direction
    }

    fn density(&self, x: f64) -> f64 {
        self.log_density(x - self.direction).exp()
    }

    /// The circle is cut opposite the `centre`. Of the two arcs from x to the cut, this integrates the
    /// one that does not contain the mode.
    fn tail(&self, x: f64, centre: f64) -> Tail {
        let (x, mode) = (x - centre, self.direction - centre);
        let mode = mode - TAU * (mode / TAU).round();
        let (is_upper, start) = (x > mode, (x - mode).abs());
        // An angle exactly at the cut is moved off it by one rounding error, so that its tail is not 0.
        let length = (if is_upper { PI - x } else { PI + x }).max(PI * f64::EPSILON);
        let falling = (PI - start).clamp(0.0, length);
        let arcs = [
            self.log_of_arc(start, falling),
            self.log_of_arc((TAU - start - length).max(0.0), length - falling),
        ];
        Tail::on_side(is_upper, estep_logspace::log_sum_exp(&arcs))
    }

    fn resultant(&self) -> f64 {
        1.0 - bessel(self.concentration).deficit
    }
}

/// The Gauss-Legendre nodes and weights on [0, 1]: the roots of Pₙ, by Newton's method.
static NODES: LazyLock<[[f64; 2]; 32]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let (mut x, mut slope) = ((PI * (index as f64 + 0.75) / 32.5).cos(), 0.0);
        for _ in 0..6 {
            let (value, before) = (1..=32).map(f64::from).fold((1.0, 0.0), |(last, before), n| {
                (((2.0 * n - 1.0) * x * last - (n - 1.0) * before) / n, last)
            });
            slope = 32.0 * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        [0.5 * (1.0 - x), ((1.0 - x * x) * slope * slope).recip()]
    })
});
