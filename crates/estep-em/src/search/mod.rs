//! The search for the global optimum. It runs EM from a few independent starts, and then from moves:
//! changes to a few states of the best fit, such as a split and a merge. Each such short run is a trial.
//! The stopping [`rule`] ends the search.
//!
//! Large data are searched on a subsample first. That is a shortcut, so it is checked: its winner is
//! run on all the rows, and gets moves from a second subsample that holds the rows it explains worst.
//! The rule counts runs and work, never time, so that results repeat.

mod rule;
mod trial;
mod trials;

use rand::RngExt;
use trial::TrialData;
use trials::{Starts, Trials};

use crate::run::Runner;
use crate::survey::Stage;
use crate::tuning::{BATCH, SAMPLE_ROWS, STATE_ROWS};
use crate::{
    Effort, Em, Error, Fit, Moves, Plan, Prior, Problem, Random, Result, Rows, Search, Source,
    Start,
};

/// `in_memory` is the same data as `source`, if they are at hand. The `given` starts are tried besides
/// those that are drawn.
pub(crate) fn search<M: Start>(
    em: &Em,
    template: &M,
    source: &dyn Source<M>,
    prior: &Prior,
    in_memory: Option<&Problem<M>>,
    given: &[M],
) -> Result<Fit<M>> {
    let rows = sample_rows(template);
    let search = Searcher { em, template, source, prior, for_starts: &prior.for_starts(), given };
    match in_memory {
        _ if prior.observed_rows() > 2 * rows => search.on_subsample(rows),
        Some(whole) => search.on_all_rows(&Problem { prior: search.for_starts, em, ..*whole }),
        None => search.with_problem(None, |whole| search.on_all_rows(whole)),
    }
}

/// The number of rows in a subsample.
pub(crate) fn sample_rows(template: &impl Start) -> usize {
    // With fewer rows than parameters, every assignment of the rows would be a local optimum.
    // `fewest_rows` is the number of states.
    let for_states = STATE_ROWS * template.fewest_rows();
    SAMPLE_ROWS.max(for_states).max(2 * template.parameters()).max(template.window())
}

/// A random subsample of about `rows` rows, or all the rows if that is `None`.
pub(crate) fn sample<M: Start>(
    em: &Em,
    model: &M,
    source: &dyn Source<M>,
    prior: &Prior,
    rows: Option<usize>,
) -> Result<Rows> {
    let plan = Plan { model, fitted: false, rows: rows.unwrap_or(usize::MAX), seed: em.seed };
    let mut sample = source.sample(&plan)?.into_rows();
    if model.window() > 1 {
        // A model of sequences may refuse weights, so it gets only those that the caller gave.
        if rows.is_some() || sample.weights.iter().all(|&weight| weight == 1.0) {
            sample.weights.clear();
        }
    } else if let Some(rows) = rows {
        // Scale the weights to one for each row drawn. Otherwise a state with a few heavy rows would
        // seem well estimated.
        let scale = prior.row_weight() * rows as f64 / prior.observations();
        sample.weights.iter_mut().for_each(|weight| *weight *= scale);
    }
    Ok(sample)
}

struct Searcher<'a, M: Start> {
    em: &'a Em,
    template: &'a M,
    source: &'a dyn Source<M>,
    prior: &'a Prior,
    /// The prior of starts and moves.
    for_starts: &'a Prior,
    given: &'a [M],
}

