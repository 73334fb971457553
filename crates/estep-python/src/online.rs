//! Filtering one row at a time.

use std::sync::Mutex;

use estep_model::{Belief, Feed, Needs, Schema};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::arrange::{FutureColumns, FutureRows, TimeColumn};
use crate::arrays::{Array, slice};
use crate::error::fault;
use crate::infer::{ForecastArrays, forecast_arrays};
use crate::model::Model;
use crate::names::Names;
use crate::threads::{locked, run};

#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Online {
    feed: Mutex<Feed<'static>>,
    schema: Schema,
    needs: Needs,
}

#[pymethods]
impl Online {
    #[new]
    fn new(py: Python<'_>, model: &Model, names: Names) -> PyResult<Self> {
        run(py, 1, || {
            let feed = Mutex::new(Feed::new(model.model.online().into_owned()));
            Ok(Self { feed, schema: names.schema()?, needs: model.model.needs() })
        })
    }

    /// Takes in one row, whose factors are not yet coded. Returns its log-density given those before.
    fn observe(
        &self,
        py: Python<'_>,
        values: PyReadonlyArrayDyn<'_, f64>,
        inputs: Option<PyReadonlyArrayDyn<'_, f64>>,
        label: Option<usize>,
        time: Option<TimeColumn<'_>>,
    ) -> PyResult<f64> {
        let cells = (values.as_slice()?, slice(&inputs)?, label);
        let time = time.map_or(Ok(None), |time| time.parse(&self.schema))?;
        run(py, 1, || locked(&self.feed).observe((&self.schema, &self.needs), cells, time.as_ref()))
    }

    /// The rows that follow those so far.
    fn future_rows(
        &self,
        py: Python<'_>,
        future: Option<FutureColumns<'_>>,
        steps: usize,
    ) -> PyResult<FutureRows> {
        let future = future.map(|future| future.read(&self.schema)).transpose()?;
        let ahead = py.detach(|| locked(&self.feed).ahead(&self.schema, future.as_ref(), steps));
        ahead.map(FutureRows::of_one).map_err(fault)
    }

    /// The probabilities of the states, or their mean and covariance.
    fn belief(&self, py: Python<'_>) -> PyResult<(Array, Option<Array>)> {
        let vector = |values: &[f64]| Array::new(&[values.len()], values.to_vec());
        run(py, 1, || match locked(&self.feed).filter().belief() {
            Belief::Discrete(probabilities) => Ok((vector(probabilities), None)),
            Belief::Components(means, variances) => Ok((vector(means), Some(vector(variances)))),
            Belief::Gaussian(mean, covariance) => Ok((vector(mean), Some(Array::of(covariance)?))),
        })
    }

    fn forecast(
        &self,
        py: Python<'_>,
        future_rows: &FutureRows,
        level: Option<f64>,
    ) -> PyResult<ForecastArrays> {
        let (steps, future) = (future_rows.each[0].steps, &future_rows.each[0].inputs);
        run(py, 1, || {
            let feed = locked(&self.feed);
            let filter = feed.filter();
            let quantiles = |ends: &[f64]| filter.forecast_quantiles(steps, future, ends);
            forecast_arrays(filter.forecast(steps, future)?, level, quantiles)
        })
    }
}
