//! Tells titles, the header and rows apart, by the columns that will be used.

use std::{cmp::Reverse, collections::HashSet};

use estep_model::cells::is_missing_symbol;

use super::{
    Options,
    alphabet::Alphabet,
    head::{Head, Line},
    names::{positions, same_name},
    words::{is_number, is_text, is_word},
};

/// The first lines of a file, and the rules that classify each as a title, a header or a row.
pub(super) struct HeaderRules<'a> {
    pub(super) head: &'a Head,
    pub(super) options: &'a Options,
    alphabets: &'a [Alphabet],
    pub(super) width: usize,
    /// The second half of those lines, which is taken to hold only rows.
    pub(super) body: Vec<&'a Line>,
    /// Which columns of numeric data hold text.
    pub(super) text: Vec<bool>,
    /// The columns whose cells show whether a line is a row.
    pub(super) used_columns: Vec<usize>,
}

impl<'a> HeaderRules<'a> {
    pub(super) fn new(
        head: &'a Head,
        options: &'a Options,
        alphabets: &'a [Alphabet],
        width: usize,
    ) -> Self {
        let body: Vec<_> = head.agreeing().skip(head.agreeing().count() / 2).collect();
        let has = |j: usize, kind: fn(&str) -> bool| body.iter().any(|row| kind(&row.cells[j]));
        let numeric = options.cells.has_numbers();
        let text: Vec<_> =
            (0..width).map(|j| numeric && !has(j, is_number) && has(j, is_word)).collect();
        let picked: Option<Vec<_>> =
            options.features().map(|column| positions(column, width)).collect();
        let mut used_columns: Vec<_> = match picked.filter(|picked| numeric && !picked.is_empty()) {
            Some(picked) => picked.into_iter().flatten().collect(),
            None => (0..width).collect(),
        };
        if used_columns.iter().any(|&j| !text[j]) {
            used_columns.retain(|&j| !text[j]);
        }
        Self { head, options, alphabets, width, body, text, used_columns }
    }

    pub(super) fn numeric(&self) -> bool {
        self.options.cells.has_numbers()
    }

    pub(super) fn fits(&self, line: &Line) -> bool {
        line.cells.len() >= self.width && (1..=self.width).contains(&line.filled())
    }

    pub(super) fn recurs(&self, line: &Line, column: usize) -> bool {
        self.head.below(line).any(|row| row.cells[column] == line.cells[column])
    }

    /// Whether a cell cannot be a value of its column.
    pub(super) fn is_name(&self, line: &Line, column: usize) -> bool {
        let cell = &line.cells[column];
        if self.numeric() {
            return is_word(cell);
        }
        let is_known = self.alphabets.iter().any(|known| known.contains(cell));
        !(is_missing_symbol(cell) || is_known || self.recurs(line, column))
    }

    fn has_name(&self, line: &Line) -> bool {
        let among_numbers = self.numeric() && self.has_value(line);
        let is_name =
            |&j: &usize| self.is_name(line, j) && !(among_numbers && is_bad_value(&line.cells[j]));
        self.fits(line) && self.used_columns.iter().any(is_name)
    }

    /// Whether a line starts with a word where the rows have dates or serial numbers.
    pub(super) fn starts_oddly(&self, line: &Line) -> bool {
        let shape = |line: &Line| {
            let (cell, is_digit) = (&line.cells[0], |c: char| c.is_ascii_digit());
            (cell.starts_with(is_digit), cell.contains(is_digit))
        };
        is_word(&line.cells[0]) && self.body.iter().all(|row| shape(row) > shape(line))
    }

    /// Whether a line can be read as a row, if only as one that is too short.
    pub(super) fn is_row(&self, line: &Line) -> bool {
        match self.fits(line) {
            true => !self.has_name(line) && (self.has_value(line) || !self.starts_oddly(line)),
            false => self.numeric() && line.filled() > 0 && !line.cells.iter().any(|c| is_text(c)),
        }
    }

    fn has_value(&self, line: &Line) -> bool {
        !self.numeric() || line.cells.iter().any(|cell| is_number(cell))
    }

