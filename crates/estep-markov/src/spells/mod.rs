//! States that last for spells whose lengths have a law of their own: a hidden semi-Markov model.
//!
//! Given the rows so far, the spell that is under way in a state may have begun at any of the last
//! rows. That distribution of its age (`ages`) gives the chance H(k) that it ends after this row. The
//! states then move as in an ordinary chain, by Aₜ(i, j) = [i = j] (1 − H(i)) + H(i) Aᵢⱼ (`forward`).
//! The way back serves both smoothing and sampling (`backward`).
//!
//! No longest duration is set. An age is dropped once it cannot matter, whatever the later rows are,
//! so a row costs K × (K + the ages that are left).

mod ages;
mod backward;
mod forward;
mod viterbi;

pub(crate) use backward::{forward_backward, sample_paths};
pub(crate) use forward::{Forward, filter_each};
pub(crate) use viterbi::viterbi;
