//! The smoothed covariances of a piece, added up.
//!
//! The covariance of the noise is a difference of such sums. That loses digits if the data leave
//! some combination of states vague, and then the sums are taken again as square roots.

use std::ops::Range;

use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};
use faer::{Mat, concat};

use super::statistics::LgssmStatistics;
use crate::kalman::lanes::Totals;
use crate::kalman::smoother::Smoothed;
use crate::kalman::step::LINK;
use crate::model::{Lgssm, LgssmField};
use crate::schedule::piece::Piece;
use crate::tiles::{Tile, Tiling, split_mut};

/// The most that the terms of a variance may exceed the noise that is left of them.
const MOST_CANCELLED: f64 = 1e7;

/// The covariance of the state over each group of rows.
#[derive(Clone, Copy)]
pub(crate) enum ByGroup<'a> {
    Sums(&'a [Tile]),
    Roots(&'a [Mat<f64>]),
}

/// The number of rows that are in both.
#[inline(always)]
fn overlap(a: &Range<usize>, b: &Range<usize>) -> f64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)) as f64
}

pub(crate) struct Sums {
    counted: Range<usize>,
    pub(crate) totals: Totals,
}

impl Sums {
    pub(crate) fn new(model: &Lgssm, piece: &Piece) -> Self {
        let [by_position, by_group] =
            [4, piece.groups.len()].map(|count| model.tiling.zeros(count));
        Self { counted: piece.counted.clone(), totals: Totals { by_position, by_group } }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, t: Tiling, smoothed: Smoothed<'_>) {
        let rows = overlap(&smoothed.rows, &self.counted);
        let [first, later, earlier, lagged] = split_mut(&mut self.totals.by_position, t.area());
        t.accumulate(if smoothed.first { first } else { later }, rows, smoothed.covariance);
        if !smoothed.last {
            let next = smoothed.rows.start + 1..smoothed.rows.end + 1;
            t.accumulate(earlier, overlap(&next, &self.counted), smoothed.covariance);
        }
        t.accumulate(lagged, rows, smoothed.lagged);
        t.accumulate(
            &mut self.totals.by_group[smoothed.group * t.area()..],
            rows,
            smoothed.covariance,
        );
    }

    /// Whether a noise variance that is learned would lose its digits, as a difference of terms
    /// of size (Σⱼ |Mᵢⱼ| sd(xⱼ))², for M = A or C.
    pub(crate) fn swamp_the_noise(&self, model: &Lgssm) -> bool {
        let (t, system, [first, later]) =
            (model.tiling, &model.system, model.tiling.split(&self.totals.by_position));
        let deviation = |j| {
            ((t.entry(first, j, j) + t.entry(later, j, j)).abs() / self.counted.len() as f64).sqrt()
        };
        let deviations: Vec<f64> = (0..model.states()).map(deviation).collect();
        let swamps = |weights: &Mat<f64>, noise: &dyn Fn(usize) -> f64| {
            let terms = |i| {
                weights
                    .row(i)
                    .iter()
                    .zip(&deviations)
                    .map(|(w, deviation)| w.abs() * deviation)
                    .sum::<f64>()
            };
            (0..weights.nrows())
                .any(|i| noise(i) > 0.0 && terms(i).powi(2) > MOST_CANCELLED * noise(i))
        };
        model.is_free(LgssmField::TransitionNoise)
            && swamps(&system.transition, &|i| system.transition_noise[(i, i)])
            || model.is_free(LgssmField::ObservationNoise)
                && swamps(&system.observation, &|i| system.observation_noise.entry(i, i))
    }

