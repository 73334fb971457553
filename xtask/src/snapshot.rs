//! The pinned numbers of a question, as the text of an insta snapshot.
//!
//! Comparing rounded text would fail whenever a number sat on a rounding boundary, since CPUs
//! differ in their last bits. So a number within its tolerance keeps the stored digits.

use std::collections::BTreeMap;
use std::fs;

use crate::report::Comparison;
use crate::results::Results;

/// The stored lines of a question, by key.
pub(crate) struct Snapshot(BTreeMap<String, String>);

impl Snapshot {
    /// With no file, the snapshot is empty and every number is new.
    pub(crate) fn read(id: &str) -> Self {
        let path = crate::workspace().join(format!("xtask/snapshots/{id}.snap"));
        let text = fs::read_to_string(path).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once(" = "));
        Self(lines.map(|(key, digits)| (key.to_owned(), digits.to_owned())).collect())
    }

    /// Each pinned key with the digits that the snapshot should have for it.
    fn lines<'a>(&self, results: &'a Results) -> Vec<(&'a str, String)> {
        let line = |entry: &'a crate::results::Entry| {
            let (value, tolerance) = (entry.value.as_f64().unwrap_or(f64::NAN), entry.tolerance?);
            let stored = self.0.get(&entry.key).filter(|digits| {
                digits.parse().is_ok_and(|stored: f64| (stored - value).abs() <= tolerance)
            });
            let decimals = if tolerance > 0.0 { (-tolerance.log10() - 1e-9).ceil() } else { 0.0 };
            let rounded = || format!("{value:.*}", decimals.max(0.0) as usize);
            Some((entry.key.as_str(), stored.cloned().unwrap_or_else(rounded)))
        };
        results.entries.iter().filter_map(line).collect()
    }

    pub(crate) fn text(&self, results: &Results) -> String {
        self.lines(results).iter().map(|(key, digits)| format!("{key} = {digits}\n")).collect()
    }

    pub(crate) fn compare(mut self, results: &Results, comparison: &mut Comparison) {
        for (key, now) in self.lines(results) {
            comparison.numbers += 1;
            match self.0.remove(key) {
                Some(stored) if stored == now => {}
                Some(stored) => comparison.moved.push(format!("{key} was {stored}, and is {now}")),
                None => comparison.moved.push(format!("{key} is new, at {now}")),
            }
        }
        comparison.numbers += self.0.len();
        comparison
            .moved
            .extend(self.0.iter().map(|(key, was)| format!("{key} was {was}, and is gone")));
    }
}
