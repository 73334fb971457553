//! Data tables. Bytes become `lines`, and lines a `record` of cells. The `head` of a file shows its
//! `layout`, from which `columns` are chosen; `rows` parses them, and `build` makes the [`Table`].

mod alphabet;
mod build;
mod columns;
mod contents;
mod decimal;
mod escape;
mod footer;
mod future;
mod head;
mod header;
mod layout;
mod levels;
mod lines;
mod names;
mod notes;
mod number;
mod numbered;
mod options;
mod origin;
mod panel;
mod plan;
mod record;
mod rows;
mod symbols;
mod words;

pub use alphabet::MAX_SYMBOLS;
pub use contents::Table;
pub use escape::escaped;
pub use future::FutureTable;
pub(crate) use lines::open;
pub use options::{Cells, Options, Separator};
pub use panel::PanelTable;
pub use record::MAX_COLUMNS;
pub use rows::{Row, Rows};
