//! Where EM starts: subspace identification, and the shape of a default fit.

mod basis;
mod draw;
mod fit;
mod fourier;
mod matrices;
mod mode;
mod periodogram;
mod series;
mod spectrum;
mod ssid;
mod whittle;

pub use fit::Blueprint;
pub use ssid::{Identified, Ssid};
