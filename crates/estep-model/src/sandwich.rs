//! The middle of the sandwich formula: Σₙ wₙ² sₙ sₙᵀ, where sₙ is the score of row or subject n, by central
//! differences.

use estep_numeric::linalg::outer_square;

use crate::faer::Mat;
use crate::{AnyModel, Data, Error, Result};

/// The differences that are held at once: 32 MB.
const MAX_DIFFERENCES: usize = 1 << 22;

/// The [`crate::ScoreProducts`] of some rows of a mixture.
pub(crate) fn score_products(pairs: &[[AnyModel; 2]], data: Data<'_>) -> Result<Vec<f64>> {
    let (size, step) = (pairs.len(), MAX_DIFFERENCES / pairs.len().max(1));
    let mut sums = Mat::<f64>::zeros(size, size);
    // A unit is independent of all others. It is a subject, or else a row.
    let is_by_subject = pairs.iter().any(|[model, _]| model.is_by_subject());
    let subjects =
        Vec::from_iter(data.sequences().filter(|_| is_by_subject).map(|rows| rows.len()));
    let count = if is_by_subject { subjects.len() } else { data.rows() };
    let (length, mut end) = (|unit: usize| subjects.get(unit).copied().unwrap_or(1), 0);
    for first in (0..count).step_by(step) {
        let (units, start) = (first..count.min(first + step), end);
        end += units.clone().map(length).sum::<usize>();
        let mut part = data.slice(start..end)?;
        if is_by_subject {
            part = part.with_lengths(&subjects[units.clone()])?;
        }
        let densities = |model: &AnyModel| match model {
            AnyModel::Mixture(mixture) => mixture.row_log_likelihoods(part),
            _ => Err(Error::Data("sampling weights are for mixtures".into())),
        };
        let mut differences = Mat::<f64>::zeros(units.len(), size);
        for (pair, [below, above]) in pairs.iter().enumerate() {
            let (below, above) = (densities(below)?, densities(above)?);
            let mut of_rows = (0..part.rows()).map(|row| match part.weight(row) {
                0.0 => 0.0,
                weight => weight * (above[row] - below[row]),
            });
            for (difference, unit) in
                differences.col_as_slice_mut(pair).iter_mut().zip(units.clone())
            {
                *difference = of_rows.by_ref().take(length(unit)).sum();
            }
        }
        sums += outer_square(differences.transpose());
    }
    Ok((0..size).flat_map(|pair| sums.col_as_slice(pair)).copied().collect())
}
