//! The results of fitting and scoring.

use crate::{Diagnostic, Hyperparameters};

/// A fitted model and how it was reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The fitted parameters.
    pub model: M,
    /// ln p(data) under `model`, with no prior and no temperature.
    pub log_likelihood: f64,
    /// The objective, log prior included, at the start and after each update of the winning run. In
    /// variational Bayes it is the evidence lower bound.
    pub trace: Vec<f64>,
    /// The prior that was chosen, with any defaults and tuned strengths. The weak prior has none.
    pub hyperparameters: Hyperparameters,
    /// Why the winning run ended.
    pub stop: Stop,
    /// The E-steps of the winning run. Acceleration can take more than one per update.
    pub e_steps: usize,
    /// The number of independent starts.
    pub starts: usize,
    /// The number of moves that the search tried.
    pub moves: usize,
    /// The part of `log_likelihood` that is owed to collapsed components. A run from a given
    /// start measures it only under the prior.
    pub spike_credit: f64,
    /// Reasons to distrust the fit. A run from a given start looks for them only under the prior.
    pub diagnostics: Vec<Diagnostic>,
    /// The log-likelihood of the next best optimum, if the search found and finished one.
    pub runner_up: Option<f64>,
    /// The most nats by which a plain update of the winning run lowered the objective, whether or
    /// not it was kept. With a correct M-step that is only rounding.
    pub largest_fall: f64,
    pub(crate) observations: f64,
    pub(crate) parameters: usize,
}

/// Why a run of EM ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// What is left to gain is below the tolerance.
    Converged,
    /// The updates ran out.
    OutOfUpdates,
    /// An update lowered the objective by more than rounding should.
    Stalled,
    /// The callback asked for it.
    Interrupted,
}

impl<M> Fit<M> {
    /// The number of updates in the winning run.
    pub fn iterations(&self) -> usize {
        self.trace.len() - 1
    }

    /// Whether the run met the tolerance.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// The score of the model on the data that it was fitted to.
    pub fn score(&self) -> Score {
        let Self { log_likelihood, observations, parameters, .. } = *self;
        Score { log_likelihood, observations, parameters }
    }

    /// BIC without the likelihood that is owed to collapsed components. Choose K by it.
    pub fn corrected_bic(&self) -> f64 {
        self.score().bic() + 2.0 * self.spike_credit
    }

    /// The same fit with its states in another order: state k of `model` was state `order[k]`.
    #[must_use]
    pub fn reordered(self, model: M, order: &[usize]) -> Self {
        let new = |old| order.iter().position(|&state| state == old).unwrap_or(old);
        let diagnostics = self.diagnostics.into_iter().map(|found| found.renumbered(new)).collect();
        Self { model, diagnostics, ..self }
    }

    /// The same fit with the model in another form.
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Fit<N> {
        Fit {
            model: convert(self.model),
            log_likelihood: self.log_likelihood,
            trace: self.trace,
            hyperparameters: self.hyperparameters,
            stop: self.stop,
            e_steps: self.e_steps,
            starts: self.starts,
            moves: self.moves,
            spike_credit: self.spike_credit,
            diagnostics: self.diagnostics,
            runner_up: self.runner_up,
            largest_fall: self.largest_fall,
            observations: self.observations,
            parameters: self.parameters,
        }
    }
}

/// How well a model explains some data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// ln p(data), in nats.
    pub log_likelihood: f64,
    /// The rows with at least one value, or their total weight.
    pub observations: f64,
    /// The number of free parameters.
    pub parameters: usize,
}

impl Score {
    /// Akaike's criterion, 2p − 2 ln L. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * self.parameters as f64 - 2.0 * self.log_likelihood
    }

    /// The Bayesian criterion, p ln n − 2 ln L, with n at least 1. Lower is better.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * self.observations.max(1.0).ln() - 2.0 * self.log_likelihood
    }
}
