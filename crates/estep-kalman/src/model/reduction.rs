//! Reduces the observed cells of a row to at most K readings with independent unit noise.
//!
//! With R = L Lᵀ over those cells and L⁻¹C = U H for an orthonormal U, the readings z = Uᵀ L⁻¹ y
//! are H x + N(0, I). The rest of L⁻¹ y is noise that says nothing about x. Where R is singular,
//! the combinations of cells that have no noise follow as exact readings.

use std::f64::consts::TAU;

use estep_logspace::strip::Strip;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::dot;
use estep_numeric::strips::{Residual, combine, load, sum_of_squares};
use faer::{MatRef, RowRef};

use super::noise::Noise;
use super::system::System;
use crate::tiles::{Tile, Tiling, ZERO_TILE};

/// An exact combination of cells that is this much smaller than its terms is zero.
const CANCELLED: f64 = 1e-10;

/// The reduction for one set of observed cells. Choosing another set allocates nothing new.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reduction {
    /// The columns: `noisy` ones, then those up to `observed` that add no noise, then missing ones.
    order: Vec<usize>,
    noisy: usize,
    observed: usize,
    /// Of a full R, with the noisy columns as pivots.
    factor: Factor,
    correlated: bool,
    /// 1 / Lᵢᵢ for the noisy columns.
    scales: Vec<f64>,
    /// U by columns, each of length `noisy`.
    basis: Vec<f64>,
    rank: usize,
    /// H by columns, with the exact readings after the `rank` noisy ones.
    loadings: Vec<f64>,
    /// The log-density of the noisy cells at their mean.
    log_peak: f64,
}

/// What the recursions need to know about the readings of a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings {
    /// H, in tiles.
    pub(crate) loadings: Vec<Tile>,
    /// The readings with unit noise, which come first.
    pub(crate) noisy: usize,
    pub(crate) count: usize,
}

impl Reduction {
    /// Prepares for rows in which the columns that pass `is_observed` are present. R is known to
    /// have at most `most_exact` directions without noise.
    pub(crate) fn select(
        &mut self,
        system: &System,
        most_exact: usize,
        is_observed: impl Fn(usize) -> bool,
        buffer: &mut Vec<Strip>,
    ) {
        let (states, columns, _) = system.shape();
        let noise = &system.observation_noise;
        self.order.clear();
        self.order.reserve(columns);
        self.order.extend((0..columns).filter(|&i| is_observed(i) && noise.entry(i, i) > 0.0));
        self.noisy = self.order.len();
        self.order.extend((0..columns).filter(|&i| is_observed(i) && noise.entry(i, i) == 0.0));
        self.observed = self.order.len();
        self.order.extend((0..columns).filter(|&i| !is_observed(i)));

        self.scales.clear();
        self.correlated = matches!(noise, Noise::Full(_));
        if let Noise::Full(matrix) = noise {
            let least_rank = self.observed.saturating_sub(most_exact);
            self.factor.select(matrix.as_ref(), &mut self.order, self.observed, least_rank);
            self.noisy = self.factor.rank();
            let root = self.factor.root();
            self.scales.extend((0..self.noisy).map(|i| 1.0 / root[(self.order[i], i)]));
        } else {
            self.scales
                .extend(self.order[..self.noisy].iter().map(|&i| 1.0 / noise.entry(i, i).sqrt()));
        }
        self.log_peak = self.scales.iter().copied().map(log_peak).sum();

        let strips = Strip::reuse(buffer, self.observed);
        for (strip, &column) in strips.iter_mut().zip(self.observed()) {
            load(strip, system.observation.row(column));
        }
        self.whiten(strips, states);
        self.orthonormalise(strips, states);
    }

    /// Finds U and H from the whitened rows of C, by Gram–Schmidt.
    fn orthonormalise(&mut self, whitened: &[Strip], states: usize) {
        let (noisy, exact) = whitened.split_at(self.noisy);
        let most = states.min(self.noisy);
        self.basis.clear();
        self.loadings.clear();
        self.loadings.resize((most + exact.len()) * states, 0.0);
        self.rank = 0;
        for state in 0..states {
            let column = &mut self.loadings[state * (most + exact.len())..][..most + exact.len()];
            self.basis.extend(noisy.iter().map(|strip| strip[state]));
            let (basis, vector) = self.basis.split_at_mut(self.rank * self.noisy);
            let length = orthogonalise(vector, basis, column);
            if length > 0.0 && self.rank < most {
                vector.iter_mut().for_each(|value| *value /= length);
                column[self.rank] = length;
                self.rank += 1;
            }
            self.basis.truncate(self.rank * self.noisy);
        }
        for (state, column) in
            self.loadings.chunks_exact_mut((most + exact.len()).max(1)).enumerate()
        {
            column[self.rank..]
                .iter_mut()
                .zip(exact)
                .for_each(|(slot, strip)| *slot = strip[state]);
        }
    }

    /// The observed columns, in the order in which their strips are expected.
    pub(crate) fn observed(&self) -> &[usize] {
        &self.order[..self.observed]
    }

    /// Whether strips that hold all the columns are in the expected order already.
    pub(crate) fn is_in_order(&self) -> bool {
        self.observed().iter().copied().eq(0..self.observed)
    }

