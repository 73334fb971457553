//! The forms of the observation noise.

use estep_em::{Covariance, Error, Result, Sharing};
use faer::Mat;

/// The covariance of the observation noise. EM keeps its structure.
#[derive(Clone, Debug, PartialEq)]
pub enum Noise {
    /// Any covariance.
    Full(Mat<f64>),
    /// One variance per column. Time and memory are then linear in the number of columns.
    Diagonal(Vec<f64>),
    /// The same variance in every column.
    Spherical(f64),
}

impl Noise {
    /// The noise with this structure that is closest to a square `matrix`: the matrix itself, its
    /// diagonal, or the mean of its diagonal. A structure that shares a covariance among the states of
    /// a mixture or an HMM is refused.
    pub fn nearest(matrix: Mat<f64>, covariance: Covariance) -> Result<Self> {
        require_structure(covariance)?;
        if covariance == Covariance::Full {
            return Ok(Self::Full(matrix));
        }
        Ok(Self::uncorrelated(
            matrix.diagonal().column_vector().iter().copied().collect(),
            covariance,
        ))
    }

    pub(crate) fn uncorrelated(variances: Vec<f64>, covariance: Covariance) -> Self {
        let size = variances.len();
        match covariance {
            Covariance::Diagonal => Self::Diagonal(variances),
            // Summing equal variances would round them.
            Covariance::Spherical => {
                let first = variances.first().copied().unwrap_or(0.0);
                Self::Spherical(
                    first + variances.iter().map(|v| v - first).sum::<f64>() / size as f64,
                )
            }
            _ => {
                Self::Full(Mat::from_fn(size, size, |i, j| if i == j { variances[i] } else { 0.0 }))
            }
        }
    }

    /// The structure.
    pub fn structure(&self) -> Covariance {
        match self {
            Self::Full(_) => Covariance::Full,
            Self::Diagonal(_) => Covariance::Diagonal,
            Self::Spherical(_) => Covariance::Spherical,
        }
    }

    /// The covariance of the noise in columns `i` and `j`.
    pub fn entry(&self, i: usize, j: usize) -> f64 {
        match self {
            Self::Full(matrix) => matrix[(i, j)],
            _ if i != j => 0.0,
            Self::Diagonal(variances) => variances[i],
            Self::Spherical(variance) => *variance,
        }
    }
}

pub(crate) fn require_structure(covariance: Covariance) -> Result<()> {
    if covariance.letters().contains(&Sharing::Equal) {
        return Err(Error::parameter("covariance", "only Gaussian states can be tied"));
    }
    Ok(())
}
