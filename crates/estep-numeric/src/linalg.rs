//! The few dense factorisations that models share, compiled once and never threaded.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Col, Mat, MatRef, Par};

pub use crate::slices::dot;
use crate::{Error, Result};

/// The product a b.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// The product a aᵀ, exactly symmetric.
pub fn outer_square(a: MatRef<'_, f64>) -> Mat<f64> {
    let square = product(a, a.transpose());
    Mat::from_fn(a.nrows(), a.nrows(), |i, j| square[(i.max(j), i.min(j))])
}

/// The lower-triangular L with L Lᵀ = a, or `None` if a is singular to working precision.
/// Only the lower triangle of a is read.
pub fn cholesky(a: MatRef<'_, f64>) -> Option<Mat<f64>> {
    let n = a.nrows();
    let mut l = a.to_owned();
    let mut buffer =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(l.as_mut(), Default::default(), Par::Seq, stack, Default::default()).ok()?;
    for j in 0..n {
        l.col_as_slice_mut(j)[..j].fill(0.0);
    }
    let significant =
        |i| l[(i, i)].is_finite() && l[(i, i)].powi(2) > 16.0 * f64::EPSILON * a[(i, i)];
    (0..n).all(significant).then_some(l)
}

/// The inverse of a lower-triangular matrix.
pub fn invert_lower(l: MatRef<'_, f64>) -> Mat<f64> {
    let mut inverse = Mat::zeros(l.nrows(), l.nrows());
    invert_lower_triangular(inverse.as_mut(), l, Par::Seq);
    inverse
}

/// The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors in columns.
/// Only the lower triangle is read.
pub fn symmetric_eigen(a: MatRef<'_, f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let n = a.nrows();
    // From n = 128 faer divides and conquers, with tolerances that suit entries near 1 only.
    // Dividing by a power of two rounds nothing.
    let lower = (0..n).flat_map(|j| (j..n).map(move |i| a[(i, j)].abs()));
    let largest = lower.fold(f64::MIN_POSITIVE, f64::max);
    let scale = f64::from_bits(largest.to_bits() >> 52 << 52);
    let scaled = Mat::from_fn(n, n, |i, j| a[(i.max(j), i.min(j))] / scale);
    let (mut values, mut vectors) = (Col::<f64>::zeros(n), Mat::zeros(n, n));
    let scratch =
        self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let (diagonal, stack) = (values.as_diagonal_mut(), MemStack::new(&mut buffer));
    let a = scaled.as_ref();
    self_adjoint_evd(a, diagonal, Some(vectors.as_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| Error::Overflow("an eigenvalue".into()))?;
    Ok((values.iter().map(|value| value * scale).collect(), vectors))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eigenpairs_are_accurate_at_any_scale() {
        let n = 130;
        let root = Mat::from_fn(n, n, |i, j| ((i * n + j).pow(2) as f64).sin());
        let unit = outer_square(root.as_ref());
        for scale in [1e-200, 1e-16, 1.0, 1e200] {
            let a = Mat::from_fn(n, n, |i, j| unit[(i, j)] * scale);
            let (values, vectors) = symmetric_eigen(a.as_ref()).unwrap();
            let stretched = Mat::from_fn(n, n, |i, j| vectors[(i, j)] * (values[j] / scale));
            let error = (product(unit.as_ref(), vectors.as_ref()) - stretched).norm_max();
            assert!(error < 1e-13 * values[n - 1] / scale, "{error} at a scale of {scale}");
        }
        assert_eq!(symmetric_eigen(Mat::zeros(2, 2).as_ref()).unwrap().0, [0.0; 2]);
    }
}
