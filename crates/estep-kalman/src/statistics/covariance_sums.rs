//! The smoothed covariances of a piece, added up.
//!
//! The smoothed covariance of the noise, such as that of xₜ − A xₜ₋₁, is a difference of such sums. The
//! subtraction loses digits if some combination of states has a very large smoothed variance. In that
//! case the sums are computed again in square-root form, by `Roots`.

use std::ops::Range;

use estep_numeric::Data;
use estep_numeric::factor::Factor;
use estep_numeric::slices::{add_scaled, dot};

use super::Statistics;
use crate::Matrix;
use crate::model::{Field, Kalman};
use crate::recursion::lanes::Totals;
use crate::recursion::smoother::Smoothed;
use crate::recursion::step::LINK;
use crate::schedule::piece::Piece;
use crate::tiles::{Tile, Tiling, split_mut};

/// The square-root form is used once the terms that cancel in a noise variance are this many times that
/// variance.
const MOST_CANCELLED: f64 = 1e7;

/// The covariance of the state over each group of rows, or at each row if C or R varies.
#[derive(Clone, Copy)]
pub(crate) enum ByGroup<'a> {
    Sums(&'a [Tile]),
    /// Each is an X whose XᵀX is the sum.
    Roots(&'a [Matrix]),
}

/// The number of rows that are in both.
#[inline(always)]
fn overlap(a: &Range<usize>, b: &Range<usize>) -> f64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)) as f64
}

pub(crate) struct Sums {
    counted: Range<usize>,
    /// Where the piece begins in the data.
    first_row: usize,
    /// With Vₜ the smoothed covariance of xₜ: Σ Vₜ over the first rows of sequences, then Σ Vₜ, Σ Vₜ₋₁
    /// and Σ Cov(xₜ, xₜ₋₁) over all later rows t.
    by_position: Vec<Tile>,
    by_group: Vec<Tile>,
    /// Σ A Vₜ₋₁, Σ A Vₜ₋₁ Aᵀ and Σ A Cov(xₜ₋₁, xₜ), and then room for one term.
    moved: Vec<Tile>,
    /// If A varies, the A of the transition into the row that was added last.
    transition: Vec<Tile>,
}

impl Sums {
    pub(crate) fn new(model: &Kalman, piece: &Piece) -> Self {
        let groups = if model.observation_varies() { piece.rows.len() } else { piece.groups.len() };
        let [by_position, by_group, moved] = [4, groups, 4].map(|count| model.tiling.zeros(count));
        let (counted, transition) = (piece.counted.clone(), model.transition.clone());
        Self { counted, first_row: piece.rows.start, by_position, by_group, moved, transition }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, t: Tiling, smoothed: Smoothed<'_>) {
        let rows = overlap(&smoothed.rows, &self.counted);
        let [first, later, earlier, lagged] = split_mut(&mut self.by_position, t.area());
        t.accumulate(if smoothed.first { first } else { later }, rows, smoothed.covariance);
        if !smoothed.last {
            let next = smoothed.rows.start + 1..smoothed.rows.end + 1;
            t.accumulate(earlier, overlap(&next, &self.counted), smoothed.covariance);
        }
        t.accumulate(lagged, rows, smoothed.lagged);
        t.accumulate(&mut self.by_group[smoothed.group * t.area()..], rows, smoothed.covariance);
    }

    /// Takes the sums of a whole piece that was smoothed in lanes.
    pub(crate) fn set(&mut self, totals: Totals) {
        (self.by_position, self.by_group) = (totals.by_position, totals.by_group);
    }

    /// [`Self::add`] for one row of a model that varies. Rows come last first, and all are counted.
    pub(crate) fn add_varying(&mut self, model: &Kalman, data: Data<'_>, smoothed: Smoothed<'_>) {
        let (t, row) = (model.tiling, smoothed.rows.start);
        if model.varies(Field::Transition) {
            if !smoothed.last {
                add_moved(t, &mut self.moved, &self.transition, smoothed.covariance);
            }
            let inputs = data.input(self.first_row + row);
            for entry in model.varying(Field::Transition) {
                let [i, j] = entry.position;
                *t.entry_mut(&mut self.transition, i, j) = inputs[entry.input];
            }
            t.add_product_transposed(
                &mut self.moved[2 * t.area()..],
                &self.transition,
                smoothed.lagged,
            );
        }
        let group = if model.observation_varies() { row } else { smoothed.group };
        self.add(t, Smoothed { group, ..smoothed });
    }

