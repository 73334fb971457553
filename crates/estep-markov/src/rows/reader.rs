//! Reading the data a block at a time, to be used one row at a time.

use std::borrow::Cow;
use std::ops::Range;

use estep_logspace::simd::MAX_LANES;
use estep_logspace::strip::{BLOCK, SLOTS, Strip, scatter};
use estep_numeric::Result;

use super::edges::{Edges, require_numbers};
use crate::block::Buffers;
use crate::chain::Trellis;

/// The length of a row of K numbers that is padded to whole vectors of any instruction set.
pub(super) fn padded(states: usize) -> usize {
    states.next_multiple_of(MAX_LANES)
}

/// One block of consecutive rows. A row's slot is its place in the block.
pub(super) struct Reader<'a> {
    pub(super) trellis: Trellis<'a>,
    pub(super) buffers: &'a mut Buffers,
    /// Transitions that vary are written into a copy of these, for one row after another.
    pub(super) edges: Cow<'a, Edges>,
    /// Whether the row in each slot starts a sequence.
    pub(super) starts: [bool; BLOCK],
}

impl<'a> Reader<'a> {
    pub(super) fn new(trellis: Trellis<'a>, edges: &'a Edges, buffers: &'a mut Buffers) -> Self {
        Self { trellis, buffers, edges: Cow::Borrowed(edges), starts: [false; BLOCK] }
    }

    /// Moves to a block, and reads what a backward pass needs: its starts and its transitions.
    pub(super) fn select(&mut self, rows: Range<usize>) -> Result<()> {
        let (Trellis { chain, sequences, states, .. }, buffers) = (self.trellis, &mut self.buffers);
        self.starts.fill(false);
        sequences.starts_in(rows.clone()).for_each(|row| self.starts[row - rows.start] = true);
        buffers.block.select(rows.clone());
        chain.transitions.load::<true>(states, &mut buffers.block, &mut buffers.transitions);
        require_numbers(&buffers.transitions, rows)
    }

    /// [`Self::select`], with the log-densities that a forward pass needs too.
    pub(super) fn read(&mut self, rows: Range<usize>) -> Result<()> {
        self.select(rows.clone())?;
        let Buffers { block, states, log_densities, .. } = self.buffers;
        let (strips, width) =
            (Strip::reuse(states, self.trellis.states), padded(self.trellis.states));
        self.trellis.evidence.log_densities(block, strips);
        log_densities.resize(rows.len() * width, 0.0);
        scatter(strips, log_densities, width, &SLOTS[..rows.len()]);
        Ok(())
    }

    /// Makes the edges those of the transitions into the row in this slot.
    #[inline(always)]
    pub(super) fn enter(&mut self, slot: usize) {
        if !self.buffers.transitions.is_empty() {
            self.edges.to_mut().load(&self.buffers.transitions, slot);
        }
    }

    /// The padded log-densities of the row in this slot.
    #[inline(always)]
    pub(super) fn log_densities(&self, slot: usize) -> &[f64] {
        let width = padded(self.trellis.states);
        &self.buffers.log_densities[slot * width..][..width]
    }
}
