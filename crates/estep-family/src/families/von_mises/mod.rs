//! Independent columns of angles.

mod family;
mod kernels;
mod law;

pub use kernels::VonMisesStatistics;

use crate::Axis::{Column, State};
use crate::faer::{Mat, MatRef};
use crate::within::require_within;
use crate::{
    Blueprint, Described, Domain, Error, Family, FieldSpec, Parameters, Registered, Result, Sizes,
};

const DIRECTIONS: FieldSpec = FieldSpec::new(
    "directions",
    &[State, Column],
    Domain::Real,
    "The mean direction μ in each state, in radians.",
);
const CONCENTRATIONS: FieldSpec = FieldSpec::new(
    "concentrations",
    &[State, Column],
    Domain::Positive,
    "κ in each state. At 0 all angles are equally likely, and a large κ gives the variance 1/κ.",
);

/// Two turns. Angles beyond are likely to be in degrees.
const LARGEST_ANGLE: f64 = 2.0 * std::f64::consts::TAU;
/// Where the standard deviation is the rounding of an angle.
const MOST_CONCENTRATION: f64 = 1e30;

/// A field of [`VonMises`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VonMisesField {
    /// μ
    Directions,
    /// κ
    Concentrations,
}

/// p(x | k) = Πⱼ exp(κₖⱼ cos(xⱼ − μₖⱼ)) / (2π I₀(κₖⱼ)), for angles in radians.
#[derive(Clone, Debug)]
pub struct VonMises {
    columns: usize,
    /// K × D each, row after row.
    directions: Vec<f64>,
    concentrations: Vec<f64>,
    /// −ln(2π I₀(κ) exp(−κ))
    constants: Vec<f64>,
    fixed_directions: bool,
    fixed_concentrations: bool,
}

impl VonMises {
    /// From the K × D mean directions and concentrations.
    pub fn new(directions: Mat<f64>, concentrations: Mat<f64>) -> Result<Self> {
        let fields = vec![
            DIRECTIONS.matrix(directions.as_ref()),
            CONCENTRATIONS.matrix(concentrations.as_ref()),
        ];
        Self::from_parameters(&Parameters::of_family(Self::NAME, fields))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| {
            Self::new(Mat::zeros(states, data.columns()), Mat::zeros(states, data.columns()))
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: VonMisesField) -> Self {
        match field {
            VonMisesField::Directions => Self { fixed_directions: true, ..self },
            VonMisesField::Concentrations => Self { fixed_concentrations: true, ..self },
        }
    }

    /// The K × D mean directions μ. A fit puts them between −π and π.
    pub fn directions(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.directions, self.states(), self.columns)
    }

    /// The K × D concentrations κ.
    pub fn concentrations(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.concentrations, self.states(), self.columns)
    }

    /// The same family with these pairs of μ and κ.
    fn with(&self, pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let (directions, concentrations): (_, Vec<_>) = pairs.unzip();
        Self { directions, constants: constants(&concentrations), concentrations, ..*self }
    }

    fn pair(&self, at: usize) -> (f64, f64) {
        (self.directions[at], self.concentrations[at])
    }
}

fn constants(concentrations: &[f64]) -> Vec<f64> {
    let constant =
        |&kappa: &f64| -(std::f64::consts::TAU * crate::special::bessel(kappa).scaled).ln();
    concentrations.iter().map(constant).collect()
}

impl Described for VonMises {
    const NAME: &'static str = "von-mises";
    const FIELDS: &'static [FieldSpec] = &[DIRECTIONS, CONCENTRATIONS];

    fn to_parameters(&self) -> Parameters {
        let fields = vec![
            DIRECTIONS.matrix(self.directions()).fixed_if(self.fixed_directions),
            CONCENTRATIONS.matrix(self.concentrations()).fixed_if(self.fixed_concentrations),
        ];
        Parameters::of_family(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let directions = parameters.field(&DIRECTIONS)?;
        let concentrations = parameters.field(&CONCENTRATIONS)?;
        if concentrations.shape != directions.shape {
            return Err(Error::parameter(
                CONCENTRATIONS.name,
                "there must be one for each direction",
            ));
        }
        require_within(directions, [-LARGEST_ANGLE, LARGEST_ANGLE])?;
        require_within(concentrations, [0.0, MOST_CONCENTRATION])?;
        Ok(Self {
            columns: directions.shape[1],
            directions: directions.values.clone(),
            concentrations: concentrations.values.clone(),
            constants: constants(&concentrations.values),
            fixed_directions: directions.fixed,
            fixed_concentrations: concentrations.fixed,
        })
    }
}

impl Registered for VonMises {
    const ABOUT: &'static str = "angles in radians";

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states)
    }
}
