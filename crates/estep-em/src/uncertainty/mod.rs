//! Standard errors from the observed information, for any model that lists its fields.
//!
//! An E-step gives the exact gradient in a [`Chart`], which the model either supplies or gets from the
//! domains of its fields. Central differences of that gradient give the observed information, and the
//! delta method turns its inverse into the standard error of each entry of each field.

mod covariances;
mod field_chart;
mod information;
mod regressors;
mod withheld;

use std::cell::RefCell;

use field_chart::FieldChart;
use information::{Information, Point};
use withheld::FlatOutcome;
pub use withheld::Withheld;

use crate::{
    Chart, Data, Described, Diagnostic, Error, Expectation, Field, Fit, Model, Parameters, Prior,
    Result,
};

/// For P pairs of models, the P × P sums Σᵢ wᵢ² dᵢ dᵢᵀ over the rows, where wᵢ is a row's weight and
/// dᵢ has, for each pair, the row's log-density under the second model less that under the first.
pub type ScoreProducts<'a, M> = &'a dyn Fn(&[[M; 2]]) -> Result<Vec<f64>>;

/// The standard error of each parameter of a fit. See [`Fit::standard_errors`].
#[derive(Clone, Debug)]
pub struct StandardErrors {
    errors: Parameters,
    /// Where each field begins among all entries.
    offsets: Vec<usize>,
    withheld: Vec<Option<Withheld>>,
    information: Information,
}

impl<M: Model + Described> Fit<M> {
    /// The standard errors of the model, given the `data` that it was fitted to. They take two
    /// E-steps for each parameter, and a few times that if some are not identified.
    pub fn standard_errors(&self, data: Data<'_>) -> Result<StandardErrors> {
        StandardErrors::new(&self.model, data)
    }
}

impl StandardErrors {
    /// The most free parameters. The information has their square, and costs their cube.
    pub const MAX_PARAMETERS: usize = 2000;

    /// The standard errors of a model that was fitted to `data`.
    pub fn new<M: Model + Described>(model: &M, data: Data<'_>) -> Result<Self> {
        Self::require_room(model.parameters())?;
        let prepared = model.prepare(data)?;
        Self::with(model, &Prior::new(data), &mut |model| model.e_step(&prepared, 1.0))
    }

    /// [`Self::new`] with E-steps that the caller takes, such as [`crate::Source::expect`] at the
    /// temperature 1. The `prior` is that of the data's survey, and is used only for the scales of the columns. An error
    /// that is [`Error::Source`] ends the work.
    pub fn with<M: Model + Described>(
        model: &M,
        prior: &Prior,
        e_step: &mut dyn FnMut(&M) -> Result<Expectation<M::Statistics>>,
    ) -> Result<Self> {
        Self::find(model, prior, e_step, None)
    }

    /// [`Self::with`] for independent rows with sampling weights. The covariance of the estimates is
    /// the sandwich H⁻¹ B H⁻¹, where H is the observed information, and B = Σᵢ wᵢ² gᵢ gᵢᵀ for the
    /// gradient gᵢ of each row's log-density.
    pub fn sandwich<M: Model + Described>(
        model: &M,
        prior: &Prior,
        e_step: &mut dyn FnMut(&M) -> Result<Expectation<M::Statistics>>,
        products: ScoreProducts<'_, M>,
    ) -> Result<Self> {
        Self::find(model, prior, e_step, Some(products))
    }

    /// Whether they are those of [`Self::sandwich`].
    pub fn is_sandwich(&self) -> bool {
        self.information.is_sandwich()
    }

