//! The middle of the sandwich formula: Σₙ wₙ² sₙ sₙᵀ, where sₙ is the score of row n, by central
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
    for first in (0..data.rows()).step_by(step).filter(|_| size > 0) {
        let part = data.slice(first..data.rows().min(first + step))?;
        let densities = |model: &AnyModel| match model {
            AnyModel::Mixture(mixture) => mixture.row_log_likelihoods(part),
            _ => Err(Error::Data("sampling weights are for mixtures".into())),
        };
        let mut differences = Mat::zeros(part.rows(), size);
        for (pair, [below, above]) in pairs.iter().enumerate() {
            let (below, above) = (densities(below)?, densities(above)?);
            for row in (0..part.rows()).filter(|&row| part.weight(row) > 0.0) {
                differences[(row, pair)] = part.weight(row) * (above[row] - below[row]);
            }
        }
        sums += outer_square(differences.transpose());
    }
    Ok((0..size).flat_map(|pair| sums.col_as_slice(pair)).copied().collect())
}
