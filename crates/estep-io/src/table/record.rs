//! One line, or several joined by quotes, split into cells.

use std::borrow::Cow;

use super::{Separator, decimal::short_decimal, lines::Lines};
use crate::error::{Place, Result};

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 100_000;
/// A quote that stays open for longer than this is taken for a stray one.
const MAX_QUOTED_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Cells,
    Blank,
    Comment,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    quoted: bool,
    /// The cell as a number, or NaN if that is not known yet.
    value: f64,
    has_point: bool,
}

/// Where the cells lie in the current text of a [`Lines`].
pub(super) struct Record {
    pub(super) separator: Separator,
    /// The line on which the record starts.
    pub(super) line: usize,
    spans: Vec<Span>,
}

impl Record {
    pub(super) fn new(separator: Separator) -> Self {
        Self { separator, line: 0, spans: Vec::new() }
    }

    /// Moves to the next record. A comment is split too, without its `#`.
    #[inline]
    pub(super) fn read(&mut self, lines: &mut Lines) -> Result<Option<Kind>> {
        if !lines.advance()? {
            return Ok(None);
        }
        self.line = lines.number;
        if let Some(start) = comment_start(lines.current()) {
            self.split(lines.current(), start);
            return Ok(Some(Kind::Comment));
        }
        while !self.split(lines.current(), 0) {
            if lines.number - self.line >= MAX_QUOTED_LINES || !lines.extend()? {
                return Err(Place::line(&lines.file, self.line).error("a quote is never closed"));
            }
        }
        if self.len() > MAX_COLUMNS {
            let reason = format!("more than {MAX_COLUMNS} columns; rows must be observations");
            return Err(Place::line(&lines.file, self.line).error(reason));
        }
        let blank = self.len() <= 1 && self.is_bare();
        Ok(Some(if blank { Kind::Blank } else { Kind::Cells }))
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there is nothing but separators, or empty quotes between them.
    #[inline]
    pub(super) fn is_bare(&self) -> bool {
        self.is_empty_from(0) && (self.len() != 1 || !self.is_quoted(0))
    }

    #[inline]
    pub(super) fn is_empty_from(&self, column: usize) -> bool {
        self.spans[column..].iter().all(|span| span.start == span.end)
    }

    pub(super) fn is_quoted(&self, column: usize) -> bool {
        self.spans[column].quoted
    }

    /// A cell without its quotes and padding.
    #[inline(always)]
    pub(super) fn cell<'t>(&self, text: &'t str, column: usize) -> Cow<'t, str> {
        let Span { start, end, quoted, .. } = self.spans[column];
        let cell = &text[start..end];
        if quoted { unescaped(cell) } else { cell.into() }
    }

    /// The value of a cell that is a short decimal with a point or none.
    #[inline]
    pub(super) fn value(&self, column: usize) -> Option<f64> {
        Some(self.spans[column].value).filter(|value| !value.is_nan())
    }

    /// Whether such a cell has decimals.
    #[inline]
    pub(super) fn has_point(&self, column: usize) -> bool {
        self.spans[column].has_point
    }

    pub(super) fn cells(&self, text: &str) -> Vec<String> {
        (0..self.len()).map(|column| self.cell(text, column).into_owned()).collect()
    }

    /// Splits `text[at..]`. Returns false if a quote is still open.
    fn split(&mut self, text: &str, mut at: usize) -> bool {
        let bytes = text.as_bytes();
        let (marks, runs) = match self.separator {
            Separator::Comma => ([b','; 2], false),
            Separator::Semicolon => ([b';'; 2], false),
            Separator::Tab => ([b'\t'; 2], false),
            Separator::Tabs => ([b'\t'; 2], true),
            Separator::Blanks => ([b' ', b'\t'], true),
            Separator::None => ([0xff; 2], false),
        };
        let is_mark = |byte: u8| byte == marks[0] || byte == marks[1];
        let is_padding = |byte: u8| matches!(byte, b' ' | b'\t') && !is_mark(byte);
        let cell_end = |mut at: usize| {
            while at < bytes.len() && !is_mark(bytes[at]) {
                at += 1;
            }
            at
        };
        self.spans.clear();
        while self.spans.len() <= MAX_COLUMNS {
            if let (Some(value), end, has_point) = short_decimal(bytes, at)
                && bytes.get(end).is_none_or(|&byte| is_mark(byte))
            {
                self.spans.push(Span { start: at, end, quoted: false, value, has_point });
                if end == bytes.len() {
                    break;
                }
                at = end + 1;
                continue;
            }

            while at < bytes.len() && (is_padding(bytes[at]) || runs && is_mark(bytes[at])) {
                at += 1;
            }
            if runs && at == bytes.len() {
                break;
            }
            let mut span = None;
            if bytes.get(at) == Some(&b'"') {
                let Some(close) = closing_quote(bytes, at) else { return false };
                let end = cell_end(close + 1);
                if bytes[close + 1..end].iter().all(|&byte| is_padding(byte)) {
                    span = Some((trimmed(text, at + 1, close, true), end));
                } else if bytes[at..close].contains(&b'\n') {
                    return false;
                }
            }
            let (span, end) = span.unwrap_or_else(|| {
                let end = cell_end(at);
                (trimmed(text, at, end, false), end)
            });
            self.spans.push(span);
            if end == bytes.len() {
                break;
            }
            at = end + 1;
        }
        true
    }
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += 1 + memchr::memchr(b'"', &bytes[at + 1..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

#[inline]
fn trimmed(text: &str, start: usize, end: usize, quoted: bool) -> Span {
    let (bytes, value) = (text.as_bytes(), f64::NAN);
    if start == end || bytes[start].is_ascii_graphic() && bytes[end - 1].is_ascii_graphic() {
        return Span { start, end, quoted, value, has_point: false };
    }
    let rest = text[start..end].trim_start();
    if quoted && rest.is_empty() {
        // A blank in quotes is a symbol, such as the space between words.
        return Span { start, end, quoted, value, has_point: false };
    }
    let start = end - rest.len();
    Span { start, end: start + rest.trim_end().len(), quoted, value, has_point: false }
}

#[inline(never)]
fn unescaped(cell: &str) -> Cow<'_, str> {
    if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() }
}

/// Where the text of a comment starts. Neither a spreadsheet's error value, such as `#DIV/0!`, nor
/// a cell that is just `#`, opens one. Excel's `sep=;` and a Markdown fence are empty comments.
#[inline]
pub(super) fn comment_start(line: &str) -> Option<usize> {
    if line.starts_with(|c: char| c.is_ascii_digit() | (c == '-')) {
        return None;
    }
    if line.starts_with("```") || line.len() == 5 && line.starts_with("sep=") {
        return Some(line.len());
    }
    let rest = line.trim_ascii_start().strip_prefix('#')?;
    let word = rest.split([',', ';', '\t', ' ']).next().unwrap_or_default();
    let shouted = word.ends_with(['!', '?']) && !word.contains(char::is_lowercase);
    let is_cell = word == "N/A" || shouted || rest.starts_with([',', ';']);
    (!is_cell).then_some(line.len() - rest.len())
}
