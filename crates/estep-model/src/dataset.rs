//! One way to fit, wherever the rows are.

use std::any::Any;

use estep_em::{Plan, Start, Subsample};

use crate::sandwich::score_products;
use crate::{
    AnyModel, Data, Described, Em, Error, Expectation, Fit, Model, Prior, Result, Rows, Source,
    Spec, StandardErrors, Survey,
};

/// Rows to fit: [`Data`] in memory, or a [`Source`] that has been surveyed.
pub struct Dataset<'a> {
    rows: Whereabouts<'a>,
    /// For rows with sampling weights.
    products: Option<Box<Products<'a>>>,
}

type Products<'a> = dyn Fn(&[[AnyModel; 2]]) -> Result<Vec<f64>> + Sync + 'a;

enum Whereabouts<'a> {
    Memory(Data<'a>),
    Elsewhere(Box<Surveyed<'a>>),
}

/// A source of any model, which serves each of them and is surveyed only once.
struct Surveyed<'a> {
    source: &'a dyn Source<AnyModel>,
    survey: Survey,
    outline: Rows,
}

impl<'a> From<Data<'a>> for Dataset<'a> {
    fn from(data: Data<'a>) -> Self {
        Self { rows: Whereabouts::Memory(data), products: None }
    }
}

impl<'a> Dataset<'a> {
    /// Rows that are elsewhere, such as in [`Chunks`](crate::Chunks). It takes one pass over them.
    pub fn of(source: &'a dyn Source<AnyModel>) -> Result<Self> {
        let survey = source.survey()?;
        let surveyed = Surveyed { source, outline: survey.outline(), survey };
        Ok(Self { rows: Whereabouts::Elsewhere(Box::new(surveyed)), products: None })
    }

    /// Rows in memory whose weights are sampling weights with a mean of 1, as [`crate::WeightTotals`]
    /// gives them. Their standard errors are the sandwich ones.
    pub fn sampled(data: Data<'a>) -> Self {
        Self::from(data).with_score_products(move |pairs| score_products(pairs, data))
    }

    /// The same for rows anywhere, given what works out their [`crate::ScoreProducts`].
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
            Whereabouts::Memory(data) => start.refine(*data, em),
            Whereabouts::Elsewhere(own) => em.refine_from(start, own.source, &own.survey.prior()),
        }
    }

    /// Searches for the best model with the shape, the zeros and the fixed fields of `template`.
    pub fn search(&self, template: &AnyModel, em: &Em) -> Result<Fit<AnyModel>> {
        self.admit(&Spec::of(&template.to_parameters())?)?;
        match &self.rows {
            Whereabouts::Memory(data) => em.fit(template, *data),
            Whereabouts::Elsewhere(own) => em.fit_from(template, own.source, &own.survey.prior()),
        }
    }

    /// Those of a model that was fitted to these rows. Before each E-step, `is_stopped` may end the work.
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
            Whereabouts::Memory(data) => {
                let prepared = model.prepare(*data)?;
                with(Prior::new(*data), &|model| model.e_step(&prepared, 1.0))
            }
            Whereabouts::Elsewhere(own) => {
                with(own.survey.prior(), &|model| own.source.expect(model, 1.0))
            }
        }
    }

    /// The rows, as a [`Bootstrap`](crate::Bootstrap) needs them, unless they are elsewhere.
    pub fn in_memory(&self) -> Result<Data<'a>> {
        let Whereabouts::Memory(data) = self.rows else {
            return Err(Error::parameter("bootstrap", "it needs the rows in memory"));
        };
        Ok(data)
    }

    /// ln p(rows, their likeliest states) under a mixture or an HMM.
    pub(crate) fn classified(&self, model: &AnyModel) -> Result<f64> {
        match &self.rows {
            Whereabouts::Memory(data) => model.objective(&model.prepare(*data)?, 0.0),
            Whereabouts::Elsewhere(own) => Ok(own.source.expect(model, 0.0)?.objective),
        }
    }

    /// The rows, or a few that have their shape, if `spec` is within the limits for them.
    pub(crate) fn admit(&self, spec: &Spec) -> Result<Data<'_>> {
        let shape = match &self.rows {
            Whereabouts::Memory(data) => *data,
            Whereabouts::Elsewhere(surveyed) => surveyed.outline.data()?,
        };
        spec.check_for(shape.rows(), shape.columns(), shape.input_columns())?;
        Ok(shape)
    }

    /// Calls a model's own `fit` or `fit_from`.
    pub(crate) fn fit<M: Start<Statistics: Any> + Into<AnyModel>, B>(
        &self,
        blueprint: B,
        em: &Em,
        fit: impl FnOnce(B, Data<'_>, &Em) -> Result<Fit<M>>,
        fit_from: impl FnOnce(B, &dyn Source<M>, &Em) -> Result<Fit<M>>,
    ) -> Result<Fit<AnyModel>> {
        let found = match &self.rows {
            Whereabouts::Memory(data) => fit(blueprint, *data, em),
            Whereabouts::Elsewhere(surveyed) => fit_from(blueprint, &**surveyed, em),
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
