//! Gatsby Unit, Unsupervised & Probabilistic Learning, assignment 2.

pub(crate) mod abc;
pub(crate) mod digits;
pub(crate) mod geyser;
pub(crate) mod spins;
pub(crate) mod viterbi;
