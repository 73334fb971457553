//! The EM loop: one run from one start.

use estep_numeric::limits::require_finite;

use crate::accelerate::Anderson;
use crate::quasi_newton::{Point, QuasiNewton};
use crate::survey::Stage;
use crate::tuning::THIN_STATE_INTERVAL;
use crate::{
    Assessment, Coordinates, Diagnostic, Em, Error, Expectation, Fit, Model, Prior, Progress,
    Result, Stop, stopping,
};

/// The relative rounding error that is allowed for in the objective.
const ROUNDING: f64 = 1e-11;
/// The share of the tolerance below which a quasi-Newton step is not worth its E-step.
const NEGLIGIBLE: f64 = 1e-3;

type AtTemperature<'a, M, T, E> = &'a dyn Fn(&M, f64) -> Result<T, E>;

/// Where the loop gets its E-steps.
pub(crate) struct ESteps<'a, M: Model, E> {
    pub(crate) e_step: AtTemperature<'a, M, Expectation<M::Statistics>, E>,
    /// A cheaper pass, for when the statistics will not be used.
    pub(crate) objective: Option<AtTemperature<'a, M, f64, E>>,
    pub(crate) observations: f64,
}

/// A run of EM, as far as it has come.
pub(crate) struct Run<M: Model> {
    pub(crate) point: Point<M>,
    pub(crate) trace: Vec<f64>,
    pub(crate) stop: Stop,
    pub(crate) e_steps: usize,
    /// Whether it ended because it could not reach the objective that it had to beat.
    pub(crate) gave_up: bool,
    largest_fall: f64,
}

