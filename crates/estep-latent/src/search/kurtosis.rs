//! The directions in which rows fall into groups, whatever the scales and correlations of the columns.
//!
//! For whitened rows z in D columns, the kurtosis matrix `E[|z|² z zᵀ]` is (D + 2) I if the rows are
//! normal. Clusters of similar size lower its eigenvalues along the directions that separate them, even if
//! those have little variance (Peña, Prieto and Viladomat, 2010). So k-means along those directions finds
//! flat, parallel clusters.

use estep_family::faer::Mat;
use estep_family::{Data, Prior};
use estep_numeric::linalg::{cholesky, invert_lower, outer_square, product, symmetric_eigen};

/// The coordinates of each row in turn along those directions, and the weight of each in a squared
/// distance. There are none if too few rows estimate fourth moments, or no direction has groups.
pub(super) fn projected(data: Data<'_>, prior: &Prior) -> Option<(Vec<f64>, Vec<f64>)> {
    let (rows, columns) = (data.rows(), data.columns());
    if columns < 2 || rows < columns * columns {
        return None;
    }
    let centred = Mat::from_fn(columns, rows, |j, row| {
        let deviation = data.row(row)[j] - prior.columns()[j].mean;
        if deviation.is_nan() { 0.0 } else { deviation }
    });
    // The mean of f(row) z zᵀ over the columns z of a matrix.
    let mean_square = |points: &Mat<f64>, f: &dyn Fn(usize) -> f64| {
        let root = |row: usize| (f(row) * data.weight(row) / data.observations()).sqrt();
        let roots: Vec<f64> = (0..rows).map(root).collect();
        outer_square(Mat::from_fn(columns, rows, |j, row| points[(j, row)] * roots[row]).as_ref())
    };
    let whitener = invert_lower(cholesky(mean_square(&centred, &|_| 1.0).as_ref())?.as_ref());
    let white = product(whitener.as_ref(), centred.as_ref());
    let kurtosis = mean_square(&white, &|row| white.col(row).squared_norm_l2());
    let (values, vectors) = symmetric_eigen(kurtosis.as_ref()).ok()?;

    let shortfall = |axis: usize| (columns + 2) as f64 - values[axis];
    let axes: Vec<usize> = (0..columns).filter(|&axis| shortfall(axis) > 0.0).collect();
    let basis = Mat::from_fn(axes.len(), columns, |axis, j| vectors[(j, axes[axis])]);
    let points = product(basis.as_ref(), white.as_ref());
    let points = points.col_iter().flat_map(|point| point.iter().copied()).collect();
    // The high power keeps directions whose shortfall is only noise from hiding the others.
    let weights: Vec<f64> = axes.iter().map(|&axis| shortfall(axis).powi(4)).collect();
    (!weights.is_empty()).then_some((points, weights))
}
