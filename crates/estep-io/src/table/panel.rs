//! A table whose rows belong to groups, each of which has a model.

use std::borrow::Cow;
use std::path::Path;

use estep_model::time::Step;
use estep_model::{By, GroupRows, Needs, Panel, Schema, Split};

use super::{Options, Table, build::Gathered};
use crate::error::{Error, ModelError, Place, Result, quoted};

/// The rows of one or more files, from which each group's are taken as a [`Table`] of their own.
pub struct PanelTable {
    panel: Panel<'static>,
    by: By,
    /// What is known of the whole table, without its rows.
    whole: Table,
}

impl PanelTable {
    /// Reads files that have the column [`Options::by`], or that of the options' schema.
    pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self> {
        let Gathered { records, table: mut whole, split } = Gathered::read(paths, options)?;
        let (file, columns) = &whole.origins.files[0];
        let Some((split, position)) = split.zip(columns.by) else {
            let name = options.schema.as_ref().and_then(|schema| schema.by.as_deref());
            return Err(Place::file(file).error(format!(
                "there is no column {} to say which model each row has; name one with --by",
                name.map_or("of groups".to_owned(), quoted)
            )));
        };
        let by = whole.schema.by.clone().map_or(By::Position(position), By::Name);
        // Only a step that is asked for holds for every group.
        let step = whole.schema.step.and(options.step);
        // The times of a table of the future are read only if the data have a step.
        whole.schema.step = whole.schema.step.or(records.times.as_ref().and(Some(Step::Uneven)));
        whole.schema.time_format =
            records.times.as_ref().and_then(|times| times.format()).map(str::to_owned);
        whole.arranged.order.times.clone_from(&records.times);
        let panel = Panel::new(records, Schema { step, ..whole.schema.clone() }, split);
        Ok(Self { panel: panel.map_err(|error| whole.origins.explain(error))?, by, whole })
    }

    /// The rows.
    pub fn panel(&self) -> &Panel<'static> {
        &self.panel
    }

    /// The groups.
    pub fn split(&self) -> &Split {
        self.panel.split()
    }

    /// The column of groups.
    pub fn by(&self) -> &By {
        &self.by
    }

    /// The names and the roles of the columns, with the symbols of all groups.
    pub fn schema(&self) -> &Schema {
        self.whole.schema()
    }

    /// See [`Table::parts`].
    pub fn parts(&self) -> &[Vec<usize>] {
        self.whole.parts()
    }

    /// See [`Table::warnings`].
    pub fn warnings(&self) -> &[String] {
        self.whole.warnings()
    }

    /// See [`Table::kept_names`].
    pub fn kept_names(&self) -> &[String] {
        self.whole.kept_names()
    }

    /// See [`Table::kept`].
    pub fn kept(&self, index: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.whole.kept(index)
    }

    /// [`Panel::rows`] as a table. Of the kept columns, it has only any times.
    pub fn table(&self, group: usize, needs: &Needs, fitted: Option<&Schema>) -> Result<Table> {
        let GroupRows { schema, arranged, sequences, .. } =
            self.panel.rows(group, needs, fitted).map_err(|error| self.explain(error))?;
        let (whole, rows) = (&self.whole, self.split().rows(group));
        let name = |&number: &usize| whole.sequence_names[sequences[number]].clone();
        let time_texts = whole.time_texts.as_ref();
        Ok(Table {
            schema,
            parts: whole.parts.clone(),
            given_rows: rows.len(),
            sequence_names: arranged.order.sequences.iter().map(name).collect(),
            arranged,
            by: Some(self.split().names()[group].clone()),
            origins: whole.origins.select(rows),
            kept_names: whole.kept_names[..whole.has_time.into()].to_vec(),
            has_time: whole.has_time,
            time_texts: time_texts.map(|texts| rows.iter().map(|&row| texts.get(row)).collect()),
            ..Table::default()
        })
    }

    /// A complaint about the [`Self::panel`], with file, line and column.
    pub fn explain(&self, error: ModelError) -> Error {
        self.whole.origins.explain(error)
    }
}
