//! Reduces one row at a time, for the online filter and for models that vary with time.

use super::downdate::Downdate;
use crate::model::Kalman;
use crate::model::reduction::{Readings, Reduction};

/// Up to this many columns, factoring R anew is as quick as a downdate.
const NARROW: usize = 16;

/// The reduction of the latest row, in storage that serves every row.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowReader {
    /// Which cells the row has.
    observed: Vec<bool>,
    is_complete: bool,
    /// The reduction of a row that is not complete.
    partial: Reduction,
    pub(crate) readings: Readings,
    cells: Vec<f64>,
}

impl RowReader {
    /// Forgets the latest row, which may have been of another model.
    pub(crate) fn reset(&mut self) {
        self.observed.clear();
    }

    /// A reader that has room for any row of this model, and so never allocates.
    pub(crate) fn with_room(model: &Kalman) -> Self {
        let mut reader = Self { cells: vec![0.0; model.columns()], ..Self::default() };
        reader.partial.select(&model.system, model.reduction.exact(), |_| true);
        reader.select(model, &vec![0.0; model.columns()]);
        reader
    }

    /// Prepares the loadings H for the cells that this row has, where `model` holds that row's
    /// matrices. Returns whether H may differ from that of the row before.
    #[inline]
    pub(crate) fn select(&mut self, model: &Kalman, row: &[f64]) -> bool {
        let observed = || row.iter().map(|value| !value.is_nan());
        if !model.observation_varies() && observed().eq(self.observed.iter().copied()) {
            return false;
        }
        self.observed.clear();
        self.observed.extend(observed());
        self.is_complete = !self.observed.contains(&false);
        if !self.is_complete {
            self.partial.select(&model.system, model.reduction.exact(), |i| self.observed[i]);
        }
        let reduction = if self.is_complete { &model.reduction } else { &self.partial };
        reduction.describe(model.states(), model.tiling, &mut self.readings);
        true
    }

    /// [`Self::select`] and [`Self::reduce`] at once, for a wide row with a full R and a few gaps. It
    /// costs D² rather than D³, but allocates.
    pub(crate) fn downdate(
        &mut self,
        model: &Kalman,
        first: bool,
        [row, inputs]: [&[f64]; 2],
        slot: &mut [f64],
    ) -> Option<f64> {
        let suits = row.len() > NARROW
            && row.iter().any(|value| value.is_nan())
            && model.precision().is_some();
        let downdate = suits.then(|| Downdate::new(model, row))??;
        self.reset();
        downdate.describe(&mut self.readings);
        slot.fill(0.0);
        model.write_intercept(first, inputs, slot);
        Some(downdate.reduce(row, inputs, &mut slot[4 * model.tiling.n..]))
    }

    /// Writes the state intercept and the readings of the selected row to its `slot` in a track.
    /// Returns the part of the row's log-density that does not depend on the state; see
    /// `Reduction::reduce_row`.
    #[inline]
    pub(crate) fn reduce(
        &mut self,
        model: &Kalman,
        first: bool,
        [row, inputs]: [&[f64]; 2],
        slot: &mut [f64],
    ) -> f64 {
        slot.fill(0.0);
        model.write_intercept(first, inputs, slot);
        let reduction = if self.is_complete { &model.reduction } else { &self.partial };
        let mean = model.system.observation_mean();
        self.cells.clear();
        self.cells.extend(reduction.observed().iter().map(|&i| row[i] - mean.intercept(i, inputs)));
        reduction.reduce_row(&mut self.cells, &mut slot[4 * model.tiling.n..])
    }
}
