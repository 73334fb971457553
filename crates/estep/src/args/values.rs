//! Option values with a syntax of their own.

use std::{num::NonZeroUsize, ops::RangeInclusive, str::FromStr};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use estep_model::{Entry, FAMILIES, time::Step};

/// `1..8`, `2,4,8` or a mix.
#[derive(Clone)]
pub(crate) struct StateRange(Vec<RangeInclusive<usize>>);

impl StateRange {
    pub(crate) fn largest(&self) -> usize {
        self.0.iter().map(|range| *range.end()).max().unwrap_or(0)
    }

    /// In ascending order, each once.
    pub(crate) fn values(&self) -> Vec<usize> {
        (1..=self.largest()).filter(|k| self.0.iter().any(|range| range.contains(k))).collect()
    }
}

impl FromStr for StateRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = |part: &str| {
            let ends = ["..=", "..", "-", ":"].iter().find_map(|mark| part.split_once(mark));
            let (low, high) = ends.unwrap_or((part, part));
            Some(positive(low)?..=positive(high)?).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or("expected a rising range such as 1..8, or a list such as 2,4,8")
    }
}

/// A group of columns, `NAME:a,b`.
#[derive(Clone)]
pub(crate) struct FamilyGroup {
    pub(crate) family: &'static Entry,
    pub(crate) columns: Vec<String>,
}

impl FromStr for FamilyGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, columns) = (text.split_once(':').filter(|parts| !parts.1.is_empty()))
            .ok_or("expected a family and its columns, such as gaussian:height,weight")?;
        let names = || FAMILIES.iter().map(|family| family.name).collect::<Vec<_>>().join(", ");
        let family = Entry::named(name).ok_or_else(|| format!("the families are {}", names()))?;
        Ok(Self { family, columns: columns.split(',').map(str::to_owned).collect() })
    }
}

/// The size of an image, `ROWSxCOLUMNS`.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sides = text.split_once(['x', 'X', '×']);
        let shape = sides.and_then(|(rows, columns)| {
            Some(Self { rows: positive(rows)?, columns: positive(columns)? })
        });
        shape.ok_or("expected rows and columns, such as 8x8")
    }
}

fn positive(text: &str) -> Option<usize> {
    text.trim().parse().ok().map(NonZeroUsize::get)
}

pub(super) fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..f64::INFINITY).contains(value))
        .ok_or("expected a number, 0 or more")
}

/// One of some named values.
pub(super) fn choice<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0))
        .map(move |name| choices.iter().find(|choice| choice.0 == name).expect("clap checked it").1)
}

/// The probability of an interval.
pub(super) fn level(text: &str) -> Result<f64, String> {
    let level = text.parse().ok().filter(|&level| estep_model::central(level).is_ok());
    level.ok_or_else(|| "it must be between 0 and 1, such as 0.95".to_owned())
}

/// The step between rows.
pub(super) fn step(text: &str) -> Result<Step, &'static str> {
    text.parse().map_err(
        |_| "expected 1d, 15min, 3mo, 1y or the like, a number, workday, weekday, uneven or row",
    )
}
