//! The rows of all groups, and the work that is done on them in parallel.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use estep_model::{Error, Future, GroupRows, PanelFuture, Records, Result, Schema, Split};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrange::{Arranged, FutureColumns, FutureRows, Sequences, TimeColumn, records};
use crate::arrays::Table;
use crate::by_group::{ByGroup, GroupModel};
use crate::error::fault;
use crate::fit::{Goal, Options};
use crate::infer::{ForecastArrays, forecast_after};
use crate::model::Model;
use crate::names::{Names, NeedsTuple};
use crate::threads::run;

/// The group of each row, and the name of each group.
#[derive(FromPyObject)]
pub(crate) struct Keys<'py>(PyReadonlyArray1<'py, usize>, Vec<String>);

impl Keys<'_> {
    fn split(&self) -> PyResult<Split> {
        Ok(self.0.as_slice()?.iter().map(|&group| &self.1[group]).collect())
    }
}

/// The result for one group, or the exception that says why it has none.
#[derive(IntoPyObject)]
pub(crate) enum Attempt<T> {
    Done(T),
    Failed(PyErr),
}

impl<T> From<Result<T>> for Attempt<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(|error| Self::Failed(fault(error)), Self::Done)
    }
}

/// Says that an error is about the table of the future.
fn of_future(error: Error) -> Error {
    match error {
        Error::Value { row, part, reason } => {
            Error::Value { row, part, reason: format!("in future, {reason}") }
        }
        other => Error::Data(format!("future: {other}")),
    }
}

/// The forecast of a group: its numbers, the rows that they are of, and the number that each of its
/// arranged sequences has in the whole table.
type GroupForecast = (ForecastArrays, FutureRows, Vec<usize>);

/// A copy of the rows of all groups.
#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Panel {
    panel: estep_model::Panel<'static>,
    /// The columns, with the step that is known before the times are read.
    schema: Schema,
}

#[pymethods]
impl Panel {
    /// Any `step` holds for all groups. The arguments before it are those of `arrange_rows`.
    #[new]
    fn new(
        names: Names,
        table: Table<'_>,
        groups: Option<Sequences<'_>>,
        times: Option<TimeColumn<'_>>,
        times_may_be_labels: bool,
        step: Option<&str>,
        keys: Keys<'_>,
    ) -> PyResult<Self> {
        let schema = names.schema().map_err(fault)?;
        let found = records(table.slices()?, &schema, groups, times, times_may_be_labels)?;
        let [values, inputs, weights] =
            [found.values, found.inputs, found.weights].map(|cells| cells.into_owned().into());
        let records = Records { values, inputs, weights, ..found };
        let step = step.map(str::parse).transpose().map_err(fault)?;
        let panel =
            estep_model::Panel::new(records, Schema { step, ..schema.clone() }, keys.split()?);
        Ok(Self { panel: panel.map_err(fault)?, schema })
    }

    fn fit(
        &self,
        py: Python<'_>,
        goal: Goal,
        needs: NeedsTuple,
        options: Options,
    ) -> PyResult<Vec<Attempt<GroupModel>>> {
        let (split, needs, done) = (self.panel.split(), needs.into(), AtomicUsize::new(0));
        options.run_for_groups(py, &done, |em, monitor| {
            let fit = |rows: &GroupRows| {
                if monitor.is_stopped() {
                    return Err(Error::Data("the fit was interrupted".into()));
                }
                let (names, clock) = (Names::of(&rows.schema), Instant::now());
                let fit = goal.fit(&rows.dataset()?, &names, em, monitor)?;
                let seconds = clock.elapsed().as_secs_f64();
                estep_model::GroupModel::of_fit(fit, seconds, rows, em, |file| file).map(GroupModel)
            };
            Ok(split.map(|group| {
                let fitted = self.panel.with_rows(group, (&needs, None), fit);
                done.fetch_add(1, Relaxed);
                fitted.into()
            }))
        })
    }

    /// Refuses groups that the fit never saw.
    fn require_known(&self, models: &ByGroup) -> PyResult<()> {
        models.0.of_each(self.panel.split()).map(drop).map_err(fault)
    }

    /// The rows of a group as its model takes them, and the number that each of its sequences has in
    /// the whole table.
    fn rows(&self, group: usize, model: &Model) -> PyResult<(Arranged, Vec<usize>)> {
        let rows = self.panel.rows(group, &model.model.needs(), Some(model.summary.schema()));
        let GroupRows { arranged, schema, sequences, .. } = rows.map_err(fault)?;
        Ok((Arranged::new(arranged, &schema), sequences))
    }

    /// The forecast of each group that has a model. `future` has the groups of its rows, if it
    /// tells them apart.
    fn forecast(
        &self,
        py: Python<'_>,
        models: &ByGroup,
        future: Option<(FutureColumns<'_>, Option<Keys<'_>>)>,
        steps: usize,
        level: Option<f64>,
        threads: usize,
    ) -> PyResult<Vec<Option<Attempt<GroupForecast>>>> {
        let read = |(columns, keys): (FutureColumns<'_>, Option<Keys<'_>>)| {
            let (future, factors) = (columns.read(&self.schema)?, self.schema.factors.clone());
            PyResult::Ok(PanelFuture {
                future,
                factors,
                split: keys.map(|keys| keys.split()).transpose()?,
            })
        };
        let (future, split) = (future.map(read).transpose()?, self.panel.split());
        let forecast = |group: usize, fitted: &estep_model::GroupModel| {
            let (model, schema) = (fitted.model(), fitted.file().schema());
            let rows = self.panel.rows(group, &model.needs(), Some(schema))?;
            let ahead = |future: Option<&Future>| {
                rows.arranged.order.ahead(&rows.schema, future, Some(steps))
            };
            let each = match &future {
                Some(all) => all
                    .of_group(&split.names()[group], schema, |future| ahead(Some(future)))
                    .map_err(of_future)?,
                None => ahead(None)?,
            };
            let numbers =
                rows.arranged.data().and_then(|data| forecast_after(model, data, &each, level));
            let numbers = numbers.map_err(|error| self.panel.as_given(group, &rows, error))?;
            let GroupRows { arranged, sequences, .. } = rows;
            let sequences = arranged.order.sequences.iter().map(|&at| sequences[at]).collect();
            Ok((numbers, arranged.order, each, sequences))
        };
        let found = run(py, threads, || {
            let outcomes = models.0.of_each(split)?;
            Ok(split.map(|group| Some(forecast(group, outcomes[group].as_ref().ok()?))))
        })?;
        let for_python = |found| match found {
            Ok((numbers, order, each, sequences)) => {
                Ok(Attempt::Done((numbers, FutureRows::after(py, order, each)?, sequences)))
            }
            Err(error) => Ok(Attempt::Failed(fault(error))),
        };
        found.into_iter().map(|found| found.map(for_python).transpose()).collect()
    }
}
