//! Which column plays which role.

use std::collections::{HashMap, HashSet};

use estep_model::cells::Notation;
use estep_model::{Part, Positions, Schema};

use super::{Options, alphabet::Alphabet, layout::Layout, lines::decoded, names::Finder};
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
    /// Whether the last input before those is an offset.
    pub(super) has_offset: bool,
    /// The kept columns other than the time.
    pub(super) keep: Vec<usize>,
    pub(super) time: Option<usize>,
    pub(super) group: Option<usize>,
    pub(super) by: Option<usize>,
    pub(super) weights: Option<usize>,
    pub(super) labels: Option<usize>,
    /// For every column its name or, lacking one, its position from 1.
    pub(super) titles: Vec<String>,
    has_header: bool,
}

impl Columns {
    pub(super) fn choose(file: &str, layout: &Layout, options: &Options) -> Result<Self> {
        let columns =
            Self::resolve(layout, options).map_err(|reason| Place::file(file).error(reason))?;
        // These names go into a model file or a result.
        let saved =
            columns.features.iter().chain(&columns.inputs).filter(|_| options.schema.is_none());
        for &j in saved.chain(&columns.keep).chain(&columns.time) {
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
        let finder = Finder::new(layout.header.as_deref(), layout.width);
        let one = |name: Option<&String>| name.map(|name| finder.one(name)).transpose();
        let parts = options.parts.iter().map(|part| finder.list(&part.1));
        let parts = parts.collect::<std::result::Result<Vec<_>, _>>()?;
        let mut columns = Self {
            features: match options.columns.is_empty() {
                true => parts.concat(),
                false => finder.list(&options.columns)?,
            },
            inputs: finder.list(&options.inputs)?,
            keep: finder.list(&options.keep)?,
            time: one(options.time.as_ref())?,
            group: one(options.group.as_ref())?,
            by: one(options.by.as_ref())?,
            weights: one(options.sampling_weights.as_ref().or(options.weights.as_ref()))?,
            labels: one(options.labels.as_ref())?,
            titles: finder.titles.clone(),
            has_header: layout.header.is_some(),
            ..Self::default()
        };
        let mut others =
            [Vec::from_iter(one(options.offset.as_ref())?), finder.list(&options.covariates)?];
        let schema = options.schema.as_ref();
        if let Some(schema) = schema {
            columns.recall(schema, (&finder, layout), &mut others)?;
        }
        let [offset, covariates] = others;
        columns.has_offset = !offset.is_empty();
        columns.inputs.extend(offset);
        // A group is one sequence anyway.
        columns.group = columns.group.filter(|&j| Some(j) != columns.by);
        columns.keep.retain(|&j| Some(j) != columns.time);

        let names =
            schema.and_then(|schema| schema.column_names.as_ref()).filter(|_| columns.has_header);
        let roles = [columns.group, columns.by, columns.weights, columns.labels];
        // A column may be both an input and a covariate.
        let only_covariates = covariates.iter().filter(|j| !columns.inputs.contains(j));
        let taken: Vec<usize> =
            roles.iter().flatten().chain(&columns.inputs).chain(only_covariates).copied().collect();
        let free = (layout.index..layout.width).filter(|j| !taken.contains(j));
        let mut rest: Vec<usize> = free
            .clone()
            .filter(|&j| !columns.keep.contains(&j) && Some(j) != columns.time)
            .collect();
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
            Some(schema) if schema.has_offset != columns.has_offset => {
                Err(match schema.has_offset {
                    true => "the model has an offset; name its column with --offset".to_owned(),
                    false => "the model has no offset".to_owned(),
                })
            }
            Some(schema) if schema.input_columns != columns.inputs.len() => Err(format!(
                "the model has {} inputs, and --inputs names {}",
                schema.input_columns - schema.covariates - usize::from(schema.has_offset),
                inputs - usize::from(schema.has_offset)
            )),
            Some(schema) if schema.columns != features => Err(format!(
                "{} columns are expected, but there are {features} ({}); pick them with --columns",
                schema.columns,
                listed(&columns.titles_of(&columns.features))
            )),
            _ => Ok(columns),
        }
    }

