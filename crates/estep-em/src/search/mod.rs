//! The search for the best optimum: a few starts, then moves from the best until it is settled.
//!
//! Large data are searched on a subsample first. That is a shortcut, so it is checked: its winner is
//! run on all the rows, and gets moves from a second subsample that holds the rows it explains worst.
//! The budget is counted work, never the clock, so that results repeat.

mod select;
mod trials;

use rand::RngExt;
use trials::{Ground, Trials};

use crate::climb::Climber;
use crate::tuning::{
    BATCH, BUDGET, BUDGET_E_STEPS, FIRST_STARTS, SAMPLE_GROWTH, SAMPLE_ROWS, SAMPLE_SHARE,
    TRIAL_UPDATES,
};
use crate::{
    Effort, Em, Error, Fit, Moves, Plan, Prior, Problem, Random, Result, Rows, Source, Start,
};

/// `in_memory` is the same data as `source`, if they are at hand.
pub(crate) fn search<M: Start>(
    em: &Em,
    template: &M,
    source: &dyn Source<M>,
    prior: &Prior,
    in_memory: Option<&Problem<M>>,
) -> Result<Fit<M>> {
    // With fewer rows than parameters, each row holds its own state in place.
    let rows = SAMPLE_ROWS.max(2 * template.parameters()).max(template.window());
    let search = Search { em, template, source, prior };
    match in_memory {
        _ if prior.observed_rows() > 2 * rows => search.on_part(rows, Some(SAMPLE_GROWTH * rows)),
        Some(whole) => search.on_all(whole),
        None => search.with_problem(&search.sample(None)?, |whole| search.on_all(whole)),
    }
}

struct Search<'a, M: Start> {
    em: &'a Em,
    template: &'a M,
    source: &'a dyn Source<M>,
    prior: &'a Prior,
}

