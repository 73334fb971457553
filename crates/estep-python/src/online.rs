//! Filtering one row at a time.

use std::sync::Mutex;

use estep_model::Belief;
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::arrays::{Array, Table, slice};
use crate::infer::{Ahead, ahead};
use crate::model::Model;
use crate::threads::{locked, run};

#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Online(Mutex<estep_model::Online<'static>>);

#[pymethods]
impl Online {
    #[new]
    fn new(py: Python<'_>, model: &Model) -> PyResult<Self> {
        run(py, 1, || Ok(Self(Mutex::new(model.model.online().into_owned()))))
    }

    /// Takes in the first row of a table, and returns its log-density given those before.
    fn observe(&self, table: Table<'_>) -> PyResult<f64> {
        table.run(1, |data| {
            let label = data.labels().and_then(|labels| labels[0]);
            locked(&self.0).observe(data.row(0), data.input(0), label)
        })
    }

    /// The probabilities of the states, or their mean and covariance.
    fn belief(&self, py: Python<'_>) -> PyResult<(Array, Option<Array>)> {
        let vector = |values: &[f64]| Array::new(&[values.len()], values.to_vec());
        run(py, 1, || match locked(&self.0).belief() {
            Belief::Discrete(probabilities) => Ok((vector(probabilities), None)),
            Belief::Components(means, variances) => Ok((vector(means), Some(vector(variances)))),
            Belief::Gaussian(mean, covariance) => Ok((vector(mean), Some(Array::of(covariance)?))),
        })
    }

    fn forecast(
        &self,
        py: Python<'_>,
        steps: usize,
        future: Option<PyReadonlyArray2<'_, f64>>,
        level: Option<f64>,
    ) -> PyResult<Ahead> {
        let future = slice(&future)?;
        run(py, 1, || {
            let filter = locked(&self.0);
            let quantiles = |ends: &[f64]| filter.forecast_quantiles(steps, future, ends);
            ahead(filter.forecast(steps, future)?, level, quantiles)
        })
    }
}
