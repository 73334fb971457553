//! The filtered distribution of the current spell's age, given the rows so far and the current state.
//!
//! Given the state, the emission density is the same for every age. So emissions never change this
//! distribution, and later rows can favour one age over another only through the duration distribution. A
//! negative binomial has a monotone hazard, so the posterior of the oldest age is largest either if the
//! spell ends at once or if it lasts very long. That age is dropped when it would be negligible in both
//! cases.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use crate::block::SpellRecord;
use crate::duration::Duration;

/// The share below which the oldest age is dropped. On average one is dropped for each row and state.
pub(super) const NEGLIGIBLE: f64 = 1e-13;
/// No hazard is taken to be below this, so that a spell of any length stays possible.
pub(super) const LEAST_HAZARD: f64 = 1e-100;

/// The age distribution of one state. The tables are ordered by the row at which the spell began, so the
/// oldest age comes first.
#[derive(Clone, Debug)]
pub(super) struct Ages {
    duration: Duration,
    /// The chances of ending and of going on at each age down to 1, and then a vector of padding.
    ending: Vec<f64>,
    going_on: Vec<f64>,
    /// The reciprocals of `going_on`, with which the backward pass undoes a step.
    undoing: Vec<f64>,
    /// The probability that the spell began at each row, and then a SIMD vector of zeros. An entry before
    /// `oldest` keeps the value that it had when it was dropped, which the backward pass needs.
    pub(super) weights: Vec<f64>,
    oldest: usize,
    /// What the weights of the row before were multiplied by.
    scale: f64,
    /// The chances that the spell ends after the latest row, H, and that it goes on.
    pub(super) ends: f64,
    pub(super) goes_on: f64,
}

impl Ages {
    /// Before the first row. The weights are kept in this `memory`.
    pub(super) fn new(duration: Duration, mut memory: Vec<f64>) -> Self {
        memory.clear();
        memory.resize(MAX_LANES, 0.0);
        let (ending, going_on) = (Vec::new(), Vec::new());
        Self {
            duration,
            ending,
            going_on,
            undoing: Vec::new(),
            weights: memory,
            oldest: 0,
            scale: 1.0,
            ends: 0.0,
            goes_on: 1.0,
        }
    }

    #[inline(always)]
    fn rows(&self) -> usize {
        self.weights.len() - MAX_LANES
    }

    /// The length of the tables by age, padding included.
    pub(super) fn table_length(&self) -> usize {
        self.ending.len()
    }

    /// Where the tables have the age of a spell that began at the `oldest` row that is kept.
    #[inline(always)]
    pub(super) fn first_place(&self) -> usize {
        self.ending.len() - MAX_LANES - (self.rows() - self.oldest)
    }

    fn extend_tables(&mut self, oldest: usize) {
        let hazards = self.duration.log_hazards(oldest);
        let chances = |which: usize| hazards.iter().rev().map(move |logs| logs[which].exp());
        self.ending = chances(0).map(|h| h.max(LEAST_HAZARD)).chain([0.0; MAX_LANES]).collect();
        self.going_on = chances(1).chain([1.0; MAX_LANES]).collect();
        self.undoing = self.going_on.iter().map(|chance| chance.recip()).collect();
    }

    /// Forgets the rows that no longer matter to a filter.
    pub(super) fn forget_dropped(&mut self) {
        if 2 * self.oldest > self.weights.len() {
            self.weights.drain(..std::mem::take(&mut self.oldest));
        }
    }

    /// Moves on by a row. The chance that its spell begins there is `fresh`. Each older weight is
    /// multiplied by its chance of going on, and by `scale`, which makes all of them sum to 1.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&mut self, simd: S, fresh: f64, scale: f64) {
        let rows = self.rows();
        // If the older weights would underflow, drop them all before scaling, so that the backward pass can
        // still read them.
        if scale * self.goes_on < NEGLIGIBLE * LEAST_HAZARD {
            self.oldest = rows;
        }
        while self.oldest < rows {
            let weight = self.weights[self.oldest];
            if weight > NEGLIGIBLE
                || weight * self.ending[self.first_place()] > NEGLIGIBLE * self.ends
            {
                break;
            }
            self.oldest += 1;
        }
        let older = rows - self.oldest;
        if older + 1 + MAX_LANES > self.ending.len() {
            self.extend_tables(2 * older + 32);
        }
        self.scale = if older > 0 { scale } else { 1.0 };

