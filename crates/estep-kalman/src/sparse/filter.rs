//! The filter. M has a column of means for each diffuse state, each regressor, and the data:
//!
//! ```text
//! M = A M + (0, 0, c)        P = A P Aᵀ + Q         predict
//! v = (0, u, y) − zᵀM        F = zᵀP z + h          innovation of the reading y = zᵀx + N(0, h)
//! M += g v                   P −= F g gᵀ            update, with the gain g = P z / F
//! ```

use std::f64::consts::TAU;

use estep_em::{Error, Result};
use estep_logspace::kernel;
use estep_logspace::simd::Scalar;
use estep_numeric::limits::require_finite;
use faer::Mat;

use super::least_squares::{Solution, Triangle};
use super::matrix::{Chunk, Dense, Sparse, at, get, pick, scale, zeros};
use crate::kalman::filter::AGREEMENT;

/// The rows between two removals of rounding that would otherwise grow.
pub(super) const TIDY_ROWS: usize = 32;
/// A variance below this share of its terms is 0.
const CANCELLED: f64 = 1e-14;
/// A quantity is known exactly if readings with no noise leave less than this share of its variance.
const DETERMINED: f64 = 1e-11;

/// One number that is seen: `value` = `loadings` · x + N(0, `variance`).
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    /// The states that it reads, with their weights.
    pub loadings: &'a [(usize, f64)],
    /// The variance of its noise.
    pub variance: f64,
    /// The number, less any known effects.
    pub value: f64,
    /// Regressors for [`Filter::products`]. They do not change the belief.
    pub regressors: &'a [f64],
}

/// The belief about some combinations of the states.
#[derive(Clone, Debug)]
pub struct Moments {
    /// Their means.
    pub means: Vec<f64>,
    /// Their covariance, without the infinite part that any which are not determined have.
    pub covariance: Mat<f64>,
    /// Whether the rows determine each. If not, it depends on the diffuse start, and its mean is
    /// one of many that fit equally well.
    pub is_determined: Vec<bool>,
}

impl Moments {
    pub(crate) fn new(count: usize) -> Self {
        let (means, is_determined) = (vec![0.0; count], vec![true; count]);
        Self { means, covariance: Mat::zeros(count, count), is_determined }
    }

    /// The variance of one, which is infinite if it is not determined.
    pub fn variance(&self, index: usize) -> f64 {
        match self.is_determined[index] {
            true => self.covariance[(index, index)].max(0.0),
            false => f64::INFINITY,
        }
    }

    /// The mean and the finite part of the variance of a weighted sum of them.
    pub fn sum(&self, terms: &[(usize, f64)]) -> (f64, f64) {
        let pairs = terms.iter().flat_map(|a| terms.iter().map(move |b| (a, b)));
        let variance: f64 = pairs.map(|(a, b)| a.1 * b.1 * self.covariance[(a.0, b.0)]).sum();
        (terms.iter().map(|&(i, weight)| weight * self.means[i]).sum(), variance.max(0.0))
    }

    /// The entries of the covariance, with each [`Self::variance`] on its diagonal.
    pub(crate) fn entries(&self) -> impl Iterator<Item = f64> {
        let side = self.means.len();
        let places = (0..side).flat_map(move |j| (0..side).map(move |i| (i, j)));
        places.map(|(i, j)| if i == j { self.variance(i) } else { self.covariance[(i, j)] })
    }
}

/// A Kalman filter with an exact diffuse start.
#[derive(Clone, Debug)]
pub struct Filter {
    /// M and P.
    pub(super) means: Dense,
    pub(super) covariance: Dense,
    /// The number of diffuse states, and the column of the data.
    pub(super) diffuse: usize,
    pub(super) last: usize,
    /// g, v and F of the latest reading.
    pub(super) gain: Vec<Chunk>,
    pub(super) innovations: Vec<Chunk>,
    pub(super) variance: f64,
    /// Of the rows v / √F.
    triangle: Triangle,
    /// Σ u² / F in the column of each regressor.
    squares: Vec<f64>,
    pub(super) readings: usize,
    /// Σ ln F
    log_variances: f64,
    steps: usize,
    /// The variance of each state that this row's readings with no noise have removed, if it has any.
    explained: Vec<f64>,
    spare: [Dense; 2],
}

