//! The numbers in starts and moves that were chosen by experiment. The name in parentheses after a constant
//! is a kind of problem on which the benchmark `estep-recovery` misses the best optimum more often, or
//! takes longer, without it.

/// The consecutive rows of a sequence that a subsample keeps together (`regimes`).
pub(crate) const WINDOW: usize = 32;
/// A fit is settled, and gets fewer moves, if the cheapest removal of a state loses this many times what
/// the best split of any state may gain (`tight`).
pub(crate) const MARGIN: f64 = 2.0;
/// The largest share of a state's rows that one move leaves unassigned (`tight`).
pub(crate) const FREED: f64 = 0.4;
/// The M-steps with which the gain of a split is estimated (`digits`).
pub(crate) const SPLIT_UPDATES: usize = 3;
/// Rows with a lower responsibility than this are left out of a state's estimates (`many`).
pub(crate) const MEMBER: f64 = 0.01;
