//! The fields of [`Mixture`].

use estep_em::Role;

use crate::{Described, Error, Family, Logits, Mixture, Result};
use estep_family::Axis::{Covariate, State, Term};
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
const PER_SUBJECT: FieldSpec = FieldSpec::new(
    "per_subject",
    &[Term],
    Domain::Shape,
    "Its one term, class, is 1: all the rows of a subject share one class.",
)
.optional();

/// Whether these are the parameters of a mixture [by subject](Mixture::by_subject).
pub fn is_by_subject(parameters: &Parameters) -> bool {
    parameters.fields.iter().any(|field| field.spec == PER_SUBJECT)
}

impl<F: Family + Described> Described for Mixture<F> {
    const NAME: &'static str = "mixture";
    const FIELDS: &'static [FieldSpec] = &[WEIGHTS, INTERCEPTS, COEFFICIENTS, PER_SUBJECT];

    fn to_parameters(&self) -> Parameters {
        let mut fields = match &self.logits {
            Some(logits) => logits.to_fields([INTERCEPTS, COEFFICIENTS]),
            None => vec![self.weights.to_field(WEIGHTS)],
        };
        fields.extend(self.is_by_subject.then(|| PER_SUBJECT.named([("class".to_owned(), 1.0)])));
        self.family.to_parameters().in_model(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let per_subject = parameters.optional(&PER_SUBJECT)?;
        if per_subject.is_some_and(|field| field.terms != ["class"] || field.values != [1.0]) {
            return Err(Error::parameter(PER_SUBJECT.name, "it must have class, with the value 1"));
        }
        let new = |weights: &[f64]| -> Result<Self> {
            let model = Self::new(weights, F::from_parameters(parameters)?)?;
            Ok(Self { is_by_subject: per_subject.is_some(), ..model })
        };
        if let Some(logits) = Logits::from_fields(parameters, [INTERCEPTS, COEFFICIENTS])? {
            let typical = new(logits.typical().values())?;
            return Ok(Self { weights: logits.typical(), logits: Some(logits), ..typical });
        }
        let weights = parameters.field(&WEIGHTS)?;
        let free = new(&weights.values)?;
        Ok(Self { weights: free.weights.held_like(weights), ..free })
    }
}
