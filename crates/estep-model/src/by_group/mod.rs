//! A model for each value of a column. Each group's rows are read and fitted as if they were alone.

mod codes;
mod messages;
mod model;
mod panel;
mod split;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

pub use messages::about_groups;
use messages::listed;
pub use model::GroupModel;
pub use panel::{GroupRows, Panel, PanelFuture};
pub use split::Split;

use crate::cells::symbol_key;
use crate::text::{counted, quoted};
use crate::{Em, Error, Result, Schema, Spec};

/// The column whose values are the groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum By {
    /// By its name.
    Name(String),
    /// By its position from 0, in a table that has no names. The [`Positions`](crate::Positions)
    /// of each model leave this column out.
    Position(usize),
}

/// A group's model, or the reason why it has none.
pub type Outcome = std::result::Result<GroupModel, String>;

/// Models of one kind and of the same columns, one for each value of another column. It displays as
/// a summary.
///
/// ```
/// use estep_model::{By, ByGroup, Em, Model, Panel, Records, Schema, Spec};
///
/// let shops = ["north", "south", "north", "south", "north", "south"];
/// let sales = Records { values: vec![1.0, 90.0, 3.0, 110.0, 2.0, 100.0].into(), ..Records::default() };
/// let panel = Panel::new(sales, Schema { columns: 1, ..Schema::default() }, shops.into_iter().collect())?;
///
/// let spec = Spec::new("poisson-mixture".parse()?, 1);
/// let models = ByGroup::fit(By::Name("shop".into()), &panel, &spec, &Em::default())?;
///
/// let south = models.require("south")?.as_ref().unwrap();
/// let rows = panel.rows(1, &spec.needs(), Some(south.file().schema()))?;
/// assert_eq!(south.model().score(rows.arranged.data()?)?, south.score);
/// # Ok::<(), estep_model::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ByGroup {
    by: By,
    groups: Vec<(String, Outcome)>,
    /// The place among those of each [`symbol_key`].
    places: HashMap<String, usize>,
    schema: Schema,
}

impl ByGroup {
    /// Fits a model of this shape to each group. It fails only if every group does.
    pub fn fit(by: By, panel: &Panel<'_>, spec: &Spec, em: &Em) -> Result<Self> {
        let fit = |rows: &GroupRows| {
            let clock = Instant::now();
            let fit = spec.clone().with_schema(&rows.schema).fit_on(&rows.dataset()?, em)?;
            GroupModel::of_fit(fit, clock.elapsed().as_secs_f64(), rows, em, |file| file)
        };
        let outcomes = panel.split().map(|group| {
            panel.with_rows(group, (&spec.needs(), None), fit).map_err(|error| error.to_string())
        });
        Self::new(by, panel.schema(), panel.split().names().iter().cloned().zip(outcomes).collect())
    }

    /// Gathers groups that have these names. At least one must have a model. Of the schema of the
    /// `table` that they came from, it keeps the symbols and the levels, since the rows of a group
    /// that failed may have some that no model has.
    pub fn new(by: By, table: &Schema, groups: Vec<(String, Outcome)>) -> Result<Self> {
        let mut places = HashMap::with_capacity(groups.len());
        for (place, (name, _)) in groups.iter().enumerate() {
            if places.insert(symbol_key(name), place).is_some() {
                return Err(Error::Data(format!("the group {} is given twice", quoted(name))));
            }
        }
        let mut all = Self { by, groups, places, schema: Schema::default() };
        all.schema = all.shared_schema(table)?;
        Ok(all)
    }

