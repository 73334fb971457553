//! What a mixture or an HMM needs from the distributions of its states.

use crate::block::Packed;
use crate::column::ColumnType;
use crate::faer::{Mat, MatRef};
use crate::{
    Assessment, Block, Coordinates, Data, Laws, LentLaws, Merge, Prior, PriorUses, Random, Result,
    Strip,
};

/// The emission distributions of all K states at once.
///
/// A mixture and an HMM differ only in how they turn densities into weights, so a family works in
/// both. The provided methods are optional: they add a prior, acceleration, residuals and a
/// canonical order.
///
/// A family that wraps another must pass on every method. `#[deny(clippy::missing_trait_methods)]` on
/// its implementation makes a forgotten one an error.
pub trait Family: Clone + Send + Sync {
    /// The weighted sums that [`Self::update`] needs.
    type Statistics: Merge + Send;
    /// A form of the data that [`Self::pack`] computes once per fit, or `()`.
    type Packed: Default + Send + Sync;

    /// What the columns hold. If they differ, implement [`Self::column_type`] instead.
    const COLUMN_TYPE: ColumnType = ColumnType::Real;

    /// The number of states, K.
    fn states(&self) -> usize;

    /// The number of values in a row, D.
    fn columns(&self) -> usize;

    /// The number of free parameters.
    fn parameters(&self) -> usize;

    /// Sets `out[k][i]` to ln p(row i | state k), leaving out the missing cells.
    fn log_densities(&self, block: &mut Block<Self::Packed>, out: &mut [Strip]);

    /// The statistics of no rows.
    fn zero(&self) -> Self::Statistics;

    /// Adds each row i to the statistics of each state k, with weight `weights[k][i]`.
    /// A row with every cell missing has weight 0, and its density is ignored.
    fn accumulate(
        &self,
        block: &mut Block<Self::Packed>,
        weights: &[Strip],
        statistics: &mut Self::Statistics,
    );

    /// The M-step. A state with no weight keeps its parameters.
    fn update(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self>;

    /// Fills `row` with a draw from one state. A family with inputs sets them to typical values, such as
    /// their means.
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]);

    /// The moments of one state's emission distribution. A family with inputs sets them to typical values.
    fn moments(&self, state: usize) -> Moments;

    /// What one column holds.
    fn column_type(&self, _column: usize) -> ColumnType {
        Self::COLUMN_TYPE
    }

    /// The number of symbols that a column has, if it is of [`ColumnType::Symbol`].
    fn symbols(&self, _column: usize) -> Option<usize> {
        None
    }

    /// The number of [`Block::inputs`] in a row, U, on which its distribution depends.
    fn input_columns(&self) -> usize {
        0
    }

    /// The number of components that each state is a mixture of, M.
    fn component_count(&self) -> usize {
        1
    }

    /// The number of earlier rows of its sequence, P, on which a row's distribution depends.
    fn lags(&self) -> usize {
        0
    }

    /// The distribution of a row in one state, given the row's inputs. With lags, the P rows before
    /// follow the inputs, the latest first.
    ///
    /// The default draws by [`Self::sample`] and has [`Self::moments`], but no marginals.
    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, |_| ())
    }

    /// Whether the family can work directly on the [stored](Data::stored) cells of sparse data. Any other
    /// family is given a dense copy.
    fn reads_sparse(&self) -> bool {
        false
    }

    /// Refuses values that the family cannot emit, and overwrites `packed`.
    fn pack(&self, _data: Data<'_>, _packed: &mut Self::Packed) -> Result<()> {
        Ok(())
    }

    /// See [`estep_em::Model::log_prior`].
    fn log_prior(&self, _prior: &Prior) -> f64 {
        0.0
    }

    /// See [`estep_em::Model::prior_uses`].
    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.has_no_posterior("this family");
    }

    /// See [`estep_em::Model::gradient`].
    fn gradient(&self, _statistics: &Self::Statistics, _out: &mut Vec<f64>) {}

    /// See [`estep_em::Model::coordinates`].
    fn coordinates(&self, _out: &mut Coordinates) {}

    /// See [`estep_em::Model::with_coordinates`].
    fn with_coordinates(&self, _values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.clone())
    }

    /// See [`estep_em::Model::assess`].
    fn assess(&self, _statistics: &Self::Statistics, _prior: &Prior) -> Assessment {
        Assessment::default()
    }

    /// The family whose state k is state `order[k]` of this one, if it can be reordered.
    fn reordered(&self, _order: &[usize]) -> Option<Self> {
        None
    }

    /// What the family costs, from which the search plans its budget.
    fn cost(&self) -> Cost {
        Cost::new(20.0 * (self.states() * self.columns()) as f64, 20.0 * self.parameters() as f64)
    }

    /// Initial parameters for EM, fitted to the rows with the rows × K `weights` as responsibilities. The
    /// default is an M-step, which suits a family whose M-step does not depend on its old parameters.
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<Self::Packed>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        _random: &mut Random,
    ) -> Result<Self> {
        // The first M-step imputes missing cells from the placeholder parameters of `self`, and it takes a
        // few more to remove their influence.
        let rounds = if data.has_missing() { 3 } else { 1 };
        packed.refit(self.clone(), data, weights, prior, rounds)
    }
}

