//! The Kalman filter: once the rows are reduced, each step gives the gain for the means.

use std::ops::Range;

use estep_numeric::limits::require_finite;
use estep_numeric::{Data, Error, Result};

use super::diffuse::DiffuseStart;
use super::prepared::Prepared;
use super::seams::Seam;
use super::step::{GAINS, Step};
use super::track::{StepRun, Track};
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::schedule::piece::Piece;
use crate::tiles::{Quad, Tile, Tiling, ZERO, element, split_mut};

/// An exact reading agrees with its prediction if they differ by less than this share.
const AGREEMENT: f64 = 1e-8;
/// Most filters settle within this many rows of a change in the cells that are observed.
const SETTLING_ROWS: usize = 64;

/// Consecutive rows that have just been filtered, and that share a covariance.
pub(crate) struct Filtered<'a> {
    pub(crate) rows: Range<usize>,
    /// The rows' part of `Track::rows`, and the factor S of their filtered covariance S Sᵀ. While there
    /// is a diffuse `start`, both are conditional on δ = 0.
    pub(crate) slots: &'a mut [f64],
    pub(crate) factor: &'a [Tile],
    pub(crate) start: Option<&'a mut DiffuseStart>,
}

/// What is done with the filter's results, apart from adding up the log-likelihood.
pub(crate) enum Then<'a> {
    Nothing,
    /// The results are passed to this callback as they are computed.
    Show(&'a mut dyn FnMut(Filtered<'_>)),
    /// The results are kept in the track, which is passed to this callback at the end of each sequence,
    /// for smoothing.
    LookBack(&'a mut dyn FnMut(&mut Track)),
}

impl Kalman {
    /// ln p(data), in nats.
    pub fn log_likelihood(&self, data: Data<'_>) -> Result<f64> {
        self.log_likelihood_of(&self.prepare(data)?)
    }

    /// [`Self::log_likelihood`], for data that many models are tried on.
    pub fn log_likelihood_of(&self, prepared: &Prepared<'_>) -> Result<f64> {
        prepared.sum(self, |piece, track| match prepared.in_lanes(self, piece, track, false) {
            Some((log_likelihood, _)) => Ok(log_likelihood),
            None => prepared.filter(self, piece, track, Then::Nothing),
        })
    }
}

impl Prepared<'_> {
    /// Filters each sequence of a piece, and returns the log-likelihood of `piece.counted`, which
    /// leaves out the rows where a window overlaps its neighbours.
    pub(crate) fn filter(
        &self,
        model: &Kalman,
        piece: &Piece,
        track: &mut Track,
        mut then: Then<'_>,
    ) -> Result<f64> {
        track.reserve(model, piece);
        let mut log_likelihood =
            if model.is_varying() { 0.0 } else { self.reduce(model, piece, track) };
        track.steps.reset(model, piece.sequences.len(), matches!(then, Then::LookBack(_)));
        track.seams = Seam::around(piece.counted.clone(), piece.rows.len());
        for runs in &piece.sequences {
            log_likelihood += track.filter(model, self.data, piece, runs.clone(), &mut then)?;
            if let Then::LookBack(look_back) = &mut then {
                look_back(track);
            }
        }
        require_finite(log_likelihood, "the log-likelihood")
    }
}

impl Track {
    /// Filters one sequence, and returns the log-density of its counted readings.
    fn filter(
        &mut self,
        model: &Kalman,
        data: Data<'_>,
        piece: &Piece,
        runs: Range<usize>,
        then: &mut Then<'_>,
    ) -> Result<f64> {
        let (t, first) = (model.tiling, piece.runs[runs.start].rows.start);
        let (stride, look_back) = (t.stride(), matches!(then, Then::LookBack(_)));
        let Self { steps, start, vectors, .. } = self;
        self.step_runs.clear();
        vectors.clear();
        vectors.resize(FILTER_VECTORS * t.n, ZERO);
        start.reset(model, look_back);
        let settling = if model.is_varying() { usize::MAX } else { SETTLING_ROWS };
        steps.reserve(
            model,
            piece.runs[runs.clone()].iter().map(|run| run.rows.len().min(settling)).sum(),
        );
        let (mut log_density, mut current) = (0.0, None);
        for run in &piece.runs[runs] {
            let mut row = run.rows.start;
            while row < run.rows.end {
                let (in_data, mut group) = (piece.rows.start + row, run.group);
                if model.is_varying() {
                    let slot = &mut self.rows[row * stride..][..stride];
                    log_density += steps.enter_row(data, (in_data, row == first), slot)?;
                    group = in_data;
                }
                let index = steps.advance(model, current, (piece.groups[run.group].pattern, group));
                let (at_row, readings, step, gains) = steps.latest(model, index);
                let end = if step.steady && !start.is_active { run.rows.end } else { row + 1 };
                let slots = &mut self.rows[row * stride..end * stride];
                let mut of_rows = filter_means(at_row, readings, step, gains, slots, vectors)
                    .map_err(|offset| Error::Impossible { row: in_data + offset })?;
                if start.is_active {
                    // While the start is diffuse, the term vᵀF⁻¹v is left out here.
                    // `start.log_density()` adds it after the loop, with δ regressed out.
                    start.update(at_row, readings, gains, &vectors[2 * t.n..]);
                    of_rows = step.log_peak;
                }
                if piece.counted.contains(&row) {
                    log_density += of_rows;
                }

                if let Then::Show(show) = then {
                    let (factor, start) = (steps.link(model, data, index).1, &mut *start);
                    show(Filtered {
                        rows: row..end,
                        slots,
                        factor,
                        start: start.is_active.then_some(start),
                    });
                }
                if start.is_active {
                    start.try_to_end(model, steps.link(model, data, index).1, vectors);
                }
                match Seam::at(&mut self.seams, end) {
                    Some(seam) if start.is_active => seam.spoil(),
                    Some(seam) => seam.filtered(model, vectors, steps.link(model, data, index).1),
                    None => {}
                }
                if look_back {
                    self.step_runs.push(StepRun { rows: row..end, step: index, group: run.group });
                }
                (row, current, self.last_step) = (end, Some(index), index);
            }
        }
        if start.rows > 0 {
            start.solve(t);
            start.shift_rows(t, &mut self.rows[first * stride..], None);
            if piece.counted.contains(&first) {
                log_density += start.log_density();
            }
        }
        Ok(log_density)
    }
}

/// The number of vectors that [`filter_means`] works in. For the latest row they hold the filtered
/// mean, the predicted mean, and minus the innovation.
pub(crate) const FILTER_VECTORS: usize = 3;

/// Filters the means of rows that share their gains, and returns the log-density of their readings. The
/// error is the offset of the first row in which a noise-free reading contradicts a value that the
/// model had predicted with certainty.
pub(crate) fn filter_means(
    model: &Kalman,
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

/// The mean recursion: prediction a = A m + c, innovation v = z − H a, and update m ← a + G v. On entry
/// each row holds its intercept c and its readings z. On return it holds the filtered mean m, and W v
/// for the smoother. Returns the sum over the rows of `step.log_peak` − ½ vᵀF⁻¹v.
fn update_means(
    model: &Kalman,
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

/// Whether the innovation is 0, up to rounding, in each combination of readings whose innovation
/// variance is 0. Those combinations are the rows of `constraints`.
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
