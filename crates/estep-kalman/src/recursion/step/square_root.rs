//! A step in square-root form. z, x' and ξ are sums of independent standard normal sources:
//!
//! ```text
//!          ξ       state noise   reading noise
//!   z   [ H A S       H √Q            I      ]
//!   x'  [   A S         √Q            0      ]
//!   ξ   [   I            0            0      ]
//! ```
//!
//! So conditioning is Gram–Schmidt on the rows of this array. No covariance is inverted or
//! subtracted, and vague starts and singular noise lose next to nothing.

use std::f64::consts::TAU;

use super::common::{Entries, GAINS, Given, LINK, Step, Stepper, has_settled};
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile, Tiling, UNIT_TILE, ZERO, ZERO_TILE, element, split_mut};

/// If a noise-free reading shrinks a standard deviation below this share of its predicted value, the
/// remainder is rounding and is set to 0.
const VANISHED: f64 = 1e-13;
/// Smaller variances are on the way to underflow.
const UNDERFLOW: f64 = 1e-290;

/// The blocks of rows.
const READING: usize = 0;
const STATE: usize = 1;
const ERROR: usize = 2;

struct Array<'a> {
    t: Tiling,
    /// The array, column after column. The columns for the reading noise start as the identity, so they
    /// also record the row operations, from which the whitener and the gains are read off. For that
    /// purpose an exact reading has such a column too, but it is not a source of noise and is left out
    /// of all variances.
    entries: &'a mut [Entries],
    /// The number of columns before those of the reading noise, and the number that are sources.
    shared: usize,
    sources: usize,
    /// The covariances of the rows with the one that is being eliminated.
    pivot: &'a mut [Entries],
    /// The variances of x' before the readings.
    predicted: &'a mut [Quad],
}

pub(super) fn step(
    given: &Given<'_>,
    storage: &mut Stepper,
    link: &mut [Tile],
    gains: &mut [Tile],
) -> Step {
    given.model.tiling.run(
        #[inline(always)]
        |t| {
            let (entries, pivot) = storage.array.split_at_mut(12 * t.area());
            let [predicted, filtered] = split_mut(&mut storage.variances, t.n);
            let shared = given.model.states() + given.model.disturbance(given.first).factor.rank();
            let mut array = Array {
                t,
                entries,
                shared,
                sources: shared + given.readings.noisy,
                pivot,
                predicted,
            };
            array.lay_out(given, &mut storage.matrices);
            let step = array.condition_on_readings(given.readings, gains);
            array.condition_on_state(given, filtered, link);
            Step { steady: has_settled(t, given, link, |i| element(array.predicted, i)), ..step }
        },
    )
}

