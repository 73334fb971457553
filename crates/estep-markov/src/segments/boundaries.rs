//! What crosses the boundary between two segments: α forwards and β backwards, both about the last
//! row before the boundary. Together they are called messages.

use estep_logspace::log_sum_exp;
use estep_logspace::simd::MAX_LANES;
use estep_logspace::strip::Strip;
use estep_numeric::parallel;

use super::frame::{Entry, Messages};
use super::layout::Bundle;
use super::pass::Pass;
use super::recursion::Recursion;

/// Two messages agree if each entry does to this relative precision.
const AGREEMENT: f64 = 1e-11;

/// The messages that enter each segment, K entries for each. Empty if no sequence is cut.
pub(super) struct Boundaries {
    alpha: Vec<f64>,
    beta: Vec<f64>,
    /// The entry of α, and of β, when all states are equally likely.
    flat: [f64; 2],
    states: usize,
}

impl Boundaries {
    /// Messages in which all states are equally likely.
    fn flat(pass: &Pass) -> Self {
        let states = pass.trellis.states;
        let flat = [pass.recursion.encode(-(states as f64).ln()), pass.recursion.encode(0.0)];
        Self { alpha: Vec::new(), beta: Vec::new(), flat, states }
    }

    /// The messages that enter the lanes of one bundle.
    pub(super) fn entering(&self, bundle: usize, lanes: usize) -> Messages {
        let message = |values: &[f64], flat: f64| {
            let value = |lane, state| {
                values
                    .get((bundle * lanes + lane % lanes) * self.states + state)
                    .copied()
                    .unwrap_or(flat)
            };
            (0..self.states)
                .map(|state| Entry(std::array::from_fn(|lane| value(lane, state))))
                .collect()
        };
        Messages {
            alpha: message(&self.alpha, self.flat[0]),
            beta: message(&self.beta, self.flat[1]),
        }
    }

    /// Hands the messages that left each segment to its neighbours.
    pub(super) fn between(pass: &Pass, leaving: &[Messages]) -> Self {
        let (mut boundaries, lanes) = (Self::flat(pass), pass.layout.lanes());
        boundaries.alpha.resize(boundaries.states, boundaries.flat[0]);
        for (leaving, lane) in
            leaving.iter().flat_map(|leaving| (0..lanes).map(move |lane| (leaving, lane)))
        {
            boundaries.alpha.extend(leaving.alpha.iter().map(|entry| entry.0[lane]));
            let beta = leaving.beta.iter().map(|entry| entry.0[lane]);
            // The recursion on logarithms has normalised β already.
            let total = if matches!(pass.recursion, Recursion::Scaled(_)) {
                beta.clone().sum()
            } else {
                1.0
            };
            boundaries.beta.extend(beta.map(|entry| entry / total));
        }
        boundaries.alpha.truncate(boundaries.beta.len());
        boundaries.beta.drain(..boundaries.states);
        boundaries
    }

    /// Whether the messages that left the segments are those that entered their neighbours. If so,
    /// all are right by induction, since the first α and the last β are.
    ///
    /// These boundaries are compared with those of `other` from its segment number `first` on.
    pub(super) fn agree_with(&self, other: &Self, first: usize) -> bool {
        let offset = first * self.states;
        let alphas = self.alpha.iter().zip(&other.alpha[offset..]).skip(self.states);
        let mut pairs = alphas.chain(self.beta.iter().zip(&other.beta[offset..]));
        pairs.all(|(a, b)| (a - b).abs() <= AGREEMENT * a.max(*b))
    }

    /// `agree_with` for the lanes of a single bundle, so that a wrong guess ends a pass early.
    pub(super) fn agree_within(&self, pass: &Pass, bundle: usize, leaving: &Messages) -> bool {
        Self::between(pass, std::slice::from_ref(leaving))
            .agree_with(self, bundle * pass.layout.lanes())
    }

