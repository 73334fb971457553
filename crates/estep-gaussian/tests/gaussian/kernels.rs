//! The Gaussian kernels against the plain formulas, at sizes that do not divide their tiles.

use estep_em::check::close;
use estep_family::check::{updated, weighted_rows};
use estep_family::faer::{Mat, mat};
use estep_family::parts::{Packed, Workspace};
use estep_family::rand::RngExt;
use estep_family::{Data, Family, Strip, log_densities, seeded};
use estep_gaussian::Covariance::{Diagonal, Full, Spherical, Tied};
use estep_gaussian::{Covariance, Gaussian, GaussianField};
use estep_logspace::simd::on_each_instruction_set;

/// Correlated states of about unit variance, with means up to `reach` from the origin.
fn gaussians(
    [states, columns]: [usize; 2],
    structure: Covariance,
    reach: f64,
    seed: u64,
) -> Gaussian {
    let mut random = seeded(seed);
    let means = Mat::from_fn(states, columns, |_, _| random.random_range(-reach..reach));
    let covariance = |_| {
        let root = Mat::from_fn(columns, columns + 3, |_, _| random.random_range(-1.5..1.5));
        let square = estep_numeric::linalg::outer_square(root.as_ref());
        Mat::from_fn(columns, columns, |i, j| {
            square[(i, j)] / (columns + 3) as f64 + f64::from(i == j) / 4.0
        })
    };
    let family = Gaussian::new(means, (0..states).map(covariance).collect(), Full).unwrap();
    family.with_structure(structure).unwrap()
}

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

fn assert_densities(family: &Gaussian, data: Data<'_>) {
    let table = log_densities(family, data).unwrap();
    for (row, state) in (0..data.rows()).flat_map(|row| (0..family.states()).map(move |k| (row, k)))
    {
        close(table[(row, state)], condition(family, state, data.row(row)).0, 1e-11, "density");
    }
}

fn assert_textbook_update(family: &Gaussian, values: &[f64], weights: &Mat<f64>) {
    let (states, d) = (family.states(), family.columns());
    let data = Data::from_rows(values, d).unwrap();
    let shares = Mat::from_fn(data.rows(), states, |row, k| {
        weights[(row, k)] * f64::from(!data.is_blank(row))
    });
    let independent = matches!(family.structure(), Diagonal | Spherical);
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
        Tied => scatters.iter().map(|scatter| scatter[(i, j)]).sum::<f64>() / shares.sum(),
        Diagonal | Spherical if i != j => 0.0,
        Spherical => {
            (0..d).map(|j| scatters[state][(j, j)]).sum::<f64>() / counts[state].iter().sum::<f64>()
        }
        _ => scatters[state][(i, j)] / counts[state][j],
    };
    on_each_instruction_set(|| {
        assert_densities(family, data);
        let fitted = updated(family, data, weights);
        for state in 0..states {
            let found = fitted.covariance(state);
            for i in 0..d {
                close(fitted.means()[(state, i)], means[state][i], 1e-11, "mean");
                (0..d).for_each(|j| {
                    close(found[(i, j)], covariance(state, i, j), 1e-10, "covariance")
                });
            }
        }
    });
}

#[test]
fn an_update_follows_the_formulas_for_every_structure_and_size() {
    let sizes = [[3, 1], [5, 2], [1, 3], [2, 4], [7, 5], [3, 9], [2, 14], [3, 17]];
    for (size, case) in sizes.into_iter().zip(0..) {
        for structure in [Full, Diagonal, Tied, Spherical] {
            let [family, truth] =
                [case, 100 + case].map(|seed| gaussians(size, structure, 1.0, seed));
            for missing in [0.0, 0.2] {
                let (values, weights) = weighted_rows(&truth, 301 + case as usize, missing);
                assert_textbook_update(&family, &values, &weights);
            }
        }
    }
}

/// The shortcuts for a tied covariance must give way where they would cancel digits, block by block.
#[test]
fn tied_states_keep_their_digits_however_far_apart_they_are() {
    for reach in [1.0, 20.0, 1e3, 1e5] {
        let family = gaussians([3, 6], Tied, reach, 1);
        let mut values = weighted_rows(&family, 700, 0.0).0;
        values[6 * 400] = f64::NAN;
        let known = Mat::from_fn(700, 3, |row, state| f64::from(row % 3 == state));
        assert_textbook_update(&family, &values, &known);
        assert_textbook_update(&gaussians([3, 6], Tied, 1.0, 2), &values, &known);
    }
}

#[test]
fn patterns_of_gaps_may_repeat_at_any_width_and_number_of_states() {
    for (states, columns, rows) in [(9, 3, 700), (19, 6, 700), (2, 66, 23)] {
        let family = gaussians([states, columns], Full, 0.3, 4);
        let (mut values, weights) = weighted_rows(&family, rows, 0.0);
        // The two patterns differ in the last column alone.
        let patterns = [&[][..], &[0], &[0, columns - 1], &[], &[0, columns - 1]];
        for (row, pattern) in values.chunks_mut(columns).zip(patterns.iter().cycle()) {
            pattern.iter().for_each(|&j| row[j] = f64::NAN);
        }
        // There may be too few rows for an update.
        match rows < columns {
            true => assert_densities(&family, Data::from_rows(&values, columns).unwrap()),
            false => assert_textbook_update(&family, &values, &weights),
        }
    }
}

