//! A model file applied to data: one model to one table, or each group's model to its rows.

use std::path::PathBuf;

use anyhow::Result;
use estep_io::{Options, PanelTable, Table};
use estep_model::{AnyModel, By, ByGroup, ModelFile, Saved, Schema};

use super::{case::Case, groups};
use crate::{
    args::{Applied, require},
    output::{Csv, Output},
    progress,
};

/// What a model file holds.
pub(super) struct Models {
    /// The only model, or that of the first group. All are of one kind.
    pub(super) file: ModelFile,
    pub(super) model: AnyModel,
    pub(super) groups: Option<ByGroup>,
}

impl Models {
    pub(super) fn read(path: &PathBuf) -> Result<Self> {
        let (file, groups) = match estep_io::read_saved(path)? {
            Saved::One(file) => (*file, None),
            Saved::ByGroup(groups) => (groups.first().file().clone(), Some(*groups)),
        };
        Ok(Self { model: file.model()?, file, groups })
    }

    /// The columns, with the symbols of all groups.
    pub(super) fn schema(&self) -> &Schema {
        self.groups.as_ref().map_or(self.file.schema(), ByGroup::schema)
    }

    /// The column of groups, if the file has only its position. A name is in the schema.
    pub(super) fn position_of_groups(&self) -> Option<String> {
        let By::Position(position) = self.groups.as_ref()?.by() else { return None };
        Some((position + 1).to_string())
    }

    /// Refuses `--by` for one model.
    pub(super) fn check_by(&self, by: Option<&String>) -> Result<()> {
        require(by.is_none() || self.groups.is_some(), || {
            format!("--by is given, but the model in {} was fitted without it", self.file.name())
        })
    }
}

/// Models from a file, and how to read data for them.
pub(super) struct Job {
    pub(super) models: Models,
    pub(super) options: Options,
}

impl Job {
    /// The job, and where its result goes.
    pub(super) fn new(args: &Applied, future: Option<&PathBuf>) -> Result<(Self, Output)> {
        let models = Models::read(&args.model)?;
        let Models { file, model, .. } = &models;
        require(args.data.subject.is_none() || model.is_by_subject(), || {
            format!("--subject is given, but the model in {} was fitted without it", file.name())
        })?;
        models.check_by(args.data.by.as_ref())?;
        let mut options = args.data.options(file.kind(), model.needs(), Some(models.schema()))?;
        options.by = options.by.or(models.position_of_groups());
        let inputs = args.files.iter().chain([&args.model]).chain(future);
        Ok((Self { models, options }, Output::open(args.output.as_deref(), inputs)?))
    }

    /// For a result about single rows, which need not have the weights of the fit.
    pub(super) fn forget_weights(&mut self) {
        if let Some(schema) = &mut self.options.schema {
            schema.weights = None;
            schema.positions.iter_mut().for_each(|positions| positions.weights = None);
        }
    }

    /// A file may be of one subject, but its column of subjects may also have been renamed.
    fn warn_of_lost_subjects(&self, read: &Schema) {
        let is_lost = self.models.model.is_by_subject() && read.group.is_none();
        if let Some(column) = self.models.schema().group.as_ref().filter(|_| is_lost) {
            progress::warn(&format!(
                "there is no column {column:?}, so all the rows of a file are taken as one subject; \
                 if the column has another name, add --subject NAME"
            ));
        }
    }

    pub(super) fn read(&self, files: &[PathBuf]) -> Result<Cases<'_>> {
        Ok(match &self.models.groups {
            None => {
                let table = super::read(files, &self.options)?;
                self.warn_of_lost_subjects(table.schema());
                Cases::One(&self.models, table.into())
            }
            Some(models) => Cases::ByGroup(models, super::read_panel(files, &self.options)?.into()),
        })
    }
}

/// The models of a job, with its data.
pub(super) enum Cases<'a> {
    One(&'a Models, Box<Table>),
    ByGroup(&'a ByGroup, Box<PanelTable>),
}

/// What the lines of a result stand for.
#[derive(Clone, Copy)]
pub(super) enum Lines {
    /// The rows of the data in their order, so many times over.
    Rows(usize),
    /// Rows to come. A group with no result gets so many empty lines.
    Ahead(usize),
}

impl Cases<'_> {
    pub(super) fn schema(&self) -> &Schema {
        match self {
            Self::One(_, table) => table.schema(),
            Self::ByGroup(_, table) => table.schema(),
        }
    }

    /// Writes one table of what `work` writes for each case.
    pub(super) fn write(
        &self,
        output: Output,
        lines: Lines,
        work: impl Fn(&mut Case, Output) -> Result<Csv> + Sync,
    ) -> Result<()> {
        match self {
            Self::One(Models { file, model, .. }, table) => {
                let mut case = Case { file, model, table, group: None, warning: None };
                let csv = work(&mut case, output)?;
                case.warning.iter().for_each(|warning| progress::warn(warning));
                csv.finish()
            }
            Self::ByGroup(models, table) => {
                let held = |case: &mut Case| work(case, Output::memory())?.into_held();
                groups::write(groups::each(models, table, held)?, table, output, lines)
            }
        }
    }
}
