//! The shape of a structural model.

use estep_model::estep_structural::{Shape, Structural};
use estep_model::{AnyModel, Result, Summary};
use pyo3::prelude::*;

use crate::model::{Model, Parts};
use crate::names::Names;
use crate::threads::run;

/// A template for a search on sequences of about so many `rows`. Its shape counts a factor that drifts as one input.
#[pyfunction]
pub(crate) fn structural(py: Python<'_>, shape: Parts, names: Names, rows: f64) -> PyResult<Model> {
    let (trend, seasons, cycle, autoregression, drifting) = shape;
    run(py, 1, || {
        let schema = names.schema()?;
        let (inputs, drifting) = (schema.coded_inputs(), schema.coded_last(drifting));
        let seasons = seasons.iter().map(|season| season.parse()).collect::<Result<_>>()?;
        let shape = Shape { trend: trend.parse()?, seasons, cycle, autoregression, drifting };
        let model = AnyModel::from(Structural::new(&shape.supported_by(rows)?, inputs)?);
        let summary = Summary::of_model(&model);
        Model::named(model, summary, Some(&names))
    })
}
