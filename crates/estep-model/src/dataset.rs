//! One way to fit, wherever the rows are.

use std::any::Any;

use estep_em::{Plan, Start, Subsample};
use estep_hmm::Hmm;
use estep_lgssm::Lgssm;
use estep_mixture::Mixture;
use estep_structural::Structural;

use crate::sandwich::score_products;
use crate::{
    AnyModel, Data, Described, Em, Error, Expectation, Fit, Kind, Model, Prior, Result, Rows,
    Source, Spec, StandardErrors, Survey,
};

/// Rows to fit: [`Data`] in memory, or a [`Source`] that has been surveyed.
pub struct Dataset<'a> {
    rows: Location<'a>,
    /// Computes the middle of the sandwich formula, if the rows have sampling weights.
    products: Option<Box<Products<'a>>>,
}

type Products<'a> = dyn Fn(&[[AnyModel; 2]]) -> Result<Vec<f64>> + Sync + 'a;

enum Location<'a> {
    Memory(Data<'a>),
    Elsewhere(Box<Surveyed<'a>>),
}

/// A source with its survey, which is taken once and shared by all fits to it.
struct Surveyed<'a> {
    source: &'a dyn Source<AnyModel>,
    survey: Survey,
    outline: Rows,
}

impl<'a> From<Data<'a>> for Dataset<'a> {
    fn from(data: Data<'a>) -> Self {
        Self { rows: Location::Memory(data), products: None }
    }
}

impl<'a> Dataset<'a> {
    /// Rows that are elsewhere, such as in [`Chunks`](crate::Chunks). It takes one pass over them.
    pub fn of(source: &'a dyn Source<AnyModel>) -> Result<Self> {
        let survey = source.survey()?;
        let surveyed = Surveyed { source, outline: survey.outline(), survey };
        Ok(Self { rows: Location::Elsewhere(Box::new(surveyed)), products: None })
    }

    /// Rows in memory whose weights are sampling weights with a mean of 1, as [`crate::WeightTotals`]
    /// gives them. Their standard errors are the sandwich ones.
    pub fn sampled(data: Data<'a>) -> Self {
        Self::from(data).with_score_products(move |pairs| score_products(pairs, data))
    }

    /// Makes the standard errors the sandwich ones. `products` computes the
    /// [`crate::ScoreProducts`] of the rows, wherever they are.
    #[must_use]
    pub fn with_score_products(
        self,
        products: impl Fn(&[[AnyModel; 2]]) -> Result<Vec<f64>> + Sync + 'a,
    ) -> Self {
        Self { products: Some(Box::new(products)), ..self }
    }

    /// Runs EM from `start` alone.
    pub fn refine(&self, start: AnyModel, em: &Em) -> Result<Fit<AnyModel>> {
        self.admit(&Spec::of(&start.to_parameters())?)?;
        match &self.rows {
            Location::Memory(data) => start.refine(*data, em),
            Location::Elsewhere(remote) => {
                em.refine_from(start, remote.source, &remote.survey.prior())
            }
        }
    }

    /// Searches for the best model with the shape, the zeros and the fixed fields of `template`.
    pub fn search(&self, template: &AnyModel, em: &Em) -> Result<Fit<AnyModel>> {
        self.admit(&Spec::of(&template.to_parameters())?)?;
        match &self.rows {
            Location::Memory(data) => em.fit(template, *data),
            Location::Elsewhere(remote) => {
                em.fit_from(template, remote.source, &remote.survey.prior())
            }
        }
    }

    /// The standard errors of a model that was fitted to these rows. `is_stopped` is asked before
    /// each E-step, and can end the work.
    pub fn standard_errors(
        &self,
        model: &AnyModel,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<StandardErrors> {
        StandardErrors::require_room(model.parameters())?;
        let with = |prior: Prior, e_step: &dyn Fn(&AnyModel) -> Result<_>| {
            let mut e_step = |model: &AnyModel| match is_stopped() {
                true => Err(Error::Source("the standard errors were interrupted".into())),
                false => e_step(model),
            };
            match &self.products {
                Some(products) => StandardErrors::sandwich(model, &prior, &mut e_step, products),
                None => StandardErrors::with(model, &prior, &mut e_step),
            }
        };
        match &self.rows {
            Location::Memory(data) => {
                let prepared = model.prepare(*data)?;
                with(Prior::new(*data), &|model| model.e_step(&prepared, 1.0))
            }
            Location::Elsewhere(remote) => {
                with(remote.survey.prior(), &|model| remote.source.expect(model, 1.0))
            }
        }
    }

    /// The rows, as a [`Bootstrap`](crate::Bootstrap) needs them, unless they are elsewhere.
    pub fn in_memory(&self) -> Result<Data<'a>> {
        let Location::Memory(data) = self.rows else {
            return Err(Error::parameter("bootstrap", "it needs the rows in memory"));
        };
        Ok(data)
    }

