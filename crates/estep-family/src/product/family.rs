//! [`Product`] as a [`Family`].

use super::{Factor, Product, copy_columns, in_whole, with_values};
use crate::block::{Cells, Packed};
use crate::faer::MatRef;
use crate::{
    Assessment, Autoregression, Block, ColumnType, Coordinates, Cost, Data, Described, Diagnostic,
    Family, Laws, LentLaws, Moments, Prior, PriorUses, Random, Result, StateLaw, Strip,
};

/// The packed data of a [`Product`].
#[derive(Debug, Default)]
pub struct ProductPacked<P>(Vec<GroupData<P>>);

/// The columns of one group.
#[derive(Debug, Default)]
struct GroupData<P> {
    values: Vec<f64>,
    packed: Packed<P>,
}

impl<F: Family + Described> Product<F> {
    /// Fills a row from the values that `fill` gives each group.
    fn scatter(&self, row: &mut [f64], mut fill: impl FnMut(usize, &mut [f64])) {
        let mut values = vec![0.0; row.len()];
        for (index, factor) in self.factors.iter().enumerate() {
            fill(index, &mut values[..factor.columns.len()]);
            factor.columns.iter().zip(&values).for_each(|(&column, &value)| row[column] = value);
        }
    }

    /// The moments of the groups, in the order of the columns.
    fn interleave(&self, groups: impl Iterator<Item = Moments>) -> Moments {
        let mut pairs = vec![Vec::new(); self.columns()];
        for (factor, Moments { means, variances }) in self.factors.iter().zip(groups) {
            let mut entries = means.into_iter().zip(variances);
            for (place, &column) in factor.columns.iter().enumerate() {
                let count = factor.family.symbols(place).unwrap_or(1);
                pairs[column].extend(entries.by_ref().take(count));
            }
        }
        let (means, variances) = pairs.into_iter().flatten().unzip();
        Moments { means, variances }
    }

