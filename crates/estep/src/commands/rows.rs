//! The results that have a line for each row and a cell for each of its columns.

use anyhow::Result;
use estep_io::Table;
use estep_model::{RowScores, central};

use super::Job;
use super::names::{about_numbers, about_symbols, numbers, with_header};
use crate::{args::require, output::Csv, progress};

/// `score --rows`
pub(super) fn scores(job: Job, table: &Table, is_named: bool) -> Result<()> {
    let RowScores { log_densities, fitted, residuals, probabilities, .. } =
        job.model.score_rows(table.data()?).map_err(|error| table.explain(error))?;
    let (schema, mut header) = (job.file.schema(), vec!["log_density".to_owned()]);
    header.extend(about_numbers(schema, &["fitted", "residual"], is_named));
    header.extend(about_symbols(schema));
    let columns = numbers(schema);
    write(with_header(job.output, table.kept_names(), header), table, &|csv, row| {
        cell(csv, log_densities[row]);
        for part in [&fitted, &residuals] {
            columns.iter().for_each(|&column| cell(csv, part[(row, column)]));
        }
        probabilities.row(row).iter().for_each(|&probability| cell(csv, probability));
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
    write(with_header(job.output, table.kept_names(), header), table, &|csv, row| {
        for part in [&signal.means, &signal.variances, &lower, &upper] {
            for (&value, end) in part.row(row).iter().zip(lower.row(row).iter()) {
                cell(csv, if end.is_nan() { f64::NAN } else { value });
            }
        }
    })
}

/// `predict --fill`
pub(super) fn filled(job: Job, table: &Table) -> Result<()> {
    let filled = job.model.fill(table.data()?).map_err(|error| table.explain(error))?;
    let schema = job.file.schema();
    write(with_header(job.output, table.kept_names(), schema.headings()), table, &|csv, row| {
        for (column, &value) in filled.row(row).iter().enumerate() {
            match schema.symbols_of(column) {
                Some(symbols) if !value.is_nan() => csv.text(&symbols[value as usize]),
                _ => cell(csv, value),
            }
        }
    })
}

/// A number, or nothing where there is none.
fn cell(csv: &mut Csv, value: f64) {
    if value.is_nan() { csv.text("") } else { csv.number(value) }
}

/// A line for each row of the files: its kept cells, and then its `results`.
fn write(mut csv: Csv, table: &Table, results: &dyn Fn(&mut Csv, usize)) -> Result<()> {
    progress::finish();
    for index in 0..table.rows() {
        table.kept(index).for_each(|cell| csv.text(cell));
        results(&mut csv, table.position(index));
        csv.end_row()?;
    }
    csv.finish()
}
