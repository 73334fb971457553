//! The fields of [`Structural`]. The components that it has follow from their names.

use std::sync::Arc;

use estep_em::Axis::{DriftingInput, Input, Term};
use estep_em::{Described, Domain, Error, Field, FieldSpec, Parameters, Result};

use crate::fitted::{Fitted, Student};
use crate::model::PerParameter;
use crate::{Season, Shape, Structural, Transform, Trend};

const VARIANCES: FieldSpec =
    FieldSpec::new("variances", &[Term], Domain::Positive, "The noise in each component.")
        .with_ties();
const COEFFICIENTS: FieldSpec =
    FieldSpec::new("coefficients", &[Input], Domain::Real, "The effect of each input.")
        .optional()
        .with_ties();
const DRIFT_VARIANCES: FieldSpec = FieldSpec::new(
    "drift_variances",
    &[DriftingInput],
    Domain::Positive,
    "The noise in each step of a drifting coefficient.",
)
.optional()
.with_ties();
const CYCLE: FieldSpec =
    FieldSpec::new("cycle", &[Term], Domain::Positive, "The rows in a turn, and what a row keeps.")
        .optional()
        .with_ties();
const AUTOREGRESSION: FieldSpec =
    FieldSpec::new("autoregression", &[Term], Domain::Real, "The weight of each lag.").optional();
const DAMPING: FieldSpec = FieldSpec::new(
    "damping",
    &[Term],
    Domain::Probability,
    "The share of the slope that a row keeps.",
)
.optional()
.with_ties();
const STEADY: FieldSpec =
    FieldSpec::new("steady", &[Term], Domain::Shape, "A slope that has no noise.").optional();
const PERIODS: FieldSpec =
    FieldSpec::new("periods", &[Term], Domain::Shape, "The rows in each season.").optional();
const HARMONICS: FieldSpec =
    FieldSpec::new("harmonics", &[Term], Domain::Shape, "The sine waves in each season.")
        .optional();
const TRANSFORM: FieldSpec =
    FieldSpec::new("transformed", &[Term], Domain::Shape, "What the components add up to.")
        .optional();
const START: FieldSpec =
    FieldSpec::new("start", &[Term], Domain::Shape, "The states at the first row of a sample.")
        .optional();
const INTERVALS: FieldSpec =
    FieldSpec::new("intervals", &[Term], Domain::Shape, "Student's t for a forecast's intervals.")
        .optional();
const MARGINS: FieldSpec = FieldSpec::new(
    "variance_margins",
    &[Term],
    Domain::Shape,
    "What an interval adds to each variance.",
)
.optional();
const COEFFICIENT_COVARIANCE: FieldSpec = FieldSpec::new(
    "coefficient_covariance",
    &[Input, Input],
    Domain::Shape,
    "The error of the coefficients, for a forecast's intervals.",
)
.optional();
/// The fields of [`Fitted`], in its order.
const OF_FIT: [FieldSpec; 4] = [START, COEFFICIENT_COVARIANCE, MARGINS, INTERVALS];
const STUDENT_TERMS: [&str; 2] = ["degrees_of_freedom", "variance_factor"];

impl Structural {
    /// The names of the variances but for those of drifting coefficients, of the cycle's
    /// parameters, of the lags, and of what is damped.
    fn term_names(&self) -> [Vec<String>; 4] {
        let (terms, shape) = (&self.layout.terms, self.shape());
        [
            terms[..terms.len() - shape.drifting].iter().map(|term| term.name.clone()).collect(),
            ["period", "damping"].iter().filter(|_| shape.cycle).map(|&name| name.into()).collect(),
            (1..=shape.autoregression).map(|lag| format!("lag_{lag}")).collect(),
            self.damping().iter().map(|_| "slope".into()).collect(),
        ]
    }

    fn margin_names(&self) -> Vec<String> {
        let [mut names, ..] = self.term_names();
        names.extend((self.shape().trend == Trend::Steady).then(|| "slope".to_owned()));
        names
    }
}

