#![doc = include_str!("../README.md")]

mod error;
mod schema;
mod table;

pub use error::{Error, Place};
pub use schema::Schema;
pub use table::{Cells, MAX_COLUMNS, MAX_SYMBOLS, Options, Row, Rows, Separator, Table};
