use anyhow::Result;
use estep_io::{PanelTable, Table};
use estep_model::text::{aligned, quoted};
use estep_model::{AnyModel, ByGroup, Model, Score, score_facts, score_table};
use serde_json::{Map, Value};

use super::groups;
use super::job::{Cases, Job, Lines};
use crate::{args, progress};

pub(crate) fn score(args: &args::Score) -> Result<()> {
    let (mut job, output) = Job::new(&args.applied, None)?;
    if args.rows {
        job.forget_weights();
    }
    job.options.keep.clone_from(&args.keep);
    let cases = job.read(&args.applied.files)?;
    progress::begin("scoring");
    if args.rows {
        let lines = Lines::Rows(1);
        return cases
            .write(output, lines, |case, output| super::rows::scores(case, output, args.names));
    }
    let text = match &cases {
        Cases::ByGroup(models, table) => of_groups(models, table, args.json)?,
        Cases::One(models, table) => match score_of(&models.model, table)? {
            score if args.json => format!("{:#}\n", Value::Object(as_json(&[score]))),
            score => aligned(&score_facts(&[score]), 1),
        },
    };
    progress::finish();
    output.write(&text)
}

fn score_of(model: &AnyModel, table: &Table) -> Result<Score> {
    Ok(model.score(table.data()?).map_err(|error| table.explain(error))?)
}

/// The totals, and then the score of each group that has a model.
fn of_groups(models: &ByGroup, table: &PanelTable, is_json: bool) -> Result<String> {
    let names = table.split().names();
    let found = groups::each(models, table, |case| score_of(case.model, case.table))?;
    // A total without the rows that a model cannot explain would flatter it.
    let required = |(name, score): (&String, Result<Score>)| match score {
        Err(error) if models.get(name).is_some_and(Result::is_ok) => {
            Err(error.context(format!("group {}", quoted(name))))
        }
        score => Ok(score),
    };
    let found = names.iter().zip(found).map(required).collect::<Result<_>>()?;
    let found = groups::successes(names, found)?;
    let named = names.iter().zip(found).filter_map(|(name, score)| Some((&name[..], score?)));
    let named = Vec::from_iter(named);
    let scores = Vec::from_iter(named.iter().map(|group| group.1));
    if !is_json {
        let each = score_table(&groups::title(table.by()), &named);
        return Ok(format!("{}\n{each}", aligned(&score_facts(&scores), 1)));
    }
    let entry = |&(name, score): &(&str, Score)| {
        Value::from_iter([("name".to_owned(), name.into())].into_iter().chain(as_json(&[score])))
    };
    let mut all = as_json(&scores);
    all.insert("groups".to_owned(), named.iter().map(entry).collect());
    Ok(format!("{:#}\n", Value::Object(all)))
}

/// The sums over some models, each with rows of its own.
pub(super) fn as_json(scores: &[Score]) -> Map<String, Value> {
    let total = |part: fn(&Score) -> f64| scores.iter().map(part).sum::<f64>();
    // A count, unless rows have fractional weights.
    let rows = total(|score| score.observations);
    let observations = if rows as u64 as f64 == rows { (rows as u64).into() } else { rows.into() };
    let entries: [(_, Value); 5] = [
        ("log_likelihood", total(|score| score.log_likelihood).into()),
        ("observations", observations),
        ("parameters", scores.iter().map(|score| score.parameters).sum::<usize>().into()),
        ("aic", total(Score::aic).into()),
        ("bic", total(Score::bic).into()),
    ];
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
