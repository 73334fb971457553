//! CSV that reads back exactly.

use anyhow::{Result, ensure};

use super::Output;

pub(crate) struct Csv {
    output: Output,
    /// The row so far, with a comma after each cell.
    row: String,
    is_finite: bool,
}

impl Csv {
    pub(crate) fn new(output: Output, header: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut csv = Self { output, row: String::new(), is_finite: true };
        header.into_iter().for_each(|name| csv.text(&name));
        csv.end_row()?;
        Ok(csv)
    }

    /// Text is quoted wherever a reader could take it for something else.
    pub(crate) fn text(&mut self, text: &str) {
        let is_special = |c: char| ",;\"#".contains(c) || c.is_whitespace();
        if text.contains(is_special) {
            self.row += &format!("\"{}\"", text.replace('"', "\"\""));
        } else {
            self.row += text;
        }
        self.row.push(',');
    }

    /// The shortest digits that give the same number again, and no point after a whole one.
    pub(crate) fn number(&mut self, value: f64) {
        self.is_finite &= value.is_finite();
        let mut buffer = ryu::Buffer::new();
        let digits = buffer.format(value);
        self.row += digits.strip_suffix(".0").unwrap_or(digits);
        self.row.push(',');
    }

    pub(crate) fn numbers(&mut self, values: impl IntoIterator<Item = f64>) {
        values.into_iter().for_each(|value| self.number(value));
    }

    pub(crate) fn end_row(&mut self) -> Result<()> {
        ensure!(self.is_finite, "a result left the range of floating-point numbers");
        self.row.pop();
        self.row.push('\n');
        self.output.put(&self.row)?;
        self.row.clear();
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.output.finish()
    }
}

/// `prefix_0`, `prefix_1`, ..
pub(crate) fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| format!("{prefix}_{index}"))
}
