//! The trial runs on one set of rows, the best optima that they found, and the final runs.

use estep_numeric::parallel;

use super::is_about_the_start;
use super::rule::Rule;
use super::trial::{Arena, Course, Optimum, Rival};
use crate::climb::Climber;
use crate::stopping::FEWEST_UPDATES;
use crate::survey::Stage;
use crate::tuning::{BATCH, TRIAL_UPDATES};
use crate::{Effort, Em, Error, Fit, Result, Search, Start, Stop};

/// The distinct optima that are kept.
const LEADERS: usize = 2 * BATCH;

/// A start, and the stage of the prior at which its trial begins.
type Entrant<M> = (M, Stage);
/// Makes the start with a given number.
type Starts<'a, M> = dyn Fn(usize) -> Result<Entrant<M>> + Sync + 'a;

pub(super) struct Trials<'a, M: Start> {
    em: &'a Em,
    arena: Arena<'a, M>,
    pub(super) rule: Rule,
    /// The best few distinct optima, best first.
    leaders: Vec<Optimum<M>>,
    /// The runs that have come back to the best since it was found.
    returns: usize,
    /// The merit of every optimum so far.
    seen: Vec<f64>,
    /// The best optimum of the last round that had not been seen before.
    pub(super) novel: Option<(f64, M)>,
    pub(super) starts: usize,
    pub(super) moves: usize,
    pub(super) interrupted: bool,
    first_error: Option<Error>,
}

impl<'a, M: Start> Trials<'a, M> {
    pub(super) fn new(em: &'a Em, arena: Arena<'a, M>, effort: &Effort) -> Self {
        Self {
            em,
            rule: Rule::new(em.search, effort, arena.observations, arena.prior.row_weight()),
            arena,
            leaders: Vec::new(),
            returns: 0,
            seen: Vec::new(),
            novel: None,
            starts: 0,
            moves: 0,
            interrupted: false,
            first_error: None,
        }
    }

    /// The leaders that the noise of a subsample may have put in the wrong order.
    fn contenders(&self) -> usize {
        self.leaders.partition_point(|leader| leader.merit >= self.bar() - self.rule.noise)
    }

    /// Begins with the contenders of the trials on a subsample.
    ///
    /// The winner may have a state to spare, which EM would take long to move to rows that the subsample
    /// lacked. So if it has not converged after a few updates, the first `moves` from it are tried.
    pub(super) fn take_over(
        &mut self,
        earlier: Trials<M>,
        moves: impl Fn(&M) -> Result<Vec<M>>,
    ) -> Result<()> {
        let contenders = earlier.contenders().min(self.rule.patience / 2).max(1);
        (self.starts, self.moves, self.interrupted) =
            (earlier.starts, earlier.moves, earlier.interrupted);
        let mut models: Vec<M> =
            earlier.leaders.into_iter().map(|leader| leader.run.point.model).collect();
        self.run(1, FEWEST_UPDATES, &|_| Ok((models[0].clone(), Stage::Final)))?;
        let is_done = self.leaders.first().is_none_or(|best| best.run.stop != Stop::OutOfUpdates);
        if let Some(winner) = self.best().filter(|_| !is_done && !self.interrupted) {
            models[0] = winner.clone();
            let moves = moves(winner)?;
            self.run_round(&moves[..moves.len().min(BATCH)], 0, &|_| {
                unreachable!("no start is drawn")
            })?;
        }
        for (rank, model) in models.iter().enumerate().skip(usize::from(is_done)) {
            if self.leaders.is_empty() || (rank < contenders && !self.interrupted) {
                self.run(1, TRIAL_UPDATES, &|_| Ok((model.clone(), Stage::Final)))?;
            }
        }
        self.rule.restart();
        // If the best has no rival, the runs that came back to it there still speak for it.
        self.returns = self.returns.max(if contenders > 1 { 0 } else { earlier.returns });
        self.require_any()
    }

