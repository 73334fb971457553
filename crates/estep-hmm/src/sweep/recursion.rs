//! What the two kinds of arithmetic have in common.

use estep_family::parts::softmax;

use super::Goal;
use super::frame::{Entry, Frame};
use super::logs::Logs;
use super::outcome::{Outcome, Sweep};
use super::scaled::Scaled;
use crate::{Chain, Strip};

pub(super) enum Recursion {
    Scaled(Scaled),
    Logs(Logs),
}

impl Recursion {
    pub(super) fn scaled(chain: &Chain, goal: Goal) -> Self {
        Self::Scaled(Scaled::new(chain, goal))
    }

    pub(super) fn logs(chain: &Chain, temperature: f64) -> Self {
        Self::Logs(Logs::new(chain, temperature))
    }

    /// A message entry from its logarithm.
    pub(super) fn encode(&self, log: f64) -> f64 {
        if matches!(self, Self::Scaled(_)) { log.exp() } else { log }
    }

    /// The logarithm of a message entry.
    pub(super) fn decode(&self, entry: f64) -> f64 {
        if matches!(self, Self::Scaled(_)) { entry.ln() } else { entry }
    }

    /// Turns log-densities into the frame's emissions, and sets `totals` to what was taken out.
    pub(super) fn normalise(&self, frame: &mut Frame, totals: &mut Strip) {
        match self {
            Self::Scaled(_) => {
                super::scaled::normalise(frame.emissions, frame.block.slots(), totals)
            }
            Self::Logs(logs) => logs.normalise(frame, totals),
        }
    }

    /// Advances α over a block, and adds the log of each step's normaliser to `totals`.
    pub(super) fn forward(&self, frame: &mut Frame, alpha: &mut [Entry], totals: &mut Strip) {
        match self {
            Self::Scaled(scaled) => scaled.forward(frame, alpha, totals),
            Self::Logs(logs) => logs.forward(frame, alpha, totals),
        }
    }

    /// Turns the α of each row of a frame into probabilities, and tells whether those are exact.
    pub(super) fn to_beliefs(&self, frame: &Frame, alphas: &mut [Strip]) -> bool {
        if let Self::Scaled(scaled) = self {
            return scaled.is_unaffected(frame, alphas);
        }
        softmax(alphas, &vec![0.0; alphas.len()], 1.0, frame.block.slots(), &mut Strip::default());
        true
    }

    /// Takes α and β at the block's last row back to the row before its first. Writes the
    /// posteriors and adds to the counts. `live` is 0 for padding and 1 elsewhere.
    pub(super) fn backward(
        &self,
        frame: &mut Frame,
        messages: [&mut [Entry]; 2],
        posteriors: &mut [Strip],
        counts: &mut [f64],
        live: &Strip,
    ) {
        match self {
            Self::Scaled(scaled) => scaled.backward(frame, messages, posteriors, counts, live),
            Self::Logs(logs) => logs.backward(frame, messages, posteriors, counts, live),
        }
    }

    /// Whether only the backward pass can tell if the forward pass was exact.
    pub(super) fn can_leak(&self) -> bool {
        matches!(self, Self::Scaled(scaled) if scaled.can_leak())
    }

    pub(super) fn leak(&self, counts: &[f64]) -> f64 {
        match self {
            Self::Scaled(scaled) => scaled.leak(counts),
            Self::Logs(_) => 0.0,
        }
    }

    /// The result of a pass, unless the statistics are wanted and some state's may be all leak.
    pub(super) fn finish<S>(
        &self,
        outcome: Outcome<S>,
        rows: usize,
        goal: Goal,
    ) -> Option<Sweep<S>> {
        let Outcome { objective, counts, sum, .. } = outcome;
        let leak = self.leak(&counts);
        match self {
            Self::Logs(logs) => {
                Some(Sweep { objective: objective * logs.temperature, counts, sum, leak })
            }
            Self::Scaled(scaled) => {
                let sound =
                    goal != Goal::Smooth || scaled.outweighs(&counts, 1e8 * leak * rows as f64);
                sound.then(|| Sweep { objective, counts: scaled.expected(counts), sum, leak })
            }
        }
    }
}
