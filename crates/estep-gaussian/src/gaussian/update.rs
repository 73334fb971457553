//! The M-step. μₖ is the weighted mean x̄ₖ. Σₖ is the weighted covariance about μₖ, including the
//! pseudo-observations of any shape prior. It is pooled over states or columns as the structure requires,
//! and then raised to the prior's variance floor.

use std::ops::Range;

use estep_family::faer::Mat;
use estep_family::{ColumnSummary, Error, Family, Hyperparameter, Prior, Result};
use estep_numeric::floor;

use super::factors::Covariances;
use super::statistics::WeightedMoments;
use super::{Covariance, Gaussian, GaussianStatistics, shape};

/// One column of one state: Σw, the step of the mean, and the scatter about the new mean.
struct ColumnSums {
    weight: f64,
    shift: f64,
    scatter: f64,
}

impl Gaussian {
    pub(super) fn maximise(
        &self,
        states: &[WeightedMoments],
        prior: Option<&Prior>,
    ) -> Result<Self> {
        let columns = self.columns;
        let total: f64 = states.iter().map(|moments| moments.weight).sum();
        // A state with less weight than this changes no digit of the likelihood, and keeps its parameters.
        let has_weight = |state: usize| states[state].weight > f64::EPSILON * total;
        let column = |state: usize, j: usize| self.column_sums(state, &states[state], j);

        let mut means = self.means.clone();
        for (state, mean) in means.chunks_mut(columns).enumerate() {
            if has_weight(state) && !self.fixed_means {
                mean.iter_mut().enumerate().for_each(|(j, mean)| *mean += column(state, j).shift);
            }
        }
        if self.fixed_covariances || total == 0.0 {
            return Ok(self.with(means, self.factored.clone()));
        }

        let shapes = shape::by_state(prior, states.len());
        let prior_weight = |state: usize| shapes[state].map_or(0.0, |shape| shape.weight);
        let prior_scatter =
            |state: usize, i, j| shapes[state].map_or(0.0, |prior| shape::scatter(prior, i, j));
        let weight = |state: usize| states[state].weight + prior_weight(state);
        let scatter = |state: usize, i: usize, j: usize| {
            self.scatter(&states[state], i.max(j), i.min(j)) + prior_scatter(state, i, j)
        };
        if self.form().is_coupled() {
            // A state with no weight has its old covariance as its sample, and a negligible weight. It thus keeps
            // what it does not share with the others.
            let weights: Vec<f64> =
                (0..states.len()).map(|k| weight(k).max(f64::EPSILON * total)).collect();
            let mut samples = self.matrices();
            for (k, sample) in samples.iter_mut().enumerate().filter(|(k, _)| has_weight(*k)) {
                let is_diagonal = self.structure.is_diagonal();
                *sample = Mat::from_fn(columns, sample.ncols(), |i, j| {
                    scatter(k, i, if is_diagonal { i } else { j }) / weights[k]
                });
            }
            return self.with(means, self.factored.clone()).coupled(&weights, &samples, prior);
        }
        let tied = self.form().is_tied() || prior.is_some_and(Prior::ties_covariances);
        let structure = if tied { Covariance::Tied } else { self.structure };
        let pool = |state: usize| if tied { 0..states.len() } else { state..state + 1 };
        // With no prior, a standard deviation below the rounding of the mean is an error.
        let floors = prior.map(|prior| self.floors(prior));
        let resolved = |state: usize, j: usize, variance: f64| {
            variance.sqrt() > f64::EPSILON * means[state * columns + j].abs()
        };

        let factored = match &self.factored {
            Covariances::Diagonal(old) => {
                let pooled = |state: usize, shared: Range<usize>| {
                    let cells = pool(state).flat_map(|k| shared.clone().map(move |j| (k, j)));
                    let (scatter, weight) = cells.fold((0.0, 0.0), |sum, (k, j)| {
                        let cell = column(k, j);
                        (
                            sum.0 + cell.scatter + prior_scatter(k, j, j),
                            sum.1 + cell.weight + prior_weight(k),
                        )
                    });
                    scatter / weight
                };
                let mut variances = old.variances.clone();
                for (state, row) in variances
                    .chunks_mut(columns)
                    .enumerate()
                    .filter(|(state, _)| tied || has_weight(*state))
                {
                    let spherical =
                        self.structure.is_spherical().then(|| pooled(state, 0..columns));
                    for (j, variance) in row.iter_mut().enumerate() {
                        let sample = spherical.unwrap_or_else(|| pooled(state, j..j + 1));
                        *variance = match &floors {
                            Some(floors) => {
                                let mean = means[state * columns + j];
                                sample.max(floors[j]).max(self.arithmetic_floor(mean))
                            }
                            None if resolved(state, j, sample) => sample,
                            None => 0.0,
                        };
                    }
                }
                Covariances::diagonal(columns, variances)
            }
            Covariances::Dense(old) => Covariances::dense(structure, self.states(), |state| {
                if !tied && !has_weight(state) {
                    return Some(old[state].covariance.clone());
                }
                let weight = if tied { total } else { weight(state) };
                let has_scatter = |&k: &usize| {
                    let WeightedMoments { scatter, imputed, .. } = &states[k];
                    self.fixed_means || shapes[k].is_some() || scatter.len() + imputed.len() > 0
                };
                let mut sample = Mat::zeros(columns, columns);
                for k in pool(state).filter(has_scatter) {
                    for i in 0..columns {
                        let above = sample.col_as_slice_mut(i)[..=i].iter_mut().enumerate();
                        above.for_each(|(j, sum)| *sum += scatter(k, i, j));
                    }
                }
                for i in 0..columns {
                    for j in 0..=i {
                        sample[(j, i)] /= weight;
                        sample[(i, j)] = sample[(j, i)];
                    }
                }
                match &floors {
                    Some(floors) => {
                        let floors =
                            self.floors_about(&means[state * columns..][..columns], floors);
                        floor::raise_from(old[state].covariance.as_ref(), sample.as_ref(), &floors)
                            .ok()
                    }
                    None => {
                        (0..columns).all(|j| resolved(state, j, sample[(j, j)])).then_some(sample)
                    }
                }
            }),
        };
        let factored = factored.map_err(|state| Error::Collapsed {
            what: format!("the covariance of state {state}"),
        })?;
        Ok(self.with(means, factored))
    }

