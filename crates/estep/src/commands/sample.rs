use anyhow::{Context, Result};
use estep_io::FutureTable;
use estep_model::{Ahead, AnyModel, Schema, seeded};
use estep_numeric::{limits::require_room, parallel::map};

use super::{groups, job::Models, read_future, require_future};
use crate::{
    args::Sample,
    output::{Csv, Output, numbered},
    progress,
};

pub(crate) fn sample(args: &Sample) -> Result<()> {
    let models = Models::read(&args.model)?;
    let output = Output::open(args.output.as_deref(), args.future.iter().chain([&args.model]))?;
    models.check_by(args.data.by.as_ref())?;
    require_future(models.schema(), args.future.as_ref())?;
    let mut untimed = Schema { time: None, group: None, ..models.schema().clone() };
    untimed.by = args.data.by.clone().or(untimed.by);
    let future =
        args.future.as_ref().map(|path| read_future(path, &untimed, &args.data)).transpose()?;
    // Progress would tangle with rows that go to the terminal.
    if output.is_stdout() {
        progress::finish()
    } else {
        progress::begin("sampling")
    }
    let Some(all) = &models.groups else {
        let model = (&models.model, models.schema());
        return write(args, model, None, future.as_ref(), output)?.finish();
    };
    let names = Vec::from_iter(all.groups().iter().map(|group| group.0.clone()));
    require_room("-n", args.n.unwrap_or(0), names.len() * (untimed.columns + 1))?;
    let results = map(names.len(), |number| {
        let (name, outcome) = &all.groups()[number];
        let fitted = outcome.as_ref().ok().context(groups::NO_MODEL)?;
        let (model, group) = ((fitted.model(), fitted.file().schema()), Some((number, &name[..])));
        write(args, model, group, future.as_ref(), Output::memory())?.into_held()
    });
    groups::write_in_turn(groups::successes(&names, results)?, (all.by(), &names), output, 0)
}

/// With one seed for all, the groups would draw the same noise.
pub(super) fn seed(seed: u64, group: Option<usize>) -> u64 {
    seed ^ ((group.unwrap_or(0) as u64) << 32)
}

/// `group` is the number and the name of the group, if the model is that of one.
fn write(
    args: &Sample,
    (model, schema): (&AnyModel, &Schema),
    group: Option<(usize, &str)>,
    future: Option<&FutureTable>,
    output: Output,
) -> Result<Csv> {
    let (number, name) = group.unzip();
    let ahead = future.map(|future| future.first(name, schema, args.n)).transpose()?;
    let (Ahead { steps: rows, inputs: coded, .. }, inputs) =
        ahead.unwrap_or((Ahead::untimed(args.n.unwrap_or(0)), Vec::new()));
    let states = if args.states { state_names(model) } else { Vec::new() };
    let (names, distinct) = (schema.input_titles(), schema.distinct_inputs().0);
    let names = distinct.iter().map(|&j| names[j].clone()).collect();
    let mut csv = Csv::new(output, [schema.headings(), names, states].concat());
    let (mut sampler, mut random) = (model.sampler(), seeded(seed(args.seed, number)));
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
    Ok(csv)
}

/// The columns that hold one hidden state.
pub(super) fn state_names(model: &AnyModel) -> Vec<String> {
    match model {
        AnyModel::Structural(model) => model.component_names(),
        AnyModel::Lgssm(_) => numbered("state", model.states()).collect(),
        _ => vec!["state".to_owned()],
    }
}
