//! One file for each command, and the steps that they share.

mod fit;
mod forecast;
mod names;
mod precision;
mod predict;
mod rows;
mod sample;
mod score;
mod select;
mod training;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use estep_io::{Options, Table};
use estep_model::{AnyModel, ModelFile};
pub(crate) use {
    fit::fit, forecast::forecast, predict::predict, sample::sample, score::score, select::select,
};

use crate::{
    args::{Applied, DataArgs, require},
    output::Output,
    progress,
};

fn read(files: &[PathBuf], options: &Options) -> Result<Table> {
    progress::begin("reading");
    let table = Table::read(files, options)?;
    table.warnings().iter().for_each(|warning| progress::warn(warning));
    Ok(table)
}

/// A model from a file, how to read data for it, and where the result goes.
struct Job {
    file: ModelFile,
    model: AnyModel,
    options: Options,
    output: Output,
}

impl Job {
    fn new(args: &Applied, future: Option<&PathBuf>) -> Result<Self> {
        let file = estep_io::read_model(&args.model)?;
        Ok(Self {
            model: file.model()?,
            options: args.data.options(file.kind(), Some(file.schema()))?,
            output: Output::open(
                args.output.as_deref(),
                args.files.iter().chain([&args.model]).chain(future),
            )?,
            file,
        })
    }
}

/// The number of rows to come, and their inputs, row after row, if the model has any.
fn future_inputs(
    file: &ModelFile,
    data: &DataArgs,
    path: Option<&PathBuf>,
    rows: Option<usize>,
) -> Result<(usize, Vec<f64>)> {
    let schema = file.schema();
    require(path.is_some() == (schema.input_columns > 0), || match path {
        Some(_) => "--future is for a model that has inputs or covariates".to_owned(),
        None => {
            let what =
                if schema.covariates == schema.input_columns { "covariates" } else { "inputs" };
            format!("the model has {what}; give their values for the new rows with --future FILE")
        }
    })?;
    let Some(path) = path else { return Ok((rows.unwrap_or(0), Vec::new())) };
    let table = read(std::slice::from_ref(path), &data.input_options(schema))?;
    let (rows, given) = (rows.unwrap_or(table.rows()), table.rows());
    ensure!(rows <= given, "{} has inputs for {given} rows, but {rows} are needed", path.display());
    let (width, places) = (table.schema().columns, schema.distinct_inputs().1);
    let inputs = &table.values()[..rows * width];
    if let Some(at) = inputs.iter().position(|input| input.is_nan()) {
        bail!("{}: the input is missing", table.place(at / width, Some(at % width)));
    }
    Ok((rows, inputs.chunks(width).flat_map(|row| places.iter().map(|&j| row[j])).collect()))
}
