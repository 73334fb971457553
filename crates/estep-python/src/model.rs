//! A model with the names of its columns, and any record of its fit.

use std::path::PathBuf;

use estep_model::estep_structural::Shape;
use estep_model::{
    AnyModel, AtomicFile, Described, Error, FileError, FitRecord, Group, Kind, Model as _,
    ModelFile, Parameters, Posterior, Result, Schema, Spec, Summary,
};
use estep_numeric::parallel::serially;
use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Array;
use crate::error::{fault, file_fault};
use crate::names::{Names, NeedsTuple};
use crate::registry::{family, not_one_of, structure};
use crate::threads::run;

/// The summary with these names, if there are any. Symbols that have none are their codes.
fn attach(summary: Summary, names: Option<&Names>) -> Result<Summary> {
    let Some(mut schema) = names.map(Names::schema).transpose()? else { return Ok(summary) };
    if schema.symbols.is_empty() {
        schema.symbols.clone_from(&summary.schema().symbols);
    }
    summary.named(&schema)
}

/// A name, the values, any group, the column within it of a table of symbols, any structure,
/// whether the field is fixed, and the names of any terms.
type Field<V> = (String, V, Option<usize>, Option<usize>, Option<String>, bool, Vec<String>);

/// The shape of a structural model: the trend, the seasons, whether there is a cycle, the order of the
/// autoregression, the transform, and the number of inputs that drift.
pub(crate) type StructuralShape = (String, Vec<String>, bool, usize, String, usize);

/// The family and the columns of each group.
pub(crate) type Groups = Vec<(String, Vec<usize>)>;

#[pyclass(frozen, module = "estep._core")]
pub(crate) struct Model {
    pub(crate) model: AnyModel,
    pub(crate) summary: Summary,
    /// The summary of the model before it was pickled, which knew of its fit.
    text: Option<String>,
}

impl Model {
    pub(crate) fn named(model: AnyModel, summary: Summary, names: Option<&Names>) -> Result<Self> {
        Ok(Self { model, summary: attach(summary, names)?, text: None })
    }

    /// One that has no record of a fit.
    pub(crate) fn of(model: AnyModel, names: Option<&Names>) -> Result<Self> {
        let summary = Summary::of_model(&model);
        Self::named(model, summary, names)
    }

    fn file(&self, py: Python<'_>, schema: &Schema) -> PyResult<ModelFile> {
        run(py, 1, || Ok(ModelFile::new(&self.model, schema)))?
            .map(|file| file.with_prior(self.summary.prior()))
            .map_err(file_fault)
    }
}

