//! The results of fitting and scoring.

/// A fitted model and how it was reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The fitted parameters.
    pub model: M,
    /// ln p(data) under `model`, with no prior and no temperature.
    pub log_likelihood: f64,
    /// The objective, log prior included, at the start and after each update of the winning run.
    pub trace: Vec<f64>,
    /// False if the updates ran out, the callback stopped the fit, or rounding made an update fall.
    pub converged: bool,
    /// The E-steps of the winning run. Acceleration can take more than one per update.
    pub e_steps: usize,
    /// The number of independent starts.
    pub starts: usize,
    /// How many of them reached the best objective without the help of a move.
    pub agreeing_starts: usize,
    /// The number of moves that the search tried.
    pub moves: usize,
    /// The part of `log_likelihood` that is owed to collapsed components. Subtract it before
    /// comparing fits. [`crate::Em::refine`] measures it only under the prior.
    pub spike_credit: f64,
}

impl<M> Fit<M> {
    /// The number of updates in the winning run.
    pub fn iterations(&self) -> usize {
        self.trace.len() - 1
    }

    /// The same fit with the model in another form.
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Fit<N> {
        Fit {
            model: convert(self.model),
            log_likelihood: self.log_likelihood,
            trace: self.trace,
            converged: self.converged,
            e_steps: self.e_steps,
            starts: self.starts,
            agreeing_starts: self.agreeing_starts,
            moves: self.moves,
            spike_credit: self.spike_credit,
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