    pub(crate) fn by_group(&self) -> ByGroup<'_> {
        ByGroup::Sums(&self.totals.by_group)
    }

    /// Adds the covariances of the initial state and of the transitions, the latter from `roots`
    /// if there are any.
    pub(crate) fn add_to(
        &self,
        model: &Lgssm,
        roots: Option<&Roots>,
        statistics: &mut LgssmStatistics,
    ) {
        let (k, _, u) = model.system.shape();
        let [first, later, earlier, lagged] =
            model.tiling.split(&self.totals.by_position).map(|sum| model.tiling.unpack(sum, k));
        statistics.initial.add_scatter(|i, j| first[(i, j)]);

        // With w = xₜ − A xₜ₋₁, Cov(w, xₜ₋₁) and Cov(w).
        let a = model.system.transition.as_ref();
        let (cross, noise) = if let Some(Roots { transitions, .. }) = roots {
            let (before, noise) = transitions.split_at_row(k);
            (product(noise, before.transpose()), outer_square(noise))
        } else {
            let cross = &lagged - product(a, earlier.as_ref());
            let noise =
                later - product(a, lagged.transpose()) - product(cross.as_ref(), a.transpose());
            (cross, noise)
        };
        statistics.transition.add_scatter(|i, j| {
            match (i.checked_sub(k + u), j.checked_sub(k + u)) {
                (Some(i), Some(j)) => noise[(i, j)],
                (Some(i), None) if j < k => cross[(i, j)],
                (None, None) if i < k => earlier[(i, j)],
                _ => 0.0,
            }
        });
    }
}

/// Lower-triangular roots of sums of covariances.
pub(crate) struct Roots {
    counted: Range<usize>,
    /// Of xₜ₋₁ above xₜ − A xₜ₋₁.
    transitions: Mat<f64>,
    by_group: Vec<Mat<f64>>,
}

impl Roots {
    pub(crate) fn new(model: &Lgssm, piece: &Piece) -> Self {
        let k = model.states();
        Self {
            counted: piece.counted.clone(),
            transitions: Mat::zeros(2 * k, 2 * k),
            by_group: vec![Mat::zeros(k, k); piece.groups.len()],
        }
    }

    pub(crate) fn add(&mut self, model: &Lgssm, smoothed: Smoothed<'_>) {
        let (t, k, weight) =
            (model.tiling, model.states(), overlap(&smoothed.rows, &self.counted).sqrt());
        let [factor, smoother_gain, backward_noise] =
            t.split::<LINK>(smoothed.link).map(|matrix| t.unpack(matrix, k));
        let root = |covariance: &Mat<f64>| Factor::new(covariance.as_ref()).root() * weight;
        let errors = root(&t.unpack(smoothed.error_covariance, k));
        let state = product(factor.as_ref(), errors.as_ref());
        absorb(&mut self.by_group[smoothed.group], state.clone());
        if smoothed.first {
            return;
        }
        let previous = t.unpack(smoothed.previous, k);
        let rest = root(&backward_noise);
        let errors = concat![[product(smoother_gain.as_ref(), errors.as_ref()), rest]];
        let before = product(previous.as_ref(), errors.as_ref());
        let moved = product(model.system.transition.as_ref(), before.as_ref());
        let both = Mat::from_fn(2 * k, before.ncols(), |i, j| match i.checked_sub(k) {
            None => before[(i, j)],
            Some(i) if j < state.ncols() => state[(i, j)] - moved[(i, j)],
            Some(i) => -moved[(i, j)],
        });
        absorb(&mut self.transitions, both);
    }

    pub(crate) fn by_group(&self) -> ByGroup<'_> {
        ByGroup::Roots(&self.by_group)
    }
}

/// L Lᵀ += X Xᵀ. One reflection clears each row of X.
fn absorb(root: &mut Mat<f64>, mut columns: Mat<f64>) {
    let mut along = vec![0.0; root.nrows()];
    for j in 0..root.nrows() {
        let (kept, along) = (&mut root.col_as_slice_mut(j)[j..], &mut along[j..]);
        along.fill(0.0);
        for column in (0..columns.ncols()).map(|column| &columns.col_as_slice(column)[j..]) {
            along.iter_mut().zip(column).for_each(|(sum, value)| *sum += value * column[0]);
        }
        let (pivot, length) = (kept[0], (kept[0] * kept[0] + along[0]).sqrt());
        if length == 0.0 {
            continue;
        }
        for (kept, along) in kept.iter_mut().zip(&mut *along) {
            let new = (pivot * *kept + *along) / length;
            (*along, *kept) = ((*kept + new) / (pivot + length), new);
        }
        for column in 0..columns.ncols() {
            let column = &mut columns.col_as_slice_mut(column)[j..];
            let weight = column[0];
            column.iter_mut().zip(&*along).for_each(|(value, along)| *value -= weight * along);
        }
    }
}
