//! How one state leads to the next. This is the only file that tells the kinds of transitions apart.

use estep_em::Axis::{Covariate, State};
use estep_em::Hyperparameter::{InitialCounts, Sticky, TransitionCounts};
use estep_em::faer::Mat;
use estep_em::{
    Coordinates, Data, Diagnostic, Domain, Error, Field, FieldSpec, Merge, Parameters, Prior,
    PriorUses, Result,
};
use estep_family::parts::Stochastic;
use estep_latent::Linkage;
use estep_markov::{Expectation, Filter, Posterior, SpellCounts, Transitions as Matrices};
use estep_regression::Logits;
use estep_regression::parts::LogitStatistics;

use crate::chain::Chain;
use crate::durations::{self, Duration, Durations};
use crate::evidence::Scratch;

const INITIAL: FieldSpec = FieldSpec::new(
    "initial",
    &[State],
    Domain::Simplex,
    "The probability that a sequence starts in each state.",
);
const TRANSITIONS: FieldSpec = FieldSpec::new(
    "transitions",
    &[State, State],
    Domain::Simplex,
    "The probability of moving from the state of each row to that of each column.",
)
.replaced_by(&INTERCEPTS);
const INTERCEPTS: FieldSpec = FieldSpec::new(
    "transition_intercepts",
    &[State, State],
    Domain::Real,
    "The log odds of moving from the state of each row to that of each column, against staying, \
     where all covariates are 0.",
)
.with_role(estep_em::Role::Intercepts)
.optional();
const COEFFICIENTS: FieldSpec = FieldSpec::new(
    "transition_coefficients",
    &[State, State, Covariate],
    Domain::Real,
    "What one unit of each covariate adds to the log odds of each move.",
)
.optional();

pub(crate) const FIELDS: &[FieldSpec] =
    &[INITIAL, TRANSITIONS, INTERCEPTS, COEFFICIENTS, durations::MEANS, durations::SHAPES];

/// The distribution of the path of states: all of an HMM but its emissions.
#[derive(Clone, Debug)]
pub(crate) struct Transitions {
    pub(crate) chain: Chain,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    /// The chain's matrix applies to every row.
    Constant,
    /// Each row has its own matrix, from its covariates. The chain holds that of a typical row.
    Logit(Logits),
    /// The chain's matrix leads from one spell to the next, and has zeros on its diagonal.
    Spells(Durations),
}

/// What an E-step adds up for [`Transitions`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Counts {
    /// The expected number of sequences that start in each state.
    initial: Vec<f64>,
    /// The expected number of moves from state i to state j, at `i * K + j`.
    moves: Vec<f64>,
    logits: BlockSums,
    spells: Vec<SpellCounts>,
}

/// The part of the [`Counts`] that is added up block by block.
pub(crate) type BlockSums = Option<LogitStatistics>;

impl Counts {
    pub(crate) fn new<S>(found: Expectation<(BlockSums, S)>) -> (Self, S) {
        let Expectation { initial, transitions: moves, spells, sum: (logits, others), .. } = found;
        (Self { initial, moves, logits, spells }, others)
    }

    fn moves(&self, from: usize, to: usize) -> f64 {
        self.moves[from * self.initial.len() + to]
    }
}

impl Merge for Counts {
    fn merge(&mut self, other: Self) {
        self.initial.merge(other.initial);
        self.moves.merge(other.moves);
        self.logits.merge(other.logits);
        self.spells.merge(other.spells);
    }
}

/// Building and describing them.
impl Transitions {
    pub(crate) fn constant(chain: Chain) -> Self {
        Self { chain, kind: Kind::Constant }
    }

    fn logit(initial: Stochastic, logits: Logits) -> Self {
        Self { chain: Chain { initial, transitions: logits.typical() }, kind: Kind::Logit(logits) }
    }

    /// The semi-Markov chain with these durations. The transition matrix must have a zero diagonal.
    pub(crate) fn with_durations(self, durations: Durations) -> Result<Self> {
        if self.logits().is_some() {
            return Err(Error::parameter(
                "durations",
                "they cannot be combined with covariates on the transitions",
            ));
        }
        let spells = Self { chain: self.chain, kind: Kind::Spells(durations) };
        spells.with_matrices(&[], 0, |matrices| {
            estep_markov::Chain::new(spells.chain.initial(), matrices).map(drop)
        })?;
        Ok(spells)
    }

