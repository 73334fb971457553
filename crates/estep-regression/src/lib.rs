#![doc = include_str!("../README.md")]

mod derivatives;
mod fields;
mod glm;
mod linear;
mod logits;
mod newton;
mod predictors;
mod redundant;

pub use glm::{Glm, Response};
pub use linear::{Linear, LinearNoise};
pub use logits::Logits;

/// What mixtures and HMMs build on. Unlike the rest of the crate, it may change in any release.
pub mod parts {
    pub use crate::logits::{LogitBlock, LogitStatistics};
    pub use crate::redundant::redundant_inputs;
}
