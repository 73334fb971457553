//! Independent columns of symbols.

use crate::Hyperparameter::SymbolCounts;
use crate::blueprint::require_room;
use crate::faer::{Mat, MatRef};
use crate::indicators::{IndicatorTable, Indicators};
use crate::marginal::Point;
use crate::stochastic::Stochastic;
use crate::{
    Axis, Block, Blueprint, ColumnType, Coordinates, Cost, Data, Described, Domain, Error, Family,
    FieldSpec, Merge, Moments, Parameters, Prior, PriorUses, Random, Registered, Result, Sizes,
    StateLaw, Strip, unconditional,
};

const PROBABILITIES: FieldSpec = FieldSpec::new(
    "probabilities",
    &[Axis::State, Axis::Symbol],
    Domain::Simplex,
    "The probability of each symbol in each state.",
);

/// p(x | k) = Πⱼ pⱼ\[k\]\[xⱼ\], where the symbols of each column are coded 0, 1, 2, …
#[derive(Clone, Debug)]
pub struct Categorical {
    columns: Vec<Stochastic>,
    /// Symbol m of column j is indicator `offsets[j] + m`.
    offsets: Vec<usize>,
    logs: IndicatorTable,
}

/// The statistics of [`Categorical`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CategoricalStatistics {
    counts: IndicatorTable,
}

impl Merge for CategoricalStatistics {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
    }
}

/// A field of [`Categorical`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CategoricalField {
    /// The probabilities of all columns.
    Probabilities,
}

impl Categorical {
    /// From one K × symbols matrix of probabilities per column. Zeros stay zero in a fit.
    pub fn new(probabilities: Vec<Mat<f64>>) -> Result<Self> {
        let Some(states) = probabilities.first().map(Mat::nrows) else {
            return Err(Error::parameter("probabilities", "there are no columns"));
        };
        if probabilities.iter().any(|column| column.nrows() != states) {
            return Err(Error::parameter(
                "probabilities",
                "the columns differ in their number of states",
            ));
        }
        let columns =
            probabilities.iter().map(|column| Stochastic::new("probabilities", column.as_ref()));
        Ok(Self::from_columns(columns.collect::<Result<_>>()?))
    }

    /// A family with this many states, to be fitted. Each column has the symbols up to its largest.
    pub fn start(states: usize) -> Blueprint<Self> {
        Self::blueprint(&Sizes::new(states, 0))
    }

    /// The same family, with a field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, CategoricalField::Probabilities: CategoricalField) -> Self {
        self.map(|_, column| column.clone().fixed_if(true))
    }

    /// The K × symbols probabilities of one column.
    pub fn probabilities(&self, column: usize) -> MatRef<'_, f64> {
        self.columns[column].matrix()
    }

    fn from_columns(columns: Vec<Stochastic>) -> Self {
        let mut offsets = vec![0];
        for (index, column) in columns.iter().enumerate() {
            offsets.push(offsets[index] + column.matrix().ncols());
        }
        let mut logs = IndicatorTable::zeros(offsets[columns.len()], columns[0].matrix().nrows());
        for (column, bounds) in columns.iter().zip(offsets.windows(2)) {
            for (state, row) in column.logs().chunks(bounds[1] - bounds[0]).enumerate() {
                (bounds[0]..)
                    .zip(row)
                    .for_each(|(indicator, &log)| logs.set(indicator, state, log));
            }
        }
        Self { columns, offsets, logs }
    }

    /// Changes each column, given with the offset of its indicators.
    fn map(&self, mut change: impl FnMut(usize, &Stochastic) -> Stochastic) -> Self {
        Self::from_columns(
            self.offsets
                .iter()
                .zip(&self.columns)
                .map(|(&offset, column)| change(offset, column))
                .collect(),
        )
    }
}

impl Described for Categorical {
    const NAME: &'static str = "categorical";
    const FIELDS: &'static [FieldSpec] = &[PROBABILITIES];

    fn to_parameters(&self) -> Parameters {
        let tables = self.columns.iter().enumerate();
        let fields = tables.map(|(column, table)| table.to_field(PROBABILITIES).of_column(column));
        Parameters::of_family(Self::NAME, fields.collect())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let fixed = parameters.field(&PROBABILITIES)?.fixed;
        let tables = parameters.each(&PROBABILITIES).collect::<Result<Vec<_>>>()?;
        let family = Self::new(tables.iter().map(|table| table.to_matrix()).collect())?;
        let columns = family.columns.into_iter().zip(tables);
        Ok(Self::from_columns(
            columns.map(|(column, table)| column.held_like(table).fixed_if(fixed)).collect(),
        ))
    }
}