        let (place, length) = (self.first_place(), older.next_multiple_of(S::F64_LANES));
        let weights = &mut self.weights[self.oldest..][..length];
        let went_on = &self.going_on[place..][..length];
        let (ending, going_on) =
            (&self.ending[place - 1..][..length], &self.going_on[place - 1..][..length]);
        let (mut ends, mut goes_on) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for v in 0..length / S::F64_LANES {
            let weight = Lanes::load(simd, weights, v) * Lanes::load(simd, went_on, v) * scale;
            weight.store(weights, v);
            ends = weight.mul_add(Lanes::load(simd, ending, v), ends);
            goes_on = weight.mul_add(Lanes::load(simd, going_on, v), goes_on);
        }
        let youngest = place + older - 1;
        self.ends = ends.sum() + fresh * self.ending[youngest];
        self.goes_on = goes_on.sum() + fresh * self.going_on[youngest];
        self.weights[rows] = fresh;
        self.weights.push(0.0);
    }

    /// What the backward pass needs to know of the latest row, at which this state has this filtered
    /// `probability`.
    pub(super) fn record(&self, probability: f64) -> SpellRecord {
        SpellRecord { oldest: self.oldest, scale: self.scale, ends: self.ends, probability }
    }

    /// In the backward pass, restores the values that were recorded for what is now the latest row.
    #[inline(always)]
    pub(super) fn restore(&mut self, record: SpellRecord) {
        (self.oldest, self.scale, self.ends) = (record.oldest, record.scale, record.ends);
    }

    /// Each row at which the spell may have begun, with its probability. That is given that the spell
    /// ends at the latest row, unless it `is_cut` short there by the end of the sequence.
    pub(super) fn beginnings(&self, is_cut: bool) -> impl Iterator<Item = (usize, f64)> {
        (self.oldest..self.rows()).zip(&self.ending[self.first_place()..]).map(
            move |(row, ending)| {
                (row, self.weights[row] * if is_cut { 1.0 } else { ending / self.ends })
            },
        )
    }

    /// Goes back a row, by undoing [`Self::advance`].
    ///
    /// On the way it shares the posterior probability that a spell has `ended` at the latest row among
    /// the rows where it may have begun. The shares are added to `begun`, which has an entry for each
    /// row, and to `lengths`, which is laid out as the tables are. Returns the sum of `begun` up to the
    /// latest row, which is the posterior of this state there, and the entry of that row.
    #[inline(always)]
    pub(super) fn rewind<S: Simd>(
        &mut self,
        simd: S,
        ended: f64,
        begun: &mut [f64],
        lengths: &mut [f64],
    ) -> [f64; 2] {
        let (latest, place) = (self.rows() - 1, self.first_place());
        let length = (self.rows() - self.oldest).next_multiple_of(S::F64_LANES);
        let weights = &mut self.weights[self.oldest..][..length];
        let (shares, lengths) =
            (&mut begun[self.oldest..][..length], &mut lengths[place..][..length]);
        let unscale = self.scale.recip();
        let (ending, undoing) =
            (&self.ending[place..][..length], &self.undoing[place + 1..][..length]);
        let (factor, mut total) =
            (if ended > 0.0 { ended / self.ends } else { 0.0 }, Lanes::splat(simd, 0.0));
        for v in 0..length / S::F64_LANES {
            let weight = Lanes::load(simd, weights, v);
            let share = weight * Lanes::load(simd, ending, v) * factor;
            (Lanes::load(simd, lengths, v) + share).store(lengths, v);
            let sum = Lanes::load(simd, shares, v) + share;
            sum.store(shares, v);
            total += sum;
            (weight * (Lanes::load(simd, undoing, v) * unscale)).store(weights, v);
        }
        self.weights[latest] = 0.0;
        self.weights.pop();
        [total.sum(), std::mem::take(&mut begun[latest])]
    }
}
