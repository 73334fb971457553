//! Text for people to read.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The least log-likelihood gained by collapsed states that is worth a mention. Less would print as
/// 0.00.
pub(crate) const NOTABLE_CREDIT: f64 = 0.005;

/// The columns of a terminal.
const WIDTH: usize = 80;

/// Lines of cells in columns: the first `left` flush left, and the others flush right.
pub fn aligned(rows: &[Vec<String>], left: usize) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |j: usize| {
        rows.iter().filter_map(|row| row.get(j)).map(|cell| cell.width()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for (j, cell) in row.iter().enumerate() {
            let padding = " ".repeat(widths[j] - cell.width());
            line.extend(if j < left { [cell, &padding, "  "] } else { [&padding, cell, "  "] });
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

/// The lines of `text` within `room` columns, broken at spaces where there are any.
fn wrapped(text: &str, room: usize) -> Vec<String> {
    let (text, mut lines) = (printable(text), Vec::new());
    let mut rest = text.as_str();
    loop {
        let mut width = 0;
        let beyond = rest.char_indices().find(|(_, c)| {
            width += c.width().unwrap_or(0);
            width > room
        });
        let Some((end, next)) = beyond else { break };
        let space = if next == ' ' { Some(end) } else { rest[..end].rfind(' ') };
        let (line, later) = rest.split_at(space.filter(|&space| space > 0).unwrap_or(end));
        lines.push(line.to_owned());
        rest = later.trim_start();
    }
    lines.push(rest.to_owned());
    lines
}

/// `text` in lines that fit a terminal.
pub(crate) fn paragraph(text: &str) -> String {
    wrapped(text, WIDTH).join("\n") + "\n"
}

/// A row as several, where a cell needs more than `room` columns.
fn folded(row: &[String], room: usize) -> Vec<Vec<String>> {
    let cells: Vec<_> = row.iter().map(|cell| wrapped(cell, room)).collect();
    let line =
        |i: usize| cells.iter().map(|cell| cell.get(i).cloned().unwrap_or_default()).collect();
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

/// Lines of a short label and a value, which is wrapped to fit a terminal.
pub(crate) fn labelled(rows: &[Vec<String>]) -> String {
    let room = WIDTH - 2 - rows.iter().map(|row| row[0].width()).max().unwrap_or(0).min(WIDTH / 3);
    aligned(&rows.iter().flat_map(|row| folded(row, room)).collect::<Vec<_>>(), 2)
}

/// Named rows in blocks of columns, each of which fits a terminal and has the names again.
pub(crate) fn tabulated(rows: &[Vec<String>]) -> String {
    let rows: Vec<_> = rows.iter().flat_map(|row| folded(row, WIDTH / 2 - 1)).collect();
    let width = |j: usize| rows.iter().filter_map(|row| Some(row.get(j)?.width())).max();
    let (mut blocks, mut first) = (Vec::new(), 1);
    while width(first).is_some() {
        let mut used = width(0).unwrap_or(0);
        let fits = |&j: &usize| {
            used += width(j).map_or(WIDTH, |width| width + 2);
            used <= WIDTH
        };
        let end = (first..rows[0].len()).take_while(fits).last().unwrap_or(first) + 1;
        let part = |row: &Vec<String>| {
            [&row[..1], row.get(first..end.min(row.len())).unwrap_or(&[])].concat()
        };
        blocks.push(aligned(&rows.iter().map(part).collect::<Vec<_>>(), 1));
        first = end;
    }
    blocks.join("\n")
}

/// Escapes control characters in a user's text, so that a terminal shows them and does not act on
/// them. That includes those that change the direction of text or break lines.
pub fn printable(text: &str) -> String {
    let is_control = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|c| if is_control(c) { c.escape_debug().to_string() } else { c.to_string() })
        .collect()
}

/// At least `digits` significant digits, in scientific notation only far from 1.
pub fn rounded(value: f64, digits: usize) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let exponent = value.abs().log10().floor() as i32;
    match (-4..12).contains(&exponent) {
        true => format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize),
        false => format!("{value:.*e}", digits - 1),
    }
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A user's text for a message: quoted, shortened, and with control characters made visible.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