    fn find<M: Model + Described>(
        model: &M,
        prior: &Prior,
        e_step: &mut dyn FnMut(&M) -> Result<Expectation<M::Statistics>>,
        products: Option<ScoreProducts<'_, M>>,
    ) -> Result<Self> {
        Self::require_room(model.parameters())?;
        let (origin, parameters, mut gradient) =
            (e_step(model)?, model.to_parameters(), Vec::new());
        model.gradient(&origin.statistics, &mut gradient);
        let mut found = Self::of_fixed(&parameters, &gradient)?;

        // If the mean weight of a row is below 1, the weights are scaled up to that, as in the prior.
        let scale = prior.row_weight().recip();
        let most_gain = scale.recip() * information::most_gain(scale * origin.observations);
        let e_step = RefCell::new(e_step);
        let expect = |model: Result<M>| {
            let found = model.and_then(|model| Ok((e_step.borrow_mut()(&model)?, model)));
            match found {
                Err(error @ Error::Source(_)) => Err(error),
                found => Ok(found.ok()),
            }
        };
        let next = expect(model.m_step(&origin.statistics, Some(prior)))?;
        if next.is_some_and(|(next, _)| next.objective - origin.objective > most_gain) {
            return Ok(found.withholding(Withheld::NoMaximum));
        }

        let (chart, flat_outcomes): (Option<Box<dyn Chart<M>>>, _) = if gradient.is_empty() {
            (model.chart(&origin.statistics, Some(prior)), Vec::new())
        } else {
            let (chart, flat_outcomes) =
                FieldChart::new(&parameters, &found.offsets, &mut found.withheld, prior);
            (Some(Box::new(chart)), flat_outcomes)
        };
        let Some(chart) = chart else {
            let diagnostics = model.assess(&origin.statistics, prior).diagnostics;
            return match diagnostics
                .iter()
                .any(|found| matches!(found, Diagnostic::Collapsed { .. }))
            {
                true => Ok(found.withholding(Withheld::Boundary)),
                false => Err(no_gradient(&parameters)),
            };
        };
        let evaluate = |at: &[f64]| {
            Ok(expect(chart.model(at))?.and_then(|(expectation, model)| {
                let gradient = chart.gradient(at, &model, &expectation.statistics);
                Point::new(at, expectation.objective, gradient, scale, &model.to_parameters())
            }))
        };
        let has_log_scales = !flat_outcomes.is_empty();
        match Information::new(&evaluate, chart.dimension(), has_log_scales, scale * most_gain)? {
            Some(information) => found.information = information.weighted(scale),
            None => return Ok(found.withholding(Withheld::NoMaximum)),
        }
        if let Some(products) = products {
            let pair =
                |[below, above]: [Vec<f64>; 2]| Ok([chart.model(&below)?, chart.model(&above)?]);
            let pairs = found.information.sides().map(pair).collect::<Result<Vec<_>>>()?;
            found.information.set_score_products(&products(&pairs)?);
        }
        Ok(found.finished(&parameters, &flat_outcomes, prior))
    }

    /// Refuses more than [`Self::MAX_PARAMETERS`].
    pub fn require_room(parameters: usize) -> Result<()> {
        if parameters <= Self::MAX_PARAMETERS {
            return Ok(());
        }
        Err(Error::Data(format!(
            "the model has {parameters} free parameters, beyond the limit of {} for standard errors",
            Self::MAX_PARAMETERS
        )))
    }

    /// The errors in the shape of the model's fields, with NaN where there is none.
    pub fn parameters(&self) -> &Parameters {
        &self.errors
    }

    /// The errors of the first field of this name, with NaN where there is none.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.errors.fields.iter().find(|field| field.spec.name == name)
    }

    /// The error of `fields[field].values[index]` in the model's [`Parameters`].
    ///
    /// # Panics
    /// If there is no such entry.
    pub fn entry(&self, field: usize, index: usize) -> Result<f64, Withheld> {
        let error = self.errors.fields[field].values[index];
        self.withheld[self.offsets[field] + index].map_or(Ok(error), Err)
    }

    /// The error of Σ weight × entry over some `(index, weight)` of one field, such as a difference.
    /// With the partial derivatives of a function as the weights, this is the delta method.
    ///
    /// # Panics
    /// If there is no such entry.
    pub fn combination(&self, field: usize, terms: &[(usize, f64)]) -> Result<f64, Withheld> {
        let mut free = Vec::new();
        for &(index, weight) in terms {
            match self.entry(field, index) {
                Ok(_) => free.push((self.offsets[field] + index, weight)),
                Err(Withheld::Fixed) => {}
                Err(reason) => return Err(reason),
            }
        }
        match self.information.error(&free) {
            Some(0.0) => Err(Withheld::Fixed),
            error => error.ok_or(Withheld::Unidentified),
        }
    }
}

fn no_gradient(parameters: &Parameters) -> Error {
    let name = parameters.name();
    Error::Data(format!(
        "standard errors need the gradient of the log-likelihood, and this {name} has none"
    ))
}
