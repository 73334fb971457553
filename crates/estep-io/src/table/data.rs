//! A table as the models' `Data`, and their errors in the terms of its files.

use std::ops::Range;

use estep_mixture::{Data, Part};

use super::Table;
use crate::error::{Error, ModelError, Place, Result};

impl Table {
    /// All rows, with their sequences and any weights, labels and inputs.
    pub fn data(&self) -> Result<Data<'_>> {
        self.slice(0..self.rows)?
            .with_lengths(&self.lengths)
            .map_err(|error| self.explain(error, 0))
    }

    /// Some rows, as one sequence.
    pub fn slice(&self, rows: Range<usize>) -> Result<Data<'_>> {
        let cells = |width: usize| rows.start * width..rows.end * width;
        let (columns, inputs) = (self.schema.columns, self.schema.inputs);
        let build = || {
            let mut data = Data::from_rows(&self.values[cells(columns)], columns)?;
            if let Some(weights) = self.weights.get(rows.clone()) {
                data = data.with_weights(weights)?;
            }
            if let Some(labels) = self.labels.get(rows.clone()) {
                data = data.with_labels(labels)?;
            }
            data.with_inputs(&self.inputs[cells(inputs)], inputs)
        };
        build().map_err(|error| self.explain(error, rows.start))
    }

    /// A model's complaint about data that start at `first_row`, with file, line and column.
    pub fn explain(&self, error: ModelError, first_row: usize) -> Error {
        let files = match &self.origins.files[..] {
            [(only, _)] => only.clone(),
            files => format!("{} and {} more", files[0].0, files.len() - 1),
        };
        explain(error, &files, |row, part| self.locate((first_row + row).min(self.rows - 1), part))
    }
}

pub(super) fn explain(
    error: ModelError,
    file: &str,
    locate: impl Fn(usize, Option<Part>) -> Place,
) -> Error {
    match error {
        ModelError::Value { row, part, reason } => locate(row, Some(part)).error(reason),
        ModelError::Impossible { row } => {
            locate(row, None).error("this row is impossible: the model gives it probability zero")
        }
        other => Place::file(file).error(other.to_string()),
    }
}
