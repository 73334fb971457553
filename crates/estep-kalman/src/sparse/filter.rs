//! The augmented Kalman filter. M has a column of state means for each diffuse state, each regressor,
//! and the data. Below, y is the observation, z its loadings, h its noise variance and u its
//! regressors, and c is any intercept of the state:
//!
//! ```text
//! M = A M + (0, 0, c)        P = A P Aᵀ + Q         predict
//! v = (0, u, y) − zᵀM        F = zᵀP z + h          innovation of the reading y = zᵀx + N(0, h)
//! M += g v                   P −= F g gᵀ            update, with the gain g = P z / F
//! ```

use std::f64::consts::TAU;

use estep_logspace::kernel;
use estep_logspace::simd::Scalar;
use estep_numeric::limits::require_finite;
use estep_numeric::{Error, Result};

use crate::Matrix;
use crate::chunks::{Chunk, Dense, Sparse, at, dot, get, pick, scale, zeros};
use crate::least_squares::{Solution, Triangle};

/// The number of rows between clean-ups, which make covariances exactly symmetric again and set means
/// that are about to underflow to 0.
pub(super) const TIDY_ROWS: usize = 32;
/// A variance below this share of its terms is 0.
const CANCELLED: f64 = 1e-14;
/// The diffuse states are well determined once no variance inflation factor of δ̂ is above this.
const MOST_INFLATED: f64 = 1e4;

/// One observed number: `value` = `loadings` · x + N(0, `variance`).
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
#[derive(Clone, Debug, Default)]
pub struct Moments {
    /// Their means.
    pub means: Vec<f64>,
    /// Their covariance. For a combination that is not determined, this is only the finite part.
    pub covariance: Matrix,
    /// Whether the rows determine each combination. One that is not determined depends on the diffuse
    /// start, and its mean is one of many that fit equally well.
    pub is_determined: Vec<bool>,
}

