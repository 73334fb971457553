#![doc = include_str!("../README.md")]

mod arrange;
mod bootstrap;
mod by_group;
pub mod cells;
mod chart;
mod credible;
mod dataset;
mod digest;
mod em;
mod file;
mod kind;
mod limits;
mod model;
mod predict;
#[cfg(feature = "serde")]
pub mod remote;
mod sandwich;
mod schema;
mod selection;
mod spec;
mod start;
mod statistics;
mod summary;
pub mod text;
pub mod time;

pub use arrange::{Ahead, Arranged, Feed, Future, NO_ROW, Needs, Order, Records, WeightTotals};
pub use bootstrap::{Bootstrap, Intervals, RatioTest, RatioTests};
pub use by_group::{
    By, ByGroup, GroupModel, GroupRows, Outcome, Panel, PanelFuture, Split, about_groups,
};
pub use dataset::Dataset;
pub use em::Prepared;
pub use estep_em::{
    Array, Axis, Chunks, Covariance, Data, Described, Diagnostic, Domain, Em, Error, Expectation,
    Field, FieldSpec, Fit, Group, Hyperparameter, Hyperparameters, Merge, Model, Parameters, Part,
    Posterior, Prior, PriorChoice, Progress, Random, Result, Rows, Score, ScoreProducts, Search,
    Sizes, Source, SparseRows, StandardErrors, Stop, Survey, Withheld, faer, seeded,
};
pub use estep_family::{ColumnType, Marginal, normal_quantile};
pub use estep_latent::{RowScores, StateMarginals};
pub use estep_registry::{AnyFamily, Entry, FAMILIES};
pub use file::{AtomicFile, FileError, FitRecord, ModelFile, Saved, load, save};
pub use kind::{Emission, Kind};
pub use limits::is_mostly_distinct;
pub use model::AnyModel;
pub use predict::{
    Belief, Beliefs, Forecast, Given, Online, Sampler, Signal, Stream, central, row_after_row,
};
pub use schema::{Positions, Schema};
pub use selection::{Candidate, Selection};
pub use spec::Spec;
pub use statistics::Statistics;
pub use summary::{
    Classes, Grid, Margin, Summary, TableFit, cheap_standard_errors, score_facts, score_table,
};
pub use {estep_family, estep_hmm, estep_lgssm, estep_mixture, estep_structural};
