//! Cosine distances between rows, for wide tables of counts that are mostly 0.
//!
//! Two documents share few words, so their Euclidean distance says little but how long they are, and
//! k-means gives nearly all rows to one centre. The cosine depends on the words that they do share.

use super::SLACK;
use crate::Data;

/// Rows are compared by angle if they have more columns than this,
const NARROW: usize = 256;
/// and less than this share of the cells is not 0.
const FULL: f64 = 0.1;

/// The column and the value of each cell of a row that is neither 0 nor missing.
#[inline]
pub(super) fn nonzero<'a>(
    data: &Data<'a>,
    row: usize,
) -> impl Iterator<Item = (usize, f64)> + use<'a> {
    data.stored(row).filter(|(_, x)| x.abs() > 0.0)
}

/// Whether cosine distance suits these counts. The answer is the same for dense and for sparse storage.
pub(super) fn suit(data: Data<'_>) -> bool {
    let cells = || (0..data.rows()).map(|row| nonzero(&data, row).count()).sum::<usize>();
    data.columns() > NARROW && (cells() as f64) < FULL * data.rows() as f64 * data.columns() as f64
}

/// 1 / √(Σ scale x²), or 0 for a point of zeros.
pub(super) fn inverse_length(cells: impl Iterator<Item = (usize, f64)>, scales: &[f64]) -> f64 {
    let square: f64 = cells.map(|(column, x)| scales[column] * x * x).sum();
    if square > 0.0 { square.sqrt().recip() } else { 0.0 }
}

/// Rescales a point so that its dot product with a row, divided by the length of the row, is their cosine
/// similarity. Lengths and cosines weight each column by its entry in `scales`.
pub(super) fn to_direction(point: &mut [f64], scales: &[f64]) {
    point.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 0.0);
    let factor = inverse_length(point.iter().copied().enumerate(), scales);
    point.iter_mut().zip(scales).for_each(|(x, scale)| *x *= scale * factor);
}

/// The squared distance between two points of length 1 that have this cosine.
#[inline]
pub(super) fn distance(cosine: f64) -> f64 {
    if cosine < 1.0 - SLACK { 2.0 - 2.0 * cosine } else { 0.0 }
}
