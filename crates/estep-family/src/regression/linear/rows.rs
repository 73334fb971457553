//! From a block of rows to its regressors, and to the residuals of one state.

use estep_logspace::strip::gather;

use super::{Linear, LinearNoise};
use crate::block::{Cells, Scratch, Workspace};
use crate::{BLOCK, Block, Family, Strip};

/// Whether the likelihood is conditional on each row. It is empty if there are no lags.
pub(super) type Conditioned = Vec<bool>;

/// A block of rows, ready for one state after another.
pub(super) struct Rows<'a> {
    pub(super) count: usize,
    /// 0 where a row is `silent`.
    pub(super) regressors: &'a [Strip],
    /// The slots of the rows that have no density: those that are blank, or are conditioned on.
    pub(super) silent: &'a [usize],
    columns: &'a [Strip],
    workspace: &'a Workspace,
    derived: &'a mut Workspace,
    table: &'a mut Vec<f64>,
}

impl<F: LinearNoise> Linear<F> {
    /// Lends `work` the rows of a block, and `room` strips of its own.
    pub(super) fn with_rows(
        &self,
        block: &mut Block<Conditioned>,
        room: usize,
        work: impl FnOnce(&mut Rows, &mut [Strip]),
    ) {
        let (count, width) = (block.len(), self.columns());
        block.with_scratch(|block, Scratch { strips, numbers: table, derived, slots, .. }| {
            let strips = Strip::reuse(strips, self.predictors.regressors() + width + room);
            let (regressors, rest) = strips.split_at_mut(self.predictors.regressors());
            let ((inputs, lagged), (columns, room)) =
                (regressors.split_at_mut(self.input_columns()), rest.split_at_mut(width));
            block.gather_inputs(inputs);
            let mut rows = [0; BLOCK];
            for (lag, strips) in (1..).zip(lagged.chunks_mut(width)) {
                let earlier = block.indices().iter().map(|row| row.saturating_sub(lag));
                rows.iter_mut().zip(earlier).for_each(|(row, earlier)| *row = earlier);
                gather(strips, block.data.values, width, &rows[..count]);
            }
            gather(columns, block.data.values, width, block.indices());

            slots.clone_from(&block.workspace.blank);
            if self.lags > 0 {
                slots.extend((0..count).filter(|&slot| block.packed[block.indices()[slot]]));
            }
            for strip in regressors.iter_mut() {
                slots.iter().for_each(|&slot| strip[slot] = 0.0);
            }
            let workspace = &*block.workspace;
            let mut rows =
                Rows { count, regressors, silent: slots, columns, workspace, derived, table };
            work(&mut rows, room);
        });
    }

    /// The residuals of one state, as a block for its noise.
    pub(super) fn residuals<'a>(&self, state: usize, rows: &'a mut Rows) -> Block<'a> {
        let (count, width, gaps) = (rows.count, self.columns(), &rows.workspace.partial);
        let residuals = rows.derived.derive(rows.workspace, width);
        rows.table.resize(if gaps.is_empty() { 0 } else { count * width }, 0.0);
        for (column, residual) in residuals.iter_mut().enumerate() {
            residual.clone_from(&rows.columns[column]);
            self.predictors.residual(state * width + column).apply(
                residual,
                rows.regressors,
                count,
            );
            residual.clear_tail(count);
            gaps.iter().for_each(|&slot| rows.table[slot * width + column] = residual[slot]);
            rows.silent.iter().for_each(|&slot| residual[slot] = 0.0);
        }
        let data = Cells {
            values: rows.table,
            columns: width,
            inputs: &[],
            input_columns: 0,
            input_stride: 0,
        };
        Block { data, packed: &(), workspace: rows.derived }
    }
}
