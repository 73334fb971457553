//! The most probable path: δₜ(j) = maxᵢ [δₜ₋₁(i) + ln Aᵢⱼ] + ln p(xₜ | j).

use std::ops::Range;

use estep_em::parallel;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES};

use crate::evidence::Evidence;
use crate::{Chain, Error, Result};

/// The path through all sequences, and its ln p(x, s). Ties go to the lowest state.
pub(crate) fn viterbi(chain: &Chain, evidence: Evidence<'_>) -> Result<(Vec<usize>, f64)> {
    let width = chain.states().next_multiple_of(MAX_LANES);
    let mut padded = vec![f64::NEG_INFINITY; chain.states() * width];
    for (padded, logs) in
        padded.chunks_mut(width).zip(chain.transitions.logs().chunks(chain.states()))
    {
        padded[..logs.len()].copy_from_slice(logs);
    }
    let groups = &evidence.timeline.groups;
    let (mut path, mut total) = (Vec::with_capacity(evidence.timeline.rows), 0.0);
    for part in
        parallel::map(groups.len(), |group| decode(chain, &padded, evidence, groups[group].clone()))
    {
        let (states, log_joint) = part?;
        path.extend(states.into_iter().map(usize::from));
        total += log_joint;
    }
    Ok((path, total))
}

fn decode(
    chain: &Chain,
    log_transitions: &[f64],
    evidence: Evidence<'_>,
    rows: Range<usize>,
) -> Result<(Vec<u16>, f64)> {
    let (states, width) = (chain.states(), log_transitions.len() / chain.states());
    // δ is kept relative to its maximum, which is at `leader`.
    let (mut delta, mut leader, mut total) = (vec![0.0; states], 0, 0.0);
    let (mut best, mut argmax) = (vec![0.0; width], vec![0.0; width]);
    let mut came_from: Vec<u16> = Vec::with_capacity(rows.len() * states);

    evidence.for_each_row(rows.clone(), |row, is_start, log_densities| {
        if is_start {
            best[..states].copy_from_slice(chain.initial.logs());
            argmax.fill(leader as f64);
        } else {
            best_predecessors(&delta, log_transitions, &mut best, &mut argmax);
        }
        came_from.extend(argmax[..states].iter().map(|&state| state as u16));
        // Differences of densities come first, or a huge one would swamp the path so far.
        leader = best
            .iter()
            .zip(log_densities)
            .position(|(a, b)| (a + b).is_finite())
            .ok_or(Error::Impossible { row })?;
        let lead = |state: usize, over: usize| {
            (log_densities[state] - log_densities[over]) + (best[state] - best[over])
        };
        leader = (leader + 1..states)
            .fold(leader, |leader, state| if lead(state, leader) > 0.0 { state } else { leader });
        delta.iter_mut().enumerate().for_each(|(state, delta)| *delta = lead(state, leader));
        total += best[leader] + log_densities[leader];
        Ok(())
    })?;

    let mut path = vec![0; rows.len()];
    for (state, came_from) in path.iter_mut().zip(came_from.chunks_exact(states)).rev() {
        *state = leader as u16;
        leader = usize::from(came_from[leader]);
    }
    Ok((path, total))
}

kernel! {
    /// best[j] = maxᵢ δ[i] + ln A[i][j], with the states j across the lanes.
    fn best_predecessors(simd, delta: &[f64], log_transitions: &[f64], best: &mut [f64], argmax: &mut [f64]) {
        for v in 0..delta.len().div_ceil(S::F64_LANES) {
            let (mut top, mut from) = (Lanes::splat(simd, f64::NEG_INFINITY), Lanes::splat(simd, 0.0));
            let mut state = 0.0;
            for (&delta, row) in delta.iter().zip(log_transitions.chunks_exact(best.len())) {
                let candidate = Lanes::load(simd, row, v) + delta;
                from = top.less_than(candidate).select(state, from);
                top = top.max(candidate);
                state += 1.0;
            }
            top.store(best, v);
            from.store(argmax, v);
        }
    }
}
