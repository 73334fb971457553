//! What a given model says: beliefs about the states and the rows, forecasts and samples.

mod beliefs;
mod forecast;
mod marginals;
mod online;
mod sample;
mod signal;

pub use beliefs::Beliefs;
pub use marginals::{Marginals, Predictions};
pub use online::Online;
pub use sample::Sampler;
