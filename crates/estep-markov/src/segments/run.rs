//! One pass over every bundle, from α and β that are exact, or are guessed and then checked.

use std::sync::atomic::{AtomicBool, Ordering};

use estep_numeric::{Merge, parallel};

use super::boundaries::Boundaries;
use super::frame::Messages;
use super::pass::Pass;
use super::recursion::Recursion;
use super::scaled::NEGLIGIBLE;
use crate::chain::Trellis;
use crate::posterior::{Expectation, Goal, Task};

/// What a pass adds up over its bundles.
pub(super) struct Totals<S> {
    objective: f64,
    /// From the backward recursion, if it ran: K rows for the transitions, one for the first states,
    /// and one for the test of the scaled recursion.
    counts: Vec<f64>,
    sum: S,
    /// The α and β that left each bundle.
    leaving: Vec<Messages>,
}

impl<S: Merge> Merge for Totals<S> {
    fn merge(&mut self, other: Self) {
        self.objective += other.objective;
        self.counts.merge(other.counts);
        self.sum.merge(other.sum);
        self.leaving.extend(other.leaving);
    }
}

impl<S> Totals<S> {
    /// The objective and the expected counts. When smoothing, it is `None` if some state's counts are so
    /// small that they may be due only to the floor that the scaled recursion adds to the transitions.
    pub(super) fn finish(
        self,
        Trellis { states, sequences, .. }: Trellis<'_>,
        recursion: &Recursion,
        goal: Goal,
    ) -> Option<Expectation<S>> {
        let Self { mut objective, mut counts, sum, .. } = self;
        let error_bound = recursion.floor_uses(&counts);
        match recursion {
            Recursion::Logs(logs) => objective *= logs.temperature,
            Recursion::Scaled(scaled) => {
                let doubtful = 1e8 * error_bound * sequences.rows as f64;
                if goal == Goal::Smooth && !scaled.has_no_count_below(&counts, doubtful) {
                    return None;
                }
                scaled.to_expected_counts(&mut counts);
            }
        }
        let mut initial = counts.split_off(counts.len().min(states * states));
        initial.truncate(states);
        Some(Expectation {
            objective,
            initial,
            transitions: counts,
            spells: Vec::new(),
            sum,
            error_bound,
        })
    }
}

impl Pass<'_> {
    /// `None` if the data are impossible, the scaled recursion relied on its floor, or `accept`
    /// refuses the α and β that left some bundle.
    fn run<S: Merge + Send>(
        &self,
        boundaries: &Boundaries,
        accept: &(dyn Fn(usize, &Messages) -> bool + Sync),
        task: &Task<'_, S>,
    ) -> Option<Totals<S>> {
        let failed = AtomicBool::new(false);
        let totals = parallel::sum(self.layout.bundles.len(), |index| {
            if failed.load(Ordering::Relaxed) {
                return Err(());
            }
            let (bundle, mut sum) = (self.layout.bundles[index], (task.zero)());
            let mut messages = boundaries.entering(index, self.layout.lanes());
            let (objective, counts) =
                self.over(bundle, &mut messages, &mut |block| (task.add)(&mut sum, block));
            if objective.is_finite()
                && self.recursion.floor_uses(&counts) <= NEGLIGIBLE
                && accept(index, &messages)
            {
                return Ok(Totals { objective, counts, sum, leaving: vec![messages] });
            }
            failed.store(true, Ordering::Relaxed);
            Err(())
        });
        totals.ok()
    }

    pub(super) fn run_exactly<S: Merge + Send>(&self, task: &Task<'_, S>) -> Option<Totals<S>> {
        self.run(&Boundaries::exact(self), &|_, _| true, task)
    }

    /// A pass from α and β guessed over a `window` of rows, if those turn out right. Each further try starts from the ones
    /// that the last try found.
    pub(super) fn run_guessing<S: Merge + Send>(
        &self,
        (window, tries): (usize, usize),
        task: &Task<'_, S>,
    ) -> Option<Totals<S>> {
        let mut guess = Boundaries::from_windows(self, window);
        for tries_left in (0..tries).rev() {
            let accept = |index, leaving: &Messages| {
                tries_left > 0 || guess.agree_within(self, index, leaving)
            };
            let totals = self.run(&guess, &accept, task)?;
            let found = Boundaries::between(self, &totals.leaving);
            if found.agree_with(&guess, 0) {
                return Some(totals);
            }
            guess = found;
        }
        None
    }
}
