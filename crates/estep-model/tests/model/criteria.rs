//! What AIC and BIC count: the parameters that are free, and the rows that are predicted.

use estep_em::check::close;
use estep_model::*;

use crate::regressions::{drawn, model};

fn saved(model: &AnyModel) -> (AnyModel, String) {
    let text = ModelFile::unnamed(model).unwrap().to_json(None);
    (ModelFile::parse("m.json", text.as_bytes()).unwrap().model().unwrap(), text)
}

#[test]
fn the_zeros_of_a_start_are_not_parameters() {
    let chain = r#""initial": [1, 0], "transitions": [[0.99, 0.01], [0, 1]]"#;
    let tables = r#""symbols": [["a", "b"], ["a", "b", "c"]],
        "probabilities": [[[1, 0], [0.5, 0.5]], [[0.2, 0.8, 0], [0, 0.3, 0.7]]]"#;
    for (family, fields, free) in [
        ("gaussian", r#""means": [[0], [5]], "covariances": [[[1]], [[1]]]"#, 4),
        ("poisson", r#""rates": [[0], [5]]"#, 1),
        (
            "poisson",
            r#""component_weights": [[1, 0], [0.5, 0.5]], "rates": [[1], [2], [9], [30]]"#,
            5,
        ),
        ("negative-binomial", r#""means": [[0], [5]], "shapes": [[1], [1]]"#, 2),
        (
            "gamma",
            r#""means": [[1, 1], [9, 9]], "shapes": [[2, 2], [2, 2]], "zero_probabilities": [[0.2, 0], [0, 0]]"#,
            9,
        ),
        ("bernoulli", r#""probabilities": [[0, 0.2], [0.7, 1]]"#, 2),
        (
            "multinomial",
            r#""probabilities": [[0.5, 0.5, 0], [0.2, 0.3, 0.5]], "totals": [9, 9]"#,
            3,
        ),
        ("categorical", tables, 3),
    ] {
        let start = model(&format!("{family}-hmm"), &format!("{chain}, {fields}"));
        let rows = drawn(&start, 400, 1);
        for em in [Em::default(), Em::textbook(3)] {
            let fit = start.clone().refine(rows.data().unwrap(), &em).unwrap();
            let counts = [fit.score().parameters, saved(&fit.model).0.parameters()];
            assert_eq!(counts, [1 + free; 2], "{family}");
        }
    }
}

#[test]
fn the_zeros_that_a_fit_arrives_at_are_parameters() {
    let (values, labels) = ([0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0], [0, 0, 1, 1].map(Some));
    let data = Data::from_rows(&values, 2).unwrap().with_labels(&labels).unwrap();
    for (kind, free) in [
        ("bernoulli-mixture", 5),
        ("categorical-hmm", 7),
        ("poisson-hmm", 7),
        ("negative-binomial-mixture", 9),
    ] {
        let fit = Spec::new(kind.parse().unwrap(), 2).fit(data, &Em::textbook(3)).unwrap();
        let (model, text) = saved(&fit.model);
        assert!(text.contains("estimated_zeros"), "{text}");
        assert_eq!([fit.score().parameters, model.parameters()], [free; 2], "{kind}");
    }
}

#[test]
fn a_record_of_zeros_must_count_those_of_a_field() {
    for record in [r#"{"means": 1}"#, r#"{"rates": -1}"#, r#"{"rates": 0.5}"#, "3"] {
        let text = format!(
            r#"{{"format": 2, "model": "poisson-mixture", "weights": [1], "rates": [[0]], "estimated_zeros": {record}}}"#
        );
        let error = ModelFile::parse("m.json", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains("estimated_zeros"), "{error}");
    }
}

fn autoregression() -> Rows {
    let fields = r#""weights": [1], "intercepts": [[0]], "lag_coefficients": [[[[0.7]]]],
        "covariances": [[[1]]]"#;
    drawn(&model("gaussian-mixture", fields), 200, 1)
}

/// The best of `specs` and the rows that are scored, which must not depend on the units.
fn selected(specs: &[Spec], rows: &Rows) -> (Spec, f64) {
    let [small, large] = [1e-6, 1e6].map(|unit| {
        let scaled = Rows::new(rows.values.iter().map(|value| unit * value).collect(), 1);
        Selection::new(specs.to_vec(), scaled.data().unwrap(), &Em::default(), |_| ()).unwrap()
    });
    let observations = small.best().score.observations;
    for ((small, large), spec) in small.candidates().iter().zip(large.candidates()).zip(specs) {
        assert_eq!((&small.spec, small.score.observations), (spec, observations));
        let jacobian = 2.0 * observations * 1e12f64.ln();
        close(large.corrected_bic() - small.corrected_bic(), jacobian, 1e-5, "the change of BIC");
    }
    assert!(small.to_string().contains("conditional on different rows"));
    assert_eq!(small.best().spec, large.best().spec);
    (small.best().spec.clone(), observations)
}

#[test]
fn other_lags_are_scored_on_the_same_rows() {
    let specs = [3, 0, 1, 5].map(|lags| {
        let mut spec = Spec::new("gaussian-hmm".parse().unwrap(), 1);
        spec.lags = lags;
        spec
    });
    let mut rows = autoregression();
    rows.values[100] = f64::NAN;
    assert_eq!(selected(&specs, &rows), (specs[2].clone(), 200.0 - 5.0 - 6.0));
}

#[test]
fn other_diffuse_states_are_scored_on_the_same_rows() {
    let mut specs = [(); 2].map(|()| Spec::new(Kind::Structural, 1));
    specs[0].shape.seasons.push("12".parse().unwrap());
    assert_eq!(selected(&specs, &autoregression()), (specs[1].clone(), 200.0 - 12.0));
}

#[test]
fn a_fit_says_how_many_rows_its_gaps_cost() {
    let mut rows = autoregression();
    for kind in ["gaussian-mixture", "gaussian-hmm"] {
        let mut spec = Spec::new(kind.parse().unwrap(), 1);
        spec.lags = 2;
        let diagnostics = |rows: &Rows| {
            let data = rows.data().unwrap().with_lengths(&[120, 80]).unwrap();
            spec.fit(data, &Em::default()).unwrap().diagnostics
        };
        assert_eq!(diagnostics(&autoregression()), []);
        for gap in [0, 50, 52, 119] {
            rows.values[gap] = f64::NAN;
        }
        assert_eq!(diagnostics(&rows), [Diagnostic::RowsAfterGaps { rows: 4, total: 196 }]);
    }
}
