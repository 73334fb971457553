//! Forwards the quasi-Newton parameter vector (the [`Chart`]) of the model inside an [`AnyModel`].

use std::any::Any;

use estep_em::Chart;

use crate::{AnyModel, Model, Result, Statistics};

pub(crate) struct AnyChart<M>(pub(crate) Box<dyn Chart<M>>);

impl<M: Model<Statistics: Any> + Into<AnyModel> + Any> AnyChart<M> {
    fn inside<'a>(
        model: &'a AnyModel,
        statistics: &'a Statistics,
    ) -> Option<(&'a M, &'a M::Statistics)> {
        let model: &dyn Any = match model {
            AnyModel::Mixture(model) => model,
            AnyModel::Hmm(model) => model,
            AnyModel::Lgssm(model) => &**model,
            AnyModel::Structural(model) => &**model,
        };
        model.downcast_ref().zip(statistics.inner())
    }
}

impl<M: Model<Statistics: Any> + Into<AnyModel> + Any> Chart<AnyModel> for AnyChart<M> {
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn model(&self, at: &[f64]) -> Result<AnyModel> {
        self.0.model(at).map(M::into)
    }

    fn gradient(&self, at: &[f64], model: &AnyModel, statistics: &Statistics) -> Vec<f64> {
        let (model, statistics) = Self::inside(model, statistics).expect("they are of this chart");
        self.0.gradient(at, model, statistics)
    }

    fn serves(&self, at: &[f64], model: &AnyModel, statistics: &Statistics) -> bool {
        Self::inside(model, statistics).is_some_and(|(model, sums)| self.0.serves(at, model, sums))
    }
}
