//! Recursions in logarithms that take one row after another, with the states across the vector lanes.
//!
//! They are exact for every chain and temperature. They all read the data through a `reader`, and
//! the transitions into a row as `edges`. Filtering, smoothing and sampling share one `forward` step,
//! and Viterbi has the same step with a maximum in place of the sum.

mod edges;
mod filter;
mod forward;
mod forward_backward;
mod reader;
mod sample;
mod viterbi;

pub use filter::Filter;
pub(crate) use filter::filter_each;
pub(crate) use forward_backward::forward_backward;
pub(crate) use sample::sample_paths;
pub use viterbi::Path;
pub(crate) use viterbi::{count_best_path, viterbi};
