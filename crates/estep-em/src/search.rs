//! The search for the best optimum: independent starts, then moves from the best, then a final run.
//!
//! Its budget is counted work, never the clock, so that results repeat.

use crate::climb::{Climber, End, Run, Source};
use crate::{Data, Effort, Em, Error, Fit, Prior, Problem, Random, Result, Start, parallel};

/// The budget for small data, in the cycles of [`Effort`].
const THOROUGH: f64 = 3e9;
/// Past this many rows, that allowance shrinks in proportion.
const SMALL_ROWS: f64 = 20_000.0;
/// The budget for large data, in E-steps on all rows: about two fits.
const FULL_E_STEPS: f64 = 100.0;
/// The stopping tolerance of screening runs, in nats per observation.
const SCREENING_TOLERANCE: f64 = 1e-5;
/// Objectives closer than this many nats per observation count as the same optimum.
const SAME: f64 = 1e-4;
/// A screened run this many nats per observation behind could still overtake.
const CLOSE: f64 = 5e-3;
/// The runs tried side by side. It is fixed so that the thread count changes nothing.
const ROUND: usize = 4;
const FINALISTS: usize = 4;

pub(crate) fn search<'data, M: Start>(
    em: &Em,
    template: &M,
    data: Data<'data>,
    prepared: &M::Prepared<'data>,
) -> Result<Fit<M>> {
    let prior = Prior::new(data);
    let whole = Problem { data, prepared, prior: &prior };
    let effort = template.effort();
    let patience = if em.search { effort.patience } else { 0 };
    let single = em.restarts.unwrap_or(effort.starts) == 1 && patience == 0;
    let only_start = |problem: &Problem<M>| template.draw(problem, 0, &mut stream(em, 0));

    let rows = data.rows() as f64;
    let budget = (THOROUGH * (SMALL_ROWS / rows).min(1.0)).max(FULL_E_STEPS * cost(&effort, data));
    let enough_rows = (10 * template.parameters() / data.columns()).max(data.rows() / 50).max(2000);
    let subsample = (data.rows() > 2 * enough_rows)
        .then(|| template.subsample(data, &prior, enough_rows, &mut stream(em, usize::MAX)));
    let part = subsample.as_ref().map(|subsample| subsample.data()).transpose()?;

    match part.filter(|part| part.observed_rows() > 0) {
        None if single => finish(em, &whole, only_start(&whole)?),
        None => {
            Screen::run(em, template, &whole, budget, patience)?.finish_on_same_data(em, &whole)
        }
        Some(data) => {
            let prepared = template.prepare(data)?;
            let part = Problem { data, prepared: &prepared, prior: &prior };
            if single {
                return finish(em, &whole, only_start(&part)?);
            }
            // Without the prior, what the subsample lacks would become impossible.
            let screen = Screen::run(&em.clone().prior(true), template, &part, budget, patience)?;
            screen.finish_on_more_data(em, &whole)
        }
    }
}

/// Run number `index` has its own stream, whichever thread runs it.
fn stream(em: &Em, index: usize) -> Random {
    let mut random = crate::seeded(em.seed);
    random.set_stream(index as u64);
    random
}

fn cost(effort: &Effort, data: Data<'_>) -> f64 {
    effort.per_row * data.rows() as f64 + effort.per_update
}

fn spike_credit<M: Start>(run: &Run<M>, prior: &Prior) -> f64 {
    let expectation = run.point.expectation.as_ref();
    expectation.map_or(0.0, |e| run.point.model.spike_credit(&e.statistics, prior))
}

/// A run with the caller's own settings.
fn finish<M: Start>(em: &Em, problem: &Problem<M>, start: M) -> Result<Fit<M>> {
    finish_or_interrupt(em, problem, start).map(|(fit, _)| fit)
}

fn finish_or_interrupt<M: Start>(em: &Em, problem: &Problem<M>, start: M) -> Result<(Fit<M>, End)> {
    let source =
        Source { e_step: &|model: &M, t| model.e_step(problem.prepared, t), objective: None };
    let run = Climber::new(em, em.prior.then_some(problem.prior)).climb(start, &source)?;
    let (spike_credit, end) = (spike_credit(&run, problem.prior), run.end);
    Ok((Fit { spike_credit, ..run.into_fit(em, &source)? }, end))
}

struct Candidate<M> {
    start: M,
    fitted: M,
    /// The objective without the spike credit.
    merit: f64,
}

/// The outcome of short runs from many starts.
struct Screen<M> {
    /// The best few distinct optima, best first.
    leaders: Vec<Candidate<M>>,
    observations: f64,
    /// The merit of each independent start.
    starts: Vec<f64>,
    moves: usize,
    /// The budget and the part of it that is spent, in E-steps.
    affordable: f64,
    spent: f64,
    interrupted: bool,
    first_error: Option<Error>,
}

