//! Which rows of a table belong to which group.

use std::collections::HashMap;

use estep_numeric::parallel::{map, serially};

use crate::cells::{canonical, symbol_key};

/// A group with at most 1 / `SMALL_GROUP` of all rows is worked on by a single thread. There are then
/// enough groups to keep the other threads busy.
const SMALL_GROUP: usize = 256;

/// The rows that have each value of a column. Groups count from 0 as they first occur.
#[derive(Clone, Debug, Default)]
pub struct Split {
    names: Vec<String>,
    rows: Vec<Vec<usize>>,
    /// The group of each row.
    groups: Vec<usize>,
    /// The group of each spelling that has been met, and of each [`symbol_key`].
    numbers: HashMap<String, usize>,
}

impl Split {
    /// Adds a row that has this value.
    pub fn push(&mut self, cell: &str) {
        let previous = self.groups.last().filter(|&&group| self.names[group] == cell);
        let group = previous.or_else(|| self.numbers.get(cell)).copied().unwrap_or_else(|| {
            let group = *self.numbers.entry(symbol_key(cell)).or_insert(self.names.len());
            self.numbers.insert(cell.to_owned(), group);
            group
        });
        if group == self.names.len() {
            self.names.push(canonical(cell));
            self.rows.push(Vec::new());
        }
        self.rows[group].push(self.groups.len());
        self.groups.push(group);
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        for group in self.groups.drain(rows.min(self.groups.len())..) {
            self.rows[group].pop();
        }
        self.rows.retain(|rows| !rows.is_empty());
        self.names.truncate(self.rows.len());
        self.numbers.retain(|_, group| *group < self.rows.len());
    }

    /// The name of each group.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The group of each row.
    pub fn groups(&self) -> &[usize] {
        &self.groups
    }

    /// The rows of a group, in order.
    pub fn rows(&self, group: usize) -> &[usize] {
        &self.rows[group]
    }

    /// The rows that have a value, which may be none.
    pub(super) fn rows_named(&self, name: &str) -> &[usize] {
        self.numbers.get(&symbol_key(name)).map_or(&[], |&group| self.rows(group))
    }

    /// `work(group)` for each group, in parallel.
    pub fn map<T: Send>(&self, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        // Results are moved many times as they are gathered, so they travel in boxes.
        let results = map(self.names.len(), |group| {
            let is_small = self.rows[group].len() * SMALL_GROUP <= self.groups.len();
            Box::new(if is_small { serially(|| work(group)) } else { work(group) })
        });
        results.into_iter().map(|result| *result).collect()
    }
}

impl<T: AsRef<str>> FromIterator<T> for Split {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        let mut split = Self::default();
        cells.into_iter().for_each(|cell| split.push(cell.as_ref()));
        split
    }
}
