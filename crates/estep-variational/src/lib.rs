#![doc = include_str!("../README.md")]

pub mod dirichlet;
pub mod gamma;
mod normal_wishart;
mod sticks;

pub use normal_wishart::{Precision, mean_divergence, mean_offset};
pub use sticks::Sticks;
