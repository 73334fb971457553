//! What comes before the recursions, task by task: each row's readings and the intercept of its state.

use std::sync::{Mutex, PoisonError};

use estep_logspace::strip::{Strip, scatter};
use estep_numeric::moments::BLOCK_ROWS;
use estep_numeric::parallel;

use super::downdate::Downdate;
use super::prepared::{Prepared, Scratch};
use super::track::Track;
use crate::model::Kalman;
use crate::model::reduction::Readings;
use crate::schedule::gather::{gather_cells, gather_inputs};
use crate::schedule::piece::{BLANK, COMPLETE, Piece, Task};

/// A group with fewer rows than this is quicker to reduce one row at a time. If R is full, so is
/// one with fewer rows than a quarter of the columns.
const FEW_ROWS: usize = 8;

impl Prepared<'_> {
    /// Collapses every row of the piece, and writes its state intercept and its readings to the track.
    /// Returns the part of the counted rows' log-density that does not depend on the state; see
    /// `Reduction::reduce_row`.
    pub(crate) fn reduce(&self, model: &Kalman, piece: &Piece, track: &mut Track) -> f64 {
        let stride = model.tiling.stride();
        track.steps.readings.resize_with(piece.groups.len(), Readings::default);
        let (mut rows, mut readings) = (&mut track.rows[..], &mut track.steps.readings[..]);
        let outputs: Vec<_> = (piece.tasks.iter())
            .map(|task| {
                Mutex::new((
                    rows.split_off_mut(..task.rows.len() * stride),
                    readings.split_off_mut(..task.groups.len()),
                ))
            })
            .collect();
        let parts = parallel::map(outputs.len(), |index| {
            let (Some(rows), Some(readings)) =
                &mut *outputs[index].lock().unwrap_or_else(PoisonError::into_inner)
            else {
                unreachable!("the tasks partition the piece");
            };
            self.scratch.with(|scratch| {
                self.reduce_task(model, piece, &piece.tasks[index], rows, readings, scratch)
            })
        });
        parts[piece.counted_tasks()].iter().sum()
    }

    /// Writes the intercept of each row of a task that begins at `start` in the data, and zero readings.
    fn fill_intercepts(&self, model: &Kalman, task: &Task, start: usize, rows: &mut [f64]) {
        let stride = model.tiling.stride();
        rows[..stride].fill(0.0);
        model.write_intercept(false, self.data.input(start), rows);
        let mut filled = stride;
        while filled < rows.len() {
            rows.copy_within(..filled.min(rows.len() - filled), filled);
            filled *= 2;
        }
        if model.system.transition_input.is_some() {
            for (row, intercept) in rows.chunks_exact_mut(stride).enumerate() {
                model.write_intercept(false, self.data.input(start + row), intercept);
            }
        }
        for row in task.first_rows.iter() {
            model.write_intercept(true, &[], &mut rows[row * stride..]);
        }
    }

    fn reduce_task(
        &self,
        model: &Kalman,
        piece: &Piece,
        task: &Task,
        rows: &mut [f64],
        readings: &mut [Readings],
        scratch: &mut Scratch,
    ) -> f64 {
        let (data, start) = (self.data, piece.rows.start + task.rows.start);
        let stride = model.tiling.stride();
        let (mean, (states, columns, inputs)) =
            (model.system.observation_mean(), model.system.shape());

        self.fill_intercepts(model, task, start, rows);
        let few_rows = FEW_ROWS.max(if model.reduction.is_correlated() { columns / 4 } else { 0 });
        let mut log_density = 0.0;
        for (group, readings) in piece.groups[task.groups.clone()].iter().zip(readings) {
            let example = data.row(start + group.rows.first());
            let is_rare = !matches!(group.pattern, COMPLETE | BLANK) && group.rows.len() < few_rows;
            if let Some(downdate) = is_rare.then(|| Downdate::new(model, example)).flatten() {
                downdate.describe(readings);
                for row in group.rows.iter() {
                    log_density += downdate.reduce(
                        data.row(start + row),
                        data.input(start + row),
                        &mut rows[row * stride + stride / 2..],
                    );
                }
                continue;
            }
            let Scratch { buffer, reduction: partial } = scratch;
            if group.pattern != COMPLETE {
                partial.select(&model.system, model.reduction.exact(), |i| !example[i].is_nan());
            }
            let reduction = if group.pattern == COMPLETE { &model.reduction } else { partial };
            reduction.describe(states, model.tiling, readings);
            if group.pattern == BLANK {
                continue;
            }
            let (controls, rest) =
                Strip::reuse(buffer, inputs + 2 * columns + readings.count).split_at_mut(inputs);
            let (cells, rest) = rest.split_at_mut(columns);
            let (spare, reduced) = rest.split_at_mut(columns);
            // Wide rows go in short blocks, which stay in the fastest cache.
            group.rows.for_each_block(if columns > 16 { 64 } else { BLOCK_ROWS }, |block| {
                gather_inputs(controls, data, start, block);
                gather_cells(cells, data, start, block);
                for &column in reduction.observed() {
                    mean.subtract(column, &mut cells[column], [&[], controls], block.len());
                }
                log_density += reduction.reduce(cells, spare, reduced, block.len());
                scatter(reduced, &mut rows[stride / 2..], stride, block);
            });
        }
        log_density
    }
}
