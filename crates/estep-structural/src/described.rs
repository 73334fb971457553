//! The fields of [`Structural`]. The components that it has follow from their names.

use estep_em::Axis::{DriftingInput, Input, Term};
use estep_em::{Described, Domain, Error, Field, FieldSpec, Parameters, Result};

use crate::model::Each;
use crate::{Season, Shape, Structural, Trend};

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
const PERIODS: FieldSpec =
    FieldSpec::new("periods", &[Term], Domain::Shape, "The rows in each season.").optional();
const HARMONICS: FieldSpec =
    FieldSpec::new("harmonics", &[Term], Domain::Shape, "The sine waves in each season.")
        .optional();

impl Structural {
    /// The names of the variances but for those of drifting coefficients, of the cycle's
    /// parameters, and of the lags.
    fn term_names(&self) -> [Vec<String>; 3] {
        let (terms, shape) = (&self.layout.terms, self.shape());
        [
            terms[..terms.len() - shape.drifting].iter().map(|term| term.name.clone()).collect(),
            ["period", "damping"].iter().filter(|_| shape.cycle).map(|&name| name.into()).collect(),
            (1..=shape.autoregression).map(|lag| format!("lag_{lag}")).collect(),
        ]
    }
}

impl Described for Structural {
    const NAME: &'static str = "structural";
    const FIELDS: &'static [FieldSpec] =
        &[VARIANCES, COEFFICIENTS, DRIFT_VARIANCES, CYCLE, AUTOREGRESSION, PERIODS, HARMONICS];

    fn to_parameters(&self) -> Parameters {
        let (Self { values, held, .. }, shape) = (self, self.shape());
        let [variances, cycle, lags] = self.term_names();
        let not_drifting = variances.len();
        let named = |spec: FieldSpec, names: Vec<String>, values: &[f64]| {
            spec.named(names.into_iter().zip(values.iter().copied()))
        };
        let of_seasons = |spec: FieldSpec, value: fn(&Season) -> Option<f64>| {
            spec.named(shape.seasons.iter().filter_map(|s| Some((shape.season_name(s), value(s)?))))
        };
        let fields = [
            named(VARIANCES, variances, &values.variances).holding(&held.variances[..not_drifting]),
            COEFFICIENTS.vector(&values.coefficients).holding(&held.coefficients),
            DRIFT_VARIANCES
                .vector(&values.variances[not_drifting..])
                .holding(&held.variances[not_drifting..]),
            named(CYCLE, cycle, &values.cycle).holding(&held.cycle),
            named(AUTOREGRESSION, lags, &values.autoregression).holding(&held.autoregression),
            of_seasons(PERIODS, |season| Some(season.period)),
            of_seasons(HARMONICS, |season| season.harmonics.map(|count| count as f64)),
        ];
        let present = fields.into_iter().filter(|field| !field.values.is_empty());
        Parameters::default().in_model(Self::NAME, present.collect())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let shape = Shape::of(parameters)?;
        let template = Self::new(&shape, parameters.sizes().inputs)?;
        let [variances, cycle, lags] = template.term_names();
        let named = |spec: &FieldSpec, names: &[String]| {
            let field = parameters.optional(spec)?;
            let places: Vec<usize> = names.iter().flat_map(|name| place(field, name)).collect();
            if places.len() != names.len()
                || field.map_or(0, |field| field.values.len()) != names.len()
            {
                let reason = format!("with a {shape}, it must have just {}", names.join(", "));
                return Err(Error::parameter(spec.name, reason));
            }
            Ok(entries(field, places))
        };
        let listed = |spec: &FieldSpec| {
            let field = parameters.optional(spec)?;
            Result::<_>::Ok(entries(
                field,
                (0..field.map_or(0, |field| field.values.len())).collect(),
            ))
        };
        let (mut values, mut held) = (Each::default(), Each::default());
        (values.variances, held.variances) =
            [named(&VARIANCES, &variances)?, listed(&DRIFT_VARIANCES)?]
                .concat()
                .into_iter()
                .unzip();
        (values.coefficients, held.coefficients) = listed(&COEFFICIENTS)?.into_iter().unzip();
        (values.cycle, held.cycle) = named(&CYCLE, &cycle)?.into_iter().unzip();
        (values.autoregression, held.autoregression) =
            named(&AUTOREGRESSION, &lags)?.into_iter().unzip();
        if let Some(field) = parameters.fields.iter().find(|field| !field.ties.shared.is_empty()) {
            return Err(Error::parameter(
                field.spec.name,
                "its entries can be held, but not shared",
            ));
        }
        Self::build(template.layout, values, held)
    }
}

impl Shape {
    /// The shape of the model that has these parameters.
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let variances = Some(parameters.field(&VARIANCES)?);
        let trend = match ["level", "slope"].map(|name| place(variances, name).is_some()) {
            [_, false] => Trend::Level,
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
        let length =
            |spec| parameters.optional(spec).map(|field| field.map_or(0, |f| f.values.len()));
        Ok(Self {
            trend,
            seasons,
            cycle: length(&CYCLE)? > 0,
            autoregression: length(&AUTOREGRESSION)?,
            drifting: length(&DRIFT_VARIANCES)?,
        })
    }
}

fn place(field: Option<&Field>, name: &str) -> Option<usize> {
    field?.terms.iter().position(|term| term == name)
}

/// The value at each of some places, and whether it is held.
fn entries(field: Option<&Field>, places: Vec<usize>) -> Vec<(f64, bool)> {
    let entry = |place: usize| field.map(|field| (field.values[place], field.holds(place)));
    places.into_iter().filter_map(entry).collect()
}