fn parameters(
    kind: &str,
    fields: &[Field<PyReadonlyArrayDyn<'_, f64>>],
    groups: Groups,
) -> Result<Parameters> {
    let kind: Kind = kind.parse()?;
    let mut parameters = kind.empty_parameters();
    for (name, columns) in groups {
        parameters.groups.push(Group { family: family(&name)?.name, columns });
    }
    for (name, values, group, column, kept, fixed, terms) in fields {
        let owner = group.and_then(|group| parameters.groups.get(group));
        let specs =
            owner.map_or(Ok(kind.fields()), |owner| Ok(family(owner.family)?.all_fields()))?;
        let spec = specs.iter().find(|spec| spec.name == name);
        let spec =
            spec.ok_or_else(|| not_one_of("field", name, specs.iter().map(|spec| spec.name)))?;
        let cells = values.as_array();
        let cells = cells.as_slice().map_or_else(|| cells.iter().copied().collect(), Vec::from);
        let mut field = spec.array(values.shape(), cells);
        field.columns = column.map_or(field.columns, |column| vec![column]);
        if let Some(owner) = owner {
            let columns = field.columns.iter().map(|&column| owner.columns.get(column).copied());
            let beyond = || Error::parameter(spec.name, "it has more columns than its group");
            field.columns = columns.collect::<Option<_>>().ok_or_else(beyond)?;
        }
        (field.group, field.fixed, field.terms) = (*group, *fixed, terms.clone());
        field.structure = kept.as_deref().map(structure).transpose()?;
        parameters.fields.push(field);
    }
    Ok(parameters)
}

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        kind: &str,
        fields: Vec<Field<PyReadonlyArrayDyn<'_, f64>>>,
        groups: Groups,
        names: Option<Names>,
        threads: usize,
    ) -> PyResult<Self> {
        let parameters = parameters(kind, &fields, groups).map_err(fault)?;
        run(py, threads, || Self::of(AnyModel::from_parameters(&parameters)?, names.as_ref()))
    }

    /// The same with these fields held, and the nearest covariances that have this structure.
    fn changed(&self, py: Python<'_>, fixed: Vec<String>, covariance: &str) -> PyResult<Self> {
        run(py, 1, || {
            let covariance = structure(covariance)?;
            Spec::of(self.summary.parameters())?.with_covariance(covariance).check()?;
            Self::of(self.model.to_start(&fixed, Some(covariance))?, Some(&self.names()))
        })
    }

    /// The same with log-densities that are averaged over its posterior.
    fn averaged(&self, py: Python<'_>) -> PyResult<Self> {
        let parameters = self.summary.parameters().clone().averaged();
        let model = run(py, 1, || AnyModel::from_parameters(&parameters))?;
        Ok(Self { model, summary: self.summary.clone(), text: self.text.clone() })
    }

    /// The hyperparameters that it was fitted under.
    #[getter]
    fn prior(&self) -> Vec<(String, Array)> {
        crate::prior::terms(self.summary.prior())
    }

    /// For each field that has a posterior: its name, its rows, and whether it is averaged over.
    #[getter]
    fn posteriors(&self) -> Vec<(&'static str, Array, bool)> {
        let of_field = |field: estep_model::Field| {
            let Posterior { rows, is_averaged, .. } = field.posterior?;
            Some((field.spec.name, Array::new(&[rows.len()], rows), is_averaged))
        };
        self.model.to_parameters().fields.into_iter().filter_map(of_field).collect()
    }

    #[getter]
    fn kind(&self) -> String {
        self.summary.parameters().name()
    }

    #[getter]
    fn states(&self) -> usize {
        self.summary.parameters().sizes().states
    }

    /// The number in each state.
    #[getter]
    fn components(&self) -> usize {
        self.summary.parameters().sizes().components
    }

    #[getter]
    fn lags(&self) -> usize {
        self.model.lags()
    }

    #[getter]
    fn has_durations(&self) -> bool {
        matches!(&self.model, AnyModel::Hmm(hmm) if hmm.durations().is_some())
    }

    #[getter]
    fn is_by_subject(&self) -> bool {
        self.model.is_by_subject()
    }

    #[getter]
    fn covariance(&self) -> Option<&'static str> {
        self.summary.parameters().covariance().map(|structure| structure.name())
    }

    #[getter]
    fn fixed(&self) -> Vec<String> {
        self.summary.parameters().fixed()
    }

    #[getter]
    fn free_parameters(&self) -> usize {
        self.model.parameters()
    }

    #[getter]
    fn names(&self) -> Names {
        Names::of(self.summary.schema())
    }

    #[getter]
    fn needs(&self) -> NeedsTuple {
        self.model.needs().into()
    }

    #[getter]
    fn groups(&self) -> Groups {
        let groups = self.summary.parameters().groups.iter();
        groups.map(|group| (group.family.to_owned(), group.columns.clone())).collect()
    }

    /// The name, the values, any group and any structure of each field.
    fn fields(&self) -> Vec<(&'static str, Array, Option<usize>, Option<&'static str>)> {
        let field = |field: &estep_model::Field| {
            let values = Array::new(&field.shape, field.values.clone());
            (field.spec.name, values, field.group, field.structure.map(|kept| kept.name()))
        };
        self.summary.parameters().fields.iter().map(field).collect()
    }

    /// The names of the terms in a field that runs over such.
    fn terms(&self, name: &str) -> Vec<String> {
        let named = self.summary.parameters().fields.iter().filter(|field| field.spec.name == name);
        named.flat_map(|field| field.terms.clone()).collect()
    }

    /// What a structural model is made of.
    #[getter]
    fn shape(&self) -> Option<StructuralShape> {
        let AnyModel::Structural(model) = &self.model else { return None };
        let Shape { trend, seasons, cycle, autoregression, drifting, transform } = model.shape();
        let seasons = seasons.iter().map(ToString::to_string).collect();
        let [trend, transform] = [trend.name(), transform.name()].map(String::from);
        Some((trend, seasons, *cycle, *autoregression, transform, *drifting))
    }

    #[getter]
    fn component_names(&self) -> Vec<String> {
        let AnyModel::Structural(model) = &self.model else { return Vec::new() };
        model.component_names()
    }

    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        self.text.clone().map_or_else(|| run(py, 1, || Ok(self.summary.to_string())), Ok)
    }

    /// The model file. `record` is the log-likelihood, whether the fit converged, its seconds and its trace.
    fn to_json(
        &self,
        py: Python<'_>,
        names: Names,
        record: Option<(f64, bool, f64, Vec<f64>)>,
    ) -> PyResult<String> {
        let record = record.as_ref().map(|&(log_likelihood, converged, seconds, ref trace)| {
            FitRecord { log_likelihood, converged, seconds, trace }
        });
        let summary = attach(self.summary.clone(), Some(&names)).map_err(fault)?;
        let file = self.file(py, summary.schema())?;
        Ok(py.detach(|| file.to_json(record)))
    }

    /// A pickle holds the model file, with its numbers in binary, and so opens in later versions.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let bytes = PyBytes::new(py, &self.file(py, self.summary.schema())?.to_bytes());
        let unpickle = py.import("estep._core")?.getattr("unpickle")?;
        Ok((unpickle, (bytes, self.summary(py)?)))
    }
}

/// Writes a file, whole or not at all.
#[pyfunction]
pub(crate) fn write(py: Python<'_>, path: PathBuf, text: &str) -> PyResult<()> {
    let written = py.detach(|| AtomicFile::replace(&path, text));
    written.map_err(|cause| file_fault(FileError::Io { file: path.display().to_string(), cause }))
}

/// The model in the bytes of a file. Pickles of format 2 call this, so its name and its arguments
/// must stay.
#[pyfunction]
pub(crate) fn parse(
    py: Python<'_>,
    file: &str,
    bytes: &[u8],
    text: Option<String>,
) -> PyResult<Model> {
    opened(py, &|| ModelFile::parse(file, bytes), text)
}

/// The model in a pickle, with its summary. The name and the arguments of this must stay too.
#[pyfunction]
pub(crate) fn unpickle(py: Python<'_>, bytes: &[u8], text: String) -> PyResult<Model> {
    opened(py, &|| ModelFile::from_bytes("the pickle", bytes), Some(text))
}

pub(crate) fn opened(
    py: Python<'_>,
    read: &(dyn Fn() -> Result<ModelFile, FileError> + Sync),
    text: Option<String>,
) -> PyResult<Model> {
    let open = || {
        let file = read()?;
        let in_file = |error| FileError::about(file.name(), error);
        let model = AnyModel::from_parameters(file.parameters()).map_err(in_file)?;
        let summary = Summary::of_model(&model).named(file.schema()).map_err(in_file)?;
        Ok(Model { model, summary: summary.with_prior(file.prior()), text })
    };
    py.detach(|| serially(open)).map_err(file_fault)
}
