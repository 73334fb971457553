//! The results that have a line for each row and a cell for each of its columns.

use anyhow::Result;
use estep_io::Table;
use estep_model::{RowScores, central};

use super::case::Case;
use super::names::{about_numbers, about_symbols, numbers};
use crate::{
    args::require,
    output::{Csv, Output},
};

/// `score --rows`
pub(super) fn scores(case: &Case, output: Output, is_named: bool) -> Result<Csv> {
    let table = case.table;
    let RowScores { log_densities, fitted, residuals, probabilities, .. } =
        case.model.score_rows(table.data()?).map_err(|error| table.explain(error))?;
    let (schema, mut header) = (case.file.schema(), vec!["log_density".to_owned()]);
    header.extend(about_numbers(schema, &["fitted", "residual"], is_named));
    header.extend(about_symbols(schema));
    let columns = numbers(schema);
    case.write(output, header, &mut |csv, row| {
        cell(csv, log_densities[row]);
        for part in [&fitted, &residuals] {
            columns.iter().for_each(|&column| cell(csv, known(table, row, part[(row, column)])));
        }
        probabilities
            .row(row)
            .iter()
            .for_each(|&probability| cell(csv, known(table, row, probability)));
        Ok(())
    })
}

/// `predict --signal`
pub(super) fn signal(case: &Case, output: Output, level: f64, is_named: bool) -> Result<Csv> {
    let table = case.table;
    require(case.model.family().is_none(), || {
        format!("--signal is for lgssm and structural models, not for {}", case.file.kind())
    })?;
    let signal = case.model.signal(table.data()?).map_err(|error| table.explain(error))?;
    let [lower, upper] = central(level)?.map(|end| signal.quantiles(end));
    let header = about_numbers(case.file.schema(), &["signal", "var", "lower", "upper"], is_named);
    case.write(output, header, &mut |csv, row| {
        for part in [&signal.means, &signal.variances, &lower, &upper] {
            for (&value, end) in part.row(row).iter().zip(lower.row(row).iter()) {
                cell(csv, if end.is_nan() { f64::NAN } else { known(table, row, value) });
            }
        }
        Ok(())
    })
}

/// `predict --fill`
pub(super) fn filled(case: &Case, output: Output) -> Result<Csv> {
    let table = case.table;
    let filled = case.model.fill(table.data()?).map_err(|error| table.explain(error))?;
    let schema = case.file.schema();
    case.write(output, schema.headings(), &mut |csv, row| {
        for (column, &value) in filled.row(row).iter().enumerate() {
            let given = table.values()[row * schema.columns + column];
            let value = if table.has_inputs(row) { value } else { given };
            match schema.symbols_of(column) {
                Some(symbols) if !value.is_nan() => csv.text(&symbols[value as usize]),
                _ => cell(csv, value),
            }
        }
        Ok(())
    })
}

/// A number, or nothing where there is none.
fn cell(csv: &mut Csv, value: f64) {
    if value.is_nan() { csv.text("") } else { csv.number(value) }
}

/// What a model expects of a row, unless the row lacks an input.
fn known(table: &Table, row: usize, value: f64) -> f64 {
    if table.has_inputs(row) { value } else { f64::NAN }
}
