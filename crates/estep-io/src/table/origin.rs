//! From a row of a table back to its file and line.

use estep_model::Part;

use super::columns::Columns;
use crate::error::{Error, ModelError, Place, located};

/// Rows on consecutive lines, or all on one line, take a single entry.
#[derive(Default)]
pub(super) struct Origins {
    pub(super) files: Vec<(String, Columns)>,
    runs: Vec<Run>,
}

/// Row `row + i` is on line `line + i * step`.
struct Run {
    row: usize,
    file: usize,
    line: usize,
    step: usize,
}

impl Origins {
    /// Notes the line of the next row, which is in the file that will be pushed next.
    #[inline]
    pub(super) fn note(&mut self, row: usize, line: usize) {
        let file = self.files.len();
        if let Some(run) = self.runs.last_mut().filter(|run| run.file == file) {
            if row == run.row + 1 {
                run.step = line - run.line;
            }
            if line == run.line + (row - run.row) * run.step {
                return;
            }
        }
        self.runs.push(Run { row, file, line, step: 1 });
    }

    /// Forgets the rows from `rows` on.
    pub(super) fn truncate(&mut self, rows: usize) {
        self.runs.truncate(self.runs.partition_point(|run| run.row < rows));
    }

    /// A complaint about the rows as the files have them, with file, line and column.
    pub(super) fn explain(&self, error: ModelError) -> Error {
        let files = match &self.files[..] {
            [(only, _)] => only.clone(),
            files => format!("{} and {} more", files[0].0, files.len() - 1),
        };
        located(error, &files, |row, part| self.place(row, part))
    }

    pub(super) fn place(&self, row: usize, part: Option<Part>) -> Place {
        let run = &self.runs[self.runs.partition_point(|run| run.row <= row) - 1];
        let (file, columns) = &self.files[run.file];
        let column = columns.title_of(part);
        Place { column, ..Place::line(file, run.line + (row - run.row) * run.step) }
    }
}
