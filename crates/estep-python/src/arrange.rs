//! The rows of a frame as a model takes them, and the rows that follow them.

use std::borrow::Cow;

use estep_model::cells::Texts;
use estep_model::time::{Hints, Moment, Step, Times};
use estep_model::{Ahead, Future, Merge, NO_ROW, Records, Result, Schema, WeightTotals};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Array, Slices, Table, slice};
use crate::error::fault;
use crate::names::{Names, NeedsTuple};
use crate::threads::run;

/// A column of times.
#[derive(FromPyObject)]
pub(crate) enum TimeCells<'py> {
    /// The ticks on the local clock, the nanoseconds in one, and any offsets from UTC in seconds.
    Dates(PyReadonlyArray1<'py, i64>, u32, Option<PyReadonlyArray1<'py, i32>>),
    Whole(PyReadonlyArray1<'py, i64>),
    Numbers(PyReadonlyArray1<'py, f64>),
    Texts(Vec<String>),
}

/// Those cells, and any format that they must have.
#[derive(FromPyObject)]
pub(crate) struct TimeColumn<'py>(TimeCells<'py>, Option<String>);

impl TimeColumn<'_> {
    pub(crate) fn parse(&self, schema: &Schema) -> PyResult<Option<Times>> {
        let texts: Texts = match &self.0 {
            TimeCells::Dates(ticks, unit, offsets) => {
                return Ok(Some(Times::of_dates(
                    ticks.as_slice()?.to_vec(),
                    *unit,
                    slice(offsets)?.to_vec(),
                )));
            }
            TimeCells::Whole(numbers) => numbers.as_slice()?.iter().map(i64::to_string).collect(),
            TimeCells::Numbers(numbers) => numbers.as_slice()?.iter().map(f64::to_string).collect(),
            TimeCells::Texts(cells) => cells.iter().map(|cell| cell.trim()).collect(),
        };
        let hints = Hints {
            format: self.1.as_deref(),
            usual_format: schema.time_format.as_deref(),
            step: schema.step,
        };
        Times::parse(&texts, hints).map_err(fault)
    }
}

/// Where the rows went.
#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Order(estep_model::Order);

type Rows<'py> = Bound<'py, PyArray1<i64>>;

/// With −1 for no row.
fn rows<'py>(py: Python<'py>, rows: &[usize]) -> Rows<'py> {
    Vec::from_iter(rows.iter().map(|&row| if row == NO_ROW { -1 } else { row as i64 }))
        .into_pyarray(py)
}

#[pymethods]
impl Order {
    /// The rows of each sequence, and the number that it was given with.
    fn sequences<'py>(&self, py: Python<'py>) -> (Rows<'py>, Rows<'py>) {
        (rows(py, &self.0.lengths), rows(py, &self.0.sequences))
    }

    /// The place of each given row, and the given row at each place, if any row moved.
    fn moves<'py>(&self, py: Python<'py>) -> Option<(Rows<'py>, Rows<'py>)> {
        self.0.has_moved().then(|| (rows(py, &self.0.positions), rows(py, &self.0.sources)))
    }

    /// For each sequence, the absent steps since the end of its match among the `earlier` ones, if it
    /// has one and follows it.
    fn steps_after(&self, earlier: &Self, matches: Vec<Option<usize>>) -> Vec<Option<usize>> {
        let ends = Vec::from_iter(earlier.0.ranges());
        let each = self.0.ranges().zip(matches);
        each.map(|(rows, end)| self.0.steps_after(rows, (&earlier.0, ends.get(end?)?.clone())))
            .collect()
    }

    /// The step, and any format of the dates that is worth remembering.
    fn timing(&self) -> (Option<String>, Option<&str>) {
        let times = self.0.times.as_ref().filter(|_| self.0.step.is_some());
        (self.0.step.map(|step| step.to_string()), times.and_then(Times::format))
    }

    /// The time of each arranged row as text, if the rows have times.
    fn labels(&self) -> Option<Vec<String>> {
        let times = self.0.times.as_ref()?;
        Some(
            self.0
                .moments()
                .into_iter()
                .map(|time| time.and_then(|time| times.text(time)).unwrap_or_default())
                .collect(),
        )
    }

    /// Those of the rows after the last sequence, as far as a page forecasts and they are known.
    fn later_labels(&self) -> Vec<String> {
        let pace = self.0.ranges().last().and_then(|rows| self.0.pace(rows));
        let label = |steps| self.0.times.as_ref()?.text(pace?.ahead(steps)?);
        (1..=estep_page::Times::LATER).map_while(label).collect()
    }
}

