//! The CSV of one group, which waits to be joined to that of the others.
//!
//! Groups may differ in their columns, as their models do in their symbols or their components.

use std::collections::{HashMap, HashSet};

use super::Csv;

pub(crate) struct Held {
    header: Vec<String>,
    /// The place in the header of each column of the joined table, unless the two are the same.
    places: Option<Vec<Option<usize>>>,
    text: String,
    /// Where the next line starts.
    next: usize,
}

/// The parts of some CSV between those `separator`s that are not in quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    })
}

impl Held {
    /// `text` starts with the line of the `header`.
    pub(super) fn new(header: Vec<String>, text: String) -> Self {
        let next = split(&text, '\n').next().map_or(0, str::len) + 1;
        Self { header, places: None, text, next }
    }

    pub(crate) fn header(&self) -> &[String] {
        &self.header
    }

    /// From now on its lines have these columns.
    pub(crate) fn widen(&mut self, joined: &[String]) {
        self.places = (self.header != joined).then(|| places(&self.header, joined));
    }

    pub(crate) fn is_done(&self) -> bool {
        self.next >= self.text.len()
    }

    /// Moves its next line to the end of the open row of `csv`.
    pub(crate) fn move_line(&mut self, csv: &mut Csv) {
        let line = split(&self.text[self.next..], '\n').next().unwrap_or_default();
        self.next += line.len() + 1;
        let Some(places) = &self.places else { return csv.escaped(line) };
        let cells = Vec::from_iter(split(line, ','));
        places.iter().for_each(|place| csv.escaped(place.map_or("", |place| cells[place])));
    }
}

/// Each name of any of the `headers` once. A new name follows the one before it in its header.
pub(crate) fn union<'a>(headers: impl Iterator<Item = &'a [String]>) -> Vec<String> {
    let (mut joined, mut seen) = (Vec::<String>::new(), HashSet::new());
    for header in headers.filter(|&header| seen.insert(header)) {
        // The new names that go in front of each known one, and after the last.
        let (mut added, mut slot) = (vec![Vec::new(); joined.len() + 1], 0);
        for (name, place) in header.iter().zip(places(&joined, header)) {
            match place {
                Some(place) => slot = place + 1,
                None => added[slot].push(name.clone()),
            }
        }
        let known = joined.into_iter().map(Some).chain([None]);
        let each = added.into_iter().zip(known);
        joined = each.flat_map(|(added, known)| added.into_iter().chain(known)).collect();
    }
    joined
}

/// The place in `header` of each of the `wanted` names.
pub(crate) fn places(header: &[String], wanted: &[String]) -> Vec<Option<usize>> {
    let known: HashMap<&String, usize> = header.iter().zip(0..).collect();
    wanted.iter().map(|name| known.get(name).copied()).collect()
}
