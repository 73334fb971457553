#![doc = include_str!("../README.md")]

mod any;
mod by_name;
mod entry;

pub use any::{AnyFamily, AnyPacked, AnyStatistics, Erasable, Portable};
pub use entry::{Entry, FAMILIES};

/// Groups of columns that are independent given the state, each with any family.
pub type Product = estep_family::Product<AnyFamily>;

/// Every family and regression, as the crates of the models export them.
pub mod families {
    pub use estep_family::families::*;
    pub use estep_gaussian::{
        Covariance, Gaussian, GaussianField, GaussianStatistics, Student, StudentField,
        StudentStatistics,
    };
    pub use estep_regression::{Glm, Linear, LinearNoise, Logits, Response};

    pub use crate::{AnyFamily, FAMILIES, Product};
}
