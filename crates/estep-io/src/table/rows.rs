//! A file as a stream of parsed rows.

use std::{borrow::Cow, io::Read};

use estep_model::cells::Missing;
use estep_model::time::{Step, Times};

use super::{
    Cells, Options, Separator,
    alphabet::Alphabet,
    columns::Columns,
    escape::unguarded,
    lines::{Lines, decoded},
    number::Numbers,
    plan::{Plan, input_alphabets},
    record::{Kind, Record},
};
use crate::{
    Schema,
    error::{Error, ModelError, Place, Result, located, quoted},
};

/// The symbols of the features, which are none if all are numbers, and the levels of the inputs.
#[derive(Default)]
pub(super) struct Alphabets {
    pub(super) features: Vec<Alphabet>,
    pub(super) inputs: Vec<Alphabet>,
}

/// One observation.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Row {
    /// The line on which it starts, from 1.
    pub line: usize,
    /// The features: numbers or codes, NaN where missing.
    pub values: Vec<f64>,
    /// The inputs, any offset, and then the covariates. A factor has the code of its level.
    pub inputs: Vec<f64>,
    /// The weight, if there is a column of them.
    pub weight: Option<f64>,
    /// The known state.
    pub label: Option<usize>,
    /// The name of its sequence, empty if there is no column of them.
    pub group: String,
    /// The name of the group whose model it belongs to, empty if there is no column of them.
    pub by: String,
    /// The text of the kept columns, after that of any time.
    pub kept: Vec<String>,
}

/// Reads one file a row at a time, in constant memory.
pub struct Rows<'a> {
    lines: Lines<'a>,
    record: Record,
    pub(super) cells: Cells,
    width: usize,
    pub(super) columns: Columns,
    pub(super) numbers: Numbers,
    pub(super) alphabets: Alphabets,
    options: Options,
    /// Whether each row must be final as soon as it is read.
    is_live: bool,
    /// A first row that was taken for the header because its symbols were not seen again.
    pub(super) guessed_header: Option<Vec<String>>,
    row: Row,
    /// The bytes of the current line already read as characters.
    offset: usize,
    /// The first of any blank lines since the last row.
    blank: Option<usize>,
    /// Whether the last row had nothing but separators.
    pub(super) bare: bool,
    /// The line from which `--skip` counts, until a row has been read.
    header_end: Option<usize>,
    warned_of_comment: bool,
    warnings: Vec<String>,
}

impl<'a> Rows<'a> {
    /// Reads as far as the first row and no further, so that a live stream is answered at once.
    ///
    /// Symbols keep the codes of the options' schema; without one they count up as they appear.
    pub fn new(file: &str, input: impl Read + 'a, options: &Options) -> Result<Self> {
        Self::open(file, input, options, Alphabets::default(), true)
    }

    /// Opens a file, and goes on with the symbol codes in the `alphabets` of any earlier files.
    pub(super) fn open(
        file: &str,
        input: impl Read + 'a,
        options: &Options,
        mut alphabets: Alphabets,
        live: bool,
    ) -> Result<Self> {
        if let (true, Some(schema)) = (alphabets.features.is_empty(), &options.schema) {
            alphabets.features =
                schema.symbols.iter().map(|symbols| Alphabet::closed(symbols)).collect();
        }
        let (mut lines, mut warnings) = (Lines::new(file, input), Vec::new());
        let Plan { cells, layout, columns } =
            Plan::new(&mut lines, options, &mut alphabets.features, live, &mut warnings)?;
        if alphabets.inputs.is_empty() {
            alphabets.inputs = input_alphabets(&columns, options, live);
        }
        lines.rewind();
        lines.release();
        while lines.number < layout.top && lines.advance()? {}
        Ok(Self {
            offset: lines.current().len(),
            lines,
            record: Record::new(layout.separator),
            cells,
            width: layout.width,
            numbers: Numbers::new(
                layout.width,
                options.decimal,
                layout.decimal_commas,
                Missing::new(&options.missing),
            ),
            options: options.clone(),
            is_live: live,
            alphabets,
            guessed_header: layout.header.filter(|_| layout.header_is_guessed),
            row: Row {
                values: vec![0.0; columns.features.len()],
                inputs: vec![0.0; columns.inputs.len()],
                kept: vec![
                    String::new();
                    columns.keep.len() + usize::from(live && columns.time.is_some())
                ],
                ..Row::default()
            },
            columns,
            blank: None,
            bare: false,
            header_end: Some(layout.header_end).filter(|&line| line > 0),
            warned_of_comment: false,
            warnings,
        })
    }

