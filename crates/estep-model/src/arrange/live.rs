//! The roles of the columns in a live stream, which cannot be sorted.

use super::inputs::{absent_input, blank_input, matters};
use super::order::{MAX_ABSENT_CELLS, repeated, time_fault};
use super::{Ahead, Future, Needs};
use crate::time::{Moment, Pace, Step, Times};
use crate::{Error, Online, Part, Result, Schema};

/// Feeds one sequence to a filter a row at a time. Absent time steps, blank inputs and factors are
/// treated as in [`super::Records::arrange`].
#[derive(Clone, Debug)]
pub struct Feed<'a> {
    filter: Online<'a>,
    /// The rows so far, absent ones included.
    rows: usize,
    /// The latest times, and the latest value of each input.
    times: Vec<Moment>,
    inputs: Vec<f64>,
}

/// How many recent times are kept. A forecast of monthly rows reads their day of the month from
/// them.
const KEPT_TIMES: usize = 4;

impl<'a> Feed<'a> {
    /// For a filter at the start of a sequence.
    pub fn new(filter: Online<'a>) -> Self {
        Self { filter, rows: 0, times: Vec::new(), inputs: Vec::new() }
    }

    /// The filter, after the rows so far.
    pub fn filter(&self) -> &Online<'a> {
        &self.filter
    }

    /// Filters a missing row for each absent time step, and then this row. `time` holds the row's
    /// time as its only entry. Returns the row's log-density. After an error the filter is as it
    /// was.
    pub fn observe(
        &mut self,
        (schema, needs): (&Schema, &Needs),
        (values, inputs, label): (&[f64], &[f64], Option<usize>),
        time: Option<&Times>,
    ) -> Result<f64> {
        let is_blank = values.iter().all(|value| value.is_nan());
        let times = time.filter(|_| needs.is_ordered && schema.step != Some(Step::Row));
        let (time, step) =
            (times.and_then(|times| times.get(0)), schema.step.unwrap_or(Step::Uneven));
        let absent = match (times, time, self.times.last()) {
            (Some(_), None, _) if is_blank => return Ok(0.0),
            (Some(_), None, _) => return Err(time_fault(0, "the row has no time".into())),
            (Some(times), Some(time), Some(&last)) => absent_steps(times, [last, time], step)?,
            _ => 0,
        };
        let mut latest = self.inputs.clone();
        latest.resize(inputs.len(), 0.0);
        let needed_input = (0..inputs.len()).find(|&input| {
            absent > 0 && needs.inputs_move_state && matters((schema, needs), input, 1, true)
        });
        if let Some(input) = needed_input {
            return Err(absent_input(0, input));
        }
        let between = schema.coded(latest.clone().into());
        for (input, &value) in inputs.iter().enumerate() {
            if !value.is_nan() {
                latest[input] = value;
            } else if matters((schema, needs), input, self.rows + absent, is_blank) {
                return Err(blank_input(0, input));
            }
        }

        let coded = schema.coded(latest.as_slice().into());
        let as_given = |mut error| {
            if let Error::Value { part: Part::Input(input), .. } = &mut error {
                *input = schema.source_of_input(*input);
            }
            error
        };
        let density = if absent == 0 {
            self.filter.observe(values, &coded, label).map_err(as_given)?
        } else {
            let (mut filter, blank) = (self.filter.clone(), vec![f64::NAN; values.len()]);
            (0..absent).try_for_each(|_| filter.observe(&blank, &between, None).map(drop))?;
            let density = filter.observe(values, &coded, label).map_err(as_given)?;
            self.filter = filter;
            density
        };
        (self.rows, self.inputs) = (self.rows + absent + 1, latest);
        self.times.drain(..self.times.len().saturating_sub(KEPT_TIMES));
        self.times.extend(time);
        Ok(density)
    }

    /// The `steps` rows that follow those so far. An error counts the rows of the `future`.
    pub fn ahead(&self, schema: &Schema, future: Option<&Future>, steps: usize) -> Result<Ahead> {
        let pace = schema.step.and_then(|step| Pace::after(&self.times, step));
        let mut ahead = match future {
            Some(future) => {
                future.after(schema, (0..future.rows(schema)).collect(), (pace, Some(steps)), "")?
            }
            None => Ahead::untimed(steps),
        };
        ahead.pace = pace;
        Ok(ahead)
    }
}

fn absent_steps(times: &Times, [last, time]: [Moment; 2], step: Step) -> Result<usize> {
    step.require_kind(times)?;
    if time.instant() == last.instant() {
        return Err(repeated(0, &times.shown(time)));
    }
    if time.instant() < last.instant() {
        let (time, last) = (times.shown(time), times.shown(last));
        let reason = format!(
            "the time {time} comes after {last}, and a live stream cannot be sorted; put the rows \
             in order, or add --step row to take them as they come"
        );
        return Err(time_fault(0, reason));
    }
    step.absent(times, [last, time], MAX_ABSENT_CELLS).map_err(|reason| time_fault(0, reason))
}
