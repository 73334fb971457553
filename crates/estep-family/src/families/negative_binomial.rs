//! Independent columns of counts that vary more than Poisson counts do.
//!
//! The shape θ has no sufficient statistic of fixed size, so the statistics are a weighted histogram of
//! each column. The M-step sets the mean μ to the histogram's mean, which is optimal for any θ, and then
//! maximises numerically over θ.

use std::sync::OnceLock;

use estep_logspace::simd::MAX_LANES;
use estep_numeric::slices::dot;

use crate::Axis::{Column, State};
use crate::counts::{LARGEST, check_count, log_saturated};
use crate::faer::{Mat, MatRef};
use crate::marginal::Count;
use crate::scalar::{
    Cells, ColumnPrior, Histogram, Independent, Lanes, Range, Scalar, Scale, kernel,
    log_minus_digamma,
};
use crate::special::lanes::{gamma_remainder, log_near_one};
use crate::{ColumnType, Domain, FieldSpec, Law, Random, Result, Strip};

const SHAPE_LIMITS: [f64; 2] = [1e-8, 1e15];

/// p(x | k) = Πⱼ Γ(xⱼ + θ) / (Γ(θ) xⱼ!) · θ^θ μ^xⱼ / (θ + μ)^(θ + xⱼ), with a mean μ and a shape θ for
/// each state and column. The variance is μ + μ²/θ.
pub type NegativeBinomial = Independent<NegativeBinomialCell>;

/// The statistics of [`NegativeBinomial`]: a histogram for each state and column.
pub type NegativeBinomialStatistics = crate::scalar::CellSums<Histogram>;

/// A field of [`NegativeBinomial`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NegativeBinomialField {
    /// μ
    Means,
    /// θ
    Shapes,
}

impl NegativeBinomial {
    /// From the K × D means and shapes. Means of exactly 0 stay so in a fit.
    pub fn new(means: Mat<f64>, shapes: Mat<f64>) -> Result<Self> {
        Self::from_matrices(&[means, shapes])
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: NegativeBinomialField) -> Self {
        self.fix_field(field as usize)
    }

    /// The K × D means μ.
    pub fn means(&self) -> MatRef<'_, f64> {
        self.matrix(0)
    }

    /// The K × D shapes θ.
    pub fn shapes(&self) -> MatRef<'_, f64> {
        self.matrix(1)
    }
}

/// One column of one state of a [`NegativeBinomial`].
#[derive(Clone, Debug)]
pub struct NegativeBinomialCell {
    mean: f64,
    shape: f64,
    /// A lookup table of the [`terms`] of the counts 0, 1, 2 and so on. Its length is chosen from the first
    /// data that it is used on. Its entries equal the formula's to the last bit, so the length affects no
    /// result.
    table: OnceLock<Vec<f64>>,
}

