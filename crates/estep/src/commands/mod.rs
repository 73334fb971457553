//! One file for each command, and the steps that they share.

mod case;
mod fit;
mod fit_groups;
mod forecast;
mod groups;
mod job;
mod live;
mod names;
mod precision;
mod predict;
mod rows;
mod sample;
mod score;
mod select;
mod training;

use std::path::{Path, PathBuf};

use anyhow::Result;
use estep_io::{FutureTable, Options, PanelTable, Table};
use estep_model::Schema;
pub(crate) use {
    fit::fit, forecast::forecast, predict::predict, sample::sample, score::score, select::select,
};

use crate::{
    args::{DataArgs, require},
    progress,
};

fn read(files: &[PathBuf], options: &Options) -> Result<Table> {
    progress::begin("reading");
    let table = Table::read(files, options)?;
    table.warnings().iter().for_each(|warning| progress::warn(warning));
    Ok(table)
}

fn read_panel(files: &[PathBuf], options: &Options) -> Result<PanelTable> {
    progress::begin("reading");
    let table = PanelTable::read(files, options)?;
    table.warnings().iter().for_each(|warning| progress::warn(warning));
    Ok(table)
}

/// Refuses `--future` for a model without inputs, and its absence for one with them.
fn require_future(schema: &Schema, path: Option<&PathBuf>) -> Result<()> {
    require(path.is_some() == (schema.input_columns > 0), || match path {
        Some(_) => "--future is for a model that has inputs or covariates".to_owned(),
        None => {
            let what =
                if schema.covariates == schema.input_columns { "covariates" } else { "inputs" };
            format!("the model has {what}; give their values for the new rows with --future FILE")
        }
    })
}

fn read_future(path: &Path, schema: &Schema, data: &DataArgs) -> Result<FutureTable> {
    let future = FutureTable::read(path, schema, &data.future_options(schema))?;
    future.warnings().iter().for_each(|warning| progress::warn(warning));
    Ok(future)
}
