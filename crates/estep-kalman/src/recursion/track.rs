//! What the filter leaves along a piece for the smoother.

use std::ops::Range;

use super::seams::Seam;
use super::steps::Steps;
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile};

/// The working storage of a piece.
#[derive(Debug, Default)]
pub(crate) struct Track {
    /// Two vectors a row. The first holds B u + b, or μ at the start of a sequence, then the
    /// filtered mean, then the smoothed mean. The second holds the readings, then W v, which is
    /// what they say about the error ξ of the row before.
    pub(crate) rows: Vec<f64>,
    /// One for each group of the piece.
    pub(crate) readings: Vec<Readings>,
    pub(crate) steps: Steps,
    /// Those of the sequence that was filtered last.
    pub(crate) step_runs: Vec<StepRun>,
    pub(crate) vectors: Vec<Quad>,
    pub(crate) matrices: Vec<Tile>,
    /// What the filter leaves instead of steps if it runs in lanes.
    pub(crate) lane_links: Vec<f64>,
    pub(crate) seams: [Seam; 2],
}

/// Consecutive rows that share a step.
#[derive(Debug)]
pub(crate) struct StepRun {
    pub(crate) rows: Range<usize>,
    pub(crate) step: usize,
    pub(crate) group: usize,
}
