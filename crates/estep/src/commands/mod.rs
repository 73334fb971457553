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

use std::path::{Path, PathBuf};

use anyhow::Result;
use estep_io::{FutureTable, Options, Table};
use estep_model::{AnyModel, ModelFile, Schema};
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
        let model: AnyModel = file.model()?;
        require(args.data.subject.is_none() || model.is_by_subject(), || {
            format!("--subject is given, but the model in {} was fitted without it", file.name())
        })?;
        Ok(Self {
            options: args.data.options(file.kind(), model.needs(), Some(file.schema()))?,
            model,
            output: Output::open(
                args.output.as_deref(),
                args.files.iter().chain([&args.model]).chain(future),
            )?,
            file,
        })
    }

    /// The same for a result about single rows, which need not have the weights of the fit.
    fn unweighted(mut self) -> Self {
        if let Some(schema) = &mut self.options.schema {
            schema.weights = None;
            schema.positions.iter_mut().for_each(|positions| positions.weights = None);
        }
        self
    }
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
