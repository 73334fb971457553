//! Independent binary columns.

use std::sync::OnceLock;

use estep_logspace::kernel;
use estep_logspace::simd::prefetch;
use estep_logspace::strip::sum;

use crate::Hyperparameter::SymbolCounts;
use crate::faer::Mat;
use crate::indicators::{IndicatorTable, Indicators, nibbles};
use crate::marginal::Point;
use crate::stochastic::Stochastic;
use crate::{
    Axis, Block, Blueprint, ColumnType, Coordinates, Cost, Data, Described, Domain, Error, Family,
    FieldSpec, Merge, Moments, Parameters, Prior, PriorUses, Random, Registered, Result, Sizes,
    StateLaw, Strip, unconditional,
};

const PROBABILITIES: FieldSpec = FieldSpec::new(
    "probabilities",
    &[Axis::State, Axis::Column],
    Domain::Probability,
    "The probability of a 1 in each state.",
);

/// p(x | k) = Πⱼ pₖⱼ^xⱼ (1 − pₖⱼ)^(1 − xⱼ), for values of 0 and 1.
#[derive(Clone, Debug)]
pub struct Bernoulli {
    columns: usize,
    /// Row k·D + j holds (1 − pₖⱼ, pₖⱼ).
    outcomes: Stochastic,
    /// ln p(all zeros | k), leaving out the columns in `certain`.
    all_zeros: Vec<f64>,
    /// What is added to `all_zeros` by a 1 in column j (entry j, the log-odds), or by a missing cell in
    /// column j (entry D + j, which is −ln(1 − pₖⱼ)).
    changes: IndicatorTable,
    /// `changes` summed over each bit pattern of four adjacent columns (a nibble). It is built only if the
    /// data are packed as nibbles.
    nibble_changes: OnceLock<IndicatorTable>,
    /// The columns with pₖⱼ = 1, for each state.
    certain: Vec<Vec<usize>>,
}

/// The statistics of [`Bernoulli`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct BernoulliStatistics {
    weights: Vec<f64>,
    ones_and_gaps: IndicatorTable,
}

impl Merge for BernoulliStatistics {
    fn merge(&mut self, other: Self) {
        self.weights.merge(other.weights);
        self.ones_and_gaps.merge(other.ones_and_gaps);
    }
}

/// A field of [`Bernoulli`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BernoulliField {
    /// The probabilities of a 1.
    Probabilities,
}

impl Bernoulli {
    /// From the K × D probabilities of a 1. Those of exactly 0 or 1 stay so in a fit.
    pub fn new(probabilities: Mat<f64>) -> Result<Self> {
        let values: Vec<f64> =
            probabilities.row_iter().flat_map(|row| row.iter().copied()).collect();
        if values.is_empty() {
            return Err(Error::parameter("probabilities", "there are no values"));
        }
        let columns = probabilities.ncols();
        if let Some(at) = values.iter().position(|p| !(0.0..=1.0).contains(p)) {
            let reason =
                format!("the value {} of row {} is not a probability", values[at], at / columns);
            return Err(Error::parameter("probabilities", reason));
        }
        let pairs = values.iter().flat_map(|&p| [1.0 - p, p]).collect();
        Ok(Self::from_outcomes(columns, Stochastic::given(2, pairs)))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| Self::new(Mat::full(states, data.columns(), 0.5)))
    }

    /// The same family, with a field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, BernoulliField::Probabilities: BernoulliField) -> Self {
        Self { outcomes: self.outcomes.fixed_if(true), ..self }
    }

    /// The K × D probabilities of a 1.
    pub fn probabilities(&self) -> Mat<f64> {
        Mat::from_fn(self.states(), self.columns, |state, column| {
            self.outcomes.row(state * self.columns + column)[1]
        })
    }

    /// The weighted counts of zeros and of ones, for each state and column.
    fn counts(&self, statistics: &BernoulliStatistics) -> Vec<[f64; 2]> {
        let mut counts = Vec::with_capacity(self.states() * self.columns);
        for (state, &weight) in statistics.weights.iter().enumerate() {
            counts.extend((0..self.columns).map(|column| {
                let ones = statistics.ones_and_gaps.get(column, state);
                let zeros =
                    weight - statistics.ones_and_gaps.get(self.columns + column, state) - ones;
                // A difference this small is rounding.
                [if zeros > 1e-14 * weight { zeros } else { 0.0 }, ones]
            }));
        }
        counts
    }

    fn from_outcomes(columns: usize, outcomes: Stochastic) -> Self {
        let states = outcomes.values().len() / (2 * columns);
        let mut changes = IndicatorTable::zeros(2 * columns, states);
        let (mut all_zeros, mut certain) = (vec![0.0; states], vec![Vec::new(); states]);
        for (state, logs) in outcomes.logs().as_chunks().0.chunks(columns).enumerate() {
            for (column, &[mut zero, one]) in logs.iter().enumerate() {
                if zero == f64::NEG_INFINITY {
                    certain[state].push(column);
                    zero = 0.0;
                }
                all_zeros[state] += zero;
                changes.set(column, state, one - zero);
                changes.set(columns + column, state, -zero);
            }
        }
        Self { columns, outcomes, all_zeros, changes, nibble_changes: OnceLock::new(), certain }
    }
}

