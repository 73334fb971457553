use std::num::NonZeroUsize;

use anyhow::Result;
use estep_io::FutureTable;
use estep_model::{Schema, central};
use estep_numeric::limits::require_room;

use super::case::Case;
use super::job::{Job, Lines};
use super::names::{self, about_numbers, about_symbols, with_header};
use super::{read_future, require_future};
use crate::{
    args::{Forecast, require},
    output::{Csv, Output},
    progress,
};

/// The empty steps that a warning names before it counts the rest.
const NAMED_STEPS: usize = 5;

pub(crate) fn forecast(args: &Forecast) -> Result<()> {
    let (applied, future) = (&args.applied, args.future.as_ref());
    let (mut job, output) = Job::new(applied, future)?;
    job.forget_weights();
    let (schema, steps) = (job.models.schema(), args.steps.map_or(1, NonZeroUsize::get));
    require_future(schema, future)?;
    require(args.level.is_none() || !names::numbers(schema).is_empty(), || {
        "--level is for numbers; the forecast of a symbol is its probability".to_owned()
    })?;
    let width = 2 * header(args, schema).len() + job.models.model.states();
    let groups = job.models.groups.as_ref().map_or(1, |models| models.groups().len());
    require_room("--steps", steps, width * groups)?;
    let cases = job.read(&applied.files)?;
    let found = Schema { input_names: schema.input_names.clone(), ..cases.schema().clone() };
    let future = future.map(|path| read_future(path, &found, &applied.data)).transpose()?;
    let key = found.group.as_ref().or(job.options.group.as_ref());
    // If the sequences of one group need a column, so do those of all.
    let is_keyed = groups > 1 && (found.group.is_some() || applied.files.len() > 1);
    cases.write(output, Lines::Ahead(steps), |case, output| {
        write(args, (key, is_keyed), future.as_ref(), case, output)
    })
}

fn header(args: &Forecast, schema: &Schema) -> Vec<String> {
    let stems = &["mean", "var", "lower", "upper"][..if args.level.is_some() { 4 } else { 2 }];
    let mut names = Vec::from_iter(args.names.then(|| "step".to_owned()));
    names.extend(about_numbers(schema, &stems[..2], args.names));
    names.extend(about_symbols(schema).chain(about_numbers(schema, &stems[2..], args.names)));
    names
}

/// `key` names the column that tells several sequences apart. If `is_keyed`, that column is written even
/// for a single sequence.
fn write(
    args: &Forecast,
    (key, is_keyed): (Option<&String>, bool),
    future: Option<&FutureTable>,
    case: &mut Case,
    output: Output,
) -> Result<Csv> {
    let (Case { model, table, .. }, schema) = (&*case, case.file.schema());
    let ([numbers, symbols], columns) = (entries(schema), names::numbers(schema));
    let (order, steps) = (table.order(), args.steps.map(NonZeroUsize::get));
    let ends = args.level.map(central).transpose()?;
    let each = match future {
        Some(future) => future.after(table, steps)?,
        None => order.ahead(table.schema(), None, steps)?,
    };
    progress::finish();

    let several = is_keyed || table.lengths().len() > 1;
    let key = several.then(|| {
        let unnamed = if order.groups.is_empty() { "file" } else { "group" };
        key.map_or(unnamed, String::as_str).to_owned()
    });
    let leading = Vec::from_iter(key.into_iter().chain(table.kept_names().to_vec()));
    let (mut csv, data) = (with_header(output, &leading, header(args, schema)), table.data()?);
    let futures = Vec::from_iter(each.iter().map(|ahead| (ahead.steps, &ahead.inputs[..])));
    let explain = |error| table.explain(error);
    let estep_model::Forecast { means, variances, .. } =
        model.forecast_each(data, &futures).map_err(explain)?;
    let bounds = ends.map(|ends| model.forecast_quantiles_each(data, &futures, &ends));
    let bounds = bounds.transpose().map_err(explain)?;
    // The first row of each sequence's forecast.
    let firsts = each.iter().scan(0, |end, ahead| Some(std::mem::replace(end, *end + ahead.steps)));
    let mut sequences: Vec<_> = order
        .sequences
        .iter()
        .zip(data.sequences().zip(firsts))
        .zip(each.iter().zip(table.sequence_names()))
        .collect();
    sequences.sort_by_key(|((number, _), _)| **number);
    let (has_family, mut undetermined) = (model.family().is_some(), Vec::new());
    for ((_, (rows, first)), (ahead, name)) in sequences {
        for (step, row) in (first..first + ahead.steps).enumerate() {
            if several {
                csv.text(name);
            }
            table
                .later_time(rows.end - 1, step + 1, ahead.time(step))
                .iter()
                .for_each(|time| csv.text(time));
            csv.numbers(args.names.then_some(step as f64 + 1.0));
            // In a state-space model, an infinite variance marks what the rows do not determine.
            let is_empty = |entry: usize| !has_family && variances[(row, entry)].is_infinite();
            let cell =
                |entry: usize, value: f64| if is_empty(entry) { f64::INFINITY } else { value };
            let write = if has_family { Csv::number } else { |csv: &mut Csv, x| csv.beliefs([x]) };
            if numbers.iter().any(|&entry| is_empty(entry)) {
                let of = if several { format!(" of {name}") } else { String::new() };
                undetermined.push(format!("step {}{of}", step + 1));
            }
            numbers.iter().for_each(|&entry| write(&mut csv, cell(entry, means[(row, entry)])));
            // Heavy tails may have no variance.
            let variance = if has_family { Csv::unbounded } else { write };
            numbers.iter().for_each(|&entry| variance(&mut csv, variances[(row, entry)]));
            csv.numbers(symbols.iter().map(|&entry| means[(row, entry)]));
            for bound in bounds.iter().flatten() {
                columns.iter().for_each(|&j| write(&mut csv, cell(j, bound[(row, j)])));
            }
            csv.end_row()?;
        }
    }
    if !undetermined.is_empty() {
        let rest = undetermined.split_off(undetermined.len().min(NAMED_STEPS)).len();
        let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        case.warning = Some(format!(
            "the rows do not determine {}{more}, so those cells are empty: the rows are too few \
             for the diffuse start, or a part of the season or an input has never been seen",
            undetermined.join(", ")
        ));
    }
    Ok(csv)
}

/// The entries of a forecast that are about numbers, and those that are about symbols.
fn entries(schema: &Schema) -> [Vec<usize>; 2] {
    let is_number = (0..schema.columns).flat_map(|column| {
        schema.symbols_of(column).map_or(vec![true], |symbols| vec![false; symbols.len()])
    });
    [true, false].map(|kind| {
        (0..).zip(is_number.clone()).filter(|entry| entry.1 == kind).map(|entry| entry.0).collect()
    })
}
