//! Sizes that are refused at once, because memory would not hold them.

use anyhow::{Result, ensure};
use estep_io::{FamilyKind, Kind, Schema};

use crate::engine::Spec;

/// Mixtures are held to the same number as HMMs.
const MAX_STATES: usize = estep_hmm::Chain::MAX_STATES;
/// The numbers in a model file.
const MAX_PARAMETERS: f64 = 5e7;

/// Checks K, or K times the components in each state, before any data are read.
pub(crate) fn states(spec: &Spec) -> Result<()> {
    let most = if spec.kind == Kind::Lgssm { estep_lgssm::Lgssm::MAX_STATES } else { MAX_STATES };
    let (states, each) = (spec.states, spec.components.unwrap_or(1));
    ensure!(states <= most, "-k {states} is beyond the limit of {most} for {}", spec.kind);
    ensure!(
        states.saturating_mul(each) <= most,
        "-k {states} times --components {each} is beyond the limit of {most}"
    );
    Ok(())
}

pub(crate) fn parameters(spec: &Spec, schema: &Schema) -> Result<()> {
    let (k, d) = ((spec.states * spec.components.unwrap_or(1)) as f64, schema.columns as f64);
    let count = match spec.kind.family() {
        None => d * (d + k),
        Some(FamilyKind::Gaussian) => k * d * (d + 1.0),
        Some(FamilyKind::Categorical) => {
            k * schema.symbols.iter().map(Vec::len).sum::<usize>() as f64
        }
        Some(_) => k * d,
    };
    ensure!(
        count <= MAX_PARAMETERS,
        "a {} with -k {} on {d} columns has {count:.1e} numbers, beyond the limit of {MAX_PARAMETERS:e}",
        spec.kind,
        spec.states
    );
    Ok(())
}
