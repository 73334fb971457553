//! What a model file remembers of the columns that are not features.

use serde_json::Value;

use super::object::Object;
use super::write::{block, object, row, scalar};
use super::{FileError, Result};
use crate::{Error, Kind, Parameters, Positions, Schema};

/// The keys that a model of this kind may have.
pub(super) fn keys(kind: Kind) -> impl Iterator<Item = &'static str> {
    let (is_mixture, has_inputs) = (matches!(kind, Kind::Mixture(_)), kind.takes_inputs());
    let some = [
        ("inputs", has_inputs),
        ("offset", kind.takes_offset()),
        ("covariates", kind.takes_covariates()),
        ("factors", has_inputs || kind.takes_covariates()),
        ("row_weights", is_mixture),
        ("sampling_weights", is_mixture),
    ];
    let all = ["group", "time", "step", "time_format", "missing", "positions"];
    some.into_iter().filter(|key| key.1).map(|key| key.0).chain(all)
}

/// The schema of a file, but for the names and the symbols of its features.
pub(super) fn read(file: &Object, parameters: &Parameters) -> Result<Schema> {
    let mut schema = Schema::of_parameters(parameters);
    let coded_covariates = schema.covariates;
    if file.get("factors").is_some() {
        schema.factors = file.symbols("factors")?;
        schema.input_columns = schema.factors.len();
        let is_enough = |&count: &usize| schema.coded_last(count) >= coded_covariates;
        schema.covariates =
            (0..schema.input_columns).find(is_enough).unwrap_or(schema.input_columns);
    }
    let (inputs, offset, covariates) =
        (file.names("inputs")?, file.name("offset")?, file.names("covariates")?);
    let (given, has_names) = (
        covariates.as_ref().map_or(0, Vec::len),
        inputs.is_some() || offset.is_some() || covariates.is_some(),
    );
    if has_names && given != schema.covariates {
        let reason = format!("there are {given}, but the parameters are for {}", schema.covariates);
        return Err(file.fault("covariates", reason));
    }
    if has_names && offset.is_some() != schema.has_offset {
        return Err(file.fault("offset", "a model has both this and \"offset_inputs\", or neither"));
    }
    let names = inputs.into_iter().flatten().chain(offset).chain(covariates.into_iter().flatten());
    let step = file.name("step")?.map(|step| step.parse()).transpose();
    let (counts, sampling) = (file.name("row_weights")?, file.name("sampling_weights")?);
    if counts.is_some() && sampling.is_some() {
        return Err(file.fault("row_weights", "a model has either this or \"sampling_weights\""));
    }
    let positions =
        file.get("positions").map(|value| positions(value).ok_or_else(|| bad_positions(file)));
    let positions = positions.transpose()?;
    Ok(Schema {
        input_names: has_names.then(|| names.collect()),
        missing: file.names("missing")?.unwrap_or_default(),
        group: file.name("group")?,
        time: file.name("time")?,
        step: step.map_err(|error| match error {
            Error::Parameter { reason, .. } => file.fault("step", reason),
            other => file.fault("step", other),
        })?,
        time_format: file.name("time_format")?,
        has_sampling_weights: sampling.is_some() || positions.as_ref().is_some_and(|found| found.1),
        weights: counts.or(sampling),
        positions: positions.map(|found| found.0),
        ..schema
    })
}

fn bad_positions(file: &Object) -> FileError {
    let reason = "it must be an object with a width, lists of columns and inputs, and any of group, \
                  time, row_weights and sampling_weights, all as places from 0";
    file.fault("positions", reason)
}

/// The positions, and whether the weights among them are sampling weights.
fn positions(value: &Value) -> Option<(Positions, bool)> {
    let place = |value: &Value| Some(u32::try_from(value.as_u64()?).ok()? as usize);
    let places = |value: &Value| value.as_array()?.iter().map(place).collect::<Option<Vec<_>>>();
    let mut found = Positions::default();
    for (key, value) in value.as_object()? {
        match key.as_str() {
            "width" => found.width = place(value)?,
            "columns" => found.columns = places(value)?,
            "inputs" => found.inputs = places(value)?,
            "group" => found.group = Some(place(value)?),
            "time" => found.time = Some(place(value)?),
            "row_weights" | "sampling_weights" => found.weights = Some(place(value)?),
            _ => return None,
        }
    }
    Some((found, value.get("sampling_weights").is_some()))
}

/// The entries of the file, as text.
pub(super) fn entries(schema: &Schema) -> Vec<(&'static str, String)> {
    let list = |names: &[String]| (!names.is_empty()).then(|| row(names));
    let name = |name: &Option<String>| name.as_ref().map(scalar);
    let [inputs, offset, covariates] =
        schema.by_role(schema.input_names.as_deref().unwrap_or_default());
    let factors = || block('[', schema.factors.iter().map(|levels| row(levels)), 1);
    let weights = if schema.has_sampling_weights { "sampling_weights" } else { "row_weights" };
    let positions = |found: &Positions| {
        let mut entries = vec![("width", scalar(&found.width)), ("columns", row(&found.columns))];
        entries.extend((!found.inputs.is_empty()).then(|| ("inputs", row(&found.inputs))));
        let roles = [("group", found.group), ("time", found.time), (weights, found.weights)];
        entries.extend(roles.into_iter().filter_map(|(key, place)| Some((key, scalar(&place?)))));
        object(entries, 1)
    };
    let entries = [
        ("inputs", list(inputs)),
        ("offset", offset.first().map(scalar)),
        ("covariates", list(covariates)),
        ("factors", (!schema.factors.is_empty()).then(factors)),
        ("group", name(&schema.group)),
        (weights, name(&schema.weights)),
        ("time", name(&schema.time)),
        ("step", schema.step.map(|step| scalar(&step.to_string()))),
        ("time_format", name(&schema.time_format)),
        ("missing", list(&schema.missing)),
        ("positions", schema.positions.as_ref().map(positions)),
    ];
    entries.into_iter().filter_map(|(key, text)| Some((key, text?))).collect()
}
