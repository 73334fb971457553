//! Which layouts are worth a try. The choice depends on the chain and the sequences alone.

use super::layout::{Layout, WINDOW};
use crate::chain::Trellis;

/// Exact α and β within a long sequence cost K forward passes. With more states than this, it is
/// cheaper to take logarithms one row at a time.
const FEW_STATES: usize = 8;
/// With more than this, the scaled recursion on one lane is cheaper too.
const MAX_STATES_TO_CUT: usize = 32;
/// A chain is narrow if it has at most this many nonzero transitions for each state, and more than
/// 2 × `FEW_STATES` states. Logarithms one row at a time then cost no more than the scaled recursion.
const NARROW: usize = 4;

pub(super) struct Plan {
    /// Equal segments, if there are enough rows for them.
    cut: Option<Layout>,
    /// Whole sequences on one lane.
    whole: Layout,
    /// The ways to guess α and β at the boundaries, in the order in which they are tried. Each is the
    /// length of the warm-up window, and the most passes that may be made from that guess.
    pub(super) guesses: Vec<(usize, usize)>,
    states: usize,
    has_cheap_boundaries: bool,
    is_narrow: bool,
    /// Whether no transition leads to an earlier state.
    pub(super) is_one_way: bool,
}

impl Plan {
    pub(super) fn new(Trellis { chain, sequences, states, .. }: Trellis<'_>) -> Self {
        let (few, cut) = (states <= FEW_STATES, Layout::cut(sequences));
        let is_narrow = chain.transitions.constant().is_some_and(|matrix| {
            let nonzero = || matrix.iter().filter(|&&p| p > 0.0).count();
            cut.is_some() && states > 2 * FEW_STATES && nonzero() <= NARROW * states
        });
        let is_one_way = chain.transitions.constant().is_some_and(|matrix| {
            let goes_back = |from: usize| matrix[from * states..][..from].iter().any(|&p| p > 0.0);
            states > 1 && !(0..states).any(goes_back)
        });
        // A second pass helps a chain that forgets slowly. A left-to-right one may never forget.
        let is_long = cut.as_ref().is_some_and(|cut| cut.bundles[0].steps >= 8 * WINDOW);
        let guesses = match sequences.longest {
            ..=WINDOW => Vec::new(),
            // A longer window also helps such a chain, and with four states or more it costs less than
            // exact α and β.
            longest if few && states >= 4 && is_long && longest > 4 * WINDOW && !is_one_way => {
                vec![(WINDOW, 1), (4 * WINDOW, 1)]
            }
            _ if few || (is_narrow && is_one_way) => vec![(WINDOW, 1)],
            _ => vec![(WINDOW, 2)],
        };
        let has_cheap_boundaries =
            cut.as_ref().is_some_and(|cut| few || cut.holds_each_sequence(sequences));
        let whole = Layout::whole(sequences);
        Self { cut, whole, guesses, states, has_cheap_boundaries, is_narrow, is_one_way }
    }

    /// The layout for the scaled recursion with guessed α and β.
    pub(super) fn for_guesses(&self) -> Option<&Layout> {
        self.cut.as_ref()
    }

    /// The layout for the scaled recursion with exact α and β, unless logarithms cost no more.
    pub(super) fn for_scaled(&self) -> Option<&Layout> {
        if self.is_narrow {
            return self.for_logs();
        }
        let affordable = self.has_cheap_boundaries || self.states <= MAX_STATES_TO_CUT;
        self.cut.as_ref().filter(|_| affordable).or(Some(&self.whole))
    }

    /// The layout for logarithms, unless those are better taken one row at a time.
    pub(super) fn for_logs(&self) -> Option<&Layout> {
        self.cut.as_ref().filter(|_| self.has_cheap_boundaries)
    }
}
