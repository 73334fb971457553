//! Structural models, against generalised least squares on the whole series.

mod choice;
mod fitted;
mod transform;

use std::f64::consts::TAU;

use estep_em::Domain;
use estep_em::check::{self, close};
use estep_em::rand::RngExt;
use estep_structural::faer::linalg::solvers::DenseSolveCore;
use estep_structural::faer::{Mat, Side};
use estep_structural::season::clear_season;
use estep_structural::*;

/// A model of the shape with this number, with random values, and with one fixed input.
fn model(index: usize, random: &mut Random) -> Structural {
    let seasons: [&[f64]; 4] = [&[], &[5.0], &[6.5], &[4.0, 12.0]];
    let shape = Shape {
        trend: match index {
            ..40 => [Trend::Level, Trend::Linear, Trend::Smooth][index % 3],
            _ => [Trend::Damped, Trend::Damped, Trend::Steady][index % 3],
        },
        seasons: seasons[index % 4].iter().map(|&period| Season::new(period)).collect(),
        cycle: index % 5 < 2,
        autoregression: index % 7 / 2,
        drifting: index / 4 % 2,
        transform: Transform::None,
    };
    let mut parameters = Structural::new(&shape, 1 + shape.drifting).unwrap().to_parameters();
    for field in parameters.fields.iter_mut().filter(|field| field.spec.domain != Domain::Shape) {
        match field.spec.name {
            "cycle" => field.values = vec![random.random_range(3.0..15.0), 0.9],
            "damping" => field.values = vec![random.random_range(0.6..0.95)],
            "autoregression" => field.values.fill_with(|| random.random_range(-0.3..0.3)),
            _ => field.values.fill_with(|| random.random_range(0.05..1.0)),
        }
    }
    Structural::from_parameters(&parameters).unwrap()
}

fn series(model: &Structural, lengths: &[usize], gaps: f64, random: &mut Random) -> Rows {
    let input_columns = model.input_columns();
    let mut rows = Rows { lengths: lengths.to_vec(), input_columns, ..Rows::new(Vec::new(), 1) };
    for &length in lengths {
        let mut sampler = model.sampler();
        for _ in 0..length {
            let inputs: Vec<f64> =
                (0..input_columns).map(|_| random.random_range(-1.0..3.0)).collect();
            let value = sampler.draw_with_inputs(&inputs, random).unwrap()[0] + 40.0;
            rows.values.push(if random.random_bool(gaps) { f64::NAN } else { value });
            rows.inputs.extend(inputs);
        }
    }
    rows
}

/// A component over all rows, as its unknown start times `fixed`, plus noise of this `covariance`.
struct Part {
    fixed: Vec<Vec<f64>>,
    covariance: Mat<f64>,
}

impl Part {
    /// `shocks` has a variance and a response for each shock that enters at the rows from 1 on.
    fn new(
        n: usize,
        starts: &[&dyn Fn(usize) -> f64],
        shocks: &[(f64, &dyn Fn(usize) -> f64)],
    ) -> Self {
        let covariance = Mat::from_fn(n, n, |s, t| {
            let of = |row| {
                shocks.iter().map(move |(q, response)| q * response(s - row) * response(t - row))
            };
            (1..=s.min(t)).flat_map(of).sum()
        });
        Self {
            fixed: starts.iter().map(|response| (0..n).map(response).collect()).collect(),
            covariance,
        }
    }

    fn stationary(n: usize, autocovariance: impl Fn(usize) -> f64) -> Self {
        let lags: Vec<f64> = (0..n).map(autocovariance).collect();
        Self { fixed: Vec::new(), covariance: Mat::from_fn(n, n, |s, t| lags[s.abs_diff(t)]) }
    }
}

