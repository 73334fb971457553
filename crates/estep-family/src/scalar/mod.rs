//! Families whose columns are independent within a state, from the formulas for one number.
//!
//! Implement [`Scalar`] for the distribution of one column in one state. [`Independent`] of that type
//! is then a [`Family`](crate::Family) with described fields, fixed fields, missing cells, acceleration
//! and a canonical order. The source of [`Beta`](crate::Beta) is a short example. It uses only public
//! items, so a family that is written elsewhere runs as fast.

mod cells;
mod contract;
mod deviance;
mod family;
mod histogram;
mod independent;
mod range;
mod sparse;

pub use cells::{Cells, PackedCells};
pub use contract::{ColumnPrior, LogLinear, Rate, Scalar};
pub use deviance::{Deviance, GammaDensity};
pub use estep_logspace::kernel;
pub use estep_logspace::simd::{Lanes, Simd};
pub use histogram::Histogram;
pub use independent::Independent;
pub use range::{Range, Scale};
pub use sparse::CellSums;

pub use crate::marginal::ratio;
pub use crate::special::{argmax, log_minus_digamma, stirling_error};
pub use crate::stochastic::NO_WEIGHT;
