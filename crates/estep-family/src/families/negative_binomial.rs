//! Independent columns of counts that vary more than Poisson counts do.
//!
//! No fixed set of sums is sufficient for θ, so the statistics are a weighted histogram of each
//! column. The M-step takes μ as its mean, which is best whatever θ, and then climbs in θ.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use rand_distr::{Distribution, Gamma};

use super::poisson::{LARGEST, pseudo_row, require_count};
use crate::Axis::{Column, State};
use crate::faer::{Mat, MatRef};
use crate::marginal::Count;
use crate::special::{log_minus_digamma, stirling_error};
use crate::stochastic::NO_WEIGHT;
use crate::within::require_within;
use crate::{
    Block, Blueprint, ColumnType, Coordinates, Cost, Data, Described, Domain, Error, Family,
    FieldSpec, Merge, Moments, Parameters, Prior, Random, Registered, Result, Sizes, StateLaw,
    Strip, unconditional,
};

const MEANS: FieldSpec =
    FieldSpec::new("means", &[State, Column], Domain::Positive, "The mean count μ in each state.");
const SHAPES: FieldSpec = FieldSpec::new(
    "shapes",
    &[State, Column],
    Domain::Positive,
    "θ in the variance μ + μ²/θ. At its limit of 1e15, the counts are Poisson.",
);

const LEAST_SHAPE: f64 = 1e-8;
const MOST_SHAPE: f64 = 1e15;
/// Counts below this have a place in the tables of densities and of weights.
const SMALL: usize = 32;

/// p(x | k) = Πⱼ Γ(xⱼ + θ) / (Γ(θ) xⱼ!) · θ^θ μ^xⱼ / (θ + μ)^(θ + xⱼ), with a mean μ and a shape θ for
/// each state and column. The variance is μ + μ²/θ.
#[derive(Clone, Debug)]
pub struct NegativeBinomial {
    columns: usize,
    /// K × D each, row after row.
    means: Vec<f64>,
    shapes: Vec<f64>,
    /// The log-probabilities of the small counts, for each state and column.
    tables: Vec<[f64; SMALL]>,
    fixed_means: bool,
    fixed_shapes: bool,
    /// The means of 0 that were given. Neither they nor their shapes are parameters.
    held_zeros: usize,
}

/// The statistics of [`NegativeBinomial`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NegativeBinomialStatistics {
    /// The weight of each small count, for each state and column.
    small: Vec<f64>,
    /// The weight in each state of every (column, larger count) that occurred.
    large: BTreeMap<(usize, u64), Vec<f64>>,
}

impl Merge for NegativeBinomialStatistics {
    fn merge(&mut self, other: Self) {
        self.small.merge(other.small);
        for (key, weights) in other.large {
            self.large.entry(key).or_insert_with(|| vec![0.0; weights.len()]).merge(weights);
        }
    }
}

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
        let fields = vec![MEANS.matrix(means.as_ref()), SHAPES.matrix(shapes.as_ref())];
        Self::from_parameters(&Parameters::of_family(Self::NAME, fields))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| {
            Self::new(Mat::ones(states, data.columns()), Mat::ones(states, data.columns()))
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: NegativeBinomialField) -> Self {
        match field {
            NegativeBinomialField::Means => Self { fixed_means: true, ..self },
            NegativeBinomialField::Shapes => Self { fixed_shapes: true, ..self },
        }
    }

    /// The K × D means μ.
    pub fn means(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.means, self.states(), self.columns)
    }

    /// The K × D shapes θ.
    pub fn shapes(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.shapes, self.states(), self.columns)
    }

    /// The same family with these pairs of μ and θ.
    fn with(&self, pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let (means, shapes): (Vec<_>, Vec<_>) = pairs.unzip();
        Self { tables: tables(&means, &shapes), means, shapes, ..*self }
    }

    fn pair(&self, at: usize) -> (f64, f64) {
        (self.means[at], self.shapes[at])
    }

    /// Each count that has any weight in one state and column, with that weight.
    fn histogram(&self, sums: &NegativeBinomialStatistics, at: usize) -> Vec<(f64, f64)> {
        let (state, column) = (at / self.columns, at % self.columns);
        let small = (0..SMALL).map(|x| (x as f64, sums.small[at * SMALL + x]));
        let large = sums.large.range((column, 0)..(column + 1, 0));
        let large = large.map(|(&(_, x), weights)| (x as f64, weights[state]));
        small.chain(large).filter(|&(_, w)| w > NO_WEIGHT).collect()
    }
}

