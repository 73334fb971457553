//! Columns of times: how they are written, and the steps between them.
//!
//! The cells of a column become [`Times`] once the whole column has shown its `spelling`. The gaps
//! between them then give the [`Step`], which says where each row lies and what time comes next.

mod cells;
mod digits;
mod infer;
mod moment;
mod parse;
mod spelling;
mod step;
mod times;

pub use cells::TimeCells;
pub(crate) use infer::infer_step;
pub use moment::Moment;
pub use parse::Hints;
pub use step::{Pace, Step};
pub use times::Times;
