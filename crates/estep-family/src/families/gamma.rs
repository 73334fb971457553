//! Independent columns of positive amounts, and of amounts that may be exactly 0.

use rand_distr::Distribution;

use crate::Axis::{Column, State};
use crate::faer::{Mat, MatRef};
use crate::marginal::{GammaLaw, Point};
use crate::rand::RngExt;
use crate::scalar::{
    Cells, ColumnPrior, Deviance, GammaDensity, Independent, NO_WEIGHT, Range, Scalar, Scale,
    argmax, log_minus_digamma,
};
use crate::{ColumnSummary, ColumnType, Described, Domain, FieldSpec, Law, Random, Result, Strip};

/// The limits on the shape a. At the upper one, the standard deviation μ/√a is about the rounding error of
/// the mean.
const SHAPE_LIMITS: [f64; 2] = [1e-8, 1e30];

/// A cell is 0 with probability z, and otherwise has the density (a/μ)ᵃ xᵃ⁻¹ exp(−a x/μ) / Γ(a),
/// with a mean μ, a shape a and a z for each state and column.
///
/// In a fit from scratch, only the columns that have zeros keep a mass at 0.
pub type Gamma = Independent<GammaCell>;

/// The statistics of [`Gamma`]: for each state and column, those of the positive values, and the weight
/// of the zeros.
pub type GammaStatistics = crate::scalar::CellSums<(Deviance, f64)>;

/// A field of [`Gamma`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GammaField {
    /// μ
    Means,
    /// a
    Shapes,
    /// z
    ZeroProbabilities,
}

impl Gamma {
    /// From the K × D means and shapes, with no mass at 0.
    pub fn new(means: Mat<f64>, shapes: Mat<f64>) -> Result<Self> {
        Self::from_matrices(&[means, shapes])
    }

    /// The same family with these K × D probabilities of 0. Those of exactly 0 or 1 stay so in a fit.
    pub fn with_zeros(self, probabilities: Mat<f64>) -> Result<Self> {
        let mut parameters = self.to_parameters();
        let is_fixed = parameters.fields.drain(2..).any(|zeros| zeros.fixed);
        parameters.fields.push(Self::FIELDS[2].matrix(probabilities.as_ref()).fixed_if(is_fixed));
        Self::from_parameters(&parameters)
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: GammaField) -> Self {
        self.fix_field(field as usize)
    }

    /// The K × D means μ of the positive values.
    pub fn means(&self) -> MatRef<'_, f64> {
        self.matrix(0)
    }

    /// The K × D shapes a.
    pub fn shapes(&self) -> MatRef<'_, f64> {
        self.matrix(1)
    }

    /// The K × D probabilities z of exactly 0.
    pub fn zero_probabilities(&self) -> MatRef<'_, f64> {
        self.matrix(2)
    }
}

/// One column of one state of a [`Gamma`].
#[derive(Clone, Debug)]
pub struct GammaCell {
    positive: GammaDensity,
    zero: f64,
}

/// The largest shape that leaves the variance μ²/a above the prior's floor.
fn most_shape(mean: f64, prior: ColumnPrior) -> f64 {
    (mean / prior.variance_floor(mean) * mean).clamp(SHAPE_LIMITS[0], SHAPE_LIMITS[1])
}

/// The pseudo-count that the prior adds both to the zeros and to the positive values, or `None` if the
/// column has no zeros.
fn pseudo_count(prior: ColumnPrior) -> Option<f64> {
    (prior.summary().range[0] <= 0.0).then(|| prior.prior.pseudo_count())
}

impl GammaCell {
    /// The M-step for the mean μ and the shape a of the positive values. μ is their weighted mean x̄, and a
    /// solves ln a − ψ(a) = the weighted mean of d(x/μ), where d(r) = r − 1 − ln r and ψ is the digamma
    /// function. Returns `None` if there is no prior and a diverges.
    fn best_positive(
        &self,
        sums: &Deviance,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 2]> {
        let old = self.positive;
        let mean = if fixed[0] || sums.weight == 0.0 { old.mean } else { sums.mean };
        if fixed[1] || sums.weight == 0.0 {
            return Some([mean, old.shape]);
        }
        let deviance = sums.about(mean) / sums.weight;
        let start = 0.6 / deviance.max(f64::MIN_POSITIVE);
        let shape = argmax(|shape| log_minus_digamma(shape) - deviance, start, SHAPE_LIMITS);
        let Some(prior) = prior else { return (shape < SHAPE_LIMITS[1]).then_some([mean, shape]) };
        let most = most_shape(mean, prior);
        if shape <= most {
            return Some([mean, shape]);
        }
        // When the variance floor caps the shape, x̄ is no longer the optimal mean. The old parameters may
        // then be better, and are kept if so.
        let is_worse = GammaDensity::new(mean, most).log_likelihood(sums)
            < old.log_likelihood(sums) + self.log_prior_of_shape(prior);
        Some(if is_worse { [old.mean, old.shape] } else { [mean, most] })
    }

    fn log_prior_of_shape(&self, prior: ColumnPrior) -> f64 {
        prior.log_density_of_floor(self.positive.shape / most_shape(self.positive.mean, prior))
    }

    fn learns_zeros(&self, fixed: &[bool]) -> bool {
        !fixed[2] && self.zero > 0.0 && self.zero < 1.0
    }
}

