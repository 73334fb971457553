//! Floors, diagnostics, when the search stops, and the search on chunks.

use estep_em::check::{self, close};
use estep_em::{Plan, Subsample};
use estep_mixture::faer::{Mat, mat};
use estep_mixture::rand::RngExt;
use estep_mixture::*;

use crate::support::*;

fn fit(values: &[f64], columns: usize, states: usize) -> Fit<Mixture<Gaussian>> {
    let data = Data::from_rows(values, columns).unwrap();
    let fit =
        Mixture::fit(Gaussian::start(states, Covariance::Full), data, &Em::default()).unwrap();
    check::monotone(&fit);
    fit
}

/// Unit normals about these means, sorted by cluster.
fn clusters(sizes: &[usize], means: &[f64]) -> Vec<f64> {
    let unit = Gaussian::new(mat![[0.0]], vec![mat![[1.0]]], Covariance::Full).unwrap();
    let noise = Mixture::new(&[1.0], unit).unwrap().sample(sizes.iter().sum(), &mut seeded(1));
    let centres = sizes.iter().zip(means).flat_map(|(&size, &mean)| vec![mean; size]);
    centres.zip(noise.unwrap().values).map(|(mean, noise)| mean + noise).collect()
}

#[test]
fn nearly_equal_columns_keep_their_closed_form() {
    let (mut random, rows) = (seeded(1), 300);
    let jobs: Vec<[f64; 2]> =
        (0..rows).map(|_| [3e7 * random.random::<f64>(), 400.0 * random.random::<f64>()]).collect();
    let times: Vec<f64> =
        jobs.iter().flat_map(|[at, took]| [1.7e9 + at, 1.7e9 + at + took]).collect();
    // Start and duration are the same data, with a Jacobian of 1 and no near dependence.
    let (found, plain) = (fit(&times, 2, 1), fit(jobs.as_flattened(), 2, 1));
    close(found.log_likelihood, plain.log_likelihood, 1e-6, "log-likelihood");
    assert_eq!(found.diagnostics, []);
}

#[test]
fn a_narrow_state_is_no_collapse() {
    let mut values = clusters(&[260], &[0.0]);
    values[200..].iter_mut().for_each(|value| *value = 0.5 + 1e-9 * *value);
    let fit = fit(&values, 1, 2);
    close(fit.model.family().covariance(1)[(0, 0)] / 1e-18, 1.0, 0.5, "variance");
    assert_eq!((fit.spike_credit, fit.diagnostics), (0.0, vec![]));
}

#[test]
fn a_stray_row_gets_no_state_that_a_cluster_needs() {
    let mut values = clusters(&[150, 150], &[0.0, 4.0]);
    values.push(10.0);
    assert!(fit(&values, 1, 2).model.weights().iter().all(|&weight| weight > 0.4));
}

#[test]
fn diagnostics_name_the_state_and_the_column() {
    let mut values = clusters(&[200, 200], &[-30.0, 0.0]);
    values[..200].iter_mut().skip(1).step_by(2).for_each(|value| *value = 7.0);
    values.extend([1e6, 1e6]);
    let found = fit(&values, 2, 3).diagnostics;
    assert!(
        found.contains(&Diagnostic::Collapsed { state: Some(0), columns: vec![1] }),
        "{found:?}"
    );
    let of_outlier =
        [Diagnostic::FewRows { state: 2, rows: 1.0 }, Diagnostic::Shrunk { state: 2, rows: 1.0 }];
    assert!(found.len() == 3 && of_outlier.iter().all(|one| found.contains(one)), "{found:?}");

    let total: Vec<f64> =
        clusters(&[200], &[0.0]).chunks(2).flat_map(|x| [x[0], x[1], x[0] + x[1]]).collect();
    let fit = fit(&total, 3, 1);
    assert!(fit.converged());
    assert_eq!(fit.diagnostics, [Diagnostic::Collapsed { state: None, columns: vec![2] }]);
    assert!(
        fit.diagnostics[0].describe(&["a", "b", "sum"].map(String::from)).contains("column sum:")
    );
}

#[test]
fn two_questions_identify_no_classes() {
    let answers = [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0];
    let data =
        Data::from_rows(&answers, 2).unwrap().with_weights(&[40.0, 10.0, 10.0, 40.0]).unwrap();
    let found =
        |states| Mixture::fit(Bernoulli::start(states), data, &Em::default()).unwrap().diagnostics;
    assert_eq!(found(1), []);
    assert_eq!(found(2), [Diagnostic::Unidentified { parameters: 5, identifiable: 3 }]);
    let labelled = data.with_labels(&[Some(0), Some(0), Some(1), Some(1)]).unwrap();
    assert_eq!(
        Mixture::fit(Bernoulli::start(2), labelled, &Em::default()).unwrap().diagnostics,
        []
    );
}

