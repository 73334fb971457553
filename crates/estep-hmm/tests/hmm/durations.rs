//! States that last for spells with a fitted law.

use estep_em::check::{self, close};
use estep_hmm::faer::{Mat, mat};
use estep_hmm::*;

use crate::support::{assert_near, chain, normals, sticky};

fn semi(means: &[f64], shapes: &[f64], gap: f64) -> Hmm<Gaussian> {
    let states = means.len();
    let moves = chain(states, &mut seeded(1), |i, j| f64::from(i != j)).transitions().to_owned();
    let chain = Chain::new(&vec![1.0 / states as f64; states], moves).unwrap();
    normals(chain, gap).with_durations(means, shapes).unwrap()
}

fn regular() -> Hmm<Gaussian> {
    semi(&[6.0, 20.0, 11.0], &[5.0, 12.0, 0.6], 2.5)
}

fn blueprint(states: usize) -> Blueprint<Gaussian> {
    Gaussian::start(states, Covariance::Full).with_durations(true)
}

#[test]
fn durations_pass_the_suite() {
    let (truth, random) = (regular(), &mut seeded(2));
    let lengths = [700, 1, 1099, 12, 30];
    let draw = |&rows: &usize| truth.sample(rows, random).unwrap().values;
    let mut values: Vec<f64> = lengths.iter().flat_map(draw).collect();
    values.iter_mut().step_by(23).for_each(|value| *value = f64::NAN);
    let data = Data::from_rows(&values, 1).unwrap().with_lengths(&lengths).unwrap();

    let start = semi(&[3.0, 9.0, 30.0], &[2.0, 0.5, 3.0], 2.0);
    check::model(&start, data);
    check::coordinates(&start, data);
    check::gradient(&start, data);
    check::recovers(&truth, &Hmm::fit(blueprint(3), data, &Em::default()).unwrap(), data);
    let laws = |model: &Hmm<Gaussian>| model.durations().unwrap().to_vec();
    check::stays_fixed(&start.clone().fix(HmmField::DurationMeans), data, |model| {
        Vec::from_iter(laws(model).iter().map(|law| law.mean()))
    });
    check::stays_fixed(&start.clone().fix(HmmField::DurationShapes), data, |model| {
        Vec::from_iter(laws(model).iter().map(|law| law.shape()))
    });
    check::monotone(&Em::textbook(5).temperature(0.0).refine(start.clone(), data).unwrap());
    assert_eq!(start.parameters(), 2 + 3 + 6 + 6);
}

#[test]
fn shapes_held_at_one_give_the_numbers_of_a_plain_hmm() {
    let plain = normals(chain(3, &mut seeded(1), sticky), 1.5);
    let spells = |plain: &Hmm<Gaussian>| {
        let a = plain.chain().transitions();
        let means = Vec::from_iter((0..3).map(|k| 1.0 / (1.0 - a[(k, k)])));
        (Mat::from_fn(3, 3, |i, j| f64::from(i != j) * a[(i, j)] * means[i]), means)
    };
    let (moves, means) = spells(&plain);
    let semi = normals(Chain::new(plain.chain().initial(), moves).unwrap(), 1.5);
    let semi = semi.with_durations(&means, &[1.0; 3]).unwrap().fix(HmmField::DurationShapes);
    let sample = plain.sample(900, &mut seeded(2)).unwrap();
    let data = sample.data().unwrap().with_lengths(&[500, 20, 380]).unwrap();

    for em in [Em::textbook(4), Em::textbook(4).prior(true)] {
        let [plain, semi] = [&plain, &semi].map(|model| em.refine(model.clone(), data).unwrap());
        plain.trace.iter().zip(&semi.trace).for_each(|(&a, &b)| close(a, b, 1e-8, "trace"));
        assert_near(
            &semi.model.chain().transitions().to_owned(),
            &spells(&plain.model).0,
            1e-6,
            "moves",
        );
    }
    assert_eq!(plain.parameters(), semi.parameters());
    let [plain, semi] = [&plain, &semi].map(|model| model.score_rows(data).unwrap().residuals);
    assert_near(&plain, &semi, 1e-10, "residuals");
}

#[test]
fn forecasts_and_fitted_values_are_the_posterior_of_missing_rows() {
    let model = regular();
    let mut values = model.sample(100, &mut seeded(3)).unwrap().values;
    values.extend([f64::NAN; 30]);
    let all = Data::from_rows(&values, 1).unwrap();
    let (seen, wanted) = (all.slice(0..100).unwrap(), model.smooth(all).unwrap());
    let (wanted, mut online) = (wanted.subrows(100, 30).to_owned(), model.online());
    let blank = model.smooth(all.slice(100..130).unwrap()).unwrap();
    assert_near(&online.forecast(30).unwrap().states, &blank, 1e-11, "forecast from the start");
    values[..100].iter().for_each(|&value| assert!(online.observe(&[value]).is_ok()));
    let twice = [&values[50..100], &values[..100]].concat();
    let twice = Data::from_rows(&twice, 1).unwrap().with_lengths(&[50, 100]).unwrap();
    let each = model.forecast_each(twice, &[(2, &[]), (30, &[])]).unwrap().states;
    assert_near(&each.subrows(2, 30).to_owned(), &wanted, 1e-11, "forecast of each");
    for forecast in [model.forecast(seen, 30), model.forecast(twice, 30), online.forecast(30)] {
        assert_near(&forecast.unwrap().states, &wanted, 1e-11, "forecast");
    }
    let fitted = model.score_rows(all).unwrap().fitted.subrows(100, 30).to_owned();
    assert_near(&fitted, &(wanted * mat![[0.0], [2.5], [5.0]]), 1e-10, "fitted values");
}

