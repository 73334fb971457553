//! Generalised linear models: counts and bits whose mean depends on inputs.

mod family;
mod kernels;
mod update;

use estep_family::faer::Mat;
use estep_family::parts::require_within;
use estep_family::{
    Bernoulli, Blueprint, Described, Error, Family, FieldSpec, NegativeBinomial, Parameters,
    Poisson, Result,
};

use crate::fields::{COEFFICIENTS, INTERCEPTS, OFFSET_INPUTS};
use crate::predictors::Predictors;

const SHAPES: FieldSpec = NegativeBinomial::FIELDS[1];
const SHAPE_LIMITS: [f64; 2] = [1e-8, 1e15];

/// The distribution of a [`Glm`]'s columns, given their linear predictor η.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Response {
    /// 1 with the probability 1 / (1 + exp −η), and otherwise 0.
    Bernoulli,
    /// Counts with the mean and the variance μ = exp η.
    Poisson,
    /// Counts with the mean μ = exp η and the variance μ + μ²/θ.
    NegativeBinomial,
}

impl Response {
    const ALL: [Self; 3] = [Self::Bernoulli, Self::Poisson, Self::NegativeBinomial];

    /// The response for the family of counts that has this name, if there is one.
    pub fn of_counts(family: &str) -> Option<Self> {
        [Self::Poisson, Self::NegativeBinomial].into_iter().find(|counts| counts.name() == family)
    }

    /// The name of the family to which the GLM reduces when there are no inputs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bernoulli => Bernoulli::NAME,
            Self::Poisson => Poisson::NAME,
            Self::NegativeBinomial => NegativeBinomial::NAME,
        }
    }
}

/// Independent columns, each with the predictor ηₖⱼ = aₖⱼ + bₖⱼᵀ u in state k, for inputs u.
#[derive(Clone, Debug)]
pub struct Glm {
    response: Response,
    columns: usize,
    /// K × D, row after row.
    predictors: Predictors,
    /// θ for each predictor of a negative binomial, and otherwise empty.
    shapes: Vec<f64>,
    fixed_shapes: bool,
    /// Whether the last input is an offset.
    has_offset: bool,
}

impl Glm {
    /// A family with this many states, to be fitted to data that have inputs.
    pub fn start(states: usize, response: Response) -> Blueprint<Self> {
        Self::blueprint(states, response, false)
    }

    /// [`Self::start`] where the last input is an offset, such as the log of an exposure: it is
    /// added to η with no coefficient.
    pub fn start_with_offset(states: usize, response: Response) -> Blueprint<Self> {
        Self::blueprint(states, response, true)
    }

    fn blueprint(states: usize, response: Response, has_offset: bool) -> Blueprint<Self> {
        Blueprint::new(states, move |states, data| {
            let (columns, inputs) = (data.columns(), data.input_columns());
            if inputs == 0 {
                return Err(Error::Data(
                    "a regression needs inputs, and the data have none".into(),
                ));
            }
            Predictors::require_room("inputs", states as f64 * columns as f64, inputs)?;
            let shapes = if response == Response::NegativeBinomial { states * columns } else { 0 };
            let predictors = Predictors::zero(states * columns, inputs - usize::from(has_offset));
            Ok(Self {
                response,
                columns,
                predictors: if has_offset { predictors.with_offset() } else { predictors },
                has_offset,
                shapes: vec![1.0; shapes],
                fixed_shapes: false,
            })
        })
    }

    /// The K × D intercepts a.
    pub fn intercepts(&self) -> Mat<f64> {
        self.predictors.intercepts(self.columns)
    }

    /// The D × U coefficients b of one state. That of an offset is 1.
    pub fn coefficients(&self, state: usize) -> Mat<f64> {
        self.predictors.coefficients(state * self.columns..(state + 1) * self.columns)
    }

    /// The shape θ of each state and column of a negative binomial, row after row.
    pub fn shapes(&self) -> &[f64] {
        &self.shapes
    }

    /// The number of inputs that have coefficients.
    fn regressors(&self) -> usize {
        self.input_columns() - usize::from(self.has_offset)
    }

    /// θ, which other responses ignore.
    fn shape(&self, index: usize) -> f64 {
        self.shapes.get(index).copied().unwrap_or(1.0)
    }
}

impl Described for Glm {
    const NAME: &'static str = "glm";
    const FIELDS: &'static [FieldSpec] = &[INTERCEPTS, COEFFICIENTS, OFFSET_INPUTS];

    fn to_parameters(&self) -> Parameters {
        let shape = [self.states(), self.columns, self.regressors()];
        let mut fields = vec![self.predictors.to_field(INTERCEPTS, &shape[..2], 0..1)];
        if shape[2] > 0 {
            fields.push(self.predictors.to_field(COEFFICIENTS, &shape, 1..1 + shape[2]));
        }
        if self.has_offset {
            let places = vec![shape[2] as f64; self.predictors.len()];
            fields.push(OFFSET_INPUTS.array(&shape[..2], places));
        }
        if !self.shapes.is_empty() {
            fields.push(SHAPES.array(&shape[..2], self.shapes.clone()).fixed_if(self.fixed_shapes));
        }
        Parameters::of_family(self.response.name(), fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let response = Response::ALL.into_iter().find(|one| parameters.family == Some(one.name()));
        let response =
            response.ok_or_else(|| Error::parameter("family", "it is not that of a GLM"))?;
        let intercepts = parameters.field(&INTERCEPTS)?;
        let offsets = parameters.optional(&OFFSET_INPUTS)?;
        let coefficients = match offsets {
            Some(_) => parameters.optional(&COEFFICIENTS)?,
            None => Some(parameters.field(&COEFFICIENTS)?),
        };
        let fields = Vec::from_iter([intercepts].into_iter().chain(coefficients));
        let mut predictors = Predictors::from_fields(&fields)?;
        if let Some(offsets) = offsets {
            let place = predictors.regressors() as f64;
            if offsets.shape != intercepts.shape || offsets.values.iter().any(|&at| at != place) {
                let reason = format!("it must have a {place} for each intercept");
                return Err(Error::parameter(OFFSET_INPUTS.name, reason));
            }
            predictors = predictors.with_offset();
        }
        Predictors::require_room("inputs", predictors.len() as f64, predictors.regressors())?;
        let (mut shapes, mut fixed_shapes) = (Vec::new(), false);
        if response == Response::NegativeBinomial {
            let field = parameters.field(&SHAPES)?;
            if field.shape != intercepts.shape {
                return Err(Error::parameter(SHAPES.name, "there must be one for each intercept"));
            }
            require_within(field, SHAPE_LIMITS)?;
            (shapes, fixed_shapes) = (field.values.clone(), field.fixed);
        }
        let (columns, has_offset) = (intercepts.shape[1], offsets.is_some());
        Ok(Self { response, columns, predictors, shapes, fixed_shapes, has_offset })
    }
}
