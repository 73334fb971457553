#![doc = include_str!("../README.md")]

mod chain;
mod checks;
mod context;
pub mod durations;
mod em;
mod evidence;
mod hmm;
mod inference;
mod online;
mod simpler;
mod start;
mod transitions;

pub use chain::Chain;
pub use em::HmmStatistics;
/// All else that a family of your own may need, and the types in a model's list of fields.
pub use estep_family as family;
pub use estep_family::{
    Block, Blueprint, Chunks, Data, Described, Diagnostic, Em, Error, Expectation, Family, Fit,
    Hyperparameter, Hyperparameters, Marginal, Merge, MixtureOf, MixtureOfField, Model, Moments,
    Part, Prior, PriorChoice, Progress, Random, Result, Rows, Score, Search, Source, SparseRows,
    StandardErrors, Stop, Strip, Survey, Withheld, faer, log_densities, rand, seeded,
};
pub use estep_latent::{Forecast, RowScores, Sample, Sampler, StateMarginals};
/// Inference on log-densities, which [`Hmm::infer`] gives access to.
pub use estep_markov as markov;
pub use estep_registry::families::*;
pub use hmm::{Hmm, HmmField};
pub use online::Online;
