//! Drawing rows from a model with discrete states.

use crate::stochastic::Stochastic;
use crate::{Data, Family, Random, Result};

/// Rows drawn from a model, with the states that emitted them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The values, row after row.
    pub values: Vec<f64>,
    /// The state of each row.
    pub states: Vec<usize>,
}

impl Sample {
    /// The rows as one sequence of data.
    pub fn data(&self) -> Result<Data<'_>> {
        Data::from_rows(&self.values, self.values.len() / self.states.len().max(1))
    }
}

/// Draws one row after another, in constant memory.
#[derive(Clone, Debug)]
pub struct Sampler<'a, F> {
    family: &'a F,
    /// The next state's probabilities.
    next: &'a [f64],
    transitions: Option<&'a Stochastic>,
    row: Vec<f64>,
}

impl<'a, F: Family> Sampler<'a, F> {
    /// The first state comes from `initial`. So do the others, unless there are `transitions`.
    #[doc(hidden)]
    pub fn new(family: &'a F, initial: &'a [f64], transitions: Option<&'a Stochastic>) -> Self {
        Self { family, next: initial, transitions, row: vec![0.0; family.columns()] }
    }

    /// The next state and the row that it emits.
    pub fn draw(&mut self, random: &mut Random) -> (usize, &[f64]) {
        let state = Stochastic::draw(self.next, random);
        self.next = self.transitions.map_or(self.next, |transitions| transitions.row(state));
        self.family.sample(state, random, &mut self.row);
        (state, &self.row)
    }

    /// The next `rows` rows.
    pub fn take(&mut self, rows: usize, random: &mut Random) -> Sample {
        let mut sample = Sample { values: Vec::new(), states: Vec::new() };
        for _ in 0..rows {
            let (state, row) = self.draw(random);
            sample.states.push(state);
            sample.values.extend(row);
        }
        sample
    }
}
