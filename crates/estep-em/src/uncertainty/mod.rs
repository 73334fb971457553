//! Standard errors from the observed information, for any model that lists its fields.
//!
//! An E-step gives the exact gradient in a [`Chart`]: the model's own, or that of its `fields`.
//! Differences of gradients give the `information`, and the delta method takes it to each entry.

mod fields;
mod information;
mod regressors;
mod spread;
mod withheld;

use std::cell::RefCell;

use fields::FieldChart;
use information::{Information, Point};
use withheld::Edge;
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
    firsts: Vec<usize>,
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

    /// Those of a model that was fitted to `data`.
    pub fn new<M: Model + Described>(model: &M, data: Data<'_>) -> Result<Self> {
        Self::require_room(model.parameters())?;
        let prepared = model.prepare(data)?;
        Self::with(model, &Prior::new(data), &mut |model| model.e_step(&prepared, 1.0))
    }

    /// [`Self::new`] with E-steps that the caller takes, such as [`crate::Source::expect`] at the
    /// temperature 1. The `prior` is that of the data's survey, and only lends its scales. An error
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
        let (origin, parameters, mut slopes) = (e_step(model)?, model.to_parameters(), Vec::new());
        model.gradient(&origin.statistics, &mut slopes);
        let mut found = Self::of_fixed(&parameters, &slopes)?;

        // Weights that are all small count as one row each here, as they do for the prior.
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

        let (chart, edges): (Option<Box<dyn Chart<M>>>, _) = if slopes.is_empty() {
            (model.chart(&origin.statistics, Some(prior)), Vec::new())
        } else {
            let (chart, edges) =
                FieldChart::new(&parameters, &found.firsts, &mut found.withheld, prior);
            (Some(Box::new(chart)), edges)
        };
        let Some(chart) = chart else {
            let diagnostics = model.assess(&origin.statistics, prior).diagnostics;
            return match diagnostics.iter().any(|own| matches!(own, Diagnostic::Collapsed { .. })) {
                true => Ok(found.withholding(Withheld::Boundary)),
                false => Err(no_gradient(&parameters)),
            };
        };
        let look = |at: &[f64]| {
            Ok(expect(chart.model(at))?.and_then(|(expectation, model)| {
                let gradient = chart.gradient(at, &model, &expectation.statistics);
                Point::new(at, expectation.objective, gradient, scale, &model.to_parameters())
            }))
        };
        let is_natural = !edges.is_empty();
        match Information::new(&look, chart.dimension(), is_natural, scale * most_gain)? {
            Some(information) => found.information = information.weighted(scale),
            None => return Ok(found.withholding(Withheld::NoMaximum)),
        }
        if let Some(products) = products {
            let pair =
                |[below, above]: [Vec<f64>; 2]| Ok([chart.model(&below)?, chart.model(&above)?]);
            let pairs = found.information.sides().map(pair).collect::<Result<Vec<_>>>()?;
            found.information.set_score_products(&products(&pairs)?);
        }
        Ok(found.finished(&parameters, &edges, prior))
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
        self.withheld[self.firsts[field] + index].map_or(Ok(error), Err)
    }

    /// The error of Σ weight × entry over some `(index, weight)` of one field, such as a difference.
    /// With the slopes of a function as the weights, this is the delta method.
    ///
    /// # Panics
    /// If there is no such entry.
    pub fn combination(&self, field: usize, terms: &[(usize, f64)]) -> Result<f64, Withheld> {
        let mut free = Vec::new();
        for &(index, weight) in terms {
            match self.entry(field, index) {
                Ok(_) => free.push((self.firsts[field] + index, weight)),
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
        "standard errors need the slope in each parameter, and this {name} has none"
    ))
}
