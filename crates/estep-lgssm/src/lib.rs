#![doc = include_str!("../README.md")]

mod basis;
mod beliefs;
mod covariances;
mod downdate;
mod e_step;
mod em;
mod factor;
mod field;
mod filter;
mod floors;
mod forecast;
mod layout;
mod m_step;
mod model;
mod moments;
mod online;
mod panel;
mod parts;
mod prepared;
mod reduce;
mod regression;
mod roughness;
mod rows;
mod sample;
mod seams;
mod sensors;
mod series;
mod smoothed_rows;
mod smoother;
mod spectral;
mod ssid;
mod start;
mod step;
mod steps;
mod stretch;
mod system;
mod tiles;
mod validate;

pub use beliefs::Beliefs;
pub use e_step::LgssmStatistics;
pub use estep_em::{
    ColumnSummary, Coordinates, Covariance, Data, Em, Error, Expectation, Fit, Merge, Model, Part,
    Prior, Progress, Random, Result, Score, Stop, Survey, faer, rand, seeded,
};
pub use field::LgssmField;
pub use forecast::Forecast;
pub use model::Lgssm;
pub use online::Online;
pub use sample::{Sample, Sampler};
pub use ssid::{Identified, Ssid};
pub use start::Blueprint;
pub use system::{Noise, System};
