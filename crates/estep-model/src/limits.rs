//! Checks of a [`Spec`]: options that do not suit its kind of model, and sizes that memory would
//! not hold.

use estep_lgssm::Lgssm;
use estep_numeric::limits::require_room;

use crate::{Covariance, Emission, Error, FieldSpec, Kind, Result, Sizes, Spec};

/// Mixtures are held to the same number as HMMs.
const MAX_STATES: usize = estep_hmm::Chain::MAX_STATES;
/// The numbers in the fields of a model. A fit holds several models, and their statistics.
const MAX_NUMBERS: f64 = 5e7;

impl Spec {
    /// Refuses what does not suit the kind of model, or is too large whatever the data.
    pub fn check(&self) -> Result<()> {
        let Self { kind, covariance, .. } = *self;
        let refuse = |field, what: &str| Err(Error::parameter(field, format!("{what} for {kind}")));
        if covariance != Covariance::Full && !kind.structures().contains(&covariance) {
            return refuse("covariance", &format!("{} is not", covariance.name()));
        }
        if self.components == 0 || (self.components > 1 && !matches!(kind, Kind::Hmm(_))) {
            return refuse("components", &format!("there cannot be {}", self.components));
        }
        if !self.groups.is_empty() && kind.emission() != Some(Emission::Mixed) {
            return refuse("families", "they are for mixed columns, not");
        }
        if self.lags > 0 && !kind.takes_lags() {
            return refuse("lags", "they are not");
        }
        if self.covariates > 0 && !kind.takes_covariates() {
            return refuse("covariates", "they are not");
        }
        if self.has_durations && !matches!(kind, Kind::Hmm(_)) {
            return refuse("durations", "they are for HMMs, not");
        }
        if self.is_by_subject && !matches!(kind, Kind::Mixture(_)) {
            return refuse("subject", "it is for mixtures, not");
        }
        if self.has_offset && !kind.takes_offset() {
            return refuse("offset", "it is for poisson and negative-binomial states, not");
        }
        self.shape.settled()?;
        states(self)
    }

    /// [`Self::check`], and whether a fit to data of this size is within the limits.
    pub fn check_for(&self, rows: usize, columns: usize, inputs: usize) -> Result<()> {
        self.check()?;
        if inputs > self.covariates && !self.kind.takes_inputs() {
            return Err(Error::Data(format!("a {} takes no inputs", self.kind)));
        }
        size(self, rows, columns, inputs)
    }
}

/// Checks K, and K times the components in each state.
fn states(&Spec { kind, states, components, .. }: &Spec) -> Result<()> {
    let most = if kind == Kind::Lgssm { Lgssm::MAX_STATES } else { MAX_STATES };
    let count = match components {
        _ if states.saturating_mul(components) <= most => return Ok(()),
        1 => states.to_string(),
        _ => format!("{states} times {components} components"),
    };
    Err(Error::parameter("states", format!("{count} is beyond the limit of {most} for {kind}")))
}

/// Checks the numbers in the model, and those that a search keeps for each row of a sequence.
fn size(spec: &Spec, rows: usize, columns: usize, inputs: usize) -> Result<()> {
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

/// Whether a column of text has so many different `symbols` in its `rows` that a mixed model should not take
/// it as categorical unless told to. Its parameters would hide the structure of the other columns.
pub fn is_mostly_distinct(symbols: usize, rows: usize) -> bool {
    symbols > 20 && 2 * symbols > rows
}
