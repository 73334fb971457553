//! Every number of the search that was chosen by experiment. They may change in any release.
//!
//! In brackets are kinds of problem on which `cargo run --release -p estep-recovery` misses more, or
//! works longer, without that one.

/// The most runs in a row that may gain nothing. One move mends many states at once, so hundreds of
/// states need no more (`crowd`).
pub const MOST_PATIENCE: usize = 40;
/// A trial ends when it has this share of a gain that matters left to gain.
pub const PRECISION: f64 = 0.1;
/// It is given up if it would not take the lead in this many more updates at its latest pace.
pub const HORIZON: usize = 15;
/// The cycles that a thorough search may spend on runs that gain nothing (`digits`).
pub const BUDGET: f64 = 3e9;

/// The pseudo-count that trial runs add to each entry of a table of probabilities (`documents`).
pub const TRIAL_PSEUDO_COUNT: f64 = 0.5;
/// The weight of a [`crate::ShapePrior`], in rows.
pub const SHAPE_ROWS: f64 = 2.0;
/// With this many rows for each column, a covariance is always left to maximum likelihood.
pub const ENOUGH_ROWS: f64 = 5.0;
/// With fewer, it keeps its prior if it has less than this share of the pooled variance in some direction.
pub const THIN: f64 = 0.01;

/// The least number of rows in a subsample. It also has two rows for each parameter (`many`).
pub const SAMPLE_ROWS: usize = 4096;
/// And this many for each state, or the search would fit its noise (`crowd`).
pub const STATE_ROWS: usize = 256;
/// The consecutive rows that a subsample for an HMM keeps together (`regimes`).
pub const WINDOW: usize = 32;
/// The same for a state-space model, whose cycles may be slow (`cycle`).
pub const SERIES_WINDOW: usize = 1 << 14;

/// The updates of EM after which a model that has a chart goes on by quasi-Newton steps (`system`).
pub const UPDATES_BEFORE_CHART: usize = 40;

/// The least stopping tolerance of trial runs, in nats per observation (`overlapping`).
pub const TRIAL_TOLERANCE: f64 = 1e-5;
/// The most updates in a trial run (`overlapping`).
pub const TRIAL_UPDATES: usize = 150;
/// The runs that are made side by side.
pub const BATCH: usize = 2;

/// A fit is settled if its cheapest state is worth this many times what its best split may gain (`tight`).
pub const MARGIN: f64 = 2.0;
/// The largest share of a state's rows that one move sets free (`tight`).
pub const FREED: f64 = 0.4;
/// The M-steps with which a split is estimated (`digits`).
pub const SPLIT_UPDATES: usize = 3;
/// The rows of a state that are tried as the centre of a tight cluster (`tight`).
pub const SEEDS: usize = 24;
/// The fewest rows that a split gives a state of their own (`digits`).
pub const FEWEST: usize = 4;
/// Rows with less than this share in a state are left out of its estimates (`many`).
pub const MEMBER: f64 = 0.01;
/// The rows' worth of its parent with which a new state starts, so that it is not singular (`narrow`).
pub const BLUR: f64 = 0.1;
/// The same for symbols after a move, since their probabilities are slow to recover from near 0 (`digits`).
pub const NOMINAL_BLUR: f64 = 1.0;
/// The moves in a round that split a state of an HMM by the state before it (`grammar`).
pub const CONTEXT_MOVES: usize = 3;
/// The E-steps' worth of time that the k-means of a start may take (`many`).
pub const K_MEANS_E_STEPS: f64 = 8.0;
