//! The EM loop: one run from one start.

use estep_numeric::limits::require_finite;

use crate::accelerate::Anderson;
use crate::finish::Finish;
use crate::{
    Assessment, Diagnostic, Em, Error, Expectation, Fit, Model, Prior, Progress, Result, Stop,
    stopping,
};

/// The fall that rounding can cause: a share of the objective, and since that may be near 0, also
/// some nats for each observation. The last bit of a mean is 10⁻³ of the least deviation about it.
pub(crate) fn rounding(objective: f64, observations: f64) -> f64 {
    (1e-9 * objective.abs()).max(1e-6 * observations)
}

/// The share of the tolerance below which a quasi-Newton step is not worth its E-step.
const NEGLIGIBLE: f64 = 1e-3;

type AtTemperature<'a, M, T, E> = &'a dyn Fn(&M, f64) -> Result<T, E>;

/// Where the loop gets its E-steps.
pub(crate) struct Steps<'a, M: Model, E> {
    pub(crate) e_step: AtTemperature<'a, M, Expectation<M::Statistics>, E>,
    /// A cheaper pass, for when the statistics will not be used.
    pub(crate) objective: Option<AtTemperature<'a, M, f64, E>>,
    pub(crate) observations: f64,
}

/// A model with its E-step done.
pub(crate) struct Point<M: Model> {
    pub(crate) model: M,
    /// Absent only after the last update.
    pub(crate) expectation: Option<Expectation<M::Statistics>>,
    /// The objective without the log prior.
    pub(crate) data_term: f64,
    pub(crate) objective: f64,
}

pub(crate) struct Run<M: Model> {
    pub(crate) point: Point<M>,
    pub(crate) trace: Vec<f64>,
    pub(crate) stop: Stop,
    pub(crate) e_steps: usize,
    largest_fall: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Climber<'a> {
    em: &'a Em,
    prior: Option<&'a Prior>,
    search_progress: Option<f64>,
    /// The objective that the run has to beat.
    bar: f64,
    e_steps: usize,
}

impl<'a> Climber<'a> {
    pub(crate) fn new(em: &'a Em, prior: Option<&'a Prior>) -> Self {
        Self { em, prior, search_progress: None, bar: f64::NEG_INFINITY, e_steps: 0 }
    }

    pub(crate) fn on_trial(self, search_progress: f64) -> Self {
        Self { search_progress: Some(search_progress), ..self }
    }

    /// Gives up once `bar` is out of reach.
    pub(crate) fn chasing(self, bar: f64) -> Self {
        Self { bar, ..self }
    }

    pub(crate) fn climb<M: Model, E: From<Error>>(
        mut self,
        start: M,
        steps: &Steps<M, E>,
    ) -> Result<Run<M>, E> {
        let point = self.evaluate(start, steps, self.em.iterations == 0)?;
        let (trace, stop) = (vec![point.objective], Stop::OutOfUpdates);
        self.resume(Run { point, trace, stop, e_steps: 1, largest_fall: 0.0 }, steps)
    }

    /// Goes on with a run that had the same objective.
    pub(crate) fn resume<M: Model, E: From<Error>>(
        mut self,
        run: Run<M>,
        steps: &Steps<M, E>,
    ) -> Result<Run<M>, E> {
        let em = self.em;
        let Run { mut point, mut trace, mut largest_fall, .. } = run;
        self.e_steps = run.e_steps;
        let (mut anderson, mut finish) = (None, None);
        let (mut stop, mut left_to_em) = (Stop::OutOfUpdates, point.model.updates_before_chart());

        for iteration in trace.len()..=em.iterations {
            let Some(expectation) = &point.expectation else { break };
            let observations = expectation.observations;
            let enough = em.tolerance * observations;
            let mut newton = None;
            if em.accelerate && em.temperature == 1.0 && iteration > left_to_em {
                newton = self.newton(&mut finish, &point, enough, steps);
                // Not even a new chart showed a way up. If it promised one, its gradient was lost in
                // rounding, and EM has another turn.
                match finish.take_if(|_| newton.is_none()) {
                    Some(new) if new.promise() < enough => {
                        stop = Stop::Converged;
                        break;
                    }
                    Some(_) => left_to_em = iteration + point.model.updates_before_chart(),
                    None => {}
                }
            }
            let next = match newton {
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
                    match anderson.as_mut().and_then(|own| self.leap(own, &point, &plain, steps)) {
                        Some(next) => next,
                        None => self.evaluate(plain, steps, iteration == em.iterations)?,
                    }
                }
            };

            // An EM step falls only by rounding. Textbook runs report it; others stay where they are.
            let fall = point.objective - next.objective;
            largest_fall = largest_fall.max(fall);
            if fall <= 0.0 || (em.tolerance == 0.0 && !em.accelerate) {
                point = next;
            } else if fall > rounding(point.objective, observations) && em.tolerance > 0.0 {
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
            if em.tolerance > 0.0 && stopping::has_converged(&trace, enough) {
                stop = Stop::Converged;
                break;
            }
            if stopping::is_out_of_reach(&trace, self.bar, em.iterations - iteration) {
                break;
            }
        }
        Ok(Run { point, trace, stop, e_steps: self.e_steps, largest_fall })
    }

