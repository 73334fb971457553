//! What the families and models say of themselves.

use estep_model::{Covariance, Entry, Error, FAMILIES, FieldSpec, Kind, Result};
use pyo3::prelude::*;

use crate::error::fault;

/// A field's name, axes and domain, whether it is optional, whether it keeps the structure, and any
/// field that can take its place.
type Description = (&'static str, Vec<String>, String, bool, bool, Option<&'static str>);

fn describe(specs: &[FieldSpec]) -> Vec<Description> {
    let describe = |spec: &FieldSpec| {
        let axes = spec.axes.iter().map(|axis| format!("{axis:?}")).collect();
        let domain = format!("{:?}", spec.domain);
        (spec.name, axes, domain, spec.is_optional, spec.is_structured, spec.replacement)
    };
    specs.iter().map(describe).collect()
}

/// The name of each family, what it is for, what its columns hold, and its fields.
#[pyfunction]
pub(crate) fn families() -> Vec<(&'static str, &'static str, String, Vec<Description>)> {
    let entry = |family: &Entry| {
        (
            family.name,
            family.about,
            format!("{:?}", family.column_type),
            describe(&family.all_fields()),
        )
    };
    FAMILIES.iter().map(entry).collect()
}

/// The fields of a kind of model, without those of any groups of columns.
#[pyfunction]
pub(crate) fn fields(kind: &str) -> PyResult<Vec<Description>> {
    Ok(describe(&kind.parse::<Kind>().map_err(fault)?.fields()))
}

/// Whether `select` tries every structure for a kind of model by default.
#[pyfunction]
pub(crate) fn selects_structure(kind: &str) -> PyResult<bool> {
    Ok(kind.parse::<Kind>().map_err(fault)?.selects_structure())
}

/// See [`estep_model::is_mostly_distinct`].
#[pyfunction]
pub(crate) fn is_mostly_distinct(symbols: usize, rows: usize) -> bool {
    estep_model::is_mostly_distinct(symbols, rows)
}

/// The name of each structure of a covariance, and its code in mclust.
#[pyfunction]
pub(crate) fn structures() -> Vec<(&'static str, &'static str)> {
    Vec::from(Covariance::ALL.map(|structure| (structure.name(), structure.code())))
}

pub(crate) fn family(name: &str) -> Result<&'static Entry> {
    Entry::named(name)
        .ok_or_else(|| not_one_of("family", name, FAMILIES.iter().map(|family| family.name)))
}

pub(crate) fn structure(name: &str) -> Result<Covariance> {
    let found = Covariance::ALL.into_iter().find(|structure| structure.name() == name);
    found.ok_or_else(|| not_one_of("covariance", name, Covariance::ALL.map(Covariance::name)))
}

pub(crate) fn not_one_of<'a>(
    field: &'static str,
    name: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Error {
    Error::parameter(field, format!("{name:?} is not one of {}", Vec::from_iter(names).join(", ")))
}
