//! What a given model says: beliefs about the states and the rows, forecasts and samples.

mod beliefs;
mod forecast;
mod online;
mod predictions;
mod sample;
mod signal;

pub use beliefs::Beliefs;
pub use forecast::Forecast;
pub use online::Online;
pub use predictions::Predictions;
pub use sample::{Sample, Sampler};
pub use signal::Signal;
