//! The recursions on probabilities that are rescaled at each step, with the guard against underflow.
//!
//! ```text
//! αₜ(j) ∝ bₜ(j) Σᵢ αₜ₋₁(i) Aᵢⱼ        βₜ₋₁(i) = Σⱼ Aᵢⱼ uₜ(j),  uₜ = bₜ βₜ / cₜ
//! ```
//!
//! Here A is the transition matrix, bₜ(j) the emission density of row t in state j, and cₜ the sum that
//! normalises αₜ. These recursions alone are silently wrong when the α of a state underflows and later data
//! need that state. So a tiny floor is added to every transition probability, which keeps every α positive,
//! and the backward pass finds the expected number of transitions that are due to the floor. If that count
//! is negligible, then so is the difference from the true chain. The E-step needs the counts anyway, so the
//! test is free.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Scalar, Simd, prefetch};
use estep_logspace::strip::{BLOCK, Softmax, Strip};

use super::bands::Bands;
use super::frame::{Entry, Frame};
use super::slabs::Slabs;
use super::varying;
use crate::chain::Chain;
use crate::posterior::Goal;

/// What is added to every transition.
const FLOOR: f64 = 1e-70;
/// Adding the floor changes no digit of a probability above this.
const UNAFFECTED: f64 = 1e17 * FLOOR;
/// ln 1e-160. An emission dropped below this had a posterior under 1e-160 / FLOOR², and products
/// of the others are never subnormal.
const EMISSION_CUTOFF: f64 = -368.0;
/// The most expected uses of the floor that count as none.
pub(super) const NEGLIGIBLE: f64 = 1e-17;
/// The steps whose normalisers share one logarithm. Each is at least `FLOOR`, so their product is in range.
const STEPS_PER_LOG: usize = 4;
/// How many steps ahead the strips of a frame are prefetched.
const AHEAD: usize = 4;

pub(super) struct Scaled {
    states: usize,
    /// The true transitions, followed by the initial probabilities as one more row, and by a row
    /// of zeros for the transitions that the `bands` leave out. Transitions that vary have 1 here,
    /// since their counts are multiplied by them row by row.
    exact: Vec<f64>,
    /// The initial probabilities, with any floor.
    initial: Vec<f64>,
    bands: Bands,
    /// Whether some probability may be small enough for the floor to change it.
    pub(super) may_use_floor: bool,
    /// The transition matrix, laid out for the forward product α A (`into`) and the backward product A u
    /// (`out_of`).
    into: Slabs,
    out_of: Slabs,
}

impl Scaled {
    pub(super) fn new(chain: Chain<'_>, goal: Goal) -> Self {
        let states = chain.states();
        let matrix = chain.transitions.constant();
        let mut exact = matrix.map_or_else(|| vec![1.0; states * states], <[f64]>::to_vec);
        exact.extend(chain.initial);
        exact.resize((states + 2) * states, 0.0);
        // A filter has no backward pass to count the uses of a floor on the first state.
        let floor = if goal == Goal::Filter { 0.0 } else { FLOOR };
        let initial = chain.initial.iter().map(|p| p + floor).collect();
        let visible = |from: usize, to: usize| {
            Some(exact[from * states + to]).filter(|&p| p > f64::EPSILON * FLOOR)
        };
        let width = match states {
            ..=2 => 2,
            _ if matrix.is_some() && states.next_multiple_of(8) - states < 4 => 8,
            _ => 4,
        };
        let (into, out_of) = (
            Slabs::new(states, width, visible),
            Slabs::new(states, width, |to, from| visible(from, to)),
        );
        let may_use_floor =
            matrix.is_none() || exact[..(states + 1) * states].iter().any(|&p| p < UNAFFECTED);
        Self {
            states,
            initial,
            may_use_floor,
            bands: Bands::new(states, &exact),
            into,
            out_of,
            exact,
        }
    }

