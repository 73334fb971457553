//! The way that one column writes its numbers, on which all its cells must agree.

use super::number::{Mark, Number};
use crate::text::quoted;

/// Reads the numbers of a column in one pass. A cell such as `1,234` is first taken to have a
/// decimal mark, and [`Self::settle`] corrects that once the rest of the column is known.
#[derive(Clone, Debug, Default)]
pub struct Notation {
    /// Whether the column has decimal commas or percent signs, so that [`Self::take_plain`] cannot
    /// be used.
    needs_full_parse: bool,
    /// Whether some cell has no mark at all, and whether one has shown the point to be decimal.
    has_whole: bool,
    has_point: bool,
    has_comma: bool,
    /// Whether some number other than 0 has no unit.
    has_bare: bool,
    unit: Option<char>,
    /// The rows that can be read in two ways, each with its mark, and the text of the first.
    ambiguous: Vec<(usize, Mark)>,
    example: String,
    /// Whether one of the ambiguous cells ends in 0, as `41,500` does.
    has_trailing_zero: bool,
}

impl Notation {
    /// The notation of a column with this decimal mark. With `None`, the mark is inferred from the
    /// cells.
    pub fn new(mark: Option<Mark>) -> Self {
        let has_comma = mark == Some(Mark::Comma);
        Self {
            needs_full_parse: has_comma,
            has_comma,
            has_point: mark == Some(Mark::Point),
            ..Self::default()
        }
    }

    /// Notes a cell such as `-12.5` that the caller has parsed, and whose point it takes to be
    /// decimal. If this is false, the cell must go to [`Self::read`] instead.
    #[inline]
    pub fn take_plain(&mut self, has_point: bool) -> bool {
        if self.needs_full_parse {
            return false;
        }
        self.has_point |= has_point;
        self.has_whole |= !has_point;
        self.has_bare = true;
        true
    }

    /// Whether any cell so far has this mark where a decimal one could be.
    pub fn may_have(&self, mark: Mark) -> bool {
        self.mark() == Some(mark) || self.mark().is_none() && self.is_in_doubt(mark)
    }

    fn is_in_doubt(&self, mark: Mark) -> bool {
        self.ambiguous.iter().any(|&(_, found)| found == mark)
    }

    fn mark(&self) -> Option<Mark> {
        self.has_point.then_some(Mark::Point).or(self.has_comma.then_some(Mark::Comma))
    }

    /// The value of the `number` that is written `cell` in this row, or why the column cannot have it.
    pub fn read(&mut self, row: usize, cell: &str, number: Number) -> Result<f64, String> {
        let refuse = |reason: String| Err(format!("{} {reason}", quoted(cell)));
        match (number.unit, self.unit) {
            (Some(unit), Some(earlier)) if unit != earlier => {
                return refuse(format!("is in {unit}, but earlier cells are in {earlier}"));
            }
            (Some(unit), _) => self.unit = Some(unit),
            (None, _) => self.has_bare |= number.value != 0.0,
        }
        if self.unit == Some('%') && self.has_bare {
            return refuse(
                "makes a column of numbers with and without %; write them all alike".into(),
            );
        }
        let mut value = number.value;
        match (number.mark, self.mark()) {
            (None, _) => self.has_whole = true,
            (Some(mark), Some(decimal)) if mark == decimal => {}
            (Some(_), Some(_)) if number.is_ambiguous => value = Self::thousands(value),
            (Some(_), Some(_)) => {
                return refuse("makes both points and commas decimal marks in this column".into());
            }
            (Some(mark), None) if number.is_ambiguous => {
                if self.ambiguous.is_empty() {
                    cell.clone_into(&mut self.example);
                }
                // A column may be read twice, as an input and as a covariate.
                if self.ambiguous.last() != Some(&(row, mark)) {
                    self.ambiguous.push((row, mark));
                }
                self.has_trailing_zero |= Self::thousands(value) % 10.0 == 0.0;
            }
            (Some(mark), None) => {
                (self.has_point, self.has_comma) = (mark == Mark::Point, mark == Mark::Comma)
            }
        }
        self.needs_full_parse = self.has_comma || self.unit == Some('%');
        Ok(value)
    }

    /// The value of a cell such as `1,234` whose mark turns out to separate thousands.
    pub fn thousands(value: f64) -> f64 {
        (value * 1000.0).round()
    }

    /// Decides the ambiguous cells read so far. Returns the rows whose values must be replaced by
    /// their [`Self::thousands`]. If the column does not show which reading is right, the error has
    /// the first such row and the reason. `is_usual` says whether a mark may be taken as decimal
    /// without evidence from this column.
    pub fn settle(
        &mut self,
        is_usual: impl Fn(Mark) -> bool,
    ) -> Result<Vec<usize>, (usize, String)> {
        let Some(&(row, first)) = self.ambiguous.first() else { return Ok(Vec::new()) };
        let is_alike = !self.is_in_doubt(first.other());
        let decimal = match (self.mark(), self.unit) {
            (Some(mark), _) => mark,
            (_, Some('$' | '£' | '¥' | '₹')) => Mark::Point,
            (_, None | Some('%')) if is_alike && is_usual(first) => first,
            // A column with cells such as 950 drops trailing zeros, so it would not write 41.5 as
            // 41,500. The mark must separate thousands.
            _ if is_alike && self.has_whole && self.has_trailing_zero => first.other(),
            _ => {
                let mark = if first == Mark::Point { "point" } else { "comma" };
                let example = quoted(&self.example);
                let reason = format!(
                    "{example} has a {mark} that may mark thousands or decimals, and the rest of \
                     the column does not show which"
                );
                return Err((row, reason));
            }
        };
        let grouped = self.ambiguous.drain(..).filter(|&(_, mark)| mark != decimal);
        Ok(grouped.map(|(row, _)| row).collect())
    }
}
