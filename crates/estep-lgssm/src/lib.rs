#![doc = include_str!("../README.md")]

// Each module imports only those above it.
mod model;

mod learn;
pub mod predict;

pub mod start;

pub use estep_em::{
    Chunks, Covariance, Data, Diagnostic, Em, Error, Expectation, Fit, Merge, Model, Part,
    Position, Prior, Progress, Random, Result, Rows, Score, Search, Source, StandardErrors, Stop,
    Withheld, faer, rand, seeded,
};
pub use estep_kalman::{self as kalman, Field as LgssmField, Statistics as LgssmStatistics};
pub use model::{Lgssm, Noise, System};
pub use predict::{Beliefs, Forecast, Online, Sample, Sampler};
pub use start::Ssid;