/// The distribution of a row in one state, for given inputs: see [`Family::law`].
pub trait StateLaw: Sync {
    /// Fills `row` with a draw. If it is to replace an `observed` row, it keeps whatever the density is
    /// conditional on, such as a total. Otherwise `observed` is empty.
    fn draw(&self, observed: &[f64], random: &mut Random, row: &mut [f64]);

    /// The mean and the variance of each column.
    fn moments(&self) -> Moments;

    /// Passes the marginal distribution of each column to `add`, as one [`crate::Law`] or as the weighted
    /// components of a mixture. A categorical column has a point mass for each code. If nothing is passed,
    /// fitted values, residuals and quantiles are NaN.
    ///
    /// Only the marginals of counts may depend on the `row`, as a multinomial's do through the row's total.
    /// In a forecast, `row` is all NaN.
    fn marginals(&self, row: &[f64], add: &mut Laws);

    /// Passes to `add` distributions whose means are the conditional means of the row's missing cells,
    /// given its observed cells. The default suits columns that are independent within a state.
    fn imputations(&self, row: &[f64], add: &mut LentLaws) {
        self.marginals(row, &mut |column, weight, law| add(column, weight, &*law));
    }

    /// The autoregression of the row on earlier rows, with one entry for each of the state's mixture
    /// components. `Family::law` must have been called with the inputs alone, without the earlier rows.
    fn autoregression(&self) -> Vec<Autoregression> {
        Vec::new()
    }
}

/// xₜ = `constant` + `coefficients` · (xₜ₋₁, xₜ₋₂, ..) + noise, in one component of a state.
#[derive(Clone, Debug)]
pub struct Autoregression {
    /// The share of the component in its state.
    pub weight: f64,
    /// The mean of each column if the rows before are 0.
    pub constant: Vec<f64>,
    /// D × P·D
    pub coefficients: Mat<f64>,
    /// The scale matrix of the noise, which is Student's t.
    pub scale: Mat<f64>,
    /// The degrees of freedom ν of the noise, which are infinite for normal noise.
    pub degrees_of_freedom: f64,
    /// A sample begins as if each of the P rows before it had these values.
    pub level: Vec<f64>,
}

impl Autoregression {
    /// The factor ν/(ν − 2) by which the covariance of the noise exceeds its scale, if it is finite.
    pub fn inflation(&self) -> Option<f64> {
        (self.degrees_of_freedom > 2.0).then(|| (1.0 - 2.0 / self.degrees_of_freedom).recip())
    }
}

/// The [`Family::law`] of a family that takes no inputs and has independent columns. `marginals` gives
/// its argument the [`StateLaw::marginals`].
pub fn unconditional<'a>(
    family: &'a impl Family,
    state: usize,
    marginals: impl Fn(&mut Laws) + Sync + 'a,
) -> Box<dyn StateLaw + 'a> {
    struct Unconditional<'a, F, M>(&'a F, usize, M);

    impl<F: Family, M: Fn(&mut Laws) + Sync> StateLaw for Unconditional<'_, F, M> {
        fn draw(&self, _observed: &[f64], random: &mut Random, row: &mut [f64]) {
            self.0.sample(self.1, random, row);
        }

        fn moments(&self) -> Moments {
            self.0.moments(self.1)
        }

        fn marginals(&self, _row: &[f64], add: &mut Laws) {
            self.2(add);
        }
    }
    Box::new(Unconditional(family, state, marginals))
}

