//! The six classes of model, each fitted to all the rows and to the first rows alone.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::{Data, Em, Fit, Model, Score, Search};
use estep_hmm::{Covariance, Gaussian, GaussianField, Hmm};
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_numeric::linalg::product;

use super::classes::observed_states;
use crate::numeric::{column, entries, inverse, mean};

#[derive(Clone, Copy)]
pub(super) enum Candidate {
    Normal,
    Mixture(usize),
    /// A Markov chain whose observed state is whether the last one or two eruptions were long,
    /// with a Gaussian for each state.
    Chain(usize),
    Hmm(usize),
    /// An observed linear system: a vector autoregression of this order.
    Autoregression(usize),
    Lgssm(usize),
}

pub(super) struct Outcome {
    pub(super) score: Score,
    pub(super) spike_credit: f64,
    /// ln p(later rows | first rows), under a fit to the first rows.
    pub(super) held_out: f64,
    pub(super) hmm: Option<Hmm<Gaussian>>,
}

impl Outcome {
    /// It leaves out any log-likelihood that a state gains by collapsing onto tied values.
    pub(super) fn bic(&self) -> f64 {
        self.score.bic() + 2.0 * self.spike_credit
    }
}

impl Candidate {
    pub(super) const ALL: [Self; 16] = [
        Self::Normal,
        Self::Mixture(2),
        Self::Mixture(3),
        Self::Mixture(4),
        Self::Mixture(5),
        Self::Chain(1),
        Self::Chain(2),
        Self::Hmm(2),
        Self::Hmm(3),
        Self::Hmm(4),
        Self::Hmm(5),
        Self::Autoregression(1),
        Self::Autoregression(2),
        Self::Lgssm(1),
        Self::Lgssm(2),
        Self::Lgssm(3),
    ];

    /// Its class as a key, as a name and as a colour, and its size if the class has several.
    fn facts(self) -> (&'static str, &'static str, usize, Option<usize>) {
        match self {
            Self::Normal => ("normal", "normal", 5, None),
            Self::Mixture(k) => ("mixture", "mixture", 1, Some(k)),
            Self::Chain(lags) => ("markov_chain", "Markov chain", 4, Some(lags)),
            Self::Hmm(k) => ("hmm", "HMM", 0, Some(k)),
            Self::Autoregression(order) => ("var", "VAR", 3, Some(order)),
            Self::Lgssm(k) => ("lgssm", "LGSSM", 2, Some(k)),
        }
    }

    pub(super) fn class(self) -> &'static str {
        self.facts().0
    }

    pub(super) fn colour(self) -> usize {
        self.facts().2
    }

    pub(super) fn size(self) -> Option<usize> {
        self.facts().3
    }

    pub(super) fn key(self) -> String {
        self.size().map_or(self.class().into(), |size| format!("{}_{size}", self.class()))
    }

    pub(super) fn name(self) -> String {
        self.size().map_or(self.facts().1.into(), |size| format!("{} {size}", self.facts().1))
    }

    /// How far another CPU may end from this one's fit, in nats. The largest models have many
    /// optima, and an LGSSM is still creeping upwards when it stops.
    pub(super) fn slack(self) -> f64 {
        match self {
            Self::Mixture(5) | Self::Hmm(5) => 0.5,
            Self::Lgssm(_) => 0.2,
            _ => 0.01,
        }
    }

    pub(super) fn evaluate(self, data: Data<'_>, training_rows: usize) -> Result<Outcome> {
        let (all, first) = (data, data.slice(0..training_rows)?);
        let (em, gaussians) =
            (Em::default().search(Search::Thorough), |k| Gaussian::start(k, Covariance::Full));
        let states = |k| Lgssm::start(k, Covariance::Full);
        // BEGIN fits
        let mixture = |k, data: Data| Mixture::fit(gaussians(k), data, &em);
        let hmm = |k, data: Data| Hmm::fit(gaussians(k), data, &em);
        let lgssm = |k, data: Data| Lgssm::fit(states(k), data, &em);
        // END
        match self {
            Self::Normal => outcome(&mixture(1, all)?, &mixture(1, first)?.model, all, first),
            Self::Mixture(k) => outcome(&mixture(k, all)?, &mixture(k, first)?.model, all, first),
            Self::Chain(lags) => {
                let (k, labels) = observed_states(data, lags, training_rows);
                let all = data.with_labels(&labels)?;
                let first = all.slice(0..training_rows)?;
                outcome(&hmm(k, all)?, &hmm(k, first)?.model, all, first)
            }
            Self::Hmm(k) => {
                let fit = hmm(k, all)?;
                let mut outcome = outcome(&fit, &hmm(k, first)?.model, all, first)?;
                outcome.score.log_likelihood = without_pseudo_counts(&fit.model, all)?;
                Ok(Outcome { hmm: Some(fit.model), ..outcome })
            }
            Self::Lgssm(k) => outcome(&lgssm(k, all)?, &lgssm(k, first)?.model, all, first),
            Self::Autoregression(order) => autoregression(order, all, training_rows),
        }
    }
}

