//! What the loop needs from a model.

use estep_numeric::limits::require_finite;

use crate::{Assessment, Coordinates, Data, Error, Merge, Prior, PriorUses, Result, Score};

/// The result of an E-step on some data.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Expectation<S> {
    /// T ln Σₛ p(x, s)^(1/T) at temperature T: the log-likelihood at 1.
    pub objective: f64,
    /// [`Model::observations`], the scale of the stopping tolerance.
    pub observations: f64,
    /// The expected sufficient statistics.
    pub statistics: S,
}

impl<S: Merge> Expectation<S> {
    /// The expectations of several chunks as one, or the first error among them.
    pub fn merged<E: From<Error>>(
        chunks: impl IntoIterator<Item = Result<Self, E>>,
    ) -> Result<Self, E> {
        let mut chunks = chunks.into_iter();
        let mut sum = chunks.next().ok_or_else(|| Error::Data("there are no chunks".into()))??;
        for chunk in chunks {
            sum.merge(chunk?);
        }
        Ok(sum)
    }
}

impl<S: Merge> Merge for Expectation<S> {
    fn merge(&mut self, other: Self) {
        self.objective += other.objective;
        self.observations += other.observations;
        self.statistics.merge(other.statistics);
    }
}

/// A model that EM can fit: an E-step from data to statistics, and an M-step from statistics to
/// a new model.
pub trait Model: Clone + Send + Sync {
    /// The data, with whatever is worth computing or allocating once per fit. It must serve every
    /// model of the same shape, and no result may depend on how it was used before.
    type Prepared<'a>: Sync;
    /// The expected sufficient statistics.
    type Statistics: Merge + Send;

    /// Checks that the data suit the model, and does the work that depends on them alone.
    fn prepare<'a>(&self, data: Data<'a>) -> Result<Self::Prepared<'a>>;

    /// The objective, and the statistics expected under the posterior raised to 1 / `temperature`.
    fn e_step(
        &self,
        data: &Self::Prepared<'_>,
        temperature: f64,
    ) -> Result<Expectation<Self::Statistics>>;

    /// The model that maximises the expected log joint, plus [`Self::log_prior`] if there is a prior.
    fn m_step(&self, statistics: &Self::Statistics, prior: Option<&Prior>) -> Result<Self>;

    /// The number of free parameters.
    fn parameters(&self) -> usize;

    /// The objective of [`Self::e_step`] alone, for models that can skip the statistics.
    fn objective(&self, data: &Self::Prepared<'_>, temperature: f64) -> Result<f64> {
        Ok(self.e_step(data, temperature)?.objective)
    }

    /// The log density of the parameters under the prior, up to a constant. In variational Bayes it is
    /// −KL(posterior ‖ prior).
    fn log_prior(&self, _prior: &Prior) -> f64 {
        0.0
    }

    /// Lists the hyperparameters that [`Self::m_step`] and [`Self::log_prior`] use. A fit refuses others.
    fn prior_uses(&self, uses: &mut PriorUses) {
        uses.has_no_posterior("this model");
    }

    /// How far the log-likelihood of the data that gave these statistics can be trusted.
    fn assess(&self, _statistics: &Self::Statistics, _prior: &Prior) -> Assessment {
        Assessment::default()
    }

    /// The result of a fit that has ended at this model, for one that keeps something of its data
    /// besides the parameters. The likelihood must not change. `statistics` may cost an E-step.
    /// A run that is allowed no update does not call this.
    fn finished<E>(
        self,
        _statistics: impl FnOnce(&Self) -> Result<Self::Statistics, E>,
    ) -> Result<Self, E> {
        Ok(self)
    }

    /// [`Data::observations`], less any rows that the likelihood is conditional on.
    fn observations(&self, data: Data<'_>) -> f64 {
        data.observations()
    }

    /// The fewest rows that maximum likelihood can work with.
    fn fewest_rows(&self) -> usize {
        1
    }

    /// Lists the parameters for acceleration to extrapolate. With none listed, EM is plain.
    ///
    /// Every real vector should stand for a valid model, so list square roots of probabilities and
    /// Cholesky factors of covariances.
    fn coordinates(&self, _out: &mut Coordinates) {}

    /// The model at other values of [`Self::coordinates`], which come in the same order.
    /// An error makes the loop take a plain step.
    fn with_coordinates(&self, _values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.clone())
    }

    /// Unconstrained local coordinates centred on this model, in which an E-step gives the gradient. If
    /// there are any, an accelerated run that has not converged after [`Self::updates_before_chart`] EM
    /// updates switches to quasi-Newton steps. The `statistics` are those of this model, and set the
    /// scales.
    fn chart(
        &self,
        _statistics: &Self::Statistics,
        _prior: Option<&Prior>,
    ) -> Option<Box<dyn Chart<Self>>> {
        None
    }

    /// Appends the derivative of the log-likelihood in each entry of each [`crate::Described`] field,
    /// given the `statistics` of this model. By Fisher's identity it equals that of the expected log joint.
    ///
    /// Entries count as unconstrained: the derivative in a probability p with the count n is n / p, and
    /// those in a covariance are symmetric. An entry that is no parameter has NaN.
    /// [`crate::StandardErrors`] need this gradient, or else a [`Self::chart`].
    fn gradient(&self, _statistics: &Self::Statistics, _out: &mut Vec<f64>) {}

    /// An equivalent model whose parameters are better conditioned for quasi-Newton steps, such as a
    /// state-space model in another basis.
    fn balanced(&self, _statistics: &Self::Statistics) -> Option<Self> {
        None
    }

    /// The number of EM updates before quasi-Newton steps begin. Far from an optimum EM is more reliable.
    fn updates_before_chart(&self) -> usize {
        crate::tuning::UPDATES_BEFORE_CHART
    }

    /// ln p(data), in nats.
    fn log_likelihood(&self, data: Data<'_>) -> Result<f64> {
        let log_likelihood = self.objective(&self.prepare(data)?, 1.0)?;
        require_finite(log_likelihood, "the log-likelihood")
    }

    /// The log-likelihood, with what AIC and BIC need.
    fn score(&self, data: Data<'_>) -> Result<Score> {
        Ok(Score {
            log_likelihood: self.log_likelihood(data)?,
            observations: self.observations(data),
            parameters: self.parameters(),
        })
    }

    /// An E-step on one chunk of data, to be merged with others for [`crate::Em::refine_with`].
    fn expectation(
        &self,
        data: Data<'_>,
        temperature: f64,
    ) -> Result<Expectation<Self::Statistics>> {
        self.e_step(&self.prepare(data)?, temperature)
    }
}

/// A local parametrisation: unconstrained coordinates for the models near a given model, which is at the
/// origin. See [`Model::chart`].
///
/// Each coordinate should have about one standard error as its unit, and every point should meet the
/// model's constraints. The gradient follows from Fisher's identity: the gradient of the log-likelihood
/// equals that of EM's Q function, the expected complete-data log-likelihood, at the model of the E-step.
pub trait Chart<M: Model> {
    /// The number of coordinates.
    fn dimension(&self) -> usize;

    /// The model at a point, or an error if that is too far away.
    fn model(&self, at: &[f64]) -> Result<M>;

    /// The gradient of the objective at a point, given the statistics of its `model`.
    fn gradient(&self, at: &[f64], model: &M, statistics: &M::Statistics) -> Vec<f64>;

    /// Whether a quasi-Newton run that has reached this point should keep these coordinates, rather than
    /// build a new chart centred there.
    fn serves(&self, _at: &[f64], _model: &M, _statistics: &M::Statistics) -> bool {
        true
    }
}
