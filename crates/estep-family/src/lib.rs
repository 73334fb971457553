#![doc = include_str!("../README.md")]

mod any;
mod block;
mod blueprint;
pub mod check;
pub mod families;
mod family;
mod forecast;
mod indicators;
mod lags;
mod linkage;
mod marginal;
mod mixture_of;
mod order;
mod packed;
mod predictive;
mod product;
mod registry;
mod regression;
mod sample;
mod search;
mod softmax;
mod special;
mod stochastic;

pub use any::{AnyFamily, AnyStatistics, Erasable, Portable};
pub use block::Block;
pub use blueprint::Blueprint;
pub use estep_em::{
    Assessment, Axis, Chunks, ColumnSummary, Coordinates, Data, Described, Diagnostic, Domain, Em,
    Error, Expectation, Field, FieldSpec, Fit, Group, Merge, Model, Parameters, Part, Prior,
    Progress, Random, Result, Rows, Score, Search, Sizes, Source, StandardErrors, Stop, Survey,
    Withheld, faer, rand, seeded,
};
pub use estep_logspace::strip::{BLOCK, Strip};
pub use families::*;
pub use family::{ColumnType, Cost, Family, Moments};
pub use forecast::Forecast;
pub use lags::Autoregression;
pub use marginal::{Law, Laws, Marginal, Tail, normal_quantile};
pub use mixture_of::{MixtureOf, MixtureOfField, MixtureOfStatistics};
pub use packed::log_densities;
pub use predictive::{RowScores, StateMarginals};
pub use product::Product;
pub use registry::{Entry, Registered};
pub use regression::{Glm, Linear, LinearNoise, Logits, Response};
pub use sample::{Sample, Sampler};

/// The parts from which a model with discrete states is built, as `estep-mixture` and `estep-hmm`
/// are. A model selects rows in a [`Workspace`](parts::Workspace), has [`Packed`](parts::Packed)
/// data give their log-densities, turns those into weights, and has them accumulated.
///
/// Unlike the rest of the crate, they may change in any release.
pub mod parts {
    pub use crate::any::AnyPacked;
    pub use crate::block::Workspace;
    pub use crate::forecast::forecast;
    pub use crate::lags::{Past, conditioned, left_out, observations, rows_after_gaps, window};
    pub use crate::linkage::Linkage;
    pub use crate::order::canonical_order;
    pub use crate::packed::{Packed, require_input_columns};
    pub use crate::predictive::{fill, forecast_quantiles, score_rows, state_marginals};
    pub use crate::product::ProductPacked;
    pub use crate::regression::{LogitBlock, LogitStatistics, redundant_inputs};
    pub use crate::search::{Assigner, Seeding, effort, interest, shares_of};
    pub use crate::softmax::softmax;
    pub use crate::stochastic::Stochastic;
}
