//! JSON with one row of a matrix on each line.

use std::path::Path;

use serde::Serialize;

use super::{AtomicFile, FORMAT, FileError, ModelFile, Result, prior, roles};
use crate::{Field, Fit};

/// Diagonal covariances of up to this many columns are written out with their zeros.
const MOST_DENSE_COLUMNS: usize = 100;

type ArrayText<'f, 'a> = &'f mut dyn FnMut(&'a Field, usize) -> String;

/// How a model was fitted: the `"fit"` of its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FitRecord<'a> {
    /// ln p(data) under the model, without any prior.
    pub log_likelihood: f64,
    /// Whether EM met its tolerance.
    pub converged: bool,
    /// The time spent on the fit.
    pub seconds: f64,
    /// The objective at the start and after each update.
    pub trace: &'a [f64],
}

impl<'a> FitRecord<'a> {
    /// The record of a fit that took this long.
    pub fn new<M>(fit: &'a Fit<M>, seconds: f64) -> Self {
        let Fit { log_likelihood, ref trace, .. } = *fit;
        Self { log_likelihood, converged: fit.converged(), seconds, trace }
    }
}

impl ModelFile {
    /// Writes [`Self::to_json`] to a file, whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>, fit: Option<FitRecord<'_>>) -> Result<()> {
        AtomicFile::replace(&path, self.to_json(fit))
            .map_err(|cause| FileError::Io { file: path.as_ref().display().to_string(), cause })
    }

    /// The text of the file. Every number reads back to the same bits.
    pub fn to_json(&self, fit: Option<FitRecord<'_>>) -> String {
        self.text(fit, &mut field)
    }

    /// The same file with its numbers in binary, which is many times quicker to write and to read.
    ///
    /// It is the text, a zero byte, and then little-endian `f64`s. In the text each array is
    /// `{"shape": [..], "first": n}`, and its values are those from number n on, in row-major order.
    /// [`Self::from_bytes`] reads it in every later version.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut numbers: Vec<&[f64]> = Vec::new();
        let mut count = 0;
        let text = self.text(None, &mut |array, depth| {
            if !array.terms.is_empty() {
                return field(array, depth);
            }
            let text = format!("{{\"shape\": {}, \"first\": {count}}}", row(&array.shape));
            numbers.push(&array.values);
            count += array.values.len();
            text
        });
        let mut bytes = Vec::with_capacity(text.len() + 1 + 8 * count);
        bytes.extend(text.bytes().chain([0]));
        for values in numbers {
            bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        }
        bytes
    }

    /// `array` gives the text of a field at a depth of indentation.
    fn text<'a>(&'a self, fit: Option<FitRecord<'_>>, array: ArrayText<'_, 'a>) -> String {
        let mut entries =
            vec![("format", scalar(&FORMAT)), ("model", scalar(&self.kind.to_string()))];
        entries.extend(self.schema.column_names.as_ref().map(|names| ("columns", row(names))));
        entries.extend(roles::entries(&self.schema));
        match &self.schema.symbols[..] {
            [] => {}
            [only] => entries.push(("symbols", row(only))),
            columns => {
                entries.push(("symbols", block('[', columns.iter().map(|symbols| row(symbols)), 1)))
            }
        }
        entries.extend(self.fields(None, 1, array));
        if !self.parameters.groups.is_empty() {
            let groups = self.parameters.groups.iter().enumerate().map(|(index, group)| {
                let head = vec![("family", scalar(group.family)), ("columns", row(&group.columns))];
                object([head, self.fields(Some(index), 3, array)].concat(), 2)
            });
            entries.push(("families", block('[', groups, 1)));
        }
        entries.extend(prior::prior_entry(&self.prior));
        if let Some(fit) = fit {
            let record = vec![
                ("log_likelihood", scalar(&fit.log_likelihood)),
                ("iterations", scalar(&fit.trace.len().saturating_sub(1))),
                ("converged", scalar(&fit.converged)),
                ("seconds", scalar(&fit.seconds)),
                ("trace", row(fit.trace)),
            ];
            entries.push(("fit", object([record, self.precision.clone()].concat(), 1)));
        }
        object(entries, 0) + "\n"
    }

    /// The entries for the fields of one group, or for those of no group.
    fn fields<'a>(
        &'a self,
        group: Option<usize>,
        depth: usize,
        array: ArrayText<'_, 'a>,
    ) -> Vec<(&'static str, String)> {
        let fields: Vec<_> = self.parameters.fields.iter().filter(|f| f.group == group).collect();
        let by_name = || fields.chunk_by(|a, b| a.spec.name == b.spec.name);
        let structure = fields.iter().find_map(|field| field.structure);
        let mut entries = Vec::from_iter(structure.map(|kept| ("covariance", scalar(kept.name()))));
        let fixed: Vec<_> = by_name().flat_map(|all| all[0].fixed_names()).collect();
        entries.extend((!fixed.is_empty()).then(|| ("fixed", row(&fixed))));
        entries.extend(super::zeros::entry(&fields, depth));
        entries.extend(by_name().map(|all| match all {
            [only] => (only.spec.name, array(only, depth)),
            _ => (all[0].spec.name, block('[', all.iter().map(|one| array(one, depth + 1)), depth)),
        }));
        entries.extend(prior::posterior_entry(&fields, depth));
        entries
    }
}

fn field(field: &Field, depth: usize) -> String {
    field_as(field, &|index| index.map_or(0.0, |index| field.values[index]), depth)
}

/// The shape of a field, with `cell(index)` for each value. The zeros of a diagonal have no index.
pub(super) fn field_as<T: Serialize>(
    field: &Field,
    cell: &dyn Fn(Option<usize>) -> T,
    depth: usize,
) -> String {
    if !field.terms.is_empty() {
        let term = |(index, name)| format!("{}: {}", scalar(name), scalar(&cell(Some(index))));
        return block('{', field.terms.iter().enumerate().map(term), depth);
    }
    let (indices, side) = (0..field.values.len(), field.shape[field.shape.len() - 1]);
    if !field.is_diagonal() || field.columns.len() > MOST_DENSE_COLUMNS {
        return array(&field.shape, &Vec::from_iter(indices.map(Some).map(cell)), depth);
    }
    let cells = indices.flat_map(|at| (0..side).map(move |j| (j == at % side).then_some(at)));
    array(&[&field.shape[..], &[side]].concat(), &Vec::from_iter(cells.map(cell)), depth)
}

pub(super) fn scalar(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("numbers and strings serialise")
}

pub(super) fn row(values: &[impl Serialize]) -> String {
    format!("[{}]", values.iter().map(scalar).collect::<Vec<_>>().join(", "))
}

pub(super) fn array(shape: &[usize], values: &[impl Serialize], depth: usize) -> String {
    if shape.len() == 1 {
        return row(values);
    }
    let parts = values.chunks(values.len() / shape[0]);
    block('[', parts.map(|part| array(&shape[1..], part, depth + 1)), depth)
}

pub(super) fn object(entries: Vec<(&str, String)>, depth: usize) -> String {
    block('{', entries.into_iter().map(|(name, value)| format!("\"{name}\": {value}")), depth)
}

/// Items on lines of their own, between brackets.
pub(super) fn block(open: char, items: impl Iterator<Item = String>, depth: usize) -> String {
    let (indent, close) = ("  ".repeat(depth), if open == '[' { ']' } else { '}' });
    let mut text = open.to_string();
    for item in items {
        text.extend(["\n  ", &indent, &item, ","]);
    }
    text.pop();
    text + &format!("\n{indent}{close}")
}
