//! The fields of [`Mixture`].

use estep_em::Role;

use crate::{Described, Family, Logits, Mixture, Result};
use estep_family::Axis::{Covariate, State};
use estep_family::{Domain, FieldSpec, Parameters};

const WEIGHTS: FieldSpec =
    FieldSpec::new("weights", &[State], Domain::Simplex, "The share of each component.")
        .with_role(Role::MixtureWeights)
        .replaced_by(&INTERCEPTS);
const INTERCEPTS: FieldSpec = FieldSpec::new(
    "weight_intercepts",
    &[State],
    Domain::Real,
    "The log odds of each component against the first, where all covariates are 0.",
)
.with_role(Role::Intercepts)
.optional();
const COEFFICIENTS: FieldSpec = FieldSpec::new(
    "weight_coefficients",
    &[State, Covariate],
    Domain::Real,
    "What one unit of each covariate adds to the log odds of each component.",
)
.optional();

impl<F: Family + Described> Described for Mixture<F> {
    const NAME: &'static str = "mixture";
    const FIELDS: &'static [FieldSpec] = &[WEIGHTS, INTERCEPTS, COEFFICIENTS];

    fn to_parameters(&self) -> Parameters {
        let fields = match &self.logits {
            Some(logits) => logits.to_fields([INTERCEPTS, COEFFICIENTS]),
            None => vec![self.weights.to_field(WEIGHTS)],
        };
        self.family.to_parameters().in_model(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        if let Some(logits) = Logits::from_fields(parameters, [INTERCEPTS, COEFFICIENTS])? {
            let Self { family, .. } =
                Self::new(logits.typical().values(), F::from_parameters(parameters)?)?;
            return Ok(Self::with_logits(logits, family));
        }
        let weights = parameters.field(&WEIGHTS)?;
        let free = Self::new(&weights.values, F::from_parameters(parameters)?)?;
        Ok(Self { weights: free.weights.held_like(weights), ..free })
    }
}
