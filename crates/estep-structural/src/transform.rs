//! Between the scale of the data and that of the components.

use std::str::FromStr;

use estep_em::{Error, Result};
use estep_kalman::Marginals;
use estep_numeric::limits::require_finite;
use faer::Mat;

/// What the components add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transform {
    /// The series itself.
    #[default]
    None,
    /// Its natural logarithm, so that seasons and noise grow with the level.
    Log,
    /// One of those, which [`Structural::fit`](crate::Structural::fit) chooses.
    Auto,
}

impl Transform {
    /// Every transform.
    pub const ALL: [Self; 3] = [Self::None, Self::Log, Self::Auto];

    /// Such as `log`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Log => "log",
            Self::Auto => "auto",
        }
    }

    /// A value of the data on the scale of the components. A missing one stays NaN.
    pub fn apply(self, value: f64) -> f64 {
        if self == Self::Log { value.ln() } else { value }
    }

    /// The inverse of [`Self::apply`]. It also takes quantiles to the scale of the data.
    pub fn invert(self, value: f64) -> f64 {
        if self == Self::Log { value.exp() } else { value }
    }

    /// The mean on the scale of the data, of a normal with these moments.
    pub fn mean(self, mean: f64, variance: f64) -> f64 {
        if self == Self::Log { (mean + 0.5 * variance).exp() } else { mean }
    }

    /// The means and the variances on the scale of the data, of a column of `normals`. After a
    /// logarithm, one with an infinite variance has the mean NaN.
    pub fn moments(self, mut normals: Marginals<Mat<f64>>) -> Result<Marginals<Mat<f64>>> {
        if self == Self::Log {
            let variances = normals.variances.col_as_slice_mut(0);
            for (mean, variance) in normals.means.col_as_slice_mut(0).iter_mut().zip(variances) {
                if variance.is_infinite() {
                    *mean = f64::NAN;
                } else {
                    *mean = self.mean(*mean, *variance);
                    *variance = require_finite(*mean * *mean * variance.exp_m1(), "a variance")?;
                }
            }
        }
        Ok(normals)
    }

    /// ln |d `apply` / d value|, which turns a log-density into one on the scale of the data. It is 0
    /// for a missing value.
    pub(crate) fn log_jacobian(self, value: f64) -> f64 {
        if self == Self::Log && !value.is_nan() { -value.ln() } else { 0.0 }
    }

    /// Refuses a column with a value that cannot be transformed.
    pub(crate) fn require_domain(self, values: &[f64]) -> Result<()> {
        let find = || values.iter().position(|&value| value <= 0.0);
        (self == Self::Log).then(find).flatten().map_or(Ok(()), |row| {
            let reason =
                format!("a model of the logarithm needs values above 0, not {}", values[row]);
            Err(Error::cell(row, 0, reason))
        })
    }
}

impl FromStr for Transform {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let refusal =
            || Error::parameter("transform", format!("{name:?} is not none, log or auto"));
        Self::ALL.into_iter().find(|transform| transform.name() == name).ok_or_else(refusal)
    }
}
