#![doc = include_str!("../README.md")]

// Each module imports only those above it.
pub mod season;
mod shape;
mod stationary;

mod layout;

mod model;

mod described;
mod learn;
pub mod predict;

mod sample;

pub use estep_em::{
    Chunks, Data, Described, Diagnostic, Em, Error, Expectation, Fit, Merge, Model, Prior, Random,
    Result, Rows, Score, Search, Source, StandardErrors, Stop, Withheld, faer, seeded,
};
pub use learn::StructuralStatistics;
pub use model::Structural;
pub use predict::{Components, Forecast, Online};
pub use sample::Sampler;
pub use shape::{Season, Shape, Trend};
pub use stationary::Cycle;
