//! Columns of several types in one model.

use serde_json::json;

use crate::{Folder, assert_close, numbers};

#[test]
fn text_is_categorical_unless_families_are_named() {
    let folder = Folder::new();
    let inferred = folder.json("fit mixed-hmm data.csv -k 2 --columns x,sky,y");
    let groups = &inferred["families"];
    assert_eq!((&groups[0]["family"], &groups[0]["columns"]), (&json!("gaussian"), &json!([0, 2])));
    assert_eq!((&groups[1]["family"], &groups[1]["columns"]), (&json!("categorical"), &json!([1])));

    let named =
        folder.json("fit mixed-hmm data.csv -k 2 --family categorical:sky --family gaussian:x,y");
    assert_eq!(named["columns"], json!(["sky", "x", "y"]));
    let [inferred, named] = [inferred, named].map(|file| numbers(&file["fit"]["log_likelihood"]));
    assert_close(&inferred, &named, 1e-6);
}

#[test]
fn every_command_takes_a_mixed_model() {
    let folder = Folder::new();
    folder.write("d.csv", "code,visits\n2,0\n1,3\n").write(
        "m.json",
        r#"{"format": 2, "model": "mixed-mixture", "columns": ["visits", "code"],
        "symbols": [[], [2, 1]], "weights": [1], "families": [
        {"family": "poisson", "columns": [0], "rates": [[1]]},
        {"family": "categorical", "columns": [1], "probabilities": [[0.75, 0.25]]}]}"#,
    );
    let score = folder.json("score m.json d.csv --json");
    assert_close(&numbers(&score["log_likelihood"]), &[f64::ln(0.75 * 0.25 / 6.0) - 2.0], 1e-12);
    assert_eq!(folder.run("predict m.json d.csv"), "state,p_0\n0,1\n0,1\n");
    assert_eq!(
        folder.run("forecast m.json d.csv --steps 1"),
        "mean_0,var_0,p_code_2,p_code_1\n1,1,0.75,0.25\n"
    );
    folder.run("sample m.json -n 200 -o drawn.csv");
    let again = folder.json("fit mixed-mixture drawn.csv --init m.json --fix rates");
    assert_eq!(again["families"][0]["rates"], json!([[1.0]]));
    assert_close(&numbers(&again["families"][1]["probabilities"]), &[0.75, 0.25], 0.1);
    folder.fails("fit mixed-mixture d.csv --init m.json --fix means", 2, &["no such field"]);
    let other = "--family gamma:visits --family categorical:code";
    folder.fails(&format!("fit mixed-mixture d.csv --init m.json {other}"), 1, &["differs"]);
}

#[test]
fn families_must_share_out_the_columns() {
    let folder = Folder::new();
    for (options, status, part) in [
        ("--family gaussian", 2, "such as gaussian:"),
        ("--family normal:x", 2, "the families are gaussian"),
        ("--family gaussian:x --family gamma:x", 1, "is used twice"),
        ("--family gaussian:x --columns x,y", 1, "has no family"),
        ("--family gaussian:x,y --columns x", 1, "is not among --columns"),
        ("--family gaussian:x,sky", 1, "its family is for numbers"),
        ("--family categorical:sky --family poisson:x", 1, "is not a count"),
    ] {
        folder.fails(&format!("fit mixed-mixture data.csv -k 2 {options}"), status, &[part]);
    }
    folder.fails("fit gaussian-hmm data.csv -k 2 --family gamma:x", 2, &["--family is for mixed"]);
}

#[test]
fn a_column_of_dates_is_categorical_only_on_request() {
    let folder = Folder::new();
    let row =
        |t: usize| format!("{},2020-{:02}-{:02},{}\n", t * t % 17, 1 + t % 2, 1 + t % 15, t % 2);
    folder.write("d.csv", &format!("x,joined,shop\n{}", String::from_iter((0..50).map(row))));
    for by in ["", "--by shop"] {
        let line = format!("fit mixed-mixture d.csv -k 2 {by}");
        folder.fails(&line, 1, &["\"joined\" has 30 different values in 50 rows"]);
    }
    let named = folder.json("fit mixed-mixture d.csv -k 1 --family categorical:joined");
    assert_eq!(named["symbols"].as_array().unwrap().len(), 30);
}
