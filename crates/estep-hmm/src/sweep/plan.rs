//! Which layouts are worth a try. The choice depends on the chain and the sequences alone.

use super::layout::Layout;
use super::seams::WINDOW;
use crate::Chain;
use crate::evidence::Timeline;

/// Exact messages within a long sequence cost K forward passes. Past this K, `serial` is cheaper.
const FEW_STATES: usize = 8;
/// Past this K, so is the scaled recursion on one lane.
const MAX_STATES_TO_CUT: usize = 32;
/// A chain is narrow if it has no more nonzero transitions than this for each state, and over twice
/// a few states. On a long sequence `serial` then costs no more than the scaled recursion.
const NARROW: usize = 4;

pub(super) struct Plan {
    cut: Option<Layout>,
    whole: Layout,
    /// The passes that guessed messages get.
    pub(super) guesses: usize,
    states: usize,
    has_cheap_seams: bool,
    is_narrow: bool,
    /// Whether no transition leads to an earlier state.
    pub(super) is_one_way: bool,
}

impl Plan {
    pub(super) fn new(chain: &Chain, timeline: &Timeline) -> Self {
        let (states, cut) = (chain.states(), Layout::cut(timeline));
        let (few, transitions) = (states <= FEW_STATES, chain.transitions.values());
        let nonzero = || transitions.iter().filter(|&&p| p > 0.0).count();
        let is_narrow = cut.is_some() && states > 2 * FEW_STATES && nonzero() <= NARROW * states;
        let goes_back = |from: usize| chain.transitions.row(from)[..from].iter().any(|&p| p > 0.0);
        let is_one_way = states > 1 && !(0..states).any(goes_back);
        // A second guess helps a chain that forgets slowly, which a left-to-right one need never do.
        let guesses = match timeline.longest {
            ..=WINDOW => 0,
            _ if few || (is_narrow && is_one_way) => 1,
            _ => 2,
        };
        let has_cheap_seams =
            cut.as_ref().is_some_and(|cut| few || cut.holds_each_sequence(timeline));
        Self {
            cut,
            whole: Layout::whole(timeline),
            guesses,
            states,
            has_cheap_seams,
            is_narrow,
            is_one_way,
        }
    }

    /// For guessed messages.
    pub(super) fn cut(&self) -> Option<&Layout> {
        self.cut.as_ref().filter(|_| self.guesses > 0)
    }

    /// For the scaled recursion with exact messages, unless logarithms cost no more.
    pub(super) fn scaled(&self) -> Option<&Layout> {
        if self.is_narrow {
            return self.logs();
        }
        let affordable = self.has_cheap_seams || self.states <= MAX_STATES_TO_CUT;
        self.cut.as_ref().filter(|_| affordable).or(Some(&self.whole))
    }

    /// For the recursion on logarithms, unless that is `serial`.
    pub(super) fn logs(&self) -> Option<&Layout> {
        self.cut.as_ref().filter(|_| self.has_cheap_seams)
    }
}
