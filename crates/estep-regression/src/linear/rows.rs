//! From a block of rows to its regressors, and to the residuals of one state.

use estep_family::parts::Derived;
use estep_family::{BLOCK, Block, Family, Strip};

use super::{Linear, LinearNoise};

/// Whether the likelihood is conditional on each row. It is empty if there are no lags.
pub(super) type Conditioned = Vec<bool>;

#[derive(Default)]
struct Scratch {
    strips: Vec<Strip>,
    slots: Vec<usize>,
    derived: Derived,
}

/// A block of rows, ready for one state after another.
pub(super) struct Rows<'a> {
    pub(super) count: usize,
    /// 0 where a row is `left_out`.
    pub(super) regressors: &'a [Strip],
    /// The slots of the rows that have no density: those that are blank, or are conditioned on.
    pub(super) left_out: &'a [usize],
    columns: &'a [Strip],
    block: &'a Block<'a, Conditioned>,
    derived: &'a mut Derived,
}

impl<F: LinearNoise> Linear<F> {
    /// Lends `work` the rows of a block, and `room` spare strips.
    pub(super) fn with_rows(
        &self,
        block: &mut Block<Conditioned>,
        room: usize,
        work: impl FnOnce(&mut Rows, &mut [Strip]),
    ) {
        let (count, width) = (block.len(), self.columns());
        block.with_scratch(|block, Scratch { strips, slots, derived }| {
            let strips = Strip::reuse(strips, self.predictors.regressors() + width + room);
            let (regressors, rest) = strips.split_at_mut(self.predictors.regressors());
            let ((inputs, lagged), (columns, room)) =
                (regressors.split_at_mut(self.input_columns()), rest.split_at_mut(width));
            block.gather_inputs(inputs);
            let mut rows = [0; BLOCK];
            for (lag, strips) in (1..).zip(lagged.chunks_mut(width)) {
                let earlier = block.indices().iter().map(|row| row.saturating_sub(lag));
                rows.iter_mut().zip(earlier).for_each(|(row, earlier)| *row = earlier);
                block.gather_rows(&rows[..count], strips);
            }
            block.gather_rows(block.indices(), columns);

            block.blank().clone_into(slots);
            if self.lags > 0 {
                slots.extend((0..count).filter(|&slot| block.packed()[block.indices()[slot]]));
            }
            for strip in regressors.iter_mut() {
                slots.iter().for_each(|&slot| strip[slot] = 0.0);
            }
            let mut rows = Rows { count, regressors, left_out: slots, columns, block, derived };
            work(&mut rows, room);
        });
    }

    /// The residuals of one state, as a block for its noise.
    pub(super) fn residuals<'a>(&self, state: usize, rows: &'a mut Rows) -> Block<'a> {
        rows.derived.block(rows.block, |residuals| {
            for (column, residual) in residuals.iter_mut().enumerate() {
                residual.clone_from(&rows.columns[column]);
                let predictor = self.predictors.residual(state * self.columns() + column);
                predictor.apply(residual, rows.regressors, rows.count);
                residual.clear_tail(rows.count);
                rows.left_out.iter().for_each(|&slot| residual[slot] = 0.0);
            }
        })
    }
}
