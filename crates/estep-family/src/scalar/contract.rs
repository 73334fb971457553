//! The trait that a univariate distribution implements in order to become a family.

use std::fmt::Debug;

use estep_numeric::floor::log_prior_of_ratio;

use super::cells::Cells;
use super::range::Range;
use crate::Hyperparameter::{RateCounts, RateRows};
use crate::{ColumnSummary, ColumnType, FieldSpec, Law, Merge, Prior, Random, Strip};

/// The distribution of one column in one state.
///
/// Its first parameter is a location, such as a mean. The second, if there is one, governs the dispersion.
pub trait Scalar: Clone + Debug + Send + Sync + 'static {
    /// Its name in model files and commands, such as `poisson`.
    const NAME: &'static str;
    /// The data that it is for, in a few words.
    const ABOUT: &'static str;
    /// What its columns hold.
    const COLUMN_TYPE: ColumnType;
    /// A field for each parameter, with the axes of states and of columns. An optional field is a
    /// probability, which is 0 if the field is absent.
    const FIELDS: &'static [FieldSpec];
    /// The range of each parameter.
    const RANGES: &'static [Range];
    /// Rough numbers of CPU cycles: for one value in an E-step, and for an M-step.
    const COST: [f64; 2];
    /// The number of [`Self::features`].
    const FEATURES: usize = 0;
    /// Whether the values are counts, and [`Self::add`] needs a [`super::Histogram`] of them.
    const HAS_HISTOGRAM: bool = false;
    /// The log-linear form of a distribution of counts, if it has one. It lets the family skip the zeros of
    /// sparse data.
    const LOG_LINEAR: Option<LogLinear<Self>> = None;

    /// What variational Bayes needs, if the one parameter is a rate with a gamma prior.
    const RATE: Option<Rate<Self>> = None;

    /// An array with a number for each parameter.
    type Values: Copy + Default + AsRef<[f64]> + AsMut<[f64]>;
    /// The weighted sums that [`Self::maximise`] needs. The default is those of no rows.
    type Sums: Merge + Clone + Default + Send;

    /// The distribution with these parameters, which are within their ranges.
    fn new(values: Self::Values) -> Self;

    /// Says why x cannot occur in a column that has these distributions in its `states`.
    fn check<'a>(x: f64, states: impl Iterator<Item = &'a Self>) -> Result<(), String>;

    /// Sets the functions of x that the formulas need, such as its logarithm. They are computed once
    /// for a fit.
    fn features(_x: f64, _out: &mut [f64]) {}

    /// The term of ln p(x) that depends on no parameter, if [`Self::add_log_densities`] leaves it out.
    fn log_base(_x: f64) -> f64 {
        0.0
    }

    /// Adds ln p(x) to `out`, for each cell that is not missing.
    fn add_log_densities(&self, cells: &Cells, out: &mut Strip);

    /// Adds each cell that is not missing to the sums, with its weight.
    fn add(sums: &mut Self::Sums, cells: &Cells, weights: &Strip);

    /// The parameters that maximise the weighted log-likelihood plus [`Self::log_prior`], or `None` if
    /// it has no maximum. With no weight they stay as they are, and so does each that is `fixed`.
    fn maximise(
        &self,
        sums: &Self::Sums,
        fixed: &[bool],
        prior: Option<ColumnPrior>,
    ) -> Option<Self::Values>;

    /// The log density of the prior at these parameters.
    fn log_prior(&self, fixed: &[bool], prior: ColumnPrior) -> f64;

    /// The derivative of the weighted log-likelihood in each parameter, for standard errors.
    fn gradient(&self, sums: &Self::Sums) -> Self::Values;

    /// The mean and the variance, as [`crate::Moments`] defines them.
    fn moments(&self) -> (f64, f64);

    /// A random value.
    fn draw(&self, random: &mut Random) -> f64;

    /// Gives `add` the distribution as a mixture of laws, each with its weight.
    fn laws(&self, add: &mut dyn FnMut(f64, Box<dyn Law>));

    /// For a density that can collapse onto one value: the total weight of its rows, its variance, and the
    /// least variance that floating-point arithmetic can resolve. The search uses these to penalise a
    /// collapse as it would for a Gaussian.
    fn normal_approximation(&self, _sums: &Self::Sums) -> Option<[f64; 3]> {
        None
    }
}

/// A distribution of counts with ln p(x) = a + b x − ln x!.
#[derive(Debug)]
pub struct LogLinear<S: Scalar> {
    /// The largest count at which that formula is accurate.
    pub up_to: f64,
    /// Gives a and b.
    pub terms: fn(&S) -> [f64; 2],
    /// Gives the sums of some cells, from their Σw and Σw x.
    pub sums: fn(f64, f64) -> S::Sums,
}

/// A distribution whose conjugate prior is [`ColumnPrior::gamma`].
#[derive(Debug)]
pub struct Rate<S: Scalar> {
    /// Gives the Σw of some sums.
    pub weight: fn(&S::Sums) -> f64,
    /// Makes a distribution's log-densities their average over a gamma posterior, whose mean is its rate
    /// and whose b is given.
    pub average: fn(&mut S, f64),
}

/// The prior, as it bears on one column of one state.
#[derive(Clone, Copy, Debug)]
pub struct ColumnPrior<'a> {
    /// The prior for all the columns.
    pub prior: &'a Prior,
    /// The state.
    pub state: usize,
    /// The column.
    pub column: usize,
}

impl ColumnPrior<'_> {
    /// The mean, the range and so on of the column's values.
    pub fn summary(&self) -> &ColumnSummary {
        &self.prior.columns()[self.column]
    }

    /// The least variance that the data can resolve about this mean.
    pub fn variance_floor(&self, mean: f64) -> f64 {
        self.summary().variance_floor().max(ColumnSummary::arithmetic_floor(mean))
    }

    /// The log prior of a precision that is `ratio` times the largest which the variance floor allows. It
    /// is 0 for a ratio up to 1, and beyond that falls faster than the log-likelihood can rise.
    pub fn log_density_of_floor(&self, ratio: f64) -> f64 {
        log_prior_of_ratio(ratio, self.prior.observations())
    }

    /// The prior for counts is one weighted pseudo-observation. Returns its count and its weight.
    ///
    /// Their product is the pseudo-count α, which is thus added to each state's Σw x. The count is the
    /// largest in the column, so that the weight, α divided by that count, is negligible for a state of any
    /// size.
    pub fn pseudo_row(&self) -> (f64, f64) {
        let largest = self.summary().range[1].max(1.0);
        (largest, self.prior.pseudo_count() / largest)
    }

    /// The gamma prior on a rate, as the total count a in b imaginary rows. What the caller did not choose
    /// comes from the [`Self::pseudo_row`].
    pub fn gamma(&self) -> [f64; 2] {
        let (x, weight) = self.pseudo_row();
        let index = [self.state, self.prior.place(self.column)];
        let chosen =
            |name| self.prior.chosen(name).map(|array| array.at(&index)).filter(|&x| x > 0.0);
        [chosen(RateCounts).unwrap_or(weight * x), chosen(RateRows).unwrap_or(weight)]
    }
}
