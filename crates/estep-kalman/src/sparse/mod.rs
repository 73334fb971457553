//! A Kalman filter and smoother with an exact diffuse start, for equations that are given row by
//! row. Models are built on it; its interface is unstable.
//!
//! Write the first state as x₁ = a + δ + N(0, P), where the entries of δ for the diffuse states are
//! unknown and the others are 0. Given δ this is an ordinary model, whose covariances do not depend
//! on δ and whose means are linear in it. So the [`Filter`] carries a column of means for each entry
//! of δ beside that for the data (de Jong's augmented filter), and δ is the least-squares solution
//! that cancels the innovations. Regressors get columns in the same way.
//!
//! Readings come one at a time, so nothing is inverted, and the transition is [`Sparse`]: a row costs
//! about K² operations if A has a few entries in each row. `docs/derivations.md` has the equations.

mod filter;
mod least_squares;
mod matrix;
mod smoother;

pub use filter::{Filter, Moments, Reading};
pub use matrix::Sparse;
pub use smoother::{Score, Smoother, Track};
