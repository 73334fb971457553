//! The model to look for.

use estep_family::{Blueprint, MixtureOf};
use estep_registry::families::{Glm, Product, Response};
use estep_structural::Shape;

use crate::{
    AnyFamily, ColumnType, Covariance, Emission, Entry, FAMILIES, Kind, Parameters, Result, Schema,
    Sizes,
};

/// The shape of a model that is to be fitted. Start from [`Spec::new`], and set what differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spec {
    /// The kind of model.
    pub kind: Kind,
    /// K, the number of components, states or latent dimensions.
    pub states: usize,
    /// The structure of the covariances that have one.
    pub covariance: Covariance,
    /// M, for an HMM whose states each emit a mixture, and otherwise 1.
    pub components: usize,
    /// The number of symbols in each column, with 0 for numbers. If it is empty, a column of
    /// symbols has those up to its largest code.
    pub symbols: Vec<usize>,
    /// The family and the columns of each group, for [`Emission::Mixed`]. If it is empty, the
    /// numbers form one Gaussian group, and the columns with `symbols` a categorical one.
    pub groups: Vec<(&'static Entry, Vec<usize>)>,
    /// P, the number of earlier rows that each row is regressed on.
    pub lags: usize,
    /// How many of the data's inputs, the last ones, are covariates of the weights or the transitions.
    /// The states are regressions on any others.
    pub covariates: usize,
    /// Whether the states of an HMM last for spells with a fitted law of durations.
    pub has_durations: bool,
    /// Whether each sequence is a subject, whose rows all share one class of a mixture.
    pub is_by_subject: bool,
    /// Whether the last input before those is the offset of a regression of counts.
    pub has_offset: bool,
    /// The components of a structural model, which has no K.
    pub shape: Shape,
}

impl Spec {
    /// A model with full covariances, if it has any.
    pub fn new(kind: Kind, states: usize) -> Self {
        let (symbols, groups) = (Vec::new(), Vec::new());
        Self {
            kind,
            states,
            covariance: Covariance::Full,
            components: 1,
            symbols,
            groups,
            lags: 0,
            covariates: 0,
            has_durations: false,
            is_by_subject: false,
            has_offset: false,
            shape: Shape::default(),
        }
    }

    /// The shape of a model that has these parameters.
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let Sizes { states, components, symbols, covariance, lags, covariates, .. } =
            parameters.sizes();
        let groups = parameters.groups.iter();
        let groups =
            groups.filter_map(|group| Some((Entry::named(group.family)?, group.columns.clone())));
        let kind: Kind = parameters.name().parse()?;

        let shape =
            if kind == Kind::Structural { Shape::of(parameters)? } else { Shape::default() };
        Ok(Self {
            kind,
            states,
            covariance,
            components,
            symbols,
            groups: groups.collect(),
            lags,
            covariates,
            has_durations: estep_hmm::durations::laws(parameters).is_some(),
            is_by_subject: estep_mixture::is_by_subject(parameters),
            has_offset: kind.has_offset(parameters),
            shape,
        })
    }

    /// The same, with the symbols, the offset and the covariates of a schema.
    #[must_use]
    pub fn with_schema(self, schema: &Schema) -> Self {
        Self {
            symbols: schema.symbols.iter().map(Vec::len).collect(),
            covariates: schema.coded_last(schema.covariates),
            has_offset: schema.has_offset,
            ..self
        }
    }

    /// The same, with this structure of the covariances.
    #[must_use]
    pub fn with_covariance(self, covariance: Covariance) -> Self {
        Self { covariance, ..self }
    }

    /// What the states emit in data of this many columns, unless it is a state-space model.
    pub fn family(&self, columns: usize) -> Option<Blueprint<AnyFamily>> {
        let groups = self.families(columns).into_iter();
        let mut groups =
            groups.map(|(family, members)| (family.blueprint(&self.sizes(&members, 0)), members));
        let family = match self.kind.emission()? {
            Emission::Family(family) if self.has_offset => {
                Glm::start_with_offset(self.states, Response::of_counts(family.name)?).erased()
            }
            Emission::Family(_) => groups.next()?.0,
            Emission::Mixed => {
                Product::start(groups.map(|(family, members)| (members, family)).collect()).erased()
            }
        };
        let family = match self.components {
            1 => family,
            components => MixtureOf::start(components, family).erased(),
        };
        Some(
            family
                .with_covariates(self.covariates)
                .with_durations(self.has_durations)
                .by_subject(self.is_by_subject),
        )
    }

    /// The same shape with each of the structures that `select` tries by default: all 14 if states
    /// have covariances, and otherwise its own.
    pub fn with_each_covariance(self, columns: usize) -> Vec<Self> {
        match self.structured_columns(columns).filter(|_| self.kind.selects_structure()) {
            Some(_) => Vec::from(Covariance::ALL.map(|form| self.clone().with_covariance(form))),
            None => vec![self],
        }
    }

    /// The simplest covariance structure that gives the same model. With one column or one state,
    /// several structures coincide.
    pub(crate) fn simplest_covariance(&self, columns: usize) -> Covariance {
        let simplest = |side| self.covariance.simplest(self.states * self.components, side);
        self.structured_columns(columns).map(simplest).unwrap_or_default()
    }

    /// The dimension of the largest covariance matrix that has a structure, if there is one.
    fn structured_columns(&self, columns: usize) -> Option<usize> {
        let groups =
            self.families(columns).into_iter().filter(|group| !group.0.structures.is_empty());
        groups.map(|group| group.1.len()).max().or(self
            .kind
            .emission()
            .is_none()
            .then_some(columns))
    }

    /// Each family with its columns.
    pub(crate) fn families(&self, columns: usize) -> Vec<(&'static Entry, Vec<usize>)> {
        match self.kind.emission() {
            None => Vec::new(),
            Some(Emission::Family(family)) => vec![(family, (0..columns).collect())],
            Some(Emission::Mixed) if !self.groups.is_empty() => self.groups.clone(),
            Some(Emission::Mixed) => {
                let (symbols, numbers) = (0..columns).partition(|&j| self.symbols_in(j) > 0);
                let first_for = |(column_type, members): (ColumnType, Vec<usize>)| {
                    let family =
                        FAMILIES.iter().find(|family| family.column_type == column_type)?;
                    (!members.is_empty()).then_some((family, members))
                };
                let groups = [(ColumnType::Real, numbers), (ColumnType::Symbol, symbols)];
                groups.into_iter().filter_map(first_for).collect()
            }
        }
    }

    /// The sizes of a family that has these columns.
    pub(crate) fn sizes(&self, columns: &[usize], inputs: usize) -> Sizes {
        Sizes {
            inputs,
            lags: self.lags,
            symbols: columns.iter().map(|&column| self.symbols_in(column)).collect(),
            covariance: self.covariance,
            ..Sizes::new(self.states, columns.len())
        }
    }

    fn symbols_in(&self, column: usize) -> usize {
        self.symbols.get(column).copied().unwrap_or(0)
    }
}
