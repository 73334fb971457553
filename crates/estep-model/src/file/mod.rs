//! Model files. `read` checks names and shapes, and the model's own constructor checks the values.

mod atomic;
mod by_group;
mod error;
mod object;
mod prior;
mod read;
mod roles;
mod uncertainty;
mod write;
mod zeros;

use std::path::Path;

pub use atomic::AtomicFile;
pub use by_group::Saved;
pub use error::FileError;
pub use write::FitRecord;

use crate::{AnyModel, Described, Hyperparameters, Kind, Parameters, Schema};

type Result<T> = std::result::Result<T, FileError>;

/// The version of the format that is written. Every earlier one is read.
const FORMAT: u32 = 3;

/// Writes a model file whose columns have no names. [`ModelFile::new`] takes names.
pub fn save(model: &impl Described, path: impl AsRef<Path>) -> Result<()> {
    ModelFile::unnamed(model)?.write(path, None)
}

/// The model in a file, as an [`AnyModel`] or as its own type.
pub fn load<M: Described>(path: impl AsRef<Path>) -> Result<M> {
    ModelFile::read(path)?.model()
}

/// The contents of a model file: parameters of any [`Kind`], and the columns that they are about.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    /// What messages call the file.
    file: String,
    kind: Kind,
    schema: Schema,
    parameters: Parameters,
    prior: Hyperparameters,
    /// The text of further entries in the record of a fit.
    precision: Vec<(&'static str, String)>,
}

impl ModelFile {
    /// The file for a model. `schema` gives the names of its columns and its symbols, and must
    /// have the model's numbers of them.
    pub fn new(model: &impl Described, schema: &Schema) -> Result<Self> {
        Self::checked("the model", model.to_parameters(), schema.clone())
    }

    /// The file for a model whose columns have no names, and whose symbols are their codes.
    pub fn unnamed(model: &impl Described) -> Result<Self> {
        let parameters = model.to_parameters();
        let schema = Schema::of_parameters(&parameters);
        Self::checked("the model", parameters, schema)
    }

    fn checked(file: &str, parameters: Parameters, schema: Schema) -> Result<Self> {
        let kind = schema.check(&parameters.sizes()).and_then(|()| parameters.name().parse());
        let kind = kind.map_err(|error| FileError::about(file, error))?;
        Ok(Self {
            file: file.to_owned(),
            kind,
            schema,
            parameters,
            prior: Hyperparameters::default(),
            precision: Vec::new(),
        })
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let file = path.as_ref().display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Self::parse(&file, &bytes),
            Err(cause) => Err(FileError::Io { file, cause }),
        }
    }

    /// The model, as an [`AnyModel`] or as its own type. Fields that were fixed still are.
    pub fn model<M: Described>(&self) -> Result<M> {
        let mismatch = || {
            let reason = format!("this {} is not the type of model that was asked for", self.kind);
            FileError::field(&self.file, "model", reason)
        };
        let outline = |parameters: &Parameters| (parameters.name(), parameters.fields.len());
        match M::from_parameters(&self.parameters) {
            Ok(model) if outline(&model.to_parameters()) == outline(&self.parameters) => Ok(model),
            // The fault is the type's, unless no type can have these values.
            _ => Err(match AnyModel::from_parameters(&self.parameters) {
                Ok(_) => mismatch(),
                Err(error) => FileError::about(&self.file, error),
            }),
        }
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.file
    }

    /// Which model it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The columns and symbols that the model expects.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The fields, whose values [`Self::model`] has yet to check.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }
}