    /// The merit that a run has to beat.
    fn bar(&self) -> f64 {
        self.leaders.first().map_or(f64::NEG_INFINITY, |best| best.merit)
    }

    pub(super) fn best(&self) -> Option<&M> {
        self.leaders.first().map(|best| &best.run.point.model)
    }

    /// Whether a run has come back to the best for each of the leaders. A thorough search asks for more.
    pub(super) fn agree(&self) -> bool {
        let least = if self.rule.is_thorough() { 4 * LEADERS } else { 0 };
        self.returns >= self.leaders.len().max(least)
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.rule.runs_left(self.returns) > 0 && !self.interrupted
    }

    pub(super) fn require_any(&mut self) -> Result<()> {
        let error = self.first_error.take().filter(|_| self.leaders.is_empty());
        error.map_or(Ok(()), Err)
    }

    /// Runs the next batch of starts, but no more than `most`.
    pub(super) fn run_starts(&mut self, most: usize, draw: &Starts<M>) -> Result<()> {
        let (drawn, count) = (self.starts, most.min(self.arena.batch));
        self.starts += count;
        self.run(count, TRIAL_UPDATES, &|index| draw(drawn + index)).map(drop)
    }

    /// Runs the `moves` and then `fresh` new starts, until a batch of them beats the best.
    pub(super) fn run_round(
        &mut self,
        moves: &[M],
        fresh: usize,
        draw: &Starts<M>,
    ) -> Result<bool> {
        let (total, drawn, mut first) = (moves.len() + fresh, self.starts, 0);
        self.novel = None;
        while first < total && self.can_go_on() {
            let end = total.min(first + self.arena.batch.min(self.rule.runs_left(self.returns)));
            self.moves += end.min(moves.len()).saturating_sub(first);
            self.starts = drawn + end.saturating_sub(moves.len());
            // On large data the stronger prior would change nothing. And the last nats of a thorough
            // search may lie where it has no optimum.
            let is_plain =
                self.arena.batch == 1 || (self.rule.is_thorough() && self.moves.is_multiple_of(2));
            let stage = if is_plain { Stage::Final } else { Stage::Trial };
            let gained =
                self.run(end - first, TRIAL_UPDATES, &|index| match moves.get(first + index) {
                    Some(start) => Ok((start.clone(), stage)),
                    None => draw(drawn + first + index - moves.len()),
                })?;
            if gained {
                return Ok(true);
            }
            first = end;
        }
        Ok(false)
    }

    /// A run that crosses a plateau seems unable to win. Where the search has no moves to make up for
    /// its loss, the first starts are not given up.
    fn is_patient(&self) -> bool {
        let is_first = self.arena.batch > 1 && self.starts <= self.rule.patience + 1;
        is_first && self.em.search != Search::None && self.moves == 0
    }

