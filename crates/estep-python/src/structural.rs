//! The shape of a structural model.

use estep_model::estep_structural::{Shape, Structural};
use estep_model::{Kind, Result, Spec};
use pyo3::prelude::*;

use crate::model::{Model, StructuralShape};
use crate::names::Names;
use crate::threads::run;

/// The model to search for. The `shape` counts a factor that drifts as one input.
pub(crate) fn spec(shape: &StructuralShape, names: &Names) -> Result<Spec> {
    let (trend, seasons, cycle, autoregression, transform, drifting) = shape.clone();
    let (mut spec, drifting) =
        (Spec::new(Kind::Structural, 1), names.schema()?.coded_last(drifting));
    let seasons = seasons.iter().map(|season| season.parse()).collect::<Result<_>>()?;
    let (trend, transform) = (trend.parse()?, transform.parse()?);
    spec.shape = Shape { trend, seasons, cycle, autoregression, drifting, transform };
    Ok(spec)
}

/// A template for a search on sequences of about so many `rows`.
#[pyfunction]
pub(crate) fn structural(
    py: Python<'_>,
    shape: StructuralShape,
    names: Names,
    rows: f64,
) -> PyResult<Model> {
    run(py, 1, || {
        let (shape, inputs) = (spec(&shape, &names)?.shape, names.schema()?.coded_inputs());
        Model::of(Structural::new(&shape.supported_by(rows)?, inputs)?.into(), Some(&names))
    })
}