impl Scalar for GammaCell {
    const NAME: &'static str = "gamma";
    const ABOUT: &'static str = "positive amounts, and any that are exactly 0";
    const COLUMN_TYPE: ColumnType = ColumnType::Positive;
    const FIELDS: &'static [FieldSpec] = &[
        FieldSpec::new(
            "means",
            &[State, Column],
            Domain::Positive,
            "The mean μ of the positive values in each state.",
        ),
        FieldSpec::new(
            "shapes",
            &[State, Column],
            Domain::Positive,
            "The shape a, which gives the positive values the variance μ²/a.",
        ),
        FieldSpec::new(
            "zero_probabilities",
            &[State, Column],
            Domain::Probability,
            "The probability of exactly 0 in each state.",
        )
        .optional(),
    ];
    const RANGES: &'static [Range] = &[
        Range { limits: [1e-300, 1e101], start: 1.0, scale: Scale::Log },
        Range { limits: SHAPE_LIMITS, start: 1.0, scale: Scale::Log },
        Range { limits: [0.0, 1.0], start: 0.5, scale: Scale::Arcsine },
    ];
    const COST: [f64; 2] = [2.5, 2500.0];
    const FEATURES: usize = 1;

    type Values = [f64; 3];
    type Sums = (Deviance, f64);

    fn new([mean, shape, zero]: [f64; 3]) -> Self {
        Self { positive: GammaDensity::new(mean, shape), zero }
    }

    #[inline]
    fn check<'a>(x: f64, mut states: impl Iterator<Item = &'a Self>) -> Result<(), String> {
        match x {
            0.0 if states.all(|state| state.zero == 0.0) => {
                Err("0 is impossible: the model has no mass at 0 in this column".to_owned())
            }
            ..0.0 => Err(format!("{x} is not an amount (0 or more)")),
            _ => Ok(()),
        }
    }

    #[inline]
    fn features(x: f64, out: &mut [f64]) {
        out[0] = x.ln();
    }

    fn add_log_densities(&self, cells: &Cells, out: &mut Strip) {
        let Cells { rows, values, features, range, .. } = *cells;
        self.positive.add_logs(rows, [values, &features[0]], (-self.zero).ln_1p(), out);
        if range[0] == 0.0 {
            let at_zero = self.zero.ln();
            out.iter_mut()
                .zip(&values[..rows])
                .for_each(|(sum, &x)| *sum += if x == 0.0 { at_zero } else { 0.0 });
        }
    }

    fn add((positive, zeros): &mut Self::Sums, cells: &Cells, weights: &Strip) {
        let Cells { rows, values, features, range, .. } = *cells;
        positive.add(rows, [values, &features[0]], weights);
        if range[0] == 0.0 {
            *zeros += weights
                .iter()
                .zip(&values[..rows])
                .map(|(w, &x)| w * f64::from(x == 0.0))
                .sum::<f64>();
        }
    }

    fn maximise(
        &self,
        (positive, zeros): &Self::Sums,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<[f64; 3]> {
        let ([mean, shape], total) =
            (self.best_positive(positive, fixed, prior)?, zeros + positive.weight);
        let zero = match prior.map_or(Some(0.0), pseudo_count) {
            _ if !self.learns_zeros(fixed) => self.zero,
            None => 0.0,
            Some(_) if total <= NO_WEIGHT => self.zero,
            Some(extra) => (zeros + extra) / (total + 2.0 * extra),
        };
        Some([mean, shape, zero])
    }

    fn log_prior(&self, fixed: &[bool], prior: ColumnPrior) -> f64 {
        let extra = pseudo_count(prior).filter(|_| self.learns_zeros(fixed));
        let of_zeros = extra.map_or(0.0, |extra| extra * (self.zero * (1.0 - self.zero)).ln());
        of_zeros + if fixed[1] { 0.0 } else { self.log_prior_of_shape(prior) }
    }

    fn gradient(&self, (positive, zeros): &Self::Sums) -> [f64; 3] {
        let GammaDensity { mean, shape, .. } = self.positive;
        let ratio = |count: f64, p: f64| if p > 0.0 { count / p } else { 0.0 };
        [
            shape * positive.weight * (positive.mean / mean - 1.0) / mean,
            positive.weight * log_minus_digamma(shape) - positive.about(mean),
            ratio(*zeros, self.zero) - ratio(positive.weight, 1.0 - self.zero),
        ]
    }

    fn moments(&self) -> (f64, f64) {
        let (GammaDensity { mean, shape, .. }, zero) = (self.positive, self.zero);
        ((1.0 - zero) * mean, (1.0 - zero) * mean * mean * (shape.recip() + zero))
    }

    fn draw(&self, random: &mut Random) -> f64 {
        let GammaDensity { mean, shape, .. } = self.positive;
        let ratios = rand_distr::Gamma::new(shape, shape.recip());
        // A small shape gives draws that underflow, which are not the mass at 0.
        let amount = mean * ratios.map_or(1.0, |ratios| ratios.sample(random));
        if random.random_bool(self.zero) { 0.0 } else { amount.max(f64::MIN_POSITIVE) }
    }

    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>)) {
        let GammaDensity { mean, shape, .. } = self.positive;
        add(self.zero, Box::new(Point(0.0)));
        add(1.0 - self.zero, Box::new(GammaLaw { mean, shape }));
    }

    fn normal_approximation(&self, (positive, _): &Self::Sums) -> Option<[f64; 3]> {
        let GammaDensity { mean, shape, .. } = self.positive;
        Some([positive.weight, mean / shape * mean, ColumnSummary::arithmetic_floor(mean)])
    }
}