/// What [`arrange_rows`] gives. An array that is `None` is as it was.
#[derive(IntoPyObject)]
pub(crate) struct Arranged {
    order: Order,
    values: Option<Array>,
    inputs: Option<Array>,
    weights: Option<Array>,
    labels: Option<Array>,
    without_inputs: Vec<usize>,
}

impl Arranged {
    pub(crate) fn new(arranged: estep_model::Arranged<'_>, schema: &Schema) -> Self {
        let rows: usize = arranged.order.lengths.iter().sum();
        let changed = |cells: Cow<'_, [f64]>, shape: &[usize]| match cells {
            Cow::Owned(cells) if !cells.is_empty() => Some(Array::new(shape, cells)),
            _ => None,
        };
        let labels = arranged.labels.iter().map(|label| label.map_or(-1.0, |label| label as f64));
        Self {
            values: changed(arranged.values, &[rows, schema.columns]),
            inputs: changed(arranged.inputs, &[rows, schema.coded_inputs()]),
            weights: changed(arranged.weights, &[rows]),
            labels: changed(labels.collect(), &[rows]),
            without_inputs: arranged.without_inputs,
            order: Order(arranged.order),
        }
    }
}

/// The sequence of each row, counted as they first occur, and any names for them.
pub(crate) type Sequences<'py> = (PyReadonlyArray1<'py, usize>, Vec<String>);

/// The rows as they are given. Sparse ones are one column of zeros, since Python moves them itself.
pub(crate) fn records<'a>(
    slices: Slices<'a>,
    schema: &Schema,
    groups: Option<Sequences<'_>>,
    times: Option<TimeColumn<'_>>,
    times_may_be_labels: bool,
) -> PyResult<Records<'a>> {
    let zeros = slices.sparse.as_ref().map(|sparse| vec![0.0; sparse.rows()].into());
    let times = match times.map_or(Ok(None), |times| times.parse(schema)) {
        Err(_) if times_may_be_labels || schema.step == Some(Step::Row) => None,
        times => times?,
    };
    let (runs, groups) = match groups {
        Some((codes, names)) => (
            codes.as_slice()?.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect(),
            names,
        ),
        None => (slices.lengths.iter().copied().enumerate().collect(), Vec::new()),
    };
    Ok(Records {
        values: zeros.unwrap_or(slices.values.into()),
        inputs: slices.inputs.into(),
        weights: slices.weights.into(),
        labels: slices.labels,
        runs,
        groups,
        times,
        times_may_be_labels,
    })
}

#[pyfunction]
pub(crate) fn arrange_rows(
    py: Python<'_>,
    model: (Names, NeedsTuple),
    table: Table<'_>,
    groups: Option<Sequences<'_>>,
    times: Option<TimeColumn<'_>>,
    times_may_be_labels: bool,
) -> PyResult<Arranged> {
    let (names, needs) = model;
    let (mut schema, slices) = (names.schema().map_err(fault)?, table.slices()?);
    let is_sparse = slices.sparse.is_some();
    schema.columns = if is_sparse { 1 } else { schema.columns };
    let records = records(slices, &schema, groups, times, times_may_be_labels)?;
    run(py, 1, || {
        let found = Arranged::new(records.arrange(&schema, &needs.into())?, &schema);
        Ok(Arranged { values: found.values.filter(|_| !is_sparse), ..found })
    })
}

/// A [`WeightTotals`].
type Totals = (usize, f64, bool);

#[pyfunction]
pub(crate) fn weight_totals(table: Table<'_>) -> PyResult<Totals> {
    let totals = table.run(1, |data| Ok(WeightTotals::of(data)))?;
    Ok((totals.rows, totals.sum, totals.has_fractions))
}

/// What to divide the weights of all these parts by, if they are sampling weights.
#[pyfunction]
pub(crate) fn sampling_scale(parts: Vec<Totals>, declared: bool) -> Option<f64> {
    let mut totals = WeightTotals::default();
    parts.into_iter().for_each(|(rows, sum, has_fractions)| {
        totals.merge(WeightTotals { rows, sum, has_fractions })
    });
    totals.sampling_scale(declared)
}