    /// Gives the roles that the options leave open to the columns that had them in a model's fit.
    /// `others` are the offset and the covariates.
    fn recall(
        &mut self,
        schema: &Schema,
        (finder, layout): (&Finder, &Layout),
        [offset, covariates]: &mut [Vec<usize>; 2],
    ) -> std::result::Result<(), String> {
        let first_covariate = schema.input_columns - schema.covariates;
        let first_offset = first_covariate - usize::from(schema.has_offset);
        let roles = [
            (&mut self.inputs, 0..first_offset, "--inputs"),
            (offset, first_offset..first_covariate, "--offset"),
            (covariates, first_covariate..schema.input_columns, "--covariates"),
        ];
        // `estep sample` names the features of a model without names `x0`, `x1`, .., and puts them
        // first. Such a header counts as names, so the stored positions are not used.
        let has_names = self.has_header
            && (schema.column_names.is_some() || finder.titles.starts_with(&schema.headings()));
        let named = |name: &Option<String>| {
            name.as_ref()
                .filter(|_| layout.header.is_some())
                .and_then(|name| finder.named(name).ok()?)
        };
        self.by = self.by.or(named(&schema.by));
        let counted = Vec::from_iter((layout.index..layout.width).filter(|&j| Some(j) != self.by));
        let positions = schema.positions.as_ref().filter(|positions| {
            !has_names && self.features.is_empty() && positions.width == counted.len()
        });
        let placed = |places: &[usize]| Vec::from_iter(places.iter().map(|&place| counted[place]));
        let mut taken =
            Vec::from_iter([self.group, self.by, self.weights, self.labels].into_iter().flatten());
        for (chosen, range, option) in roles {
            match (&schema.input_names, positions) {
                (Some(names), _) if self.has_header => {
                    *chosen = finder.matched(&names[range], chosen, option)?
                }
                (_, Some(positions)) if chosen.is_empty() => {
                    *chosen = placed(&positions.inputs[range])
                }
                _ => {}
            }
            taken.extend(&*chosen);
        }
        let features = positions.map(|positions| placed(&positions.columns));
        if let Some(features) =
            features.filter(|features| !features.iter().any(|j| taken.contains(j)))
        {
            self.features = features;
        }

        let recalled = |name: &Option<String>, place: fn(&Positions) -> Option<usize>| {
            named(name).or(positions.and_then(place).map(|place| counted[place]))
        };
        let is_free = |j: &usize| !taken.contains(j) && !self.features.contains(j);
        self.time = self.time.or(recalled(&schema.time, |positions| positions.time));
        self.group =
            self.group.or(recalled(&schema.group, |positions| positions.group).filter(is_free));
        self.weights = self
            .weights
            .or(recalled(&schema.weights, |positions| positions.weights).filter(is_free));
        Ok(())
    }

    /// For each group of columns that has a family, their positions among the features. Every
    /// feature must be in exactly one group.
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

    /// Corrects a row's cell in this `column`, such as `1,234`, that was read with a decimal mark.
    pub(super) fn reread_as_thousands(
        &self,
        column: usize,
        values: &mut [f64],
        inputs: &mut [f64],
        weight: Option<&mut f64>,
    ) {
        let cells = self.features.iter().zip(values).chain(self.inputs.iter().zip(inputs));
        for (_, cell) in cells.chain(self.weights.iter().zip(weight)).filter(|c| *c.0 == column) {
            *cell = Notation::thousands(*cell);
        }
    }

    pub(super) fn title_of(&self, part: Option<Part>) -> Option<String> {
        let column = match part? {
            Part::Column(j) => self.features[j],
            Part::Input(j) => self.inputs[j],
            Part::Weight => self.weights?,
            Part::Label => self.labels?,
            Part::Time => self.time?,
            _ => return None,
        };
        Some(self.titles[column].clone())
    }

    pub(super) fn titles_of(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&j| self.titles[j].clone()).collect()
    }

    fn names_of(&self, columns: &[usize]) -> Option<Vec<String>> {
        (self.has_header && !columns.is_empty()).then(|| self.titles_of(columns))
    }

    /// What a model file keeps of these columns: their names, or else their positions.
    pub(super) fn schema(&self) -> Schema {
        let name = |column: Option<usize>| self.names_of(column.as_slice())?.pop();
        // The positions are those that a group's rows would have alone, with no column of groups.
        let place = |j: usize| j - usize::from(self.by.is_some_and(|by| by < j));
        let positions = Positions {
            width: place(self.titles.len()),
            columns: self.features.iter().copied().map(place).collect(),
            inputs: self.inputs.iter().copied().map(place).collect(),
            group: self.group.map(place),
            time: self.time.map(place),
            weights: self.weights.map(place),
        };
        Schema {
            columns: self.features.len(),
            column_names: self.names_of(&self.features),
            input_columns: self.inputs.len(),
            input_names: self.names_of(&self.inputs),
            covariates: self.covariates,
            has_offset: self.has_offset,
            group: name(self.group),
            by: name(self.by),
            time: name(self.time),
            weights: name(self.weights),
            positions: positions.if_needed().filter(|_| !self.has_header),
            ..Schema::default()
        }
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
