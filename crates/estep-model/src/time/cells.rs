//! The cells of a column of times, as they are gathered.

use super::iso::IsoCells;
use super::{Hints, Times};
use crate::Result;
use crate::cells::Texts;

/// The text of each cell. Leading ones that are ISO dates are kept as numbers, which is quicker.
#[derive(Clone, Debug, Default)]
pub struct TimeCells {
    leading: Option<IsoCells>,
    rest: Texts,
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
            self.leading = IsoCells::like(cell);
            if self.leading.as_mut().is_some_and(|leading| leading.push(cell)) {
                return;
            }
        }
        self.rest.push(cell);
    }

    /// Keeps the first `count` cells.
    pub fn truncate(&mut self, count: usize) {
        let leading = self.leading.as_mut().map_or(0, |leading| {
            leading.times.ticks.truncate(count);
            leading.times.rows()
        });
        self.rest.truncate(count - leading);
    }

    /// What [`Times::parse`] makes of them, and their text unless [`Times::text`] gives that exactly.
    pub fn parse(self, hints: Hints<'_>) -> (Result<Option<Times>>, Option<Texts>) {
        let texts = match self.leading {
            Some(leading) if self.rest.is_empty() && hints.format.is_none() => {
                return (Ok(Some(leading.times)), None);
            }
            Some(IsoCells { times, .. }) => {
                let leading = (0..times.rows()).map(|row| times.text(times.get(row)?));
                let mut texts: Texts = leading.map(Option::unwrap_or_default).collect();
                self.rest.iter().for_each(|cell| texts.push(cell));
                texts
            }
            None => self.rest,
        };
        (Times::parse(&texts, hints), Some(texts))
    }
}
