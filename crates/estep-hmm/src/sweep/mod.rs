//! Forward-backward, vectorised and threaded along time.
//!
//! The rows of all sequences are cut into equal segments, one per vector lane (`layout`). Each
//! segment needs a message from either neighbour (`seams`). The recursions then run on scaled
//! probabilities (`scaled`) or on logarithms (`logs`).
//!
//! The fast choices are tried first, and each comes with a test of whether it was exact:
//! 1. scaled, with messages guessed from short windows, which is right if the chain forgets;
//! 2. scaled, with exact messages;
//! 3. logarithms, with exact messages, if underflow could have mattered.
//!
//! Exact messages within a long sequence are dear when there are many states. It is then taken whole:
//! scaled on one lane, or in logarithms with the states across the lanes (`serial`).

mod bands;
mod edges;
mod frame;
mod layout;
mod logs;
mod outcome;
mod pass;
mod plan;
mod recursion;
mod run;
mod scaled;
mod seams;
mod serial;
mod slabs;

use std::sync::{Mutex, PoisonError};

use estep_family::parts::Workspace;
use outcome::Sweep;
use pass::Pass;
use plan::Plan;
use recursion::Recursion;
use run::Sink;

use crate::evidence::Evidence;
use crate::faer::Mat;
use crate::{BLOCK, Chain, Error, Merge, Result, Strip, filter};

/// What a sweep shows its sink.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Nothing.
    Objective,
    /// p(sₜ | x₁..xₜ)
    Filter,
    /// p(sₜ | x₁..x_T), and it counts the transitions.
    Smooth,
}

/// T ln Σₛ p(x, s)^(1/T)
pub(crate) fn objective(chain: &Chain, evidence: Evidence<'_>, temperature: f64) -> Result<f64> {
    if let Some(varying) = evidence.varying {
        return varying.objective(chain, evidence, temperature);
    }
    Ok(sweep(chain, evidence, (temperature, Goal::Objective), &|| (), &|_, _, _| ())?.objective)
}

/// The objective and counts, and the sum that `add` makes of each block's posteriors.
pub(crate) fn expect<S: Merge + Send>(
    chain: &Chain,
    evidence: Evidence<'_>,
    temperature: f64,
    zero: &(dyn Fn() -> S + Sync),
    add: &Sink<'_, S>,
) -> Result<Sweep<S>> {
    sweep(chain, evidence, (temperature, Goal::Smooth), zero, add)
}

/// The rows × K posteriors.
pub(crate) fn smooth(chain: &Chain, evidence: Evidence<'_>) -> Result<Mat<f64>> {
    if let Some(varying) = evidence.varying {
        return varying.smooth(chain, evidence);
    }
    tabulate(chain, evidence, Goal::Smooth)
}

/// The rows × K probabilities of each state given its sequence so far.
pub(crate) fn filter(chain: &Chain, evidence: Evidence<'_>) -> Result<Mat<f64>> {
    match evidence.varying {
        Some(_) => filter::filter(chain, evidence),
        None => tabulate(chain, evidence, Goal::Filter),
    }
}

fn tabulate(chain: &Chain, evidence: Evidence<'_>, goal: Goal) -> Result<Mat<f64>> {
    let table = Mutex::new(Mat::zeros(evidence.timeline.rows, chain.states()));
    let store = |(): &mut (), workspace: &mut Workspace, strips: &mut [Strip]| {
        let (rows, mut totals) = (workspace.indices(), [0.0; BLOCK]);
        for strip in strips.iter() {
            totals.iter_mut().zip(&strip[..rows.len()]).for_each(|(total, p)| *total += p);
        }
        let mut table = table.lock().unwrap_or_else(PoisonError::into_inner);
        for (state, strip) in strips.iter().enumerate() {
            let column = table.col_as_slice_mut(state);
            // Padding repeats the last row, with no weight.
            for (slot, &row) in rows.iter().enumerate().filter(|&(slot, _)| totals[slot] > 0.0) {
                column[row] = strip[slot] / totals[slot];
            }
        }
    };
    let leak = sweep(chain, evidence, (1.0, goal), &|| (), &store)?.leak;
    let mut table = table.into_inner().unwrap_or_else(PoisonError::into_inner);
    for column in table.col_iter_mut().filter(|_| leak > 0.0) {
        column.iter_mut().filter(|p| **p <= 2.0 * leak).for_each(|p| *p = 0.0);
    }
    Ok(table)
}

fn sweep<S: Merge + Send>(
    chain: &Chain,
    evidence: Evidence<'_>,
    (temperature, goal): (f64, Goal),
    zero: &(dyn Fn() -> S + Sync),
    sink: &Sink<'_, S>,
) -> Result<Sweep<S>> {
    let (plan, rows) = (Plan::new(chain, evidence.timeline), evidence.timeline.rows);
    let scaled = || {
        let recursion = &Recursion::scaled(chain, goal);
        let pass = |layout| Pass::new(evidence, layout, recursion, goal);
        let guessed = plan.cut().and_then(|cut| pass(cut).run_guessing(plan.guesses, zero, sink));
        let outcome = guessed.or_else(|| pass(plan.scaled()?).run_exactly(zero, sink))?;
        recursion.finish(outcome, rows, goal)
    };
    let logs = || {
        let Some(layout) = plan.logs() else {
            return serial::sweep(chain, evidence, (temperature, goal), zero, sink);
        };
        let recursion = &Recursion::logs(chain, temperature);
        let outcome = Pass::new(evidence, layout, recursion, goal).run_exactly(zero, sink)?;
        recursion.finish(outcome, rows, goal)
    };
    // A filter gives up once any state is improbable, as those that are left for good soon are.
    let may_scale = temperature == 1.0 && !(goal == Goal::Filter && plan.is_one_way);
    match may_scale.then(scaled).flatten().or_else(logs) {
        Some(sweep) => Ok(sweep),
        None => {
            filter::run(chain, evidence, |_, _| ())?;
            Err(Error::Overflow("the log-likelihood".into()))
        }
    }
}