#[test]
fn plain_clusters_end_the_search_and_close_optima_are_reported() {
    let easy = fit(&clusters(&[300, 300, 300], &[0.0, 20.0, 40.0]), 1, 3);
    assert!(easy.starts <= 2 && easy.moves <= 2, "{} starts, {} moves", easy.starts, easy.moves);

    // Either outer cluster could be the one that stands alone.
    let even = fit(&clusters(&[300, 300, 305], &[0.0, 20.0, 40.0]), 1, 2);
    assert!((0.1..50.0).contains(&(even.log_likelihood - even.runner_up.unwrap())));
}

#[test]
fn sorted_chunks_get_the_search_of_data_in_memory() {
    let values = clusters(&[30_000, 20, 30_000], &[-12.0, 0.0, 12.0]);
    let chunk = |number: usize| values.chunks(7000).nth(number).unwrap_or_default().to_vec();
    let source = Chunks::new(10, |number| Ok(Rows::new(chunk(number), 1)));
    let found =
        Mixture::fit_from(Gaussian::start(3, Covariance::Full), &source, &Em::default()).unwrap();
    close(found.model.weights()[1] * 60_020.0, 20.0, 0.01, "rows in the rare cluster");
    close(found.log_likelihood, fit(&values, 1, 3).log_likelihood, 1e-9, "log-likelihood");
}

#[test]
fn a_chunk_gives_its_symbols_and_its_errors() {
    let symbols = |number: usize| Rows::new(vec![0.0, 1.0, number as f64], 1);
    let fit = Mixture::fit_from(
        Categorical::start(1),
        &Chunks::new(4, |n| Ok(symbols(n))),
        &Em::default(),
    );
    close(fit.unwrap().model.family().probabilities(0)[(0, 3)], 1.0 / 12.0, 1e-3, "probability");

    let counts = Chunks::new(3, |number| Ok(Rows::new(vec![1.0, 1.0 - number as f64], 1)));
    let error = Mixture::fit_from(Poisson::start(2), &counts, &Em::default()).unwrap_err();
    assert!(matches!(error, Error::Value { row: 5, .. }), "{error}");
    let lost = Chunks::new(1, |_| Err(Error::Source("no such file".into())));
    assert_eq!(
        Mixture::fit_from(Poisson::start(2), &lost, &Em::default()).unwrap_err().to_string(),
        "no such file"
    );
}

#[test]
fn surveys_and_subsamples_merge_in_any_order_and_serialise() {
    let model = gaussians(3, 2, Covariance::Full, 5.0, &mut seeded(1));
    let sample = model.sample(40_000, &mut seeded(2)).unwrap();
    let (data, plan) =
        (sample.data().unwrap(), Plan { model: &model, fitted: true, rows: 2000, seed: 3 });
    let gather = |order: [usize; 4]| {
        let answers = order.map(|number| {
            let chunk = data.slice(number * 10_000..(number + 1) * 10_000).unwrap();
            let text = serde_json::to_string(&(
                Survey::of_chunk(chunk, number),
                plan.draw(chunk, number).unwrap(),
            ));
            serde_json::from_str::<(Survey, Subsample)>(&text.unwrap()).unwrap()
        });
        let merged = answers.into_iter().reduce(|mut sum, (survey, subsample)| {
            sum.0.merge(survey).unwrap();
            sum.1.merge(subsample);
            sum
        });
        merged.map(|(survey, subsample)| (survey.prior(), subsample.into_rows())).unwrap()
    };
    let ((prior, rows), (other_prior, other_rows)) = (gather([0, 1, 2, 3]), gather([2, 0, 3, 1]));
    assert!(rows == other_rows && rows.weights.len() <= 4000);
    let whole = Prior::new(data).columns()[1];
    for column in [prior.columns()[1], other_prior.columns()[1]] {
        close(column.variance, whole.variance, 1e-12, "variance");
        assert_eq!(column.range, whole.range);
    }
    // The weights make sums over the subsample unbiased.
    let estimate = model.log_likelihood(rows.data().unwrap()).unwrap();
    close(estimate, model.log_likelihood(data).unwrap(), 0.06, "log-likelihood");
}

#[test]
fn a_few_labels_number_the_states_of_large_data() {
    let values = clusters(&[10_000, 10_000], &[0.0, 8.0]);
    let labels: Vec<_> = (0..20_000).map(|row| (row == 19_999).then_some(0)).collect();
    let data = Data::from_rows(&values, 1).unwrap().with_labels(&labels).unwrap();
    let fit = Mixture::fit(Gaussian::start(2, Covariance::Full), data, &Em::default()).unwrap();
    let means: Mat<f64> = fit.model.family().means().to_owned();
    assert!((means - mat![[8.0], [0.0]]).norm_max() < 0.1);
}

#[test]
fn a_value_that_most_rows_have_beats_a_few_stray_rows() {
    let noise = clusters(&[1000], &[0.0]);
    let spend = |row: usize| if row % 10 < 7 { 0.0 } else { (3000.0 * noise[row].exp()).round() };
    let values: Vec<f64> = (0..500).flat_map(|row| [noise[500 + row], spend(row)]).collect();
    let weights = fit(&values, 2, 2).model.weights().to_vec();
    assert!(weights.iter().any(|weight| (weight - 0.7).abs() < 0.01), "{weights:?}");
}
