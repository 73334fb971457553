use anyhow::{Context, Result};
use estep_model::{AnyModel, Schema, seeded};

use super::{read_future, require_future};
use crate::{
    args::Sample,
    output::{Csv, Output, numbered},
    progress,
};

pub(crate) fn sample(args: &Sample) -> Result<()> {
    let file = estep_io::read_model(&args.model)?;
    let (model, schema) = (file.model::<AnyModel>()?, file.schema());
    let output = Output::open(args.output.as_deref(), args.future.iter().chain([&args.model]))?;
    require_future(schema, args.future.as_ref())?;
    let untimed = Schema { time: None, group: None, ..schema.clone() };
    let future =
        args.future.as_ref().map(|path| read_future(path, &untimed, &args.data)).transpose()?;
    let ahead = future.as_ref().map(|future| future.first(schema, args.n)).transpose()?;
    let (rows, coded) =
        ahead.map_or((args.n.unwrap_or(0), Vec::new()), |ahead| (ahead.steps, ahead.inputs));
    let inputs = future.as_ref().map_or(&[][..], |future| future.inputs());
    // Progress would tangle with rows that go to the terminal.
    if output.is_stdout() {
        progress::finish()
    } else {
        progress::begin("sampling")
    }

    let states = if args.states { state_names(&model) } else { Vec::new() };
    let (names, distinct) = (schema.input_titles(), schema.distinct_inputs().0);
    let names = distinct.iter().map(|&j| names[j].clone()).collect();
    let mut csv = Csv::new(output, [schema.headings(), names, states].concat());
    let (mut sampler, mut random) = (model.sampler(), seeded(args.seed));
    let width = schema.coded_inputs();
    for row in 0..rows {
        let input = &coded[row * width..][..width];
        let values = sampler
            .draw(input, &mut random)
            .with_context(|| format!("row {} of the sample", row + 1))?;
        let features =
            values.iter().enumerate().map(|(column, &value)| (value, schema.symbols_of(column)));
        let given =
            distinct.iter().map(|&j| (inputs[row * schema.input_columns + j], schema.levels_of(j)));
        for (value, symbols) in features.chain(given) {
            match symbols {
                Some(symbols) => csv.text(&symbols[value as usize]),
                None => csv.number(value),
            }
        }
        if args.states {
            csv.numbers(sampler.state());
        }
        csv.end_row()?;
        if row % 4096 == 0 {
            progress::advance(row, rows);
        }
    }
    csv.finish()
}

/// The columns that hold one hidden state.
pub(super) fn state_names(model: &AnyModel) -> Vec<String> {
    match model {
        AnyModel::Structural(model) => model.component_names(),
        AnyModel::Lgssm(_) => numbered("state", model.states()).collect(),
        _ => vec!["state".to_owned()],
    }
}