    /// The lines above the first that is plainly a row.
    fn preamble(&self) -> &'a [Line] {
        let is_plain = |line| {
            self.is_row(line)
                && self.has_value(line)
                && !(self.numeric() && self.starts_oddly(line))
        };
        let lines = &self.head.lines;
        &lines[..lines.iter().position(is_plain).unwrap_or(lines.len())]
    }

    /// Whether a line lacks only a name for a first column that labels the rows, as R writes it.
    pub(super) fn omits_row_names(&self, line: &Line) -> bool {
        let below = || self.head.below(line);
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
    pub(super) fn has_wanted_names(&self, cells: &[String]) -> bool {
        let is_name = |name: &&String| !name.split('-').all(is_number);
        let mut wanted: Vec<_> = self.options.requested().filter(is_name).collect();
        if wanted.is_empty() {
            wanted.extend(self.options.model_names().filter(is_name).take(20));
        }
        !wanted.is_empty()
            && wanted.iter().all(|name| cells.iter().any(|cell| same_name(cell, name)))
    }

    /// The line of words that names the columns.
    pub(super) fn header(&self) -> Option<&'a Line> {
        let (lines, preamble) = (&self.head.lines, self.preamble());
        // A name that the user typed may stand beside numbers, or be a symbol too.
        let reach = preamble.len() + usize::from(self.options.requested().next().is_some());
        let named = lines.iter().enumerate().find(|&(index, line)| {
            let is_wide = self.fits(line) && line.filled() >= self.width.min(2);
            (is_wide || self.omits_row_names(line))
                && (index < reach || self.numeric() && !self.has_value(line))
                && self.has_wanted_names(&line.cells)
        });
        named.map(|(_, line)| line).or_else(|| match self.numeric() {
            true => self.above_numbers(preamble),
            false => self.above_symbols(preamble),
        })
    }

    /// Whether a line has a name for every column but those of an index.
    pub(super) fn names_all(&self, line: &Line) -> bool {
        let names = line.cells.iter().take(self.width).skip_while(|cell| cell.is_empty());
        self.fits(line) && names.into_iter().all(|cell| !cell.is_empty())
    }

    /// The header of a table of numbers: of the lines that have names, the one most like a header,
    /// and the last of those if they tie.
    fn above_numbers(&self, preamble: &'a [Line]) -> Option<&'a Line> {
        let mut lines = preamble
            .iter()
            .filter(|line| self.has_name(line) && line.filled() >= self.width.min(2));
        let rank = |line: &&Line, row: &Line| {
            let leaves_room = line.last.saturating_add(self.options.skip) < row.number;
            (self.names_all(line), leaves_room, Reverse(unlikely_names(&line.cells[..self.width])))
        };
        let best = match self.head.lines.get(preamble.len()) {
            Some(row) => lines.max_by_key(|line| rank(line, row)),
            None => lines.next(),
        };
        // If the names repeat, are numbers or have gaps, they may be the lower level of a header of
        // two lines.
        let upper = |lower: &'a Line| {
            let is_upper = |line: &&Line| {
                line.last + 1 == lower.number
                    && line.filled() == self.width
                    && has_repeats(&line.cells)
            };
            let needs_upper =
                has_repeats(&lower.cells) || self.has_value(lower) || !self.names_all(lower);
            preamble.iter().find(is_upper).filter(|_| needs_upper).unwrap_or(lower)
        };
        best.map(upper)
            .or(preamble.iter().rfind(|line| self.omits_row_names(line) && !self.is_row(line)))
    }

    /// The header of a table of symbols: the first line that names every column, after any titles
    /// that a blank line sets off.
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
}

pub(super) fn has_repeats(names: &[String]) -> bool {
    let mut seen = HashSet::new();
    names.iter().any(|name| !name.is_empty() && !seen.insert(name))
}

/// Whether text is a number gone wrong, such as `about 2.5`, `(99)` or `#DIV/0!`.
pub(super) fn is_bad_value(cell: &str) -> bool {
    cell.split(' ').any(|word| word.contains(['.', '-']) && is_number(word))
        || cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic)
        || cell.starts_with('#') && cell.ends_with(['!', '?'])
}

/// How many cells are more like units (`cm`, `[s]`, `m/s`), repeats or bad values than like names.
fn unlikely_names(cells: &[String]) -> usize {
    const UNITS: &str = "m cm mm km nm g kg mg s ms sec min mins h hr Hz ml mL kW kWh Pa kPa hPa \
                         mV ppm deg degC rad USD EUR GBP seconds minutes hours days years";
    let is_likely = |cell: &&String| {
        let is_unit =
            UNITS.split(' ').any(|unit| unit == *cell) || cell.contains('/') && cell.len() < 8;
        cell.starts_with(char::is_alphabetic) && !is_unit && !is_bad_value(cell)
    };
    cells.len() - cells.iter().filter(is_likely).collect::<HashSet<_>>().len()
}
