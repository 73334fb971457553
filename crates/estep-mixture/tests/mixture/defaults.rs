//! What the default fit finds, how soon it ends, and when it keeps a prior on a state's shape.

use estep_em::check::{self, close};
use estep_mixture::faer::Mat;
use estep_mixture::rand::RngExt;
use estep_mixture::*;

use crate::support::*;

fn fit_with(values: &[f64], columns: usize, states: usize, em: &Em) -> Fit<Mixture<Gaussian>> {
    let data = Data::from_rows(values, columns).unwrap();
    let fit = Mixture::fit(Gaussian::start(states, Covariance::Full), data, em).unwrap();
    check::monotone(&fit);
    fit
}

fn fit(values: &[f64], columns: usize, states: usize) -> Fit<Mixture<Gaussian>> {
    fit_with(values, columns, states, &Em::default())
}

/// Independent standard normal values.
fn noise(count: usize, seed: u64) -> Vec<f64> {
    let unit = Gaussian::new(Mat::zeros(1, 1), vec![Mat::ones(1, 1)], Covariance::Full).unwrap();
    Mixture::new(&[1.0], unit).unwrap().sample(count, &mut seeded(seed)).unwrap().values
}

fn shrunk(fit: &Fit<Mixture<Gaussian>>) -> Vec<usize> {
    let state = |found: &Diagnostic| match found {
        Diagnostic::Shrunk { state, .. } => Some(*state),
        _ => None,
    };
    fit.diagnostics.iter().filter_map(state).collect()
}

#[test]
fn overlapping_clusters_end_the_search_unless_it_is_thorough() {
    let sample = gaussians(4, 2, Covariance::Full, 2.0, &mut seeded(1)).sample(600, &mut seeded(2));
    let values = sample.unwrap().values;
    let [quick, starts, thorough] = [Search::Moves, Search::None, Search::Thorough]
        .map(|search| fit_with(&values, 2, 4, &Em::default().search(search)));
    let runs = |fit: &Fit<_>| fit.starts + fit.moves;
    assert!(runs(&quick) < 30 && runs(&starts) < 30 && starts.moves == 0, "{}", runs(&quick));
    assert!(runs(&thorough) > 64, "{}", runs(&thorough));
    assert!(thorough.log_likelihood > quick.log_likelihood - 1.0);
    // So many runs find a thin state of a few rows, which widens to hundreds under its prior.
    assert_eq!(shrunk(&thorough), [0; 0]);
}

#[test]
fn flat_parallel_clusters_are_found() {
    for seed in 0..6 {
        // Five layers along the last axis, which a shear hides among the wide ones.
        let mut values = noise(1500 * 6, seed);
        for (number, row) in values.chunks_mut(6).enumerate() {
            row[..5].iter_mut().for_each(|value| *value *= 20.0);
            row[5] += 6.0 * (number % 5) as f64 + row[0] - row[3];
        }
        let data = Data::from_rows(&values, 6).unwrap();
        let found = fit(&values, 6, 5).model.predict(data).unwrap();
        let together = found.iter().zip(&found[5..]).filter(|(a, b)| a == b).count();
        assert!(together > 1450 && (1..5).all(|k| found[k] != found[0]), "seed {seed}: {together}");
    }
}

#[test]
fn a_few_distant_rows_among_many_get_the_spare_state() {
    let (rows, columns) = (80_000, 12);
    for seed in 0..3 {
        let mut values = noise(rows * columns, seed);
        for (number, row) in values.chunks_mut(columns).enumerate() {
            row[number % 4] += 20.0;
            row[4..].iter_mut().for_each(|value| *value += 4.5 * f64::from(number % 2000 == 0));
        }
        let fit = fit_with(&values, columns, 5, &Em::default().iterations(30));
        let least = fit.model.weights().iter().copied().fold(1.0, f64::min);
        close(least * rows as f64, 40.0, 0.01, "rows in the spare state");
    }
}

