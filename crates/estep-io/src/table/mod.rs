//! Data tables. Bytes become `lines`, and lines a `record` of cells. The `head` of a file shows its
//! `layout`, from which `columns` are chosen; `rows` parses them, and `build` makes the [`Table`].

mod alphabet;
mod build;
mod columns;
mod data;
mod decimal;
mod escape;
mod footer;
mod head;
mod header;
mod heading;
mod layout;
mod lines;
mod missing;
mod notes;
mod number;
mod numbered;
mod options;
mod origin;
mod plan;
mod record;
mod rows;

use std::{io::Read, path::Path};

pub use escape::escaped;
use estep_model::Part;
pub use options::{Cells, Options, Separator};
pub use rows::{Row, Rows};

use crate::{
    Schema,
    error::{Place, Result},
};

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 100_000;
/// The most different symbols in a column.
pub const MAX_SYMBOLS: usize = 100_000;

/// The rows of one or more files, with each sequence's rows together.
#[derive(Default)]
pub struct Table {
    schema: Schema,
    parts: Vec<Vec<usize>>,
    rows: usize,
    values: Vec<f64>,
    inputs: Vec<f64>,
    weights: Vec<f64>,
    labels: Vec<Option<usize>>,
    lengths: Vec<usize>,
    sequence_names: Vec<String>,
    /// Where each row of the files went. Empty if none moved.
    positions: Vec<usize>,
    origins: origin::Origins,
    kept_names: Vec<String>,
    has_time: bool,
    /// The kept cells end to end, in the order of the files.
    kept: String,
    kept_ends: Vec<usize>,
    warnings: Vec<String>,
}

impl Table {
    /// Reads files, each one sequence unless a group column splits it. `-` is standard input.
    pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self> {
        let mut builder = build::Builder::new(options);
        for path in paths {
            let (file, input) = crate::open(path.as_ref())?;
            builder.add(&file, input)?;
        }
        builder.finish()
    }

    /// Reads one stream, which messages call `file`.
    pub fn parse(file: &str, input: impl Read, options: &Options) -> Result<Self> {
        let mut builder = build::Builder::new(options);
        builder.add(file, input)?;
        builder.finish()
    }

    /// The number and names of the columns, and their symbols.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// For each of [`Options::parts`], the places of its columns among the features.
    pub fn parts(&self) -> &[Vec<usize>] {
        &self.parts
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The features, row after row: numbers or the codes of symbols, NaN where missing.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The number of rows in each sequence.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The name of each sequence: that of its group, or else of its file.
    pub fn sequence_names(&self) -> &[String] {
        &self.sequence_names
    }

    /// Remarks on lines that could be read in two ways, saying which was taken.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where the `index`-th row of the files is in this table. The two differ only where a file
    /// interleaves its groups.
    pub fn position(&self, index: usize) -> usize {
        self.positions.get(index).copied().unwrap_or(index)
    }

    /// The names of the kept columns.
    pub fn kept_names(&self) -> &[String] {
        &self.kept_names
    }

    /// The kept cells of the `index`-th row of the files.
    pub fn kept(&self, index: usize) -> impl Iterator<Item = &str> {
        let width = self.kept_names.len();
        (index * width..(index + 1) * width).map(|cell| {
            let start = cell.checked_sub(1).map_or(0, |before| self.kept_ends[before]);
            &self.kept[start..self.kept_ends[cell]]
        })
    }

    /// The label of each row of this table, if it has a column of [`Options::time`].
    pub fn times(&self) -> Option<Vec<&str>> {
        let mut labels = self.has_time.then(|| vec![""; self.rows])?;
        for index in 0..self.rows {
            labels[self.position(index)] = self.kept(index).next().unwrap_or_default();
        }
        Some(labels)
    }

    /// Where a row of this table, or one of its features, came from.
    pub fn place(&self, row: usize, feature: Option<usize>) -> Place {
        self.locate(row, feature.map(Part::Column))
    }

    fn locate(&self, row: usize, part: Option<Part>) -> Place {
        let index = self.positions.iter().position(|&position| position == row).unwrap_or(row);
        self.origins.place(index, part)
    }
}
