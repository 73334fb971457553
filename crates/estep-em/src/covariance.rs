//! The structures that a learned covariance can have.

/// The structure that the covariances keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Covariance {
    /// Any matrix for each state.
    #[default]
    Full,
    /// Uncorrelated columns.
    Diagonal,
    /// One full matrix for all states.
    Tied,
    /// One variance for all columns of a state.
    Spherical,
}
