//! How one state leads to the next. This is the only file that tells the kinds of transitions apart.

use estep_em::Axis::{Covariate, State};
use estep_em::{
    Coordinates, Data, Diagnostic, Domain, Field, FieldSpec, Merge, Parameters, Prior, Result,
};
use estep_family::parts::Stochastic;
use estep_latent::Linkage;
use estep_markov::{Expectation, Filter, Posterior, Transitions as Matrices};
use estep_regression::Logits;
use estep_regression::parts::LogitStatistics;

use crate::chain::Chain;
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

pub(crate) const FIELDS: &[FieldSpec] = &[INITIAL, TRANSITIONS, INTERCEPTS, COEFFICIENTS];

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
}

/// The part of the [`Counts`] that is added up block by block.
pub(crate) type BlockSums = Option<LogitStatistics>;

impl Counts {
    pub(crate) fn new<S>(found: Expectation<(BlockSums, S)>) -> (Self, S) {
        let Expectation { initial, transitions: moves, sum: (logits, others), .. } = found;
        (Self { initial, moves, logits }, others)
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

    /// Equal probabilities, which are logits if there are covariates.
    pub(crate) fn uniform(states: usize, covariates: usize) -> Result<Self> {
        estep_markov::Chain::require_room(states)?;
        let kind = Logits::uniform(states, states, covariates)?.map_or(Kind::Constant, Kind::Logit);
        let [initial, transitions] = [1, states].map(|rows| Stochastic::uniform(rows, states));
        Ok(Self { chain: Chain { initial, transitions }, kind })
    }

    /// A start of the same kind, in which every row moves in proportion to `odds(from, to)`.
    pub(crate) fn start(&self, odds: impl Fn(usize, usize) -> f64, prior: &Prior) -> Self {
        let initial = self.chain.initial.update(|_, _| 1.0, None);
        let transitions = self.chain.transitions.update(odds, None);
        match &self.kind {
            Kind::Constant => Self::constant(Chain { initial, transitions }),
            Kind::Logit(logits) => Self::logit(initial, logits.flattened(&transitions, prior)),
        }
    }

    pub(crate) fn logits(&self) -> Option<&Logits> {
        match &self.kind {
            Kind::Logit(logits) => Some(logits),
            Kind::Constant => None,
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
        };
        Self { chain: Chain { initial, transitions }, kind }
    }

    pub(crate) fn to_fields(&self) -> Vec<Field> {
        let mut fields = vec![self.chain.initial.to_field(INITIAL)];
        match &self.kind {
            Kind::Constant => fields.push(self.chain.transitions.to_field(TRANSITIONS)),
            Kind::Logit(logits) => fields.extend(logits.to_fields([INTERCEPTS, COEFFICIENTS])),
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
        Ok(Self { chain, kind: logits.map_or(Kind::Constant, Kind::Logit) })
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
            Kind::Constant => infer(Matrices::Constant(self.chain.transitions.values())),
            Kind::Logit(logits) => infer(Matrices::Varying(&|block, out| {
                let (rows, scratch) = block.with_scratch::<Scratch>();
                logits.select(inputs, stride, rows, &mut scratch.logits);
                logits.log_odds(&scratch.logits, out);
            })),
        }
    }

    /// A filter at the start of a sequence.
    pub(crate) fn filter(&self) -> Filter {
        self.with_matrices(&[], 0, |matrices| {
            let chain = estep_markov::Chain::new(self.chain.initial(), matrices);
            Filter::new(chain.expect("the probabilities were checked when the model was built"))
        })
    }

    /// What samples, forecasts and residuals need of them.
    pub(crate) fn linkage(&self) -> Linkage<'_> {
        Linkage::new(&self.chain.initial, Some(&self.chain.transitions), self.logits())
    }

    /// The CPU cycles that an update takes for each row, and besides, apart from the emissions.
    pub(crate) fn cost(&self) -> [f64; 2] {
        let states = self.chain.states() as f64;
        let [per_row, per_update] = match &self.kind {
            Kind::Constant => [0.0; 2],
            Kind::Logit(logits) => logits.cost(),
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
        let initial = self.chain.initial.update(|_, state| counts.initial[state], prior);
        if let (Kind::Logit(logits), Some(sums)) = (&self.kind, &counts.logits) {
            return Self::logit(initial, logits.update(sums, prior));
        }
        let transitions = self.chain.transitions.update(|from, to| counts.moves(from, to), prior);
        Self::constant(Chain { initial, transitions })
    }

    pub(crate) fn parameters(&self) -> usize {
        self.chain.initial.parameters()
            + match &self.kind {
                Kind::Constant => self.chain.transitions.parameters(),
                Kind::Logit(logits) => logits.parameters(),
            }
    }

    pub(crate) fn gradient(&self, counts: &Counts, out: &mut Vec<f64>) {
        self.chain.initial.gradient(|_, state| counts.initial[state], out);
        match (&self.kind, &counts.logits) {
            (Kind::Logit(logits), Some(sums)) => logits.gradient(sums, out),
            _ => self.chain.transitions.gradient(|from, to| counts.moves(from, to), out),
        }
    }

    pub(crate) fn log_prior(&self, prior: &Prior) -> f64 {
        self.chain.initial.log_prior(prior)
            + match &self.kind {
                Kind::Constant => self.chain.transitions.log_prior(prior),
                Kind::Logit(logits) => logits.log_prior(prior),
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
        }
    }
}