    /// Shows `visit` the rows of the block as each group's family sees them.
    fn for_each_block(
        &self,
        block: &mut Block<ProductPacked<F::Packed>>,
        mut visit: impl FnMut(usize, &mut Block<F::Packed>),
    ) {
        let workspaces = block.workspace.groups(self.factors.len());
        for (index, (copy, workspace)) in block.packed.0.iter().zip(workspaces).enumerate() {
            let Factor { columns, family } = &self.factors[index];
            let cells = Cells {
                values: &copy.values,
                sparse: None,
                columns: columns.len(),
                input_columns: family.input_columns(),
                ..block.data
            };
            visit(index, &mut copy.packed.block(cells, workspace));
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl<F: Family + Described> Family for Product<F> {
    type Statistics = Vec<F::Statistics>;
    type Packed = ProductPacked<F::Packed>;

    fn states(&self) -> usize {
        self.factors[0].family.states()
    }

    fn columns(&self) -> usize {
        self.places.len()
    }

    fn input_columns(&self) -> usize {
        self.factors.iter().map(|factor| factor.family.input_columns()).max().unwrap_or(0)
    }

    fn reads_sparse(&self) -> bool {
        false
    }

    fn component_count(&self) -> usize {
        1
    }

    fn lags(&self) -> usize {
        0
    }

    fn column_type(&self, column: usize) -> ColumnType {
        let (factor, place) = self.places[column];
        self.factors[factor].family.column_type(place)
    }

    fn symbols(&self, column: usize) -> Option<usize> {
        let (factor, place) = self.places[column];
        self.factors[factor].family.symbols(place)
    }

    fn parameters(&self) -> usize {
        self.factors.iter().map(|factor| factor.family.parameters()).sum()
    }

    fn pack(&self, data: Data<'_>, packed: &mut Self::Packed) -> Result<()> {
        packed.0.resize_with(self.factors.len(), GroupData::default);
        for (Factor { columns, family }, copy) in self.factors.iter().zip(&mut packed.0) {
            copy_columns(data, columns, &mut copy.values);
            let group_data = with_values(data, &copy.values, family.input_columns() > 0)?;
            copy.packed.refill(family, group_data).map_err(|error| in_whole(error, columns))?;
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<Self::Packed>, out: &mut [Strip]) {
        out.fill(Strip::default());
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            let terms = Strip::reuse(strips, out.len());
            self.for_each_block(block, |index, group| {
                self.factors[index].family.log_densities(group, terms);
                for (total, term) in out.iter_mut().zip(terms.iter_mut()) {
                    group.workspace.clear_blank_rows(term);
                    total.iter_mut().zip(&term[..group.len()]).for_each(|(sum, term)| *sum += term);
                }
            });
        });
    }

    fn zero(&self) -> Self::Statistics {
        self.factors.iter().map(|factor| factor.family.zero()).collect()
    }

    fn accumulate(
        &self,
        block: &mut Block<Self::Packed>,
        weights: &[Strip],
        statistics: &mut Self::Statistics,
    ) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            self.for_each_block(block, |index, group| {
                let (family, statistics) = (&self.factors[index].family, &mut statistics[index]);
                if group.workspace.blank().is_empty() {
                    return family.accumulate(group, weights, statistics);
                }
                // A row that is blank in this group has no weight here.
                let kept = Strip::reuse(strips, weights.len());
                kept.clone_from_slice(weights);
                kept.iter_mut().for_each(|strip| group.workspace.clear_blank_rows(strip));
                family.accumulate(group, kept, statistics);
            });
        });
    }

    fn update(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self> {
        self.map(|index, factor| {
            let prior = prior.map(|prior| factor.prior(prior));
            factor.family.update(&statistics[index], prior.as_ref())
        })
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.scatter(row, |index, cells| self.factors[index].family.sample(state, random, cells));
    }

    fn moments(&self, state: usize) -> Moments {
        self.interleave(self.factors.iter().map(|factor| factor.family.moments(state)))
    }

    fn law(&self, state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        let laws =
            self.factors.iter().map(|factor| factor.family.law(state, factor.inputs(inputs)));
        Box::new(State { product: self, laws: laws.collect() })
    }

    fn gradient(&self, sums: &Self::Statistics, out: &mut Vec<f64>) {
        self.factors.iter().zip(sums).for_each(|(factor, sums)| factor.family.gradient(sums, out));
    }

    fn prior_uses(&self, uses: &mut PriorUses) {
        self.factors.iter().for_each(|factor| factor.family.prior_uses(uses));
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.factors.iter().map(|factor| factor.family.log_prior(&factor.prior(prior))).sum()
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.factors.iter().for_each(|factor| factor.family.coordinates(out));
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        self.map(|_, factor| factor.family.with_coordinates(values))
    }

    fn assess(&self, statistics: &Self::Statistics, prior: &Prior) -> Assessment {
        let mut all = Assessment::default();
        for (factor, statistics) in self.factors.iter().zip(statistics) {
            let group = factor.family.assess(statistics, &factor.prior(prior));
            all.optimism.resize(self.states(), 0.0);
            all.optimism.iter_mut().zip(group.optimism).for_each(|(sum, term)| *sum += term);
            all.spike_credit += group.spike_credit;
            all.uneven_credit += group.uneven_credit;
            let first_column = factor.columns[0];
            all.shapes.extend(
                group
                    .shapes
                    .into_iter()
                    .map(|shape| estep_em::ShapePrior { first_column, ..shape }),
            );
            for mut found in group.diagnostics {
                let columns = match &mut found {
                    Diagnostic::Collapsed { columns, .. } => &mut columns[..],
                    Diagnostic::Separated { column, .. } => column.as_mut_slice(),
                    _ => &mut [],
                };
                columns.iter_mut().for_each(|column| *column = factor.columns[*column]);
                all.diagnostics.push(found);
            }
        }
        all
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        self.map(|_, factor| factor.family.reordered(order).ok_or(())).ok()
    }

    fn cost(&self) -> Cost {
        self.factors.iter().fold(Cost::new(0.0, 0.0), |sum, factor| {
            let cost = factor.family.cost();
            Cost {
                per_row: sum.per_row + cost.per_row + 0.5 * self.states() as f64,
                per_gap: sum.per_gap + cost.per_gap,
                per_update: sum.per_update + cost.per_update,
            }
        })
    }

    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<Self::Packed>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<Self> {
        self.map(|index, factor| {
            let copy = &packed.family.0[index];
            let group_data = with_values(data, &copy.values, factor.family.input_columns() > 0)?;
            factor.family.assigned(group_data, &copy.packed, weights, &factor.prior(prior), random)
        })
    }
}

struct State<'a, F> {
    product: &'a Product<F>,
    /// The distribution of each group of columns.
    laws: Vec<Box<dyn StateLaw + 'a>>,
}

impl<F> State<'_, F> {
    /// One group's cells of a row, or none if the row is empty.
    fn cells(&self, group: usize, row: &[f64]) -> Vec<f64> {
        self.product.factors[group].columns.iter().filter_map(|&j| row.get(j)).copied().collect()
    }

    /// Each group's distribution and cells, with the places of its columns in the whole row.
    fn groups(&self, row: &[f64]) -> impl Iterator<Item = (&dyn StateLaw, Vec<f64>, &[usize])> {
        let groups = self.product.factors.iter().zip(&self.laws).enumerate();
        groups.map(|(group, (factor, law))| (&**law, self.cells(group, row), &factor.columns[..]))
    }
}

#[deny(clippy::missing_trait_methods)]
impl<F: Family + Described> StateLaw for State<'_, F> {
    fn draw(&self, observed: &[f64], random: &mut Random, row: &mut [f64]) {
        self.product.scatter(row, |group, cells| {
            self.laws[group].draw(&self.cells(group, observed), random, cells);
        });
    }

    fn moments(&self) -> Moments {
        self.product.interleave(self.laws.iter().map(|law| law.moments()))
    }

    fn marginals(&self, row: &[f64], add: &mut Laws) {
        for (law, cells, columns) in self.groups(row) {
            law.marginals(&cells, &mut |place, weight, law| add(columns[place], weight, law));
        }
    }

    fn imputations(&self, row: &[f64], add: &mut LentLaws) {
        for (law, cells, columns) in self.groups(row) {
            law.imputations(&cells, &mut |place, weight, law| add(columns[place], weight, law));
        }
    }

    fn autoregression(&self) -> Vec<Autoregression> {
        Vec::new()
    }
}
