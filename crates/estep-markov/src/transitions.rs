//! How one state leads to the next.

use std::fmt;

use estep_logspace::strip::Strip;

use crate::block::Block;
use crate::duration::Duration;
use crate::softmax::softmax;

/// Aᵢⱼ = p(sₜ = j | sₜ₋₁ = i)
#[derive(Clone, Copy)]
pub enum Transitions<'a> {
    /// One K × K matrix, row after row. Its zeros cost less time than its other entries.
    Constant(&'a [f64]),
    /// A matrix for each row of the data, such as a logit in covariates gives.
    ///
    /// The function sets `out[i * K + j][n]` to the log-odds of moving from state i into state j at
    /// row `block.rows()[n]`: that is ln Aᵢⱼ, plus any term that is the same for every j. What it
    /// gives for the first row of a sequence is not used, but must not be NaN or +∞ either.
    Varying(&'a (dyn Fn(&mut Block, &mut [Strip]) + Sync)),
    /// Each state lasts for a spell of rows, and then gives way to another. A spell begins at the first
    /// row of a sequence, and the last one is cut short.
    ///
    /// A row takes time in proportion to K × (K + the longest that its spell may have lasted). Spells
    /// that are older than 1024 rows, and than all but 10⁻⁹ of those that their law gives, go on as one,
    /// with the hazard of their mean age. The temperature must be 1 or 0.
    Spells {
        /// The K × K probabilities of the next spell's state, row after row, with 0 on the diagonal.
        matrix: &'a [f64],
        /// The law of the length of each state's spells.
        durations: &'a [Duration],
    },
}

impl<'a> Transitions<'a> {
    /// The matrix, if all rows share one.
    pub(crate) fn constant(self) -> Option<&'a [f64]> {
        match self {
            Self::Constant(matrix) => Some(matrix),
            Self::Varying(_) | Self::Spells { .. } => None,
        }
    }

    /// Makes `out` the K × K strips of a block's transition probabilities, or with `LOGS` of their
    /// logarithms. Other transitions need no strips, and leave it empty.
    pub(crate) fn load<const LOGS: bool>(
        self,
        states: usize,
        block: &mut Block,
        out: &mut Vec<Strip>,
    ) {
        let Self::Varying(log_odds) = self else { return out.clear() };
        out.resize_with(states * states, Strip::default);
        log_odds(block, out);
        for from_one_state in out.chunks_mut(states) {
            softmax::<LOGS>(from_one_state, block.rows().len());
        }
    }
}

impl fmt::Debug for Transitions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(matrix) => f.debug_tuple("Constant").field(matrix).finish(),
            Self::Varying(_) => f.debug_tuple("Varying").finish_non_exhaustive(),
            Self::Spells { matrix, durations } => {
                f.debug_tuple("Spells").field(matrix).field(durations).finish()
            }
        }
    }
}
