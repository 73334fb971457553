#![doc = include_str!("../README.md")]

mod accelerate;
pub mod check;
mod coordinates;
mod covariance;
mod diagnostic;
mod fit;
mod fitting;
mod hyperparameters;
mod model;
mod options;
mod parameters;
mod quasi_newton;
mod rows;
mod run;
mod search;
mod source;
mod start;
mod stopping;
mod survey;
pub mod tuning;
mod uncertainty;

pub use coordinates::Coordinates;
pub use covariance::{Covariance, Projection, Sharing};
pub use diagnostic::{Assessment, Diagnostic};
pub use estep_numeric::{Data, Error, Merge, Part, Result, SparseRows};
pub use fit::{Fit, Score, Stop};
pub use hyperparameters::{
    Array, ChosenCounts, Hyperparameter, Hyperparameters, PriorChoice, PriorUses,
};
pub use model::{Chart, Expectation, Model};
pub use options::{Em, Progress, Search, Settings};
pub use parameters::{
    Axis, Described, Domain, Field, FieldSpec, Group, Parameters, Position, Posterior, Role, Sizes,
    Ties,
};
pub use rows::Rows;
pub use source::{Chunks, Plan, Source, Subsample};
pub use start::{Effort, Interest, Moves, Problem, Start};
pub use survey::{ColumnSummary, InputSummary, Prior, PseudoCounts, ShapePrior, Survey};
pub use uncertainty::{ScoreProducts, StandardErrors, Withheld};

pub use {faer, rand};

/// The random number generator of starts, searches and samples.
pub type Random = rand_chacha::ChaCha8Rng;

/// A generator that gives the same numbers for the same seed on every platform.
pub fn seeded(seed: u64) -> Random {
    rand::SeedableRng::seed_from_u64(seed)
}
