use anyhow::{Context, Result};
use estep_io::{Kind, ModelFile};

use super::future_inputs;
use crate::{
    args::Sample,
    engine,
    output::{Csv, Output, numbered},
    progress,
};

pub(crate) fn sample(args: &Sample) -> Result<()> {
    let file = ModelFile::read(&args.model)?;
    let (model, schema) = (engine::load(&file, None, &[])?, file.schema());
    let output = Output::open(args.output.as_deref(), args.future.iter().chain([&args.model]))?;
    let (rows, inputs) = future_inputs(&file, &args.data, args.future.as_ref(), args.n)?;
    // Progress would tangle with rows that go to the terminal.
    if output.is_stdout() {
        progress::finish()
    } else {
        progress::begin("sampling")
    }

    let states = if args.states { state_names(&file) } else { Vec::new() };
    let mut csv = Csv::new(output, [schema.headings(), schema.input_headings(), states].concat());
    let (mut draw, mut random, mut cells) =
        (model.row_sampler(), estep_mixture::seeded(args.seed), Vec::new());
    for row in 0..rows {
        let input = &inputs[row * schema.input_columns..][..schema.input_columns];
        cells.clear();
        draw(input, &mut random, &mut cells)
            .with_context(|| format!("row {} of the sample", row + 1))?;
        let (values, state) = cells.split_at(schema.columns);
        for (column, &value) in values.iter().enumerate() {
            match schema.symbols.get(column) {
                Some(symbols) => csv.text(&symbols[value as usize]),
                None => csv.number(value),
            }
        }
        csv.numbers(input.iter().chain(state.iter().filter(|_| args.states)).copied());
        csv.end_row()?;
        if row % 4096 == 0 {
            progress::advance(row, rows);
        }
    }
    csv.finish()
}

/// The columns that hold one hidden state.
pub(super) fn state_names(file: &ModelFile) -> Vec<String> {
    match file.kind() {
        Kind::Lgssm => numbered("state", file.states()).collect(),
        _ => vec!["state".to_owned()],
    }
}
