//! The numbers in starts and moves that were chosen by experiment. In brackets is a kind of problem
//! on which the benchmark `estep-recovery` misses more, or works longer, without that one.

/// The consecutive rows of a sequence that a subsample keeps together (`regimes`).
pub(crate) const WINDOW: usize = 32;
/// A fit is settled if removing any state loses this many times what its best split may gain (`tight`).
pub(crate) const MARGIN: f64 = 2.0;
/// The largest share of a state's rows that one move leaves unassigned (`tight`).
pub(crate) const FREED: f64 = 0.4;
/// The M-steps with which the gain of a split is estimated (`digits`).
pub(crate) const SPLIT_UPDATES: usize = 3;
/// Rows with a lower responsibility than this are left out of a state's estimates (`many`).
pub(crate) const MEMBER: f64 = 0.01;
