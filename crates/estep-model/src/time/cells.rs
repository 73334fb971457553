//! The cells of a column of times, as they are gathered.

use super::digits::{DateCells, digits};
use super::parse::{may_be_date, sample};
use super::{Hints, Times};
use crate::Result;
use crate::cells::Texts;

/// The cells of a column of times. For speed, the cells are stored as numbers for as long as they
/// are all whole numbers, or all unambiguous dates in one numeric format. From the first other cell
/// on, they are stored as text.
#[derive(Clone, Debug, Default)]
pub struct TimeCells {
    leading: Option<Numbers>,
    rest: Texts,
}

/// Cells whose text [`Times::text`] gives exactly.
#[derive(Clone, Debug)]
enum Numbers {
    Dates(Box<DateCells>),
    Whole(Times),
}

impl Numbers {
    fn of(texts: &Texts) -> Option<Self> {
        let first = texts.get(0);
        let mut numbers = if digits(first.as_bytes()).is_some() && !may_be_date(first) {
            Self::Whole(Times::of_whole_numbers(Vec::new()))
        } else {
            let some: Vec<&str> = sample(texts.len()).map(|row| texts.get(row)).collect();
            Self::Dates(Box::new(DateCells::like(&some)?))
        };
        texts.iter().all(|cell| numbers.push(cell)).then_some(numbers)
    }

    /// Takes in a cell, unless it is of another kind.
    #[inline(always)]
    fn push(&mut self, cell: &str) -> bool {
        match self {
            Self::Dates(dates) => dates.push(cell),
            Self::Whole(_) if cell.len() > 1 && cell.starts_with('0') => false,
            Self::Whole(times) => digits(cell.as_bytes()).map(|x| times.ticks.push(x)).is_some(),
        }
    }

    fn times(&mut self) -> &mut Times {
        match self {
            Self::Dates(dates) => &mut dates.times,
            Self::Whole(times) => times,
        }
    }
}

impl TimeCells {
    /// Adds a cell at the end.
    #[inline]
    pub fn push(&mut self, cell: &str) {
        if !(self.rest.is_empty()
            && self.leading.as_mut().is_some_and(|leading| leading.push(cell)))
        {
            self.push_text(cell);
        }
    }

    fn push_text(&mut self, cell: &str) {
        self.rest.push(cell);
        // It may take many cells to tell the day from the month, or to show leading zeros. Retrying
        // the numeric form each time that the count doubles keeps the total work linear.
        let leading = self.leading.as_mut().map_or(0, |leading| leading.times().rows());
        if (leading + self.rest.len()).is_power_of_two() {
            let texts = std::mem::take(self).into_texts();
            self.leading = Numbers::of(&texts);
            if self.leading.is_none() {
                self.rest = texts;
            }
        }
    }

    fn into_texts(mut self) -> Texts {
        let Some(times) = self.leading.as_mut().map(Numbers::times) else { return self.rest };
        let leading = (0..times.rows()).map(|row| times.text(times.get(row)?));
        let mut texts: Texts = leading.map(Option::unwrap_or_default).collect();
        self.rest.iter().for_each(|cell| texts.push(cell));
        texts
    }

    /// Keeps the first `count` cells.
    pub fn truncate(&mut self, count: usize) {
        let leading = self.leading.as_mut().map(Numbers::times).map_or(0, |times| {
            times.ticks.truncate(count);
            times.rows()
        });
        self.rest.truncate(count - leading);
    }

    /// The result of [`Times::parse`], and the original text if [`Times::text`] cannot reproduce
    /// it.
    pub fn parse(self, hints: Hints<'_>) -> (Result<Option<Times>>, Option<Texts>) {
        let (hint, has_all) = (hints.format.or(hints.usual_format), self.rest.is_empty());
        match self.leading {
            Some(Numbers::Whole(times)) if has_all && hint.is_none() => (Ok(Some(times)), None),
            Some(Numbers::Dates(dates))
                if has_all && hint.is_none_or(|hint| hint == dates.format) =>
            {
                (Ok(Some(dates.times)), None)
            }
            _ => {
                let texts = self.into_texts();
                (Times::parse(&texts, hints), Some(texts))
            }
        }
    }
}
