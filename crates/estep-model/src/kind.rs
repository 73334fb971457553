//! The models that can be chosen by name.

use std::fmt;
use std::str::FromStr;

use estep_family::MixtureOf;
use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_registry::families::{Product, Response};
use estep_structural::Structural;

use crate::{
    AnyFamily, Axis, ColumnType, Covariance, Described, Domain, Entry, Error, FAMILIES, FieldSpec,
    Parameters, Result,
};

/// A kind of model, such as `"poisson-hmm".parse()` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `*-mixture`
    Mixture(Emission),
    /// `*-hmm`
    Hmm(Emission),
    /// `lgssm`
    Lgssm,
    /// `structural`
    Structural,
}

/// What the states of a mixture or an HMM emit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emission {
    /// One family for all the columns.
    Family(&'static Entry),
    /// A family for each group of columns.
    Mixed,
}

impl Emission {
    /// The families of the registry, and then `mixed`.
    fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(Self::Family).chain([Self::Mixed])
    }

    /// Such as `poisson`.
    fn name(self) -> &'static str {
        self.family().map_or(Product::NAME, |family| family.name)
    }

    fn family(self) -> Option<&'static Entry> {
        match self {
            Self::Family(family) => Some(family),
            Self::Mixed => None,
        }
    }
}

impl Kind {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = Self> {
        Emission::all()
            .map(Self::Mixture)
            .chain(Emission::all().map(Self::Hmm))
            .chain([Self::Lgssm, Self::Structural])
    }

    /// What the states emit, unless this is a state-space model.
    pub fn emission(self) -> Option<Emission> {
        match self {
            Self::Mixture(emission) | Self::Hmm(emission) => Some(emission),
            Self::Lgssm | Self::Structural => None,
        }
    }

    /// The family, if one serves all the columns.
    pub fn family(self) -> Option<&'static Entry> {
        self.emission()?.family()
    }

    /// What every column holds, unless they are mixed.
    pub fn column_type(self) -> Option<ColumnType> {
        match self {
            Self::Lgssm | Self::Structural => Some(ColumnType::Real),
            _ => self.family().map(|family| family.column_type),
        }
    }

    /// Whether every column holds symbols.
    pub fn has_symbols(self) -> bool {
        self.column_type() == Some(ColumnType::Symbol)
    }

    /// Whether the model can have inputs.
    pub fn takes_inputs(self) -> bool {
        self.emission() == Some(Emission::Mixed) || self.has_axis(Axis::Input)
    }

    /// Whether it can be a regression of counts with an offset.
    pub fn takes_offset(self) -> bool {
        self.family().is_some_and(|family| Response::of_counts(family.name).is_some())
    }

    /// Whether a model of this kind that has these parameters has an offset.
    pub(crate) fn has_offset(self, parameters: &Parameters) -> bool {
        self.takes_offset() && parameters.fields.iter().any(|f| f.spec.domain == Domain::Input)
    }

    /// Whether its rows can depend on those before them.
    pub fn takes_lags(self) -> bool {
        self.has_axis(Axis::Lag)
    }

    /// Whether its weights or transitions can depend on covariates.
    pub fn takes_covariates(self) -> bool {
        self.has_axis(Axis::Covariate)
    }

    fn has_axis(self, axis: Axis) -> bool {
        self.fields().iter().any(|field| field.axes.contains(&axis))
    }

    /// The structures that its covariances can have.
    pub fn structures(self) -> &'static [Covariance] {
        match self.emission() {
            None if self == Self::Structural => &[],
            None => &[Covariance::Full, Covariance::Diagonal, Covariance::Spherical],
            Some(Emission::Family(family)) => family.structures,
            Some(Emission::Mixed) => &Covariance::ALL,
        }
    }

    /// Whether `select` tries every structure by default, as it does where states have covariances.
    pub fn selects_structure(self) -> bool {
        self.emission().is_some() && !self.structures().is_empty()
    }

    /// The fields that it can have, in order, without those of any groups of columns.
    pub fn fields(self) -> Vec<FieldSpec> {
        let mut fields = self.model_fields();
        fields.extend(self.family().into_iter().flat_map(Entry::all_fields));
        fields
    }

    /// The fields that do not depend on the family.
    pub(crate) fn model_fields(self) -> Vec<FieldSpec> {
        let components = self.emission().map_or(&[][..], |_| MixtureOf::<AnyFamily>::FIELDS);
        [self.model().1, components].concat()
    }

    /// The parameters of such a model before any field is added.
    pub fn empty_parameters(self) -> Parameters {
        let mut parameters = Parameters::default();
        parameters.model = Some(self.model().0);
        parameters.family = self.emission().map(Emission::name);
        parameters
    }

    /// The name and the fields of the model without its family.
    fn model(self) -> (&'static str, &'static [FieldSpec]) {
        match self {
            Self::Mixture(_) => (Mixture::<AnyFamily>::NAME, Mixture::<AnyFamily>::FIELDS),
            Self::Hmm(_) => (Hmm::<AnyFamily>::NAME, Hmm::<AnyFamily>::FIELDS),
            Self::Lgssm => (Lgssm::NAME, Lgssm::FIELDS),
            Self::Structural => (Structural::NAME, Structural::FIELDS),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(emission) = self.emission() {
            write!(f, "{}-", emission.name())?;
        }
        f.write_str(self.model().0)
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parts =
            name.rsplit_once('-').map_or((None, name), |(family, model)| (Some(family), model));
        let found =
            Self::all().find(|kind| (kind.emission().map(Emission::name), kind.model().0) == parts);
        found.ok_or_else(|| {
            let names = Vec::from_iter(Self::all().map(|kind| kind.to_string())).join(", ");
            Error::parameter(
                "model",
                format!("{} is not one of {names}", crate::text::quoted(name)),
            )
        })
    }
}
