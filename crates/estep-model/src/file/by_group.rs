//! The file of a model for each group: a list of whole model files.

use std::collections::BTreeMap;

use estep_numeric::parallel::map;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::write::scalar;
use super::{FORMAT, FileError, ModelFile, Result};
use crate::text::quoted;
use crate::{By, ByGroup, GroupModel, Outcome, Schema, Score};

/// A JSON object whose values are not parsed yet.
type Entries<'a> = BTreeMap<String, &'a RawValue>;

/// What a model file holds.
#[derive(Clone, Debug)]
pub enum Saved {
    /// One model.
    One(Box<ModelFile>),
    /// A model for each group.
    ByGroup(Box<ByGroup>),
}

impl Saved {
    /// Reads the bytes of a file of either kind, which messages call `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        // The search saves a large file of one model from being parsed twice.
        let entries = text.contains("\"groups\"").then(|| serde_json::from_str::<Entries>(&text));
        match entries.and_then(|entries| entries.ok()).filter(|all| all.contains_key("groups")) {
            Some(entries) => Ok(Self::ByGroup(ByGroup::read(file, entries)?.into())),
            None => Ok(Self::One(ModelFile::parse(file, bytes)?.into())),
        }
    }
}

impl ByGroup {
    /// The text of the file, which [`Saved::parse`] reads. Every number reads back to the same bits.
    pub fn to_json(&self) -> String {
        let by = match self.by() {
            By::Name(name) => scalar(name),
            By::Position(position) => scalar(position),
        };
        let mut text = format!("{{\"format\": {FORMAT}, \"by\": {by}");
        let Schema { symbols, factors, .. } = self.schema();
        for (key, lists) in [("symbols", symbols), ("factors", factors)] {
            if !lists.is_empty() {
                append(&mut text, key, &scalar(lists));
            }
        }
        append(&mut text, "groups", "[");
        for (name, outcome) in self.groups() {
            text.extend(["\n  {\"name\": ", &scalar(name)]);
            match outcome {
                Err(reason) => append(&mut text, "error", &scalar(reason)),
                Ok(fitted @ GroupModel { score, warning, .. }) => {
                    append(&mut text, "log_likelihood", &scalar(&score.log_likelihood));
                    append(&mut text, "observations", &scalar(&score.observations));
                    append(&mut text, "parameters", &scalar(&score.parameters));
                    warning
                        .iter()
                        .for_each(|warning| append(&mut text, "warning", &scalar(warning)));
                    append(&mut text, "model", fitted.to_json().trim_end());
                }
            }
            text += "},";
        }
        text.pop();
        text + "\n]}\n"
    }

    fn read(file: &str, mut entries: Entries<'_>) -> Result<Self> {
        let format: u32 = take(file, &mut entries, "format")?;
        if format > FORMAT {
            let reason = format!("format {format} needs a later version of estep");
            return Err(FileError::field(file, "format", reason));
        }
        let by = match take(file, &mut entries, "by")? {
            Value::String(name) => By::Name(name),
            other => By::Position(u32::deserialize(other).map_err(|_| {
                FileError::field(file, "by", "it must be a column's name, or its position from 0")
            })? as usize),
        };
        let groups: Vec<Entries> = take(file, &mut entries, "groups")?;
        let table = Schema {
            symbols: take_any(file, &mut entries, "symbols")?.unwrap_or_default(),
            factors: take_any(file, &mut entries, "factors")?.unwrap_or_default(),
            ..Schema::default()
        };
        refuse_rest(file, &entries)?;
        let groups = map(groups.len(), |place| group(file, groups[place].clone()));
        Self::new(by, &table, groups.into_iter().collect::<Result<_>>()?)
            .map_err(|error| FileError::about(file, error))
    }
}

/// Adds an entry to an object that has one already.
fn append(text: &mut String, key: &str, value: &str) {
    text.extend([", \"", key, "\": ", value]);
}

fn group(file: &str, mut entries: Entries<'_>) -> Result<(String, Outcome)> {
    let name: String = take(file, &mut entries, "name")?;
    let (file, entries) = (&format!("{file}, group {}", quoted(&name)), &mut entries);
    let outcome = if let Some(reason) = take_any(file, entries, "error")? {
        Err(reason)
    } else {
        let score = Score {
            log_likelihood: take(file, entries, "log_likelihood")?,
            observations: take(file, entries, "observations")?,
            parameters: take(file, entries, "parameters")?,
        };
        let warning = take_any(file, entries, "warning")?;
        let text = take::<&RawValue>(file, entries, "model")?.get().to_owned() + "\n";
        Ok(GroupModel::parse(file, text, score, warning)?)
    };
    refuse_rest(file, entries).map(|()| (name, outcome))
}

/// Removes an entry, and parses it.
fn take<'a, T: Deserialize<'a>>(file: &str, entries: &mut Entries<'a>, key: &str) -> Result<T> {
    take_any(file, entries, key)?.ok_or_else(|| FileError::field(file, key, "it is missing"))
}

/// The same for one that is optional.
fn take_any<'a, T: Deserialize<'a>>(
    file: &str,
    entries: &mut Entries<'a>,
    key: &str,
) -> Result<Option<T>> {
    let value = entries.remove(key).map(|value| serde_json::from_str(value.get()));
    value.transpose().map_err(|error| FileError::field(file, key, error))
}

fn refuse_rest(file: &str, entries: &Entries<'_>) -> Result<()> {
    let unknown = |key: &String| Err(FileError::field(file, key, "there is no such field"));
    entries.keys().next().map_or(Ok(()), unknown)
}
