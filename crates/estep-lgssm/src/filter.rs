//! The Kalman filter: rows are reduced in blocks, then the means follow the chain of steps.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use estep_em::parallel::{self, Pool};
use estep_em::{Data, Error, Result};

use crate::Lgssm;
use crate::chain::Chain;
use crate::layout::{self, BLANK, Block, COMPLETE, Group, Piece};
use crate::moments::BATCH;
use crate::panel::{Panel, gather, gather_inputs, scatter_vectors};
use crate::roughness::Roughness;
use crate::sensors::{Readings, Sensors};
use crate::step::{GAINS, Step};
use crate::tiles::{Quad, Tile, Tiling, ZERO, element, element_mut, split_mut};

/// An exact reading agrees with its prediction if they differ by less than this share.
const AGREEMENT: f64 = 1e-8;

/// Data that are cut into pieces, with storage that is reused between updates.
#[derive(Debug)]
pub struct LgssmData<'a> {
    pub(crate) data: Data<'a>,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) roughness: std::sync::OnceLock<Roughness>,
    pub(crate) scratch: Pool<Scratch>,
    tracks: Pool<Track>,
}

/// The working storage of a block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) panel: Panel,
    pub(crate) sensors: Sensors,
}

impl Scratch {
    /// The sensors of a group, one of whose rows is `row`.
    pub(crate) fn sensors<'a>(
        &'a mut self,
        model: &'a Lgssm,
        group: &Group,
        row: &[f64],
    ) -> (&'a Sensors, &'a mut Panel) {
        if group.pattern == COMPLETE {
            return (&model.sensors, &mut self.panel);
        }
        self.sensors.select(
            &model.system,
            model.sensors.exact(),
            |i| !row[i].is_nan(),
            &mut self.panel,
        );
        (&self.sensors, &mut self.panel)
    }
}

/// The working storage of a piece.
#[derive(Debug, Default)]
pub(crate) struct Track {
    /// Two vectors a row. The first holds B u + b, or μ at the start of a sequence, then the
    /// filtered mean, then the smoothed mean. The second holds the readings, then the shift of ξ.
    pub(crate) rows: Vec<Quad>,
    /// One for each group of the piece.
    pub(crate) readings: Vec<Readings>,
    pub(crate) chain: Chain,
    /// Those of the sequence that was filtered last.
    pub(crate) spans: Vec<Span>,
    pub(crate) vectors: Vec<Quad>,
    pub(crate) matrices: Vec<Tile>,
}

/// Rows that share a step.
#[derive(Debug)]
pub(crate) struct Span {
    pub(crate) rows: Range<usize>,
    pub(crate) step: usize,
    pub(crate) group: usize,
}

impl<'a> LgssmData<'a> {
    pub(crate) fn new(model: &Lgssm, data: Data<'a>) -> Result<Self> {
        model.require_data(data)?;
        let (roughness, scratch, tracks) = Default::default();
        Ok(Self { data, pieces: layout::pieces(data), roughness, scratch, tracks })
    }

    pub(crate) fn with_track<R>(&self, work: impl FnOnce(&mut Track) -> R) -> R {
        self.tracks.with(work)
    }

    /// Filters each sequence of a piece and shows it to `look_back`. Returns the log-likelihood.
    pub(crate) fn filter(
        &self,
        model: &Lgssm,
        piece: &Piece,
        track: &mut Track,
        mut look_back: Option<&mut dyn FnMut(&mut Track)>,
    ) -> Result<f64> {
        let mut log_likelihood = self.reduce(model, piece, track);
        track.chain.reset(model, piece.sequences.len(), look_back.is_some());
        for runs in &piece.sequences {
            log_likelihood += track.filter(model, piece, runs.clone())?;
            if let Some(look_back) = &mut look_back {
                look_back(track);
            }
        }
        crate::require_finite(log_likelihood, "the log-likelihood")
    }

