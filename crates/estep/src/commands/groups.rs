//! Each group's model applied to its rows, and the results joined into one table.

use anyhow::{Result, anyhow, bail};
use estep_io::PanelTable;
use estep_model::{By, ByGroup, about_groups, text::counted};

use super::case::Case;
use super::job::Lines;
use super::names::with_header;
use crate::{
    output::{Csv, Held, Output, union},
    progress,
};

/// What is said of a group whose fit failed.
pub(super) const NO_MODEL: &str = "its fit failed";

/// The result of `work` for each group of the table. It is [`NO_MODEL`] for one whose fit failed.
pub(super) fn each<T: Send>(
    models: &ByGroup,
    table: &PanelTable,
    work: impl Fn(&mut Case) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let outcomes = models.of_each(table.split()).map_err(|error| table.explain(error))?;
    let found = table.split().map(|group| {
        let apply = || {
            let fitted = outcomes[group].as_ref().map_err(|_| anyhow!(NO_MODEL))?;
            let (file, model) = (fitted.file(), fitted.model());
            let table = &table.table(group, &model.needs(), Some(file.schema()))?;
            let mut case = Case { file, model, table, group: Some(group), warning: None };
            Ok((work(&mut case)?, case.warning))
        };
        apply()
    });
    let named = table.split().names().iter().zip(&found);
    let warnings =
        named.filter_map(|(name, found)| Some((&name[..], found.as_ref().ok()?.1.as_deref()?)));
    about_groups(warnings).iter().for_each(|warning| progress::warn(&format!("in {warning}")));
    Ok(found.into_iter().map(|found: Result<_>| Ok(found?.0)).collect())
}

/// Warns of the groups that have no result, unless none has one, which is an error.
pub(super) fn successes<T>(names: &[String], results: Vec<Result<T>>) -> Result<Vec<Option<T>>> {
    let (mut successes, mut failures) = (Vec::new(), Vec::new());
    for (name, result) in names.iter().zip(results) {
        successes.push(match result {
            Ok(result) => Some(result),
            Err(usage) if usage.is::<clap::Error>() => return Err(usage),
            Err(error) => {
                failures.push((&name[..], format!("{error:#}")));
                None
            }
        });
    }
    match about_groups(failures.iter().map(|(name, reason)| (*name, &reason[..]))) {
        Some(reasons) if failures.len() == names.len() => bail!("no group has a result: {reasons}"),
        Some(reasons) => progress::warn(&format!(
            "there is no result for {} of {}: {reasons}",
            failures.len(),
            counted(names.len(), "group")
        )),
        None => {}
    }
    Ok(successes)
}

/// What the column of groups is called in a result.
pub(super) fn title(by: &By) -> String {
    if let By::Name(name) = by { name.clone() } else { "by".to_owned() }
}

/// Starts the joined table with its `leading` columns. Returns the number of its other columns too.
fn begin(results: &mut [Option<Held>], leading: &[String], output: Output) -> (Csv, usize) {
    progress::finish();
    let header = union(results.iter().flatten().map(Held::header));
    results.iter_mut().flatten().for_each(|held| held.widen(&header));
    let width = header.len();
    (with_header(output, leading, header), width)
}

pub(super) fn write(
    results: Vec<Result<Held>>,
    table: &PanelTable,
    output: Output,
    lines: Lines,
) -> Result<()> {
    let split = table.split();
    let mut results = successes(split.names(), results)?;
    let repeats = match lines {
        Lines::Rows(repeats) => repeats,
        Lines::Ahead(steps) => {
            return write_in_turn(results, (table.by(), split.names()), output, steps);
        }
    };
    let (mut csv, width) = begin(&mut results, table.kept_names(), output);
    for (row, &group) in (0..repeats).flat_map(|_| split.groups().iter().enumerate()) {
        table.kept(row).for_each(|cell| csv.text(&cell));
        match &mut results[group] {
            Some(held) => held.move_line(&mut csv),
            None => csv.blanks(width),
        }
        csv.end_row()?;
    }
    csv.finish()
}

/// The lines of one group after another, behind its name. A group with no result gets so many
/// `empty` lines.
pub(super) fn write_in_turn(
    mut results: Vec<Option<Held>>,
    (by, names): (&By, &[String]),
    output: Output,
    empty: usize,
) -> Result<()> {
    let (mut csv, width) = begin(&mut results, &[title(by)], output);
    for (name, result) in names.iter().zip(results) {
        let Some(mut held) = result else {
            for _ in 0..empty {
                csv.text(name);
                csv.blanks(width);
                csv.end_row()?;
            }
            continue;
        };
        while !held.is_done() {
            csv.text(name);
            held.move_line(&mut csv);
            csv.end_row()?;
        }
    }
    csv.finish()
}
