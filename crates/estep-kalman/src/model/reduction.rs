//! Collapses the observed cells y of a row to at most K *readings* with independent unit noise. This is
//! the collapsing of large observation vectors of Durbin and Koopman, §6.5.
//!
//! Let y be net of its intercept E u + d. With R = L Lᵀ over the observed cells, and the QR
//! factorisation L⁻¹C = U H, the readings z = Uᵀ L⁻¹ y are H x + N(0, I). The part of L⁻¹ y that is
//! orthogonal to U is noise that says nothing about x. Where R is singular, the combinations of cells
//! that have no noise are appended as *exact* readings.

use std::f64::consts::TAU;

use estep_logspace::strip::Strip;
use estep_numeric::Result;
use estep_numeric::factor::Factor;
use estep_numeric::slices::{add_scaled, dot};
use estep_numeric::strips::{Residual, combine, sum_of_squares};

use super::field::Field;
use super::system::{Noise, System};
use super::validate;
use crate::tiles::{Tile, Tiling};

/// An exact combination of cells that is this much smaller than its terms is zero.
const CANCELLED: f64 = 1e-10;

/// The reduction for one set of observed cells. Choosing another set allocates nothing new.
#[derive(Clone, Debug, Default)]
pub struct Reduction {
    /// The columns: `noisy` ones, then those up to `observed` that add no noise, then missing ones.
    order: Vec<usize>,
    noisy: usize,
    observed: usize,
    /// The pivoted Cholesky factor L of a full R, with the noisy columns as pivots.
    factor: Factor,
    correlated: bool,
    /// If R is full, the row of L for each observed column, in their order.
    root_rows: Vec<f64>,
    /// 1 / Lᵢᵢ for the noisy columns.
    scales: Vec<f64>,
    /// U by columns, each of length `noisy`, and U by rows, each of length `rank`.
    basis: Vec<f64>,
    basis_rows: Vec<f64>,
    rank: usize,
    /// H by columns, each of length `height`, with the exact readings after the `rank` noisy ones.
    loadings: Vec<f64>,
    height: usize,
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
    /// Prepares for rows with every cell, and checks that R is positive semi-definite.
    pub(super) fn select_complete(&mut self, system: &System) -> Result<()> {
        self.select(system, usize::MAX, |_| true);
        match &system.observation_noise {
            Noise::Full(noise) => {
                validate::semi_definite(Field::ObservationNoise, noise, &self.factor)
            }
            _ => Ok(()),
        }
    }

    /// Prepares for rows in which the columns that pass `is_observed` are present. R is known to
    /// have at most `most_exact` directions without noise.
    pub(crate) fn select(
        &mut self,
        system: &System,
        most_exact: usize,
        is_observed: impl Fn(usize) -> bool,
    ) {
        let (columns, noise) = (system.observation.rows(), &system.observation_noise);
        self.order.clear();
        self.order.reserve(columns);
        self.order.extend((0..columns).filter(|&i| is_observed(i) && noise.entry(i, i) > 0.0));
        self.noisy = self.order.len();
        self.order.extend((0..columns).filter(|&i| is_observed(i) && noise.entry(i, i) == 0.0));
        self.observed = self.order.len();
        self.order.extend((0..columns).filter(|&i| !is_observed(i)));
        self.factor_noise(noise, most_exact);
        self.orthonormalise(system);
    }

    fn factor_noise(&mut self, noise: &Noise, most_exact: usize) {
        self.scales.clear();
        self.root_rows.clear();
        self.correlated = matches!(noise, Noise::Full(_));
        if let Noise::Full(matrix) = noise {
            let (factor, least_rank) = (&mut self.factor, self.observed.saturating_sub(most_exact));
            factor.select(|i, j| matrix[(j, i)], &mut self.order, self.observed, least_rank);
            self.noisy = factor.rank();
            self.scales.extend((0..self.noisy).map(|i| 1.0 / factor.column(i)[self.order[i]]));
            for &column in &self.order[..self.observed] {
                self.root_rows.extend((0..self.noisy).map(|j| factor.column(j)[column]));
            }
        } else {
            let noisy = self.order[..self.noisy].iter();
            self.scales.extend(noisy.map(|&i| 1.0 / noise.entry(i, i).sqrt()));
        }
        self.log_peak = self.scales.iter().copied().map(log_peak).sum();
    }

