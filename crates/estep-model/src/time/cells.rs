//! The cells of a column of times, as they are gathered.

use super::iso::{IsoCells, digits};
use super::parse::may_be_date;
use super::{Hints, Times};
use crate::Result;
use crate::cells::Texts;

/// The text of each cell. Leading ones that are ISO dates or whole numbers are kept as numbers,
/// which is quicker.
#[derive(Clone, Debug, Default)]
pub struct TimeCells {
    leading: Option<Leading>,
    rest: Texts,
}

/// Cells whose text [`Times::text`] gives exactly.
#[derive(Clone, Debug)]
enum Leading {
    Dates(IsoCells),
    Whole(Times),
}

impl Leading {
    /// Takes in a cell, unless it is of another kind.
    #[inline]
    fn push(&mut self, cell: &str) -> bool {
        match self {
            Self::Dates(dates) => dates.push(cell),
            Self::Whole(_) if cell.len() > 1 && cell.starts_with('0') => false,
            Self::Whole(times) => digits(cell.as_bytes()).map(|x| times.ticks.push(x)).is_some(),
        }
    }

    fn times(&mut self) -> &mut Times {
        let (Self::Dates(IsoCells { times, .. }) | Self::Whole(times)) = self;
        times
    }
}

impl TimeCells {
    /// Adds a cell at the end.
    #[inline]
    pub fn push(&mut self, cell: &str) {
        if !(self.rest.is_empty()
            && self.leading.as_mut().is_some_and(|leading| leading.push(cell)))
        {
            self.push_unlike(cell);
        }
    }

    fn push_unlike(&mut self, cell: &str) {
        if self.leading.is_none() && self.rest.is_empty() {
            let whole = || {
                (!may_be_date(cell)).then(|| Leading::Whole(Times::of_whole_numbers(Vec::new())))
            };
            if let Some(mut leading) = IsoCells::like(cell).map(Leading::Dates).or_else(whole)
                && leading.push(cell)
            {
                self.leading = Some(leading);
                return;
            }
        }
        self.rest.push(cell);
    }

    /// Keeps the first `count` cells.
    pub fn truncate(&mut self, count: usize) {
        let leading = self.leading.as_mut().map(Leading::times).map_or(0, |times| {
            times.ticks.truncate(count);
            times.rows()
        });
        self.rest.truncate(count - leading);
    }

    /// What [`Times::parse`] makes of them, and their text unless [`Times::text`] gives that exactly.
    pub fn parse(self, hints: Hints<'_>) -> (Result<Option<Times>>, Option<Texts>) {
        let Some(Leading::Dates(IsoCells { times, .. }) | Leading::Whole(times)) = self.leading
        else {
            return (Times::parse(&self.rest, hints), Some(self.rest));
        };
        let may_have_format =
            hints.format.is_some() || hints.usual_format.is_some() && !times.are_dates();
        if self.rest.is_empty() && !may_have_format {
            return (Ok(Some(times)), None);
        }
        let leading = (0..times.rows()).map(|row| times.text(times.get(row)?));
        let mut texts: Texts = leading.map(Option::unwrap_or_default).collect();
        self.rest.iter().for_each(|cell| texts.push(cell));
        (Times::parse(&texts, hints), Some(texts))
    }
}
