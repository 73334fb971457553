//! The gain of the readings that are known beforehand.
//!
//! A noise-free reading may follow from the earlier data. Its innovation is then 0, so in exact
//! arithmetic any gain for it will do. But with a gain of 0 nothing corrects the rounding in the mean,
//! which can then grow at every row. So such readings get the gain of a second Kalman filter, whose
//! state is that rounding error e:
//!
//! ```text
//! e⁻ = A e + N(0, I)        C (H a − z) = C H e⁻        e' = (I − G H) e⁻
//! ```
//!
//! Here C holds the constraints. The size of the errors is left out, since it changes no gain.

use super::common::{GAINS, Given};
use crate::tiles::{Tile, Tiling, ZERO_TILE, split_mut};

/// The covariance of e has settled once it changes by less than this share. The gain need not be exact.
const SETTLED: f64 = 1e-3;
/// A constraint says nothing new about e if its variance is below this share of the terms that cancel in
/// it. That is so if the readings outnumber the states.
const CANCELLED: f64 = 1e-10;

#[derive(Clone, Debug, Default)]
pub(super) struct Rounding {
    /// The covariance of e, and then room for five matrices.
    matrices: Vec<Tile>,
    /// The standard deviations of e⁻, and its covariance with one constraint.
    deviations: Vec<f64>,
    cross: Vec<f64>,
}

impl Rounding {
    pub(super) fn reset(&mut self, t: Tiling) {
        self.matrices.clear();
        self.matrices.resize(6 * t.area(), ZERO_TILE);
        self.deviations.resize(4 * t.n, 0.0);
        self.cross.resize(4 * t.n, 0.0);
    }

    /// Adds the gain of the constraints to G. Returns whether the covariance of e has settled.
    pub(super) fn add_gain(&mut self, given: &Given<'_>, gains: &mut [Tile]) -> bool {
        let Given { model, readings, .. } = *given;
        let (t, states) = (model.tiling, model.states());
        let [_, minus_gain, _, constraints] = split_mut::<_, GAINS>(gains, t.area());
        let [earlier, predicted, loadings, minus_estimate, passed, product] =
            split_mut(&mut self.matrices, t.area());
        t.product(product, &model.transition, earlier);
        t.identity(predicted);
        t.add_product_transposed(predicted, product, &model.transition);
        t.product(loadings, constraints, &readings.loadings);
        (0..states).for_each(|k| self.deviations[k] = t.entry(predicted, k, k).sqrt());

        // The constraints are taken in one at a time. The estimate of e⁻ is a matrix times H a − z.
        minus_estimate.fill(ZERO_TILE);
        for i in 0..readings.count {
            let seen = |matrix: &[Tile], j: usize| -> f64 {
                (0..states).map(|k| t.entry(loadings, i, k) * t.entry(matrix, k, j)).sum()
            };
            (0..states).for_each(|j| self.cross[j] = seen(predicted, j));
            let variance: f64 = (0..states).map(|k| t.entry(loadings, i, k) * self.cross[k]).sum();
            let size_of_reading = |j: usize| -> f64 {
                (0..states)
                    .map(|k| t.entry(&readings.loadings, j, k).abs() * self.deviations[k])
                    .sum()
            };
            let terms: f64 =
                (0..=i).map(|j| t.entry(constraints, i, j).abs() * size_of_reading(j)).sum();
            if !(variance.is_finite() && variance > CANCELLED * terms * terms) {
                continue;
            }
            let subtract = |matrix: &mut [Tile], j: usize, weight: f64| {
                (0..states).for_each(|k| *t.entry_mut(matrix, k, j) -= self.cross[k] * weight);
            };
            for j in 0..readings.count {
                let unexplained = t.entry(constraints, i, j) + seen(minus_estimate, j);
                subtract(minus_estimate, j, unexplained / variance);
            }
            (0..states).for_each(|j| subtract(predicted, j, self.cross[j] / variance));
        }

        t.identity(passed);
        t.add_product(passed, minus_gain, &readings.loadings);
        t.add_product(minus_gain, passed, minus_estimate);
        t.product(product, passed, predicted);
        t.product_transposed(predicted, product, passed);
        let is_settled = (0..states).all(|k| {
            let (before, now) = (t.entry(earlier, k, k), t.entry(predicted, k, k));
            (now - before).abs() <= SETTLED * (1.0 + now)
        });
        // Any asymmetry would grow from row to row.
        t.transpose(product, predicted);
        earlier.fill(ZERO_TILE);
        [predicted, product].into_iter().for_each(|half| t.accumulate(earlier, 0.5, half));
        is_settled
    }
}
