//! Calling a family on blocks of data, with the rules that hold for every family: a row with
//! every cell missing has the density 1 and no weight, and a known state rules out the others.

use std::ops::Range;

use estep_em::Part;

use crate::block::{Cells, Packed, Presence, Workspace};
use crate::faer::{Mat, MatRef};
use crate::{BLOCK, Block, Data, Error, Family, Prior, Result, Strip};

impl<P: Default> Packed<P> {
    /// Checks that the data suit the family, and packs them.
    pub fn new<F: Family<Packed = P>>(family: &F, data: Data<'_>) -> Result<Self> {
        let mut packed = Self::default();
        packed.refill(family, data)?;
        Ok(packed)
    }

    /// [`Self::new`] for other data, in the same memory.
    pub fn refill<F: Family<Packed = P>>(&mut self, family: &F, data: Data<'_>) -> Result<()> {
        data.require_columns(family.columns())?;
        if !family.reads_sparse() {
            data.require_dense("this family")?;
        }
        // Any further inputs are the model's covariates.
        if data.input_columns() < family.input_columns() {
            require_input_columns(family, 0, data)?;
        }
        let states = family.states();
        for (row, label) in data.labels().unwrap_or_default().iter().enumerate() {
            if let Some(label) = label.filter(|&label| label >= states) {
                let reason = format!("there is no state {label}: the {states} states count from 0");
                return Err(Error::Value { row, part: Part::Label, reason });
            }
        }
        self.presence.clear();
        if data.has_missing() {
            self.presence.extend((0..data.rows()).map(|row| {
                match data.row(row).iter().filter(|value| value.is_nan()).count() {
                    0 => Presence::Whole,
                    missing if missing == data.columns() => Presence::Blank,
                    _ => Presence::Partial,
                }
            }));
        }
        family.pack(data, &mut self.family)
    }

    /// What [`Family::pack`] made of the data.
    pub fn family(&self) -> &P {
        &self.family
    }

