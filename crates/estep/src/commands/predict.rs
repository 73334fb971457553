use std::{collections::HashMap, io, num::NonZeroUsize, path::Path};

use anyhow::Result;
use estep_io::Rows;
use estep_model::{AnyModel, Given, seeded};

use super::{Job, names::with_header};
use crate::{
    args::{Method, Predict, require},
    output::{Csv, numbered},
    progress,
};

/// Appends the results for a row of the table.
type CellsOf<'a> = dyn FnMut(usize, &mut Vec<f64>) -> estep_model::Result<()> + 'a;

pub(crate) fn predict(args: &Predict) -> Result<()> {
    require(args.draws.is_none() || args.method == Method::Sample, || {
        "--draws needs --method sample".to_owned()
    })?;
    let mut job = Job::new(&args.applied, None)?;
    job.options.keep.clone_from(&args.keep);
    if args.method == Method::Filter && args.applied.files == [Path::new("-")] {
        return filter_live(job);
    }
    let table = super::read(&args.applied.files, &job.options)?;
    let (data, explain) = (table.data()?, |error| table.explain(error));
    let write_rows = |csv: &mut Csv, cells_of: &mut CellsOf| {
        let mut cells = Vec::new();
        (0..table.rows()).try_for_each(|index| {
            cells_of(table.position(index), &mut cells).map_err(explain)?;
            if index == 0 {
                progress::finish();
            }
            table.kept(index).for_each(|cell| csv.text(cell));
            csv.beliefs(cells.drain(..));
            csv.end_row()
        })
    };

    progress::begin("inferring states");
    if args.fill {
        return super::rows::filled(job, &table);
    }
    if args.signal {
        return super::rows::signal(job, &table, args.level, args.names);
    }
    if args.method == Method::Sample {
        let header =
            std::iter::once("draw".to_owned()).chain(super::sample::state_names(&job.model));
        let mut csv = with_header(job.output, table.kept_names(), header);
        let mut random = seeded(args.seed);
        for draw in 0..args.draws.map_or(1, NonZeroUsize::get) {
            let path = job.model.sample_posterior(data, &mut random).map_err(explain)?;
            write_rows(&mut csv, &mut |row, cells| {
                cells.extend([draw as f64].iter().chain(path.row(row).iter()));
                Ok(())
            })?;
        }
        return csv.finish();
    }
    let given = if args.method == Method::Filter { Given::RowsSoFar } else { Given::Sequence };
    let mut stream = job.model.stream(data, given).map_err(explain)?;
    let mut csv = with_header(job.output, table.kept_names(), belief_names(&job.model));
    write_rows(&mut csv, &mut |row, cells| stream.append(row, cells))?;
    csv.finish()
}

/// Answers each line before it reads the next, with one filter for each group.
fn filter_live(job: Job) -> Result<()> {
    let mut rows = Rows::new("standard input", io::stdin().lock(), &job.options)?;
    let mut csv = with_header(job.output, &rows.kept_names(), belief_names(&job.model));
    let (mut filters, mut cells) = (HashMap::new(), Vec::new());
    while rows.advance()? {
        rows.take_warnings().iter().for_each(|warning| progress::warn(warning));
        let row = rows.row();
        let filter = filters.entry(row.group.clone()).or_insert_with(|| job.model.online());
        filter.observe(&row.values, &row.inputs, row.label).map_err(|error| rows.explain(error))?;
        filter.belief().append(&mut cells);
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
