//! A conjugate prior that draws one state's covariance towards the shape of all the states.

use std::sync::Arc;

use faer::Mat;

/// m imaginary rows with the covariance T = `size` × `pooled`, for one state.
///
/// The log density of the state's covariance Σ is −m KL(N(0, T) ‖ N(0, Σ)), which is that of an inverse
/// Wishart distribution. For n rows with the scatter W, the M-step is then Σ = (W + m T) / (n + m).
#[derive(Clone, Debug, PartialEq)]
pub struct ShapePrior {
    /// The state, or the component if each state has several.
    pub state: usize,
    /// The first column of the covariance, which tells the groups of a mixed model apart.
    pub first_column: usize,
    /// m, the number of pseudo-observations.
    pub weight: f64,
    /// The factor that brings the pooled covariance to the size of this state.
    pub size: f64,
    /// The mean covariance of the states, D × D, or D × 1 if it is diagonal.
    pub pooled: Arc<Mat<f64>>,
    /// Its Cholesky factor, in the same layout.
    pub factor: Arc<Mat<f64>>,
    /// Whether the state has few rows for its columns.
    pub has_few_rows: bool,
    /// Whether it is also nearly singular, so that it cannot do without this prior.
    pub is_needed: bool,
}
