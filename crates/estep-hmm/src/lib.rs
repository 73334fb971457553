#![doc = include_str!("../README.md")]

mod chain;
mod checks;
mod context;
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
pub use estep_family::{
    Assessment, Autoregression, Axis, BLOCK, Block, Blueprint, Chunks, ColumnSummary, ColumnType,
    Coordinates, Cost, Data, Described, Diagnostic, Domain, Em, Error, Expectation, Family, Field,
    FieldSpec, Fit, Law, Laws, Marginal, Merge, MixtureOf, MixtureOfField, MixtureOfStatistics,
    Model, Moments, Parameters, Part, Prior, Progress, Random, Result, Rows, Score, Search, Sizes,
    Source, StandardErrors, StateLaw, Stop, Strip, Survey, Tail, Withheld, faer, log_densities,
    rand, seeded,
};
pub use estep_latent::{Forecast, RowScores, Sample, Sampler, StateMarginals};
pub use estep_markov as markov;
pub use estep_registry::families::*;
pub use hmm::{Hmm, HmmField};
pub use online::Online;