    /// Whether the floor changed no digit of a block's `alphas`: no row was nearly impossible, and each
    /// predicted probability α c / b was far above it. Unlike the count of its uses, this test
    /// needs no later rows.
    pub(super) fn is_unaffected(&self, frame: &Frame, alphas: &[Strip]) -> bool {
        let (scales, starts) = (&frame.scales[..frame.block.slots()], &frame.before[self.states]);
        let is_clear = |(alpha, emissions): (&Strip, &Strip)| {
            scales.iter().zip(0..BLOCK).fold(true, |clear, (scale, t)| {
                let least = UNAFFECTED * scale;
                clear & (least <= 1.0) & (alpha[t] >= least * emissions[t] * (1.0 - starts[t]))
            })
        };
        // With no entry near the floor, this fails only if a row is impossible, as the objective shows.
        !self.may_use_floor || alphas.iter().zip(frame.emissions.iter()).all(is_clear)
    }

    /// The expected uses of the floor, from Gᵢⱼ = Σₜ αₜ₋₁(i) uₜ(j).
    pub(super) fn floor_uses(&self, products: &[f64]) -> f64 {
        let affected = self.exact.iter().zip(products).filter(|(p, _)| **p < UNAFFECTED);
        affected.map(|(_, product)| FLOOR * product).sum()
    }

    /// Turns G into the expected transitions Aᵢⱼ Gᵢⱼ, in which structural zeros stay zero.
    pub(super) fn to_expected_counts(&self, products: &mut [f64]) {
        products.iter_mut().zip(&self.exact).for_each(|(product, p)| *product *= p);
    }

    /// Whether the expected numbers of transitions into and out of each state, floor included, are each
    /// either exactly 0 or above `least`.
    pub(super) fn has_no_count_below(&self, products: &[f64], least: f64) -> bool {
        let count = |from: usize, to: usize| {
            (self.exact[from * self.states + to] + FLOOR) * products[from * self.states + to]
        };
        (0..self.states).all(|state| {
            let entered: f64 = (0..self.states + 2).map(|from| count(from, state)).sum();
            let left: f64 = (0..self.states).map(|to| count(state, to)).sum();
            [entered, left].iter().all(|&total| total == 0.0 || total > least)
        })
    }

    pub(super) fn forward(&self, frame: &mut Frame, alpha: &mut [Entry], totals: &mut Strip) {
        let forward = match (self.into.width, frame.transitions.is_empty()) {
            (2, true) => forward::<2, false>,
            (4, true) => forward::<4, false>,
            (_, true) => forward::<8, false>,
            (2, false) => forward::<2, true>,
            (_, false) => forward::<4, true>,
        };
        forward(self, frame, alpha, totals);
    }

    pub(super) fn backward(
        &self,
        frame: &mut Frame,
        [alpha, beta]: [&mut [Entry]; 2],
        posteriors: &mut [Strip],
        products: &mut [f64],
        is_real: &Strip,
    ) {
        let backward = match (self.into.width, frame.transitions.is_empty()) {
            (2, true) => backward::<2, false>,
            (4, true) => backward::<4, false>,
            (_, true) => backward::<8, false>,
            (2, false) => backward::<2, true>,
            (_, false) => backward::<4, true>,
        };
        backward(self, frame, alpha, beta, posteriors, is_real);
        // There are no counts if only β is wanted.
        if !products.is_empty() {
            let slots = frame.block.slots();
            frame
                .before
                .iter_mut()
                .chain(frame.emissions.iter_mut())
                .for_each(|strip| strip.clear_tail(slots));
            if frame.transitions.is_empty() {
                self.bands.add(frame.before, frame.emissions, slots, products);
            }
        }
    }
}

/// Turns the log-densities ℓₖ of each row into bₖ = exp(ℓₖ − max ℓ), and sets `tops` to max ℓ.
pub(super) fn normalise(strips: &mut [Strip], slots: usize, tops: &mut Strip) {
    Softmax::above(EMISSION_CUTOFF).terms(strips, slots, tops);
}