/// Whether every column of a family [is nominal](ColumnType::is_nominal).
pub fn is_nominal(family: &impl Family) -> bool {
    (0..family.columns()).all(|column| family.column_type(column).is_nominal())
}

/// Rough numbers of CPU cycles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// For one row of an E-step.
    pub per_row: f64,
    /// The further cycles for a row with some cells missing.
    pub per_gap: f64,
    /// For the rest of an update.
    pub per_update: f64,
}

impl Cost {
    /// A cost to which missing cells add nothing.
    pub fn new(per_row: f64, per_update: f64) -> Self {
        Self { per_row, per_gap: 0.0, per_update }
    }
}

/// The mean and variance of each column. A categorical column has an entry for the indicator of each of its
/// symbols, so those means are probabilities. For an angle, the mean is the mean direction μ and the
/// variance is `2 E[1 − cos(x − μ)]`, the mean squared chord from μ to x on the unit circle.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// E\[x\]
    pub means: Vec<f64>,
    /// E\[(x − E\[x\])²\]
    pub variances: Vec<f64>,
}

impl Moments {
    /// The type of the column behind each entry of a family's moments.
    pub fn types(family: &impl Family) -> Vec<ColumnType> {
        let entries =
            |j| std::iter::repeat_n(family.column_type(j), family.symbols(j).unwrap_or(1));
        (0..family.columns()).flat_map(entries).collect()
    }

    /// The moments of a mixture of `parts`, which include the spread between their means.
    pub fn of_mixture(types: &[ColumnType], weights: &[f64], parts: &[Self]) -> Self {
        let entry = |j: usize| {
            let kind = types.get(j).copied().unwrap_or(ColumnType::Real);
            Self::entry_of_mixture(j, kind, weights, parts)
        };
        let entries = parts.first().map_or(0, |part| part.means.len());
        let (means, variances) = (0..entries).map(entry).unzip();
        Self { means, variances }
    }

    /// Entry `j` of the means and of the variances of [`Self::of_mixture`], for a column of this type.
    pub fn entry_of_mixture(
        j: usize,
        kind: ColumnType,
        weights: &[f64],
        parts: &[Self],
    ) -> (f64, f64) {
        /// The weighted mean of `value`. A part with weight 0 adds nothing, even if its variance is
        /// infinite.
        #[inline(always)]
        fn average(weights: &[f64], parts: &[Moments], value: impl Fn(&Moments) -> f64) -> f64 {
            let possible = (0..parts.len()).filter(|&k| weights[k] > 0.0);
            possible.fold(0.0, |sum, k| sum + weights[k] * value(&parts[k]))
        }
        if kind != ColumnType::Angle {
            let mean = average(weights, parts, |part| part.means[j]);
            let variance = |part: &Self| part.variances[j] + (part.means[j] - mean).powi(2);
            return (mean, average(weights, parts, variance));
        }
        // The mean resultant length of a part, E[cos(x − μ)].
        let length = |part: &Self| 1.0 - 0.5 * part.variances[j];
        let along = |axis: fn(f64) -> f64| {
            average(weights, parts, |part| length(part) * axis(part.means[j]))
        };
        let mean = f64::atan2(along(f64::sin), along(f64::cos));
        let chord = |part: &Self| 2.0 * (0.5 * (part.means[j] - mean)).sin();
        (
            mean,
            average(weights, parts, |part| part.variances[j] + length(part) * chord(part).powi(2)),
        )
    }

    /// The moments of Bernoulli columns with these probabilities of a 1.
    pub fn of_indicators(probabilities: Vec<f64>) -> Self {
        Self {
            variances: probabilities.iter().map(|p| p * (1.0 - p)).collect(),
            means: probabilities,
        }
    }
}