    /// The columns, and the symbols met so far.
    pub fn schema(&self) -> Schema {
        let symbols = |alphabets: &[Alphabet]| match alphabets.iter().all(Alphabet::is_for_numbers)
        {
            true => Vec::new(),
            false => alphabets.iter().map(|alphabet| alphabet.symbols.clone()).collect(),
        };
        let (options, columns) = (&self.options, &self.columns);
        let was_sampling = options.weights.is_none()
            && options.schema.as_ref().is_some_and(|schema| schema.has_sampling_weights);
        Schema {
            symbols: symbols(&self.alphabets.features),
            factors: symbols(&self.alphabets.inputs),
            missing: options.missing.clone(),
            step: options
                .hints()
                .step
                .filter(|_| columns.time.is_some() && options.needs.is_ordered),
            has_sampling_weights: columns.weights.is_some()
                && (options.sampling_weights.is_some() || was_sampling),
            ..columns.schema()
        }
    }

    /// The names of the kept columns, after that of any time.
    pub fn kept_names(&self) -> Vec<String> {
        self.columns.titles_of(&[self.columns.time.as_slice(), &self.columns.keep].concat())
    }

    /// The time of the current row, unless it has none that is more than a label.
    pub fn time(&self) -> Result<Option<Times>> {
        let (options, hints) = (&self.options, self.options.hints());
        let is_label = !options.needs.is_ordered
            || options.times_may_be_labels()
            || hints.step == Some(Step::Row);
        let Some(cell) = self.time_cell().filter(|_| !is_label) else { return Ok(None) };
        Times::parse(&[cell].into_iter().collect(), hints).map_err(|error| self.explain(error))
    }

