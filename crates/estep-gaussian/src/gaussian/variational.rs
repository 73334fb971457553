//! The normal-Wishart posterior of variational Bayes. Its means are the family's μ and Σ⁻¹, so all that it
//! adds is κ = κ₀ + n and ν = ν₀ + n for each state.

use std::ops::Range;

use estep_em::Posterior;
use estep_family::{Coordinates, Covariance, Family, Prior, Strip};
use estep_variational::{Precision, mean_divergence, mean_offset};

use super::Gaussian;
use super::conjugate::mean_rows;
use super::statistics::WeightedMoments;

/// A field that is held has no posterior.
#[derive(Clone, Debug, Default)]
pub(super) struct Posteriors {
    pub(super) means: Option<Posterior>,
    pub(super) covariances: Option<Posterior>,
    /// What averaging over them adds to each state's log-density. It is empty if that is nothing.
    offsets: Vec<f64>,
}

/// The form of the precision matrices under a structure that has a conjugate posterior.
pub fn precision_of(structure: Covariance) -> Precision {
    match structure {
        _ if structure.is_spherical() => Precision::Spherical,
        _ if structure.is_diagonal() => Precision::Diagonal,
        _ => Precision::Full,
    }
}

impl Gaussian {
    pub(super) fn precision(&self) -> Precision {
        precision_of(self.structure)
    }

    /// The same family as the mean of these posteriors.
    pub(super) fn with_posteriors(
        self,
        means: Option<Posterior>,
        covariances: Option<Posterior>,
    ) -> Self {
        let [kappas, degrees] = [&means, &covariances].map(|posterior| {
            posterior
                .as_ref()
                .filter(|posterior| posterior.is_averaged)
                .map(|posterior| &posterior.rows)
        });
        let offset = |state: usize| {
            kappas.map_or(0.0, |kappas| mean_offset(self.columns, kappas[state]))
                + degrees
                    .map_or(0.0, |degrees| self.precision().offset(self.columns, degrees[state]))
        };
        let offsets =
            (0..self.states()).filter(|_| kappas.or(degrees).is_some()).map(offset).collect();
        Self { posteriors: Posteriors { means, covariances, offsets }, ..self }
    }

    /// The same family with the posteriors that these statistics give, if the fit is variational.
    pub(super) fn with_posteriors_of(self, states: &[WeightedMoments], prior: &Prior) -> Self {
        let kappas = || {
            states.iter().enumerate().map(|(k, real)| mean_rows(prior, k) + real.weight).collect()
        };
        let degrees = |sharing: Range<usize>| {
            let real: f64 = states[sharing.clone()].iter().map(|real| real.weight).sum();
            std::iter::repeat_n(self.scatter_rows(prior, sharing.clone()) + real, sharing.len())
        };
        let covariances = prior.posterior(|| self.sharing().flat_map(degrees).collect());
        let (has_means, has_covariances) = (!self.fixed_means, !self.fixed_covariances);
        self.with_posteriors(
            prior.posterior(kappas).filter(|_| has_means),
            covariances.filter(|_| has_covariances),
        )
    }

    /// The same family with the posteriors of `old`, at other [`Posteriors::coordinates`].
    pub(super) fn with_posteriors_at(
        self,
        old: &Posteriors,
        values: &mut dyn Iterator<Item = f64>,
    ) -> Self {
        let least = self.precision().least_degrees(self.columns);
        let means = old.means.as_ref().map(|old| old.with_coordinates(values, 0.0));
        self.with_posteriors(
            means,
            old.covariances.as_ref().map(|old| old.with_coordinates(values, least)),
        )
    }

    /// The terms of KL(posterior ‖ prior) that depend on κ and ν alone.
    pub(super) fn other_divergence(&self, prior: &Prior) -> f64 {
        let of_means = |kappas: &Posterior| -> f64 {
            let term =
                |k: usize| mean_divergence(self.columns, kappas.rows[k], mean_rows(prior, k));
            (0..self.states()).map(term).sum()
        };
        let of_covariances = |degrees: &Posterior| -> f64 {
            let term = |sharing: Range<usize>| {
                self.precision().divergence(
                    self.columns,
                    degrees.rows[sharing.start],
                    self.scatter_rows(prior, sharing),
                )
            };
            self.sharing().map(term).sum()
        };
        let Posteriors { means, covariances, .. } = &self.posteriors;
        means.as_ref().map_or(0.0, of_means) + covariances.as_ref().map_or(0.0, of_covariances)
    }
}

impl Posteriors {
    pub(super) fn coordinates(&self, out: &mut Coordinates) {
        self.means.iter().chain(&self.covariances).for_each(|posterior| posterior.coordinates(out));
    }

    /// Turns the log-densities of some rows into their averages over the posteriors.
    pub(super) fn average(&self, rows: usize, log_densities: &mut [Strip]) {
        for (strip, offset) in log_densities.iter_mut().zip(&self.offsets) {
            strip[..rows].iter_mut().for_each(|density| *density += offset);
        }
    }
}
