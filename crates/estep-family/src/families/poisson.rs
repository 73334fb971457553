//! Independent columns of counts.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use estep_logspace::kernel;
use estep_logspace::simd::Lanes;
use rand_distr::Distribution;

use crate::faer::{Mat, MatRef};
use crate::marginal::Count;
use crate::stochastic::NO_WEIGHT;
use crate::{
    Axis, Block, Blueprint, ColumnType, Coordinates, Cost, Data, Described, Domain, Error, Family,
    Field, FieldSpec, Merge, Moments, Parameters, Prior, Random, Registered, Result, Sizes,
    StateLaw, Strip, unconditional,
};

/// 2⁵³, past which `f64` cannot tell one count from the next.
pub const LARGEST: f64 = (1u64 << 53) as f64;
/// Past this rate, x ln λ − λ − ln x! cancels too many digits.
const CANCELS: f64 = 1e6;

const RATES: FieldSpec = FieldSpec::new(
    "rates",
    &[Axis::State, Axis::Column],
    Domain::Positive,
    "The mean count in each state.",
);

/// p(x | k) = Πⱼ λₖⱼ^xⱼ exp(−λₖⱼ) / xⱼ!, for counts 0, 1, 2, …
#[derive(Clone, Debug)]
pub struct Poisson {
    columns: usize,
    rates: Vec<f64>,
    log_rates: Vec<f64>,
    fixed: bool,
    /// The rates of 0 that were given, which are not parameters.
    held_zeros: usize,
}

/// The statistics of [`Poisson`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PoissonStatistics {
    /// Σ w x and Σ w over the cells present, K × D each.
    counts: Vec<f64>,
    weights: Vec<f64>,
}

impl Merge for PoissonStatistics {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.weights.merge(other.weights);
    }
}

/// A field of [`Poisson`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoissonField {
    /// The rates.
    Rates,
}

impl Poisson {
    /// From the K × D rates. Those of exactly 0 stay so in a fit.
    pub fn new(rates: Mat<f64>) -> Result<Self> {
        Self::from_field(&RATES.matrix(rates.as_ref()))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| Self::new(Mat::full(states, data.columns(), 1.0)))
    }

    /// The same family, with a field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, PoissonField::Rates: PoissonField) -> Self {
        Self { fixed: true, ..self }
    }

    /// The K × D rates.
    pub fn rates(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.rates, self.states(), self.columns)
    }

    fn from_field(rates: &Field) -> Result<Self> {
        let (columns, fixed, held_zeros) = (rates.shape[1], rates.fixed, rates.held_zeros());
        Self { columns, rates: Vec::new(), log_rates: Vec::new(), fixed, held_zeros }
            .with_rates(rates.values.clone())
    }

    fn with_rates(&self, rates: Vec<f64>) -> Result<Self> {
        if rates.is_empty() {
            return Err(Error::parameter("rates", "there are no values"));
        }
        if let Some(at) = rates.iter().position(|rate| !(0.0..=2.0 * LARGEST).contains(rate)) {
            let reason = format!(
                "the value {} of row {} is not a rate from 0 to 1.8e16",
                rates[at],
                at / self.columns
            );
            return Err(Error::parameter("rates", reason));
        }
        Ok(Self { log_rates: rates.iter().map(|rate| rate.ln()).collect(), rates, ..*self })
    }

    /// Replaces the rates that are neither fixed nor structural zeros.
    fn map(&self, mut rate: impl FnMut(usize) -> Option<f64>) -> Result<Self> {
        if self.fixed {
            return Ok(self.clone());
        }
        let rates = self
            .rates
            .iter()
            .enumerate()
            .map(|(at, &old)| rate(at).filter(|_| old > 0.0).unwrap_or(old));
        self.with_rates(rates.collect())
    }
}

