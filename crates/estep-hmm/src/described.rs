//! The fields of [`Hmm`].

use crate::Axis::{Covariate, State};
use crate::{Chain, Described, Domain, Family, FieldSpec, Hmm, Logits, Parameters, Result};

const INITIAL: FieldSpec = FieldSpec::new(
    "initial",
    &[State],
    Domain::Simplex,
    "The probability that a sequence starts in each state.",
);
const TRANSITIONS: FieldSpec = FieldSpec::new(
    "transitions",
    &[State, State],
    Domain::Simplex,
    "The probability of moving from the state of each row to that of each column.",
)
.replaced_by(&INTERCEPTS);
const INTERCEPTS: FieldSpec = FieldSpec::new(
    "transition_intercepts",
    &[State, State],
    Domain::Real,
    "The log odds of moving from the state of each row to that of each column, against staying, \
     where all covariates are 0.",
)
.optional();
const COEFFICIENTS: FieldSpec = FieldSpec::new(
    "transition_coefficients",
    &[State, State, Covariate],
    Domain::Real,
    "What one unit of each covariate adds to the log odds of each move.",
)
.optional();

impl<F: Family + Described> Described for Hmm<F> {
    const NAME: &'static str = "hmm";
    const FIELDS: &'static [FieldSpec] = &[INITIAL, TRANSITIONS, INTERCEPTS, COEFFICIENTS];

    fn to_parameters(&self) -> Parameters {
        let Chain { initial, transitions } = &self.chain;
        let mut fields = vec![initial.to_field(INITIAL)];
        match &self.logits {
            Some(logits) => fields.extend(logits.to_fields([INTERCEPTS, COEFFICIENTS])),
            None => fields.push(transitions.to_field(TRANSITIONS)),
        }
        self.family.to_parameters().in_model(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let initial = parameters.field(&INITIAL)?;
        let logits = Logits::from_fields(parameters, [INTERCEPTS, COEFFICIENTS])?;
        let typical = logits.as_ref().map(|logits| logits.typical().to_field(TRANSITIONS));
        let transitions = typical.as_ref().map_or_else(|| parameters.field(&TRANSITIONS), Ok)?;
        let free = Chain::new(&initial.values, transitions.to_matrix())?;
        let chain = Chain {
            initial: free.initial.held_like(initial),
            transitions: free.transitions.held_like(transitions),
        };
        Ok(Self { logits, ..Self::new(chain, F::from_parameters(parameters)?)? })
    }
}
