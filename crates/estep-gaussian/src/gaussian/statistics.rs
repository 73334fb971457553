//! Weighted means and scatters, kept centred so that no digits cancel.

use estep_family::Merge;

use super::tied::PooledSums;

/// The statistics of [`super::Gaussian`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct GaussianStatistics {
    pub(super) states: Vec<WeightedMoments>,
    /// With a tied covariance, the sums over the blocks that were accumulated for all states together.
    /// Those rows are not included in `states`.
    pub(super) pooled: Option<PooledSums>,
    /// The coefficients that each column has besides its intercept, if the rows are a regression's residuals.
    #[doc(hidden)]
    pub regressors: usize,
}

impl GaussianStatistics {
    /// The states of several families side by side.
    pub(crate) fn joined<'a>(each: impl Iterator<Item = &'a Self>) -> Self {
        Self {
            states: each.flat_map(|family| &family.states).cloned().collect(),
            pooled: None,
            regressors: 0,
        }
    }

    /// Replaces the scatter of one state by one with this `entry(i, j)`, about the state's current mean.
    #[doc(hidden)]
    pub fn set_scatter(&mut self, state: usize, entry: impl Fn(usize, usize) -> f64) {
        self.states[state].shift.fill(0.0);
        self.states[state].set_scatter(entry);
    }

    /// The same means and scatters, as if the states had these weights.
    pub(crate) fn with_weights(&self, weights: impl Iterator<Item = f64>) -> Self {
        let states = self.states.iter().zip(weights);
        Self {
            states: states
                .map(|(moments, weight)| WeightedMoments { weight, ..moments.clone() })
                .collect(),
            pooled: None,
            ..*self
        }
    }
}

impl Merge for GaussianStatistics {
    fn merge(&mut self, other: Self) {
        self.states.merge(other.states);
        other.pooled.into_iter().for_each(|sums| PooledSums::add(&mut self.pooled, sums));
    }
}

/// The sufficient statistics of one state: the total weight, the mean and the scatter of its rows.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct WeightedMoments {
    pub(super) weight: f64,
    /// Their mean x̄, less the state's current mean.
    pub(super) shift: Vec<f64>,
    /// Σw (x − x̄)(x − x̄)ᵀ: its diagonal, or a D × D matrix with the lower triangle filled in. It
    /// may be empty if it is 0.
    pub(super) scatter: Vec<f64>,
    pub(super) is_diagonal: bool,
    /// Σw V, where V is the conditional covariance of a row's missing cells. It has the layout of
    /// `scatter`, and their sum is the expected scatter. It is empty if no cell was missing.
    pub(super) imputed: Vec<f64>,
    /// The weight of the rows that have a missing cell, if the covariance has correlations.
    pub(super) partial: f64,
}

impl WeightedMoments {
    pub(super) fn empty(columns: usize, is_diagonal: bool) -> Self {
        let (shift, scatter, imputed) = (vec![0.0; columns], Vec::new(), Vec::new());
        Self { weight: 0.0, shift, scatter, is_diagonal, imputed, partial: 0.0 }
    }

    /// Sets each entry (i, j) of `scatter` that it holds, with j ≤ i.
    pub(super) fn set_scatter(&mut self, entry: impl Fn(usize, usize) -> f64) {
        self.scatter.resize(self.size(), 0.0);
        for i in 0..self.shift.len() {
            let diagonal = self.diagonal_at(i);
            for j in if self.is_diagonal { i } else { 0 }..=i {
                self.scatter[diagonal - (i - j)] = entry(i, j);
            }
        }
    }

    pub(super) fn imputed_mut(&mut self) -> &mut [f64] {
        self.imputed.resize(self.size(), 0.0);
        &mut self.imputed
    }

    /// The length of `scatter` when it is not empty.
    fn size(&self) -> usize {
        self.diagonal_at(self.shift.len() - 1) + 1
    }

    /// Entry (i, j) of `scatter`, for j ≤ i.
    pub(super) fn scatter(&self, i: usize, j: usize) -> f64 {
        self.scatter.get(self.diagonal_at(i) - (i - j)).copied().unwrap_or(0.0)
    }

    /// Entry (i, j) of Σw V, for j ≤ i.
    pub(super) fn imputed(&self, i: usize, j: usize) -> f64 {
        self.imputed.get(self.diagonal_at(i) - (i - j)).copied().unwrap_or(0.0)
    }

    /// Where entry (j, j) is in `scatter`.
    #[inline]
    pub(super) fn diagonal_at(&self, j: usize) -> usize {
        if self.is_diagonal { j } else { j * (self.shift.len() + 1) }
    }

    /// Whether centring a block's sums, as `second` − `first`²/`weight`, would cost the merged scatter more
    /// than about four digits in some column. That happens when a state's rows are far from its current
    /// mean.
    pub(super) fn would_cancel(&self, weight: f64, first: &[f64], second: &[f64]) -> bool {
        let inverse = weight.recip();
        first.iter().enumerate().any(|(j, first)| {
            let at = self.diagonal_at(j);
            second[at]
                > 1e4
                    * (self.scatter.get(at).unwrap_or(&0.0) + second[at] - first * inverse * first)
        })
    }

    /// Merges in a batch of rows with this total `weight`, by Chan, Golub and LeVeque's update. `second` is
    /// their Σw d dᵀ about the point current mean + `centre`, and `offset` is their mean minus that point.
    /// Overwrites `centre`.
    pub(super) fn add(&mut self, weight: f64, offset: &[f64], centre: &mut [f64], second: &[f64]) {
        let total = self.weight + weight;
        let (share, columns) = (weight / total, self.shift.len());
        let between = self.weight * share;
        let gap = centre;
        for j in 0..columns {
            gap[j] = gap[j] + offset[j] - self.shift[j];
            self.shift[j] += share * gap[j];
        }
        self.weight = total;

        self.scatter.resize(self.size(), 0.0);
        if self.is_diagonal {
            for j in 0..columns {
                self.scatter[j] +=
                    second[j] - weight * offset[j] * offset[j] + between * gap[j] * gap[j];
            }
            return;
        }
        for i in 0..columns {
            let (within, between) = (weight * offset[i], between * gap[i]);
            let terms = second[i * columns..].iter().zip(offset).zip(gap.iter());
            for (sum, ((second, offset), gap)) in
                self.scatter[i * columns..][..=i].iter_mut().zip(terms)
            {
                *sum += second - within * offset + between * gap;
            }
        }
    }
}

impl Merge for WeightedMoments {
    fn merge(&mut self, mut other: Self) {
        if !other.imputed.is_empty() {
            self.imputed_mut().iter_mut().zip(&other.imputed).for_each(|(sum, term)| *sum += term);
        }
        self.partial += other.partial;
        if self.weight == 0.0 {
            (self.weight, self.shift, self.scatter) = (other.weight, other.shift, other.scatter);
        } else if other.weight > 0.0 {
            other.scatter.resize(self.size(), 0.0);
            self.add(other.weight, &vec![0.0; other.shift.len()], &mut other.shift, &other.scatter);
        }
    }
}
