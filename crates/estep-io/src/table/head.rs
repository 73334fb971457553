//! The first lines of a file, and the separator that they show.

use std::collections::{BTreeMap, BTreeSet};

use estep_model::cells::{Missing, is_missing_symbol};

use super::{
    MAX_COLUMNS, Options, Separator,
    alphabet::Alphabet,
    lines::Lines,
    record::{Kind, Record, comment_start},
    words::{is_number, is_text, unformatted},
};
use crate::error::{Error, Result};

/// The head has this many lines of cells, or fewer if they are long, but not under `MIN_LINES`.
const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 1 << 16;
const MIN_LINES: usize = 12;
/// What the head shows in place of a declared code for a missing value.
pub(super) const MISSING: &str = "NA";

/// A record of the head.
pub(super) struct Line {
    pub(super) number: usize,
    /// The last line that it covers, which differs where a quoted cell has a line break.
    pub(super) last: usize,
    pub(super) cells: Vec<String>,
    pub(super) starts_quoted: bool,
    pub(super) after_blank: bool,
}

impl Line {
    /// The number of cells up to the last that is not empty.
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The first lines, split by one separator.
pub(super) struct Head {
    pub(super) separator: Separator,
    pub(super) lines: Vec<Line>,
    /// The cells of the last comment above them, which is where NumPy puts a header.
    pub(super) comment: Vec<String>,
    /// The commonest number of cells.
    pub(super) usual: usize,
    /// Whether the lines were read as one column of numbers with decimal commas.
    pub(super) doubtful_commas: bool,
    /// An open quote, which another separator may not see.
    pub(super) error: Option<Error>,
}

impl Head {
    /// With `live`, waits for no more input than the first row of data.
    pub(super) fn read(
        lines: &mut Lines,
        options: &Options,
        live: Option<&[Alphabet]>,
    ) -> Result<Self> {
        let end = extent(lines, options, live)?;
        let mut split = |separator| Self::split(lines, separator, end, options);
        if let Some(separator) = options.separator {
            return split(separator);
        }
        let marked = [Separator::Comma, Separator::Tabs, Separator::Tab, Separator::Semicolon];
        let heads = marked.into_iter().map(&mut split).collect::<Result<Vec<_>>>()?;
        let heads = heads.into_iter().filter(|head| head.usual > 1);
        let best =
            heads.max_by_key(|head| (head.agreeing().count(), !head.has_text(), !head.has_gap()));
        let (blanks, whole) = (split(Separator::Blanks)?, split(Separator::None)?);
        Ok(match (options.cells.has_numbers(), best) {
            (true, Some(best))
                if best.separator == Separator::Comma && best.cuts_numbers_of(&whole) =>
            {
                Self { doubtful_commas: true, ..whole }
            }
            (true, Some(best)) if !best.has_text() || blanks.has_text() => best,
            (true, None) if blanks.cuts_numbers_of(&whole) => whole,
            (true, _) if blanks.usual > 1 => blanks,
            (false, Some(best)) => best,
            _ if blanks.usual > 1 && blanks.is_table_of_words() => blanks,
            _ => whole,
        })
    }

    fn split(
        lines: &mut Lines,
        separator: Separator,
        end: usize,
        options: &Options,
    ) -> Result<Self> {
        // Declared missing codes become `NA`. A numeric code such as -99 is left alone: it already
        // looks like a value, and could also be a column's name.
        let missing = Missing::new(&options.missing);
        let spelt_as_usual = |cell: String| {
            let is_value = options.cells.has_numbers() && is_number(&cell);
            if missing.contains(&cell) && !is_value { MISSING.to_owned() } else { cell }
        };
        let mut head = Self {
            separator,
            lines: Vec::new(),
            comment: Vec::new(),
            usual: 0,
            doubtful_commas: false,
            error: None,
        };
        let (mut record, mut after_blank) = (Record::new(separator), false);
        lines.rewind();
        while lines.number < end && head.error.is_none() {
            match record.read(lines) {
                Ok(Some(Kind::Cells)) => head.lines.push(Line {
                    number: record.line,
                    last: lines.number,
                    cells: record.cells(lines.current()).into_iter().map(spelt_as_usual).collect(),
                    starts_quoted: record.is_quoted(0),
                    after_blank: std::mem::take(&mut after_blank),
                }),
                Ok(Some(Kind::Comment)) if head.lines.is_empty() => {
                    head.comment = record.cells(lines.current());
                }
                Ok(Some(kind)) => after_blank |= kind == Kind::Blank,
                Ok(None) => break,
                Err(error) if record.len() > MAX_COLUMNS => return Err(error),
                Err(error) => head.error = Some(error),
            }
        }
        if options.cells.has_numbers() {
            head.unformat();
        }
        let widths =
            head.lines.iter().filter(|line| line.filled() > 0).map(|line| line.cells.len());
        let mut counts = BTreeMap::<usize, usize>::new();
        widths.clone().for_each(|width| *counts.entry(width).or_default() += 1);
        head.usual = widths
            .max_by_key(|width| counts[width])
            .unwrap_or(head.lines.first().map_or(0, |line| line.cells.len()));
        Ok(head)
    }