impl Array<'_> {
    /// Fills in the array that is drawn at the top of this file. `moved` is A S, `moved_seen` is H A S,
    /// and `noise_seen` is H √Q.
    #[inline(always)]
    fn lay_out(&mut self, given: &Given<'_>, matrices: &mut [Tile]) {
        let (t, n, states) = (self.t, self.t.n, given.model.states());
        let (noise, h) = (&given.model.disturbance(given.first).root, &given.readings.loadings);
        let [moved, moved_seen, noise_seen] = split_mut(matrices, t.area());
        t.times(&given.model.transition, given.previous).right_lower().store(moved);
        t.times(h, moved).store(moved_seen);
        t.times(h, noise).store(noise_seen);
        for q in 0..n {
            let column = |matrix: &[Tile], j: usize| matrix[j / 4 * n + q][j % 4];
            let unit = |j: usize| if q == j / 4 { UNIT_TILE[j % 4] } else { ZERO };
            for j in 0..states {
                self.entries[j * n + q] = [column(moved_seen, j), column(moved, j), unit(j)];
            }
            for j in 0..self.shared - states {
                self.entries[(states + j) * n + q] =
                    [column(noise_seen, j), column(noise, j), ZERO];
            }
            for j in 0..given.readings.count {
                self.entries[(self.shared + j) * n + q] = [unit(j), ZERO, ZERO];
            }
        }
        state_variances(t, self.predicted, &self.entries[..self.shared * n]);
    }

    /// Conditions on the readings one at a time, by regressing all later rows of the array on each.
    /// Writes F^(−1/2), −G, −W and the constraints to `gains`. An exact reading whose conditional
    /// variance is 0 becomes a constraint instead.
    #[inline(always)]
    fn condition_on_readings(&mut self, readings: &Readings, gains: &mut [Tile]) -> Step {
        let (t, n, shared) = (self.t, self.t.n, self.shared);
        gains[..GAINS * t.area()].fill(ZERO_TILE);
        let [whitener, minus_gain, minus_error_gain, constraints] = split_mut(gains, t.area());
        let mut step = Step::default();
        for i in 0..readings.count {
            let variance = self.covariances::<READING>(i, self.sources.min(shared + i + 1));
            let is_exact = i >= readings.noisy;
            let is_known = is_exact && variance <= self.rounding_variance(readings, i);
            let (out, scale) = if is_known {
                (&mut *constraints, 1.0)
            } else {
                (&mut *whitener, 1.0 / variance.sqrt())
            };
            for j in 0..=i {
                *t.entry_mut(out, i, j) =
                    scale * self.entries[(shared + j) * n + i / 4][READING].0[i % 4];
            }
            step.redundant |= is_known;
            if !is_known {
                self.eliminate::<READING>(i, shared + i + 1, variance);
                step.log_peak -= 0.5 * (if is_exact { TAU * variance } else { variance }).ln();
            }
        }
        for j in 0..readings.count {
            for q in 0..n {
                minus_gain[j / 4 * n + q][j % 4] = self.entries[(shared + j) * n + q][STATE];
                minus_error_gain[j / 4 * n + q][j % 4] = self.entries[(shared + j) * n + q][ERROR];
            }
        }
        step
    }

    /// Conditions on the entries of x' one at a time, which is a Cholesky factorisation of its filtered
    /// covariance. Writes S' and J to `link`, and then V, which is the covariance that is left in the
    /// rows of ξ.
    #[inline(always)]
    fn condition_on_state(&mut self, given: &Given<'_>, filtered: &mut [Quad], link: &mut [Tile]) {
        let (t, n, states) = (self.t, self.t.n, given.model.states());
        let mut vanished = 0.0;
        if given.readings.count > given.readings.noisy {
            vanished = VANISHED * VANISHED;
            state_variances(t, filtered, &self.entries[..self.sources * n]);
            for i in (0..states)
                .filter(|&i| element(filtered, i) < vanished * element(self.predicted, i))
            {
                (0..self.sources).for_each(|j| self.entries[j * n + i / 4][STATE].0[i % 4] = 0.0);
            }
        }
        link[..LINK * t.area()].fill(ZERO_TILE);
        let [factor, smoother_gain, backward_noise] = split_mut(link, t.area());
        for i in 0..states {
            let variance = self.covariances::<STATE>(i, self.sources);
            if variance < UNDERFLOW.max(vanished * element(self.predicted, i)) {
                continue;
            }
            self.eliminate::<STATE>(i, self.sources, variance);
            let scale = 1.0 / variance.sqrt();
            for q in 0..n {
                factor[i / 4 * n + q][i % 4] = t.scale(self.pivot[q][STATE], scale);
                smoother_gain[i / 4 * n + q][i % 4] = t.scale(self.pivot[q][ERROR], scale);
            }
        }
        for j in 0..n {
            for q in 0..n {
                let mut sum = ZERO_TILE;
                for column in self.entries[..self.sources * n].chunks_exact(n) {
                    for lane in 0..4 {
                        sum[lane] =
                            t.scale_add(column[q][ERROR], column[j][ERROR].0[lane], sum[lane]);
                    }
                }
                backward_noise[j * n + q] = sum;
            }
        }
    }

    /// Finds the covariances of row `i` of `BLOCK` with that block and those below it, and returns
    /// the row's variance.
    #[inline(always)]
    fn covariances<const BLOCK: usize>(&mut self, i: usize, columns: usize) -> f64 {
        let t = self.t;
        for q in 0..t.n {
            let mut sums = [ZERO; 3];
            for column in self.entries[..columns * t.n].chunks_exact(t.n) {
                let weight = column[i / 4][BLOCK].0[i % 4];
                for block in BLOCK..3 {
                    sums[block] = t.scale_add(column[q][block], weight, sums[block]);
                }
            }
            self.pivot[q] = sums;
        }
        self.pivot[i / 4][BLOCK].0[i % 4]
    }

    /// Subtracts from every row its regression on row `i` of `BLOCK`.
    #[inline(always)]
    fn eliminate<const BLOCK: usize>(&mut self, i: usize, columns: usize, variance: f64) {
        let (t, scale) = (self.t, -1.0 / variance);
        for column in self.entries[..columns * t.n].chunks_exact_mut(t.n) {
            let weight = scale * column[i / 4][BLOCK].0[i % 4];
            for (entries, pivot) in column.iter_mut().zip(&self.pivot[..t.n]) {
                for block in BLOCK..3 {
                    entries[block] = t.scale_add(pivot[block], weight, entries[block]);
                }
            }
        }
    }

    /// The variance that rounding alone could give to exact reading `i`, given the readings before it. By
    /// then its row is a combination of theirs, and each brings its rounding.
    fn rounding_variance(&self, readings: &Readings, i: usize) -> f64 {
        let (t, deviation) = (self.t, |k| element(self.predicted, k).sqrt());
        let of_reading = |j: usize| {
            let size = (0..4 * t.n).map(|k| t.entry(&readings.loadings, j, k).abs() * deviation(k));
            self.entries[(self.shared + j) * t.n + i / 4][READING].0[i % 4].abs()
                * size.sum::<f64>()
        };
        (VANISHED * (0..=i).map(of_reading).sum::<f64>()).powi(2).max(UNDERFLOW)
    }
}

#[inline(always)]
fn state_variances(t: Tiling, variances: &mut [Quad], sources: &[Entries]) {
    for q in 0..t.n {
        let mut sum = ZERO;
        for column in sources.chunks_exact(t.n) {
            sum = t.mul_add(column[q][STATE], column[q][STATE], sum);
        }
        variances[q] = sum;
    }
}
