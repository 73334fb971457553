//! Rows of counts with any total, such as the words of a document.
//!
//! The density is conditional on the total n of the observed cells. So a row with missing cells is
//! multinomial with the probabilities pⱼ / P, where P is the sum of pⱼ over its observed cells. The E-step
//! imputes a missing cell j by its expected count n pⱼ / P. Most counts are usually 0, and only the nonzero
//! ones are visited.

use rand_distr::{Binomial, Distribution};

use crate::Hyperparameter::SymbolCounts;
use crate::counts::{LARGEST, log_factorial};
use crate::faer::{Mat, MatRef};
use crate::marginal::{Binomial as Successes, Count};
use crate::sparse_counts::{SparseCounts, WeightedCounts, table};
use crate::stochastic::{NO_WEIGHT, Stochastic};
use crate::within::require_within;
use crate::{
    Axis, Block, Blueprint, ColumnType, Coordinates, Cost, Data, Described, Domain, Error, Family,
    FieldSpec, Laws, Moments, Parameters, Prior, PriorUses, Random, Registered, Result, Sizes,
    StateLaw, Strip,
};

const PROBABILITIES: FieldSpec = FieldSpec::new(
    "probabilities",
    &[Axis::State, Axis::Column],
    Domain::Simplex,
    "The share of each column in a row's total, in each state.",
);
const TOTALS: FieldSpec = FieldSpec::new(
    "totals",
    &[Axis::State],
    Domain::Positive,
    "The mean total of a row in each state. It sizes samples and forecasts, and is no part of the likelihood.",
);

/// p(x | k) = n! Πⱼ pₖⱼ^xⱼ / xⱼ!, given the total n = Σⱼ xⱼ of the row.
#[derive(Clone, Debug)]
pub struct Multinomial {
    probabilities: Stochastic,
    /// ln p, as a [`table`].
    logs: Vec<f64>,
    totals: Vec<f64>,
    fixed_totals: bool,
}

/// The statistics of [`Multinomial`].
pub type MultinomialStatistics = WeightedCounts;

/// A field of [`Multinomial`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MultinomialField {
    /// p
    Probabilities,
    /// The totals of samples and forecasts.
    Totals,
}

impl Multinomial {
    /// From the K × D probabilities, and the total of the rows that each state gives when it is
    /// sampled. Probabilities of exactly 0 stay so in a fit.
    pub fn new(probabilities: Mat<f64>, totals: &[f64]) -> Result<Self> {
        let fields = vec![PROBABILITIES.matrix(probabilities.as_ref()), TOTALS.vector(totals)];
        Self::from_parameters(&Parameters::of_family(Self::NAME, fields))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| {
            if data.columns() < 2 {
                let reason =
                    "a multinomial shares a total among two columns or more, and there is one";
                return Err(Error::Data(reason.to_owned()));
            }
            Ok(Self::from_parts(
                Stochastic::uniform(states, data.columns()),
                vec![1.0; states],
                false,
            ))
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: MultinomialField) -> Self {
        match field {
            MultinomialField::Probabilities => {
                Self { probabilities: self.probabilities.fixed_if(true), ..self }
            }
            MultinomialField::Totals => Self { fixed_totals: true, ..self },
        }
    }

    /// The K × D probabilities.
    pub fn probabilities(&self) -> MatRef<'_, f64> {
        self.probabilities.matrix()
    }

    /// The mean total of a row in each state.
    pub fn totals(&self) -> &[f64] {
        &self.totals
    }

    fn from_parts(probabilities: Stochastic, totals: Vec<f64>, fixed_totals: bool) -> Self {
        let (columns, by_state) = (probabilities.matrix().ncols(), probabilities.logs());
        let logs = table(totals.len(), columns, |state, j| by_state[state * columns + j]);
        Self { probabilities, logs, totals, fixed_totals }
    }

