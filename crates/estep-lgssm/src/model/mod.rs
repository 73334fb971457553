//! The parameters, and which of them are learned.

mod described;
pub(crate) mod equation;
mod lgssm;
pub(crate) mod noise;
mod system;
pub(crate) mod ties;
mod varying;

pub(crate) use estep_kalman::Field as LgssmField;
pub use lgssm::Lgssm;
pub use noise::Noise;
pub use system::System;
pub(crate) use system::view;