/// The settings of one run.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    em: &'a Em,
    prior: Option<&'a Prior>,
    search_progress: Option<f64>,
    /// The [`Point::merit`] that the run has to beat.
    to_beat: f64,
    /// The most updates for which it is expected to keep its pace.
    horizon: usize,
    e_steps: usize,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(em: &'a Em, prior: Option<&'a Prior>) -> Self {
        Self {
            em,
            prior,
            search_progress: None,
            to_beat: f64::NEG_INFINITY,
            horizon: 0,
            e_steps: 0,
        }
    }

    pub(crate) fn on_trial(self, search_progress: f64) -> Self {
        Self { search_progress: Some(search_progress), ..self }
    }

    /// Gives up once `horizon` more updates at the latest pace would not reach `to_beat`.
    pub(crate) fn giving_up_below(self, to_beat: f64, horizon: usize) -> Self {
        Self { to_beat, horizon, ..self }
    }

    pub(crate) fn run<M: Model, E: From<Error>>(
        self,
        start: M,
        steps: &ESteps<M, E>,
    ) -> Result<Run<M>, E> {
        self.resume(self.begin(start, steps)?, steps)
    }

    /// A run that has had its first E-step, and no update.
    pub(crate) fn begin<M: Model, E: From<Error>>(
        mut self,
        mut start: M,
        steps: &ESteps<M, E>,
    ) -> Result<Run<M>, E> {
        // Only a posterior has a lower bound, and a start need not be one.
        if self.prior.is_some_and(Prior::is_variational) {
            self.e_steps += 1;
            start = start.m_step(&(steps.e_step)(&start, 1.0)?.statistics, self.prior)?;
        }
        let point = self.evaluate(start, steps, self.em.iterations == 0)?;
        let (trace, stop) = (vec![point.objective], Stop::OutOfUpdates);
        Ok(Run { point, trace, stop, e_steps: self.e_steps, gave_up: false, largest_fall: 0.0 })
    }

    /// Goes on from the end of a run that had another prior. The trace begins again.
    pub(crate) fn resume_under_new_prior<M: Model, E: From<Error>>(
        self,
        mut run: Run<M>,
        steps: &ESteps<M, E>,
    ) -> Result<Run<M>, E> {
        if run.stop == Stop::Interrupted {
            return Ok(run);
        }
        let log_prior = self.prior.map_or(0.0, |prior| run.point.model.log_prior(prior));
        run.point.objective = run.point.data_term + log_prior;
        self.resume(Run { trace: vec![run.point.objective], largest_fall: 0.0, ..run }, steps)
    }

    /// Goes on with a run that had the same objective.
    pub(crate) fn resume<M: Model, E: From<Error>>(
        mut self,
        run: Run<M>,
        steps: &ESteps<M, E>,
    ) -> Result<Run<M>, E> {
        let em = self.em;
        let Run { mut point, mut trace, mut largest_fall, .. } = run;
        self.e_steps = run.e_steps;
        let (mut anderson, mut bfgs, mut gave_up) = (None, None, false);
        let (mut stop, mut em_only_until) =
            (Stop::OutOfUpdates, point.model.updates_before_chart());

        for iteration in trace.len()..=em.iterations {
            let Some(expectation) = &point.expectation else { break };
            let observations = expectation.observations;
            let tolerance = em.tolerance * observations;
            let mut quasi_newton = None;
            if em.accelerate && em.temperature == 1.0 && iteration > em_only_until {
                quasi_newton = self.quasi_newton(&mut bfgs, &point, tolerance, steps);
                // No step gained, even in a new chart. If the gradient is small, the run has converged.
                // If it is not, it must be rounding error, and plain EM takes over for a while.
                match bfgs.take_if(|_| quasi_newton.is_none()) {
                    Some(new) if new.predicted_gain() < tolerance => {
                        stop = Stop::Converged;
                        break;
                    }
                    Some(_) => em_only_until = iteration + point.model.updates_before_chart(),
                    None => {}
                }
            }
            let next = match quasi_newton {
                Some(next) => {
                    anderson = None;
                    next
                }
                None => {
                    let plain = point.model.m_step(&expectation.statistics, self.prior)?;
                    // Hard EM moves in jumps, which leave no path to extrapolate.
                    if em.accelerate && em.temperature > 0.0 && is_slow(&trace) {
                        anderson.get_or_insert_with(Anderson::default);
                    }
                    match anderson
                        .as_mut()
                        .and_then(|history| self.extrapolate(history, &point, &plain, steps))
                    {
                        Some(next) => next,
                        None => self.evaluate(plain, steps, iteration == em.iterations)?,
                    }
                }
            };

            // The trace is of the latest prior, and keeps the gain that each update made under its own.
            let shift = self.change_of_prior(&point, &next.model);
            if shift != 0.0 {
                point.objective += shift;
                trace.iter_mut().for_each(|objective| *objective += shift);
            }

            // An EM step falls only by rounding. Textbook runs report it; others stay where they are.
            let fall = point.objective - next.objective;
            largest_fall = largest_fall.max(fall);
            let is_within_tolerance = fall <= tolerance.max(ROUNDING * point.objective.abs());
            if fall <= 0.0 || (em.tolerance == 0.0 && !em.accelerate) {
                point = next;
            } else if !is_within_tolerance && em.tolerance > 0.0 {
                stop = Stop::Stalled;
                break;
            }
            trace.push(point.objective);

            let progress =
                Progress { iteration, objective: point.objective, search: self.search_progress };
            if em.on_update.as_ref().is_some_and(|callback| callback(&progress).is_break()) {
                stop = Stop::Interrupted;
                break;
            }
            if em.tolerance > 0.0 && stopping::has_converged(&trace, tolerance) {
                stop = Stop::Converged;
                break;
            }
            // If a state's covariance is collapsing, end the run while its statistics are still accurate,
            // and `shrink` then gives it a prior. Testing after every update would be slow, and would catch
            // states that are nearly singular only for a few updates.
            if iteration.is_multiple_of(THIN_STATE_INTERVAL)
                && may_shrink(em)
                && self.prior.is_some_and(|prior| assess(&point, prior).needed_shapes().count() > 0)
            {
                break;
            }
            let to_beat = self.to_beat + (point.objective - point.merit());
            gave_up = stopping::is_out_of_reach(
                &trace,
                to_beat,
                (em.iterations - iteration).min(self.horizon),
            );
            if gave_up {
                break;
            }
        }
        Ok(Run { point, trace, stop, e_steps: self.e_steps, gave_up, largest_fall })
    }

    /// How the objective at `point` changes under the prior of the update that gave `next`, if the prior
    /// [follows the fit](Prior::follows_the_fit).
    fn change_of_prior<M: Model>(&self, point: &Point<M>, next: &M) -> f64 {
        let Some(prior) = self.prior.filter(|prior| prior.follows_the_fit()) else { return 0.0 };
        let mut old = Coordinates::default();
        point.model.coordinates(&mut old);
        let under_next = next.with_coordinates(&mut old.values.into_iter());
        under_next.map_or(0.0, |model| point.data_term + model.log_prior(prior) - point.objective)
    }

    /// A quasi-Newton step if one gains, in the present chart or else in a new one.
    /// A run ends when less than `tolerance` nats are left to gain.
    fn quasi_newton<M: Model, E: From<Error>>(
        &mut self,
        bfgs: &mut Option<QuasiNewton<M>>,
        point: &Point<M>,
        tolerance: f64,
        steps: &ESteps<M, E>,
    ) -> Option<Point<M>> {
        let prior = self.prior;
        let negligible = (NEGLIGIBLE * tolerance).max(8.0 * f64::EPSILON * point.objective.abs());
        let mut evaluate = |model| self.evaluate(model, steps, false).ok();
        let serving = bfgs.as_mut().filter(|bfgs| bfgs.serves(point));
        if let Some(next) =
            serving.and_then(|bfgs| bfgs.step(point.objective, negligible, &mut evaluate))
        {
            return Some(next);
        }
        let balanced = point.model.balanced(&point.expectation.as_ref()?.statistics);
        *bfgs = QuasiNewton::new(balanced.and_then(&mut evaluate).as_ref().unwrap_or(point), prior);
        bfgs.as_mut()?.step(point.objective, negligible, &mut evaluate)
    }

    /// An extrapolated step followed by a plain one, if together they gain. The plain step makes
    /// the result the output of an M-step, so it meets every constraint.
    fn extrapolate<M: Model, E: From<Error>>(
        &mut self,
        anderson: &mut Anderson,
        point: &Point<M>,
        plain: &M,
        steps: &ESteps<M, E>,
    ) -> Option<Point<M>> {
        anderson.learn(&point.model, plain);
        let values = anderson.guess()?;
        let mut attempt = || {
            let guess = plain.with_coordinates(&mut values.iter().copied()).ok()?;
            self.e_steps += 1;
            let expectation = (steps.e_step)(&guess, self.em.temperature).ok()?;
            if !expectation.objective.is_finite() {
                return None;
            }
            let settled = guess.m_step(&expectation.statistics, self.prior).ok()?;
            anderson.learn(&guess, &settled);
            self.evaluate(settled, steps, false).ok()
        };
        let gained = attempt().filter(|next| {
            next.objective >= point.objective + self.change_of_prior(point, &next.model)
        });
        anderson.record(gained.is_some());
        gained
    }

    fn evaluate<M: Model, E: From<Error>>(
        &mut self,
        model: M,
        steps: &ESteps<M, E>,
        last: bool,
    ) -> Result<Point<M>, E> {
        self.e_steps += 1;
        let (data_term, expectation) = match steps.objective.filter(|_| last) {
            Some(objective) => (objective(&model, self.em.temperature)?, None),
            None => {
                let expectation = (steps.e_step)(&model, self.em.temperature)?;
                (expectation.objective, Some(expectation))
            }
        };
        let log_prior = self.prior.map_or(0.0, |prior| model.log_prior(prior));
        Ok(Point {
            model,
            expectation,
            data_term,
            objective: require_finite(data_term + log_prior, "the log-likelihood")?,
            has_chosen_prior: self.prior.and_then(Prior::hyperparameters).is_some(),
        })
    }
}