    /// Whether the estimate of Q or R, if it is among the `learned` fields, would lose its digits to
    /// cancellation. Noise variance i is a difference of terms of size (Σⱼ |Mᵢⱼ| sd(xⱼ))², where M is A
    /// or C and sd is the smoothed standard deviation. A time-varying model is not checked.
    pub(crate) fn swamp_the_noise(&self, model: &Kalman, learned: &[Field]) -> bool {
        let (t, system) = (model.tiling, &model.system);
        let [first, later] = t.split(&self.by_position);
        let deviation = |j| {
            ((t.entry(first, j, j) + t.entry(later, j, j)).abs() / self.counted.len() as f64).sqrt()
        };
        let deviations: Vec<f64> = (0..model.states()).map(deviation).collect();
        let swamps = |weights: &Matrix, noise: &dyn Fn(usize) -> f64| {
            let terms = |i| weights.row(i).iter().zip(&deviations).map(|(w, sd)| w.abs() * sd);
            (0..weights.rows()).any(|i| {
                noise(i) > 0.0 && terms(i).sum::<f64>().powi(2) > MOST_CANCELLED * noise(i)
            })
        };
        !model.is_varying()
            && (learned.contains(&Field::TransitionNoise)
                && swamps(&system.transition, &|i| system.transition_noise[(i, i)])
                || learned.contains(&Field::ObservationNoise)
                    && swamps(&system.observation, &|i| system.observation_noise.entry(i, i)))
    }

    pub(crate) fn by_group(&self) -> ByGroup<'_> {
        ByGroup::Sums(&self.by_group)
    }

    /// Adds the covariances of the initial state and of the transitions, the latter from `roots`
    /// if there are any.
    pub(crate) fn add_to(
        mut self,
        model: &Kalman,
        roots: Option<&Roots>,
        statistics: &mut Statistics,
    ) {
        let (t, (k, _, u)) = (model.tiling, model.system.shape());
        let [first, later, earlier, lagged] = t.split(&self.by_position);
        statistics.initial.add_scatter(|i, j| t.entry(first, i, j));
        if !model.varies(Field::Transition) {
            add_moved(t, &mut self.moved, &model.transition, earlier);
            t.add_product_transposed(&mut self.moved[2 * t.area()..], &model.transition, lagged);
        }

        // With w = xₜ − A xₜ₋₁: Cov(w, xₜ₋₁) and Cov(w).
        let [moved, moved_twice, moved_lagged] = t.split(&self.moved);
        let joint = roots.map(|roots| roots.transitions.transposed().times(&roots.transitions));
        let cross = |i, j| match &joint {
            Some(joint) => joint[(k + i, j)],
            None => t.entry(lagged, i, j) - t.entry(moved, i, j),
        };
        let noise = |i, j| match &joint {
            Some(joint) => joint[(k + i, k + j)],
            None => {
                (t.entry(later, i, j) - t.entry(moved_lagged, i, j))
                    - (t.entry(moved_lagged, j, i) - t.entry(moved_twice, i, j))
            }
        };
        statistics.transition.add_scatter(|i, j| {
            match (i.checked_sub(k + u), j.checked_sub(k + u)) {
                (Some(i), Some(j)) => noise(i, j),
                (Some(i), None) if j < k => cross(i, j),
                (None, None) if i < k => t.entry(earlier, i, j),
                _ => 0.0,
            }
        });
    }
}

/// Adds A V and A V Aᵀ to the first two of the [`Sums::moved`].
fn add_moved(t: Tiling, sums: &mut [Tile], transition: &[Tile], covariance: &[Tile]) {
    let [once, twice, _, term] = split_mut(sums, t.area());
    t.product(term, transition, covariance);
    t.accumulate(once, 1.0, term);
    t.add_product_transposed(twice, term, transition);
}

