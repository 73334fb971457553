//! When a search ends: once further runs would gain nothing that matters.
//!
//! A gain matters if it is more than the parameters of one state would gain by chance. The search ends
//! when several runs in a row have together gained less. A thorough search counts every gain that
//! trials can resolve, and goes on until many runs have come back to the best fit or its budget is spent.

use crate::tuning::{BATCH, BUDGET, MOST_PATIENCE, PRECISION, SAME_OPTIMUM, TRIAL_TOLERANCE};
use crate::{Effort, Search};

/// Counts the runs since the last gain that mattered.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub(super) is_thorough: bool,
    /// The least gain that matters, in nats.
    least_gain: f64,
    /// The number of runs in a row that may together gain less than that.
    pub(super) patience: usize,
    /// A trial ends when it has fewer nats than this left to gain.
    pub(super) tolerance: f64,
    /// The nats by which the difference in score between two optima might change on another subsample.
    pub(super) sampling_error: f64,
    /// The best score when the count last began.
    score: f64,
    runs_without_gain: usize,
    /// The CPU cycles of all the runs that gained nothing.
    cycles_without_gain: f64,
}

impl Rule {
    /// The rule for data of this total weight, of which `row_weight` counts as one row.
    pub(super) fn new(search: Search, effort: &Effort, observations: f64, row_weight: f64) -> Self {
        let is_thorough = search == Search::Thorough;
        let patience = effort.patience.min(MOST_PATIENCE);
        let chance = row_weight * effort.chance.max(1.0);
        let finest = TRIAL_TOLERANCE * observations;
        let (least_gain, sampling_error) = match is_thorough {
            true => (finest / PRECISION, chance * patience as f64),
            false => (chance, chance),
        };
        Self {
            is_thorough,
            least_gain,
            patience,
            tolerance: finest.max(PRECISION * least_gain),
            sampling_error,
            score: f64::NEG_INFINITY,
            runs_without_gain: 0,
            cycles_without_gain: 0.0,
        }
    }

    /// Scales down the patience for runs on the full data, after a search on this `share` of the rows. Runs
    /// without a gain then cost about as much in total as they did on the subsample.
    pub(super) fn shorten(&mut self, share: f64) {
        if !self.is_thorough {
            self.patience = ((share * self.patience as f64).ceil() as usize).max(BATCH);
        }
    }

    /// Two trials that reach the same optimum end within this many nats of each other.
    pub(super) fn same_optimum(&self) -> f64 {
        SAME_OPTIMUM * self.tolerance
    }

    /// Notes a run that took these `cycles`, after which the best fit has this `score`.
    pub(super) fn record(&mut self, score: f64, cycles: f64) {
        if score > self.score + self.least_gain {
            (self.score, self.runs_without_gain) = (score, 0);
        } else {
            self.runs_without_gain += 1;
            self.cycles_without_gain += cycles;
        }
    }

    /// Begins the count again.
    pub(super) fn restart(&mut self) {
        self.runs_without_gain = 0;
    }

    /// The runs that are still to be made, unless one of them gains. `returns` is the number of runs
    /// that have come back to the best fit.
    pub(super) fn runs_left(&self, returns: usize) -> usize {
        if self.is_thorough && self.cycles_without_gain < BUDGET && returns < self.patience.pow(2) {
            return usize::MAX;
        }
        self.patience.saturating_sub(self.runs_without_gain)
    }

    /// How near the end is, from 0 to 1. A gain may set it back.
    pub(super) fn progress(&self) -> f64 {
        let share = match self.is_thorough {
            true => self.cycles_without_gain / BUDGET,
            false => self.runs_without_gain as f64 / self.patience as f64,
        };
        share.min(1.0)
    }
}
