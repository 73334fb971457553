//! Independent columns of counts.

use estep_variational::gamma;

use crate::Axis::{Column, State};
use crate::Hyperparameter::RateRows;
use crate::counts::{LARGEST, check_count, log_factorial, log_saturated};
use crate::faer::{Mat, MatRef};
use crate::marginal::Count;
use crate::scalar::{
    CellSums, Cells, ColumnPrior, Independent, Lanes, LogLinear, NO_WEIGHT, Range, Rate, Scalar,
    Scale, kernel,
};
use crate::special::lanes::log_near_one;
use crate::{ColumnType, Domain, FieldSpec, Law, Random, Result, Strip};

/// Past this count, x ln λ − λ − ln x! cancels too many digits. The density is then taken as
/// x ln(λ/x) − (λ − x) + ln Poisson(x | x).
const HUGE: f64 = 1e6;

/// p(x | k) = Πⱼ λₖⱼ^xⱼ exp(−λₖⱼ) / xⱼ!, for counts 0, 1, 2, …
pub type Poisson = Independent<PoissonCell>;

/// The statistics of [`Poisson`]: for each state and column, Σw and Σw x over the cells that are present.
pub type PoissonStatistics = CellSums<(f64, f64)>;

/// A field of [`Poisson`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoissonField {
    /// The rates.
    Rates,
}

impl Poisson {
    /// From the K × D rates. Those of exactly 0 stay so in a fit.
    pub fn new(rates: Mat<f64>) -> Result<Self> {
        Self::from_matrices(&[rates])
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: PoissonField) -> Self {
        self.fix_field(field as usize)
    }

    /// The K × D rates.
    pub fn rates(&self) -> MatRef<'_, f64> {
        self.matrix(0)
    }
}

/// One column of one state of a [`Poisson`].
#[derive(Clone, Debug)]
pub struct PoissonCell {
    rate: f64,
    /// ln λ, or in a variational E-step its expectation.
    log_rate: f64,
    /// `log_rate` less the logarithm of `rate`.
    log_offset: f64,
}

impl Scalar for PoissonCell {
    const NAME: &'static str = "poisson";
    const ABOUT: &'static str = "counts whose variance is their mean";
    const COLUMN_TYPE: ColumnType = ColumnType::Count;
    const FIELDS: &'static [FieldSpec] = &[FieldSpec::new(
        "rates",
        &[State, Column],
        Domain::Positive,
        "The mean count in each state.",
    )];
    const RANGES: &'static [Range] =
        &[Range { limits: [0.0, 2.0 * LARGEST], start: 1.0, scale: Scale::Root }];
    const COST: [f64; 2] = [1.0, 60.0];
    const LOG_LINEAR: Option<LogLinear<Self>> = Some(LogLinear {
        up_to: HUGE,
        terms: |cell| [-cell.rate, cell.log_rate],
        sums: |weight, total| (weight, total),
    });

    const RATE: Option<Rate<Self>> = Some(Rate {
        weight: |sums| sums.0,
        average: |cell, rows| {
            cell.log_offset =
                if cell.rate > 0.0 { gamma::log_offset(cell.rate * rows) } else { 0.0 };
            cell.log_rate += cell.log_offset;
        },
    });

    type Values = [f64; 1];
    type Sums = (f64, f64);

    fn new([rate]: [f64; 1]) -> Self {
        Self { rate, log_rate: rate.ln(), log_offset: 0.0 }
    }

    #[inline]
    fn check<'a>(x: f64, _states: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        check_count(x)
    }

    #[inline]
    fn log_base(x: f64) -> f64 {
        if x > HUGE { log_saturated(x) } else { -log_factorial(x) }
    }

    fn add_log_densities(&self, cells: &Cells, out: &mut Strip) {
        let kernel = if cells.range[1] > HUGE { add_terms::<true> } else { add_terms::<false> };
        kernel(cells.rows, cells.values, self.rate, self.log_rate, self.log_offset, out);
    }

    fn add(sums: &mut (f64, f64), cells: &Cells, weights: &Strip) {
        add_sums(cells.rows, cells.values, weights, sums);
    }

    fn maximise(
        &self,
        &(weight, total): &(f64, f64),
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 1]> {
        let [count, rows] = prior.map_or([0.0; 2], |prior| prior.gamma());
        let is_chosen = prior.is_some_and(|prior| prior.prior.chosen(RateRows).is_some());
        let is_learned = !fixed[0] && self.rate > 0.0 && (weight > NO_WEIGHT || is_chosen);
        Some([if is_learned {
            ((total + count) / (weight + rows)).min(2.0 * LARGEST)
        } else {
            self.rate
        }])
    }

    fn log_prior(&self, _fixed: &[bool], prior: ColumnPrior) -> f64 {
        let [count, rows] = prior.gamma();
        if self.rate > 0.0 { count * self.log_rate - rows * self.rate } else { 0.0 }
    }

    fn gradient(&self, (weight, total): &(f64, f64)) -> [f64; 1] {
        [total / self.rate.max(f64::MIN_POSITIVE) - weight]
    }

    fn moments(&self) -> (f64, f64) {
        (self.rate, self.rate)
    }

    fn draw(&self, random: &mut Random) -> f64 {
        Count::poisson(self.rate).draw(random)
    }

    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>)) {
        add(1.0, Box::new(Count::poisson(self.rate)));
    }
}

kernel! {
    /// out += x ln λ − λ, or x ln(λ/x) − (λ − x) if x exceeds `HUGE`. Comparisons are false for NaN, so
    /// missing cells add nothing.
    fn add_terms<const HAS_HUGE: bool>(simd, rows: usize, values: &Strip, rate: f64, log_rate: f64, log_offset: f64, out: &mut Strip) {
        let zero = Lanes::splat(simd, 0.0);
        for v in 0..Strip::vectors::<S>(rows) {
            let x = values.load(simd, v);
            let mut term = zero.less_than(x).select(x * log_rate, 0.0) - x.less_than(f64::INFINITY).select(rate, 0.0);
            if HAS_HUGE && rate > 0.0 {
                let (is_huge, rates) = ((zero + HUGE).less_than(x), zero + rate.max(1e-290));
                let x = is_huge.select(x, 1.0);
                term = is_huge.select(x * (log_near_one(rates / x, (rates - x) / x) + log_offset) - (rates - x), term);
            }
            out.store(v, out.load(simd, v) + term);
        }
    }
}

kernel! {
    /// Adds Σw and Σw x over the cells that are present.
    fn add_sums(simd, rows: usize, values: &Strip, weights: &Strip, sums: &mut (f64, f64)) {
        let (mut weight, mut total) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for v in 0..Strip::vectors::<S>(rows) {
            let (x, w) = (values.load(simd, v), weights.load(simd, v));
            let present = x.less_than(f64::INFINITY);
            weight += present.select(w, 0.0);
            total += present.select(w * x, 0.0);
        }
        *sums = (sums.0 + weight.sum(), sums.1 + total.sum());
    }
}
