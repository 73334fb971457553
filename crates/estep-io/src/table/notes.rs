//! Remarks on first lines that could be read in two ways.

use super::{
    Separator,
    head::Line,
    header::HeaderRules,
    words::{is_number, is_word},
};
use crate::error::{Place, Result, quoted};

pub(super) struct Notes<'a> {
    pub(super) file: String,
    pub(super) warnings: &'a mut Vec<String>,
}

impl Notes<'_> {
    pub(super) fn add(&mut self, line: Option<&Line>, what: &str) {
        self.warnings.extend(line.map(|line| {
            format!("{}: {} is {what}", Place::line(&self.file, line.number), shown(line))
        }));
    }

    pub(super) fn titles(&mut self, titles: &[&Line], header: Option<&Line>) {
        let mut what = "skipped as a title".to_owned();
        if titles.len() > 1 {
            what += &format!(", with {} more above the table", titles.len() - 1);
        }
        what.extend(header.map(|line| format!("; the header is {}", shown(line))));
        self.add(titles.first().copied(), &what);
    }

    pub(super) fn header(&mut self, rules: &HeaderRules, line: &Line) {
        let is_like_value = |j: usize| {
            let cell = &line.cells[j];
            is_number(cell) || !rules.numeric() && !cell.is_empty() && !rules.is_name(line, j)
        };
        let tops_count = line.cells[0].is_empty()
            && rules
                .head
                .below(line)
                .next()
                .is_none_or(|row| row.cells[0] == "0" || is_word(&row.cells[0]));
        if rules.head.doubtful_commas {
            let what = "read as one column with decimal commas; for two, add --separator comma";
            self.add(Some(line), what);
        } else if rules.options.header.is_none()
            && !tops_count
            && !rules.has_wanted_names(&line.cells)
            && (0..line.filled()).any(is_like_value)
        {
            self.add(Some(line), "read as the header; if it is a row, add --header no");
        }
    }

    /// Refuses a `title` that is more likely a header of the wrong width.
    pub(super) fn no_header(
        &mut self,
        rules: &HeaderRules,
        title: Option<&Line>,
        row: Option<&Line>,
    ) -> Result<()> {
        let (head, options) = (rules.head, rules.options);
        if let Some(line) = title.filter(|line| line.filled() > 1)
            && head.separator != Separator::Blanks
            && row.is_some_and(|row| !row.after_blank)
        {
            let (cells, width) = (line.cells.len(), rules.width);
            let reason = format!("the header has {cells} cells, but the rows have {width}");
            return Err(Place::line(&self.file, line.number).error(reason));
        }
        let is_told = options.separator.is_some()
            || options.requested().next().is_some()
            || options.schema.as_ref().is_some_and(|schema| schema.columns > 1);
        if rules.numeric() && !is_told && head.may_be_one_column() {
            self.add(row, "read as two columns; for one with decimal commas, add --separator none");
        }
        Ok(())
    }
}

fn shown(line: &Line) -> String {
    quoted(&line.cells[..line.filled()].join(" "))
}
