use std::{num::NonZeroUsize, path::Path};

use anyhow::Result;
use estep_model::{AnyModel, Given, seeded, time::Step};
use estep_numeric::limits::require_room;

use super::case::Case;
use super::job::{Job, Lines};
use crate::{
    args::{Method, Predict, require},
    output::{Csv, Output, numbered},
    progress,
};

pub(crate) fn predict(args: &Predict) -> Result<()> {
    require(args.draws.is_none() || args.method == Method::Sample, || {
        "--draws needs --method sample".to_owned()
    })?;
    let (mut job, output) = Job::new(&args.applied, None)?;
    job.forget_weights();
    job.options.keep.clone_from(&args.keep);
    if args.method == Method::Filter && args.applied.files == [Path::new("-")] {
        return super::live::filter(&job, output);
    }
    let (cases, draws) = (job.read(&args.applied.files)?, args.draws.map_or(1, NonZeroUsize::get));
    progress::begin("inferring states");
    cases.write(output, Lines::Rows(draws), |case, output| write(args, draws, case, output))
}

fn write(args: &Predict, draws: usize, case: &Case, output: Output) -> Result<Csv> {
    let Case { model, table, .. } = *case;
    let (data, explain) = (table.data()?, |error| table.explain(error));
    if args.fill {
        return super::rows::filled(case, output);
    }
    if args.signal {
        return super::rows::signal(case, output, args.level, args.names);
    }
    if args.method == Method::Sample {
        let header = [vec!["draw".to_owned()], super::sample::state_names(model)].concat();
        let (width, mut random) =
            (header.len(), seeded(super::sample::seed(args.seed, case.group)));
        let (mut csv, mut draw) = (case.begin(output, header), 0.0);
        for paths in model.sample_posteriors(data, draws, &mut random) {
            for path in paths.map_err(explain)?.chunks(data.rows() * (width - 1)) {
                case.write_rows(&mut csv, width, &mut |csv, row| {
                    let state = &path[row * (width - 1)..][..width - 1];
                    csv.beliefs([draw].iter().chain(state).copied());
                    Ok(())
                })?;
                draw += 1.0;
            }
        }
        return Ok(csv);
    }
    let given = if args.method == Method::Filter { Given::RowsSoFar } else { Given::Sequence };
    let mut stream = model.stream(data, given).map_err(explain)?;
    let (header, mut cells) = (belief_names(model), Vec::new());
    let (width, order) = (header.len(), table.order());
    // The stream must be asked for the rows of a sequence in time order. If the file has them in
    // another order, all results are computed first and held in memory.
    let is_held = order.has_moved() && order.step.is_some_and(|step| step != Step::Row);
    if is_held {
        require_room("states", table.rows(), width)?;
        (0..table.rows()).try_for_each(|row| stream.append(row, &mut cells)).map_err(explain)?;
    }
    let is_effect: Vec<bool> = header.iter().map(|name| name.ends_with("regression")).collect();
    case.write(output, header, &mut |csv, row| {
        if !is_held {
            cells.clear();
            stream.append(row, &mut cells).map_err(explain)?;
        }
        let found = cells[if is_held { row * width } else { 0 }..].iter().zip(&is_effect);
        // What a blank input adds to its row is not determined.
        csv.beliefs(found.map(|(&cell, &is_effect)| {
            if is_effect && !table.has_inputs(row) { f64::INFINITY } else { cell }
        }));
        Ok(())
    })
}

pub(super) fn belief_names(model: &AnyModel) -> Vec<String> {
    match model {
        AnyModel::Structural(model) => {
            let names = model.component_names();
            names.iter().cloned().chain(names.iter().map(|name| format!("var_{name}"))).collect()
        }
        AnyModel::Lgssm(_) => {
            numbered("mean", model.states()).chain(numbered("var", model.states())).collect()
        }
        _ => std::iter::once("state".to_owned()).chain(numbered("p", model.states())).collect(),
    }
}
