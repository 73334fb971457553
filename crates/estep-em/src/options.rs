//! The options of a fit.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::PriorChoice;

/// What [`Em::on_update`] is told.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of updates so far in this run.
    pub iteration: usize,
    /// The objective after them.
    pub objective: f64,
    /// While starts are screened, how near the search is to its end, from 0 to 1. A gain sets it back.
    /// `None` in a run whose result may be returned.
    pub search: Option<f64>,
}

/// How hard a fit looks for the best optimum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// Independent starts only.
    None,
    /// Starts, and moves that change a few states of the best fit, until further runs would gain no
    /// more than chance does.
    #[default]
    Moves,
    /// Starts and moves until even very small gains are exhausted, which may take a hundred times as long.
    Thorough,
}

impl From<bool> for Search {
    fn from(moves: bool) -> Self {
        if moves { Self::Moves } else { Self::None }
    }
}

/// The options of an [`Em`] that decide how long it works, as [`Em::settings`] reads them back.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// See [`Em::iterations`].
    pub iterations: usize,
    /// See [`Em::tolerance`].
    pub tolerance: f64,
    /// See [`Em::restarts`]. It is `None` if the search decides.
    pub restarts: Option<usize>,
    /// Whether [`Em::prior`] is anything but none.
    pub prior: bool,
    /// See [`Em::search`].
    pub search: Search,
    /// See [`Em::variational`].
    pub variational: bool,
}

type Callback = dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync;

/// How to run EM. The defaults are meant to be left alone.
#[derive(Clone)]
#[must_use]
pub struct Em {
    pub(crate) iterations: usize,
    pub(crate) tolerance: f64,
    pub(crate) restarts: Option<usize>,
    pub(crate) seed: u64,
    pub(crate) temperature: f64,
    pub(crate) prior: PriorChoice,
    pub(crate) variational: bool,
    pub(crate) accelerate: bool,
    pub(crate) search: Search,
    pub(crate) on_update: Option<Arc<Callback>>,
}

impl Default for Em {
    fn default() -> Self {
        Self {
            iterations: 1000,
            tolerance: 1e-8,
            restarts: None,
            seed: 0,
            temperature: 1.0,
            prior: PriorChoice::Weak,
            variational: false,
            accelerate: true,
            search: Search::Moves,
            on_update: None,
        }
    }
}

impl Em {
    /// Exactly this many plain maximum-likelihood updates, from a single start.
    pub fn textbook(iterations: usize) -> Self {
        let plain = Self::default().prior(false).accelerate(false).restarts(1).search(false);
        plain.iterations(iterations).tolerance(0.0)
    }

    /// The most updates in a run; 1000 by default. Running out is not an error.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Stops when the gain still to come is estimated to be below this many nats per observation;
    /// 1e-8 by default. At 0, every update is run.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The number of independent starts. By default they are drawn while they might help.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts: Some(restarts), ..self }
    }

    /// The seed of the starts and moves; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Maximises T ln Σₛ p(x, s)^(1/T) at temperature T, where x is the data and s the hidden states. The
    /// default, 1, gives the log-likelihood, and 0 is hard EM.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature, ..self }
    }

    /// The prior. `true` is the weak [`crate::Prior`] (the default), and `false` is plain maximum
    /// likelihood. [`crate::Hyperparameters`] give a prior of your own.
    pub fn prior(self, prior: impl Into<PriorChoice>) -> Self {
        Self { prior: prior.into(), ..self }
    }

    /// Whether to fit a posterior over the parameters by variational Bayes, which empties the states that
    /// are not needed. The model of the fit is then the posterior mean, and its fields have a
    /// [`crate::Posterior`].
    pub fn variational(self, variational: bool) -> Self {
        Self { variational, ..self }
    }

    pub(crate) fn has_prior(&self) -> bool {
        self.prior != PriorChoice::None
    }

    /// Whether to extrapolate along the path of the updates, and to finish by quasi-Newton steps
    /// if the model has a [`crate::Chart`] (the default).
    pub fn accelerate(self, accelerate: bool) -> Self {
        Self { accelerate, ..self }
    }

    /// How hard to look for the best optimum. `true` is [`Search::Moves`], the default, and `false`
    /// is [`Search::None`].
    pub fn search(self, search: impl Into<Search>) -> Self {
        Self { search: search.into(), ..self }
    }

    /// Calls `callback` after each update of every run, possibly from several threads.
    /// `ControlFlow::Break` ends the fit with the best model so far, marked unconverged.
    pub fn on_update(
        self,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { on_update: Some(Arc::new(callback)), ..self }
    }

    /// The options that have been set, for code that derives cheaper ones from them.
    pub fn settings(&self) -> Settings {
        let Self { iterations, tolerance, restarts, search, variational, .. } = *self;
        Settings { iterations, tolerance, restarts, prior: self.has_prior(), search, variational }
    }

    /// Asks the callback whether to stop, for work that makes no EM updates. The callback is given
    /// iteration 0 and this objective.
    pub fn is_stopped(&self, objective: f64) -> bool {
        let progress = Progress { iteration: 0, objective, search: None };
        self.on_update.as_ref().is_some_and(|callback| callback(&progress).is_break())
    }
}

impl fmt::Debug for Em {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Em")
            .field("iterations", &self.iterations)
            .field("tolerance", &self.tolerance)
            .field("restarts", &self.restarts)
            .field("seed", &self.seed)
            .field("temperature", &self.temperature)
            .field("prior", &self.prior)
            .field("variational", &self.variational)
            .field("accelerate", &self.accelerate)
            .field("search", &self.search)
            .finish_non_exhaustive()
    }
}
