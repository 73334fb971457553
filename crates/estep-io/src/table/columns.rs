//! Which column plays which role.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use estep_model::Part;

use super::{
    Options,
    alphabet::{Alphabet, canonical},
    layout::Layout,
    lines::decoded,
};
use crate::error::{Place, Result, listed, quoted};

/// Positions, from 0, among the cells of a row.
#[derive(Default)]
pub(super) struct Columns {
    pub(super) features: Vec<usize>,
    /// For each of the options' parts, its places among the features.
    pub(super) parts: Vec<Vec<usize>>,
    pub(super) inputs: Vec<usize>,
    /// How many of the inputs, the last ones, are covariates.
    pub(super) covariates: usize,
    pub(super) keep: Vec<usize>,
    /// The first of those, if it labels the rows.
    pub(super) time: Option<usize>,
    pub(super) group: Option<usize>,
    pub(super) weights: Option<usize>,
    pub(super) labels: Option<usize>,
    /// For every column its name or, lacking one, its position from 1.
    pub(super) titles: Vec<String>,
    has_header: bool,
}

fn folded(name: &str) -> String {
    canonical(name.trim()).to_lowercase()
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

impl Columns {
    pub(super) fn choose(file: &str, layout: &Layout, options: &Options) -> Result<Self> {
        let columns =
            Self::resolve(layout, options).map_err(|reason| Place::file(file).error(reason))?;
        // These names go into a model file or a result.
        let saved =
            columns.features.iter().chain(&columns.inputs).filter(|_| options.schema.is_none());
        for &j in saved.chain(&columns.keep) {
            decoded(&columns.titles[j])
                .map_err(|reason| Place::line(file, layout.header_end.max(1)).error(reason))?;
        }
        Ok(columns)
    }

    /// Refuses a column of text among the features that have no symbols.
    pub(super) fn require_numbers(
        &self,
        file: &str,
        layout: &Layout,
        alphabets: &[Alphabet],
    ) -> Result<()> {
        let is_numeric = |&(place, _): &(usize, usize)| {
            alphabets.get(place).is_none_or(Alphabet::is_for_numbers)
        };
        let features = self.features.iter().copied().enumerate().filter(is_numeric);
        let (text, numeric): (Vec<usize>, Vec<usize>) =
            features.map(|(_, j)| j).partition(|&j| layout.text[j].is_some());
        let Some(&column) = text.first() else { return Ok(()) };
        let (line, cell) = layout.text[column].as_ref().expect("it is a column of text");
        let remedy = match numeric.is_empty() {
            _ if !alphabets.is_empty() || !self.parts.is_empty() => {
                "its family is for numbers".to_owned()
            }
            true => "symbols need a categorical model".to_owned(),
            false => format!("to leave it out, add --columns {}", self.as_argument(&numeric)),
        };
        let place = Place::line(file, *line).column(&self.titles[column]);
        Err(place.error(format!("this column holds text, such as {}; {remedy}", quoted(cell))))
    }

    fn resolve(layout: &Layout, options: &Options) -> std::result::Result<Self, String> {
        let finder = Finder::new(layout);
        let one = |name: &Option<String>| name.as_deref().map(|name| finder.one(name)).transpose();
        let parts = options.parts.iter().map(|part| finder.list(&part.1));
        let parts = parts.collect::<std::result::Result<Vec<_>, _>>()?;
        let remembered = options.schema.as_ref().and_then(|schema| schema.time.as_ref());
        let remembered = remembered.filter(|_| layout.header.is_some());
        let time = one(&options.time)?.or_else(|| finder.named(remembered?).ok()?);
        let others = finder.list(&options.keep)?.into_iter().filter(|&j| Some(j) != time);
        let mut columns = Self {
            features: match options.columns.is_empty() {
                true => parts.concat(),
                false => finder.list(&options.columns)?,
            },
            parts: Vec::new(),
            inputs: finder.list(&options.inputs)?,
            covariates: 0,
            keep: time.into_iter().chain(others).collect(),
            time,
            group: one(&options.group)?,
            weights: one(&options.weights)?,
            labels: one(&options.labels)?,
            titles: finder.titles.clone(),
            has_header: layout.header.is_some(),
        };
        let schema = options.schema.as_ref();
        let names =
            schema.and_then(|schema| schema.column_names.as_ref()).filter(|_| columns.has_header);
        let input_names =
            schema.and_then(|schema| Some(schema.by_role(schema.input_names.as_ref()?)));
        let mut covariates = finder.list(&options.covariates)?;
        if let Some([names, more]) = input_names.filter(|_| columns.has_header) {
            columns.inputs = finder.matched(names, &columns.inputs, "--inputs")?;
            covariates = finder.matched(more, &covariates, "--covariates")?;
        }
        let roles = [columns.group, columns.weights, columns.labels];
        // A column may be both an input and a covariate.
        let only_covariates = covariates.iter().filter(|j| !columns.inputs.contains(j));
        let taken: Vec<usize> =
            roles.iter().flatten().chain(&columns.inputs).chain(only_covariates).copied().collect();
        let free = (layout.index..layout.width).filter(|j| !taken.contains(j));
        let mut rest: Vec<usize> = free.clone().filter(|j| !columns.keep.contains(j)).collect();
        if schema.is_some_and(|schema| schema.columns == free.clone().count()) {
            rest = free.collect();
        }
        if columns.features.is_empty()
            && names.is_none_or(|names| *names == columns.titles_of(&rest))
        {
            columns.features = rest;
        } else if let Some(names) = names {
            columns.features = finder.matched(names, &columns.features, "--columns")?;
        }
        let mut seen = HashSet::new();
        if let Some(&j) = columns.features.iter().chain(&taken).find(|&&j| !seen.insert(j)) {
            return Err(format!("column {} is used twice", quoted(&columns.titles[j])));
        }
        columns.parts = columns.places(&parts)?;
        let (features, inputs) = (columns.features.len(), columns.inputs.len());
        columns.covariates = covariates.len();
        columns.inputs.extend(covariates);
        match schema {
            Some(schema) if schema.covariates != columns.covariates => Err(format!(
                "the model has {} covariates, and --covariates names {}",
                schema.covariates, columns.covariates
            )),
            Some(schema) if schema.input_columns != columns.inputs.len() => Err(format!(
                "the model has {} inputs, and --inputs names {inputs}",
                schema.input_columns - schema.covariates
            )),
            Some(schema) if schema.columns != features => Err(format!(
                "{} columns are expected, but there are {features} ({}); pick them with --columns",
                schema.columns,
                listed(&columns.titles_of(&columns.features))
            )),
            _ => Ok(columns),
        }
    }

    /// Where the columns of some parts are among the features, which they must share out.
    fn places(&self, parts: &[Vec<usize>]) -> std::result::Result<Vec<Vec<usize>>, String> {
        let mut left: HashMap<usize, usize> = self.features.iter().copied().zip(0..).collect();
        let fault = |j: usize, what: &str| format!("column {} {what}", quoted(&self.titles[j]));
        let mut place = |&j: &usize| {
            let is_feature = || self.features.contains(&j);
            let what = || {
                if is_feature() {
                    "has two families"
                } else {
                    "has a family, but is not among --columns"
                }
            };
            left.remove(&j).ok_or_else(|| fault(j, what()))
        };
        let places = parts.iter().map(|part| part.iter().map(&mut place).collect());
        let places = places.collect::<std::result::Result<_, _>>()?;
        match left.into_keys().min().filter(|_| !parts.is_empty()) {
            Some(j) => Err(fault(j, "has no family; give it one with --family")),
            None => Ok(places),
        }
    }

    pub(super) fn title_of(&self, part: Option<Part>) -> Option<String> {
        let column = match part? {
            Part::Column(j) => self.features[j],
            Part::Input(j) => self.inputs[j],
            Part::Weight => self.weights?,
            Part::Label => self.labels?,
            _ => return None,
        };
        Some(self.titles[column].clone())
    }

    pub(super) fn titles_of(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&j| self.titles[j].clone()).collect()
    }

    pub(super) fn names_of(&self, columns: &[usize]) -> Option<Vec<String>> {
        (self.has_header && !columns.is_empty()).then(|| self.titles_of(columns))
    }

    /// Some columns as one word for a shell: names if they are few and plain, else positions.
    fn as_argument(&self, columns: &[usize]) -> String {
        let names = self.titles_of(columns);
        let is_plain = |c: char| c.is_alphanumeric() || "_-. ".contains(c);
        if names.len() <= 20 && names.iter().all(|name| name.chars().all(is_plain)) {
            let list = names.join(",");
            return if list.contains(' ') { format!("\"{list}\"") } else { list };
        }
        let range = |run: &[usize]| match run {
            [only] => (only + 1).to_string(),
            _ => format!("{}-{}", run[0] + 1, run[run.len() - 1] + 1),
        };
        columns.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
    }
}

