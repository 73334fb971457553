//! The filtered distribution of the current spell's age, given the rows so far and the current state.
//!
//! Given the state, the emission density is the same for every age. So emissions never change this
//! distribution, and later rows can favour one age over another only through the duration distribution. A
//! negative binomial has a monotone hazard, so the posterior of the oldest age is largest either if the
//! spell ends at once or if it lasts very long. That age is dropped when it would be negligible in both
//! cases.

use estep_logspace::simd::{Lanes, MAX_LANES, Scalar, Simd};

use super::hazards::{Hazards, neighbours};
use super::tail::Tail;
use crate::block::SpellRecord;
use crate::duration::Duration;
use crate::posterior::SpellCounts;

/// The share below which the oldest age is dropped. On average one is dropped for each row and state.
pub(super) const NEGLIGIBLE: f64 = 1e-13;
/// The oldest ages are reviewed after this many rows, since doing so at every row costs more than it
/// saves.
const REVIEW_ROWS: usize = 8;
/// They are reviewed sooner if they have shrunk by this factor. A weight must be dropped before it
/// underflows, so that the backward pass can still read it.
const SHRUNK: f64 = 1e-113;

/// The weights that one turn of a loop takes: one SIMD vector, or several. Zeros fill up the last batch.
type Batch = [f64; MAX_LANES];

/// The age distribution of one state.
#[derive(Clone, Debug)]
pub(super) struct Ages {
    hazards: Hazards,
    /// The probability that the spell began at each of the `rows` so far, and then zeros. An entry before
    /// `oldest` keeps the value that it had when it was dropped or joined the tail.
    pub(super) weights: Vec<f64>,
    rows: usize,
    oldest: usize,
    /// The tail at the latest row, and at each earlier row that had one.
    tail: Option<Tail>,
    earlier_tails: Vec<Tail>,
    /// What the weights of the row before were multiplied by.
    scale: f64,
    /// The total weight of the spells that began before the last review.
    reviewed: f64,
    /// The chances that the spell ends after the latest row, H, and that it goes on.
    pub(super) ends: f64,
    pub(super) goes_on: f64,
}

/// What the backward pass has found of one state's spells. All are posterior probabilities.
pub(super) struct Tally {
    /// For each row, that a spell began there and lasts until the latest row at least.
    pub(super) begun: Vec<f64>,
    /// That the spell at the latest row is in the tail.
    in_tail: f64,
    /// The spells that ended, laid out as the [`Hazards`] are.
    lengths: Vec<f64>,
    /// The spells that the end of a sequence cut short.
    counts: SpellCounts,
}

impl Tally {
    /// `begun` is kept in this `memory`.
    pub(super) fn new(ages: &Ages, mut memory: Vec<f64>) -> Self {
        memory.clear();
        memory.resize(ages.weights.len(), 0.0);
        let lengths = vec![0.0; ages.hazards.ending.len()];
        Self { begun: memory, in_tail: 0.0, lengths, counts: SpellCounts::default() }
    }

    pub(super) fn counts(&self) -> SpellCounts {
        let mut counts = self.counts.clone();
        let by_length = (1..).zip(self.lengths.iter().rev().skip(MAX_LANES));
        by_length.for_each(|(length, &count)| counts.add(length, false, count));
        counts
    }
}

/// The forward pass.
impl Ages {
    /// Before the first row. The weights are kept in this `memory`.
    pub(super) fn new(duration: Duration, mut memory: Vec<f64>) -> Self {
        memory.clear();
        Self {
            hazards: Hazards::new(duration, 32),
            weights: memory,
            rows: 0,
            oldest: 0,
            tail: None,
            earlier_tails: Vec::new(),
            scale: 1.0,
            reviewed: 1.0,
            ends: 0.0,
            goes_on: 1.0,
        }
    }

    /// Forgets the rows that no longer matter to a filter.
    pub(super) fn forget_dropped(&mut self) {
        self.earlier_tails.clear();
        if 2 * self.oldest > self.weights.len() {
            let forgotten = self.oldest / REVIEW_ROWS * REVIEW_ROWS;
            self.weights.drain(..forgotten);
            (self.rows, self.oldest) = (self.rows - forgotten, self.oldest - forgotten);
        }
    }

