//! Orthogonal axes that are found by Jacobi's rotations of one pair at a time.
//!
//! Unlike a reduction to tridiagonal form, Jacobi rotations find small eigenvalues to high relative
//! accuracy when columns come in very different units (Demmel and Veselić). They can also diagonalise
//! several matrices jointly.

use faer::{Mat, MatRef};

use crate::linalg::{product, symmetric_eigen};

/// Rotations are several times slower than [`symmetric_eigen`] from this size on.
const LARGE: usize = 12;
/// The largest ratio between diagonal entries at which `symmetric_eigen` still finds small eigenvalues
/// accurately enough.
const GRADED: f64 = 1e13;

/// Axes D, and some symmetric matrices in that basis: Tₖ = Dᵀ Sₖ D.
#[derive(Clone, Debug)]
pub struct Frame {
    side: usize,
    count: usize,
    /// Column after column.
    axes: Vec<f64>,
    /// The Tₖ, column after column. Entry (i, j) of all `count` matrices is stored contiguously, so that
    /// one loop rotates them all.
    cells: Vec<f64>,
}

impl Frame {
    /// From orthonormal columns D and the Sₖ.
    pub fn new(axes: MatRef<'_, f64>, matrices: &[Mat<f64>]) -> Self {
        let seen =
            |matrix: &Mat<f64>| product(axes.transpose(), product(matrix.as_ref(), axes).as_ref());
        Self::of(axes.to_owned(), &Vec::from_iter(matrices.iter().map(seen)))
    }

    fn of(axes: Mat<f64>, matrices: &[Mat<f64>]) -> Self {
        let (side, count) = (axes.nrows(), matrices.len());
        let mut cells = vec![0.0; side * side * count];
        for (k, matrix) in matrices.iter().enumerate() {
            let entries = (0..side).flat_map(|j| matrix.col_as_slice(j));
            cells[k..].iter_mut().step_by(count).zip(entries).for_each(|(cell, x)| *cell = *x);
        }
        let axes = (0..side).flat_map(|j| axes.col_as_slice(j)).copied().collect();
        Self { side, count, axes, cells }
    }

    /// D
    pub fn axes(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.axes, self.side, self.side)
    }

    /// The diagonal of each Tₖ.
    pub fn spreads(&self) -> Vec<Vec<f64>> {
        (0..self.count).map(|k| (0..self.side).map(|j| self.cell(j, j)[k]).collect()).collect()
    }

    /// One Jacobi sweep: rotates each pair of axes by the angle that minimises Σₖ Σⱼ `weights[k][j]`
    /// (Tₖ)ⱼⱼ.
    pub fn sweep(&mut self, weights: &[Vec<f64>]) {
        for (i, j) in pairs(self.side) {
            // A rotation leaves (Tₖ)ᵢᵢ + (Tₖ)ⱼⱼ unchanged. So the best axis i is the eigenvector with the
            // smaller eigenvalue of the 2 × 2 block (i, j) of Σₖ (wₖᵢ − wₖⱼ) Tₖ, where w is `weights`.
            let (first, second, between) = (self.cell(i, i), self.cell(j, j), self.cell(i, j));
            let (mut gap, mut off) = (0.0, 0.0);
            for (k, weights) in weights.iter().enumerate() {
                gap += (weights[i] - weights[j]) * (second[k] - first[k]);
                off += (weights[i] - weights[j]) * between[k];
            }
            if off.abs() > 0.0 {
                let [cos, sin] = angle(gap, off);
                self.turn(i, j, if gap < 0.0 { [-sin, cos] } else { [cos, sin] });
            }
        }
    }

    #[inline]
    fn cell(&self, i: usize, j: usize) -> &[f64] {
        &self.cells[(j * self.side + i) * self.count..][..self.count]
    }

    fn turn(&mut self, i: usize, j: usize, turn: [f64; 2]) {
        let column = self.side * self.count;
        rotate(&mut self.axes, [i, j], self.side, turn);
        rotate(&mut self.cells, [i, j], column, turn);
        for cells in self.cells.chunks_exact_mut(column) {
            rotate(cells, [i, j], self.count, turn);
        }
    }
}

/// Applies a Givens rotation to chunks i and j of `values`. Each chunk has this `length`, and i is below j.
#[inline(always)]
fn rotate(values: &mut [f64], [i, j]: [usize; 2], length: usize, [cos, sin]: [f64; 2]) {
    let (first, second) = values.split_at_mut(j * length);
    for (a, b) in first[i * length..].iter_mut().zip(&mut second[..length]) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}

