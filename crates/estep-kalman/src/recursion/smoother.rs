//! The smoother: a backward pass over ξ, the standardised error of the filter.
//!
//! The filter writes the state as xₜ = mₜ + Sₜ ξₜ, where mₜ and Sₜ Sₜᵀ are the filtered mean and
//! covariance. Each step also gives ξₜ₋₁ = W vₜ + J ξₜ + N(0, V), where vₜ is the innovation; see
//! `step`. At the last row, ξ is standard normal given all the data. So its smoothed mean e and
//! covariance Σ follow backwards as eₜ₋₁ = W vₜ + J eₜ and Σₜ₋₁ = J Σₜ Jᵀ + V. Then xₜ has the smoothed
//! mean mₜ + Sₜ eₜ and covariance Sₜ Σₜ Sₜᵀ, and Cov(xₜ, xₜ₋₁) = Sₜ Σₜ (Sₜ₋₁ J)ᵀ.
//!
//! This is the Rauch–Tung–Striebel smoother in the basis of ξ, where the smoother gain J is a
//! contraction.

use std::ops::Range;

use estep_numeric::Data;
use estep_numeric::factor::Factor;

use super::diffuse::DiffuseStart;
use super::seams::Seam;
use super::step::{LINK, SETTLED};
use super::track::Track;
use crate::model::Kalman;
use crate::model::terms::add_noise;
use crate::tiles::{Quad, Tile, Tiling, ZERO, ZERO_TILE, element_mut};

/// The smoothed covariances that some rows share.
pub(crate) struct Smoothed<'a> {
    pub(crate) rows: Range<usize>,
    pub(crate) group: usize,
    /// Whether this is the first row of its sequence, and whether it is the last.
    pub(crate) first: bool,
    pub(crate) last: bool,
    /// Cov(xₜ)
    pub(crate) covariance: &'a [Tile],
    /// Cov(xₜ, xₜ₋₁), which is zero at the first row.
    pub(crate) lagged: &'a [Tile],
    /// What those two came from: the smoothed covariance Σₜ of ξ, the step's link (Sₜ, J, V), and Sₜ₋₁.
    pub(crate) error_covariance: &'a [Tile],
    pub(crate) link: &'a [Tile],
    pub(crate) previous: &'a [Tile],
    /// If the diffuse start reaches this row, that start and the row's place in its sequence.
    pub(crate) start: Option<(&'a DiffuseStart, usize)>,
}