/// The parts that add up to the series, written from their responses and with no states.
fn parts(model: &Structural, data: Data<'_>) -> Vec<(String, Part)> {
    let (n, shape) = (data.rows(), model.shape());
    let q = |name: &str| model.variances().find(|term| term.0 == name).map_or(0.0, |term| term.1);
    let trend: [&dyn Fn(usize) -> f64; 2] = [&|_| 1.0, &|t| t as f64];
    let starts = &trend[..if matches!(shape.trend, Trend::Level | Trend::Damped) { 1 } else { 2 }];
    let undamped = if shape.trend == Trend::Damped { 0.0 } else { q("slope") };
    let mut level = Part::new(n, starts, &[(q("level"), trend[0]), (undamped, trend[1])]);
    if let Some(damping) = model.damping() {
        // The level gains the slopes of all earlier rows.
        let size = q("slope") / (1.0 - damping * damping);
        let slopes = Part::stationary(n, |lag| size * damping.powi(lag as i32)).covariance;
        let earlier = Mat::from_fn(n, n, |t, row| f64::from(row < t));
        level.covariance += &earlier * slopes * earlier.transpose();
    }
    let mut parts = vec![("level".to_owned(), level)];
    for (index, &Season { period, harmonics }) in shape.seasons.iter().enumerate() {
        let name = model
            .component_names()
            .into_iter()
            .filter(|name| name.starts_with("seasonal"))
            .nth(index)
            .unwrap();
        let mut waves: Vec<Box<dyn Fn(usize) -> f64>> = Vec::new();
        let p = period as usize;
        for j in (0..p - 1).filter(|_| harmonics.is_none()) {
            waves.push(Box::new(move |t| f64::from((t + j) % p == 0) - f64::from(t % p == 1)));
        }
        // The harmonics 3 and 6 of 12 are those of 4.
        for j in (1..=harmonics.unwrap_or(0)).filter(|j| index == 0 || j % 3 != 0) {
            waves.push(Box::new(move |t| (TAU * (j * t) as f64 / period).cos()));
            if 2.0 * j as f64 != period {
                waves.push(Box::new(move |t| (TAU * (j * t) as f64 / period).sin()));
            }
        }
        let waves: Vec<&dyn Fn(usize) -> f64> = waves.iter().map(|wave| &**wave).collect();
        let shocked = waves.iter().take(harmonics.map_or(1, |_| waves.len()));
        let part = Part::new(n, &waves, &Vec::from_iter(shocked.map(|&wave| (q(&name), wave))));
        parts.push((name, part));
    }
    if let Some(cycle) = model.cycle() {
        let size = q("cycle") / (1.0 - cycle.damping.powi(2));
        let lagged =
            |lag| size * cycle.damping.powi(lag as i32) * (TAU * lag as f64 / cycle.period).cos();
        parts.push(("cycle".to_owned(), Part::stationary(n, lagged)));
    }
    if shape.autoregression > 0 {
        let mut response = vec![1.0];
        for _ in 0..300 {
            response.push(
                model.autoregression().iter().zip(response.iter().rev()).map(|(a, b)| a * b).sum(),
            );
        }
        let lagged =
            |lag: usize| response.iter().zip(&response[lag..]).map(|(a, b)| q("ar") * a * b).sum();
        parts.push(("ar".to_owned(), Part::stationary(n, lagged)));
    }
    if shape.drifting > 0 {
        let input = |t: usize| data.input(t)[1];
        let covariance =
            Mat::from_fn(n, n, |s, t| q("drift_0") * s.min(t) as f64 * input(s) * input(t));
        parts.push((
            "regression".to_owned(),
            Part { fixed: vec![(0..n).map(input).collect()], covariance },
        ));
    }
    parts.push((
        "irregular".to_owned(),
        Part::stationary(n, |lag| q("irregular") * f64::from(lag == 0)),
    ));
    parts
}

