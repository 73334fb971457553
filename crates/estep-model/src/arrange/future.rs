//! The inputs of the rows to come, matched to the sequences by group and by time.

use std::collections::HashMap;

use estep_numeric::limits::require_inputs;

use super::order::{Order, repeated, time_fault};
use crate::cells::symbol_key;
use crate::text::{counted, quoted};
use crate::time::{Moment, Pace, Step, Times};
use crate::{Error, Result, Schema};

/// A table of inputs for the rows to come.
#[derive(Clone, Debug, Default)]
pub struct Future {
    /// The inputs and the covariates, row after row. A factor has the code of its level.
    pub inputs: Vec<f64>,
    /// The group of each row. If it is empty, every sequence has all the rows.
    pub groups: Vec<String>,
    /// The time of each row. With times, rows may come in any order, and past ones are left out.
    pub times: Option<Times>,
}

/// The rows that follow one sequence.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ahead {
    /// How many they are.
    pub steps: usize,
    /// Their coded inputs, row after row.
    pub inputs: Vec<f64>,
    /// The last time and the step, if the times are evenly spaced.
    pub pace: Option<Pace>,
    /// The times that the table of the future gave.
    given: Vec<Moment>,
}

impl Ahead {
    /// So many rows with no inputs and no times.
    pub fn untimed(steps: usize) -> Self {
        Self { steps, ..Self::default() }
    }

    /// The time of future row `step`, counted from 0, if it is known.
    pub fn time(&self, step: usize) -> Option<Moment> {
        self.given.get(step).copied().or_else(|| self.pace?.ahead(step + 1))
    }
}

impl Future {
    /// The coded inputs of its first `steps` rows, or of all, as they come.
    pub fn first(&self, schema: &Schema, steps: Option<usize>) -> Result<Ahead> {
        self.take(schema, Vec::from_iter(0..self.rows(schema)), steps, "")
    }

    pub(crate) fn rows(&self, schema: &Schema) -> usize {
        self.inputs.len().checked_div(schema.input_columns).unwrap_or(0)
    }

    /// The coded inputs of the first `steps` of `rows`. `which` describes the rows in an error
    /// message, as in ` of "north"`.
    fn take(
        &self,
        schema: &Schema,
        mut rows: Vec<usize>,
        steps: Option<usize>,
        which: &str,
    ) -> Result<Ahead> {
        let (steps, width) = (steps.unwrap_or(rows.len().max(1)), schema.input_columns);
        if rows.len() < steps {
            let (found, verb) = (counted(rows.len(), "row"), if steps == 1 { "is" } else { "are" });
            return Err(Error::Data(format!(
                "it has inputs for {found}{which}, but {steps} {verb} needed"
            )));
        }
        rows.truncate(steps);
        let mut inputs = Vec::with_capacity(steps * width);
        for row in rows {
            let cells = &self.inputs[row * width..][..width];
            require_inputs(cells, 1, width).map_err(|error| error.after_rows(row))?;
            inputs.extend(cells);
        }
        Ok(Ahead { steps, inputs: schema.coded(inputs.into()).into_owned(), ..Ahead::default() })
    }

    /// The inputs of those `rows` whose times come after the end of a sequence, in time order. It
    /// is an error if one of the first `steps` time steps has no row.
    pub(super) fn after(
        &self,
        schema: &Schema,
        mut rows: Vec<usize>,
        (pace, steps): (Option<Pace>, Option<usize>),
        which: &str,
    ) -> Result<Ahead> {
        let Some((times, pace)) = self.times.as_ref().zip(pace) else {
            return self.take(schema, rows, steps, which);
        };
        pace.step.require_kind(times)?;
        // A blank row with no time is a spacer, and any other is refused.
        let width = schema.input_columns;
        rows.retain(|&row| {
            times.get(row).is_some()
                || !self.inputs[row * width..][..width].iter().all(|x| x.is_nan())
        });
        let timed = rows.iter().map(|&row| match times.get(row) {
            Some(time) => Ok((time, row)),
            None => Err(time_fault(row, "the row has no time".into())),
        });
        let mut timed: Vec<(Moment, usize)> = timed.collect::<Result<_>>()?;
        timed.retain(|&(time, _)| {
            time.instant() > pace.last.instant() && pace.step.count(pace.last, time) != Some(0)
        });
        timed.sort_by_key(|(time, _)| time.instant());
        let needed = steps.unwrap_or(timed.len());
        let mut earlier = pace.last;
        // Look one row further than is needed: it may repeat the time of the last one.
        for (index, &(time, row)) in timed.iter().enumerate().take(needed.saturating_add(1)) {
            if time.instant() == earlier.instant() {
                return Err(repeated(row, &times.shown(time)));
            }
            if index < needed && pace.step.count(earlier, time) != Some(1) {
                let next = pace
                    .ahead(index + 1)
                    .map_or("the next step".to_owned(), |time| times.shown(time));
                return Err(time_fault(row, format!("there is no row{which} for {next}")));
            }
            earlier = time;
        }
        let which = format!("{which} after {}", times.shown(pace.last));
        let ahead = self.take(schema, timed.iter().map(|pair| pair.1).collect(), steps, &which)?;
        // Holidays and uneven times are known only from this table.
        let is_uneven = matches!(pace.step, Step::Uneven | Step::Workday);
        let given = timed.iter().take(if is_uneven { ahead.steps } else { 0 }).map(|pair| pair.0);
        Ok(Ahead { given: given.collect(), ..ahead })
    }
}

impl Order {
    /// The rows that follow each arranged sequence: `steps` of them, or all that the `future` has for
    /// it. An error counts the rows of the `future`.
    pub fn ahead(
        &self,
        schema: &Schema,
        future: Option<&Future>,
        steps: Option<usize>,
    ) -> Result<Vec<Ahead>> {
        self.ahead_of(&self.groups, schema, future, steps)
    }

    /// [`Self::ahead`] for sequences that have these names.
    pub fn ahead_of(
        &self,
        groups: &[String],
        schema: &Schema,
        future: Option<&Future>,
        steps: Option<usize>,
    ) -> Result<Vec<Ahead>> {
        let mut by_group: HashMap<String, Vec<usize>> = HashMap::new();
        for (row, group) in future.iter().flat_map(|future| &future.groups).enumerate() {
            by_group.entry(symbol_key(group)).or_default().push(row);
        }
        let each = self.ranges().zip(&self.sequences).map(|(rows, &sequence)| {
            let pace = self.pace(rows);
            let Some(future) = future else {
                return Ok(Ahead { pace, ..Ahead::untimed(steps.unwrap_or(0)) });
            };
            let (rows, which) = match groups.get(sequence).filter(|_| !by_group.is_empty()) {
                Some(group) => {
                    let rows = by_group.get(&symbol_key(group)).cloned().unwrap_or_default();
                    (rows, format!(" of {}", quoted(group)))
                }
                None if by_group.len() > 1 => {
                    return Err(Error::Data(
                        "it has several groups, but the data have no column of them".into(),
                    ));
                }
                None => ((0..future.rows(schema)).collect(), String::new()),
            };
            let timed = pace.filter(|_| self.step.is_some_and(|step| step != Step::Row));
            Ok(Ahead { pace, ..future.after(schema, rows, (timed, steps), &which)? })
        });
        each.collect()
    }
}
