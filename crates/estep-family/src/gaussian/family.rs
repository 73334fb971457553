//! [`Gaussian`] as a [`Family`].

use estep_em::floor;
use estep_em::linalg::outer_square;
use rand_distr::StandardNormal;

use super::factors::Spread;
use super::statistics::Cloud;
use super::{Covariance, Gaussian, GaussianStatistics};
use crate::faer::Mat;
use crate::rand::RngExt;
use crate::{Block, Coordinates, Error, Family, Moments, Prior, Random, Result, Strip};

impl Family for Gaussian {
    type Statistics = GaussianStatistics;
    type Packed = ();

    fn states(&self) -> usize {
        self.means.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        let (states, triangle) = (self.states(), self.columns * (self.columns + 1) / 2);
        let covariances = match self.structure {
            _ if self.fixed_covariances => 0,
            Covariance::Full => states * triangle,
            Covariance::Diagonal => states * self.columns,
            Covariance::Tied => triangle,
            Covariance::Spherical => states,
        };
        covariances + if self.fixed_means { 0 } else { self.means.len() }
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        block.with_scratch(|block, scratch| match &self.spread {
            Spread::Diagonal(diagonal) => self.diagonal_densities(diagonal, block, scratch, out),
            Spread::Dense(matrices) => self.dense_densities(matrices, block, scratch, out),
        });
    }

    fn zero(&self) -> GaussianStatistics {
        let cloud = Cloud::empty(self.columns, matches!(self.spread, Spread::Diagonal(_)));
        GaussianStatistics { states: vec![cloud; self.states()] }
    }

    fn accumulate(
        &self,
        block: &mut Block,
        weights: &[Strip],
        statistics: &mut GaussianStatistics,
    ) {
        let clouds = &mut statistics.states;
        block.with_scratch(|block, scratch| match &self.spread {
            Spread::Diagonal(diagonal) => {
                self.add_diagonal(diagonal, block, scratch, weights, clouds)
            }
            Spread::Dense(matrices) => self.add_dense(matrices, block, scratch, weights, clouds),
        });
    }

    fn update(&self, statistics: &GaussianStatistics, prior: Option<&Prior>) -> Result<Self> {
        self.maximise(&statistics.states, prior)
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        row.fill_with(|| random.sample(StandardNormal));
        // x = μ + L z, from the last column back so that z is not overwritten too soon.
        for i in (0..self.columns).rev() {
            row[i] = self.mean(state)[i]
                + match &self.spread {
                    Spread::Diagonal(_) => self.variance(state, i).sqrt() * row[i],
                    Spread::Dense(matrices) => {
                        (0..=i).map(|j| matrices[state].factor[(i, j)] * row[j]).sum()
                    }
                };
        }
    }

    fn moments(&self, state: usize) -> Moments {
        Moments {
            mean: self.mean(state).to_vec(),
            variance: (0..self.columns).map(|j| self.variance(state, j)).collect(),
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let floors = self.floors(prior);
        match &self.spread {
            _ if self.fixed_covariances => 0.0,
            Spread::Diagonal(diagonal) => {
                let ratios = diagonal
                    .precisions
                    .iter()
                    .zip(floors.iter().cycle())
                    .map(|(precision, floor)| precision * floor);
                ratios.map(|ratio| floor::log_prior_of_ratio(ratio, prior)).sum()
            }
            Spread::Dense(matrices) => matrices
                .iter()
                .map(|matrix| floor::log_prior(matrix.whitener.as_ref(), &floors, prior))
                .sum(),
        }
    }

    /// Means and Cholesky factors, in units of their column's standard deviation.
    fn coordinates(&self, out: &mut Coordinates) {
        let cells =
            || (0..self.states()).flat_map(|state| (0..self.columns).map(move |i| (state, i)));
        if !self.fixed_means {
            cells().for_each(|(state, i)| {
                out.push(self.mean(state)[i], self.variance(state, i).sqrt())
            });
        }
        for (state, i) in cells().filter(|_| !self.fixed_covariances) {
            let deviation = self.variance(state, i).sqrt();
            match &self.spread {
                Spread::Diagonal(_) => out.push(deviation, deviation),
                Spread::Dense(_) if state > 0 && self.structure == Covariance::Tied => {}
                Spread::Dense(matrices) => {
                    (0..=i).for_each(|j| out.push(matrices[state].factor[(i, j)], deviation))
                }
            }
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let (columns, cells) = (self.columns, self.means.len());
        let means =
            if self.fixed_means { self.means.clone() } else { values.take(cells).collect() };
        let spread = match self.spread {
            _ if self.fixed_covariances => Ok(self.spread.clone()),
            Spread::Diagonal(_) => Spread::diagonal(
                columns,
                values.take(cells).map(|deviation| deviation * deviation).collect(),
            ),
            Spread::Dense(_) => Spread::dense(self.structure, self.states(), |_| {
                let mut factor = Mat::zeros(columns, columns);
                for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    factor[(i, j)] = values.next()?;
                }
                Some(outer_square(factor.as_ref()))
            }),
        };
        let spread =
            spread.map_err(|_| Error::Collapsed { what: "an extrapolated covariance".into() })?;
        Ok(Self { means, spread, ..*self })
    }

    fn spike_credit(&self, statistics: &GaussianStatistics, prior: &Prior) -> f64 {
        self.credit_for_spikes(&statistics.states, prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let spread = match &self.spread {
            Spread::Diagonal(_) => Spread::diagonal(
                self.columns,
                order.iter().flat_map(|&state| self.moments(state).variance).collect(),
            )
            .ok()?,
            Spread::Dense(matrices) => {
                Spread::Dense(order.iter().map(|&state| matrices[state].clone()).collect())
            }
        };
        Some(Self {
            means: order.iter().flat_map(|&state| self.mean(state)).copied().collect(),
            spread,
            ..*self
        })
    }

    fn cost(&self) -> (f64, f64) {
        let (states, d) = (self.states() as f64, self.columns as f64);
        match self.spread {
            Spread::Diagonal(_) => {
                (d * (1.5 + 0.4 * states) + 0.5 * states, states * (400.0 + 60.0 * d))
            }
            Spread::Dense(_) => (
                1.5 * d + states * (0.5 * d + 0.1 * d * d),
                states * (4000.0 + d * d * (30.0 + 0.2 * d)),
            ),
        }
    }
}
