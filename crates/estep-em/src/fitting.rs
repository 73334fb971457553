//! The ways to begin a fit: from a template or a start, with rows in memory or elsewhere.

use crate::run::{ESteps, Runner};
use crate::{
    Data, Em, Error, Expectation, Fit, Hyperparameters, Model, Prior, PriorChoice, PriorUses,
    Problem, Result, Source, Start, search,
};

impl Em {
    /// Searches for the best model with the shape and fixed fields of `template`. Its states
    /// come in no particular order; each model's own `fit` adds that.
    pub fn fit<M: Start>(&self, template: &M, data: Data<'_>) -> Result<Fit<M>> {
        let prepared = self.prepare(template, data)?;
        let whole = Problem { data, prepared: &prepared, prior: &Prior::new(data), em: self };
        self.search_in(template, &whole, whole.prior, Some(&whole))
    }

    /// [`Self::fit`] for data that are elsewhere. The `prior` is that of [`Source::survey`].
    pub fn fit_from<M: Start>(
        &self,
        template: &M,
        source: &dyn Source<M>,
        prior: &Prior,
    ) -> Result<Fit<M>> {
        self.require_rows(template, prior.observed_rows())?;
        self.search_in(template, source, prior, None)
    }

    fn search_in<M: Start>(
        &self,
        template: &M,
        source: &dyn Source<M>,
        prior: &Prior,
        in_memory: Option<&Problem<M>>,
    ) -> Result<Fit<M>> {
        let (em, starts) = self.tuned_on(template, source, prior)?;
        search::search(&em, template, source, &em.prior_of(template, prior)?, in_memory, &starts)
    }

    /// The weak `prior` with the chosen hyperparameters, which are checked against the model.
    fn prior_of(&self, model: &impl Model, prior: &Prior) -> Result<Prior> {
        let chosen = match &self.prior {
            PriorChoice::Chosen(chosen) => chosen.clone(),
            PriorChoice::Auto => {
                let reason = "to use auto from a given start, call Em::with_tuned_prior first";
                return Err(Error::parameter("prior", reason));
            }
            _ if self.variational => Hyperparameters::default(),
            _ => return Ok(prior.for_starts()),
        };
        let mut uses = PriorUses::new(prior.columns().len());
        model.prior_uses(&mut uses);
        Ok(prior.with_chosen(uses.complete(chosen, self.variational, prior)?, self.variational))
    }

    /// Runs EM from `model` alone, keeping the order of its states.
    pub fn refine<M: Model>(&self, model: M, data: Data<'_>) -> Result<Fit<M>> {
        let prepared = self.prepare(&model, data)?;
        let prior =
            self.has_prior().then(|| self.prior_of(&model, &Prior::new(data))).transpose()?;
        let objective = |model: &M, temperature| model.objective(&prepared, temperature);
        let steps = ESteps {
            e_step: &|model: &M, temperature| model.e_step(&prepared, temperature),
            // The diagnostics need the last statistics too.
            objective: prior.is_none().then_some(&objective),
            observations: model.observations(data),
        };
        Runner::new(self, prior.as_ref()).run(model, &steps)?.into_fit(self, prior.as_ref(), &steps)
    }

    /// [`Self::refine`] for data that are elsewhere. The `prior` is that of [`Source::survey`].
    pub fn refine_from<M: Start>(
        &self,
        model: M,
        source: &dyn Source<M>,
        prior: &Prior,
    ) -> Result<Fit<M>> {
        self.require_rows(&model, prior.observed_rows())?;
        let (em, _) = self.tuned_on(&model, source, prior)?;
        em.refine_with(model, prior, |model, temperature| source.expect(model, temperature))
    }

    /// [`Self::refine`] with E-steps that the caller takes.
    ///
    /// `e_step` is given a model and a temperature, and returns [`Expectation::merged`] over all the
    /// chunks. A [`crate::Survey`] of the same chunks gives the `prior`.
    pub fn refine_with<M: Model, E: From<Error>>(
        &self,
        model: M,
        prior: &Prior,
        e_step: impl FnMut(&M, f64) -> Result<Expectation<M::Statistics>, E>,
    ) -> Result<Fit<M>, E> {
        self.validate()?;
        let e_step = std::cell::RefCell::new(e_step);
        let steps = ESteps {
            e_step: &|model: &M, temperature| e_step.borrow_mut()(model, temperature),
            objective: None,
            observations: prior.observations(),
        };
        let prior = self.prior_of(&model, prior)?;
        let prior = self.has_prior().then_some(&prior);
        Runner::new(self, prior).run(model, &steps)?.into_fit(self, prior, &steps)
    }

    fn prepare<'a, M: Model>(&self, model: &M, data: Data<'a>) -> Result<M::Prepared<'a>> {
        self.require_rows(model, data.observed_rows())?;
        model.prepare(data)
    }

    fn require_rows(&self, model: &impl Model, rows: usize) -> Result<()> {
        self.validate()?;
        let needed = model.fewest_rows();
        if rows == 0 {
            return Err(Error::Data("no row has both a value and a positive weight".into()));
        }
        if !self.has_prior() && rows < needed {
            return Err(Error::TooFewRows { rows, needed });
        }
        Ok(())
    }

    fn validate(&self) -> Result<()> {
        for (field, value) in [("tolerance", self.tolerance), ("temperature", self.temperature)] {
            if !(0.0..f64::INFINITY).contains(&value) {
                return Err(Error::parameter(
                    field,
                    format!("{value} is not a finite number of at least 0"),
                ));
            }
        }
        let is_unset = matches!(self.prior, PriorChoice::None | PriorChoice::Auto);
        if self.variational && (is_unset || self.temperature != 1.0) {
            let reason = "it needs the default prior or a chosen one, and a temperature of 1";
            return Err(Error::parameter("variational", reason));
        }
        if self.restarts == Some(0) {
            return Err(Error::parameter("restarts", "at least one start is needed"));
        }
        Ok(())
    }
}
