//! A table that has been read.

use std::borrow::Cow;

use estep_model::cells::Texts;
use estep_model::time::Moment;
use estep_model::{Arranged, Data, Dataset, Order, Part, Schema};

use super::origin::Origins;
use crate::error::{Error, ModelError, Place, Result, suggestion};

/// The rows of one or more files, [arranged](Arranged) for a model.
#[derive(Default)]
pub struct Table {
    pub(super) schema: Schema,
    pub(super) parts: Vec<Vec<usize>>,
    pub(super) given_rows: usize,
    pub(super) arranged: Arranged<'static>,
    pub(super) sequence_names: Vec<String>,
    /// The name of the group, if these are the rows of one.
    pub(super) by: Option<String>,
    pub(super) origins: Origins,
    pub(super) kept_names: Vec<String>,
    /// The kept cells in the order of the files, without the times.
    pub(super) kept: Texts,
    pub(super) has_time: bool,
    /// The text of the times, unless they can write it again.
    pub(super) time_texts: Option<Texts>,
    /// Why the times could not be read, where they need be no more than labels.
    pub(super) time_fault: Option<Error>,
    pub(super) warnings: Vec<String>,
}

impl Table {
    /// The names and the roles of the columns, and their symbols.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// For each of [`crate::Options::parts`], the places of its columns among the features.
    pub fn parts(&self) -> &[Vec<usize>] {
        &self.parts
    }

    /// The number of rows, with one for each absent step.
    pub fn rows(&self) -> usize {
        self.lengths().iter().sum()
    }

    /// The number of rows in the files.
    pub fn given_rows(&self) -> usize {
        self.given_rows
    }

    /// How the rows of the files relate to those of this table.
    pub fn order(&self) -> &Order {
        &self.arranged.order
    }

    /// Whether a row of this table had all its inputs, without which it has no fitted values.
    pub fn has_inputs(&self, row: usize) -> bool {
        self.arranged.without_inputs.binary_search(&row).is_err()
    }

    /// The features, row after row: numbers or the codes of symbols, NaN where missing.
    pub fn values(&self) -> &[f64] {
        &self.arranged.values
    }

    /// The number of rows in each sequence.
    pub fn lengths(&self) -> &[usize] {
        &self.order().lengths
    }

    /// The name of each sequence: that of its group, or else of its file.
    pub fn sequence_names(&self) -> &[String] {
        &self.sequence_names
    }

    /// Remarks on lines that could be read in two ways, saying which was taken.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where the `index`-th row of the files is in this table. A blank row with no time, among
    /// rows that have one, is at [`estep_model::NO_ROW`].
    pub fn position(&self, index: usize) -> usize {
        self.order().position(index)
    }

    /// The names of the kept columns, after that of any time.
    pub fn kept_names(&self) -> &[String] {
        &self.kept_names
    }

    /// Those cells of the `index`-th row of the files.
    pub fn kept(&self, index: usize) -> impl Iterator<Item = Cow<'_, str>> {
        let width = self.kept_names.len() - usize::from(self.has_time);
        let others = (index * width..(index + 1) * width).map(|cell| self.kept.get(cell).into());
        self.time_cell(index).into_iter().chain(others)
    }

    /// The cell of the `index`-th row of the files in any column of times.
    fn time_cell(&self, index: usize) -> Option<Cow<'_, str>> {
        let written = || {
            let times = self.order().times.as_ref()?;
            times.text(times.get(index)?).map(Cow::from)
        };
        self.time_texts.as_ref().map(|texts| texts.get(index).into()).or_else(written)
    }

    /// The label of each row of this table, if it has a column of times.
    pub fn times(&self) -> Option<Vec<Cow<'_, str>>> {
        let (order, moments) = (self.order(), self.order().moments());
        let label = |row: usize| match order.source(row) {
            estep_model::NO_ROW => order.times.as_ref()?.text(moments[row]?).map(Cow::from),
            index => self.time_cell(index),
        };
        self.has_time.then(|| (0..self.rows()).map(|row| label(row).unwrap_or_default()).collect())
    }

    /// The label of the row so many `steps` after the `last` of a sequence, if there is a column of
    /// times. Where its `time` is not known, that is the last label with `+1`, `+2`, ..
    pub fn later_time(&self, last: usize, steps: usize, time: Option<Moment>) -> Option<String> {
        let written =
            time.zip(self.order().times.as_ref()).and_then(|(time, times)| times.text(time));
        written.or_else(|| Some(format!("{}+{steps}", self.time_cell(self.order().source(last))?)))
    }

    /// Where a row of this table, or one of its features, came from.
    pub fn place(&self, row: usize, feature: Option<usize>) -> Place {
        self.origins.place(self.order().nearest_source(row), feature.map(Part::Column))
    }

    /// All rows, with their sequences and any weights, labels and inputs.
    pub fn data(&self) -> Result<Data<'_>> {
        self.arranged.data().map_err(|error| self.explain(error))
    }

    /// [`Self::data`], with the standard errors that suit its weights.
    pub fn dataset(&self) -> Result<Dataset<'_>> {
        self.arranged.dataset(&self.schema).map_err(|error| self.explain(error))
    }

    /// A model's complaint about [`Self::data`], with file, line and column.
    pub fn explain(&self, mut error: ModelError) -> Error {
        if let ModelError::Value { row, part: Part::Column(column), reason } = &mut error
            && let Some(value) = self.values().get(*row * self.schema.columns + *column)
            && value.fract() == 0.0
            && self.schema.symbols_of(*column).is_none()
        {
            *reason += &suggestion(&value.to_string());
        }
        self.origins.explain(self.order().as_given(error, &self.schema))
    }
}