/// Upper-triangular roots X of sums of covariances XᵀX. Each row of a root is an independent source
/// of variation, and each column a variable.
pub(crate) struct Roots {
    counted: Range<usize>,
    /// The root for the joint covariance of xₜ₋₁ and the state disturbance xₜ − A xₜ₋₁.
    transitions: Matrix,
    by_group: Vec<Matrix>,
}

impl Roots {
    pub(crate) fn new(model: &Kalman, piece: &Piece) -> Self {
        let k = model.states();
        Self {
            counted: piece.counted.clone(),
            transitions: Matrix::zeros(2 * k, 2 * k),
            by_group: vec![Matrix::zeros(k, k); piece.groups.len()],
        }
    }

    pub(crate) fn add(&mut self, model: &Kalman, smoothed: Smoothed<'_>) {
        let (t, k) = (model.tiling, model.states());
        let weight = overlap(&smoothed.rows, &self.counted).sqrt();
        let transposed = |tiles: &[Tile]| Matrix::from_fn(k, k, |i, j| t.entry(tiles, j, i));
        let root = |covariance: &[Tile]| {
            let factor = Factor::from_fn(k, |i, j| t.entry(covariance, i, j));
            Matrix::from_fn(factor.rank(), k, |i, j| weight * factor.column(i)[j])
        };
        // xₜ and xₜ₋₁ vary with the standardised filter error ξ and the diffuse vector δ. xₜ₋₁ also
        // varies with the backward noise. `state` and `before` are their roots, with one row for each
        // such source.
        let [factor, smoother_gain, backward_noise] = t.split::<LINK>(smoothed.link);
        let (errors, previous) = (root(smoothed.error_covariance), transposed(smoothed.previous));
        let mut state = errors.times(&transposed(factor));
        let mut before = errors.times(&transposed(smoother_gain)).times(&previous);
        if let Some((start, _)) = smoothed.start.filter(|_| weight > 0.0) {
            let [spread, earlier_spread] = start.spreads(t);
            state.append(&transposed(spread));
            before.append(&transposed(earlier_spread));
        }
        absorb(&mut self.by_group[smoothed.group], state.clone());
        if smoothed.first {
            return;
        }
        before.append(&root(backward_noise).times(&previous));
        let moved = |i: usize, j: usize| dot(model.system.transition.row(j), before.row(i));
        let both = Matrix::from_fn(before.rows(), 2 * k, |i, j| match j.checked_sub(k) {
            None => before[(i, j)],
            Some(j) if i < state.rows() => state[(i, j)] - moved(i, j),
            Some(j) => -moved(i, j),
        });
        absorb(&mut self.transitions, both);
    }

    pub(crate) fn by_group(&self) -> ByGroup<'_> {
        ByGroup::Roots(&self.by_group)
    }
}

/// Updates the triangular `root` so that XᵀX grows by YᵀY, for Y the `sources`. One Householder
/// reflection clears each column of Y.
fn absorb(root: &mut Matrix, mut sources: Matrix) {
    let mut along = vec![0.0; root.rows()];
    for j in 0..root.rows() {
        let (kept, along) = (&mut root.row_mut(j)[j..], &mut along[j..]);
        along.fill(0.0);
        (0..sources.rows()).for_each(|i| add_scaled(along, sources[(i, j)], &sources.row(i)[j..]));
        let (pivot, length) = (kept[0], (kept[0] * kept[0] + along[0]).sqrt());
        if length == 0.0 {
            continue;
        }
        for (kept, along) in kept.iter_mut().zip(&mut *along) {
            let new = (pivot * *kept + *along) / length;
            (*along, *kept) = ((*kept + new) / (pivot + length), new);
        }
        for i in 0..sources.rows() {
            let weight = sources[(i, j)];
            add_scaled(&mut sources.row_mut(i)[j..], -weight, along);
        }
    }
}