    /// Equal probabilities, which are logits if there are covariates. One state has no spells, so it
    /// gets no durations.
    pub(crate) fn uniform(states: usize, covariates: usize, has_durations: bool) -> Result<Self> {
        estep_markov::Chain::require_room(states)?;
        let kind = Logits::uniform(states, states, covariates)?.map_or(Kind::Constant, Kind::Logit);
        let [initial, mut transitions] = [1, states].map(|rows| Stochastic::uniform(rows, states));
        if !has_durations || states < 2 {
            return Ok(Self { chain: Chain { initial, transitions }, kind });
        }
        let others =
            Mat::from_fn(states, states, |from, to| f64::from(from != to) / (states - 1) as f64);
        transitions = Stochastic::new("transitions", others.as_ref())?;
        let durations = Durations::new(&vec![2.0; states], &vec![1.0; states], states)?;
        Self { chain: Chain { initial, transitions }, kind }.with_durations(durations)
    }

    /// If there are durations, a template for a plain chain that allows the same moves.
    pub(crate) fn without_durations(&self) -> Option<Result<Self>> {
        let (states, moves) = (self.durations()?.len(), self.chain.transitions());
        let lazy = Mat::from_fn(states, states, |from, to| {
            0.5 * (moves[(from, to)] + f64::from(from == to))
        });
        Some(Chain::new(self.chain.initial(), lazy).map(Self::constant))
    }

    /// A start of the same kind, in which every row moves in proportion to `odds(from, to)`.
    pub(crate) fn start(&self, odds: impl Fn(usize, usize) -> f64, prior: &Prior) -> Self {
        let initial = self.chain.initial.update(|_, _| 1.0, None);
        let transitions = self.chain.transitions.update(&odds, None);
        match &self.kind {
            Kind::Constant => Self::constant(Chain { initial, transitions }),
            Kind::Logit(logits) => Self::logit(initial, logits.flattened(&transitions, prior)),
            Kind::Spells(durations) => {
                let others = |state| (0..self.chain.states()).filter(move |&to| to != state);
                let leaving = |state| others(state).map(|to| odds(state, to)).sum::<f64>();
                let kind = Kind::Spells(
                    durations.geometric(|state| (odds(state, state) / leaving(state)).ln()),
                );
                Self { chain: Chain { initial, transitions }, kind }
            }
        }
    }

    pub(crate) fn logits(&self) -> Option<&Logits> {
        match &self.kind {
            Kind::Logit(logits) => Some(logits),
            Kind::Constant | Kind::Spells(_) => None,
        }
    }

    pub(crate) fn durations(&self) -> Option<&[Duration]> {
        match &self.kind {
            Kind::Spells(durations) => Some(&durations.laws),
            Kind::Constant | Kind::Logit(_) => None,
        }
    }

    /// The number of states that may follow one.
    fn successors(&self, state: usize) -> usize {
        self.chain.transitions.row(state).iter().filter(|&&p| p > 0.0).count()
    }

    /// Makes a fit leave the means of any durations alone, at `index` 0, or their shapes, at 1.
    pub(crate) fn fix_durations(&mut self, index: usize) {
        if let Kind::Spells(durations) = &mut self.kind {
            durations.fixed[index] = true;
        }
    }

    /// The same transitions, which a fit leaves alone. It may still change the initial probabilities.
    pub(crate) fn fixed(self) -> Self {
        let kind = match self.kind {
            Kind::Logit(logits) => Kind::Logit(logits.fixed()),
            kind => kind,
        };
        let Chain { initial, transitions } = self.chain;
        Self { chain: Chain { initial, transitions: transitions.fixed_if(true) }, kind }
    }