/// The prior of a family of counts is part of one more row: this count, with this weight.
///
/// It adds the pseudo-count α to the total of each state. The count is the largest in its column, so
/// that the weight, α over that count, is slight beside the rows of a state of any size.
pub fn pseudo_row(prior: &Prior, column: usize) -> (f64, f64) {
    let largest = prior.columns()[column].range[1].max(1.0);
    (largest, prior.pseudo_count() / largest)
}

impl Described for Poisson {
    const NAME: &'static str = "poisson";
    const FIELDS: &'static [FieldSpec] = &[RATES];

    fn to_parameters(&self) -> Parameters {
        let rates = RATES.matrix(self.rates()).fixed_if(self.fixed);
        Parameters::of_family(Self::NAME, vec![rates.with_held_zeros(self.held_zeros)])
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        Self::from_field(parameters.field(&RATES)?)
    }
}

impl Registered for Poisson {
    const ABOUT: &'static str = "counts whose variance is their mean";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}

impl Family for Poisson {
    type Statistics = PoissonStatistics;
    /// Σⱼ ln xⱼ! for each row.
    type Packed = Vec<f64>;
    const COLUMN_TYPE: ColumnType = ColumnType::Count;

    fn states(&self) -> usize {
        self.rates.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        if self.fixed { 0 } else { self.rates.len() - self.held_zeros }
    }

    fn pack(&self, data: Data<'_>, log_factorials: &mut Vec<f64>) -> Result<()> {
        log_factorials.clear();
        for row in 0..data.rows() {
            let mut sum = 0.0;
            for (column, &x) in data.row(row).iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                require_count(row, column, x)?;
                sum += log_factorial(x);
            }
            log_factorials.push(sum);
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<Vec<f64>>, out: &mut [Strip]) {
        let parameters = self.rates.chunks(self.columns).zip(self.log_rates.chunks(self.columns));
        for (strip, (rates, log_rates)) in out.iter_mut().zip(parameters) {
            if rates.iter().any(|&rate| rate > CANCELS) {
                for (density, row) in strip.iter_mut().zip(block.rows()) {
                    *density =
                        row.iter().zip(rates).map(|(&x, &rate)| careful_log_density(x, rate)).sum();
                }
                continue;
            }
            for (density, &row) in strip.iter_mut().zip(block.indices()) {
                *density = -block.packed()[row];
            }
            add_log_densities(block.len(), block.columns(), rates, log_rates, strip);
        }
    }

    fn zero(&self) -> PoissonStatistics {
        PoissonStatistics {
            counts: vec![0.0; self.rates.len()],
            weights: vec![0.0; self.rates.len()],
        }
    }

    fn accumulate(
        &self,
        block: &mut Block<Vec<f64>>,
        weights: &[Strip],
        statistics: &mut PoissonStatistics,
    ) {
        add_sums(block.len(), block.columns(), weights, statistics);
    }

    fn update(&self, statistics: &PoissonStatistics, prior: Option<&Prior>) -> Result<Self> {
        self.map(|at| {
            let (count, weight) = (statistics.counts[at], statistics.weights[at]);
            let (x, extra) = prior.map_or((0.0, 0.0), |prior| pseudo_row(prior, at % self.columns));
            (weight > NO_WEIGHT).then(|| (count + extra * x) / (weight + extra))
        })
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, &rate) in row.iter_mut().zip(&self.rates[state * self.columns..]) {
            // The only valid rate that `rand_distr` refuses is 0.
            *value = rand_distr::Poisson::new(rate).map_or(0.0, |counts| counts.sample(random));
        }
    }

