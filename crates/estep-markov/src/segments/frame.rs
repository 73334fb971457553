//! What the recursions work on: the α and β of each lane, and the frame of a block.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use estep_logspace::strip::Strip;

use super::layout::Bundle;

/// One state's entry of α or β, in each lane.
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

/// The α and β of each lane of a bundle, with an entry for each state.
pub(super) struct Messages {
    pub(super) alpha: Vec<Entry>,
    pub(super) beta: Vec<Entry>,
}

/// What the forward pass keeps of one block for the backward pass.
pub(super) struct Frame<'a> {
    pub(super) block: Bundle,
    /// bₜ(k) = p(xₜ | k), relative to the largest.
    pub(super) emissions: &'a mut [Strip],
    /// αₜ₋₁(k) = p(sₜ₋₁ = k | x₁..xₜ₋₁), and then one more strip that is 1 where a sequence starts.
    pub(super) before: &'a mut [Strip],
    /// 1 / cₜ, where cₜ is the sum of αₜ before it was normalised.
    pub(super) scales: &'a mut Strip,
    /// A strip for each pair of states, if the transitions vary.
    pub(super) transitions: &'a [Strip],
}

impl<'a> Frame<'a> {
    /// The number of strips that a frame keeps.
    pub(super) fn strips(states: usize) -> usize {
        2 * states + 2
    }

    pub(super) fn new(block: Bundle, strips: &'a mut [Strip], transitions: &'a [Strip]) -> Self {
        let (emissions, rest) = strips.split_at_mut(strips.len() / 2 - 1);
        let (before, scales) = rest.split_at_mut(emissions.len() + 1);
        Self { block, emissions, before, scales: &mut scales[0], transitions }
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