/// The evidence lower bound allows for overfitting by itself, and its empty states are no fault.
fn assess<M: Model>(point: &Point<M>, prior: &Prior) -> Assessment {
    let last = point.expectation.as_ref().filter(|_| !prior.is_variational());
    last.map(|last| point.model.assess(&last.statistics, prior)).unwrap_or_default()
}

impl<M: Model> Run<M> {
    pub(crate) fn assess(&self, prior: &Prior) -> Assessment {
        assess(&self.point, prior)
    }

    /// Gives a shape prior to each state that needs one, and runs on until no further state does. A state
    /// that has gained enough rows by then loses its prior again, but only once, so that the loop ends.
    fn shrink<E: From<Error>>(
        mut self,
        em: &Em,
        plain: &Prior,
        steps: &ESteps<M, E>,
    ) -> Result<(Self, Assessment), E> {
        let (mut prior, mut may_release) = (plain.clone(), true);
        loop {
            let (assessment, held) = (self.assess(&prior), prior.shapes().len());
            let mut shapes: Vec<_> =
                prior.shapes().iter().chain(assessment.needed_shapes()).cloned().collect();
            if held > 0 && shapes.len() == held && std::mem::take(&mut may_release) {
                for grown in self.assess(plain).shapes.iter().filter(|shape| !shape.has_few_rows) {
                    let place = (grown.state, grown.first_column);
                    shapes.retain(|shape| (shape.state, shape.first_column) != place);
                }
            }
            let goes_on = shapes.len() != held && self.stop != Stop::Interrupted && may_shrink(em);
            let Some(last) = self.point.expectation.as_ref().filter(|_| goes_on) else {
                return Ok((self, assessment));
            };
            prior = prior.at(Stage::Final, shapes);
            let start = self.point.model.m_step(&last.statistics, Some(&prior))?;
            let run = Runner::new(em, Some(&prior)).run(start, steps)?;
            self = Self { e_steps: self.e_steps + run.e_steps, ..run };
        }
    }

