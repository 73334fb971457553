//! The prior on a covariance Σ: flat where Σ ⪰ F = diag(floors), and falling steeply below.
//!
//! With νᵢ the eigenvalues of Σ⁻¹F and N the total number of observations, the log prior density is −(N/2)
//! Σᵢ ln max(1, νᵢ). No component has more than N observations, so going below the floor never raises the
//! posterior, and the M-step is [`raise`]. A sample covariance that is above the floor is left as it is,
//! and so is exactly the maximum-likelihood estimate.

use faer::{Mat, MatRef};

use crate::linalg::{cholesky, invert_lower, outer_square, product, symmetric_eigen};
use crate::{Error, Result};

/// How far from 1 rounding may leave the ν of a direction that was raised to the floor.
const SLACK: f64 = 1e-5;

/// A variance below this share of the diagonal, times the number of columns, is lost in the rounding
/// of a covariance's entries.
const CONDITIONING: f64 = 1e-13;
/// The rounding error, in nats per row, of the log-likelihood of a covariance at the `CONDITIONING` limit.
const BLUR: f64 = 0.05;

/// The `floors`, raised where they would be lost in the rounding of `covariance`.
pub fn resolvable(covariance: MatRef<'_, f64>, floors: &[f64]) -> Vec<f64> {
    let share = CONDITIONING * floors.len() as f64;
    floors.iter().enumerate().map(|(i, floor)| floor.max(share * covariance[(i, i)])).collect()
}

/// The columns of some `rows` that are, to working precision, a constant plus a linear function of
/// earlier columns.
pub fn dependent_columns(rows: MatRef<'_, f64>) -> Vec<usize> {
    let (n, columns) = rows.shape();
    let means: Vec<f64> = rows.col_iter().map(|x| x.iter().sum::<f64>() / n as f64).collect();
    let mut scatter =
        outer_square(Mat::from_fn(columns, n, |j, i| rows[(i, j)] - means[j]).as_ref());
    let least: Vec<f64> = resolvable(scatter.as_ref(), &vec![0.0; columns]);
    // Gaussian elimination on the scatter matrix. The pivot is a column's residual sum of squares given the
    // earlier columns. If it is within rounding error of 0, the column is dependent and is skipped.
    let mut dependent = Vec::new();
    for j in 0..columns {
        let pivot = scatter.col_as_slice(j).to_vec();
        if pivot[j] <= 10.0 * least[j] {
            dependent.push(j);
            continue;
        }
        for later in j + 1..columns {
            let (slope, rest) =
                (pivot[later] / pivot[j], &mut scatter.col_as_slice_mut(later)[later..]);
            rest.iter_mut().zip(&pivot[later..]).for_each(|(entry, x)| *entry -= slope * x);
        }
    }
    dependent
}

/// [`raise`] as an M-step from the covariance `old`.
///
/// If the result rests on the floor of [`resolvable`], that floor changes from one update to the next,
/// and the likelihood has few correct digits. Then `old` is kept unless it is clearly worse, so that no
/// update lowers the objective.
pub fn raise_from(
    old: MatRef<'_, f64>,
    sample: MatRef<'_, f64>,
    floors: &[f64],
) -> Result<Mat<f64>> {
    let new = raise(sample, floors)?;
    if new == sample {
        return Ok(new);
    }
    let whitener = |covariance| cholesky(covariance).map(|factor| invert_lower(factor.as_ref()));
    let (Some(before), Some(after)) = (whitener(old), whitener(new.as_ref())) else {
        return Ok(new);
    };
    // −E ln p(row), up to a constant: (ln det Σ + tr Σ⁻¹S) / 2
    let loss = |w: &Mat<f64>| {
        let whitened = product(product(w.as_ref(), sample).as_ref(), w.transpose());
        (0..floors.len()).map(|i| 0.5 * whitened[(i, i)] - w[(i, i)].ln()).sum::<f64>()
    };
    let stays = total_ratio(after.as_ref(), &resolvable(sample, &vec![0.0; floors.len()])) > 0.01
        && loss(&before) - log_prior(before.as_ref(), floors, 1.0) < loss(&after) + BLUR;
    Ok(if stays { old.to_owned() } else { new })
}

