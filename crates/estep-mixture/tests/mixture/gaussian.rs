//! The Gaussian kernels against the plain formulas, at sizes that do not divide their tiles.

use estep_em::check::close;
use estep_family::parts::{Packed, Workspace};
use estep_mixture::faer::{Mat, mat};
use estep_mixture::*;

use crate::support::*;

/// The log-density of the cells present, and the mean and covariance of the whole row given them,
/// by conditioning on one cell at a time.
fn condition(family: &Gaussian, state: usize, row: &[f64]) -> (f64, Vec<f64>, Mat<f64>) {
    let (mut log_density, mut covariance) = (0.0, family.covariance(state));
    let mut mean: Vec<f64> = family.means().row(state).iter().copied().collect();
    for (j, x) in row.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
        let (surprise, variance) = (x - mean[j], covariance[(j, j)]);
        log_density -=
            0.5 * (surprise * surprise / variance + (std::f64::consts::TAU * variance).ln());
        (0..row.len()).for_each(|i| mean[i] += covariance[(i, j)] / variance * surprise);
        covariance = Mat::from_fn(row.len(), row.len(), |a, b| {
            covariance[(a, b)] - covariance[(a, j)] * covariance[(j, b)] / variance
        });
    }
    (log_density, mean, covariance)
}

fn assert_textbook_update(model: &Mixture<Gaussian>, data: Data<'_>) {
    let (family, states, d) = (model.family(), model.states(), data.columns());
    let (log_likelihood, shares) =
        bayes(data, model.weights(), |row, state| condition(family, state, row).0);
    let independent = matches!(family.structure(), Covariance::Diagonal | Covariance::Spherical);
    let (mut means, mut scatters, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for state in 0..states {
        let rows: Vec<_> =
            (0..data.rows()).map(|row| condition(family, state, data.row(row))).collect();
        // Independent columns leave their missing cells out, and the others impute them.
        let sum = |j: usize, term: &dyn Fn(&[f64], &Mat<f64>) -> f64| {
            let used = (0..data.rows()).filter(|&row| !(independent && data.row(row)[j].is_nan()));
            used.map(|row| shares[(row, state)] * term(&rows[row].1, &rows[row].2)).sum::<f64>()
        };
        let count: Vec<f64> = (0..d).map(|j| sum(j, &|_, _| 1.0)).collect();
        let mean: Vec<f64> = (0..d).map(|j| sum(j, &|x, _| x[j]) / count[j]).collect();
        scatters.push(Mat::from_fn(d, d, |i, j| {
            sum(j, &|x, v| (x[i] - mean[i]) * (x[j] - mean[j]) + v[(i, j)])
        }));
        means.push(mean);
        counts.push(count);
    }
    let covariance = |state: usize, i: usize, j: usize| match family.structure() {
        Covariance::Tied => {
            scatters.iter().map(|scatter| scatter[(i, j)]).sum::<f64>() / data.observations()
        }
        Covariance::Diagonal | Covariance::Spherical if i != j => 0.0,
        Covariance::Spherical => {
            (0..d).map(|j| scatters[state][(j, j)]).sum::<f64>() / counts[state].iter().sum::<f64>()
        }
        _ => scatters[state][(i, j)] / counts[state][j],
    };
    on_each_instruction_set(|| {
        let fit = Em::textbook(1).refine(model.clone(), data).unwrap();
        close(fit.trace[0], log_likelihood, 1e-12, "log-likelihood");
        for state in 0..states {
            close(
                fit.model.weights()[state],
                shares.col(state).sum() / data.observations(),
                1e-11,
                "weight",
            );
            let found = fit.model.family().covariance(state);
            for i in 0..d {
                close(fit.model.family().means()[(state, i)], means[state][i], 1e-11, "mean");
                (0..d).for_each(|j| {
                    close(found[(i, j)], covariance(state, i, j), 1e-10, "covariance")
                });
            }
        }
    });
}

#[test]
fn an_update_follows_the_formulas_for_every_structure_and_size() {
    for (case, (states, columns)) in
        [(3, 1), (5, 2), (1, 3), (2, 4), (7, 5), (3, 9), (2, 14), (3, 17)].into_iter().enumerate()
    {
        for structure in STRUCTURES {
            let random = &mut seeded(case as u64);
            let model = gaussians(states, columns, structure, 1.0, random);
            let mut values = gaussians(states, columns, structure, 1.0, random)
                .sample(301 + case, random)
                .unwrap()
                .values;
            assert_textbook_update(&model, Data::from_rows(&values, columns).unwrap());
            punch_holes(&mut values, columns, 0.2, random);
            assert_textbook_update(&model, Data::from_rows(&values, columns).unwrap());
        }
    }
}

#[test]
fn patterns_of_gaps_may_repeat_at_any_width_and_number_of_states() {
    for (states, columns, rows) in [(9, 3, 700), (19, 6, 700), (2, 66, 23)] {
        let random = &mut seeded(4);
        let model = gaussians(states, columns, Covariance::Full, 0.3, random);
        let mut values = model.sample(rows, random).unwrap().values;
        // The two patterns differ in the last column alone.
        let patterns = [&[][..], &[0], &[0, columns - 1], &[], &[0, columns - 1]];
        for (row, pattern) in values.chunks_mut(columns).zip(patterns.iter().cycle()) {
            pattern.iter().for_each(|&j| row[j] = f64::NAN);
        }
        let data = Data::from_rows(&values, columns).unwrap();
        // Too few rows for an update.
        if rows < columns {
            let wanted = bayes(data, model.weights(), |row, k| condition(model.family(), k, row).0);
            close(model.log_likelihood(data).unwrap(), wanted.0, 1e-12, "log-likelihood");
        } else {
            assert_textbook_update(&model, data);
        }
    }
}

#[test]
fn gaps_are_filled_anew_for_other_parameters_on_the_same_rows() {
    let random = &mut seeded(5);
    let model = gaussians(2, 4, Covariance::Full, 1.0, random);
    let mut values = model.sample(40, random).unwrap().values;
    punch_holes(&mut values, 4, 0.2, random);
    let data = Data::from_rows(&values, 4).unwrap();
    let update = |field| {
        let start = Mixture::new(model.weights(), model.family().clone().fix(field)).unwrap();
        Em::textbook(1).refine(start, data).unwrap().model.family().clone()
    };
    let (packed, mut workspace) =
        (Packed::new(model.family(), data).unwrap(), Workspace::default());
    workspace.select(0..40);
    let mut assert_densities = |family: &Gaussian| {
        let mut strips = [Strip::default(), Strip::default()];
        packed.log_densities(family, data, &mut workspace, &mut strips);
        (0..40)
            .for_each(|t| close(strips[1][t], condition(family, 1, data.row(t)).0, 1e-12, "row"));
    };
    for field in [GaussianField::Covariances, GaussianField::Means] {
        assert_densities(model.family());
        assert_densities(&update(field));
    }
}

#[test]
fn the_first_update_is_exact_after_a_mean_jumps_far() {
    for (columns, structure) in [
        (1, Covariance::Full),
        (3, Covariance::Full),
        (6, Covariance::Full),
        (6, Covariance::Diagonal),
    ] {
        let near = gaussians(1, columns, structure, 1.0, &mut seeded(1));
        let values = near.sample(2000, &mut seeded(2)).unwrap().values;
        let shifted: Vec<f64> = values.iter().map(|x| x + 1e9).collect();
        let update = |values| {
            Em::textbook(1)
                .refine(near.clone(), Data::from_rows(values, columns).unwrap())
                .unwrap()
                .model
        };
        let error =
            update(&shifted).family().covariance(0) - update(&values).family().covariance(0);
        assert!(error.norm_max() < 1e-7, "the covariance is off by {}", error.norm_max());
    }
}

#[test]
fn covariances_are_taken_about_fixed_means() {
    let family = Gaussian::new(mat![[0.0]], vec![mat![[1.0]]], Covariance::Full)
        .unwrap()
        .fix(GaussianField::Means);
    let fit = Em::textbook(1)
        .refine(Mixture::new(&[1.0], family).unwrap(), Data::from_rows(&[1.0, 3.0], 1).unwrap());
    assert_eq!(fit.unwrap().model.family().covariance(0), mat![[5.0]]);
}

#[test]
fn invalid_parameters_are_refused_by_field() {
    let message = |covariance, structure| {
        Gaussian::new(mat![[0.0, 0.0]], vec![covariance], structure).unwrap_err().to_string()
    };
    assert!(
        message(mat![[1.0, 2.0], [2.0, 1.0]], Covariance::Full)
            .contains("covariances: matrix 0 is not positive definite")
    );
    assert!(message(mat![[1.0, 0.1], [0.2, 1.0]], Covariance::Full).contains("not symmetric"));
    assert!(message(mat![[-1.0, 0.0], [0.0, 1.0]], Covariance::Full).contains("variance -1"));
    assert!(message(mat![[1.0, 0.1], [0.1, 1.0]], Covariance::Diagonal).contains("not diagonal"));
    assert!(message(mat![[1.0]], Covariance::Full).contains("1 by 1"));

    let family = Poisson::new(mat![[1.0], [2.0], [3.0]]).unwrap();
    assert!(
        Mixture::new(&[0.3, 0.3, 0.3], family.clone())
            .unwrap_err()
            .to_string()
            .starts_with("weights: the values sum to 0.9,")
    );
    close(
        Mixture::new(&[0.33, 0.33, 0.33], family).unwrap().weights()[0],
        1.0 / 3.0,
        1e-15,
        "hand-rounded weight",
    );
}
