//! The Kalman filter and smoother.
//!
//! `reduce` collapses each row into at most K *readings* z = H x + N(0, I). Durbin and Koopman write T
//! for A and Z for H. With m and S Sᵀ the filtered mean and covariance of the row before, and
//! c = B u + b the intercept, the filter is then
//!
//! ```text
//! a = A m + c          P = A S (A S)ᵀ + Q       prediction
//! v = z − H a          F = H P Hᵀ + I           innovation
//! G = P Hᵀ F⁻¹                                  gain
//! m' = a + G v         S' S'ᵀ = P − G F Gᵀ      update
//! ```
//!
//! The covariances P, F and S' S'ᵀ and the gain G do not depend on the observed values. One update of
//! them is called a *step*: the module `step` computes it, and `steps` reuses it where it repeats.
//! `filter` computes the means, and `smoother` is the backward pass for both means and covariances.
//!
//! Every model can take this route. If entries vary with time, each row gets a step of its own. If
//! states are diffuse, `diffuse` follows the first rows until the filter has forgotten its start.
//! For up to four states and close gaps, `lanes` is tried first.
//! `docs/derivations.md` derives the reduction, the smoother, the diffuse start and the seams.

#[cfg(test)]
mod cases;
pub(crate) mod diffuse;
mod downdate;
pub(crate) mod filter;
mod information;
pub(crate) mod lanes;
pub(crate) mod prepared;
mod reduce;
pub(crate) mod row_reader;
mod seams;
pub(crate) mod smoother;
pub(crate) mod step;
mod steps;
pub(crate) mod track;