impl Described for NegativeBinomial {
    const NAME: &'static str = "negative-binomial";
    const FIELDS: &'static [FieldSpec] = &[MEANS, SHAPES];

    fn to_parameters(&self) -> Parameters {
        let means =
            MEANS.matrix(self.means()).fixed_if(self.fixed_means).with_held_zeros(self.held_zeros);
        let shapes = SHAPES.matrix(self.shapes()).fixed_if(self.fixed_shapes);
        Parameters::of_family(Self::NAME, vec![means, shapes])
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let (means, shapes) = (parameters.field(&MEANS)?, parameters.field(&SHAPES)?);
        if shapes.shape != means.shape {
            return Err(Error::parameter(SHAPES.name, "there must be one for each mean"));
        }
        let columns = means.shape[1];
        require_within(means, [0.0, 2.0 * LARGEST])?;
        require_within(shapes, [LEAST_SHAPE, MOST_SHAPE])?;
        Ok(Self {
            columns,
            means: means.values.clone(),
            shapes: shapes.values.clone(),
            tables: tables(&means.values, &shapes.values),
            fixed_means: means.fixed,
            fixed_shapes: shapes.fixed,
            held_zeros: means.held_zeros(),
        })
    }
}

impl Registered for NegativeBinomial {
    const ABOUT: &'static str = "counts whose variance may exceed their mean";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}

impl Family for NegativeBinomial {
    type Statistics = NegativeBinomialStatistics;
    type Packed = ();
    const COLUMN_TYPE: ColumnType = ColumnType::Count;

    fn states(&self) -> usize {
        self.means.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        let free_fields = usize::from(!self.fixed_means) + usize::from(!self.fixed_shapes);
        free_fields * (self.means.len() - self.held_zeros)
    }

    fn pack(&self, data: Data<'_>, (): &mut ()) -> Result<()> {
        let mut cells = data.values().iter().enumerate().filter(|(_, x)| !x.is_nan());
        cells.try_for_each(|(at, &x)| require_count(at / self.columns, at % self.columns, x))
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        let rows = block.len();
        out.fill(Strip::default());
        for (column, counts) in block.columns().iter().enumerate() {
            for (strip, at) in out.iter_mut().zip((column..).step_by(self.columns)) {
                let (table, (mean, shape)) = (&self.tables[at], self.pair(at));
                for (density, &x) in strip.iter_mut().zip(&counts[..rows]) {
                    if x < SMALL as f64 {
                        *density += table[x as usize];
                    } else if !x.is_nan() {
                        *density += log_density(x, mean, shape);
                    }
                }
            }
        }
    }

    fn zero(&self) -> Self::Statistics {
        let small = vec![0.0; self.means.len() * SMALL];
        NegativeBinomialStatistics { small, large: BTreeMap::new() }
    }

    fn accumulate(&self, block: &mut Block, weights: &[Strip], sums: &mut Self::Statistics) {
        let rows = block.len();
        for (column, counts) in block.columns().iter().enumerate() {
            for (slot, &x) in counts[..rows].iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                if x < SMALL as f64 {
                    for (strip, at) in weights.iter().zip((column..).step_by(self.columns)) {
                        sums.small[at * SMALL + x as usize] += strip[slot];
                    }
                } else {
                    let entry = sums.large.entry((column, x as u64));
                    let totals = entry.or_insert_with(|| vec![0.0; weights.len()]);
                    totals.iter_mut().zip(weights).for_each(|(total, strip)| *total += strip[slot]);
                }
            }
        }
    }

