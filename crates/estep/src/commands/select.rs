use anyhow::Result;
use estep_model::{Bootstrap, Candidate, Covariance, Kind, RatioTest, RatioTests, Selection, Spec};
use serde_json::{Value, json};

use super::{precision::Precision, score::as_json, training::Training};
use crate::{
    args::{Select, require},
    output::Output,
    progress,
};

pub(crate) fn select(args: &Select) -> Result<()> {
    let common = &args.training;
    common.check()?;
    require(common.kind != Kind::Structural, || {
        "a structural model has no K to choose; fit each that you have in mind".to_owned()
    })?;
    require(common.data.by.is_none(), || {
        "select compares models of all the rows; with --by, fit each K and compare the BICs".into()
    })?;
    // Structures that are too large are left out, so the limits are those of the smallest.
    let mut largest = common.spec(args.k.largest());
    let asked = if common.covariance.is_empty() && common.kind.selects_structure() {
        &Covariance::ALL[..]
    } else {
        &common.covariance
    };
    largest.covariance =
        asked.iter().copied().find(|form| form.is_diagonal()).unwrap_or(largest.covariance);
    let training = Training::new(common, &largest, None)?;
    let table = &training.table;
    // Only now is the range known to be within the limits.
    let values = args.k.values();
    require(args.bootstrap.is_none() || values.iter().any(|k| values.contains(&(k + 1))), || {
        "--bootstrap tests K against K + 1, so -k needs both".to_owned()
    })?;
    let (data, explain) = (table.data()?, |error| table.explain(error));
    let bootstrap = args.bootstrap.map(|draws| Bootstrap::new(draws).seed(common.em.seed));
    bootstrap.iter().try_for_each(|bootstrap| bootstrap.check_test(data)).map_err(explain)?;

    let specs = values
        .into_iter()
        .map(|k| common.for_columns(common.spec(k), (table.schema(), table.parts())));
    let specs = specs.flat_map(|spec| match &common.covariance[..] {
        [] => spec.with_each_covariance(table.schema().columns),
        named => named.iter().map(|&form| spec.clone().with_covariance(form)).collect(),
    });
    let announce = |spec: &Spec| progress::begin(format!("fitting K = {}", spec.states));
    let em = training.em();
    let selection = Selection::new(specs, data, &em, announce).map_err(explain)?;
    for (spec, error) in selection.left_out() {
        progress::warn(&format!(
            "K = {} is left out: {}",
            spec.states,
            table.explain(error.clone())
        ));
    }
    if let Some(last) = selection.candidates().last().filter(|_| selection.was_interrupted()) {
        progress::warn(&format!("interrupted at K = {}", last.spec.states));
    }

    // A fault in the tests does not lose the selection.
    let mut announce = |spec: &Spec| progress::begin(format!("testing K = {}", spec.states));
    let tested = bootstrap
        .map(|bootstrap| bootstrap.tests(&selection, data, &em, &mut announce).map_err(explain))
        .transpose();
    let tests = tested.as_ref().ok().and_then(Option::as_ref);

    let (best, shows_summary) = (selection.best(), training.saves_model());
    let summary =
        training.save(&best.fit, best.seconds, Some(&selection), &Precision::default())?;
    let tables =
        format!("{selection}{}", tests.map_or(String::new(), |tests| format!("\n{tests}")));
    Output::stdout().write(&match (args.json, shows_summary) {
        (true, _) => format!("{:#}\n", json(&selection, tests)),
        (false, true) => format!("{tables}\n{summary}"),
        (false, false) => tables,
    })?;
    Ok(tested.map(drop)?)
}

fn json(selection: &Selection, tests: Option<&RatioTests>) -> Value {
    let entry = |Candidate { spec, fit, icl, .. }: &Candidate| {
        let mut entry = serde_json::Map::from_iter([("k".to_owned(), spec.states.into())]);
        entry.extend(as_json(&[fit.score()]));
        entry.insert("corrected_bic".to_owned(), fit.corrected_bic().into());
        entry.extend(icl.map(|icl| ("icl".to_owned(), icl.into())));
        let covariance = selection.has_rivals().then(|| spec.covariance.name());
        entry.extend(covariance.map(|name| ("covariance".to_owned(), name.into())));
        entry.insert("converged".to_owned(), fit.converged().into());
        Value::Object(entry)
    };
    let (best, fits) = (&selection.best().spec, selection.candidates().iter().map(entry));
    let mut all = json!({"model": best.kind.to_string(), "best": best.states, "fits": fits.collect::<Vec<_>>()});
    if let Some(RatioTests(tests)) = tests {
        let entry = |&RatioTest { states, statistic, draws, p_value, .. }: &RatioTest| json!({"k": states, "statistic": statistic, "draws": draws, "p_value": p_value});
        all["tests"] = tests.iter().map(entry).collect();
    }
    all
}