    /// The transitions whose state k is state `order[k]` of these.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        let initial = self.chain.initial.rearranged(|_, state| (0, order[state]));
        let transitions = self.chain.transitions.rearranged(|from, to| (order[from], order[to]));
        let kind = match &self.kind {
            Kind::Constant => Kind::Constant,
            Kind::Logit(logits) => Kind::Logit(logits.reordered(order)),
            Kind::Spells(durations) => Kind::Spells(durations.reordered(order)),
        };
        Self { chain: Chain { initial, transitions }, kind }
    }

    pub(crate) fn to_fields(&self) -> Vec<Field> {
        let mut fields = vec![self.chain.initial.to_field(INITIAL)];
        match &self.kind {
            Kind::Constant => fields.push(self.chain.transitions.to_field(TRANSITIONS)),
            Kind::Logit(logits) => fields.extend(logits.to_fields([INTERCEPTS, COEFFICIENTS])),
            Kind::Spells(durations) => {
                fields.push(self.chain.transitions.to_field(TRANSITIONS));
                fields.extend(durations.to_fields());
            }
        }
        fields
    }

    pub(crate) fn from_fields(parameters: &Parameters) -> Result<Self> {
        let initial = parameters.field(&INITIAL)?;
        let logits = Logits::from_fields(parameters, [INTERCEPTS, COEFFICIENTS])?;
        let typical = logits.as_ref().map(|logits| logits.typical().to_field(TRANSITIONS));
        let transitions = typical.as_ref().map_or_else(|| parameters.field(&TRANSITIONS), Ok)?;
        let free = Chain::new(&initial.values, transitions.to_matrix())?;
        let chain = Chain {
            initial: free.initial.held_like(initial),
            transitions: free.transitions.held_like(transitions),
        };
        let durations = Durations::from_fields(parameters, chain.states())?;
        let plain = Self { chain, kind: logits.map_or(Kind::Constant, Kind::Logit) };
        durations.into_iter().try_fold(plain, Self::with_durations)
    }
}

/// Using them.
impl Transitions {
    /// Lends `infer` the transitions into each row. The `inputs` have `stride` numbers for each row,
    /// of which the last are any covariates.
    pub(crate) fn with_matrices<T>(
        &self,
        inputs: &[f64],
        stride: usize,
        infer: impl FnOnce(Matrices<'_>) -> T,
    ) -> T {
        match &self.kind {
            Kind::Constant => infer(Matrices::Constant(&self.chain.transitions.weights())),
            Kind::Logit(logits) => infer(Matrices::Varying(&|block, out| {
                let (rows, scratch) = block.with_scratch::<Scratch>();
                logits.select(inputs, stride, rows, &mut scratch.logits);
                logits.log_odds(&scratch.logits, out);
            })),
            Kind::Spells(durations) => infer(Matrices::Spells {
                matrix: self.chain.transitions.values(),
                durations: &durations.laws,
            }),
        }
    }

    /// A filter at the start of a sequence.
    pub(crate) fn filter(&self) -> Filter {
        self.with_matrices(&[], 0, |matrices| {
            let initial = self.chain.initial.weights();
            let chain = estep_markov::Chain::with_weights(&initial, matrices);
            Filter::new(chain.expect("the probabilities were checked when the model was built"))
        })
    }

    /// What samples, forecasts and residuals need of them.
    pub(crate) fn linkage(&self) -> Linkage<'_> {
        let laws = self.durations().unwrap_or_default().iter();
        Linkage::new(&self.chain.initial, Some(&self.chain.transitions), self.logits())
            .with_durations(laws.map(|law| [law.mean(), law.shape()]).collect())
    }

    /// The estimated CPU cycles of an update, without the emissions: the cost per row, and the fixed cost.
    pub(crate) fn cost(&self) -> [f64; 2] {
        let states = self.chain.states() as f64;
        let [per_row, per_update] = match &self.kind {
            Kind::Constant => [0.0; 2],
            Kind::Logit(logits) => logits.cost(),
            Kind::Spells(_) => [150.0 * states, 200_000.0 * states],
        };
        [
            40.0 + 12.0 * states + 0.6 * states * states + per_row,
            5000.0 + 50.0 * states * states + per_update,
        ]
    }
}

/// Fitting them. These are their parts of the methods of [`estep_em::Model`].
impl Transitions {
    pub(crate) fn zero(&self) -> BlockSums {
        self.logits().map(Logits::zero)
    }

    pub(crate) fn accumulate(&self, data: Data<'_>, block: &mut Posterior, sums: &mut BlockSums) {
        if let (Kind::Logit(logits), Some(sums)) = (&self.kind, sums) {
            let (rows, scratch) = block.block.with_scratch::<Scratch>();
            logits.select(data.inputs(), data.input_columns(), rows, &mut scratch.logits);
            logits.accumulate_with(&mut scratch.logits, block.transitions, block.moves, sums);
        }
    }

