//! The rows that are worked on together, and the memory that a thread works in.

use std::any::Any;
use std::ops::Range;

use estep_logspace::strip::{BLOCK, Strip};

/// At most [`BLOCK`] rows, in any order. A [`Strip`] holds one number for each of them.
#[derive(Debug)]
pub struct Block {
    rows: [usize; BLOCK],
    count: usize,
    scratch: Option<Box<dyn Any + Send + Sync>>,
}

impl Block {
    /// The row that each place in a strip belongs to. The last row of the data may be repeated as
    /// padding, and those repeats get posterior probabilities of 0.
    pub fn rows(&self) -> &[usize] {
        &self.rows[..self.count]
    }

    /// The rows, and working memory for the caller. That holds what an earlier call left in it, if
    /// that call asked for the same type.
    pub fn with_scratch<T: Any + Default + Send + Sync>(&mut self) -> (&[usize], &mut T) {
        self.scratch.take_if(|scratch| !scratch.is::<T>());
        let scratch = self.scratch.get_or_insert_with(|| Box::new(T::default()));
        (&self.rows[..self.count], scratch.downcast_mut().expect("the type was just checked"))
    }

    /// Makes this a block of `count` rows, which the caller writes into the array.
    pub(crate) fn resize(&mut self, count: usize) -> &mut [usize; BLOCK] {
        self.count = count;
        &mut self.rows
    }

    pub(crate) fn select(&mut self, rows: Range<usize>) {
        self.resize(rows.len()).iter_mut().zip(rows).for_each(|(slot, row)| *slot = row);
    }
}

impl Default for Block {
    fn default() -> Self {
        Self { rows: [0; BLOCK], count: 0, scratch: None }
    }
}

/// Consecutive rows, cut into blocks.
pub(crate) fn blocks(rows: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |first| first..rows.end.min(first + BLOCK))
}

/// The working memory of one thread.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    pub(crate) block: Block,
    /// A strip for each state.
    pub(crate) states: Vec<Strip>,
    /// A strip for each pair of states, if the transitions vary: the block's transitions, and the
    /// posterior probability of each.
    pub(crate) transitions: Vec<Strip>,
    pub(crate) moves: Vec<Strip>,
    /// What the recursions on segments keep for their backward pass.
    pub(crate) frames: Vec<Strip>,
    pub(crate) kept_transitions: Vec<Vec<Strip>>,
    /// For the recursions on rows: a block's log-densities, row after row.
    pub(crate) log_densities: Vec<f64>,
    /// The ln α that the recursions on rows keep for their backward pass.
    pub(crate) log_alphas: Vec<f64>,
    /// What the semi-Markov recursions keep for their backward pass.
    pub(crate) spell_weights: Vec<Vec<f64>>,
    pub(crate) spell_records: Vec<SpellRecord>,
}

/// What the forward pass over spells notes of one state at one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SpellRecord {
    /// The earliest row at which the spell may have begun.
    pub(crate) oldest: usize,
    /// The factor by which the probabilities of earlier starting rows of the spell were rescaled at this
    /// row.
    pub(crate) scale: f64,
    /// The chance that the spell ends after this row.
    pub(crate) ends: f64,
    /// The filtered probability of the state.
    pub(crate) probability: f64,
}
