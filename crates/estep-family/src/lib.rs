#![doc = include_str!("../README.md")]

mod block;
mod blueprint;
pub mod check;
mod column;
mod counts;
pub mod families;
mod family;
mod indicators;
mod lags;
mod marginal;
mod mixture_of;
mod optimism;
mod order;
mod packed;
mod product;
mod registered;
pub mod scalar;
mod softmax;
mod space;
mod sparse_counts;
mod special;
mod stochastic;
mod within;

pub use block::Block;
pub use blueprint::{Blueprint, Holds};
pub use column::ColumnType;
pub use estep_em::{
    Assessment, Axis, Chunks, ColumnSummary, Coordinates, Covariance, Data, Described, Diagnostic,
    Domain, Em, Error, Expectation, Field, FieldSpec, Fit, Group, Hyperparameter, Hyperparameters,
    Merge, Model, Parameters, Part, Prior, PriorChoice, PriorUses, Progress, Random, Result, Rows,
    Score, Search, Sizes, Source, SparseRows, StandardErrors, Stop, Survey, Withheld, faer, rand,
    seeded,
};
pub use estep_logspace::strip::{BLOCK, Strip};
pub use families::*;
pub use family::{Autoregression, Cost, Family, Moments, StateLaw, unconditional};
pub use marginal::{Law, Laws, LentLaws, Marginal, Tail, normal_quantile};
pub use mixture_of::{MixtureOf, MixtureOfField, MixtureOfStatistics};
pub use packed::log_densities;
pub use product::Product;
pub use registered::Registered;

/// The parts from which other families and models with discrete states are built, as those of
/// `estep-gaussian` and `estep-mixture` are. A model selects rows in a
/// [`Workspace`](parts::Workspace), has [`Packed`](parts::Packed) data give their log-densities, turns
/// those into weights, and has them accumulated.
///
/// Unlike the rest of the crate, they may change in any release.
pub mod parts {
    pub use crate::block::{Derived, Packed, Workspace};
    pub use crate::blueprint::require_room;
    pub use crate::counts::{LARGEST, check_count, log_saturated};
    pub use crate::family::is_nominal;
    pub use crate::lags::{Past, conditioned};
    pub use crate::marginal::{Count, Mean, Point, StudentT};
    pub use crate::optimism::{ColumnFit, Residual, assess_columns};
    pub use crate::order::canonical_order;
    pub use crate::packed::require_input_columns;
    pub use crate::product::ProductPacked;
    pub use crate::softmax::softmax;
    pub use crate::space::{BLUR, K_MEANS_E_STEPS, Member, SLACK, Space};
    pub use crate::special::lanes;
    pub use crate::stochastic::{NO_WEIGHT, Stochastic};
    pub use crate::within::require_within;
}
