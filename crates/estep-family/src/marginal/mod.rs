//! The distribution of one cell.

mod counts;
mod laws;
mod normals;
pub mod ratio;
mod tail;

use std::f64::consts::{PI, TAU};
use std::fmt::Debug;

pub(crate) use counts::Binomial;
pub use counts::Count;
pub(crate) use laws::GammaLaw;
pub use laws::{Point, StudentT};
pub use tail::{Tail, normal_quantile};

use crate::ColumnType;
use normals::Normals;

/// A tail below this may have lost terms to underflow.
const UNRELIABLE: f64 = 1e-280;
/// No quantile is sought beyond this.
const FARTHEST: f64 = 1e150;
/// Two normal scores that differ by less than this are equal but for rounding.
const SAME_SCORE: f64 = 1e-13;
/// The steps after which a search for a quantile only bisects.
const NEWTON_STEPS: usize = 30;

/// A distribution of one number, which a family gives [`Marginal`] as one of its parts.
pub trait Law: Debug + Send + Sync {
    /// E\[x\], or the mean direction of an angle.
    fn mean(&self) -> f64;

    /// The density at x, or the probability of x if it has one.
    fn density(&self, x: f64) -> f64;

    /// The mid-distribution function `P(X < x) + ½ P(X = x)` at any real x. Only an angle needs the
    /// `centre`: x is within half a turn of it, and the circle is cut open at the opposite point.
    fn tail(&self, x: f64, centre: f64) -> Tail;

    /// The mean and the standard deviation, if it is normal. Mixtures of normals are evaluated faster.
    fn as_normal(&self) -> Option<[f64; 2]> {
        None
    }

    /// The mean resultant length `E[cos(x − mean)]` of an angle.
    fn resultant(&self) -> f64 {
        1.0
    }
}

/// A callback that receives a column, a mixture weight and a [`Law`]. The weights of each column add up
/// to 1.
pub type Laws<'a> = dyn FnMut(usize, f64, Box<dyn Law>) + 'a;

/// [`Laws`] for a receiver that keeps none of them, so that they need not be allocated.
pub type LentLaws<'a> = dyn FnMut(usize, f64, &dyn Law) + 'a;

/// The mean of a mixture, or the mean direction of an angle, as the parts are added one at a time.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    is_angle: bool,
    /// The weighted sum of the means, or those of their sines and cosines.
    sums: Option<[f64; 2]>,
}

impl Mean {
    /// With no parts yet.
    pub fn new(column_type: ColumnType) -> Self {
        Self { is_angle: column_type == ColumnType::Angle, sums: None }
    }

    /// Adds a part.
    #[inline]
    pub fn add(&mut self, weight: f64, law: &dyn Law) {
        let [first, second] = self.sums.get_or_insert_default();
        if self.is_angle {
            *first += weight * (law.resultant() * law.mean().sin());
            *second += weight * (law.resultant() * law.mean().cos());
        } else {
            *first += weight * law.mean();
        }
    }

    /// It is NaN if there are no parts.
    pub fn value(self) -> f64 {
        let value =
            |[first, second]: [f64; 2]| if self.is_angle { first.atan2(second) } else { first };
        self.sums.map_or(f64::NAN, value)
    }
}

/// The distribution of one column: a mixture of [`Law`]s.
#[derive(Debug)]
pub struct Marginal {
    column_type: ColumnType,
    parts: Vec<(f64, Box<dyn Law>)>,
    /// A copy of the parts, which is used if all are normal.
    normals: Normals,
}

impl Marginal {
    /// A mixture with no parts yet.
    pub fn new(column_type: ColumnType) -> Self {
        Self { column_type, parts: Vec::new(), normals: Normals::default() }
    }

    /// Adds a part, unless it has no weight.
    pub fn add(&mut self, weight: f64, law: Box<dyn Law>) {
        if weight > 0.0 {
            law.as_normal().into_iter().for_each(|normal| self.normals.add(weight, normal));
            self.parts.push((weight, law));
        }
    }

    /// Removes every part.
    pub fn clear(&mut self) {
        self.parts.clear();
        self.normals.clear();
    }

    /// Whether it has no parts.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Gives the laws other weights, in the order in which they were added.
    #[doc(hidden)]
    pub fn set_weights(&mut self, weights: impl Iterator<Item = f64>) {
        self.parts.iter_mut().zip(weights).for_each(|((old, _), new)| *old = new);
        self.normals.weights.iter_mut().zip(&self.parts).for_each(|(old, (new, _))| *old = *new);
    }

    fn average(&self, value: impl Fn(&dyn Law) -> f64) -> f64 {
        self.parts.iter().map(|(weight, law)| weight * value(&**law)).sum()
    }

    /// E\[x\], or the mean direction of an angle. It is NaN if the family gives no laws.
    pub fn mean(&self) -> f64 {
        if !self.is_empty() && self.normals.count == self.parts.len() {
            return self.normals.mean();
        }
        let mut mean = Mean::new(self.column_type);
        self.parts.iter().for_each(|(weight, law)| mean.add(*weight, &**law));
        mean.value()
    }

    /// The density at x, or its probability if it has one, as counts, bits, the codes of symbols
    /// and an amount of 0 do.
    pub fn density(&self, x: f64) -> f64 {
        self.average(|law| law.density(x))
    }

