//! What a model expects of each cell.

use estep_model::central;
use pyo3::prelude::*;

use crate::arrays::{Array, Table};
use crate::model::Model;

/// The log-densities, the fitted values, the residuals, and the probabilities of the symbols.
#[pyfunction]
pub(crate) fn score_rows(model: &Model, table: Table<'_>, threads: usize) -> PyResult<Vec<Array>> {
    table.run(threads, |data| {
        let scores = model.model.score_rows(data)?;
        let tables = [scores.fitted, scores.residuals, scores.probabilities].into_iter();
        let first = Array::new(&[data.rows()], scores.log_densities);
        [Ok(first)].into_iter().chain(tables.map(|table| Array::of(table.as_ref()))).collect()
    })
}

#[pyfunction]
pub(crate) fn fill(model: &Model, table: Table<'_>, threads: usize) -> PyResult<Array> {
    table.run(threads, |data| Array::of(model.model.fill(data)?.as_ref()))
}

/// The means, the variances, and the two edges of the band.
#[pyfunction]
pub(crate) fn signal(
    model: &Model,
    table: Table<'_>,
    threads: usize,
    level: f64,
) -> PyResult<Vec<Array>> {
    table.run(threads, |data| {
        let (ends, signal) = (central(level)?, model.model.signal(data)?);
        let [lower, upper] = ends.map(|end| signal.quantiles(end));
        [signal.means, signal.variances, lower, upper]
            .iter()
            .map(|table| Array::of(table.as_ref()))
            .collect()
    })
}
