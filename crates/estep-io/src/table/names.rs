//! Columns by name and by position.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::{alphabet::key, lines::decoded};
use crate::error::{listed, quoted};

fn folded(name: &str) -> String {
    key(name.trim()).to_lowercase()
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a == b || folded(a) == folded(b)
}

/// The columns, from 0, that a position such as `3` or a range such as `2-9` stands for.
pub(super) fn positions(text: &str, width: usize) -> Option<RangeInclusive<usize>> {
    let position = |text: &str| text.parse::<usize>().ok()?.checked_sub(1).filter(|&j| j < width);
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(position(first)?..=position(last)?).filter(|range| !range.is_empty())
}

/// Looks columns up by name, exactly or else in any letter case, and then by position.
pub(super) struct Finder {
    pub(super) titles: Vec<String>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Finder {
    pub(super) fn new(header: Option<&[String]>, width: usize) -> Self {
        let name = |j: usize| header.map(|names| &names[j]).filter(|name| !name.is_empty());
        let title = |j: usize| name(j).cloned().unwrap_or_else(|| (j + 1).to_string());
        let titles: Vec<_> = (0..width).map(title).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for j in (0..width).filter(|&j| name(j).is_some()) {
            by_name.entry(folded(&titles[j])).or_default().push(j);
        }
        // The position that stands for a missing name gives way to a real name.
        for j in (0..width).filter(|&j| name(j).is_none()) {
            by_name.entry(titles[j].clone()).or_insert(vec![j]);
        }
        Self { titles, by_name }
    }

    pub(super) fn named(&self, name: &str) -> Result<Option<usize>, String> {
        let Some(alike) = self.by_name.get(&folded(name)) else { return Ok(None) };
        let exact: Vec<_> = alike.iter().copied().filter(|&j| self.titles[j] == name).collect();
        match (&exact[..], &alike[..]) {
            ([j], _) | (_, [j]) => Ok(Some(*j)),
            _ => Err(format!("several columns are named {}; pick by position", quoted(name))),
        }
    }

    fn absent(&self, name: &str) -> String {
        let undecoded = self.titles.iter().find_map(|title| decoded(title).err());
        let cause = undecoded.map_or(String::new(), |reason| format!("; {reason}"));
        format!("there is no column {}, only {}{cause}", quoted(name), listed(&self.titles))
    }

    pub(super) fn one(&self, name: &str) -> Result<usize, String> {
        let position = positions(name, self.titles.len()).filter(|_| !name.contains('-'));
        self.named(name)?.or(position.map(|range| *range.start())).ok_or_else(|| self.absent(name))
    }

    pub(super) fn list(&self, names: &[String]) -> Result<Vec<usize>, String> {
        // Under the header `0,1,2`, the list `2,3` is two positions, not a name and a position.
        let span = |name: &String| positions(name, self.titles.len());
        let is_named = |name: &String| self.by_name.contains_key(&folded(name));
        let by_position =
            names.iter().all(|name| span(name).is_some()) && !names.iter().all(is_named);
        let mut columns = Vec::new();
        for name in names {
            match span(name).filter(|_| by_position || !is_named(name)) {
                Some(span) => columns.extend(span),
                None => columns.push(self.one(name)?),
            }
        }
        Ok(columns)
    }

    /// The columns that have a model's names. Any `chosen` under other names stand in for them.
    pub(super) fn matched(
        &self,
        names: &[String],
        chosen: &[usize],
        option: &str,
    ) -> Result<Vec<usize>, String> {
        let find = |name: &String| {
            self.named(name)?.ok_or_else(|| {
                format!(
                    "{}; to use others in its place, list them with {option}",
                    self.absent(name)
                )
            })
        };
        let found: Result<Vec<_>, _> = names.iter().map(find).collect();
        let set = |columns: &[usize]| columns.iter().copied().collect::<HashSet<_>>();
        match found {
            Ok(found) if set(&found) == set(chosen) => Ok(found),
            found if chosen.is_empty() => found,
            _ => Ok(chosen.to_vec()),
        }
    }
}
