use estep_hmm::Hmm;
use estep_io::{ModelFile, Schema, Stored};
use estep_lgssm::Lgssm;
use estep_mixture::{Categorical, Covariance, Gaussian, Mixture, faer::mat};

use crate::names;

const MIXTURE: &str = r#"{"format": 1, "model": "gaussian-mixture", "columns": ["a", "b"],
    "weights": [0.5, 0.5], "means": [[0, 0], [3, 4]],
    "covariances": [[[1, 0.5], [0.5, 2]], [[1, 0], [0, 1]]]}"#;

const HMM: &str = r#"{"format": 1, "model": "categorical-hmm", "symbols": ["x", "y", 3],
    "initial": [1, 0], "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "probabilities": [[0.33, 0.33, 0.33], [0, 0.5, 0.5]]}"#;

const LGSSM: &str = r#"{"format": 1, "model": "lgssm", "transition": [[1]], "transition_noise": [[2]],
    "observation": [[1], [3]], "observation_noise": [[4, 1], [1, 5]],
    "initial_mean": [0], "initial_covariance": [[6]]}"#;

fn parse(text: &str) -> ModelFile {
    ModelFile::parse("m.json", text.as_bytes()).unwrap()
}

/// Each case changes one part of a valid file, and gives the field that must be named.
#[track_caller]
fn assert_faults<M: Stored>(valid: &str, cases: &[(&str, &str, &str)]) {
    assert!(parse(valid).model::<M>().is_ok());
    for (part, replacement, field) in cases {
        let text = valid.replacen(part, replacement, 1);
        let result = ModelFile::parse("m.json", text.as_bytes()).and_then(|file| file.model::<M>());
        let Err(error) = result else { panic!("{replacement} was accepted") };
        assert!(
            error.to_string().starts_with(&format!("m.json: field \"{field}\"")),
            "{replacement}: {error}"
        );
    }
}

#[test]
fn a_wrong_file_is_refused_by_field() {
    assert_faults::<Mixture<Gaussian>>(
        MIXTURE,
        &[
            ("\"format\": 1", "\"format\": 2", "format"),
            ("\"format\": 1,", "", "format"),
            ("gaussian-mixture", "gausian-mixture", "model"),
            ("\"means\"", "\"mean\"", "mean"),
            ("\"weights\": [0.5, 0.5],", "", "weights"),
            ("\"means\"", "\"weights\": [1, 0], \"means\"", "weights"),
            ("[0.5, 0.5]", "[0.5, 0.4]", "weights"),
            ("[0.5, 0.5]", "[1.5, -0.5]", "weights"),
            ("[0.5, 0.5]", "[]", "weights"),
            ("[[0, 0], [3, 4]]", "[[0, 0]]", "means"),
            ("[3, 4]", "[3]", "means"),
            ("[3, 4]", "3", "means"),
            ("[3, 4]", "[3, null]", "means"),
            ("[3, 4]", "[3, NaN]", "means"),
            ("[3, 4]", "[3, 1e999]", "means"),
            ("[0.5, 2]", "[0.5, -2]", "covariances"),
            ("[0.5, 2]", "[0.1, 2]", "covariances"),
            ("\"means\"", "\"covariance\": \"diag\", \"means\"", "covariances"),
            ("\"means\"", "\"covariance\": \"banded\", \"means\"", "covariance"),
            ("[\"a\", \"b\"]", "[\"a\"]", "columns"),
        ],
    );
    assert_faults::<Hmm<Categorical>>(
        HMM,
        &[
            ("[0.2, 0.8]", "[0.2, 0.7]", "transitions"),
            ("[0.2, 0.8]", "[0.2, 0.4, 0.4]", "transitions"),
            ("\"y\", 3", "\"y\"", "symbols"),
            ("\"y\", 3", "\"y\", \"x\"", "symbols"),
            ("[\"x\", \"y\", 3]", "[[\"x\"], [\"y\"]]", "probabilities"),
        ],
    );
    assert_faults::<Lgssm>(
        LGSSM,
        &[
            ("[[2]]", "[[-2]]", "transition_noise"),
            ("[1, 5]", "[1, 0.1]", "observation_noise"),
            ("\"initial_mean\"", "\"covariance\": \"diag\", \"initial_mean\"", "observation_noise"),
            (
                "\"initial_mean\"",
                "\"observation_offset\": [1], \"initial_mean\"",
                "observation_offset",
            ),
            ("\"initial_mean\"", "\"inputs\": [\"u\"], \"initial_mean\"", "inputs"),
        ],
    );
}

#[test]
fn numbers_and_names_read_back_exactly() {
    let means = mat![[0.1 + 0.2, -5e-324], [1e100 / 3.0, f64::MIN_POSITIVE]];
    let covariance = mat![[1.0 / 3.0, 1e-17], [1e-17, 7e22 / 9.0]];
    let family =
        Gaussian::new(means.clone(), vec![covariance.clone(); 2], Covariance::Tied).unwrap();
    let model = Mixture::new(&[1.0 / 3.0, 1.0 - 1.0 / 3.0], family).unwrap();
    let schema =
        Schema { columns: 2, column_names: Some(names("\"é\",\\\n")), ..Schema::default() };

    let file = parse(&ModelFile::new(&model, &schema).unwrap().to_json(None));
    let again: Mixture<Gaussian> = file.model().unwrap();
    assert_eq!((file.schema(), again.weights()), (&schema, model.weights()));
    assert_eq!(
        (again.family().means().to_owned(), again.family().covariance(1)),
        (means, covariance)
    );
    assert_eq!(again.family().structure(), Covariance::Tied);
}

#[test]
fn a_file_saved_on_windows_opens() {
    let text = format!("\u{feff}{}", MIXTURE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse(&text), parse(MIXTURE));
    assert_eq!(ModelFile::parse("m.json", &utf16).unwrap(), parse(MIXTURE));
}

#[test]
fn a_start_may_change_structure_unless_that_moves_a_held_field() {
    let file = parse(MIXTURE);
    let model: Mixture<Gaussian> =
        file.model_with(Some(Covariance::Diagonal), &names("means")).unwrap();
    assert_eq!(model.family().covariance(0), mat![[1.0, 0.0], [0.0, 2.0]]);
    assert!(
        file.model_with::<Mixture<Gaussian>>(Some(Covariance::Diagonal), &names("covariances"))
            .is_err()
    );
    assert!(file.model_with::<Mixture<Gaussian>>(None, &names("rates")).is_err());
    assert!(file.model::<Hmm<Gaussian>>().is_err());
}
