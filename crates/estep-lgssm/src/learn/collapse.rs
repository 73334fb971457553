//! Finds the columns that a model fits exactly, so that the likelihood would be unbounded without the
//! floor of R.
//!
//! It is not enough that R has reached its floor, since the column's noise may all be in the state, as
//! in an autoregression. In that case EM's unconstrained estimate of R stays close to the current R.
//! For an innovation v of variance F, the estimate is R − (R² / F) (1 − v² / F). It is well below R
//! only if F is near R and the innovations are smaller still. So the test compares that estimate with
//! the floor.

use estep_em::Prior;
use estep_kalman::Statistics;
use estep_numeric::linalg::{product, symmetric_eigen};
use faer::{ColRef, Mat};

use super::floors::Floors;
use crate::model::{Lgssm, LgssmField, Noise};

/// A column has collapsed if EM's estimate of its noise variance is below this share of its floor. The
/// ratio is ½ for two identical columns, and 1 if the only noise is the rounding of the data.
const COLLAPSED: f64 = 0.6;
/// A column takes part in a combination if its term is above this share of the largest.
const TAKES_PART: f64 = 1e-3;

pub(super) fn columns(model: &Lgssm, statistics: &Statistics, prior: &Prior) -> Vec<usize> {
    let (moments, d) = (&statistics.observation, model.columns());
    if !model.is_free(LgssmField::ObservationNoise) {
        return Vec::new();
    }
    let (floors, p) = (Floors::new(model, statistics, prior), moments.regressors);
    let estimate = |i: usize, j: usize| {
        moments.entry(p + i, p + j) / moments.count + moments.mean[p + i] * moments.mean[p + j]
    };
    match model.system.observation_noise {
        Noise::Spherical(_) => {
            let mean = (0..d).map(|i| estimate(i, i)).sum::<f64>() / d as f64;
            let all: Vec<usize> = (0..d).collect();
            if mean < COLLAPSED * floors.variance(&all) { all } else { Vec::new() }
        }
        Noise::Diagonal(_) => {
            (0..d).filter(|&i| estimate(i, i) < COLLAPSED * floors.variance(&[i])).collect()
        }
        Noise::Full(_) => {
            let Some(factor) =
                model.factor(LgssmField::ObservationNoise).filter(|factor| factor.rank() > 0)
            else {
                return Vec::new();
            };
            // The combinations of columns whose noise is independent under both R and the estimate.
            let whitener = factor.whitener();
            let whitened = product(whitener.as_ref(), Mat::from_fn(d, d, estimate).as_ref());
            let Ok((ratios, rotation)) =
                symmetric_eigen(product(whitened.as_ref(), whitener.transpose()).as_ref())
            else {
                return Vec::new();
            };
            let weights = product(whitener.transpose(), rotation.as_ref());
            let collapsed = weights.col_iter().zip(ratios).filter(|(weights, ratio)| {
                let floor = |i: usize| weights[i].powi(2) * floors.column(i, d, estimate(i, i));
                *ratio < COLLAPSED * (0..d).map(floor).sum::<f64>().min(1.0)
            });
            let terms = |(weights, _): (ColRef<'_, f64>, f64)| {
                weights.iter().zip(prior.columns()).map(|(w, column)| w * column.spread).collect()
            };
            last_columns(collapsed.map(terms).collect())
        }
    }
}

/// Names one column for each noise-free linear combination of columns, by Gaussian elimination: the
/// last column with a non-negligible weight, once the columns that are already named have been
/// eliminated.
fn last_columns(mut combinations: Vec<Vec<f64>>) -> Vec<usize> {
    let mut columns = Vec::new();
    while let Some(terms) = combinations.pop() {
        let largest = terms.iter().fold(0.0, |largest, term| term.abs().max(largest));
        let Some(last) = terms.iter().rposition(|term| term.abs() > TAKES_PART * largest) else {
            continue;
        };
        for other in &mut combinations {
            let multiple = other[last] / terms[last];
            other.iter_mut().zip(&terms).for_each(|(entry, term)| *entry -= multiple * term);
            other[last] = 0.0;
        }
        columns.push(last);
    }
    columns.sort_unstable();
    columns
}
