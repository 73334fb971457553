//! The M-step for covariances that share their volume, shape or orientation, but not all three.
//!
//! The prior keeps each covariance above a floor, but raising one matrix to it would break the structure.
//! Instead the sample covariances are increased in the directions where the estimate is below the floor,
//! and estimated again. If it is still below, it is multiplied by the least factor that lifts it. That need
//! not be the best estimate above the floor, so the old one is kept if it has the higher likelihood.

use estep_em::Sharing;
use estep_family::faer::Mat;
use estep_family::{Error, Family, Prior, Result};
use estep_numeric::floor;
use estep_numeric::linalg::{cholesky, invert_lower, product, symmetric_eigen};

use super::Gaussian;
use super::factors::Covariances;
use crate::forms;

/// The most rounds in which the amount by which an estimate falls below the floor is added to its sample
/// covariance. The multiple that is added doubles in each round.
const WIDENINGS: i32 = 5;

impl Gaussian {
    /// The covariances as [`forms::estimate`] takes them.
    pub(super) fn matrices(&self) -> Vec<Mat<f64>> {
        let matrix = |state| match self.factored {
            Covariances::Diagonal(_) => {
                Mat::from_fn(self.columns, 1, |j, _| self.variance(state, j))
            }
            Covariances::Dense(_) => self.covariance(state),
        };
        (0..self.states()).map(matrix).collect()
    }

    /// The same family with covariances in the form of [`Self::matrices`], unless one is singular.
    pub(super) fn with_matrices(&self, matrices: Vec<Mat<f64>>) -> Option<Self> {
        let factored = match self.factored {
            Covariances::Diagonal(_) => {
                let variances = matrices.iter().flat_map(|matrix| matrix.col_as_slice(0)).copied();
                Covariances::diagonal(self.columns, variances.collect())
            }
            Covariances::Dense(_) => Covariances::new(self.structure, matrices),
        };
        Some(self.with(self.means.clone(), factored.ok()?))
    }

    /// The family with its covariances re-estimated from `samples`, the sample covariances about its means,
    /// which have these positive `weights`. The old covariances are kept if they score better.
    pub(super) fn coupled(
        self,
        weights: &[f64],
        samples: &[Mat<f64>],
        prior: Option<&Prior>,
    ) -> Result<Self> {
        let old = self.matrices();
        let estimate =
            |samples: &[Mat<f64>]| forms::estimate(self.structure, weights, samples, &old);
        let matrices = match prior {
            Some(prior) => self.above(&self.floors(prior), samples, estimate),
            None => Some(estimate(samples)),
        };
        let loss = |family: &Self| {
            let terms = (0..weights.len()).map(|k| weights[k] * family.loss(k, &samples[k]));
            terms.sum::<f64>() - prior.map_or(0.0, |prior| family.log_weak_prior(prior))
        };
        match matrices.and_then(|matrices| self.with_matrices(matrices)) {
            Some(new) if loss(&new) <= loss(&self) => Ok(new),
            None if prior.is_none() => Err(Error::Collapsed { what: "a covariance".into() }),
            _ => Ok(self),
        }
    }

    /// An `estimate` that is nowhere below the `floors`.
    fn above(
        &self,
        floors: &[f64],
        samples: &[Mat<f64>],
        estimate: impl Fn(&[Mat<f64>]) -> Vec<Mat<f64>>,
    ) -> Option<Vec<Mat<f64>>> {
        let raised = |matrices: &[Mat<f64>]| {
            matrices.iter().map(|matrix| raise(matrix, floors)).collect::<Option<Vec<_>>>()
        };
        let mut matrices = estimate(samples);
        if raised(&matrices).is_some_and(|raised| raised == matrices) {
            return Some(matrices);
        }
        let mut samples = raised(samples)?;
        for round in 0..WIDENINGS {
            matrices = estimate(&samples);
            let wanted = raised(&matrices)?;
            if wanted == matrices {
                return Some(matrices);
            }
            for ((sample, wanted), found) in samples.iter_mut().zip(wanted).zip(&matrices) {
                *sample += (wanted - found) * 2f64.powi(round);
            }
        }
        let mut factors: Vec<f64> =
            matrices.iter().map(|matrix| shortfall(matrix, floors)).collect::<Option<_>>()?;
        if self.structure.letters()[0] == Sharing::Equal {
            factors = vec![factors.iter().copied().fold(1.0, f64::max); factors.len()];
        }
        Some(matrices.into_iter().zip(factors).map(|(matrix, factor)| matrix * factor).collect())
    }

    /// −E ln p(row | state) for rows with this `sample` covariance about the mean.
    fn loss(&self, state: usize, sample: &Mat<f64>) -> f64 {
        let columns = 0..self.columns;
        match &self.factored {
            Covariances::Diagonal(diagonal) => {
                let trace: f64 = columns.map(|j| sample[(j, 0)] / self.variance(state, j)).sum();
                0.5 * trace - diagonal.constants[state]
            }
            Covariances::Dense(all) => {
                let whitener = &all[state].whitener;
                let half = product(whitener.as_ref(), sample.as_ref());
                let trace: f64 = columns.map(|j| half.col(j).transpose() * whitener.col(j)).sum();
                0.5 * trace - all[state].constant
            }
        }
    }
}

/// The covariance raised to the variance `floors` wherever it is below them. A single column holds the
/// variances of a diagonal matrix. Returns `None` if an entry is not finite or the decomposition fails.
fn raise(matrix: &Mat<f64>, floors: &[f64]) -> Option<Mat<f64>> {
    match matrix.ncols() {
        _ if !matrix.is_all_finite() => None,
        1 => Some(Mat::from_fn(floors.len(), 1, |j, _| matrix[(j, 0)].max(floors[j]))),
        _ => floor::raise(matrix.as_ref(), floors).ok(),
    }
}

/// The least factor c ≥ 1 for which c times the covariance is at or above the floors in every direction.
fn shortfall(matrix: &Mat<f64>, floors: &[f64]) -> Option<f64> {
    let ratios = match matrix.ncols() {
        1 => floors
            .iter()
            .zip(matrix.col_as_slice(0))
            .map(|(floor, variance)| floor / variance)
            .collect(),
        _ => {
            let whitener = invert_lower(cholesky(matrix.as_ref())?.as_ref());
            symmetric_eigen(floor::whitened(whitener.as_ref(), floors).as_ref()).ok()?.0
        }
    };
    Some(ratios.into_iter().fold(1.0, f64::max))
}
