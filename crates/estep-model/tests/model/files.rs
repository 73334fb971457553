use estep_model::estep_hmm::Hmm;
use estep_model::estep_lgssm::Lgssm;
use estep_model::estep_mixture::{Bernoulli, Categorical, Gaussian, Mixture};
use estep_model::faer::mat;
use estep_model::{
    AnyModel, Covariance, Data, Described, Em, Model, ModelFile, Schema, Spec, load, save,
};

const MIXTURE: &str = r#"{"format": 1, "model": "gaussian-mixture", "columns": ["a", "b"],
    "weights": [0.5, 0.5], "means": [[0, 0], [3, 4]],
    "covariances": [[[1, 0.5], [0.5, 2]], [[1, 0], [0, 1]]]}"#;

const HMM: &str = r#"{"format": 1, "model": "categorical-hmm", "symbols": ["x", "y", 3],
    "initial": [1, 0], "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "probabilities": [[0.33, 0.33, 0.33], [0, 0.5, 0.5]]}"#;

const LGSSM: &str = r#"{"format": 1, "model": "lgssm", "transition": [[1]], "transition_noise": [[2]],
    "observation": [[1], [3]], "observation_noise": [[4, 1], [1, 5]],
    "initial_mean": [0], "initial_covariance": [[6]]}"#;

const MIXED: &str = r#"{"format": 2, "model": "mixed-mixture", "symbols": [[], ["x", "y"], []],
    "weights": [1], "families": [
    {"family": "gaussian", "columns": [2, 0], "covariance": "diag", "means": [[0, 1]], "covariances": [[2, 3]]},
    {"family": "categorical", "columns": [1], "fixed": ["probabilities"], "probabilities": [[0.5, 0.5]]}]}"#;

fn parse(text: &str) -> ModelFile {
    ModelFile::parse("m.json", text.as_bytes()).unwrap()
}

/// Each case changes one part of a valid file, and gives the field that must be named.
#[track_caller]
fn assert_faults<M: Described>(valid: &str, cases: &[(&str, &str, &str)]) {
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
            ("\"format\": 1", "\"format\": 4", "format"),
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
    assert_faults::<AnyModel>(
        MIXED,
        &[
            ("[2, 0]", "[2, 1]", "families"),
            ("[2, 0]", "[2, 4000000000]", "families"),
            ("[2, 0]", "[2, -1]", "columns"),
            ("[2, 0]", "[2, 0, 3]", "means"),
            ("\"families\": [", "\"families\": [1, ", "families"),
            ("\"gaussian\"", "\"mixed\"", "family"),
            ("\"means\"", "\"rates\"", "rates"),
            ("[[2, 3]]", "[[2, -3]]", "covariances"),
            ("\"diag\"", "\"spherical\"", "covariances"),
            ("\"diag\"", "\"full\"", "covariances"),
            ("[\"probabilities\"]", "[\"means\"]", "fixed"),
            ("[[], [\"x\", \"y\"], []]", "[[\"x\", \"y\"], [], []]", "symbols"),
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
    let schema = Schema {
        columns: 2,
        column_names: Some(vec!["\"é\"".into(), "\\\n".into()]),
        ..Schema::default()
    };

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
    let held = |name| parse(MIXTURE).parameters().clone().with_fixed(&[name]);
    let reshaped = |structure| {
        let parameters = held("means").unwrap().with_covariance(structure).unwrap();
        Mixture::<Gaussian>::from_parameters(&parameters).unwrap().family().covariance(0)
    };
    assert_eq!(reshaped(Covariance::Diagonal), mat![[1.0, 0.0], [0.0, 2.0]]);
    assert_eq!(reshaped(Covariance::Spherical), mat![[1.5, 0.0], [0.0, 1.5]]);
    assert_eq!(reshaped(Covariance::Tied), mat![[1.0, 0.25], [0.25, 1.5]]);
    assert!(held("covariances").unwrap().with_covariance(Covariance::Diagonal).is_err());
    assert!(held("rates").is_err());

    let mixed = parse(MIXED).parameters().clone().with_fixed(&["covariances"]).unwrap();
    assert!(mixed.with_covariance(Covariance::Full).is_ok());
}

#[test]
fn a_file_opens_only_as_its_own_type() {
    let errors = [
        parse(MIXTURE).model::<Hmm<Gaussian>>().unwrap_err(),
        parse(HMM).model::<Hmm<Bernoulli>>().unwrap_err(),
        parse(MIXTURE).model::<Gaussian>().unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().starts_with("m.json: field \"model\"")));
}

#[test]
fn above_100_columns_a_diagonal_model_stores_only_variances() {
    let stored = [("gaussian-mixture", "covariances", 2), ("lgssm", "observation_noise", 1)];
    for ((kind, name, matrices), structure) in stored
        .into_iter()
        .flat_map(|one| [(one, Covariance::Diagonal), (one, Covariance::Spherical)])
    {
        for (columns, each) in [(100, 100 * 100), (101, 101)] {
            let values: Vec<f64> = (0..20 * columns).map(|at| ((at * at) as f64).sin()).collect();
            let data = Data::from_rows(&values, columns).unwrap();
            let mut spec = Spec::new(kind.parse().unwrap(), 2);
            spec.covariance = structure;
            let model = spec.fit(data, &Em::textbook(1).prior(true)).unwrap().model;
            let file = parse(&ModelFile::unnamed(&model).unwrap().to_json(None));
            let field = file.parameters().fields.iter().find(|field| field.spec.name == name);
            assert_eq!(field.unwrap().values.len(), matrices * each);
            let again: AnyModel = file.model().unwrap();
            assert_eq!(again.score(data), model.score(data));
        }
    }
}

#[test]
fn saving_replaces_a_file_and_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.json");
    assert!(load::<AnyModel>(&path).unwrap_err().to_string().contains("m.json"));
    for text in [MIXED, HMM] {
        let model: AnyModel = parse(text).model().unwrap();
        save(&model, &path).unwrap();
        assert_eq!(load::<AnyModel>(&path).unwrap().to_parameters(), model.to_parameters());
        assert!(save(&model, folder.path().join("absent/m.json")).is_err());
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