impl<M: Start> Search<'_, M> {
    fn on_all(&self, whole: &Problem<M>) -> Result<Fit<M>> {
        match self.is_single(whole) {
            true => self.single(whole, &self.ground(whole)),
            false => self.explore(whole, self.em.share * BUDGET)?.finish(),
        }
    }

    /// Begins on a subsample of `rows` rows, and again on a `larger` one if that cannot rank its optima.
    fn on_part(&self, rows: usize, larger: Option<usize>) -> Result<Fit<M>> {
        let Self { source, prior, .. } = *self;
        self.with_problem(&self.sample(Some(rows))?, |part| {
            let effort = self.template.effort(part.data);
            let (cost, observations) =
                (cycles(&effort, prior.observed_rows()), prior.observations());
            // An E-step on all the rows has threads of its own.
            let whole = Ground { source, prior, observations, cost, batch: 1 };
            if self.is_single(part) {
                return self.single(part, &whole);
            }
            // No subsample ranks the closest optima, so most of the budget is kept for all the rows.
            let budget = (self.em.share * BUDGET).max(BUDGET_E_STEPS * cost);
            let trials = self.explore(part, SAMPLE_SHARE * budget)?;
            let is_affordable = |&rows: &usize| {
                let first_runs = (FIRST_STARTS * TRIAL_UPDATES) as f64 * cycles(&effort, rows);
                2 * rows < prior.observed_rows() && first_runs < SAMPLE_SHARE * budget
            };
            if let Some(rows) = larger.filter(is_affordable)
                && trials.contenders() > 1
                && !trials.interrupted
            {
                return self.on_part(rows, None);
            }
            let mut trials = trials.carry_to(whole, budget)?;
            self.improve(&mut trials, part, 0, |fit, random| {
                let plan = Plan { model: fit, fitted: true, rows, seed: random.random() };
                self.with_problem(&source.sample(&plan)?.into_rows(), |part| {
                    fit.moves(part, random)
                })
            })?;
            trials.finish()
        })
    }

    /// So many rows at random, or else all.
    fn sample(&self, rows: Option<usize>) -> Result<Rows> {
        let Self { em, template: model, prior, .. } = *self;
        let plan = Plan { model, fitted: false, rows: rows.unwrap_or(usize::MAX), seed: em.seed };
        let mut sample = self.source.sample(&plan)?.into_rows();
        if model.window() > 1 {
            sample.weights.clear();
        } else if let Some(rows) = rows {
            // Each row is to count as one, or a few of them would pass for a well-founded state.
            let scale = prior.row_weight() * rows as f64 / prior.observations();
            sample.weights.iter_mut().for_each(|weight| *weight *= scale);
        }
        Ok(sample)
    }

    fn is_single(&self, problem: &Problem<M>) -> bool {
        let only_start = self.em.restarts == Some(1) && self.em.search == crate::Search::None;
        only_start || self.template.effort(problem.data).patience == 0
    }

    fn single(&self, problem: &Problem<M>, ground: &Ground<M>) -> Result<Fit<M>> {
        let start = self.template.draw(problem, 0, &mut self.stream(0))?;
        let climber = Climber::new(self.em, self.em.prior.then_some(self.prior));
        ground.with_steps(|steps| {
            climber.climb(start, steps)?.into_fit(self.em, Some(self.prior), steps)
        })
    }

    /// Starts and moves on rows that are in memory.
    fn explore<'a>(&'a self, problem: &'a Problem<M>, budget: f64) -> Result<Trials<'a, M>> {
        let mut trials = Trials::new(self.em, self.ground(problem), budget);
        let most = self.em.restarts.unwrap_or(self.template.effort(problem.data).starts);
        // Starts that the caller asked for all run. Others make up for those that fail.
        let first = self.em.restarts.unwrap_or(most.min(FIRST_STARTS));
        let draw = |index| self.template.draw(problem, index, &mut self.stream(index));
        while trials.starts < first && !trials.interrupted {
            trials.run_round(&[], first - trials.starts, &draw)?;
        }
        while trials.best().is_none() && trials.starts < most && trials.can_go_on() {
            trials.run_round(&[], 1, &draw)?;
        }
        trials.require_any()?;
        self.improve(&mut trials, problem, most, |fit, random| fit.moves(problem, random))?;
        Ok(trials)
    }

    /// Tries the moves that `look` suggests for the best fit so far, and new starts up to `most` in
    /// all, until that fit is settled, or runs keep coming back to it, or the budget is spent.
    fn improve(
        &self,
        trials: &mut Trials<M>,
        problem: &Problem<M>,
        most: usize,
        look: impl Fn(&M, &mut Random) -> Result<Moves<M>>,
    ) -> Result<()> {
        let patience = self.template.effort(problem.data).patience;
        let draw = |index| self.template.draw(problem, index, &mut self.stream(index));
        let (mut failures, mut wanderer) = (0, None);
        while trials.can_go_on() && (failures == 0 || trials.returns < patience) {
            // The way to a better optimum may lead through worse ones, so every other look is at the
            // head of a walk, which always steps to the best optimum that is new.
            let walks = failures % 2 == 1 && wanderer.is_some();
            let Some(fit) = wanderer.as_ref().filter(|_| walks).or(trials.best()) else { break };
            let random = &mut self.stream(usize::MAX - trials.starts - trials.moves - failures);
            let Moves { starts, settled } = if self.em.search != crate::Search::None {
                look(fit, random)?
            } else {
                Moves::default()
            };
            // New starts fill the last batch.
            let fresh = most.saturating_sub(trials.starts).min(BATCH - starts.len() % BATCH);
            let fresh = if settled && failures == 0 { 0 } else { fresh };
            if trials.run_round(&starts, fresh, &draw)? {
                (failures, wanderer) = (0, None);
                continue;
            }
            let done = starts.len() + fresh == 0 || (settled && trials.agree());
            if (done && !walks) || !self.em.thorough {
                break;
            }
            if walks || wanderer.is_none() {
                wanderer = trials.novel.take().map(|(_, model)| model);
            }
            failures += 1;
        }
        Ok(())
    }

    fn ground<'a>(&'a self, problem: &'a Problem<M>) -> Ground<'a, M> {
        let Problem { data, prior, .. } = *problem;
        let cost = cycles(&self.template.effort(data), data.rows());
        Ground { source: problem, prior, observations: data.observations(), cost, batch: BATCH }
    }

    fn with_problem<R>(
        &self,
        rows: &Rows,
        work: impl FnOnce(&Problem<M>) -> Result<R>,
    ) -> Result<R> {
        let data = rows.data()?;
        let independent = self.template.window() == 1;
        let prepared = self.template.prepare(if independent { data } else { data.unweighted() })?;
        work(&Problem { data, prepared: &prepared, prior: self.prior })
    }

    /// Each start and each look for moves has its own stream, whichever thread runs it.
    fn stream(&self, index: usize) -> Random {
        let mut random = crate::seeded(self.em.seed);
        random.set_stream(index as u64);
        random
    }
}

fn cycles(effort: &Effort, rows: usize) -> f64 {
    effort.per_row * rows as f64 + effort.per_update
}

/// Whether another start might not meet this error.
fn is_about_the_start(error: &Error) -> bool {
    !matches!(error, Error::Source(_) | Error::Value { .. })
}