impl Described for Bernoulli {
    const NAME: &'static str = "bernoulli";
    const FIELDS: &'static [FieldSpec] = &[PROBABILITIES];

    fn to_parameters(&self) -> Parameters {
        let field = PROBABILITIES.matrix(self.probabilities().as_ref());
        Parameters::of_family(Self::NAME, vec![self.outcomes.mark(field)])
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let field = parameters.field(&PROBABILITIES)?;
        let family = Self::new(field.to_matrix())?;
        Ok(Self::from_outcomes(family.columns, family.outcomes.held_like(field)))
    }
}

impl Registered for Bernoulli {
    const ABOUT: &'static str = "zeros and ones";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}

kernel! {
    /// Appends to `on` the index of each column that holds 1, or with `as_nibbles` the indicator of each
    /// group of four columns that has a 1. Returns whether every value is 0 or 1.
    fn list_ones(_simd, values: &[f64], as_nibbles: bool, on: &mut Vec<u32>) -> bool {
        let mut zeros_and_ones = 0;
        for (word, values) in values.chunks(64).enumerate() {
            (0..64).step_by(8).for_each(|line| prefetch(values, 512 + line));
            // A branch for each cell would be mispredicted, so the cells become bits first.
            let mut ones = 0u64;
            for (bit, &x) in values.iter().enumerate() {
                ones |= u64::from(x == 1.0) << bit;
                zeros_and_ones += usize::from(x == 0.0);
            }
            zeros_and_ones += ones.count_ones() as usize;
            // The first bit of each nibble that holds a one.
            let pairs = ones | ones >> 1;
            let mut firsts = if as_nibbles { (pairs | pairs >> 2) & (u64::MAX / 15) } else { ones };
            on.extend((0..firsts.count_ones()).map(move |_| {
                let bit = firsts.trailing_zeros();
                firsts &= firsts - 1;
                let column = (64 * word) as u32 + bit;
                if as_nibbles { 4 * column + (ones >> bit) as u32 % 16 } else { column }
            }));
        }
        zeros_and_ones == values.len()
    }
}

impl Family for Bernoulli {
    type Statistics = BernoulliStatistics;
    type Packed = Indicators;
    const COLUMN_TYPE: ColumnType = ColumnType::Binary;

    fn states(&self) -> usize {
        self.all_zeros.len()
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        self.outcomes.parameters()
    }

    fn reads_sparse(&self) -> bool {
        true
    }

