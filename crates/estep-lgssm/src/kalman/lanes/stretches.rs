//! Which rows of a piece each lane takes.

use std::ops::Range;

use estep_logspace::simd::{Lanes, MAX_LANES, Simd, prefetch};

use super::algebra::{BELIEF, K, place};
use crate::kalman::seams::Seam;
use crate::kalman::track::Track;
use crate::model::Lgssm;
use crate::schedule::piece::Piece;
use crate::tiles::{Quad, Tile};

/// The rows by which memory is asked for before it is read.
const AHEAD: usize = 4;

/// Stretches of equal length. The first begins with the piece, and the last ends with it.
pub(super) struct Stretches {
    pub(super) length: usize,
    starts: [usize; MAX_LANES],
    /// The steps of each whose rows count.
    counted: [Range<usize>; MAX_LANES],
    /// At either end of those, and the steps that any of them follows.
    pub(super) seams: Vec<[Seam; 2]>,
    stops: Vec<usize>,
    /// The group of each row of the piece.
    groups: Vec<u32>,
}

impl Stretches {
    pub(super) fn new(piece: &Piece, lanes: usize, margin: usize) -> Self {
        let rows = piece.rows.len();
        let length = (rows - 2 * margin).div_ceil(lanes) + 2 * margin;
        let starts = std::array::from_fn(|lane| (lane * (length - 2 * margin)).min(rows - length));
        let cut = |lane: usize| match lane {
            0 => piece.counted.start,
            _ if lane < lanes => starts[lane] + margin,
            _ => piece.counted.end,
        };
        let counted =
            std::array::from_fn(|lane| cut(lane) - starts[lane]..cut(lane + 1) - starts[lane]);
        let seams = (0..lanes).map(|lane| Seam::around(cut(lane)..cut(lane + 1), rows)).collect();
        let stops = counted[..lanes].iter().flat_map(|own| [own.start, own.end]).collect();
        let mut groups = vec![0; rows];
        piece.runs.iter().for_each(|run| groups[run.rows.clone()].fill(run.group as u32));
        Self { length, starts, counted, seams, stops, groups }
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

    /// Brings the (c, z) and the H of each lane from the step before to this one.
    #[inline(always)]
    pub(super) fn gather(
        &self,
        track: &Track,
        step: usize,
        lanes: usize,
        row: &mut [f64],
        loadings: &mut [f64],
    ) {
        let rows = track.rows.as_chunks::<{ 2 * K }>().0;
        for lane in 0..lanes {
            let at = self.starts[lane] + step;
            prefetch(&rows[at..], AHEAD);
            (0..2 * K).for_each(|i| row[i * lanes + lane] = rows[at][i]);
            if step == 0 {
                // Each stretch starts as the piece does.
                (0..K).for_each(|i| row[i * lanes + lane] = rows[0][i]);
            }
            if step == 0 || self.groups[at] != self.groups[at - 1] {
                let tile = &track.readings[self.groups[at] as usize].loadings[0];
                (0..K * K).for_each(|i| loadings[i * lanes + lane] = tile[i % K].0[i / K]);
            }
        }
    }

    /// Takes the smoothed `belief` of each lane: its mean to its row, and its covariance to the sum
    /// of its group.
    #[inline(always)]
    pub(super) fn scatter(
        &self,
        belief: &[f64],
        step: usize,
        lanes: usize,
        rows: &mut [f64],
        sums: &mut [[f64; BELIEF]],
    ) {
        for lane in 0..lanes {
            let (at, counts) = (self.starts[lane] + step, self.counted[lane].contains(&step));
            if counts || (lane == 0 && step + 1 == self.counted[0].start) {
                let mean = &mut rows[2 * K * at..][..K];
                (0..K).for_each(|i| mean[i] = belief[i * lanes + lane]);
            }
            if counts {
                let sum = &mut sums[self.groups[at] as usize];
                (K..BELIEF).for_each(|i| sum[i] += belief[i * lanes + lane]);
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_seam_after(&self, step: usize) -> bool {
        self.stops.contains(&(step + 1))
    }

    /// Shows each seam after this step the stored `belief` of its lane.
    #[cold]
    pub(super) fn record(
        &mut self,
        model: &Lgssm,
        step: usize,
        belief: &[f64],
        record: fn(&mut Seam, &Lgssm, &[Quad], &[Tile]),
    ) {
        let lanes = self.seams.len();
        for (lane, seams) in self.seams.iter_mut().enumerate() {
            let Some(seam) = Seam::at(seams, self.starts[lane] + step + 1) else { continue };
            let own = |index: usize| belief[index * lanes + lane];
            let matrix = model.tiling.pack(K, K, |i, j| own(place(i, j)));
            record(seam, model, &[Quad(std::array::from_fn(own))], &matrix);
        }
    }
}

/// 1 in the lanes whose bounds hold this step, and 0 in the others.
#[inline(always)]
pub(super) fn is_within<S: Simd>([first, end]: [Lanes<S>; 2], step: usize) -> Lanes<S> {
    let middle = step as f64 + 0.5;
    end.less_than(middle).select(0.0, first.less_than(middle).select(1.0, 0.0))
}