    fn moments(&self, state: usize) -> Moments {
        let rates = &self.rates[state * self.columns..][..self.columns];
        Moments { means: rates.to_vec(), variances: rates.to_vec() }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, at) in (0..self.columns).zip(state * self.columns..) {
                add(column, 1.0, Box::new(Count::poisson(self.rates[at])));
            }
        })
    }

    fn gradient(&self, sums: &PoissonStatistics, out: &mut Vec<f64>) {
        let slope = |(at, &rate): (usize, &f64)| {
            sums.counts[at] / rate.max(f64::MIN_POSITIVE) - sums.weights[at]
        };
        out.extend(self.rates.iter().enumerate().map(slope));
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let term = |at: usize| {
            let (x, weight) = pseudo_row(prior, at % self.columns);
            weight * (x * self.log_rates[at] - self.rates[at])
        };
        (0..self.rates.len()).filter(|&at| self.rates[at] > 0.0).map(term).sum()
    }

    fn coordinates(&self, out: &mut Coordinates) {
        if !self.fixed {
            out.extend(self.rates.iter().map(|rate| rate.sqrt()), 0.5);
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        self.map(|_| values.next().map(|root| (root * root).max(1e-290)))
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let rates = order.iter().flat_map(|&state| self.moments(state).means).collect();
        self.with_rates(rates).ok()
    }

    fn cost(&self) -> Cost {
        let cells = self.rates.len() as f64;
        let careful = self.rates.iter().any(|&rate| rate > CANCELS);
        Cost::new(
            cells * if careful { 80.0 } else { 1.0 } + 2.0 * self.states() as f64,
            60.0 * cells,
        )
    }
}

/// Refuses a cell that is not a whole number from 0 to 2⁵³.
#[inline]
pub fn require_count(row: usize, column: usize, x: f64) -> Result<()> {
    if x as u64 as f64 == x && x <= LARGEST {
        return Ok(());
    }
    Err(Error::cell(row, column, format!("{x} is not a count (a whole number from 0 to 9e15)")))
}

pub(super) fn log_factorial(x: f64) -> f64 {
    static SMALL: LazyLock<[f64; 256]> =
        LazyLock::new(|| std::array::from_fn(|x| libm::lgamma(x as f64 + 1.0)));
    SMALL.get(x as usize).copied().unwrap_or_else(|| libm::lgamma(x + 1.0))
}

/// For large x, Stirling's series turns the density into x ln(λ/x) − (λ − x) − ½ ln 2πx − 1/12x,
/// whose terms are no larger than the distance of x from λ.
pub fn careful_log_density(x: f64, rate: f64) -> f64 {
    match x {
        _ if x.is_nan() => 0.0,
        0.0 => -rate,
        _ if x < 1e4 || rate < x / 2.0 => x * rate.ln() - rate - log_factorial(x),
        _ => x * ((rate - x) / x).ln_1p() - (rate - x) - 0.5 * (TAU * x).ln() - 1.0 / (12.0 * x),
    }
}

kernel! {
    /// out += Σⱼ xⱼ ln λⱼ − λⱼ. Comparisons are false for NaN, so missing cells add nothing.
    fn add_log_densities(simd, rows: usize, columns: &[Strip], rates: &[f64], log_rates: &[f64], out: &mut Strip) {
        let zero = Lanes::splat(simd, 0.0);
        for ((column, &rate), &log_rate) in columns.iter().zip(rates).zip(log_rates) {
            for v in 0..Strip::vectors::<S>(rows) {
                let x = column.load(simd, v);
                let term = zero.less_than(x).select(x * log_rate, 0.0) - x.less_than(f64::INFINITY).select(rate, 0.0);
                out.store(v, out.load(simd, v) + term);
            }
        }
    }
}

kernel! {
    /// Adds Σₙ wₖ xⱼ and Σₙ wₖ over the cells present.
    fn add_sums(simd, rows: usize, columns: &[Strip], weights: &[Strip], sums: &mut PoissonStatistics) {
        for (k, weights) in weights.iter().enumerate() {
            for (j, column) in columns.iter().enumerate() {
                let (mut count, mut weight) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
                for v in 0..Strip::vectors::<S>(rows) {
                    let (x, w) = (column.load(simd, v), weights.load(simd, v));
                    let present = x.less_than(f64::INFINITY);
                    count += present.select(w * x, 0.0);
                    weight += present.select(w, 0.0);
                }
                sums.counts[k * columns.len() + j] += count.sum();
                sums.weights[k * columns.len() + j] += weight.sum();
            }
        }
    }
}
