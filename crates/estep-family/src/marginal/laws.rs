//! The laws of real numbers.

use std::cmp::Ordering;
use std::f64::consts::{LN_2, PI, TAU};

use super::ratio::{self, INFINITE_SHAPE, log_quotient};
use super::{Law, Tail};

/// A point mass at this value.
#[derive(Debug)]
pub struct Point(pub f64);

impl Law for Point {
    fn mean(&self) -> f64 {
        self.0
    }

    fn density(&self, x: f64) -> f64 {
        f64::from(x == self.0)
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        match x.partial_cmp(&self.0) {
            Some(Ordering::Equal) => Tail::lower(-LN_2),
            order => Tail::on_side(order == Some(Ordering::Greater), f64::NEG_INFINITY),
        }
    }
}

/// Student's t, or with infinite `degrees` of freedom a normal.
#[derive(Debug)]
pub struct StudentT {
    /// The median.
    pub centre: f64,
    /// The standard deviation of the normal limit.
    pub scale: f64,
    /// The degrees of freedom.
    pub degrees: f64,
}

impl Law for StudentT {
    fn mean(&self) -> f64 {
        self.centre
    }

    fn density(&self, x: f64) -> f64 {
        let (t, half) = ((x - self.centre) / self.scale, 0.5 * self.degrees);
        if half.is_infinite() {
            return (-0.5 * t * t).exp() / (TAU.sqrt() * self.scale);
        }
        let constant = libm::lgamma(half + 0.5) - libm::lgamma(half);
        (constant - (half + 0.5) * (t * t / self.degrees).ln_1p()).exp()
            / ((PI * self.degrees).sqrt() * self.scale)
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        let offset = x - self.centre;
        if self.degrees.is_infinite() {
            return Tail::normal(offset / self.scale);
        }
        // t² has the F distribution with 1 and ν degrees of freedom, whose upper tail is both tails of t.
        let square = 2.0 * log_quotient(offset.abs(), self.scale);
        let both = ratio::tail(0.5, 0.5 * self.degrees, square).log_of_side(true);
        Tail::on_side(offset > 0.0, both - LN_2)
    }

    fn as_normal(&self) -> Option<[f64; 2]> {
        self.degrees.is_infinite().then_some([self.centre, self.scale])
    }
}

/// A gamma distribution.
#[derive(Debug)]
pub(crate) struct GammaLaw {
    pub(crate) mean: f64,
    pub(crate) shape: f64,
}

impl Law for GammaLaw {
    fn mean(&self) -> f64 {
        self.mean
    }

    fn density(&self, x: f64) -> f64 {
        match x > 0.0 {
            true => {
                ratio::log_density(self.shape, INFINITE_SHAPE, log_quotient(x, self.mean)).exp() / x
            }
            false => 0.0,
        }
    }

    fn tail(&self, x: f64, _centre: f64) -> Tail {
        match x > 0.0 {
            true => ratio::tail(self.shape, INFINITE_SHAPE, log_quotient(x, self.mean)),
            false => Tail::lower(f64::NEG_INFINITY),
        }
    }
}
