//! Gathers the rows of one or more files into a table.

use std::{io::Read, path::Path};

use estep_model::cells::{Texts, canonical};
use estep_model::time::{Step, TimeCells};
use estep_model::{Needs, Part, Records, Schema, Split};
use foldhash::HashMap;

use super::{
    Options, Rows, Table, alphabet::key, footer::Footer, lines::open, origin::Origins,
    rows::Alphabets, symbols::sort_and_check,
};
use crate::error::{Place, Result};

impl Table {
    /// Reads files, each one sequence unless a group column splits it. `-` is standard input.
    pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self> {
        Gathered::read(paths, options)?.arrange(&options.needs)
    }

    /// Reads one stream, which messages call `file`.
    pub fn parse(file: &str, input: impl Read, options: &Options) -> Result<Self> {
        let mut builder = Builder::new(options);
        builder.add(file, input)?;
        builder.finish()?.arrange(&options.needs)
    }
}

/// The rows of the files, not yet arranged.
pub(super) struct Gathered {
    pub(super) records: Records<'static>,
    /// All else that is known of them. Its sequences are named in the order of the files.
    pub(super) table: Table,
    /// The groups, if there is a column of them.
    pub(super) split: Option<Split>,
}

impl Gathered {
    pub(super) fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self> {
        let mut builder = Builder::new(options);
        for path in paths {
            let (file, input) = open(path.as_ref())?;
            builder.add(&file, input)?;
        }
        builder.finish()
    }

    pub(super) fn arrange(self, needs: &Needs) -> Result<Table> {
        let Self { records, mut table, .. } = self;
        let arranged = records.settle(&mut table.schema, needs);
        table.arranged = arranged.map_err(|error| table.origins.explain(error))?;
        let names = table.order().sequences.iter().map(|&at| table.sequence_names[at].clone());
        Ok(Table { sequence_names: names.collect(), ..table })
    }
}

#[derive(Default)]
struct Builder {
    options: Options,
    /// The options for the files after the first, whose columns are matched to the first's by name.
    later: Option<Options>,
    schema: Schema,
    parts: Vec<Vec<usize>>,
    alphabets: Alphabets,
    rows: usize,
    values: Vec<f64>,
    inputs: Vec<f64>,
    weights: Vec<f64>,
    labels: Vec<Option<usize>>,
    times: Option<TimeCells>,
    /// The sequence and the length of each run of rows, in the order read.
    runs: Vec<(usize, usize)>,
    sequence_names: Vec<String>,
    split: Option<Split>,
    kept_names: Vec<String>,
    kept: Texts,
    origins: Origins,
    warnings: Vec<String>,
}

impl Builder {
    fn new(options: &Options) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    fn add(&mut self, file: &str, input: impl Read) -> Result<()> {
        let (options, alphabets) =
            (self.later.as_ref().unwrap_or(&self.options), std::mem::take(&mut self.alphabets));
        let mut rows = Rows::open(file, input, options, alphabets, false)?;
        if self.later.is_none() {
            self.begin(&rows);
        }
        let (first, mut footer) = (self.rows, Footer::new(self.rows));
        // The sequence of each spelling of a group that has been met, and of each key.
        let (mut sequences, mut group) = (HashMap::<String, usize>::default(), String::new());
        rows.numbers.row = first;
        while footer.advance(&mut rows)? {
            let row = rows.row();
            if self.rows == first || rows.columns.group.is_some() && row.group != group {
                group.clone_from(&row.group);
                let sequence = sequences.get(&group).copied().unwrap_or_else(|| {
                    let sequence =
                        *sequences.entry(key(&group)).or_insert(self.sequence_names.len());
                    sequences.insert(group.clone(), sequence);
                    sequence
                });
                if sequence == self.sequence_names.len() {
                    self.sequence_names
                        .push(if group.is_empty() { file } else { &group }.to_owned());
                }
                self.runs.push((sequence, 0));
            }
            self.runs.last_mut().expect("a run is open").1 += 1;
            self.split.iter_mut().for_each(|split| split.push(&row.by));
            self.origins.note(self.rows, row.line);
            // Rows are mostly so short that pushing each value is faster than a call to `memcpy`.
            row.values.iter().for_each(|&value| self.values.push(value));
            row.inputs.iter().for_each(|&input| self.inputs.push(input));
            self.weights.extend(row.weight);
            self.labels.extend(rows.columns.labels.map(|_| row.label));
            row.kept.iter().for_each(|cell| self.kept.push(cell));
            if let Some((times, cell)) = self.times.as_mut().zip(rows.time_cell()) {
                times.push(&cell);
            }
            self.rows += 1;
            rows.numbers.row = self.rows;
        }
        self.warnings.extend(rows.take_warnings());
        let Rows { columns, alphabets, guessed_header, cells, mut numbers, .. } = rows;
        let recurs = |names: &Vec<String>| {
            let mut features = columns.features.iter().zip(&alphabets.features);
            features.len() == names.len()
                && features.all(|(&j, alphabet)| alphabet.contains(&names[j]))
        };
        if guessed_header.as_ref().is_some_and(recurs) {
            let reason =
                "the first row may be a header or symbols; add --header yes or --header no";
            return Err(Place::file(file).error(reason));
        }
        let settled =
            numbers.settle().map_err(|((row, j), reason)| (row, columns.titles[j].clone(), reason));
        for &(row, column) in settled.iter().flatten() {
            let values = &mut self.values[row * columns.features.len()..];
            let inputs = &mut self.inputs[row * columns.inputs.len()..];
            columns.reread_as_thousands(column, values, inputs, self.weights.get_mut(row));
        }
        self.origins.push(file, columns);
        settled.map_err(|(row, title, reason)| {
            self.origins.place(row, None).column(&title).error(reason)
        })?;
        self.alphabets = alphabets;
        let features = (&self.values[..], self.schema.columns, cells);
        let end = footer.finish(features, &self.origins, &mut self.warnings)?;
        if end == first {
            return Err(Place::file(file).error("there are no rows"));
        }
        self.drop_rows_from(end);
        Ok(())
    }

