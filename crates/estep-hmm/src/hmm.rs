//! The model: building it, fitting it, and reading its parts.

use estep_em::{Data, Described, Em, Error, FieldSpec, Fit, Parameters, Result, Source};
use estep_family::parts::canonical_order;
use estep_family::{Blueprint, Family};
use estep_markov::Evidence;
use estep_regression::Logits;

use crate::chain::Chain;
use crate::durations::{Duration, Durations};
use crate::evidence::{Emissions, HmmData};
use crate::transitions::{self, Transitions};

/// p(x, s) = p(s₁) Πₜ p(sₜ | sₜ₋₁) Πₜ p(xₜ | sₜ), with sequences independent of each other.
///
/// Each row of the transitions may be a multinomial logit in the covariates of the row that is moved
/// into; see [`Blueprint::with_covariates`]. Or the states may last for spells whose lengths have a law
/// of their own; see [`Blueprint::with_durations`].
#[derive(Clone, Debug)]
pub struct Hmm<F> {
    pub(crate) transitions: Transitions,
    pub(crate) family: F,
}

/// A field of [`Hmm`] that a fit can hold fixed. The family's fields are held on the family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HmmField {
    /// The probabilities of the first state.
    Initial,
    /// The transition probabilities.
    Transitions,
    /// The mean lengths of spells, if there are durations.
    DurationMeans,
    /// The shapes of their laws.
    DurationShapes,
}

impl<F: Family> Hmm<F> {
    /// From a chain and a family with the same number of states.
    pub fn new(chain: Chain, family: F) -> Result<Self> {
        Self::from_parts(Transitions::constant(chain), family)
    }

    /// The same model, whose chain now leads from spell to spell and so must have zeros on its
    /// diagonal. Each state's spells have a mean length and a shape; see [`Duration`].
    pub fn with_durations(self, means: &[f64], shapes: &[f64]) -> Result<Self> {
        let durations = Durations::new(means, shapes, self.states())?;
        Ok(Self { transitions: self.transitions.with_durations(durations)?, ..self })
    }

    fn from_parts(transitions: Transitions, family: F) -> Result<Self> {
        let (given, states) = (transitions.chain.states(), family.states());
        if given != states {
            let reason = format!("there are {given} values for {states} states");
            return Err(Error::parameter("initial", reason));
        }
        Ok(Self { transitions, family })
    }

    /// Searches for the best HMM. Unless labels or the prior tell them apart, its states come in ascending order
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
        if family.is_by_subject() {
            return Err(Error::parameter("subject", "it is for mixtures, not for HMMs"));
        }
        let transitions =
            Transitions::uniform(family.states(), family.covariates(), family.has_durations())?;
        let fit = search(&Self::from_parts(transitions, family.build(shape)?)?)?;
        Ok(if shape.has_labels() { fit } else { Self::sorted(fit) })
    }

    /// The same fit with its states in the order that [`Self::fit`] gives them.
    pub fn sorted(fit: Fit<Self>) -> Fit<Self> {
        if fit.hyperparameters.tell_states_apart() {
            return fit;
        }
        let transitions = fit.model.chain().transitions();
        let order = canonical_order(&fit.model.family, |state| transitions[(state, state)]);
        let Some(model) = fit.model.reordered(&order) else { return fit };
        fit.reordered(model, &order)
    }

    /// The model whose state k is state `order[k]` of this one, if the family can be reordered.
    ///
    /// # Panics
    /// If `order` is not a permutation of the states.
    pub fn reordered(&self, order: &[usize]) -> Option<Self> {
        let family = self.family.reordered(order)?;
        Some(Self { transitions: self.transitions.reordered(order), family })
    }

    /// The same model, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: HmmField) -> Self {
        let Self { mut transitions, family } = self;
        match field {
            HmmField::Initial => {
                transitions.chain.initial = transitions.chain.initial.fixed_if(true);
            }
            HmmField::Transitions => transitions = transitions.fixed(),
            HmmField::DurationMeans => transitions.fix_durations(0),
            HmmField::DurationShapes => transitions.fix_durations(1),
        }
        Self { transitions, family }
    }

    /// The number of values in a row, D.
    pub fn columns(&self) -> usize {
        self.family.columns()
    }

    /// The number of states, K.
    pub fn states(&self) -> usize {
        self.chain().states()
    }

    /// The initial and transition probabilities. With covariates, the transitions are those at their
    /// mean after a fit, and otherwise at 0. With durations, they are from spell to spell.
    pub fn chain(&self) -> &Chain {
        &self.transitions.chain
    }

    /// How the transitions depend on covariates, if there are any.
    pub fn logits(&self) -> Option<&Logits> {
        self.transitions.logits()
    }

    /// The law of the length of each state's spells, if the model has durations.
    pub fn durations(&self) -> Option<&[Duration]> {
        self.transitions.durations()
    }

    /// The number of covariates, C.
    pub fn covariates(&self) -> usize {
        self.logits().map_or(0, Logits::covariates)
    }

    /// The emissions.
    pub fn family(&self) -> &F {
        &self.family
    }

    /// Lends `infer` this model and these data in the terms of `estep-markov`.
    pub(crate) fn with_evidence<T>(
        &self,
        prepared: &HmmData<'_, F::Packed>,
        infer: impl FnOnce(estep_markov::Chain<'_>, &dyn Evidence) -> Result<T>,
    ) -> Result<T> {
        let evidence = Emissions { family: &self.family, prepared };
        let (inputs, stride) = (prepared.data.inputs(), prepared.data.input_columns());
        self.transitions.with_matrices(inputs, stride, |matrices| {
            infer(
                estep_markov::Chain::with_weights(&self.chain().initial.weights(), matrices)?,
                &evidence,
            )
        })
    }
}

impl<F: Family + Described> Described for Hmm<F> {
    const NAME: &'static str = "hmm";
    const FIELDS: &'static [FieldSpec] = transitions::FIELDS;

    fn to_parameters(&self) -> Parameters {
        self.family.to_parameters().in_model(Self::NAME, self.transitions.to_fields())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        Self::from_parts(Transitions::from_fields(parameters)?, F::from_parameters(parameters)?)
    }
}
