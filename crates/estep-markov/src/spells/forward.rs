//! The forward recursion over the states. It runs on probabilities, and takes a row in logarithms if
//! some predicted probability is too small to trust.

use std::ops::Range;

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use estep_logspace::strip::Strip;
use estep_logspace::{kernel, log_sum_exp, softmax};
use estep_numeric::limits::require_room;
use estep_numeric::{Error, Result};

use super::ages::Ages;
use crate::block::{Block, blocks};
use crate::chain::{Spells, Trellis};

/// Emissions below e⁻⁵⁰⁰ of the largest are taken for 0.
const CUTOFF: f64 = -500.0;
/// While every predicted probability is above this, those emissions change no digit of anything.
const RELIABLE: f64 = 1e-40;

#[derive(Clone, Debug)]
pub(crate) struct Forward {
    initial: Vec<f64>,
    pub(super) matrix: Vec<f64>,
    pub(super) ages: Vec<Ages>,
    /// p(sₜ | x₁..xₜ) at the latest row.
    pub(crate) probabilities: Vec<f64>,
    /// The logarithms of `probabilities` are ln `predicted` + `relative`, which is exact even if they
    /// underflow. If the latest row was computed in logarithms, `predicted` is 1.
    predicted: Vec<f64>,
    relative: Vec<f64>,
    /// If the latest row was computed in logarithms, the filtered log-probabilities of the row before it.
    /// Otherwise this is empty.
    pub(super) earlier_logs: Vec<f64>,
    /// For the row being taken in: the chance of each state, the part of it that comes from a new
    /// spell, and the padded emissions.
    next: Vec<f64>,
    entering: Vec<f64>,
    emissions: Vec<f64>,
}

impl Forward {
    /// `memory` may hold vectors to reuse.
    pub(crate) fn new(spells: Spells<'_>, memory: &mut Vec<Vec<f64>>) -> Self {
        let zeros = vec![0.0; spells.initial.len()];
        let ages =
            spells.durations.iter().map(|&law| Ages::new(law, memory.pop().unwrap_or_default()));
        Self {
            initial: spells.initial.to_vec(),
            matrix: spells.matrix.to_vec(),
            ages: ages.collect(),
            probabilities: spells.initial.to_vec(),
            predicted: zeros.clone(),
            relative: zeros.clone(),
            earlier_logs: Vec::new(),
            emissions: vec![0.0; zeros.len().next_multiple_of(MAX_LANES)],
            next: zeros.clone(),
            entering: zeros,
        }
    }

    /// Takes in a row, and returns ln p(xₜ | x₁..xₜ₋₁). An impossible row changes nothing.
    pub(super) fn update(&mut self, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        update(self, is_start, log_densities)
    }

    /// [`Self::update`] when no backward pass will follow, in memory that does not grow with the rows.
    pub(crate) fn filter(&mut self, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        self.ages.iter_mut().for_each(Ages::forget_dropped);
        self.update(is_start, log_densities)
    }

    /// For each state, the chance that its spell ends after the latest row.
    pub(crate) fn endings(&self) -> impl Iterator<Item = f64> {
        self.ages.iter().map(|ages| ages.ends)
    }

    /// [`Self::endings`] before each of so many rows that have not been seen, row after row.
    pub(crate) fn endings_ahead(&self, is_start: bool, steps: usize) -> Result<Vec<f64>> {
        require_room("steps", steps, self.ages.len())?;
        let (mut ahead, mut endings, blank) =
            (self.clone(), Vec::new(), vec![0.0; self.ages.len()]);
        for step in 0..steps {
            endings.extend(ahead.endings());
            ahead.filter(is_start && step == 0, &blank);
        }
        Ok(endings)
    }

    /// The prediction step: entering(j) = Σᵢ α(i) H(i) Aᵢⱼ and next(j) = entering(j) + α(j) (1 − H(j)),
    /// where α is `probabilities` and H(i) is the probability that the spell in state i ends. Returns
    /// whether every entry of `next` is above `RELIABLE`.
    #[inline(always)]
    fn predict(&mut self, states: usize) -> bool {
        let (entering, next) = (&mut self.entering[..states], &mut self.next[..states]);
        let mut is_reliable = true;
        for from in 0..states {
            let leaving = self.probabilities[from] * self.ages[from].ends;
            let row = &self.matrix[from * states..][..states];
            for to in 0..states {
                entering[to] = leaving * row[to] + if from == 0 { 0.0 } else { entering[to] };
            }
        }
        for state in 0..states {
            next[state] = entering[state] + self.probabilities[state] * self.ages[state].goes_on;
            is_reliable &= next[state] > RELIABLE;
        }
        is_reliable
    }

