//! What cells of text mean.

use estep_model::cells::{self, Mark, Missing, Notation, Number, is_missing};
use estep_model::text::quoted;
use estep_model::{Error, Part};
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::error::fault;

/// The numbers of a column, with NaN for the usual and the `missing` codes.
#[pyfunction]
pub(crate) fn numbers(cells: Vec<String>, missing: Vec<String>) -> PyResult<Array> {
    let (missing, mut notation) = (Missing::new(&missing), Notation::new(None));
    let refuse = |row, reason| fault(Error::Value { row, part: Part::Column(0), reason });
    let read = |(row, cell): (usize, &String)| match Number::parse(cell.trim()) {
        _ if is_missing(cell.trim()) || missing.contains(cell.trim()) => Ok(f64::NAN),
        Some(number) => notation.read(row, cell, number).map_err(|reason| refuse(row, reason)),
        None => Err(refuse(row, format!("{} is not a number", quoted(cell)))),
    };
    let mut values = cells.iter().enumerate().map(read).collect::<PyResult<Vec<_>>>()?;
    let grouped =
        notation.settle(|mark| mark == Mark::Point).map_err(|(row, reason)| refuse(row, reason))?;
    grouped.into_iter().for_each(|row| values[row] = Notation::thousands(values[row]));
    Ok(Array::new(&[values.len()], values))
}

/// How many cells are words, how many are numbers, and whether any of those is written in a way
/// that no code would be, with a comma or a unit.
#[pyfunction]
pub(crate) fn tally(cells: Vec<String>) -> (usize, usize, bool) {
    let values = cells.iter().map(|cell| cell.trim()).filter(|cell| !is_missing(cell));
    let numbers: Vec<Number> = values.clone().filter_map(Number::parse).collect();
    let is_formatted = |number: &Number| number.is_formatted || number.mark == Some(Mark::Comma);
    (values.count() - numbers.len(), numbers.len(), numbers.iter().any(is_formatted))
}

/// The numbers among the codes for a missing value.
#[pyfunction]
pub(crate) fn missing_numbers(missing: Vec<String>) -> Vec<f64> {
    Missing::new(&missing).numbers().to_vec()
}

/// The canonical spelling of each cell, and the key by which it is compared with others. A
/// `missing` code gives `None`.
#[pyfunction]
pub(crate) fn spellings(cells: Vec<String>, missing: Vec<String>) -> Vec<Option<(String, String)>> {
    let missing = Missing::new(&missing);
    let spelt = |cell: &String| {
        (!missing.contains(cell)).then(|| (cells::canonical(cell), cells::symbol_key(cell)))
    };
    cells.iter().map(spelt).collect()
}
