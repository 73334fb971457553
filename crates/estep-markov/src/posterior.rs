//! What inference hands back.

use estep_logspace::strip::Strip;
use estep_numeric::Merge;

use crate::block::{Block, Buffers};
use crate::duration::Duration;

/// The posterior of a block of rows, with one number for each row in every strip.
#[derive(Debug)]
#[non_exhaustive]
pub struct Posterior<'a> {
    /// The rows.
    pub block: &'a mut Block,
    /// Strip k is p(sₜ = k | x).
    pub states: &'a mut [Strip],
    /// If the transitions vary, strip `i * K + j` is Aᵢⱼ. Otherwise there are no strips.
    pub transitions: &'a [Strip],
    /// If they vary, strip `i * K + j` is p(sₜ₋₁ = i, sₜ = j | x), which is 0 where a sequence
    /// starts. The tails of these strips are clear.
    pub moves: &'a [Strip],
}

impl<'a> Posterior<'a> {
    pub(crate) fn in_buffers(buffers: &'a mut Buffers, states: usize) -> Self {
        let Buffers { block, states: strips, transitions, moves, .. } = buffers;
        let moves = Strip::reuse(moves, transitions.len());
        Self { block, states: &mut strips[..states], transitions, moves }
    }
}

/// Sums over all rows, under the posterior. At a temperature T, that is proportional to p(x, s)^(1/T).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expectation<S = ()> {
    /// T ln Σₛ p(x, s)^(1/T). At T = 1 it is the log-likelihood, and at 0 that of the best path.
    pub objective: f64,
    /// The expected number of sequences that start in each state.
    pub initial: Vec<f64>,
    /// The expected number of moves from state i to state j, at `i * K + j`.
    pub transitions: Vec<f64>,
    /// With [`Transitions::Spells`](crate::Transitions::Spells), each state's expected numbers of spells by
    /// length. `transitions` then counts the moves from one spell to the next.
    pub spells: Vec<SpellCounts>,
    /// What the caller added up from the blocks.
    pub sum: S,
    /// A bound on the error of each posterior probability, apart from rounding.
    pub(crate) error_bound: f64,
}

impl<S> Expectation<S> {
    pub(crate) fn zero(states: usize, sum: S) -> Self {
        let (initial, transitions) = (vec![0.0; states], vec![0.0; states * states]);
        Self { objective: 0.0, initial, transitions, spells: Vec::new(), sum, error_bound: 0.0 }
    }

    pub(crate) fn with_sum<T>(self, sum: T) -> Expectation<T> {
        let Self { objective, initial, transitions, spells, error_bound, .. } = self;
        Expectation { objective, initial, transitions, spells, sum, error_bound }
    }
}

impl<S: Merge> Merge for Expectation<S> {
    fn merge(&mut self, other: Self) {
        self.objective += other.objective;
        self.initial.merge(other.initial);
        self.transitions.merge(other.transitions);
        self.spells.merge(other.spells);
        self.sum.merge(other.sum);
        self.error_bound += other.error_bound;
    }
}

/// The expected numbers of one state's spells, by their length.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SpellCounts {
    /// Entry d − 1 has those that ended after d rows, and those that the end of their sequence cut
    /// short after d rows.
    pub by_length: Vec<[f64; 2]>,
}

impl SpellCounts {
    pub(crate) fn add(&mut self, length: usize, is_cut: bool, count: f64) {
        if count > 0.0 {
            self.by_length.resize(self.by_length.len().max(length), [0.0; 2]);
            self.by_length[length - 1][usize::from(is_cut)] += count;
        }
    }

    /// The number of spells.
    pub fn total(&self) -> f64 {
        self.by_length.iter().flatten().sum()
    }

    /// Σ ln p(d) over the spells that ended, and Σ ln P(length ≥ d) over those cut short.
    pub fn log_likelihood(&self, law: Duration) -> f64 {
        let last_cut = self.by_length.iter().rposition(|counts| counts[1] > 0.0);
        let hazards = law.log_hazards(last_cut.map_or(0, |index| index + 1));
        let lengths = self.by_length.iter().zip(law.log_probabilities(self.by_length.len()));
        let all = lengths
            .map(|([ended, cut], log)| if ended + cut > 0.0 { (ended + cut) * log } else { 0.0 });
        let cut = self.by_length.iter().zip(hazards).map(|([_, cut], [ending, _])| cut * ending);
        all.sum::<f64>() - cut.sum::<f64>()
    }
}

impl Merge for SpellCounts {
    fn merge(&mut self, other: Self) {
        for (length, [ended, cut]) in (1..).zip(other.by_length) {
            self.add(length, false, ended);
            self.add(length, true, cut);
        }
    }
}

/// The most probable path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The state of each row.
    pub states: Vec<usize>,
    /// ln p(x, s) for those states.
    pub log_joint: f64,
}

/// What a filter knows after one row.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Filtered<'a> {
    /// The row.
    pub row: usize,
    /// ln p(xₜ | x₁..xₜ₋₁)
    pub log_density: f64,
    /// p(sₜ | x₁..xₜ)
    pub probabilities: &'a [f64],
    /// With [`Transitions::Spells`](crate::Transitions::Spells), the chance in each state that its
    /// spell ends after this row. Otherwise it is empty.
    pub endings: &'a [f64],
}

/// What a pass over the data works out, besides the objective.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    /// Nothing else.
    Objective,
    /// Each block's p(sₜ | x₁..xₜ).
    Filter,
    /// Each block's posterior, and the expected counts.
    Smooth,
}

/// A pass that is asked for, and how its blocks are added up. Each thread starts a sum from `zero`.
pub(crate) struct Task<'a, S> {
    pub(crate) goal: Goal,
    pub(crate) temperature: f64,
    pub(crate) zero: &'a (dyn Fn() -> S + Sync),
    pub(crate) add: &'a (dyn Fn(&mut S, Posterior<'_>) + Sync),
}

/// [`Task::add`] with its sum, which keeps the recursions from being compiled for each type of sum.
pub(crate) type Visit<'a> = dyn FnMut(Posterior<'_>) + 'a;
