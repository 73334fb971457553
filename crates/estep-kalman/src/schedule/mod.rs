//! Which rows are worked on together. It depends on the data alone, and on no model.
//!
//! A *piece* is what one thread filters and smooths: some whole sequences, or one window of a long
//! sequence. The recursions go through it run by run, where a *run* is consecutive rows with the same
//! cells observed. The order of the rows does not matter when they are collapsed before the filter, or
//! when their moments are added up after the smoother. For those stages a piece is cut into *tasks* for
//! the threads, and the rows of a task are sorted into *groups* by which cells they have.

pub(crate) mod gather;
pub(crate) mod piece;
pub(crate) mod plan;
pub(crate) mod row_list;
