//! The numbers in the search that were chosen by experiment. They may change in any release.
//!
//! The name in parentheses after a constant is a kind of problem on which the benchmark
//! `cargo run --release -p estep-recovery` misses the best optimum more often, or takes longer, without it.

/// The upper limit on the search's patience: the number of consecutive runs without a gain after which it
/// ends. One move can repair many states at once, so even hundreds of states need no more (`crowd`).
pub(crate) const MOST_PATIENCE: usize = 40;
/// A trial run stops when its estimated remaining gain is below this fraction of the least gain that the
/// search counts as an improvement.
pub(crate) const PRECISION: f64 = 0.1;
/// Two trials have reached the same optimum if their scores differ by at most this many times their
/// stopping tolerance.
pub(crate) const SAME_OPTIMUM: f64 = 4.0;
/// The number of distinct optima that are kept.
pub(crate) const LEADERS: usize = 4;
/// The estimated CPU cycles that a thorough search may spend on runs that gain nothing (`digits`).
pub(crate) const BUDGET: f64 = 3e9;

/// The pseudo-count that trial runs add to each entry of a table of probabilities (`documents`).
pub(crate) const TRIAL_PSEUDO_COUNT: f64 = 0.5;
/// The updates between two checks for a state that needs a [`crate::ShapePrior`].
pub(crate) const THIN_STATE_INTERVAL: usize = 16;

/// The least number of rows in a subsample. It also has two rows for each parameter (`many`).
pub(crate) const SAMPLE_ROWS: usize = 4096;
/// The least number of rows in a subsample for each state. With fewer, the search would fit sampling noise
/// (`crowd`).
pub(crate) const STATE_ROWS: usize = 256;
/// The consecutive rows that a subsample keeps together for a model with a long memory (`cycle`).
pub const SERIES_WINDOW: usize = 1 << 14;

/// The updates of EM after which a model that has a chart goes on by quasi-Newton steps (`system`).
pub(crate) const UPDATES_BEFORE_CHART: usize = 40;

/// The least stopping tolerance of trial runs, in nats per observation (`overlapping`).
pub const TRIAL_TOLERANCE: f64 = 1e-5;
/// The most updates in a trial run (`overlapping`).
pub(crate) const TRIAL_UPDATES: usize = 150;
/// The number of trial EM runs in one parallel batch, and the default number of initial starts.
pub const BATCH: usize = 2;