impl Filter {
    /// The filter before the first reading. The `diffuse` states have infinite variance, so their
    /// finite part is arbitrary. It should be about as large as the noise.
    pub fn new(mean: &[f64], covariance: &Sparse, diffuse: &[usize], regressors: usize) -> Self {
        let (states, last) = (mean.len(), diffuse.len() + regressors);
        let spare = [Dense::zeros(states, last + 1), Dense::zeros(states, states)];
        let mut filter = Self {
            means: spare[0].clone(),
            covariance: spare[1].clone(),
            diffuse: diffuse.len(),
            last,
            gain: zeros(states),
            innovations: zeros(last + 1),
            variance: 0.0,
            triangle: Triangle::new(last + 1),
            squares: vec![0.0; last],
            readings: 0,
            log_variances: 0.0,
            steps: 0,
            explained: Vec::new(),
            spare,
        };
        for (column, &state) in diffuse.iter().enumerate() {
            *filter.means.at(state, column) = 1.0;
        }
        filter.shift(mean);
        covariance.add_to(&mut filter.covariance);
        filter
    }

    /// Moves on to the next row, by x = A x + N(0, Q).
    pub fn predict(&mut self, transition: &Sparse, noise: &Sparse) {
        advance(self, transition, noise);
        self.steps += 1;
        self.explained.clear();
        if self.steps.is_multiple_of(TIDY_ROWS) {
            self.covariance.symmetrise();
            self.means.flush();
        }
    }

    /// Adds a known vector to the state.
    pub fn shift(&mut self, intercept: &[f64]) {
        for (state, value) in intercept.iter().enumerate() {
            *self.means.at(state, self.last) += value;
        }
    }

    /// Takes in a reading of the present row. One whose value is known beforehand leaves the belief
    /// as it was: it adds nothing if it has that value, and is refused, as row 0, if not.
    pub fn observe(&mut self, reading: Reading<'_>) -> Result<()> {
        let term = |&(i, weight): &(usize, f64)| weight * weight * self.covariance.get(i, i).abs();
        let terms: f64 = reading.loadings.iter().map(term).sum();
        let mut least = CANCELLED * require_finite(terms, "the state")?;
        if reading.variance == 0.0 && !self.explained.is_empty() {
            let term = |&(i, weight): &(usize, f64)| weight * weight * self.explained[i];
            least += DETERMINED * reading.loadings.iter().map(term).sum::<f64>();
        }
        if !update(self, reading, least) {
            return if self.foresees(reading) { Ok(()) } else { Err(Error::Impossible { row: 0 }) };
        }
        if reading.variance == 0.0 {
            self.clear_determined();
        }
        Ok(())
    }

    /// Whether the predicted mean is the value of the reading, whatever the diffuse states are.
    fn foresees(&self, Reading { loadings, value, .. }: Reading<'_>) -> bool {
        let weights: f64 = loadings.iter().map(|(_, weight)| weight.abs()).sum();
        // `least` is the size that the column has at the start, which sets that of its rounding.
        let predicts = |column: usize, target: f64, least: f64| {
            let means = (0..self.means.rows).map(|i| self.means.get(i, column).abs());
            let size = target.abs() + weights * means.fold(least, f64::max);
            let terms = loadings.iter().map(|&(i, weight)| weight * self.means.get(i, column));
            (terms.sum::<f64>() - target).abs() <= AGREEMENT * size
        };
        predicts(self.last, value, 0.0)
            && (0..self.diffuse).all(|column| predicts(column, 0.0, 1.0))
    }

    /// Sets to 0 the variances that the latest reading has cancelled. What rounding leaves of them
    /// would give the next reading of those states a huge density.
    fn clear_determined(&mut self) {
        let states = self.covariance.rows;
        self.explained.resize(states, 0.0);
        for (i, explained) in self.explained.iter_mut().enumerate() {
            *explained += self.variance * get(&self.gain, i).powi(2);
            if *explained > 0.0 && self.covariance.get(i, i) <= DETERMINED * *explained {
                for j in 0..states {
                    *self.covariance.at(i, j) = 0.0;
                    *self.covariance.at(j, i) = 0.0;
                }
            }
        }
    }

