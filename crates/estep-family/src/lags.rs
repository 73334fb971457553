//! Rows that depend on those before them.

use crate::{Data, Error, Family, Result, Rows};

/// For each row, whether it is only conditioned on and adds no term to the likelihood. That is so if fewer
/// than `lags` rows precede it in its sequence, or if one of the `lags` rows before it has a missing cell.
pub fn conditioned(data: Data<'_>, lags: usize) -> impl Iterator<Item = bool> {
    data.sequences().flat_map(move |rows| {
        rows.scan(0, move |whole: &mut usize, row| {
            let has_gap = data.has_missing() && data.row(row).iter().any(|x| x.is_nan());
            Some(std::mem::replace(whole, if has_gap { 0 } else { *whole + 1 }) < lags)
        })
    })
}

/// The latest rows of a sequence, up to the number that a family's next row depends on.
#[derive(Clone, Debug)]
pub struct Past {
    /// The latest first.
    values: Vec<f64>,
    columns: usize,
    lags: usize,
}

impl Past {
    /// Replaces the latest row.
    pub fn amend(&mut self, row: &[f64]) {
        self.values[..row.len()].copy_from_slice(row);
    }

    /// The empty history, at the start of a sequence.
    pub fn new(family: &impl Family) -> Self {
        Self { values: Vec::new(), columns: family.columns(), lags: family.lags() }
    }

    /// The history that consists of the rows in `values`, the latest first.
    pub(crate) fn of(family: &impl Family, values: &[f64]) -> Self {
        Self { values: values.to_vec(), ..Self::new(family) }
    }

    /// The history at the end of the last sequence in `data`, which must suit the family.
    pub fn after(family: &impl Family, data: Data<'_>) -> Self {
        let (mut past, last) = (Self::new(family), data.sequences().last().unwrap_or_default());
        past.values.extend(last.rev().take(past.lags).flat_map(|row| data.row(row)));
        past
    }

    /// The number of rows that it keeps, P.
    pub fn lags(&self) -> usize {
        self.lags
    }

    /// Whether it has all P rows, and they have no missing cell.
    pub fn is_complete(&self) -> bool {
        self.values.len() >= self.lags * self.columns && !self.values.iter().any(|x| x.is_nan())
    }

    /// Takes in the next row.
    pub fn push(&mut self, row: &[f64]) {
        if self.lags > 0 {
            self.values.splice(0..0, row.iter().copied());
            self.values.truncate(self.lags * self.columns);
        }
    }

    /// Calls `work` with a data set made of the stored rows followed by `row`. An error about a row is
    /// reported as being about row 0, as if `row` had been passed alone.
    pub fn before<T>(
        &self,
        (row, inputs, label): (&[f64], &[f64], Option<usize>),
        work: impl FnOnce(Data<'_>) -> Result<T>,
    ) -> Result<T> {
        let labels = [label];
        let alone = Data::from_rows(row, row.len())?.with_labels(&labels)?;
        let alone = alone.with_inputs(inputs, inputs.len())?;
        let earlier = self.values.len() / self.columns;
        if earlier == 0 || row.len() != self.columns {
            return work(alone);
        }
        let values = self.values.rchunks(self.columns).flatten().chain(row);
        let rows = Rows {
            labels: std::iter::repeat_n(None, earlier).chain(labels).collect(),
            inputs: inputs.repeat(earlier + 1),
            input_columns: inputs.len(),
            ..Rows::new(values.copied().collect(), self.columns)
        };
        work(rows.data()?).map_err(|mut error| {
            if let Error::Value { row, .. } | Error::Impossible { row } = &mut error {
                *row = 0;
            }
            error
        })
    }

    /// The rows one after another, the latest first.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}