    /// Fills the track's rows and readings, and returns the log-density of what the readings omit.
    fn reduce(&self, model: &Lgssm, piece: &Piece, track: &mut Track) -> f64 {
        let stride = 2 * model.tiling.n;
        if track.rows.len() < piece.rows.len() * stride {
            track.rows.resize(piece.rows.len() * stride, ZERO);
        }
        track.readings.resize_with(piece.groups.len(), Readings::default);
        let (mut rows, mut readings) = (&mut track.rows[..], &mut track.readings[..]);
        let tasks: Vec<_> = (piece.blocks.iter())
            .map(|block| {
                Mutex::new((
                    rows.split_off_mut(..block.rows.len() * stride),
                    readings.split_off_mut(..block.groups.len()),
                ))
            })
            .collect();
        let parts = parallel::map(tasks.len(), |index| {
            let (Some(rows), Some(readings)) =
                &mut *tasks[index].lock().unwrap_or_else(PoisonError::into_inner)
            else {
                unreachable!("the blocks partition the piece");
            };
            self.scratch.with(|scratch| {
                self.reduce_block(model, piece, &piece.blocks[index], rows, readings, scratch)
            })
        });
        parts.iter().sum()
    }

    fn reduce_block(
        &self,
        model: &Lgssm,
        piece: &Piece,
        block: &Block,
        rows: &mut [Quad],
        readings: &mut [Readings],
        scratch: &mut Scratch,
    ) -> f64 {
        let (data, start, n) = (self.data, piece.rows.start + block.rows.start, model.tiling.n);
        let (states, columns, inputs) = model.system.shape();

        rows[..2 * n].fill(ZERO);
        set_drive(model, false, data.input(start), rows);
        let mut filled = 2 * n;
        while filled < rows.len() {
            rows.copy_within(..filled.min(rows.len() - filled), filled);
            filled *= 2;
        }
        if model.system.transition_input.is_some() {
            for (row, drive) in rows.chunks_exact_mut(2 * n).enumerate() {
                set_drive(model, false, data.input(start + row), drive);
            }
        }
        for &row in &block.first_rows {
            set_drive(model, true, &[], &mut rows[row * 2 * n..]);
        }

        let mut log_density = 0.0;
        for (group, readings) in piece.groups[block.groups.clone()].iter().zip(readings) {
            let (sensors, panel) = scratch.sensors(model, group, data.row(start + group.rows[0]));
            sensors.describe(states, model.tiling, readings);
            if group.pattern == BLANK {
                continue;
            }
            let (controls, rest) =
                panel.lines(inputs + 2 * columns + readings.count).split_at_mut(inputs);
            let (cells, rest) = rest.split_at_mut(columns);
            let (spare, reduced) = rest.split_at_mut(columns);
            // Wide rows go in short batches, which stay in the fastest cache.
            for batch in group.rows.chunks(if columns > 16 { 64 } else { BATCH }) {
                gather_inputs(controls, data, start, batch);
                gather(cells, &data.values()[start * columns..], batch);
                if inputs > 0 || model.system.observation_offset.is_some() {
                    for &column in sensors.observed() {
                        model.reading.subtract(column, &mut cells[column], controls, batch.len());
                    }
                }
                let cells = if sensors.is_in_order() {
                    &mut *cells
                } else {
                    sensors.arrange(cells, spare, batch.len())
                };
                log_density += sensors.reduce(cells, reduced, batch.len());
                scatter_vectors(reduced, &mut rows[n..], 2 * n, batch);
            }
        }
        log_density
    }
}

/// Writes the part of a state's prediction that does not depend on the state before it.
pub(crate) fn set_drive(model: &Lgssm, first: bool, input: &[f64], drive: &mut [Quad]) {
    for i in 0..model.states() {
        *element_mut(drive, i) =
            if first { model.system.initial_mean[i] } else { model.next_state.drive(i, input) };
    }
}

