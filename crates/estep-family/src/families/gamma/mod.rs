//! Independent columns of positive amounts, and of amounts that may be exactly 0.

mod family;
mod sums;

pub use sums::GammaStatistics;

use crate::Axis::{Column, State};
use crate::faer::{Mat, MatRef};
use crate::within::require_within;
use crate::{
    Blueprint, Described, Domain, Error, Family, FieldSpec, Parameters, Registered, Result, Sizes,
};

const MEANS: FieldSpec = FieldSpec::new(
    "means",
    &[State, Column],
    Domain::Positive,
    "The mean μ of the positive values in each state.",
);
const SHAPES: FieldSpec = FieldSpec::new(
    "shapes",
    &[State, Column],
    Domain::Positive,
    "The shape a, which gives the positive values the variance μ²/a.",
);
const ZEROS: FieldSpec = FieldSpec::new(
    "zero_probabilities",
    &[State, Column],
    Domain::Probability,
    "The probability of exactly 0 in each state.",
)
.optional();

const MEAN_LIMITS: [f64; 2] = [1e-300, 1e101];
/// At the upper limit, the standard deviation is the rounding of the mean.
const SHAPE_LIMITS: [f64; 2] = [1e-8, 1e30];

/// A field of [`Gamma`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GammaField {
    /// μ
    Means,
    /// a
    Shapes,
    /// z
    ZeroProbabilities,
}

/// A cell is 0 with probability z, and otherwise has the density (a/μ)ᵃ xᵃ⁻¹ exp(−a x/μ) / Γ(a),
/// with a mean μ, a shape a and a z for each state and column.
#[derive(Clone, Debug)]
pub struct Gamma {
    columns: usize,
    /// K × D each, row after row.
    means: Vec<f64>,
    shapes: Vec<f64>,
    zeros: Vec<f64>,
    fixed_means: bool,
    fixed_shapes: bool,
    fixed_zeros: bool,
    /// The z of 0 or 1 that were given in the columns that have zeros. They are not parameters.
    held_zeros: usize,
}

impl Gamma {
    /// From the K × D means and shapes, with no mass at 0.
    pub fn new(means: Mat<f64>, shapes: Mat<f64>) -> Result<Self> {
        let fields = vec![MEANS.matrix(means.as_ref()), SHAPES.matrix(shapes.as_ref())];
        Self::from_parameters(&Parameters::of_family(Self::NAME, fields))
    }

    /// The same family with these K × D probabilities of 0. Those of exactly 0 or 1 stay so in a fit.
    pub fn with_zeros(self, probabilities: Mat<f64>) -> Result<Self> {
        let mut parameters = self.to_parameters();
        parameters.fields.truncate(2);
        parameters.fields.push(ZEROS.matrix(probabilities.as_ref()).fixed_if(self.fixed_zeros));
        Self::from_parameters(&parameters)
    }

    /// A family with this many states, to be fitted. Only the columns that have zeros keep a mass
    /// at 0, which the first update finds out.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| {
            let full = |value| Mat::full(states, data.columns(), value);
            Self::new(full(1.0), full(1.0))?.with_zeros(full(0.5))
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: GammaField) -> Self {
        match field {
            GammaField::Means => Self { fixed_means: true, ..self },
            GammaField::Shapes => Self { fixed_shapes: true, ..self },
            GammaField::ZeroProbabilities => Self { fixed_zeros: true, ..self },
        }
    }

    /// The K × D means μ of the positive values.
    pub fn means(&self) -> MatRef<'_, f64> {
        self.matrix(&self.means)
    }

    /// The K × D shapes a.
    pub fn shapes(&self) -> MatRef<'_, f64> {
        self.matrix(&self.shapes)
    }

    /// The K × D probabilities z of exactly 0.
    pub fn zero_probabilities(&self) -> MatRef<'_, f64> {
        self.matrix(&self.zeros)
    }

    fn matrix<'a>(&self, values: &'a [f64]) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(values, self.states(), self.columns)
    }

    /// Whether any state can emit a 0 in this column.
    fn has_zeros(&self, column: usize) -> bool {
        self.zero_probabilities().col(column).iter().any(|&z| z > 0.0)
    }

    /// The number of z in the columns that have no zeros.
    fn unused_zeros(&self) -> usize {
        self.states() * (0..self.columns).filter(|&column| !self.has_zeros(column)).count()
    }

    /// Whether z is among the fields.
    fn lists_zeros(&self) -> bool {
        self.fixed_zeros || self.zeros.iter().any(|&z| z > 0.0)
    }

    /// The same family with these μ, a and z.
    fn with(&self, cells: impl Iterator<Item = (f64, f64, f64)>) -> Self {
        let (means, shapes, zeros) = cells.collect();
        Self { means, shapes, zeros, ..*self }
    }

    fn cell(&self, at: usize) -> (f64, f64, f64) {
        (self.means[at], self.shapes[at], self.zeros[at])
    }
}

impl Described for Gamma {
    const NAME: &'static str = "gamma";
    const FIELDS: &'static [FieldSpec] = &[MEANS, SHAPES, ZEROS];

    fn to_parameters(&self) -> Parameters {
        let mut fields = vec![
            MEANS.matrix(self.means()).fixed_if(self.fixed_means),
            SHAPES.matrix(self.shapes()).fixed_if(self.fixed_shapes),
        ];
        if self.lists_zeros() {
            let zeros = ZEROS.matrix(self.zero_probabilities()).fixed_if(self.fixed_zeros);
            fields.push(zeros.with_held_zeros(self.held_zeros + self.unused_zeros()));
        }
        Parameters::of_family(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let (means, shapes) = (parameters.field(&MEANS)?, parameters.field(&SHAPES)?);
        let none = ZEROS.array(&means.shape, vec![0.0; means.values.len()]);
        let zeros = parameters.optional(&ZEROS)?.unwrap_or(&none);
        for (field, limits) in [(means, MEAN_LIMITS), (shapes, SHAPE_LIMITS), (zeros, [0.0, 1.0])] {
            if field.shape != means.shape {
                return Err(Error::parameter(field.spec.name, "there must be one for each mean"));
            }
            require_within(field, limits)?;
        }
        let family = Self {
            columns: means.shape[1],
            means: means.values.clone(),
            shapes: shapes.values.clone(),
            zeros: zeros.values.clone(),
            fixed_means: means.fixed,
            fixed_shapes: shapes.fixed,
            fixed_zeros: zeros.fixed,
            held_zeros: 0,
        };
        Ok(Self { held_zeros: zeros.held_zeros().saturating_sub(family.unused_zeros()), ..family })
    }
}

impl Registered for Gamma {
    const ABOUT: &'static str = "positive amounts, and any that are exactly 0";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}
