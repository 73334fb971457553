//! The M-step: μₖ = x̄ₖ, and Σₖ the scatter about μₖ, averaged as the structure says and then
//! raised to the prior's floor.

use estep_em::floor;

use super::factors::Covariances;
use super::statistics::WeightedMoments;
use super::{Covariance, Gaussian};
use crate::faer::Mat;
use crate::{Error, Family, Prior, Result};

impl Gaussian {
    pub(super) fn maximise(
        &self,
        states: &[WeightedMoments],
        prior: Option<&Prior>,
    ) -> Result<Self> {
        let columns = self.columns;
        let total: f64 = states.iter().map(|moments| moments.weight).sum();
        // Less weight than this changes no likelihood, and is mostly that of one row.
        let weighty = |state: usize| states[state].weight > f64::EPSILON * total;

        let mut means = self.means.clone();
        for (state, mean) in means.chunks_mut(columns).enumerate() {
            if weighty(state) && !self.fixed_means {
                mean.iter_mut().zip(&states[state].shift).for_each(|(mean, shift)| *mean += shift);
            }
        }
        if self.fixed_covariances || total == 0.0 {
            return Ok(Self { means, ..self.clone() });
        }

        // Entry (i, j) of the sample covariance, for j ≤ i.
        let scatter = |moments: &WeightedMoments, i: usize, j: usize| {
            let about_fixed_mean = if self.fixed_means {
                moments.weight * moments.shift[i] * moments.shift[j]
            } else {
                0.0
            };
            moments.scatter[moments.diagonal_at(i) - (i - j)] + about_fixed_mean
        };
        let tied = self.structure == Covariance::Tied;
        let sample = |state: usize, i: usize, j: usize| match tied {
            true => states.iter().map(|moments| scatter(moments, i, j)).sum::<f64>() / total,
            false => scatter(&states[state], i, j) / states[state].weight,
        };
        // Without a floor, a width below the rounding of the mean is a collapse.
        let floors = prior.map(|prior| self.floors(prior));
        let resolved = |state: usize, j: usize, variance: f64| {
            variance.sqrt() > f64::EPSILON * means[state * columns + j].abs()
        };

        let sigmas = match &self.sigmas {
            Covariances::Diagonal(old) => {
                let mut variances = old.variances.clone();
                for (state, row) in variances
                    .chunks_mut(columns)
                    .enumerate()
                    .filter(|(state, _)| tied || weighty(*state))
                {
                    (0..columns).for_each(|j| row[j] = sample(state, j, j));
                    if self.structure == Covariance::Spherical {
                        row.fill(row.iter().sum::<f64>() / columns as f64);
                    }
                    for (j, variance) in row.iter_mut().enumerate() {
                        match &floors {
                            Some(floors) => *variance = variance.max(floors[j]),
                            None if !resolved(state, j, *variance) => *variance = 0.0,
                            None => {}
                        }
                    }
                }
                Covariances::diagonal(columns, variances)
            }
            Covariances::Dense(old) => Covariances::dense(self.structure, self.states(), |state| {
                if !tied && !weighty(state) {
                    return Some(old[state].covariance.clone());
                }
                let matrix =
                    Mat::from_fn(columns, columns, |i, j| sample(state, i.max(j), i.min(j)));
                match &floors {
                    Some(floors) => floor::raise(matrix.as_ref(), floors).ok(),
                    None => {
                        (0..columns).all(|j| resolved(state, j, matrix[(j, j)])).then_some(matrix)
                    }
                }
            }),
        };
        let sigmas = sigmas.map_err(|state| Error::Collapsed {
            what: format!("the covariance of state {state}"),
        })?;
        Ok(Self { means, sigmas, ..*self })
    }

    /// The least variance in each column.
    pub(super) fn floors(&self, prior: &Prior) -> Vec<f64> {
        let floors = prior.variance_floors();
        if self.structure != Covariance::Spherical {
            return floors;
        }
        // One variance serves all columns, and a constant column has no scale to offer.
        let varying =
            floors.iter().zip(prior.columns()).filter(|(_, column)| column.variance > 0.0);
        let shared =
            varying.map(|(floor, _)| *floor).reduce(|sum, floor| sum + floor).unwrap_or(floors[0]);
        vec![shared / self.columns as f64; self.columns]
    }
}
