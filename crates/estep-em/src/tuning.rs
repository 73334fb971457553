//! Every number of the search that was chosen by experiment. They may change in any release.
//!
//! In brackets are kinds of problem on which `cargo run --release -p estep-recovery` misses more, or
//! works longer, without that one.

/// The cycles that runs which gain nothing may take, in all (`grammar`).
pub const BUDGET: f64 = 3e9;
/// On large data they may take this many E-steps, if that is more (`crowd`).
pub const BUDGET_E_STEPS: f64 = 300.0;
/// The share of the budget that a subsample gets (`overlapping`).
pub const SAMPLE_SHARE: f64 = 0.25;
/// The starts that are run before the first look for moves (`tight`).
pub const FIRST_STARTS: usize = 2;
/// The runs that must come back to the best optimum. A mixture or an HMM needs them for each ordered
/// pair of states (`tight`).
pub const PATIENCE: usize = 5;
/// The most starts of a state-space model, which has no moves (`cycle`).
pub const SERIES_STARTS: usize = 32;

/// The least number of rows in a subsample. It also has two rows for each parameter (`many`).
pub const SAMPLE_ROWS: usize = 4096;
/// How much larger a second subsample is, if the first cannot rank its optima (`crowd`).
pub const SAMPLE_GROWTH: usize = 4;
/// The consecutive rows that a subsample for an HMM keeps together (`regimes`).
pub const WINDOW: usize = 32;
/// The same for a state-space model, whose cycles may be slow (`cycle`).
pub const SERIES_WINDOW: usize = 1 << 14;

/// The updates of EM after which a model that has a chart goes on by quasi-Newton steps (`system`).
pub const UPDATES_BEFORE_CHART: usize = 40;

/// The stopping tolerance of trial runs, in nats per observation (`overlapping`).
pub const TRIAL_TOLERANCE: f64 = 1e-5;
/// The most updates in a trial run (`overlapping`).
pub const TRIAL_UPDATES: usize = 150;
/// Optima closer than this many nats per observation are the same (`overlapping`).
pub const SAME: f64 = 4.0 * TRIAL_TOLERANCE;
/// The runs that are made side by side, and the distinct optima that are kept (`digits`).
pub const BATCH: usize = 4;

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
/// The least of that after a move, so that a very narrow state can begin narrow (`narrow`).
pub const LEAST_BLUR: f64 = 1e-3;
/// The same for symbols, whose probabilities are slow to recover from near 0 (`binary`).
pub const NOMINAL_BLUR: f64 = 1.0;
/// The E-steps' worth of time that the k-means of a start may take (`many`).
pub const K_MEANS_E_STEPS: f64 = 8.0;
/// The share of the transitions that every other move draws anew, so that the chain can change with
/// the states (`grammar`).
pub const STIRRING: f64 = 0.3;
