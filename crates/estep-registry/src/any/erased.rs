//! [`estep_family::Family`] as a trait object.

use std::any::Any;
use std::fmt::Debug;

use estep_family::faer::MatRef;
use estep_family::parts::Packed;
use estep_family::{
    Assessment, Block, ColumnType, Coordinates, Cost, Data, Moments, Parameters, Prior, PriorUses,
    Random, Result, StateLaw, Strip,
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

/// Passes to the macro `$each` the methods of a family whose signatures need no type to be erased.
macro_rules! unchanged_methods {
    ($each:ident) => {
        $each! {
            states() -> usize;
            columns() -> usize;
            parameters() -> usize;
            input_columns() -> usize;
            component_count() -> usize;
            lags() -> usize;
            reads_sparse() -> bool;
            column_type(column: usize) -> ColumnType;
            symbols(column: usize) -> Option<usize>;
            sample(state: usize, random: &mut Random, row: &mut [f64]);
            moments(state: usize) -> Moments;
            law(state: usize, inputs: &[f64]) -> Box<dyn StateLaw + '_>;
            prior_uses(uses: &mut PriorUses);
            log_prior(prior: &Prior) -> f64;
            coordinates(out: &mut Coordinates);
            cost() -> Cost;
        }
    };
}

macro_rules! declare {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        $(fn $name(&self, $($argument: $type),*) $(-> $output)?;)*
    };
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        $(fn $name(&self, $($argument: $type),*) $(-> $output)? { self.0.$name($($argument),*) })*
    };
}

pub(super) use {forward, unchanged_methods};

pub(super) trait Erased: Any + Debug + Send + Sync {
    unchanged_methods!(declare);
    fn to_parameters(&self) -> Parameters;
    fn pack(&self, data: Data<'_>, packed: &mut AnyPacked) -> Result<()>;
    fn log_densities(&self, block: &mut Block<AnyPacked>, out: &mut [Strip]);
    fn zero(&self) -> AnyStatistics;
    fn accumulate(&self, block: &mut Block<AnyPacked>, weights: &[Strip], sums: &mut AnyStatistics);
    fn update(&self, statistics: &AnyStatistics, prior: Option<&Prior>) -> Result<AnyFamily>;
    fn gradient(&self, statistics: &AnyStatistics, out: &mut Vec<f64>);
    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<AnyFamily>;
    fn assess(&self, statistics: &AnyStatistics, prior: &Prior) -> Assessment;
    fn reordered(&self, order: &[usize]) -> Option<AnyFamily>;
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
    unchanged_methods!(forward);

    fn to_parameters(&self) -> Parameters {
        self.0.to_parameters()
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

    fn gradient(&self, sums: &AnyStatistics, out: &mut Vec<f64>) {
        self.0.gradient(sums.typed(), out);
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
