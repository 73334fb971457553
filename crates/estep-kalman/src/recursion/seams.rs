//! Checks that filtering and smoothing a long sequence in overlapping windows gave the same results as
//! one pass would.
//!
//! Each window is treated as a sequence of its own, so its state estimates are wrong near its ends. In
//! most models that error dies out within the margins, where windows overlap. Two neighbouring windows
//! both estimate the state at the last row before the cut between them, and a *seam* records one such
//! estimate. The first window starts correctly, so if the filtered means and covariances agree at every
//! cut, all are right by induction. The same argument runs backwards for the smoothed ones.

use std::ops::Range;

use estep_numeric::Merge;

use super::steps::Steps;
use crate::model::Kalman;
use crate::schedule::plan::MARGIN;
use crate::tiles::{Quad, Tile, element};

/// Two windows agree if their estimates differ by less than this many standard deviations.
const AGREEMENT: f64 = 1e-10;
/// Their means may also differ by this share of the mean, which allows for rounding.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The number of complete rows in which the covariance settles, if that is so soon that windows are
/// likely to agree. After t rows, an error in the first mean has shrunk by Φᵗ, where Φ = (I − G H) A,
/// and one in the first covariance by Φᵗ on both sides. So the covariance must settle within half a
/// margin for the mean to settle within the whole.
pub(crate) fn settling_rows(model: &Kalman, steps: &mut Steps) -> Option<usize> {
    // Exact readings leave deviations of 0, and so no tolerance for the seams.
    if model.reduction.exact() > 0 || model.is_varying() {
        return None;
    }
    let (mut rows, mut is_steady) = (0, false);
    steps.of_complete_rows(model, MARGIN / 2, &mut |step, _| {
        (rows, is_steady) = (rows + 1, step.steady)
    });
    is_steady.then_some(rows)
}

/// A window's beliefs about the last row before a cut.
#[derive(Debug, Default)]
pub(crate) struct Seam {
    /// The first row after the cut, or 0 if there is no cut.
    row: usize,
    /// Each entry of the recorded means and covariances, with the tolerance for the neighbour's entry.
    numbers: Vec<(f64, f64)>,
    /// The rounding of the filtered mean, in deviations.
    rounding: f64,
}

impl Seam {
    /// The seams at the start and at the end of the `counted` rows, in a window of this many `rows`.
    pub(crate) fn around(counted: Range<usize>, rows: usize) -> [Self; 2] {
        [counted.start, counted.end % rows].map(|row| Self { row, ..Self::default() })
    }

    /// The seam, if any, whose cut lies just before `row`.
    #[inline]
    pub(crate) fn at(seams: &mut [Self; 2], row: usize) -> Option<&mut Self> {
        seams.iter_mut().find(|seam| seam.row == row)
    }

    /// Records the filtered mean, and the Cholesky factor of the filtered covariance. The tolerances
    /// are relative to the factor's diagonal, which holds conditional standard deviations.
    pub(crate) fn filtered(&mut self, model: &Kalman, mean: &[Quad], factor: &[Tile]) {
        for i in 0..model.states() {
            let (mean, pivot) = (element(mean, i), model.tiling.entry(factor, i, i));
            self.numbers.push((mean, AGREEMENT * pivot + ROUNDING * mean.abs()));
            self.numbers
                .extend((0..=i).map(|j| (model.tiling.entry(factor, i, j), AGREEMENT * pivot)));
            if pivot > 0.0 {
                self.rounding = self.rounding.max(ROUNDING * mean.abs() / pivot);
            }
        }
    }

    /// Makes the seam disagree with any neighbour.
    pub(crate) fn spoil(&mut self) {
        self.numbers.push((f64::NAN, 0.0));
    }

    /// Records the smoothed mean and covariance of the standardised filter error ξ.
    pub(crate) fn smoothed(&mut self, model: &Kalman, mean: &[Quad], covariance: &[Tile]) {
        let entry = |i, j| model.tiling.entry(covariance, i, j);
        let deviation = |i| entry(i, i).abs().sqrt();
        for i in 0..model.states() {
            self.numbers.push((element(mean, i), AGREEMENT * deviation(i) + self.rounding));
            self.numbers
                .extend((0..=i).map(|j| (entry(i, j), AGREEMENT * deviation(i) * deviation(j))));
        }
    }

    /// The two outer seams of some neighbouring stretches, if those between them agree.
    pub(crate) fn join(stretches: Vec<[Self; 2]>) -> Option<[Self; 2]> {
        let mut stretches = stretches.into_iter();
        let first = stretches.next()?;
        stretches.try_fold(first, |[start, end], [left, right]| {
            end.agrees_with(&left).then_some([start, right])
        })
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let close = |(a, b): (&(f64, f64), &(f64, f64))| (a.0 - b.0).abs() <= a.1.min(b.1);
        self.numbers.len() == other.numbers.len()
            && self.numbers.iter().zip(&other.numbers).all(close)
    }
}

/// The sum over some neighbouring windows, with the seams at its two ends.
pub(crate) struct Joined<T> {
    sum: T,
    ends: [Seam; 2],
    agrees: bool,
}

impl<T> Joined<T> {
    pub(crate) fn new(sum: T, ends: [Seam; 2]) -> Self {
        Self { sum, ends, agrees: true }
    }

    /// The sum, if the windows agreed at every cut.
    pub(crate) fn exact(self) -> Option<T> {
        self.agrees.then_some(self.sum)
    }
}

impl<T: Merge> Merge for Joined<T> {
    fn merge(&mut self, other: Self) {
        let [left, right] = other.ends;
        self.agrees &= other.agrees && self.ends[1].agrees_with(&left);
        self.ends[1] = right;
        self.sum.merge(other.sum);
    }
}