    fn update(&self, sums: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        Ok(self.with((0..self.means.len()).map(|at| {
            let mut histogram = self.histogram(sums, at);
            let (mut mean, shape) = self.pair(at);
            if histogram.is_empty() || mean == 0.0 {
                return (mean, shape);
            }
            histogram.extend(prior.map(|prior| pseudo_row(prior, at % self.columns)));
            if !self.fixed_means {
                mean = average(&histogram, |x| x);
            }
            let is_free = !self.fixed_shapes && mean > 0.0;
            (mean, if is_free { best_shape(&histogram, mean, shape) } else { shape })
        })))
    }

    /// A Poisson count whose rate is drawn from a gamma distribution.
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, at) in row.iter_mut().zip(state * self.columns..) {
            let (mean, shape) = self.pair(at);
            // The only valid values that `rand_distr` refuses are a scale and a rate of 0.
            let rate = Gamma::new(shape, mean / shape).map_or(0.0, |rates| rates.sample(random));
            let counts = rand_distr::Poisson::new(rate.min(LARGEST));
            *value = counts.map_or(0.0, |counts| counts.sample(random));
        }
    }

    fn moments(&self, state: usize) -> Moments {
        let pairs = (state * self.columns..).take(self.columns).map(|at| self.pair(at));
        let (means, variances) =
            pairs.map(|(mean, shape)| (mean, mean + mean * mean / shape)).unzip();
        Moments { means, variances }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, at) in (0..self.columns).zip(state * self.columns..) {
                let (mean, shape) = self.pair(at);
                add(column, 1.0, Box::new(Count { mean, shape }));
            }
        })
    }

    /// With r = (x − μ)/(θ + μ), a count gives r θ/μ, and ψ(θ + x) − ψ(θ) − ln(1 + μ/θ) − r.
    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        let (first, cells) = (out.len(), self.means.len());
        out.resize(first + 2 * cells, 0.0);
        for at in (0..cells).filter(|&at| self.means[at] > 0.0) {
            let (mean, shape) = self.pair(at);
            for (x, weight) in self.histogram(sums, at) {
                let (r, gammas) = (
                    (x - mean) / (shape + mean),
                    log_minus_digamma(shape) - log_minus_digamma(shape + x),
                );
                out[first + at] += weight * r * shape / mean;
                out[first + cells + at] += weight * (gammas + (r.ln_1p() - r));
            }
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let term = |at| {
            let ((x, weight), (mean, shape)) =
                (pseudo_row(prior, at % self.columns), self.pair(at));
            weight * log_density(x, mean, shape)
        };
        (0..self.means.len()).filter(|&at| self.means[at] > 0.0).map(term).sum()
    }

    /// √μ and 1/√θ, in which the Poisson limit is an ordinary point.
    fn coordinates(&self, out: &mut Coordinates) {
        for (mean, shape) in (0..self.means.len()).map(|at| self.pair(at)) {
            out.push(mean.sqrt(), 0.5 * (1.0 + mean / shape).sqrt());
            out.push(shape.sqrt().recip(), (shape.recip() + mean.max(1.0).recip()).sqrt());
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.with((0..self.means.len()).map(|at| {
            let (mean, shape) = self.pair(at);
            let new_mean = values.next().filter(|_| !self.fixed_means && mean > 0.0);
            let new_shape = values.next().filter(|_| !self.fixed_shapes);
            (
                new_mean.map_or(mean, |root| (root * root).clamp(1e-290, LARGEST)),
                new_shape.map_or(shape, |root| root.powi(-2).clamp(LEAST_SHAPE, MOST_SHAPE)),
            )
        })))
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let cells = order.iter().flat_map(|&state| (state * self.columns..).take(self.columns));
        Some(self.with(cells.map(|at| self.pair(at))))
    }

    fn cost(&self) -> Cost {
        // Larger counts miss the table, and each new one is visited again by the M-step.
        let per_cell = |&mean: &f64| if mean < SMALL as f64 { 12.0 } else { 250.0 };
        Cost::new(self.means.iter().map(per_cell).sum(), 40_000.0 * self.means.len() as f64)
    }
}

