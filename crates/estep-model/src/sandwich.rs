//! The middle of the sandwich formula: Σₙ wₙ² sₙ sₙᵀ, where sₙ is the score of row or subject n, by central
//! differences.

use std::ops::Range;

use estep_numeric::linalg::outer_square;

use crate::faer::Mat;
use crate::{AnyModel, Data, Error, Result};

/// The differences that are held at once: 32 MB.
const MAX_DIFFERENCES: usize = 1 << 22;

/// The [`crate::ScoreProducts`] of some rows of a mixture.
pub(crate) fn score_products(pairs: &[[AnyModel; 2]], data: Data<'_>) -> Result<Vec<f64>> {
    let (size, step) = (pairs.len(), MAX_DIFFERENCES / pairs.len().max(1));
    let mut sums = Mat::<f64>::zeros(size, size);
    // The rows that are independent of all others: each by itself, or those of a subject.
    let units: Vec<Range<usize>> = match pairs.first() {
        None => Vec::new(),
        Some([model, _]) if model.is_by_subject() => data.sequences().collect(),
        Some(_) => (0..data.rows()).map(|row| row..row + 1).collect(),
    };
    for units in units.chunks(step) {
        let (first, lengths) = (units[0].start, Vec::from_iter(units.iter().map(Range::len)));
        let mut part = data.slice(first..units[units.len() - 1].end)?;
        if pairs[0][0].is_by_subject() {
            part = part.with_lengths(&lengths)?;
        }
        let densities = |model: &AnyModel| match model {
            AnyModel::Mixture(mixture) => mixture.row_log_likelihoods(part),
            _ => Err(Error::Data("sampling weights are for mixtures".into())),
        };
        let mut differences = Mat::<f64>::zeros(units.len(), size);
        for (pair, [below, above]) in pairs.iter().enumerate() {
            let (below, above) = (densities(below)?, densities(above)?);
            for (unit, rows) in units.iter().enumerate() {
                for row in
                    (rows.start - first..rows.end - first).filter(|&row| part.weight(row) > 0.0)
                {
                    differences[(unit, pair)] += part.weight(row) * (above[row] - below[row]);
                }
            }
        }
        sums += outer_square(differences.transpose());
    }
    Ok((0..size).flat_map(|pair| sums.col_as_slice(pair)).copied().collect())
}
