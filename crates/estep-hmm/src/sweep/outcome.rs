//! What a pass adds up, and what forward-backward returns.

use super::frame::Ends;
use crate::Merge;

pub(super) struct Outcome<S> {
    pub(super) objective: f64,
    /// What the backward recursion has added up.
    pub(super) counts: Vec<f64>,
    pub(super) sum: S,
    /// The messages that left each bundle.
    pub(super) ends: Vec<Ends>,
}

impl<S: Merge> Merge for Outcome<S> {
    fn merge(&mut self, other: Self) {
        self.objective += other.objective;
        self.counts.merge(other.counts);
        self.sum.merge(other.sum);
        self.ends.extend(other.ends);
    }
}

/// What forward-backward finds.
pub(crate) struct Sweep<S> {
    pub(crate) objective: f64,
    /// The expected transitions, K × K, followed by the K expected first states, and possibly more.
    pub(crate) counts: Vec<f64>,
    /// What the sink made of the posteriors.
    pub(crate) sum: S,
    /// A bound on the error of each posterior, apart from rounding.
    pub(super) leak: f64,
}