/// From p(x) = p(x − 1) (x − 1 + θ) μ / (x (θ + μ)).
fn tables(means: &[f64], shapes: &[f64]) -> Vec<[f64; SMALL]> {
    let table = |(&mean, &shape): (&f64, &f64)| {
        let mut logs = [log_density(0.0, mean, shape); SMALL];
        for x in 1..SMALL {
            let ratio = ((x - 1) as f64 + shape) / x as f64 * (mean / (shape + mean));
            logs[x] = logs[x - 1] + ratio.ln();
        }
        logs
    };
    means.iter().zip(shapes).map(table).collect()
}

/// With Stirling's formula taken out of each Γ, and n = θ + x, what is left of ln p is
/// ½ ln(θ / 2πxn) − θ ln((θ + μ)/n) − x ln(x(θ + μ)/μn). No term is far larger than the distance of
/// x from μ, so huge counts and shapes cancel no digits.
fn log_density(x: f64, mean: f64, shape: f64) -> f64 {
    if x == 0.0 {
        return -shape * (mean / shape).ln_1p();
    }
    // ln(a/b), given a − b as well.
    let log_ratio = |a: f64, b: f64, excess: f64| match excess.abs() < 0.5 * b {
        true => (excess / b).ln_1p(),
        false => a.ln() - b.ln(),
    };
    let n = shape + x;
    stirling_error(n) - stirling_error(shape) - stirling_error(x)
        + 0.5 * (shape / (TAU * x * n)).ln()
        - shape * log_ratio(shape + mean, n, mean - x)
        - x * log_ratio(x * (shape + mean), mean * n, shape * (x - mean))
}

/// The mean of `value` over pairs of a count and its weight.
fn average(histogram: &[(f64, f64)], value: impl Fn(f64) -> f64) -> f64 {
    let total: f64 = histogram.iter().map(|&(_, weight)| weight).sum();
    histogram.iter().map(|&(x, weight)| weight / total * value(x)).sum()
}

/// Newton's method in ln θ, from `old` or from the θ that matches the variance, whichever is better.
/// It takes only steps that gain.
fn best_shape(histogram: &[(f64, f64)], mean: f64, old: f64) -> f64 {
    // The distance in ln θ over which derivatives are taken.
    const PROBE: f64 = 1e-3;
    let objective = |shape: f64| average(histogram, |x| log_density(x, mean, shape));
    let point = |shape: f64| {
        let shape = shape.clamp(LEAST_SHAPE, MOST_SHAPE);
        (shape, objective(shape))
    };
    let excess = average(histogram, |x| (x - mean).powi(2) - x);
    let (old, matched) =
        (point(old), point(if excess > 0.0 { mean * mean / excess } else { MOST_SHAPE }));
    let (mut shape, mut value) = if matched.1 >= old.1 { matched } else { old };
    for _ in 0..50 {
        let [below, above] = [-PROBE, PROBE].map(|step| objective(shape * step.exp()));
        let (slope, bend) = ((above - below) / 2.0, 2.0 * value - above - below);
        if slope.abs() <= 16.0 * f64::EPSILON * value.abs() {
            break;
        }
        let full = if bend > 0.0 { PROBE * slope / bend } else { slope.signum() }.clamp(-2.0, 2.0);
        let steps = (0..).map(|halvings| full * 0.5f64.powi(halvings));
        let mut trials =
            steps.take_while(|step| step.abs() > 1e-6).map(|step| point(shape * step.exp()));
        let Some(better) = trials.find(|trial| trial.1 > value) else { break };
        (shape, value) = better;
    }
    shape
}

