//! A JSON object, and the values in it that are not arrays of numbers.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{FileError, Result};
use crate::text::quoted;

/// The entries of the file's object or of a group's, in order and with any repeats.
pub(super) struct Object<'a> {
    file: &'a str,
    /// What a message about a field starts with.
    place: String,
    entries: Vec<(String, Value)>,
}

impl<'de> Visitor<'de> for &mut Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some(name) = map.next_key()? {
            self.entries.push((name, Value::Null));
            self.entries.last_mut().expect("just pushed").1 = map.next_value()?;
        }
        Ok(())
    }
}

impl<'a> Object<'a> {
    pub(super) fn parse(file: &'a str, bytes: &[u8]) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut object = Self { file, place: String::new(), entries: Vec::new() };
        let mut json = serde_json::Deserializer::from_str(&text);
        let Err(error) = json.deserialize_map(&mut object).and_then(|()| json.end()) else {
            return Ok(object);
        };
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let reason = format!("{error}, in {}", quoted(line.trim()));
        Err(match object.entries.last() {
            Some((name, Value::Null)) => {
                object.fault(name, format!("it is not valid JSON: {reason}"))
            }
            _ if text.trim().is_empty() => FileError::invalid(file, "the model file is empty"),
            _ => FileError::invalid(
                file,
                format!("this is not a model file in valid JSON: {reason}"),
            ),
        })
    }

    pub(super) fn fault(&self, field: &str, reason: impl fmt::Display) -> FileError {
        FileError::field(self.file, field, format!("{}{reason}", self.place))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.entries.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub(super) fn require(&self, name: &str) -> Result<&Value> {
        self.get(name).ok_or_else(|| self.fault(name, "it is missing"))
    }

    /// Takes out the objects in the list `families`.
    pub(super) fn groups(&mut self) -> Result<Vec<Self>> {
        let refusal = self.fault("families", "it must be a list of objects");
        let list = self.entries.iter_mut().find(|entry| entry.0 == "families");
        let Some(Value::Array(items)) = list.map(|entry| entry.1.take()) else {
            return Err(refusal);
        };
        let group = |(index, item)| {
            let Value::Object(entries) = item else { return None };
            let (place, entries) = (format!("in group {index}, "), entries.into_iter().collect());
            Some(Self { file: self.file, place, entries })
        };
        items.into_iter().enumerate().map(group).collect::<Option<_>>().ok_or(refusal)
    }

    pub(super) fn one_of<T>(
        &self,
        field: &str,
        choices: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> String,
    ) -> Result<T> {
        let (value, mut names) = (self.require(field)?, Vec::new());
        for choice in choices {
            if *value == name(&choice) {
                return Ok(choice);
            }
            names.push(name(&choice));
        }
        Err(self.fault(field, format!("{} is not one of {}", described(value), names.join(", "))))
    }

    /// `owner` is what has the `known` fields.
    pub(super) fn refuse_unknown(&self, owner: &str, known: &[&str]) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, _) in &self.entries {
            if !known.contains(&name.as_str()) {
                let reason = format!("a {owner} has no such field; it has {}", known.join(", "));
                return Err(self.fault(name, reason));
            }
            if !seen.insert(name) {
                return Err(self.fault(name, "it is given twice"));
            }
        }
        Ok(())
    }

    /// One name, if the field is there.
    pub(super) fn name(&self, field: &str) -> Result<Option<String>> {
        let name = |value: &Value| {
            value
                .as_str()
                .map(str::to_owned)
                .ok_or_else(|| self.fault(field, "it must be a string"))
        };
        self.get(field).map(name).transpose()
    }

    /// A list of names, if the field is there.
    pub(super) fn names(&self, field: &str) -> Result<Option<Vec<String>>> {
        self.get(field).map(|list| self.names_in(field, list)).transpose()
    }

    fn names_in(&self, field: &str, list: &Value) -> Result<Vec<String>> {
        let name = |item: &Value| {
            item.as_str().map(str::to_owned).or(item.as_i64().map(|digits| digits.to_string()))
        };
        let names = list.as_array().and_then(|items| items.iter().map(name).collect());
        names.ok_or_else(|| self.fault(field, "it must be a list of strings"))
    }

    /// An object of numbers.
    pub(super) fn terms(&self, field: &str) -> Result<Vec<(String, f64)>> {
        let entries = self.require(field)?.as_object().filter(|entries| !entries.is_empty());
        let entries =
            entries.ok_or_else(|| self.fault(field, "it must be an object of named numbers"))?;
        let term = |(name, value): (&String, &Value)| {
            let refusal = || format!("{} must be a number, not {}", quoted(name), described(value));
            Ok((name.clone(), value.as_f64().ok_or_else(|| self.fault(field, refusal()))?))
        };
        entries.iter().map(term).collect()
    }

    pub(super) fn indices(&self, field: &str) -> Result<Vec<usize>> {
        let index = |item: &Value| item.as_u64().and_then(|index| u32::try_from(index).ok());
        let list = self.require(field)?.as_array().filter(|items| !items.is_empty());
        let indices =
            list.and_then(|items| items.iter().map(|i| Some(index(i)? as usize)).collect());
        indices.ok_or_else(|| self.fault(field, "it must be a list of positions, from 0"))
    }

    /// The symbols of each column, or the levels of each input.
    pub(super) fn symbols(&self, field: &str) -> Result<Vec<Vec<String>>> {
        let value = self.require(field)?;
        let column = |list| {
            let (symbols, mut seen) = (self.names_in(field, list)?, HashSet::new());
            match symbols.iter().find(|&symbol| symbol.is_empty() || !seen.insert(symbol)) {
                Some(bad) => {
                    Err(self.fault(field, format!("{} is empty or repeated", quoted(bad))))
                }
                None => Ok(symbols),
            }
        };
        match value {
            Value::Array(lists) if depth(value) > 1 => lists.iter().map(column).collect(),
            only => Ok(vec![column(only)?]),
        }
    }
}

/// How many lists the first number in a value lies within.
pub(super) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.first().map_or(0, depth),
        // An array in binary.
        _ => value["shape"].as_array().map_or(0, Vec::len),
    }
}

pub(super) fn described(value: &Value) -> String {
    match value {
        Value::Array(items) if !items.is_empty() => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) => format!("the text {}", quoted(text)),
        other => other.to_string(),
    }
}
