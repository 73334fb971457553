//! The sufficient statistics of any model, marked with the model that they were computed under.

use std::any::Any;

use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_structural::Structural;

use crate::{AnyFamily, AnyModel, Described, Error, Expectation, Merge, Model, Result, digest};

/// The statistics of an [`AnyModel`]. They remember the model that they were taken under, so an
/// M-step from those of another, or from a merger with such, is an error.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    /// The checksum of the model that gave them, or `None` if statistics of different models were
    /// merged.
    pub(crate) model: Option<u64>,
    pub(crate) sums: Sums,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Sums {
    Mixture(<Mixture<AnyFamily> as Model>::Statistics),
    Hmm(<Hmm<AnyFamily> as Model>::Statistics),
    Lgssm(Box<<Lgssm as Model>::Statistics>),
    Structural(Box<<Structural as Model>::Statistics>),
}

impl Statistics {
    /// The statistics of the concrete model, if they have this type.
    pub(crate) fn inner<S: Any>(&self) -> Option<&S> {
        let sums: &dyn Any = match &self.sums {
            Sums::Mixture(sums) => sums,
            Sums::Hmm(sums) => sums,
            Sums::Lgssm(sums) => &**sums,
            Sums::Structural(sums) => &**sums,
        };
        sums.downcast_ref()
    }

    /// The same, if they were also computed under `model`.
    pub(crate) fn under<S: Any>(&self, model: &AnyModel) -> Option<&S> {
        self.inner().filter(|_| self.model == model.checksum())
    }

    /// The statistics of the concrete model. It is an error if they were not computed under
    /// `model`.
    pub(crate) fn into_inner<S: Any>(self, model: &AnyModel) -> Result<S> {
        let sums: Box<dyn Any> = match self.sums {
            Sums::Mixture(sums) => Box::new(sums),
            Sums::Hmm(sums) => Box::new(sums),
            Sums::Lgssm(sums) => sums,
            Sums::Structural(sums) => sums,
        };
        let inner = sums.downcast().ok().filter(|_| self.model == model.checksum());
        inner.map(|sums| *sums).ok_or_else(foreign_statistics)
    }
}

impl Merge for Statistics {
    fn merge(&mut self, other: Self) {
        match (&mut self.sums, other.sums) {
            _ if self.model.is_none() || self.model != other.model => self.model = None,
            (Sums::Mixture(sum), Sums::Mixture(term)) => sum.merge(term),
            (Sums::Hmm(sum), Sums::Hmm(term)) => sum.merge(term),
            (Sums::Lgssm(sum), Sums::Lgssm(term)) => sum.merge(*term),
            (Sums::Structural(sum), Sums::Structural(term)) => sum.merge(*term),
            _ => self.model = None,
        }
    }
}

pub(crate) fn foreign_statistics() -> Error {
    Error::Data("some statistics were taken under another model".into())
}

impl AnyModel {
    pub(crate) fn checksum(&self) -> Option<u64> {
        Some(digest::of_parameters(&self.to_parameters()))
    }

    pub(crate) fn with_checksum<S>(
        &self,
        expectation: Expectation<S>,
        wrap: fn(S) -> Sums,
    ) -> Expectation<Statistics> {
        let Expectation { objective, observations, statistics } = expectation;
        let statistics = Statistics { model: self.checksum(), sums: wrap(statistics) };
        Expectation { objective, observations, statistics }
    }
}