    /// Moves on by a row. The chance that its spell begins there is `fresh`. Each older weight is
    /// multiplied by its chance of going on, and by `scale`, which makes all of them sum to 1.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&mut self, simd: S, fresh: f64, scale: f64) {
        self.scale = scale;
        self.reviewed *= scale * self.goes_on;
        if self.rows.is_multiple_of(REVIEW_ROWS) || self.reviewed < SHRUNK {
            self.review();
        }
        let Hazards { ending, going_on, .. } = &self.hazards;
        let (older, scale) = (self.rows - self.oldest, self.scale);
        let place = self.hazards.place(older + 1);
        let weights = self.weights[self.oldest..self.rows + MAX_LANES - 1].as_chunks_mut().0;
        let tables = batches(going_on, place + 1).zip(batches(ending, place));
        let (mut ends, mut goes_on) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for ((weights, (went_on, ending)), going_on) in
            weights.iter_mut().zip(tables).zip(batches(going_on, place))
        {
            let weights: &mut Batch = weights;
            for v in 0..MAX_LANES / S::F64_LANES {
                let weight = Lanes::load(simd, weights, v) * Lanes::load(simd, went_on, v);
                (weight * scale).store(weights, v);
                ends = weight.mul_add(Lanes::load(simd, ending, v), ends);
                goes_on = weight.mul_add(Lanes::load(simd, going_on, v), goes_on);
            }
        }
        // The sums are scaled last, so that the loop need not wait for `scale`.
        self.ends = ends.sum() * scale + fresh * ending[place + older];
        self.goes_on = goes_on.sum() * scale + fresh * going_on[place + older];
        self.weights[self.rows] = fresh;
        if self.tail.is_some() {
            self.advance_tail();
        }
        self.rows += 1;
    }

    /// Drops the oldest ages if they cannot matter, or else moves those beyond the cut into the tail.
    /// Then makes room for the rows until the next review.
    #[inline(never)]
    fn review(&mut self) {
        self.reviewed = self.scale * self.goes_on;
        let is_over = self.reviewed < SHRUNK;
        let is_negligible = |weight: f64, ending: f64| {
            is_over || weight <= NEGLIGIBLE && weight * ending <= NEGLIGIBLE * self.ends
        };
        let tail = self.tail.as_ref();
        let is_spent =
            tail.is_none_or(|tail| is_negligible(tail.weight, self.hazards.at(tail.age)[0]));
        if is_spent {
            let ending = &self.hazards.ending[self.hazards.place(self.rows - self.oldest)..];
            let ages = self.weights[self.oldest..self.rows].iter().zip(ending);
            self.oldest += ages.take_while(|age| is_negligible(*age.0, *age.1)).count();
        }
        let within_cut = self.hazards.cut.map_or(0, |cut| self.rows.saturating_sub(cut));
        if self.oldest < within_cut {
            let tail = self.tail.get_or_insert_default();
            (tail.row, tail.joining) = (self.rows - 1, self.oldest..within_cut);
            self.oldest = within_cut;
        } else if is_spent {
            self.earlier_tails.extend(self.tail.take());
        }
        if self.oldest == self.rows {
            (self.scale, self.reviewed) = (1.0, 1.0);
        }
        self.hazards.reach(self.rows - self.oldest + REVIEW_ROWS);
        self.weights.resize(self.rows + REVIEW_ROWS + MAX_LANES, 0.0);
    }

    /// The part of [`Self::advance`] that concerns the tail.
    #[inline(never)]
    fn advance_tail(&mut self) {
        let Some(tail) = self.tail.take() else { return };
        let (weight, age) = tail.gathered(&self.weights);
        self.hazards.reach(age as usize + 2);
        let weight = weight * self.hazards.at(age)[1] * self.scale;
        let [ending, going_on] = self.hazards.at(age + 1.0);
        self.ends += weight * ending;
        self.goes_on += weight * going_on;
        self.tail = Some(Tail { row: self.rows, weight, age: age + 1.0, joining: 0..0 });
        self.earlier_tails.push(tail);
    }

    /// The chance that the spell under way ends after the latest row, and then after each later row given
    /// that it has lasted until then.
    pub(super) fn endings_ahead(&self) -> impl Iterator<Item = f64> {
        let mut ages = self.clone();
        std::iter::repeat_with(move || {
            let ends = ages.ends;
            if ages.goes_on > 0.0 {
                ages.forget_dropped();
                ages.advance(Scalar, 0.0, ages.goes_on.recip());
            }
            ends
        })
    }

    /// What the backward pass needs to know of the latest row, at which this state has this filtered
    /// `probability`.
    #[inline(always)]
    pub(super) fn record(&self, probability: f64) -> SpellRecord {
        SpellRecord { oldest: self.oldest, scale: self.scale, ends: self.ends, probability }
    }
}