impl Registered for Categorical {
    const ABOUT: &'static str = "symbols, such as words or the answers in a survey";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        let known = sizes.symbols.clone();
        Blueprint::new(sizes.states, move |states, data| {
            let count = |column: usize| match known.get(column) {
                Some(&count) if count > 0 => count as f64,
                _ => (0..data.rows()).map(|row| data.row(row)[column]).fold(0.0, f64::max) + 1.0,
            };
            let symbols: Vec<f64> = (0..data.columns()).map(count).collect();
            require_room(states, symbols.iter().sum())?;
            Ok(Self::from_columns(
                symbols.iter().map(|&count| Stochastic::uniform(states, count as usize)).collect(),
            ))
        })
    }
}

impl Family for Categorical {
    type Statistics = CategoricalStatistics;
    type Packed = Indicators;
    const COLUMN_TYPE: ColumnType = ColumnType::Symbol;

    fn states(&self) -> usize {
        self.columns[0].matrix().nrows()
    }

    fn columns(&self) -> usize {
        self.columns.len()
    }

    fn symbols(&self, column: usize) -> Option<usize> {
        Some(self.offsets[column + 1] - self.offsets[column])
    }

    fn parameters(&self) -> usize {
        self.columns.iter().map(Stochastic::parameters).sum()
    }

    fn pack(&self, data: Data<'_>, packed: &mut Indicators) -> Result<()> {
        packed.refill(data, |row, on| {
            for (column, &x) in data.row(row).iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                let (code, symbols) = (x as u32, self.offsets[column + 1] - self.offsets[column]);
                if f64::from(code) != x || code as usize >= symbols {
                    let reason = format!("{x} is not a symbol: the codes are 0 to {}", symbols - 1);
                    return Err(Error::cell(row, column, reason));
                }
                on.push(self.offsets[column] as u32 + code);
            }
            Ok(())
        })
    }

    fn log_densities(&self, block: &mut Block<Indicators>, out: &mut [Strip]) {
        block.look_up(&self.logs, out);
    }

    fn zero(&self) -> CategoricalStatistics {
        CategoricalStatistics {
            counts: IndicatorTable::zeros(self.offsets[self.columns()], self.states()),
        }
    }

    fn accumulate(
        &self,
        block: &mut Block<Indicators>,
        weights: &[Strip],
        statistics: &mut CategoricalStatistics,
    ) {
        block.count(weights, &mut statistics.counts);
    }

    fn update(&self, statistics: &CategoricalStatistics, prior: Option<&Prior>) -> Result<Self> {
        let prior = prior.map(|prior| prior.pseudo_counts(SymbolCounts));
        Ok(self.map(|offset, column| {
            column.update(|state, symbol| statistics.counts.get(offset + symbol, state), prior)
        }))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, column) in row.iter_mut().zip(&self.columns) {
            *value = column.sample(state, random) as f64;
        }
    }

    fn moments(&self, state: usize) -> Moments {
        Moments::of_indicators(
            self.columns.iter().flat_map(|column| column.row(state)).copied().collect(),
        )
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, table) in self.columns.iter().enumerate() {
                for (code, &probability) in table.row(state).iter().enumerate() {
                    add(column, probability, Box::new(Point(code as f64)));
                }
            }
        })
    }

    fn gradient(&self, sums: &CategoricalStatistics, out: &mut Vec<f64>) {
        for (column, offset) in self.columns.iter().zip(&self.offsets) {
            column.gradient(|state, symbol| sums.counts.get(offset + symbol, state), out);
        }
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        for column in &self.columns {
            uses.add_table(SymbolCounts, &[self.states(), column.matrix().ncols()]);
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let prior = prior.pseudo_counts(SymbolCounts);
        self.columns.iter().map(|column| column.log_prior(prior)).sum()
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.columns.iter().for_each(|column| column.coordinates(out));
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.map(|_, column| column.with_coordinates(values)))
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        Some(self.map(|_, column| column.rearranged(|state, symbol| (order[state], symbol))))
    }

    fn cost(&self) -> Cost {
        let (states, columns) = (self.states() as f64, self.columns() as f64);
        Cost::new(
            10.0 + columns * (3.0 + states / 4.0) + 3.0 * states,
            25.0 * states * self.offsets[self.columns()] as f64 + 500.0 * columns,
        )
    }
}