    fn pack(&self, data: Data<'_>, packed: &mut Indicators) -> Result<()> {
        let as_nibbles = !data.is_sparse() && nibbles::pay_off(data);
        packed.has_nibbles = as_nibbles;
        packed.refill(data, |row, on| {
            if data.is_sparse() {
                on.extend(data.stored(row).filter(|cell| cell.1 == 1.0).map(|cell| cell.0 as u32));
            } else if list_ones(data.row(row), as_nibbles, on) {
                return Ok(());
            }
            for (column, x) in data.stored(row).filter(|&(_, x)| x != 0.0 && x != 1.0) {
                if !x.is_nan() {
                    return Err(Error::cell(row, column, format!("{x} is neither 0 nor 1")));
                }
                on.push((self.columns + column) as u32);
            }
            Ok(())
        })
    }

    fn log_densities(&self, block: &mut Block<Indicators>, out: &mut [Strip]) {
        let changes = match block.packed().has_nibbles {
            true => self.nibble_changes.get_or_init(|| self.changes.of_nibbles(self.columns)),
            false => &self.changes,
        };
        block.look_up(changes, out);
        for ((strip, all_zeros), certain) in out.iter_mut().zip(&self.all_zeros).zip(&self.certain)
        {
            strip[..block.len()].iter_mut().for_each(|density| *density += all_zeros);
            if certain.is_empty() {
                continue;
            }
            for (slot, density) in strip[..block.len()].iter_mut().enumerate() {
                if density.is_finite() && certain.iter().any(|&j| block.value(slot, j) == 0.0) {
                    *density = f64::NEG_INFINITY;
                }
            }
        }
    }

    fn zero(&self) -> BernoulliStatistics {
        let ones_and_gaps = IndicatorTable::zeros(2 * self.columns, self.states());
        BernoulliStatistics { weights: vec![0.0; self.states()], ones_and_gaps }
    }

    fn accumulate(
        &self,
        block: &mut Block<Indicators>,
        weights: &[Strip],
        statistics: &mut BernoulliStatistics,
    ) {
        match block.packed().has_nibbles {
            true => block.count_nibbles(weights, &mut statistics.ones_and_gaps),
            false => block.count(weights, &mut statistics.ones_and_gaps),
        }
        for (total, strip) in statistics.weights.iter_mut().zip(weights) {
            *total += sum(strip, block.len());
        }
    }

    fn update(&self, statistics: &BernoulliStatistics, prior: Option<&Prior>) -> Result<Self> {
        let counts = self.counts(statistics);
        Ok(Self::from_outcomes(
            self.columns,
            self.outcomes.update(
                |cell, outcome| counts[cell][outcome],
                prior.map(|prior| prior.pseudo_counts(SymbolCounts)),
            ),
        ))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (column, value) in row.iter_mut().enumerate() {
            *value = self.outcomes.sample(state * self.columns + column, random) as f64;
        }
    }

    fn moments(&self, state: usize) -> Moments {
        Moments::of_indicators(
            (0..self.columns)
                .map(|column| self.outcomes.row(state * self.columns + column)[1])
                .collect(),
        )
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, at) in (0..self.columns).zip(state * self.columns..) {
                for (bit, &probability) in self.outcomes.row(at).iter().enumerate() {
                    add(column, probability, Box::new(Point(bit as f64)));
                }
            }
        })
    }

    fn gradient(&self, sums: &BernoulliStatistics, out: &mut Vec<f64>) {
        let (counts, mut each) = (self.counts(sums), Vec::new());
        self.outcomes.gradient(|cell, outcome| counts[cell][outcome], &mut each);
        out.extend(each.as_chunks().0.iter().map(|[zero, one]| one - zero));
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.add_table(SymbolCounts, &[2]);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.outcomes.log_prior(prior.pseudo_counts(SymbolCounts))
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.outcomes.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(Self::from_outcomes(self.columns, self.outcomes.with_coordinates(values)))
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let columns = self.columns;
        let source =
            |cell: usize, outcome| (order[cell / columns] * columns + cell % columns, outcome);
        Some(Self::from_outcomes(columns, self.outcomes.rearranged(source)))
    }

    fn cost(&self) -> Cost {
        let (states, columns) = (self.states() as f64, self.columns as f64);
        Cost::new(columns * (0.5 + states / 8.0) + 3.0 * states, 50.0 * states * columns)
    }
}
