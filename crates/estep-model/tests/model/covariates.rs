//! Weights and transitions that depend on covariates, against every path and direct maximisation.

use estep_em::check::close;
use estep_model::*;

use crate::regressions::{assert_is_recovered, drawn, model};

const MEANS: [f64; 3] = [0.0, 2.0, 5.0];
const EMISSIONS: &str = r#""means": [[0], [2], [5]], "covariances": [[[1]], [[1]], [[1]]]"#;
const INITIAL: [f64; 3] = [0.7, 0.0, 0.3];
const INTERCEPTS: [[f64; 3]; 3] = [[0.0, -1.0, -2.0], [-1.5, 0.0, -1.0], [-2.0, -1.0, 0.0]];
const SLOPES: [[[f64; 1]; 3]; 3] =
    [[[0.0], [2.0], [-1.0]], [[1.0], [0.0], [-2.0]], [[0.5], [1.5], [0.0]]];

fn chain() -> AnyModel {
    let fields = format!(
        r#""initial": {INITIAL:?}, "transition_intercepts": {INTERCEPTS:?},
        "transition_coefficients": {SLOPES:?}, {EMISSIONS}"#
    );
    model("gaussian-hmm", &fields)
}

fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::MIN, f64::max);
    top + logs.map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// Every path through some rows, with its ln p(x, s).
fn paths(values: &[f64], covariates: &[f64]) -> Vec<(Vec<usize>, f64)> {
    let score = |number: usize| {
        let path: Vec<usize> =
            (0..values.len() as u32).map(|t| number / 3usize.pow(t) % 3).collect();
        let mut total = INITIAL[path[0]].ln();
        for t in 0..path.len() {
            if t > 0 {
                let logit = |to: usize| {
                    INTERCEPTS[path[t - 1]][to] + SLOPES[path[t - 1]][to][0] * covariates[t]
                };
                total += logit(path[t]) - log_sum_exp((0..3).map(logit));
            }
            if !values[t].is_nan() {
                total -= 0.5 * ((values[t] - MEANS[path[t]]).powi(2) + std::f64::consts::TAU.ln());
            }
        }
        (path, total)
    };
    (0..3usize.pow(values.len() as u32)).map(score).collect()
}

/// The far values and covariates make probabilities underflow that later rows need.
#[test]
fn inference_agrees_with_every_path() {
    let AnyModel::Hmm(hmm) = chain() else { unreachable!() };
    for (values, covariates) in [
        ([0.1, 2.2, f64::NAN, 4.0, 5.5, 1.0], [9.0, 0.5, -1.0, 0.2, 2.0, -0.7]),
        ([0.1, -300.0, 400.0, 2.0, -500.0, 3.0], [0.0, 1.0, 800.0, -900.0, -700.0, 0.3]),
    ] {
        // With one row in front of its copies, blocks begin and end inside a sequence.
        let (copies, lengths) = (60, [&[1][..], &[6; 60]].concat());
        let [all, inputs] =
            [values, covariates].map(|cells| [&cells[..1], &cells.repeat(copies)].concat());
        let data = Data::from_rows(&all, 1).unwrap().with_lengths(&lengths).unwrap();
        let data = data.with_inputs(&inputs, 1).unwrap();
        let every = paths(&values, &covariates);
        let best = every.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();

        for temperature in [1.0, 0.5, 3.0, 1e-9, 0.0_f64] {
            let tempered = |paths: &[(Vec<usize>, f64)]| {
                let t = temperature.max(1e-12);
                t * log_sum_exp(paths.iter().map(|path| path.1 / t))
            };
            let expected =
                tempered(&paths(&values[..1], &covariates)) + copies as f64 * tempered(&every);
            close(
                hmm.expectation(data, temperature).unwrap().objective,
                expected,
                1e-11,
                "objective",
            );
        }
        assert_eq!(hmm.viterbi(data).unwrap()[1..], best.0.repeat(copies));
        let (smoothed, filtered) = (hmm.smooth(data).unwrap(), hmm.filter(data).unwrap());
        let posterior = |paths: &[(Vec<usize>, f64)], t: usize, state: usize| {
            let in_state = paths.iter().filter(|path| path.0[t] == state).map(|path| path.1);
            (log_sum_exp(in_state) - log_sum_exp(paths.iter().map(|path| path.1))).exp()
        };
        let drawn = hmm.sample_posterior(data, &mut seeded(1)).unwrap();
        for (t, state) in (0..6).flat_map(|t| (0..3).map(move |state| (t, state))) {
            let (whole, so_far) = (
                posterior(&every, t, state),
                posterior(&paths(&values[..=t], &covariates), t, state),
            );
            let rows = (1 + t..all.len()).step_by(6);
            for row in rows.clone() {
                close(smoothed[(row, state)], whole, 1e-9, "smoothed");
                close(filtered[(row, state)], so_far, 1e-9, "filtered");
            }
            let share = rows.filter(|&row| drawn[row] == state).count() as f64 / copies as f64;
            assert!(
                (share - whole).abs() < 0.6 * (whole * (1.0 - whole)).abs().sqrt() + 0.02,
                "{share}"
            );
        }
    }
}