kernel! {
    /// J is the width of a slab, and `VARIES` says whether the frame has transitions.
    fn forward<const J: usize, const VARIES: bool>(simd, chain: &Scaled, frame: &mut Frame<'_>, alpha: &mut [Entry], totals: &mut Strip) {
        match frame.block.lanes {
            1 => forward_steps::<_, J, VARIES>(Scalar, chain, frame, alpha, totals),
            _ => forward_steps::<_, J, VARIES>(simd, chain, frame, alpha, totals),
        }
    }
}

/// Prefetches vector `t` of a strip, which may lie outside it. The frames of a bundle outgrow the
/// nearer caches, and a step touches too many strips for the CPU to foresee.
#[inline(always)]
fn fetch<S: Simd>(strip: &Strip, t: usize) {
    if !S::IS_SCALAR {
        prefetch(&strip[..], t.wrapping_mul(S::F64_LANES));
    }
}

/// The forward recursion over one block. At step t, `before` gets the normalised αₜ₋₁, `predicted` is Σᵢ
/// αₜ₋₁(i) Aᵢⱼ plus the floor, `joint` is that times bₜ(j), and `scale` is 1 / cₜ. Where a sequence starts,
/// the initial probabilities replace `predicted`. The product with A is taken before α is normalised, so
/// that it need not wait for the division. `totals` gains Σ ln cₜ at the first of every few steps.
#[inline(always)]
fn forward_steps<S: Simd, const J: usize, const VARIES: bool>(
    simd: S,
    chain: &Scaled,
    frame: &mut Frame,
    alpha: &mut [Entry],
    totals: &mut Strip,
) {
    let states = chain.states;
    let (before, starts) = frame.before.split_at_mut(states);
    let (alpha, emissions, initial) =
        (&mut alpha[..states], &frame.emissions[..states], &chain.initial[..states]);
    let (one, steps) = (Lanes::splat(simd, 1.0), Strip::vectors::<S>(frame.block.slots()));
    let (mut scale, mut normalisers) = (one, one);
    for t in 0..steps {
        for (before, alpha) in before.iter_mut().zip(alpha.iter()) {
            before.store(t, alpha.load(simd));
        }
        let continues = starts[0].load(simd, t).less_than(0.5);
        let mut sum = Lanes::splat(simd, 0.0);
        for (first, slab) in (0..states).step_by(J).zip(chain.into.iter()) {
            let products: [_; J] = match VARIES {
                true => varying::product(simd, (frame.transitions, [states, 1]), first, before, t),
                false => slab.product(simd, before, t),
            };
            for j in 0..J {
                if first + j < states {
                    let predicted = products[j].mul_add(scale, FLOOR);
                    let joint = continues.select(predicted, initial[first + j])
                        * emissions[first + j].load(simd, t);
                    alpha[first + j].store(joint);
                    sum += joint;
                    fetch::<S>(&before[first + j], t + AHEAD);
                    // The next block's densities will be written to the next frame.
                    fetch::<S>(
                        &emissions[first + j],
                        t + Frame::strips(states) * BLOCK / S::F64_LANES,
                    );
                }
            }
        }
        for before in before.iter_mut() {
            before.store(t, before.load(simd, t) * scale);
        }
        (scale, normalisers) = (one / sum, normalisers * sum);
        frame.scales.store(t, scale);
        if (t + 1).is_multiple_of(STEPS_PER_LOG) || t + 1 == steps {
            let first = t - t % STEPS_PER_LOG;
            totals.store(first, totals.load(simd, first) + normalisers.ln_normal());
            normalisers = one;
        }
    }
    for alpha in alpha {
        alpha.store(alpha.load(simd) * scale);
    }
}

