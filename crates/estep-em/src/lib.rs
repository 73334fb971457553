#![doc = include_str!("../README.md")]

mod accelerate;
pub mod check;
mod climb;
mod covariance;
mod data;
mod em;
mod error;
mod fit;
#[doc(hidden)]
pub mod floor;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod linalg;
mod merge;
mod model;
#[doc(hidden)]
pub mod parallel;
mod prior;
mod search;
mod start;
mod stopping;
mod subsample;

pub use accelerate::Coordinates;
pub use covariance::Covariance;
pub use data::Data;
pub use em::{Em, Progress};
pub use error::{Error, Part, Result};
pub use fit::{Fit, Score, Stop};
pub use merge::Merge;
pub use model::{Expectation, Model};
pub use prior::{ColumnSummary, Prior, Survey};
pub use start::{Effort, Problem, Start};

pub use {faer, rand};

/// The random number generator of starts, searches and samples.
pub type Random = rand_chacha::ChaCha8Rng;

/// A generator that gives the same numbers for the same seed on every platform.
pub fn seeded(seed: u64) -> Random {
    rand::SeedableRng::seed_from_u64(seed)
}
