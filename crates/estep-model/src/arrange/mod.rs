//! From the rows of a table as they were given to those that a model takes, by the roles of the
//! columns. The command and the Python package only find the columns, and leave the rest to this.
//!
//! ```
//! use estep_model::time::{Hints, Times};
//! use estep_model::{Records, Schema, Spec};
//!
//! let dates = ["2024-03", "2024-01", "2024-04"].into_iter().collect();
//! let records = Records {
//!     values: vec![3.0, 1.0, 4.0].into(),
//!     times: Times::parse(&dates, Hints::default())?,
//!     ..Records::default()
//! };
//! let needs = Spec::new("gaussian-hmm".parse()?, 2).needs();
//! let table = records.arrange(&Schema { columns: 1, ..Schema::default() }, &needs)?;
//! assert_eq!(format!("{:?}", table.data()?.values()), "[1.0, NaN, 3.0, 4.0]");
//! assert_eq!(table.order.step, Some("1mo".parse()?));
//! # Ok::<(), estep_model::Error>(())
//! ```

mod future;
mod inputs;
mod live;
mod needs;
mod order;
mod weights;

use std::borrow::Cow;

use estep_numeric::limits::require_room;
pub use future::{Ahead, Future};
pub use live::Feed;
pub use needs::Needs;
pub use order::{NO_ROW, Order};
pub use weights::WeightTotals;

use crate::time::Times;
use crate::{Data, Dataset, Error, Part, Result, Schema};

/// The rows of a table in the order that they were given. What is absent is empty.
#[derive(Clone, Debug, Default)]
pub struct Records<'a> {
    /// The features, row after row: numbers or the codes of symbols, NaN where missing.
    pub values: Cow<'a, [f64]>,
    /// The inputs and the covariates likewise. A factor has the code of its level.
    pub inputs: Cow<'a, [f64]>,
    /// The weight of each row.
    pub weights: Cow<'a, [f64]>,
    /// The state of each row, where it is known.
    pub labels: Vec<Option<usize>>,
    /// The sequence and the length of each run of rows. Sequences count up from 0 as they first occur.
    pub runs: Vec<(usize, usize)>,
    /// The name of each sequence, if a column of groups gave them.
    pub groups: Vec<String>,
    /// The time of each row.
    pub times: Option<Times>,
    /// Whether to keep the rows in their given order if their times do not fall on regular steps,
    /// rather than fail. It is set for a model that was fitted with times as mere labels.
    pub times_may_be_labels: bool,
}

/// The rows of a table as a model takes them: each sequence together and in the order of its
/// times, with a missing row for each absent step, and with its factors coded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Arranged<'a> {
    /// The features, row after row.
    pub values: Cow<'a, [f64]>,
    /// The [coded](Schema::coded_inputs) inputs, row after row, none of them missing.
    pub inputs: Cow<'a, [f64]>,
    /// The weights as they were given. See [`WeightTotals`] for their scale.
    pub weights: Cow<'a, [f64]>,
    /// The known states.
    pub labels: Vec<Option<usize>>,
    /// Where the rows went.
    pub order: Order,
    /// The rows that had a blank input. The likelihood does not depend on such an input, but the
    /// row has no fitted value.
    pub without_inputs: Vec<usize>,
    columns: usize,
    input_columns: usize,
}

impl<'a> Records<'a> {
    /// The number of rows, which must be the same in every column, and not 0.
    pub(crate) fn rows(&self, schema: &Schema) -> Result<usize> {
        let (columns, width) = (schema.columns, schema.input_columns);
        let rows = self.values.len().checked_div(columns).unwrap_or(0);
        let in_runs = self.runs.iter().fold(0, |sum: usize, run| sum.saturating_add(run.1));
        let counts = [
            self.weights.len(),
            self.labels.len(),
            in_runs,
            self.times.as_ref().map_or(0, Times::rows),
        ];
        if rows == 0 {
            return Err(Error::Data("the data are empty".into()));
        }
        if [self.values.len(), self.inputs.len()] != [rows * columns, rows * width]
            || counts.iter().any(|&count| count != 0 && count != rows)
        {
            return Err(Error::Data("the columns differ in length".into()));
        }
        Ok(rows)
    }

