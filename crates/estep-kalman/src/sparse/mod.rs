//! A Kalman filter and smoother for one series and many states, whose transition is sparse, as that of
//! a long season is. The start is exactly diffuse. This interface is unstable.
//!
//! Write the first state as x₁ = a + δ + N(0, P), where the entries of δ for the diffuse states are
//! unknown and the others are 0. Given δ this is an ordinary model, whose covariances do not depend
//! on δ and whose means are linear in it. So the [`Filter`] carries a column of means for each entry
//! of δ beside that for the data (de Jong's augmented filter), and δ is the least-squares solution
//! that cancels the innovations. Regressors get columns in the same way.
//!
//! A row has at most one reading, so nothing is inverted. It costs about K² operations if A has a few
//! entries in each row, where [`crate::Kalman`] needs K³.
//! `docs/derivations.md` has the equations.

mod filter;
mod smoother;

pub use filter::{Filter, Moments, Reading};
pub use smoother::{Score, Smoother, Track};

pub use crate::chunks::Sparse;
