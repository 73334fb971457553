//! The forward recursion over the states. It runs on probabilities, and takes a row in logarithms if
//! some predicted probability is too small to trust.

use std::ops::Range;

use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::{BLOCK, Strip};
use estep_logspace::{kernel, log_sum_exp, softmax};
use estep_numeric::limits::require_room;
use estep_numeric::{Error, Result};

use super::ages::Ages;
use super::square::Square;
use crate::block::{Buffers, SpellRecord};
use crate::chain::{Spells, Trellis};

/// Emissions below e⁻⁵⁰⁰ of the largest are taken for 0.
const CUTOFF: f64 = -500.0;
/// While every predicted probability is above this, those emissions change no digit of anything.
const RELIABLE: f64 = 1e-40;

/// What the filter knows of one state at the latest row.
#[derive(Clone, Debug)]
pub(super) struct State {
    pub(super) ages: Ages,
    /// α = p(sₜ | x₁..xₜ)
    probability: f64,
    /// ln α is ln `factor` + `log`, which is exact even if α underflows.
    factor: f64,
    log: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Forward {
    initial: Vec<f64>,
    pub(super) matrix: Square,
    pub(super) states: Vec<State>,
    /// K records for each row since they were last forgotten.
    pub(super) records: Vec<SpellRecord>,
    /// For each of those rows whose successor was taken in logarithms, its K values of ln α.
    pub(super) logs: Vec<(usize, Vec<f64>)>,
    /// ln p(xₜ | x₁..xₜ₋₁) for each row of the latest block.
    pub(super) predictive: Strip,
    /// For that block, the largest log-density of each row, and the densities relative to it.
    densest: Strip,
    emissions: Vec<Strip>,
    /// For the row being taken in, the chance that a spell of each state begins there.
    entering: Vec<f64>,
}

impl Forward {
    /// It takes over any vectors that are left in `buffers`.
    pub(crate) fn new(spells: Spells<'_>, buffers: &mut Buffers) -> Self {
        let count = spells.initial.len();
        let state = |&law| {
            let ages = Ages::new(law, buffers.spell_weights.pop().unwrap_or_default());
            State { ages, probability: 0.0, factor: 0.0, log: 0.0 }
        };
        let matrix = Square::from_fn(count, |from, to| spells.matrix[from * count + to]);
        buffers.spell_records.clear();
        Self {
            initial: spells.initial.to_vec(),
            states: spells.durations.iter().map(state).collect(),
            records: std::mem::take(&mut buffers.spell_records),
            logs: Vec::new(),
            predictive: Strip::default(),
            densest: Strip::default(),
            emissions: vec![Strip::default(); count],
            entering: matrix.zeros(),
            matrix,
        }
    }

    /// Takes in a block of `rows`, and returns their log-likelihood. It stays selected in `buffers`.
    pub(super) fn read(
        &mut self,
        trellis: Trellis<'_>,
        rows: Range<usize>,
        buffers: &mut Buffers,
    ) -> Result<f64> {
        let (starts, log_densities) = read(trellis, rows.clone(), buffers);
        take_in(self, &starts[..rows.len()], log_densities)
            .map_err(|slot| Error::Impossible { row: rows.start + slot })?;
        Ok(self.predictive[..rows.len()].iter().sum())
    }

    /// Takes in the first row of some strips, and returns ln p(xₜ | x₁..xₜ₋₁). An impossible row changes
    /// nothing.
    pub(super) fn observe(&mut self, is_start: bool, log_densities: &[Strip]) -> Option<f64> {
        self.forget();
        take_in(self, &[is_start], log_densities).ok().map(|()| self.predictive[0])
    }

    /// Forgets what only a backward pass would need, so that memory does not grow with the rows.
    pub(super) fn forget(&mut self) {
        self.records.clear();
        self.logs.clear();
        self.states.iter_mut().for_each(|state| state.ages.forget_dropped());
    }

