//! A table of inputs for the rows to come.

use std::path::Path;

use estep_model::time::Step;
use estep_model::{Ahead, Future, PanelFuture, Part};

use super::{Cells, Options, Table, build::Gathered};
use crate::Schema;
use crate::error::{Error, ModelError, Result};

/// The inputs and the covariates of rows that have no features yet, with any groups and times.
pub struct FutureTable {
    table: Table,
    rows: PanelFuture,
    /// The place of each of the model's inputs among the table's columns.
    places: Vec<usize>,
}

impl FutureTable {
    /// Reads it for a model with this `schema`, which should be that of the data that it follows.
    /// Of the `options`, those about the layout hold, and `columns` may stand in for the inputs.
    pub fn read(path: impl AsRef<Path>, schema: &Schema, options: &Options) -> Result<Self> {
        let (distinct, places) = schema.distinct_inputs();
        let levels = |&input: &usize| schema.levels_of(input).unwrap_or_default().to_vec();
        let has_times = schema.step.is_some_and(|step| step != Step::Row);
        let inputs = Schema {
            columns: distinct.len(),
            column_names: schema
                .input_names
                .as_ref()
                .map(|names| distinct.iter().map(|&j| names[j].clone()).collect()),
            symbols: distinct.iter().map(levels).collect(),
            group: schema.group.clone(),
            by: schema.by.clone(),
            time: schema.time.clone().filter(|_| has_times),
            step: schema.step,
            time_format: schema.time_format.clone(),
            ..Schema::default()
        };
        let cells = if schema.factors.is_empty() { Cells::Numbers } else { Cells::Mixed };
        let options = Options { cells, schema: Some(inputs), ..options.clone() };
        let mut gathered = Gathered::read(&[path], &options)?;
        let (split, mut table) = (gathered.split.take(), gathered.arrange(&options.needs)?);
        table.time_fault.take().map_or(Ok(()), Err)?;

        let (order, values) = (&table.arranged.order, table.values());
        let given = (0..table.given_rows()).map(|row| order.position(row));
        let cells =
            |place: usize| places.iter().map(move |j| values[place * table.schema.columns + j]);
        let ends: Vec<usize> = order.ranges().map(|rows| rows.end).collect();
        let group = |place: usize| {
            order.groups.get(order.sequences[ends.partition_point(|&end| end <= place)]).cloned()
        };
        let future = Future {
            inputs: given.clone().flat_map(cells).collect(),
            groups: given.filter_map(group).collect(),
            times: order.times.clone(),
        };
        let rows = PanelFuture { future, factors: schema.factors.clone(), split };
        Ok(Self { table, rows, places })
    }

    /// Remarks on lines that could be read in two ways.
    pub fn warnings(&self) -> &[String] {
        self.table.warnings()
    }

    /// Its first `steps` rows or all, for a model with this `schema`, which may be that of a `group`.
    /// With them come the inputs as they were given, in which a factor has the code of its level.
    pub fn first(
        &self,
        group: Option<&str>,
        schema: &Schema,
        steps: Option<usize>,
    ) -> Result<(Ahead, Vec<f64>)> {
        self.with_rows(group, schema, |rows| Ok((rows.first(schema, steps)?, rows.inputs.clone())))
    }

    /// The rows that follow each sequence of some `data`: `steps` of them, or all that it has.
    pub fn after(&self, data: &Table, steps: Option<usize>) -> Result<Vec<Ahead>> {
        let (group, schema) = (data.by.as_deref(), data.schema());
        self.with_rows(group, schema, |rows| data.order().ahead(schema, Some(rows), steps))
    }

    /// `work` on the rows of a group, or else on all.
    fn with_rows<T>(
        &self,
        group: Option<&str>,
        schema: &Schema,
        work: impl FnOnce(&Future) -> estep_model::Result<T>,
    ) -> Result<T> {
        let found = match group {
            Some(name) => self.rows.of_group(name, schema, work),
            None => work(&self.rows.future),
        };
        found.map_err(|error| self.explain(error))
    }

    fn explain(&self, mut error: ModelError) -> Error {
        if let ModelError::Value { part, .. } = &mut error
            && let Part::Input(input) = *part
        {
            *part = Part::Column(self.places[input]);
        }
        self.table.origins.explain(error)
    }
}
