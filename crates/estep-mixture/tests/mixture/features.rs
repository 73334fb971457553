//! Forecasts, row weights, known states, and data in chunks.

use estep_em::check::close;
use estep_mixture::*;

use crate::support::*;

#[test]
fn a_forecast_has_the_spread_between_the_states() {
    let model =
        Mixture::new(&[0.25, 0.75], Poisson::new(faer::mat![[1.0], [9.0]]).unwrap()).unwrap();
    let data = Data::from_rows(&[3.0], 1).unwrap();
    let ahead = model.forecast(data, 2).unwrap();
    assert_eq!(
        [ahead.means[(1, 0)], ahead.variances[(1, 0)], ahead.states[(1, 1)]],
        [7.0, 19.0, 0.75]
    );
    assert!(
        model.forecast(data, usize::MAX).is_err()
            && model.sample(usize::MAX, &mut seeded(0)).is_err()
    );
}

#[test]
fn integer_weights_equal_repeated_rows() {
    let model = gaussians(3, 2, Covariance::Full, 2.0, &mut seeded(1));
    let mut values = model.sample(400, &mut seeded(2)).unwrap().values;
    punch_holes(&mut values, 2, 0.1, &mut seeded(3));
    let weights: Vec<f64> = (0..400).map(|row| f64::from(row % 4)).collect();
    let repeated: Vec<f64> = values
        .chunks(2)
        .zip(&weights)
        .flat_map(|(row, &weight)| row.repeat(weight as usize))
        .collect();
    let weighted = Data::from_rows(&values, 2).unwrap().with_weights(&weights).unwrap();
    let repeated = Data::from_rows(&repeated, 2).unwrap();

    let [one, other] = [weighted, repeated]
        .map(|data| Em::textbook(10).prior(true).refine(model.clone(), data).unwrap());
    one.trace.iter().zip(&other.trace).for_each(|(a, b)| close(*a, *b, 1e-12, "trace"));
    close(
        one.model.score(weighted).unwrap().bic(),
        other.model.score(repeated).unwrap().bic(),
        1e-12,
        "BIC",
    );
}

#[test]
fn weights_that_sum_to_one_do_not_strengthen_the_prior() {
    let (values, weights) = ([0.0, 1.0, 1.0, 1.0].repeat(250), [0.001; 1000]);
    let data = Data::from_rows(&values, 1).unwrap().with_weights(&weights).unwrap();
    let model = Mixture::fit(Bernoulli::start(1), data, &Em::default()).unwrap().model;
    close(model.family().probabilities()[(0, 0)], 0.75, 1e-6, "probability");
}

#[test]
fn bad_weights_and_labels_are_refused_by_name() {
    let data = Data::from_rows(&[1.0, 2.0], 1).unwrap();
    assert_eq!(
        data.with_weights(&[1.0, -2.0]).unwrap_err().to_string(),
        "row 1, weight: the weight -2 is negative"
    );
    assert_eq!(
        data.with_weights(&[f64::NAN, 1.0]).unwrap_err().to_string(),
        "row 0, weight: the weight is missing"
    );
    let fit = |data: Result<Data<'_>>| {
        Mixture::fit(Poisson::start(2), data.unwrap(), &Em::default()).unwrap_err().to_string()
    };
    assert!(fit(data.with_weights(&[0.0, 0.0])).contains("positive weight"));
    assert!(
        fit(data.with_labels(&[Some(5), None])).starts_with("row 0, label: there is no state 5")
    );
}

#[test]
fn with_all_states_known_the_fit_is_counting() {
    let sample =
        gaussians(3, 2, Covariance::Full, 0.5, &mut seeded(4)).sample(500, &mut seeded(5)).unwrap();
    let labels: Vec<_> = sample.states.iter().copied().map(Some).collect();
    let data = sample.data().unwrap().with_labels(&labels).unwrap();
    let model =
        Mixture::fit(Gaussian::start(3, Covariance::Full), data, &Em::default().prior(false))
            .unwrap()
            .model;
    for state in 0..3 {
        let values: Vec<f64> = (0..500)
            .filter(|&row| sample.states[row] == state)
            .map(|row| data.row(row)[1])
            .collect();
        close(model.weights()[state], values.len() as f64 / 500.0, 1e-13, "weight");
        close(
            model.family().means()[(state, 1)],
            values.iter().sum::<f64>() / values.len() as f64,
            1e-13,
            "mean",
        );
    }
}

