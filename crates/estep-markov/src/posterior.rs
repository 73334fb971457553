//! What forward-backward hands back: each block's posterior, and sums over all the blocks.

use estep_logspace::strip::Strip;
use estep_numeric::Merge;

use crate::block::{Block, Buffers};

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
    /// What the caller added up from the blocks.
    pub sum: S,
    /// A bound on the error of each posterior probability, apart from rounding.
    pub(crate) error_bound: f64,
}

impl<S> Expectation<S> {
    pub(crate) fn zero(states: usize, sum: S) -> Self {
        let (initial, transitions) = (vec![0.0; states], vec![0.0; states * states]);
        Self { objective: 0.0, initial, transitions, sum, error_bound: 0.0 }
    }
}

impl<S: Merge> Merge for Expectation<S> {
    fn merge(&mut self, other: Self) {
        self.objective += other.objective;
        self.initial.merge(other.initial);
        self.transitions.merge(other.transitions);
        self.sum.merge(other.sum);
        self.error_bound += other.error_bound;
    }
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
