//! Which rows are worked on together. It depends on the data alone, and on no model.
//!
//! The recursions take a *piece* at a time, run by run: a *run* is consecutive rows that are treated
//! alike. Before and after them order does not matter, so a piece is cut into *tasks* for the
//! threads, and the rows of a task are sorted into *groups* by which cells they have.

pub(crate) mod gather;
pub(crate) mod piece;
pub(crate) mod plan;
pub(crate) mod row_list;
