//! From a row of a table back to its file and line.

use std::sync::Arc;

use estep_model::Part;

use super::columns::Columns;
use crate::error::{Error, ModelError, Place, located};

/// Rows on consecutive lines, or all on one line, take a single entry.
#[derive(Default)]
pub(super) struct Origins {
    pub(super) files: Arc<Vec<(String, Columns)>>,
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
        self.note_in(self.files.len(), row, line);
    }

    /// Ends the file whose rows were noted last.
    pub(super) fn push(&mut self, file: &str, columns: Columns) {
        Arc::get_mut(&mut self.files).expect("it is not shared yet").push((file.into(), columns));
    }

    /// Those of a table that has only these rows.
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let mut selected = Self { files: self.files.clone(), runs: Vec::new() };
        for (index, &row) in rows.iter().enumerate() {
            let (file, line) = self.line(row);
            selected.note_in(file, index, line);
        }
        selected
    }

    #[inline]
    fn note_in(&mut self, file: usize, row: usize, line: usize) {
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
        let (file, line) = self.line(row);
        let (file, columns) = &self.files[file];
        Place { column: columns.title_of(part), ..Place::line(file, line) }
    }

    /// The number of a row's file, and its line there.
    fn line(&self, row: usize) -> (usize, usize) {
        let run = &self.runs[self.runs.partition_point(|run| run.row <= row) - 1];
        (run.file, run.line + (row - run.row) * run.step)
    }
}
