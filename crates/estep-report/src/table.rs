//! Tables of text.

use crate::text::escape;

/// A table with a header. The first column is set to the left, and the others to the right.
#[derive(Debug, Clone)]
pub struct Table {
    header: String,
    rows: String,
}

impl Table {
    /// A table with these column names and no rows yet.
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { header: cells("th", header), rows: String::new() }
    }

    /// Adds a row.
    pub fn row(mut self, row: impl IntoIterator<Item = impl ToString>) -> Self {
        self.rows += &format!("<tr>{}</tr>", cells("td", row));
        self
    }

    /// Adds a row that stands out, such as the best of several.
    pub fn marked_row(mut self, row: impl IntoIterator<Item = impl ToString>) -> Self {
        self.rows += &format!(r#"<tr class="marked">{}</tr>"#, cells("td", row));
        self
    }

    pub(crate) fn html(&self) -> String {
        format!(
            r#"<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>"#,
            self.header, self.rows
        )
    }
}

fn cells(tag: &str, texts: impl IntoIterator<Item = impl ToString>) -> String {
    let cell = |text: String| format!("<{tag}>{}</{tag}>", escape(&text));
    texts.into_iter().map(|text| cell(text.to_string())).collect()
}