    /// Takes the columns of the first file. Later ones must have the same roles.
    fn begin(&mut self, rows: &Rows) {
        (self.schema, self.kept_names) = (rows.schema(), rows.kept_names());
        self.parts.clone_from(&rows.columns.parts);
        self.times = rows.columns.time.map(|_| TimeCells::default());
        self.split = rows.columns.by.map(|_| Split::default());
        let (options, first) = (self.options.clone(), self.schema.clone());
        let schema = options.schema.clone().unwrap_or(first.clone());
        self.later = Some(Options {
            time: options.time.clone().or(first.time),
            group: options.group.clone().or(first.group),
            by: options.by.clone().or(first.by),
            weights: options.weights.clone().or(first.weights),
            schema: Some(Schema { time: None, group: None, by: None, weights: None, ..schema }),
            ..options
        });
    }

    fn drop_rows_from(&mut self, rows: usize) {
        let mut excess = self.rows - rows;
        if excess == 0 {
            return;
        }
        while let Some((_, length)) = self.runs.pop_if(|(_, length)| *length <= excess) {
            excess -= length;
        }
        self.runs.last_mut().expect("a row is left").1 -= excess;
        self.sequence_names.truncate(self.runs.iter().map(|run| run.0 + 1).max().unwrap_or(0));
        self.kept.truncate(rows * (self.kept.len() / self.rows));
        self.rows = rows;
        self.origins.truncate(rows);
        self.values.truncate(rows * self.schema.columns);
        self.inputs.truncate(rows * self.schema.input_columns);
        self.weights.truncate(rows);
        self.labels.truncate(rows);
        self.split.iter_mut().for_each(|split| split.truncate(rows));
        self.times.iter_mut().for_each(|times| times.truncate(rows));
    }

    fn finish(mut self) -> Result<Gathered> {
        let (options, mut schema, origins) = (self.options, self.schema, self.origins);
        let Some((_, columns)) = origins.files.first() else {
            return Err(Place::file("data").error("there are no files"));
        };
        let mut symbols = |cells: &mut [f64], alphabets, part: fn(usize) -> Part| {
            sort_and_check(cells, alphabets, (part, options.cells), &origins, &mut self.warnings)
        };
        schema.symbols = symbols(&mut self.values, &self.alphabets.features, Part::Column)?;
        schema.factors = symbols(&mut self.inputs, &self.alphabets.inputs, Part::Input)?;
        let is_empty = |&column: &usize| {
            self.values[column..].iter().step_by(schema.columns).all(|x| x.is_nan())
        };
        if let Some(column) = (0..schema.columns).find(is_empty) {
            let place = Place { line: None, ..origins.place(0, Some(Part::Column(column))) };
            self.warnings.push(format!("{place}: the column has no values"));
        }

        if columns.time.is_none() && options.step.is_some_and(|step| step != Step::Row) {
            return Err(Place::file(&origins.files[0].0)
                .error("a step needs a column of times; name it with --time"));
        }
        let (times, time_texts) =
            self.times.map_or((Ok(None), None), |times| times.parse(options.hints()));
        let times_may_be_labels = options.times_may_be_labels();
        let are_labels =
            !options.needs.is_ordered || times_may_be_labels || schema.step == Some(Step::Row);
        let (times, time_fault) = match times.map_err(|error| origins.explain(error)) {
            Err(error) if are_labels => (None, Some(error)),
            times => (times?, None),
        };
        let groups = self.sequence_names.iter().filter(|_| columns.group.is_some());
        let records = Records {
            values: self.values.into(),
            inputs: self.inputs.into(),
            weights: self.weights.into(),
            labels: self.labels,
            runs: self.runs,
            groups: groups.map(|name| canonical(name)).collect(),
            times,
            times_may_be_labels,
        };
        let table = Table {
            schema,
            parts: self.parts,
            given_rows: self.rows,
            arranged: Default::default(),
            sequence_names: self.sequence_names,
            by: None,
            has_time: columns.time.is_some(),
            origins,
            kept_names: self.kept_names,
            kept: self.kept,
            time_texts,
            time_fault,
            warnings: self.warnings,
        };
        Ok(Gathered { records, table, split: self.split })
    }
}
