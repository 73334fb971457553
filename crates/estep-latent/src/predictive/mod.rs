//! What a model with discrete states expects of each cell. All of it is built on
//! [`StateLaw::marginals`].

mod ahead;
mod paths;
mod posterior;
mod scores;

pub use ahead::forecast_quantiles;
pub use posterior::{StateMarginals, fill, state_marginals};
pub use scores::{RowScores, score_rows};

use estep_family::{ColumnType, Data, Family, Laws, Marginal, StateLaw};

/// What is needed here of a [`Family`], as an object, so that the loops are compiled once.
trait Emissions: Sync {
    fn states(&self) -> usize;
    /// The type of each column, and its number of symbols or 0.
    fn columns(&self) -> Vec<(ColumnType, usize)>;
    fn input_columns(&self) -> usize;
    fn lags(&self) -> usize;
    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_>;
}

struct Of<'a, F>(&'a F);

impl<F: Family> Emissions for Of<'_, F> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn columns(&self) -> Vec<(ColumnType, usize)> {
        let column = |j| (self.0.column_type(j), self.0.symbols(j).unwrap_or(0));
        (0..self.0.columns()).map(column).collect()
    }

    fn input_columns(&self) -> usize {
        self.0.input_columns()
    }

    fn lags(&self) -> usize {
        self.0.lags()
    }

    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        self.0.law(state, inputs)
    }
}

impl dyn Emissions + '_ {
    /// A marginal with no parts for each column.
    fn empty_marginals(&self) -> Vec<Marginal> {
        self.columns().into_iter().map(|column| Marginal::new(column.0)).collect()
    }

    /// A row's inputs, and then the rows of `values` before it, the latest first.
    fn regressors(&self, data: Data<'_>, values: &[f64], row: usize) -> Vec<f64> {
        let earlier = values[..row * data.columns()].rchunks(data.columns()).take(self.lags());
        data.input(row)[..self.input_columns()].iter().chain(earlier.flatten()).copied().collect()
    }
}

/// Makes `marginals` the mixture, with these `weights`, of the laws that `give` has for each state.
fn mix(
    marginals: &mut [Marginal],
    weights: impl IntoIterator<Item = f64>,
    give: impl Fn(usize, &mut Laws),
) {
    marginals.iter_mut().for_each(Marginal::clear);
    for (state, weight) in weights.into_iter().enumerate().filter(|own| own.1 > 0.0) {
        give(state, &mut |column, share, law| marginals[column].add(weight * share, law));
    }
}