    /// Draws multinomial counts that sum to `total` into the cells of `row` that are not missing. Each
    /// count is drawn as a binomial, given what the earlier cells have left of the total.
    fn share_out(&self, state: usize, total: f64, random: &mut Random, row: &mut [f64]) {
        let (cells, mut rest) = (row.iter_mut().zip(self.probabilities.row(state)), 0.0);
        for (value, p) in cells.rev().filter(|cell| !cell.0.is_nan()) {
            rest += p;
            *value = if rest > 0.0 { p / rest } else { 0.0 };
        }
        let mut left = total as u64;
        for value in row.iter_mut().filter(|value| !value.is_nan()) {
            let count = Binomial::new(left, *value).map_or(0, |counts| counts.sample(random));
            (*value, left) = (count as f64, left - count);
        }
    }

    /// Calls `visit` for each state and each row that has both missing cells and counts. It gets the row's
    /// slot, cells and total n, the state, and the state's probability P of the cells that are present.
    fn for_each_gap(
        &self,
        block: &Block<SparseCounts>,
        mut visit: impl FnMut(usize, &[f64], f64, usize, f64),
    ) {
        for &slot in &block.workspace.partial {
            let row = block.indices()[slot];
            let (cells, total) = (block.data.row(row), block.packed.total(row));
            for state in (0..self.states()).filter(|_| total > 0.0) {
                let present = self.probabilities.row(state).iter().zip(cells);
                let share: f64 = present.filter(|(_, x)| !x.is_nan()).map(|(p, _)| p).sum();
                if share > 0.0 {
                    visit(slot, cells, total, state, share);
                }
            }
        }
    }
}

impl Described for Multinomial {
    const NAME: &'static str = "multinomial";
    const FIELDS: &'static [FieldSpec] = &[PROBABILITIES, TOTALS];

    fn to_parameters(&self) -> Parameters {
        let totals = TOTALS.vector(&self.totals).fixed_if(self.fixed_totals);
        Parameters::of_family(Self::NAME, vec![self.probabilities.to_field(PROBABILITIES), totals])
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let (shares, totals) = (parameters.field(&PROBABILITIES)?, parameters.field(&TOTALS)?);
        if totals.shape[0] != shares.shape[0] {
            return Err(Error::parameter(TOTALS.name, "there must be one for each state"));
        }
        require_within(totals, [0.0, LARGEST])?;
        let matrix = MatRef::from_row_major_slice(&shares.values, shares.shape[0], shares.shape[1]);
        let probabilities = Stochastic::new(PROBABILITIES.name, matrix)?;
        Ok(Self::from_parts(probabilities.held_like(shares), totals.values.clone(), totals.fixed))
    }
}

impl Registered for Multinomial {
    const ABOUT: &'static str = "rows of counts with any total, such as the words of a document";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}

impl Family for Multinomial {
    type Statistics = MultinomialStatistics;
    type Packed = SparseCounts;
    const COLUMN_TYPE: ColumnType = ColumnType::Count;

    fn states(&self) -> usize {
        self.totals.len()
    }

    fn columns(&self) -> usize {
        self.probabilities().ncols()
    }

    fn parameters(&self) -> usize {
        self.probabilities.parameters()
    }

    fn reads_sparse(&self) -> bool {
        true
    }

    fn pack(&self, data: Data<'_>, packed: &mut SparseCounts) -> Result<()> {
        packed.refill(data, log_factorial)
    }

    fn log_densities(&self, block: &mut Block<SparseCounts>, out: &mut [Strip]) {
        block.linear_log_densities(&self.logs, out);
        self.for_each_gap(block, |slot, _, total, state, share| {
            out[state][slot] -= total * share.ln()
        });
    }

    fn zero(&self) -> MultinomialStatistics {
        WeightedCounts::zeros(self.states(), self.columns())
    }

