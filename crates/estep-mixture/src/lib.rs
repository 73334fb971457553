#![doc = include_str!("../README.md")]

mod em;
mod mixture;
mod pass;
mod start;

pub use em::MixtureStatistics;
pub use estep_family::*;
pub use mixture::{Mixture, MixtureField};
pub use pass::MixtureData;