    /// ln p(rows, their likeliest states) under a mixture or an HMM.
    pub(crate) fn classified(&self, model: &AnyModel) -> Result<f64> {
        match &self.rows {
            Location::Memory(data) => model.objective(&model.prepare(*data)?, 0.0),
            Location::Elsewhere(remote) => Ok(remote.source.expect(model, 0.0)?.objective),
        }
    }

    /// Checks that `spec` is within the size limits for these rows. Returns the rows or, if they
    /// are elsewhere, a few stand-ins with the same columns.
    pub(crate) fn admit(&self, spec: &Spec) -> Result<Data<'_>> {
        let shape = match &self.rows {
            Location::Memory(data) => *data,
            Location::Elsewhere(surveyed) => surveyed.outline.data()?,
        };
        spec.check_for(shape.rows(), shape.columns(), shape.input_columns())?;
        // A family checks this when it packs the rows, but these read them before that.
        if spec.kind.has_symbols() || spec.kind.family().is_none() {
            shape.require_dense(&format!("a {}", spec.kind))?;
        }
        Ok(shape)
    }

    /// Calls a model's own `fit` or `fit_from`.
    fn fit<M: Start<Statistics: Any> + Into<AnyModel>, B>(
        &self,
        blueprint: B,
        em: &Em,
        fit: impl FnOnce(B, Data<'_>, &Em) -> Result<Fit<M>>,
        fit_from: impl FnOnce(B, &dyn Source<M>, &Em) -> Result<Fit<M>>,
    ) -> Result<Fit<AnyModel>> {
        let found = match &self.rows {
            Location::Memory(data) => fit(blueprint, *data, em),
            Location::Elsewhere(surveyed) => fit_from(blueprint, &**surveyed, em),
        };
        Ok(found?.map(M::into))
    }
}

impl<M: Start<Statistics: Any> + Into<AnyModel>> Source<M> for Surveyed<'_> {
    fn survey(&self) -> Result<Survey> {
        Ok(self.survey.clone())
    }

    fn sample(&self, &Plan { model, fitted, rows, seed }: &Plan<'_, M>) -> Result<Subsample> {
        self.source.sample(&Plan { model: &model.clone().into(), fitted, rows, seed })
    }

    fn expect(&self, model: &M, temperature: f64) -> Result<Expectation<M::Statistics>> {
        let any = model.clone().into();
        let Expectation { objective, observations, statistics } =
            self.source.expect(&any, temperature)?;
        Ok(Expectation { objective, observations, statistics: statistics.into_inner(&any)? })
    }
}

impl Spec {
    /// Searches for the best model of this shape, as its own `fit` does.
    pub fn fit(&self, data: Data<'_>, em: &Em) -> Result<Fit<AnyModel>> {
        self.fit_on(&data.into(), em)
    }

    /// [`Self::fit`] for rows that may be elsewhere.
    pub fn fit_on(&self, dataset: &Dataset<'_>, em: &Em) -> Result<Fit<AnyModel>> {
        let shape = dataset.admit(self)?;
        if self.kind == Kind::Structural {
            return dataset.fit(&self.shape, em, Structural::fit, Structural::fit_from);
        }
        let Some(family) = self.family(shape.columns()) else {
            let start = Lgssm::start(self.states, self.covariance);
            return dataset.fit(start, em, Lgssm::fit, Lgssm::fit_from);
        };
        match self.kind {
            Kind::Hmm(_) => dataset.fit(family, em, Hmm::fit, Hmm::fit_from),
            _ => dataset.fit(family, em, Mixture::fit, Mixture::fit_from),
        }
    }
}
