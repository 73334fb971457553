//! The Kalman filter and smoother.
//!
//! `reduce` turns each row into at most K readings z = H x + N(0, I). With m and S Sᵀ the filtered
//! mean and covariance of the row before, and c = B u + b the intercept, the filter is then
//!
//! ```text
//! a = A m + c          P = A S (A S)ᵀ + Q       prediction
//! v = z − H a          F = H P Hᵀ + I           innovation
//! G = P Hᵀ F⁻¹                                  gain
//! m' = a + G v         S' S'ᵀ = P − G F Gᵀ      update
//! ```
//!
//! The right-hand column and the gain do not depend on the values: `step` computes them, and
//! `steps` reuses them. `filter` computes the means, and `smoother` goes back over both. Where gaps
//! are too close for a step to be reused, `lanes` does all three.
//! `docs/derivations.md` derives the reduction, the smoother and the seams.

mod by_row;
mod downdate;
pub(crate) mod filter;
pub(crate) mod lanes;
pub(crate) mod prepared;
pub(crate) mod reduce;
pub(crate) mod scratch;
mod seams;
pub(crate) mod smoother;
pub(crate) mod step;
mod steps;
pub(crate) mod track;
