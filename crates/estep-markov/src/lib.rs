#![doc = include_str!("../README.md")]

mod block;
mod chain;
mod evidence;
mod inference;
mod posterior;
mod probabilities;
mod rows;
mod segments;
mod sequences;
mod softmax;
mod table;
mod transitions;

pub use block::Block;
pub use chain::Chain;
pub use estep_logspace::strip::{BLOCK, Strip};
pub use estep_numeric::{Error, Merge, Result};
pub use evidence::Evidence;
pub use posterior::{Expectation, Posterior};
pub use probabilities::Probabilities;
pub use rows::{Filter, Path};
pub use sequences::Sequences;
pub use table::Table;
pub use transitions::Transitions;
