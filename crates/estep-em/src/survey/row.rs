//! A row that a survey keeps.

use crate::Data;

/// A copy of one row, which is sparse if the data are.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct SampledRow {
    /// The column of each value, unless there is a value for every column.
    columns: Option<Vec<u32>>,
    values: Vec<f64>,
}

impl SampledRow {
    pub(super) fn of(data: Data<'_>, row: usize) -> Self {
        match data.sparse_row(row) {
            Some((columns, values)) => {
                Self { columns: Some(columns.into()), values: values.into() }
            }
            None => Self { columns: None, values: data.row(row).into() },
        }
    }

    /// The column and the value of each cell that is stored. The others are 0.
    pub(super) fn stored(&self) -> impl Iterator<Item = (usize, f64)> {
        let column = |at: usize| self.columns.as_ref().map_or(at, |columns| columns[at] as usize);
        self.values.iter().enumerate().map(move |(at, &value)| (column(at), value))
    }

    pub(super) fn get(&self, column: usize) -> f64 {
        let Some(columns) = &self.columns else { return self.values[column] };
        columns.binary_search(&(column as u32)).map_or(0.0, |at| self.values[at])
    }

    /// The row of these columns alone.
    pub(super) fn of_columns(&self, columns: &[usize]) -> Self {
        Self { columns: None, values: columns.iter().map(|&column| self.get(column)).collect() }
    }
}