    pub(crate) fn into_fit<E: From<Error>>(
        self,
        em: &Em,
        prior: Option<&Prior>,
        steps: &ESteps<M, E>,
    ) -> Result<Fit<M>, E> {
        let (run, Assessment { spike_credit, mut diagnostics, .. }) = match prior {
            Some(prior) => self.shrink(em, prior, steps)?,
            None => (self, Assessment::default()),
        };
        let parameters = run.point.model.parameters();
        let (variational, chosen) =
            (prior.filter(|prior| prior.is_variational()), prior.and_then(Prior::hyperparameters));
        let values = (prior.filter(|_| chosen.is_none()))
            .map(|prior| prior.observed_rows().saturating_mul(prior.columns().len()));
        let is_reported =
            diagnostics.iter().any(|found| matches!(found, Diagnostic::Unidentified { .. }));
        if let Some(identifiable) = values.filter(|&values| values < parameters && !is_reported) {
            diagnostics.push(Diagnostic::Unidentified { parameters, identifiable });
        }
        let Point { mut model, data_term, expectation, .. } = run.point;
        if let Some((prior, last)) = variational.zip(expectation.as_ref()) {
            model = model.m_step(&last.statistics, Some(&prior.for_posterior_mean()))?;
        }
        let observations =
            expectation.as_ref().map_or(steps.observations, |last| last.observations);
        if observations == 0.0 {
            return Err(
                Error::Data("no row has all the earlier rows that the lags need".into()).into()
            );
        }
        let log_likelihood = match steps.objective {
            _ if em.temperature == 1.0 && variational.is_none() => data_term,
            Some(objective) => objective(&model, 1.0)?,
            None => (steps.e_step)(&model, 1.0)?.objective,
        };
        let last = |model: &M| expectation.map_or_else(|| (steps.e_step)(model, 1.0), Ok);
        let model = match em.iterations {
            0 => model,
            _ => model.finished(|model| last(model).map(|last| last.statistics))?,
        };
        Ok(Fit {
            parameters,
            model,
            log_likelihood: require_finite(log_likelihood, "the log-likelihood")?,
            trace: run.trace,
            hyperparameters: chosen.cloned().unwrap_or_default(),
            stop: run.stop,
            observations,
            e_steps: run.e_steps,
            starts: 1,
            moves: 0,
            spike_credit,
            diagnostics,
            runner_up: None,
            largest_fall: run.largest_fall,
        })
    }
}

/// Whether a state with a nearly singular covariance may get a shape prior. Not if the caller asked for an
/// exact number of updates, or for maximum likelihood.
fn may_shrink(em: &Em) -> bool {
    em.has_prior() && em.tolerance > 0.0 && em.iterations > 0
}

/// Whether plain EM converges slowly enough to be worth accelerating: the last gain is more than a quarter
/// of the one before.
fn is_slow(trace: &[f64]) -> bool {
    matches!(trace, [.., a, b, c] if c - b > 0.25 * (b - a))
}
