//! A short cut for rows that miss a few of many columns.
//!
//! Such rows seldom share their pattern of gaps, and `Reduction::select` would cost D K² for each, or
//! D³ if R is full. So the factorisation L⁻¹C = U H of a complete row is downdated instead.
//!
//! A missing cell could have any value, so the direction in which it moves the whitened row L⁻¹ y
//! carries no information. Let Π project those directions out: if R is diagonal, Π just zeroes the
//! missing cells. Then Π U has the Gram matrix G = Uᵀ Π U, with the Cholesky factor M. So Π U M⁻ᵀ is
//! the new orthonormal basis, and Mᵀ H holds the new loadings.

use estep_numeric::factor::Factor;
use estep_numeric::slices::{add_scaled, dot};

use crate::Matrix;
use crate::model::Kalman;
use crate::model::gaps::Precision;
use crate::model::reduction::{Readings, log_peak};

/// The smallest squared Cholesky pivot that G may have. G is found by subtraction from I, so a smaller
/// pivot would have lost digits.
const LEAST_LEFT: f64 = 0.01;

pub(crate) struct Downdate<'a> {
    model: &'a Kalman,
    missing: Vec<usize>,
    /// If R is full, its inverse, and the factor of that among the missing columns.
    precision: Option<(&'a Precision, Factor)>,
    gram: Factor,
}

impl<'a> Downdate<'a> {
    /// For rows with the same cells as `row`, if the short cut applies.
    pub(crate) fn new(model: &'a Kalman, row: &[f64]) -> Option<Self> {
        let (complete, size) = (&model.reduction, model.reduction.rank());
        if complete.exact() > 0 {
            return None;
        }
        let missing: Vec<usize> = (0..row.len()).filter(|&column| row[column].is_nan()).collect();
        if row.len() - missing.len() < size {
            return None;
        }
        let precision = match model.precision() {
            Some(precision) => Some((precision, precision.among(&missing)?)),
            None => None,
        };
        // G = I − X Λ_mm⁻¹ Xᵀ, where X holds the missing cells' weights in the readings, and Λ_mm is
        // R⁻¹ among the missing columns. If R is diagonal, X is taken from U and Λ_mm is replaced by I.
        let weights = Matrix::from_fn(size, missing.len(), |j, i| match &precision {
            Some((precision, _)) => precision.readings[(missing[i], j)],
            None => complete.basis_column(j)[missing[i]],
        });
        let mut solved = weights.clone();
        if let Some((_, factor)) = &precision {
            (0..size).for_each(|j| factor.solve_in_place(solved.row_mut(j)));
        }
        let lost = weights.times(&solved.transposed());
        let gram = Factor::from_fn(size, |i, j| f64::from(i == j) - lost[(j, i)]);
        let is_sound =
            |i: usize| gram.pivots().get(i) == Some(&i) && gram.column(i)[i].powi(2) > LEAST_LEFT;
        (0..size).all(is_sound).then_some(Self { model, missing, precision, gram })
    }

    pub(crate) fn describe(&self, readings: &mut Readings) {
        let (size, complete) = (self.gram.rank(), &self.model.reduction);
        let entry = |i: usize, j: usize| dot(self.gram.column(i), complete.noisy_loadings(j));
        self.model.tiling.pack(&mut readings.loadings, [size, self.model.states()], entry);
        (readings.noisy, readings.count) = (size, size);
    }

    /// `Reduction::reduce_row`, for all the cells of a row.
    pub(crate) fn reduce(&self, row: &[f64], inputs: &[f64], readings: &mut [f64]) -> f64 {
        let (complete, mean) = (&self.model.reduction, self.model.system.observation_mean());
        let cell =
            |&i: &usize| if row[i].is_nan() { 0.0 } else { row[i] - mean.intercept(i, inputs) };
        let mut rest: Vec<f64> = complete.observed().iter().map(cell).collect();
        complete.whiten_row(&mut rest);
        self.project(&mut rest);

        let mut weights: Vec<f64> =
            (0..complete.rank()).map(|j| dot(complete.basis_column(j), &rest)).collect();
        self.gram.solve_in_place(&mut weights);
        for (j, &weight) in weights.iter().enumerate() {
            add_scaled(&mut rest, -weight, complete.basis_column(j));
            readings[j] = dot(self.gram.column(j), &weights);
        }
        self.project(&mut rest);

        // The density of the observed cells is that of all, over that of the missing ones given them.
        let scale = |i: usize| match &self.precision {
            Some((_, factor)) => factor.column(i)[factor.pivots()[i]],
            None => complete.scales()[self.missing[i]],
        };
        let of_missing: f64 = (0..self.missing.len()).map(|i| log_peak(scale(i))).sum();
        complete.log_peak() - of_missing - 0.5 * dot(&rest, &rest)
    }

    /// Multiplies a whitened row by Π.
    fn project(&self, whitened: &mut [f64]) {
        let Some((precision, factor)) = &self.precision else {
            return self.missing.iter().for_each(|&column| whitened[column] = 0.0);
        };
        let directions = || self.missing.iter().map(|&i| precision.whitened_cells.row(i));
        let mut parts: Vec<f64> = directions().map(|direction| dot(direction, whitened)).collect();
        factor.solve_in_place(&mut parts);
        directions()
            .zip(parts)
            .for_each(|(direction, part)| add_scaled(whitened, -part, direction));
    }
}
