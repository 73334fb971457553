//! What the first lines of a file say about the rest.

use super::{
    Cells, Options, Separator,
    alphabet::Alphabet,
    head::{Head, Line},
    header::Judge,
    lines::Lines,
    number::{has_decimal_comma, is_number, is_text},
    record::{Kind, Record},
};
use crate::error::{Place, Result};

/// How much text is searched for a second occurrence of the first row's symbols.
const RECURRENCE_BYTES: usize = 16 << 20;

pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) decimal_commas: bool,
    /// The cells in a row, empty columns at its end aside.
    pub(super) width: usize,
    /// A name for each column, empty where it has none.
    pub(super) header: Option<Vec<String>>,
    /// Whether only the rarity of its symbols makes the first row a header.
    pub(super) header_is_guessed: bool,
    /// For each column of text in numeric data, the line and text of a cell.
    pub(super) text: Vec<Option<(usize, String)>>,
    /// The last line above the rows.
    pub(super) top: usize,
}

impl Layout {
    /// One column and, unless the caller says so, no header.
    pub(super) fn characters(options: &Options) -> Self {
        Self {
            separator: Separator::None,
            decimal_commas: false,
            width: 1,
            header: None,
            header_is_guessed: false,
            text: vec![None],
            top: usize::from(options.header == Some(true)),
        }
    }

    pub(super) fn infer(
        lines: &mut Lines,
        options: &Options,
        alphabets: &[Alphabet],
        live: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut head = Head::read(lines, options, live.then_some(alphabets))?;
        let file = lines.file.clone();
        if let Some(error) = head.error.take() {
            return Err(error);
        }
        if head.lines.is_empty() {
            return Err(Place::file(&file).error("there are no rows"));
        }
        let (width, text) = (width(&head, options), text_columns(&head, options));
        let mut judge = Judge { file, head: &head, options, alphabets, width, text, warnings };
        let mut header = judge.header();
        let mut header_is_guessed = false;
        if let Some(line) = header.filter(|line| judge.is_guess(line)) {
            header_is_guessed = live || !recurs_later(lines, head.separator, line)?;
            header = header.filter(|_| header_is_guessed);
        }
        let top = judge.top(header)?;
        let rows = head.lines.iter().filter(|line| line.number > top);
        if rows.clone().next().is_none() && !live {
            return Err(Place::file(&lines.file).error("there are no rows"));
        }
        let commas = rows.flat_map(|line| &line.cells).any(|cell| has_decimal_comma(cell));
        Ok(Self {
            separator: head.separator,
            decimal_commas: commas
                || head.doubtful_commas
                || head.separator == Separator::Semicolon,
            width,
            header: judge.names(header),
            header_is_guessed,
            text: judge.text,
            top,
        })
    }
}

fn width(head: &Head, options: &Options) -> usize {
    let filled = head.agreeing().map(Line::filled).max().unwrap_or(head.usual);
    // A last column may be empty so far and still be one that the model needs.
    let needed = options.schema.as_ref().map_or(0, |schema| schema.columns + schema.input_columns);
    let headless = head.agreeing().all(|line| !line.cells.iter().any(|cell| is_text(cell)));
    if headless && head.separator != Separator::Tabs {
        filled.max(needed.min(head.usual))
    } else {
        filled
    }
}

/// Judges columns by the later half of the head, which is clear of titles.
fn text_columns(head: &Head, options: &Options) -> Vec<Option<(usize, String)>> {
    let lines: Vec<_> = head.agreeing().collect();
    let lines = &lines[lines.len() / 2..];
    let example = |column: usize| {
        let cells = lines.iter().map(|line| (line.number, &line.cells[column]));
        let numbers = cells.clone().filter(|(_, cell)| is_number(cell)).count();
        let (line, cell) =
            cells.clone().find(|(_, cell)| is_text(cell)).filter(|_| numbers == 0)?;
        (options.cells == Cells::Numbers).then(|| (line, cell.clone()))
    };
    (0..width(head, options)).map(example).collect()
}

/// Whether each cell of a line occurs again in its column.
fn recurs_later(lines: &mut Lines, separator: Separator, line: &Line) -> Result<bool> {
    let mut unseen: Vec<usize> = (0..line.filled()).collect();
    let mut record = Record::new(separator);
    lines.rewind();
    while lines.number < line.last && lines.advance()? {}
    // The text of a real header is seldom anywhere else, which is far quicker to see.
    let ahead = lines.ahead(RECURRENCE_BYTES)?;
    if line.cells.iter().any(|cell| !cell.contains('"') && !ahead.contains(cell)) {
        return Ok(false);
    }
    while !unseen.is_empty() && lines.taken() < RECURRENCE_BYTES {
        let Some(kind) = record.read(lines)? else { break };
        if kind == Kind::Cells {
            unseen
                .retain(|&j| j >= record.len() || record.cell(lines.current(), j) != line.cells[j]);
        }
    }
    Ok(unseen.is_empty())
}
