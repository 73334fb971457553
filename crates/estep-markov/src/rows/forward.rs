//! One step of the forward recursion in logarithms: ln αₜ(j) = ln bₜ(j) + ln Σᵢ αₜ₋₁(i) Aᵢⱼ.
//!
//! The largest entry of ln α is kept at 0, so that it neither drifts nor loses digits.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};

use super::edges::Edges;
use crate::softmax::{CUTOFF, INVISIBLE};

/// A sum of probabilities above this has lost no digit to the terms below e^[`CUTOFF`], 10⁻¹⁵².
const RELIABLE: f64 = 1e-130;

kernel! {
    /// Sets `log_alpha` from that of the row `before`, which is `None` where a sequence starts.
    /// Returns what was subtracted from every entry, or −∞ if the row is impossible.
    ///
    /// `scratch` has the [`Edges::size`].
    pub(super) fn step(simd, edges: &Edges, before: Option<&[f64]>, log_densities: &[f64], log_alpha: &mut [f64], scratch: &mut [f64]) -> f64 {
        match before {
            None => log_alpha[..edges.initial.len()].copy_from_slice(&edges.initial),
            Some(before) => {
                if !(edges.is_dense() && predict_by_products(simd, edges, before, scratch, log_alpha)) {
                    predict_by_logs(simd, edges, before, scratch, log_alpha);
                }
            }
        }
        add_densities(simd, edges, log_densities, log_alpha)
    }
}

/// Sets `out` to ln Σᵢ αᵢ Aᵢⱼ with one exponential for each state, unless a sum is too small to trust.
#[inline(always)]
fn predict_by_products<S: Simd>(
    simd: S,
    edges: &Edges,
    log_alpha: &[f64],
    alpha: &mut [f64],
    out: &mut [f64],
) -> bool {
    let (vectors, width) = (edges.into.len(), edges.initial.len());
    for v in 0..vectors {
        Lanes::load(simd, log_alpha, v).exp_above(CUTOFF).store(alpha, v);
        Lanes::splat(simd, 0.0).store(out, v);
    }
    for (row, &alpha) in edges.probabilities.chunks_exact(width).zip(&*alpha) {
        for v in 0..if alpha > 0.0 { vectors } else { 0 } {
            Lanes::load(simd, row, v).mul_add(alpha, Lanes::load(simd, out, v)).store(out, v);
        }
    }
    let is_reliable = out[..edges.states].iter().all(|&sum| sum > RELIABLE);
    for v in 0..vectors {
        Lanes::load(simd, out, v).ln().store(out, v);
    }
    is_reliable
}

/// Sets `out` to ln Σᵢ αᵢ Aᵢⱼ, as the largest term plus ln(1 + Σ exp(each other − largest)).
///
/// Each stage is a loop of its own. In one loop, a CPU would wait for one vector after another.
#[inline(always)]
fn predict_by_logs<S: Simd>(
    simd: S,
    edges: &Edges,
    log_alpha: &[f64],
    others: &mut [f64],
    out: &mut [f64],
) {
    for v in 0..edges.into.len() {
        let mut top = Lanes::splat(simd, f64::NEG_INFINITY);
        let others = &mut others[edges.into[v].start * S::F64_LANES..];
        edges.for_each_term(
            simd,
            v,
            &log_alpha[..edges.states],
            #[inline(always)]
            |index, term| {
                term.less_than(top).select(term, top).store(others, index);
                top = top.max(term);
            },
        );
        top.store(out, v);
    }
    for (v, into) in edges.into.iter().enumerate() {
        let (top, mut sum) = (Lanes::load(simd, out, v).max(f64::MIN), Lanes::splat(simd, 1.0));
        for edge in into.start + 1..into.end {
            sum += (Lanes::load(simd, others, edge) - top).exp_above(INVISIBLE);
        }
        sum.store(others, into.start);
    }
    for (v, into) in edges.into.iter().enumerate() {
        (Lanes::load(simd, out, v) + Lanes::load(simd, others, into.start).ln_normal())
            .store(out, v);
    }
}

/// Adds a row's log-densities to the predicted `logs`, and subtracts the largest sum from all.
/// Returns what it subtracted, or −∞ if the row is impossible.
#[inline(always)]
pub(super) fn add_densities<S: Simd>(
    simd: S,
    edges: &Edges,
    log_densities: &[f64],
    logs: &mut [f64],
) -> f64 {
    let never = Lanes::splat(simd, f64::NEG_INFINITY);
    let (mut densest, mut top) = (never, never);
    for v in 0..edges.into.len() {
        let is_reachable = never.less_than(Lanes::load(simd, logs, v));
        densest = densest.max(is_reachable.select(Lanes::load(simd, log_densities, v), never));
    }
    // First subtract the largest log-density among the reachable states. The log-densities of a far outlier
    // are huge, and adding them directly would lose the predicted log-probabilities to rounding.
    let densest = densest.largest().max(f64::MIN);
    for v in 0..edges.into.len() {
        let (predicted, density) =
            (Lanes::load(simd, logs, v), Lanes::load(simd, log_densities, v));
        let joint = (density - densest).mul_add(edges.sharpness, predicted);
        let joint = never.less_than(predicted).select(joint, never);
        joint.store(logs, v);
        top = top.max(joint);
    }
    let top = top.largest();
    for v in 0..edges.into.len() {
        (Lanes::load(simd, logs, v) - top).store(logs, v);
    }
    densest * edges.sharpness + top
}