/// The maximum-likelihood covariance subject to Σ ⪰ F = diag(floors), given the sample covariance S.
pub fn raise(sample: MatRef<'_, f64>, floors: &[f64]) -> Result<Mat<f64>> {
    let n = floors.len();
    let mut floors = resolvable(sample, floors);
    let shifted = |by: f64, floors: &[f64]| {
        let entry = |i, j| sample[(i, j)] + if i == j { by * floors[i] } else { 0.0 };
        cholesky(Mat::from_fn(n, n, entry).as_ref())
    };
    if shifted(-1.0, &floors).is_some() {
        return Ok(sample.to_owned());
    }
    // A sample covariance is indefinite only through rounding error. The floors are then smaller than
    // that error, so raise them until they exceed it.
    while shifted(0.5, &floors).is_none() && floors.iter().all(|floor| floor.is_normal()) {
        floors.iter_mut().for_each(|floor| *floor *= 4.0);
    }
    // Diagonalise S and F together. In the basis where S + F = I, F is diag(r) and S is diag(1 − r), with r
    // the `ratios`. The solution is diag(max(r, 1 − r)), which is S plus diag(max(2r − 1, 0)).
    let factor = shifted(1.0, &floors).ok_or_else(|| Error::Overflow("a covariance".into()))?;
    let (ratios, vectors) =
        symmetric_eigen(whitened(invert_lower(factor.as_ref()).as_ref(), &floors).as_ref())?;
    let lift = Mat::from_fn(n, n, |i, j| vectors[(i, j)] * (2.0 * ratios[j] - 1.0).max(0.0).sqrt());
    Ok(outer_square(product(factor.as_ref(), lift.as_ref()).as_ref()) + sample)
}

/// W F Wᵀ, whose eigenvalues are the ν of the covariance with WᵀW = Σ⁻¹.
pub fn whitened(whitener: MatRef<'_, f64>, floors: &[f64]) -> Mat<f64> {
    let n = floors.len();
    let roots: Vec<f64> = floors.iter().map(|floor| floor.sqrt()).collect();
    outer_square(Mat::from_fn(n, n, |i, j| whitener[(i, j)] * roots[j]).as_ref())
}

/// Σᵢ νᵢ = tr Σ⁻¹F, for the covariance Σ with WᵀW = Σ⁻¹. A trace below 1 implies that Σ is above the floor.
pub fn total_ratio(whitener: MatRef<'_, f64>, floors: &[f64]) -> f64 {
    floors
        .iter()
        .zip(whitener.col_iter())
        .map(|(floor, column)| column.iter().map(|w| w * floor * w).sum::<f64>())
        .sum()
}

/// The log prior of the covariance with WᵀW = Σ⁻¹.
pub fn log_prior(whitener: MatRef<'_, f64>, floors: &[f64], observations: f64) -> f64 {
    if total_ratio(whitener, floors) <= 1.0 {
        return 0.0;
    }
    let eigen = symmetric_eigen(whitened(whitener, floors).as_ref());
    eigen.map_or(f64::NEG_INFINITY, |(ratios, _)| {
        ratios.into_iter().map(|ratio| log_prior_of_ratio(ratio, observations)).sum()
    })
}

/// The log prior of one direction, in which ν = floor / variance.
pub fn log_prior_of_ratio(ratio: f64, observations: f64) -> f64 {
    if ratio > 1.0 + SLACK { -0.5 * observations * ratio.ln() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_rounding_made_indefinite_is_raised() {
        let sample = faer::mat![[1.0, 1.0 + 1e-11], [1.0 + 1e-11, 1.0]];
        let raised = raise(sample.as_ref(), &[1e-26; 2]).unwrap();
        assert!(cholesky(raised.as_ref()).is_some() && (raised - sample).norm_max() < 1e-9);
    }
}
