//! Cuts the data into batches of independent rows or whole sequences, so that inference needs
//! bounded memory.

use std::ops::Range;

use crate::{AnyModel, Data, Result};

/// The numbers that inference holds for a batch, unless one sequence needs more: 8 MB.
pub(super) const BATCH_NUMBERS: usize = 1 << 20;

/// Any rows of a mixture's data, or whole sequences.
#[derive(Debug)]
pub(super) struct Batch {
    pub(super) rows: Range<usize>,
    lengths: Vec<usize>,
}

impl Batch {
    /// Calls `work` on the rows of this batch. Row numbers in its errors are translated to those of
    /// `data`.
    pub(super) fn with_data<T>(
        &self,
        data: Data<'_>,
        work: impl FnOnce(Data<'_>) -> Result<T>,
    ) -> Result<T> {
        let rows = data.slice(self.rows.clone())?.with_lengths(&self.lengths)?;
        work(rows).map_err(|error| error.after_rows(self.rows.start))
    }
}

impl AnyModel {
    pub(super) fn batches(&self, data: Data<'_>) -> Vec<Batch> {
        let most = (BATCH_NUMBERS / self.most_numbers_per_row()).max(1);
        let units: Box<dyn Iterator<Item = Range<usize>>> = match self {
            Self::Mixture(_) if self.lags() == 0 && !self.is_by_subject() => Box::new(
                (0..data.rows()).step_by(most).map(|first| first..data.rows().min(first + most)),
            ),
            _ => Box::new(data.sequences()),
        };
        let mut batches: Vec<Batch> = Vec::new();
        for rows in units {
            match batches.last_mut() {
                Some(batch) if batch.rows.len() + rows.len() <= most => {
                    batch.lengths.push(rows.len());
                    batch.rows.end = rows.end;
                }
                _ => batches.push(Batch { lengths: vec![rows.len()], rows }),
            }
        }
        batches
    }
}