    /// Finds U and H from the whitened columns of C, by Gram–Schmidt.
    fn orthonormalise(&mut self, system: &System) {
        let (states, noisy, exact) = (system.observation.columns(), self.noisy, self.exact());
        let (most, mut basis) = (states.min(noisy), std::mem::take(&mut self.basis));
        (self.rank, self.height) = (0, most + exact);
        basis.clear();
        basis.reserve(most * noisy + self.observed);
        self.loadings.clear();
        self.loadings.resize(self.height * states, 0.0);
        for state in 0..states {
            basis.extend(self.observed().iter().map(|&i| system.observation[(i, state)]));
            let (earlier, vector) = basis.split_at_mut(self.rank * noisy);
            self.whiten_row(vector);
            let column = &mut self.loadings[state * self.height..][..self.height];
            column[most..].copy_from_slice(&vector[noisy..]);
            // A basis that spans all the noisy cells leaves nothing to orthogonalise.
            let length = if self.rank < noisy {
                orthogonalise(&mut vector[..noisy], earlier, column)
            } else {
                (0..noisy).for_each(|j| {
                    column[j] = dot(&earlier[j * noisy..][..noisy], &vector[..noisy])
                });
                0.0
            };
            if length > 0.0 && self.rank < most {
                vector.iter_mut().for_each(|value| *value /= length);
                column[self.rank] = length;
                self.rank += 1;
            }
            basis.truncate(self.rank * noisy);
        }
        if exact > 0 {
            for column in self.loadings.chunks_exact_mut(self.height) {
                column.copy_within(most.., self.rank);
            }
        }
        self.basis_rows.clear();
        for i in 0..noisy {
            self.basis_rows.extend((0..self.rank).map(|j| basis[j * noisy + i]));
        }
        self.basis = basis;
    }

    /// The observed columns: those with noise, and then the others.
    #[inline]
    pub fn observed(&self) -> &[usize] {
        &self.order[..self.observed]
    }

    /// The number of noisy readings, which is the number of columns of U.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of exact readings.
    #[inline]
    pub fn exact(&self) -> usize {
        self.observed - self.noisy
    }

    /// Whether R is full.
    pub fn is_correlated(&self) -> bool {
        self.correlated
    }

    /// 1 / Lᵢᵢ for each observed column that has noise.
    pub fn scales(&self) -> &[f64] {
        &self.scales
    }

    /// Row `i` of U.
    #[inline]
    pub fn basis_row(&self, i: usize) -> &[f64] {
        &self.basis_rows[i * self.rank..][..self.rank]
    }

    /// Column `j` of U.
    #[inline]
    pub(crate) fn basis_column(&self, j: usize) -> &[f64] {
        &self.basis[j * self.noisy..][..self.noisy]
    }

    /// An entry of H. The exact readings follow the noisy ones.
    #[inline]
    pub fn loading(&self, reading: usize, state: usize) -> f64 {
        self.loadings[state * self.height + reading]
    }

    /// The weights of one state in the noisy readings.
    pub(crate) fn noisy_loadings(&self, state: usize) -> &[f64] {
        &self.loadings[state * self.height..][..self.rank]
    }

    /// The log-density of the noisy cells at their mean.
    pub(crate) fn log_peak(&self) -> f64 {
        self.log_peak
    }

    /// The factor of a full R.
    pub(crate) fn factor(&self) -> &Factor {
        &self.factor
    }

    /// The entries of L left of the diagonal, for observed cell `i`; none if R is diagonal.
    #[inline]
    pub(super) fn correlations(&self, i: usize) -> &[f64] {
        if self.correlated { &self.root_rows[i * self.noisy..][..i.min(self.noisy)] } else { &[] }
    }

    /// Writes H and the numbers of readings to `readings`.
    pub(crate) fn describe(&self, states: usize, tiling: Tiling, readings: &mut Readings) {
        (readings.noisy, readings.count) = (self.rank, self.rank + self.exact());
        tiling.pack(&mut readings.loadings, [readings.count, states], |i, j| self.loading(i, j));
    }

    /// y ← L⁻¹ y, for the observed cells of one row. A cell with no noise of its own becomes an exact
    /// reading: the noise that it shares with the noisy cells is subtracted, and it is not scaled.
    #[inline]
    pub(crate) fn whiten_row(&self, cells: &mut [f64]) {
        if !self.correlated {
            return cells.iter_mut().zip(&self.scales).for_each(|(cell, scale)| *cell *= scale);
        }
        for i in 0..self.observed {
            let weights = self.correlations(i);
            let left = cells[i] - dot(weights, &cells[..weights.len()]);
            cells[i] = match self.scales.get(i) {
                Some(scale) => left * scale,
                None => unless_cancelled(left, weights, |j| cells[j]),
            };
        }
    }