#[test]
fn a_few_labels_name_the_states_of_large_data() {
    let sample = gaussians(3, 4, Covariance::Full, 6.0, &mut seeded(6))
        .sample(30_000, &mut seeded(7))
        .unwrap();
    let labels: Vec<_> = sample
        .states
        .iter()
        .enumerate()
        .map(|(row, &state)| (row % 2000 == 1).then_some(state))
        .collect();
    let data = sample.data().unwrap().with_labels(&labels).unwrap();
    let found = Mixture::fit(Gaussian::start(3, Covariance::Full), data, &Em::default())
        .unwrap()
        .model
        .predict(data)
        .unwrap();
    assert!(found.iter().zip(&sample.states).filter(|(a, b)| a == b).count() > 29_500);
}

#[test]
fn chunks_give_the_fit_of_the_whole() {
    let model = gaussians(3, 2, Covariance::Full, 2.0, &mut seeded(8));
    let values = model.sample(9000, &mut seeded(9)).unwrap().values;
    let chunks = || values.chunks(2 * 1234).map(|chunk| Data::from_rows(chunk, 2).unwrap());
    let whole = Data::from_rows(&values, 2).unwrap();

    let mut survey = Survey::new(2);
    chunks().for_each(|chunk| survey.add(chunk).unwrap());
    assert_eq!(survey.prior().columns(), Prior::new(whole).columns());

    let split = Em::default().refine_with(model.clone(), &survey.prior(), |model, temperature| {
        Expectation::merged(chunks().map(|chunk| model.expectation(chunk, temperature)))
    });
    close(
        split.unwrap().log_likelihood,
        Em::default().refine(model, whole).unwrap().log_likelihood,
        1e-8,
        "log-likelihood",
    );
}

#[test]
fn row_log_likelihoods_add_up_and_blank_rows_get_the_weights() {
    let model = gaussians(3, 2, Covariance::Full, 2.0, &mut seeded(10));
    let mut values = model.sample(700, &mut seeded(11)).unwrap().values;
    punch_holes(&mut values, 2, 0.1, &mut seeded(12));
    let data = Data::from_rows(&values, 2).unwrap();
    close(
        model.row_log_likelihoods(data).unwrap().iter().sum(),
        model.log_likelihood(data).unwrap(),
        1e-13,
        "sum",
    );
    let posterior = model.posterior(data).unwrap();
    (0..3).for_each(|state| {
        close(posterior[(5, state)], model.weights()[state], 1e-15, "posterior of a blank row")
    });
}

#[test]
fn a_label_on_a_blank_row_counts() {
    let start = Mixture::new(&[0.9, 0.1], Poisson::new(faer::mat![[1.0], [5.0]]).unwrap()).unwrap();
    let labels = [Some(0), Some(1), None];
    let data =
        Data::from_rows(&[0.0, f64::NAN, f64::NAN], 1).unwrap().with_labels(&labels).unwrap();
    let fit = Em::textbook(1).prior(true).refine(start.clone(), data).unwrap();
    close(start.log_likelihood(data).unwrap(), (0.9f64 * 0.1).ln() - 1.0, 1e-14, "log-likelihood");
    assert_eq!((fit.model.weights(), fit.model.family().rates()[(1, 0)]), (&[0.5, 0.5][..], 5.0));
}

#[test]
fn a_row_of_no_weight_may_be_impossible() {
    let model =
        Mixture::new(&[0.3, 0.7], Bernoulli::new(faer::mat![[0.0], [0.0]]).unwrap()).unwrap();
    let data = Data::from_rows(&[0.0, 1.0], 1).unwrap().with_weights(&[2.0, 0.0]).unwrap();
    close(model.log_likelihood(data).unwrap(), 0.0, 1e-15, "log-likelihood");
    assert_eq!((model.posterior(data).unwrap()[(1, 1)], model.predict(data).unwrap()[1]), (0.7, 1));
}

#[test]
fn a_labelled_cluster_of_ties_is_found() {
    let values: Vec<f64> =
        (0..56).map(|i| if i < 40 { f64::from(i).sin() } else { 10.0 }).collect();
    let labels: Vec<_> = (0..56).map(|row| (row % 40 == 0).then_some(row / 40)).collect();
    let data = Data::from_rows(&values, 1).unwrap().with_labels(&labels).unwrap();
    let fit = Mixture::fit(Gaussian::start(2, Covariance::Full), data, &Em::default()).unwrap();
    close(fit.model.family().means()[(1, 0)], 10.0, 1e-12, "mean");
    let again = Em::default().refine(fit.model.clone(), data).unwrap();
    assert!(fit.spike_credit > 10.0 && (again.spike_credit - fit.spike_credit).abs() < 1e-6);

    let draws = fit.model.sample_posterior(data, &mut seeded(1)).unwrap();
    assert_eq!(draws, fit.model.predict(data).unwrap());
}
