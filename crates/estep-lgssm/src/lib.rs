#![doc = include_str!("../README.md")]

mod basis;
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
mod states;
mod step;
mod steps;
mod stretch;
mod system;
mod tiles;
mod validate;

pub use e_step::LgssmStatistics;
pub use estep_em::{
    Coordinates, Covariance, Data, Em, Error, Expectation, Fit, Merge, Model, Part, Prior,
    Progress, Random, Result, Score, Survey, faer, rand, seeded,
};
pub use field::LgssmField;
pub use forecast::Forecast;
pub use model::Lgssm;
pub use online::Online;
pub use prepared::LgssmData;
pub use sample::{Sample, Sampler};
pub use ssid::{Identified, Ssid};
pub use start::Blueprint;
pub use states::States;
pub use system::{Noise, System};

fn require_finite(value: f64, what: &str) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::Overflow(what.into())) }
}