    /// The current row's cell in any column of times.
    #[inline]
    pub(super) fn time_cell(&self) -> Option<Cow<'_, str>> {
        let column = self.columns.time?;
        let cell = (!self.bare).then(|| self.record.cell(self.lines.current(), column));
        Some(cell.unwrap_or_default())
    }

    /// Hands over the remarks on doubtful lines made since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// A model's complaint about the current row, with the line and column.
    pub fn explain(&self, error: ModelError) -> Error {
        located(error, &self.lines.file, |_, part| Place {
            column: self.columns.title_of(part),
            ..self.place()
        })
    }

    fn place(&self) -> Place {
        Place::line(&self.lines.file, self.row.line)
    }

    /// The row that [`advance`](Self::advance) last moved to.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Moves to the next row, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        if self.cells == Cells::Characters {
            return self.advance_character();
        }
        loop {
            match self.record.read(&mut self.lines)? {
                None => return Ok(false),
                Some(Kind::Cells) => break,
                Some(Kind::Blank) => self.blank = self.blank.or(Some(self.record.line)),
                Some(Kind::Comment) => self.pass_comment(),
            }
        }
        if let Some(line) = self.blank.take().filter(|_| self.width == 1) {
            let reason = "a blank line in a one-column series might be a missing value; \
                           write NA there, or delete the line";
            return Err(Place::line(&self.lines.file, line).error(reason));
        }
        self.row.line = self.record.line;
        self.bare = self.record.is_bare();
        if self.bare {
            self.row.values.fill(f64::NAN);
            self.row.inputs.fill(f64::NAN);
            self.row.kept.iter_mut().for_each(String::clear);
            (self.row.weight, self.row.label) = (self.columns.weights.map(|_| 0.0), None);
        } else if self.record.len() < self.width || !self.record.is_empty_from(self.width) {
            return Err(self.refuse(None, self.ragged()));
        } else {
            self.parse().map_err(|(j, reason)| self.refuse(Some(j), reason))?;
            self.header_end = None;
            if self.is_live {
                self.settle_row().map_err(|(j, reason)| self.refuse(Some(j), reason))?;
            }
        }
        Ok(true)
    }

    /// Decides the numbers of this row that could be read in two ways, from the rows so far.
    fn settle_row(&mut self) -> std::result::Result<(), (usize, String)> {
        let Self { numbers, columns, row, .. } = self;
        for (_, column) in numbers.settle().map_err(|((_, column), reason)| (column, reason))? {
            let Row { values, inputs, weight, .. } = row;
            columns.reread_as_thousands(column, values, inputs, weight.as_mut());
        }
        Ok(())
    }

    #[cold]
    fn refuse(&self, column: Option<usize>, mut reason: String) -> Error {
        if let Some(end) = self.header_end {
            let lines = self.lines.number - end;
            reason += &format!("; if the line is part of the header, add --skip {lines}");
        }
        Place { column: column.map(|j| self.columns.titles[j].clone()), ..self.place() }
            .error(reason)
    }

    /// Whether the current line is a whole row that starts with a word such as `Total`.
    #[inline]
    pub(super) fn is_labelled_summary(&self) -> bool {
        (self.cells.has_numbers() || !self.columns.features.contains(&0))
            && self.record.len() >= self.width
            && self.record.value(0).is_none()
            && is_summary_label(&self.record.cell(self.lines.current(), 0))
    }

    /// Whether the current line starts with a phrase, such as `Source: census`, that is no feature.
    pub(super) fn starts_with_phrase(&self) -> bool {
        self.width > 1 && !self.columns.features.contains(&0) && {
            let cell = self.record.cell(self.lines.current(), 0);
            !cell.starts_with(char::is_numeric) && cell.contains([' ', ':'])
        }
    }

    #[inline]
    pub(super) fn has_one_cell(&self) -> bool {
        self.width > 1 && self.record.is_empty_from(1)
    }

    /// If the `error` is about a cell of a row labelled `Total` or the like, keeps the numbers that
    /// do parse, and returns true.
    #[cold]
    pub(super) fn salvage_summary(&mut self, error: &Error) -> bool {
        let in_cell = matches!(error, Error::Invalid { place, .. } if place.column.is_some());
        if !(in_cell && self.cells.has_numbers() && self.is_labelled_summary()) {
            return false;
        }
        self.row.weight = self.columns.weights.map(|_| 0.0);
        let Self { lines, record, columns, numbers, row, .. } = self;
        for (value, &j) in row.values.iter_mut().zip(&columns.features) {
            *value = numbers.read(record, lines.current(), j).unwrap_or(f64::NAN);
        }
        true
    }

    #[inline]
    fn parse(&mut self) -> std::result::Result<(), (usize, String)> {
        let Self { lines, record, columns, numbers, alphabets, row, is_live, .. } = self;
        let text = lines.current();
        for (values, columns, alphabets) in [
            (&mut row.values, &columns.features, &mut alphabets.features),
            (&mut row.inputs, &columns.inputs, &mut alphabets.inputs),
        ] {
            for (place, (value, &j)) in values.iter_mut().zip(columns).enumerate() {
                *value =
                    match alphabets.get_mut(place).filter(|alphabet| !alphabet.is_for_numbers()) {
                        None => numbers.read(record, text, j),
                        Some(alphabet) => match record.cell(text, j) {
                            cell if numbers.missing.contains(&cell) => Ok(f64::NAN),
                            cell if alphabet.turns_to_numbers(&cell, numbers.row) => {
                                numbers.read(record, text, j)
                            }
                            cell => alphabet.code(&cell),
                        },
                    }
                    .map_err(|reason| (j, reason))?;
            }
        }
        let mut number = |j: usize| numbers.read(record, text, j).map_err(|reason| (j, reason));
        row.weight = columns.weights.map(&mut number).transpose()?;
        if let Some(j) = columns.labels {
            row.label = match number(j) {
                Ok(label) if label.is_nan() => None,
                Ok(label) if label >= 0.0 && label.fract() == 0.0 => Some(label as usize),
                _ => {
                    let label = quoted(&record.cell(text, j));
                    return Err((j, format!("the label {label} is not a state 0, 1, ..")));
                }
            };
        }
        let copy = |j: usize, to: &mut String| {
            decoded(&record.cell(text, j))
                .map(|cell| cell.clone_into(to))
                .map_err(|reason| (j, reason))
        };
        for (column, name) in [(columns.group, &mut row.group), (columns.by, &mut row.by)] {
            let Some(j) = column else { continue };
            copy(j, name)?;
            if name.is_empty() {
                return Err((j, "the row has no group".to_owned()));
            }
        }
        if columns.by.is_some() {
            row.by.drain(..row.by.len() - unguarded(&row.by).len());
        }
        // Only a live stream keeps the time as text here. A whole table collects its times in
        // `TimeCells`.
        let time = columns.time.iter().filter(|_| *is_live);
        for (kept, &j) in row.kept.iter_mut().zip(time.chain(&columns.keep)) {
            copy(j, kept)?;
        }
        Ok(())
    }

    fn advance_character(&mut self) -> Result<bool> {
        while self.offset == self.lines.current().len() {
            self.offset = 0;
            if !self.lines.advance()? {
                return Ok(false);
            }
        }
        // A letter keeps the accents that follow it.
        let rest = &self.lines.current()[self.offset..];
        let next = rest
            .char_indices()
            .skip(1)
            .find(|&(_, c)| !unicode_normalization::char::is_combining_mark(c));
        let symbol = &rest[..next.map_or(rest.len(), |(end, _)| end)];
        self.offset += symbol.len();
        self.row.line = self.lines.number;
        self.row.values[0] = match self.numbers.missing.contains(symbol) {
            true => f64::NAN,
            false => self.alphabets.features[0]
                .code(symbol)
                .map_err(|reason| self.place().error(reason))?,
        };
        Ok(true)
    }

    /// Warns of the first comment that is shaped like a row, such as a hashtag or `#12,3.5`.
    fn pass_comment(&mut self) {
        let text = self.lines.current().trim();
        if !self.warned_of_comment
            && self.record.len() == self.width
            && text.starts_with('#')
            && !text.starts_with("# ")
        {
            let place = Place::line(&self.lines.file, self.record.line);
            self.warnings.push(format!(
                "{place}: {} is skipped as a comment, as is any line like it; if it is a row, quote its first cell",
                quoted(text)
            ));
            self.warned_of_comment = true;
        }
    }

    fn ragged(&self) -> String {
        let separator = match self.record.separator {
            Separator::Comma => "commas",
            Separator::Semicolon => "semicolons",
            Separator::Tab => "tabs",
            Separator::Tabs => "runs of tabs",
            Separator::Blanks | Separator::None => "blanks",
        };
        let (text, cells, width) = (quoted(self.lines.current()), self.record.len(), self.width);
        format!("expected {width} cells separated by {separator}, but {text} has {cells}")
    }
}

/// Whether a cell labels a row that sums up others.
#[inline]
fn is_summary_label(cell: &str) -> bool {
    let labels = ["total", "totals", "grand total", "subtotal", "sum", "all", "mean", "average"];
    let cell = cell.strip_suffix(':').unwrap_or(cell);
    labels.iter().any(|label| label.eq_ignore_ascii_case(cell))
}
