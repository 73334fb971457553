//! Trial runs on one set of rows, the best optima that they found, and the final runs.

use estep_numeric::parallel;

use super::is_about_the_start;
use crate::climb::{Climber, Run, Steps};
use crate::tuning::{BATCH, FIRST_STARTS, SAME, TRIAL_TOLERANCE, TRIAL_UPDATES};
use crate::{Assessment, Diagnostic, Em, Error, Fit, Prior, Result, Source, Start, Stop};

/// Makes the start with a given number.
type Starts<'a, M> = dyn Fn(usize) -> Result<M> + Sync + 'a;

struct Optimum<M: Start> {
    run: Run<M>,
    /// The objective without its optimism.
    merit: f64,
}

/// The rows that runs are made on.
pub(super) struct Ground<'a, M> {
    pub(super) source: &'a dyn Source<M>,
    pub(super) prior: &'a Prior,
    pub(super) observations: f64,
    /// The cycles of an E-step.
    pub(super) cost: f64,
    /// The runs that are made side by side. It is fixed so that the thread count changes nothing.
    pub(super) batch: usize,
}

impl<M: Start> Ground<'_, M> {
    pub(super) fn with_steps<R>(&self, work: impl FnOnce(&Steps<M, Error>) -> R) -> R {
        let e_step = &|model: &M, temperature| self.source.expect(model, temperature);
        work(&Steps { e_step, objective: None, observations: self.observations })
    }

    fn rank(&self, run: Run<M>) -> Optimum<M> {
        let Assessment { optimism, diagnostics, .. } = run.assess(self.prior);
        let is_idle = |found: &&Diagnostic| {
            matches!(found, Diagnostic::Copies { .. } | Diagnostic::FewRows { rows: ..0.5, .. })
        };
        // Leaving a state idle would dodge its optimism, so that costs a nat for each row.
        let idle = if optimism.is_empty() { 0 } else { diagnostics.iter().filter(is_idle).count() };
        let charge = optimism.iter().sum::<f64>() + idle as f64 * self.observations;
        Optimum { merit: run.point.objective - charge, run }
    }
}

