//! The states of data in memory, a row at a time, with no rows × K table.

use super::batches::Batch;
use super::memory::{MANY_NUMBERS, require_memory};
use crate::{AnyModel, Beliefs, Data, Error, Given, Model, Online, Result};

/// Infers the states of a batch of rows when the first of them is asked for, and drops them after
/// the last. Only smoothing one long sequence needs memory for all its rows.
#[derive(Debug)]
pub struct Stream<'a> {
    model: &'a AnyModel,
    data: Data<'a>,
    given: Given,
    batches: Vec<Pending<'a>>,
}

#[derive(Debug)]
struct Pending<'a> {
    batch: Batch,
    /// Whether it is one long sequence, which is filtered row by row.
    is_online: bool,
    /// How many of its rows have been asked for.
    done: usize,
    source: Option<Source<'a>>,
}

#[derive(Debug)]
enum Source<'a> {
    Table(Beliefs),
    Filter(Online<'a>),
}

impl AnyModel {
    /// The results of [`Self::smooth`] or [`Self::filter`] for one row after another. Faults in
    /// the data are found here, or at the first row.
    pub fn stream<'a>(&'a self, data: Data<'a>, given: Given) -> Result<Stream<'a>> {
        let pending = |batch: Batch| {
            let numbers = batch.with_data(data, |rows| Ok(self.most_numbers(rows)))?;
            let is_online = given == Given::RowsSoFar && numbers > MANY_NUMBERS;
            require_memory(batch.rows.len(), if is_online { 0 } else { numbers })?;
            Ok(Pending { batch, is_online, done: 0, source: None })
        };
        let batches: Vec<_> = self.batches(data).into_iter().map(pending).collect::<Result<_>>()?;
        if batches.len() > 1 || batches[0].is_online {
            self.log_likelihood(data)?;
        }
        Ok(Stream { model: self, data, given, batches })
    }
}

impl Stream<'_> {
    /// Appends what [`Beliefs::append`] would. Ask for each row once, and for those of a sequence
    /// in order; sequences may be interleaved.
    pub fn append(&mut self, row: usize, cells: &mut Vec<f64>) -> Result<()> {
        let (model, data, given) = (self.model, self.data, self.given);
        let index = self.batches.partition_point(|pending| pending.batch.rows.end <= row);
        let out_of_turn = || Error::Data(format!("row {row} is asked for out of turn"));
        let Pending { batch, is_online, done, source: slot } =
            self.batches.get_mut(index).ok_or_else(out_of_turn)?;
        let source = match slot {
            Some(source) => source,
            None if *is_online => slot.insert(Source::Filter(model.online())),
            None => slot
                .insert(Source::Table(batch.with_data(data, |rows| model.beliefs(rows, given))?)),
        };
        match source {
            Source::Table(beliefs) => beliefs.append(row - batch.rows.start, cells),
            Source::Filter(_) if row != batch.rows.start + *done => return Err(out_of_turn()),
            Source::Filter(filter) => {
                let label = data.labels().and_then(|labels| labels[row]);
                let seen = filter.observe(&data.dense_row(row), data.input(row), label);
                seen.map_err(|error| error.after_rows(batch.rows.start))?;
                filter.belief().append(cells);
            }
        }
        *done += 1;
        if *done == batch.rows.len() {
            *slot = None;
        }
        Ok(())
    }
}
