//! From JSON to fields of the right names and shapes.

use std::{collections::HashSet, fmt};

use estep_mixture::Covariance;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{
    Axis, FORMAT, Field, Kind, ModelFile,
    kind::{COMPONENT_WEIGHTS, Slot},
};
use crate::{
    Schema,
    error::{Error, Place, Result, quoted},
};

pub(super) fn fault(file: &str, field: &str, reason: impl fmt::Display) -> Error {
    Place::file(file).error(format!("field {}: {reason}", quoted(field)))
}

/// The entries of the file's object, in order and with any repeats.
struct Entries<'a> {
    file: &'a str,
    entries: Vec<(String, Value)>,
    /// The length of each axis met so far, and the field that set it.
    sizes: Vec<(Axis, usize, &'static str)>,
}

impl<'de> Visitor<'de> for &mut Entries<'_> {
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

impl ModelFile {
    /// Reads the bytes of a file, which messages call `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let mut entries = Entries::parse(file, bytes)?;
        let kind = entries.kind()?;
        let slots = kind.slots(entries.get(COMPONENT_WEIGHTS).is_some());
        entries.refuse_unknown(kind, &slots)?;
        let structure = match entries.get("covariance") {
            None => Default::default(),
            Some(_) => entries.one_of("covariance", kind.structures(), Covariance::name)?,
        };
        let (symbols, nested) =
            if kind.has_symbols() { entries.symbols()? } else { Default::default() };
        let mut fields = Vec::new();
        for slot in slots {
            let value = match entries.take(slot.name) {
                None if slot.required => return Err(fault(file, slot.name, "it is missing")),
                None => continue,
                Some(value) => value,
            };
            match (value, &slot.axes[..]) {
                (Value::Array(tables), &[state, Axis::Symbol(_)]) if nested => {
                    for (j, table) in tables.iter().enumerate() {
                        fields.push(entries.field(
                            slot.name,
                            vec![state, Axis::Symbol(j)],
                            table,
                            vec![j],
                        )?);
                    }
                }
                (value, _) => {
                    fields.push(entries.field(slot.name, slot.axes, &value, Vec::new())?)
                }
            }
        }
        let schema = Schema {
            columns: entries.size(Axis::Column).unwrap_or(symbols.len()),
            column_names: entries
                .get("columns")
                .map(|names| entries.names("columns", names))
                .transpose()?,
            symbols,
            input_columns: entries.size(Axis::Input).unwrap_or(0),
            input_names: entries
                .get("inputs")
                .map(|names| entries.names("inputs", names))
                .transpose()?,
        };
        let file = Self { file: file.to_owned(), kind, structure, schema, fields };
        file.check_schema()?;
        Ok(file)
    }
}

impl<'a> Entries<'a> {
    fn parse(file: &'a str, bytes: &[u8]) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut entries = Self { file, entries: Vec::new(), sizes: Vec::new() };
        let mut json = serde_json::Deserializer::from_str(&text);
        let Err(error) = json.deserialize_map(&mut entries).and_then(|()| json.end()) else {
            return Ok(entries);
        };
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let reason = format!("{error}, in {}", quoted(line.trim()));
        Err(match entries.entries.last() {
            Some((name, Value::Null)) => {
                fault(file, name, format!("it is not valid JSON: {reason}"))
            }
            _ if text.trim().is_empty() => Place::file(file).error("the model file is empty"),
            _ => {
                Place::file(file).error(format!("this is not a model file in valid JSON: {reason}"))
            }
        })
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.entries.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    fn take(&mut self, name: &str) -> Option<Value> {
        self.entries.iter_mut().find(|entry| entry.0 == name).map(|entry| entry.1.take())
    }

    fn require(&self, name: &str) -> Result<&Value> {
        self.get(name).ok_or_else(|| fault(self.file, name, "it is missing"))
    }

    fn kind(&self) -> Result<Kind> {
        let format = self.require("format")?;
        let reason = match format.as_f64() {
            Some(number) if number == f64::from(FORMAT) => {
                return self.one_of("model", &Kind::ALL, Kind::name);
            }
            Some(number) if number > f64::from(FORMAT) => {
                format!("format {number} needs a later version of estep")
            }
            _ => format!("it must be the number {FORMAT}, not {}", described(format)),
        };
        Err(fault(self.file, "format", reason))
    }

    fn one_of<T: Copy>(
        &self,
        field: &str,
        choices: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T> {
        let value = self.require(field)?;
        choices.iter().copied().find(|&choice| value == name(choice)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&choice| name(choice)).collect();
            fault(
                self.file,
                field,
                format!("{} is not one of {}", described(value), names.join(", ")),
            )
        })
    }

