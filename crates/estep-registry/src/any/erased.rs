//! [`estep_family::Family`] as a trait object.

use std::any::Any;
use std::fmt::Debug;

use estep_family::faer::MatRef;
use estep_family::parts::Packed;
use estep_family::{
    Assessment, Autoregression, Block, ColumnType, Coordinates, Cost, Data, Laws, Moments,
    Parameters, Prior, Random, Result, Strip,
};

use super::{AnyFamily, AnyStatistics, Erasable};

/// The packed data of an [`AnyFamily`].
#[derive(Debug, Default)]
pub struct AnyPacked(Option<Box<dyn Any + Send + Sync>>);

impl AnyPacked {
    fn typed<P: 'static>(&self) -> &Packed<P> {
        let typed = self.0.as_ref().and_then(|packed| packed.downcast_ref());
        typed.expect("the data were packed for this kind of family")
    }
}

fn typed<'a, P: Default + 'static>(block: &'a mut Block<AnyPacked>) -> Block<'a, P> {
    block.with_packed(block.packed().typed().family())
}

pub(super) trait Erased: Any + Debug + Send + Sync {
    fn to_parameters(&self) -> Parameters;
    fn states(&self) -> usize;
    fn columns(&self) -> usize;
    fn input_columns(&self) -> usize;
    fn component_count(&self) -> usize;
    fn lags(&self) -> usize;
    fn autoregression(&self, state: usize, inputs: &[f64]) -> Vec<Autoregression>;
    fn column_type(&self, column: usize) -> ColumnType;
    fn symbols(&self, column: usize) -> Option<usize>;
    fn parameters(&self) -> usize;
    fn pack(&self, data: Data<'_>, packed: &mut AnyPacked) -> Result<()>;
    fn log_densities(&self, block: &mut Block<AnyPacked>, out: &mut [Strip]);
    fn zero(&self) -> AnyStatistics;
    fn accumulate(&self, block: &mut Block<AnyPacked>, weights: &[Strip], sums: &mut AnyStatistics);
    fn update(&self, statistics: &AnyStatistics, prior: Option<&Prior>) -> Result<AnyFamily>;
    fn sample(&self, state: usize, inputs: Option<&[f64]>, random: &mut Random, row: &mut [f64]);
    fn moments(&self, state: usize, inputs: Option<&[f64]>) -> Moments;
    fn marginals(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws);
    fn imputations(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws);
    fn log_prior(&self, prior: &Prior) -> f64;
    fn gradient(&self, statistics: &AnyStatistics, out: &mut Vec<f64>);
    fn redraw(&self, state: usize, inputs: &[f64], random: &mut Random, row: &mut [f64]);
    fn coordinates(&self, out: &mut Coordinates);
    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<AnyFamily>;
    fn assess(&self, statistics: &AnyStatistics, prior: &Prior) -> Assessment;
    fn reordered(&self, order: &[usize]) -> Option<AnyFamily>;
    fn cost(&self) -> Cost;
    fn assigned(
        &self,
        data: Data<'_>,
        packed: &AnyPacked,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<AnyFamily>;
}

#[derive(Debug)]
pub(super) struct Typed<F>(pub(super) F);

impl<F: Erasable> Erased for Typed<F> {
    fn to_parameters(&self) -> Parameters {
        self.0.to_parameters()
    }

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
        // An online filter comes here for every row, and must not allocate.
        match packed.0.as_mut().and_then(|old| old.downcast_mut::<Packed<F::Packed>>()) {
            Some(old) => old.refill(&self.0, data)?,
            None => packed.0 = Some(Box::new(Packed::new(&self.0, data)?)),
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<AnyPacked>, out: &mut [Strip]) {
        self.0.log_densities(&mut typed(block), out);
    }

    fn zero(&self) -> AnyStatistics {
        AnyStatistics::new::<F>(self.0.zero())
    }

    fn accumulate(
        &self,
        block: &mut Block<AnyPacked>,
        weights: &[Strip],
        sums: &mut AnyStatistics,
    ) {
        self.0.accumulate(&mut typed(block), weights, sums.typed_mut());
    }

    fn update(&self, statistics: &AnyStatistics, prior: Option<&Prior>) -> Result<AnyFamily> {
        self.0.update(statistics.typed(), prior).map(AnyFamily::new)
    }

    fn sample(&self, state: usize, inputs: Option<&[f64]>, random: &mut Random, row: &mut [f64]) {
        match inputs {
            Some(inputs) => self.0.sample_given(state, inputs, random, row),
            None => self.0.sample(state, random, row),
        }
    }

    fn moments(&self, state: usize, inputs: Option<&[f64]>) -> Moments {
        inputs.map_or_else(|| self.0.moments(state), |inputs| self.0.moments_given(state, inputs))
    }

    fn marginals(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws) {
        self.0.marginals(state, inputs, row, add);
    }

    fn imputations(&self, state: usize, inputs: &[f64], row: &[f64], add: &mut Laws) {
        self.0.imputations(state, inputs, row, add);
    }

    fn gradient(&self, sums: &AnyStatistics, out: &mut Vec<f64>) {
        self.0.gradient(sums.typed(), out);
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

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<AnyFamily> {
        self.0.with_coordinates(values).map(AnyFamily::new)
    }

    fn assess(&self, statistics: &AnyStatistics, prior: &Prior) -> Assessment {
        self.0.assess(statistics.typed(), prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<AnyFamily> {
        self.0.reordered(order).map(AnyFamily::new)
    }

    fn cost(&self) -> Cost {
        self.0.cost()
    }

    fn assigned(
        &self,
        data: Data<'_>,
        packed: &AnyPacked,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        random: &mut Random,
    ) -> Result<AnyFamily> {
        self.0.assigned(data, packed.typed(), weights, prior, random).map(AnyFamily::new)
    }
}
