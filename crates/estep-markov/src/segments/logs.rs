//! The recursions on logarithms, normalised at each step so that they do not drift. They cost an
//! exponential per nonzero transition, and serve any temperature.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::Strip;

use super::frame::{Entry, Frame};
use crate::softmax::{CUTOFF, INVISIBLE};

pub(super) struct Logs {
    pub(super) temperature: f64,
    /// ln p(s₁) / T
    initial: Vec<f64>,
    /// For each state, the states that it can follow or precede, with ln A / T.
    into: Vec<Vec<(usize, f64)>>,
    out_of: Vec<Vec<(usize, f64)>>,
}

impl Logs {
    pub(super) fn new(initial: &[f64], matrix: &[f64], temperature: f64) -> Self {
        let states = initial.len();
        let log = |from: usize, to: usize| matrix[from * states + to].ln() / temperature;
        let edges = |log: &dyn Fn(usize, usize) -> f64| {
            let of = |state| {
                (0..states)
                    .map(|other| (other, log(state, other)))
                    .filter(|edge| edge.1.is_finite())
                    .collect()
            };
            (0..states).map(of).collect()
        };
        let initial = initial.iter().map(|p| p.ln() / temperature).collect();
        Self { temperature, initial, into: edges(&|to, from| log(from, to)), out_of: edges(&log) }
    }

    pub(super) fn normalise(&self, frame: &mut Frame, totals: &mut Strip) {
        normalise(frame.emissions, frame.block.slots(), self.temperature.recip(), totals);
    }

    pub(super) fn forward(&self, frame: &mut Frame, alpha: &mut [Entry], totals: &mut Strip) {
        forward(self, frame, alpha, totals);
    }

    pub(super) fn backward(
        &self,
        frame: &mut Frame,
        [alpha, beta]: [&mut [Entry]; 2],
        posteriors: &mut [Strip],
        counts: &mut [f64],
        is_real: &Strip,
    ) {
        let states = self.initial.len();
        let edges = self
            .out_of
            .iter()
            .enumerate()
            .flat_map(|(from, edges)| edges.iter().map(move |edge| from * states + edge.0));
        let cells: Vec<usize> = edges.chain(states * states..states * (states + 1)).collect();
        let mut sums = vec![Entry([0.0; _]); cells.len() + states];
        backward(self, frame, alpha, beta, posteriors, &mut sums, is_real);
        // There are no counts if only β is wanted.
        for (&cell, sum) in cells.iter().zip(sums).take(counts.len()) {
            counts[cell] += sum.0.iter().sum::<f64>();
        }
    }
}

kernel! {
    /// ℓₖ ← (ℓₖ − max ℓ) / T, for the log-densities ℓ of each row. `sharpness` is 1 / T, the inverse
    /// temperature, and `tops` gets max ℓ / T.
    fn normalise(simd, strips: &mut [Strip], slots: usize, sharpness: f64, tops: &mut Strip) {
        for v in 0..Strip::vectors::<S>(slots) {
            let mut top = Lanes::splat(simd, f64::MIN);
            for strip in strips.iter() {
                top = top.max(strip.load(simd, v));
            }
            tops.store(v, top * sharpness);
            for strip in strips.iter_mut() {
                strip.store(v, (strip.load(simd, v) - top) * sharpness);
            }
        }
    }
}

/// Returns ln Σᵢ exp(term(i)) over `count` terms, and Σᵢ exp(term(i) − max), which is at least 1. `keep` is
/// called with i and exp(term(i) − max), which is taken as 0 if the exponent is below `cutoff`.
#[inline(always)]
fn log_sum_exp<S: Simd>(
    simd: S,
    (count, cutoff): (usize, f64),
    term: impl Fn(usize) -> Lanes<S>,
    mut keep: impl FnMut(usize, Lanes<S>),
) -> (Lanes<S>, Lanes<S>) {
    if count == 1 {
        let one = Lanes::splat(simd, 1.0);
        keep(0, one);
        return (term(0), one);
    }
    // Left-to-right chains have two terms, of which one is often negligible in every lane.
    if count == 2 {
        let (first, second) = (term(0), term(1));
        let (rises, top) = (first.less_than(second), first.max(second));
        let gap = rises.select(first, second) - top.max(f64::MIN);
        let matters = Lanes::splat(simd, cutoff).less_than(gap).any();
        let share = if matters { gap.exp_above(cutoff) } else { Lanes::splat(simd, 0.0) };
        keep(0, rises.select(share, 1.0));
        keep(1, rises.select(1.0, share));
        return (if matters { top + (share + 1.0).ln_normal() } else { top }, share + 1.0);
    }
    let mut top = Lanes::splat(simd, f64::NEG_INFINITY);
    for i in 0..count {
        top = top.max(term(i));
    }
    let mut sum = Lanes::splat(simd, 0.0);
    for i in 0..count {
        let share = (term(i) - top.max(f64::MIN)).exp_above(cutoff);
        keep(i, share);
        sum += share;
    }
    let sum = sum.max(1.0);
    (top + sum.ln_normal(), sum)
}

