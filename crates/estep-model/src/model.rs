//! A model chosen at run time.

use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::{Family, Logits, Mixture};
use estep_structural::Structural;

use crate::{
    AnyFamily, ColumnType, Covariance, Data, Described, Em, FieldSpec, Fit, Kind, Parameters,
    Result,
};

/// A model of any [`Kind`].
///
/// It is a [`crate::Model`], so `score` judges it and its E-steps can be taken anywhere. It is
/// [`Described`], so its parameters can be read, changed and held, and any other described model
/// converts to it and back through them.
#[derive(Clone, Debug)]
pub enum AnyModel {
    /// A mixture.
    Mixture(Mixture<AnyFamily>),
    /// A hidden Markov model.
    Hmm(Hmm<AnyFamily>),
    /// A linear-Gaussian state-space model.
    Lgssm(Box<Lgssm>),
    /// A structural time series.
    Structural(Box<Structural>),
}

/// Evaluates one expression, whichever model is inside.
macro_rules! each {
    ($any:expr, $model:ident => $body:expr) => {
        match $any {
            AnyModel::Mixture($model) => $body,
            AnyModel::Hmm($model) => $body,
            AnyModel::Lgssm($model) => $body,
            AnyModel::Structural($model) => $body,
        }
    };
}
pub(crate) use each;

impl AnyModel {
    /// K, the number of components, states or latent dimensions.
    pub fn states(&self) -> usize {
        each!(self, model => model.states())
    }

    /// D, the number of values in a row.
    pub fn columns(&self) -> usize {
        each!(self, model => model.columns())
    }

    /// The number of inputs in a row, with the covariates that end them.
    pub fn input_columns(&self) -> usize {
        match self {
            Self::Lgssm(model) => model.input_columns(),
            Self::Structural(model) => model.input_columns(),
            _ => self.family().map_or(0, Family::input_columns) + self.covariates(),
        }
    }

    /// How the weights or the transitions depend on covariates, if there are any.
    pub fn logits(&self) -> Option<&Logits> {
        match self {
            Self::Mixture(model) => model.logits(),
            Self::Hmm(model) => model.logits(),
            _ => None,
        }
    }

    /// C, the number of covariates.
    pub fn covariates(&self) -> usize {
        self.logits().map_or(0, Logits::covariates)
    }

    /// P, the number of earlier rows that a row is regressed on.
    pub fn lags(&self) -> usize {
        self.family().map_or(0, Family::lags)
    }

    /// Whether it is a mixture in which all the rows of a sequence share one class.
    pub fn is_by_subject(&self) -> bool {
        matches!(self, Self::Mixture(model) if model.is_by_subject())
    }

    /// What one column holds.
    pub fn column_type(&self, column: usize) -> ColumnType {
        self.family().map_or(ColumnType::Real, |family| family.column_type(column))
    }

    /// [`Em::refine`] from this model. It runs on the concrete model, which avoids the checksum of
    /// [`crate::Statistics`]: on small data that would add half to the cost of an update.
    pub fn refine(self, data: Data<'_>, em: &Em) -> Result<Fit<Self>> {
        let em = em.with_tuned_prior(&self, data)?;
        Ok(match self {
            Self::Mixture(model) => em.refine(model, data)?.map(Self::from),
            Self::Hmm(model) => em.refine(model, data)?.map(Self::from),
            Self::Lgssm(model) => em.refine(*model, data)?.map(Self::from),
            Self::Structural(model) => em.refine(*model, data)?.map(Self::from),
        })
    }

    /// This model as the start of another fit. It has no posterior, holds just the `fixed` fields, and
    /// has the nearest covariances of any other structure.
    pub fn to_start(&self, fixed: &[String], covariance: Option<Covariance>) -> Result<Self> {
        let parameters = self.to_parameters().without_posterior();
        let specs = parameters.name().parse::<Kind>()?.fields();
        // An optional field that is absent is zero, and stays so anyway.
        let stays_zero = |name: &&String| {
            specs.iter().any(|spec| spec.name == *name && spec.is_optional)
                && specs.iter().all(|spec| spec.replacement != Some(name))
                && !parameters.fields.iter().any(|field| field.is_named_by(name))
        };
        let held = Vec::from_iter(fixed.iter().filter(|name| !stays_zero(name)));
        let parameters = parameters.with_fixed(&held)?;
        Self::from_parameters(
            &covariance.into_iter().try_fold(parameters, Parameters::with_covariance)?,
        )
    }

    /// The same fit with its states in the order that a fit from scratch gives them.
    pub(crate) fn sorted(fit: Fit<Self>) -> Fit<Self> {
        match fit.model.clone() {
            Self::Mixture(model) => Mixture::sorted(fit.map(|_| model)).map(Self::from),
            Self::Hmm(model) => Hmm::sorted(fit.map(|_| model)).map(Self::from),
            _ => fit,
        }
    }

    /// What the states emit, unless it is a state-space model.
    pub fn family(&self) -> Option<&AnyFamily> {
        match self {
            Self::Mixture(model) => Some(model.family()),
            Self::Hmm(model) => Some(model.family()),
            Self::Lgssm(_) | Self::Structural(_) => None,
        }
    }
}

impl From<Mixture<AnyFamily>> for AnyModel {
    fn from(model: Mixture<AnyFamily>) -> Self {
        Self::Mixture(model)
    }
}

impl From<Hmm<AnyFamily>> for AnyModel {
    fn from(model: Hmm<AnyFamily>) -> Self {
        Self::Hmm(model)
    }
}

impl From<Lgssm> for AnyModel {
    fn from(model: Lgssm) -> Self {
        Self::Lgssm(Box::new(model))
    }
}

impl From<Structural> for AnyModel {
    fn from(model: Structural) -> Self {
        Self::Structural(Box::new(model))
    }
}

impl Described for AnyModel {
    const NAME: &'static str = "any";
    const FIELDS: &'static [FieldSpec] = &[];

    fn to_parameters(&self) -> Parameters {
        each!(self, model => model.to_parameters())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        match parameters.name().parse()? {
            Kind::Mixture(_) => Mixture::from_parameters(parameters).map(Self::Mixture),
            Kind::Hmm(_) => Hmm::from_parameters(parameters).map(Self::Hmm),
            Kind::Lgssm => Lgssm::from_parameters(parameters).map(Self::from),
            Kind::Structural => Structural::from_parameters(parameters).map(Self::from),
        }
    }
}
