//! Multivariate t distributions.
//!
//! A row is normal with covariance Σ/u, where u is drawn from a gamma distribution with mean 1 and
//! shape ν/2. Given the row, u has the mean (ν + p) / (ν + δ), where p cells are present and δ is
//! their squared Mahalanobis distance. The M-step is the Gaussian's, with rows weighted by that.

mod degrees;
mod family;
mod noise;

pub use degrees::StudentStatistics;

use estep_family::faer::{Mat, MatRef};
use estep_family::parts::require_within;
use estep_family::{
    Axis, Blueprint, Covariance, Described, Domain, Error, Family, FieldSpec, Parameters,
    Registered, Result, Sizes,
};

use super::gaussian::{COVARIANCES, MEANS};
use crate::{Gaussian, GaussianField};

const SCALES: FieldSpec = FieldSpec::new(
    "scales",
    COVARIANCES.axes,
    Domain::Covariance,
    "The scale matrix in each state. The covariance is ν / (ν − 2) times that.",
)
.coupled_by(estep_em::Projection(crate::forms::nearest));
const DEGREES: FieldSpec = FieldSpec::new(
    "degrees_of_freedom",
    &[Axis::State],
    Domain::Positive,
    "ν in each state: the fewer, the heavier its tails. At the limit of 1000 it is all but normal.",
);

/// The range of ν. An update changes the likelihood in proportion to 1/ν, so from above the upper limit EM would
/// meet its stopping rule before ν came back down.
const LIMITS: [f64; 2] = [0.5, 1000.0];
/// The ν of a start. It is small enough that outliers do not drag the mean and the scale.
const FIRST_DEGREES: f64 = 6.0;

/// A field of [`Student`] that a fit can hold fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StudentField {
    /// μ
    Means,
    /// Σ
    Scales,
    /// ν
    DegreesOfFreedom,
}

/// p(x | k) ∝ |Σₖ|^(−½) (1 + (x − μₖ)ᵀ Σₖ⁻¹ (x − μₖ) / νₖ)^(−(νₖ + D)/2)
#[derive(Clone, Debug)]
pub struct Student {
    /// N(μ, Σ), the limit as ν grows.
    normal: Gaussian,
    degrees: Vec<f64>,
    fixed_degrees: bool,
}

impl Student {
    /// From the Gaussian that has the same μ and Σ, and a ν from 0.5 to 1000 for each state.
    pub fn new(normal: Gaussian, degrees_of_freedom: &[f64]) -> Result<Self> {
        if degrees_of_freedom.len() != normal.states() {
            return Err(Error::parameter(DEGREES.name, "there must be one for each state"));
        }
        require_within(&DEGREES.vector(degrees_of_freedom), LIMITS)?;
        Ok(Self { normal, degrees: degrees_of_freedom.to_vec(), fixed_degrees: false })
    }

    /// A family with this many states and this structure of Σ, to be fitted.
    pub fn start(states: usize, structure: Covariance) -> Blueprint<Self> {
        Blueprint::new(states, move |states, data| {
            let normal = Gaussian::start(states, structure).build(data)?;
            Self::new(normal, &vec![FIRST_DEGREES; states])
        })
    }

    /// The same family, with one more field that a fit leaves alone.
    #[must_use]
    pub fn fix(self, field: StudentField) -> Self {
        let field = match field {
            StudentField::Means => GaussianField::Means,
            StudentField::Scales => GaussianField::Covariances,
            StudentField::DegreesOfFreedom => return Self { fixed_degrees: true, ..self },
        };
        Self { normal: self.normal.fix(field), ..self }
    }

    /// The K × D centres μ.
    pub fn means(&self) -> MatRef<'_, f64> {
        self.normal.means()
    }

    /// The D × D scale matrix Σ of one state.
    pub fn scale(&self, state: usize) -> Mat<f64> {
        self.normal.covariance(state)
    }

    /// ν for each state.
    pub fn degrees_of_freedom(&self) -> &[f64] {
        &self.degrees
    }
}

impl Described for Student {
    const NAME: &'static str = "student";
    const FIELDS: &'static [FieldSpec] = &[MEANS, SCALES, DEGREES];

    fn to_parameters(&self) -> Parameters {
        let mut fields = self.normal.to_parameters().fields;
        fields[1].spec = SCALES;
        fields.push(DEGREES.vector(&self.degrees).fixed_if(self.fixed_degrees));
        Parameters::of_family(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let normal = Gaussian::from_fields(parameters.field(&MEANS)?, parameters.field(&SCALES)?);
        let normal = normal.map_err(|error| match error {
            Error::Parameter { field, reason } if field == COVARIANCES.name => {
                Error::parameter(SCALES.name, reason)
            }
            other => other,
        })?;
        let degrees = parameters.field(&DEGREES)?;
        Ok(Self { fixed_degrees: degrees.fixed, ..Self::new(normal, &degrees.values)? })
    }
}

impl Registered for Student {
    const ABOUT: &'static str = "real numbers with heavy tails or outliers";
    const STRUCTURES: &'static [Covariance] = Gaussian::STRUCTURES;

    fn blueprint(sizes: &Sizes) -> Blueprint<Self> {
        Self::start(sizes.states, sizes.covariance)
    }
}
