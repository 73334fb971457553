//! The means and variances of single cells.

use estep_numeric::{Error, Result};

use crate::Matrix;
use crate::model::Kalman;
use crate::tiles::{Quad, Tile, ZERO, element_mut};

/// A normal distribution for each cell of a table, such as a forecast with a row for each step.
/// `M` is the type of matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Marginals<M = Matrix> {
    /// The means.
    pub means: M,
    /// The variances. One is infinite where the rows do not determine the diffuse states that it
    /// depends on. Its mean is then one of many that fit equally well.
    pub variances: M,
}

impl Marginals {
    /// A table that is to be filled in.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { means: Matrix::zeros(rows, columns), variances: Matrix::zeros(rows, columns) }
    }

    /// The same in another type of matrix.
    pub fn map<M>(&self, convert: impl Fn(&Matrix) -> M) -> Marginals<M> {
        Marginals { means: convert(&self.means), variances: convert(&self.variances) }
    }
}

/// The distribution of each row, given the earlier rows of its sequence.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions<M = Matrix> {
    /// What each row adds to the log-likelihood: its log-density, once any diffuse start is
    /// determined.
    pub log_densities: Vec<f64>,
    /// The rows × D means.
    pub means: M,
    /// The rows × D variances. One is infinite while it depends on diffuse states that the earlier rows
    /// do not determine.
    pub variances: M,
}

impl<M> Predictions<M> {
    /// The predictions with these log-densities of the rows, and these means and variances of the
    /// cells.
    pub fn new(log_densities: Vec<f64>, Marginals { means, variances }: Marginals<M>) -> Self {
        Self { log_densities, means, variances }
    }
}

/// A covariance V of the state, in tiles.
#[derive(Clone, Copy)]
pub(super) enum Spread<'a> {
    Covariance(&'a [Tile]),
    /// An X with XᵀX = V, which keeps more digits if the state is vague.
    Root(&'a [Tile]),
}

/// Adds the diagonal of C V Cᵀ to `variances`. `loadings` is room for one row of C.
pub(super) fn add_signal_variances(
    model: &Kalman,
    spread: Spread<'_>,
    loadings: &mut [Quad],
    variances: &mut [f64],
) {
    let (Spread::Covariance(matrix) | Spread::Root(matrix)) = spread;
    loadings.fill(ZERO);
    model.tiling.run(
        #[inline(always)]
        |t| {
            for (column, variance) in variances.iter_mut().enumerate() {
                for (j, &loading) in model.system.observation.row(column).iter().enumerate() {
                    *element_mut(loadings, j) = loading;
                }
                let mut sum = ZERO;
                for i in 0..t.n {
                    let image = t.apply(matrix, loadings, i, ZERO);
                    let other = if matches!(spread, Spread::Root(_)) { image } else { loadings[i] };
                    sum = t.mul_add(image, other, sum);
                }
                *variance += sum.0.iter().sum::<f64>().clamp(0.0, f64::INFINITY);
            }
        },
    );
}

/// Refuses values that have overflowed, as the state of an unstable model does if it goes unobserved
/// for long enough.
pub(super) fn require_finite_states(values: &[f64]) -> Result<()> {
    // No early exit, so that this is one vectorised pass.
    match values.iter().fold(true, |all, value| all & value.is_finite()) {
        true => Ok(()),
        false => Err(Error::Overflow("the state".into())),
    }
}
