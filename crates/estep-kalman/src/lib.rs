#![doc = include_str!("../README.md")]

// Each module imports only those above it.
mod chunks;
mod matrix;
mod schedule;

mod least_squares;
mod tiles;

mod model;
pub mod sparse;

mod recursion;

mod predict;
mod statistics;

pub use estep_numeric::{Data, Error, Merge, Part, Result};
pub use matrix::Matrix;
pub use model::{Field, Kalman, Noise, System, Varying};
pub use predict::{Beliefs, Marginals, Online, Predictions, Sampler};
pub use recursion::prepared::Prepared;
pub use statistics::Statistics;

/// What `estep-lgssm` needs in order to learn a model. This interface is unstable.
pub mod parts {
    pub use crate::model::reduction::Reduction;
    pub use crate::model::validate::{require_states, require_unannotated};
}
