//! Log-densities that are all in memory.

use std::fmt;

use estep_logspace::strip::Strip;
use estep_numeric::limits::LARGEST;
use estep_numeric::{Error, Result};

use crate::block::Block;
use crate::evidence::Evidence;
use crate::sequences::Sequences;

/// A rows × K table of ln p(xₜ | sₜ = k). An entry of −∞ rules a state out, and a row of zeros is a
/// missing observation.
pub struct Table<'a> {
    states: usize,
    sequences: Sequences,
    /// Copies the rows with these indices into a strip for each state.
    copy: Box<CopyRows<'a>>,
}

type CopyRows<'a> = dyn Fn(&[usize], &mut [Strip]) + Sync + 'a;

impl<'a> Table<'a> {
    /// One sequence, from its log-densities, row after row.
    pub fn new(values: &'a [f64], states: usize) -> Result<Self> {
        if states == 0 || !values.len().is_multiple_of(states) {
            let count = values.len();
            return Err(Error::Data(format!("{count} values do not fill rows of {states}")));
        }
        Self::from_fn(values.len() / states, states, move |row, state| values[row * states + state])
    }

    /// One sequence, from `entry(row, state)`. This reads any type of matrix without a copy.
    pub fn from_fn(
        rows: usize,
        states: usize,
        entry: impl Fn(usize, usize) -> f64 + Sync + 'a,
    ) -> Result<Self> {
        let sequences = Sequences::new([rows])?;
        for row in 0..rows {
            let is_bad = |&state: &usize| !(..=LARGEST).contains(&entry(row, state));
            if let Some(state) = (0..states).find(is_bad) {
                let reason = format!("{} is not a log-density", entry(row, state));
                return Err(Error::cell(row, state, reason));
            }
        }
        let copy = move |rows: &[usize], strips: &mut [Strip]| {
            for (state, strip) in strips.iter_mut().enumerate() {
                strip.iter_mut().zip(rows).for_each(|(value, &row)| *value = entry(row, state));
                strip.clear_tail(rows.len());
            }
        };
        Ok(Self { states, sequences, copy: Box::new(copy) })
    }

    /// The same rows, cut into independent sequences of these lengths.
    pub fn with_lengths(self, lengths: &[usize]) -> Result<Self> {
        let sequences = Sequences::new(lengths.iter().copied())?;
        let (total, rows) = (sequences.rows, self.sequences.rows);
        if total != rows {
            return Err(Error::Data(format!("the lengths sum to {total}, not to the {rows} rows")));
        }
        Ok(Self { sequences, ..self })
    }
}

impl Evidence for Table<'_> {
    fn states(&self) -> usize {
        self.states
    }

    fn sequences(&self) -> &Sequences {
        &self.sequences
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        (self.copy)(block.rows(), out);
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} × {})", self.sequences.rows, self.states)
    }
}
