//! The results that have a line for each row and a cell for each of its columns.

use anyhow::Result;
use estep_io::Table;
use estep_model::{NO_ROW, RowScores, central};

use super::Job;
use super::names::{about_numbers, about_symbols, numbers, with_header};
use crate::{
    args::require,
    output::{Csv, Output},
    progress,
};

/// `score --rows`
pub(super) fn scores(job: Job, table: &Table, is_named: bool) -> Result<()> {
    let RowScores { log_densities, fitted, residuals, probabilities, .. } =
        job.model.score_rows(table.data()?).map_err(|error| table.explain(error))?;
    let (schema, mut header) = (job.file.schema(), vec!["log_density".to_owned()]);
    header.extend(about_numbers(schema, &["fitted", "residual"], is_named));
    header.extend(about_symbols(schema));
    let columns = numbers(schema);
    write(job.output, header, table, &mut |csv, row| {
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
pub(super) fn signal(job: Job, table: &Table, level: f64, is_named: bool) -> Result<()> {
    require(job.model.family().is_none(), || {
        format!("--signal is for lgssm and structural models, not for {}", job.file.kind())
    })?;
    let signal = job.model.signal(table.data()?).map_err(|error| table.explain(error))?;
    let [lower, upper] = central(level)?.map(|end| signal.quantiles(end));
    let header = about_numbers(job.file.schema(), &["signal", "var", "lower", "upper"], is_named);
    write(job.output, header, table, &mut |csv, row| {
        for part in [&signal.means, &signal.variances, &lower, &upper] {
            for (&value, end) in part.row(row).iter().zip(lower.row(row).iter()) {
                cell(csv, if end.is_nan() { f64::NAN } else { known(table, row, value) });
            }
        }
        Ok(())
    })
}

/// `predict --fill`
pub(super) fn filled(job: Job, table: &Table) -> Result<()> {
    let filled = job.model.fill(table.data()?).map_err(|error| table.explain(error))?;
    let schema = job.file.schema();
    write(job.output, schema.headings(), table, &mut |csv, row| {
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

/// Writes the results for a row of the table.
type Results<'a> = dyn FnMut(&mut Csv, usize) -> Result<()> + 'a;

fn write(output: Output, header: Vec<String>, table: &Table, results: &mut Results) -> Result<()> {
    let width = header.len();
    let mut csv = with_header(output, table.kept_names(), header);
    write_rows(&mut csv, table, width, results)?;
    csv.finish()
}

/// A line for each row of the files: its kept cells, and then its `width` results.
pub(super) fn write_rows(
    csv: &mut Csv,
    table: &Table,
    width: usize,
    results: &mut Results,
) -> Result<()> {
    for index in 0..table.given_rows() {
        table.kept(index).for_each(|cell| csv.text(&cell));
        match table.position(index) {
            NO_ROW => (0..width).for_each(|_| csv.text("")),
            row => results(csv, row)?,
        }
        if index == 0 {
            progress::finish();
        }
        csv.end_row()?;
    }
    Ok(())
}
