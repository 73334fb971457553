//! What the recursions work on: the messages of each lane, and the frame of a block.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use super::layout::Bundle;
use crate::Strip;

/// One state's entry in the message of each lane.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Entry(pub(super) [f64; MAX_LANES]);

impl Entry {
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes::load(simd, &self.0, 0)
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, lanes: Lanes<S>) {
        lanes.store(&mut self.0, 0);
    }
}

/// The two messages of each lane of a bundle, an entry per state.
pub(super) struct Ends {
    pub(super) alpha: Vec<Entry>,
    pub(super) beta: Vec<Entry>,
}

/// What the forward pass keeps of one block for the backward pass.
pub(super) struct Frame<'a> {
    pub(super) block: Bundle,
    /// p(xₜ | k), relative to the largest.
    pub(super) emissions: &'a mut [Strip],
    /// αₜ₋₁(k) = p(sₜ₋₁ = k | x₁..xₜ₋₁), and then one more strip that flags the starts.
    pub(super) before: &'a mut [Strip],
    /// 1 / Σₖ of αₜ before it was normalised.
    pub(super) scales: &'a mut Strip,
}

impl<'a> Frame<'a> {
    pub(super) fn strips(states: usize) -> usize {
        2 * states + 2
    }

    pub(super) fn new(block: Bundle, strips: &'a mut [Strip]) -> Self {
        let (emissions, rest) = strips.split_at_mut(strips.len() / 2 - 1);
        let (before, scales) = rest.split_at_mut(emissions.len() + 1);
        Self { block, emissions, before, scales: &mut scales[0] }
    }

    /// After the forward recursion, sets `out` to αₜ, given that of the `last` step.
    pub(super) fn alphas(&self, last: &[Entry], out: &mut [Strip]) {
        let (slots, lanes) = (self.block.slots(), self.block.lanes);
        for ((out, before), last) in out.iter_mut().zip(self.before.iter()).zip(last) {
            out[..slots - lanes].copy_from_slice(&before[lanes..slots]);
            out[slots - lanes..slots].copy_from_slice(&last.0[..lanes]);
        }
    }
}
