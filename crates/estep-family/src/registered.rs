//! What a family says of itself, so that it can be chosen by name.

use crate::{Blueprint, Covariance, Described, Family, Sizes};

/// A family that can be listed in the registry, `estep_registry::FAMILIES`.
pub trait Registered: Family + Described {
    /// The data that it is for, in a few words.
    const ABOUT: &'static str;
    /// The structures that its [structured](crate::FieldSpec::structured) fields can have.
    const STRUCTURES: &'static [Covariance] = &[];

    /// A family to be fitted. The data will give the numbers of columns and inputs.
    fn blueprint(sizes: &Sizes) -> Blueprint<Self>;
}
