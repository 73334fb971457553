use std::{collections::HashMap, io, num::NonZeroUsize, path::Path};

use anyhow::Result;
use estep_io::Rows;
use estep_model::{AnyModel, Feed, Given, cells::symbol_key, seeded, time::Step};
use estep_numeric::limits::require_room;

use super::{Job, names::with_header, rows::write_rows};
use crate::{
    args::{Method, Predict, require},
    output::numbered,
    progress,
};

pub(crate) fn predict(args: &Predict) -> Result<()> {
    require(args.draws.is_none() || args.method == Method::Sample, || {
        "--draws needs --method sample".to_owned()
    })?;
    let mut job = Job::new(&args.applied, None)?.unweighted();
    job.options.keep.clone_from(&args.keep);
    if args.method == Method::Filter && args.applied.files == [Path::new("-")] {
        return filter_live(job);
    }
    let table = super::read(&args.applied.files, &job.options)?;
    let (data, explain) = (table.data()?, |error| table.explain(error));

    progress::begin("inferring states");
    if args.fill {
        return super::rows::filled(job, &table);
    }
    if args.signal {
        return super::rows::signal(job, &table, args.level, args.names);
    }
    if args.method == Method::Sample {
        let header = [vec!["draw".to_owned()], super::sample::state_names(&job.model)].concat();
        let (width, mut random) = (header.len(), seeded(args.seed));
        let mut csv = with_header(job.output, table.kept_names(), header);
        let (draws, mut draw) = (args.draws.map_or(1, NonZeroUsize::get), 0.0);
        for paths in job.model.sample_posteriors(data, draws, &mut random) {
            for path in paths.map_err(explain)?.chunks(data.rows() * (width - 1)) {
                write_rows(&mut csv, &table, width, &mut |csv, row| {
                    let state = &path[row * (width - 1)..][..width - 1];
                    csv.beliefs([draw].iter().chain(state).copied());
                    Ok(())
                })?;
                draw += 1.0;
            }
        }
        return csv.finish();
    }
    let given = if args.method == Method::Filter { Given::RowsSoFar } else { Given::Sequence };
    let mut stream = job.model.stream(data, given).map_err(explain)?;
    let (header, mut cells) = (belief_names(&job.model), Vec::new());
    let (width, order) = (header.len(), table.order());
    // The stream must be asked for the rows of a sequence in time order. If the file has them in
    // another order, all results are computed first and held in memory.
    let is_held = order.has_moved() && order.step.is_some_and(|step| step != Step::Row);
    if is_held {
        require_room("states", table.rows(), width)?;
        (0..table.rows()).try_for_each(|row| stream.append(row, &mut cells)).map_err(explain)?;
    }
    let is_effect: Vec<bool> = header.iter().map(|name| name.ends_with("regression")).collect();
    let mut csv = with_header(job.output, table.kept_names(), header);
    write_rows(&mut csv, &table, width, &mut |csv, row| {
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
    })?;
    csv.finish()
}

/// Answers each line before it reads the next, with one filter for each group.
fn filter_live(job: Job) -> Result<()> {
    let mut rows = Rows::new("standard input", io::stdin().lock(), &job.options)?;
    let mut csv = with_header(job.output, &rows.kept_names(), belief_names(&job.model));
    let (mut feeds, mut cells, schema) = (HashMap::new(), Vec::new(), rows.schema());
    while rows.advance()? {
        rows.take_warnings().iter().for_each(|warning| progress::warn(warning));
        let (row, time) = (rows.row(), rows.time()?);
        let feed =
            feeds.entry(symbol_key(&row.group)).or_insert_with(|| Feed::new(job.model.online()));
        feed.observe(
            (&schema, &job.options.needs),
            (&row.values, &row.inputs, row.label),
            time.as_ref(),
        )
        .map_err(|error| rows.explain(error))?;
        feed.filter().belief().append(&mut cells);
        row.kept.iter().for_each(|cell| csv.text(cell));
        csv.beliefs(cells.drain(..));
        csv.end_row()?;
        csv.flush()?;
    }
    rows.take_warnings().iter().for_each(|warning| progress::warn(warning));
    csv.finish()
}

fn belief_names(model: &AnyModel) -> Vec<String> {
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
