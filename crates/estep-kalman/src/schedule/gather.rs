//! Copies rows of the data into strips.

use estep_logspace::strip::{Strip, gather};
use estep_numeric::Data;

/// Makes strip j hold column j of the given rows, which count from `start`.
pub(crate) fn gather_cells(strips: &mut [Strip], data: Data<'_>, start: usize, rows: &[usize]) {
    gather(strips, &data.values()[start * strips.len()..], strips.len(), rows);
}

/// [`gather_cells`] for the first inputs.
pub(crate) fn gather_inputs(strips: &mut [Strip], data: Data<'_>, start: usize, rows: &[usize]) {
    gather(strips, &data.inputs()[start * data.input_columns()..], data.input_columns(), rows);
}
