//! Blank inputs and covariates, which are allowed where they cannot matter.

use std::borrow::Cow;

use super::{NO_ROW, Needs, Order};
use crate::{Error, Part, Result, Schema};

/// Whether a blank in this `input` changes the likelihood, in the row with this `index` in its sequence.
pub(super) fn matters(
    (schema, needs): (&Schema, &Needs),
    input: usize,
    index: usize,
    is_blank: bool,
) -> bool {
    if input + schema.covariates >= schema.input_columns {
        // A covariate in a blank row keeps its last value.
        !is_blank && (index > 0 || !needs.has_chain)
    } else {
        (!is_blank || needs.inputs_move_state && index > 0) && index >= needs.lags
    }
}

pub(super) fn blank_input(row: usize, input: usize) -> Error {
    Error::Value { row, part: Part::Input(input), reason: "the input is missing".into() }
}

pub(super) fn absent_input(row: usize, input: usize) -> Error {
    let reason = "the next step has no row, but its input moves the state; add the row, with its \
                  values blank, or add --step uneven to make each row a step";
    Error::Value { row, part: Part::Input(input), reason: reason.into() }
}

/// Fills each blank input with the last known value in its sequence, or with the first if there is
/// no earlier one. It is an error if the blank would change the likelihood. Returns the arranged
/// rows in which an input other than a covariate was filled.
pub(super) fn fill_blanks(
    inputs: &mut Cow<'_, [f64]>,
    (schema, needs): (&Schema, &Needs),
    order: &Order,
    is_blank: &dyn Fn(usize) -> bool,
) -> Result<Vec<usize>> {
    let (width, mut without_inputs) = (schema.input_columns, Vec::new());
    if !inputs.iter().any(|input| input.is_nan()) {
        return Ok(without_inputs);
    }
    let inputs = inputs.to_mut();
    for rows in order.ranges() {
        let first_known =
            |input| rows.clone().map(|row| inputs[row * width + input]).find(|x: &f64| !x.is_nan());
        let mut latest: Vec<f64> =
            (0..width).map(|input| first_known(input).unwrap_or(0.0)).collect();
        for row in rows.clone() {
            for (input, cell) in inputs[row * width..][..width].iter_mut().enumerate() {
                if !cell.is_nan() {
                    latest[input] = *cell;
                    continue;
                }
                let source = order.source(row);
                if matters((schema, needs), input, row - rows.start, is_blank(row)) {
                    return Err(match source {
                        NO_ROW => absent_input(order.nearest_source(row), input),
                        _ => blank_input(source, input),
                    });
                }
                *cell = latest[input];
                if source != NO_ROW
                    && input + schema.covariates < width
                    && without_inputs.last() != Some(&row)
                {
                    without_inputs.push(row);
                }
            }
        }
    }
    Ok(without_inputs)
}
