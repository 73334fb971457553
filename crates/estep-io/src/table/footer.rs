//! What a spreadsheet has below its data: rows of bare separators, sums and notes.

use super::{Cells, Rows, origin::Origins};
use crate::error::{Error, Result};

/// The most rows that are searched for the sums, from the end.
const MAX_ROWS: usize = 8;

/// A cell that equals its column's mean marks a summary row only if the column's range is at least
/// this many times the rounding error, since it could otherwise match by chance.
const MEAN_ODDS: f64 = 20.0;

/// Notes the rows of one file that may belong to a footer. They are numbered as in the table.
#[derive(Default)]
pub(super) struct Footer {
    first: usize,
    next: usize,
    /// The rows with nothing but separators, or a note.
    bare: Vec<usize>,
    /// Whether the data rows start with phrases. A phrase alone on a line is then a row with
    /// missing values, and not a note.
    has_phrases: bool,
    /// The rows that start with a word such as `Total`.
    labelled: Vec<usize>,
    /// The first such row that did not parse, and its error, which is dropped if the row is left
    /// out.
    fault: Option<(usize, Error)>,
}

impl Footer {
    pub(super) fn new(first: usize) -> Self {
        Self { first, next: first, ..Self::default() }
    }

    /// Moves to the next row, if there is one.
    #[inline]
    pub(super) fn advance(&mut self, rows: &mut Rows) -> Result<bool> {
        match rows.advance() {
            Ok(false) => return Ok(false),
            Ok(true) => {}
            Err(error) if rows.salvage_summary(&error) => {
                self.fault.get_or_insert((self.next, error));
            }
            Err(error) => return Err(self.fault.take().map_or(error, |(_, earlier)| earlier)),
        }
        if self.next == self.first {
            self.has_phrases = rows.starts_with_phrase();
        }
        if rows.bare || rows.has_one_cell() && !self.has_phrases && rows.starts_with_phrase() {
            self.bare.push(self.next);
        } else if rows.is_labelled_summary() {
            self.labelled.push(self.next);
        }
        self.next += 1;
        Ok(true)
    }

    /// Where the data end. Warns of what is left out, and of a total that is not.
    /// `values` are the features of all rows so far, `width` to a row.
    pub(super) fn finish(
        self,
        (values, width, cells): (&[f64], usize, Cells),
        origins: &Origins,
        warnings: &mut Vec<String>,
    ) -> Result<usize> {
        let filled = self.without_bare(self.next);
        let sums = if cells.has_numbers() { self.sums(values, width, filled) } else { None };
        let end = sums.map_or(filled, |row| self.without_bare(row));
        if let Some((_, error)) = self.fault.filter(|&(row, _)| row < end) {
            return Err(error);
        }
        let remarks = [
            (
                self.labelled.first().copied().filter(|&row| row < end),
                "this is labelled like a summary, but is read as a row; if it is one, start it with #",
            ),
            (sums, "this row sums up those above it, so the rows from here on are left out"),
            (
                Some(end).filter(|&end| sums.is_none() && end < self.next),
                "the rows from here on have no values and are skipped; write NA if those are missing",
            ),
        ];
        for (row, remark) in remarks {
            let place = row.map(|row| origins.place(row, None));
            warnings.extend(place.map(|place| format!("{place}: {remark}")));
        }
        Ok(end)
    }

    fn without_bare(&self, end: usize) -> usize {
        let bare = self.bare.iter().rev().skip_while(|&&row| row >= end);
        end - bare.zip(1..).take_while(|&(&row, back)| row + back == end).count()
    }

    /// The row of sums, below which there may be only labelled summaries and notes.
    fn sums(&self, values: &[f64], width: usize, end: usize) -> Option<usize> {
        let values = |from: usize, to: usize| &values[from * width..to * width];
        let is_labelled = |row: usize| self.labelled.binary_search(&row).is_ok();
        let has_values = |&row: &usize| values(row, row + 1).iter().any(|x| !x.is_nan());
        let last = (self.first..end).rev().take(MAX_ROWS).filter(has_values);
        let mut candidates: Vec<_> = last.collect();
        let labelled = candidates.iter().take_while(|&&row| is_labelled(row)).count();
        // If earlier rows have such a label too, it is a category and no sign of a summary.
        let is_rare = self.labelled.len() <= labelled;
        candidates.truncate(labelled + 1);
        candidates.into_iter().rfind(|&row| {
            sums_up(values(self.first, row), values(row, row + 1), is_rare && is_labelled(row))
        })
    }
}

/// Whether `row` is a summary of the rows `above` it. If it is `labelled` as one, it is enough that
/// one cell equals its column's sum or mean. If not, most cells must equal their columns' sums,
/// more closely than chance would explain.
fn sums_up(above: &[f64], row: &[f64], labelled: bool) -> bool {
    let mut columns = vec![Column::default(); row.len()];
    for values in above.chunks_exact(row.len()) {
        columns.iter_mut().zip(values).for_each(|(column, &x)| column.add(x));
    }
    let (mut compared, mut agreeing, mut odds) = (0, 0, 1.0);
    for (j, (column, &x)) in columns.iter().zip(row).enumerate() {
        if x.is_nan() || column.terms < 2 {
            continue;
        }
        // A spreadsheet sums exact values but saves rounded ones, so the sum may be off by about √n
        // rounding steps.
        let first = above[j..].iter().step_by(row.len()).take(20);
        let step = first.map(|&x| last_place(x)).fold(1.0, f64::min);
        let rounding = (last_place(x) / 2.0 + step * column.count.sqrt()).min(column.size / 50.0);
        let error = (x - column.sum).abs();
        let slack = (last_place(x) + step / column.count.sqrt()) / 2.0;
        let is_mean = (x - column.sum / column.count).abs() <= slack
            && MEAN_ODDS * slack <= column.greatest - column.least;
        if labelled && (error <= rounding || is_mean) {
            return true;
        }
        compared += 1;
        if error <= rounding {
            agreeing += 1;
            if x.abs() > 4.0 * column.largest {
                odds = f64::INFINITY;
            } else if error <= 1e-12 * column.size && column.terms > 2 {
                // An ordinary value has one chance in this many to match in every digit.
                odds *= (x.abs() / last_place(x)).max(1.0);
            }
        }
    }
    2 * agreeing > compared && odds > 1e5
}

#[derive(Clone, Default)]
struct Column {
    count: f64,
    /// The values that are not zero.
    terms: usize,
    sum: f64,
    /// Σ |x|, and the largest |x|.
    size: f64,
    largest: f64,
    least: f64,
    greatest: f64,
}

impl Column {
    #[inline]
    fn add(&mut self, x: f64) {
        if !x.is_nan() {
            (self.least, self.greatest) = match self.count > 0.0 {
                true => (self.least.min(x), self.greatest.max(x)),
                false => (x, x),
            };
            self.count += 1.0;
            self.terms += usize::from(x != 0.0);
            self.sum += x;
            self.size += x.abs();
            self.largest = self.largest.max(x.abs());
        }
    }
}

/// The unit of a number's last decimal: 0.01 for 2.25, and 1 for 300.
fn last_place(x: f64) -> f64 {
    let decimals = x.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
    0.1f64.powi(decimals as i32)
}
