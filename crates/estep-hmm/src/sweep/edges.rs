//! One step of each recursion on logarithms, with the states across the lanes. A step costs an
//! exponential per nonzero transition, wherever in the matrix those are.
//!
//! Rows of states are padded to whole vectors.

use std::ops::Range;

use estep_logspace::kernel;
use estep_logspace::simd::{self, Lanes, MAX_LANES, Simd};

use super::frame::Entry;
use super::logs::{CUTOFF, INVISIBLE};
use crate::Chain;

/// A transition into the state of each lane.
struct Edge {
    from: [u16; MAX_LANES],
    /// ln A / T, or −∞ in the lanes whose states have fewer transitions.
    logs: Entry,
}

pub(super) struct Edges {
    states: usize,
    lanes: usize,
    sharpness: f64,
    /// ln p(s₁) / T
    initial: Vec<f64>,
    edges: Vec<Edge>,
    /// The edges into each vector of states. There is at least one.
    into: Vec<Range<usize>>,
}

/// A term for each edge, and the expected uses of each.
pub(super) struct Tally {
    terms: Vec<Entry>,
    uses: Vec<Entry>,
}

impl Edges {
    pub(super) fn new(chain: &Chain, temperature: f64) -> Self {
        let (states, lanes) = (chain.states(), simd::lanes());
        let (mut edges, mut into) = (Vec::new(), Vec::new());
        let none = || Edge { from: [0; _], logs: Entry([f64::NEG_INFINITY; _]) };
        for first in (0..states).step_by(lanes) {
            let (start, mut next) = (edges.len(), [edges.len(); MAX_LANES]);
            edges.push(none());
            for (from, row) in chain.transitions.logs().chunks(states).enumerate() {
                let logs = row[first..].iter().take(lanes).enumerate();
                for (lane, log) in logs.filter(|(_, log)| log.is_finite()) {
                    edges.resize_with(edges.len().max(next[lane] + 1), none);
                    edges[next[lane]].from[lane] = from as u16;
                    edges[next[lane]].logs.0[lane] = log / temperature;
                    next[lane] += 1;
                }
            }
            into.push(start..edges.len());
        }
        let mut initial: Vec<f64> = chain.initial.logs().iter().map(|l| l / temperature).collect();
        initial.resize(into.len() * lanes, f64::NEG_INFINITY);
        Self { states, lanes, sharpness: temperature.recip(), initial, edges, into }
    }

    pub(super) fn tally(&self) -> Tally {
        let zeros = vec![Entry([0.0; _]); self.edges.len()];
        Tally { terms: zeros.clone(), uses: zeros }
    }

    /// Adds the expected transitions to the K × K `counts`.
    pub(super) fn count(&self, tally: &Tally, counts: &mut [f64]) {
        for to in 0..self.states {
            let (v, lane) = (to / self.lanes, to % self.lanes);
            for e in self.into[v].clone() {
                let from = usize::from(self.edges[e].from[lane]);
                counts[from * self.states + to] += tally.uses[e].0[lane];
            }
        }
    }
}

impl Edge {
    /// ln αᵢ Aᵢⱼ
    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, alpha: &[f64]) -> Lanes<S> {
        let mut sources = [0.0; MAX_LANES];
        for lane in 0..S::F64_LANES {
            sources[lane] = alpha[usize::from(self.from[lane])];
        }
        Lanes::load(simd, &sources, 0) + self.logs.load(simd)
    }
}

