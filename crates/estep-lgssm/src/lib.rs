#![doc = include_str!("../README.md")]

// Each module imports only those above it.
mod tiles;

pub mod diffuse;

mod schedule;

mod model;

mod kalman;

mod learn;
mod predict;

mod start;

pub use estep_em::{
    Assessment, Chunks, ColumnSummary, Coordinates, Covariance, Data, Diagnostic, Em, Error,
    Expectation, Fit, Merge, Model, Part, Position, Prior, Progress, Random, Result, Rows, Score,
    Search, Source, StandardErrors, Stop, Survey, Withheld, faer, rand, seeded,
};
pub use learn::LgssmStatistics;
pub use model::{Lgssm, LgssmField, Noise, System};
pub use predict::{Beliefs, Forecast, Online, Predictions, Sample, Sampler, Signal};
pub use start::{Blueprint, Identified, Ssid};
