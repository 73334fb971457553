//! What the filter leaves along a piece for the smoother.

use std::ops::Range;

use super::diffuse::DiffuseStart;
use super::seams::Seam;
use super::steps::Steps;
use crate::model::Kalman;
use crate::schedule::piece::Piece;
use crate::tiles::{Quad, Tile};

/// The working storage of a piece.
#[derive(Debug, Default)]
pub(crate) struct Track {
    /// Two vectors a row, which are overwritten as the passes go. The first holds B u + b, or μ at the
    /// start of a sequence, then the filtered mean, then the smoothed mean. The second holds the
    /// readings, then W v: the mean of the previous row's standardised filter error ξ, given this row's
    /// innovation v.
    pub(crate) rows: Vec<f64>,
    pub(crate) steps: Steps,
    /// The runs of the sequence that was filtered last, if a smoother is to look back.
    pub(crate) step_runs: Vec<StepRun>,
    /// The index of its last step.
    pub(crate) last_step: usize,
    pub(crate) vectors: Vec<Quad>,
    pub(crate) matrices: Vec<Tile>,
    pub(crate) start: DiffuseStart,
    pub(crate) seams: [Seam; 2],
    /// The links of the steps, if the piece is taken in `lanes`.
    pub(crate) lane_links: Vec<f64>,
}

impl Track {
    /// Makes room for the rows of a piece.
    pub(crate) fn reserve(&mut self, model: &Kalman, piece: &Piece) {
        let length = piece.rows.len() * model.tiling.stride();
        self.rows.resize(length.max(self.rows.len()), 0.0);
    }
}

/// Consecutive rows that share a step.
#[derive(Debug)]
pub(crate) struct StepRun {
    pub(crate) rows: Range<usize>,
    pub(crate) step: usize,
    pub(crate) group: usize,
}