/// Looks columns up by name, exactly or else in any letter case, and then by position.
struct Finder {
    titles: Vec<String>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Finder {
    fn new(layout: &Layout) -> Self {
        let name = |j: usize| {
            layout.header.as_ref().map(|names| &names[j]).filter(|name| !name.is_empty())
        };
        let title = |j: usize| name(j).cloned().unwrap_or_else(|| (j + 1).to_string());
        let titles: Vec<_> = (0..layout.width).map(title).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for j in (0..layout.width).filter(|&j| name(j).is_some()) {
            by_name.entry(folded(&titles[j])).or_default().push(j);
        }
        // The position that stands for a missing name gives way to a real name.
        for j in (0..layout.width).filter(|&j| name(j).is_none()) {
            by_name.entry(titles[j].clone()).or_insert(vec![j]);
        }
        Self { titles, by_name }
    }

    fn named(&self, name: &str) -> std::result::Result<Option<usize>, String> {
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

    fn one(&self, name: &str) -> std::result::Result<usize, String> {
        let position = positions(name, self.titles.len()).filter(|_| !name.contains('-'));
        self.named(name)?.or(position.map(|range| *range.start())).ok_or_else(|| self.absent(name))
    }

    fn list(&self, names: &[String]) -> std::result::Result<Vec<usize>, String> {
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
    fn matched(
        &self,
        names: &[String],
        chosen: &[usize],
        option: &str,
    ) -> std::result::Result<Vec<usize>, String> {
        let find = |name: &String| {
            self.named(name)?.ok_or_else(|| {
                format!(
                    "{}; to use others in its place, list them with {option}",
                    self.absent(name)
                )
            })
        };
        let found: std::result::Result<Vec<_>, _> = names.iter().map(find).collect();
        let set = |columns: &[usize]| columns.iter().copied().collect::<HashSet<_>>();
        match found {
            Ok(found) if set(&found) == set(chosen) => Ok(found),
            found if chosen.is_empty() => found,
            _ => Ok(chosen.to_vec()),
        }
    }
}
