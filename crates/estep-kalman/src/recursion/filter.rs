//! The Kalman filter: once the rows are reduced, each step gives the gain for the means.

use std::ops::Range;

use estep_em::{Error, Result};
use estep_numeric::limits::require_finite;

use super::prepared::LgssmData;
use super::seams::Seam;
use super::step::{GAINS, Step};
use super::track::{StepRun, Track};
use crate::model::Lgssm;
use crate::model::reduction::Readings;
use crate::schedule::piece::Piece;
use crate::tiles::{Quad, Tile, Tiling, ZERO, element, split_mut};

/// An exact reading agrees with its prediction if they differ by less than this share.
pub(crate) const AGREEMENT: f64 = 1e-8;

impl LgssmData<'_> {
    /// Filters each sequence of a piece and shows it to `look_back`. Returns the log-likelihood
    /// of the counted rows.
    pub(crate) fn filter(
        &self,
        model: &Lgssm,
        piece: &Piece,
        track: &mut Track,
        mut look_back: Option<&mut dyn FnMut(&mut Track)>,
    ) -> Result<f64> {
        let mut log_likelihood = self.reduce(model, piece, track);
        track.steps.reset(model, piece.sequences.len(), look_back.is_some());
        track.seams = Seam::around(piece.counted.clone(), piece.rows.len());
        for runs in &piece.sequences {
            log_likelihood += track.filter(model, piece, runs.clone())?;
            if let Some(look_back) = &mut look_back {
                look_back(track);
            }
        }
        require_finite(log_likelihood, "the log-likelihood")
    }
}

impl Track {
    /// Filters one sequence, and returns the log-density of its counted readings.
    fn filter(&mut self, model: &Lgssm, piece: &Piece, runs: Range<usize>) -> Result<f64> {
        let stride = model.tiling.stride();
        self.step_runs.clear();
        self.vectors.clear();
        self.vectors.resize(FILTER_VECTORS * model.tiling.n, ZERO);
        let (mut log_density, mut current) = (0.0, None);
        for run in &piece.runs[runs] {
            let cells = (piece.groups[run.group].pattern, run.group);
            let mut row = run.rows.start;
            while row < run.rows.end {
                let index = self.steps.advance(model, &self.readings, current, cells);
                let (step, gains) = self.steps.gains(model, index);
                let end = if step.steady { run.rows.end } else { row + 1 };
                let rows = &mut self.rows[row * stride..end * stride];
                let of_run = filter_means(
                    model,
                    &self.readings[run.group],
                    step,
                    gains,
                    rows,
                    &mut self.vectors,
                )
                .map_err(|offset| Error::Impossible { row: piece.rows.start + row + offset })?;
                if piece.counted.contains(&row) {
                    log_density += of_run;
                }
                if let Some(seam) = Seam::at(&mut self.seams, end) {
                    seam.filtered(
                        model,
                        &self.vectors,
                        self.steps.link(model, &self.readings, index).1,
                    );
                }
                self.step_runs.push(StepRun { rows: row..end, step: index, group: run.group });
                (row, current) = (end, Some(index));
            }
        }
        Ok(log_density)
    }
}

/// The number of vectors that [`filter_means`] works in. The first is the latest mean.
pub(crate) const FILTER_VECTORS: usize = 3;

/// Filters rows that share a step, and returns the log-density of their readings, or the first of
/// the rows that contradicts the model.
pub(crate) fn filter_means(
    model: &Lgssm,
    readings: &Readings,
    step: Step,
    gains: &[Tile],
    rows: &mut [f64],
    vectors: &mut [Quad],
) -> Result<f64, usize> {
    if !step.redundant {
        return Ok(update_means(model, readings, step, gains, rows, vectors));
    }
    let (t, mut log_density) = (model.tiling, 0.0);
    for (offset, row) in rows.chunks_exact_mut(t.stride()).enumerate() {
        log_density += update_means(model, readings, step, gains, row, vectors);
        let ([.., constraints], [_, predicted, minus_innovation]) =
            (t.split::<GAINS>(gains), split_mut(vectors, t.n));
        if !agrees(t, constraints, &readings.loadings, predicted, minus_innovation) {
            return Err(offset);
        }
    }
    Ok(log_density)
}

/// a = A m + c, v = z − H a and m ← a + G v. A row comes as (c, z) and is left as (m, W v).
/// Its log-density is the peak less ½ |F^(−1/2) v|².
fn update_means(
    model: &Lgssm,
    readings: &Readings,
    step: Step,
    gains: &[Tile],
    rows: &mut [f64],
    vectors: &mut [Quad],
) -> f64 {
    model.tiling.run(
        #[inline(always)]
        |t| {
            let n = t.n;
            let ([transition], [loadings]) =
                (t.split(&model.transition), t.split(&readings.loadings));
            let [whitener, minus_gain, minus_error_gain] = t.split(gains);
            let mut squares = ZERO;
            t.hold(
                vectors,
                n,
                #[inline(always)]
                |[mean, predicted, minus_innovation]: [_; FILTER_VECTORS]| {
                    for row in rows.as_chunks_mut().0.chunks_exact_mut(2 * n) {
                        for i in 0..n {
                            predicted[i] = t.apply(transition, mean, i, Quad(row[i]));
                        }
                        for i in 0..n {
                            minus_innovation[i] =
                                t.apply(loadings, predicted, i, t.sub(ZERO, Quad(row[n + i])));
                        }
                        for i in 0..n {
                            mean[i] = t.apply(minus_gain, minus_innovation, i, predicted[i]);
                            (row[i], row[n + i]) =
                                (mean[i].0, t.apply(minus_error_gain, minus_innovation, i, ZERO).0);
                            let standardised = t.apply(whitener, minus_innovation, i, ZERO);
                            squares = t.mul_add(standardised, standardised, squares);
                        }
                    }
                },
            );
            (rows.len() / t.stride()) as f64 * step.log_peak - 0.5 * squares.0.iter().sum::<f64>()
        },
    )
}

/// Whether the exact readings that were known beforehand have the values that they must have.
fn agrees(
    t: Tiling,
    constraints: &[Tile],
    loadings: &[Tile],
    predicted: &[Quad],
    minus_innovation: &[Quad],
) -> bool {
    let all = || 0..4 * t.n;
    let largest = all().map(|k| element(predicted, k).abs()).fold(0.0, f64::max);
    let size = |j| {
        element(minus_innovation, j).abs()
            + largest * all().map(|k| t.entry(loadings, j, k).abs()).sum::<f64>()
    };
    all().all(|i| {
        let terms =
            || all().map(|j| (j, t.entry(constraints, i, j))).filter(|&(_, weight)| weight != 0.0);
        let mismatch: f64 = terms().map(|(j, weight)| weight * element(minus_innovation, j)).sum();
        mismatch.abs() <= AGREEMENT * terms().map(|(j, weight)| weight.abs() * size(j)).sum::<f64>()
    })
}