    /// The log density of the floors and of any shape priors.
    pub(super) fn log_weak_prior(&self, prior: &Prior) -> f64 {
        let floors = self.floors(prior);
        let of_floors = match &self.factored {
            _ if self.fixed_covariances => 0.0,
            Covariances::Diagonal(diagonal) => {
                let ratios = diagonal
                    .precisions
                    .iter()
                    .zip(floors.iter().cycle())
                    .map(|(precision, floor)| precision * floor);
                ratios.map(|ratio| floor::log_prior_of_ratio(ratio, prior.observations())).sum()
            }
            Covariances::Dense(matrices) => matrices
                .iter()
                .map(|matrix| {
                    floor::log_prior(matrix.whitener.as_ref(), &floors, prior.observations())
                })
                .sum(),
        };
        of_floors + self.log_shape_prior(prior)
    }

    /// The statistics with each state's scatter multiplied by c, and the variance of its missing cells added
    /// in, so that they look like those of complete rows. `factors` has for each state its c and the total
    /// weight with which its scatter was taken.
    pub(crate) fn scaled(
        &self,
        mut statistics: GaussianStatistics,
        factors: impl Iterator<Item = [f64; 2]>,
    ) -> GaussianStatistics {
        for (moments, [c, weight]) in statistics.states.iter_mut().zip(factors) {
            let imputed = std::mem::take(&mut moments.imputed);
            moments.scatter.resize(moments.scatter.len().max(imputed.len()), 0.0);
            moments.scatter.iter_mut().for_each(|sum| *sum *= c);
            moments.scatter.iter_mut().zip(imputed).for_each(|(sum, term)| *sum += term);
            // The distance from a fixed mean is part of the scatter.
            if self.fixed_means && moments.weight > 0.0 {
                let root = (c * weight / moments.weight).sqrt();
                moments.shift.iter_mut().for_each(|shift| *shift *= root);
            }
        }
        statistics
    }