fn outcome<M: Model>(fit: &Fit<M>, early: &M, all: Data<'_>, first: Data<'_>) -> Result<Outcome> {
    Ok(Outcome {
        score: fit.model.score(all)?,
        spike_credit: fit.spike_credit,
        held_out: early.log_likelihood(all)? - early.log_likelihood(first)?,
        hmm: None,
    })
}

/// The log-likelihood once the chain is free of the prior, which keeps impossible transitions
/// slightly possible. The Gaussians stay, so that none can collapse.
fn without_pseudo_counts(hmm: &Hmm<Gaussian>, data: Data<'_>) -> Result<f64> {
    let gaussians = hmm.family().clone().fix(GaussianField::Means).fix(GaussianField::Covariances);
    Ok(Em::textbook(10).refine(Hmm::new(hmm.chain().clone(), gaussians)?, data)?.log_likelihood)
}

/// One Gaussian, by maximum likelihood.
pub(super) fn normal(data: Data<'_>) -> Result<Mixture<Gaussian>> {
    Ok(Mixture::fit(Gaussian::start(1, Covariance::Full), data, &Em::default().prior(false))?.model)
}

/// xₜ = b + A₁ xₜ₋₁ + .. + noise, by least squares. The first rows have no past, and are scored by
/// the normal so that every model explains the same numbers.
fn autoregression(order: usize, data: Data<'_>, training_rows: usize) -> Result<Outcome> {
    let centre = [0, 1].map(|j| mean(&column(data, j)));
    let x = |t: usize, j: usize| data.row(t)[j] - centre[j];
    let regressor =
        |t: usize, i: usize| if i == 2 * order { 1.0 } else { x(t + order - 1 - i / 2, i % 2) };
    let past = Mat::from_fn(data.rows() - order, 2 * order + 1, regressor);
    let present = Mat::from_fn(data.rows() - order, 2, |t, j| x(t + order, j));

    // The log-likelihoods of the fitted rows and of the others.
    let fit_to = |rows: usize| -> Result<(f64, f64)> {
        let (a, b) = (past.subrows(0, rows - order), present.subrows(0, rows - order));
        let gram = inverse(&product(a.transpose(), a))?;
        let weights = product(gram.as_ref(), product(a.transpose(), b).as_ref());
        let residuals = &present - product(past.as_ref(), weights.as_ref());
        let residuals: Vec<_> = entries(residuals.as_ref()).copied().collect();
        let residuals = Data::from_rows(&residuals, 2)?;
        let noise = normal(residuals.slice(0..rows - order)?)?;
        let scores = noise.row_log_likelihoods(residuals)?;
        let (fitted, others) = scores.split_at(rows - order);
        Ok((fitted.iter().sum(), others.iter().sum()))
    };
    let log_likelihood =
        fit_to(data.rows())?.0 + normal(data)?.log_likelihood(data.slice(0..order)?)?;
    Ok(Outcome {
        score: Score {
            log_likelihood,
            observations: data.observations(),
            parameters: 4 * order + 5,
        },
        spike_credit: 0.0,
        held_out: fit_to(training_rows)?.1,
        hmm: None,
    })
}
