//! The fields of [`Gaussian`].

use estep_family::Axis::{Column, State};
use estep_family::{
    Blueprint, Described, Domain, Error, Family, Field, FieldSpec, Parameters, Registered, Result,
    Sizes,
};

use super::{Covariance, Gaussian};

/// The field of the means, in whose place a regression has its intercepts.
pub const MEANS: FieldSpec = FieldSpec::new(
    "means",
    &[State, Column],
    Domain::Real,
    "The mean of each column in each state.",
);
pub(crate) const COVARIANCES: FieldSpec = FieldSpec::new(
    "covariances",
    &[State, Column, Column],
    Domain::Covariance,
    "The covariance of the columns in each state.",
)
.coupled_by(estep_em::Projection(crate::forms::nearest));

impl Described for Gaussian {
    const NAME: &'static str = "gaussian";
    const FIELDS: &'static [FieldSpec] = &[MEANS, COVARIANCES];

    fn to_parameters(&self) -> Parameters {
        let (states, columns) = (self.states(), self.columns);
        let covariances = if self.structure.is_diagonal() {
            let variances = (0..states).flat_map(|state| self.moments(state).variances);
            COVARIANCES.array(&[states, columns], variances.collect())
        } else {
            // A covariance is symmetric, so its columns are its rows.
            let mut values = Vec::with_capacity(states * columns * columns);
            for matrix in (0..states).map(|state| self.covariance(state)) {
                (0..columns).for_each(|j| values.extend_from_slice(matrix.col_as_slice(j)));
            }
            COVARIANCES.array(&[states, columns, columns], values)
        };
        let fields = vec![
            MEANS
                .matrix(self.means())
                .fixed_if(self.fixed_means)
                .with_posterior(self.posteriors.means.clone()),
            covariances
                .keeping(self.structure)
                .fixed_if(self.fixed_covariances)
                .with_posterior(self.posteriors.covariances.clone()),
        ];
        Parameters::of_family(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        Self::from_fields(parameters.field(&MEANS)?, parameters.field(&COVARIANCES)?)
    }
}

impl Gaussian {
    /// From fields with the axes of [`MEANS`] and [`COVARIANCES`].
    pub(crate) fn from_fields(means: &Field, covariances: &Field) -> Result<Self> {
        let structure = covariances.structure.unwrap_or_default();
        let family = if covariances.is_diagonal() {
            Self::from_variances(means.to_matrix(), covariances.to_matrix(), structure)?
        } else {
            let matrices = covariances.matrices().map(|matrix| matrix.to_owned());
            Self::new(means.to_matrix(), matrices.collect(), structure)?
        };
        let least = family.precision().least_degrees(family.columns);
        if covariances.posterior.iter().flat_map(|posterior| &posterior.rows).any(|&nu| nu <= least)
        {
            let reason = format!("their posterior needs more than {least} degrees of freedom");
            return Err(Error::parameter(covariances.spec.name, reason));
        }
        let family =
            Self { fixed_means: means.fixed, fixed_covariances: covariances.fixed, ..family };
        Ok(family.with_posteriors(means.posterior.clone(), covariances.posterior.clone()))
    }
}

impl Registered for Gaussian {
    const ABOUT: &'static str = "real numbers";
    const STRUCTURES: &'static [Covariance] = &Covariance::ALL;

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states, sizes.covariance)
    }
}