kernel! {
    /// ln αₜ(j) = ln bₜ(j) + ln Σᵢ exp(ln αₜ₋₁(i) + ln Aᵢⱼ) − ln cₜ
    fn forward(simd, chain: &Logs, frame: &mut Frame<'_>, alpha: &mut [Entry], totals: &mut Strip) {
        let (before, starts) = frame.before.split_at_mut(alpha.len());
        let steps = Strip::vectors::<S>(frame.block.slots());
        for t in 0..steps {
            for (before, alpha) in before.iter_mut().zip(alpha.iter()) {
                before.store(t, alpha.load(simd));
            }
            let continues = starts[0].load(simd, t).less_than(0.5);
            for (to, edges) in chain.into.iter().enumerate() {
                let (predicted, _) = log_sum_exp(
                    simd,
                    (edges.len(), INVISIBLE),
                    #[inline(always)]
                    |e| before[edges[e].0].load(simd, t) + edges[e].1,
                    |_, _| (),
                );
                alpha[to].store(
                    continues.select(predicted, chain.initial[to]) + frame.emissions[to].load(simd, t),
                );
            }
            // Any normaliser keeps α in range. Only where a sequence may end must α sum to 1.
            let total = if t + 1 == steps || starts[0].load(simd, t + 1).sum() > 0.0 {
                log_sum_exp(
                    simd,
                    (alpha.len(), INVISIBLE),
                    #[inline(always)]
                    |k| alpha[k].load(simd),
                    |_, _| (),
                )
                .0
            } else {
                let mut top = alpha[0].load(simd);
                for alpha in &alpha[1..] {
                    top = top.max(alpha.load(simd));
                }
                top
            };
            totals.store(t, totals.load(simd, t) + total);
            for alpha in alpha.iter_mut() {
                alpha.store(alpha.load(simd) - total.max(f64::MIN));
            }
        }
    }
}

kernel! {
    /// ln βₜ₋₁(i) = ln Σⱼ exp(ln Aᵢⱼ + ln bₜ(j) + ln βₜ(j)). The terms of that sum, times the
    /// posterior of i, are the expected transitions.
    ///
    /// `sums` has an entry per transition, then one per first state, then K of scratch.
    fn backward(simd, chain: &Logs, frame: &mut Frame<'_>, alpha: &mut [Entry], beta: &mut [Entry], posteriors: &mut [Strip], sums: &mut [Entry], is_real: &Strip) {
        let states = alpha.len();
        let (before, starts) = frame.before.split_at_mut(states);
        let (transitions, rest) = sums.split_at_mut(sums.len() - 2 * states);
        let (firsts, gamma) = rest.split_at_mut(states);
        let mut shares = transitions.to_vec();
        let mut share_sums = firsts.to_vec();

        posterior(simd, alpha, beta, gamma);
        for t in (0..Strip::vectors::<S>(frame.block.slots())).rev() {
            let start = starts[0].load(simd, t);
            for k in 0..states {
                let gamma = gamma[k].load(simd) * is_real.load(simd, t);
                posteriors[k].store(t, gamma);
                firsts[k].store(gamma.mul_add(start, firsts[k].load(simd)));
                frame.emissions[k].store(t, frame.emissions[k].load(simd, t) + beta[k].load(simd));
                alpha[k].store(before[k].load(simd, t));
            }
            let mut edge = 0;
            for (from, edges) in chain.out_of.iter().enumerate() {
                let (log, sum) = log_sum_exp(
                    simd,
                    (edges.len(), CUTOFF),
                    #[inline(always)]
                    |e| frame.emissions[edges[e].0].load(simd, t) + edges[e].1,
                    #[inline(always)]
                    |e, share| shares[edge + e].store(share),
                );
                beta[from].store(start.less_than(0.5).select(log, 0.0));
                share_sums[from].store(sum);
                edge += edges.len();
            }
            posterior(simd, alpha, beta, gamma);
            let mut edge = 0;
            for (from, edges) in chain.out_of.iter().enumerate() {
                let weight = start
                    .less_than(0.5)
                    .select(gamma[from].load(simd) / share_sums[from].load(simd), 0.0);
                for e in edge..edge + edges.len() {
                    transitions[e]
                        .store(shares[e].load(simd).mul_add(weight, transitions[e].load(simd)));
                }
                edge += edges.len();
            }
        }
    }
}

/// Sets γ ∝ αβ, and rescales β so that Σ αβ = 1.
#[inline(always)]
fn posterior<S: Simd>(simd: S, alpha: &[Entry], beta: &mut [Entry], gamma: &mut [Entry]) {
    let (total, sum) = log_sum_exp(
        simd,
        (alpha.len(), CUTOFF),
        #[inline(always)]
        |k| alpha[k].load(simd) + beta[k].load(simd),
        #[inline(always)]
        |k, share| gamma[k].store(share),
    );
    let scale = Lanes::splat(simd, 1.0) / sum;
    for (beta, gamma) in beta.iter_mut().zip(gamma) {
        beta.store(beta.load(simd) - total.max(f64::MIN));
        gamma.store(gamma.load(simd) * scale);
    }
}
