//! JSON with one row of a matrix on each line.

use serde::Serialize;

use super::{FORMAT, ModelFile};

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

impl ModelFile {
    /// The text of the file. Every number reads back to the same bits.
    pub fn to_json(&self, fit: Option<FitRecord<'_>>) -> String {
        let mut entries = vec![("format", scalar(&FORMAT)), ("model", scalar(self.kind.name()))];
        entries.extend(self.schema.column_names.as_ref().map(|names| ("columns", row(names))));
        entries.extend(self.schema.input_names.as_ref().map(|names| ("inputs", row(names))));
        entries.extend(self.structure().map(|structure| ("covariance", scalar(structure.name()))));
        match &self.schema.symbols[..] {
            [] => {}
            [only] => entries.push(("symbols", row(only))),
            columns => {
                entries.push(("symbols", block('[', columns.iter().map(|symbols| row(symbols)), 1)))
            }
        }
        for fields in self.fields.chunk_by(|a, b| a.name == b.name) {
            let text = match fields {
                [only] => array(&only.shape, &only.values, 1),
                _ => {
                    block('[', fields.iter().map(|field| array(&field.shape, &field.values, 2)), 1)
                }
            };
            entries.push((fields[0].name, text));
        }
        if let Some(fit) = fit {
            let record = vec![
                ("log_likelihood", scalar(&fit.log_likelihood)),
                ("iterations", scalar(&fit.trace.len().saturating_sub(1))),
                ("converged", scalar(&fit.converged)),
                ("seconds", scalar(&fit.seconds)),
                ("trace", row(fit.trace)),
            ];
            entries.push(("fit", object(record, 1)));
        }
        object(entries, 0) + "\n"
    }
}

fn scalar(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("numbers and strings serialise")
}

fn row(values: &[impl Serialize]) -> String {
    format!("[{}]", values.iter().map(scalar).collect::<Vec<_>>().join(", "))
}

fn array(shape: &[usize], values: &[f64], depth: usize) -> String {
    if shape.len() == 1 {
        return row(values);
    }
    let parts = values.chunks(values.len() / shape[0]);
    block('[', parts.map(|part| array(&shape[1..], part, depth + 1)), depth)
}

fn object(entries: Vec<(&str, String)>, depth: usize) -> String {
    block('{', entries.into_iter().map(|(name, value)| format!("\"{name}\": {value}")), depth)
}

/// Items on lines of their own, between brackets.
fn block(open: char, items: impl Iterator<Item = String>, depth: usize) -> String {
    let (indent, close) = ("  ".repeat(depth), if open == '[' { ']' } else { '}' });
    let mut text = open.to_string();
    for item in items {
        text.extend(["\n  ", &indent, &item, ","]);
    }
    text.pop();
    text + &format!("\n{indent}{close}")
}
