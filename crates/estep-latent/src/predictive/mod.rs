//! Predictive distributions of single cells, for a model with discrete states: residuals, imputation and
//! forecast quantiles. All are built on [`StateLaw::marginals`].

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

/// The distribution of each column, as a mixture over the states.
struct Mixed {
    marginals: Vec<Marginal>,
    /// For each law in each marginal, its state and its weight within that state.
    sources: Vec<Vec<(usize, f64)>>,
}

impl Mixed {
    fn new(family: &dyn Emissions) -> Self {
        let marginals = family.empty_marginals();
        Self { sources: vec![Vec::new(); marginals.len()], marginals }
    }

    /// Mixes the laws that `laws_of` gives for each state, with these `weights`.
    fn set(&mut self, weights: impl IntoIterator<Item = f64>, laws_of: impl Fn(usize, &mut Laws)) {
        self.marginals.iter_mut().for_each(Marginal::clear);
        self.sources.iter_mut().for_each(Vec::clear);
        for (state, weight) in weights.into_iter().enumerate().filter(|&(_, weight)| weight > 0.0) {
            laws_of(state, &mut |column, share, law| {
                if weight * share > 0.0 {
                    self.marginals[column].add(weight * share, law);
                    self.sources[column].push((state, share));
                }
            });
        }
    }

    /// Keeps the laws, and gives the states other weights.
    fn reweight(&mut self, weights: &[f64]) {
        for (marginal, sources) in self.marginals.iter_mut().zip(&self.sources) {
            marginal.set_weights(sources.iter().map(|&(state, share)| weights[state] * share));
        }
    }
}