/// The eigenvalues of a positive semi-definite matrix in ascending order, and its eigenvectors.
pub fn principal_axes(matrix: MatRef<'_, f64>) -> (Vec<f64>, Mat<f64>) {
    let (n, diagonal) = (matrix.nrows(), matrix.diagonal().column_vector());
    let is_even = n >= LARGE && diagonal.max() < diagonal.min().map(|least| GRADED * least);
    is_even.then(|| symmetric_eigen(matrix).ok()).flatten().unwrap_or_else(|| jacobi(matrix))
}

/// The eigenvectors that some matrices share, as those of a weighted sum of them. The weights are irrational,
/// so that matrices such as diag(1, 2) and diag(2, 1) do not add up to one with equal eigenvalues.
pub fn common_axes(matrices: &[Mat<f64>]) -> Mat<f64> {
    let term = |(k, matrix): (usize, &Mat<f64>)| {
        matrix * (((k + 2) as f64).sqrt() / matrix.diagonal().column_vector().sum())
    };
    let sum = matrices.iter().enumerate().map(term).reduce(|sum, term| sum + term);
    principal_axes(sum.unwrap_or_else(Mat::new).as_ref()).1
}

fn pairs(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).flat_map(move |i| (i + 1..n).map(move |j| (i, j)))
}

/// The cosine and sine of the smallest rotation that zeroes the off-diagonal entry `off` of a symmetric 2 ×
/// 2 matrix whose second diagonal entry exceeds the first by `gap`.
fn angle(gap: f64, off: f64) -> [f64; 2] {
    let ratio = (0.5 * gap / off).clamp(-1e150, 1e150);
    let tan = -ratio.signum() / (ratio.abs() + (1.0 + ratio * ratio).sqrt());
    let cos = (1.0 + tan * tan).sqrt().recip();
    [cos, tan * cos]
}

/// Eigenvalues in ascending order, and eigenvectors, by the cyclic Jacobi method. It sweeps over all pairs
/// until every off-diagonal entry is negligible relative to its two diagonal entries.
fn jacobi(matrix: MatRef<'_, f64>) -> (Vec<f64>, Mat<f64>) {
    let n = matrix.nrows();
    let mut frame = Frame::of(Mat::identity(n, n), &[matrix.to_owned()]);
    for _ in 0..30 {
        let mut has_turned = false;
        for (i, j) in pairs(n) {
            let [first, second, off] = [(i, i), (j, j), (i, j)].map(|(i, j)| frame.cell(i, j)[0]);
            if off.abs() > 1e-14 * first.abs().sqrt() * second.abs().sqrt() {
                frame.turn(i, j, angle(second - first, off));
                (frame.cells[i * n + j], frame.cells[j * n + i], has_turned) = (0.0, 0.0, true);
            }
        }
        if !has_turned {
            break;
        }
    }
    let (values, mut order) = (frame.spreads().concat(), Vec::from_iter(0..n));
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let vectors = Mat::from_fn(n, n, |i, j| frame.axes[order[j] * n + i]);
    (order.iter().map(|&j| values[j]).collect(), vectors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::cholesky;

    #[test]
    fn small_eigenvalues_keep_their_digits_in_any_units() {
        for (n, units) in [(5, [1e-8, 1e9, 1.0]), (14, [1e-8, 1e9, 1.0]), (14, [1.0, 3.0, 9.0])] {
            let entry = |i: usize, j: usize| {
                0.6f64.powi(i.abs_diff(j) as i32) * units[i % 3] * units[j % 3]
            };
            let matrix = Mat::from_fn(n, n, entry);
            let (values, axes) = principal_axes(matrix.as_ref());
            let factor = cholesky(matrix.as_ref()).unwrap();
            let excess: f64 = (0..n).map(|j| (values[j] / factor[(j, j)].powi(2)).ln()).sum();
            assert!(
                values.is_sorted() && excess.abs() < 1e-11,
                "the determinant is off by {excess}"
            );
            for (i, j) in pairs(n) {
                let found: f64 = (0..n).map(|m| axes[(i, m)] * values[m] * axes[(j, m)]).sum();
                assert!((found - entry(i, j)).abs() < 1e-11 * units[i % 3] * units[j % 3]);
            }
        }
    }
}
