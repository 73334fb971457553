//! Tables of text.

use crate::text::escape;

/// A heading of up to this many bytes stays on one line.
const SHORT: usize = 8;
/// The columns beside the first that fit a phone.
const NARROW: usize = 3;

/// A table with a header. The first column is set to the left, and the others to the right.
#[derive(Debug, Clone)]
pub struct Table {
    /// The markup of each cell.
    header: Vec<String>,
    /// The opening tag of each row, and the markup of its cells.
    rows: Vec<(&'static str, Vec<String>)>,
    note: String,
    folds: bool,
}

impl Table {
    /// A table with these column names and no rows yet.
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { header: cells("th", header), rows: Vec::new(), note: String::new(), folds: false }
    }

    /// Adds a row.
    pub fn row(mut self, row: impl IntoIterator<Item = impl ToString>) -> Self {
        self.rows.push(("<tr>", cells("td", row)));
        self
    }

    /// Adds a row that stands out, such as the best of several.
    pub fn marked_row(mut self, row: impl IntoIterator<Item = impl ToString>) -> Self {
        self.rows.push((r#"<tr class="marked">"#, cells("td", row)));
        self
    }

    /// Writes a sentence under the table.
    pub fn note(self, text: &str) -> Self {
        Self { note: format!(r#"<p class="note">{}</p>"#, escape(text)), ..self }
    }

    /// On a phone, shows a few columns at a time, each time with the first, in place of scrolling.
    pub fn folding(self) -> Self {
        Self { folds: true, ..self }
    }

    pub(crate) fn html(&self) -> String {
        let (whole, note) = (self.part(1, usize::MAX), &self.note);
        if !self.folds || self.header.len() <= 1 + NARROW {
            return format!(r#"<div class="scroll">{whole}</div>{note}"#);
        }
        let firsts = (1..self.header.len()).step_by(NARROW);
        let parts: String = firsts.map(|first| self.part(first, NARROW)).collect();
        format!(
            r#"<div class="scroll unfolded">{whole}</div><div class="scroll folded">{parts}</div>{note}"#
        )
    }

    /// The first column, and `count` columns from `first` on.
    fn part(&self, first: usize, count: usize) -> String {
        let line = |tag: &str, cells: &[String]| {
            let cells = cells.iter().take(1).chain(cells.iter().skip(first).take(count));
            format!("{tag}{}</tr>", cells.map(String::as_str).collect::<String>())
        };
        let rows: String = self.rows.iter().map(|(tag, cells)| line(tag, cells)).collect();
        format!("<table><thead>{}</thead><tbody>{rows}</tbody></table>", line("<tr>", &self.header))
    }
}

fn cells(tag: &str, texts: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let cell = |text: String| match tag == "th" && text.len() <= SHORT && text.contains(' ') {
        true => format!(r#"<{tag} class="whole">{}</{tag}>"#, escape(&text)),
        false => format!("<{tag}>{}</{tag}>", unbroken(&text)),
    };
    texts.into_iter().map(|text| cell(text.to_string())).collect()
}

/// The markup of `text`. A browser may break a line after a hyphen, but not that of a number.
pub(crate) fn unbroken(text: &str) -> String {
    let word = |word: &str| match word.trim_matches(['(', ')']).parse::<f64>() {
        Ok(_) if word.contains('-') => {
            format!(r#"<span class="whole">{word}</span>"#)
        }
        _ => escape(word),
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}