    /// Takes in a row in logarithms. It leaves `entering` and `next` as the `fresh` and the `scale` of
    /// [`Ages::advance`].
    fn update_in_logs(&mut self, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        let states = self.ages.len();
        let log_alpha = |state: usize| self.predicted[state].ln() + self.relative[state];
        let earlier = Vec::from_iter((0..states).map(log_alpha));
        let leaving = Vec::from_iter((0..states).map(|k| earlier[k] + self.ages[k].ends.ln()));
        let (mut logs, mut terms) = (vec![0.0; states], Vec::new());
        for to in 0..states {
            (logs[to], self.entering[to], self.next[to]) = (self.initial[to].ln(), 1.0, 0.0);
            if is_start {
                continue;
            }
            terms.clear();
            terms.extend(
                (0..states).map(|from| leaving[from] + self.matrix[from * states + to].ln()),
            );
            let entering = log_sum_exp(&terms);
            logs[to] = log_sum_exp(&[entering, earlier[to] + self.ages[to].goes_on.ln()]);
            if logs[to].is_finite() && self.ages[to].goes_on > 0.0 {
                self.entering[to] = (entering - logs[to]).exp();
                self.next[to] = (earlier[to] - logs[to]).exp();
            }
        }
        let densest = densest_within_reach(&logs, log_densities)?;
        logs.iter_mut().zip(log_densities).for_each(|(log, density)| *log += density - densest);
        self.probabilities.copy_from_slice(&logs);
        let total = softmax(&mut self.probabilities);
        self.relative.iter_mut().zip(logs).for_each(|(relative, log)| *relative = log - total);
        self.predicted.fill(1.0);
        self.earlier_logs = if is_start { Vec::new() } else { earlier };
        Some(densest + total)
    }
}

/// The largest log-density among the states whose predicted `logs` are finite, or `None` if it is −∞.
/// Callers subtract it first, since adding a far outlier's huge log-densities would lose `logs` to
/// rounding.
pub(super) fn densest_within_reach(logs: &[f64], log_densities: &[f64]) -> Option<f64> {
    let reachable = logs.iter().zip(log_densities).filter(|(log, _)| log.is_finite());
    reachable.map(|(_, &density)| density).reduce(f64::max).filter(|top| top.is_finite())
}

kernel! {
    fn update(simd, forward: &mut Forward, is_start: bool, log_densities: &[f64]) -> Option<f64> {
        // A known K unrolls the loops, which for a few states cost more than the arithmetic.
        match log_densities.len() {
            2 => update_with(simd, forward, is_start, &log_densities[..2]),
            3 => update_with(simd, forward, is_start, &log_densities[..3]),
            4 => update_with(simd, forward, is_start, &log_densities[..4]),
            _ => update_with(simd, forward, is_start, log_densities),
        }
    }
}

#[inline(always)]
fn update_with<S: Simd>(
    simd: S,
    forward: &mut Forward,
    is_start: bool,
    log_densities: &[f64],
) -> Option<f64> {
    let states = log_densities.len();
    if is_start || !forward.predict(states) {
        let log_density = forward.update_in_logs(is_start, log_densities)?;
        for state in 0..states {
            forward.ages[state].advance(simd, forward.entering[state], forward.next[state]);
        }
        return Some(log_density);
    }
    let Forward { ages, probabilities, predicted, relative, next, entering, emissions, .. } =
        forward;
    let (ages, probabilities, relative) =
        (&mut ages[..states], &mut probabilities[..states], &mut relative[..states]);
    let (mut densest, mut total) = (f64::NEG_INFINITY, 0.0);
    for state in 0..states {
        densest = if log_densities[state] > densest { log_densities[state] } else { densest };
        emissions[state] = log_densities[state];
    }
    if !densest.is_finite() {
        return None;
    }
    for v in 0..states.div_ceil(S::F64_LANES) {
        (Lanes::load(simd, emissions, v) - densest).exp_above(CUTOFF).store(emissions, v);
    }
    for state in 0..states {
        total += next[state] * emissions[state];
    }
    let (log_total, normaliser) = (f64::ln(total), f64::recip(total));
    for state in 0..states {
        let share = next[state].recip();
        ages[state].advance(simd, entering[state] * share, probabilities[state] * share);
        probabilities[state] = next[state] * emissions[state] * normaliser;
        relative[state] = log_densities[state] - densest - log_total;
    }
    std::mem::swap(predicted, next);
    forward.earlier_logs.clear();
    Some(densest + log_total)
}

/// Calls `visit(row, whether it starts a sequence, its log-densities)` for one row after another.
/// The row is impossible if that gives `None`.
pub(super) fn for_each_row(
    trellis: Trellis<'_>,
    rows: Range<usize>,
    (block, strips): (&mut Block, &mut Vec<Strip>),
    mut visit: impl FnMut(usize, bool, &[f64]) -> Option<()>,
) -> Result<()> {
    let mut starts = trellis.sequences.starts_in(rows.clone()).peekable();
    let (strips, mut densities) = (Strip::reuse(strips, trellis.states), vec![0.0; trellis.states]);
    for rows in blocks(rows) {
        block.select(rows.clone());
        trellis.evidence.log_densities(block, strips);
        for row in rows.clone() {
            for state in 0..densities.len() {
                densities[state] = strips[state][row - rows.start];
            }
            visit(row, starts.next_if_eq(&row).is_some(), &densities)
                .ok_or(Error::Impossible { row })?;
        }
    }
    Ok(())
}

/// Calls `visit(row, ln p(xₜ | x₁..xₜ₋₁), the filter)` for one row after another.
pub(crate) fn filter_each(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    visit: &mut dyn FnMut(usize, f64, &Forward),
) -> Result<()> {
    let (mut forward, rows) = (Forward::new(spells, &mut Vec::new()), 0..trellis.sequences.rows);
    trellis.sequences.buffers.with(|buffers| {
        for_each_row(
            trellis,
            rows,
            (&mut buffers.block, &mut buffers.states),
            |row, is_start, densities| {
                let log_density = forward.filter(is_start, densities)?;
                visit(row, log_density, &forward);
                Some(())
            },
        )
    })
}
