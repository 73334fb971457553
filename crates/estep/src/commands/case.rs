//! One model with its rows, and a result that has a line for each of those.

use anyhow::Result;
use estep_io::Table;
use estep_model::{AnyModel, ModelFile, NO_ROW};

use super::names::with_header;
use crate::{
    output::{Csv, Output},
    progress,
};

/// One model, and the rows that it is applied to.
pub(super) struct Case<'a> {
    pub(super) file: &'a ModelFile,
    pub(super) model: &'a AnyModel,
    pub(super) table: &'a Table,
    /// The number of the group, if the rows are those of one.
    pub(super) group: Option<usize>,
    /// What the work on it has to say.
    pub(super) warning: Option<String>,
}

/// Writes the results for a row of a table.
pub(super) type Results<'a> = dyn FnMut(&mut Csv, usize) -> Result<()> + 'a;

impl Case<'_> {
    /// Starts a result for each row. A group's kept cells are added when the groups are joined.
    pub(super) fn begin(&self, output: Output, header: Vec<String>) -> Csv {
        with_header(output, self.group.map_or(self.table.kept_names(), |_| &[]), header)
    }

    /// A line for each row of the files: its kept cells, and then its `width` results.
    pub(super) fn write_rows(
        &self,
        csv: &mut Csv,
        width: usize,
        results: &mut Results,
    ) -> Result<()> {
        for index in 0..self.table.given_rows() {
            if self.group.is_none() {
                self.table.kept(index).for_each(|cell| csv.text(&cell));
            }
            match self.table.position(index) {
                NO_ROW => csv.blanks(width),
                row => results(csv, row)?,
            }
            if index == 0 {
                progress::finish();
            }
            csv.end_row()?;
        }
        Ok(())
    }

    /// [`Self::begin`], and then [`Self::write_rows`].
    pub(super) fn write(
        &self,
        output: Output,
        header: Vec<String>,
        results: &mut Results,
    ) -> Result<Csv> {
        let (width, mut csv) = (header.len(), self.begin(output, header));
        self.write_rows(&mut csv, width, results).map(|()| csv)
    }
}