impl Scalar for NegativeBinomialCell {
    const NAME: &'static str = "negative-binomial";
    const ABOUT: &'static str = "counts whose variance may exceed their mean";
    const COLUMN_TYPE: ColumnType = ColumnType::Count;
    const FIELDS: &'static [FieldSpec] = &[
        FieldSpec::new(
            "means",
            &[State, Column],
            Domain::Positive,
            "The mean count μ in each state.",
        ),
        FieldSpec::new(
            "shapes",
            &[State, Column],
            Domain::Positive,
            "θ in the variance μ + μ²/θ. At its limit of 1e15, the counts are Poisson.",
        ),
    ];
    const RANGES: &'static [Range] = &[
        Range { limits: [0.0, 2.0 * LARGEST], start: 1.0, scale: Scale::Root },
        Range { limits: SHAPE_LIMITS, start: 1.0, scale: Scale::InverseRoot },
    ];
    const COST: [f64; 2] = [6.0, 40_000.0];
    const HAS_HISTOGRAM: bool = true;

    type Values = [f64; 2];
    type Sums = Histogram;

    fn new([mean, shape]: [f64; 2]) -> Self {
        Self { mean, shape, table: OnceLock::new() }
    }

    #[inline]
    fn check<'a>(x: f64, _states: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        check_count(x)
    }

    #[inline]
    fn log_base(x: f64) -> f64 {
        log_saturated(x)
    }

    fn add_log_densities(&self, cells: &Cells, out: &mut Strip) {
        let table = self.table.get_or_init(|| {
            let length = (cells.range[1] as usize + 1).min(2 * cells.distinct()).clamp(32, 1 << 20);
            terms(self.mean, self.shape, (0..length).map(|x| x as f64))
        });
        let (table, listed) = (&table[..], table.len() as f64);
        let mut has_others = false;
        for (sum, &index) in out.iter_mut().zip(cells.indices) {
            match table.get(index as usize) {
                Some(term) => *sum += term,
                None => has_others = true,
            }
        }
        if has_others && cells.range[1] >= listed {
            let rows = cells.rows.next_multiple_of(MAX_LANES);
            add_terms(self.mean, self.shape, &cells.values[..rows], listed, &mut out[..rows]);
        }
    }

    fn add(histogram: &mut Histogram, cells: &Cells, weights: &Strip) {
        cells.count(weights, histogram);
    }

    fn maximise(
        &self,
        histogram: &Histogram,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 2]> {
        if histogram.iter().next().is_none() || self.mean == 0.0 {
            return Some([self.mean, self.shape]);
        }
        let rows = histogram.iter().chain(prior.map(|prior| prior.pseudo_row()));
        let (counts, mut shares): (Vec<f64>, Vec<f64>) = rows.unzip();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let mean =
            if fixed[0] { self.mean } else { counts.iter().zip(&shares).map(|(x, w)| w * x).sum() };
        let is_free = !fixed[1] && mean > 0.0;
        Some([
            mean,
            if is_free { best_shape(&counts, &shares, mean, self.shape) } else { self.shape },
        ])
    }

    fn log_prior(&self, _fixed: &[bool], prior: ColumnPrior) -> f64 {
        let (x, weight) = prior.pseudo_row();
        let log_density = terms(self.mean, self.shape, [x].into_iter())[0] + log_saturated(x);
        if self.mean > 0.0 { weight * log_density } else { 0.0 }
    }

    /// With r = (x − μ)/(θ + μ), a count x contributes r θ/μ to the derivative with respect to μ, and
    /// ψ(θ + x) − ψ(θ) − ln(1 + μ/θ) − r to the derivative with respect to θ. ψ is the digamma function.
    fn gradient(&self, histogram: &Histogram) -> [f64; 2] {
        let (mean, shape, mut gradient) = (self.mean, self.shape, [0.0; 2]);
        for (x, weight) in histogram.iter().filter(|_| mean > 0.0) {
            let r = (x - mean) / (shape + mean);
            let digammas = log_minus_digamma(shape) - log_minus_digamma(shape + x);
            gradient[0] += weight * r * shape / mean;
            gradient[1] += weight * (digammas + (r.ln_1p() - r));
        }
        gradient
    }

    fn moments(&self) -> (f64, f64) {
        Count { mean: self.mean, shape: self.shape }.moments()
    }

    fn draw(&self, random: &mut Random) -> f64 {
        Count { mean: self.mean, shape: self.shape }.draw(random)
    }

    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>)) {
        add(1.0, Box::new(Count { mean: self.mean, shape: self.shape }));
    }
}

/// ln p(x) − ln Poisson(x | x) for each of some counts.
fn terms(mean: f64, shape: f64, counts: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut counts: Vec<f64> = counts.collect();
    let length = counts.len();
    counts.resize(length.next_multiple_of(MAX_LANES), 0.0);
    let mut terms = vec![0.0; counts.len()];
    add_terms(mean, shape, &counts, 0.0, &mut terms);
    terms.truncate(length);
    terms
}

