//! The statistics of any family.

use std::any::Any;
use std::fmt::Debug;

#[cfg(feature = "serde")]
pub(crate) use bytes::{Decode, decode};

use estep_family::Merge;

use super::Erasable;

const SAME_FAMILY: &str = "the statistics were taken under this kind of family";

/// Statistics that [`AnyStatistics`] can hold. Under the `serde` feature they must also serialise.
/// Every type with these bounds is one.
pub trait Portable: Merge + Clone + Debug + Send + Sync + bytes::Serial + 'static {}

impl<S: Merge + Clone + Debug + Send + Sync + bytes::Serial + 'static> Portable for S {}

/// The statistics of an [`super::AnyFamily`].
#[derive(Debug)]
pub struct AnyStatistics {
    /// The name of the family, by which they are read back.
    family: &'static str,
    sums: Box<dyn Sums>,
}

trait Sums: Any + Debug + Send + Sync {
    fn add(&mut self, other: Box<dyn Sums>);
    fn copy(&self) -> Box<dyn Sums>;
    #[cfg(feature = "serde")]
    fn encode(&self) -> postcard::Result<Vec<u8>>;
}

impl<S: Portable> Sums for S {
    fn add(&mut self, other: Box<dyn Sums>) {
        self.merge(*(other as Box<dyn Any>).downcast().expect(SAME_FAMILY));
    }

    fn copy(&self) -> Box<dyn Sums> {
        Box::new(self.clone())
    }

    #[cfg(feature = "serde")]
    fn encode(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_allocvec(self)
    }
}

impl AnyStatistics {
    pub(super) fn new<F: Erasable>(statistics: F::Statistics) -> Self {
        Self { family: F::NAME, sums: Box::new(statistics) }
    }

    pub(super) fn typed<S: 'static>(&self) -> &S {
        (&*self.sums as &dyn Any).downcast_ref().expect(SAME_FAMILY)
    }

    pub(super) fn typed_mut<S: 'static>(&mut self) -> &mut S {
        (&mut *self.sums as &mut dyn Any).downcast_mut().expect(SAME_FAMILY)
    }
}

impl Clone for AnyStatistics {
    fn clone(&self) -> Self {
        Self { family: self.family, sums: self.sums.copy() }
    }
}

impl Merge for AnyStatistics {
    fn merge(&mut self, other: Self) {
        self.sums.add(other.sums);
    }
}

#[cfg(not(feature = "serde"))]
mod bytes {
    pub trait Serial {}

    impl<S> Serial for S {}
}

#[cfg(feature = "serde")]
mod bytes {
    use serde::de::DeserializeOwned;
    use serde::{Serialize, Serializer, ser};

    use super::{AnyStatistics, Erasable};

    pub trait Serial: Serialize + DeserializeOwned {}

    impl<S: Serialize + DeserializeOwned> Serial for S {}

    pub(crate) type Decode = fn(&[u8]) -> postcard::Result<AnyStatistics>;

    pub(crate) fn decode<F: Erasable>(bytes: &[u8]) -> postcard::Result<AnyStatistics> {
        postcard::from_bytes(bytes).map(AnyStatistics::new::<F>)
    }

    impl Serialize for AnyStatistics {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            (self.family, self.sums.encode().map_err(ser::Error::custom)?).serialize(serializer)
        }
    }
}