impl Track {
    /// Smooths the sequence that was just filtered: its means in place, and its covariances through
    /// `visit`, last row first.
    pub(crate) fn smooth(
        &mut self,
        model: &Kalman,
        data: Data<'_>,
        mut visit: impl FnMut(Tiling, Smoothed<'_>),
    ) {
        let (tiling, states) = (model.tiling, model.states());
        self.vectors.fill(ZERO);
        self.matrices.clear();
        self.matrices.resize(6 * tiling.area(), ZERO_TILE);
        (0..states).for_each(|i| *tiling.entry_mut(&mut self.matrices, i, i) = 1.0);

        let (mut last, first_row) = (true, self.step_runs[0].rows.start);
        for run in self.step_runs.iter().rev() {
            if let Some(seam) = Seam::at(&mut self.seams, run.rows.end) {
                seam.smoothed(model, &self.vectors, &self.matrices);
            }
            let (previous, link) = self.steps.link(model, data, run.step);
            let place = run.rows.start - first_row;
            if place < self.start.rows {
                self.start.go_back(tiling, place, link, previous);
            }
            let start = (place < self.start.rows).then_some((&self.start, place));
            tiling.run(
                #[inline(always)]
                |t| {
                    let rows =
                        &mut self.rows[run.rows.start * t.stride()..run.rows.end * t.stride()];
                    smooth_means(t, link, rows, &mut self.vectors);

                    let [factor, smoother_gain, backward_noise] = t.split::<LINK>(link);
                    let (error_covariance, rest) = self.matrices.split_at_mut(t.area());
                    let mut local = [ZERO_TILE; 5];
                    let [earlier, partial, carried, covariance, lagged] =
                        t.scratch(&mut local, rest);
                    // `error_covariance` is Σₜ, `earlier` is Σₜ₋₁, and `carried` is Sₜ₋₁ J.
                    t.times(previous, smoother_gain).left_lower().store(carried);
                    let mut end = run.rows.end;
                    while end > run.rows.start {
                        t.times(smoother_gain, error_covariance).store(partial);
                        t.times_transposed(partial, smoother_gain).symmetric().store(earlier);
                        t.accumulate(earlier, 1.0, backward_noise);
                        t.times(factor, error_covariance).left_lower().store(partial);
                        t.times_transposed(partial, factor)
                            .right_lower()
                            .symmetric()
                            .store(covariance);
                        t.times_transposed(partial, carried).store(lagged);
                        if let Some((start, _)) = start {
                            let [to_covariance, to_lagged] = start.covariances(t);
                            t.accumulate(covariance, 1.0, to_covariance);
                            t.accumulate(lagged, 1.0, to_lagged);
                        }

                        let steady = !last
                            && end - run.rows.start > 1
                            && has_settled(t, earlier, error_covariance);
                        let from = if steady { run.rows.start } else { end - 1 };
                        let (group, first) = (run.group, run.step == 0);
                        visit(
                            t,
                            Smoothed {
                                rows: from..end,
                                group,
                                first,
                                last,
                                covariance,
                                lagged,
                                error_covariance,
                                link,
                                previous,
                                start,
                            },
                        );
                        error_covariance.copy_from_slice(earlier);
                        (end, last) = (from, false);
                    }
                },
            );
        }
    }

    /// [`Self::smooth`], compiled once for the callers whose `visit` is not worth inlining.
    pub(crate) fn visit_smoothed(
        &mut self,
        model: &Kalman,
        data: Data<'_>,
        visit: &mut dyn FnMut(Smoothed<'_>),
    ) {
        self.smooth(model, data, |_, smoothed| visit(smoothed));
    }

    /// Replaces the means of the sequence that was just filtered by a path drawn from the posterior.
    pub(crate) fn draw_path(
        &mut self,
        model: &Kalman,
        data: Data<'_>,
        normal: &mut dyn FnMut() -> f64,
    ) {
        let (tiling, states, stride) = (model.tiling, model.states(), model.tiling.stride());
        let mut draw_errors = |errors: &mut [Quad], count: usize| {
            errors.fill(ZERO);
            (0..count).for_each(|i| *element_mut(errors, i) = normal());
        };
        if self.start.rows > 0 {
            draw_errors(&mut self.vectors, model.system.diffuse.len());
            let slots = &mut self.rows[self.step_runs[0].rows.start * stride..];
            self.start.shift_rows(tiling, slots, Some(&self.vectors));
        }
        draw_errors(&mut self.vectors, states);
        let mut noise = Factor::default();
        for run in self.step_runs.iter().rev() {
            let (_, link) = self.steps.link(model, data, run.step);
            let [_, _, backward_noise] = tiling.split::<LINK>(link);
            noise.refactor(states, |i, j| tiling.entry(backward_noise, i, j));
            let rows = &mut self.rows[run.rows.start * stride..run.rows.end * stride];
            for row in rows.chunks_exact_mut(stride) {
                add_noise(&mut row[stride / 2..], &noise, normal);
            }
            smooth_means(tiling, link, rows, &mut self.vectors);
        }
    }
}

/// The backward recursion of the means, for rows that share S and J: eₜ₋₁ = W v + J eₜ. The first of
/// `vectors` is e, the smoothed mean of ξ. Each row holds m and W v, and its m is replaced by the
/// smoothed state m + S eₜ.
#[inline(always)]
fn smooth_means(t: Tiling, link: &[Tile], rows: &mut [f64], vectors: &mut [Quad]) {
    let n = t.n;
    let [factor, smoother_gain] = t.split(link);
    t.hold(
        vectors,
        n,
        #[inline(always)]
        |[mean, earlier]| {
            for row in rows.as_chunks_mut().0.chunks_exact_mut(2 * n).rev() {
                for i in 0..n {
                    earlier[i] = t.apply(smoother_gain, mean, i, Quad(row[n + i]));
                    row[i] = t.apply(factor, mean, i, Quad(row[i])).0;
                }
                mean.copy_from_slice(earlier);
            }
        },
    );
}

/// Whether the covariance `b` equals `a` in the sense that |aᵢⱼ − bᵢⱼ| ≤ `SETTLED` √(aᵢᵢ aⱼⱼ) for all i
/// and j.
#[inline(always)]
pub(super) fn has_settled(t: Tiling, a: &[Tile], b: &[Tile]) -> bool {
    for j in 0..t.n {
        for i in 0..t.n {
            for lane in 0..4 {
                let allowed =
                    t.scale(t.diagonal(a, i), SETTLED * SETTLED * t.diagonal(a, j).0[lane]);
                let change = t.sub(a[j * t.n + i][lane], b[j * t.n + i][lane]);
                if t.mul(change, change)
                    .0
                    .into_iter()
                    .zip(allowed.0)
                    .any(|(square, most)| square > most.abs())
                {
                    return false;
                }
            }
        }
    }
    true
}
