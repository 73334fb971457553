#![doc = include_str!("../README.md")]

mod axis;
mod document;
mod figure;
mod frame;
mod grid;
mod mark;
#[cfg(feature = "markdown")]
mod markdown;
mod plot;
mod style;
mod table;
mod text;
mod thin;

pub use document::Document;
pub use figure::{Figure, Panel};
pub use grid::{Matrix, Pixels};
#[cfg(feature = "markdown")]
pub use markdown::Error;
pub use plot::Plot;
pub use style::Style;
pub use table::Table;

/// An x and a y.
type Point = [f64; 2];
