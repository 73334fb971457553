//! A plain matrix, so that this crate needs no linear algebra library.

use std::ops::{Index, IndexMut};

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Scalar, Simd};

/// A dense matrix, stored row after row. It is indexed by `(row, column)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    pub(crate) entries: Vec<f64>,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, entries: vec![0.0; rows * columns] }
    }

    /// The identity matrix.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j))
    }

    /// The matrix with `entry(i, j)` in row i and column j.
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let mut entries = Vec::with_capacity(rows * columns);
        for i in 0..rows {
            entries.extend((0..columns).map(|j| entry(i, j)));
        }
        Self { rows, columns, entries }
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All entries, row after row.
    #[inline]
    pub fn as_slice(&self) -> &[f64] {
        &self.entries
    }

    /// One row.
    #[inline]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.columns..][..self.columns]
    }

    /// One row, to change.
    #[inline]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.entries[i * self.columns..][..self.columns]
    }

    /// The transpose.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// The product of this matrix and `right`.
    ///
    /// # Panics
    /// If their shapes do not match.
    #[must_use]
    pub fn times(&self, right: &Self) -> Self {
        assert_eq!(self.columns, right.rows, "the shapes of a product must match");
        let mut product = Self::zeros(self.rows, right.columns);
        for i in 0..self.rows {
            add_weighted_rows(product.row_mut(i), self.row(i), &right.entries);
        }
        product
    }

    /// The rows with these numbers.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        let mut entries = Vec::with_capacity(rows.len() * self.columns);
        rows.iter().for_each(|&i| entries.extend_from_slice(self.row(i)));
        Self { rows: rows.len(), columns: self.columns, entries }
    }

    /// Adds the rows of `other` at the bottom.
    pub(crate) fn append(&mut self, other: &Self) {
        self.entries.extend_from_slice(&other.entries);
        self.rows += other.rows;
    }
}

kernel! {
    /// sum += Σᵢ weightᵢ · row i, for `rows` that are as long as `sum` and stored one after another.
    pub(crate) fn add_weighted_rows(simd, sum: &mut [f64], weights: &[f64], rows: &[f64]) {
        let done = add_in_registers::<S, 8>(simd, sum, 0, weights, rows);
        let done = add_in_registers::<S, 1>(simd, sum, done, weights, rows);
        add_in_registers::<Scalar, 1>(Scalar, sum, done, weights, rows);
    }
}

/// `add_weighted_rows` for the columns from `first` on, in blocks of `VECTORS` SIMD registers. Returns
/// the first column that is left over.
#[inline(always)]
fn add_in_registers<S: Simd, const VECTORS: usize>(
    simd: S,
    sum: &mut [f64],
    mut first: usize,
    weights: &[f64],
    rows: &[f64],
) -> usize {
    let (columns, width) = (sum.len(), VECTORS * S::F64_LANES);
    for part in sum[first..].chunks_exact_mut(width) {
        let mut sums = [Lanes::splat(simd, 0.0); VECTORS];
        for (&weight, row) in weights.iter().zip(rows.chunks_exact(columns)) {
            let row = &row[first..][..width];
            for index in 0..VECTORS {
                sums[index] = Lanes::load(simd, row, index).mul_add(weight, sums[index]);
            }
        }
        for index in 0..VECTORS {
            (sums[index] + Lanes::load(simd, part, index)).store(part, index);
        }
        first += width;
    }
    first
}

impl<const ROWS: usize, const COLUMNS: usize> From<[[f64; COLUMNS]; ROWS]> for Matrix {
    fn from(rows: [[f64; COLUMNS]; ROWS]) -> Self {
        Self { rows: ROWS, columns: COLUMNS, entries: rows.as_flattened().to_vec() }
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;
    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.row(i)[j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.row_mut(i)[j]
    }
}
