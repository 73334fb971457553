//! What is said about a model for each group, however many they are.

use std::collections::HashMap;
use std::fmt;

use super::{Summary, fact, score_facts};
use crate::text::{counted, labelled, paragraph, rounded, tabulated};
use crate::{By, ByGroup, Field, GroupModel, Score};

/// The most groups, and the most parameters of each, that a table shows.
const MOST_GROUPS: usize = 20;
const MOST_PARAMETERS: usize = 12;
/// The most variants of a fact that are shown.
const MOST_VARIANTS: usize = 5;

impl fmt::Display for ByGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = match self.by() {
            By::Name(name) => name.clone(),
            By::Position(position) => format!("column {}", position + 1),
        };
        let (count, kind) = (self.models().count(), self.first().file().kind());
        write!(
            f,
            "{}",
            paragraph(&format!("{} by {by}", counted(count, &format!("{kind} model"))))
        )?;

        let scores = Vec::from_iter(self.models().map(|(name, fitted)| (name, fitted.score)));
        let mut facts = self.variants();
        facts.extend(score_facts(&Vec::from_iter(scores.iter().map(|group| group.1))));
        write!(f, "\n{}\n{}", labelled(&facts), score_table(&by, &scores))?;
        write!(f, "{}\n{}", self.model_table(&by), self.parameter_table(&by))?;
        let warning = |text: &String| write!(f, "\n{}", paragraph(&format!("warning: {text}")));
        self.warnings().iter().try_for_each(warning)
    }
}

impl ByGroup {
    /// The facts of the models. Where groups differ, the commonest variants come with their counts.
    fn variants(&self) -> Vec<Vec<String>> {
        let (mut labels, mut counts) = (Vec::new(), HashMap::<_, HashMap<_, usize>>::new());
        for (_, fitted) in self.models() {
            let summary = Summary::of_file(fitted.file());
            for line in [fact("model", summary.title())].into_iter().chain(summary.facts()) {
                let values = counts.entry(line[0].clone()).or_insert_with_key(|label| {
                    labels.push(label.clone());
                    HashMap::new()
                });
                *values.entry(line[1].clone()).or_default() += 1;
            }
        }
        let (groups, mut facts) = (self.models().count(), Vec::new());
        for label in labels {
            let mut values = Vec::from_iter(&counts[&label]);
            values.sort_by(|a, b| b.1.cmp(a.1).then(a.0.cmp(b.0)));
            let mut lines =
                Vec::from_iter(values.iter().take(MOST_VARIANTS).map(|(value, count)| {
                    let share = format!("{value} ({})", counted(**count, "group"));
                    if **count >= groups { (*value).clone() } else { share }
                }));
            let rest = values.len() - lines.len();
            lines.extend((rest > 0).then(|| format!("({rest} more)")));
            let labels = [&label[..]].into_iter().chain(std::iter::repeat(""));
            facts.extend(labels.zip(lines).map(|(label, line)| fact(label, line)));
        }
        facts
    }

    /// The model of each of the first groups, if they differ.
    fn model_table(&self, by: &str) -> String {
        let shown = self.models().take(MOST_GROUPS);
        let lines = shown.map(|(name, fitted)| fact(name, Summary::of_file(fitted.file()).title()));
        let lines = Vec::from_iter([fact(by, "model")].into_iter().chain(lines));
        let differ = lines[1..].iter().any(|line| line[1] != lines[1][1]);
        if differ { format!("\n{}", labelled(&lines)) } else { String::new() }
    }

    /// The first parameters of the first groups.
    fn parameter_table(&self, by: &str) -> String {
        let entries = |fitted: &GroupModel| {
            let (fields, schema) = (&fitted.file().parameters().fields, fitted.file().schema());
            // The symbols that an index stands for differ from group to group.
            let of_field = |field: &Field| {
                let symbols = field.axes.contains(&crate::Axis::Symbol).then(|| field.columns[0]);
                let symbols =
                    symbols.map(|column| (schema.heading(column), &schema.symbols[column]));
                let values = field.values.iter().take(MOST_PARAMETERS + 1).enumerate();
                Vec::from_iter(values.map(|(at, &x)| (entry_name(field, at, symbols.as_ref()), x)))
            };
            let estimates = fields.iter().filter(|field| field.spec.domain != crate::Domain::Shape);
            Vec::from_iter(estimates.flat_map(of_field))
        };
        let shown = self.models().take(MOST_GROUPS).map(|(name, fitted)| (name, entries(fitted)));
        let (shown, mut header) = (Vec::from_iter(shown), vec![by.to_owned()]);
        let mut is_cut = self.models().count() > MOST_GROUPS;
        for (name, _) in shown.iter().flat_map(|group| &group.1) {
            if !header[1..].contains(name) {
                is_cut |= header.len() > MOST_PARAMETERS;
                header.extend((header.len() <= MOST_PARAMETERS).then(|| name.clone()));
            }
        }
        let line = |(name, entries): &(&str, Vec<(String, f64)>)| {
            let cell = |wanted: &String| {
                let entry = entries.iter().find(|entry| entry.0 == *wanted);
                entry.map_or(String::new(), |entry| rounded(entry.1, 5))
            };
            [(*name).to_owned()].into_iter().chain(header[1..].iter().map(cell)).collect()
        };
        let lines = Vec::from_iter([header.clone()].into_iter().chain(shown.iter().map(line)));
        tabulated(&lines) + if is_cut { "\nThe model file has the rest.\n" } else { "" }
    }
}

/// Such as `variances.level` or `means.1.0`, as `--fix` names an entry. `symbols` are those of the
/// column that the last index runs over.
fn entry_name(field: &Field, place: usize, symbols: Option<&(String, &Vec<String>)>) -> String {
    let (mut indices, mut rest) = (Vec::new(), place);
    for length in field.shape.iter().rev() {
        indices.push(match symbols.filter(|_| indices.is_empty()) {
            Some((column, symbols)) => format!("{column}={}", symbols[rest % length]),
            None => field.terms.get(place).cloned().unwrap_or((rest % length).to_string()),
        });
        rest /= length;
    }
    indices.push(field.spec.name.to_owned());
    indices.extend(field.group.map(|group| format!("families.{group}")));
    indices.reverse();
    indices.join(".")
}

/// A line for each of the first groups. `by` heads the column of their names.
pub fn score_table(by: &str, scores: &[(&str, Score)]) -> String {
    let header = [by, "observations", "parameters", "log-likelihood", "AIC", "BIC"];
    let lines = scores.iter().take(MOST_GROUPS).map(|(name, score)| {
        let values = score_facts(&[*score]).into_iter().map(|mut fact| fact.remove(1));
        [(*name).to_owned()].into_iter().chain(values).collect()
    });
    let rest = scores.len().saturating_sub(MOST_GROUPS);
    let more = (rest > 0).then(|| vec![format!("({rest} more)")]);
    tabulated(&Vec::from_iter(
        [header.map(String::from).into()].into_iter().chain(lines).chain(more),
    ))
}