impl Moments {
    pub(super) fn new(count: usize) -> Self {
        let (means, is_determined) = (vec![0.0; count], vec![true; count]);
        Self { means, covariance: Matrix::zeros(count, count), is_determined }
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
    /// The QR factorisation of the regression whose rows are the standardised innovations v / √F.
    triangle: Triangle,
    /// The regression of the data's column on the others, and whether it is that of all the readings.
    solution: Solution,
    is_solved: bool,
    /// Σ u² / F in the column of each regressor.
    squares: Vec<f64>,
    pub(super) readings: usize,
    /// Σ ln F
    log_variances: f64,
    steps: usize,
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
            triangle: Triangle::default(),
            solution: Solution::default(),
            is_solved: false,
            squares: vec![0.0; last],
            readings: 0,
            log_variances: 0.0,
            steps: 0,
            spare,
        };
        for (column, &state) in diffuse.iter().enumerate() {
            *filter.means.at(state, column) = 1.0;
        }
        filter.triangle.reset(last + 1);
        mean.iter().enumerate().for_each(|(state, &value)| *filter.means.at(state, last) = value);
        covariance.add_to(&mut filter.covariance);
        filter
    }

    /// Moves on to the next row, by x = A x + N(0, Q).
    pub fn predict(&mut self, transition: &Sparse, noise: &Sparse) {
        advance(self, transition, noise);
        self.steps += 1;
        if self.steps.is_multiple_of(TIDY_ROWS) {
            self.covariance.symmetrise();
            self.means.flush();
        }
    }

    /// Takes in the reading of the present row. One whose predicted variance is 0 is refused, as
    /// row 0, and leaves the belief as it was.
    pub fn observe(&mut self, reading: Reading<'_>) -> Result<()> {
        let term = |&(i, weight): &(usize, f64)| weight * weight * self.covariance.get(i, i).abs();
        let terms: f64 = reading.loadings.iter().map(term).sum();
        let least = CANCELLED * require_finite(terms, "the state")?;
        if update(self, reading, least) { Ok(()) } else { Err(Error::Impossible { row: 0 }) }
    }

    /// Collapses to an ordinary filter, which is quicker, if the readings determine the diffuse states
    /// δ well. The estimate of δ is added into the mean, and its uncertainty into the covariance, at a
    /// cost of K³. Use this only on a filter that will not be smoothed or asked for [`Self::products`],
    /// and whose loadings do not change in magnitude from row to row.
    pub fn hand_over(&mut self) {
        let (states, count) = (self.means.rows, self.diffuse);
        if count == 0 || !self.solution().is_complete() || self.solution.inflation() > MOST_INFLATED
        {
            return;
        }
        let last = self.last - count;
        let (mut means, mut spread) =
            (Dense::zeros(states, last + 1), Matrix::zeros(states, count));
        for i in 0..states {
            self.means.combine(Scalar, &[(i, 1.0)], &mut self.innovations);
            self.solution.standardise(&mut self.innovations, 0.0);
            (0..=last).for_each(|j| *means.at(i, j) = get(&self.innovations, count + j));
            (0..count).for_each(|j| spread[(i, j)] = get(&self.innovations, j));
        }
        let added = spread.times(&spread.transposed());
        for i in 0..states {
            (0..states).for_each(|j| *self.covariance.at(i, j) += added[(i, j)]);
        }
        // The ordinary filter has no δ, so carry over the log-likelihood so far: ln det of δ's
        // precision joins Σ ln F, and the residual sum of squares becomes a single row of the new
        // triangle.
        self.log_variances += self.solution.log_determinant();
        self.innovations = zeros(last + 1);
        *at(&mut self.innovations, last) = self.solution.product(last, last).sqrt();
        self.triangle.reset(last + 1);
        self.squares.drain(..count);
        self.triangle.push(Scalar, 1.0, &self.innovations);
        (self.spare[0], self.means) = (means.clone(), means);
        (self.diffuse, self.last, self.is_solved) = (0, last, false);
    }

    pub(super) fn solution(&mut self) -> &Solution {
        if !std::mem::replace(&mut self.is_solved, true) {
            self.triangle.solve(self.diffuse, &self.squares, &mut self.solution);
        }
        &self.solution
    }

    /// The diffuse log-likelihood of the readings so far: the limit of ln p + (d / 2) ln κ, if the
    /// diffuse states have variance κ and the readings determine d combinations of them.
    pub fn log_likelihood(&mut self) -> f64 {
        let scales = self.readings as f64 * TAU.ln() + self.log_variances;
        let (data, solution) = (self.last - self.diffuse, self.solution());
        -0.5 * (scales + solution.product(data, data) + solution.log_determinant())
    }

    /// The number of readings, and the number of combinations of the diffuse states that they
    /// determine. The difference is the residual degrees of freedom.
    pub fn counts(&mut self) -> (usize, usize) {
        (self.readings, self.solution().rank())
    }

    /// The sum of the logarithms of the innovations' variances, given the diffuse states.
    pub fn log_variances(&self) -> f64 {
        self.log_variances
    }

    /// The products aᵀΣ⁻¹b among the regressors and then the values, where Σ is the covariance of
    /// the readings. They are the normal equations of generalised least squares.
    pub fn products(&mut self) -> Matrix {
        let (size, solution) = (self.last + 1 - self.diffuse, self.solution());
        Matrix::from_fn(size, size, |a, b| solution.product(a, b))
    }

    /// What the filter would predict for a reading with these `loadings`, had the earlier readings been
    /// the values of a regressor. There is a number for each regressor.
    pub fn predicted_regressors(&mut self, loadings: &[(usize, f64)]) -> Vec<f64> {
        if self.last == self.diffuse {
            return Vec::new();
        }
        let mut row = zeros(self.last + 1);
        self.means.combine(Scalar, loadings, &mut row);
        if self.diffuse > 0 {
            self.solution().standardise(&mut row, 0.0);
        }
        (self.diffuse..self.last).map(|column| get(&row, column)).collect()
    }

    /// The belief about some weighted sums of the present states.
    pub fn moments(&mut self, sums: &[&[(usize, f64)]]) -> Moments {
        if self.diffuse > 0 {
            self.solution();
        }
        let (mut moments, mut shared) = (Moments::new(sums.len()), zeros(self.covariance.rows));
        // The coefficients of each sum on the standardised errors of δ, and then its mean.
        let (mut coefficients, bands) =
            (zeros(8 * self.means.bands * sums.len()), self.means.bands);
        for (i, &terms) in sums.iter().enumerate() {
            let row = &mut coefficients[i * bands..][..bands];
            self.means.combine(Scalar, terms, row);
            moments.is_determined[i] =
                self.diffuse == 0 || self.solution.standardise(row, size(terms));
            moments.means[i] = get(row, self.last);
            (self.diffuse..=self.last).for_each(|column| *at(row, column) = 0.0);
            self.covariance.combine(Scalar, terms, &mut shared);
            for j in 0..=i {
                let [a, b] = [i, j].map(|index| &coefficients[index * bands..][..bands]);
                let covariance = pick(sums[j], &shared) + dot(Scalar, a, b);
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
    /// The measurement update at the top of this file. If F is not above `least`, it leaves M and P as
    /// they are and returns false.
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
        filter.is_solved = false;
        true
    }
}
