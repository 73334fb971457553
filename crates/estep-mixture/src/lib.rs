#![doc = include_str!("../README.md")]

mod checks;
mod described;
mod em;
mod identification;
mod mixture;
mod pass;
mod start;

pub use em::MixtureStatistics;
pub use estep_family::{
    Assessment, Autoregression, Axis, BLOCK, Block, Blueprint, Chunks, ColumnSummary, ColumnType,
    Coordinates, Cost, Data, Described, Diagnostic, Domain, Em, Error, Expectation, Family, Field,
    FieldSpec, Fit, Law, Laws, Marginal, Merge, MixtureOf, MixtureOfField, MixtureOfStatistics,
    Model, Moments, Parameters, Part, Prior, Progress, Random, Result, Rows, Score, Search, Sizes,
    Source, StandardErrors, StateLaw, Stop, Strip, Survey, Tail, Withheld, faer, log_densities,
    rand, seeded,
};
pub use estep_latent::{Forecast, RowScores, Sample, Sampler, StateMarginals};
pub use estep_registry::families::*;
pub use mixture::{Mixture, MixtureField};