    fn accumulate(
        &self,
        block: &mut Block<SparseCounts>,
        weights: &[Strip],
        sums: &mut Self::Statistics,
    ) {
        block.add_counts(weights, sums);
        self.for_each_gap(block, |slot, cells, total, state, share| {
            for column in (0..cells.len()).filter(|&column| cells[column].is_nan()) {
                let odds = self.probabilities.row(state)[column] / share;
                *sums.count_mut(state, column) += weights[state][slot] * total * odds;
            }
        });
    }

    fn update(&self, sums: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        let count = |state: usize, column: usize| sums.count(state, column);
        let mut totals = sums.totals();
        for ((total, &weight), &old) in totals.iter_mut().zip(&sums.weights).zip(&self.totals) {
            let is_kept = self.fixed_totals || weight <= NO_WEIGHT;
            *total = if is_kept { old } else { (*total / weight).min(LARGEST) };
        }
        let probabilities =
            self.probabilities.update(count, prior.map(|prior| prior.pseudo_counts(SymbolCounts)));
        Ok(Self::from_parts(probabilities, totals, self.fixed_totals))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        row.fill(0.0);
        self.share_out(state, self.totals[state].round(), random, row);
    }

    fn moments(&self, state: usize) -> Moments {
        let (total, shares) = (self.totals[state].round(), self.probabilities.row(state).iter());
        let (means, variances) = shares.map(|p| (total * p, total * p * (1.0 - p))).unzip();
        Moments { means, variances }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        Box::new(State(self, state))
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        self.probabilities.gradient(|state, column| sums.count(state, column), out);
        out.extend(self.totals.iter().map(|_| f64::NAN));
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.add_table(SymbolCounts, &[self.states(), self.columns()]);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.probabilities.log_prior(prior.pseudo_counts(SymbolCounts))
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.probabilities.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        let probabilities = self.probabilities.with_coordinates(values);
        Ok(Self::from_parts(probabilities, self.totals.clone(), self.fixed_totals))
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let probabilities = self.probabilities.rearranged(|state, column| (order[state], column));
        let totals = order.iter().map(|&state| self.totals[state]).collect();
        Some(Self::from_parts(probabilities, totals, self.fixed_totals))
    }

    fn cost(&self) -> Cost {
        let (states, columns) = (self.states() as f64, self.columns() as f64);
        Cost {
            per_row: 3.0 * states + columns * (1.0 + 0.25 * states),
            per_gap: states * (40.0 + 4.0 * columns),
            per_update: 30.0 * states * columns,
        }
    }
}

struct State<'a>(&'a Multinomial, usize);

impl StateLaw for State<'_> {
    fn draw(&self, observed: &[f64], random: &mut Random, row: &mut [f64]) {
        if observed.is_empty() {
            return self.0.sample(self.1, random, row);
        }
        row.copy_from_slice(observed);
        self.0.share_out(self.1, row.iter().filter(|x| !x.is_nan()).sum(), random, row);
    }

    fn moments(&self) -> Moments {
        self.0.moments(self.1)
    }

    /// Given the total n of the observed cells, each observed cell is binomial, and each missing cell is
    /// negative binomial. If every cell is missing, each is binomial with the state's mean total as n.
    fn marginals(&self, row: &[f64], add: &mut Laws) {
        let Self(family, state) = *self;
        let (shares, is_blank) = (family.probabilities.row(state), row.iter().all(|x| x.is_nan()));
        let present = || shares.iter().zip(row).filter(|(_, x)| !x.is_nan());
        let (trials, whole) = match is_blank {
            true => (family.totals[state].round(), 1.0),
            false => {
                (present().map(|cell| cell.1).sum(), present().map(|cell| cell.0).sum::<f64>())
            }
        };
        for (column, (share, x)) in shares.iter().zip(row).enumerate() {
            let odds = if whole > 0.0 { share / whole } else { 0.0 };
            match x.is_nan() && !is_blank {
                true => add(column, 1.0, Box::new(Count { mean: trials * odds, shape: trials })),
                false => add(column, 1.0, Box::new(Successes { trials, probability: odds })),
            }
        }
    }
}
