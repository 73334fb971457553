#![doc = include_str!("../README.md")]

#[cfg(feature = "faer")]
pub mod axes;
mod data;
mod error;
pub mod factor;
#[cfg(feature = "faer")]
pub mod floor;
pub mod limits;
#[cfg(feature = "faer")]
pub mod linalg;
mod merge;
pub mod moments;
pub mod parallel;
#[cfg(feature = "faer")]
pub mod regression;
pub mod slices;
mod sparse;
pub mod special;
pub mod strips;

pub use data::Data;
pub use error::{Error, Part, Result};
pub use merge::Merge;
pub use sparse::SparseRows;