    /// For each of so many steps, and each state, the chance that the spell under way ends just before
    /// that step, given that it has lasted until then.
    pub(crate) fn endings_ahead(&self, steps: usize) -> Result<Vec<f64>> {
        require_room("steps", steps, self.states.len())?;
        let mut each = Vec::from_iter(self.states.iter().map(|state| state.ages.endings_ahead()));
        let count = each.len();
        Ok((0..steps * count).filter_map(|index| each[index % count].next()).collect())
    }

    /// Takes in a row in logarithms, and returns its log-density. `moves` gets the `fresh` and the `scale`
    /// of [`Ages::advance`] for each state.
    #[inline(never)]
    fn update_in_logs(
        &mut self,
        is_start: bool,
        log_densities: &[f64],
        moves: &mut [[f64; 2]],
    ) -> Option<f64> {
        let earlier = Vec::from_iter(self.states.iter().map(|state| state.factor.ln() + state.log));
        let leaving =
            self.states.iter().zip(&earlier).map(|(state, log)| log + state.ages.ends.ln());
        let leaving = Vec::from_iter(leaving);
        let (mut logs, mut terms) =
            (Vec::from_iter(self.initial.iter().map(|p| p.ln())), Vec::new());
        moves.fill([1.0, 0.0]);
        for (to, State { ages, .. }) in self.states.iter().enumerate().filter(|_| !is_start) {
            terms.clear();
            terms
                .extend((0..logs.len()).map(|from| leaving[from] + self.matrix.row(from)[to].ln()));
            let entering = log_sum_exp(&terms);
            logs[to] = log_sum_exp(&[entering, earlier[to] + ages.goes_on.ln()]);
            if logs[to].is_finite() && ages.goes_on > 0.0 {
                moves[to] = [entering, earlier[to]].map(|log| (log - logs[to]).exp());
            }
        }
        let densest = densest_within_reach(&logs, log_densities)?;
        logs.iter_mut().zip(log_densities).for_each(|(log, density)| *log += density - densest);
        let mut probabilities = logs.clone();
        let total = softmax(&mut probabilities);
        for ((state, probability), log) in self.states.iter_mut().zip(probabilities).zip(logs) {
            (state.probability, state.factor, state.log) = (probability, 1.0, log - total);
        }
        if let Some(row) = (self.records.len() / moves.len()).checked_sub(1).filter(|_| !is_start) {
            self.logs.push((row, earlier));
        }
        Some(densest + total)
    }

    /// Takes in the row in this `slot` as probabilities, and returns p(xₜ | x₁..xₜ₋₁) relative to its
    /// densest state. It does nothing if some predicted probability is too small.
    ///
    /// The prediction is next(j) = α(j) (1 − H(j)) + entering(j), with entering(j) = Σᵢ α(i) H(i) Aᵢⱼ,
    /// where H(i) is the probability that the spell in state i ends.
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        slot: usize,
        log_densities: &[Strip],
        moves: &mut [[f64; 2]],
    ) -> Option<f64> {
        let count = moves.len();
        let (states, emissions) = (&mut self.states[..count], &self.emissions[..count]);
        let leaving = states.iter().map(|state| state.probability * state.ages.ends);
        self.matrix.combine_rows(simd, leaving, &mut self.entering);
        let entering = &self.entering[..count];
        let next = |k: usize, state: &State| entering[k] + state.probability * state.ages.goes_on;
        let (mut total, mut is_reliable) = (0.0, true);
        for k in 0..count {
            total += next(k, &states[k]) * emissions[k][slot];
            is_reliable &= next(k, &states[k]) > RELIABLE;
        }
        if !(is_reliable && total > RELIABLE) {
            return None;
        }
        let normaliser = total.recip();
        for (k, state) in states.iter_mut().enumerate() {
            let (next, log) = (next(k, state), log_densities[k][slot] - self.densest[slot]);
            moves[k] = [entering[k] / next, state.probability / next];
            (state.factor, state.log) = (next * normaliser, log);
            state.probability = state.factor * emissions[k][slot];
        }
        Some(total)
    }
}

