//! Under the model that drew the rows, residuals are standard normal and intervals cover.

use estep_em::check::close;
use estep_model::{AnyModel, Data, Model, Random, central, normal_quantile, seeded};

use crate::marginals::model;

const CHAIN: &str = r#""initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.2, 0.8]]"#;
const LAGS: &str = r#""intercepts": [[0.5], [-1]], "lag_coefficients": [[[[0.9]]], [[[0.6]]]]"#;
const DYNAMICS: &str = r#""transition": [[1, 0.3], [0, 0.7]], "transition_noise": [[0.3, 0.1], [0.1, 0.5]],
    "observation": [[1, 0], [0.5, 2]], "observation_noise": [[1, 0.6], [0.6, 0.8]], "observation_offset": [3, -2],
    "initial_mean": [0, 1]"#;

fn switching() -> AnyModel {
    model("gaussian-hmm", &format!(r#"{CHAIN}, {LAGS}, "covariances": [[[0.25]], [[4]]]"#))
}

fn lgssm(start: &str) -> AnyModel {
    model("lgssm", &format!("{DYNAMICS}, {start}"))
}

fn state_space() -> [AnyModel; 3] {
    let variances =
        r#""variances": {"irregular": 1, "level": 0.2, "slope": 0.01, "seasonal": 0.05}"#;
    [
        lgssm(r#""initial_covariance": [[2, 0], [0, 1]]"#),
        lgssm(r#""initial_covariance": [[0, 0], [0, 1]], "diffuse": [1, 0]"#),
        model("structural", &format!(r#"{variances}, "periods": {{"seasonal": 4}}"#)),
    ]
}

fn truths() -> impl Iterator<Item = AnyModel> {
    let clusters = r#""weights": [0.3, 0.7], "means": [[0, 0], [6, 1]],
        "covariances": [[[1, 0.5], [0.5, 2]], [[3, 0], [0, 0.1]]]"#;
    let amounts = format!(r#"{CHAIN}, "means": [[1], [9]], "shapes": [[0.7], [6]]"#);
    [model("gaussian-mixture", clusters), model("gamma-hmm", &amounts)]
        .into_iter()
        .chain(state_space())
}

/// Rows, and the state behind each.
fn draw(model: &AnyModel, rows: usize, random: &mut Random) -> (Vec<f64>, Vec<Vec<f64>>) {
    let (mut sampler, mut values, mut states) = (model.sampler(), Vec::new(), Vec::new());
    for _ in 0..rows {
        values.extend(sampler.draw(&[], random).unwrap());
        states.push(sampler.state());
    }
    (values, states)
}

#[test]
fn residuals_are_standard_normal_and_independent() {
    let zeros =
        r#""means": [[1], [9]], "shapes": [[0.7], [6]], "zero_probabilities": [[0.4], [0.1]]"#;
    let jumping = [
        model("poisson-hmm", &format!(r#"{CHAIN}, "rates": [[0.2, 5], [2, 1]]"#)),
        model("gamma-hmm", &format!("{CHAIN}, {zeros}")),
    ];
    for model in truths().chain([switching()]).chain(jumping) {
        let mut values = draw(&model, 10_000, &mut seeded(1)).0;
        values.iter_mut().skip(20).step_by(37).for_each(|x| *x = f64::NAN);
        let data = Data::from_rows(&values, model.columns()).unwrap();
        let mut scores = model.score_rows(data).unwrap();
        scores.randomise(&mut seeded(2));
        close(
            scores.log_densities.iter().sum(),
            model.log_likelihood(data).unwrap(),
            1e-10,
            "the sum",
        );
        for column in scores.residuals.col_iter() {
            let residuals: Vec<f64> = column.iter().copied().filter(|z| !z.is_nan()).collect();
            let count = residuals.len() as f64;
            assert!(count > 9000.0);
            for p in [0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995] {
                let below = residuals.iter().filter(|&&z| z < normal_quantile(p)).count() as f64;
                assert!(
                    (below - p * count).abs() < 4.0 * (count * p * (1.0 - p)).sqrt(),
                    "{below} at {p}"
                );
            }
            let lagged: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
            assert!(lagged.abs() < 4.0 * count.sqrt(), "a lag-one sum of {lagged}");
        }
    }
}

#[test]
fn intervals_and_bands_cover() {
    const TRIALS: usize = 1000;
    let (ends, mut random) = (central(0.95).unwrap(), seeded(2));
    let assert_covers =
        |covered: usize| assert!((925..=975).contains(&covered), "{covered} of {TRIALS}");
    for model in truths().chain([switching()]) {
        let (width, mut covered) = (model.columns(), [0; 2]);
        for _ in 0..TRIALS {
            let values = draw(&model, 16, &mut random).0;
            let data = Data::from_rows(&values[..12 * width], width).unwrap();
            let bounds = model.forecast_quantiles(data, 4, &[], &ends).unwrap();
            for (covered, step) in covered.iter_mut().zip([0, 3]) {
                let interval = bounds[0][(step, 0)]..bounds[1][(step, 0)];
                *covered += usize::from(interval.contains(&values[(12 + step) * width]));
            }
        }
        covered.into_iter().for_each(assert_covers);
    }
    for model in state_space() {
        let is_covered = |_: &usize| {
            let (mut values, states) = draw(&model, 12, &mut random);
            let truth = match &model {
                AnyModel::Lgssm(_) => states[7][0] + 3.0,
                _ => values[7] - states[7].last().unwrap(),
            };
            values[7 * model.columns()] = f64::NAN;
            let signal = model.signal(Data::from_rows(&values, model.columns()).unwrap()).unwrap();
            let [lower, upper] = ends.map(|end| signal.quantiles(end)[(7, 0)]);
            (lower..upper).contains(&truth)
        };
        assert_covers((0..TRIALS).filter(is_covered).count());
    }
}

#[test]
fn a_diffuse_start_is_the_limit_of_a_vague_one() {
    let [_, diffuse, _] = state_space();
    let vague = lgssm(r#""initial_covariance": [[1e9, 0], [0, 1]]"#);
    let mut values = draw(&diffuse, 8, &mut seeded(3)).0;
    [0, 1, 5, 8].into_iter().for_each(|cell| values[cell] = f64::NAN);
    let data = Data::from_rows(&values, 2).unwrap();
    let [exact, near] = [diffuse, vague].map(|model| {
        let (scores, signal) = (model.score_rows(data).unwrap(), model.signal(data).unwrap());
        (scores.residuals, [signal.means, signal.variances, model.fill(data).unwrap()])
    });
    assert!(exact.0.row(1).iter().all(|z| z.is_nan()));
    close(exact.0[(3, 1)], near.0[(3, 1)], 1e-5, "a residual");
    for (exact, near) in exact.1.iter().zip(&near.1) {
        assert!(exact.is_all_finite() && (exact - near).norm_max() < 1e-5, "{exact:?} {near:?}");
    }
}

/// Sixteen steps have more paths than are kept apart.
#[test]
fn a_forecast_with_lags_has_the_quantiles_of_all_its_paths() {
    let data = Data::from_rows(&[2.0], 1).unwrap();
    let quantiles = &switching().forecast_quantiles(data, 16, &[], &[0.025]).unwrap()[0];
    // The probability, the state, the mean and the variance.
    let mut paths = vec![(0.5, 0, 2.0, 0.0), (0.5, 1, 2.0, 0.0)];
    for step in 0..16 {
        let branch = |&(p, from, mean, variance): &(f64, usize, f64, f64)| {
            [(0, 0.5, 0.9, 0.25), (1, -1.0, 0.6, 4.0)].map(|(to, constant, slope, noise)| {
                let p = p * [[0.9, 0.1], [0.2, 0.8]][from][to];
                (p, to, constant + slope * mean, slope * slope * variance + noise)
            })
        };
        paths = paths.iter().flat_map(branch).collect();
        let term = |&(p, _, mean, variance): &(f64, usize, f64, f64)| {
            0.5 * p * libm::erfc((mean - quantiles[(step, 0)]) / (2.0 * variance).sqrt())
        };
        let tolerance = if step < 12 { 1e-12 } else { 1e-6 };
        close(paths.iter().map(term).sum(), 0.025, tolerance, &format!("step {step}"));
    }

    // A sum of Cauchy variates is Cauchy, with the sum of their scales.
    let fields = r#""weights": [1], "intercepts": [[0]], "lag_coefficients": [[[[0.5]]]],
        "scales": [[[1]]], "degrees_of_freedom": [1]"#;
    let quantiles =
        &model("student-mixture", fields).forecast_quantiles(data, 8, &[], &[0.975]).unwrap()[0];
    for step in 0..8 {
        let decay = 0.5_f64.powi(step as i32 + 1);
        let expected = 2.0 * decay + 2.0 * (1.0 - decay) * (0.475 * std::f64::consts::PI).tan();
        close(
            quantiles[(step, 0)],
            expected,
            if step < 2 { 1e-7 } else { 5e-3 },
            &format!("step {step}"),
        );
    }
}
