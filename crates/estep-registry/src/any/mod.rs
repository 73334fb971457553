//! A family chosen at run time. Its type is erased here and nowhere else, at the price of one
//! virtual call for a block of rows.

mod erased;
mod statistics;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

pub use erased::AnyPacked;
use erased::{Erased, Typed, forward, unchanged_methods};
use estep_family::faer::MatRef;
use estep_family::parts::Packed;
use estep_family::{
    Assessment, Block, ColumnType, Coordinates, Cost, Data, Described, Family, Holds, Moments,
    Parameters, Prior, PriorUses, Random, Result, StateLaw, Strip,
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

/// A family of any type, as a trait object. Clones share the parameters, so cloning is cheap.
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

#[deny(clippy::missing_trait_methods)]
impl Family for AnyFamily {
    type Statistics = AnyStatistics;
    type Packed = AnyPacked;

    unchanged_methods!(forward);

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

    fn gradient(&self, sums: &AnyStatistics, out: &mut Vec<f64>) {
        self.0.gradient(sums, out);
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
