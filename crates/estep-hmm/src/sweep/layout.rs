//! Which row each vector lane works on at each step.

use std::ops::Range;

use estep_family::parts::Workspace;
use estep_logspace::simd::{self, MAX_LANES};

use crate::evidence::Timeline;
use crate::{BLOCK, Strip};

/// Longer segments spend less on their seams, and shorter ones stay in cache.
const SEGMENT_ROWS: Range<usize> = 192..2048;

/// Segments that run side by side: at step t, lane l has row `first + l * stride + t`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bundle {
    first: usize,
    stride: usize,
    pub(super) steps: usize,
    pub(super) lanes: usize,
}

/// The bundles that cover a timeline, in order.
pub(super) struct Layout {
    pub(super) bundles: Vec<Bundle>,
}

impl Layout {
    /// Equal segments that ignore where sequences end, if there are enough rows to fill the lanes.
    pub(super) fn cut(timeline: &Timeline) -> Option<Self> {
        let lanes = simd::lanes();
        if lanes == 1 || timeline.rows < lanes * SEGMENT_ROWS.start {
            return None;
        }
        let count = timeline.rows.div_ceil(lanes * SEGMENT_ROWS.end);
        let count = if count < 8 { count.next_power_of_two() } else { count.next_multiple_of(4) };
        let steps = timeline.rows.div_ceil(count * lanes);
        let bundle = |index| Bundle { first: index * lanes * steps, stride: steps, steps, lanes };
        Some(Self { bundles: (0..count).map(bundle).collect() })
    }

    /// One lane per run of whole sequences, so that there are no seams.
    pub(super) fn whole(timeline: &Timeline) -> Self {
        let bundle = |rows: &Range<usize>| Bundle {
            first: rows.start,
            stride: 0,
            steps: rows.len(),
            lanes: 1,
        };
        Self { bundles: timeline.groups.iter().map(bundle).collect() }
    }

    /// Whether a segment is as long as the longest sequence.
    pub(super) fn holds_each_sequence(&self, timeline: &Timeline) -> bool {
        timeline.longest <= self.bundles[0].steps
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
    pub(super) fn select(self, timeline: &Timeline, workspace: &mut Workspace) {
        let (mut rows, advance) = ([0; BLOCK], MAX_LANES / self.lanes);
        let mut line: [usize; MAX_LANES] = std::array::from_fn(|slot| self.row(slot));
        for rows in rows.as_chunks_mut().0 {
            *rows = line;
            line.iter_mut().for_each(|row| *row += advance);
        }
        let rows = &mut rows[..self.slots()];
        if self.row(self.slots() - 1) >= timeline.rows {
            rows.iter_mut().for_each(|row| *row = (timeline.rows - 1).min(*row));
        }
        workspace.select(rows.iter().copied());
    }

    /// Sets this block's slots of padding to `value`.
    pub(super) fn fill_padding(self, timeline: &Timeline, strips: &mut [Strip], value: f64) {
        if self.row(self.slots() - 1) >= timeline.rows {
            for slot in (0..self.slots()).filter(|&slot| self.row(slot) >= timeline.rows) {
                strips.iter_mut().for_each(|strip| strip[slot] = value);
            }
        }
    }

    /// Sets `flags` to 1 where a sequence starts and to 0 elsewhere. Each row of padding counts as
    /// a sequence, so that it tells the real rows nothing.
    pub(super) fn mark_starts(self, timeline: &Timeline, flags: &mut Strip) {
        flags.fill(0.0);
        for lane in 0..self.lanes {
            let first = self.row(lane);
            timeline
                .starts_in(first..first + self.steps)
                .for_each(|row| flags[(row - first) * self.lanes + lane] = 1.0);
        }
        self.fill_padding(timeline, std::slice::from_mut(flags), 1.0);
    }
}
