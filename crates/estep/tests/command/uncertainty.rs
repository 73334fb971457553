//! Standard errors and the bootstrap.

use serde_json::{Value, json};

use crate::{Folder, assert_close, numbers};

const QUICK: &str = "--restarts 1 --search none";

/// The same nesting and keys, with nothing in the place of each number or text.
fn shape(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), shape(value))).collect()
        }
        _ => Value::Null,
    }
}

#[test]
fn errors_and_intervals_have_the_shapes_of_the_fields() {
    let folder = Folder::new();
    for model in [
        "gaussian-hmm data.csv -k 2 --columns x,y --covariance diag",
        "mixed-mixture data.csv -k 2 --columns x,sky,mood",
        "structural data.csv --columns x --inputs dose",
    ] {
        let file = folder
            .json(&format!("fit {model} {QUICK} --standard-errors --bootstrap 9 --level 0.8"));
        let (fit, bootstrap) = (&file["fit"], &file["fit"]["bootstrap"]);
        assert_eq!((&bootstrap["draws"], &bootstrap["level"]), (&json!(9), &json!(0.8)));
        for part in [
            &fit["standard_errors"],
            &fit["no_standard_error"],
            &bootstrap["lower"],
            &bootstrap["upper"],
        ] {
            let groups = (0..file["families"].as_array().map_or(0, Vec::len))
                .map(|at| (&part["families"][at], &file["families"][at]));
            for (part, fields) in groups.chain([(part, &file)]) {
                let mut entries = part
                    .as_object()
                    .unwrap()
                    .iter()
                    .filter(|entry| entry.0 != "families")
                    .peekable();
                assert!(
                    entries.peek().is_some()
                        && entries.all(|(name, value)| shape(value) == shape(&fields[name])),
                    "{part}"
                );
            }
        }
        folder.write("m.json", &file.to_string()).run("score m.json data.csv");
    }
}

#[test]
fn a_null_has_its_reason_and_the_summary_needs_no_option() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n1,5\n2,3\n3,9\n6,3\n");
    let line = "fit gaussian-mixture d.csv -k 1 --covariance diag -o m.json";
    assert!(
        folder.run(line).contains("3.0000 (0.935)")
            && !folder.read("m.json").contains("standard_error")
    );
    folder.run(&format!("{line} --standard-errors"));
    let fit = &serde_json::from_str::<Value>(&folder.read("m.json")).unwrap()["fit"];
    assert_close(
        &numbers(&fit["standard_errors"]["means"]),
        &[f64::sqrt(3.5 / 4.0), f64::sqrt(6.0 / 4.0)],
        1e-6,
    );
    assert_eq!(fit["standard_errors"]["weights"], json!([null]));
    assert_eq!(fit["no_standard_error"]["covariances"], json!([[["", "fixed"], ["fixed", ""]]]));
    let text = folder.run(&format!("{line} --bootstrap 39"));
    assert!(
        text.contains("95% intervals, from 39 draws") && text.contains("means: state 0, y"),
        "{text}"
    );
}

#[test]
fn select_tests_each_k_against_the_next() {
    let (folder, line) =
        (Folder::new(), format!("select poisson-mixture d.csv -k 1..3 {QUICK} --bootstrap 19"));
    folder.write("d.csv", &format!("n\n{}", "1\n2\n3\n2\n30\n26\n34\n".repeat(5)));
    let tests = &folder.json(&format!("{line} --json"))["tests"];
    assert_eq!(
        (&tests[0]["k"], &tests[0]["p_value"], &tests[1]["k"]),
        (&json!(1), &json!(0.05), &json!(2))
    );
    assert!(
        tests[1]["p_value"].as_f64() > Some(0.5) && folder.run(&line).contains("\n2 against 3 ")
    );
}

#[test]
fn what_cannot_be_done_is_refused_before_the_fit() {
    let folder = Folder::new();
    let row = |row: usize| Vec::from_iter((0..70).map(|j| (row * j % 11).to_string())).join(",");
    folder.write("wide.csv", &Vec::from_iter((0..90).map(row)).join("\n"));
    folder.fails(
        "fit gaussian-mixture wide.csv -k 1 --standard-errors",
        1,
        &["2555 free parameters", "limit of 2000"],
    );
    folder.fails(
        "fit poisson-mixture data.csv --columns visits -k 2 --bootstrap 10",
        1,
        &["from 39 to"],
    );
    folder.fails(
        "select poisson-mixture data.csv --columns visits -k 2,4 --bootstrap 99",
        2,
        &["needs both"],
    );
}
