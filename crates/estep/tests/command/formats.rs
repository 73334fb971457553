//! Model files that earlier versions saved, and what a file remembers.

use std::{fs, path::Path};

use estep_model::{AnyModel, Covariance, Field, Kind, ModelFile};
use serde_json::Value;

use crate::{Folder, SAVED, assert_close, numbers};

/// What must not change when a model is read and written again.
fn contents(mut model: Value) -> Value {
    model.as_object_mut().unwrap().retain(|key, _| !["fit", "format"].contains(&key.as_str()));
    model
}

#[track_caller]
fn assert_keeps_its_meaning_and_its_bits(folder: &Folder, name: &str, data: &str) {
    let saved: Value = serde_json::from_str(&folder.read(name)).unwrap();
    let score = folder.json(&format!("score {name} {data} --json"));
    let [found, expected] =
        [&score, &saved["fit"]].map(|record| numbers(&record["log_likelihood"]));
    assert_close(&found, &expected, 1e-9);

    let kind = saved["model"].as_str().unwrap();
    let groups = saved["families"].as_array().into_iter().flatten();
    let fixed = groups.chain([&saved]).filter_map(|object| object["fixed"].as_array()).flatten();
    let fix: String = fixed.map(|name| format!(" --fix {}", name.as_str().unwrap())).collect();
    let again = folder.json(&format!("fit {kind} {data} --init {name} --iters 0{fix}"));
    assert_eq!(contents(again), contents(saved), "{name}");
}

#[test]
fn format_1_keeps_its_meaning_and_its_bits() {
    let folder = Folder::new();
    for (name, _) in SAVED {
        assert_keeps_its_meaning_and_its_bits(&folder, &format!("{name}.json"), "data.csv");
    }
}

/// The name and the text of each file in `tests/format-2` or a later such folder.
fn saved(format: u32) -> impl Iterator<Item = (String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}"));
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(|entry| {
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    })
}

#[test]
fn format_2_keeps_its_meaning_and_its_bits() {
    let folder = Folder::new();
    folder.write("wide.csv", &wide(101, 12));
    for (name, text) in saved(2) {
        let data = if name.contains("wide") { "wide.csv" } else { "data.csv" };
        assert_keeps_its_meaning_and_its_bits(folder.write(&name, &text), &name, data);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["format"], 2);
    }
}

#[test]
fn format_3_keeps_its_meaning_and_its_bits() {
    let folder = Folder::new();
    saved(3).for_each(|(name, text)| _ = folder.write(&name, &text));
    folder.write("bare.csv", folder.read("shops.csv").split_once('\n').unwrap().1);
    for (name, text) in
        saved(3).filter(|(name, _)| is_of_one_model(name) && !name.starts_with("prior"))
    {
        let data = match &name {
            _ if name.starts_with("beta") => "shares.csv",
            _ if name.contains("positions") => "bare.csv",
            // A file that is named after its kind alone is of the table that every folder has.
            _ if name.trim_end_matches(".json").parse::<Kind>().is_ok() => "data.csv",
            _ => "shops.csv",
        };
        assert_keeps_its_meaning_and_its_bits(&folder, &name, data);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["format"], 3);
    }
}

#[test]
fn a_prior_and_a_posterior_keep_their_meaning_and_their_bits() {
    let folder = Folder::new();
    saved(3).for_each(|(name, text)| _ = folder.write(&name, &text));
    let files = Vec::from_iter(saved(3).filter(|(name, _)| name.starts_with("prior")));
    assert_eq!(files.len(), 3);
    for (name, text) in files {
        let saved: Value = serde_json::from_str(&text).unwrap();
        let score = folder.json(&format!("score {name} shops.csv --json"));
        let [found, expected] =
            [&score, &saved["fit"]].map(|record| numbers(&record["log_likelihood"]));
        assert_close(&found, &expected, 1e-9);
        let read = ModelFile::parse(&name, text.as_bytes()).unwrap();
        let again = ModelFile::new(&read.model::<AnyModel>().unwrap(), read.schema()).unwrap();
        let again = serde_json::from_str(&again.with_prior(read.prior()).to_json(None)).unwrap();
        assert_eq!(contents(again), contents(saved), "{name}");
    }
}

fn is_of_one_model(name: &str) -> bool {
    name.ends_with(".json") && name != "by-group.json"
}

