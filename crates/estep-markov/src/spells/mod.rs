//! Hidden semi-Markov models. A spell is one sojourn in a state, and each state has its own distribution of
//! spell lengths. The age of a spell is the number of rows that it has lasted so far.
//!
//! Given the rows so far and the state k, the current spell may have begun at any recent row. The
//! distribution of its age (`ages`) gives the mean hazard H(k), the probability that it ends after this
//! row. The states then move as in an ordinary chain, by `Aₜ(i, j) = [i = j] (1 − H(i)) + H(i) Aᵢⱼ`
//! (`forward`). That alone is the `filter`. The backward pass serves both smoothing and sampling
//! (`backward`).
//!
//! The user sets no longest duration. An age is dropped once it cannot matter, whatever the later rows
//! are. The law is cut at an age that hardly any spell reaches (`hazards`), and older spells go on as one
//! (`tail`). So a row costs K × (K + the ages that are left), and those end at the cut.

mod ages;
mod backward;
mod filter;
mod forward;
mod hazards;
mod square;
mod tail;
mod viterbi;

pub(crate) use backward::{forward_backward, sample_paths};
pub(crate) use filter::{SpellFilter, endings_ahead, filter_each};
pub(crate) use viterbi::viterbi;
