//! `predict --method filter` on standard input.

use std::{collections::HashMap, io};

use anyhow::{Result, ensure};
use estep_io::Rows;
use estep_model::{AnyModel, Feed, Needs, Schema, cells::symbol_key, text::quoted};

use super::{groups::NO_MODEL, job::Job, names::with_header, predict::belief_names};
use crate::{
    output::{Output, places, union},
    progress,
};

/// One model, with a filter for each of its sequences.
struct Filters<'a> {
    model: &'a AnyModel,
    schema: Schema,
    needs: Needs,
    /// The place among its beliefs of each column of the result.
    places: Vec<Option<usize>>,
    feeds: HashMap<String, Feed<'a>>,
}

/// Answers each line before it reads the next.
pub(super) fn filter(job: &Job, output: Output) -> Result<()> {
    let mut rows = Rows::new("standard input", io::stdin().lock(), &job.options)?;
    let (groups, schema) = (job.models.groups.as_ref(), rows.schema());
    ensure!(
        groups.is_none() || job.options.by.is_some() || schema.by.is_some(),
        "standard input has no column to say which model each row has; name one with --by"
    );
    let others = groups.iter().flat_map(|groups| groups.models()).map(|group| group.1.model());
    let headers = Vec::from_iter([&job.models.model].into_iter().chain(others).map(belief_names));
    let header = union(headers.iter().map(Vec::as_slice));
    let mut csv = with_header(output, &rows.kept_names(), header.clone());
    let filters = |model, schema| Filters {
        model,
        schema,
        needs: model.needs(),
        places: places(&belief_names(model), &header),
        feeds: HashMap::new(),
    };
    let (mut known, mut cells) = (HashMap::new(), Vec::new());
    while rows.advance()? {
        rows.take_warnings().iter().for_each(|warning| progress::warn(warning));
        let (mut row, time) = (rows.row().clone(), rows.time()?);
        let outcome = groups.map(|groups| groups.require(&row.by)).transpose();
        let outcome = outcome.map_err(|error| rows.explain(error))?;
        let found = known.entry(symbol_key(&row.by)).or_insert_with(|| match outcome {
            None => Some(filters(&job.models.model, schema.clone())),
            Some(Ok(fitted)) => {
                let Schema { symbols, factors, step, .. } = fitted.file().schema().clone();
                let step = schema.step.and(job.options.step.or(step));
                Some(filters(fitted.model(), Schema { symbols, factors, step, ..schema.clone() }))
            }
            Some(Err(_)) => {
                progress::warn(&format!("there is no result for {} ({NO_MODEL})", quoted(&row.by)));
                None
            }
        });
        row.kept.iter().for_each(|cell| csv.text(cell));
        if let Some(Filters { model, schema: fitted, needs, places, feeds }) = found {
            let feed = feeds.entry(symbol_key(&row.group));
            let feed = feed.or_insert_with(|| Feed::new(model.online()));
            let observed = schema.recode(fitted, &mut row.values, &mut row.inputs).and_then(|()| {
                feed.observe((fitted, needs), (&row.values, &row.inputs, row.label), time.as_ref())
            });
            observed.map_err(|error| rows.explain(error))?;
            cells.clear();
            feed.filter().belief().append(&mut cells);
            csv.beliefs(places.iter().map(|place| place.map_or(f64::INFINITY, |at| cells[at])));
        } else {
            csv.blanks(header.len());
        }
        csv.end_row()?;
        csv.flush()?;
    }
    rows.take_warnings().iter().for_each(|warning| progress::warn(warning));
    csv.finish()
}