    /// Entry (i, j) of the expected scatter about the new mean, for j ≤ i.
    pub(super) fn scatter(&self, moments: &WeightedMoments, i: usize, j: usize) -> f64 {
        let about_fixed_mean = if self.fixed_means {
            moments.weight * moments.shift[i] * moments.shift[j]
        } else {
            0.0
        };
        moments.scatter(i, j) + moments.imputed(i, j) + about_fixed_mean
    }

    /// The sums of column j in one state. With a diagonal covariance, missing cells can be left out instead
    /// of imputed, and imputing them would slow EM down where most cells are missing. The E-step filled
    /// them with the old mean and variance, so their contribution is subtracted here.
    fn column_sums(&self, state: usize, moments: &WeightedMoments, j: usize) -> ColumnSums {
        let all = ColumnSums {
            weight: moments.weight,
            shift: moments.shift[j],
            scatter: self.scatter(moments, j, j),
        };
        let is_dense = matches!(self.factored, Covariances::Dense(_));
        if moments.imputed(j, j) == 0.0 || is_dense || self.form().is_coupled() {
            return all;
        }
        let weight = all.weight - moments.imputed(j, j) / self.variance(state, j);
        let shift = all.shift * all.weight / weight;
        let about_old_mean = moments.scatter(j, j) + all.weight * all.shift * all.shift;
        let moved = if self.fixed_means { 0.0 } else { weight * shift * shift };
        // If either subtraction cancelled its digits, the sums with imputed cells give a valid, shorter EM step.
        let precise = weight > 1e-6 * all.weight && moved <= (1.0 - 1e-6) * about_old_mean;
        if precise { ColumnSums { weight, shift, scatter: about_old_mean - moved } } else { all }
    }

    /// The `floors` for a state with this mean, which may be far larger than the typical value.
    pub(super) fn floors_about(&self, mean: &[f64], floors: &[f64]) -> Vec<f64> {
        floors
            .iter()
            .zip(mean)
            .map(|(floor, &mean)| floor.max(self.arithmetic_floor(mean)))
            .collect()
    }

    /// The least variance that 64 bits resolve about this mean. It does not apply to a variance that is shared
    /// by states or columns with other means.
    fn arithmetic_floor(&self, mean: f64) -> f64 {
        let is_separate = matches!(self.form(), Covariance::Full | Covariance::Diagonal);
        if is_separate { ColumnSummary::arithmetic_floor(mean) } else { 0.0 }
    }

    /// The least variance in each column.
    pub(super) fn floors(&self, prior: &Prior) -> Vec<f64> {
        let mut floors = self.weak_floors(prior);
        if let Some(chosen) = prior.chosen(Hyperparameter::Floor) {
            let of_column = |j: usize| chosen.at(&[prior.place(j)]);
            let shared = self
                .structure
                .is_spherical()
                .then(|| (0..self.columns).map(of_column).fold(0.0, f64::max));
            floors
                .iter_mut()
                .enumerate()
                .for_each(|(j, floor)| *floor = floor.max(shared.unwrap_or(of_column(j))));
        }
        floors
    }

    /// The least variance that the data can resolve in each column.
    pub(super) fn weak_floors(&self, prior: &Prior) -> Vec<f64> {
        if matches!(self.factored, Covariances::Dense(_)) {
            return prior.joint_floors().to_vec();
        }
        let floors = prior.variance_floors();
        if !self.structure.is_spherical() {
            return floors;
        }
        // A spherical covariance has one variance, so its floor is the mean of the columns' floors. A
        // constant column has no scale of its own, and counts as 0.
        let varying =
            floors.iter().zip(prior.columns()).filter(|(_, column)| column.variance > 0.0);
        let shared =
            varying.map(|(floor, _)| *floor).reduce(|sum, floor| sum + floor).unwrap_or(floors[0]);
        vec![shared / self.columns as f64; self.columns]
    }
}