#[test]
fn the_likelihood_components_and_forecast_are_those_of_the_dense_model() {
    for index in 0..58 {
        let random = &mut seeded(index as u64);
        let mut model = model(index, random);
        if index % 3 == 1 {
            model = model.with_variance(["irregular", "slope"][index % 2], 0.0).unwrap();
        }
        let mut rows = series(&model, &[72], 0.2, random);
        rows.values[70..].fill(f64::NAN);
        let data = rows.data().unwrap();
        let (parts, effect) =
            (parts(&model, data), |t: usize| model.coefficients()[0] * data.input(t)[0]);

        // y = X δ + N(0, Σ). Adding X Xᵀ to Σ changes nothing, and makes it regular.
        let seen: Vec<usize> = (0..72).filter(|&t| !data.is_blank(t)).collect();
        let fixed: Vec<&Vec<f64>> = parts.iter().flat_map(|part| &part.1.fixed).collect();
        let x = Mat::from_fn(seen.len(), fixed.len(), |i, j| fixed[j][seen[i]]);
        let y = Mat::from_fn(seen.len(), 1, |i, _| data.row(seen[i])[0] - effect(seen[i]));
        let covariance = |part: &Part, s: usize, t: usize| {
            part.covariance[(s, t)]
                + part.fixed.iter().map(|column| column[s] * column[t]).sum::<f64>()
        };
        let total = |s, t| parts.iter().map(|part| covariance(&part.1, s, t)).sum::<f64>();
        let invert = |matrix: Mat<f64>| {
            let factor = matrix.llt(Side::Lower).unwrap();
            (
                factor.inverse(),
                (0..matrix.nrows()).map(|i| 2.0 * factor.L()[(i, i)].ln()).sum::<f64>(),
            )
        };
        let (precision, of_noise) =
            invert(Mat::from_fn(seen.len(), seen.len(), |i, j| total(seen[i], seen[j])));
        let (spread, of_start) = invert(x.transpose() * &precision * &x);
        let start = &spread * x.transpose() * &precision * &y;
        let weights = &precision * (&y - &x * &start);
        let misfit = ((&y - &x * &start).transpose() * &weights)[(0, 0)];
        let expected = -0.5 * (seen.len() as f64 * TAU.ln() + of_noise + of_start + misfit);
        close(model.log_likelihood(data).unwrap(), expected, 1e-7, "the log-likelihood");

        // Kriging, for a sum of the parts with these names.
        let posterior = |wanted: &dyn Fn(&str) -> bool, t: usize| {
            let kept = || parts.iter().filter(|part| wanted(&part.0));
            let shared = Mat::from_fn(seen.len(), 1, |i, _| {
                kept().map(|part| covariance(&part.1, seen[i], t)).sum::<f64>()
            });
            let coefficients = parts.iter().flat_map(|(name, part)| {
                part.fixed.iter().map(move |column| column[t] * f64::from(wanted(name)))
            });
            let coefficients = Vec::from_iter(coefficients);
            let coefficients = Mat::from_fn(coefficients.len(), 1, |j, _| coefficients[j]);
            let left = &coefficients - x.transpose() * &precision * &shared;
            let mean = coefficients.transpose() * &start + shared.transpose() * &weights;
            let change =
                left.transpose() * &spread * &left - shared.transpose() * &precision * &shared;
            (
                mean[(0, 0)],
                kept().map(|part| covariance(&part.1, t, t)).sum::<f64>() + change[(0, 0)],
            )
        };
        let (smoothed, names) = (model.smooth(data).unwrap(), model.component_names());
        for (t, name) in
            [0, 3, 35, 71].into_iter().flat_map(|t| parts.iter().map(move |part| (t, &part.0)))
        {
            let (column, (mean, variance)) = (
                names.iter().position(|other| other == name).unwrap(),
                posterior(&|other| other == name, t),
            );
            let mean = mean + if name == "regression" { effect(t) } else { 0.0 };
            close(smoothed.means[(t, column)], mean, 1e-6, name);
            close(smoothed.variances[(t, column)], variance, 1e-6, name);
        }
        let last = data.slice(0..70).unwrap();
        let ahead =
            model.forecast_with_inputs(last, 2, data.slice(70..72).unwrap().inputs()).unwrap();
        let (mean, variance) = posterior(&|_| true, 71);
        close(ahead.means[(1, 0)], mean + effect(71), 1e-6, "the forecast");
        close(ahead.variances[(1, 0)], variance, 1e-6, "its variance");

        let filtered = model.filter(data).unwrap();
        assert!((filtered.means.row(71) - smoothed.means.row(71)).norm_max() < 1e-7);
        assert!((filtered.variances.row(71) - smoothed.variances.row(71)).norm_max() < 1e-7);
    }
}

#[test]
fn every_shape_passes_the_generic_suite_and_recovers_its_truth() {
    for index in [0, 5, 6, 10, 13, 15, 40, 41, 45] {
        let random = &mut seeded(index as u64);
        let truth = model(index, random);
        let rows = series(&truth, &[90, 3, 60], 0.1, random);
        let data = rows.data().unwrap();
        check::model(&truth, data);
        let fit = Structural::fit(truth.shape(), data, &Em::default()).unwrap();
        check::recovers(&truth, &fit, data);
        assert!(fit.converged());
        let saved = Structural::from_parameters(&fit.model.to_parameters()).unwrap();
        assert_eq!(saved.to_parameters(), fit.model.to_parameters());
    }
}

