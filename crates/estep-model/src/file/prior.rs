//! The `"prior"` of a model file, and the `"posterior"` of a variational fit.

use serde_json::Value;

use super::object::Object;
use super::write::{array, object, row, scalar};
use super::{ModelFile, Result};
use crate::{Array, Field, Hyperparameters, Posterior};

pub(super) const PRIOR: &str = "prior";
pub(super) const POSTERIOR: &str = "posterior";
const STICKS: &str = "sticks";
const AVERAGED: &str = "averaged";

impl ModelFile {
    /// The same file, with the prior that its model was fitted under.
    #[must_use]
    pub fn with_prior(self, prior: &Hyperparameters) -> Self {
        Self { prior: prior.clone(), ..self }
    }

    /// That prior. It is empty unless one was chosen.
    pub fn prior(&self) -> &Hyperparameters {
        &self.prior
    }
}

pub(super) fn prior_entry(prior: &Hyperparameters) -> Option<(&'static str, String)> {
    let text = |values: &Array| match values.shape() {
        [] => scalar(&values.values()[0]),
        shape => array(shape, values.values(), 2),
    };
    let terms = prior.iter().map(|(name, values)| (name.name(), text(values)));
    (!prior.is_empty()).then(|| (PRIOR, object(terms.collect(), 1)))
}

pub(super) fn read_prior(object: &Object) -> Result<Hyperparameters> {
    let mut prior = Hyperparameters::default();
    for (name, value) in entries(object, PRIOR)? {
        let values = numbers(value).ok_or_else(|| {
            object.fault(PRIOR, format!("{name:?} must be a number or an array of them"))
        })?;
        prior = name
            .parse()
            .and_then(|name| prior.with(name, values))
            .map_err(|error| object.fault(PRIOR, error))?;
    }
    Ok(prior)
}

/// The rows of each field's posterior. A field with a table for each column has those of all its tables,
/// one after another.
pub(super) fn posterior_entry(fields: &[&Field], depth: usize) -> Option<(&'static str, String)> {
    let posteriors = || fields.iter().filter_map(|field| field.posterior.as_ref());
    let rows = |tables: &[&Field]| {
        let each: Option<Vec<_>> =
            tables.iter().map(|table| Some(&table.posterior.as_ref()?.rows[..])).collect();
        Some((tables[0].spec.name, row(&each?.concat())))
    };
    let mut entries: Vec<_> =
        fields.chunk_by(|a, b| a.spec.name == b.spec.name).filter_map(rows).collect();
    entries.extend(
        posteriors().find_map(|posterior| posterior.sticks).map(|gamma| (STICKS, scalar(&gamma))),
    );
    entries.extend(
        posteriors().any(|posterior| posterior.is_averaged).then(|| (AVERAGED, scalar(&true))),
    );
    (!entries.is_empty()).then(|| (POSTERIOR, object(entries, depth)))
}

/// Gives `fields` their posteriors, whose numbers the model will check.
pub(super) fn read_posterior(object: &Object, fields: &mut [Field]) -> Result<()> {
    let entries = entries(object, POSTERIOR)?;
    let setting = |key| entries.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
    let (sticks, is_averaged) = (
        setting(STICKS).map(|gamma| gamma.as_f64().unwrap_or(f64::NAN)),
        setting(AVERAGED) == Some(&Value::Bool(true)),
    );
    for &(name, value) in entries.iter().filter(|(name, _)| ![STICKS, AVERAGED].contains(name)) {
        let tables: Vec<_> = fields.iter_mut().filter(|field| field.spec.name == name).collect();
        let rows = numbers(value)
            .filter(|rows| !tables.is_empty() && rows.values().len() % tables.len() == 0);
        let rows = rows.ok_or_else(|| {
            object.fault(POSTERIOR, format!("{name:?} must be a field, with a list of numbers"))
        })?;
        for (rows, table) in rows.values().chunks(rows.values().len() / tables.len()).zip(tables) {
            let sticks = sticks.filter(|_| name == "weights");
            table.posterior = Some(Posterior { rows: rows.to_vec(), sticks, is_averaged });
        }
    }
    Ok(())
}

/// The entries of an object that may be absent.
fn entries<'a>(object: &'a Object, key: &str) -> Result<Vec<(&'a str, &'a Value)>> {
    match object.get(key) {
        None => Ok(Vec::new()),
        Some(Value::Object(entries)) => {
            Ok(entries.iter().map(|(name, value)| (name.as_str(), value)).collect())
        }
        Some(_) => Err(object.fault(key, "it must be an object")),
    }
}

/// A number, or lists of numbers that are nested to one shape.
fn numbers(value: &Value) -> Option<Array> {
    let Some(items) = value.as_array() else { return value.as_f64().map(Array::from) };
    let parts: Vec<Array> = items.iter().map(numbers).collect::<Option<_>>()?;
    let inner = parts.first()?.shape();
    let values = parts.iter().flat_map(Array::values).copied().collect();
    let is_even = parts.iter().all(|part| part.shape() == inner);
    Array::new(&[&[parts.len()], inner].concat(), values).ok().filter(|_| is_even)
}
