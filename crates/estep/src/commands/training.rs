//! What `fit` and `select` share: the data, the options of EM, and the files that come of a fit.

use anyhow::{Result, ensure};
use estep_io::Table;
use estep_model::{
    AnyModel, Em, Emission, Fit, FitRecord, Kind, ModelFile, Schema, Selection, Spec, Summary,
    cheap_standard_errors, is_mostly_distinct,
};
use estep_page::{Page, Times};

use super::precision::Precision;
use crate::{
    args::{Shape, TrainingArgs, require},
    interrupt,
    output::Output,
    progress,
};

pub(super) struct Training<'a> {
    args: &'a TrainingArgs,
    pub(super) table: Table,
    /// The table's schema, with the start's names where the table has none.
    schema: Schema,
    model_output: Output,
    page_output: Option<Output>,
}

impl<'a> Training<'a> {
    /// Finds every fault that it can before the slow work. `largest` is the largest model to come.
    pub(super) fn new(
        args: &'a TrainingArgs,
        largest: &Spec,
        start: Option<(&std::path::PathBuf, &ModelFile)>,
    ) -> Result<Self> {
        let needs = match start {
            Some((_, file)) => file.model::<AnyModel>()?.needs(),
            None => largest.needs(),
        };
        let options = args.options(needs, start.map(|start| start.1.schema()))?;
        largest.check()?;
        let model_output = Output::open(args.output.as_deref(), &args.files)?;
        let inputs = args.files.iter().chain(start.map(|start| start.0));
        let page_output =
            args.report.as_deref().map(|path| Output::open(Some(path), inputs)).transpose()?;
        require(
            page_output
                .as_ref()
                .is_none_or(|page| !page.is_stdout() && !page.clashes_with(&model_output)),
            || "--report needs a file of its own".to_owned(),
        )?;

        let table = super::read(&args.files, &options)?;
        let mut schema = table.schema().clone();
        if let Some(start) = start.map(|start| start.1.schema()) {
            schema.column_names = schema.column_names.or_else(|| start.column_names.clone());
            schema.input_names = schema.input_names.or_else(|| start.input_names.clone());
            if table.kept_names().is_empty() {
                (schema.time, schema.step) = (start.time.clone(), start.step);
            }
        }
        check_columns(args, largest, table.rows(), (&schema, table.parts()))?;
        if start.is_none() {
            require_few_symbols(args, table.rows(), &schema)?;
        }
        if let Some(Shape { rows, columns }) = args.shape {
            let features = schema.columns;
            ensure!(
                rows.checked_mul(columns) == Some(features),
                "--shape {rows}x{columns} does not fit {features} columns"
            );
        }
        Ok(Self { args, table, schema, model_output, page_output })
    }

    /// The options of EM. From now on, Ctrl-C ends a fit with its best model so far.
    pub(super) fn em(&self) -> Em {
        interrupt::start_fitting();
        self.args.em.em().on_update(progress::on_update)
    }

    /// Whether the model file goes elsewhere than to standard output.
    pub(super) fn saves_model(&self) -> bool {
        !self.model_output.is_stdout()
    }

    /// Gives the fit's warnings, and writes its model file and then any page. A fault in the page
    /// does not lose the model. After a selection, standard output is kept for the table.
    pub(super) fn save(
        self,
        fit: &Fit<AnyModel>,
        seconds: f64,
        selection: Option<&Selection>,
        precision: &Precision,
    ) -> Result<Summary> {
        let data = self.table.data()?;
        let files: Vec<_> = self.args.files.iter().map(|path| path.display().to_string()).collect();
        let summary =
            Summary::new(fit).named(&self.schema)?.with_data(data, &files).with_seconds(seconds);
        let is_shown = self.saves_model() || self.page_output.is_some();
        let unasked =
            || is_shown.then(|| cheap_standard_errors(fit, self.table.dataset().ok()?))?;
        let summary = precision
            .errors
            .clone()
            .or_else(unasked)
            .into_iter()
            .fold(summary, Summary::with_information);
        summary.warning().iter().for_each(|warning| progress::warn(warning));
        progress::finish();

        let saved = if selection.is_none() || self.saves_model() {
            let file = precision.added_to(
                ModelFile::new(&fit.model, &self.schema)?.with_prior(&fit.hyperparameters),
            );
            self.model_output.write(&file.to_json(Some(FitRecord::new(fit, seconds))))
        } else {
            Ok(())
        };
        interrupt::stop_fitting();
        if let Some(output) = self.page_output.filter(|_| !interrupt::requested()) {
            let mut page =
                selection.into_iter().fold(Page::new(&summary, data), Page::with_selection);
            if let Some(Shape { rows, columns }) = self.args.shape {
                page = page.with_images(rows, columns);
            }
            let (table, last) = (&self.table, data.sequences().last().unwrap_or_default());
            let (labels, pace) = (table.times(), table.order().pace(last.clone()));
            let label = |steps| {
                table.later_time(last.end - 1, steps, pace.and_then(|pace| pace.ahead(steps)))
            };
            let later: Vec<String> = (1..=Times::LATER).filter_map(label).collect();
            let labels: Vec<&str> = labels.iter().flatten().map(AsRef::as_ref).collect();
            if let Some(name) = table.kept_names().first() {
                page = page.with_times(Times { name, labels: &labels, later: &later });
            }
            output.write(&page.html().map_err(|error| self.table.explain(error))?)?;
        }
        saved.map(|()| summary)
    }
}

/// Checks that the `largest` model suits so many `rows` with this schema and these groups of columns.
pub(super) fn check_columns(
    args: &TrainingArgs,
    largest: &Spec,
    rows: usize,
    (schema, parts): (&Schema, &[Vec<usize>]),
) -> Result<()> {
    let ignores_groups = !largest.needs().is_ordered && !largest.is_by_subject;
    if let Some(column) = args.data.group.as_ref().filter(|_| ignores_groups) {
        progress::warn(&format!(
            "a mixture classifies each row by itself, so --group changes nothing; for one class \
                 for all the rows of a group, use --subject {column}"
        ));
    }
    let largest = args.for_columns(largest.clone(), (schema, parts));
    ensure!(
        args.kind != Kind::Structural || schema.columns == 1,
        "a structural model is of one column, but there are {}; pick it with --columns, or \
             name a column of dates with --time",
        schema.columns
    );
    largest.check_for(rows, schema.columns, schema.coded_inputs())?;
    Ok(())
}

/// Refuses a column of ids or dates that a mixed model would take as categorical without being told to.
pub(super) fn require_few_symbols(args: &TrainingArgs, rows: usize, schema: &Schema) -> Result<()> {
    if args.kind.emission() == Some(Emission::Mixed) && args.families.is_empty() {
        for (column, symbols) in schema.symbols.iter().enumerate() {
            let (name, count) = (schema.heading(column), symbols.len());
            ensure!(
                !is_mostly_distinct(count, rows),
                "column {name:?} has {count} different values in {rows} rows, as ids and dates do; \
                 pick the other columns with --columns, or to model it, give each column a --family"
            );
        }
    }
    Ok(())
}