    fn run(&mut self, count: usize, updates: usize, start: &Starts<M>) -> Result<bool> {
        // Trials always use the prior. Without it, what a subsample lacks would become impossible.
        let updates = if self.interrupted { 0 } else { self.em.iterations.min(updates) };
        let em = &self
            .em
            .clone()
            .iterations(updates)
            .tolerance(self.em.tolerance.max(self.rule.tolerance / self.arena.observations));
        let rival = self.leaders.first().filter(|_| !self.is_patient());
        let rival = rival.map(|best| Rival {
            merit: best.merit,
            log_likelihood: best.run.point.data_term,
            release: best.release,
        });
        let course = Course { em, rule: &self.rule, rival };
        let arena = &self.arena;
        let outcomes = parallel::map(count, |index| {
            start(index).and_then(|(start, stage)| arena.trial(start, stage, course))
        });

        let (same, mut gained) = (self.rule.same(), false);
        for outcome in outcomes {
            let found = match outcome {
                Ok(found) => found,
                Err(error) if is_about_the_start(&error) => {
                    self.rule.record(self.bar(), updates as f64 * self.arena.cost);
                    self.first_error.get_or_insert(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            self.interrupted |= found.run.stop == Stop::Interrupted;
            let lead = self.leaders.first().map_or(f64::INFINITY, |best| found.merit - best.merit);
            if lead > same {
                (gained, self.returns) = (true, 0);
            } else {
                self.returns += usize::from(lead >= -same);
            }
            if self.seen.iter().all(|merit| (merit - found.merit).abs() > same) {
                self.seen.push(found.merit);
                if self.novel.as_ref().is_none_or(|novel| found.merit > novel.0) {
                    self.novel = Some((found.merit, found.run.point.model.clone()));
                }
            }
            let cycles = found.run.e_steps as f64 * self.arena.cost;
            self.admit(found, same);
            self.rule.record(self.bar(), cycles);
        }
        Ok(gained)
    }

    /// Of two runs that end within `same` nats the earlier stays, so that rounding decides nothing.
    fn admit(&mut self, found: Optimum<M>, same: f64) {
        if self.leaders.iter().all(|leader| (leader.merit - found.merit).abs() > same) {
            let rank = self.leaders.partition_point(|leader| leader.merit > found.merit);
            self.leaders.insert(rank, found);
            // The best fit that uses all its states stays, since it may be preferred in the end.
            let sound = self.leaders.iter().position(|leader| leader.wasted == 0);
            if self.leaders.len() > LEADERS {
                self.leaders.remove(if sound == Some(LEADERS) { LEADERS - 1 } else { LEADERS });
            }
        }
    }

    /// Runs the best optimum on with the caller's own settings. The other leaders follow if the search
    /// is thorough, or if that fails.
    pub(super) fn finish(mut self) -> Result<Fit<M>> {
        let (em, prior, mut others) = (self.em, self.arena.prior, Vec::new());
        let (mut leaders, mut finished) =
            (std::mem::take(&mut self.leaders), Vec::<Optimum<M>>::new());
        // A fit that wastes a state is a good one to move on from, but a poor one to return.
        let worth =
            |found: &Optimum<M>| found.merit - found.wasted as f64 * self.arena.observations;
        leaders.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        for leader in leaders {
            let bar = finished.first().map_or(f64::NEG_INFINITY, worth);
            if !finished.is_empty()
                && (self.interrupted
                    || !(self.rule.is_thorough() || bar < worth(&leader) - self.rule.same()))
            {
                others.push(leader);
                continue;
            }
            let climber = Climber::new(em, em.prior.then_some(prior)).chasing(bar, em.iterations);
            let outcome = self.arena.with_steps(|steps| match em.prior {
                _ if self.interrupted => Ok(leader.run),
                true if !leader.run.gave_up => climber.resume(leader.run, steps),
                _ => climber.take_over(leader.run, steps),
            });
            match outcome {
                Ok(run) => {
                    self.interrupted |= run.stop == Stop::Interrupted;
                    // Of two runs to one optimum the earlier stays, so that rounding decides nothing.
                    let found = self.arena.rank(run);
                    let leads = worth(&found) > bar + 10.0 * em.tolerance * self.arena.observations;
                    finished.insert(if leads { 0 } else { finished.len() }, found);
                }
                Err(error) if is_about_the_start(&error) => {
                    self.first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        self.leaders = finished;
        self.require_any()?;

        let mut best = self.leaders.remove(0).run;
        if self.interrupted {
            best.stop = Stop::Interrupted;
        }
        let below = best.point.data_term - self.rule.same();
        let level = self.rule.tolerance;
        let runner_up = (self.leaders.iter().chain(&others))
            .filter(|other| matches!(other.run.trace[..], [.., a, b] if b - a < level))
            .filter(|_| em.temperature == 1.0)
            .map(|other| other.run.point.data_term)
            .find(|&other| other < below);
        let fit = self.arena.with_steps(|steps| best.into_fit(em, Some(prior), steps))?;
        let runner_up = runner_up.filter(|&other| other < fit.log_likelihood);
        Ok(Fit { starts: self.starts, moves: self.moves, runner_up, ..fit })
    }
}
