//! Distributions that depend on inputs: regressions within the states, and logits between them.

mod glm;
mod linear;
mod logits;
mod newton;
mod predictors;
mod tangent;

use estep_numeric::factor::Factor;
use estep_numeric::regression::COLLINEAR;
pub use glm::{Glm, Response};
pub(crate) use linear::ScaleMixture;
pub use linear::{Linear, LinearNoise};
pub use logits::{LogitBlock, LogitStatistics, Logits};

use crate::Axis::{Column, Input, Lag, State};
use crate::any::Erasable;
use crate::{
    AnyFamily, Blueprint, Described, Diagnostic, Domain, FieldSpec, Gaussian, Parameters, Prior,
    Result, Sizes, Student,
};

pub(crate) const INTERCEPTS: FieldSpec = FieldSpec::new(
    "intercepts",
    &[State, Column],
    Domain::Real,
    "Where all inputs are 0, the mean in each state: for counts its log, and for bits its logit.",
)
.optional();
const COEFFICIENTS: FieldSpec = FieldSpec::new(
    "coefficients",
    &[State, Column, Input],
    Domain::Real,
    "What one unit of each input adds to the intercept.",
)
.optional();
const OFFSET_INPUTS: FieldSpec = FieldSpec::new(
    "offset_inputs",
    &[State, Column],
    Domain::Input,
    "The place of the input that is added to the intercept as it is. It follows those with coefficients.",
)
.optional();
const LAG_COEFFICIENTS: FieldSpec = FieldSpec::new(
    "lag_coefficients",
    &[State, Column, Lag, Column],
    Domain::Real,
    "What one unit of each column in each of the rows before adds to the intercept.",
)
.optional();
/// The coefficients cannot tell where the rows lie: near a unit root, their equilibrium is anywhere.
const LEVELS: FieldSpec = FieldSpec::new(
    "levels",
    &[State, Column],
    Domain::Shape,
    "The mean of the row before, in each state. Samples start there, and it is no part of the likelihood.",
)
.optional();

/// What a family of the registry becomes when it is given inputs or lags.
pub(crate) struct Regression {
    pub(crate) family: &'static str,
    /// The fields that take the place of the family's first.
    pub(crate) fields: &'static [FieldSpec],
    pub(crate) blueprint: fn(&Sizes) -> Blueprint<AnyFamily>,
    pub(crate) from_parameters: fn(&Parameters) -> Result<AnyFamily>,
    /// The name that its statistics go by, and how they are read back.
    #[cfg(feature = "serde")]
    pub(crate) name: &'static str,
    #[cfg(feature = "serde")]
    pub(crate) decode: crate::any::Decode,
}

impl Regression {
    const fn of<F: Erasable>(
        family: &'static str,
        blueprint: fn(&Sizes) -> Blueprint<AnyFamily>,
    ) -> Self {
        Self {
            family,
            fields: F::FIELDS,
            blueprint,
            from_parameters: |parameters| F::from_parameters(parameters).map(AnyFamily::new),
            #[cfg(feature = "serde")]
            name: F::NAME,
            #[cfg(feature = "serde")]
            decode: crate::any::decode::<F>,
        }
    }
}

pub(crate) static REGRESSIONS: &[Regression] = &[
    Regression::of::<Linear<Gaussian>>(Gaussian::NAME, |sizes| {
        Linear::start(Gaussian::start(sizes.states, sizes.covariance), sizes.lags).erased()
    }),
    Regression::of::<Linear<Student>>(Student::NAME, |sizes| {
        Linear::start(Student::start(sizes.states, sizes.covariance), sizes.lags).erased()
    }),
    Regression {
        // Only counts have an offset.
        fields: &[INTERCEPTS, COEFFICIENTS],
        ..Regression::of::<Glm>(Response::Bernoulli.name(), |sizes| {
            Glm::start(sizes.states, Response::Bernoulli).erased()
        })
    },
    Regression::of::<Glm>(Response::Poisson.name(), |sizes| {
        Glm::start(sizes.states, Response::Poisson).erased()
    }),
    Regression::of::<Glm>(Response::NegativeBinomial.name(), |sizes| {
        Glm::start(sizes.states, Response::NegativeBinomial).erased()
    }),
];

/// A diagnostic for each of the first `inputs` of the data, and for each of the covariates after
/// them, that adds nothing to the others of its kind.
pub fn redundant_inputs(inputs: usize, prior: &Prior) -> Vec<Diagnostic> {
    let (covariance, mut found) = (prior.inputs().covariance(), Vec::new());
    let inputs = inputs.min(covariance.nrows());
    for kind in [0..inputs, inputs..covariance.nrows()] {
        let factor = Factor::with_tolerance(covariance.get(kind.clone(), kind.clone()), COLLINEAR);
        let first = prior.columns().len() + kind.start;
        found.extend(factor.others().iter().map(|j| Diagnostic::Redundant { column: first + j }));
    }
    found
}
