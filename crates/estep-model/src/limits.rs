//! Sizes that are refused at once, because memory would not hold them.

use estep_lgssm::Lgssm;
use estep_numeric::limits::require_room;

use crate::{Error, FieldSpec, Kind, Result, Sizes, Spec};

/// Mixtures are held to the same number as HMMs.
const MAX_STATES: usize = estep_hmm::Chain::MAX_STATES;
/// The numbers in the fields of a model. A fit holds several models, and their statistics.
const MAX_NUMBERS: f64 = 5e7;

/// Checks K, and K times the components in each state.
pub(crate) fn states(&Spec { kind, states, components, .. }: &Spec) -> Result<()> {
    let most = if kind == Kind::Lgssm { Lgssm::MAX_STATES } else { MAX_STATES };
    let count = match components {
        _ if states.saturating_mul(components) <= most => return Ok(()),
        1 => states.to_string(),
        _ => format!("{states} times {components} components"),
    };
    Err(Error::parameter("states", format!("{count} is beyond the limit of {most} for {kind}")))
}

/// Checks the numbers in the model, and those that a search keeps for each row of a sequence.
pub(crate) fn size(spec: &Spec, rows: usize, columns: usize, inputs: usize) -> Result<()> {
    let Spec { kind, states, components, covariance, .. } = *spec;
    let numbers = |sizes: Sizes, fields: &[FieldSpec]| -> f64 {
        fields.iter().map(|field| sizes.numbers(field)).sum()
    };
    let whole = Sizes { components, inputs, covariance, ..Sizes::new(states, columns) };
    let mut count = numbers(whole, &kind.model_fields());
    for (family, group) in spec.families(columns) {
        let sizes = Sizes { states: states * components, ..spec.sizes(&group, inputs) };
        count += numbers(sizes, family.fields);
    }
    if count > MAX_NUMBERS {
        let has_smaller = !covariance.is_diagonal() && !kind.structures().is_empty();
        let remedy = if has_smaller { "; diagonal covariances need fewer" } else { "" };
        return Err(Error::Data(format!(
            "a {kind} with K = {states} on {columns} columns has {count:.1e} numbers, \
             beyond the limit of {MAX_NUMBERS:e}{remedy}"
        )));
    }
    if matches!(kind, Kind::Mixture(_)) { Ok(()) } else { require_room("states", rows, states) }
}
