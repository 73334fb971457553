//! Distributions of counts. `Iₓ(a, b)` is the regularised incomplete beta function.

use std::f64::consts::LN_2;

use rand_distr::{Distribution, Gamma, Poisson};

use super::ratio::{self, INFINITE_SHAPE, log_quotient};
use super::{Law, Tail};
use crate::Random;
use crate::counts::LARGEST;

/// Counts with the variance μ + μ²/θ: negative binomial.
#[derive(Debug)]
pub struct Count {
    /// μ
    pub mean: f64,
    /// θ
    pub shape: f64,
}

impl Count {
    /// The limit of infinite θ.
    pub fn poisson(mean: f64) -> Self {
        Self { mean, shape: INFINITE_SHAPE }
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        (self.mean, self.mean + self.mean * self.mean / self.shape)
    }

    /// A Poisson count whose rate is drawn from a gamma distribution.
    pub fn draw(&self, random: &mut Random) -> f64 {
        let Self { mean, shape } = *self;
        // The only valid values that `rand_distr` refuses are a scale and a rate of 0.
        let rate = match shape {
            INFINITE_SHAPE => mean,
            _ => Gamma::new(shape, mean / shape).map_or(0.0, |rates| rates.sample(random)),
        };
        Poisson::new(rate.min(LARGEST)).map_or(0.0, |counts| counts.sample(random))
    }

    /// P(X ≤ k), from P(X > k) = Iₓ(k + 1, θ) with x = μ/(μ + θ).
    fn at_most(&self, k: f64) -> Tail {
        let Self { mean, shape } = *self;
        match k {
            _ if mean == 0.0 => Tail::upper(f64::NEG_INFINITY),
            0.0 if mean < f64::EPSILON * shape => Tail::lower(-mean),
            0.0 => Tail::lower(-shape * (mean / shape).ln_1p()),
            _ => ratio::tail(k + 1.0, shape, log_quotient(mean, k + 1.0)).mirrored(),
        }
    }
}

impl Law for Count {
    fn mean(&self) -> f64 {
        self.mean
    }

    fn density(&self, x: f64) -> f64 {
        mass(x, |k| self.at_most(k))
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        midpoint(x, |k| self.at_most(k))
    }
}

/// The binomial distribution.
#[derive(Debug)]
pub(crate) struct Binomial {
    pub(crate) trials: f64,
    pub(crate) probability: f64,
}

impl Binomial {
    /// P(X ≤ k), from P(X > k) = Iₚ(k + 1, n − k) for n trials with the success probability p.
    fn at_most(&self, k: f64) -> Tail {
        let (rest, p) = (self.trials - k, self.probability);
        match k {
            _ if rest <= 0.0 || p == 0.0 => Tail::upper(f64::NEG_INFINITY),
            _ if p >= 1.0 => Tail::lower(f64::NEG_INFINITY),
            0.0 => Tail::lower(rest * (-p).ln_1p()),
            _ => {
                ratio::tail(k + 1.0, rest, log_quotient(p * rest, (1.0 - p) * (k + 1.0))).mirrored()
            }
        }
    }
}

impl Law for Binomial {
    fn mean(&self) -> f64 {
        self.trials * self.probability
    }

    fn density(&self, x: f64) -> f64 {
        mass(x, |k| self.at_most(k))
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        midpoint(x, |k| self.at_most(k))
    }
}

/// Whether the smaller tail at x is the upper one, and its log-probability with and without x itself.
/// `at_most(k)` gives P(X ≤ k).
fn smaller_tail(x: f64, at_most: impl Fn(f64) -> Tail) -> (bool, [f64; 2]) {
    let at_most = |k: f64| if k < 0.0 { Tail::lower(f64::NEG_INFINITY) } else { at_most(k) };
    let after = at_most(x.floor());
    let before = if x == x.floor() { at_most(x - 1.0) } else { after };
    let (below, above) = (after.log_of_side(false), before.log_of_side(true));
    match above < below {
        true => (true, [above, after.log_of_side(true)]),
        false => (false, [below, before.log_of_side(false)]),
    }
}

/// P(X = x)
fn mass(x: f64, at_most: impl Fn(f64) -> Tail) -> f64 {
    let (_, [with, without]) = smaller_tail(x, at_most);
    (with.exp() - without.exp()).max(0.0)
}

/// The mid-distribution function, P(X < x) + ½ P(X = x).
fn midpoint(x: f64, at_most: impl Fn(f64) -> Tail) -> Tail {
    let (is_upper, [with, without]) = smaller_tail(x, at_most);
    let share = if without < with { (without - with).exp() } else { 1.0 };
    Tail::on_side(is_upper, with + share.ln_1p() - LN_2)
}
