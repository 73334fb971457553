//! The steps of a pass, in either kind of arithmetic.

use estep_logspace::strip::Strip;

use super::frame::{Entry, Frame};
use super::logs::Logs;
use super::scaled::{self, Scaled};
use crate::softmax::softmax;

pub(super) enum Recursion {
    Scaled(Scaled),
    Logs(Logs),
}

impl Recursion {
    /// An entry of α or β, from its logarithm.
    pub(super) fn encode(&self, log: f64) -> f64 {
        if matches!(self, Self::Scaled(_)) { log.exp() } else { log }
    }

    /// The logarithm of such an entry.
    pub(super) fn decode(&self, entry: f64) -> f64 {
        if matches!(self, Self::Scaled(_)) { entry.ln() } else { entry }
    }

    /// Turns log-densities into the frame's emissions, and sets `totals` to what was subtracted.
    pub(super) fn normalise(&self, frame: &mut Frame, totals: &mut Strip) {
        match self {
            Self::Scaled(_) => scaled::normalise(frame.emissions, frame.block.slots(), totals),
            Self::Logs(logs) => logs.normalise(frame, totals),
        }
    }

    /// Advances α over a block, and adds the logs of its normalisers to `totals`, each in its own lane.
    pub(super) fn forward(&self, frame: &mut Frame, alpha: &mut [Entry], totals: &mut Strip) {
        match self {
            Self::Scaled(scaled) => scaled.forward(frame, alpha, totals),
            Self::Logs(logs) => logs.forward(frame, alpha, totals),
        }
    }

    /// Turns the α of each row of a frame into probabilities, and tells whether those are exact.
    pub(super) fn to_probabilities(&self, frame: &Frame, alphas: &mut [Strip]) -> bool {
        if let Self::Scaled(scaled) = self {
            return scaled.is_unaffected(frame, alphas);
        }
        softmax::<false>(alphas, frame.block.slots());
        true
    }

    /// Takes α and β at the block's last row back to the row before its first. Writes the
    /// posteriors and adds to the counts. `is_real` is 0 for padding and 1 elsewhere.
    pub(super) fn backward(
        &self,
        frame: &mut Frame,
        messages: [&mut [Entry]; 2],
        posteriors: &mut [Strip],
        counts: &mut [f64],
        is_real: &Strip,
    ) {
        match self {
            Self::Scaled(scaled) => scaled.backward(frame, messages, posteriors, counts, is_real),
            Self::Logs(logs) => logs.backward(frame, messages, posteriors, counts, is_real),
        }
    }

    /// Whether only the backward pass can tell if the forward pass was exact.
    pub(super) fn may_use_floor(&self) -> bool {
        matches!(self, Self::Scaled(scaled) if scaled.may_use_floor)
    }

    /// See [`Scaled::floor_uses`].
    pub(super) fn floor_uses(&self, counts: &[f64]) -> f64 {
        match self {
            Self::Scaled(scaled) => scaled.floor_uses(counts),
            Self::Logs(_) => 0.0,
        }
    }
}
