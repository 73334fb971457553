use anyhow::Result;
use estep_model::{Model, Score, score_facts, text::aligned};
use serde_json::{Map, Value};

use super::Job;
use crate::{args, progress};

pub(crate) fn score(args: &args::Score) -> Result<()> {
    let mut job = Job::new(&args.applied, None)?;
    if args.rows {
        job = job.unweighted();
    }
    job.options.keep.clone_from(&args.keep);
    let table = super::read(&args.applied.files, &job.options)?;
    progress::begin("scoring");
    if args.rows {
        return super::rows::scores(job, &table, args.names);
    }
    let score = job.model.score(table.data()?).map_err(|error| table.explain(error))?;
    progress::finish();
    job.output.write(&match args.json {
        true => format!("{:#}\n", Value::Object(as_json(&score))),
        false => aligned(&score_facts(&score), 1),
    })
}

pub(super) fn as_json(score: &Score) -> Map<String, Value> {
    // A count, unless rows have fractional weights.
    let whole = score.observations as u64;
    let observations =
        if whole as f64 == score.observations { whole.into() } else { score.observations.into() };
    let entries: [(_, Value); 5] = [
        ("log_likelihood", score.log_likelihood.into()),
        ("observations", observations),
        ("parameters", score.parameters.into()),
        ("aic", score.aic().into()),
        ("bic", score.bic().into()),
    ];
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
