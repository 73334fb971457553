//! The regression of the data's innovations on those of the diffuse states and the regressors.
//!
//! It is kept as the triangle R of a QR factorisation, and its rank is judged only when it is used.
//! So a start that the first rows barely determine, such as a slow harmonic, costs no digits.

use estep_logspace::kernel;
use estep_logspace::simd::{Scalar, Simd};

use super::matrix::{Chunk, Dense, at, dot, get, zeros};

/// The rows that are folded into the triangle at once.
const BLOCK: usize = 32;
/// A column with less than this share of its length to itself depends on earlier ones.
const DEPENDENT: f64 = 1e-11;
/// A sum below this share of its terms is 0.
const CANCELLED: f64 = 1e-8;

#[derive(Clone, Debug)]
pub(super) struct Triangle {
    upper: Dense,
    pending: Dense,
    count: usize,
    spare: Vec<Chunk>,
}

impl Triangle {
    pub(super) fn new(width: usize) -> Self {
        let (upper, pending) = (Dense::zeros(width, width), Dense::zeros(BLOCK, width));
        Self { upper, pending, count: 0, spare: zeros(width) }
    }

    /// Adds the row `scale` · `values`.
    #[inline(always)]
    pub(super) fn push<S: Simd>(&mut self, simd: S, scale: f64, values: &[Chunk]) {
        self.pending.set_row(simd, self.count, scale, values);
        self.count += 1;
        if self.count == BLOCK {
            fold(self);
        }
    }

    /// The solution, with the first `unknowns` columns as δ. A column is measured by its own
    /// length, or by that in `sizes` if that is more.
    pub(super) fn solve(mut self, unknowns: usize, sizes: &[f64]) -> Solution {
        fold(&mut self);
        let width = self.upper.rows;
        for j in 0..width - 1 {
            let length = (0..=j).map(|i| self.upper.get(i, j).powi(2)).sum::<f64>().sqrt();
            let least = DEPENDENT * length.max(sizes[j]);
            for i in unknowns..j {
                let entry = self.upper.at(i, j);
                *entry = if entry.abs() > least { *entry } else { 0.0 };
            }
            if self.upper.get(j, j).abs() <= least {
                // The rest of its row belongs to the later columns.
                *self.upper.at(j, j) = 0.0;
                self.upper.combine(Scalar, &[(j, 1.0)], &mut self.spare);
                self.upper.set_row(Scalar, j, 0.0, &self.spare);
                self.pending.set_row(Scalar, 0, 1.0, &self.spare);
                self.count = 1;
                fold(&mut self);
            }
        }
        let inverse = |j| self.upper.get(j, j).recip();
        let inverses = (0..unknowns).map(inverse).map(|x| if x.is_finite() { x } else { 0.0 });
        Solution { inverses: inverses.collect(), upper: self.upper }
    }
}

kernel! {
    /// Householder reflections of each row of R with the pending rows, which zero those.
    fn fold(simd, triangle: &mut Triangle) {
        let Triangle { upper, pending, count, spare } = triangle;
        let mut column = [Chunk::default(); BLOCK / 8];
        for j in 0..upper.rows {
            for i in 0..*count {
                *at(&mut column, i) = pending.get(i, j);
            }
            let square = dot(simd, &column, &column);
            if square < f64::MIN_POSITIVE {
                continue;
            }
            let old = upper.get(j, j);
            let new = -(old * old + square).sqrt().copysign(old);
            let (head, scale) = (old - new, 1.0 / (new * (old - new)));
            pending.weigh(simd, &column, spare);
            upper.add_row_to(simd, spare, head, j);
            // Earlier columns hold only rounding, which stays out of R.
            for earlier in 0..j {
                *at(spare, earlier) = 0.0;
            }
            upper.add_to_row(simd, j, scale * head, spare);
            *upper.at(j, j) = new;
            pending.add_outer(simd, scale, &column, spare);
        }
        *count = 0;
    }
}

/// R, with a row of zeros for each column that depends on earlier ones.
#[derive(Clone, Debug)]
pub(super) struct Solution {
    upper: Dense,
    /// 1 / Rⱼⱼ for each entry of δ, or 0.
    inverses: Vec<f64>,
}

impl Solution {
    /// The number of combinations of δ that the rows determine.
    pub(super) fn rank(&self) -> usize {
        self.inverses.iter().filter(|&&inverse| inverse != 0.0).count()
    }

    /// The product of two of the columns that follow δ, once δ is regressed out of both.
    pub(super) fn product(&self, a: usize, b: usize) -> f64 {
        let first = self.inverses.len();
        let term = |i| self.upper.get(i, first + a) * self.upper.get(i, first + b);
        (first..self.upper.rows).map(term).sum()
    }

    /// The sum of the logarithms of the eigenvalues of δ's precision RᵀR that are not 0.
    pub(super) fn log_determinant(&self) -> f64 {
        let (size, rank) = (self.inverses.len(), self.rank());
        let of = |upper: &Dense, size| (0..size).map(|j| 2.0 * upper.get(j, j).abs().ln()).sum();
        if rank == size {
            return of(&self.upper, size);
        }
        if rank == 0 {
            return 0.0;
        }
        // They are those of R Rᵀ, without the rows of zeros.
        let (mut transposed, mut column) = (Triangle::new(rank), zeros(rank));
        for j in 0..size {
            for (place, i) in (0..size).filter(|&i| self.inverses[i] != 0.0).enumerate() {
                *at(&mut column, place) = self.upper.get(i, j);
            }
            transposed.push(Scalar, 1.0, &column);
        }
        fold(&mut transposed);
        of(&transposed.upper, rank)
    }

    /// The matrix by which [`Self::standardise`] multiplies.
    pub(super) fn standardiser(&self) -> Dense {
        let mut matrix = Dense::zeros(self.upper.rows, self.upper.rows);
        for j in 0..matrix.rows {
            let mut row = zeros(matrix.rows);
            *at(&mut row, j) = 1.0;
            self.standardise(&mut row, 0.0);
            matrix.set_row(Scalar, j, 1.0, &row);
        }
        matrix
    }

    /// Rewrites the columns of a quantity that is linear in δ for δ = δ̂ + R⁻¹ε. The last is then its
    /// posterior mean, and the first are its slopes on the standard normal ε.
    ///
    /// Returns whether the rows determine it. `size` is that of its slopes at the start.
    pub(super) fn standardise(&self, columns: &mut [Chunk], size: f64) -> bool {
        let mut is_determined = true;
        for (j, &inverse) in self.inverses.iter().enumerate() {
            let left = get(columns, j);
            if inverse == 0.0 {
                let terms = (0..j).map(|i| (get(columns, i) * self.upper.get(i, j)).abs());
                is_determined &= left.abs() <= CANCELLED * (terms.sum::<f64>() + 1e-6 * size);
            }
            self.upper.add_row_to(Scalar, columns, -left * inverse, j);
            *at(columns, j) = left * inverse;
        }
        is_determined
    }
}