#[test]
fn plain_em_moves_every_parameter_to_the_same_optimum() {
    for (cycle, autoregression) in [(true, 0), (false, 2)] {
        let mut truth =
            Structural::new(&Shape { cycle, autoregression, ..Shape::default() }, 1).unwrap();
        for name in ["level", "irregular"] {
            truth = truth.with_variance(name, 0.0).unwrap().fix_variance(name).unwrap();
        }
        let rows = series(&truth, &[100], 0.0, &mut seeded(1));
        let [fast, plain] = [Em::default(), Em::textbook(300)]
            .map(|em| em.refine(truth.clone(), rows.data().unwrap()).unwrap());
        check::monotone(&plain);
        close(plain.log_likelihood, fast.log_likelihood, 1e-5, "plain EM");
        assert_eq!(
            (fast.model.variances().nth(1), fast.score().parameters),
            (Some(("level", 0.0)), 4)
        );
    }
}

fn quarterly() -> Shape {
    Shape { seasons: vec![Season::new(4.0)], ..Shape::new(Trend::Linear) }
}

#[test]
fn a_variance_that_is_best_at_zero_ends_there_in_any_units() {
    // The noise alternates, so nothing of it can pass for a change in the level or the slope.
    let values = Vec::from_iter(
        (0..80).map(|t| f64::from(t) + f64::from(t * t * t % 7 - (t + 1) * (t + 1) * (t + 1) % 7)),
    );
    let data = Data::from_rows(&values, 1).unwrap();
    let fit = Structural::fit(&quarterly(), data, &Em::default()).unwrap();
    assert_eq!(
        Vec::from_iter(fit.model.variances().skip(1).take(2)),
        [("level", 0.0), ("slope", 0.0)]
    );
    for (unit, origin) in [(1e-8, 0.0), (1e9, 0.0), (1.0, 1e9)] {
        let values: Vec<f64> = values.iter().map(|value| value * unit + origin).collect();
        let other =
            Structural::fit(&quarterly(), Data::from_rows(&values, 1).unwrap(), &Em::default())
                .unwrap();
        // Five of the values are used up by the start.
        close(other.log_likelihood + 75.0 * f64::ln(unit), fit.log_likelihood, 1e-6, "other units");
    }
}

#[test]
fn only_a_variance_at_zero_calls_for_more_starts() {
    let starts = |step: f64| {
        let (mut random, mut level) = (seeded(1), 0.0);
        let values = Vec::from_iter((0..200).map(|t| {
            level += step * random.random_range(-1.0..1.0);
            level + f64::from(t % 2) + random.random_range(-0.1..0.1)
        }));
        let data = Data::from_rows(&values, 1).unwrap();
        Structural::fit(&Shape::new(Trend::Level), data, &Em::default()).unwrap().starts
    };
    assert_eq!([starts(2.0), starts(0.0)], [2, 5]);
}

#[test]
fn chunks_give_the_fit_of_the_whole() {
    let random = &mut seeded(2);
    let truth = model(5, random);
    let chunks = [0, 1].map(|_| series(&truth, &[60, 40], 0.1, random));
    let mut whole = chunks[0].clone();
    whole.values.extend(&chunks[1].values);
    whole.inputs.extend(&chunks[1].inputs);
    whole.lengths.extend(&chunks[1].lengths);
    let source = Chunks::new(2, |index| Ok(chunks[index].clone()));
    let expected = Structural::fit(truth.shape(), whole.data().unwrap(), &Em::default()).unwrap();
    let found = Structural::fit_from(truth.shape(), &source, &Em::default()).unwrap();
    close(found.log_likelihood, expected.log_likelihood, 1e-9, "chunks");
}