    /// Collapses the observed `cells` y of one row to the `readings` z. Returns the part of the row's
    /// log-density that does not depend on the state: −(n / 2) ln 2π − ln det L − ½ |L⁻¹ y − U z|², for
    /// n noisy cells. So the filter must not count −½ ln 2π again for the noisy readings.
    #[inline]
    pub(crate) fn reduce_row(&self, cells: &mut [f64], readings: &mut [f64]) -> f64 {
        self.whiten_row(cells);
        let (noisy, exact) = cells.split_at_mut(self.noisy);
        (0..self.rank).for_each(|j| readings[j] = dot(self.basis_column(j), noisy));
        readings[self.rank..].iter_mut().zip(exact).for_each(|(reading, cell)| *reading = *cell);
        if self.rank == self.noisy {
            return self.log_peak;
        }
        (0..self.rank).for_each(|j| add_scaled(noisy, -readings[j], self.basis_column(j)));
        self.log_peak - 0.5 * dot(noisy, noisy)
    }

    /// [`Self::reduce_row`] for many rows, given as a strip for each of all the `columns`.
    pub(crate) fn reduce(
        &self,
        columns: &mut [Strip],
        spare: &mut [Strip],
        readings: &mut [Strip],
        rows: usize,
    ) -> f64 {
        let is_in_order = self.observed().iter().copied().eq(0..self.observed);
        if !is_in_order {
            for (strip, &column) in spare.iter_mut().zip(self.observed()) {
                strip[..rows].copy_from_slice(&columns[column][..rows]);
                strip.clear_tail(rows);
            }
        }
        let cells = &mut if is_in_order { columns } else { spare }[..self.observed];
        for i in 0..self.observed {
            let (earlier, rest) = cells.split_at_mut(i);
            let (weights, scale) = (self.correlations(i), self.scales.get(i).map_or(1.0, |x| *x));
            Residual { offset: 0.0, weights, scale }.apply(&mut rest[0], earlier, rows);
            for row in (0..rows).take_while(|_| i >= self.noisy) {
                rest[0][row] = unless_cancelled(rest[0][row], weights, |j| earlier[j][row]);
            }
        }

        let (noisy, exact) = cells.split_at_mut(self.noisy);
        (0..self.rank).for_each(|j| combine(&mut readings[j], self.basis_column(j), noisy, rows));
        for (reading, cell) in readings[self.rank..].iter_mut().zip(exact) {
            reading[..rows].copy_from_slice(&cell[..rows]);
        }
        let mut squares = 0.0;
        for (i, cell) in noisy.iter_mut().enumerate().take_while(|_| self.rank < self.noisy) {
            Residual::of(self.basis_row(i)).apply(cell, readings, rows);
            cell.clear_tail(rows);
            squares += sum_of_squares(cell, rows);
        }
        rows as f64 * self.log_peak - 0.5 * squares
    }
}

/// What is `left` of an exact cell after subtracting Σⱼ weightⱼ noise(j), or 0 if that is rounding.
fn unless_cancelled(left: f64, weights: &[f64], noise: impl Fn(usize) -> f64) -> f64 {
    let terms: f64 = weights.iter().enumerate().map(|(j, weight)| (weight * noise(j)).abs()).sum();
    if left.abs() <= CANCELLED * terms { 0.0 } else { left }
}

/// The log-density at its mean of a normal variable whose deviation is 1 / `scale`.
pub(crate) fn log_peak(scale: f64) -> f64 {
    scale.ln() - 0.5 * TAU.ln()
}

/// Modified Gram–Schmidt: subtracts from `vector` its projection on the orthonormal `basis`, and adds
/// the coefficients to `parts`. Returns the norm of the remainder, or 0 if that is all rounding. A pass
/// that cancels most of the vector is repeated.
fn orthogonalise(vector: &mut [f64], basis: &[f64], parts: &mut [f64]) -> f64 {
    let mut square = dot(vector, vector);
    for _ in 0..4 {
        if square < f64::MIN_POSITIVE {
            break;
        }
        for (direction, part) in basis.chunks_exact(vector.len()).zip(&mut *parts) {
            let along = dot(direction, vector);
            add_scaled(vector, -along, direction);
            *part += along;
        }
        let before = std::mem::replace(&mut square, dot(vector, vector));
        if square >= 0.25 * before {
            return square.sqrt();
        }
    }
    0.0
}
