//! The recursions on probabilities that are rescaled at each step, with the guard against underflow.
//!
//! ```text
//! αₜ(j) ∝ bₜ(j) Σᵢ αₜ₋₁(i) Aᵢⱼ        βₜ₋₁(i) = Σⱼ Aᵢⱼ uₜ(j),  uₜ = bₜ βₜ / cₜ
//! ```
//!
//! On its own this is silently wrong when a state underflows and later data need it. So the
//! transitions are raised to a tiny floor, which keeps every state alive, and the backward pass
//! counts how often the floor was used. If that expected count, the leak, is negligible, then so is
//! the difference from the true chain. The counts are needed anyway, so the test is free.

use estep_family::parts::add_products;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Scalar, Simd};

use super::recursion::{Entry, Frame};
use crate::{Chain, Strip};

const FLOOR: f64 = 1e-70;
/// ln 1e-160. An emission dropped below this had a posterior under 1e-160 / FLOOR², and products
/// of the others are never subnormal.
const EMISSION_CUTOFF: f64 = -368.0;
/// The largest leak that is no error.
pub(super) const NEGLIGIBLE: f64 = 1e-17;

pub(super) struct Scaled {
    states: usize,
    /// The true transitions, followed by the initial probabilities as one more row.
    exact: Vec<f64>,
    /// The floored matrix for products from the left and from the right, and the floored initial
    /// probabilities. See [`panels`].
    into: Vec<f64>,
    out_of: Vec<f64>,
    initial: Vec<f64>,
}

/// The sums that are held in registers at once.
fn panel_width(states: usize) -> usize {
    match states {
        ..=2 => 2,
        _ if states.next_multiple_of(8) - states < 4 => 8,
        _ => 4,
    }
}

/// `entry(input, output)` by panel of outputs, then input, then output within the panel.
fn panels(states: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let width = panel_width(states);
    let mut panels = Vec::with_capacity(states * (states + width));
    for first in (0..states).step_by(width) {
        for input in 0..states {
            panels.extend(
                (first..first + width)
                    .map(|output| if output < states { entry(input, output) } else { 0.0 }),
            );
        }
    }
    panels
}

impl Scaled {
    pub(super) fn new(chain: &Chain) -> Self {
        let states = chain.states();
        let exact = [chain.transitions.values(), chain.initial()].concat();
        let floored = |from: usize, to: usize| exact[from * states + to].max(FLOOR);
        let (into, out_of) =
            (panels(states, floored), panels(states, |to, from| floored(from, to)));
        Self {
            states,
            into,
            out_of,
            initial: (0..states).map(|to| floored(states, to)).collect(),
            exact,
        }
    }

    pub(super) fn can_leak(&self) -> bool {
        self.exact.iter().any(|&p| p < FLOOR)
    }

    /// The expected uses of the floor, from Gᵢⱼ = Σₜ αₜ₋₁(i) uₜ(j).
    pub(super) fn leak(&self, products: &[f64]) -> f64 {
        self.exact.iter().zip(products).map(|(p, product)| (FLOOR - p).max(0.0) * product).sum()
    }

    /// The expected transitions Aᵢⱼ Gᵢⱼ, in which structural zeros stay zero.
    pub(super) fn expected(&self, mut products: Vec<f64>) -> Vec<f64> {
        products.iter_mut().zip(&self.exact).for_each(|(product, p)| *product *= p);
        products
    }

    /// Whether each state is entered, and is left, either never or more often than `doubt`.
    pub(super) fn outweighs(&self, products: &[f64], doubt: f64) -> bool {
        let count = |from: usize, to: usize| {
            self.exact[from * self.states + to].max(FLOOR) * products[from * self.states + to]
        };
        (0..self.states).all(|state| {
            let entered: f64 = (0..=self.states).map(|from| count(from, state)).sum();
            let left: f64 = (0..self.states).map(|to| count(state, to)).sum();
            [entered, left].iter().all(|&total| total == 0.0 || total > doubt)
        })
    }

    pub(super) fn forward(&self, frame: &mut Frame, alpha: &mut [Entry], totals: &mut Strip) {
        match panel_width(self.states) {
            2 => forward::<2>(self, frame, alpha, totals),
            4 => forward::<4>(self, frame, alpha, totals),
            _ => forward::<8>(self, frame, alpha, totals),
        }
    }

    pub(super) fn backward(
        &self,
        frame: &mut Frame,
        [alpha, beta]: [&mut [Entry]; 2],
        posteriors: &mut [Strip],
        products: &mut [f64],
        live: &Strip,
    ) {
        match panel_width(self.states) {
            2 => backward::<2>(self, frame, alpha, beta, posteriors, live),
            4 => backward::<4>(self, frame, alpha, beta, posteriors, live),
            _ => backward::<8>(self, frame, alpha, beta, posteriors, live),
        }
        // Windows that only guess a message have no counts.
        if !products.is_empty() {
            let slots = frame.block.slots();
            frame
                .before
                .iter_mut()
                .chain(frame.emissions.iter_mut())
                .for_each(|strip| strip.clear_tail(slots));
            add_products(frame.before, frame.emissions, slots, products);
        }
    }
}

kernel! {
    /// bₖ = exp(ℓₖ − max ℓ)
    pub(super) fn normalise(simd, strips: &mut [Strip], slots: usize, tops: &mut Strip) {
        for v in 0..Strip::vectors::<S>(slots) {
            let mut top = Lanes::splat(simd, f64::NEG_INFINITY);
            for strip in strips.iter() {
                top = top.max(strip.load(simd, v));
            }
            tops.store(v, top);
        }
        for strip in strips {
            for v in 0..Strip::vectors::<S>(slots) {
                strip.store(v, (strip.load(simd, v) - tops.load(simd, v)).exp_above(EMISSION_CUTOFF));
            }
        }
    }
}