/// The largest log-density among the states whose predicted `logs` are finite, or `None` if it is −∞.
/// Callers subtract it first, since adding a far outlier's huge log-densities would lose `logs` to
/// rounding.
pub(super) fn densest_within_reach(logs: &[f64], log_densities: &[f64]) -> Option<f64> {
    let reachable = logs.iter().zip(log_densities).filter(|(log, _)| log.is_finite());
    reachable.map(|(_, &density)| density).reduce(f64::max).filter(|top| top.is_finite())
}

/// Selects a block of `rows`. Returns whether each starts a sequence, and their log-densities.
pub(super) fn read<'a>(
    trellis: Trellis<'_>,
    rows: Range<usize>,
    buffers: &'a mut Buffers,
) -> ([bool; BLOCK], &'a [Strip]) {
    let (mut starts, strips) = ([false; BLOCK], Strip::reuse(&mut buffers.states, trellis.states));
    trellis.sequences.starts_in(rows.clone()).for_each(|row| starts[row - rows.start] = true);
    buffers.block.select(rows);
    trellis.evidence.log_densities(&mut buffers.block, strips);
    (starts, strips)
}

kernel! {
    /// Takes in as many rows as there are `starts`. The error is the slot of an impossible row.
    fn take_in(simd, forward: &mut Forward, starts: &[bool], log_densities: &[Strip]) -> Result<(), usize> {
        let vectors = Strip::vectors::<S>(starts.len());
        for v in 0..vectors {
            let mut densest = Lanes::splat(simd, f64::MIN);
            for logs in log_densities {
                densest = densest.max(logs.load(simd, v));
            }
            forward.densest.store(v, densest);
            for (emissions, logs) in forward.emissions.iter_mut().zip(log_densities) {
                emissions.store(v, (logs.load(simd, v) - densest).exp_above(CUTOFF));
            }
        }
        // A known K unrolls the loops, which for a few states cost more than the arithmetic.
        match log_densities.len() {
            2 => take_in_rows(simd, forward, starts, log_densities, &mut [[0.0; 2]; 2]),
            3 => take_in_rows(simd, forward, starts, log_densities, &mut [[0.0; 2]; 3]),
            4 => take_in_rows(simd, forward, starts, log_densities, &mut [[0.0; 2]; 4]),
            count => take_in_rows(simd, forward, starts, log_densities, &mut vec![[0.0; 2]; count]),
        }?;
        for v in 0..vectors {
            let log = forward.predictive.load(simd, v).ln() + forward.densest.load(simd, v);
            forward.predictive.store(v, log);
        }
        Ok(())
    }
}

/// Leaves each row's predictive density as exp(`densest`) × `predictive`.
#[inline(always)]
fn take_in_rows<S: Simd>(
    simd: S,
    forward: &mut Forward,
    starts: &[bool],
    log_densities: &[Strip],
    moves: &mut [[f64; 2]],
) -> Result<(), usize> {
    let log_densities = &log_densities[..moves.len()];
    for (slot, &is_start) in starts.iter().enumerate().take(BLOCK) {
        let total = if is_start { None } else { forward.update(simd, slot, log_densities, moves) };
        forward.predictive[slot] = total.unwrap_or(1.0);
        if total.is_none() {
            let row = Vec::from_iter(log_densities.iter().map(|strip| strip[slot]));
            forward.densest[slot] = forward.update_in_logs(is_start, &row, moves).ok_or(slot)?;
        }
        for (state, &mut [fresh, scale]) in forward.states.iter_mut().zip(&mut *moves) {
            state.ages.advance(simd, fresh, scale);
            forward.records.push(state.ages.record(state.probability));
        }
    }
    Ok(())
}
