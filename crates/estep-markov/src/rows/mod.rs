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

pub(crate) use filter::{RowFilter, filter_each};
pub(crate) use forward_backward::forward_backward;
pub(crate) use sample::sample_paths;
pub(crate) use viterbi::viterbi;
