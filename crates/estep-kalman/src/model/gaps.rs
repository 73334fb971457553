//! The noise in the missing cells of a row, given that in the others, when R is full.
//!
//! With e the observation noise, m the missing columns and o the observed ones, e_m given e_o is N(R_mo
//! R_oo⁻¹ e_o, R_mm − R_mo R_oo⁻¹ R_om). For D columns, factoring R_oo costs D³ for each pattern of
//! gaps. With the precision Λ = R⁻¹, the same distribution is N(−Λ_mm⁻¹ Λ_mo e_o, Λ_mm⁻¹), which costs
//! little if few cells are missing.

use estep_numeric::factor::Factor;
use estep_numeric::slices::dot;

use super::reduction::Reduction;
use crate::matrix::{Matrix, add_weighted_rows};

/// The precision loses digits in a column whose noise the other columns nearly determine. It is used
/// only for columns whose variance inflation factor Λᵢᵢ Rᵢᵢ is below this.
const MOST_INFLATED: f64 = 1e6;

/// The inverse of a non-singular R = L Lᵀ. Each matrix has a row for each column of the data.
#[derive(Clone, Debug)]
pub(crate) struct Precision {
    /// Λ
    inverse: Matrix,
    /// L⁻ᵀ: how each cell enters the whitened row.
    pub(crate) whitened_cells: Matrix,
    /// L⁻ᵀ U, with U the orthonormal basis of `Reduction`: how each cell enters the readings
    /// z = Uᵀ L⁻¹ y.
    pub(crate) readings: Matrix,
    is_accurate: Vec<bool>,
}

impl Precision {
    pub(super) fn new(complete: &Reduction) -> Self {
        let size = complete.observed().len();
        let (mut whitener, mut variances) = (Matrix::zeros(size, size), vec![0.0; size]);
        for (i, (&column, scale)) in complete.observed().iter().zip(complete.scales()).enumerate() {
            let (earlier, row) = whitener.entries[..(i + 1) * size].split_at_mut(i * size);
            let weights = complete.correlations(i);
            row[column] = -1.0;
            add_weighted_rows(row, weights, earlier);
            row.iter_mut().for_each(|entry| *entry *= -scale);
            variances[column] = dot(weights, weights) + scale.powi(-2);
        }
        let whitened_cells = whitener.transposed();
        let inverse = whitened_cells.times(&whitener);
        let basis = Matrix::from_fn(size, complete.rank(), |i, j| complete.basis_row(i)[j]);
        let is_accurate =
            (0..size).map(|i| inverse[(i, i)] * variances[i] < MOST_INFLATED).collect();
        Self { inverse, readings: whitened_cells.times(&basis), whitened_cells, is_accurate }
    }

    /// The factor of Λ_mm, if that is both quicker to use than R_oo and accurate.
    pub(crate) fn among(&self, missing: &[usize]) -> Option<Factor> {
        if 2 * missing.len() > self.inverse.rows() || missing.iter().any(|&i| !self.is_accurate[i])
        {
            return None;
        }
        let count = missing.len();
        let among = Matrix::from_fn(count, count, |i, j| self.inverse[(missing[i], missing[j])]);
        let factor = Factor::from_fn(count, |i, j| among[(j, i)]);
        factor.others().is_empty().then_some(factor)
    }
}

/// The distribution of the missing noise, with a row for each missing cell in both matrices.
#[derive(Default)]
pub(crate) struct MissingNoise {
    /// The coefficients of its mean on the noise of all D columns, which are 0 for the missing ones.
    pub(crate) coefficients: Matrix,
    pub(crate) covariance: Matrix,
}

impl MissingNoise {
    /// `noise` is R, whose null space has at most `most_exact` dimensions. The formula in Λ is used
    /// where `precision` allows, and otherwise the one in R_oo.
    pub(crate) fn new(
        noise: &Matrix,
        most_exact: usize,
        precision: Option<&Precision>,
        missing: &[usize],
    ) -> Self {
        let (count, columns) = (missing.len(), noise.rows());
        if let Some(precision) = precision
            && let Some(factor) = precision.among(missing)
        {
            let mut covariance = Matrix::identity(count);
            (0..count).for_each(|i| factor.solve_in_place(covariance.row_mut(i)));
            let mut coefficients = covariance.times(&precision.inverse.select_rows(missing));
            coefficients.entries.iter_mut().for_each(|entry| *entry = -*entry);
            for i in 0..count {
                missing.iter().for_each(|&j| coefficients[(i, j)] = 0.0);
            }
            return Self { coefficients, covariance };
        }
        let mut order: Vec<usize> = (0..columns).filter(|i| !missing.contains(i)).collect();
        let (observed, mut factor) = (order.len(), Factor::default());
        order.extend(missing);
        factor.select(
            |i, j| noise[(j, i)],
            &mut order,
            observed,
            observed.saturating_sub(most_exact),
        );
        let mut coefficients = noise.select_rows(missing);
        (0..count).for_each(|i| factor.solve_in_place(coefficients.row_mut(i)));
        let roots = Matrix::from_fn(count, factor.rank(), |i, j| factor.column(j)[missing[i]]);
        let unexplained = |i, j| noise[(missing[i], missing[j])] - dot(roots.row(i), roots.row(j));
        Self { coefficients, covariance: Matrix::from_fn(count, count, unexplained) }
    }
}
