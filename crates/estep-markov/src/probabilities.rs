//! A table of probabilities of the states.

use std::ops::{Index, IndexMut};

/// Rows of K probabilities. `probabilities[(row, state)]` is one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Probabilities {
    values: Vec<f64>,
    states: usize,
    pub(crate) log_likelihood: f64,
}

impl Probabilities {
    pub(crate) fn zeros(rows: usize, states: usize) -> Self {
        Self { values: vec![0.0; rows * states], states, log_likelihood: 0.0 }
    }

    /// The K probabilities of each row in turn.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.states)
    }

    /// ln p(x), which comes with them at no cost.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// All the probabilities, row after row.
    pub fn into_vec(self) -> Vec<f64> {
        self.values
    }
}

impl Index<(usize, usize)> for Probabilities {
    type Output = f64;

    #[inline]
    fn index(&self, (row, state): (usize, usize)) -> &f64 {
        &self.values[row * self.states..][..self.states][state]
    }
}

impl IndexMut<(usize, usize)> for Probabilities {
    #[inline]
    fn index_mut(&mut self, (row, state): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.states..][..self.states][state]
    }
}
