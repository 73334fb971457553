//! The parametric bootstrap.

use std::ops::ControlFlow;

use estep_model::*;

use crate::regressions::{drawn, model};

const COUNTS: &str = r#""weights": [0.4, 0.6], "rates": [[2], [9]]"#;

fn fitted(truth: &AnyModel, rows: &Rows) -> AnyModel {
    truth.clone().refine(rows.data().unwrap(), &Em::default()).unwrap().model
}

#[test]
fn intervals_are_as_wide_as_standard_errors_say() {
    let turns = r#""initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.2, 0.8]],
        "directions": [[3.14], [0]], "concentrations": [[3], [5]]"#;
    let level = r#""variances": {"irregular": 1, "level": 0.5}, "coefficients": [2]"#;
    for truth in [
        model("poisson-mixture", COUNTS),
        model("von-mises-hmm", turns),
        model("structural", level),
    ] {
        let rows = Rows { lengths: vec![20; 25], ..drawn(&truth, 500, 0) };
        let (model, data) = (fitted(&truth, &rows), rows.data().unwrap());
        let found = Bootstrap::new(200).intervals(&model, data, &Em::default(), 0.9).unwrap();
        let errors = StandardErrors::new(&model, data).unwrap();
        for (number, field) in model.to_parameters().fields.iter().enumerate() {
            if field.spec.domain == estep_model::Domain::Shape {
                continue;
            }
            for (index, value) in field.values.iter().enumerate() {
                let [lower, upper, deviation] = [&found.lower, &found.upper, &found.deviations]
                    .map(|bounds| bounds.fields[number].values[index]);
                let error = errors.entry(number, index).unwrap();
                for ratio in [deviation / error, (upper - lower) / (2.0 * 1.645 * error)] {
                    assert!(
                        (0.8..1.25).contains(&ratio) && lower < *value && *value < upper,
                        "{} {index}: {ratio}",
                        field.spec.name
                    );
                }
            }
        }
    }
}

#[test]
fn a_boundary_has_an_interval_and_a_free_basis_has_none() {
    let zigzag: Vec<f64> =
        (0..60).map(|row| f64::from(row % 2) + f64::from(row * row).sin()).collect();
    let (data, em) = (Data::from_rows(&zigzag, 1).unwrap(), Em::default());
    let level = Spec::new(Kind::Structural, 1).fit(data, &em).unwrap().model;
    let found = Bootstrap::new(39).intervals(&level, data, &em, 0.95).unwrap();
    assert!(found.lower.fields[0].values[1] == 0.0 && found.upper.fields[0].values[1] > 0.0);

    let truth = model(
        "lgssm",
        r#""transition": [[0.8]], "transition_noise": [[1]], "observation": [[1]],
        "observation_noise": [[1]], "initial_mean": [0], "initial_covariance": [[1]]"#,
    );
    let rows = drawn(&truth, 200, 0);
    let found = Bootstrap::new(9)
        .intervals(&fitted(&truth, &rows), rows.data().unwrap(), &em, 0.8)
        .unwrap();
    let has_one: Vec<bool> =
        found.lower.fields[..4].iter().map(|field| field.values[0].is_finite()).collect();
    assert_eq!(has_one, [true, false, false, true]);
}

#[test]
fn the_seed_and_not_the_threads_set_the_bits() {
    let (truth, em) = (model("poisson-mixture", COUNTS), Em::default().restarts(1).search(false));
    let (rows, spec) = (drawn(&truth, 100, 0), Spec::of(&truth.to_parameters()).unwrap());
    let (model, data) = (fitted(&truth, &rows), rows.data().unwrap());
    let run = |seed| {
        let bootstrap = Bootstrap::new(39).seed(seed);
        (
            bootstrap.intervals(&model, data, &em, 0.95).unwrap(),
            bootstrap.test(&spec, data, &em).unwrap(),
        )
    };
    let (first, mut alone) = (run(1), None);
    estep_em::check::on_one_thread(|| alone = Some(run(1)));
    assert!(alone.as_ref() == Some(&first) && run(2).0 != first.0);
}

#[test]
fn the_tests_stop_at_the_true_number_of_states() {
    let (truth, em) = (model("poisson-mixture", COUNTS), Em::default().restarts(2).search(false));
    let (rows, kind) = (drawn(&truth, 150, 1), Spec::of(&truth.to_parameters()).unwrap().kind);
    let data = rows.data().unwrap();
    let selection =
        Selection::new((1..=4).map(|states| Spec::new(kind, states)), data, &em, |_| ()).unwrap();
    let RatioTests(tests) = Bootstrap::new(49).tests(&selection, data, &em, &mut |_| ()).unwrap();
    let [one, two] = tests[..] else { panic!("{tests:?}") };
    let fits = selection.candidates();
    estep_em::check::close(
        one.statistic,
        2.0 * (fits[1].fit.log_likelihood - fits[0].fit.log_likelihood),
        1e-6,
        "the ratio",
    );
    assert_eq!((one.states, one.draws, one.p_value), (1, 49, 0.02));
    assert!(two.p_value > 0.05, "{two:?}");
    let longer = Bootstrap::new(999).test(&fits[1].spec, data, &em).unwrap();
    assert!(longer.draws < 200 && longer.p_value == 10.0 / longer.draws as f64, "{longer:?}");
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let (model, em) = (model("poisson-mixture", COUNTS), Em::default());
    let data = Data::from_rows(&[1.0, 9.0], 1).unwrap();
    let stop = em.clone().on_update(|_| ControlFlow::Break(()));
    for (draws, weights, em, level, message) in [
        (38, [1.0, 1.0], &em, 0.95, "it needs from 39 to 100000 draws, not 38"),
        (99, [1.0, 1.0], &em, 95.0, "95 is not between 0 and 1"),
        (99, [1.0, 0.5], &em, 0.95, "row 1, weight: the bootstrap needs a whole number"),
        (99, [1.0, 1e9], &em, 0.95, "beyond the bootstrap's limit"),
        (99, [9.0, 9.0], &stop, 0.95, "interrupted"),
    ] {
        let error = Bootstrap::new(draws).intervals(
            &model,
            data.with_weights(&weights).unwrap(),
            em,
            level,
        );
        assert!(
            error.as_ref().is_err_and(|error| error.to_string().contains(message)),
            "{error:?}"
        );
    }
}
