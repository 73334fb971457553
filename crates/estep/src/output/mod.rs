//! Results: where they go, and their forms.

mod csv;
mod file;
mod held;

pub(crate) use csv::{Csv, numbered};
pub(crate) use file::Output;
pub(crate) use held::{Held, places, union};