#[test]
fn a_file_of_groups_keeps_its_meaning_and_its_bits() {
    let folder = Folder::new();
    saved(3).for_each(|(name, text)| _ = folder.write(&name, &text));
    let saved: Value = serde_json::from_str(&folder.read("by-group.json")).unwrap();
    let scores = folder.json("score by-group.json shops.csv --json");
    let again = folder.json("fit poisson-hmm shops.csv --init by-group.json --iters 0");
    for place in 0..2 {
        let [saved, score, again] = [&saved, &scores, &again].map(|all| &all["groups"][place]);
        assert_close(&numbers(&score["log_likelihood"]), &numbers(&saved["log_likelihood"]), 1e-9);
        assert_eq!(contents(again["model"].clone()), contents(saved["model"].clone()));
    }
    assert!(saved["groups"][2]["error"].is_string());
}

/// What is wanted comes from the registry, so a new family, field or form needs a saved file.
#[test]
fn there_is_a_file_of_everything() {
    let files = saved(2).chain(saved(3)).filter(|(name, _)| is_of_one_model(name));
    let files = files.map(|(name, text)| ModelFile::parse(&name, text.as_bytes()).unwrap());
    let (files, mut lacking) = (Vec::from_iter(files), Vec::new());
    let mut require = |what: String, wanted: &dyn Fn(Kind, &Field) -> bool| {
        let has =
            |file: &ModelFile| file.parameters().fields.iter().any(|f| wanted(file.kind(), f));
        lacking.extend((!files.iter().any(has)).then_some(what));
    };
    for kind in Kind::all() {
        require(kind.to_string(), &|other, _| other == kind);
        let of_family = kind.family().map_or(Vec::new(), |family| family.all_fields());
        for spec in kind.fields() {
            // A family's field may be shown in either model, and a model's with any family.
            let is_kin = |other: Kind| match of_family.contains(&spec) {
                true => other.family() == kind.family(),
                false => other.fields().contains(&spec),
            };
            let is_it = |other, field: &Field| is_kin(other) && field.spec.name == spec.name;
            require(format!("{} in {kind}", spec.name), &is_it);
            if spec.is_structured {
                let is_compact = |other, field: &Field| is_it(other, field) && field.is_diagonal();
                require(format!("{} as variances in {kind}", spec.name), &is_compact);
            }
        }
    }
    for form in Covariance::ALL {
        require(form.code().into(), &|other, field| {
            other != Kind::Lgssm && field.structure == Some(form)
        });
    }
    require("a regression in a group".into(), &|_, f| {
        f.group.is_some() && f.spec.name == "intercepts"
    });
    require("a fixed field".into(), &|_, field| field.fixed);
    require("fixed entries".into(), &|_, field| !field.ties.fixed.is_empty());
    require("shared entries".into(), &|_, field| !field.ties.shared.is_empty());
    let current = Vec::from_iter(saved(3).map(|(name, _)| name));
    let names = Kind::all().map(|kind| format!("{kind}.json"));
    lacking.extend(
        names.filter(|name| !current.contains(name)).map(|name| format!("format-3/{name}")),
    );
    assert!(lacking.is_empty(), "no file has {lacking:#?}");
}

#[test]
fn score_counts_the_parameters_that_fit_did() {
    let folder = Folder::new();
    let summary = folder
        .run("fit gaussian-hmm data.csv --init gaussian-hmm.json --fix means,initial -o held.json");
    let score = folder.json("score held.json data.csv --json");
    assert_eq!(score["parameters"], 2 + 6);
    assert!(summary.contains(&format!("{:.4}", score["bic"].as_f64().unwrap())), "{summary}");

    // Only --fix holds a field, so a fit in two stages frees it.
    let (_, _, warnings) =
        folder.outcome("fit gaussian-hmm data.csv --init held.json --fix initial -o next.json");
    assert!(warnings.contains("means held") && !warnings.contains("initial held"), "{warnings}");
    assert_eq!(folder.json("score next.json data.csv --json")["parameters"], 2 + 6 + 4);
}

/// A table with no header.
pub(crate) fn wide(columns: usize, rows: usize) -> String {
    let cell =
        |row: usize, j: usize| format!("{}.5", (row * row * 31 + j * (row + 7) + j * j) % 101);
    let line = |row| (0..columns).map(|j| cell(row, j)).collect::<Vec<_>>().join(",") + "\n";
    (0..rows).map(line).collect()
}