impl Described for Structural {
    const NAME: &'static str = "structural";
    const FIELDS: &'static [FieldSpec] = &[
        VARIANCES,
        COEFFICIENTS,
        DRIFT_VARIANCES,
        CYCLE,
        AUTOREGRESSION,
        DAMPING,
        STEADY,
        PERIODS,
        HARMONICS,
        TRANSFORM,
        START,
        INTERVALS,
        MARGINS,
        COEFFICIENT_COVARIANCE,
    ];

    fn to_parameters(&self) -> Parameters {
        let (Self { values, held, fitted, .. }, shape) = (self, self.shape());
        let [variances, cycle, lags, damped] = self.term_names();
        let not_drifting = variances.len();
        let named = |spec: FieldSpec, names: Vec<String>, values: &[f64]| {
            spec.named(names.into_iter().zip(values.iter().copied()))
        };
        let of_seasons = |spec: FieldSpec, value: fn(&Season) -> Option<f64>| {
            spec.named(shape.seasons.iter().filter_map(|s| Some((shape.season_name(s), value(s)?))))
        };
        let student = fitted.student.iter().flat_map(|t| [t.degrees, t.variance_factor]);
        let mut fields = [
            named(VARIANCES, variances, &values.variances).holding(&held.variances[..not_drifting]),
            COEFFICIENTS.vector(&values.coefficients).holding(&held.coefficients),
            DRIFT_VARIANCES
                .vector(&values.variances[not_drifting..])
                .holding(&held.variances[not_drifting..]),
            named(CYCLE, cycle, &values.cycle).holding(&held.cycle),
            named(AUTOREGRESSION, lags, &values.autoregression).holding(&held.autoregression),
            named(DAMPING, damped, &values.damping).holding(&held.damping),
            STEADY.named((shape.trend == Trend::Steady).then(|| ("slope".to_owned(), 1.0))),
            of_seasons(PERIODS, |season| Some(season.period)),
            of_seasons(HARMONICS, |season| season.harmonics.map(|count| count as f64)),
            TRANSFORM.named((shape.transform == Transform::Log).then(|| ("log".to_owned(), 1.0))),
            START
                .named(self.layout.diffuse_names.iter().cloned().zip(fitted.start.iter().copied())),
            INTERVALS.named(STUDENT_TERMS.map(String::from).into_iter().zip(student)),
            named(MARGINS, self.margin_names(), &fitted.margins),
            COEFFICIENT_COVARIANCE
                .array(&[values.coefficients.len(); 2], fitted.coefficient_covariance.clone()),
        ];
        for field in &mut fields {
            field.fixed |= OF_FIT.into_iter().zip(fitted.held).any(|one| one == (field.spec, true));
        }
        let present = fields.into_iter().filter(|field| !field.values.is_empty());
        Parameters::default().in_model(Self::NAME, present.collect())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let shape = Shape::of(parameters)?;
        let template = Self::new(&shape, parameters.sizes().inputs)?;
        let [variances, cycle, lags, damped] = template.term_names();
        let named = |spec: &FieldSpec, names: &[String]| {
            let field = parameters.optional(spec)?;
            let places: Vec<usize> = names.iter().flat_map(|name| place(field, name)).collect();
            if places.len() != names.len() || length(field) != names.len() {
                let reason = format!("with a {shape}, it must have just {}", names.join(", "));
                return Err(Error::parameter(spec.name, reason));
            }
            Ok(entries(field, places))
        };
        let listed = |spec: &FieldSpec| {
            let field = parameters.optional(spec)?;
            Result::<_>::Ok(entries(field, (0..length(field)).collect()))
        };
        let (mut values, mut held) = (PerParameter::default(), PerParameter::default());
        (values.variances, held.variances) =
            [named(&VARIANCES, &variances)?, listed(&DRIFT_VARIANCES)?]
                .concat()
                .into_iter()
                .unzip();
        (values.coefficients, held.coefficients) = listed(&COEFFICIENTS)?.into_iter().unzip();
        (values.cycle, held.cycle) = named(&CYCLE, &cycle)?.into_iter().unzip();
        (values.autoregression, held.autoregression) =
            named(&AUTOREGRESSION, &lags)?.into_iter().unzip();
        (values.damping, held.damping) = named(&DAMPING, &damped)?.into_iter().unzip();
        if let Some(field) = parameters.fields.iter().find(|field| !field.ties.shared.is_empty()) {
            return Err(Error::parameter(
                field.spec.name,
                "its entries can be held, but not shared",
            ));
        }

        let if_present = |spec: &FieldSpec, names: &[String]| match parameters.optional(spec)? {
            Some(_) => Ok(Vec::from_iter(named(spec, names)?.into_iter().map(|entry| entry.0))),
            None => Result::<_>::Ok(Vec::new()),
        };
        let student = if_present(&INTERVALS, &STUDENT_TERMS.map(String::from))?;
        let fitted = Fitted {
            start: if_present(&START, &template.layout.diffuse_names)?,
            coefficient_covariance: (parameters.optional(&COEFFICIENT_COVARIANCE)?)
                .map_or(Vec::new(), |field| field.values.clone()),
            held: OF_FIT.map(|spec| parameters.fields.iter().any(|f| f.spec == spec && f.fixed)),
            margins: if_present(&MARGINS, &template.margin_names())?,
            student: (student.first_chunk())
                .map(|&[degrees, variance_factor]| Student { degrees, variance_factor }),
        };
        let (covariance, inputs) = (&fitted.coefficient_covariance, values.coefficients.len());
        let are_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        for (spec, is_fine, reason) in [
            (START, are_finite(&fitted.start), "a state is not finite"),
            (
                MARGINS,
                fitted.margins.iter().all(|x| (0.0..f64::INFINITY).contains(x)),
                "each must be at least 0",
            ),
            (
                INTERVALS,
                are_finite(&student) && student.iter().all(|&x| x > 0.0),
                "both must be above 0",
            ),
            (
                COEFFICIENT_COVARIANCE,
                are_finite(covariance) && [0, inputs * inputs].contains(&covariance.len()),
                "it needs a finite number for each pair of coefficients",
            ),
        ] {
            if !is_fine {
                return Err(Error::parameter(spec.name, reason));
            }
        }
        Self::build(template.layout, values, held, Arc::new(fitted))
    }
}

