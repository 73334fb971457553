//! Regressions in the states, against the plain families, direct maximisation and simulation.

use estep_em::check::{self, close};
use estep_model::estep_family::rand::RngExt;
use estep_model::*;

use crate::support::{LENGTHS, case};

/// The model with these fields, as they stand in a file.
pub(crate) fn model(kind: &str, fields: &str) -> AnyModel {
    let text = format!(r#"{{"format": 2, "model": "{kind}", {fields}}}"#);
    ModelFile::parse("m.json", text.as_bytes()).unwrap().model().unwrap()
}

/// Rows drawn from a model, with inputs from −1 to 1.
pub(crate) fn drawn(model: &AnyModel, rows: usize, seed: u64) -> Rows {
    let (mut random, mut sampler, width) = (seeded(seed), model.sampler(), model.input_columns());
    let inputs: Vec<f64> = (0..rows * width).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut values = Vec::new();
    for row in 0..rows {
        values.extend(sampler.draw(&inputs[row * width..][..width], &mut random).unwrap());
    }
    Rows { inputs, input_columns: width, ..Rows::new(values, model.columns()) }
}

/// The default fit reaches the truth's likelihood, whatever the units of the inputs. At its
/// maximum-likelihood neighbour no intercept, coefficient or shape can be moved for the better.
pub(crate) fn assert_is_recovered(truth: &AnyModel, rows: &Rows) {
    let (spec, data) = (Spec::of(&truth.to_parameters()).unwrap(), rows.data().unwrap());
    let em = Em::default().restarts(2).search(false);
    let fit = spec.fit(data, &em).unwrap();
    check::recovers(truth, &fit, data);
    let is_about_gaps = |found| matches!(found, &Diagnostic::RowsAfterGaps { .. });
    assert!(fit.diagnostics.iter().all(is_about_gaps), "{:?}", fit.diagnostics);

    let change = |(cell, x): (usize, &f64)| [x * 1e-8, x + 1e6][cell % 2 % rows.input_columns];
    let moved =
        Rows { inputs: rows.inputs.iter().enumerate().map(change).collect(), ..rows.clone() };
    close(
        spec.fit(moved.data().unwrap(), &em).unwrap().log_likelihood,
        fit.log_likelihood,
        1e-6,
        "units",
    );

    let best = fit.model.refine(data, &Em::default().prior(false).tolerance(1e-12)).unwrap();
    assert!(best.log_likelihood - fit.log_likelihood < 0.01, "the prior is not weak");
    let parameters = best.model.to_parameters();
    for (index, field) in parameters.fields.iter().enumerate() {
        let is_free = matches!(field.spec.domain, Domain::Real | Domain::Positive);
        for (entry, step) in
            (0..field.values.len()).flat_map(|at| [(at, 1e-3), (at, -1e-3)]).filter(|_| is_free)
        {
            let mut other = parameters.clone();
            other.fields[index].values[entry] += step * field.values[entry].abs().max(1.0);
            let found = AnyModel::from_parameters(&other).unwrap().log_likelihood(data).unwrap();
            assert!(found < best.log_likelihood + 1e-7, "{} {entry} gains", field.spec.name);
        }
    }
}

#[test]
fn each_regression_is_recovered_and_ends_at_a_maximum() {
    let chain = r#""initial": [1, 0], "transitions": [[0.97, 0.03], [0.04, 0.96]]"#;
    let lines = r#""intercepts": [[1], [1.5]], "coefficients": [[[2, 0]], [[-2, 1]]]"#;
    let planes = r#""intercepts": [[0, 1], [0, -1]], "coefficients": [[[3], [0]], [[-3], [1]]]"#;
    let spreads = "[[[0.3, 0.1], [0.1, 0.2]], [[0.1, 0], [0, 0.4]]]";
    let lags = r#""lag_coefficients": [[[[0.5, 0.2]], [[0, 0.3]]], [[[-0.4, 0]], [[0.1, 0.8]]]]"#;
    for (kind, fields) in [
        (
            "gaussian-mixture",
            format!(r#""weights": [0.4, 0.6], {planes}, "covariances": {spreads}"#),
        ),
        (
            "student-hmm",
            format!(
                r#"{chain}, {planes}, {lags}, "scales": {spreads}, "degrees_of_freedom": [3, 4]"#
            ),
        ),
        ("poisson-mixture", format!(r#""weights": [0.4, 0.6], {lines}"#)),
        ("negative-binomial-hmm", format!(r#"{chain}, {lines}, "shapes": [[2], [5]]"#)),
        ("bernoulli-hmm", format!("{chain}, {lines}")),
    ] {
        println!("{kind}");
        let truth = model(kind, &fields);
        let mut rows = drawn(&truth, 900, 1);
        rows.values.iter_mut().step_by(37).for_each(|cell| *cell = f64::NAN);
        assert_is_recovered(&truth, &rows);
    }
}

/// Steep slopes, long tails in the inputs, and starts that are far off.
#[test]
fn no_newton_step_loses_from_any_start() {
    let mut random = seeded(3);
    for trial in 0..240 {
        let kind = ["bernoulli-mixture", "poisson-mixture", "negative-binomial-mixture"][trial % 3];
        let mut draw = |steepness: f64| {
            let [a, b, c] = [(); 3].map(|()| steepness * random.random_range(-1.0..1.0));
            let shape = 10f64.powf(random.random_range(-2.0..5.0));
            let shapes =
                if trial % 3 == 2 { format!(r#", "shapes": [[{shape}]]"#) } else { String::new() };
            model(
                kind,
                &format!(
                    r#""weights": [1], "intercepts": [[{a}]], "coefficients": [[[{b}, {c}]]]{shapes}"#
                ),
            )
        };
        let (truth, start) = (draw(5.0), draw([0.1, 3.0, 10.0, 5.0][trial % 4]));
        let mut rows = drawn(&truth, [5, 30, 200, 12, 60][trial % 5], trial as u64);
        rows.inputs[0] *= [1.0, 3.0][trial / 120];
        let em = Em::textbook(30).prior(trial % 7 > 1);
        check::monotone(&start.refine(rows.data().unwrap(), &em).unwrap());
    }
}

#[test]
fn inputs_that_are_far_out_or_nearly_collinear_do_not_hold_a_fit_back() {
    let line = r#""weights": [1], "intercepts": [[0.5]], "coefficients": [[[2, -1]]]"#;
    for kind in ["bernoulli-mixture", "poisson-mixture"] {
        let (spec, truth) = (Spec::new(kind.parse().unwrap(), 1), model(kind, line));
        let mut rows = drawn(&truth, 500, 2);
        let plain = spec.fit(rows.data().unwrap(), &Em::default()).unwrap();
        let mut years = rows.clone();
        years
            .inputs
            .chunks_mut(2)
            .for_each(|u| (u[0], u[1]) = (2000.0 + u[0], 7.0 * u[0] + 1e-3 * u[1]));
        let found = spec.fit(years.data().unwrap(), &Em::default()).unwrap();
        close(found.log_likelihood, plain.log_likelihood, 1e-7, "collinear");

        // A row that far out has no say, so long as it is on the right side.
        let others = spec.fit(rows.data().unwrap().slice(1..500).unwrap(), &Em::default()).unwrap();
        (rows.inputs[0], rows.values[0]) = (-99_999.0, 0.0);
        let found = spec.fit(rows.data().unwrap(), &Em::default()).unwrap();
        close(found.log_likelihood, others.log_likelihood, 1e-5, "far out");
    }
}

#[test]
fn separation_and_redundant_inputs_are_reported() {
    let inputs: Vec<f64> =
        (0..200).flat_map(|t| [f64::from(t % 50), f64::from(t < 6), 7.0]).collect();
    let fit = |kind: &str, value: fn(&[f64], usize) -> f64| {
        let values: Vec<f64> = inputs.chunks(3).zip(0..).map(|(u, t)| value(u, t)).collect();
        let data = Data::from_rows(&values, 1).unwrap().with_inputs(&inputs, 3).unwrap();
        let fit = Spec::new(kind.parse().unwrap(), 1).fit(data, &Em::default()).unwrap();
        assert!(
            fit.converged()
                && fit.model.to_parameters().fields[2].values.iter().all(|b| b.abs() < 1e3)
        );
        fit.diagnostics
    };
    let both = [
        Diagnostic::Separated { state: Some(0), column: Some(0) },
        Diagnostic::Redundant { column: 3 },
    ];
    assert_eq!(fit("bernoulli-mixture", |u, _| f64::from(u[0] > 30.0)), both);
    assert_eq!(fit("bernoulli-mixture", |u, t| f64::from(u[1] == 1.0 || t % 3 == 0)), both);
    assert_eq!(fit("poisson-mixture", |u, t| (1.0 - u[1]) * (t % 4) as f64), both);
    assert_eq!(fit("poisson-mixture", |_, t| (t % 4) as f64), both[1..]);
}

/// Forecasts with components, two lags, inputs and covariates, against the rows that follow in samples.
#[test]
fn a_forecast_has_the_moments_of_what_follows() {
    let model = model(
        "gaussian-hmm",
        r#""initial": [1, 0], "transition_intercepts": [[0, -1], [0.5, 0]],
        "transition_coefficients": [[[0], [1]], [[-2], [0]]], "component_weights": [[0.3, 0.7], [0.5, 0.5]],
        "intercepts": [[1], [1], [-2], [4]], "coefficients": [[[1]], [[1]], [[0]], [[-3]]],
        "lag_coefficients": [[[[0.5], [0.3]]], [[[0.9], [-0.1]]], [[[-0.6], [0.1]]], [[[1.1], [-0.5]]]],
        "levels": [[5], [5], [0], [0]], "covariances": [[[0.2]], [[1]], [[0.5]], [[2]]]"#,
    );
    let future = [0.0, 0.0, 1.0, 0.5, -1.0, 2.0, 0.5, -1.0, 0.0, 0.0];
    let mut filter = model.online();
    filter.observe(&[5.0], &future[..2], None).unwrap();
    assert!(filter.forecast(1, &future[..2]).is_err());
    filter.observe(&[5.0], &future[..2], Some(0)).unwrap();
    let first = 5.5;
    filter.observe(&[first], &future[..2], Some(0)).unwrap();
    let forecast = filter.forecast(4, &future[2..]).unwrap();

    let (mut random, mut paths) = (seeded(1), Vec::new());
    while paths.len() < 6000 {
        let mut sampler = model.sampler();
        if (sampler.draw(&future[..2], &mut random).unwrap()[0] - first).abs() < 0.04 {
            let next = |inputs| sampler.draw(inputs, &mut random).unwrap()[0];
            paths.push(future[2..].chunks(2).map(next).collect::<Vec<_>>());
        }
    }
    for step in 0..4 {
        let (mean, variance) = (forecast.means[(step, 0)], forecast.variances[(step, 0)]);
        let moment =
            |power| paths.iter().map(|path| (path[step] - mean).powi(power)).sum::<f64>() / 6000.0;
        assert!(moment(1).abs() < 4.0 * (variance / 6000.0).sqrt(), "the mean at {step}");
        assert!(
            (moment(2) - variance).abs() < 4.0 * (moment(4) / 6000.0).sqrt(),
            "the variance at {step}"
        );
    }
}

/// A walk that drifts has a root near 1, on either side, and so an equilibrium far from its rows.
#[test]
fn a_sample_starts_among_the_rows_that_were_fitted() {
    for (seed, kind) in (0..).zip(["gaussian-hmm", "student-mixture", "gaussian-mixture"]) {
        let (mut random, mut price) = (seeded(seed), 1e6);
        let mut step = || {
            price += random.random_range(0.0..1.0);
            price
        };
        let prices: Vec<f64> = (0..200).map(|_| step()).collect();
        let mut spec = Spec::new(kind.parse().unwrap(), 2);
        spec.lags = 2;
        let em = Em::default().restarts(1).search(false).iterations(20);
        let fit = spec.fit(Data::from_rows(&prices, 1).unwrap(), &em).unwrap();
        let saved = AnyModel::from_parameters(&fit.model.to_parameters()).unwrap();
        for _ in 0..10 {
            let first = saved.sampler().draw(&[], &mut random).unwrap()[0];
            assert!((prices[0]..prices[199]).contains(&first), "{kind}: {first}");
        }
    }
}

#[test]
fn rows_that_lack_their_lags_are_not_observations() {
    let mut case = case("gaussian-mixture").with_inputs(0, 2, 0);
    case.values.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 1.0);
    case.values[30] = f64::NAN;
    let fit = case.spec.fit(case.data(), &Em::textbook(2).prior(true)).unwrap();
    // Two rows of each long sequence, the sequence of one row, and the two rows after the gap.
    let expected = (LENGTHS.iter().sum::<usize>() - 2 * 2 - 1 - 2) as f64;
    assert_eq!(
        [fit.score(), fit.model.score(case.data()).unwrap()].map(|score| score.observations),
        [expected; 2]
    );

    let short = case.spec.fit(case.data().slice(0..2).unwrap(), &Em::default());
    assert!(short.unwrap_err().to_string().contains("lags"));
    assert!(fit.model.forecast(case.data().slice(0..12).unwrap(), 1, &[]).is_err());
    assert!(fit.model.forecast(case.data().slice(0..13).unwrap(), 1, &[]).is_ok());
}
