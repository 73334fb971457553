//! The distribution of a sojourn time: the length of a spell, which is a run of consecutive rows in one
//! state.

use estep_numeric::{Error, Result};

/// A tail probability below this is summed term by term, since 1 minus the distribution function would lose
/// too many digits.
const SMALL_TAIL: f64 = 1e-3;

/// A spell lasts d ≥ 1 rows, where d − 1 is negative binomial. A shape of 1 makes d geometric, as in
/// an ordinary Markov chain, and larger shapes make spells more alike in length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Duration {
    mean: f64,
    shape: f64,
}

impl Duration {
    /// The least and the greatest mean.
    pub const MEANS: [f64; 2] = [1.0, 1e6];
    /// The least and the greatest shape. At the greatest, d − 1 is as good as Poisson.
    pub const SHAPES: [f64; 2] = [1e-2, 1e9];

    /// From the mean of d and the shape r. The variance is m + m²/r, with m = mean − 1.
    pub fn new(mean: f64, shape: f64) -> Result<Self> {
        let fields =
            [("duration_means", mean, Self::MEANS), ("duration_shapes", shape, Self::SHAPES)];
        for (field, value, [least, most]) in fields {
            if !(least..=most).contains(&value) {
                let reason = format!("the value {value} is not between {least} and {most:e}");
                return Err(Error::parameter(field, reason));
            }
        }
        Ok(Self { mean, shape })
    }

    /// The mean number of rows.
    pub fn mean(self) -> f64 {
        self.mean
    }

    /// The shape r.
    pub fn shape(self) -> f64 {
        self.shape
    }

    /// The standard deviation of the number of rows.
    pub fn deviation(self) -> f64 {
        ((self.mean - 1.0) * (1.0 + (self.mean - 1.0) / self.shape)).sqrt()
    }

    /// p(d + 1) / p(d)
    fn ratio(self, length: f64) -> f64 {
        let excess = self.mean - 1.0;
        (length - 1.0 + self.shape) * excess / (length * (excess + self.shape))
    }

    /// ln p(d) for d from 1 to `longest`.
    pub fn log_probabilities(self, longest: usize) -> Vec<f64> {
        let mut log = -self.shape * ((self.mean - 1.0) / self.shape).ln_1p();
        let next = |length: usize| {
            let later = log + self.ratio(length as f64).ln();
            std::mem::replace(&mut log, later)
        };
        (1..=longest).map(next).collect()
    }

    /// For each age a from 1 to `oldest`, the logarithms of the chances that a spell which has
    /// lasted a rows ends there, h(a) = p(a) / P(d ≥ a), and that it goes on.
    pub fn log_hazards(self, oldest: usize) -> Vec<[f64; 2]> {
        let logs = self.log_probabilities(oldest + 1);
        let tail = 1.0 - logs[..oldest].iter().map(|log| log.exp()).sum::<f64>();
        // −ln h(a + 1), beginning with a = `oldest`.
        let mut later = if tail > SMALL_TAIL {
            tail.ln() - logs[oldest]
        } else {
            self.sum_of_tail(oldest + 1).ln()
        };
        let mut hazards = vec![[0.0; 2]; oldest];
        for age in (1..=oldest).rev() {
            // The odds of going on are p(a + 1) / (p(a) h(a + 1)).
            let log_odds = self.ratio(age as f64).ln() + later;
            let shared = (-log_odds.abs()).exp().ln_1p();
            later = log_odds.max(0.0) + shared;
            hazards[age - 1] = [-later, log_odds.min(0.0) - shared];
        }
        hazards
    }

    /// P(d ≥ length) / p(length)
    fn sum_of_tail(self, length: usize) -> f64 {
        let (mut sum, mut term, mut length) = (0.0, 1.0, length as f64);
        while term > 1e-17 * sum {
            sum += term;
            term *= self.ratio(length);
            length += 1.0;
        }
        sum
    }
}