impl<M: Start> Screen<M> {
    fn run(
        em: &Em,
        template: &M,
        problem: &Problem<M>,
        budget: f64,
        patience: usize,
    ) -> Result<Self> {
        let effort = template.effort();
        let affordable = budget / cost(&effort, problem.data);
        let updates = ((affordable / 40.0) as usize).clamp(8, 150).min(em.iterations);
        let tolerance =
            if em.tolerance > 0.0 { em.tolerance.max(SCREENING_TOLERANCE) } else { 0.0 };
        let short = em.clone().iterations(updates).tolerance(tolerance);
        let mut screen = Self {
            leaders: Vec::new(),
            observations: problem.data.observations(),
            starts: Vec::new(),
            moves: 0,
            affordable,
            spent: 0.0,
            interrupted: false,
            first_error: None,
        };

        // Starts get half the budget if moves follow. Starts that the caller asked for all run.
        let share = if patience > 0 { 0.5 } else { 1.0 };
        let starts = em.restarts.unwrap_or(effort.starts);
        while screen.starts.len() < starts
            && (em.restarts.is_some()
                || screen.leaders.is_empty()
                || screen.spent < share * affordable)
            && !screen.interrupted
        {
            let first = screen.starts.len();
            let merits = screen.round(&short, problem, ROUND.min(starts - first), |_, i| {
                template.draw(problem, first + i, &mut stream(em, first + i))
            });
            screen.starts.extend(merits);
        }
        if screen.leaders.is_empty() {
            return Err(screen
                .first_error
                .unwrap_or_else(|| Error::Data("no start was tried".into())));
        }

        let mut failures = 0;
        while failures < patience && screen.spent < affordable && !screen.interrupted {
            let (first, before) = (screen.starts.len() + screen.moves, screen.leaders[0].merit);
            screen.round(&short, problem, ROUND, |leaders, i| {
                template.perturb(&leaders[0].fitted, problem, &mut stream(em, first + i))
            });
            screen.moves += ROUND;
            let gained = screen.leaders[0].merit > before + SAME * screen.observations;
            failures = if gained { 0 } else { failures + ROUND };
        }
        Ok(screen)
    }

    /// Runs `count` starts side by side, and returns their merits: −∞ for those that failed.
    fn round(
        &mut self,
        em: &Em,
        problem: &Problem<M>,
        count: usize,
        propose: impl Fn(&[Candidate<M>], usize) -> Result<M> + Sync,
    ) -> Vec<f64> {
        /// What proposing a start costs, in E-steps.
        const PROPOSAL: usize = 4;
        let progress = (self.spent / self.affordable).min(1.0);
        let outcomes = parallel::map(count, |i| {
            let start = propose(&self.leaders, i)?;
            let source = Source {
                e_step: &|model: &M, t| model.e_step(problem.prepared, t),
                objective: None,
            };
            let climber =
                Climber::new(em, em.prior.then_some(problem.prior)).within_search(progress);
            let run = climber.climb(start.clone(), &source)?;
            let merit = run.point.objective - spike_credit(&run, problem.prior);
            Ok((Candidate { start, fitted: run.point.model, merit }, run.e_steps, run.end))
        });
        let mut merits = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok((candidate, e_steps, end)) => {
                    self.spent += (PROPOSAL + e_steps) as f64;
                    self.interrupted |= end == End::Interrupted;
                    merits.push(candidate.merit);
                    self.admit(candidate);
                }
                Err(error) => {
                    self.spent += (PROPOSAL + em.iterations) as f64;
                    self.first_error.get_or_insert(error);
                    merits.push(f64::NEG_INFINITY);
                }
            }
        }
        merits
    }

    /// Of two runs to the same optimum the earlier stays, so that rounding decides nothing.
    fn admit(&mut self, candidate: Candidate<M>) {
        let same = SAME * self.observations;
        if self.leaders.iter().all(|leader| (leader.merit - candidate.merit).abs() > same) {
            let rank = self.leaders.partition_point(|leader| leader.merit > candidate.merit);
            self.leaders.insert(rank, candidate);
            self.leaders.truncate(FINALISTS);
        }
    }

    /// Reruns the leaders from their starts, so that the trace shows the whole climb.
    fn finish_on_same_data(self, em: &Em, problem: &Problem<M>) -> Result<Fit<M>> {
        if self.interrupted {
            return self.finish_on_more_data(em, problem);
        }
        let merit = |fit: &Fit<M>| fit.trace[fit.iterations()] - fit.spike_credit;
        let mut best = Err(Error::Data("no start was tried".into()));
        let mut spent = 0.0;
        for leader in &self.leaders {
            let out_of_reach = |best| leader.merit + CLOSE * self.observations < merit(best);
            if best.as_ref().is_ok_and(|best| spent > self.affordable / 4.0 || out_of_reach(best)) {
                break;
            }
            match finish_or_interrupt(em, problem, leader.start.clone()) {
                Ok((fit, end)) => {
                    spent += fit.e_steps as f64;
                    let margin = 10.0 * em.tolerance * self.observations;
                    if best.as_ref().map_or(true, |best| merit(&fit) > merit(best) + margin) {
                        best = Ok(fit);
                    }
                    if end == End::Interrupted {
                        best = best.map(|fit| Fit { converged: false, ..fit });
                        break;
                    }
                }
                Err(error) => best = best.or(Err(error)),
            }
        }
        best.map(|fit| self.describe(fit))
    }

    /// Carries on from where the best leader ended, or from the next if that fails.
    fn finish_on_more_data(self, em: &Em, problem: &Problem<M>) -> Result<Fit<M>> {
        let em = em.clone().iterations(if self.interrupted { 0 } else { em.iterations });
        let mut fit = finish(&em, problem, self.leaders[0].fitted.clone());
        for leader in &self.leaders[1..] {
            fit = fit.or_else(|_| finish(&em, problem, leader.fitted.clone()));
        }
        fit.map(|fit| self.describe(fit))
    }

    fn describe(&self, fit: Fit<M>) -> Fit<M> {
        let level = self.leaders[0].merit - 2.0 * SAME * self.observations;
        let agreeing_starts = self.starts.iter().filter(|&&merit| merit >= level).count();
        Fit { starts: self.starts.len(), agreeing_starts, moves: self.moves, ..fit }
    }
}
