//! Inputs of text, blank inputs, and weights.

use estep_io::estep_model::Spec;
use estep_io::{Options, Table};

use crate::{assert_refused, names, read};

fn with_inputs(kind: &str) -> Options {
    let needs = Spec::new(kind.parse().unwrap(), 2).needs();
    Options { inputs: names("u"), needs, ..Options::default() }
}

fn inputs(table: &Table) -> &[f64] {
    table.data().unwrap().inputs()
}

#[test]
fn text_is_a_factor() {
    let options = with_inputs("gaussian-mixture");
    let table = read("y,u\n1,wood\n2,bog\n3,marsh\n", &options);
    assert_eq!(inputs(&table), [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]);
    assert_eq!(table.schema().input_headings(), ["u=marsh", "u=wood"]);

    let fitted = Options { schema: Some(table.schema().clone()), ..Options::default() };
    assert_eq!(inputs(&read("u,y\nwood,1\n", &fitted)), [0.0, 1.0]);
    assert_refused("y,u\n1,wood\n2,fen\n", &fitted, &["line 3, column u", "level \"fen\""]);
    assert_refused("y,u\n1,wood\n2,wood\n", &options, &["column u", "two levels"]);
    assert_refused("y,u\n1,?\n2,1.5\n3,2\n", &options, &["line 2, column u", "--missing '?'"]);
    assert_eq!(inputs(&read("y,u\n1,TRUE\n2,FALSE\n", &options)), [1.0, 0.0]);
}

#[test]
fn a_blank_input_is_allowed_where_it_cannot_matter() {
    let (hmm, text) = (with_inputs("gaussian-hmm"), "y,u\n1,5\n,None\n3,7\n");
    let table = read(text, &hmm);
    assert_eq!([0, 1, 2].map(|row| table.has_inputs(row)), [true, false, true]);
    assert_refused("y,u\n1,5\n2,\n", &hmm, &["line 3, column u", "missing"]);
    // An input pushes the state of this model, whether or not the row has values.
    assert_refused(text, &with_inputs("lgssm"), &["line 3, column u", "missing"]);

    let mut lagged = hmm.clone();
    lagged.needs.lags = 1;
    assert_eq!(read("y,u\n1,\n2,6\n", &lagged).rows(), 2);
    let covariate =
        Options { inputs: Vec::new(), covariates: names("u"), time: Some("t".into()), ..hmm };
    let table = read("t,y,u\n1,1,\n2,1,5\n3,,\n5,2,7\n", &covariate);
    assert_eq!(inputs(&table), [5.0, 5.0, 5.0, 5.0, 7.0]);
}

#[test]
fn whole_weights_are_counts_and_others_have_a_mean_of_1() {
    let weights = |text: &str, options: &Options| {
        let table = read(text, options);
        (table.data().unwrap().weights().unwrap().to_vec(), table.schema().has_sampling_weights)
    };
    let counts = Options { weights: Some("w".into()), ..Options::default() };
    let sampling = Options { sampling_weights: Some("w".into()), ..Options::default() };
    assert_eq!(weights("y,w\n1,10\n2,30\n", &counts), (vec![10.0, 30.0], false));
    assert_eq!(weights("y,w\n1,10\n2,30\n", &sampling), (vec![0.5, 1.5], true));
    assert_eq!(weights("y,w\n1,0.25\nNA,\n2,0.75\n", &counts), (vec![0.5, 0.0, 1.5], true));
}

#[test]
fn a_space_that_does_not_break_splits_no_group() {
    let options = Options { group: Some("id".into()), ..Options::default() };
    assert_eq!(read("id,y\nNew York,1\nOslo,5\nNew\u{a0}York,2\n", &options).lengths(), [2, 1]);
}
