//! A family whose size follows from the data.

use std::fmt;
use std::sync::Arc;

use crate::{Data, Error, Result};

/// The most parameters, of 8 bytes each, that a blueprint builds.
const MAX_PARAMETERS: f64 = 2e8;

type Build<F> = dyn Fn(usize, Data<'_>) -> Result<F> + Send + Sync;

/// A recipe for a family: its kind and its number of states. The family itself is built once the data give
/// its other dimensions. [`crate::Poisson::start`] returns one, for example.
#[derive(Clone)]
pub struct Blueprint<F> {
    states: usize,
    covariates: usize,
    has_durations: bool,
    is_by_subject: bool,
    build: Arc<Build<F>>,
}

impl<F> Blueprint<F> {
    /// `build` gets the number of states and the data, and returns a valid family of that shape.
    /// The search replaces its parameters, except for structural zeros and fixed fields.
    pub fn new(
        states: usize,
        build: impl Fn(usize, Data<'_>) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self {
            states,
            covariates: 0,
            has_durations: false,
            is_by_subject: false,
            build: Arc::new(build),
        }
    }

    /// This blueprint, for a model whose mixture weights or transition probabilities are a multinomial
    /// logit in the last `count` of the data's inputs, the covariates. The family sees only the inputs
    /// before those.
    #[must_use]
    pub fn with_covariates(self, count: usize) -> Self {
        Self { covariates: count, ..self }
    }

    /// The same in an HMM whose states last for spells with a fitted law of durations: a hidden
    /// semi-Markov model.
    #[must_use]
    pub fn with_durations(self, has_durations: bool) -> Self {
        Self { has_durations, ..self }
    }

    /// Whether it is for an HMM with durations.
    pub fn has_durations(&self) -> bool {
        self.has_durations
    }

    /// The same in a mixture where each sequence is a subject, whose rows all share one class.
    #[must_use]
    pub fn by_subject(self, is_by_subject: bool) -> Self {
        Self { is_by_subject, ..self }
    }

    /// Whether it is for a mixture by subject.
    pub fn is_by_subject(&self) -> bool {
        self.is_by_subject
    }

    /// The number of covariates.
    pub fn covariates(&self) -> usize {
        self.covariates
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.states
    }

    /// The family for these data.
    pub fn build(&self, data: Data<'_>) -> Result<F> {
        let (given, covariates) = (data.input_columns(), self.covariates);
        if covariates == 0 {
            return self.build_with(self.states, data);
        }
        let taken = given.checked_sub(covariates).ok_or_else(|| {
            Error::Data(format!("{covariates} covariates are needed, but the data have {given}"))
        })?;
        let rows = data.inputs().chunks_exact(given);
        let inputs: Vec<f64> = rows.flat_map(|row| &row[..taken]).copied().collect();
        self.build_with(self.states, data.with_inputs(&inputs, taken)?)
    }

    /// The family for these data with another number of states. It is given all of their inputs.
    pub fn build_with(&self, states: usize, data: Data<'_>) -> Result<F> {
        if states == 0 {
            return Err(Error::parameter("states", "at least one state is needed"));
        }
        require_room(states, data.columns() as f64)?;
        (self.build)(states, data)
    }
}

/// A type that can hold a family `F` and hide which one it is, as `estep_registry::AnyFamily` does.
pub trait Holds<F> {
    /// Forgets the type of `family`.
    fn hold(family: F) -> Self;
}

impl<F: 'static> Blueprint<F> {
    /// The same blueprint, for a type that can hold any family. A product of unlike families needs it.
    pub fn erased<A: Holds<F>>(self) -> Blueprint<A> {
        self.wrapped(|inner, states, data| inner.build_with(states, data).map(A::hold))
    }

    /// The blueprint of a family that `build` makes from this one, for the same kind of model.
    pub(crate) fn wrapped<G>(
        self,
        build: impl Fn(&Self, usize, Data<'_>) -> Result<G> + Send + Sync + 'static,
    ) -> Blueprint<G> {
        let Self { states, covariates, has_durations, is_by_subject, .. } = self;
        let build = Arc::new(move |states, data: Data<'_>| build(&self, states, data));
        Blueprint { states, covariates, has_durations, is_by_subject, build }
    }
}

impl<F> fmt::Debug for Blueprint<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blueprint").field("states", &self.states).finish_non_exhaustive()
    }
}

/// Refuses a family too large for memory before it is allocated.
pub fn require_room(states: usize, per_state: f64) -> Result<()> {
    // Each state also has a strip in every workspace.
    let parameters = states as f64 * per_state.max(crate::BLOCK as f64);
    if parameters <= MAX_PARAMETERS {
        return Ok(());
    }
    let reason = format!(
        "{states} states need {parameters:.1e} numbers, and the limit is {MAX_PARAMETERS:e}"
    );
    Err(Error::parameter("states", reason))
}