/// The step for all of some parts that have these by themselves.
#[pyfunction]
pub(crate) fn shared_step(steps: Vec<String>) -> PyResult<Option<String>> {
    let steps =
        steps.iter().map(|step| step.parse()).collect::<Result<Vec<Step>>>().map_err(fault)?;
    Ok(steps.into_iter().reduce(Step::shared_with).map(|step| step.to_string()))
}

/// The inputs of the rows to come, with any group and any time of each.
#[derive(FromPyObject)]
pub(crate) struct FutureColumns<'py>(
    PyReadonlyArray2<'py, f64>,
    Vec<String>,
    Option<TimeColumn<'py>>,
);

impl FutureColumns<'_> {
    pub(crate) fn read(self, schema: &Schema) -> PyResult<Future> {
        let times = self.2.map_or(Ok(None), |times| times.parse(schema))?;
        Ok(Future { inputs: self.0.as_slice()?.to_vec(), groups: self.1, times })
    }
}

/// The rows that follow each sequence.
#[pyclass(frozen, module = "estep._core")]
pub(crate) struct FutureRows {
    pub(crate) each: Vec<Ahead>,
    order: Option<Py<Order>>,
}

impl FutureRows {
    pub(crate) fn of_one(ahead: Ahead) -> Self {
        Self { each: vec![ahead], order: None }
    }

    /// `each` follows the sequences of this `order`.
    pub(crate) fn after(
        py: Python<'_>,
        order: estep_model::Order,
        each: Vec<Ahead>,
    ) -> PyResult<Self> {
        Ok(Self { each, order: Some(Py::new(py, Order(order))?) })
    }

    /// What `write` makes of each time, if all are known. The sequences come as they were given.
    fn times<T>(&self, write: impl Fn(Moment) -> Option<T>) -> Option<Vec<T>> {
        let each = self
            .order
            .as_ref()
            .map(|_| self.given_order())?
            .into_iter()
            .map(|place| &self.each[place]);
        let steps = each.flat_map(|ahead| (0..ahead.steps).map(move |step| (ahead, step)));
        steps.map(|(ahead, step)| write(ahead.time(step)?)).collect()
    }
}

#[pymethods]
impl FutureRows {
    /// For rows in this `order`, or else for any one sequence. `groups` names the sequences by the
    /// numbers that they were given with.
    #[new]
    fn new(
        names: Names,
        order: Option<Py<Order>>,
        groups: Vec<String>,
        future: Option<FutureColumns<'_>>,
        steps: usize,
    ) -> PyResult<Self> {
        let schema = names.schema().map_err(fault)?;
        let future = future.map(|future| future.read(&schema)).transpose()?;
        let each = match (&order, &future) {
            (Some(order), _) => {
                order.get().0.ahead_of(&groups, &schema, future.as_ref(), Some(steps))
            }
            (None, Some(future)) => future.first(&schema, Some(steps)).map(|ahead| vec![ahead]),
            (None, None) => Ok(vec![Ahead::untimed(steps)]),
        };
        Ok(Self { each: each.map_err(fault)?, order })
    }

    /// The places of the arranged sequences, in the order that they were given in.
    fn given_order(&self) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.each.len());
        places
            .sort_by_key(|&place| self.order.as_ref().map(|order| order.get().0.sequences[place]));
        places
    }

    /// Whether all the times are known.
    fn has_times(&self) -> bool {
        self.times(Some).is_some()
    }

    /// The times as their column would write them.
    fn texts(&self) -> Option<Vec<String>> {
        let times = self.order.as_ref()?.get().0.times.as_ref()?;
        self.times(|time| times.text(time))
    }

    /// The times in ticks of so many nanoseconds, and whether they are on the local clock. If not,
    /// they are in UTC.
    fn ticks(&self, unit: u32) -> Option<(Vec<i64>, bool)> {
        let is_local = self
            .each
            .iter()
            .all(|ahead| ahead.pace.is_none_or(|pace| pace.step().follows_the_calendar()));
        let ticks = self.times(|time| {
            i64::try_from(
                if is_local { time.local } else { time.instant() } / i128::from(unit.max(1)),
            )
            .ok()
        });
        ticks.zip(Some(is_local))
    }
}