/// The backward pass. Each `record` is that of the latest row.
impl Ages {
    /// Each row at which the spell may have begun, with its probability. That is given that the spell
    /// ends at the latest row, unless it `is_cut` short there by the end of the sequence.
    pub(super) fn beginnings(
        &self,
        record: SpellRecord,
        is_cut: bool,
    ) -> impl Iterator<Item = (usize, f64)> {
        let given = move |ending: f64| if is_cut { 1.0 } else { ending / record.ends };
        let recent = (record.oldest..self.rows).map(move |first| {
            let ending = self.hazards.ending[self.hazards.place(self.rows - first)];
            (first, self.weights[first] * given(ending))
        });
        // A spell in the tail joined it after some earlier row, or else was in it already.
        let in_tail = |tail: &Tail| tail.weight * given(self.hazards.at(tail.age)[0]);
        let joined = |share: &mut f64, tail: &'_ Tail| {
            let factor = (*share > 0.0).then(|| *share / tail.gathered(&self.weights).0)?;
            *share = factor * tail.weight;
            Some(tail.joining.clone().map(move |first| (first, factor)))
        };
        let earlier = self.earlier_tails.iter().rev();
        let old = earlier.scan(self.tail.as_ref().map_or(0.0, in_tail), joined).flatten();
        recent.chain(old.map(|(first, factor)| (first, factor * self.weights[first])))
    }

    /// Adds the spell that the end of a sequence cuts short at the latest row. All that is known of it is
    /// its age.
    pub(super) fn cut_short(&self, record: SpellRecord, tally: &mut Tally) {
        for first in record.oldest..self.rows {
            let probability = record.probability * self.weights[first];
            tally.begun[first] += probability;
            tally.counts.add(self.rows - first, true, probability);
        }
        if let Some(Tail { weight, age, .. }) = self.tail {
            tally.in_tail = record.probability * weight;
            for (length, share) in neighbours(age) {
                tally.counts.add(length, true, share * tally.in_tail);
            }
        }
    }

    /// Goes back a row, by undoing [`Self::advance`].
    ///
    /// The posterior probability that a spell has ended at the latest row is `factor` × H. On the way, this
    /// is shared among the rows where that spell may have begun. Returns the posterior of this state at the
    /// latest row, and the probability that a spell of it begins there.
    #[inline(always)]
    pub(super) fn rewind<S: Simd>(
        &mut self,
        simd: S,
        record: SpellRecord,
        factor: f64,
        tally: &mut Tally,
    ) -> [f64; 2] {
        let Hazards { ending, undoing, .. } = &self.hazards;
        let (place, unscale) =
            (self.hazards.place(self.rows - record.oldest), record.scale.recip());
        self.rows -= 1;
        let beginning = tally.begun[self.rows]
            + self.weights[self.rows] * ending[self.hazards.place(1)] * factor;
        let weights = self.weights[record.oldest..self.rows + MAX_LANES].as_chunks_mut().0;
        let tables = batches(ending, place).zip(batches(undoing, place + 1));
        let begun = tally.begun[record.oldest..].as_chunks_mut().0;
        let sums = begun.iter_mut().zip(tally.lengths[place..].as_chunks_mut().0);
        let mut total = Lanes::splat(simd, 0.0);
        for ((weights, (ending, undoing)), (begun, lengths)) in
            weights.iter_mut().zip(tables).zip(sums)
        {
            let (weights, begun, lengths): (&mut Batch, &mut Batch, &mut Batch) =
                (weights, begun, lengths);
            for v in 0..MAX_LANES / S::F64_LANES {
                let weight = Lanes::load(simd, weights, v);
                let share = weight * Lanes::load(simd, ending, v) * factor;
                (Lanes::load(simd, lengths, v) + share).store(lengths, v);
                let sum = Lanes::load(simd, begun, v) + share;
                total += sum;
                // The padding of `undoing` clears the latest row. Storing a single 0 there would stall the
                // next load of its vector.
                let undoing = Lanes::load(simd, undoing, v);
                undoing.less_than(0.5).select(0.0, sum).store(begun, v);
                (weight * (undoing * unscale)).store(weights, v);
            }
        }
        let has_tails = self.tail.is_some() || !self.earlier_tails.is_empty();
        let in_tail = if has_tails { self.rewind_tail(factor, tally) } else { 0.0 };
        [total.sum() + in_tail, beginning]
    }

    /// The part of [`Self::rewind`] that concerns the tail. Returns its part of the posterior.
    #[inline(never)]
    fn rewind_tail(&mut self, factor: f64, tally: &mut Tally) -> f64 {
        if let Some(Tail { weight, age, .. }) = self.tail {
            let ended = weight * self.hazards.at(age)[0] * factor;
            tally.in_tail += ended;
            for (length, share) in neighbours(age) {
                tally.lengths[self.hazards.place(length)] += share * ended;
            }
        }
        let in_tail = tally.in_tail;
        self.tail = self.earlier_tails.pop_if(|tail| tail.row + 1 == self.rows);
        if let Some(tail) = self.tail.as_ref().filter(|_| in_tail > 0.0) {
            let factor = in_tail / tail.gathered(&self.weights).0;
            tail.joining
                .clone()
                .for_each(|first| tally.begun[first] += factor * self.weights[first]);
            tally.in_tail = factor * tail.weight;
        }
        in_tail
    }
}

/// A table from this `place` on.
#[inline(always)]
fn batches(table: &[f64], place: usize) -> std::slice::Iter<'_, Batch> {
    table[place..].as_chunks().0.iter()
}
