//! The coordinates in which the rows are compared by Euclidean distance.

use std::borrow::Cow;

use crate::{ColumnType, Data};

/// A point for each row. Positive values are replaced by their logarithms, proportions by their logits, and
/// angles by their cosine and sine. Other values are unchanged.
pub(super) struct Points<'a> {
    pub(super) values: Cow<'a, [f64]>,
    /// The column behind each coordinate. The sines of any angles come last.
    pub(super) columns: Vec<usize>,
    /// The variance of each column that was changed.
    pub(super) variances: Vec<Option<f64>>,
}

impl<'a> Points<'a> {
    /// These values, row after row, as they are.
    pub(super) fn unchanged(values: &'a [f64], width: usize) -> Self {
        Self { values: values.into(), columns: (0..width).collect(), variances: vec![None; width] }
    }

    pub(super) fn new(data: Data<'a>, types: &[ColumnType]) -> Self {
        let of_type = |wanted| Vec::from_iter((0..types.len()).filter(|&j| types[j] == wanted));
        let changed = [ColumnType::Positive, ColumnType::Proportion, ColumnType::Angle];
        let [amounts, proportions, angles] = changed.map(of_type);
        let columns: Vec<usize> = (0..types.len()).chain(angles.iter().copied()).collect();
        let mut variances = vec![None; types.len()];
        if !types.iter().any(|kind| changed.contains(kind)) {
            return Self::unchanged(data.values(), types.len());
        }

        // A zero has no logarithm, so it is placed with the least of the positive amounts.
        let least = |&j: &usize| {
            let positive = (0..data.rows()).map(|row| data.row(row)[j]).filter(|&x| x > 0.0);
            positive.reduce(f64::min).unwrap_or(1.0)
        };
        let least: Vec<f64> = amounts.iter().map(least).collect();
        let mut values = vec![0.0; data.rows() * columns.len()];
        for (row, point) in values.chunks_exact_mut(columns.len()).enumerate() {
            let (row, (point, sines)) = (data.row(row), point.split_at_mut(types.len()));
            point.copy_from_slice(row);
            for (&j, &least) in amounts.iter().zip(&least) {
                point[j] = if row[j] == 0.0 { least } else { row[j] }.ln();
            }
            proportions.iter().for_each(|&j| point[j] = (row[j] / (1.0 - row[j])).ln());
            for (&j, sine) in angles.iter().zip(sines) {
                (*sine, point[j]) = row[j].sin_cos();
            }
        }

        for (variance, &j) in coordinate_variances(&values, columns.len()).into_iter().zip(&columns)
        {
            if changed.contains(&types[j]) {
                *variances[j].get_or_insert(0.0) += variance;
            }
        }
        Self { values: Cow::Owned(values), columns, variances }
    }
}

/// The variance of each coordinate of some points, where it is not missing.
fn coordinate_variances(values: &[f64], width: usize) -> Vec<f64> {
    let means = |term: &dyn Fn(usize, f64) -> f64| -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); width];
        for point in values.chunks_exact(width) {
            for (j, &x) in point.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                sums[j] = (sums[j].0 + term(j, x), sums[j].1 + 1.0);
            }
        }
        sums.into_iter().map(|(sum, count): (f64, f64)| sum / count.max(1.0)).collect()
    };
    let centre = means(&|_, x| x);
    means(&|j, x| (x - centre[j]).powi(2))
}