#[cfg(test)]
mod tests {
    use estep_em::check::close;

    use super::*;
    use crate::faer::mat;
    use crate::packed::Packed;
    use crate::{log_densities, seeded};

    fn single(mean: f64, shape: f64) -> NegativeBinomial {
        NegativeBinomial::new(mat![[mean]], mat![[shape]]).unwrap()
    }

    fn log_likelihood(family: &NegativeBinomial, counts: &[f64]) -> f64 {
        log_densities(family, Data::from_rows(counts, 1).unwrap()).unwrap().sum()
    }

    #[test]
    fn densities_agree_with_the_definition_in_60_digits() {
        // From mpmath's loggamma.
        for (x, mean, shape, expected) in [
            (0.0, 2.5, 0.7, -1.06387802762),
            (3.0, 2.5, 0.7, -2.42901265051),
            (31.0, 20.0, 4.0, -4.12216161787),
            (32.0, 20.0, 4.0, -4.21487101597),
            (500.0, 0.01, 1e-8, -24.6357889124),
            (40.0, 35.0, 1e15, -3.10671725518),
            (1e12, 3e12, 2.0, -29.1086179988),
            (1.000001e12, 1e12, 1e15, -15.2344496747),
            (1e15, 1.0, 30.0, -3433987204480000.0),
        ] {
            close(log_likelihood(&single(mean, shape), &[x]), expected, 1e-9, "density");
        }
        assert_eq!(log_likelihood(&single(0.0, 1.0), &[0.0, f64::NAN]), 0.0);
        for count in [1.0, 100.0] {
            assert_eq!(log_likelihood(&single(0.0, 1.0), &[count]), f64::NEG_INFINITY);
        }
    }

    #[test]
    fn one_update_finds_the_maximum_from_any_shape() {
        let fitted = |start: f64, counts: &[f64]| {
            let (family, data) = (single(1.0, start), Data::from_rows(counts, 1).unwrap());
            let (packed, weights) =
                (Packed::new(&family, data).unwrap(), Mat::ones(counts.len(), 1));
            family
                .update(&packed.statistics(&family, data, weights.as_ref()), None)
                .unwrap()
                .pair(0)
        };
        for (mean, shape) in [(0.5, 0.05), (3.0, 1.0), (40.0, 20.0), (1e9, 3.0), (1e6, 1e5)] {
            let (truth, mut random, mut counts) = (single(mean, shape), seeded(1), [0.0; 2000]);
            counts.chunks_mut(1).for_each(|row| truth.sample(0, &mut random, row));
            for start in [LEAST_SHAPE, 1.0, MOST_SHAPE] {
                let (mean, found) = fitted(start, &counts);
                assert!((found / shape).ln().abs() < 0.3, "{found} for {shape}");
                let at = |a: f64, b: f64| log_likelihood(&single(mean * a, found * b), &counts);
                let nearby = [at(1.001, 1.0), at(0.999, 1.0), at(1.0, 1.001), at(1.0, 0.999)];
                assert!(nearby.iter().all(|&other| other < at(1.0, 1.0)), "{mean} and {found}");
            }
        }
        assert_eq!(fitted(1.0, &[4.0, 5.0, 5.0, 6.0]), (5.0, MOST_SHAPE));
    }

    #[test]
    fn bad_parameters_and_counts_are_refused() {
        for (means, shapes) in [(-1.0, 1.0), (1.0, 0.0), (f64::NAN, 1.0), (1.0, f64::INFINITY)] {
            assert!(NegativeBinomial::new(mat![[means]], mat![[shapes]]).is_err());
        }
        assert!(NegativeBinomial::new(mat![[1.0, 2.0]], mat![[1.0]]).is_err());
        let error = log_densities(&single(1.0, 1.0), Data::from_rows(&[1.0, -2.0], 1).unwrap());
        assert!(error.unwrap_err().to_string().starts_with("row 1, column 0: -2 is not a count"));
    }
}
