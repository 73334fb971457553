//! The least-squares regression of the data's standardised innovations on those of the diffuse initial
//! states δ and of any regressors, as the augmented Kalman filter needs it.
//!
//! The regression is kept as the upper-triangular R of a QR factorisation, not as normal equations, and
//! its rank is judged only when it is solved. So no precision is lost if the first observations barely
//! determine δ, as with a slow harmonic. In this file R is that triangle, not the observation noise.

use estep_logspace::kernel;
use estep_logspace::simd::{MAX_LANES as LANES, Scalar, Simd};

use crate::chunks::{Chunk, ZERO, add, at, get, zeros};

/// The rows that are folded into the triangle at once.
const BLOCK: usize = 32;
/// A column counts as collinear with earlier ones if its residual on them is below this share of its
/// norm.
const DEPENDENT: f64 = 1e-11;
/// A residual below this share of the column's norm is rounding error, and is not even stored in R.
const ROUNDING: f64 = 1e-15;
/// A sum below this share of its terms is 0.
const CANCELLED: f64 = 1e-8;

/// R, and the rows that are still to be folded into it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triangle {
    width: usize,
    /// The chunks in a row.
    bands: usize,
    /// Row after row.
    upper: Vec<Chunk>,
    pending: Vec<Chunk>,
    /// The squared length of each column.
    squares: Vec<Chunk>,
}

impl Triangle {
    /// Makes this the triangle of no rows, with `width` columns.
    pub(crate) fn reset(&mut self, width: usize) {
        (self.width, self.bands) = (width, width.div_ceil(LANES));
        for (chunks, rows) in
            [(&mut self.upper, width), (&mut self.squares, 1), (&mut self.pending, 0)]
        {
            chunks.clear();
            chunks.resize(rows * self.bands, ZERO);
        }
        self.pending.reserve(BLOCK * self.bands);
    }

    #[inline(always)]
    fn row(&self, i: usize) -> &[Chunk] {
        &self.upper[i * self.bands..][..self.bands]
    }

    fn row_mut(&mut self, i: usize) -> &mut [Chunk] {
        &mut self.upper[i * self.bands..][..self.bands]
    }

    /// Adds the row `scale` · `values`.
    #[inline(always)]
    pub(crate) fn push<S: Simd>(&mut self, simd: S, scale: f64, values: &[Chunk]) {
        for band in 0..self.bands {
            let chunk = ZERO.plus(simd, scale, values[band]);
            self.squares[band] = self.squares[band].plus_square(simd, chunk);
            self.pending.push(chunk);
        }
        if self.pending.len() == BLOCK * self.bands {
            fold(self, 0);
        }
    }

    /// Writes the `solution` for the rows so far, reusing its storage. The first `unknowns` columns are
    /// those of δ, and the last is the data's. Column j is dropped as collinear if |Rⱼⱼ| is at most
    /// `DEPENDENT` times its norm, or times the root of `least_squares[j]` if that is larger.
    pub(crate) fn solve(
        &mut self,
        unknowns: usize,
        least_squares: &[f64],
        solution: &mut Solution,
    ) {
        fold(self, 0);
        let Solution { triangle, inverses } = solution;
        (triangle.width, triangle.bands) = (self.width, self.bands);
        triangle.upper.clone_from(&self.upper);
        triangle.squares.clone_from(&self.squares);
        inverses.clear();
        for j in 0..self.width - 1 {
            let square = get(&self.squares, j).max(least_squares.get(j).map_or(0.0, |x| *x));
            let least = DEPENDENT * square.sqrt();
            for i in unknowns..j {
                let entry = at(triangle.row_mut(i), j);
                *entry = if entry.abs() > least { *entry } else { 0.0 };
            }
            let pivot = get(triangle.row(j), j);
            if pivot != 0.0 && pivot.abs() <= least {
                // The rest of its row belongs to the later columns.
                *at(triangle.row_mut(j), j) = 0.0;
                let row = &mut triangle.upper[j * self.bands..][..self.bands];
                triangle.pending.extend_from_slice(row);
                row.fill(ZERO);
                fold(triangle, j + 1);
            }
            inverses.extend(
                (j < unknowns).then(|| if pivot.abs() > least { 1.0 / pivot } else { 0.0 }),
            );
        }
    }
}

kernel! {
    /// Updates the QR factorisation with the pending rows. For each column j, one Householder
    /// reflection of row j of R and the pending rows zeroes column j of the pending rows. Their columns
    /// before `first` must be zero already.
    fn fold(simd, triangle: &mut Triangle, first: usize) {
        let Triangle { width, bands, upper, pending, squares } = triangle;
        let (bands, mut column) = (*bands, [0.0; BLOCK]);
        let column = &mut column[..pending.len() / bands];
        for j in first..*width {
            let mut square = 0.0;
            for (i, entry) in column.iter_mut().enumerate() {
                *entry = pending[i * bands + j / LANES].0[j % LANES];
                square += *entry * *entry;
            }
            let row = &mut upper[j * bands..][..bands];
            let old = get(row, j);
            let is_rounding = old == 0.0 && j + 1 < *width && square < ROUNDING * ROUNDING * get(squares, j);
            if square < f64::MIN_POSITIVE || is_rounding {
                continue;
            }
            let new = -(old * old + square).sqrt().copysign(old);
            let (head, scale) = (old - new, 1.0 / (new * (old - new)));
            for band in j / LANES..bands {
                let mut sum = ZERO.plus(simd, head, row[band]);
                for (i, &entry) in column.iter().enumerate() {
                    sum = sum.plus(simd, entry, pending[i * bands + band]);
                }
                row[band] = row[band].plus(simd, scale * head, sum);
                for (i, &entry) in column.iter().enumerate() {
                    pending[i * bands + band] = pending[i * bands + band].plus(simd, scale * entry, sum);
                }
            }
            // Earlier columns hold only rounding, which stays out of R.
            row[j / LANES].0[..j % LANES].fill(0.0);
            *at(row, j) = new;
        }
        pending.clear();
    }
}

