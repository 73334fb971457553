//! A family chosen at run time. Its type is erased here and nowhere else, at the price of one
//! virtual call for a block of rows.

mod erased;
mod statistics;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

pub use erased::AnyPacked;
use erased::{Erased, Typed};
use estep_family::faer::MatRef;
use estep_family::parts::Packed;
use estep_family::{
    Assessment, Autoregression, Block, ColumnType, Coordinates, Cost, Data, Described, Family,
    Holds, Laws, Moments, Parameters, Prior, Random, Result, Strip,
};
pub use statistics::{AnyStatistics, Portable};
#[cfg(feature = "serde")]
pub(crate) use statistics::{Decode, decode};

/// A family that [`AnyFamily`] can hold. Every type with these bounds is one.
pub trait Erasable:
    Family<Statistics: Portable, Packed: 'static> + Described + Debug + 'static
{
}

impl<F: Family<Statistics: Portable, Packed: 'static> + Described + Debug + 'static> Erasable
    for F
{
}

/// Any family, behind one type. Cloning it copies no parameter.
#[derive(Clone, Debug)]
pub struct AnyFamily(Arc<dyn Erased>);

impl AnyFamily {
    /// Forgets the type of a family.
    pub fn new<F: Erasable>(family: F) -> Self {
        Self(Arc::new(Typed(family)))
    }

    pub(crate) fn listed(&self) -> Parameters {
        self.0.to_parameters()
    }

    /// The family, if it is of this type.
    pub fn downcast<F: Erasable>(&self) -> Option<&F> {
        (&*self.0 as &dyn Any).downcast_ref::<Typed<F>>().map(|typed| &typed.0)
    }
}

impl<F: Erasable> Holds<F> for AnyFamily {
    fn hold(family: F) -> Self {
        Self::new(family)
    }
}

impl Family for AnyFamily {
    type Statistics = AnyStatistics;
    type Packed = AnyPacked;

    fn states(&self) -> usize {
        self.0.states()
    }

    fn columns(&self) -> usize {
        self.0.columns()
    }

    fn input_columns(&self) -> usize {
        self.0.input_columns()
    }

    fn component_count(&self) -> usize {
        self.0.component_count()
    }

    fn lags(&self) -> usize {
        self.0.lags()
    }

    fn autoregression(&self, state: usize, inputs: &[f64]) -> Vec<Autoregression> {
        self.0.autoregression(state, inputs)
    }

    fn column_type(&self, column: usize) -> ColumnType {
        self.0.column_type(column)
    }

    fn symbols(&self, column: usize) -> Option<usize> {
        self.0.symbols(column)
    }

    fn parameters(&self) -> usize {
        self.0.parameters()
    }

    fn pack(&self, data: Data<'_>, packed: &mut AnyPacked) -> Result<()> {
        self.0.pack(data, packed)
    }

    fn log_densities(&self, block: &mut Block<AnyPacked>, out: &mut [Strip]) {
        self.0.log_densities(block, out);
    }

    fn zero(&self) -> AnyStatistics {
        self.0.zero()
    }

    fn accumulate(
        &self,
        block: &mut Block<AnyPacked>,
        weights: &[Strip],
        sums: &mut AnyStatistics,
    ) {
        self.0.accumulate(block, weights, sums);
    }

    fn update(&self, statistics: &AnyStatistics, prior: Option<&Prior>) -> Result<Self> {
        self.0.update(statistics, prior)
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        self.0.sample(state, None, random, row);
    }

    fn sample_given(&self, state: usize, inputs: &[f64], random: &mut Random, row: &mut [f64]) {
        self.0.sample(state, Some(inputs), random, row);
    }

    fn moments(&self, state: usize) -> Moments {
        self.0.moments(state, None)
    }

    fn moments_given(&self, state: usize, inputs: &[f64]) -> Moments {
        self.0.moments(state, Some(inputs))
    }

    fn marginals(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws) {
        self.0.marginals(state, inputs, row, add);
    }

    fn imputations(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws) {
        self.0.imputations(state, inputs, row, add);
    }

    fn gradient(&self, sums: &AnyStatistics, out: &mut Vec<f64>) {
        self.0.gradient(sums, out);
    }

    fn redraw(&self, state: usize, inputs: &[f64], random: &mut Random, row: &mut [f64]) {
        self.0.redraw(state, inputs, random, row);
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        self.0.log_prior(prior)
    }

    fn coordinates(&self, out: &mut Coordinates) {
        self.0.coordinates(out);
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        self.0.with_coordinates(values)
    }

    fn assess(&self, statistics: &AnyStatistics, prior: &Prior) -> Assessment {
        self.0.assess(statistics, prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        self.0.reordered(order)
    }

    fn cost(&self) -> Cost {
        self.0.cost()
    }

    fn assigned(
        &self,
        data: Data<'_>,
        packed: &Packed<AnyPacked>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<Self> {
        self.0.assigned(data, packed.family(), weights, prior, random)
    }
}