impl Track {
    /// Filters one sequence, and returns the log-density of its readings.
    fn filter(&mut self, model: &Lgssm, piece: &Piece, runs: Range<usize>) -> Result<f64> {
        let stride = 2 * model.tiling.n;
        self.spans.clear();
        self.vectors.clear();
        self.vectors.resize(FILTER_VECTORS * model.tiling.n, ZERO);
        let (mut log_density, mut current) = (0.0, None);
        for run in &piece.runs[runs] {
            let cells = (piece.groups[run.group].pattern, run.group);
            let mut row = run.rows.start;
            while row < run.rows.end {
                let index = self.chain.advance(model, &self.readings, current, cells);
                let (step, gains) = self.chain.gains(model, index);
                let end = if step.steady { run.rows.end } else { row + 1 };
                let rows = &mut self.rows[row * stride..end * stride];
                log_density += filter_means(
                    model,
                    &self.readings[run.group],
                    step,
                    gains,
                    rows,
                    &mut self.vectors,
                )
                .map_err(|offset| Error::Impossible { row: piece.rows.start + row + offset })?;
                self.spans.push(Span { rows: row..end, step: index, group: run.group });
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
    rows: &mut [Quad],
    vectors: &mut [Quad],
) -> Result<f64, usize> {
    if !step.redundant {
        return Ok(update_means(model, readings, step, gains, rows, vectors));
    }
    let (t, mut log_density) = (model.tiling, 0.0);
    for (offset, row) in rows.chunks_exact_mut(2 * t.n).enumerate() {
        log_density += update_means(model, readings, step, gains, row, vectors);
        let ([.., verify], [_, predicted, error]) =
            (t.split::<GAINS>(gains), split_mut(vectors, t.n));
        if !agrees(t, verify, &readings.loadings, predicted, error) {
            return Err(offset);
        }
    }
    Ok(log_density)
}

fn update_means(
    model: &Lgssm,
    readings: &Readings,
    step: Step,
    gains: &[Tile],
    rows: &mut [Quad],
    vectors: &mut [Quad],
) -> f64 {
    model.tiling.run(
        #[inline(always)]
        |t| {
            let n = t.n;
            let ([transition], [loadings]) =
                (t.split(&model.transition), t.split(&readings.loadings));
            let [innovate, correct, shift] = t.split(gains);
            let mut squares = ZERO;
            t.hold(
                vectors,
                n,
                #[inline(always)]
                |[mean, predicted, error]: [_; FILTER_VECTORS]| {
                    for row in rows.chunks_exact_mut(2 * n) {
                        for i in 0..n {
                            predicted[i] = t.apply(transition, mean, i, row[i]);
                        }
                        for i in 0..n {
                            error[i] = t.apply(loadings, predicted, i, t.sub(ZERO, row[n + i]));
                        }
                        for i in 0..n {
                            mean[i] = t.apply(correct, error, i, predicted[i]);
                            (row[i], row[n + i]) = (mean[i], t.apply(shift, error, i, ZERO));
                            let innovation = t.apply(innovate, error, i, ZERO);
                            squares = t.mul_add(innovation, innovation, squares);
                        }
                    }
                },
            );
            (rows.len() / (2 * n)) as f64 * step.log_peak - 0.5 * squares.0.iter().sum::<f64>()
        },
    )
}

/// Whether the exact readings that were known beforehand have the values that they must have.
fn agrees(
    t: Tiling,
    verify: &[Tile],
    loadings: &[Tile],
    predicted: &[Quad],
    error: &[Quad],
) -> bool {
    let all = || 0..4 * t.n;
    let largest = all().map(|k| element(predicted, k).abs()).fold(0.0, f64::max);
    let size = |j| {
        element(error, j).abs()
            + largest * all().map(|k| t.entry(loadings, j, k).abs()).sum::<f64>()
    };
    all().all(|i| {
        let terms =
            || all().map(|j| (j, t.entry(verify, i, j))).filter(|&(_, weight)| weight != 0.0);
        let mismatch: f64 = terms().map(|(j, weight)| weight * element(error, j)).sum();
        mismatch.abs() <= AGREEMENT * terms().map(|(j, weight)| weight.abs() * size(j)).sum::<f64>()
    })
}
