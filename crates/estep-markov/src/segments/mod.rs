//! Forward-backward, vectorised and threaded along time.
//!
//! The rows of all sequences are cut into equal segments, one per vector lane (`layout`). Each
//! segment needs α from the segment before it and β from the one after (`boundaries`). The
//! recursions then run on scaled probabilities (`scaled`) or on logarithms (`logs`).
//!
//! The fast choices are tried first, and each comes with a test of whether it was exact:
//! 1. scaled, with α and β guessed from short windows, which is right if the chain soon forgets
//!    its past;
//! 2. scaled, with exact α and β;
//! 3. logarithms, with exact α and β, if underflow could have mattered.
//!
//! Exact α and β within a long sequence are costly when there are many states. Such a sequence is
//! taken whole: scaled on one lane, or else by the recursions of [`crate::rows`].

mod bands;
mod boundaries;
mod frame;
mod layout;
mod logs;
mod pass;
mod plan;
mod recursion;
mod run;
mod scaled;
mod slabs;
mod varying;

use estep_numeric::Merge;
use logs::Logs;
use pass::Pass;
use plan::Plan;
use recursion::Recursion;
use scaled::Scaled;

use crate::chain::Trellis;
use crate::posterior::{Expectation, Goal, Task};

/// `None` if the data are impossible, or if no recursion here is both exact and worth its cost.
pub(crate) fn forward_backward<S: Merge + Send>(
    trellis: Trellis<'_>,
    task: &Task<'_, S>,
) -> Option<Expectation<S>> {
    let (plan, constant) = (Plan::new(trellis), trellis.chain.transitions.constant());
    // A filter is tested without a backward pass, which would work out varying transitions again.
    let goal = match task.goal {
        Goal::Objective if constant.is_none() => Goal::Filter,
        goal => goal,
    };
    let scaled = || {
        let recursion = &Recursion::Scaled(Scaled::new(trellis.chain, goal));
        let pass = |layout| Pass::new(trellis, layout, recursion, goal);
        let guess = |&guess| pass(plan.for_guesses()?).run_guessing(guess, task);
        let guessed = plan.guesses.iter().find_map(guess);
        let totals = guessed.or_else(|| pass(plan.for_scaled()?).run_exactly(task))?;
        totals.finish(trellis, recursion, goal)
    };
    let logs = || {
        let (layout, matrix) = plan.for_logs().zip(constant)?;
        let recursion =
            &Recursion::Logs(Logs::new(trellis.chain.initial, matrix, task.temperature));
        Pass::new(trellis, layout, recursion, goal)
            .run_exactly(task)?
            .finish(trellis, recursion, goal)
    };
    // A scaled filter fails its test once any state is very improbable. In a chain that never goes
    // back, the states that it has left soon are.
    let may_scale = task.temperature == 1.0 && !(goal == Goal::Filter && plan.is_one_way);
    may_scale.then(scaled).flatten().or_else(logs)
}
