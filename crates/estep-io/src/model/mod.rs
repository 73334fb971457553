//! Model files. `read` checks names and shapes, and the model's own constructor checks the values.

mod field;
mod kind;
mod read;
mod stored;
mod write;

use std::path::Path;

use estep_mixture::Covariance;
pub use field::Field;
pub use kind::{Axis, FamilyKind, Kind};
pub use stored::{Stored, StoredFamily};
pub use write::FitRecord;

use crate::{
    Schema,
    error::{Error, ModelError, Place, Result},
};

/// The version of the file format.
const FORMAT: u32 = 1;

/// The contents of a model file: parameters of any [`Kind`], and the columns that they are about.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    /// What messages call the file.
    file: String,
    kind: Kind,
    structure: Covariance,
    schema: Schema,
    fields: Vec<Field>,
}

impl ModelFile {
    /// The file for a model. `schema` gives the names of its columns and its symbols, and must
    /// have the model's numbers of them.
    pub fn new<M: Stored>(model: &M, schema: &Schema) -> Result<Self> {
        let (mut fields, structure) = (model.fields(), model.structure());
        let slots = M::KIND.slots(fields.iter().any(|field| field.name == kind::COMPONENT_WEIGHTS));
        let mut columns = 0..;
        for field in &mut fields {
            let slot = slots.iter().find(|slot| slot.name == field.name).ok_or_else(|| {
                read::fault(
                    "the model",
                    field.name,
                    format!("a {} file has no such field", M::KIND),
                )
            })?;
            field.axes.clone_from(&slot.axes);
            if let Some(Axis::Symbol(column)) = field.axes.last_mut() {
                *column = columns.next().expect("the range is endless");
            }
        }
        let file = Self {
            file: "the model".to_owned(),
            kind: M::KIND,
            structure,
            schema: schema.clone(),
            fields,
        };
        file.check_schema()?;
        Ok(file)
    }

    /// Reads a file. `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (file, mut input) = crate::open(path.as_ref())?;
        let mut bytes = Vec::new();
        match input.read_to_end(&mut bytes) {
            Ok(_) => Self::parse(&file, &bytes),
            Err(cause) => Err(Error::Io { file, cause }),
        }
    }

    /// The model, which must be of the file's kind.
    pub fn model<M: Stored>(&self) -> Result<M> {
        self.model_with(None, &[])
    }

    /// The model as the start of a fit: with the named fields held and, if a structure is given,
    /// the nearest covariances that have it.
    pub fn model_with<M: Stored>(
        &self,
        structure: Option<Covariance>,
        fixed: &[String],
    ) -> Result<M> {
        if M::KIND != self.kind {
            return Err(self.fault("model", format!("it is {}, not {}", self.kind, M::KIND)));
        }
        if let Some(name) =
            fixed.iter().find(|name| !self.kind.field_names().contains(&name.as_str()))
        {
            return Err(self.fault(name, format!("a {} has no such field to hold", self.kind)));
        }
        let source =
            stored::Source { file: self, structure: structure.unwrap_or(self.structure), fixed };
        let model = M::load(&source).map_err(|error| match error {
            ModelError::Parameter { field, reason } => self.fault(field, reason),
            other => Place::file(&self.file).error(other.to_string()),
        })?;
        if source.structure != self.structure {
            let original = self.model::<M>()?.fields();
            let mut changed = original.iter().zip(model.fields()).filter(|(old, new)| *old != new);
            if let Some((field, _)) =
                changed.find(|(field, _)| fixed.iter().any(|name| name == field.name))
            {
                let reason = format!("it cannot be held and also made {}", source.structure.name());
                return Err(self.fault(field.name, reason));
            }
        }
        Ok(model)
    }

    /// Which model it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The structure of the covariances, or of a state-space model's observation noise.
    pub fn structure(&self) -> Option<Covariance> {
        (!self.kind.structures().is_empty()).then_some(self.structure)
    }

    /// The columns and symbols that the model expects.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// K, the number of states, components or latent dimensions.
    pub fn states(&self) -> usize {
        self.fields[0].shape[0]
    }

    /// M, if each state emits a mixture of that many components.
    pub fn components(&self) -> Option<usize> {
        self.field(kind::COMPONENT_WEIGHTS).map(|field| field.shape[1])
    }

    /// The parameters.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The first field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    fn fault(&self, field: &str, reason: impl std::fmt::Display) -> Error {
        read::fault(&self.file, field, reason)
    }

    /// Checks that the names and symbols are as many as the parameters need.
    fn check_schema(&self) -> Result<()> {
        let Schema { columns, column_names, symbols, input_columns, input_names } = &self.schema;
        let count =
            |names: &Option<Vec<String>>, count: &usize| names.as_ref().map_or(*count, Vec::len);
        let (columns, inputs) = (count(column_names, columns), count(input_names, input_columns));
        let expect = |name: &str, given: usize, needed: usize, field: &str| match given == needed {
            true => Ok(()),
            false => {
                Err(self.fault(name, format!("there are {given}, but \"{field}\" is for {needed}")))
            }
        };
        if self.kind.has_symbols() {
            let tables = self.fields.iter().filter(|field| field.name == "probabilities").count();
            expect("columns", columns, tables, "probabilities")?;
            expect("symbols", symbols.len(), tables, "probabilities")?;
        }
        if inputs > 0 && !self.fields.iter().any(|field| field.axes.contains(&Axis::Input)) {
            return Err(self.fault("inputs", "no field takes inputs"));
        }
        for field in &self.fields {
            for (axis, &size) in field.axes.iter().zip(&field.shape) {
                match axis {
                    Axis::Column => expect("columns", columns, size, field.name)?,
                    Axis::Input => expect("inputs", inputs, size, field.name)?,
                    Axis::Symbol(j) => expect("symbols", symbols[*j].len(), size, field.name)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
