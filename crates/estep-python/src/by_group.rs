//! The models of all groups.

use std::path::PathBuf;

use estep_model::{By, Saved, Score};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::error::{fault, file_fault};
use crate::model::{Model, opened, write};
use crate::names::Names;
use crate::threads::run;

/// The log-likelihood, the observations and the free parameters.
type ScoreTuple = (f64, f64, usize);

#[pyclass(frozen, module = "estep._core")]
pub(crate) struct GroupModel(pub(crate) estep_model::GroupModel);

#[pymethods]
impl GroupModel {
    /// `text` is that of a model file.
    #[new]
    fn new(text: String, score: ScoreTuple, warning: Option<String>) -> PyResult<Self> {
        let (log_likelihood, observations, parameters) = score;
        let score = Score { log_likelihood, observations, parameters };
        estep_model::GroupModel::parse("the model", text, score, warning)
            .map(Self)
            .map_err(file_fault)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, impl IntoPyObject<'py>) {
        let Score { log_likelihood, observations, parameters } = self.0.score;
        let score = (log_likelihood, observations, parameters);
        (py.get_type::<Self>(), (self.0.to_json().to_owned(), score, self.0.warning.clone()))
    }
}

/// A group's model, or the reason why it has none.
#[derive(FromPyObject)]
pub(crate) enum Outcome {
    Fitted(Py<GroupModel>),
    Failed(String),
}

/// A column's name, or its position.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) enum Column {
    Name(String),
    Position(usize),
}

#[pyclass(frozen, module = "estep._core")]
pub(crate) struct ByGroup(pub(crate) estep_model::ByGroup);

#[pymethods]
impl ByGroup {
    #[new]
    fn new(by: Column, table: Names, groups: Vec<(String, Outcome)>) -> PyResult<Self> {
        let by = match by {
            Column::Name(name) => By::Name(name),
            Column::Position(position) => By::Position(position),
        };
        let groups = groups.into_iter().map(|(name, outcome)| match outcome {
            Outcome::Fitted(fitted) => (name, Ok(fitted.get().0.clone())),
            Outcome::Failed(reason) => (name, Err(reason)),
        });
        estep_model::ByGroup::new(by, &table.schema().map_err(fault)?, groups.collect())
            .map(Self)
            .map_err(fault)
    }

    #[getter]
    fn by(&self) -> Column {
        match self.0.by().clone() {
            By::Name(name) => Column::Name(name),
            By::Position(position) => Column::Position(position),
        }
    }

    /// The columns, with the symbols and the levels of all groups.
    #[getter]
    fn names(&self) -> Names {
        Names::of(self.0.schema())
    }

    /// The names of the groups that have a model.
    fn fitted(&self) -> Vec<&str> {
        self.0.models().map(|(name, _)| name).collect()
    }

    fn failures(&self) -> Vec<(&str, &str)> {
        self.0.failures().collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// The model of a group, if it has one.
    fn model(&self, py: Python<'_>, name: &str) -> PyResult<Option<Model>> {
        self.find(name).map(|fitted| opened(py, &|| Ok(fitted.file().clone()), None)).transpose()
    }

    /// The model file of a group, if it has one.
    fn file(&self, name: &str) -> Option<&str> {
        self.find(name).map(|fitted| fitted.to_json())
    }

    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        run(py, 1, || Ok(self.0.to_string()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        write(py, path, &self.0.to_json())
    }

    /// A pickle holds the model file, and so opens in later versions.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let parse = py.import("estep._core")?.getattr("parse_saved")?;
        Ok((parse, ("the pickle", self.0.to_json().into_bytes())))
    }
}

impl ByGroup {
    fn find(&self, name: &str) -> Option<&estep_model::GroupModel> {
        self.0.get(name)?.as_ref().ok()
    }
}

/// What the bytes of a model file hold. Pickles call this, so its name and its arguments must stay.
#[pyfunction]
pub(crate) fn parse_saved(py: Python<'_>, file: &str, bytes: &[u8]) -> PyResult<Py<PyAny>> {
    match run(py, 1, || Ok(Saved::parse(file, bytes)))?.map_err(file_fault)? {
        Saved::One(file) => opened(py, &|| Ok((*file).clone()), None)?.into_py_any(py),
        Saved::ByGroup(models) => ByGroup(*models).into_py_any(py),
    }
}

/// One text from what is said of each of some named groups.
#[pyfunction]
pub(crate) fn about_groups(remarks: Vec<(String, String)>) -> Option<String> {
    estep_model::about_groups(remarks.iter().map(|(name, remark)| (&name[..], &remark[..])))
}