#[test]
fn what_the_rows_cannot_show_is_said() {
    let fit = |values: &[f64], inputs: &[f64]| {
        let data = Data::from_rows(values, 1)?.with_inputs(inputs, inputs.len() / values.len())?;
        Structural::fit(&quarterly(), data, &Em::default())
    };
    let noisy = Vec::from_iter((0..40).map(|t| f64::from(t * t).sin()));
    let line = Vec::from_iter((0..40).map(|t| 7.0 + 0.1 * f64::from(t)));
    assert!(fit(&noisy[..5], &[]).unwrap_err().to_string().contains("too few"));
    for exact in [&line[..], &[0.0; 40], &[3.0; 40]] {
        let found = fit(exact, &[]).unwrap();
        assert!(
            found.converged() && matches!(found.diagnostics[..], [Diagnostic::Collapsed { .. }]),
            "{found:?}"
        );
    }
    let absorbed = fit(&noisy, &line).unwrap();
    assert_eq!(absorbed.diagnostics, [Diagnostic::Unidentified { parameters: 5, identifiable: 4 }]);
    assert_eq!(absorbed.model.coefficients(), [0.0]);

    // With one quarter never seen, the level and the season are known only as a sum.
    let gappy = Vec::from_iter(
        noisy.iter().enumerate().map(|(t, &y)| if t % 4 == 1 { f64::NAN } else { y }),
    );
    let (model, data) = (fit(&gappy, &[]).unwrap().model, Data::from_rows(&gappy, 1).unwrap());
    let known = Vec::from_iter(
        model.smooth(data).unwrap().variances.row(8).iter().map(|variance| variance.is_finite()),
    );
    assert_eq!(known, [false, true, false, true]);
    let Forecast { means, variances } = model.forecast(data, 3).unwrap();
    let is_empty = |step| (means[(step, 0)].is_nan(), variances[(step, 0)].is_infinite());
    assert_eq!([0, 1, 2].map(is_empty), [(false, false), (true, true), (false, false)]);

    // Five values determine the start and nothing more, unless a quarter is seen twice.
    let refusal = model.score(Data::from_rows(&noisy[..5], 1).unwrap()).unwrap_err();
    assert!(refusal.to_string().starts_with("no value is left to score"), "{refusal}");
    assert!(model.score(Data::from_rows(&gappy[..7], 1).unwrap()).is_ok());
}

#[test]
fn posterior_draws_add_up_to_the_series_and_have_the_smoothed_spread() {
    let random = &mut seeded(4);
    let model = model(5, random);
    let rows = series(&model, &[25], 0.0, random);
    let (data, names) = (rows.data().unwrap(), model.component_names());
    let (smoothed, mut squares) = (model.smooth(data).unwrap(), 0.0);
    for _ in 0..500 {
        let path = model.sample_posterior(data, random).unwrap();
        let added = (0..names.len()).filter(|&j| !["slope", "drift_0"].contains(&&*names[j]));
        close(added.map(|j| path[(7, j)]).sum(), data.row(7)[0], 1e-10, "the sum");
        squares += (path[(0, 0)] - smoothed.means[(0, 0)]).powi(2) / 500.0;
    }
    close(squares / smoothed.variances[(0, 0)], 1.0, 0.2, "the variance");
}

#[test]
fn a_season_is_seen_where_there_is_one_and_nowhere_else() {
    for seed in 0..30 {
        let (random, period) = (&mut seeded(seed), [4, 7, 12][seed as usize % 3]);
        let cyclic =
            Structural::new(&Shape { cycle: seed % 2 == 0, ..Shape::default() }, 0).unwrap();
        let mut rows = series(&cyclic, &[20 * period], 0.05, random);
        assert_eq!(clear_season(rows.data().unwrap()), None);
        rows.values.iter_mut().step_by(period).for_each(|value| *value += 15.0);
        assert_eq!(clear_season(rows.data().unwrap()), Some(period));
    }
}

#[test]
fn a_few_turns_of_a_drifting_cycle_are_seldom_taken_for_a_season() {
    let is_taken = |&seed: &u64| {
        let (mut random, turn) = (seeded(seed), 4.0 + seed as f64 / 10.0);
        let pull = 2.0 * 0.97 * (std::f64::consts::TAU / turn).cos();
        let mut values = vec![0.0; 2];
        for t in 2..220 {
            values
                .push(pull * values[t - 1] - 0.94 * values[t - 2] + random.random_range(-1.0..1.0));
        }
        clear_season(Data::from_rows(&values[100..], 1).unwrap()).is_some()
    };
    let taken = (0..100).filter(is_taken).count();
    assert!(taken <= 3, "{taken}");
}

/// Days of a level that wanders, a yearly wave, and noise of deviation 8.
fn days(count: usize, random: &mut Random) -> Vec<f64> {
    let mut level = 300.0;
    Vec::from_iter((0..count).map(|day| {
        level += random.random_range(-1.0..1.0);
        level + 40.0 * (TAU * day as f64 / 365.25).sin() + random.random_range(-14.0..14.0)
    }))
}