    fn shared_schema(&self, table: &Schema) -> Result<Schema> {
        let Some((first_name, first)) = self.models().next() else {
            let reasons = about_groups(self.failures()).unwrap_or("there are none".into());
            return Err(Error::Data(format!("no group could be fitted: {reasons}")));
        };
        let outline = |model: &GroupModel| {
            let schema = model.file().schema();
            let kinds = [&schema.symbols, &schema.factors]
                .map(|lists| Vec::from_iter(lists.iter().map(Vec::is_empty)));
            let sizes =
                (schema.columns, schema.input_columns, schema.covariates, schema.has_offset);
            (model.file().kind(), schema.headings(), schema.input_titles(), sizes, kinds)
        };
        let expected = outline(first);
        if let Some((name, _)) = self.models().find(|(_, model)| outline(model) != expected) {
            let (first, name) = (quoted(first_name), quoted(name));
            return Err(Error::Data(format!(
                "the models of {first} and {name} differ in their kind or their columns"
            )));
        }
        let schemas = || self.models().map(|(_, model)| model.file().schema());
        let union = |lists: fn(&Schema) -> &[Vec<String>]| {
            let of_column = |column: usize| {
                let mut seen = HashSet::new();
                let is_nominal = !lists(first.file().schema())[column].is_empty();
                let schemas = [table].into_iter().filter(|_| is_nominal).chain(schemas());
                let all = schemas.filter_map(|schema| lists(schema).get(column)).flatten();
                all.filter(|symbol| seen.insert(*symbol)).cloned().collect()
            };
            (0..lists(first.file().schema()).len()).map(of_column).collect()
        };
        Ok(Schema {
            by: if let By::Name(name) = &self.by { Some(name.clone()) } else { None },
            symbols: union(|schema| &schema.symbols),
            factors: union(|schema| &schema.factors),
            step: schemas().find_map(|schema| schema.step),
            time_format: schemas().find_map(|schema| schema.time_format.clone()),
            has_sampling_weights: schemas().all(|schema| schema.has_sampling_weights),
            ..first.file().schema().clone()
        })
    }

    /// The column of groups.
    pub fn by(&self) -> &By {
        &self.by
    }

    /// How to read a table of any of the groups: it has the symbols and the levels of them all.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Each group's name and outcome.
    pub fn groups(&self) -> &[(String, Outcome)] {
        &self.groups
    }

    /// The groups that have a model, of which there is at least one.
    pub fn models(&self) -> impl Iterator<Item = (&str, &GroupModel)> {
        self.groups.iter().filter_map(|(name, found)| Some((&name[..], found.as_ref().ok()?)))
    }

    /// The model of the first of those.
    pub fn first(&self) -> &GroupModel {
        self.models().next().expect("a group has a model").1
    }

    /// The groups that have none, and why.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.groups.iter().filter_map(|(name, found)| Some((&name[..], &found.as_ref().err()?[..])))
    }

    /// The outcome of a group, unless the fit never saw it.
    pub fn get(&self, name: &str) -> Option<&Outcome> {
        self.places.get(&symbol_key(name)).map(|&place| &self.groups[place].1)
    }

    /// [`Self::get`], with an error for a group that the fit never saw.
    pub fn require(&self, name: &str) -> Result<&Outcome> {
        self.get(name).ok_or_else(|| unseen([name].iter()))
    }

    /// The outcome of each group of a table. Groups that the fit never saw are an error.
    pub fn of_each(&self, split: &Split) -> Result<Vec<&Outcome>> {
        let names = || split.names().iter();
        names()
            .map(|name| self.get(name))
            .collect::<Option<_>>()
            .ok_or_else(|| unseen(names().filter(|name| self.get(name).is_none())))
    }

    /// A text about the groups that could not be fitted, and one about those whose fits are in
    /// doubt, if there are any.
    pub fn warnings(&self) -> Vec<String> {
        let doubts =
            || self.models().filter_map(|(name, fit)| Some((name, fit.warning.as_deref()?)));
        let share = |count: usize| format!("{count} of {}", counted(self.groups.len(), "group"));
        let failures = about_groups(self.failures()).map(|reasons| {
            format!("{} could not be fitted: {reasons}", share(self.failures().count()))
        });
        let doubts = about_groups(doubts()).map(|reasons| {
            format!("the fit of {} is in doubt: {reasons}", share(doubts().count()))
        });
        failures.into_iter().chain(doubts).collect()
    }
}

fn unseen(names: impl Iterator<Item = impl AsRef<str>>) -> Error {
    Error::Data(format!("there is no model for {}: the fit saw no such group", listed(names)))
}
