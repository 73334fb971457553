//! Standard errors and bootstrap intervals in a model file's `"fit"`, each in the shape of its
//! field.

use serde_json::Value;

use super::ModelFile;
use super::write::{block, field_as, object, scalar};
use crate::{Domain, Field, Intervals, Parameters, StandardErrors, Withheld};

/// Gives the JSON value for a field's number and the index of an entry. The index is `None` off the
/// diagonal of a diagonal covariance.
type Cell<'a> = &'a dyn Fn(usize, Option<usize>) -> Value;

impl ModelFile {
    /// The same file, whose `"fit"` has these errors of its model and the reasons for their nulls.
    #[must_use]
    pub fn with_standard_errors(mut self, errors: &StandardErrors) -> Self {
        let reason = |field, index: Option<usize>| {
            let entry = index.map_or(Err(Withheld::Fixed), |index| errors.entry(field, index));
            entry.err().map_or("", Withheld::name).into()
        };
        self.precision.push(("standard_errors", numbers(errors.parameters(), 2)));
        self.precision.push(("no_standard_error", shaped(errors.parameters(), &reason, 2)));
        self
    }

    /// The same file, whose `"fit"` has these intervals for its model.
    #[must_use]
    pub fn with_intervals(mut self, intervals: &Intervals) -> Self {
        let entries = vec![
            ("draws", scalar(&intervals.draws)),
            ("level", scalar(&intervals.level)),
            ("lower", numbers(&intervals.lower, 3)),
            ("upper", numbers(&intervals.upper, 3)),
            ("deviations", numbers(&intervals.deviations, 3)),
        ];
        self.precision.push(("bootstrap", object(entries, 2)));
        self
    }
}

/// NaN becomes null.
fn numbers(parameters: &Parameters, depth: usize) -> String {
    shaped(
        parameters,
        &|field, index| index.map(|at| parameters.fields[field].values[at]).into(),
        depth,
    )
}

fn shaped(parameters: &Parameters, cell: Cell<'_>, depth: usize) -> String {
    let entries = |group: Option<usize>, depth: usize| -> Vec<(&str, String)> {
        let is_listed = |(_, field): &(usize, &Field)| {
            field.group == group && !matches!(field.spec.domain, Domain::Shape | Domain::Input)
        };
        let fields: Vec<_> = parameters.fields.iter().enumerate().filter(is_listed).collect();
        let text = |&(number, field): &(usize, &Field), depth| {
            field_as(field, &|index| cell(number, index), depth)
        };
        let entry = |all: &[(usize, &Field)]| match all {
            [only] => (only.1.spec.name, text(only, depth + 1)),
            _ => (
                all[0].1.spec.name,
                block('[', all.iter().map(|one| text(one, depth + 2)), depth + 1),
            ),
        };
        fields.chunk_by(|a, b| a.1.spec.name == b.1.spec.name).map(entry).collect()
    };
    let mut all = entries(None, depth);
    if !parameters.groups.is_empty() {
        let each = (0..parameters.groups.len())
            .map(|group| object(entries(Some(group), depth + 2), depth + 2));
        all.push(("families", block('[', each, depth + 1)));
    }
    object(all, depth)
}
