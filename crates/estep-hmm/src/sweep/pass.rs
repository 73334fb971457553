//! The forward and backward recursions over one bundle, block by block.

use estep_family::parts::Workspace;
use estep_logspace::strip::sum;

use super::Goal;
use super::frame::{Ends, Entry, Frame};
use super::layout::{Bundle, Layout};
use super::recursion::Recursion;
use super::run::Visit;
use crate::Strip;
use crate::evidence::{Buffers, Evidence};

pub(super) struct Pass<'a> {
    pub(super) evidence: Evidence<'a>,
    pub(super) layout: &'a Layout,
    pub(super) recursion: &'a Recursion,
    goal: Goal,
    pub(super) backward: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        evidence: Evidence<'a>,
        layout: &'a Layout,
        recursion: &'a Recursion,
        goal: Goal,
    ) -> Self {
        let backward = goal == Goal::Smooth || (goal == Goal::Objective && recursion.can_leak());
        Self { evidence, layout, recursion, goal, backward }
    }

    /// Takes the `ends` through a bundle, and shows `visit` what the goal asks for. Returns the
    /// bundle's share of the objective, which is not finite after a failure, and its counts.
    pub(super) fn over(
        &self,
        bundle: Bundle,
        ends: &mut Ends,
        visit: &mut Visit,
    ) -> (f64, Vec<f64>) {
        let (timeline, states) = (self.evidence.timeline, self.evidence.states);
        let mut counts = vec![0.0; if self.backward { (states + 2) * states } else { 0 }];
        let objective = timeline.buffers.with(|buffers| {
            if self.goal == Goal::Filter {
                return self.filter(bundle, &mut ends.alpha, buffers, visit);
            }
            let objective = self.forward(bundle, &mut ends.alpha, self.backward, buffers);
            if self.backward && objective.is_finite() {
                self.backward(bundle, ends, &mut counts, buffers, &mut |block, workspace, p| {
                    block.select(timeline, workspace);
                    visit(workspace, p);
                });
            }
            objective
        });
        (objective, counts)
    }

    /// [`Self::forward`], showing `visit` each block's α. Gives NaN if some α may be inexact.
    fn filter(
        &self,
        bundle: Bundle,
        alpha: &mut [Entry],
        buffers: &mut Buffers,
        visit: &mut Visit,
    ) -> f64 {
        let (states, mut objective) = (self.evidence.states, 0.0);
        for block in bundle.blocks() {
            objective += self.forward(block, alpha, false, buffers);
            let frame = Frame::new(block, &mut buffers.frames[..Frame::strips(states)]);
            let beliefs = Strip::reuse(&mut buffers.posteriors, states);
            frame.alphas(alpha, beliefs);
            if !self.recursion.to_beliefs(&frame, beliefs) {
                return f64::NAN;
            }
            block.fill_padding(self.evidence.timeline, beliefs, 0.0);
            visit(&mut buffers.workspace, beliefs);
        }
        objective
    }

    /// Fills frame number `index` with a block's emissions, and `totals` with their scales.
    pub(super) fn load<'b>(
        &self,
        block: Bundle,
        index: usize,
        buffers: &'b mut Buffers,
        totals: &mut Strip,
    ) -> Frame<'b> {
        let (timeline, size) = (self.evidence.timeline, Frame::strips(self.evidence.states));
        let mut frame = Frame::new(
            block,
            &mut Strip::reuse(&mut buffers.frames, (index + 1) * size)[index * size..],
        );
        block.select(timeline, &mut buffers.workspace);
        (self.evidence.log_densities)(&mut buffers.workspace, frame.emissions);
        block.fill_padding(timeline, frame.emissions, 0.0);
        block.mark_starts(timeline, &mut frame.before[self.evidence.states]);
        self.recursion.normalise(&mut frame, totals);
        frame
    }

    /// Advances α over a bundle and returns the bundle's share of the objective. The frames are
    /// kept only if they will be needed.
    pub(super) fn forward(
        &self,
        bundle: Bundle,
        alpha: &mut [Entry],
        keep: bool,
        buffers: &mut Buffers,
    ) -> f64 {
        let (mut objective, mut totals) = (0.0, [Strip::default()]);
        if keep {
            Strip::reuse(
                &mut buffers.frames,
                bundle.blocks().len() * Frame::strips(self.evidence.states),
            );
        }
        for (index, block) in bundle.blocks().enumerate() {
            let mut frame = self.load(block, if keep { index } else { 0 }, buffers, &mut totals[0]);
            self.recursion.forward(&mut frame, alpha, &mut totals[0]);
            block.fill_padding(self.evidence.timeline, &mut totals, 0.0);
            totals[0].clear_tail(block.slots());
            objective += sum(&totals[0], block.slots());
        }
        objective
    }

    /// After [`Self::forward`], takes β back over the bundle and shows `visit` each block's posteriors.
    pub(super) fn backward(
        &self,
        bundle: Bundle,
        ends: &mut Ends,
        counts: &mut [f64],
        buffers: &mut Buffers,
        visit: &mut dyn FnMut(Bundle, &mut Workspace, &mut [Strip]),
    ) {
        let posteriors = Strip::reuse(&mut buffers.posteriors, self.evidence.states);
        let frames = buffers.frames.chunks_exact_mut(Frame::strips(self.evidence.states));
        let (mut alpha, mut live) = (ends.alpha.clone(), [Strip::default()]);
        for (block, strips) in bundle.blocks().zip(frames).rev() {
            live[0].fill(1.0);
            block.fill_padding(self.evidence.timeline, &mut live, 0.0);
            self.recursion.backward(
                &mut Frame::new(block, strips),
                [&mut alpha, &mut ends.beta],
                posteriors,
                counts,
                &live[0],
            );
            visit(block, &mut buffers.workspace, posteriors);
        }
    }
}