#[test]
fn no_row_after_the_start_of_a_slow_season_has_an_impossible_density() {
    let shape = Shape { seasons: vec![Season::new(365.25)], ..Shape::default() };
    let model = Structural::new(&shape, 0).unwrap().with_variance("irregular", 64.0).unwrap();
    let values = days(500, &mut seeded(0));
    let data = Data::from_rows(&values, 1).unwrap();
    let (rows, mut online) = (model.predictions(data).unwrap(), model.online());
    close(rows.log_densities.iter().sum(), model.log_likelihood(data).unwrap(), 1e-12, "the sum");
    for (row, &value) in values.iter().enumerate() {
        let (found, is_determined) =
            (online.observe(value).unwrap(), rows.variances[(row, 0)].is_finite());
        let most = if is_determined { -0.5 * (TAU * 64.0).ln() } else { 0.0 };
        assert!(
            row < 25 || (found <= most && found == rows.log_densities[row]),
            "row {row}: {found}"
        );
    }
}

#[test]
fn a_season_that_the_data_do_not_cover_has_few_harmonics() {
    let shape = Shape { seasons: vec![Season::new(365.25)], ..Shape::default() };
    for (count, harmonics) in [(90, 1), (245, 1), (300, 2), (340, 6), (366, 12)] {
        let values = days(count + 30, &mut seeded(count as u64));
        let data = Data::from_rows(&values[..count], 1).unwrap();
        let model = Structural::fit(&shape, data, &Em::default()).unwrap().model;
        assert_eq!(model.shape().seasons[0].harmonics, Some(harmonics));
        assert!(shape.allows(model.shape()).unwrap());
        let error = model.forecast(data, 30).unwrap().means[(29, 0)] - values[count + 29];
        assert!(error.abs() < 60.0, "{error} after {count} days");
    }
    let rows = Rows::new(days(245, &mut seeded(0)), 1);
    let source = Chunks::new(1, |_| Ok(rows.clone()));
    let fitted = Structural::fit_from(&shape, &source, &Em::default()).unwrap().model;
    assert_eq!(fitted.shape().seasons[0].harmonics, Some(1));
    let given = Shape { seasons: vec!["365.25:4".parse().unwrap()], ..Shape::default() };
    assert!(given.supported_by(245.0).unwrap() == given && !given.allows(fitted.shape()).unwrap());
}

#[test]
fn the_search_finds_a_slow_autoregression_under_a_trend() {
    let shape = Shape { autoregression: 2, ..Shape::new(Trend::Linear) };
    for seed in 0..6 {
        let mut parameters = Structural::new(&shape, 0).unwrap().to_parameters();
        let turn = TAU / (25.0 + 8.0 * seed as f64);
        parameters.fields[0].values = vec![1.0, 0.01, 1e-5, 0.1];
        parameters.fields[1].values = vec![2.0 * 0.98 * turn.cos(), -0.98 * 0.98];
        let truth = Structural::from_parameters(&parameters).unwrap();
        let rows = series(&truth, &[300], 0.0, &mut seeded(seed));
        let fit = Structural::fit(&shape, rows.data().unwrap(), &Em::default()).unwrap();
        assert!(fit.log_likelihood > truth.log_likelihood(rows.data().unwrap()).unwrap(), "{seed}");
    }
}

/// `predictions` goes on as an ordinary filter once the start is well determined, and `forecast` does not.
#[test]
fn handing_over_to_the_ordinary_filter_changes_nothing() {
    for index in [0, 1, 2, 3, 9, 10, 11] {
        let random = &mut seeded(index as u64);
        let model = model(index, random);
        let rows = series(&model, &[300], 0.1, random);
        let data = rows.data().unwrap();
        let found = model.predictions(data).unwrap();
        let ahead =
            model.forecast_with_inputs(data.slice(0..299).unwrap(), 1, data.input(299)).unwrap();
        close(found.means[(299, 0)], ahead.means[(0, 0)], 1e-10, "the mean");
        close(found.variances[(299, 0)], ahead.variances[(0, 0)], 1e-10, "the variance");
        close(
            found.log_densities.iter().sum(),
            model.log_likelihood(data).unwrap(),
            1e-10,
            "the sum",
        );
    }
}
