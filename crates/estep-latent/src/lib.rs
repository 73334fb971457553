#![doc = include_str!("../README.md")]

mod forecast;
mod lags;
mod linkage;
mod phases;
mod predictive;
mod sample;
mod search;
mod tuning;

pub use forecast::{Forecast, Origin, forecast};
pub use lags::{left_out, observations, rows_after_gaps, window};
pub use linkage::Linkage;
pub use predictive::{
    RowScores, StateMarginals, fill, forecast_quantiles, score_rows, state_marginals,
};
pub use sample::{Sample, Sampler};
pub use search::{Assigner, Seeding, effort, interest, shares_of};