    /// P(X = x) for a number. It is 0 where there is only a density.
    pub fn jump(&self, x: f64) -> f64 {
        match self.column_type {
            ColumnType::Count | ColumnType::Binary if x.fract() == 0.0 => self.density(x),
            ColumnType::Positive if x == 0.0 => self.density(x),
            _ => 0.0,
        }
    }

    /// The probability of each of a column's `count` symbols.
    pub fn symbol_probabilities(&self, count: usize) -> Vec<f64> {
        let mut probabilities = vec![0.0; count];
        self.parts.iter().for_each(|(weight, law)| probabilities[law.mean() as usize] += weight);
        probabilities
    }

    /// P(X < x) + ½ P(X = x). Angles count from half a turn before their mean, and gain 1 with
    /// each turn, so that a difference is always the probability of an arc.
    pub fn distribution(&self, x: f64) -> f64 {
        let turns = match self.column_type {
            ColumnType::Angle => ((x - self.mean()) / TAU).round(),
            _ => 0.0,
        };
        turns + self.tail(x).probabilities()[0]
    }

    /// Φ⁻¹ of [`Self::distribution`] within one turn: the quantile residual of x. It is finite and
    /// keeps its digits however far out x lies.
    pub fn residual(&self, x: f64) -> f64 {
        if self.is_empty() || x.is_nan() { f64::NAN } else { self.tail(x).score() }
    }

    fn tail(&self, mut x: f64) -> Tail {
        let mut centre = 0.0;
        if self.column_type == ColumnType::Angle {
            centre = self.mean();
            x -= TAU * ((x - centre) / TAU).round();
        }
        let [below, above] = match self.normals.count == self.parts.len() {
            true => normals::probabilities(&self.normals, x),
            false => self.parts.iter().fold([0.0; 2], |[below, above], (weight, law)| {
                let [lower, upper] = law.tail(x, centre).probabilities();
                [below + weight * lower, above + weight * upper]
            }),
        };
        let (is_upper, smaller) = (above < below, below.min(above));
        if smaller > UNRELIABLE {
            return Tail::on_side(is_upper, smaller.ln());
        }
        let log = |(weight, law): &(f64, Box<dyn Law>)| {
            weight.ln() + law.tail(x, centre).log_of_side(is_upper)
        };
        let logs: Vec<f64> = self.parts.iter().map(log).collect();
        Tail::on_side(is_upper, estep_logspace::log_sum_exp(&logs))
    }

    /// The least x with P(X ≤ x) ≥ `probability`. An angle is within half a turn of the mean.
    /// Symbols have no order, and give NaN.
    pub fn quantile(&self, probability: f64) -> f64 {
        let (score, mean) = (normal_quantile(probability), self.mean());
        match self.column_type {
            _ if self.is_empty() || !score.is_finite() => f64::NAN,
            ColumnType::Symbol => f64::NAN,
            ColumnType::Count | ColumnType::Binary => self.count_quantile(score),
            ColumnType::Angle => self.root(score, mean, [mean - PI, mean + PI]),
            ColumnType::Positive => self.root(score, mean, [0.0, FARTHEST]),
            ColumnType::Proportion => self.root(score, mean, [0.0, 1.0]),
            ColumnType::Real => self.root(score, mean, [-FARTHEST, FARTHEST]),
        }
    }

    /// The quantile of a count at the probability Φ(`score`), found by doubling and then bisection.
    /// The quantile of a count: the least k with Φ⁻¹(P(X ≤ k)) ≥ `score`, by doubling and bisection.
    /// The residual at k + ½ is that normal score, since there is no mass between counts.
    fn count_quantile(&self, score: f64) -> f64 {
        let is_reached = |count: f64| self.residual(count + 0.5) >= score - SAME_SCORE;
        let (mut low, mut high) = (-1.0, 0.0);
        while !is_reached(high) && high < FARTHEST {
            (low, high) = (high, 2.0 * high + 1.0);
        }
        loop {
            match (0.5 * (low + high)).floor() {
                middle if middle <= low || middle >= high => return high,
                middle if is_reached(middle) => high = middle,
                middle => low = middle,
            }
        }
    }

    /// The value whose quantile residual is `score`, by Newton's method from `x`, safeguarded by bisection
    /// between `low` and `high`. For a normal the residual is linear in x, so one step is exact.
    fn root(&self, score: f64, mut x: f64, [mut low, mut high]: [f64; 2]) -> f64 {
        for step in 0.. {
            let residual = self.residual(x);
            if (residual - score).abs() < SAME_SCORE {
                return x;
            }
            *(if residual < score { &mut low } else { &mut high }) = x;
            x -= (residual - score) * (-0.5 * residual * residual).exp()
                / (TAU.sqrt() * self.density(x));
            if !(low < x && x < high && step < NEWTON_STEPS) {
                x = middle_number(low, high);
            }
            if x <= low || x >= high {
                break;
            }
        }
        // If the quantile is a point mass at 0, the search ends at the float next to it.
        if high.abs() < f64::MIN_POSITIVE { 0.0 } else { high }
    }
}

/// The float halfway between two others by rank, so that bisection needs at most 64 steps.
fn middle_number(low: f64, high: f64) -> f64 {
    let rank = |x: f64| x.abs().to_bits() as i64 * if x < 0.0 { -1 } else { 1 };
    let middle = i64::midpoint(rank(low), rank(high));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}
