use std::num::NonZeroUsize;

use anyhow::Result;
use estep_model::{Schema, central};
use estep_numeric::limits::require_room;

use super::names::{self, about_numbers, about_symbols, with_header};
use super::{Job, future_inputs};
use crate::{
    args::{Forecast, require},
    output::Csv,
    progress,
};

pub(crate) fn forecast(args: &Forecast) -> Result<()> {
    let (applied, future) = (&args.applied, args.future.as_ref());
    let job = Job::new(applied, future)?;
    let (steps, inputs) =
        future_inputs(&job.file, &applied.data, future, args.steps.map(NonZeroUsize::get))?;
    let schema = job.file.schema();
    let ([numbers, symbols], columns) = (entries(schema), names::numbers(schema));
    require(args.level.is_none() || !columns.is_empty(), || {
        "--level is for numbers; the forecast of a symbol is its probability".to_owned()
    })?;
    let ends = args.level.map(central).transpose()?;
    let stems = &["mean", "var", "lower", "upper"][..if ends.is_some() { 4 } else { 2 }];
    let mut names = Vec::from_iter(args.names.then(|| "step".to_owned()));
    names.extend(about_numbers(schema, &stems[..2], args.names));
    names.extend(about_symbols(schema).chain(about_numbers(schema, &stems[2..], args.names)));
    let table = super::read(&applied.files, &job.options)?;
    // The label of a step takes the room of about 10 numbers.
    let label = if table.times().is_some() { 10 } else { 0 };
    require_room("--steps", steps, 2 * names.len() + job.model.states() + label)?;
    progress::finish();

    let several = table.lengths().len() > 1;
    let key = several.then(|| applied.data.group.clone().unwrap_or("file".to_owned()));
    let leading = Vec::from_iter(key.into_iter().chain(table.kept_names().to_vec()));
    let (mut csv, labels) = (with_header(job.output, &leading, names), table.times());
    let data = table.data()?;
    for (rows, name) in data.sequences().zip(table.sequence_names()) {
        let own = data.slice(rows.clone())?;
        let explain = |error: estep_model::Error| table.explain(error.after_rows(rows.start));
        let estep_model::Forecast { means, variances, .. } =
            job.model.forecast(own, steps, &inputs).map_err(explain)?;
        let bounds = ends.map(|ends| job.model.forecast_quantiles(own, steps, &inputs, &ends));
        let bounds = bounds.transpose().map_err(explain)?;
        let times = labels.as_ref().map(|own| estep_io::later_times(&own[rows], steps));
        for step in 0..steps {
            if several {
                csv.text(name);
            }
            times.iter().for_each(|times| csv.text(&times[step]));
            csv.numbers(args.names.then_some(step as f64 + 1.0));
            csv.numbers(numbers.iter().map(|&entry| means[(step, entry)]));
            // Heavy tails may have no variance.
            let variance = if job.model.family().is_some() { Csv::unbounded } else { Csv::number };
            numbers.iter().for_each(|&entry| variance(&mut csv, variances[(step, entry)]));
            csv.numbers(symbols.iter().map(|&entry| means[(step, entry)]));
            for bound in bounds.iter().flatten() {
                csv.numbers(columns.iter().map(|&column| bound[(step, column)]));
            }
            csv.end_row()?;
        }
    }
    csv.finish()
}

/// The entries of a forecast that are about numbers, and those that are about symbols.
fn entries(schema: &Schema) -> [Vec<usize>; 2] {
    let is_number = (0..schema.columns).flat_map(|column| {
        schema.symbols_of(column).map_or(vec![true], |symbols| vec![false; symbols.len()])
    });
    [true, false].map(|kind| {
        (0..).zip(is_number.clone()).filter(|own| own.1 == kind).map(|own| own.0).collect()
    })
}