/// Sets `out` to ln Σᵢ αᵢ Aᵢⱼ, as the largest term plus ln(1 + Σ exp(each other − largest)).
///
/// Each stage is a loop of its own. In one loop, a CPU would wait for one vector after another.
#[inline(always)]
fn predict<S: Simd>(simd: S, chain: &Edges, alpha: &[f64], others: &mut [Entry], out: &mut [f64]) {
    for (v, edges) in chain.into.iter().enumerate() {
        let mut top = chain.edges[edges.start].term(simd, alpha);
        for e in edges.start + 1..edges.end {
            let term = chain.edges[e].term(simd, alpha);
            others[e].store(term.less_than(top).select(term, top));
            top = top.max(term);
        }
        top.store(out, v);
    }
    for (v, edges) in chain.into.iter().enumerate() {
        let (top, mut sum) = (Lanes::load(simd, out, v).max(f64::MIN), Lanes::splat(simd, 1.0));
        for other in &others[edges.start + 1..edges.end] {
            sum += (other.load(simd) - top).exp_above(INVISIBLE);
        }
        others[edges.start].store(sum);
    }
    for (v, edges) in chain.into.iter().enumerate() {
        (Lanes::load(simd, out, v) + others[edges.start].load(simd).ln_normal()).store(out, v);
    }
}

kernel! {
    /// Sets `alpha` to ln αₜ, from that of the row `before` unless a sequence starts. Takes out its
    /// maximum and returns that, which is −∞ for an impossible row.
    pub(super) fn forward(simd, chain: &Edges, before: Option<&[f64]>, log_densities: &[f64], alpha: &mut [f64], tally: &mut Tally) -> f64 {
        let never = Lanes::splat(simd, f64::NEG_INFINITY);
        let (mut densest, mut top) = (never, never);
        match before {
            Some(before) => predict(simd, chain, before, &mut tally.terms, alpha),
            None => alpha[..chain.initial.len()].copy_from_slice(&chain.initial),
        }
        for v in 0..chain.into.len() {
            let predicted = Lanes::load(simd, alpha, v);
            densest = densest.max(never.less_than(predicted).select(Lanes::load(simd, log_densities, v), never));
        }
        // Differences of densities come first, or a huge one would swamp the past.
        let densest = densest.largest().max(f64::MIN);
        for v in 0..chain.into.len() {
            let (predicted, density) = (Lanes::load(simd, alpha, v), Lanes::load(simd, log_densities, v));
            let joint = never.less_than(predicted).select((density - densest).mul_add(chain.sharpness, predicted), never);
            joint.store(alpha, v);
            top = top.max(joint);
        }
        let top = top.largest();
        for v in 0..chain.into.len() {
            (Lanes::load(simd, alpha, v) - top).store(alpha, v);
        }
        densest * chain.sharpness + top
    }
}

kernel! {
    /// Sets `earlier` to γₜ₋₁(i) = Σⱼ ξᵢⱼ, where ξᵢⱼ = γₜ(j) αₜ₋₁(i) Aᵢⱼ / Σₖ αₜ₋₁(k) Aₖⱼ, and tallies ξ.
    ///
    /// These are plain probabilities. One that underflows is gone for good, and rightly, since
    /// γ has seen all the data. So the states that they rule out cost nothing.
    pub(super) fn backward(simd, chain: &Edges, before: &[f64], gamma: &[f64], earlier: &mut [f64], tally: &mut Tally) {
        earlier.fill(0.0);
        let least = Lanes::splat(simd, CUTOFF.exp());
        for (v, edges) in chain.into.iter().enumerate() {
            let gamma = Lanes::load(simd, gamma, v);
            if !least.less_than(gamma).any() {
                continue;
            }
            let (terms, uses) = (&mut tally.terms[edges.clone()], &mut tally.uses[edges.clone()]);
            let (edges, mut top, mut sum) = (&chain.edges[edges.clone()], Lanes::splat(simd, f64::MIN), Lanes::splat(simd, 0.0));
            for (term, edge) in terms.iter_mut().zip(edges) {
                term.store(edge.term(simd, before));
                top = top.max(term.load(simd));
            }
            for term in terms.iter_mut() {
                term.store((term.load(simd) - top).exp_above(CUTOFF));
                sum += term.load(simd);
            }
            let weight = least.less_than(gamma).select(gamma, 0.0) / sum.max(1.0);
            for ((term, uses), edge) in terms.iter_mut().zip(uses).zip(edges) {
                term.store(term.load(simd) * weight);
                uses.store(uses.load(simd) + term.load(simd));
                for lane in 0..S::F64_LANES {
                    earlier[usize::from(edge.from[lane])] += term.0[lane];
                }
            }
        }
    }
}
