//! Collapse, ties and awkward shapes.

use estep_em::check::{self, close};
use estep_mixture::faer::{Mat, mat};
use estep_mixture::rand::RngExt;
use estep_mixture::*;

use crate::support::*;

/// Two clusters 6 deviations apart in the first of `columns` columns.
fn two_clusters(rows: usize, columns: usize) -> Sample {
    let means =
        Mat::from_fn(2, columns, |state, column| f64::from(state == 1 && column == 0) * 6.0);
    let family =
        Gaussian::new(means, vec![Mat::identity(columns, columns); 2], Covariance::Full).unwrap();
    Mixture::new(&[0.3, 0.7], family).unwrap().sample(rows, &mut seeded(1)).unwrap()
}

#[track_caller]
fn fit(sample: &Sample, states: usize, structure: Covariance) -> Fit<Mixture<Gaussian>> {
    let fit =
        Mixture::fit(Gaussian::start(states, structure), sample.data().unwrap(), &Em::default())
            .unwrap();
    check::monotone(&fit);
    fit
}

#[track_caller]
fn assert_found(sample: &Sample, states: usize, structure: Covariance) {
    let found = fit(sample, states, structure).model.predict(sample.data().unwrap()).unwrap();
    assert!(
        agreement(&found, &sample.states) > 0.98,
        "{structure:?}: {}",
        agreement(&found, &sample.states)
    );
}

#[test]
fn constant_dependent_and_empty_columns_hide_no_cluster() {
    let mut sample = two_clusters(300, 5);
    for row in sample.values.chunks_mut(5) {
        (row[2], row[3], row[4]) = (7e6, row[0] + row[1], f64::NAN);
    }
    for structure in [Covariance::Full, Covariance::Diagonal, Covariance::Tied] {
        assert_found(&sample, 2, structure);
    }
    let plain = Mixture::fit(
        Gaussian::start(2, Covariance::Full),
        sample.data().unwrap(),
        &Em::default().prior(false),
    );
    assert!(matches!(plain, Err(Error::Collapsed { .. })));
}

#[test]
fn a_column_of_few_levels_does_not_attract_the_components() {
    for levels in [2, 3] {
        let (mut sample, mut random) = (two_clusters(400, 2), seeded(2));
        sample
            .values
            .chunks_mut(2)
            .for_each(|row| row[1] = f64::from(random.random_range(0..levels)));
        assert_found(&sample, 2, Covariance::Full);
        assert_found(&sample, 2, Covariance::Diagonal);
    }
}

#[test]
fn rounded_values_do_not_win_extra_components() {
    let mut sample = two_clusters(500, 2);
    sample.values.iter_mut().for_each(|value| *value = value.round());
    let bic = |states| {
        let fit = fit(&sample, states, Covariance::Full);
        fit.corrected_bic()
    };
    assert!([1, 3, 4, 5].iter().all(|&states| bic(states) > bic(2)));
}

#[test]
fn one_start_finds_overlapping_clusters_in_many_columns() {
    let (states, columns, mut random) = (8, 96, seeded(4));
    let truth = gaussians(states, columns, Covariance::Tied, 0.43, &mut random);
    let family = truth.family().with_structure(Covariance::Full).unwrap();
    let truth = Mixture::new(truth.weights(), family).unwrap();
    let sample = truth.sample(12_000, &mut random).unwrap();
    let (data, em) =
        (sample.data().unwrap(), Em::default().iterations(5).restarts(1).search(false));
    let reachable = em.refine(truth, data).unwrap().log_likelihood;
    let gap = |seed| {
        let fit =
            Mixture::fit(Gaussian::start(states, Covariance::Full), data, &em.clone().seed(seed));
        reachable - fit.unwrap().log_likelihood
    };
    // From k-means that is cut off at 8 rounds, the mean is over 400.
    assert!((0..4).map(gap).sum::<f64>() / 4.0 < 300.0);
}

#[test]
fn ties_inside_a_cluster_are_no_cluster() {
    let mut sample = two_clusters(300, 2);
    sample
        .values
        .chunks_mut(2)
        .filter(|row| (row[0] - 6.0).abs() < 0.3)
        .for_each(|row| row[0] = 6.0);
    for (states, structure) in
        [(3, Covariance::Full), (4, Covariance::Full), (3, Covariance::Diagonal)]
    {
        let model = fit(&sample, states, structure).model;
        assert!((0..states).all(|state| model.family().covariance(state)[(0, 0)] > 1e-3));
    }
}

#[test]
fn duplicates_far_from_the_rest_are_a_cluster() {
    let mut sample = two_clusters(200, 2);
    sample.values.extend([20.0, 20.0].repeat(80));
    sample.states.extend([2; 80]);
    assert_found(&sample, 3, Covariance::Full);
    assert_found(&sample, 3, Covariance::Spherical);
}

