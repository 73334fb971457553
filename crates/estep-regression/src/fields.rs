//! The fields of the regressions.

use estep_family::Axis::{Column, Input, Lag, State};
use estep_family::{Domain, FieldSpec};

pub(crate) const INTERCEPTS: FieldSpec = FieldSpec::new(
    "intercepts",
    &[State, Column],
    Domain::Real,
    "Where all inputs are 0, the mean in each state: for counts its log, and for bits its logit.",
)
.with_role(estep_em::Role::Intercepts)
.optional();
pub(crate) const COEFFICIENTS: FieldSpec = FieldSpec::new(
    "coefficients",
    &[State, Column, Input],
    Domain::Real,
    "What one unit of each input adds to the intercept.",
)
.optional();
pub(crate) const OFFSET_INPUTS: FieldSpec = FieldSpec::new(
    "offset_inputs",
    &[State, Column],
    Domain::Input,
    "The place of the input that is added to the intercept as it is. It follows those with coefficients.",
)
.optional();
pub(crate) const LAG_COEFFICIENTS: FieldSpec = FieldSpec::new(
    "lag_coefficients",
    &[State, Column, Lag, Column],
    Domain::Real,
    "What one unit of each column in each of the rows before adds to the intercept.",
)
.optional();
/// The values from which a simulated autoregression starts. They are stored because the stationary mean
/// that the coefficients imply is unreliable near a unit root.
pub(crate) const LEVELS: FieldSpec = FieldSpec::new(
    "levels",
    &[State, Column],
    Domain::Shape,
    "The mean of the row before, in each state. Samples start there, and it is no part of the likelihood.",
)
.optional();
