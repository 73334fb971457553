#![doc = include_str!("../README.md")]

mod checks;
mod described;
mod em;
mod forecast;
mod identification;
mod mixture;
mod online;
mod pass;
mod start;
mod subjects;

pub use described::is_by_subject;
pub use em::MixtureStatistics;
/// All else that a family of your own may need, and the types in a model's list of fields.
pub use estep_family as family;
pub use estep_family::{
    Block, Blueprint, Chunks, Data, Described, Diagnostic, Em, Error, Expectation, Family, Fit,
    Hyperparameter, Hyperparameters, Marginal, Merge, MixtureOf, MixtureOfField, Model, Moments,
    Part, Prior, PriorChoice, Progress, Random, Result, Rows, Score, Search, Source, SparseRows,
    StandardErrors, Stop, Strip, Survey, Withheld, faer, log_densities, rand, seeded,
};
pub use estep_latent::{Forecast, RowScores, Sample, Sampler, StateMarginals};
pub use estep_registry::families::*;
pub use mixture::{Mixture, MixtureField};
pub use online::Online;
