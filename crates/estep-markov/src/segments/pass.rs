//! The forward and backward recursions over one bundle, block by block.

use estep_logspace::strip::{Strip, sum};

use super::frame::{Entry, Frame, Messages};
use super::layout::{Bundle, Layout};
use super::recursion::Recursion;
use super::varying;
use crate::block::Buffers;
use crate::chain::Trellis;
use crate::posterior::{Goal, Posterior, Visit};

/// Varying transitions are kept for the backward pass if they take at most this many strips, 19 MB.
/// Otherwise they are worked out again.
const MOST_KEPT_STRIPS: usize = 8192;

pub(super) struct Pass<'a> {
    pub(super) trellis: Trellis<'a>,
    pub(super) layout: &'a Layout,
    pub(super) recursion: &'a Recursion,
    goal: Goal,
    /// Whether it goes backward too: to smooth, or to test that the forward recursion was exact.
    pub(super) goes_back: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        trellis: Trellis<'a>,
        layout: &'a Layout,
        recursion: &'a Recursion,
        goal: Goal,
    ) -> Self {
        let goes_back =
            goal == Goal::Smooth || (goal == Goal::Objective && recursion.may_use_floor());
        Self { trellis, layout, recursion, goal, goes_back }
    }

    /// Takes α and β through a bundle, and gives `visit` what the goal asks for. Returns the
    /// bundle's share of the objective, which is not finite after a failure, and its counts.
    pub(super) fn over(
        &self,
        bundle: Bundle,
        messages: &mut Messages,
        visit: &mut Visit,
    ) -> (f64, Vec<f64>) {
        let states = self.trellis.states;
        let mut counts = vec![0.0; if self.goes_back { (states + 2) * states } else { 0 }];
        let objective = self.trellis.sequences.buffers.with(|buffers| {
            if self.goal == Goal::Filter {
                return self.filter(bundle, &mut messages.alpha, buffers, visit);
            }
            let objective = self.forward(bundle, &mut messages.alpha, self.goes_back, buffers);
            if self.goes_back && objective.is_finite() {
                self.backward(bundle, messages, &mut counts, buffers, visit);
            }
            objective
        });
        (objective, counts)
    }

    /// [`Self::forward`], giving `visit` each block's α. Returns NaN if some α may be inexact.
    fn filter(
        &self,
        bundle: Bundle,
        alpha: &mut [Entry],
        buffers: &mut Buffers,
        visit: &mut Visit,
    ) -> f64 {
        let (states, mut objective) = (self.trellis.states, 0.0);
        for block in bundle.blocks() {
            objective += self.forward(block, alpha, false, buffers);
            let frame = Frame::new(block, &mut buffers.frames[..Frame::strips(states)], &[]);
            let filtered = Strip::reuse(&mut buffers.states, states);
            frame.alphas(alpha, filtered);
            if !self.recursion.to_probabilities(&frame, filtered) {
                return f64::NAN;
            }
            block.fill_padding(self.trellis.sequences, filtered, 0.0);
            visit(Posterior::in_buffers(buffers, states));
        }
        objective
    }

    fn keeps_transitions(&self, bundle: Bundle) -> bool {
        self.trellis.chain.transitions.constant().is_none()
            && bundle.blocks().len() * self.trellis.states.pow(2) <= MOST_KEPT_STRIPS
    }

    /// Works out the transitions of the selected rows, if those vary.
    fn load_transitions(&self, buffers: &mut Buffers) {
        let Trellis { chain, states, .. } = self.trellis;
        chain.transitions.load::<false>(states, &mut buffers.block, &mut buffers.transitions);
    }

    /// Fills frame number `index` with a block's emissions, and `totals` with the logarithms of what
    /// they were divided by.
    pub(super) fn load<'b>(
        &self,
        block: Bundle,
        index: usize,
        buffers: &'b mut Buffers,
        totals: &mut Strip,
    ) -> Frame<'b> {
        let Trellis { evidence, sequences, states, .. } = self.trellis;
        block.select(sequences, &mut buffers.block);
        self.load_transitions(buffers);
        let size = Frame::strips(states);
        let strips = &mut Strip::reuse(&mut buffers.frames, (index + 1) * size)[index * size..];
        let mut frame = Frame::new(block, strips, &buffers.transitions);
        evidence.log_densities(&mut buffers.block, frame.emissions);
        block.fill_padding(sequences, frame.emissions, 0.0);
        block.mark_starts(sequences, &mut frame.before[states]);
        self.recursion.normalise(&mut frame, totals);
        frame
    }

    /// Advances α over a bundle and returns the bundle's share of the objective. Each block gets a
    /// frame of its own only if they are to be kept for the backward recursion.
    pub(super) fn forward(
        &self,
        bundle: Bundle,
        alpha: &mut [Entry],
        keep: bool,
        buffers: &mut Buffers,
    ) -> f64 {
        let (mut objective, mut totals) = (0.0, [Strip::default()]);
        if keep {
            let strips = bundle.blocks().len() * Frame::strips(self.trellis.states);
            Strip::reuse(&mut buffers.frames, strips);
        }
        for (index, block) in bundle.blocks().enumerate() {
            let mut frame = self.load(block, if keep { index } else { 0 }, buffers, &mut totals[0]);
            self.recursion.forward(&mut frame, alpha, &mut totals[0]);
            block.fill_padding(self.trellis.sequences, &mut totals, 0.0);
            totals[0].clear_tail(block.slots());
            objective += sum(&totals[0], block.slots());
            if keep && self.keeps_transitions(bundle) {
                let kept = &mut buffers.kept_transitions;
                kept.resize_with(kept.len().max(index + 1), Vec::new);
                std::mem::swap(&mut kept[index], &mut buffers.transitions);
            }
        }
        objective
    }

    /// After [`Self::forward`], takes β back over the bundle and gives `visit` each block's
    /// posterior. If `counts` is empty, only β is wanted.
    pub(super) fn backward(
        &self,
        bundle: Bundle,
        messages: &mut Messages,
        counts: &mut [f64],
        buffers: &mut Buffers,
        visit: &mut Visit,
    ) {
        let (states, size) = (self.trellis.states, Frame::strips(self.trellis.states));
        let (mut alpha, mut is_real) = (messages.alpha.clone(), [Strip::default()]);
        for (index, block) in bundle.blocks().enumerate().rev() {
            block.select(self.trellis.sequences, &mut buffers.block);
            match self.keeps_transitions(bundle) {
                true => {
                    std::mem::swap(&mut buffers.kept_transitions[index], &mut buffers.transitions)
                }
                false => self.load_transitions(buffers),
            }
            is_real[0].fill(1.0);
            block.fill_padding(self.trellis.sequences, &mut is_real, 0.0);
            let Buffers { frames, transitions, moves, .. } = buffers;
            let mut frame = Frame::new(block, &mut frames[index * size..][..size], transitions);
            self.recursion.backward(
                &mut frame,
                [&mut alpha, &mut messages.beta],
                Strip::reuse(&mut buffers.states, states),
                counts,
                &is_real[0],
            );
            if !(transitions.is_empty() || counts.is_empty()) {
                varying::count(&frame, Strip::reuse(moves, transitions.len()), counts);
            }
            visit(Posterior::in_buffers(buffers, states));
        }
    }
}
