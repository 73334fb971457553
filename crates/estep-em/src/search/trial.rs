//! One trial run: from a start to an optimum, and what that optimum is worth.

use super::rule::Rule;
use crate::run::{ESteps, Run, Runner};
use crate::survey::Stage;
use crate::{Assessment, Diagnostic, Em, Error, Prior, Result, Source, Start};

/// Where a run ended.
pub(super) struct Optimum<M: Start> {
    pub(super) run: Run<M>,
    /// The log-likelihood less the penalty for overfitting, by which optima are ranked.
    pub(super) score: f64,
    /// The rise in log-likelihood when the trial's stronger prior was replaced by the final, weak prior.
    pub(super) gain_on_release: f64,
    /// The number of states that copy another, or have one row or none.
    pub(super) wasted_states: usize,
    /// Whether a state is nearly singular, and would get a shape prior in the end.
    pub(super) is_thin: bool,
}

/// The rows that trials are run on: all the data, or a subsample.
pub(super) struct TrialData<'a, M> {
    pub(super) source: &'a dyn Source<M>,
    pub(super) prior: &'a Prior,
    pub(super) observations: f64,
    /// The CPU cycles of an E-step.
    pub(super) cost: f64,
    /// The number of runs that are made side by side. It is fixed, so that the thread count changes
    /// nothing.
    pub(super) batch: usize,
}

/// The best optimum so far, which a trial has to beat.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    pub(super) score: f64,
    /// Its merit, before any penalty for overfitting.
    pub(super) merit: f64,
    /// See [`Optimum::gain_on_release`].
    pub(super) gain_on_release: f64,
    /// A trial is given up if this many more updates at its latest pace would not beat the rival.
    pub(super) horizon: usize,
}

impl<M: Start> TrialData<'_, M> {
    pub(super) fn with_e_steps<R>(&self, work: impl FnOnce(&ESteps<M, Error>) -> R) -> R {
        let e_step = &|model: &M, temperature| self.source.expect(model, temperature);
        work(&ESteps { e_step, objective: None, observations: self.observations })
    }

    /// Runs EM from `start` under the prior of each stage in turn, from `first` on. The stronger
    /// priors smooth away many poor optima. A stage that would change nothing is left out.
    pub(super) fn trial(
        &self,
        (start, first): (M, Stage),
        em: &Em,
        rule: &Rule,
        rival: Option<Rival>,
    ) -> Result<Optimum<M>> {
        let (to_beat, expected_gain, horizon) = rival
            .map_or((f64::NEG_INFINITY, 0.0, 0), |rival| {
                (rival.score, rival.gain_on_release, rival.horizon)
            });
        self.with_e_steps(|steps| {
            let go_on = |run, em: &Em, prior: &Prior, to_beat| {
                let runner = Runner::new(em, Some(prior)).on_trial(rule.progress());
                runner.giving_up_below(to_beat, horizon).resume_under_new_prior(run, steps)
            };
            let mut run = Runner::new(em, Some(self.prior)).begin(start, steps)?;
            // The log-likelihood under the stronger prior, if one was used.
            let mut before_release = None;
            if first != Stage::Final {
                let mut shapes = run.assess(self.prior).shapes;
                if first == Stage::Tied && !shapes.is_empty() {
                    let tied = self.prior.at(Stage::Tied, Vec::new());
                    run = go_on(run, em, &tied, f64::NEG_INFINITY)?;
                    shapes = run.assess(self.prior).shapes;
                }
                let stronger = self.prior.at(Stage::Trial, shapes);
                let model = &run.point.model;
                if model.log_prior(&stronger) != model.log_prior(self.prior) {
                    run = go_on(run, em, &stronger, to_beat - expected_gain)?;
                    before_release = Some(run.point.merit());
                }
            }
            if let Some((before, rival)) = before_release.zip(rival)
                && (before - (rival.merit - expected_gain)).abs() < rule.tolerance
            {
                // Under the stronger prior this run has the log-likelihood that the rival had. So it is
                // taken to be at the same optimum, and the remaining stage is skipped.
                let (score, gain_on_release) = (rival.score, expected_gain);
                return Ok(Optimum {
                    score,
                    gain_on_release,
                    wasted_states: 0,
                    is_thin: false,
                    run,
                });
            }
            let mut is_done = run.gave_up;
            if let Some(before) = before_release.filter(|_| !is_done) {
                // Where the stronger prior hardly mattered, one update is enough to undo it.
                run = go_on(
                    run,
                    &em.clone().iterations(em.iterations.min(1)),
                    self.prior,
                    f64::NEG_INFINITY,
                )?;
                is_done = run.point.merit() - before < rule.same_optimum();
            }
            if !is_done {
                run = go_on(run, em, self.prior, to_beat)?;
            }
            let gain_on_release =
                before_release.map_or(expected_gain, |before| run.point.merit() - before);
            Ok(Optimum { gain_on_release, ..self.rank(run) })
        })
    }

    /// Scores a run by its log-likelihood less the overfitting penalties of its `Assessment`, and counts
    /// its duplicate or nearly empty states.
    pub(super) fn rank(&self, run: Run<M>) -> Optimum<M> {
        let assessment = run.assess(self.prior);
        let is_thin = assessment.needed_shapes().count() > 0;
        let Assessment { optimism, uneven_credit, diagnostics, .. } = assessment;
        let is_wasted = |found: &&Diagnostic| {
            matches!(found, Diagnostic::Copies { .. } | Diagnostic::FewRows { rows: ..1.5, .. })
        };
        let wasted_states =
            if optimism.is_empty() { 0 } else { diagnostics.iter().filter(is_wasted).count() };
        let score = run.point.merit() - optimism.iter().sum::<f64>() - uneven_credit;
        Optimum { score, gain_on_release: 0.0, wasted_states, is_thin, run }
    }
}
