//! Linear regressions and autoregressions. The noise is another family, which sees only residuals, so
//! its covariance forms, floors, tails and missing cells all carry over.

mod family;
mod rows;

use estep_family::faer::Mat;
use estep_family::{Blueprint, Described, Error, Family, Field, FieldSpec, Parameters, Result};
use estep_gaussian::parts::{MEANS, ScaleMixture};
use estep_numeric::limits::LARGEST;

use crate::fields::{COEFFICIENTS, INTERCEPTS, LAG_COEFFICIENTS, LEVELS};
use crate::predictors::Predictors;

/// A family for the residuals of a [`Linear`]: `Gaussian` or `Student`.
pub trait LinearNoise: ScaleMixture {}

impl<F: ScaleMixture> LinearNoise for F {}

/// xₜ = aₖ + Bₖ uₜ + Σₚ Aₖₚ xₜ₋ₚ + noise, in state k and with inputs u.
///
/// With P lags, a row adds a term to the likelihood only if the P rows before it are complete. The other
/// rows are only conditioned on: the first P of each sequence, and the P that follow a missing cell.
#[derive(Clone, Debug)]
pub struct Linear<F> {
    /// K × D, row after row. The regressors are the inputs, and then the rows before, latest first.
    predictors: Predictors,
    lags: usize,
    /// The distribution of the residuals, with its means fixed at 0.
    noise: F,
    /// Each state of `noise` as a family with one state, since the residuals differ from state to state.
    single_states: Vec<F>,
    levels: Levels,
}

/// The values of [`LEVELS`], K × D. There are none without lags, or before the first M-step.
#[derive(Clone, Debug, Default)]
struct Levels {
    values: Vec<f64>,
    fixed: bool,
}

impl<F: LinearNoise> Linear<F> {
    /// The states of `noise`, to be fitted to the data's inputs and to this many rows before.
    pub fn start(noise: Blueprint<F>, lags: usize) -> Blueprint<Self> {
        let (covariates, has_durations) = (noise.covariates(), noise.has_durations());
        let start = Blueprint::new(noise.states(), move |states, data| {
            let columns = data.columns();
            let regressors = lags.saturating_mul(columns).saturating_add(data.input_columns());
            Predictors::require_room("inputs", states as f64, regressors)?;
            let noise = noise.build_with(states, data)?;
            let mut predictors = Predictors::zero(states * columns, regressors);
            for index in 0..predictors.len() {
                let mean = noise.normal().means()[(index / columns, index % columns)];
                predictors.flatten(index, mean, &[]);
            }
            Ok(Self::new(predictors, lags, centred(&noise.to_parameters(), [states, columns])?))
        });
        start.with_covariates(covariates).with_durations(has_durations)
    }

    fn new(predictors: Predictors, lags: usize, noise: F) -> Self {
        let single_states =
            (0..noise.states()).filter_map(|state| noise.reordered(&[state])).collect();
        Self { predictors, lags, noise, single_states, levels: Levels::default() }
    }

    /// A regression with these predictors and this noise, and with the lags and levels of `self`.
    fn with<G: LinearNoise>(&self, predictors: Predictors, noise: G) -> Linear<G> {
        Linear { levels: self.levels.clone(), ..Linear::new(predictors, self.lags, noise) }
    }

    /// The values assumed for the earlier rows when a simulated sequence begins in this state.
    fn level(&self, state: usize) -> Vec<f64> {
        let cells = (state * self.columns()..).take(self.columns());
        cells.map(|cell| self.levels.values.get(cell).copied().unwrap_or(0.0)).collect()
    }

    /// The K × D intercepts a.
    pub fn intercepts(&self) -> Mat<f64> {
        self.predictors.intercepts(self.columns())
    }

    /// The D × (U + P·D) coefficients of one state: B, and beside it A₁, A₂, ..
    pub fn coefficients(&self, state: usize) -> Mat<f64> {
        self.predictors.coefficients(state * self.columns()..(state + 1) * self.columns())
    }

    /// The distribution of the residuals.
    pub fn noise(&self) -> &F {
        &self.noise
    }
}

/// The family that has these parameters, but with its means held at 0.
fn centred<F: LinearNoise>(parameters: &Parameters, shape: [usize; 2]) -> Result<F> {
    let mut with_means = parameters.clone();
    with_means.fields.insert(0, MEANS.array(&shape, vec![0.0; shape[0] * shape[1]]).fixed_if(true));
    F::from_parameters(&with_means)
}

impl<F: LinearNoise> Described for Linear<F> {
    const NAME: &'static str = F::REGRESSION;
    const FIELDS: &'static [FieldSpec] = &[INTERCEPTS, COEFFICIENTS, LAG_COEFFICIENTS, LEVELS];

    fn to_parameters(&self) -> Parameters {
        let (k, d, u, p) = (self.states(), self.columns(), self.input_columns(), self.lags);
        let field = |spec, shape: &[usize], first: usize| {
            let count: usize = shape[2..].iter().product();
            (count > 0).then(|| self.predictors.to_field(spec, shape, first..first + count))
        };
        let Levels { values: levels, fixed } = &self.levels;
        let regression = [
            field(INTERCEPTS, &[k, d], 0),
            field(COEFFICIENTS, &[k, d, u], 1),
            field(LAG_COEFFICIENTS, &[k, d, p, d], 1 + u),
            (!levels.is_empty()).then(|| LEVELS.array(&[k, d], levels.clone()).fixed_if(*fixed)),
        ];
        let mut parameters = self.noise.to_parameters();
        parameters.fields.splice(..1, regression.into_iter().flatten());
        parameters
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let (intercepts, lags) =
            (parameters.field(&INTERCEPTS)?, parameters.optional(&LAG_COEFFICIENTS)?);
        let shape = [intercepts.shape[0], intercepts.shape[1]];
        if lags.is_some_and(|lags| lags.shape[3] != shape[1]) {
            return Err(Error::parameter(
                LAG_COEFFICIENTS.name,
                "each lag needs one for each column",
            ));
        }
        let fields: Vec<&Field> = [Some(intercepts), parameters.optional(&COEFFICIENTS)?, lags]
            .into_iter()
            .flatten()
            .collect();
        let predictors = Predictors::from_fields(&fields)?;
        Predictors::require_room("inputs", shape[0] as f64, predictors.regressors())?;
        let levels = match parameters.optional(&LEVELS)? {
            None => Levels::default(),
            Some(field) => {
                let is_sound =
                    field.shape == shape && field.values.iter().all(|x| x.abs() <= LARGEST);
                if lags.is_none() || !is_sound {
                    let reason =
                        format!("they go with lags, one within ±{LARGEST:e} for each intercept");
                    return Err(Error::parameter(LEVELS.name, reason));
                }
                Levels { values: field.values.clone(), fixed: field.fixed }
            }
        };
        let lags = lags.map_or(0, |lags| lags.shape[2]);
        Ok(Self { levels, ..Self::new(predictors, lags, centred(parameters, shape)?) })
    }
}
