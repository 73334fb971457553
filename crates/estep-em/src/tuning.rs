//! The numbers in the search that were chosen by experiment. They may change in any release.
//!
//! In brackets are kinds of problem on which `cargo run --release -p estep-recovery` misses more, or
//! works longer, without that one.

/// The most runs in a row that may gain nothing. One move mends many states at once, so hundreds of
/// states need no more (`crowd`).
pub const MOST_PATIENCE: usize = 40;
/// A trial ends when it has this share of a gain that matters left to gain.
pub const PRECISION: f64 = 0.1;
/// Two trials have reached the same optimum if they end within this many times that of each other.
pub const SAME_OPTIMUM: f64 = 4.0;
/// The number of distinct optima that are kept.
pub const LEADERS: usize = 4;
/// The cycles that a thorough search may spend on runs that gain nothing (`digits`).
pub const BUDGET: f64 = 3e9;

/// The pseudo-count that trial runs add to each entry of a table of probabilities (`documents`).
pub const TRIAL_PSEUDO_COUNT: f64 = 0.5;
/// The updates between two checks for a state that needs a [`crate::ShapePrior`].
pub const THIN_STATE_INTERVAL: usize = 16;

/// The least number of rows in a subsample. It also has two rows for each parameter (`many`).
pub const SAMPLE_ROWS: usize = 4096;
/// And this many for each state, or the search would fit its noise (`crowd`).
pub const STATE_ROWS: usize = 256;
/// The consecutive rows that a subsample keeps together for a model with a long memory (`cycle`).
pub const SERIES_WINDOW: usize = 1 << 14;

/// The updates of EM after which a model that has a chart goes on by quasi-Newton steps (`system`).
pub const UPDATES_BEFORE_CHART: usize = 40;

/// The least stopping tolerance of trial runs, in nats per observation (`overlapping`).
pub const TRIAL_TOLERANCE: f64 = 1e-5;
/// The most updates in a trial run (`overlapping`).
pub const TRIAL_UPDATES: usize = 150;
/// The runs that are made side by side.
pub const BATCH: usize = 2;
