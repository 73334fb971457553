//! The questions that a chain answers, and the algorithm that each is sent to.

use std::ops::IndexMut;
use std::sync::{Mutex, PoisonError};

use estep_logspace::strip::{BLOCK, Strip};
use estep_numeric::limits::require_room;
use estep_numeric::{Error, Merge, Result};

use crate::chain::{Chain, Trellis};
use crate::evidence::Evidence;
use crate::posterior::{Expectation, Filtered, Goal, Path, Posterior, Task};
use crate::probabilities::Probabilities;
use crate::{best_path, rows, segments, spells};

/// Below this temperature, dividing by it could overflow, and the best path has all the weight anyway.
const FROZEN: f64 = 1e-100;

/// Each of these gives [`Error::Impossible`] if the evidence has probability zero under the chain.
impl Chain<'_> {
    /// ln p(x)
    pub fn log_likelihood(&self, evidence: &dyn Evidence) -> Result<f64> {
        self.objective(evidence, 1.0)
    }

    /// p(sₜ | x₁..xₜ) for each row.
    pub fn filter(&self, evidence: &dyn Evidence) -> Result<Probabilities> {
        let mut table = self.empty_table(evidence)?;
        table.log_likelihood = self.filter_into(evidence, &mut table)?;
        Ok(table)
    }

    /// p(sₜ | all the rows of its sequence) for each row.
    pub fn smooth(&self, evidence: &dyn Evidence) -> Result<Probabilities> {
        let mut table = self.empty_table(evidence)?;
        table.log_likelihood = self.smooth_into(evidence, &mut table)?;
        Ok(table)
    }

    /// [`Self::filter`] into a rows × K matrix of any library. Returns the log-likelihood.
    pub fn filter_into<T>(&self, evidence: &dyn Evidence, table: &mut T) -> Result<f64>
    where
        T: IndexMut<(usize, usize), Output = f64> + Send,
    {
        tabulate(Trellis::new(*self, evidence)?, Goal::Filter, table)
    }

    /// [`Self::smooth`] into a rows × K matrix of any library. Returns the log-likelihood.
    pub fn smooth_into<T>(&self, evidence: &dyn Evidence, table: &mut T) -> Result<f64>
    where
        T: IndexMut<(usize, usize), Output = f64> + Send,
    {
        tabulate(Trellis::new(*self, evidence)?, Goal::Smooth, table)
    }

    /// The probabilities of the last state of each sequence, which forecasts start from.
    pub fn last_states(&self, evidence: &dyn Evidence) -> Result<Probabilities> {
        let trellis = Trellis::new(*self, evidence)?;
        let last_rows: Vec<usize> = trellis.sequences.iter().map(|rows| rows.end - 1).collect();
        let mut is_last = vec![false; trellis.sequences.rows];
        last_rows.iter().for_each(|&row| is_last[row] = true);
        let mut table = Probabilities::zeros(last_rows.len(), trellis.states);
        let found = for_each_block(trellis, Goal::Filter, &mut |rows, strips, totals| {
            for slot in (0..rows.len()).filter(|&slot| is_last[rows[slot]] && totals[slot] > 0.0) {
                let sequence = last_rows.partition_point(|&last| last < rows[slot]);
                (0..strips.len()).for_each(|k| table[(sequence, k)] = strips[k][slot]);
            }
        })?;
        table.log_likelihood = found.objective;
        Ok(table)
    }

    /// What a forecast of spells needs besides [`Self::last_states`]. For each sequence, and each of so
    /// many `steps` after it, there are K chances that its last spell ends just before that step, given
    /// its state and that it has lasted until then. There is nothing unless the chain has spells.
    pub fn endings_ahead(
        &self,
        evidence: &dyn Evidence,
        steps: &dyn Fn(usize) -> usize,
    ) -> Result<Vec<Vec<f64>>> {
        let trellis = Trellis::new(*self, evidence)?;
        self.spells().map_or(Ok(Vec::new()), |spells| spells::endings_ahead(trellis, spells, steps))
    }

    /// Gives `visit` what a filter knows after one row after another.
    pub fn for_each_filtered(
        &self,
        evidence: &dyn Evidence,
        visit: &mut dyn FnMut(Filtered<'_>),
    ) -> Result<()> {
        let trellis = Trellis::new(*self, evidence)?;
        match self.spells() {
            Some(spells) => spells::filter_each(trellis, spells, visit),
            None => rows::filter_each(trellis, &mut |row, log_density, belief| {
                visit(Filtered {
                    row,
                    log_density,
                    probabilities: belief.probabilities(),
                    endings: &[],
                });
            }),
        }
    }

    /// The most probable path. Ties go to the lowest state.
    pub fn viterbi(&self, evidence: &dyn Evidence) -> Result<Path> {
        viterbi(Trellis::new(*self, evidence)?)
    }

    /// So many paths from p(s | x), one after another, each with a state for every row.
    /// `uniform` must draw from [0, 1).
    pub fn sample_paths(
        &self,
        evidence: &dyn Evidence,
        draws: usize,
        uniform: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<usize>> {
        let trellis = Trellis::new(*self, evidence)?;
        match self.spells() {
            Some(spells) => spells::sample_paths(trellis, spells, draws, uniform),
            None => rows::sample_paths(trellis, draws, uniform),
        }
    }

    /// The log-likelihood, and the expected counts of first states and of transitions.
    pub fn counts(&self, evidence: &dyn Evidence) -> Result<Expectation> {
        self.expect(evidence, 1.0, &|| (), &|(), _| ())
    }

    /// [`Self::counts`] at any temperature, with a sum over the posteriors of all blocks: the E-step
    /// of an HMM. Each piece of the data gets a sum from `zero`, and `add` adds a block to it. The
    /// sums are merged in a fixed order.
    pub fn expect<S: Merge + Send>(
        &self,
        evidence: &dyn Evidence,
        temperature: f64,
        zero: &(dyn Fn() -> S + Sync),
        add: &(dyn Fn(&mut S, Posterior<'_>) + Sync),
    ) -> Result<Expectation<S>> {
        run(Trellis::new(*self, evidence)?, &Task { goal: Goal::Smooth, temperature, zero, add })
    }

    /// [`Expectation::objective`] alone.
    pub fn objective(&self, evidence: &dyn Evidence, temperature: f64) -> Result<f64> {
        let task = Task { goal: Goal::Objective, temperature, zero: &|| (), add: &|(), _| () };
        Ok(run(Trellis::new(*self, evidence)?, &task)?.objective)
    }

    fn empty_table(&self, evidence: &dyn Evidence) -> Result<Probabilities> {
        require_room("rows", evidence.sequences().rows, self.states())?;
        Ok(Probabilities::zeros(evidence.sequences().rows, self.states()))
    }
}

fn viterbi(trellis: Trellis<'_>) -> Result<Path> {
    match trellis.chain.spells() {
        Some(spells) => spells::viterbi(trellis, spells),
        None => rows::viterbi(trellis),
    }
}

fn run<S: Merge + Send>(trellis: Trellis<'_>, task: &Task<'_, S>) -> Result<Expectation<S>> {
    if !(0.0..f64::INFINITY).contains(&task.temperature) {
        return Err(Error::parameter("temperature", "it must be finite, and at least 0"));
    }
    if task.temperature < FROZEN {
        return best_path::count(trellis, viterbi(trellis)?, task);
    }
    if let Some(spells) = trellis.chain.spells() {
        if task.temperature != 1.0 {
            return Err(Error::parameter("temperature", "with durations it must be 1 or 0"));
        }
        return spells::forward_backward(trellis, spells, task);
    }
    if let Some(expectation) = segments::forward_backward(trellis, task) {
        return Ok(expectation);
    }
    rows::forward_backward(trellis, task)
}

/// Takes the rows of a block, a strip of probabilities for each state, and a strip that is 0 for
/// the rows that are only padding.
type Store<'a> = dyn FnMut(&[usize], &[Strip], &[f64; BLOCK]) + Send + 'a;

/// Gives `store` every block, one at a time. A block comes again if a shortcut proves inexact.
fn for_each_block(trellis: Trellis<'_>, goal: Goal, store: &mut Store<'_>) -> Result<Expectation> {
    let store = Mutex::new(store);
    let add = |(): &mut (), Posterior { block, states, .. }: Posterior<'_>| {
        // Dividing by the totals removes rounding, so that a certain state gets exactly 1.
        let (rows, mut totals) = (block.rows(), [0.0; BLOCK]);
        for strip in states.iter() {
            totals.iter_mut().zip(&strip[..rows.len()]).for_each(|(total, p)| *total += p);
        }
        for strip in states.iter_mut() {
            strip[..rows.len()].iter_mut().zip(&totals).for_each(|(p, total)| *p /= total);
        }
        store.lock().unwrap_or_else(PoisonError::into_inner)(rows, states, &totals);
    };
    run(trellis, &Task { goal, temperature: 1.0, zero: &|| (), add: &add })
}

fn tabulate<T>(trellis: Trellis<'_>, goal: Goal, table: &mut T) -> Result<f64>
where
    T: IndexMut<(usize, usize), Output = f64> + Send,
{
    let Expectation { objective, error_bound, .. } =
        for_each_block(trellis, goal, &mut |rows, strips, totals| {
            for (state, strip) in strips.iter().enumerate() {
                for ((&row, &probability), &total) in rows.iter().zip(&strip[..]).zip(totals) {
                    if total > 0.0 {
                        table[(row, state)] = probability;
                    }
                }
            }
        })?;
    // What lies within the error is taken for 0, so that a state that cannot be reached has exactly 0.
    for row in (0..trellis.sequences.rows).take_while(|_| error_bound > 0.0) {
        for state in 0..trellis.states {
            if table[(row, state)] <= 2.0 * error_bound {
                table[(row, state)] = 0.0;
            }
        }
    }
    Ok(objective)
}