impl Shape {
    /// The shape of the model that has these parameters.
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let variances = Some(parameters.field(&VARIANCES)?);
        let is_steady = is_marked(parameters, &STEADY, "slope")?;
        let trend = match ["level", "slope"].map(|name| place(variances, name).is_some()) {
            [_, false] if is_steady => Trend::Steady,
            _ if is_steady => {
                return Err(Error::parameter(STEADY.name, "the slope has a variance"));
            }
            [_, false] => Trend::Level,
            [true, true] if parameters.optional(&DAMPING)?.is_some() => Trend::Damped,
            [true, true] => Trend::Linear,
            [false, true] => Trend::Smooth,
        };
        let (periods, harmonics) =
            (parameters.optional(&PERIODS)?, parameters.optional(&HARMONICS)?);
        let mut seasons: Vec<Season> = periods
            .iter()
            .flat_map(|field| &field.values)
            .map(|&period| Season::new(period))
            .collect();
        for (name, &count) in
            harmonics.iter().flat_map(|field| field.terms.iter().zip(&field.values))
        {
            let season =
                place(periods, name).filter(|_| count.fract() == 0.0).ok_or_else(|| {
                    Error::parameter(
                        HARMONICS.name,
                        format!("{name:?} needs a period and a whole number"),
                    )
                })?;
            seasons[season].harmonics = Some(count as usize);
        }
        let is_log = is_marked(parameters, &TRANSFORM, "log")?;
        Ok(Self {
            trend,
            seasons,
            cycle: length(parameters.optional(&CYCLE)?) > 0,
            autoregression: length(parameters.optional(&AUTOREGRESSION)?),
            drifting: length(parameters.optional(&DRIFT_VARIANCES)?),
            transform: if is_log { Transform::Log } else { Transform::None },
        })
    }
}

/// Whether there is this field, which only says that the model has the `term`.
fn is_marked(parameters: &Parameters, spec: &FieldSpec, term: &str) -> Result<bool> {
    match parameters.optional(spec)? {
        Some(field) if field.terms != [term] || field.values != [1.0] => {
            Err(Error::parameter(spec.name, format!("it can only be {{{term:?}: 1}}")))
        }
        field => Ok(field.is_some()),
    }
}

fn length(field: Option<&Field>) -> usize {
    field.map_or(0, |field| field.values.len())
}

fn place(field: Option<&Field>, name: &str) -> Option<usize> {
    field?.terms.iter().position(|term| term == name)
}

/// The value at each of some places, and whether it is held.
fn entries(field: Option<&Field>, places: Vec<usize>) -> Vec<(f64, bool)> {
    let entry = |place: usize| field.map(|field| (field.values[place], field.holds(place)));
    places.into_iter().filter_map(entry).collect()
}
