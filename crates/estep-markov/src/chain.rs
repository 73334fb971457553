//! The Markov chain of the hidden states.

use estep_numeric::{Error, Result};

use crate::duration::Duration;
use crate::evidence::Evidence;
use crate::sequences::Sequences;
use crate::transitions::Transitions;

/// How far probabilities may be from a sum of 1. Rounding to single precision stays within it.
const SUM_TOLERANCE: f64 = 1e-6;

/// The initial probabilities p(s₁) and the transitions p(sₜ | sₜ₋₁) of K states.
#[derive(Clone, Copy, Debug)]
pub struct Chain<'a> {
    pub(crate) initial: &'a [f64],
    pub(crate) transitions: Transitions<'a>,
}

impl<'a> Chain<'a> {
    /// The most states. Their transitions take 128 MiB, and inference holds several such matrices.
    pub const MAX_STATES: usize = 4096;

    /// Checks that the initial probabilities, and each row of a constant matrix, sum to 1.
    pub fn new(initial: &'a [f64], transitions: Transitions<'a>) -> Result<Self> {
        Self::checked(initial, transitions, 1.0)
    }

    /// A chain in which those sums may be less than 1, as they are in variational Bayes. Its likelihood is
    /// then the sum over all paths of the products of these weights and the densities.
    pub fn with_weights(initial: &'a [f64], transitions: Transitions<'a>) -> Result<Self> {
        Self::checked(initial, transitions, 0.0)
    }

    fn checked(initial: &'a [f64], transitions: Transitions<'a>, least_sum: f64) -> Result<Self> {
        let states = initial.len();
        Self::require_room(states)?;
        require_distribution(initial, least_sum)
            .map_err(|reason| Error::parameter("initial", reason))?;
        if let Transitions::Constant(matrix) | Transitions::Spells { matrix, .. } = transitions {
            let refuse = |reason| Error::parameter("transitions", reason);
            if matrix.len() != states * states {
                let count = matrix.len();
                return Err(refuse(format!("there are {count} values, not {states} by {states}")));
            }
            for (index, row) in matrix.chunks(states).enumerate() {
                require_distribution(row, least_sum)
                    .map_err(|why| refuse(format!("in row {index}, {why}")))?;
            }
        }
        if let Transitions::Spells { matrix, durations } = transitions {
            if durations.len() != states {
                let reason = format!("there are {} values for {states} states", durations.len());
                return Err(Error::parameter("duration_means", reason));
            }
            if let Some(state) = (0..states).find(|state| matrix[state * (states + 1)] > 0.0) {
                let reason =
                    format!("with durations the diagonal must be 0, but in row {state} it is not");
                return Err(Error::parameter("transitions", reason));
            }
        }
        Ok(Self { initial, transitions })
    }

    /// Refuses more than [`Self::MAX_STATES`] states.
    pub fn require_room(states: usize) -> Result<()> {
        if states <= Self::MAX_STATES {
            return Ok(());
        }
        let reason = format!("{states} is beyond the limit of {} for an HMM", Self::MAX_STATES);
        Err(Error::parameter("states", reason))
    }

    /// p(sₜ | sₜ₋₁)
    pub fn transitions(&self) -> Transitions<'a> {
        self.transitions
    }

    pub(crate) fn spells(&self) -> Option<Spells<'a>> {
        let Transitions::Spells { matrix, durations } = self.transitions else { return None };
        Some(Spells { initial: self.initial, matrix, durations })
    }

    /// The number of states, K.
    pub fn states(&self) -> usize {
        self.initial.len()
    }
}

/// A chain whose transitions are [`Transitions::Spells`].
#[derive(Clone, Copy)]
pub(crate) struct Spells<'a> {
    pub(crate) initial: &'a [f64],
    pub(crate) matrix: &'a [f64],
    pub(crate) durations: &'a [Duration],
}

fn require_distribution(probabilities: &[f64], least_sum: f64) -> Result<(), String> {
    if let Some(bad) = probabilities.iter().find(|p| !(0.0..).contains(*p)) {
        return Err(format!("the value {bad} is not a probability"));
    }
    let sum = probabilities.iter().fold(0.0, |sum, p| sum + p);
    if !(least_sum - SUM_TOLERANCE..=1.0 + SUM_TOLERANCE).contains(&sum) {
        return Err(format!("the values sum to {sum}, not 1"));
    }
    Ok(())
}

/// A chain together with the evidence about its states: what every algorithm here works on.
#[derive(Clone, Copy)]
pub(crate) struct Trellis<'a> {
    pub(crate) chain: Chain<'a>,
    pub(crate) evidence: &'a dyn Evidence,
    pub(crate) sequences: &'a Sequences,
    pub(crate) states: usize,
}

impl<'a> Trellis<'a> {
    pub(crate) fn new(chain: Chain<'a>, evidence: &'a dyn Evidence) -> Result<Self> {
        require_states(evidence.states(), chain.states())?;
        Ok(Self { chain, evidence, sequences: evidence.sequences(), states: chain.states() })
    }
}

pub(crate) fn require_states(given: usize, states: usize) -> Result<()> {
    if given == states {
        return Ok(());
    }
    Err(Error::Data(format!("a row has {given} log-densities, but the chain has {states} states")))
}
