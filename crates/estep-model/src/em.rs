//! [`AnyModel`] as the EM loop sees it.

use estep_em::{Assessment, Chart, Coordinates, PriorUses};
use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_structural::Structural;

use crate::chart::AnyChart;
use crate::model::each;
use crate::statistics::{Statistics, Sums, foreign_statistics};
use crate::{AnyFamily, AnyModel, Data, Error, Expectation, Model, Prior, Result, Score};

/// Data that are ready for the E-steps of an [`AnyModel`].
pub struct Prepared<'a>(pub(crate) Ready<'a>);

pub(crate) enum Ready<'a> {
    Mixture(<Mixture<AnyFamily> as Model>::Prepared<'a>),
    Hmm(<Hmm<AnyFamily> as Model>::Prepared<'a>),
    Lgssm(Box<<Lgssm as Model>::Prepared<'a>>),
    Structural(Box<<Structural as Model>::Prepared<'a>>),
}

pub(crate) fn foreign_data() -> Error {
    Error::Data("the data were prepared for another kind of model".into())
}

/// Evaluates one expression on the model inside, and on the data that were prepared for its kind.
macro_rules! each_with {
    ($any:expr, $prepared:expr, ($model:ident, $ready:ident) => $body:expr) => {
        match ($any, &$prepared.0) {
            (AnyModel::Mixture($model), Ready::Mixture($ready)) => $body,
            (AnyModel::Hmm($model), Ready::Hmm($ready)) => $body,
            (AnyModel::Lgssm(model), Ready::Lgssm(ready)) => {
                let ($model, $ready) = (&**model, &**ready);
                $body
            }
            (AnyModel::Structural(model), Ready::Structural(ready)) => {
                let ($model, $ready) = (&**model, &**ready);
                $body
            }
            _ => Err(foreign_data()),
        }
    };
}
pub(crate) use each_with;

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
        each_with!(self, data, (model, ready) => model.objective(ready, temperature))
    }

    fn m_step(&self, statistics: &Statistics, prior: Option<&Prior>) -> Result<Self> {
        each!(self, model => {
            let sums = statistics.under(self).ok_or_else(foreign_statistics)?;
            model.m_step(sums, prior).map(Self::from)
        })
    }

    fn assess(&self, statistics: &Statistics, prior: &Prior) -> Assessment {
        let assessment =
            each!(self, model => statistics.under(self).map(|sums| model.assess(sums, prior)));
        assessment.unwrap_or_default()
    }

    fn finished<E>(
        self,
        statistics: impl FnOnce(&Self) -> Result<Statistics, E>,
    ) -> Result<Self, E> {
        let Self::Structural(model) = &self else { return Ok(self) };
        Ok(match statistics(&self)?.into_inner(&self) {
            Ok(sums) => model.clone().finished(|_| Ok(sums))?.into(),
            Err(_) => self,
        })
    }

    fn chart(
        &self,
        statistics: &Statistics,
        prior: Option<&Prior>,
    ) -> Option<Box<dyn Chart<Self>>> {
        each!(self, model => Some(Box::new(AnyChart(model.chart(statistics.under(self)?, prior)?))))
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

    fn prior_uses(&self, uses: &mut PriorUses) {
        each!(self, model => model.prior_uses(uses));
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        each!(self, model => model.log_prior(prior))
    }

    fn score(&self, data: Data<'_>) -> Result<Score> {
        each!(self, model => model.score(data))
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