    pub(crate) fn update(&self, counts: &Counts, prior: Option<&Prior>) -> Self {
        let named = |name| prior.map(|prior| prior.pseudo_counts(name));
        let initial =
            self.chain.initial.update(|_, state| counts.initial[state], named(InitialCounts));
        if let (Kind::Logit(logits), Some(sums)) = (&self.kind, &counts.logits) {
            return Self::logit(initial, logits.update(sums, prior));
        }
        let transitions = self
            .chain
            .transitions
            .update(|from, to| counts.moves(from, to), named(TransitionCounts));
        let kind = match &self.kind {
            Kind::Spells(durations) => Kind::Spells(durations.update(
                &counts.spells,
                |state| self.successors(state),
                prior,
            )),
            _ => Kind::Constant,
        };
        Self { chain: Chain { initial, transitions }, kind }
    }

    pub(crate) fn parameters(&self) -> usize {
        self.chain.initial.parameters()
            + match &self.kind {
                Kind::Constant => self.chain.transitions.parameters(),
                Kind::Logit(logits) => logits.parameters(),
                Kind::Spells(durations) => {
                    self.chain.transitions.parameters() + durations.parameters()
                }
            }
    }

    pub(crate) fn gradient(&self, counts: &Counts, out: &mut Vec<f64>) {
        self.chain.initial.gradient(|_, state| counts.initial[state], out);
        match (&self.kind, &counts.logits) {
            (Kind::Logit(logits), Some(sums)) => logits.gradient(sums, out),
            _ => self.chain.transitions.gradient(|from, to| counts.moves(from, to), out),
        }
        if let Kind::Spells(durations) = &self.kind {
            durations.gradient(&counts.spells, out);
        }
    }

    pub(crate) fn prior_uses(&self, uses: &mut PriorUses) {
        let states = self.chain.states();
        uses.add_table(InitialCounts, &[states]);
        match &self.kind {
            Kind::Constant => uses.add(Sticky, &[]),
            Kind::Logit(logits) => return logits.prior_uses(uses),
            Kind::Spells(_) => uses.has_no_posterior("durations"),
        }
        uses.add_table(TransitionCounts, &[states, states]);
    }

    pub(crate) fn log_prior(&self, prior: &Prior) -> f64 {
        self.chain.initial.log_prior(prior.pseudo_counts(InitialCounts))
            + match &self.kind {
                Kind::Constant => {
                    self.chain.transitions.log_prior(prior.pseudo_counts(TransitionCounts))
                }
                Kind::Logit(logits) => logits.log_prior(prior),
                Kind::Spells(durations) => {
                    self.chain.transitions.log_prior(prior.pseudo_counts(TransitionCounts))
                        + durations.log_prior(|state| self.successors(state), prior)
                }
            }
    }

    pub(crate) fn diagnostics(&self, counts: &Counts, prior: &Prior) -> Vec<Diagnostic> {
        let (Kind::Logit(logits), Some(sums)) = (&self.kind, &counts.logits) else {
            return Vec::new();
        };
        let separated = |state| Diagnostic::Separated { state: Some(state), column: None };
        logits.separated(sums, prior).into_iter().map(separated).collect()
    }

    pub(crate) fn coordinates(&self, out: &mut Coordinates) {
        self.chain.initial.coordinates(out);
        match &self.kind {
            Kind::Constant => self.chain.transitions.coordinates(out),
            Kind::Logit(logits) => logits.coordinates(out),
            Kind::Spells(durations) => {
                self.chain.transitions.coordinates(out);
                durations.coordinates(out);
            }
        }
    }

    pub(crate) fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Self {
        let initial = self.chain.initial.with_coordinates(values);
        match &self.kind {
            Kind::Constant => {
                let transitions = self.chain.transitions.with_coordinates(values);
                Self::constant(Chain { initial, transitions })
            }
            Kind::Logit(logits) => Self::logit(initial, logits.with_coordinates(values)),
            Kind::Spells(durations) => {
                let transitions = self.chain.transitions.with_coordinates(values);
                Self {
                    chain: Chain { initial, transitions },
                    kind: Kind::Spells(durations.with_coordinates(values)),
                }
            }
        }
    }
}