    fn refuse_unknown(&self, kind: Kind, slots: &[Slot]) -> Result<()> {
        let mut known = vec!["format", "model", "columns"];
        known.extend(slots.iter().map(|slot| slot.name));
        known.extend((!kind.structures().is_empty()).then_some("covariance"));
        known.extend(kind.has_symbols().then_some("symbols"));
        known.extend((kind == Kind::Lgssm).then_some("inputs"));
        known.push("fit");
        let mut seen = HashSet::new();
        for (name, _) in &self.entries {
            if !known.contains(&name.as_str()) {
                let reason = format!("a {kind} has no such field; it has {}", known.join(", "));
                return Err(fault(self.file, name, reason));
            }
            if !seen.insert(name) {
                return Err(fault(self.file, name, "it is given twice"));
            }
        }
        Ok(())
    }

    /// The symbols of each column, and whether they were given as a list of lists.
    fn symbols(&self) -> Result<(Vec<Vec<String>>, bool)> {
        let value = self.require("symbols")?;
        let nested = value.as_array().filter(|lists| lists.first().is_some_and(Value::is_array));
        let column = |list| {
            let (symbols, mut seen) = (self.names("symbols", list)?, HashSet::new());
            match symbols.iter().find(|&symbol| symbol.is_empty() || !seen.insert(symbol)) {
                Some(bad) => Err(fault(
                    self.file,
                    "symbols",
                    format!("{} is empty or repeated", quoted(bad)),
                )),
                None => Ok(symbols),
            }
        };
        let lists = nested.map_or(std::slice::from_ref(value), Vec::as_slice);
        Ok((lists.iter().map(column).collect::<Result<_>>()?, nested.is_some()))
    }

    fn names(&self, field: &str, list: &Value) -> Result<Vec<String>> {
        let name = |item: &Value| {
            item.as_str().map(str::to_owned).or(item.as_i64().map(|digits| digits.to_string()))
        };
        let names = list.as_array().and_then(|items| items.iter().map(name).collect());
        names.ok_or_else(|| fault(self.file, field, "it must be a list of strings"))
    }

    fn size(&self, axis: Axis) -> Option<usize> {
        self.sizes.iter().find(|size| size.0 == axis).map(|size| size.1)
    }

    /// `path` holds the indices that lead to `value`, for messages.
    fn field(
        &mut self,
        name: &'static str,
        axes: Vec<Axis>,
        value: &Value,
        mut path: Vec<usize>,
    ) -> Result<Field> {
        let mut values = Vec::new();
        self.flatten(name, &axes, value, &mut path, &mut values).map_err(|reason| {
            let at: String = path.iter().map(|index| format!("[{index}]")).collect();
            fault(self.file, name, format!("{name}{at} {reason}"))
        })?;
        let shape: Vec<_> = axes.iter().filter_map(|&axis| self.size(axis)).collect();
        if name == COMPONENT_WEIGHTS {
            self.sizes.push((Axis::StateComponent, values.len(), name));
        }
        Ok(Field { name, axes, shape, values })
    }

    fn flatten(
        &mut self,
        name: &'static str,
        axes: &[Axis],
        value: &Value,
        path: &mut Vec<usize>,
        values: &mut Vec<f64>,
    ) -> std::result::Result<(), String> {
        let Some((&axis, inner)) = axes.split_first() else {
            values.push(
                value
                    .as_f64()
                    .ok_or_else(|| format!("must be a number, not {}", described(value)))?,
            );
            return Ok(());
        };
        let Some(items) = value.as_array().filter(|items| !items.is_empty()) else {
            return Err(format!(
                "must be a list of {}numbers, not {}",
                "lists of ".repeat(inner.len()),
                described(value)
            ));
        };
        match self.sizes.iter().find(|size| size.0 == axis) {
            None => self.sizes.push((axis, items.len(), name)),
            Some(&(_, size, source)) if size != items.len() => {
                return Err(format!(
                    "has {} entries, but \"{source}\" calls for {size}",
                    items.len()
                ));
            }
            Some(_) => {}
        }
        for (index, item) in items.iter().enumerate() {
            path.push(index);
            self.flatten(name, inner, item, path, values)?;
            path.pop();
        }
        Ok(())
    }
}

fn described(value: &Value) -> String {
    match value {
        Value::Array(items) if !items.is_empty() => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) => format!("the text {}", quoted(text)),
        other => other.to_string(),
    }
}