    /// Guesses the messages from a window of so many `rows` at each end of each segment, starting
    /// from equally likely states.
    pub(super) fn from_windows(pass: &Pass, rows: usize) -> Self {
        let (flat, lanes) = (Self::flat(pass), pass.layout.lanes());
        let leaving = parallel::map(pass.layout.bundles.len(), |index| {
            let bundle = pass.layout.bundles[index];
            let (mut head, mut tail) = (flat.entering(index, lanes), flat.entering(index, lanes));
            pass.trellis.sequences.buffers.with(|buffers| {
                pass.forward(
                    bundle.window(bundle.steps - rows..bundle.steps),
                    &mut tail.alpha,
                    false,
                    buffers,
                );
                if pass.goes_back {
                    pass.forward(bundle.window(0..rows), &mut head.alpha, true, buffers);
                    pass.backward(bundle.window(0..rows), &mut head, &mut [], buffers, &mut |_| ());
                }
            });
            Messages { alpha: tail.alpha, beta: head.beta }
        });
        Self::between(pass, &leaving)
    }

    /// The true messages, from each segment's matrix Mᵢⱼ = p(its rows, last state j | state i before).
    /// Forwards α ← α M, and backwards β ← M β, all in logarithms.
    pub(super) fn exact(pass: &Pass) -> Self {
        let (mut boundaries, states) = (Self::flat(pass), pass.trellis.states);
        if pass.layout.lanes() == 1 {
            return boundaries;
        }
        // A window as long as the longest sequence contains the start of one. Nothing before that
        // start matters, so the guess is exact.
        if pass.layout.holds_each_sequence(pass.trellis.sequences) {
            return Self::from_windows(pass, pass.trellis.sequences.longest);
        }
        let matrices = parallel::map(pass.layout.bundles.len(), |index| {
            transfer(pass, pass.layout.bundles[index])
        })
        .concat();
        let scan = |matrices: &mut dyn Iterator<Item = &Vec<f64>>,
                    cell: fn(usize, usize, usize) -> usize| {
            let mut message = vec![-(states as f64).ln(); states];
            let mut terms = vec![0.0; states];
            let entering = matrices.map(|matrix| {
                let leaving = (0..states).map(|out| {
                    (0..states).for_each(|inner| {
                        terms[inner] = message[inner] + matrix[cell(inner, out, states)]
                    });
                    log_sum_exp(&terms)
                });
                let mut leaving: Vec<f64> = leaving.collect();
                let total = log_sum_exp(&leaving).max(f64::MIN);
                leaving.iter_mut().for_each(|log| *log -= total);
                std::mem::replace(&mut message, leaving)
                    .into_iter()
                    .map(|log| pass.recursion.encode(log))
                    .collect()
            });
            entering.collect::<Vec<Vec<f64>>>()
        };
        boundaries.alpha =
            scan(&mut matrices.iter(), |from, to, states| from * states + to).concat();
        boundaries.beta = scan(&mut matrices.iter().rev(), |to, from, states| from * states + to)
            .into_iter()
            .rev()
            .flatten()
            .collect();
        boundaries
    }
}

/// ln M for each lane, row after row and up to a constant: a forward pass from each state.
fn transfer(pass: &Pass, bundle: Bundle) -> Vec<Vec<f64>> {
    let (states, recursion) = (pass.trellis.states, pass.recursion);
    let certain = |from, state| {
        Entry([recursion.encode(if state == from { 0.0 } else { f64::NEG_INFINITY }); MAX_LANES])
    };
    let mut alphas: Vec<Vec<Entry>> =
        (0..states).map(|from| (0..states).map(|state| certain(from, state)).collect()).collect();
    let (mut scales, mut totals) = (vec![[0.0; MAX_LANES]; states], Strip::default());
    pass.trellis.sequences.buffers.with(|buffers| {
        for block in bundle.blocks() {
            let mut frame = pass.load(block, 0, buffers, &mut totals);
            for (alpha, scales) in alphas.iter_mut().zip(&mut scales) {
                totals.fill(0.0);
                recursion.forward(&mut frame, alpha, &mut totals);
                for step in totals[..block.slots()].chunks_exact(block.lanes) {
                    scales.iter_mut().zip(step).for_each(|(scale, total)| *scale += total);
                }
            }
        }
    });
    let matrix = |lane: usize| {
        let rows = alphas.iter().zip(&scales);
        rows.flat_map(|(alpha, scales)| {
            alpha.iter().map(move |entry| recursion.decode(entry.0[lane]) + scales[lane])
        })
        .collect()
    };
    (0..bundle.lanes).map(matrix).collect()
}
