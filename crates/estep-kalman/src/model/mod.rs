//! The parameters, their checks, and the forms in which inference takes them.

mod field;
pub(crate) mod gaps;
mod kalman;
pub(crate) mod reduction;
mod system;
pub(crate) mod terms;
pub(crate) mod validate;

pub use field::Field;
pub use kalman::Kalman;
pub(crate) use kalman::move_to;
pub use system::{Noise, System, Varying};
