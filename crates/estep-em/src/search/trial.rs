//! One trial run: from a start to an optimum, and what that optimum is worth.

use super::rule::Rule;
use crate::climb::{Climber, Run, Steps};
use crate::survey::Stage;
use crate::{Assessment, Diagnostic, Em, Error, Prior, Result, Source, Start};

/// Where a run ended.
pub(super) struct Optimum<M: Start> {
    pub(super) run: Run<M>,
    /// The log-likelihood less its optimism, by which optima are ranked.
    pub(super) merit: f64,
    /// The log-likelihood that it gained when the prior of the trial was taken away.
    pub(super) release: f64,
    /// The states that copy another, or have one row or none.
    pub(super) wasted: usize,
}

/// The rows that runs are made on: all the data, or a subsample.
pub(super) struct Arena<'a, M> {
    pub(super) source: &'a dyn Source<M>,
    pub(super) prior: &'a Prior,
    pub(super) observations: f64,
    /// The cycles of an E-step.
    pub(super) cost: f64,
    /// The runs that are made side by side. It is fixed so that the thread count changes nothing.
    pub(super) batch: usize,
}

/// How a trial is run.
#[derive(Clone, Copy)]
pub(super) struct Course<'a> {
    pub(super) em: &'a Em,
    pub(super) rule: &'a Rule,
    pub(super) rival: Option<Rival>,
}

/// The optimum that a trial has to beat.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    pub(super) merit: f64,
    pub(super) log_likelihood: f64,
    /// See [`Optimum::release`].
    pub(super) release: f64,
}

impl<M: Start> Arena<'_, M> {
    pub(super) fn with_steps<R>(&self, work: impl FnOnce(&Steps<M, Error>) -> R) -> R {
        let e_step = &|model: &M, temperature| self.source.expect(model, temperature);
        work(&Steps { e_step, objective: None, observations: self.observations })
    }

    /// Climbs from `start` under the prior of each stage in turn, from `first` on. The stronger
    /// priors smooth away many poor optima. A stage that would change nothing is left out.
    pub(super) fn trial(&self, start: M, first: Stage, course: Course) -> Result<Optimum<M>> {
        let Course { em, rule, rival } = course;
        let (progress, horizon) = (rule.progress(), rule.horizon());
        let (merit, release) =
            rival.map_or((f64::NEG_INFINITY, 0.0), |rival| (rival.merit, rival.release));
        self.with_steps(|steps| {
            let climb = |run, prior: &Prior, bar| {
                Climber::new(em, Some(prior))
                    .on_trial(progress)
                    .chasing(bar, horizon)
                    .take_over(run, steps)
            };
            let mut run = Climber::new(em, Some(self.prior)).begin(start, steps)?;
            let mut before_release = None;
            if first != Stage::Final {
                let mut shapes = run.assess(self.prior).shapes;
                if first == Stage::Tied && !shapes.is_empty() {
                    run = climb(run, &self.prior.at(Stage::Tied, Vec::new()), f64::NEG_INFINITY)?;
                    shapes = run.assess(self.prior).shapes;
                }
                let stronger = self.prior.at(Stage::Trial, shapes);
                let model = &run.point.model;
                if model.log_prior(&stronger) != model.log_prior(self.prior) {
                    run = climb(run, &stronger, merit - release)?;
                    before_release = Some(run.point.data_term);
                }
            }
            if let Some((before, rival)) = before_release.zip(rival)
                && (before - (rival.log_likelihood - release)).abs() < rule.tolerance
            {
                // It has come back to the rival, whose release need not be repeated.
                return Ok(Optimum { merit: rival.merit, release, wasted: 0, run });
            }
            let mut is_done = run.gave_up;
            if let Some(before) = before_release.filter(|_| !is_done) {
                // Where the prior hardly mattered, one update takes it away.
                let once = em.clone().iterations(em.iterations.min(1));
                run = Climber::new(&once, Some(self.prior))
                    .on_trial(progress)
                    .take_over(run, steps)?;
                is_done = run.point.data_term - before < rule.same();
            }
            if !is_done {
                run = climb(run, self.prior, merit)?;
            }
            let release = before_release.map_or(release, |before| run.point.data_term - before);
            Ok(Optimum { release, ..self.rank(run) })
        })
    }

    pub(super) fn rank(&self, run: Run<M>) -> Optimum<M> {
        let Assessment { optimism, uneven_credit, diagnostics, .. } = run.assess(self.prior);
        let is_wasted = |found: &&Diagnostic| {
            matches!(found, Diagnostic::Copies { .. } | Diagnostic::FewRows { rows: ..1.5, .. })
        };
        let wasted =
            if optimism.is_empty() { 0 } else { diagnostics.iter().filter(is_wasted).count() };
        let merit = run.point.data_term - optimism.iter().sum::<f64>() - uneven_credit;
        Optimum { merit, release: 0.0, wasted, run }
    }
}