    /// [`Self::arrange`] for rows that are all the data. Any sampling weights are scaled to a mean
    /// of 1, and `schema` gets the step and the kind of weights that the rows turn out to have.
    pub fn settle(self, schema: &mut Schema, needs: &Needs) -> Result<Arranged<'a>> {
        let mut arranged = self.arrange(schema, needs)?;
        let order = &arranged.order;
        let times = order.times.as_ref().filter(|_| order.step.is_some());
        schema.step = order.step;
        schema.time_format = times.and_then(Times::format).map(str::to_owned);
        if !arranged.weights.is_empty() {
            let data = arranged.data().map_err(|error| order.as_given(error, schema))?;
            let scale = WeightTotals::of(data).sampling_scale(schema.has_sampling_weights);
            schema.has_sampling_weights = scale.is_some();
            arranged.weights.to_mut().iter_mut().for_each(|weight| *weight /= scale.unwrap_or(1.0));
        }
        Ok(arranged)
    }

    /// Arranges them for a model with this `schema`, whose step is inferred if it has none. An
    /// error counts the rows and the inputs as they were given.
    pub fn arrange(mut self, schema: &Schema, needs: &Needs) -> Result<Arranged<'a>> {
        let (rows, columns) = (self.rows(schema)?, schema.columns);
        require_room(
            "factors",
            rows,
            if schema.factors.is_empty() { 0 } else { schema.coded_inputs() },
        )?;
        if self.runs.is_empty() {
            self.runs.push((0, rows));
        }
        let is_blank = |values: &[f64], row: usize| {
            values[row * columns..][..columns].iter().all(|x| x.is_nan())
        };
        let order = Order::new(
            (&self.runs, self.groups, self.times),
            (schema, needs, self.times_may_be_labels),
            &|row| is_blank(&self.values, row),
        )?;
        if order.has_moved() {
            order.move_cells(self.values.to_mut(), f64::NAN);
            order.move_cells(self.inputs.to_mut(), f64::NAN);
            order.move_cells(self.weights.to_mut(), 0.0);
            order.move_cells(&mut self.labels, None);
        }
        let is_blank = |row: usize| is_blank(&self.values, row);
        for row in 0..self.weights.len() {
            if self.weights[row].is_nan() && is_blank(row) {
                self.weights.to_mut()[row] = 0.0;
            }
        }
        let without_inputs =
            inputs::fill_blanks(&mut self.inputs, (schema, needs), &order, &is_blank)?;
        Ok(Arranged {
            inputs: schema.coded(self.inputs),
            values: self.values,
            weights: self.weights,
            labels: self.labels,
            order,
            without_inputs,
            columns,
            input_columns: schema.coded_inputs(),
        })
    }
}

impl Arranged<'_> {
    /// The rows, checked and borrowed.
    pub fn data(&self) -> Result<Data<'_>> {
        let mut data =
            Data::from_rows(&self.values, self.columns)?.with_lengths(&self.order.lengths)?;
        if !self.weights.is_empty() {
            data = data.with_weights(&self.weights)?;
        }
        if !self.labels.is_empty() {
            data = data.with_labels(&self.labels)?;
        }
        data.with_inputs(&self.inputs, self.input_columns)
    }

    /// [`Self::data`], with the standard errors that suit the weights of this `schema`.
    pub fn dataset(&self, schema: &Schema) -> Result<Dataset<'_>> {
        self.data().map(if schema.has_sampling_weights { Dataset::sampled } else { Dataset::from })
    }
}

impl Order {
    /// Translates an error about arranged rows and coded inputs back to the row and input numbers
    /// of the given table.
    pub fn as_given(&self, mut error: Error, schema: &Schema) -> Error {
        if let Error::Value { row, .. } | Error::Impossible { row } = &mut error {
            *row = self.nearest_source(*row);
        }
        if let Error::Value { part: Part::Input(input), .. } = &mut error {
            *input = schema.source_of_input(*input);
        }
        error
    }
}
