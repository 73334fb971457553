//! A table from which the rows of each group are taken as a table of their own.

use std::collections::HashMap;

use super::Split;
use super::codes::{occurring, recode};
use crate::{Arranged, Dataset, Error, Future, Needs, Part, Records, Result, Schema};

/// The rows of a table, split by the values of a column.
#[derive(Clone, Debug)]
pub struct Panel<'a> {
    records: Records<'a>,
    split: Split,
    /// The sequence of each row, unless there is only one.
    sequences: Vec<usize>,
    schema: Schema,
    /// What the groups share of the schema. Its symbols may be too many to copy for each.
    shared: Schema,
}

/// The rows of one group, as a model takes them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupRows {
    /// The columns, with the group's symbols, levels and step.
    pub schema: Schema,
    /// The rows. Their [`Order`](crate::Order) counts the rows of the group.
    pub arranged: Arranged<'static>,
    /// For each of the group's sequences as they first occur, its number in the whole table.
    pub sequences: Vec<usize>,
}

impl GroupRows {
    /// The rows, with the standard errors that suit their weights.
    pub fn dataset(&self) -> Result<Dataset<'_>> {
        self.arranged.dataset(&self.schema)
    }
}

/// The cells of some `rows` of a table that has `total` rows.
fn select<T: Clone>(cells: &[T], total: usize, rows: &[usize]) -> Vec<T> {
    let width = cells.len().checked_div(total).unwrap_or(0);
    rows.iter().flat_map(|row| &cells[row * width..][..width]).cloned().collect()
}

/// An error about some `rows` of a table, with the row numbers of the whole table.
fn in_table(mut error: Error, rows: &[usize]) -> Error {
    if let Error::Value { row, .. } | Error::Impossible { row } = &mut error {
        *row = rows.get(*row).copied().unwrap_or(0);
    }
    error
}

impl<'a> Panel<'a> {
    /// `schema` says what the columns of the `records` are. Any step in it holds for every group.
    pub fn new(records: Records<'a>, schema: Schema, split: Split) -> Result<Self> {
        if records.rows(&schema)? != split.groups().len() {
            return Err(Error::Data("the columns differ in length".into()));
        }
        let runs = records.runs.iter().filter(|_| records.runs.len() > 1);
        let sequences = runs.flat_map(|&(sequence, rows)| std::iter::repeat_n(sequence, rows));
        let shared =
            Schema { by: None, symbols: Vec::new(), factors: Vec::new(), ..schema.clone() };
        Ok(Self { sequences: sequences.collect(), records, split, schema, shared })
    }

    /// The columns, with the symbols and the levels of all groups.
    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The groups.
    pub fn split(&self) -> &Split {
        &self.split
    }

    /// The rows of a group, read as they would be if they were alone. They take the symbols, the
    /// levels and the step of a `fitted` model if there is one, and otherwise show their own. An
    /// error counts the rows of the whole table.
    pub fn rows(&self, group: usize, needs: &Needs, fitted: Option<&Schema>) -> Result<GroupRows> {
        let rows = self.split.rows(group);
        self.arrange(rows, needs, fitted).map_err(|error| in_table(error, rows))
    }

    /// `work` on [`Self::rows`], with any error counting the rows of the whole table too.
    pub fn with_rows<T>(
        &self,
        group: usize,
        (needs, fitted): (&Needs, Option<&Schema>),
        work: impl FnOnce(&GroupRows) -> Result<T>,
    ) -> Result<T> {
        let rows = self.rows(group, needs, fitted)?;
        work(&rows).map_err(|error| self.as_given(group, &rows, error))
    }

    /// An error about the arranged `rows` of a group, with the row numbers of the whole table.
    pub fn as_given(&self, group: usize, rows: &GroupRows, error: Error) -> Error {
        in_table(rows.arranged.order.as_given(error, &rows.schema), self.split.rows(group))
    }

    fn arrange(&self, rows: &[usize], needs: &Needs, fitted: Option<&Schema>) -> Result<GroupRows> {
        let (all, total) = (&self.records, self.split.groups().len());
        let mut values = select(&all.values, total, rows);
        let mut inputs = select(&all.inputs, total, rows);
        let mut schema = self.shared.clone();
        (schema.symbols, schema.factors) = match fitted {
            Some(fitted) => (fitted.symbols.clone(), fitted.factors.clone()),
            None => (
                occurring(&values, &self.schema.symbols, Part::Column)?,
                occurring(&inputs, &self.schema.factors, Part::Input)?,
            ),
        };
        self.schema.recode(&schema, &mut values, &mut inputs)?;
        schema.step = schema.step.or(all.times.as_ref().and(fitted).and_then(|model| model.step));

        let (mut sequences, mut numbers) = (Vec::new(), HashMap::new());
        let sequence_of = |row: &usize| self.sequences.get(*row).copied().unwrap_or(0);
        let runs = rows.chunk_by(|a, b| sequence_of(a) == sequence_of(b)).map(|run| {
            let number = numbers.entry(sequence_of(&run[0])).or_insert_with_key(|&sequence| {
                sequences.push(sequence);
                sequences.len() - 1
            });
            (*number, run.len())
        });
        let records = Records {
            values: values.into(),
            inputs: inputs.into(),
            weights: select(&all.weights, total, rows).into(),
            labels: select(&all.labels, total, rows),
            runs: runs.collect(),
            groups: sequences.iter().filter_map(|&at| all.groups.get(at).cloned()).collect(),
            times: all.times.as_ref().map(|times| times.select(rows)),
            times_may_be_labels: all.times_may_be_labels,
        };
        let arranged = records.settle(&mut schema, needs)?;
        Ok(GroupRows { schema, arranged, sequences })
    }
}

/// The inputs of the rows that follow a [`Panel`].
#[derive(Clone, Debug, Default)]
pub struct PanelFuture {
    /// All the rows.
    pub future: Future,
    /// The levels that its factors are coded by, as in [`Schema::factors`].
    pub factors: Vec<Vec<String>>,
    /// The group of each row. Without it, every group has all the rows.
    pub split: Option<Split>,
}

impl PanelFuture {
    /// `work` on the rows of the group with this `name` and `schema`. An error counts the rows of
    /// the whole table.
    pub fn of_group<T>(
        &self,
        name: &str,
        schema: &Schema,
        work: impl FnOnce(&Future) -> Result<T>,
    ) -> Result<T> {
        let (all, total) = (&self.future, self.future.rows(schema));
        let rows = match &self.split {
            Some(split) => split.rows_named(name).to_vec(),
            None => Vec::from_iter(0..total),
        };
        let mut future = Future {
            inputs: select(&all.inputs, total, &rows),
            groups: select(&all.groups, total, &rows),
            times: all.times.as_ref().map(|times| times.select(&rows)),
        };
        recode(&mut future.inputs, [&self.factors, &schema.factors], Part::Input)
            .and_then(|()| work(&future))
            .map_err(|error| in_table(error, &rows))
    }
}