    /// Rewrites formatted numbers, such as `$41`, as plain ones. The exception is a cell such as
    /// `95%` at the top of a column that has no formatted numbers further down, which is probably
    /// its name.
    fn unformat(&mut self) {
        let later = self.lines[self.lines.len() / 2..]
            .iter()
            .flat_map(|line| line.cells.iter().enumerate());
        let columns: BTreeSet<usize> =
            later.filter(|cell| unformatted(cell.1).is_some()).map(|cell| cell.0).collect();
        let mut begun = BTreeSet::new();
        for (column, cell) in
            self.lines.iter_mut().flat_map(|line| line.cells.iter_mut().enumerate())
        {
            match unformatted(cell) {
                Some(plain) if columns.contains(&column) || begun.contains(&column) => {
                    *cell = plain
                }
                _ if !cell.is_empty() => drop(begun.insert(column)),
                _ => {}
            }
        }
    }

    /// The lines that have the usual number of cells, and a value.
    pub(super) fn agreeing(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.cells.len() == self.usual && line.filled() > 0)
    }

    /// The agreeing lines after one.
    pub(super) fn below(&self, line: &Line) -> impl Iterator<Item = &Line> {
        self.agreeing().filter(move |row| row.number > line.number)
    }

    fn has_text(&self) -> bool {
        self.agreeing().last().is_none_or(|line| line.cells.iter().any(|cell| is_text(cell)))
    }

    /// Whether an inner column is empty throughout, as doubled tabs would leave it.
    fn has_gap(&self) -> bool {
        let filled = self.agreeing().map(Line::filled).max().unwrap_or(0);
        (0..filled).any(|j| self.agreeing().all(|line| line.cells[j].is_empty()))
    }

    /// Whether one name stands above values such as `1,5` or `41 000`, which this separator would cut in two.
    fn cuts_numbers_of(&self, whole: &Self) -> bool {
        let Some(first) = whole.lines.iter().position(|line| !is_text(&line.cells[0])) else {
            return false;
        };
        let named = self.lines.get(first.wrapping_sub(1)).is_some_and(|line| line.cells.len() == 1);
        let values = &whole.lines[first..];
        named && !values[0].after_blank && values.iter().all(|line| !is_text(&line.cells[0]))
    }

    /// Whether every row is like `1,5`, which may be one number or two.
    pub(super) fn may_be_one_column(&self) -> bool {
        let is_decimal = |line: &Line| {
            line.cells[0].parse::<i64>().is_ok() && line.cells[1].parse::<u64>().is_ok()
        };
        (self.separator, self.usual) == (Separator::Comma, 2) && self.agreeing().all(is_decimal)
    }

    /// Whether blanks separate columns of symbols here, rather than the words within one symbol.
    fn is_table_of_words(&self) -> bool {
        let top = self.lines.iter().take(MIN_LINES).position(|line| line.after_blank);
        let fits = |line: &Line| line.cells.len() == self.usual;
        let even = self.agreeing().count() * 10 + 10 >= self.lines.len() * 9;
        let first = &self.lines[0];
        even && (first.cells.len() > 1
            || first.starts_quoted
            || top.is_some_and(|i| fits(&self.lines[i])))
    }
}

/// The number of the head's last line.
fn extent(lines: &mut Lines, options: &Options, live: Option<&[Alphabet]>) -> Result<usize> {
    let (mut count, mut has_row) = (0, false);
    let width = options.schema.as_ref().map_or(1, |schema| schema.columns);
    while count < MAX_LINES && (count < MIN_LINES || lines.taken() < MAX_BYTES) {
        if has_row && !lines.ready() || !lines.advance()? {
            break;
        }
        let line = lines.current();
        if line.trim().is_empty() || comment_start(line).is_some() {
            continue;
        }
        count += 1;
        let Some(alphabets) = live else { continue };
        let is_value = |cell: &&str| match options.cells {
            _ if options.missing.iter().any(|code| code == cell) => true,
            cells if cells.has_numbers() && (!is_text(cell) || unformatted(cell).is_some()) => true,
            _ => is_missing_symbol(cell) || alphabets.iter().any(|known| known.contains(cell)),
        };
        let cells = line.split([',', ';', '\t']).map(|cell| cell.trim().trim_matches('"'));
        let values =
            cells.filter(is_value).count().max(line.split_whitespace().filter(is_value).count());
        has_row |= values >= width || count > 1 && !options.cells.has_numbers();
    }
    Ok(lines.number)
}
