//! Mixtures in which all the rows of a subject share one class.

use estep_em::check::{self, close};
use estep_mixture::faer::Mat;
use estep_mixture::rand::RngExt;
use estep_mixture::*;

use crate::support::{agreement, gaussians, punch_holes};

/// The rows of subjects of these lengths, and the class of each row.
fn draw(model: &Mixture<Gaussian>, lengths: &[usize], random: &mut Random) -> (Rows, Vec<usize>) {
    let (mut rows, mut classes) = (Rows::new(Vec::new(), model.columns()), Vec::new());
    for &length in lengths {
        let subject = model.sample(length, random).unwrap();
        assert!(subject.states.iter().all(|&class| class == subject.states[0]));
        rows.values.extend(subject.values);
        classes.extend(subject.states);
    }
    (Rows { lengths: lengths.to_vec(), ..rows }, classes)
}

fn overlapping(states: usize, seed: u64) -> Mixture<Gaussian> {
    gaussians(states, 2, Covariance::Full, 0.7, &mut seeded(seed)).by_subject()
}

/// Some subjects are longer than a block, and one has no value.
fn awkward(model: &Mixture<Gaussian>) -> Rows {
    let lengths = [&[5, 1, 700, 3, 288, 289][..], &[7; 90]].concat();
    let mut rows = draw(model, &lengths, &mut seeded(1)).0;
    punch_holes(&mut rows.values, 2, 0.2, &mut seeded(2));
    rows
}

#[test]
fn likelihoods_and_posteriors_are_those_of_bayes_rule_on_whole_subjects() {
    let model = overlapping(3, 0);
    let rows = awkward(&model);
    let data = rows.data().unwrap();
    let table = log_densities(model.family(), data).unwrap();
    let (posterior, filtered) = (model.posterior(data).unwrap(), model.filter(data).unwrap());
    let (by_row, mut total) = (model.row_log_likelihoods(data).unwrap(), 0.0);
    for subject in data.sequences() {
        let joint = |k: usize| {
            model.weights()[k].ln() + subject.clone().map(|i| table[(i, k)]).sum::<f64>()
        };
        let top = (0..3).map(joint).fold(f64::MIN, f64::max);
        let log = top + (0..3).map(|k| (joint(k) - top).exp()).sum::<f64>().ln();
        total += log;
        close(by_row[subject.clone()].iter().sum(), log, 1e-11, "the rows of a subject");
        for k in 0..3 {
            let expected = (joint(k) - log).exp();
            subject.clone().for_each(|i| close(posterior[(i, k)], expected, 1e-10, "posterior"));
            close(filtered[(subject.end - 1, k)], expected, 1e-10, "filter");
        }
    }
    let score = model.score(data).unwrap();
    close(score.log_likelihood, total, 1e-12, "log-likelihood");
    let has_value = |rows: &std::ops::Range<usize>| rows.clone().any(|row| !data.is_blank(row));
    assert_eq!(score.observations, data.sequences().filter(has_value).count() as f64);
    assert!(score.observations < 96.0);
}

#[test]
fn the_generic_checks_hold() {
    let (rows, start) = (awkward(&overlapping(3, 0)), overlapping(3, 1));
    let data = rows.data().unwrap();
    check::model(&start, data);
    check::gradient(&start, data);
    check::monotone_when_tempered(&start, data);
    assert!(Mixture::<Gaussian>::from_parameters(&start.to_parameters()).unwrap().is_by_subject());
}

#[test]
fn a_weight_repeats_its_subject_in_memory_and_in_chunks() {
    let rows = draw(&overlapping(2, 3), &[6; 60], &mut seeded(4)).0;
    let weights = (0..360).map(|row| if row < 120 { 2.0 } else { 1.0 }).collect();
    let weighted = Rows { weights, ..rows.clone() };
    let values = [&rows.values[..240], &rows.values].concat();
    let repeated = Rows { lengths: vec![6; 80], ..Rows::new(values, 2) };
    let (start, em) = (|| Gaussian::start(2, Covariance::Full).by_subject(true), Em::default());
    let expected = Mixture::fit(start(), repeated.data().unwrap(), &em).unwrap().score();
    let chunks = Chunks::new(1, |_| Ok(weighted.clone()));
    for fit in [
        Mixture::fit(start(), weighted.data().unwrap(), &em),
        Mixture::fit_from(start(), &chunks, &em),
    ] {
        let found = fit.unwrap().score();
        close(found.log_likelihood, expected.log_likelihood, 1e-6, "log-likelihood");
        assert_eq!(found.observations, 80.0);
    }
}

