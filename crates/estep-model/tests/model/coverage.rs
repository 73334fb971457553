//! How often an estimate lies within 1.96 standard errors of the truth. Show it with `--nocapture`.

use estep_model::*;

use crate::regressions::{drawn, model};

const SETS: u64 = 400;

/// Each data set is fitted from scratch. One with no error for an entry counts as a miss.
fn assert_covers(kind: &str, fields: &str, rows: usize) {
    let (truth, em) = (model(kind, fields), Em::default().restarts(1).search(false));
    let parameters = truth.to_parameters();
    let mut hits: Vec<_> =
        parameters.fields.iter().map(|field| vec![0; field.values.len()]).collect();
    for seed in 0..SETS {
        let rows = drawn(&truth, rows, seed);
        let fit = Spec::of(&parameters).unwrap().fit(rows.data().unwrap(), &em).unwrap();
        let (found, errors) =
            (fit.model.to_parameters(), fit.standard_errors(rows.data().unwrap()).unwrap());
        for (number, hits) in hits.iter_mut().enumerate() {
            for (index, hits) in hits.iter_mut().enumerate() {
                let miss =
                    found.fields[number].values[index] - parameters.fields[number].values[index];
                *hits += u32::from(
                    errors.entry(number, index).is_ok_and(|error| miss.abs() < 1.96 * error),
                );
            }
        }
    }
    // One sequence puts the initial probabilities on the boundary.
    for (field, hits) in
        parameters.fields.iter().zip(hits).filter(|pair| pair.0.spec.name != "initial")
    {
        let percents: Vec<f64> =
            hits.iter().map(|&count| 100.0 * f64::from(count) / SETS as f64).collect();
        println!("{kind} {}: {percents:?}", field.spec.name);
        assert!(percents.iter().all(|percent| (92.0..=98.0).contains(percent)));
    }
}

#[test]
fn a_mixture_is_covered() {
    assert_covers(
        "gaussian-mixture",
        r#""weights": [0.4, 0.6], "means": [[0], [4]], "covariances": [[[1]], [[1.5]]]"#,
        1000,
    );
}

#[test]
fn an_hmm_is_covered() {
    assert_covers(
        "poisson-hmm",
        r#""initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.2, 0.8]], "rates": [[2], [7]]"#,
        1000,
    );
}

#[test]
fn a_structural_model_is_covered() {
    assert_covers(
        "structural",
        r#""variances": {"irregular": 1, "level": 0.5}, "coefficients": [2]"#,
        500,
    );
}