    pub(crate) fn block<'a>(
        &'a self,
        data: Cells<'a>,
        workspace: &'a mut Workspace,
    ) -> Block<'a, P> {
        if !std::mem::replace(&mut workspace.classified, true) {
            workspace.partial.clear();
            workspace.blank.clear();
            let slots = if self.presence.is_empty() { 0 } else { workspace.indices().len() };
            for slot in 0..slots {
                match self.presence[workspace.indices()[slot]] {
                    Presence::Whole => {}
                    Presence::Partial => workspace.partial.push(slot),
                    Presence::Blank => workspace.blank.push(slot),
                }
            }
        }
        Block { data, packed: &self.family, workspace }
    }

    /// Finds the blank rows among those selected, as [`Self::log_densities`] does on its way.
    pub fn classify(&self, data: Data<'_>, workspace: &mut Workspace) {
        self.block(Cells::of(&data, 0), workspace);
    }

    /// Sets `out[k][i]` to ln p(selected row i | state k), or to −∞ if its label is another state.
    pub fn log_densities<F: Family<Packed = P>>(
        &self,
        family: &F,
        data: Data<'_>,
        workspace: &mut Workspace,
        out: &mut [Strip],
    ) {
        let cells = Cells::of(&data, family.input_columns());
        family.log_densities(&mut self.block(cells, workspace), out);
        for (state, strip) in out.iter_mut().enumerate() {
            workspace.clear_blank_rows(strip);
            let Some(labels) = data.labels() else { continue };
            for (value, &row) in strip.iter_mut().zip(workspace.indices()) {
                if labels[row].is_some_and(|label| label != state) {
                    *value = f64::NEG_INFINITY;
                }
            }
        }
    }

    /// Adds the selected rows to the statistics. The weights of blank rows are set to 0.
    pub fn accumulate<F: Family<Packed = P>>(
        &self,
        family: &F,
        data: Data<'_>,
        workspace: &mut Workspace,
        weights: &mut [Strip],
        statistics: &mut F::Statistics,
    ) {
        let mut block = self.block(Cells::of(&data, family.input_columns()), workspace);
        weights.iter_mut().for_each(|strip| block.workspace.clear_blank_rows(strip));
        family.accumulate(&mut block, weights, statistics);
    }

    /// The statistics of all rows under given rows × K weights.
    pub fn statistics<F: Family<Packed = P>>(
        &self,
        family: &F,
        data: Data<'_>,
        weights: MatRef<'_, f64>,
    ) -> F::Statistics {
        let mut statistics = family.zero();
        for_each_block(data, family.states(), |rows, workspace, strips| {
            for (state, strip) in strips.iter_mut().enumerate() {
                for (weight, row) in strip.iter_mut().zip(rows.clone()) {
                    *weight = weights[(row, state)] * data.weight(row);
                }
            }
            self.accumulate(family, data, workspace, strips, &mut statistics);
        });
        statistics
    }

    /// The family after this many M-steps, on rows whose rows × K `weights` stay as they are.
    pub fn refit<F: Family<Packed = P>>(
        &self,
        family: F,
        data: Data<'_>,
        weights: MatRef<'_, f64>,
        prior: &Prior,
        updates: usize,
    ) -> Result<F> {
        (0..updates).try_fold(family, |family, _| {
            family.update(&self.statistics(&family, data, weights), Some(prior))
        })
    }

    /// Sets a rows × K matrix to the [`Self::log_densities`] of all rows.
    pub fn fill_table<F: Family<Packed = P>>(
        &self,
        family: &F,
        data: Data<'_>,
        table: &mut Mat<f64>,
    ) {
        for_each_block(data, family.states(), |rows, workspace, strips| {
            self.log_densities(family, data, workspace, strips);
            for (state, strip) in strips.iter().enumerate() {
                table.col_as_slice_mut(state)[rows.clone()].copy_from_slice(&strip[..rows.len()]);
            }
        });
    }

    /// ln p(row | its state on the `path`), for each row.
    pub fn along<F: Family<Packed = P>>(
        &self,
        family: &F,
        data: Data<'_>,
        path: &[usize],
    ) -> Vec<f64> {
        let mut log_densities = Vec::with_capacity(path.len());
        for_each_block(data, family.states(), |rows, workspace, strips| {
            self.log_densities(family, data, workspace, strips);
            log_densities.extend(path[rows].iter().enumerate().map(|(slot, &k)| strips[k][slot]));
        });
        log_densities
    }
}

/// Refuses data whose inputs are not those of the family followed by so many `covariates`.
pub fn require_input_columns(
    family: &impl Family,
    covariates: usize,
    data: Data<'_>,
) -> Result<()> {
    let (inputs, given) = (family.input_columns(), data.input_columns());
    if inputs + covariates == given {
        return Ok(());
    }
    let more = if covariates > 0 { format!(" and {covariates} covariates") } else { String::new() };
    Err(Error::Data(format!("the model has {inputs} inputs{more}, but the data have {given}")))
}

fn for_each_block(
    data: Data<'_>,
    states: usize,
    mut work: impl FnMut(Range<usize>, &mut Workspace, &mut [Strip]),
) {
    let (mut workspace, mut strips) = (Workspace::default(), vec![Strip::default(); states]);
    for first in (0..data.rows()).step_by(BLOCK) {
        let rows = first..data.rows().min(first + BLOCK);
        workspace.select(rows.clone());
        work(rows, &mut workspace, &mut strips);
    }
}

/// The rows × K table of ln p(row | state).
pub fn log_densities<F: Family>(family: &F, data: Data<'_>) -> Result<Mat<f64>> {
    let (packed, mut table) =
        (Packed::new(family, data)?, Mat::zeros(data.rows(), family.states()));
    packed.fill_table(family, data, &mut table);
    Ok(table)
}
