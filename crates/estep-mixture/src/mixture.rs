//! The model, and what can be asked of it.

use std::ops::Range;

use estep_family::parts::{Stochastic, canonical_order};
use estep_latent::Linkage;

use crate::faer::{Mat, MatRef};
use crate::{
    Blueprint, Data, Em, Error, Family, Fit, Logits, Model, Random, Result, Sample, Sampler, Source,
};

/// p(x) = Σₖ πₖ p(x | k), with rows independent of each other unless the family has lags. The weights
/// π may be a multinomial logit in covariates; see [`Blueprint::with_covariates`].
#[derive(Clone, Debug)]
pub struct Mixture<F> {
    pub(crate) weights: Stochastic,
    /// If there are any, `weights` are only what they give a typical row.
    pub(crate) logits: Option<Logits>,
    pub(crate) family: F,
    pub(crate) is_by_subject: bool,
}

/// A field of [`Mixture`] that a fit can hold fixed. The family has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MixtureField {
    /// The mixing proportions.
    Weights,
}

impl<F: Family> Mixture<F> {
    /// From one weight per state of the family.
    pub fn new(weights: &[f64], family: F) -> Result<Self> {
        let (given, states) = (weights.len(), family.states());
        if given != states {
            return Err(Error::parameter(
                "weights",
                format!("there are {given} values for {states} states"),
            ));
        }
        Ok(Self {
            weights: Stochastic::new("weights", MatRef::from_row_major_slice(weights, 1, states))?,
            logits: None,
            family,
            is_by_subject: false,
        })
    }

    /// The same model, in which each sequence of the data is a subject whose rows all share one class.
    /// Weights, labels and covariates then belong to the subject, and AIC and BIC count subjects.
    #[must_use]
    pub fn by_subject(self) -> Self {
        Self { is_by_subject: true, ..self }
    }

    /// Whether it is a mixture [by subject](Self::by_subject).
    pub fn is_by_subject(&self) -> bool {
        self.is_by_subject
    }

    /// A model of the same kind with constant weights.
    pub(crate) fn with_weights(&self, weights: Stochastic, family: F) -> Self {
        Self { weights, logits: None, family, is_by_subject: self.is_by_subject }
    }

    /// A model of the same kind whose weights depend on covariates.
    pub(crate) fn with_logits(&self, logits: Logits, family: F) -> Self {
        let typical = self.with_weights(logits.typical(), family);
        Self { logits: Some(logits), ..typical }
    }

    /// Searches for the best mixture. Unless labels or the prior tell them apart, its states come in ascending
    /// order of their means, by the first column in which those differ.
    pub fn fit(family: Blueprint<F>, data: Data<'_>, em: &Em) -> Result<Fit<Self>> {
        if family.is_by_subject() && data.sequences().count() < 2 {
            return Err(Error::Data("a mixture by subject needs at least two subjects".into()));
        }
        Self::fit_by(&family, data, |template| em.fit(template, data))
    }

    /// [`Self::fit`] for data that are elsewhere, such as in [`Chunks`](crate::Chunks).
    pub fn fit_from(family: Blueprint<F>, source: &dyn Source<Self>, em: &Em) -> Result<Fit<Self>> {
        let survey = source.survey()?;
        let search = |template: &Self| em.fit_from(template, source, &survey.prior());
        Self::fit_by(&family, survey.outline().data()?, search)
    }

    fn fit_by(
        family: &Blueprint<F>,
        shape: Data<'_>,
        search: impl FnOnce(&Self) -> Result<Fit<Self>>,
    ) -> Result<Fit<Self>> {
        if family.has_durations() {
            return Err(Error::parameter("durations", "they are for HMMs, not for mixtures"));
        }
        let is_by_subject = family.is_by_subject();
        let (covariates, family) = (family.covariates(), family.build(shape)?);
        let logits = Logits::uniform(1, family.states(), covariates)?;
        let weights = Stochastic::uniform(1, family.states());
        let fit = search(&Self { weights, logits, family, is_by_subject })?;
        Ok(if shape.has_labels() { fit } else { Self::sorted(fit) })
    }

    /// The same fit with its states in the order that [`Self::fit`] gives them.
    pub fn sorted(fit: Fit<Self>) -> Fit<Self> {
        if fit.hyperparameters.tell_states_apart() {
            return fit;
        }
        let order = canonical_order(&fit.model.family, |state| fit.model.weights()[state]);
        let Some(model) = fit.model.reordered(&order) else { return fit };
        fit.reordered(model, &order)
    }