    pub(super) fn solution(&self) -> Solution {
        let sizes: Vec<f64> = self.squares.iter().map(|square| square.sqrt()).collect();
        self.triangle.clone().solve(self.diffuse, &sizes)
    }

    /// The diffuse log-likelihood of the readings so far: the limit of ln p + (d / 2) ln κ, if the
    /// diffuse states have variance κ and the readings determine d combinations of them.
    pub fn log_likelihood(&self) -> f64 {
        let (solution, data) = (self.solution(), self.last - self.diffuse);
        let scales = self.readings as f64 * TAU.ln() + self.log_variances;
        -0.5 * (scales + solution.product(data, data) + solution.log_determinant())
    }

    /// The number of readings, and how many of them the diffuse states use up.
    pub fn counts(&self) -> (usize, usize) {
        (self.readings, self.solution().rank())
    }

    /// The sum of the logarithms of the innovations' variances, given the diffuse states.
    pub fn log_variances(&self) -> f64 {
        self.log_variances
    }

    /// The products aᵀΣ⁻¹b among the regressors and then the values, where Σ is the covariance of
    /// the readings. They are the normal equations of generalised least squares.
    pub fn products(&self) -> Mat<f64> {
        let (solution, size) = (self.solution(), self.last + 1 - self.diffuse);
        Mat::from_fn(size, size, |a, b| solution.product(a, b))
    }

    /// The belief about the rows of `combinations` times the present state.
    pub fn moments(&self, combinations: &Sparse) -> Moments {
        let (solution, count) = (self.solution(), combinations.rows());
        let (mut moments, mut slopes) = (Moments::new(count), Dense::zeros(count, self.last + 1));
        let mut shared = zeros(self.covariance.rows);
        for i in 0..count {
            let (terms, own) = (combinations.row(i), &mut zeros(self.last + 1));
            self.means.combine(Scalar, terms, own);
            moments.is_determined[i] = solution.standardise(own, size(terms));
            moments.means[i] = get(own, self.last);
            slopes.set_row(Scalar, i, 1.0, own);
            self.covariance.combine(Scalar, terms, &mut shared);
            for j in 0..=i {
                let start: f64 =
                    (0..self.diffuse).map(|c| slopes.get(i, c) * slopes.get(j, c)).sum();
                let covariance = pick(combinations.row(j), &shared) + start;
                (moments.covariance[(i, j)], moments.covariance[(j, i)]) = (covariance, covariance);
            }
        }
        moments
    }
}

/// The largest weight.
pub(super) fn size(terms: &[(usize, f64)]) -> f64 {
    terms.iter().fold(0.0, |largest, term| term.1.abs().max(largest))
}

kernel! {
    fn advance(simd, filter: &mut Filter, transition: &Sparse, noise: &Sparse) {
        filter.means.multiply(simd, transition, &mut filter.spare[0]);
        filter.covariance.sandwich(simd, transition, &mut filter.spare[1]);
        noise.add_to(&mut filter.covariance);
    }
}

kernel! {
    /// Does nothing unless F is above `least`.
    fn update(simd, filter: &mut Filter, reading: Reading<'_>, least: f64) -> bool {
        let Filter { means, covariance, gain, innovations, .. } = filter;
        covariance.combine(simd, reading.loadings, gain);
        let variance = pick(reading.loadings, gain).max(0.0) + reading.variance;
        if variance <= least {
            return false;
        }
        scale(simd, gain, variance.recip());

        means.combine(simd, reading.loadings, innovations);
        scale(simd, innovations, -1.0);
        for (column, &value) in (filter.diffuse..filter.last).zip(reading.regressors) {
            *at(innovations, column) += value;
            filter.squares[column] += value * value / variance;
        }
        *at(innovations, filter.last) += reading.value;

        means.add_outer(simd, 1.0, gain, innovations);
        covariance.add_outer(simd, -variance, gain, gain);
        filter.triangle.push(simd, variance.sqrt().recip(), innovations);
        filter.variance = variance;
        filter.log_variances += variance.ln();
        filter.readings += 1;
        true
    }
}
