//! Which row each vector lane works on at each step.

use std::ops::Range;

use estep_logspace::simd::{self, MAX_LANES};
use estep_logspace::strip::{BLOCK, Strip};

use crate::block::Block;
use crate::sequences::Sequences;

/// The number of rows after which, for most chains, α and β no longer depend on their starting values.
pub(super) const WINDOW: usize = 128;
/// Longer segments spend less time on their boundaries, and shorter ones stay in cache.
const SEGMENT_ROWS: Range<usize> = 192..2048;

/// A bundle is a set of segments of consecutive rows that are processed together, one per SIMD lane. At
/// step t, lane l has row `first + l * stride + t`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bundle {
    first: usize,
    stride: usize,
    pub(super) steps: usize,
    pub(super) lanes: usize,
}

/// The bundles that cover all the rows, in order.
pub(super) struct Layout {
    pub(super) bundles: Vec<Bundle>,
}

impl Layout {
    /// Equal segments that ignore where sequences end, if there are enough rows to fill the lanes.
    pub(super) fn cut(sequences: &Sequences) -> Option<Self> {
        let lanes = simd::lanes();
        if lanes == 1 || sequences.rows < lanes * SEGMENT_ROWS.start {
            return None;
        }
        let count = sequences.rows.div_ceil(lanes * SEGMENT_ROWS.end);
        let count = if count < 8 { count.next_power_of_two() } else { count.next_multiple_of(4) };
        let steps = sequences.rows.div_ceil(count * lanes);
        let bundle = |index| Bundle { first: index * lanes * steps, stride: steps, steps, lanes };
        Some(Self { bundles: (0..count).map(bundle).collect() })
    }

    /// One lane for each group of whole sequences, so that no sequence is cut.
    pub(super) fn whole(sequences: &Sequences) -> Self {
        let bundle = |rows: &Range<usize>| Bundle {
            first: rows.start,
            stride: 0,
            steps: rows.len(),
            lanes: 1,
        };
        Self { bundles: sequences.groups.iter().map(bundle).collect() }
    }

    /// Whether a segment is as long as the longest sequence.
    pub(super) fn holds_each_sequence(&self, sequences: &Sequences) -> bool {
        sequences.longest <= self.bundles[0].steps
    }

    pub(super) fn lanes(&self) -> usize {
        self.bundles[0].lanes
    }
}

impl Bundle {
    /// Some of the steps, as a bundle.
    pub(super) fn window(self, steps: Range<usize>) -> Self {
        Self { first: self.first + steps.start, steps: steps.len(), ..self }
    }

    /// The windows that fill one block each. In a block, step t of lane l is in slot `t * lanes + l`.
    pub(super) fn blocks(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        let steps = BLOCK / self.lanes;
        (0..self.steps)
            .step_by(steps)
            .map(move |first| self.window(first..self.steps.min(first + steps)))
    }

    pub(super) fn slots(self) -> usize {
        self.steps * self.lanes
    }

    fn row(self, slot: usize) -> usize {
        // The number of lanes is a power of two.
        self.first + (slot & (self.lanes - 1)) * self.stride + (slot >> self.lanes.trailing_zeros())
    }

    /// Selects this block's rows. Padding past the end of the data repeats the last row.
    pub(super) fn select(self, sequences: &Sequences, block: &mut Block) {
        let (rows, advance) = (block.resize(self.slots()), MAX_LANES / self.lanes);
        let mut line: [usize; MAX_LANES] = std::array::from_fn(|slot| self.row(slot));
        for rows in rows.as_chunks_mut().0 {
            *rows = line;
            line.iter_mut().for_each(|row| *row += advance);
        }
        let rows = &mut rows[..self.slots()];
        if self.row(self.slots() - 1) >= sequences.rows {
            rows.iter_mut().for_each(|row| *row = (sequences.rows - 1).min(*row));
        }
    }

    /// Sets this block's slots of padding to `value`.
    pub(super) fn fill_padding(self, sequences: &Sequences, strips: &mut [Strip], value: f64) {
        if self.row(self.slots() - 1) >= sequences.rows {
            for slot in (0..self.slots()).filter(|&slot| self.row(slot) >= sequences.rows) {
                strips.iter_mut().for_each(|strip| strip[slot] = value);
            }
        }
    }

    /// Sets `flags` to 1 where a sequence starts and to 0 elsewhere. Each row of padding counts as
    /// a sequence, so that it tells the real rows nothing.
    pub(super) fn mark_starts(self, sequences: &Sequences, flags: &mut Strip) {
        flags.fill(0.0);
        for lane in 0..self.lanes {
            let first = self.row(lane);
            sequences
                .starts_in(first..first + self.steps)
                .for_each(|row| flags[(row - first) * self.lanes + lane] = 1.0);
        }
        self.fill_padding(sequences, std::slice::from_mut(flags), 1.0);
    }
}