#[test]
fn covariates_act_once_on_each_subject() {
    // The class is plain from the rows, and its log odds are ln 3 where z = 1 and 0 where z = 0. The
    // subjects of class 1 are longer, which would change those odds if rows were counted.
    let classes = [(0.0, 0), (0.0, 1), (1.0, 0), (1.0, 1), (1.0, 1), (1.0, 1)].repeat(20);
    let (mut rows, mut random) = (Rows { input_columns: 1, ..Rows::new(Vec::new(), 1) }, seeded(5));
    for (z, class) in classes {
        let length = 2 + 5 * class;
        rows.values.extend((0..length).map(|_| 20.0 * class as f64 + random.random::<f64>()));
        rows.inputs.extend(vec![z; length]);
        rows.lengths.push(length);
    }
    let start = Gaussian::start(2, Covariance::Full).with_covariates(1).by_subject(true);
    let fit = Mixture::fit(start, rows.data().unwrap(), &Em::default()).unwrap();
    let logits = fit.model.logits().unwrap();
    close(logits.intercepts()[(0, 1)], 0.0, 0.01, "intercept");
    close(logits.coefficients(0)[(1, 0)], 3f64.ln(), 0.01, "coefficient");

    rows.inputs[3] = 9.0;
    let error = fit.model.posterior(rows.data().unwrap()).unwrap_err();
    assert!(matches!(error, Error::Value { row: 3, part: Part::Input(0), .. }), "{error}");
    let mut online = fit.model.online();
    online.observe_with_inputs(&[f64::NAN], &[9.0], None).unwrap();
    online.observe_with_inputs(&[0.5], &[1.0], None).unwrap();
    let error = online.observe_with_inputs(&[0.5], &[9.0], None).unwrap_err();
    assert!(matches!(error, Error::Value { row: 2, part: Part::Input(0), .. }), "{error}");
}

#[test]
fn a_label_or_a_weight_that_varies_within_a_subject_is_refused() {
    let model = overlapping(2, 0);
    let rows = draw(&model, &[2, 3], &mut seeded(0)).0;
    let data = rows.data().unwrap();
    let labels = [Some(0), None, Some(1), None, Some(0)];
    let error = model.score(data.with_labels(&labels).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Value { row: 4, part: Part::Label, .. }), "{error}");
    let error = model.score(data.with_weights(&[1.0, 1.0, 2.0, 3.0, 2.0]).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Value { row: 3, part: Part::Weight, .. }), "{error}");

    let one_label = data.with_labels(&[None, Some(1), None, None, None]).unwrap();
    assert_eq!(model.posterior(one_label).unwrap()[(0, 1)], 1.0);
}

#[test]
fn forecasts_and_the_online_filter_keep_the_class_of_the_subject() {
    let model = overlapping(3, 0);
    let rows = draw(&model, &[4, 6], &mut seeded(6)).0;
    let data = rows.data().unwrap();
    let (scores, mut online) = (model.score_rows(data).unwrap(), model.online());
    let mean = |belief: &[f64]| {
        (0..3).map(|k| belief[k] * model.family().moments(k).means[0]).sum::<f64>()
    };
    for row in 4..10 {
        close(scores.fitted[(row, 0)], mean(online.belief()), 1e-12, "fitted value");
        let log_density = online.observe_with_inputs(data.row(row), &[], None).unwrap();
        close(log_density, scores.log_densities[row], 1e-12, "log-density");
    }
    let (forecast, posterior) = (model.forecast(data, 3).unwrap(), model.posterior(data).unwrap());
    assert!((forecast.states - Mat::from_fn(3, 3, |_, k| posterior[(9, k)])).norm_max() < 1e-12);
    assert!(
        (forecast.means - online.forecast_with_inputs(3, &[]).unwrap().means).norm_max() < 1e-12
    );
}

#[test]
fn the_default_fit_reaches_the_optimum_near_the_truth() {
    let (mut misses, mut accuracies) = (0, [0.0; 2]);
    for seed in 0..30 {
        let (states, random) = (2 + seed as usize % 4, &mut seeded(100 + seed));
        // Every tenth problem is large enough for a subsample.
        let subjects = if seed % 10 == 0 { 1500 } else { 50 * states };
        let lengths: Vec<usize> = (0..subjects).map(|_| random.random_range(4..20)).collect();
        let truth = overlapping(states, seed);
        let (rows, classes) = draw(&truth, &lengths, random);
        let (data, em) = (rows.data().unwrap(), Em::default());
        let fit = |by_subject| {
            Mixture::fit(
                Gaussian::start(states, Covariance::Full).by_subject(by_subject),
                data,
                &em,
            )
        };
        let found = fit(true).unwrap();
        misses += usize::from(
            found.log_likelihood < em.refine(truth, data).unwrap().log_likelihood - 5.0,
        );
        if seed == 1 {
            let models = [fit(false).unwrap().model, found.model];
            accuracies = models.map(|model| agreement(&model.predict(data).unwrap(), &classes));
        }
    }
    assert!(misses <= 1, "{misses} of 30 are missed");
    assert!(accuracies[1] > accuracies[0] + 0.2, "by row and by subject: {accuracies:?}");
}
