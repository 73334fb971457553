//! What is known of a field before it has values.

use crate::{Covariance, Projection};

/// What an index of a field runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The K states, components of a mixture, or latent dimensions.
    State,
    /// The M components within a state.
    Component,
    /// All K·M components, those of state 0 first. Where states emit mixtures, it stands for
    /// `State` in the fields of the components.
    StateComponent,
    /// The D observed columns.
    Column,
    /// The symbols of one column. A field with this axis comes once for each column.
    Symbol,
    /// The U inputs.
    Input,
    /// The P rows before, the latest first.
    Lag,
    /// The C covariates, which follow the inputs in a row of [`crate::Data::inputs`].
    Covariate,
    /// The inputs whose coefficients drift. They follow the others in the data.
    DriftingInput,
    /// Named terms in the model of one column. Each field has names of its own.
    Term,
}

/// The values that a field may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// Any numbers.
    Real,
    /// Numbers of at least 0.
    Positive,
    /// Numbers from 0 to 1.
    Probability,
    /// Probabilities that sum to 1 along the last axis.
    Simplex,
    /// Symmetric, positive semi-definite matrices in the last two axes.
    Covariance,
    /// Numbers that set the shape of a model or of its samples, and are not estimates.
    Shape,
    /// The same, where each is the place of an input, from 0.
    Input,
}

/// What a field is for, where code that serves every model has to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The probabilities with which each row chooses a component, whatever the other rows chose.
    MixtureWeights,
    /// The constant terms of regressions, whose coefficients are in later fields.
    Intercepts,
    /// Anything else.
    Other,
}

/// One entry in a model's list of fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldSpec {
    /// Its name in model files, messages and summaries.
    pub name: &'static str,
    /// What each index runs over.
    pub axes: &'static [Axis],
    /// The values that it may take.
    pub domain: Domain,
    /// What it is for.
    pub role: Role,
    /// A sentence on what it means.
    pub about: &'static str,
    /// Whether a model may lack it.
    pub is_optional: bool,
    /// Whether it is a covariance that keeps the model's [`Covariance`] structure.
    pub is_structured: bool,
    /// How it is given a structure in which the states share a part of their matrices, if it can be.
    pub projection: Option<Projection>,
    /// The field that takes its place in a model where it depends on inputs or covariates.
    pub replacement: Option<&'static str>,
    /// Whether single entries of it can be held.
    pub has_ties: bool,
}

impl FieldSpec {
    /// A field that every model of its kind has.
    pub const fn new(
        name: &'static str,
        axes: &'static [Axis],
        domain: Domain,
        about: &'static str,
    ) -> Self {
        Self {
            name,
            axes,
            domain,
            role: Role::Other,
            about,
            is_optional: false,
            is_structured: false,
            projection: None,
            replacement: None,
            has_ties: false,
        }
    }

    /// The same field, which has this role.
    #[must_use]
    pub const fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// The same field, single entries of which can be held.
    #[must_use]
    pub const fn with_ties(self) -> Self {
        Self { has_ties: true, ..self }
    }

    /// The same field, which a model may lack.
    #[must_use]
    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// The same field, which keeps the model's [`Covariance`] structure.
    #[must_use]
    pub const fn structured(self) -> Self {
        Self { is_structured: true, ..self }
    }

    /// The same field, which can also have the [coupled](Covariance::is_coupled) structures.
    #[must_use]
    pub const fn coupled_by(self, projection: Projection) -> Self {
        Self { projection: Some(projection), ..self.structured() }
    }

    /// The same field, which a model lacks if it has the `other`.
    #[must_use]
    pub const fn replaced_by(self, other: &Self) -> Self {
        Self { replacement: Some(other.name), ..self }
    }
}

/// The length of each [`Axis`], from which the size of any field follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// K
    pub states: usize,
    /// M
    pub components: usize,
    /// D
    pub columns: usize,
    /// U
    pub inputs: usize,
    /// P
    pub lags: usize,
    /// C
    pub covariates: usize,
    /// The number of symbols in each column, or nothing if that is not known or does not apply.
    pub symbols: Vec<usize>,
    /// The structure of the fields that have one.
    pub covariance: Covariance,
}

impl Sizes {
    /// K states and D columns, with no components, inputs or symbols, and full covariances.
    pub fn new(states: usize, columns: usize) -> Self {
        let (symbols, covariance) = (Vec::new(), Covariance::Full);
        Self {
            states,
            components: 1,
            columns,
            inputs: 0,
            lags: 0,
            covariates: 0,
            symbols,
            covariance,
        }
    }

    /// The numbers that a field holds. It is a float so that no size overflows.
    pub fn numbers(&self, field: &FieldSpec) -> f64 {
        let is_diagonal = self.structure(field).is_diagonal();
        self.cells(&field.axes[..field.axes.len() - usize::from(is_diagonal)])
    }

    /// The free parameters in some fields, each given with whether it is fixed.
    pub fn free(&self, fields: &[(FieldSpec, bool)]) -> usize {
        let free = fields.iter().filter(|(_, fixed)| !fixed);
        free.map(|(field, _)| self.free_in(field) as usize).sum()
    }

    fn free_in(&self, field: &FieldSpec) -> f64 {
        match (field.domain, field.axes) {
            (Domain::Simplex, [rows @ .., last]) => {
                let tables = if *last == Axis::Symbol { self.symbols.len() } else { 1 };
                self.cells(field.axes) - self.cells(rows) * tables as f64
            }
            (Domain::Covariance, [stack @ .., _, side]) => {
                self.structure(field).parameters(self.cells(stack), self.cells(&[*side]))
            }
            _ => self.cells(field.axes),
        }
    }

    fn structure(&self, field: &FieldSpec) -> Covariance {
        if field.is_structured { self.covariance } else { Covariance::Full }
    }

    fn cells(&self, axes: &[Axis]) -> f64 {
        let length = |axis: &Axis| match axis {
            Axis::State => self.states as f64,
            Axis::Component => self.components as f64,
            Axis::StateComponent => self.states as f64 * self.components as f64,
            Axis::Column => self.columns as f64,
            Axis::Symbol => self.symbols.iter().map(|&count| count as f64).sum(),
            Axis::Input | Axis::DriftingInput => self.inputs as f64,
            Axis::Term => self.states as f64,
            Axis::Lag => self.lags as f64,
            Axis::Covariate => self.covariates as f64,
        };
        axes.iter().map(length).product()
    }
}
