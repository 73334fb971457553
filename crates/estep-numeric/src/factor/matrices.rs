//! The methods of [`Factor`] that take or return faer matrices.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatRef, Par};

use super::Factor;
use crate::linalg::{invert_lower, product};

impl Factor {
    /// Factors a covariance, and takes as 0 what rounding alone could leave of a variance.
    pub fn new(covariance: MatRef<'_, f64>) -> Self {
        Self::with_tolerance(covariance, Self::rounding(covariance.nrows()))
    }

    /// Takes a variable as determined once less than `tolerance` of its variance is left.
    pub fn with_tolerance(covariance: MatRef<'_, f64>, tolerance: f64) -> Self {
        let size = covariance.nrows();
        let mut factor = Self { order: (0..size).collect(), ..Self::default() };
        factor.eliminate(|i, j| covariance[(i, j)], size, 0, tolerance);
        factor
    }

    /// L, of size variables × rank.
    #[inline]
    pub fn root(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.columns, self.order.len(), self.rank)
    }

    /// The pivots' rows of L, which form a lower triangle.
    pub fn triangle(&self) -> Mat<f64> {
        let root = self.root();
        Mat::from_fn(self.rank, self.rank, |i, j| root[(self.order[i], j)])
    }

    /// W, of size rank × variables, with W Σ Wᵀ = I.
    pub fn whitener(&self) -> Mat<f64> {
        let mut whitener = Mat::zeros(self.rank, self.order.len());
        for (&pivot, column) in
            self.pivots().iter().zip(invert_lower(self.triangle().as_ref()).col_iter())
        {
            whitener.col_mut(pivot).copy_from(column);
        }
        whitener
    }

    /// Given the pivots' rows of a matrix whose columns lie in the range of Σ, all its rows.
    pub fn extend(&self, pivot_rows: MatRef<'_, f64>) -> Mat<f64> {
        let mut rows = Mat::zeros(self.order.len(), pivot_rows.ncols());
        if !self.others().is_empty() {
            let mut weights = pivot_rows.to_owned();
            solve_lower_triangular_in_place(self.triangle().as_ref(), weights.as_mut(), Par::Seq);
            rows = product(self.root(), weights.as_ref());
        }
        for (from, &to) in self.pivots().iter().enumerate() {
            rows.row_mut(to).copy_from(pivot_rows.row(from));
        }
        rows
    }

    /// The solution of Σ x = b that is zero outside the pivots.
    pub fn solve(&self, b: MatRef<'_, f64>) -> Mat<f64> {
        let triangle = self.triangle();
        let mut reduced = Mat::from_fn(self.rank, b.ncols(), |i, j| b[(self.order[i], j)]);
        solve_lower_triangular_in_place(triangle.as_ref(), reduced.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(triangle.transpose(), reduced.as_mut(), Par::Seq);
        let mut x = Mat::zeros(b.nrows(), b.ncols());
        for (from, &to) in self.pivots().iter().enumerate() {
            x.row_mut(to).copy_from(reduced.row(from));
        }
        x
    }
}
