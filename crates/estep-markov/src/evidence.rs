//! All that inference knows about the observations.

use estep_logspace::strip::Strip;

use crate::block::Block;
use crate::sequences::Sequences;

/// A source of log-densities, ln p(xₜ | sₜ = k). [`Table`](crate::Table) is one.
///
/// A row may be asked for more than once, and must get the same numbers each time.
pub trait Evidence: Sync {
    /// The number of states, K.
    fn states(&self) -> usize;

    /// Which rows form a sequence.
    fn sequences(&self) -> &Sequences;

    /// Sets `out[k][i]` to the log-density of row `block.rows()[i]` in state k, and then calls
    /// [`Strip::clear_tail`]. It is −∞ to rule a state out, 0 in every state for a missing
    /// observation, and never NaN or above 10¹⁰⁰.
    fn log_densities(&self, block: &mut Block, out: &mut [Strip]);
}
