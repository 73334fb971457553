//! When a search ends: once further runs would gain nothing that matters.
//!
//! A gain matters if it is more than the parameters of one state would gain by chance. The search ends
//! when several runs in a row have together gained less. A thorough search counts every gain that
//! trials can resolve, and goes on until many runs have come back to the best fit or its budget is spent.

use crate::tuning::{
    BATCH, BUDGET, HORIZON, MOST_PATIENCE, PRECISION, TRIAL_TOLERANCE, TRIAL_UPDATES,
};
use crate::{Effort, Search};

/// Counts the runs since the last gain that mattered.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    is_thorough: bool,
    /// The nats that matter.
    gain: f64,
    /// The runs in a row that may gain less than that in all.
    pub(super) patience: usize,
    /// The runs that a thorough search wants to see come back to the best fit.
    returns: usize,
    /// A trial ends when it has fewer nats than this left to gain.
    pub(super) tolerance: f64,
    /// The nats by which other rows might change the lead of one optimum over another.
    pub(super) noise: f64,
    /// The best merit when the count last began.
    merit: f64,
    runs: usize,
    /// The cycles of all the runs that gained nothing.
    spent: f64,
}

impl Rule {
    /// The rule for so many `observations`, of which `row_weight` count as one row.
    pub(super) fn new(search: Search, effort: &Effort, observations: f64, row_weight: f64) -> Self {
        let (is_thorough, patience) =
            (search == Search::Thorough, effort.patience.min(MOST_PATIENCE));
        let (chance, finest) =
            (row_weight * effort.chance.max(1.0), TRIAL_TOLERANCE * observations);
        let (gain, tolerance, noise) = match is_thorough {
            true => (finest / PRECISION, finest, chance * patience as f64),
            false => (chance, finest.max(PRECISION * chance), 2.0 * chance),
        };
        Self {
            is_thorough,
            gain,
            patience,
            returns: patience.pow(2),
            tolerance,
            noise,
            merit: f64::NEG_INFINITY,
            runs: 0,
            spent: 0.0,
        }
    }

    /// Fits the rule to all the rows, after a search of this `share` of them. Runs that gain nothing
    /// may then take as much work as they did there.
    pub(super) fn shorten(&mut self, share: f64) {
        let least = if self.is_thorough { self.patience.min(8 * BATCH) } else { BATCH };
        self.patience = ((share * self.patience as f64).ceil() as usize).max(least);
    }

    pub(super) fn is_thorough(&self) -> bool {
        self.is_thorough
    }

    /// Two trials of one optimum end within this many nats of each other.
    pub(super) fn same(&self) -> f64 {
        4.0 * self.tolerance
    }

    /// The updates for which a trial is expected to keep its pace.
    pub(super) fn horizon(&self) -> usize {
        if self.is_thorough { TRIAL_UPDATES } else { HORIZON }
    }

    /// Notes a run that took these `cycles`, after which the best fit has this `merit`.
    pub(super) fn record(&mut self, merit: f64, cycles: f64) {
        if merit > self.merit + self.gain {
            (self.merit, self.runs) = (merit, 0);
        } else {
            self.runs += 1;
            self.spent += cycles;
        }
    }

    /// Begins the count again.
    pub(super) fn restart(&mut self) {
        self.runs = 0;
    }

    /// The runs that are still to be made, unless one of them gains. So many `returns` have come back
    /// to the best fit.
    pub(super) fn runs_left(&self, returns: usize) -> usize {
        let goes_on = self.is_thorough && self.spent < BUDGET && returns < self.returns;
        if goes_on { usize::MAX } else { self.patience.saturating_sub(self.runs) }
    }

    /// How near the end is, from 0 to 1. A gain may set it back.
    pub(super) fn progress(&self) -> f64 {
        let share = if self.is_thorough {
            self.spent / BUDGET
        } else {
            self.runs as f64 / self.patience as f64
        };
        share.min(1.0)
    }
}
