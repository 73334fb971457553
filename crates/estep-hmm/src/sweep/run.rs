//! One pass over every bundle, from messages that are exact or are guessed and then checked.

use std::sync::atomic::{AtomicBool, Ordering};

use estep_family::parts::Workspace;
use estep_numeric::parallel;

use super::frame::Ends;
use super::outcome::Outcome;
use super::pass::Pass;
use super::scaled::NEGLIGIBLE;
use super::seams::{Seams, WINDOW};
use crate::{Merge, Strip};

/// Adds a block's posteriors, a strip per state, to a sum. The workspace has its rows selected.
pub(super) type Sink<'a, S> = dyn Fn(&mut S, &mut Workspace, &mut [Strip]) + Sync + 'a;
/// A [`Sink`] with its sum.
pub(super) type Visit<'a> = dyn FnMut(&mut Workspace, &mut [Strip]) + 'a;

impl Pass<'_> {
    /// `None` if the data are impossible, the scaled recursion leaked, or `accept` refuses the
    /// messages that left some bundle.
    fn run<S: Merge + Send>(
        &self,
        seams: &Seams,
        accept: &(dyn Fn(usize, &Ends) -> bool + Sync),
        zero: &(dyn Fn() -> S + Sync),
        sink: &Sink<'_, S>,
    ) -> Option<Outcome<S>> {
        let failed = AtomicBool::new(false);
        let outcome = parallel::sum(self.layout.bundles.len(), |index| {
            if failed.load(Ordering::Relaxed) {
                return Err(());
            }
            let (bundle, mut ends) =
                (self.layout.bundles[index], seams.entering(index, self.layout.lanes()));
            let mut sum = zero();
            let (objective, counts) =
                self.over(bundle, &mut ends, &mut |rows, p| sink(&mut sum, rows, p));
            if objective.is_finite()
                && self.recursion.leak(&counts) <= NEGLIGIBLE
                && accept(index, &ends)
            {
                return Ok(Outcome { objective, counts, sum, ends: vec![ends] });
            }
            failed.store(true, Ordering::Relaxed);
            Err(())
        });
        outcome.ok()
    }

    pub(super) fn run_exactly<S: Merge + Send>(
        &self,
        zero: &(dyn Fn() -> S + Sync),
        sink: &Sink<'_, S>,
    ) -> Option<Outcome<S>> {
        self.run(&Seams::exact(self), &|_, _| true, zero, sink)
    }

    /// A pass from guessed messages, if those turn out right. Each further try starts from the
    /// messages that the last one found.
    pub(super) fn run_guessing<S: Merge + Send>(
        &self,
        tries: usize,
        zero: &(dyn Fn() -> S + Sync),
        sink: &Sink<'_, S>,
    ) -> Option<Outcome<S>> {
        let mut seams = Seams::from_windows(self, WINDOW);
        for left in (0..tries).rev() {
            let accept = |index, ends: &Ends| left > 0 || seams.agree_within(self, index, ends);
            let outcome = self.run(&seams, &accept, zero, sink)?;
            let found = Seams::between(self, &outcome.ends);
            if found.agree_with(&seams, 0) {
                return Some(outcome);
            }
            seams = found;
        }
        None
    }
}