kernel! {
    /// For each count x ≥ `first`, adds to `out` its negative binomial log-probability minus its
    /// log-probability under a Poisson with mean x. The slices are padded to whole SIMD vectors.
    ///
    /// With n = θ + x and R(z) = ln Γ(z) − z ln z + z − ½ ln 2π, that difference is
    /// R(n) − R(θ) − θ ln((θ + μ)/n) − x ln(x(θ + μ)/(μn)). No part is much larger than the distance of x
    /// from μ, which avoids catastrophic cancellation for huge counts and shapes.
    fn add_terms(simd, mean: f64, shape: f64, counts: &[f64], first: f64, out: &mut [f64]) {
        let zero = Lanes::splat(simd, 0.0);
        let (at_zero, floored) = (gamma_remainder(simd, zero + shape), mean.max(1e-290));
        for v in 0..counts.len() / S::F64_LANES {
            let x = Lanes::load(simd, counts, v);
            let is_wanted = (zero + (first - 0.5)).less_than(x);
            if first > 0.0 && !is_wanted.any() {
                continue;
            }
            let x = is_wanted.select(x, 1.0);
            let (n, is_positive) = (x + shape, zero.less_than(x));
            let inverse = (zero + 1.0) / n;
            let of_shape = log_near_one(inverse * (shape + mean), (zero + mean - x) * inverse) * shape;
            let ratio = is_positive.select(x * inverse * ((shape + floored) / floored), 1.0);
            let of_count = log_near_one(ratio, (x - floored) * floored.recip() * (inverse * shape)) * x;
            let of_count = is_positive.select(if mean > 0.0 { of_count } else { zero + f64::INFINITY }, 0.0);
            let term = gamma_remainder(simd, n) - at_zero - of_shape - of_count;
            (Lanes::load(simd, out, v) + is_wanted.select(term, 0.0)).store(out, v);
        }
    }
}

/// The maximum-likelihood θ at the given `mean`, for `counts` whose weights, the `shares`, sum to 1.
/// Newton's method in ln θ, with finite differences, starts from the better of `old` and the
/// method-of-moments estimate. A step is halved until it raises the likelihood.
fn best_shape(counts: &[f64], shares: &[f64], mean: f64, old: f64) -> f64 {
    // The distance in ln θ over which derivatives are taken.
    const PROBE: f64 = 1e-3;
    let objective = |shape: f64| dot(&terms(mean, shape, counts.iter().copied()), shares);
    let point = |shape: f64| {
        let shape = shape.clamp(SHAPE_LIMITS[0], SHAPE_LIMITS[1]);
        (shape, objective(shape))
    };
    let excess: f64 = counts.iter().zip(shares).map(|(x, w)| w * ((x - mean).powi(2) - x)).sum();
    let (old, matched) =
        (point(old), point(if excess > 0.0 { mean * mean / excess } else { SHAPE_LIMITS[1] }));
    let (mut shape, mut value) = if matched.1 >= old.1 { matched } else { old };
    for _ in 0..50 {
        let [below, above] = [-PROBE, PROBE].map(|step| objective(shape * step.exp()));
        let (derivative, curvature) = ((above - below) / 2.0, 2.0 * value - above - below);
        // Stop if the difference is only rounding error. The objective is a difference of terms of up to 16
        // or so, which sets the size of that error.
        if derivative.abs() <= 16.0 * f64::EPSILON * (16.0 + value.abs()) {
            break;
        }
        let full =
            if curvature > 0.0 { PROBE * derivative / curvature } else { derivative.signum() }
                .clamp(-2.0, 2.0);
        let steps = (0..).map(|halvings| full * 0.5f64.powi(halvings));
        let mut trials =
            steps.take_while(|step| step.abs() > 1e-6).map(|step| point(shape * step.exp()));
        let Some(better) = trials.find(|trial| trial.1 > value) else { break };
        (shape, value) = better;
        // Convergence is quadratic: the error left after a step is about the square of the step.
        if full.abs() < PROBE {
            break;
        }
    }
    shape
}