    /// Copies the observed ones among all the `columns` to `spare`, in the expected order.
    pub(crate) fn arrange<'a>(
        &self,
        columns: &[Strip],
        spare: &'a mut [Strip],
        rows: usize,
    ) -> &'a mut [Strip] {
        for (strip, &column) in spare.iter_mut().zip(self.observed()) {
            strip[..rows].copy_from_slice(&columns[column][..rows]);
            strip.clear_tail(rows);
        }
        spare
    }

    pub(crate) fn missing(&self) -> &[usize] {
        &self.order[self.observed..]
    }

    /// The number of exact readings.
    pub(crate) fn exact(&self) -> usize {
        self.observed - self.noisy
    }

    pub(crate) fn is_correlated(&self) -> bool {
        self.correlated
    }

    pub(crate) fn scales(&self) -> &[f64] {
        &self.scales
    }

    /// U
    pub(crate) fn basis(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.basis, self.noisy, self.rank)
    }

    /// The log-density of the noisy cells at their mean, but for these independent ones.
    pub(crate) fn log_peak_without(&self, cells: &[usize]) -> f64 {
        self.log_peak - cells.iter().map(|&cell| log_peak(self.scales[cell])).sum::<f64>()
    }

    /// The factor of a full R.
    pub(crate) fn factor(&self) -> &Factor {
        &self.factor
    }

    /// The weights of the whitened noise in the noise of another column; none if R is diagonal.
    pub(crate) fn correlations(&self, column: usize) -> RowRef<'_, f64> {
        if self.correlated { self.factor.root().row(column) } else { RowRef::from_slice(&[]) }
    }

    /// The column behind each exact reading, and the weights of the state in that reading.
    pub(crate) fn exact_readings(
        &self,
        states: usize,
    ) -> impl Iterator<Item = (usize, RowRef<'_, f64>)> {
        let loadings = self.loadings(states);
        let columns = self.observed()[self.noisy..].iter().enumerate();
        columns.map(move |(i, &column)| (column, loadings.row(self.rank + i)))
    }

    /// H, with rows of zeros after the last reading.
    pub(crate) fn loadings(&self, states: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.loadings, self.loadings.len() / states, states)
    }

    pub(crate) fn describe(&self, states: usize, tiling: Tiling, readings: &mut Readings) {
        (readings.noisy, readings.count) = (self.rank, self.rank + self.exact());
        readings.loadings.clear();
        readings.loadings.resize(tiling.area(), ZERO_TILE);
        let loadings = self.loadings(states);
        for (i, j) in (0..states).flat_map(|j| (0..readings.count).map(move |i| (i, j))) {
            *tiling.entry_mut(&mut readings.loadings, i, j) = loadings[(i, j)];
        }
    }

    /// y ← L⁻¹ y. An exact cell loses the noise that it shares with the others.
    pub(crate) fn whiten(&self, cells: &mut [Strip], rows: usize) {
        for (i, &column) in self.observed().iter().enumerate() {
            let (earlier, rest) = cells.split_at_mut(i);
            let (weights, scale) =
                (self.correlations(column), self.scales.get(i).copied().unwrap_or(1.0));
            Residual { offset: 0.0, weights, scale }.apply(&mut rest[0], earlier, rows);
            if i >= self.noisy {
                for (row, value) in rest[0][..rows].iter_mut().enumerate() {
                    let terms: f64 = weights
                        .iter()
                        .zip(&*earlier)
                        .map(|(w, strip)| (w * strip[row]).abs())
                        .sum();
                    if value.abs() <= CANCELLED * terms {
                        *value = 0.0;
                    }
                }
            }
        }
    }

    /// Turns `cells` into `readings`, and returns the log-density of all that is lost on the way.
    /// It includes the constant of the noisy readings.
    pub(crate) fn reduce(&self, cells: &mut [Strip], readings: &mut [Strip], rows: usize) -> f64 {
        self.whiten(cells, rows);
        let (noisy, exact) = cells[..self.observed].split_at_mut(self.noisy);
        let basis = self.basis();
        for (reading, direction) in readings.iter_mut().zip(basis.col_iter()) {
            combine(reading, direction.transpose(), noisy, rows);
        }
        for (reading, cell) in readings[self.rank..].iter_mut().zip(exact) {
            reading[..rows].copy_from_slice(&cell[..rows]);
        }
        if self.rank == self.noisy {
            return rows as f64 * self.log_peak;
        }
        let mut squares = 0.0;
        for (cell, weights) in noisy.iter_mut().zip(basis.row_iter()) {
            Residual::of(weights).apply(cell, readings, rows);
            cell.clear_tail(rows);
            squares += sum_of_squares(cell, rows);
        }
        rows as f64 * self.log_peak - 0.5 * squares
    }
}

/// The log-density at its mean of a normal variable whose deviation is 1 / `scale`.
fn log_peak(scale: f64) -> f64 {
    scale.ln() - 0.5 * TAU.ln()
}

/// Moves the parts of `vector` along the orthonormal `basis` into `parts`, and returns the length
/// of the rest: 0 if it is all rounding. A pass that cancels most of the vector is repeated.
fn orthogonalise(vector: &mut [f64], basis: &[f64], parts: &mut [f64]) -> f64 {
    let mut square = dot(vector, vector);
    for _ in 0..4 {
        if square < f64::MIN_POSITIVE {
            break;
        }
        for (direction, part) in basis.chunks_exact(vector.len()).zip(&mut *parts) {
            let along = dot(direction, vector);
            vector.iter_mut().zip(direction).for_each(|(value, unit)| *value -= along * unit);
            *part += along;
        }
        let before = std::mem::replace(&mut square, dot(vector, vector));
        if square >= 0.25 * before {
            return square.sqrt();
        }
    }
    0.0
}
