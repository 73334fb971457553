//! Inputs, lags and covariates, from the options to the model file and back.

use crate::{Folder, assert_close, column, numbers};

#[test]
fn a_model_file_remembers_the_roles_of_its_columns() {
    let folder = Folder::new();
    let summary = folder.run(
        "fit gaussian-hmm data.csv -k 2 --columns x --lags 1 --inputs dose,b --covariates visits,dose \
         --restarts 1 --search none -o m.json --report m.html",
    );
    for part in
        ["x ~ dose", "x ~ x[t-1]", "from state 1 ~ visits", "stays at the means", "visits, dose"]
    {
        assert!(
            summary.contains(part) && folder.read("m.html").contains(part),
            "{part}: {summary}"
        );
    }
    assert!(["Regressions", "Covariates"].iter().all(|part| folder.read("m.html").contains(part)));
    let saved: serde_json::Value = serde_json::from_str(&folder.read("m.json")).unwrap();
    let score = folder.json("score m.json data.csv --json");
    assert_close(
        &numbers(&score["log_likelihood"]),
        &numbers(&saved["fit"]["log_likelihood"]),
        1e-10,
    );
    assert_eq!(score["parameters"], 1 + 2 * 3 + 2 * 5);
    let rows = folder.read("data.csv").lines().count() - 1;
    assert_eq!(column(&folder.run("predict m.json data.csv"), "state").len(), rows);

    // A column with two roles is given once, and written once.
    folder
        .write("next.csv", "visits,b,dose\n1,2,3\n4,5,6\n")
        .write("other.csv", "v,b,dose\n1,2,3\n4,5,6\n");
    let sample = folder.run("sample m.json --future next.csv");
    assert!(sample.starts_with("x,dose,b,visits\n") && sample.ends_with(",6,5,4\n"), "{sample}");
    assert_eq!(folder.run("sample m.json --future other.csv --covariates v,dose"), sample);
    assert_eq!(
        column(&folder.run("forecast m.json data.csv --future next.csv"), "mean_0").len(),
        2
    );
    folder.fails("sample m.json -n 3", 2, &["--future"]);
}

#[test]
fn the_regression_of_a_group_can_be_held() {
    let folder = Folder::new();
    let groups = "--family poisson:visits --family categorical:sky";
    folder.run(&format!("fit mixed-hmm data.csv -k 2 {groups} --inputs dose --iters 2 -o m.json"));
    let held = folder.json("fit mixed-hmm data.csv --init m.json --fix coefficients --iters 2");
    assert_eq!(held["families"][0]["fixed"][0], "coefficients");
}

#[test]
fn options_that_do_not_suit_the_model_are_refused() {
    let folder = Folder::new();
    folder.write("gap.csv", "n,u\n1,2\n3,NA\n2,5\n");
    for (line, status, parts) in [
        ("poisson-hmm data.csv -k 2 --columns visits --lags 1", 2, &["--lags", "poisson-hmm"][..]),
        ("categorical-hmm data.csv -k 2 --columns sky --inputs dose", 2, &["--inputs"]),
        ("lgssm data.csv -k 2 --columns x --covariates dose", 2, &["--covariates"]),
        ("gaussian-hmm data.csv -k 2 --columns x --covariates x", 1, &["used twice"]),
        ("gaussian-hmm data.csv -k 2 --columns x --lags 99999999", 1, &["limit"]),
        ("gaussian-hmm data.csv --init gaussian-hmm.json --lags 1", 1, &["--lags is 1"]),
        ("gaussian-hmm data.csv --init gaussian-hmm.json --covariates dose", 1, &["0 covariates"]),
        ("gaussian-hmm data.csv --init gaussian-hmm.json --fix intercepts", 1, &["intercepts"]),
        ("poisson-mixture gap.csv -k 1 --covariates u", 1, &["line 3", "column u", "missing"]),
    ] {
        folder.fails(&format!("fit {line}"), status, parts);
    }
}