pub(super) struct Trials<'a, M: Start> {
    em: &'a Em,
    ground: Ground<'a, M>,
    budget: f64,
    /// The cycles that gained nothing.
    spent: f64,
    /// The best few distinct optima, best first.
    leaders: Vec<Optimum<M>>,
    /// The runs that have come back to the best since it was found.
    pub(super) returns: usize,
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
    pub(super) fn new(em: &'a Em, ground: Ground<'a, M>, budget: f64) -> Self {
        Self {
            em,
            ground,
            budget,
            spent: 0.0,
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

    /// The leaders that noise, which is worth half a nat a parameter, may have put in the wrong order.
    pub(super) fn contenders(&self) -> usize {
        let noise = 0.5 * self.best().map_or(0, M::parameters) as f64;
        self.leaders.partition_point(|leader| leader.merit >= self.bar() - noise)
    }

    /// Trials on all the rows, which begin with the contenders of a subsample.
    pub(super) fn carry_to(mut self, ground: Ground<'a, M>, budget: f64) -> Result<Self> {
        let (contenders, leaders) = (self.contenders(), std::mem::take(&mut self.leaders));
        // If the best has no rival, the runs that came back to it there still speak for it.
        let returns = if contenders > 1 { 0 } else { self.returns };
        let mut trials = Self { ground, budget, spent: 0.0, seen: Vec::new(), ..self };
        for (rank, Optimum { run, .. }) in leaders.into_iter().enumerate() {
            if trials.leaders.is_empty() || (rank < contenders && trials.can_go_on()) {
                let model = run.point.model;
                trials.run(1, &|_| Ok(model.clone()))?;
            }
        }
        trials.require_any()?;
        Ok(Self { returns: trials.returns.max(returns), ..trials })
    }

    /// The merit that a run has to beat.
    fn bar(&self) -> f64 {
        self.leaders.first().map_or(f64::NEG_INFINITY, |best| best.merit)
    }

    pub(super) fn best(&self) -> Option<&M> {
        self.leaders.first().map(|best| &best.run.point.model)
    }

    /// Whether a run has come back to the best for each of the leaders.
    pub(super) fn agree(&self) -> bool {
        self.returns >= self.leaders.len()
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.spent < self.budget && !self.interrupted
    }

    pub(super) fn require_any(&mut self) -> Result<()> {
        let error = self.first_error.take().filter(|_| self.leaders.is_empty());
        error.map_or(Ok(()), Err)
    }

    /// Runs the `moves` and then `fresh` new starts, until a batch of them beats the best.
    pub(super) fn run_round(
        &mut self,
        moves: &[M],
        fresh: usize,
        draw: &Starts<M>,
    ) -> Result<bool> {
        let (total, drawn) = (moves.len() + fresh, self.starts);
        self.novel = None;
        for first in (0..total).step_by(self.ground.batch) {
            let end = total.min(first + self.ground.batch);
            self.moves += end.min(moves.len()).saturating_sub(first);
            self.starts = drawn + end.saturating_sub(moves.len());
            let gained = self.run(end - first, &|index| match moves.get(first + index) {
                Some(start) => Ok(start.clone()),
                None => draw(drawn + first + index - moves.len()),
            })?;
            if gained || !self.can_go_on() {
                return Ok(gained);
            }
        }
        Ok(false)
    }

    /// A run that crosses a plateau seems unable to win. Where the search has no moves to make up for
    /// its loss, the first batches of starts are not given up.
    fn is_patient(&self) -> bool {
        let is_first = self.ground.batch > 1 && self.starts <= FIRST_STARTS + BATCH;
        is_first && self.em.search != crate::Search::None && self.moves == 0
    }

    fn run(&mut self, count: usize, start: &Starts<M>) -> Result<bool> {
        // Trials always use the prior. Without it, what a subsample lacks would become impossible.
        let updates = if self.interrupted { 0 } else { self.em.iterations.min(TRIAL_UPDATES) };
        let em =
            self.em.clone().iterations(updates).tolerance(self.em.tolerance.max(TRIAL_TOLERANCE));
        let climber = Climber::new(&em, Some(self.ground.prior))
            .on_trial((self.spent / self.budget).min(1.0))
            .chasing(if self.is_patient() { f64::NEG_INFINITY } else { self.bar() });
        let ground = &self.ground;
        let outcomes = parallel::map(count, |index| {
            Ok(ground.rank(ground.with_steps(|steps| climber.climb(start(index)?, steps))?))
        });

        let same = SAME * self.ground.observations;
        let mut gained = false;
        for outcome in outcomes {
            let found: Optimum<M> = match outcome {
                Ok(found) => found,
                Err(error) if is_about_the_start(&error) => {
                    self.spent += updates as f64 * self.ground.cost;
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
                self.spent += found.run.e_steps as f64 * self.ground.cost;
                self.returns += usize::from(lead >= -same);
            }
            if self.seen.iter().all(|merit| (merit - found.merit).abs() > same) {
                self.seen.push(found.merit);
                if self.novel.as_ref().is_none_or(|novel| found.merit > novel.0) {
                    self.novel = Some((found.merit, found.run.point.model.clone()));
                }
            }
            self.admit(found, same);
        }
        Ok(gained)
    }

    /// Of two runs that end within `same` nats the earlier stays, so that rounding decides nothing.
    fn admit(&mut self, found: Optimum<M>, same: f64) {
        if self.leaders.iter().all(|leader| (leader.merit - found.merit).abs() > same) {
            let rank = self.leaders.partition_point(|leader| leader.merit > found.merit);
            self.leaders.insert(rank, found);
            self.leaders.truncate(BATCH);
        }
    }

    /// Takes the leaders on with the caller's own settings. One that cannot win gives up at once.
    pub(super) fn finish(mut self) -> Result<Fit<M>> {
        let (em, mut others) = (self.em, Vec::new());
        self.spent = 0.0;
        for leader in std::mem::take(&mut self.leaders) {
            if !(self.leaders.is_empty() || self.can_go_on()) {
                others.push(leader);
                continue;
            }
            let before = leader.run.e_steps;
            let climber =
                Climber::new(em, em.prior.then_some(self.ground.prior)).chasing(self.bar());
            let outcome = self.ground.with_steps(|steps| match em.prior {
                _ if self.interrupted => Ok(leader.run),
                true => climber.resume(leader.run, steps),
                false => climber.climb(leader.run.point.model, steps),
            });
            match outcome {
                Ok(run) => {
                    self.interrupted |= run.stop == Stop::Interrupted;
                    self.spent += run.e_steps.saturating_sub(before) as f64 * self.ground.cost;
                    self.admit(
                        self.ground.rank(run),
                        10.0 * em.tolerance * self.ground.observations,
                    );
                }
                Err(error) if is_about_the_start(&error) => {
                    self.first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        self.require_any()?;

        let best = self.leaders.remove(0);
        let below = best.run.point.data_term - SAME * self.ground.observations;
        let level = TRIAL_TOLERANCE * self.ground.observations;
        let runner_up = (self.leaders.iter().chain(&others))
            .filter(|other| matches!(other.run.trace[..], [.., a, b] if b - a < level))
            .filter(|_| em.temperature == 1.0)
            .map(|other| other.run.point.data_term)
            .find(|&other| other < below);
        let fit = self
            .ground
            .with_steps(|steps| best.run.into_fit(em, Some(self.ground.prior), steps))?;
        let stop = if self.interrupted { Stop::Interrupted } else { fit.stop };
        Ok(Fit { stop, starts: self.starts, moves: self.moves, runner_up, ..fit })
    }
}
