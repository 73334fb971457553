//! Results: where they go, and their forms.

mod csv;
mod file;
mod text;

pub(crate) use csv::{Csv, numbered};
pub(crate) use file::Output;
pub(crate) use text::{aligned, counted, printable, rounded};