kernel! {
    /// Leaves u in place of the emissions, and α zeroed where no transition follows it.
    fn backward<const J: usize, const VARIES: bool>(simd, chain: &Scaled, frame: &mut Frame<'_>, alpha: &mut [Entry], beta: &mut [Entry], posteriors: &mut [Strip], is_real: &Strip) {
        // If Σ αβ = 1 at the last row, the recursion keeps it so at every earlier one.
        let mut overlap = Lanes::splat(simd, 0.0);
        for (alpha, beta) in alpha.iter().zip(beta.iter()) {
            overlap = alpha.load(simd).mul_add(beta.load(simd), overlap);
        }
        for beta in beta.iter_mut() {
            beta.store(beta.load(simd) / overlap);
        }
        match frame.block.lanes {
            1 => backward_steps::<_, J, VARIES>(Scalar, chain, frame, [alpha, beta], posteriors, is_real),
            _ => backward_steps::<_, J, VARIES>(simd, chain, frame, [alpha, beta], posteriors, is_real),
        }
        let (before, starts) = frame.before.split_at_mut(chain.states);
        for v in 0..Strip::vectors::<S>(frame.block.slots()) {
            let starts = Lanes::splat(simd, 0.5).less_than(starts[0].load(simd, v));
            if starts.any() {
                for before in before.iter_mut() {
                    before.store(v, starts.select(0.0, before.load(simd, v)));
                }
            }
        }
    }
}

/// Works out β step by step, and from it the posteriors α β and u = b β / c.
#[inline(always)]
fn backward_steps<S: Simd, const J: usize, const VARIES: bool>(
    simd: S,
    chain: &Scaled,
    frame: &mut Frame,
    [alpha, beta]: [&mut [Entry]; 2],
    posteriors: &mut [Strip],
    is_real: &Strip,
) {
    let states = chain.states;
    let (alpha, beta) = (&mut alpha[..states], &mut beta[..states]);
    let (before, starts) = frame.before.split_at(states);
    let (emissions, posteriors) = (&mut frame.emissions[..states], &mut posteriors[..states]);
    let last = Strip::vectors::<S>(frame.block.slots()) - 1;
    let mut total = Lanes::splat(simd, 0.0);
    for k in 0..states {
        let beta = beta[k].load(simd) * is_real.load(simd, last);
        let u = emissions[k].load(simd, last) * frame.scales.load(simd, last) * beta;
        posteriors[k].store(last, alpha[k].load(simd) * beta);
        emissions[k].store(last, u);
        total += u;
        alpha[k].store(before[k].load(simd, 0));
    }
    for t in (0..last + 1).rev() {
        let (continues, floor) = (starts[0].load(simd, t).less_than(0.5), total * FLOOR);
        let (is_real, scale) =
            (is_real.load(simd, t.max(1) - 1), frame.scales.load(simd, t.max(1) - 1));
        total = Lanes::splat(simd, 0.0);
        // Each β is put to use at once, so that its loads and stores overlap the next slab's sums.
        for (first, slab) in (0..states).step_by(J).zip(chain.out_of.iter()) {
            let sums: [_; J] = match VARIES {
                true => {
                    varying::product(simd, (frame.transitions, [1, states]), first, emissions, t)
                }
                false => slab.product(simd, emissions, t),
            };
            for j in 0..J {
                let (k, earlier) = (first + j, continues.select(sums[j] + floor, 1.0));
                if k < states && t == 0 {
                    beta[k].store(earlier);
                } else if k < states {
                    let u = emissions[k].load(simd, t - 1) * (scale * is_real) * earlier;
                    posteriors[k].store(t - 1, before[k].load(simd, t) * is_real * earlier);
                    emissions[k].store(t - 1, u);
                    total += u;
                    for strip in [&emissions[k], &before[k], &posteriors[k]] {
                        fetch::<S>(strip, t.wrapping_sub(AHEAD));
                    }
                }
            }
        }
    }
}
