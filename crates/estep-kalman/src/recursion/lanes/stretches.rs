//! Which rows of a piece each lane takes, and how they get into the lanes and out again.

use std::array::from_fn;
use std::ops::Range;

use estep_logspace::simd::{Lanes, MAX_LANES, Simd, prefetch};

use super::algebra::{BELIEF, K, place};
use crate::model::Kalman;
use crate::recursion::seams::Seam;
use crate::recursion::track::Track;
use crate::schedule::piece::Piece;
use crate::tiles::{Quad, Tile};

/// How many rows ahead of their use the rows are fetched from memory.
const AHEAD: usize = 4;

/// Overlapping stretches of equal length. The first begins with the piece, and the last ends with it.
/// A *step* is a row's place in its stretch.
pub(super) struct Stretches {
    pub(super) length: usize,
    starts: [usize; MAX_LANES],
    /// The steps of each stretch whose rows count.
    counted: [Range<usize>; MAX_LANES],
    /// The seams at both ends of those steps.
    pub(super) seams: Vec<[Seam; 2]>,
    /// The steps that come just after a seam, in any lane.
    after_seams: Vec<usize>,
    /// For each row of the piece, its group and whether it begins a sequence.
    groups: Vec<u32>,
    begins: Vec<bool>,
}

/// The current row of every lane, as vectors.
pub(super) struct Rows {
    /// The intercept c and the readings z.
    pub(super) slots: [f64; 2 * K * MAX_LANES],
    /// H
    pub(super) loadings: [f64; K * K * MAX_LANES],
    /// 0 where the row begins a sequence or a stretch, and 1 elsewhere.
    pub(super) continues: [f64; MAX_LANES],
}

impl Default for Rows {
    fn default() -> Self {
        Self { slots: [0.0; _], loadings: [0.0; _], continues: [0.0; _] }
    }
}

impl Stretches {
    /// Stretches that reach `margin` rows into each neighbour, unless one would have no row to count.
    pub(super) fn new(piece: &Piece, lanes: usize, margin: usize) -> Option<Self> {
        let rows = piece.rows.len();
        let spacing = (rows - 2 * margin).div_ceil(lanes);
        let length = spacing + 2 * margin;
        let starts = from_fn(|lane| (lane * spacing).min(rows - length));
        let cut = |lane: usize| match lane {
            0 => piece.counted.start,
            _ if lane < lanes => starts[lane] + margin,
            _ => piece.counted.end,
        };
        if (0..lanes).any(|lane| cut(lane) >= cut(lane + 1)) {
            return None;
        }
        let counted = from_fn(|lane| cut(lane) - starts[lane]..cut(lane + 1) - starts[lane]);
        let seams = (0..lanes).map(|lane| Seam::around(cut(lane)..cut(lane + 1), rows)).collect();
        let after_seams =
            counted[..lanes].iter().flat_map(|steps| [steps.start, steps.end]).collect();
        let (mut groups, mut begins) = (vec![0; rows], vec![false; rows]);
        piece.runs.iter().for_each(|run| groups[run.rows.clone()].fill(run.group as u32));
        piece.sequences.iter().for_each(|runs| begins[piece.runs[runs.start].rows.start] = true);
        Some(Self { length, starts, counted, seams, after_seams, groups, begins })
    }

    /// The first step that counts in each lane, and the one after the last.
    #[inline(always)]
    pub(super) fn bounds<S: Simd>(&self, simd: S) -> [Lanes<S>; 2] {
        let first = self.counted.clone().map(|steps| steps.start as f64);
        let end = self.counted.clone().map(|steps| steps.end as f64);
        [Lanes::load(simd, &first, 0), Lanes::load(simd, &end, 0)]
    }

    /// The first step that counts in any lane.
    pub(super) fn first_counted(&self) -> usize {
        self.counted[0].start.min(self.counted[1].start)
    }

    /// Moves `rows` from the step before to this one. Returns whether any lane begins anew.
    #[inline(always)]
    pub(super) fn gather<S: Simd>(&self, track: &Track, step: usize, rows: &mut Rows) -> bool {
        let (lanes, slots) = (S::F64_LANES, track.rows.as_chunks::<{ 2 * K }>().0);
        let mut any_begins = false;
        for lane in 0..lanes {
            let row = self.starts[lane] + step;
            prefetch(&slots[row..], AHEAD);
            (0..2 * K).for_each(|i| rows.slots[i * lanes + lane] = slots[row][i]);
            if step == 0 {
                // Each stretch starts from the initial mean, as the piece does.
                (0..K).for_each(|i| rows.slots[i * lanes + lane] = slots[0][i]);
            }
            if step == 0 || self.groups[row] != self.groups[row - 1] {
                let tile = &track.steps.readings[self.groups[row] as usize].loadings[0];
                (0..K * K).for_each(|i| rows.loadings[i * lanes + lane] = tile[i % K].0[i / K]);
            }
            let begins = step == 0 || self.begins[row];
            rows.continues[lane] = f64::from(!begins);
            any_begins |= begins;
        }
        any_begins
    }

    /// Writes the mean of each lane's smoothed `belief` to its row of the `slots`, and adds the
    /// covariance to the sum of its group.
    #[inline(always)]
    pub(super) fn scatter<S: Simd>(
        &self,
        belief: &[f64],
        step: usize,
        slots: &mut [f64],
        sums: &mut [[f64; BELIEF]],
    ) {
        let lanes = S::F64_LANES;
        for lane in 0..lanes {
            let (row, counts) = (self.starts[lane] + step, self.counted[lane].contains(&step));
            if counts || (lane == 0 && step + 1 == self.counted[0].start) {
                let mean = &mut slots[2 * K * row..][..K];
                (0..K).for_each(|i| mean[i] = belief[i * lanes + lane]);
            }
            if counts {
                let sum = &mut sums[self.groups[row] as usize];
                (K..BELIEF).for_each(|i| sum[i] += belief[i * lanes + lane]);
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_seam_after(&self, step: usize) -> bool {
        self.after_seams.contains(&(step + 1))
    }

    /// Has each seam after this step `record` the `belief` of its lane.
    #[cold]
    pub(super) fn record(
        &mut self,
        model: &Kalman,
        step: usize,
        belief: &[f64],
        record: fn(&mut Seam, &Kalman, &[Quad], &[Tile]),
    ) {
        let lanes = self.seams.len();
        for (lane, seams) in self.seams.iter_mut().enumerate() {
            let Some(seam) = Seam::at(seams, self.starts[lane] + step + 1) else { continue };
            let entry = |index: usize| belief[index * lanes + lane];
            record(seam, model, &[Quad(from_fn(entry))], &[tile(model, |i, j| entry(place(i, j)))]);
        }
    }
}

/// 1 in the lanes whose `bounds` hold this step, and 0 in the others.
#[inline(always)]
pub(super) fn is_within<S: Simd>([first, end]: [Lanes<S>; 2], step: usize) -> Lanes<S> {
    let middle = step as f64 + 0.5;
    end.less_than(middle).select(0.0, first.less_than(middle).select(1.0, 0.0))
}

/// The tile with these entries for the model's states, and zeros for their padding.
pub(super) fn tile(model: &Kalman, entry: impl Fn(usize, usize) -> f64) -> Tile {
    from_fn(|j| Quad(from_fn(|i| if i.max(j) < model.states() { entry(i, j) } else { 0.0 })))
}
