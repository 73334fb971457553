#![doc = include_str!("../README.md")]

// Each module imports only those above it.
mod fitted;
pub mod season;
mod stationary;
mod transform;

mod shape;

mod layout;

mod model;

mod described;
mod row_filter;

mod forecast;
pub mod predict;

mod learn;
mod online;
mod sample;

pub use estep_em::{
    Chunks, Data, Described, Diagnostic, Em, Error, Expectation, Fit, Merge, Model, Prior, Random,
    Result, Rows, Score, Search, Source, StandardErrors, Stop, Withheld, faer, seeded,
};
pub use forecast::Forecast;
pub use learn::StructuralStatistics;
pub use model::Structural;
pub use online::Online;
pub use predict::Components;
pub use sample::Sampler;
pub use shape::{Season, Shape, Trend};
pub use stationary::Cycle;
pub use transform::Transform;
