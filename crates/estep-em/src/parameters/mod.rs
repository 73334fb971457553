//! Models that describe themselves. Files, summaries, pages and limits read these descriptions,
//! and know no model by name.

mod field;
mod posterior;
mod spec;
mod ties;
mod zeros;

pub use field::Field;
pub use posterior::Posterior;
pub use spec::{Axis, Domain, FieldSpec, Role, Sizes};
pub use ties::{Position, Ties};

use crate::{Covariance, Error, Result};

/// A model or a family that lists its parameters, and can be built from such a list.
pub trait Described: Sized {
    /// Its part in the name of a model, such as `poisson` or `hmm`.
    const NAME: &'static str;
    /// Its own fields in order, without those of a family that it holds.
    const FIELDS: &'static [FieldSpec];

    /// All its fields with their values.
    fn to_parameters(&self) -> Parameters;

    /// The inverse of [`Self::to_parameters`]. It checks the values, and ignores other fields.
    fn from_parameters(parameters: &Parameters) -> Result<Self>;
}

/// The parameters of any model, as named arrays.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Parameters {
    /// The [`Described::NAME`] of the model, unless these are of a family alone.
    pub model: Option<&'static str>,
    /// That of the family, if there is one.
    pub family: Option<&'static str>,
    /// The model's fields, and then the family's.
    pub fields: Vec<Field>,
    /// The groups of columns, if each has a family of its own.
    pub groups: Vec<Group>,
}

/// Columns that share a family.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The [`Described::NAME`] of the family.
    pub family: &'static str,
    /// The columns of the data, in the family's order.
    pub columns: Vec<usize>,
}

impl Parameters {
    /// The fields of a family.
    pub fn of_family(name: &'static str, fields: Vec<Field>) -> Self {
        Self { family: Some(name), fields, ..Self::default() }
    }

    /// The parameters of a model that has these fields in front of the present ones.
    #[must_use]
    pub fn in_model(mut self, name: &'static str, fields: Vec<Field>) -> Self {
        self.fields.splice(0..0, fields);
        Self { model: Some(name), ..self }
    }

    /// The name of the kind of model, such as `poisson-hmm`.
    pub fn name(&self) -> String {
        self.family.into_iter().chain(self.model).collect::<Vec<_>>().join("-")
    }

    /// A field that must be there, with its shape checked.
    pub fn field(&self, spec: &FieldSpec) -> Result<&Field> {
        self.optional(spec)?.ok_or_else(|| Error::parameter(spec.name, "it is missing"))
    }

    /// A field that may be absent.
    pub fn optional(&self, spec: &FieldSpec) -> Result<Option<&Field>> {
        self.each(spec).next().transpose()
    }

    /// A field that comes once for each column.
    pub fn each(&self, spec: &FieldSpec) -> impl Iterator<Item = Result<&Field>> {
        let is_it = |field: &&Field| field.spec.name == spec.name && field.group.is_none();
        self.fields.iter().filter(is_it).map(|field| field.require_shape().map(|()| field))
    }

    /// The length of the first axis of this kind.
    pub fn length(&self, axis: Axis) -> Option<usize> {
        self.fields.iter().find_map(|field| field.length(axis))
    }

    /// The length of each axis. A column of numbers has 0 symbols.
    pub fn sizes(&self) -> Sizes {
        let columns = self.fields.iter().flat_map(|field| &field.columns).max();
        let mut sizes = Sizes {
            components: self.length(Axis::Component).unwrap_or(1),
            inputs: [Axis::Input, Axis::DriftingInput].iter().flat_map(|&a| self.length(a)).sum(),
            lags: self.length(Axis::Lag).unwrap_or(0),
            covariates: self.length(Axis::Covariate).unwrap_or(0),
            covariance: self.covariance().unwrap_or_default(),
            ..Sizes::new(self.length(Axis::State).unwrap_or(0), columns.map_or(0, |last| last + 1))
        };
        for field in &self.fields {
            if field.spec.domain == Domain::Input {
                let counts = field.values.iter().map(|&place| (place + 1.0) as u32 as usize);
                sizes.inputs = counts.fold(sizes.inputs, usize::max);
            }
            if let (Some(count), &[column]) = (field.length(Axis::Symbol), &field.columns[..]) {
                sizes.symbols.resize(sizes.columns, 0);
                sizes.symbols[column] = count;
            }
        }
        sizes
    }

    /// The structure of the first field that has one.
    pub fn covariance(&self) -> Option<Covariance> {
        self.fields.iter().find_map(|field| field.structure)
    }

    /// The same parameters with the nearest covariances that have this structure: averaged over
    /// the states (tied) or the columns (spherical), or without their correlations. A fixed field
    /// may not change.
    pub fn with_covariance(mut self, structure: Covariance) -> Result<Self> {
        for field in &mut self.fields {
            if field.structure.is_some_and(|present| present != structure) {
                *field = field.nearest(structure)?;
            }
        }
        Ok(self)
    }

    /// The same values with no posterior, as a start for another fit.
    #[must_use]
    pub fn without_posterior(mut self) -> Self {
        self.fields.iter_mut().for_each(|field| field.posterior = None);
        self
    }

    /// Whether any field has a [`Posterior`].
    pub fn is_variational(&self) -> bool {
        self.fields.iter().any(|field| field.posterior.is_some())
    }

    /// The same parameters, for a model whose log-densities are [averaged](Posterior::is_averaged) over
    /// any posterior.
    #[must_use]
    pub fn averaged(mut self) -> Self {
        let posteriors = self.fields.iter_mut().filter_map(|field| field.posterior.as_mut());
        posteriors.for_each(|posterior| posterior.is_averaged = true);
        self
    }

    /// The names of what a fit leaves alone or keeps equal, each once.
    pub fn fixed(&self) -> Vec<String> {
        distinct(self.fields.iter().flat_map(Field::fixed_names))
    }

    /// The same parameters with the named fields held, and all others free. Where a field
    /// [`FieldSpec::has_ties`], a name may also hold one entry (`transition.0.1`), or all but the
    /// diagonal (`transition_noise.off-diagonal`), or share some (`transition.0.0=transition.1.1`).
    pub fn with_fixed(mut self, names: &[impl AsRef<str>]) -> Result<Self> {
        let is_unknown = |name: &&str| !self.fields.iter().any(|field| field.is_named_by(name));
        if let Some(name) = names.iter().map(AsRef::as_ref).find(is_unknown) {
            let known = distinct(self.fields.iter().map(|field| field.spec.name.to_owned()));
            let reason = format!("the model has no field {name:?}, only {}", known.join(", "));
            return Err(Error::parameter("fixed", reason));
        }
        self.fields.iter_mut().try_for_each(|field| field.fix_by_names(names))?;
        Ok(self)
    }
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}
