//! Telling a cluster from a spike.
//!
//! A component that shrinks onto tied values, or onto a few rows that happen to line up, gains
//! likelihood without limit. Its credit is what it would lose if it were as wide in those directions
//! as the average component: (n/2) ln(that variance / its own). Without the credit, a spike inside
//! another cluster loses to an honest fit, while a real cluster of duplicates still wins.

use estep_em::floor;
use estep_em::linalg::{product, symmetric_eigen};

use super::factors::{Covariances, Dense};
use super::statistics::WeightedMoments;
use super::{Covariance, Gaussian};
use crate::faer::{Mat, MatRef};
use crate::{Prior, Result};

/// A direction whose floor is more than this share of its variance rests on the floor.
const RESTING: f64 = 0.99;
/// One with more than this share is near the floor.
const NEAR: f64 = 0.01;
/// A direction is thin if the average variance there is this many times the component's own. It is
/// suspect if it rests on the floor, or is thin and either near the floor or held up by few rows.
const THIN: f64 = 25.0;
/// Rows added to each n, because a search has many small groups of rows to choose a spike from.
const MARGIN: f64 = 4.0;
/// Rows are few if there are under this many for each one that a covariance needs.
const FEW: f64 = 4.0;

impl Gaussian {
    pub(super) fn credit_for_spikes(&self, states: &[WeightedMoments], prior: &Prior) -> f64 {
        let (floors, columns) = (self.floors(prior), self.columns);
        let total: f64 = states.iter().map(|moments| moments.weight).sum();
        if self.fixed_covariances || total == 0.0 {
            return 0.0;
        }
        let average = |entry: &dyn Fn(usize) -> f64| {
            states
                .iter()
                .enumerate()
                .map(|(k, moments)| moments.weight / total * entry(k))
                .sum::<f64>()
        };
        // On a lattice, no level may be given a probability above 1.
        let level = |j: usize| match self.structure {
            Covariance::Spherical => {
                prior.columns().iter().map(|c| c.level_variance()).sum::<f64>() / columns as f64
            }
            _ => prior.columns()[j].level_variance(),
        };
        let usual: Vec<f64> =
            (0..columns).map(|j| average(&|k| self.variance(k, j)).max(level(j))).collect();
        let few = |state: usize, needed: usize| {
            states[state].weight < FEW * needed as f64 * prior.row_weight()
        };

        let log_ratio: Vec<f64> = match &self.sigmas {
            Covariances::Diagonal(_) => {
                let column = |state, j: usize| {
                    let (variance, ratio) =
                        (self.variance(state, j), usual[j] / self.variance(state, j));
                    let share = floors[j] / variance;
                    let suspect =
                        share > RESTING || (ratio > THIN && (share > NEAR || few(state, 2)));
                    if suspect { ratio.max(1.0).ln() } else { 0.0 }
                };
                (0..states.len())
                    .map(|state| (0..columns).map(|j| column(state, j)).sum())
                    .collect()
            }
            Covariances::Dense(matrices) => {
                let entry = |i, j| {
                    if i == j { usual[i] } else { average(&|k| matrices[k].covariance[(i, j)]) }
                };
                let usual = Mat::from_fn(columns, columns, entry);
                let state = |k: usize| {
                    dense_log_ratio(&matrices[k], usual.as_ref(), &floors, few(k, columns + 1))
                };
                (0..states.len()).map(|k| state(k).unwrap_or(0.0)).collect()
            }
        };
        states
            .iter()
            .zip(log_ratio)
            .map(|(moments, log_ratio)| {
                0.5 * (moments.weight + MARGIN * prior.row_weight()) * log_ratio
            })
            .sum()
    }
}

/// Σ ln(usual variance / own variance) over the suspect directions.
fn dense_log_ratio(
    matrix: &Dense,
    usual: MatRef<'_, f64>,
    floors: &[f64],
    few: bool,
) -> Result<f64> {
    let whitener = matrix.whitener.as_ref();
    let log_ratios_above = |directions: MatRef<'_, f64>, least: f64| -> Result<f64> {
        let ratios = symmetric_eigen(
            product(product(directions, usual).as_ref(), directions.transpose()).as_ref(),
        )?
        .0;
        Ok(ratios.into_iter().filter(|&ratio| ratio > least).map(f64::ln).sum())
    };
    let mut largest = if few { log_ratios_above(whitener, THIN)? } else { 0.0 };
    if floor::total_ratio(whitener, floors) > NEAR {
        let (shares, vectors) = symmetric_eigen(floor::whitened(whitener, floors).as_ref())?;
        for (least_share, least_ratio) in [(RESTING, 1.0), (NEAR, THIN)] {
            let clear = shares.partition_point(|&share| share <= least_share);
            if clear < shares.len() {
                let directions = product(vectors.get(.., clear..).transpose(), whitener);
                largest = largest.max(log_ratios_above(directions.as_ref(), least_ratio)?);
            }
        }
    }
    Ok(largest)
}