    /// A quasi-Newton step if one gains, in the present chart or else in a new one.
    /// A run ends when less than `enough` nats are left to gain.
    fn newton<M: Model, E: From<Error>>(
        &mut self,
        finish: &mut Option<Finish<M>>,
        point: &Point<M>,
        enough: f64,
        steps: &Steps<M, E>,
    ) -> Option<Point<M>> {
        let prior = self.prior;
        let negligible = (NEGLIGIBLE * enough).max(8.0 * f64::EPSILON * point.objective.abs());
        let mut evaluate = |model| self.evaluate(model, steps, false).ok();
        let serving = finish.as_mut().filter(|own| own.serves(point));
        if let Some(next) =
            serving.and_then(|own| own.step(point.objective, negligible, &mut evaluate))
        {
            return Some(next);
        }
        let balanced = point.model.balanced(&point.expectation.as_ref()?.statistics);
        *finish = Finish::new(balanced.and_then(&mut evaluate).as_ref().unwrap_or(point), prior);
        finish.as_mut()?.step(point.objective, negligible, &mut evaluate)
    }

    /// An extrapolated step followed by a plain one, if together they gain. The plain step makes
    /// the result the output of an M-step, so it meets every constraint.
    fn leap<M: Model, E: From<Error>>(
        &mut self,
        anderson: &mut Anderson,
        point: &Point<M>,
        plain: &M,
        steps: &Steps<M, E>,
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
        let landed = attempt().filter(|next| next.objective >= point.objective);
        anderson.record(landed.is_some());
        landed
    }

    fn evaluate<M: Model, E: From<Error>>(
        &mut self,
        model: M,
        steps: &Steps<M, E>,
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
        })
    }
}

impl<M: Model> Run<M> {
    pub(crate) fn assess(&self, prior: &Prior) -> Assessment {
        let Point { model, expectation, .. } = &self.point;
        expectation.as_ref().map(|last| model.assess(&last.statistics, prior)).unwrap_or_default()
    }

    pub(crate) fn into_fit<E: From<Error>>(
        self,
        em: &Em,
        prior: Option<&Prior>,
        steps: &Steps<M, E>,
    ) -> Result<Fit<M>, E> {
        let Assessment { spike_credit, mut diagnostics, .. } =
            prior.map(|prior| self.assess(prior)).unwrap_or_default();
        let parameters = self.point.model.parameters();
        let values = prior.map(|prior| prior.observed_rows().saturating_mul(prior.columns().len()));
        let told = diagnostics.iter().any(|found| matches!(found, Diagnostic::Unidentified { .. }));
        if let Some(identifiable) = values.filter(|&values| values < parameters && !told) {
            diagnostics.push(Diagnostic::Unidentified { parameters, identifiable });
        }
        let Point { model, data_term, expectation, .. } = self.point;
        let observations = expectation.map_or(steps.observations, |last| last.observations);
        if observations == 0.0 {
            return Err(
                Error::Data("no row has all the earlier rows that the lags need".into()).into()
            );
        }
        let log_likelihood = match steps.objective {
            _ if em.temperature == 1.0 => data_term,
            Some(objective) => objective(&model, 1.0)?,
            None => (steps.e_step)(&model, 1.0)?.objective,
        };
        Ok(Fit {
            parameters,
            model,
            log_likelihood: require_finite(log_likelihood, "the log-likelihood")?,
            trace: self.trace,
            stop: self.stop,
            observations,
            e_steps: self.e_steps,
            starts: 1,
            moves: 0,
            spike_credit,
            diagnostics,
            runner_up: None,
            largest_fall: self.largest_fall,
        })
    }
}

/// Whether the gains shrink too slowly for plain steps to finish soon.
fn is_slow(trace: &[f64]) -> bool {
    matches!(trace, [.., a, b, c] if c - b > 0.25 * (b - a))
}
