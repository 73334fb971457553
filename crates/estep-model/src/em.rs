//! [`AnyModel`] as the EM loop sees it.

use std::any::Any;

use estep_em::{Assessment, Chart, Coordinates};
use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_structural::Structural;

use crate::chart::AnyChart;
use crate::model::each;
use crate::{
    AnyFamily, AnyModel, Data, Described, Error, Expectation, Merge, Model, Prior, Result, digest,
};

/// Data that are ready for the E-steps of an [`AnyModel`].
pub struct Prepared<'a>(pub(crate) Ready<'a>);

pub(crate) enum Ready<'a> {
    Mixture(<Mixture<AnyFamily> as Model>::Prepared<'a>),
    Hmm(<Hmm<AnyFamily> as Model>::Prepared<'a>),
    Lgssm(Box<<Lgssm as Model>::Prepared<'a>>),
    Structural(Box<<Structural as Model>::Prepared<'a>>),
}

/// The statistics of an [`AnyModel`]. They remember the model that they were taken under, so an
/// M-step from those of another, or from a merger with such, is an error.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    /// The checksum of the model that gave them, or `None` if statistics of different models were
    /// merged.
    pub(crate) model: Option<u64>,
    sums: Sums,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Sums {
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

pub(crate) fn foreign_data() -> Error {
    Error::Data("the data were prepared for another kind of model".into())
}

impl AnyModel {
    fn checksum(&self) -> Option<u64> {
        Some(digest::of_parameters(&self.to_parameters()))
    }

    fn with_checksum<S>(
        &self,
        expectation: Expectation<S>,
        wrap: fn(S) -> Sums,
    ) -> Expectation<Statistics> {
        let Expectation { objective, observations, statistics } = expectation;
        let statistics = Statistics { model: self.checksum(), sums: wrap(statistics) };
        Expectation { objective, observations, statistics }
    }
}

impl Model for AnyModel {
    type Prepared<'a> = Prepared<'a>;
    type Statistics = Statistics;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Prepared<'a>> {
        Ok(Prepared(match self {
            Self::Mixture(model) => Ready::Mixture(model.prepare(data)?),
            Self::Hmm(model) => Ready::Hmm(model.prepare(data)?),
            Self::Lgssm(model) => Ready::Lgssm(Box::new(model.prepare(data)?)),
            Self::Structural(model) => Ready::Structural(Box::new(model.prepare(data)?)),
        }))
    }

    fn e_step(&self, data: &Prepared<'_>, temperature: f64) -> Result<Expectation<Statistics>> {
        Ok(match (self, &data.0) {
            (Self::Mixture(model), Ready::Mixture(data)) => {
                self.with_checksum(model.e_step(data, temperature)?, Sums::Mixture)
            }
            (Self::Hmm(model), Ready::Hmm(data)) => {
                self.with_checksum(model.e_step(data, temperature)?, Sums::Hmm)
            }
            (Self::Lgssm(model), Ready::Lgssm(data)) => self
                .with_checksum(model.e_step(data, temperature)?, |sums| {
                    Sums::Lgssm(Box::new(sums))
                }),
            (Self::Structural(model), Ready::Structural(data)) => self
                .with_checksum(model.e_step(data, temperature)?, |sums| {
                    Sums::Structural(Box::new(sums))
                }),
            _ => return Err(foreign_data()),
        })
    }

    fn objective(&self, data: &Prepared<'_>, temperature: f64) -> Result<f64> {
        match (self, &data.0) {
            (Self::Mixture(model), Ready::Mixture(data)) => model.objective(data, temperature),
            (Self::Hmm(model), Ready::Hmm(data)) => model.objective(data, temperature),
            (Self::Lgssm(model), Ready::Lgssm(data)) => model.objective(data, temperature),
            (Self::Structural(model), Ready::Structural(data)) => {
                model.objective(data, temperature)
            }
            _ => Err(foreign_data()),
        }
    }

    fn m_step(&self, statistics: &Statistics, prior: Option<&Prior>) -> Result<Self> {
        match (self, &statistics.sums) {
            _ if statistics.model != self.checksum() => Err(foreign_statistics()),
            (Self::Mixture(model), Sums::Mixture(sums)) => {
                model.m_step(sums, prior).map(Self::from)
            }
            (Self::Hmm(model), Sums::Hmm(sums)) => model.m_step(sums, prior).map(Self::from),
            (Self::Lgssm(model), Sums::Lgssm(sums)) => model.m_step(sums, prior).map(Self::from),
            (Self::Structural(model), Sums::Structural(sums)) => {
                model.m_step(sums, prior).map(Self::from)
            }
            _ => Err(foreign_statistics()),
        }
    }

    fn assess(&self, statistics: &Statistics, prior: &Prior) -> Assessment {
        match (self, &statistics.sums) {
            _ if statistics.model != self.checksum() => Assessment::default(),
            (Self::Mixture(model), Sums::Mixture(sums)) => model.assess(sums, prior),
            (Self::Hmm(model), Sums::Hmm(sums)) => model.assess(sums, prior),
            (Self::Lgssm(model), Sums::Lgssm(sums)) => model.assess(sums, prior),
            (Self::Structural(model), Sums::Structural(sums)) => model.assess(sums, prior),
            _ => Assessment::default(),
        }
    }

    fn chart(
        &self,
        statistics: &Statistics,
        prior: Option<&Prior>,
    ) -> Option<Box<dyn Chart<Self>>> {
        if statistics.model != self.checksum() {
            return None;
        }
        match self {
            Self::Mixture(model) => AnyChart::of(model, statistics, prior),
            Self::Hmm(model) => AnyChart::of(model, statistics, prior),
            Self::Lgssm(model) => AnyChart::of(&**model, statistics, prior),
            Self::Structural(model) => AnyChart::of(&**model, statistics, prior),
        }
    }

    fn gradient(&self, statistics: &Statistics, out: &mut Vec<f64>) {
        each!(self, model => statistics.inner().into_iter().for_each(|sums| model.gradient(sums, out)));
    }

    fn updates_before_chart(&self) -> usize {
        each!(self, model => model.updates_before_chart())
    }

    fn parameters(&self) -> usize {
        each!(self, model => model.parameters())
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        each!(self, model => model.log_prior(prior))
    }

    fn observations(&self, data: Data<'_>) -> f64 {
        each!(self, model => model.observations(data))
    }

    fn fewest_rows(&self) -> usize {
        each!(self, model => model.fewest_rows())
    }

    fn coordinates(&self, out: &mut Coordinates) {
        each!(self, model => model.coordinates(out));
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        each!(self, model => model.with_coordinates(values).map(Self::from))
    }
}
