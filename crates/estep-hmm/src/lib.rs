#![doc = include_str!("../README.md")]

mod belief;
mod chain;
mod em;
mod evidence;
mod filter;
mod hmm;
mod online;
mod start;
mod sweep;
mod viterbi;

pub use chain::Chain;
pub use em::{HmmData, HmmStatistics};
pub use estep_family::*;
pub use hmm::{Hmm, HmmField};
pub use online::{Forecast, Online};