    /// The model whose state k is state `order[k]` of this one, if the family can be reordered.
    ///
    /// # Panics
    /// If `order` is not a permutation of the states.
    pub fn reordered(&self, order: &[usize]) -> Option<Self> {
        let weights = self.weights.rearranged(|_, state| (0, order[state]));
        let logits = self.logits().map(|logits| logits.reordered(order));
        Some(Self { weights, logits, family: self.family.reordered(order)?, ..*self })
    }

    /// The same model, with a field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, MixtureField::Weights: MixtureField) -> Self {
        Self {
            weights: self.weights.fixed_if(true),
            logits: self.logits.map(Logits::fixed),
            ..self
        }
    }

    /// The number of values in a row, D.
    pub fn columns(&self) -> usize {
        self.family.columns()
    }

    /// The number of states, K.
    pub fn states(&self) -> usize {
        self.family.states()
    }

    /// The mixing proportions π. With covariates, those at their mean after a fit, and otherwise at 0.
    pub fn weights(&self) -> &[f64] {
        self.weights.values()
    }

    /// How the weights depend on covariates, if there are any.
    pub fn logits(&self) -> Option<&Logits> {
        self.logits.as_ref()
    }

    /// The number of covariates, C.
    pub fn covariates(&self) -> usize {
        self.logits().map_or(0, Logits::covariates)
    }

    /// The components.
    pub fn family(&self) -> &F {
        &self.family
    }

    /// The rows × K responsibilities p(state | row).
    pub fn posterior(&self, data: Data<'_>) -> Result<Mat<f64>> {
        self.prepare(data)?.posterior(self)
    }

    /// The rows × K probabilities of the states, given only the rows so far. They differ from
    /// [`Self::posterior`] only in a mixture by subject.
    pub fn filter(&self, data: Data<'_>) -> Result<Mat<f64>> {
        if !self.is_by_subject {
            return self.posterior(data);
        }
        let filtered = self.filter_subjects(data)?.0;
        Ok(MatRef::from_row_major_slice(&filtered, data.rows(), self.states()).to_owned())
    }

    /// The most probable state of each row.
    pub fn predict(&self, data: Data<'_>) -> Result<Vec<usize>> {
        let mut states = vec![0; data.rows()];
        self.prepare(data)?.visit(self, 0.0, |rows, winners, _| {
            for (slot, state) in states[rows].iter_mut().enumerate() {
                *state = (0..winners.len())
                    .rev()
                    .max_by(|&a, &b| winners[a][slot].total_cmp(&winners[b][slot]))
                    .unwrap_or(0);
            }
        })?;
        Ok(states)
    }

    /// A state for each row, drawn from p(state | row). The rows of a subject share one draw.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Vec<usize>> {
        let by_row = self.posterior(data)?.transpose().to_owned();
        let mut draw = |row| Stochastic::draw(by_row.col_as_slice(row), random);
        if !self.is_by_subject {
            return Ok((0..data.rows()).map(draw).collect());
        }
        let of_subject = |rows: Range<usize>| std::iter::repeat_n(draw(rows.start), rows.len());
        Ok(data.sequences().flat_map(of_subject).collect())
    }

    /// ln p(row) for each row, not multiplied by its weight. In a mixture by subject it is given the
    /// earlier rows of the subject.
    pub fn row_log_likelihoods(&self, data: Data<'_>) -> Result<Vec<f64>> {
        if self.is_by_subject {
            return Ok(self.filter_subjects(data)?.1);
        }
        let mut values = vec![0.0; data.rows()];
        self.prepare(data)?.visit(self, 1.0, |rows, _, totals| {
            values[rows.clone()].copy_from_slice(&totals[..rows.len()])
        })?;
        Ok(values)
    }

    /// Draws `rows` rows. In a mixture by subject they are those of one subject.
    pub fn sample(&self, rows: usize, random: &mut Random) -> Result<Sample> {
        self.sampler().take(rows, &[], random)
    }

    /// Draws one row at a time.
    pub fn sampler(&self) -> Sampler<'_, F> {
        Sampler::new(&self.family, self.linkage())
    }

    pub(crate) fn linkage(&self) -> Linkage<'_> {
        let linkage = Linkage::new(&self.weights, None, self.logits());
        if self.is_by_subject { linkage.lasting() } else { linkage }
    }
}
