//! How the state of each row follows from the one before.

use std::borrow::Cow;

use estep_family::Random;
use estep_family::parts::{Count, Stochastic};
use estep_regression::Logits;

/// The weights of a mixture, or the chain of an HMM.
#[derive(Clone, Debug)]
pub struct Linkage<'a> {
    initial: Cow<'a, Stochastic>,
    transitions: Option<Cow<'a, Stochastic>>,
    logits: Option<Cow<'a, Logits>>,
    /// For a semi-Markov model, the mean and the shape of each state's sojourn time. A spell is one such
    /// sojourn, and the transitions are then from spell to spell. Otherwise this is empty.
    durations: Vec<[f64; 2]>,
    /// Whether the first state lasts for the whole sequence.
    is_lasting: bool,
}

enum Rule<'a> {
    Table(&'a Stochastic),
    Logits(&'a Logits),
}

impl<'a> Linkage<'a> {
    /// The first state comes from `initial`. So do the others, unless there are `transitions`. Any
    /// `logits` take the place of the transitions, or else of `initial`.
    pub fn new(
        initial: &'a Stochastic,
        transitions: Option<&'a Stochastic>,
        logits: Option<&'a Logits>,
    ) -> Self {
        let (transitions, logits) = (transitions.map(Cow::Borrowed), logits.map(Cow::Borrowed));
        Self {
            initial: Cow::Borrowed(initial),
            transitions,
            logits,
            durations: Vec::new(),
            is_lasting: false,
        }
    }

    /// The same, where the transitions are from one spell to the next. Each state's spells have a
    /// mean length and a shape, and their rows after the first are negative binomial.
    #[must_use]
    pub fn with_durations(self, durations: Vec<[f64; 2]>) -> Self {
        Self { durations, ..self }
    }

    /// The same weights or logits for the first state, which then lasts for the whole sequence.
    #[must_use]
    pub fn lasting(self) -> Self {
        let states = self.initial.values().len();
        let identity = (0..states * states).map(|at| f64::from(at % (states + 1) == 0)).collect();
        let transitions = Some(Cow::Owned(Stochastic::from_values(states, identity, true)));
        Self { transitions, is_lasting: true, ..self }
    }

    pub(crate) fn into_owned<'b>(self) -> Linkage<'b> {
        Linkage {
            initial: Cow::Owned(self.initial.into_owned()),
            transitions: self.transitions.map(|rows| Cow::Owned(rows.into_owned())),
            logits: self.logits.map(|logits| Cow::Owned(logits.into_owned())),
            durations: self.durations,
            is_lasting: self.is_lasting,
        }
    }

    pub(crate) fn covariates(&self) -> usize {
        self.logits.as_deref().map_or(0, Logits::covariates)
    }

    /// What gives the state of a row: the logits if they apply and it has `inputs`, or else a table.
    fn rule(&self, is_first: bool, inputs: &[f64]) -> Rule<'_> {
        match (self.transitions.as_deref(), self.logits.as_deref()) {
            (Some(identity), _) if self.is_lasting && !is_first => Rule::Table(identity),
            (_, Some(logits)) if self.is_lasting && !inputs.is_empty() => Rule::Logits(logits),
            (Some(_), _) if is_first => Rule::Table(&self.initial),
            (_, Some(logits)) if !inputs.is_empty() => Rule::Logits(logits),
            (transitions, _) => Rule::Table(transitions.unwrap_or(&self.initial)),
        }
    }

    /// The distribution of a row's state: a K × K transition matrix, row after row, or only K probabilities
    /// if it does not depend on the previous state.
    pub(crate) fn next(&self, is_first: bool, inputs: &[f64]) -> Cow<'_, [f64]> {
        match self.rule(is_first, inputs) {
            Rule::Logits(logits) => logits.values(inputs).into(),
            Rule::Table(table) => table.values().into(),
        }
    }

    /// The number of rows that follow the first of a spell, before the next state is drawn.
    pub(crate) fn draw_stay(&self, state: usize, random: &mut Random) -> usize {
        let stay =
            |&[mean, shape]: &[f64; 2]| Count { mean: mean - 1.0, shape }.draw(random) as usize;
        self.durations.get(state).map_or(0, stay)
    }

    /// The state of a row, given that of any row before.
    pub(crate) fn draw(&self, before: Option<usize>, inputs: &[f64], random: &mut Random) -> usize {
        let source = before.filter(|_| self.transitions.is_some()).unwrap_or(0);
        let states = self.initial.values().len();
        match self.rule(before.is_none(), inputs) {
            Rule::Logits(logits) => {
                Stochastic::draw(&logits.values(inputs)[source * states..][..states], random)
            }
            Rule::Table(table) => table.sample(source, random),
        }
    }
}

/// The prediction step of the filter: now(j) = before(j) (1 − H(j)) + Σᵢ before(i) H(i) Aᵢⱼ, where A is
/// `next`, from [`Linkage::next`]. With durations, H(i) is the probability that the spell in state i ends,
/// from `endings`. Otherwise `endings` is empty and H = 1. If `next` has only K entries, they are the
/// result.
pub(crate) fn predict(before: &[f64], next: &[f64], endings: &[f64], now: &mut [f64]) {
    let count = now.len();
    if next.len() == count {
        return now.copy_from_slice(next);
    }
    let ending = |state: usize| if endings.is_empty() { 1.0 } else { endings[state].min(1.0) };
    for to in 0..count {
        let arriving = |from: usize| before[from] * ending(from) * next[from * count + to];
        now[to] =
            (0..count).fold(before[to] * (1.0 - ending(to)), |sum, from| sum + arriving(from));
    }
}

/// Row `index` of a table with this many columns, or nothing if it has no such row.
pub(crate) fn row_of(table: &[f64], index: usize, columns: usize) -> &[f64] {
    table.get(index * columns..(index + 1) * columns).unwrap_or_default()
}
