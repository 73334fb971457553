//! Tells titles, the header and rows apart.

use std::collections::HashSet;

use super::{
    Cells, Options, Separator,
    alphabet::Alphabet,
    columns::same_name,
    head::{Head, Line},
    number::{is_missing_symbol, is_number, is_text},
};
use crate::error::{Place, Result, quoted};

/// The evidence, and the rules that weigh it.
pub(super) struct Judge<'a> {
    pub(super) file: String,
    pub(super) head: &'a Head,
    pub(super) options: &'a Options,
    pub(super) alphabets: &'a [Alphabet],
    pub(super) width: usize,
    pub(super) text: Vec<Option<(usize, String)>>,
    pub(super) warnings: &'a mut Vec<String>,
}

impl<'a> Judge<'a> {
    fn numeric(&self) -> bool {
        self.options.cells == Cells::Numbers
    }

    fn fits(&self, line: &Line) -> bool {
        line.cells.len() >= self.width && line.filled() <= self.width
    }

    /// Whether a cell could be a value of its column.
    fn is_value(&self, line: &Line, column: usize) -> bool {
        let cell = &line.cells[column];
        if self.numeric() {
            return !is_text(cell) || self.text.get(column).is_some_and(Option::is_some);
        }
        let repeats =
            |other: &Line| other.number > line.number && other.cells.get(column) == Some(cell);
        is_missing_symbol(cell)
            || self.alphabets.iter().any(|known| known.contains(cell))
            || self.head.lines.iter().any(repeats)
    }

    fn is_row(&self, line: &Line) -> bool {
        if !self.fits(line) {
            return self.numeric()
                && line.filled() > 0
                && !line.cells.iter().any(|cell| is_text(cell));
        }
        let all_text = self.numeric() && line.cells[..self.width].iter().all(|cell| is_text(cell));
        line.filled() > 0 && !all_text && (0..self.width).all(|column| self.is_value(line, column))
    }

