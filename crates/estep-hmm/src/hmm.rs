//! The model, and what can be asked of it.

use std::borrow::Cow;

use estep_family::parts::{Past, Stochastic, canonical_order};
use estep_latent::Linkage;

use crate::belief::Belief;
use crate::evidence::Evidence;
use crate::faer::Mat;
use crate::{
    Blueprint, Chain, Data, Em, Error, Family, Fit, Forecast, Logits, Model, Online, Random,
    Result, Sample, Sampler, Source, filter, sweep, viterbi,
};

/// p(x, s) = p(s₁) Πₜ p(sₜ | sₜ₋₁) Πₜ p(xₜ | sₜ), with sequences independent of each other.
///
/// Each row of the transitions may be a multinomial logit in the covariates of the row that is moved
/// into; see [`Blueprint::with_covariates`].
#[derive(Clone, Debug)]
pub struct Hmm<F> {
    pub(crate) chain: Chain,
    /// If there are any, the chain's transitions are only what they give a typical row.
    pub(crate) logits: Option<Logits>,
    pub(crate) family: F,
}

/// A field of [`Hmm`] that a fit can hold fixed. The family has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HmmField {
    /// The probabilities of the first state.
    Initial,
    /// The transition probabilities.
    Transitions,
}

impl<F: Family> Hmm<F> {
    /// From a chain and a family with the same number of states.
    pub fn new(chain: Chain, family: F) -> Result<Self> {
        let (given, states) = (chain.states(), family.states());
        if given != states {
            return Err(Error::parameter(
                "initial",
                format!("there are {given} values for {states} states"),
            ));
        }
        Ok(Self { chain, logits: None, family })
    }

    pub(crate) fn with_logits(initial: Stochastic, logits: Logits, family: F) -> Self {
        Self {
            chain: Chain { initial, transitions: logits.typical() },
            logits: Some(logits),
            family,
        }
    }

    /// Searches for the best HMM. Unless the data have labels, its states come in ascending order
    /// of their means, by the first column in which those differ.
    pub fn fit(family: Blueprint<F>, data: Data<'_>, em: &Em) -> Result<Fit<Self>> {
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
        let states = family.states();
        Chain::require_room(states)?;
        let logits = Logits::uniform(states, states, family.covariates())?;
        let family = family.build(shape)?;
        let chain = Chain {
            initial: Stochastic::uniform(1, states),
            transitions: Stochastic::uniform(states, states),
        };
        let fit = search(&Self { logits, ..Self::new(chain, family)? })?;
        Ok(if shape.has_labels() { fit } else { Self::sorted(fit) })
    }

    /// The same fit with its states in the order that [`Self::fit`] gives them.
    pub fn sorted(fit: Fit<Self>) -> Fit<Self> {
        let Self { chain, family, .. } = &fit.model;
        let order = canonical_order(family, |state| chain.transitions()[(state, state)]);
        let Some(model) = fit.model.reordered(&order) else { return fit };
        fit.reordered(model, &order)
    }

    /// The model whose state k is state `order[k]` of this one, if the family can be reordered.
    ///
    /// # Panics
    /// If `order` is not a permutation of the states.
    pub fn reordered(&self, order: &[usize]) -> Option<Self> {
        let (chain, family) = (&self.chain, self.family.reordered(order)?);
        let initial = chain.initial.rearranged(|_, state| (0, order[state]));
        let transitions = chain.transitions.rearranged(|from, to| (order[from], order[to]));
        let logits = self.logits().map(|logits| logits.reordered(order));
        Some(Self { chain: Chain { initial, transitions }, logits, family })
    }

    /// The same model, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(mut self, field: HmmField) -> Self {
        match field {
            HmmField::Initial => self.chain.initial = self.chain.initial.fixed_if(true),
            HmmField::Transitions => {
                self.chain.transitions = self.chain.transitions.fixed_if(true);
                self.logits = self.logits.map(Logits::fixed);
            }
        }
        self
    }

    /// The number of values in a row, D.
    pub fn columns(&self) -> usize {
        self.family.columns()
    }

    /// The number of states, K.
    pub fn states(&self) -> usize {
        self.chain.states()
    }

    /// The initial and transition probabilities. With covariates, the transitions are those at their
    /// mean after a fit, and otherwise at 0.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// How the transitions depend on covariates, if there are any.
    pub fn logits(&self) -> Option<&Logits> {
        self.logits.as_ref()
    }

    /// The number of covariates, C.
    pub fn covariates(&self) -> usize {
        self.logits().map_or(0, Logits::covariates)
    }

    /// The emissions.
    pub fn family(&self) -> &F {
        &self.family
    }

    /// The rows × K probabilities of each state given its sequence so far.
    pub fn filter(&self, data: Data<'_>) -> Result<Mat<f64>> {
        self.infer(data, |evidence| sweep::filter(&self.chain, evidence))
    }

    /// The rows × K probabilities of each state given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Mat<f64>> {
        self.infer(data, |evidence| sweep::smooth(&self.chain, evidence))
    }

    /// The most probable path, a state per row.
    pub fn viterbi(&self, data: Data<'_>) -> Result<Vec<usize>> {
        self.infer(data, |evidence| Ok(viterbi::viterbi(&self.chain, evidence)?.0))
    }

    /// A path drawn from p(states | data), a state per row.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Vec<usize>> {
        self.infer(data, |evidence| filter::sample_posterior(&self.chain, evidence, random))
    }

    /// The `steps` rows that follow the last sequence.
    pub fn forecast(&self, data: Data<'_>, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(data, steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
    ) -> Result<Forecast> {
        let belief = self.infer(data, |evidence| filter::run(&self.chain, evidence, |_, _| ()))?;
        let past = Past::after(&self.family, data);
        Online::new(Cow::Borrowed(self), belief, past, data.rows())
            .forecast_with_inputs(steps, inputs)
    }

    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_, F> {
        Online::new(Cow::Borrowed(self), Belief::new(&self.chain), Past::new(&self.family), 0)
    }

    /// Draws a sequence of `rows` rows.
    pub fn sample(&self, rows: usize, random: &mut Random) -> Result<Sample> {
        self.sampler().take(rows, &[], random)
    }

    /// Draws a sequence one row at a time.
    pub fn sampler(&self) -> Sampler<'_, F> {
        Sampler::new(&self.family, self.linkage())
    }

    pub(crate) fn linkage(&self) -> Linkage<'_> {
        Linkage::new(&self.chain.initial, Some(&self.chain.transitions), self.logits())
    }

    fn infer<T>(&self, data: Data<'_>, infer: impl FnOnce(Evidence<'_>) -> Result<T>) -> Result<T> {
        self.prepare(data)?.with_evidence(self, infer)
    }
}