/// Σᵢ inputs[i] · panel[i][j] at step `t`, for each j of one panel.
#[inline(always)]
fn panel_product<S: Simd, const J: usize>(
    simd: S,
    inputs: &[Strip],
    t: usize,
    panel: &[[f64; J]],
) -> [Lanes<S>; J] {
    let mut sums = [Lanes::splat(simd, 0.0); J];
    for (input, row) in inputs.iter().zip(panel) {
        let input = input.load(simd, t);
        for j in 0..J {
            sums[j] = input.mul_add(row[j], sums[j]);
        }
    }
    sums
}

kernel! {
    fn forward<const J: usize>(simd, chain: &Scaled, frame: &mut Frame<'_>, alpha: &mut [Entry], totals: &mut Strip) {
        match frame.block.lanes {
            1 => forward_steps::<_, J>(Scalar, chain, frame, alpha),
            _ => forward_steps::<_, J>(simd, chain, frame, alpha),
        }
        for v in 0..Strip::vectors::<S>(frame.block.slots()) {
            totals.store(v, totals.load(simd, v) - frame.scales.load(simd, v).ln_normal());
        }
    }
}

#[inline(always)]
fn forward_steps<S: Simd, const J: usize>(
    simd: S,
    chain: &Scaled,
    frame: &mut Frame,
    alpha: &mut [Entry],
) {
    let states = chain.states;
    let (before, starts) = frame.before.split_at_mut(states);
    let (alpha, emissions, initial) =
        (&mut alpha[..states], &frame.emissions[..states], &chain.initial[..states]);
    let mut scale = Lanes::splat(simd, 1.0);
    for t in 0..Strip::vectors::<S>(frame.block.slots()) {
        for (before, alpha) in before.iter_mut().zip(alpha.iter()) {
            before.store(t, alpha.load(simd) * scale);
        }
        let continues = starts[0].load(simd, t).less_than(0.5);
        let mut sum = Lanes::splat(simd, 0.0);
        for first in (0..states).step_by(J) {
            let predicted =
                panel_product::<S, J>(simd, before, t, chain.into[first * states..].as_chunks().0);
            for j in 0..J {
                if first + j < states {
                    let joint = continues.select(predicted[j], initial[first + j])
                        * emissions[first + j].load(simd, t);
                    alpha[first + j].store(joint);
                    sum += joint;
                }
            }
        }
        scale = Lanes::splat(simd, 1.0) / sum;
        frame.scales.store(t, scale);
    }
    for alpha in alpha {
        alpha.store(alpha.load(simd) * scale);
    }
}

kernel! {
    fn backward<const J: usize>(simd, chain: &Scaled, frame: &mut Frame<'_>, alpha: &mut [Entry], beta: &mut [Entry], posteriors: &mut [Strip], live: &Strip) {
        match frame.block.lanes {
            1 => backward_steps::<_, J>(Scalar, chain, frame, alpha, beta, posteriors, live),
            _ => backward_steps::<_, J>(simd, chain, frame, alpha, beta, posteriors, live),
        }
    }
}

/// Leaves u in place of the emissions, and α zeroed where no transition follows it.
#[inline(always)]
fn backward_steps<S: Simd, const J: usize>(
    simd: S,
    chain: &Scaled,
    frame: &mut Frame,
    alpha: &mut [Entry],
    beta: &mut [Entry],
    posteriors: &mut [Strip],
    live: &Strip,
) {
    let states = chain.states;
    let (before, starts) = frame.before.split_at_mut(states);
    let (alpha, beta) = (&mut alpha[..states], &mut beta[..states]);
    let (emissions, posteriors) = (&mut frame.emissions[..states], &mut posteriors[..states]);

    // Σ αβ = 1 at one row makes it so at all before.
    let mut overlap = Lanes::splat(simd, 0.0);
    for k in 0..states {
        overlap = alpha[k].load(simd).mul_add(beta[k].load(simd), overlap);
    }
    // What needs no β goes first, a strip at a time, which lets the CPU fetch the frame ahead.
    let steps = Strip::vectors::<S>(frame.block.slots());
    for k in 0..states {
        beta[k].store(beta[k].load(simd) / overlap);
        let (before, emissions, posteriors) =
            (&mut before[k], &mut emissions[k], &mut posteriors[k]);
        let mut now = alpha[k].load(simd);
        for t in (0..steps).rev() {
            let live = live.load(simd, t);
            posteriors.store(t, now * live);
            emissions.store(t, emissions.load(simd, t) * (frame.scales.load(simd, t) * live));
            now = before.load(simd, t);
            before.store(t, starts[0].load(simd, t).less_than(0.5).select(now, 0.0));
        }
        alpha[k].store(now);
    }
    for t in (0..steps).rev() {
        let continues = starts[0].load(simd, t).less_than(0.5);
        for k in 0..states {
            let beta = beta[k].load(simd);
            posteriors[k].store(t, posteriors[k].load(simd, t) * beta);
            emissions[k].store(t, emissions[k].load(simd, t) * beta);
        }
        for first in (0..states).step_by(J) {
            let sums = panel_product::<S, J>(
                simd,
                emissions,
                t,
                chain.out_of[first * states..].as_chunks().0,
            );
            for j in 0..J {
                if first + j < states {
                    beta[first + j].store(continues.select(sums[j], 1.0));
                }
            }
        }
    }
}
