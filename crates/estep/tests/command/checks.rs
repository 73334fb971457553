//! Each row's results, filled cells, bands and intervals.

use crate::{Folder, SAVED, assert_close, column, numbers};

const MIXED: &str = r#"{"format": 2, "model": "mixed-mixture", "columns": ["kind", "bill"],
    "symbols": [["short", "long"], []], "weights": [0.3, 0.7], "families": [
    {"family": "categorical", "columns": [0], "probabilities": [[1, 0], [0, 1]]},
    {"family": "gaussian", "columns": [1], "means": [[39], [47]], "covariances": [[[6.25]], [[9]]]}]}"#;

fn header(csv: &str) -> &str {
    csv.lines().next().unwrap()
}

#[test]
fn rows_add_up_to_the_score() {
    let folder = Folder::new();
    for (name, _) in SAVED {
        let rows = folder.run(&format!("score {name}.json data.csv --rows"));
        let score = folder.json(&format!("score {name}.json data.csv --json"));
        let total = column(&rows, "log_density").iter().sum();
        assert_close(&[total], &numbers(&score["log_likelihood"]), 1e-12);
    }
}

#[test]
fn an_outlier_stands_out_and_gaps_are_filled() {
    let folder = Folder::new();
    folder.write("m.json", MIXED);
    folder.write("birds.csv", "id,nest,kind,bill\na,1,long,390\nb,2,short,\nc,1,,39\n");
    let rows = folder.run("score m.json birds.csv --rows --keep id --group nest");
    assert_eq!(header(&rows), "id,log_density,fitted_1,residual_1,p_kind_short,p_kind_long");
    let lines: Vec<Vec<&str>> = rows.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!([lines[2][0], lines[2][3]], ["b", ""]);
    assert_close(&[lines[1][3].parse().unwrap()], &[114.336452658], 1e-10);
    assert_close(&column(&rows, "fitted_1"), &[44.6; 3], 1e-14);
    assert!(folder.run("score m.json birds.csv --rows --names").contains(",residual_bill,"));

    let filled = folder.run("predict m.json birds.csv --fill --keep id --group nest");
    assert_eq!(filled, "id,kind,bill\na,long,390\nb,short,39\nc,short,39\n");

    let ahead = folder.run("forecast m.json birds.csv --steps 2 --level 0.95 --names");
    let names = "step,mean_bill,var_bill,p_kind_short,p_kind_long,lower_bill,upper_bill";
    assert_eq!((header(&ahead), column(&ahead, "step")), (names, vec![1.0, 2.0]));
    // From SciPy.
    assert_close(&column(&ahead, "lower_bill"), &[35.5399741634; 2], 1e-10);
    assert_close(&column(&ahead, "upper_bill"), &[52.4082299409; 2], 1e-10);
}

#[test]
fn a_level_has_its_band_and_its_years() {
    let folder = Folder::new();
    let level = r#""variances": {"irregular": 2, "level": 1}"#;
    let file = format!(r#"{{"format": 2, "model": "structural", "columns": ["y"], {level}}}"#);
    folder.write("start.json", &file).write("y.csv", "year,y\n2001,1\n2002,\n2003,7\n");
    folder.run("fit structural y.csv --time year --init start.json --iters 0 -o m.json");

    // The middle level is seen twice, each time with the variance 3.
    let band = folder.run("predict m.json y.csv --signal --level 0.9");
    assert_eq!(header(&band), "year,signal_0,var_0,lower_0,upper_0");
    let middle = ["signal_0", "var_0", "upper_0"].map(|name| column(&band, name)[1]);
    assert_close(&middle, &[4.0, 1.5, 4.0 + 1.6448536269514722 * 1.5_f64.sqrt()], 1e-12);
    assert_close(&column(&folder.run("predict m.json y.csv --fill"), "y"), &[1.0, 4.0, 7.0], 1e-12);

    // Nothing foresees the first row, which only fixes the level.
    let rows = folder.run("score m.json y.csv --rows --keep year");
    assert_eq!(header(&rows), "year,log_density,fitted_0,residual_0");
    assert!(rows.lines().nth(1).unwrap().ends_with(",,"), "{rows}");
    let ahead = folder.run("forecast m.json y.csv --steps 1 --level 0.95");
    assert!(ahead.starts_with("year,mean_0,var_0,lower_0,upper_0\n2004,"), "{ahead}");

    // Data need not have the years, and the first file decides whether they are shown.
    folder.write("bare.csv", "y\n1\n2\n");
    assert_eq!(header(&folder.run("predict m.json bare.csv y.csv --fill")), "y");
    folder.fails("predict m.json y.csv bare.csv --fill", 1, &["bare.csv", "year"]);
}

#[test]
fn options_that_do_not_suit_are_refused() {
    let folder = Folder::new();
    for (line, complaint) in [
        ("forecast lgssm.json data.csv --steps 1 --level 95", "between 0 and 1"),
        ("forecast categorical-hmm.json data.csv --steps 1 --level 0.9", "for numbers"),
        ("predict poisson-hmm.json data.csv --signal", "structural"),
        ("predict lgssm.json data.csv --fill --method filter", "--method"),
        ("predict lgssm.json data.csv --level 0.9", "--signal"),
        ("score lgssm.json data.csv --keep x", "--rows"),
    ] {
        folder.fails(line, 2, &[complaint]);
    }
}