/// R, with a row of zeros for each column that depends on earlier ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Solution {
    triangle: Triangle,
    /// 1 / Rⱼⱼ for each entry of δ, or 0.
    inverses: Vec<f64>,
}

impl Solution {
    /// The number of combinations of δ that the rows determine.
    pub(crate) fn rank(&self) -> usize {
        self.inverses.iter().filter(|&&inverse| inverse != 0.0).count()
    }

    /// Whether the rows determine all of δ.
    pub(crate) fn is_complete(&self) -> bool {
        !self.inverses.contains(&0.0)
    }

    /// The largest variance inflation factor among the entries of δ: the variance of an entry's
    /// estimate, over that which it would have if the others were known.
    pub(crate) fn inflation(&self) -> f64 {
        let (count, mut row) = (self.inverses.len(), zeros(self.triangle.width));
        let of_entry = |i: usize| {
            row.fill(ZERO);
            *at(&mut row, i) = 1.0;
            self.standardise(&mut row, 0.0);
            get(&self.triangle.squares, i) * (i..count).map(|j| get(&row, j).powi(2)).sum::<f64>()
        };
        (0..count).map(of_entry).fold(0.0, f64::max)
    }

    /// Row `i` of R, for an entry of δ, and 1 / Rᵢᵢ or 0.
    #[inline]
    pub(crate) fn row(&self, i: usize) -> (&[Chunk], f64) {
        (self.triangle.row(i), self.inverses[i])
    }

    /// The product of two of the columns that follow δ, once δ is regressed out of both.
    pub(crate) fn product(&self, a: usize, b: usize) -> f64 {
        let first = self.inverses.len();
        let rows = (first..self.triangle.width).map(|i| self.triangle.row(i));
        rows.map(|row| get(row, first + a) * get(row, first + b)).sum()
    }

    /// The sum of the logarithms of the eigenvalues of δ's precision RᵀR that are not 0.
    pub(crate) fn log_determinant(&self) -> f64 {
        let (size, rank) = (self.inverses.len(), self.rank());
        let of = |triangle: &Triangle, size| {
            (0..size).map(|j| 2.0 * get(triangle.row(j), j).abs().ln()).sum()
        };
        if rank == size || rank == 0 {
            return of(&self.triangle, rank);
        }
        // The non-zero eigenvalues of RᵀR are those of R Rᵀ, once R's rows of zeros are dropped. In
        // reverse order, the columns of R that have a pivot form a triangle already, and only the
        // others need folding in.
        let kept: Vec<usize> = (0..size).rev().filter(|&i| self.inverses[i] != 0.0).collect();
        let (mut transposed, mut column) = (Triangle::default(), zeros(rank));
        transposed.reset(rank);
        let copy_column = |j: usize, out: &mut [Chunk]| {
            for (place, &i) in kept.iter().enumerate() {
                *at(out, place) = get(self.triangle.row(i), j);
            }
        };
        kept.iter().enumerate().for_each(|(place, &j)| copy_column(j, transposed.row_mut(place)));
        for j in (0..size).filter(|&j| self.inverses[j] == 0.0) {
            copy_column(j, &mut column);
            transposed.push(Scalar, 1.0, &column);
        }
        fold(&mut transposed, 0);
        of(&transposed, rank)
    }

    /// Takes the coefficients (c, m) of a quantity cᵀδ + m, and substitutes δ = δ̂ + R⁻¹ε with ε
    /// standard normal. In place, m becomes the posterior mean cᵀδ̂ + m, and c becomes R⁻ᵀc, whose
    /// squared norm is the posterior variance.
    ///
    /// Returns whether the quantity is estimable from the rows so far. `size` is the magnitude that c
    /// had at the first row, which sets the tolerance for rounding.
    pub(crate) fn standardise(&self, coefficients: &mut [Chunk], size: f64) -> bool {
        substitute(self, coefficients, size)
    }
}

kernel! {
    /// The forward substitution behind `Solution::standardise`.
    fn substitute(simd, solution: &Solution, coefficients: &mut [Chunk], size: f64) -> bool {
        let (triangle, mut is_determined) = (&solution.triangle, true);
        for (j, &inverse) in solution.inverses.iter().enumerate() {
            let left = get(coefficients, j);
            if left == 0.0 {
                continue;
            }
            if inverse != 0.0 {
                add(simd, &mut coefficients[j / LANES..], -left * inverse, &triangle.row(j)[j / LANES..]);
            } else if is_determined {
                let terms = (0..j).map(|i| (get(coefficients, i) * get(triangle.row(i), j)).abs());
                is_determined = left.abs() <= CANCELLED * (terms.sum::<f64>() + 1e-6 * size);
            }
            *at(coefficients, j) = left * inverse;
        }
        is_determined
    }
}
