//! The numbers of one file.

use estep_model::cells::{Mark, Missing, Notation, Number, is_missing};

use super::{lines::decoded, record::Record};
use crate::error::{quoted, suggestion};

/// Parses the cells of numbers. Each column must keep to one notation.
pub(super) struct Numbers {
    pub(super) missing: Missing,
    notations: Vec<Notation>,
    /// Whether the file may have decimal commas, so that a point may mark thousands.
    has_decimal_commas: bool,
    /// Whether a cell such as `-12.5` needs no second look.
    is_plain: bool,
    /// The row that is being read.
    pub(super) row: usize,
}

/// A cell whose value must be replaced by its [`Notation::thousands`]: its row and its column.
pub(super) type Correction = (usize, usize);

impl Numbers {
    pub(super) fn new(
        width: usize,
        mark: Option<Mark>,
        has_decimal_commas: bool,
        missing: Missing,
    ) -> Self {
        let is_plain = !has_decimal_commas && missing.is_empty();
        Self {
            missing,
            notations: vec![Notation::new(mark); width],
            has_decimal_commas,
            is_plain,
            row: 0,
        }
    }

    /// A finite number, or NaN for a missing one.
    #[inline]
    pub(super) fn read(
        &mut self,
        record: &Record,
        text: &str,
        column: usize,
    ) -> Result<f64, String> {
        match record.value(column) {
            Some(value)
                if self.is_plain && self.notations[column].take_plain(record.has_point(column)) =>
            {
                Ok(value)
            }
            _ => self.parse(&record.cell(text, column), column),
        }
    }

    #[inline(never)]
    fn parse(&mut self, cell: &str, column: usize) -> Result<f64, String> {
        let notation = &mut self.notations[column];
        if let Ok(value) = cell.parse::<f64>()
            && value.is_finite()
            && !self.has_decimal_commas
            && !self.missing.numbers().contains(&value)
            && notation.take_plain(cell.contains('.'))
        {
            return Ok(value);
        }
        if is_missing(cell) || self.missing.contains(cell) {
            return Ok(f64::NAN);
        }
        let fault = match Number::parse(cell) {
            Some(number) if number.value.is_finite() => {
                return notation.read(self.row, cell, number);
            }
            Some(_) => "is not finite",
            None => "is not a number",
        };
        Err(format!("{} {fault}{}", quoted(cell), suggestion(decoded(cell)?)))
    }

    /// Decides the ambiguous cells, such as `1,234`, that have been read so far. A column with no
    /// evidence of its own takes the decimal mark of the other columns. An error has the row and
    /// the column.
    pub(super) fn settle(&mut self) -> Result<Vec<Correction>, (Correction, String)> {
        let any_has = |mark| self.notations.iter().any(|notation| notation.may_have(mark));
        let (has_points, has_commas) = (any_has(Mark::Point), any_has(Mark::Comma));
        let is_usual = |mark| match mark {
            Mark::Point => !(self.has_decimal_commas && has_commas),
            Mark::Comma => self.has_decimal_commas && !has_points,
        };
        let mut corrections = Vec::new();
        for (column, notation) in self.notations.iter_mut().enumerate() {
            let rows = notation.settle(is_usual).map_err(|(row, reason)| {
                (
                    (row, column),
                    reason + "; name the decimal mark with --decimal point or --decimal comma",
                )
            })?;
            corrections.extend(rows.into_iter().map(|row| (row, column)));
        }
        Ok(corrections)
    }
}
