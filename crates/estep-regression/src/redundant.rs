//! Inputs that are linear functions of the others.

use estep_family::{Diagnostic, Prior};
use estep_numeric::factor::Factor;
use estep_numeric::regression::COLLINEAR;

/// A diagnostic for each input that is collinear with the others. The first `inputs` of the data belong to
/// the family, and the rest are covariates. Each of the two sets is checked separately.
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
