#![doc = include_str!("../README.md")]

mod best_path;
mod block;
mod chain;
mod duration;
mod evidence;
mod inference;
mod online;
mod posterior;
mod probabilities;
mod rows;
mod segments;
mod sequences;
mod softmax;
mod spells;
mod table;
mod transitions;

pub use block::Block;
pub use chain::Chain;
pub use duration::Duration;
pub use estep_logspace::strip::{BLOCK, Strip};
pub use estep_numeric::{Error, Merge, Result};
pub use evidence::Evidence;
pub use online::Filter;
pub use posterior::{Expectation, Filtered, Path, Posterior, SpellCounts};
pub use probabilities::Probabilities;
pub use sequences::Sequences;
pub use table::Table;
pub use transitions::Transitions;