#[test]
fn a_well_determined_fit_is_the_maximum_likelihood_one() {
    let sample = gaussians(3, 4, Covariance::Full, 4.0, &mut seeded(5)).sample(300, &mut seeded(6));
    let values = sample.unwrap().values;
    let found = fit(&values, 4, 3);
    let plain = Em::textbook(200).refine(found.model.clone(), Data::from_rows(&values, 4).unwrap());
    assert!(plain.unwrap().log_likelihood - found.log_likelihood < 1e-4);
    assert_eq!(found.diagnostics, []);
}

#[test]
fn a_state_with_fewer_rows_than_columns_keeps_the_shape_of_the_others() {
    let draw = |seed| {
        let mut values = noise(208 * 10, seed);
        values[200 * 10..].iter_mut().for_each(|value| *value += 30.0);
        values
    };
    let (values, new) = (draw(1), draw(2));
    let found = fit(&values, 10, 2);
    assert_eq!(shrunk(&found), [1]);
    // The true density gives −14.2 − 3.3 a row. At the floor on variances it would be about −10²⁰.
    let score = found.model.log_likelihood(Data::from_rows(&new[200 * 10..], 10).unwrap());
    assert!(score.unwrap() / 8.0 > -25.0);
    // The large state is left alone.
    let alone = fit(&values[..200 * 10], 10, 1).model.family().covariance(0);
    assert!((found.model.family().covariance(0) - alone).norm_max() < 1e-9);

    let warning = Diagnostic::summary(&found.diagnostics, &[]).unwrap();
    assert!(
        warning.contains("keeps a prior") && warning.matches("state 1").count() == 1,
        "{warning}"
    );
}

#[test]
fn gaps_let_no_state_collapse_along_a_direction() {
    // Only four rows of the second cluster are whole, and four points in five columns lie in a plane.
    let mut collapses = 0;
    for seed in 0..6 {
        let (mut values, random) = (noise(500 * 5, seed), &mut seeded(seed));
        for (number, row) in values.chunks_mut(5).enumerate().skip(400) {
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|value| *value += 100.0 - 0.17 * sum);
            if number >= 404 {
                row[random.random_range(0..5)] = f64::NAN;
            }
        }
        let found = fit(&values, 5, 2);
        let variances =
            found.model.family().covariance(1).self_adjoint_eigenvalues(faer::Side::Lower);
        assert!(variances.unwrap()[0] > 1e-3, "seed {seed}: {:?}", found.diagnostics);
        collapses += usize::from(shrunk(&found) == [1]);
    }
    assert!(collapses >= 2, "{collapses}");
}

#[test]
fn few_rows_in_many_columns_are_still_divided() {
    for seed in 0..4 {
        let weights = fit(&noise(70 * 30, seed), 30, 2).model.weights().to_vec();
        assert!(weights.iter().all(|weight| 70.0 * weight > 5.0), "seed {seed}: {weights:?}");
    }
}

#[test]
fn a_constant_column_is_as_wide_as_its_last_digit() {
    for (constant, digit) in [(0.0, 1.0), (250.0, 1.0), (-2.5, 0.1), (3.25e-9, 1e-11)] {
        let values: Vec<f64> = noise(50, 1).into_iter().flat_map(|x| [x, constant]).collect();
        let variance = fit(&values, 2, 1).model.family().covariance(0)[(1, 1)];
        close(variance / (digit * digit / 12.0), 1.0, 1e-9, "variance");
    }
}

#[test]
fn many_diagnostics_make_one_short_warning() {
    let collapsed = |state| Diagnostic::Collapsed { state: Some(state), columns: vec![state] };
    let found: Vec<_> =
        (0..100).map(collapsed).chain([Diagnostic::Copies { states: [1, 2] }]).collect();
    let warning = Diagnostic::summary(&found, &[]).unwrap();
    assert!(warning.contains("99 more") && warning.contains("copies") && warning.len() < 400);
    assert_eq!(Diagnostic::summary(&[], &[]), None);
}
