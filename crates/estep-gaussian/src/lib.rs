#![doc = include_str!("../README.md")]

mod forms;
mod gaussian;
mod scale_mixture;
mod student;

pub use estep_family::Covariance;
pub use gaussian::{Gaussian, GaussianField, GaussianStatistics};
pub use student::{Student, StudentField, StudentStatistics};

/// What the other crates of estep build on. Unlike the rest of the crate, it may change in any release.
pub mod parts {
    pub use crate::forms::{estimate, nearest};
    pub use crate::gaussian::{MEANS, ShiftedLaw, precision_of};
    pub use crate::scale_mixture::ScaleMixture;
}