#[test]
fn the_prior_leaves_tight_distant_clusters_and_outliers_alone() {
    let mut sample = two_clusters(400, 1);
    sample
        .values
        .iter_mut()
        .zip(&sample.states)
        .for_each(|(value, &state)| *value += 1e7 * state as f64);
    sample.values.push(-1e12);
    sample.states.push(2);
    let model = fit(&sample, 3, Covariance::Full).model;
    (1..3).for_each(|state| close(model.family().covariance(state)[(0, 0)], 1.0, 0.2, "variance"));
}

#[test]
fn more_columns_than_rows_give_a_usable_model() {
    let sample = two_clusters(12, 30);
    for structure in STRUCTURES {
        let model = fit(&sample, 2, structure).model;
        assert!(model.posterior(two_clusters(40, 30).data().unwrap()).unwrap().is_all_finite());
    }
    let few = Mixture::fit(
        Gaussian::start(13, Covariance::Diagonal),
        sample.data().unwrap(),
        &Em::default().prior(false),
    );
    assert_eq!(few.unwrap_err(), Error::TooFewRows { rows: 12, needed: 13 });
}

#[test]
fn plain_clusters_are_found_in_more_columns_than_rows() {
    for (rows, columns) in [(30, 40), (60, 25)] {
        let sample = gaussians(3, columns, Covariance::Spherical, 15.0, &mut seeded(3))
            .sample(rows, &mut seeded(4))
            .unwrap();
        STRUCTURES.into_iter().for_each(|structure| assert_found(&sample, 3, structure));
    }
}

#[test]
fn a_column_that_is_nearly_all_missing_hides_no_cluster() {
    let mut sample = two_clusters(500, 3);
    sample.values.chunks_mut(3).skip(5).for_each(|row| row[2] = f64::NAN);
    assert_found(&sample, 2, Covariance::Full);
    assert_found(&sample, 2, Covariance::Diagonal);
    assert!(fit(&sample, 2, Covariance::Diagonal).iterations() < 50);
}

#[test]
fn a_start_below_the_floor_still_climbs() {
    let values = [1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 3.0, 4.0];
    let family =
        Gaussian::new(mat![[1.0], [3.0]], vec![mat![[1e-30]], mat![[1.0]]], Covariance::Full)
            .unwrap();
    let start = Mixture::new(&[0.5, 0.5], family).unwrap();
    let fit =
        Em::textbook(5).prior(true).refine(start, Data::from_rows(&values, 1).unwrap()).unwrap();
    check::monotone(&fit);
    close(fit.model.family().covariance(0)[(0, 0)], 1.0 / 12.0, 1e-12, "variance of rounding");
}

#[test]
fn awkward_data_give_a_monotone_fit_or_a_typed_error() {
    let mut fitted = 0;
    for seed in 0..300 {
        let random = &mut seeded(seed);
        let (rows, columns, states) = (
            [1, 2, 5, 40, 300][random.random_range(0..5)],
            random.random_range(1..8),
            random.random_range(1..6),
        );
        let gaps = [0.0, 0.0, 0.1, 0.8][random.random_range(0..4)];
        let mut values = vec![0.0; rows * columns];
        for column in 0..columns {
            let (scale, offset) = (
                10f64.powi(random.random_range(-8..10)),
                [0.0, 0.0, 1e9][random.random_range(0..3)],
            );
            let kind = random.random_range(0..6);
            for row in values.chunks_mut(columns) {
                let u: f64 = random.random();
                row[column] = scale
                    * (offset + [0.0, (3.0 * u).floor(), u, 1.0 / (u * u), u.max(0.7), 0.0][kind])
                    + if kind == 5 { row[0] } else { 0.0 };
            }
        }
        values.iter_mut().filter(|_| random.random_bool(gaps)).for_each(|value| *value = f64::NAN);
        let data = Data::from_rows(&values, columns).unwrap();
        let (prior, temperature) =
            (seed % 4 > 0, [1.0, 1.0, 0.0, 1.0, 0.5, 1.0, 3.0][seed as usize % 7]);
        let em = Em::default()
            .prior(prior)
            .restarts(2)
            .search(seed % 9 == 0)
            .iterations(30)
            .temperature(temperature);
        match Mixture::fit(
            Gaussian::start(states, STRUCTURES[random.random_range(0..4)]),
            data,
            &em,
        ) {
            Ok(fit) => {
                check::monotone_on_a_floor(&fit);
                assert!(
                    fit.spike_credit.is_finite()
                        && fit.model.posterior(data).unwrap().is_all_finite()
                );
                fitted += 1;
            }
            Err(Error::TooFewRows { .. } | Error::Collapsed { .. }) if !prior => {}
            Err(Error::Data(_)) if data.observed_rows() == 0 => {}
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
    assert!(fitted > 200, "only {fitted} fits");
}