/// The statistics take the conditional covariances from the densities, unless they were too many to keep.
#[test]
fn statistics_are_the_same_after_the_densities_of_their_block() {
    for columns in [7, 60] {
        let family = gaussians([2, columns], Full, 1.0, 7);
        let (values, weights) = weighted_rows(&family, 288, 0.6);
        let data = Data::from_rows(&values, columns).unwrap();
        let (packed, mut workspace) = (Packed::new(&family, data).unwrap(), Workspace::default());
        let (mut strips, mut sums) = ([Strip::default(), Strip::default()], family.zero());
        workspace.select(0..288);
        packed.log_densities(&family, data, &mut workspace, &mut strips);
        (0..2).for_each(|state| strips[state].copy_from_slice(weights.col_as_slice(state)));
        packed.accumulate(&family, data, &mut workspace, &mut strips, &mut sums);
        assert_eq!(
            family.update(&sums, None).unwrap().covariance(1),
            updated(&family, data, &weights).covariance(1)
        );
    }
}

#[test]
fn what_a_workspace_keeps_is_renewed_for_other_parameters() {
    for (structure, missing) in [(Full, 0.2), (Tied, 0.0)] {
        let family = gaussians([2, 5], structure, 1.0, 5);
        let (values, weights) = weighted_rows(&family, 40, missing);
        let data = Data::from_rows(&values, 5).unwrap();
        let (packed, mut workspace) = (Packed::new(&family, data).unwrap(), Workspace::default());
        workspace.select(0..40);
        let [other_means, other_covariances] = [GaussianField::Covariances, GaussianField::Means]
            .map(|field| updated(&family.clone().fix(field), data, &weights));
        for family in [&family, &other_means, &family, &other_covariances] {
            let mut strips = [Strip::default(), Strip::default()];
            packed.log_densities(family, data, &mut workspace, &mut strips);
            (0..40).for_each(|t| {
                close(strips[1][t], condition(family, 1, data.row(t)).0, 1e-12, "row")
            });
        }
    }
}

#[test]
fn the_first_update_is_exact_after_a_mean_jumps_far() {
    for (columns, structure) in [(1, Full), (3, Full), (6, Full), (6, Diagonal), (6, Tied)] {
        let near = gaussians([2, columns], structure, 1.0, 1);
        let (values, weights) = weighted_rows(&near, 2000, 0.0);
        let shifted: Vec<f64> = values.iter().map(|x| x + 1e9).collect();
        let update = |values| updated(&near, Data::from_rows(values, columns).unwrap(), &weights);
        let error = update(&shifted).covariance(0) - update(&values).covariance(0);
        assert!(error.norm_max() < 1e-7, "the covariance is off by {}", error.norm_max());
    }
}

#[test]
fn covariances_are_taken_about_fixed_means() {
    let family =
        Gaussian::new(mat![[0.0]], vec![mat![[1.0]]], Full).unwrap().fix(GaussianField::Means);
    let data = Data::from_rows(&[1.0, 3.0], 1).unwrap();
    assert_eq!(updated(&family, data, &Mat::ones(2, 1)).covariance(0), mat![[5.0]]);
}

#[test]
fn draws_have_the_covariance_of_their_state() {
    for columns in [2, 7, 16, 19] {
        let family = gaussians([1, columns], Full, 1.0, 6);
        let values = weighted_rows(&family, 20_000, 0.0).0;
        let fitted =
            updated(&family, Data::from_rows(&values, columns).unwrap(), &Mat::ones(20_000, 1));
        assert!(
            (fitted.covariance(0) - family.covariance(0)).norm_max() < 0.06,
            "{columns} columns"
        );
    }
}

#[test]
fn invalid_parameters_are_refused_by_field() {
    let message = |covariance, structure| {
        Gaussian::new(mat![[0.0, 0.0]], vec![covariance], structure).unwrap_err().to_string()
    };
    assert!(
        message(mat![[1.0, 2.0], [2.0, 1.0]], Full)
            .contains("covariances: matrix 0 is not positive definite")
    );
    assert!(message(mat![[1.0, 0.1], [0.2, 1.0]], Full).contains("not symmetric"));
    assert!(message(mat![[-1.0, 0.0], [0.0, 1.0]], Full).contains("variance -1"));
    assert!(message(mat![[1.0, 0.1], [0.1, 1.0]], Diagonal).contains("not diagonal"));
    assert!(message(mat![[1.0]], Full).contains("1 by 1"));
}

#[test]
fn matrices_must_have_their_form() {
    let (wide, tall, turned) =
        (mat![[4.0, 0.0], [0.0, 1.0]], mat![[1.0, 0.0], [0.0, 4.0]], mat![[2.5, 1.5], [1.5, 2.5]]);
    for (second, codes) in [
        (tall, "VVV VVI EVI EVE VVE EEV VEV EVV"),
        (turned, "VVV EEV VEV EVV"),
        (&wide * 3.0, "VVV VVI VEI VEE VVE VEV"),
    ] {
        let suits = |form: &Covariance| {
            Gaussian::new(Mat::zeros(2, 2), vec![wide.clone(), second.clone()], *form).is_ok()
        };
        let found: Vec<_> =
            Covariance::ALL.into_iter().filter(suits).map(Covariance::code).collect();
        assert_eq!(found.join(" "), codes);
    }
}