#[test]
fn weights_and_transitions_are_recovered_and_end_at_a_maximum() {
    let weights =
        r#""weight_intercepts": [0, 0.5, -0.5], "weight_coefficients": [[0, 0], [2, 0], [-1, 2]]"#;
    for truth in [model("gaussian-mixture", &format!("{weights}, {EMISSIONS}")), chain()] {
        assert_is_recovered(&truth, &drawn(&truth, 1200, 1));
    }
}

#[test]
fn separation_gives_finite_coefficients_and_a_diagnostic() {
    let covariates: Vec<f64> = (0..300).map(|t| f64::from(t * t % 101)).collect();
    let value = |(t, z): (usize, &f64)| (t % 7) as f64 + if *z > 70.0 { 50.0 } else { 0.0 };
    let values: Vec<f64> = covariates.iter().enumerate().map(value).collect();
    let data = Data::from_rows(&values, 1).unwrap().with_inputs(&covariates, 1).unwrap();
    for (kind, states) in [("gaussian-mixture", &[None][..]), ("gaussian-hmm", &[Some(0), Some(1)])]
    {
        let mut spec = Spec::new(kind.parse().unwrap(), 2);
        spec.covariates = 1;
        for prior in [true, false] {
            let fit = spec.fit(data, &Em::default().prior(prior)).unwrap();
            let is_told =
                |&state| fit.diagnostics.contains(&Diagnostic::Separated { state, column: None });
            assert!(states.iter().all(is_told) && fit.diagnostics.len() == states.len());
            let logits = fit.model.logits().unwrap();
            assert!(
                fit.converged()
                    && logits.coefficients(0).norm_max() < if prior { 100.0 } else { 1e6 }
            );
            assert!(logits.probabilities(&[80.0])[(0, 1)] > 0.999);
        }
    }
}

#[test]
fn a_file_has_either_weights_or_their_logits_and_names_each_role() {
    let parse = |more: &str| {
        let text = format!(
            r#"{{"format": 2, "model": "poisson-mixture", "intercepts": [[0]], "coefficients": [[[1, 2]]],
            "weight_intercepts": [0]{more}}}"#
        );
        ModelFile::parse("m.json", text.as_bytes())
            .and_then(|file| file.model::<AnyModel>().map(|_| file))
    };
    let slopes = r#", "weight_coefficients": [[0]]"#;
    let file = parse(&format!(r#"{slopes}, "inputs": ["a", "b"], "covariates": ["b"]"#)).unwrap();
    assert_eq!(file.schema().distinct_inputs(), (vec![0, 1], vec![0, 1, 1]));
    assert_eq!(ModelFile::parse("m.json", file.to_json(None).as_bytes()).unwrap(), file);
    for (more, field) in [
        (String::new(), "weight_coefficients"),
        (format!(r#"{slopes}, "weights": [1]"#), "weights"),
        (format!(r#"{slopes}, "rates": [[1]]"#), "rates"),
        (format!(r#"{slopes}, "inputs": ["a", "b", "c"]"#), "covariates"),
        (format!(r#"{slopes}, "covariates": ["c"]"#), "inputs"),
    ] {
        let error = parse(&more).unwrap_err().to_string();
        assert!(error.contains(&format!("field \"{field}\"")), "{error}");
    }
}