    /// The lines above the first that is plainly a row.
    fn preamble(&self) -> &'a [Line] {
        let lines = &self.head.lines;
        &lines[..lines.iter().position(|line| self.is_row(line)).unwrap_or(lines.len())]
    }

    /// Whether a line lacks only a name for a first column that labels the rows, as R writes it.
    fn omits_row_names(&self, line: &Line) -> bool {
        let below = || self.head.agreeing().filter(|row| row.number > line.number);
        let counts =
            |from: usize| below().zip(from..).all(|(row, i)| row.cells[0] == i.to_string());
        let labels = below().all(|row| row.starts_quoted) && line.starts_quoted
            || self.numeric() && below().all(|row| is_text(&row.cells[0]));
        line.filled() == line.cells.len()
            && line.cells.len() + 1 == self.width
            && below().next().is_some_and(|row| !row.after_blank)
            && (labels || counts(0) || counts(1))
    }

    /// Whether some cells include all the names asked for, or else all those that the model has.
    fn has_wanted_names(&self, cells: &[String]) -> bool {
        let is_name = |name: &&String| !name.split('-').all(|part| part.parse::<usize>().is_ok());
        let mut wanted: Vec<_> = self.options.requested().filter(is_name).collect();
        if let (true, Some(schema)) = (wanted.is_empty(), &self.options.schema) {
            wanted.extend(schema.column_names.iter().flatten().filter(is_name).take(20));
        }
        !wanted.is_empty()
            && wanted.iter().all(|name| cells.iter().any(|cell| same_name(cell, name)))
    }

    pub(super) fn header(&mut self) -> Option<&'a Line> {
        if self.options.header == Some(false) {
            return None;
        }
        let preamble = self.preamble();
        let next = self.head.lines.get(preamble.len());
        let is_named = |line: &&Line| {
            (self.fits(line) || self.omits_row_names(line)) && self.has_wanted_names(&line.cells)
        };
        let asked = self.options.requested().next().is_some();
        if let Some(line) = preamble.iter().chain(next.filter(|_| asked)).find(is_named) {
            return Some(line);
        }
        let found = if self.numeric() {
            self.above_numbers(preamble)
        } else {
            self.above_symbols(preamble)
        };
        match self.options.header {
            Some(_) => found.or(next),
            None => found.or_else(|| {
                next.filter(|line| {
                    self.numeric() && is_years(line) || self.is_pandas_numbering(line)
                })
            }),
        }
    }

    fn names_all(&self, line: &Line) -> bool {
        self.fits(line)
            && line.filled() > 0
            && line.cells[1..self.width].iter().all(|cell| !cell.is_empty())
    }

    /// Of the lines that fit, the last that is most like a header.
    fn above_numbers(&self, preamble: &'a [Line]) -> Option<&'a Line> {
        let is_title = |line: &Line| line.filled() <= usize::from(self.width > 1);
        let lines = preamble.iter().filter(|line| self.fits(line) && !is_title(line));
        let rank = |line: &&Line| {
            (self.names_all(line), !line.cells.iter().any(|cell| is_number(cell)), is_wordy(line))
        };
        let best = if self.text.iter().all(Option::is_some) {
            lines.min_by_key(|line| line.number)
        } else {
            lines.max_by_key(rank)
        };
        best.or(preamble.last().filter(|line| self.omits_row_names(line)))
    }

    /// The first line that names every column, unless a blank line sets it off from another.
    fn above_symbols(&self, preamble: &'a [Line]) -> Option<&'a Line> {
        let set_off = preamble.iter().take(8).rposition(|line| line.after_blank).filter(|&i| {
            let is_title = |line: &Line| line.filled() == 1 || !self.fits(line);
            preamble[..i].iter().all(is_title) && (self.width > 1 || i == 1)
        });
        let lines = &preamble[set_off.unwrap_or(0)..];
        let is_full = |line: &&Line| self.fits(line) && line.filled() > 1;
        lines.iter().find(|line| {
            self.names_all(line) || self.omits_row_names(line) || is_full(line) && lines.len() == 1
        })
    }

    /// Whether a line is the `0,1,2` that pandas writes above unnamed columns.
    fn is_pandas_numbering(&mut self, line: &Line) -> bool {
        let indexed = line.cells[0].is_empty();
        let cells = &line.cells[usize::from(indexed)..line.filled()];
        if !self.numeric() || !cells.iter().zip(0..).all(|(cell, j)| *cell == j.to_string()) {
            return false;
        }
        let below = self.head.lines.iter().filter(|row| row.number > line.number);
        if indexed {
            return below.clone().all(|row| !row.cells[0].is_empty());
        }
        let mut values = below.flat_map(|row| &row.cells).filter(|cell| is_number(cell)).peekable();
        let fractional = values.peek().is_some() && values.all(|cell| cell.parse::<i64>().is_err());
        let is_header = fractional || cells.len() > 4;
        if !is_header {
            self.warn(
                line,
                "read as a row; if it is pandas' numbering of the columns, add --header yes",
            );
        }
        is_header
    }

    pub(super) fn is_guess(&self, header: &Line) -> bool {
        !self.numeric()
            && self.options.header.is_none()
            && self.fits(header)
            && !self.has_wanted_names(&header.cells)
    }

    /// Whether every row is like `1,5`, and nothing says that there are two columns.
    fn may_be_one_column(&self) -> bool {
        let Options { separator, schema, .. } = self.options;
        let is_told = separator.is_some()
            || self.options.requested().next().is_some()
            || schema.as_ref().is_some_and(|schema| schema.columns > 1);
        let is_decimal = |line: &Line| {
            line.cells[0].parse::<i64>().is_ok() && line.cells[1].parse::<u64>().is_ok()
        };
        self.numeric()
            && !is_told
            && (self.head.separator, self.head.usual) == (Separator::Comma, 2)
            && self.head.agreeing().all(is_decimal)
    }

    /// The last line above the rows. Warns of every line up to it that might have been a row.
    pub(super) fn top(&mut self, header: Option<&Line>) -> Result<usize> {
        let first_row = || {
            self.head.lines.iter().find(|line| match self.options.header {
                None if self.numeric() => self.is_row(line),
                _ => self.fits(line) && line.filled() > 0 || self.is_row(line),
            })
        };
        let Some(start) = header.or_else(first_row) else { return Ok(0) };
        let titles =
            self.head.lines.iter().filter(|line| line.number < start.number && line.filled() > 0);
        let (first, last) = (titles.clone().next(), titles.clone().next_back());
        if let (Some(line), None) = (last, header)
            && line.filled() > 1
            && self.head.separator != Separator::Blanks
            && !start.after_blank
        {
            let (cells, width) = (line.cells.len(), self.width);
            let reason = format!("the header has {cells} cells, but the rows have {width}");
            return Err(Place::line(&self.file, line.number).error(reason));
        }
        if let Some(line) = first {
            let more = titles.count() - 1;
            let more = if more > 0 {
                format!(", with {more} more above the table")
            } else {
                String::new()
            };
            let taken =
                header.map_or(String::new(), |line| format!("; the header is {}", shown(line)));
            self.warn(line, &format!("skipped as a title{more}{taken}"));
        }
        let Some(header) = header else {
            if self.may_be_one_column() {
                self.warn(
                    start,
                    "read as two columns; for one with decimal commas, add --separator none",
                );
            }
            return Ok(last.map_or(0, |_| start.number - 1));
        };
        let is_like_value = |(column, cell): (usize, &String)| {
            is_number(cell) || !self.numeric() && !cell.is_empty() && self.is_value(header, column)
        };
        if self.head.doubtful_commas {
            self.warn(
                header,
                "read as one column with decimal commas; for two, add --separator comma",
            );
        } else if self.options.header.is_none()
            && !header.cells[0].is_empty()
            && !self.has_wanted_names(&header.cells)
            && header.cells.iter().enumerate().any(is_like_value)
        {
            self.warn(header, "read as the header; if it is a row, add --header no");
        }
        Ok(header.last)
    }

    pub(super) fn names(&self, header: Option<&Line>) -> Option<Vec<String>> {
        let comment = &self.head.comment;
        let Some(line) = header else {
            let usable = self.options.header.is_none() && comment.len() == self.width;
            return (usable && self.has_wanted_names(comment)).then(|| comment.clone());
        };
        let row_names = self.omits_row_names(line).then(String::new);
        let mut names: Vec<_> = row_names.into_iter().chain(line.cells.iter().cloned()).collect();
        names.resize(self.width, String::new());
        Some(names)
    }

    fn warn(&mut self, line: &Line, what: &str) {
        let place = Place::line(&self.file, line.number);
        self.warnings.push(format!("{place}: {} is {what}", shown(line)));
    }
}

fn shown(line: &Line) -> String {
    quoted(&line.cells[..line.filled()].join(" "))
}

/// Whether the numbers of a line are successive years, as in `country,2019,2020`.
fn is_years(line: &Line) -> bool {
    let numbers = line.cells.iter().filter(|cell| is_number(cell));
    let years: Vec<u32> = numbers.clone().filter_map(|cell| cell.parse().ok()).collect();
    let successive =
        years.windows(2).all(|pair| (1800..2200).contains(&pair[0]) && pair[1] == pair[0] + 1);
    line.filled() > 2 && years.len() > 1 && years.len() == numbers.count() && successive
}

/// Whether cells are like names, and unlike units (`cm,cm`, `[s]`) or bad values (`about 2.5`).
fn is_wordy(line: &Line) -> bool {
    let mut seen = HashSet::new();
    line.cells.iter().filter(|cell| !cell.is_empty()).all(|cell| {
        let has_fraction = cell.split(' ').any(|word| word.contains('.') && is_number(word));
        cell.starts_with(char::is_alphabetic) && !has_fraction && seen.insert(cell)
    })
}