/// Given its path of states, an autoregression is normal. So a forecast is a mixture over all the paths,
/// and each path's probability is the likelihood of rows that are blank but labelled.
#[test]
fn forecasts_with_lags_are_the_mixture_over_every_path() {
    const STEPS: usize = 7;
    let mut values =
        semi(&[3.0, 4.0], &[20.0, 0.5], 2.0).sample(400, &mut seeded(7)).unwrap().values;
    (1..400).for_each(|t| values[t] += [0.8, -0.3][usize::from(values[t] > 1.0)] * values[t - 1]);
    let seen = Data::from_rows(&values, 1).unwrap();
    let model = Hmm::fit(Linear::start(blueprint(2), 1), seen, &Em::textbook(5)).unwrap().model;
    let longer = [&values[..], &[f64::NAN; STEPS]].concat();
    let so_far = model.score(seen).unwrap().log_likelihood;

    let path = |code: usize| {
        let states = (0..STEPS).map(|step| code >> step & 1);
        let labels = Vec::from_iter(vec![None; 400].into_iter().chain(states.clone().map(Some)));
        let data = Data::from_rows(&longer, 1).unwrap().with_labels(&labels).unwrap();
        let (mean, variance) = states.fold((values[399], 0.0), |(mean, variance), state| {
            let step = model.family().law(state, &[]).autoregression().remove(0);
            let slope = step.coefficients[(0, 0)];
            (step.constant[0] + slope * mean, step.scale[(0, 0)] + slope * slope * variance)
        });
        [(model.score(data).unwrap().log_likelihood - so_far).exp(), mean, variance]
    };
    let paths = Vec::from_iter((0..1 << STEPS).map(path));
    let average = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        paths.iter().map(|&[weight, mean, variance]| weight * term(mean, variance)).sum()
    };
    let forecast = model.forecast(seen, STEPS).unwrap();
    let centre = average(&|mean, _| mean);
    close(forecast.means[(STEPS - 1, 0)], centre, 1e-10, "mean");
    let variance = average(&|mean, variance| variance + (mean - centre).powi(2));
    close(forecast.variances[(STEPS - 1, 0)], variance, 1e-10, "variance");
    let quantile = model.forecast_quantiles(seen, STEPS, &[], &[0.9]).unwrap()[0][(STEPS - 1, 0)];
    let below =
        |mean: f64, variance: f64| 0.5 * libm::erfc((mean - quantile) / (2.0 * variance).sqrt());
    close(average(&below), 0.9, 1e-8, "quantile");

    // Far ahead, paths are merged and old spells go on as one. The long run is that of a sample.
    let mut long = model.sample(400_000, &mut seeded(8)).unwrap().values;
    long.sort_by(f64::total_cmp);
    let far = model.forecast_quantiles(seen, 250, &[], &[0.1, 0.9]).unwrap();
    assert_near(
        &mat![[far[0][(249, 0)], far[1][(249, 0)]]],
        &mat![[long[40_000], long[360_000]]],
        0.03,
        "far",
    );
}

#[test]
fn sampled_spells_follow_their_laws_and_are_recovered_from_labels() {
    let truth = regular();
    let sample = truth.sample(60_000, &mut seeded(4)).unwrap();
    let labels: Vec<_> = sample.states.iter().copied().map(Some).collect();
    let data = sample.data().unwrap().with_labels(&labels).unwrap();
    let fit = Hmm::fit(blueprint(3), data, &Em::default()).unwrap();
    for (state, (found, law)) in
        fit.model.durations().unwrap().iter().zip(truth.durations().unwrap()).enumerate()
    {
        let spells = sample.states.chunk_by(|a, b| a == b).filter(|spell| spell[0] == state);
        let lengths: Vec<f64> = spells.map(|spell| spell.len() as f64).collect();
        close(
            found.mean(),
            lengths.iter().sum::<f64>() / lengths.len() as f64,
            2e-3,
            "counted mean",
        );
        close(found.mean(), law.mean(), 0.06, "mean");
        close(found.deviation(), law.deviation(), 0.1, "deviation");
    }
}

#[test]
fn bic_prefers_durations_only_where_they_are_real() {
    for (shapes, are_real) in [([6.0, 9.0], true), ([1.0, 1.0], false)] {
        let sample = semi(&[8.0, 15.0], &shapes, 2.0).sample(1500, &mut seeded(5)).unwrap();
        let data = sample.data().unwrap();
        let [with, without] = [true, false].map(|has_durations| {
            let fit = Hmm::fit(blueprint(2).with_durations(has_durations), data, &Em::default());
            fit.unwrap().model.score(data).unwrap().bic()
        });
        assert_eq!(with < without, are_real);
    }
}

#[test]
fn what_durations_cannot_do_is_refused_by_name() {
    let sample = regular().sample(300, &mut seeded(6)).unwrap();
    let data = sample.data().unwrap();
    let with_inputs = data.with_inputs(&sample.values, 1).unwrap();
    let error = Hmm::fit(blueprint(2).with_covariates(1), with_inputs, &Em::default()).unwrap_err();
    assert!(error.to_string().contains("cannot be combined with covariates"));
    let error = normals(chain(2, &mut seeded(1), sticky), 1.0).with_durations(&[2.0; 2], &[1.0; 2]);
    assert!(error.unwrap_err().to_string().contains("the diagonal must be 0"));
    assert!(Hmm::fit(blueprint(1), data, &Em::default()).unwrap().model.durations().is_none());
}