impl<M: Start> Searcher<'_, M> {
    fn on_all_rows(&self, whole: &Problem<M>) -> Result<Fit<M>> {
        match self.needs_one_run(whole) {
            true => self.one_run(whole, &self.trial_data(whole)),
            false => self.explore(whole)?.finish(),
        }
    }

    /// Begins on a subsample of `rows` rows.
    fn on_subsample(&self, rows: usize) -> Result<Fit<M>> {
        let Self { source, prior, .. } = *self;
        self.with_problem(Some(rows), |subsample| {
            let effort = self.template.effort(subsample.data);
            let (cost, observations) =
                (cycles(&effort, prior.observed_rows()), prior.observations());
            // An E-step on all the rows has threads of its own.
            let whole = TrialData { source, prior, observations, cost, batch: 1 };
            if self.needs_one_run(subsample) {
                return self.one_run(subsample, &whole);
            }
            let mut trials = Trials::new(self.em, whole, &effort);
            trials.rule.shorten(rows as f64 / prior.observed_rows() as f64);
            let suggest_moves = |fit: &M, random: &mut Random| {
                let plan = Plan { model: fit, fitted: true, rows, seed: random.random() };
                let rows = source.sample(&plan)?.into_rows();
                let data = rows.data()?;
                let prepared =
                    fit.prepare(if fit.window() == 1 { data } else { data.unweighted() })?;
                let prior = self.for_starts;
                fit.moves(&Problem { data, prepared: &prepared, prior, em: self.em }, random)
            };
            let first_moves = |fit: &M| match self.em.search {
                Search::None => Ok(Vec::new()),
                _ => Ok(suggest_moves(fit, &mut self.stream(usize::MAX))?.starts),
            };
            trials.continue_from(self.explore(subsample)?, first_moves)?;
            self.improve(&mut trials, None, suggest_moves)?;
            trials.finish()
        })
    }

    fn needs_one_run(&self, problem: &Problem<M>) -> bool {
        let only_start = self.em.restarts == Some(1) && self.em.search == Search::None;
        only_start || self.template.effort(problem.data).patience == 0
    }

    fn one_run(&self, problem: &Problem<M>, data: &TrialData<M>) -> Result<Fit<M>> {
        let start = self.template.draw(problem, 0, &mut self.stream(0))?;
        let runner = Runner::new(self.em, self.em.has_prior().then_some(self.prior));
        data.with_e_steps(|steps| {
            runner.run(start, steps)?.into_fit(self.em, Some(self.prior), steps)
        })
    }

    /// Starts and moves on rows that are in memory.
    fn explore<'a>(&'a self, problem: &'a Problem<M>) -> Result<Trials<'a, M>> {
        let effort = self.template.effort(problem.data);
        let mut trials = Trials::new(self.em, self.trial_data(problem), &effort);
        // If the caller set the number of starts, exactly that many run. Otherwise one batch runs, and if
        // all of it fails, more starts follow until one succeeds.
        let (asked, draw) = (self.em.restarts, |index| self.draw(problem, index));
        let first = asked.unwrap_or(BATCH);
        while trials.starts < first && !trials.interrupted {
            trials.run_starts(first - trials.starts, &draw)?;
        }
        while trials.best().is_none() && asked.is_none() && trials.can_go_on() {
            trials.run_starts(1, &draw)?;
        }
        trials.run_given(self.given)?;
        trials.require_any()?;
        let draw = asked.is_none().then_some(&draw as &Starts<M>);
        self.improve(&mut trials, draw, |fit, random| fit.moves(problem, random))?;
        Ok(trials)
    }

    /// Start number `index`, and the stage at which its trial begins. Every other one begins with
    /// tied covariances, which find flat, parallel clusters and cannot fit a few stray rows.
    fn draw(&self, problem: &Problem<M>, index: usize) -> Result<(M, Stage)> {
        let stage = if index % 2 == 1 { Stage::Tied } else { Stage::Trial };
        let problem = Problem { prior: &self.for_starts.at(stage, Vec::new()), ..*problem };
        Ok((self.template.draw(&problem, index, &mut self.stream(index))?, stage))
    }

    /// Tries the moves that are suggested for the best fit so far, and new starts if it can `draw` any,
    /// until that fit is settled or the rule ends the search.
    fn improve(
        &self,
        trials: &mut Trials<M>,
        draw: Option<&Starts<M>>,
        suggest_moves: impl Fn(&M, &mut Random) -> Result<Moves<M>>,
    ) -> Result<()> {
        let (mut failures, mut walk) = (0, None);
        while trials.can_go_on() {
            // The way to a better optimum may lead through worse ones. So after a round without a gain,
            // every other round makes its moves from `walk` instead of the best fit. As in a tabu search,
            // `walk` steps to the best optimum of its round that had not been seen before, even if that is
            // worse.
            let walks = failures % 2 == 1 && walk.is_some();
            let Some(fit) = walk.as_ref().filter(|_| walks).or(trials.best()) else { break };
            let random = &mut self.stream(usize::MAX - trials.starts - trials.moves - failures);
            let Moves { starts, settled } = if self.em.search != Search::None {
                suggest_moves(fit, random)?
            } else {
                Moves::default()
            };
            let draw = draw.filter(|_| !(settled && failures == 0));
            if trials.run_round(&starts, draw)? {
                (failures, walk) = (0, None);
                continue;
            }
            let done = (starts.is_empty() && draw.is_none()) || (settled && trials.agree());
            if done && !walks {
                break;
            }
            if walks || walk.is_none() {
                walk = trials.best_new.take().map(|(_, model)| model);
            }
            failures += 1;
        }
        Ok(())
    }

    fn trial_data<'a>(&'a self, problem: &'a Problem<M>) -> TrialData<'a, M> {
        let (data, prior) = (problem.data, self.prior);
        let cost = cycles(&self.template.effort(data), data.rows());
        TrialData { source: problem, prior, observations: data.observations(), cost, batch: BATCH }
    }

    /// Does `work` on a [`sample`] of the rows.
    fn with_problem<R>(
        &self,
        rows: Option<usize>,
        work: impl FnOnce(&Problem<M>) -> Result<R>,
    ) -> Result<R> {
        let rows = sample(self.em, self.template, self.source, self.prior, rows)?;
        let data = rows.data()?;
        let prepared = self.template.prepare(data)?;
        work(&Problem { data, prepared: &prepared, prior: self.for_starts, em: self.em })
    }

    /// Each start and each search for moves has its own stream, whichever thread runs it.
    fn stream(&self, index: usize) -> Random {
        let mut random = crate::seeded(self.em.seed);
        random.set_stream(index as u64);
        random
    }
}

fn cycles(effort: &Effort, rows: usize) -> f64 {
    effort.per_row * rows as f64 + effort.per_update
}

/// Whether this error may be specific to one start, so that the search should go on with others.
fn is_about_the_start(error: &Error) -> bool {
    !matches!(error, Error::Source(_) | Error::Value { .. })
}
