//! The filter and the smoother against the dense joint Gaussian.

use estep_kalman::{Beliefs, Data, Error, Kalman, Matrix, Noise, System};
use estep_logspace::simd::on_each_instruction_set;

use crate::cases::{self, FORMS, Form, Table, close, distance, scaled_identity, seeded};
use crate::oracle::Joint;

/// Compares all that inference returns, with errors measured in posterior deviations.
#[track_caller]
fn assert_exact(system: &System, data: Data<'_>, tolerance: f64) {
    let model = Kalman::new(system.clone()).unwrap();
    let k = model.states();
    let (filtered, smoothed) = (model.filter(data).unwrap(), model.smooth(data).unwrap());
    let assert_row = |states: &Beliefs, joint: &Joint, t: usize, row: usize| {
        // A state that is known exactly has only the rounding of its noise.
        let deviation = |t, i| {
            (joint.covariance(joint.state(t, i), joint.state(t, i)).abs()
                + 1e-6 * system.transition_noise.as_slice().iter().copied().fold(0.0, f64::max))
            .sqrt()
        };
        for (i, j) in (0..k).flat_map(|i| (0..k).map(move |j| (i, j))) {
            let errors = [
                (states.means()[(row, i)] - joint.mean(joint.state(t, i))) / deviation(t, i),
                (states.covariance(row)[i * k + j]
                    - joint.covariance(joint.state(t, i), joint.state(t, j)))
                    / deviation(t, i)
                    / deviation(t, j),
                states.lag_covariance(row).map_or(0.0, |lagged| {
                    (lagged[i * k + j] - joint.covariance(joint.state(t, i), joint.state(t - 1, j)))
                        / deviation(t, i)
                        / deviation(t - 1, j)
                }),
            ];
            assert!(
                errors.iter().all(|error| error.abs() < tolerance),
                "row {row}, ({i}, {j}): {errors:?}"
            );
        }
    };

    let mut total = 0.0;
    for rows in data.sequences() {
        let mut joint = Joint::new(system, data, rows.clone());
        let (mut online, mut so_far) = (model.online(), 0.0);
        for (t, row) in rows.clone().enumerate() {
            joint.observe(t, data.row(row));
            assert_row(&filtered, &joint, t, row);
            so_far += online.observe(data.row(row), data.input(row)).unwrap();
            close(so_far, joint.log_likelihood, tolerance, "online log-likelihood");
            for i in 0..k {
                close(online.mean()[i], filtered.means()[(row, i)], 1e-12, "online mean");
                close(
                    online.covariance()[i],
                    filtered.covariance(row)[i],
                    1e-12,
                    "online covariance",
                );
            }
        }
        for (t, row) in rows.enumerate() {
            assert_row(&smoothed, &joint, t, row);
            assert_eq!(smoothed.lag_covariance(row).is_some(), t > 0);
        }
        total += joint.log_likelihood;
    }
    let by_row = model.predictions(data).unwrap().log_densities.iter().sum();
    for found in [
        by_row,
        filtered.log_likelihood(),
        smoothed.log_likelihood(),
        model.log_likelihood(data).unwrap(),
    ] {
        close(found, total, tolerance, "log-likelihood");
    }
}

#[test]
fn every_shape_agrees_with_the_joint_gaussian() {
    let shapes = [
        (1, 1, 0),
        (2, 1, 1),
        (1, 4, 0),
        (3, 5, 2),
        (4, 4, 0),
        (5, 3, 1),
        (7, 9, 0),
        (9, 2, 0),
        (17, 19, 1),
    ];
    on_each_instruction_set(|| {
        let random = &mut seeded(1);
        for (index, (k, d, u)) in shapes.into_iter().enumerate() {
            for (cells, rows) in [(0.0, 0.0), (0.3, 0.2)] {
                let system = cases::system(k, d, u, FORMS[index % 2 * (1 + index % 4 / 2)], random);
                let table =
                    Table::draw(&system, &[4, 1, 6, 2, 3], random).with_gaps(cells, rows, random);
                assert_exact(&system, table.data(), 1e-10);
            }
        }
    });
}

#[test]
fn steady_states_are_left_and_found_again() {
    let random = &mut seeded(2);
    let system = cases::system(2, 2, 0, Form::Full, random);
    let mut table = Table::draw(&system, &[130, 40, 60], random);
    table.values[2 * 65] = f64::NAN;
    table.values[2 * 200..2 * 203].fill(f64::NAN);
    assert_exact(&system, table.data(), 1e-10);
    let states = Kalman::new(system).unwrap().smooth(table.data()).unwrap();
    assert_eq!(
        states.covariance(30).as_ptr(),
        states.covariance(31).as_ptr(),
        "no steady state was reached"
    );
}

#[test]
fn vague_starts_lose_no_digits() {
    let random = &mut seeded(3);
    for (k, d) in [(2, 1), (3, 1), (3, 2), (2, 5), (4, 4), (6, 3)] {
        let mut system = cases::system(k, d, 0, Form::Full, random);
        let mut table = Table::draw(&system, &[12, 9, 1], random).with_gaps(0.2, 0.0, random);
        table.values[..2 * d].fill(f64::NAN);
        system.initial_covariance = scaled_identity(k, 1e12);
        assert_exact(&system, table.data(), 1e-7);
    }
}

#[test]
fn two_sensors_of_one_vague_trend() {
    let noise = Noise::Full([[1.7, 0.4], [0.4, 0.6]].into());
    let mut system =
        System::new([[1., 1.], [0., 1.]], [[0.3, 0.], [0., 0.02]], [[1., 0.], [1., 0.]], noise);
    let table = Table::draw(&system, &[40], &mut seeded(4));
    system.initial_covariance = scaled_identity(2, 1e12);
    assert_exact(&system, table.data(), 1e-8);
}

#[test]
fn singular_covariances_are_exact() {
    let random = &mut seeded(5);
    for (k, d, [q, r, p]) in [
        (3, 2, [1, 2, 0]),
        (3, 3, [2, 1, 3]),
        (4, 2, [2, 0, 2]),
        (2, 6, [2, 4, 2]),
        (4, 7, [3, 5, 3]),
        (3, 1, [1, 1, 1]),
    ] {
        let system = System {
            transition_noise: cases::covariance(k, q, random),
            observation_noise: Noise::Full(cases::covariance(d, r, random)),
            initial_covariance: cases::covariance(k, p, random),
            ..cases::system(k, d, 0, Form::Full, random)
        };
        let table = Table::draw(&system, &[10, 5], random).with_gaps(0.15, 0.1, random);
        assert_exact(&system, table.data(), 1e-8);
    }
}

/// Its filtered covariance decays to zero, and a smoother that inverts it amplifies rounding.
#[test]
fn an_arma_model_without_observation_noise_is_exact() {
    let (transition, noise) = ([[0.75, 1.0], [0.0, 0.0]], [[1.0, 0.5], [0.5, 0.25]]);
    for loadings in [[[1.0, 0.0]], [[1.0, 0.25]]] {
        let system = System::new(transition, noise, loadings, Noise::Spherical(0.0));
        assert_exact(&system, Table::draw(&system, &[90], &mut seeded(6)).data(), 1e-8);
    }
}

#[test]
fn unstable_dynamics_stay_exact_on_a_long_run() {
    let transition = [[1.02, -0.41], [0.37, 1.03]];
    let model = Kalman::new(System::new(
        transition,
        [[0.4, 0.1], [0.1, 0.3]],
        [[1.0, 0.3]],
        Noise::Spherical(0.5),
    ))
    .unwrap();
    // The gaps keep the covariances from settling.
    let values: Vec<f64> =
        (0..20_000).map(|t| if t % 7 == 3 { f64::NAN } else { f64::from(t % 5) }).collect();
    assert_exact(model.system(), Data::from_rows(&values[..100], 1).unwrap(), 1e-10);
    let states = model.smooth(Data::from_rows(&values, 1).unwrap()).unwrap();
    let (early, late) = (350, 350 + 35 * 500);
    assert!(distance(states.covariance(late), states.covariance(early)) < 1e-12);
    assert!(distance(states.means().row(late), states.means().row(early)) < 1e-11);
}

#[test]
fn a_reading_that_is_known_beforehand_adds_nothing_or_is_impossible() {
    let twins = |loadings: Matrix, noise| {
        Kalman::new(System::new([[0.9]], [[1.0]], loadings, noise)).unwrap()
    };
    let values = [0.3, -1.1, 0.7];
    let doubled =
        |factor: f64| values.iter().flat_map(|&value| [value, factor * value]).collect::<Vec<_>>();
    for variance in [0.0, 0.5] {
        let alone = twins([[1.0]].into(), Noise::Spherical(variance))
            .log_likelihood(Data::from_rows(&values, 1).unwrap());
        let model = twins(
            [[1.0], [3.0]].into(),
            Noise::Full([[1.0, 3.0], [3.0, 9.0]].map(|row| row.map(|x| x * variance)).into()),
        );
        let together = model.log_likelihood(Data::from_rows(&doubled(3.0), 2).unwrap());
        close(together.unwrap(), alone.unwrap(), 1e-12, "a copied column");

        let mut contradictory = doubled(3.0);
        contradictory[3] += 0.01;
        let refused = model.smooth(Data::from_rows(&contradictory, 2).unwrap());
        assert_eq!(refused.unwrap_err(), Error::Impossible { row: 1 });
    }
}

#[test]
fn units_change_only_the_jacobian() {
    let random = &mut seeded(7);
    let system = cases::system(3, 4, 0, Form::Full, random);
    let table = Table::draw(&system, &[80], random).with_gaps(0.05, 0.0, random);
    let (columns, states) = ([1e-8, 1e9, 1.0, 1e-3], [1e7, 1e-8, 1.0]);
    let rescale = |matrix: &Matrix, left: &[f64], right: &[f64], power| {
        Matrix::from_fn(left.len(), right.len(), |i, j| {
            left[i] * matrix[(i, j)] * right[j].powi(power)
        })
    };
    let times = |values: &[f64], units: &[f64]| {
        values.iter().zip(units.iter().cycle()).map(|(x, unit)| x * unit).collect::<Vec<_>>()
    };
    let Noise::Full(noise) = &system.observation_noise else { unreachable!() };
    let scaled = System {
        transition: rescale(&system.transition, &states, &states, -1),
        transition_noise: rescale(&system.transition_noise, &states, &states, 1),
        observation: rescale(&system.observation, &columns, &states, -1),
        observation_noise: Noise::Full(rescale(noise, &columns, &columns, 1)),
        initial_mean: times(&system.initial_mean, &states),
        initial_covariance: rescale(&system.initial_covariance, &states, &states, 1),
        transition_offset: system.transition_offset.as_ref().map(|offset| times(offset, &states)),
        observation_offset: system
            .observation_offset
            .as_ref()
            .map(|offset| times(offset, &columns)),
        ..system.clone()
    };
    let values = times(&table.values, &columns);
    let found = Kalman::new(scaled).unwrap().smooth(Data::from_rows(&values, 4).unwrap()).unwrap();
    let plain = Kalman::new(system).unwrap().smooth(table.data()).unwrap();
    let jacobian: f64 = values
        .iter()
        .zip(columns.iter().cycle())
        .filter(|(x, _)| !x.is_nan())
        .map(|(_, unit)| unit.ln())
        .sum();
    close(found.log_likelihood() + jacobian, plain.log_likelihood(), 1e-11, "log-likelihood");
    for (row, i) in (0..80).flat_map(|row| (0..3).map(move |i| (row, i))) {
        close(found.means()[(row, i)] / states[i], plain.means()[(row, i)], 1e-11, "mean");
    }
    close(
        found.log_determinant(40),
        plain.log_determinant(40) + 2.0 * 0.1f64.ln(),
        1e-11,
        "log-determinant",
    );
    let v = |i: usize, j: usize| plain.covariance(40)[i % 3 * 3 + j % 3];
    let minor = |j: usize| v(0, j) * (v(1, j + 1) * v(2, j + 2) - v(1, j + 2) * v(2, j + 1));
    close(plain.log_determinant(40), (0..3).map(minor).sum::<f64>().ln(), 1e-12, "log-determinant");
}

/// Long enough for several blocks and pieces, whose edges fall inside sequences.
#[test]
fn large_data_give_what_their_sequences_give_one_at_a_time() {
    let random = &mut seeded(10);
    let system = cases::system(3, 4, 1, Form::Full, random);
    let table = Table::draw(&system, &[3000, 1, 700, 2500, 600, 600, 9000], random)
        .with_gaps(0.002, 0.002, random);
    let (model, data) = (Kalman::new(system).unwrap(), table.data());
    let (whole, mut total) = (model.smooth(data).unwrap(), 0.0);
    for rows in data.sequences() {
        let mut online = model.online();
        total += rows
            .clone()
            .map(|row| online.observe(data.row(row), data.input(row)).unwrap())
            .sum::<f64>();
        let part = Data::from_rows(&table.values[4 * rows.start..4 * rows.end], 4).unwrap();
        let part = model.smooth(part.with_inputs(&table.inputs[rows.clone()], 1).unwrap()).unwrap();
        for (t, row) in rows.enumerate() {
            assert!(distance(part.means().row(t), whole.means().row(row)) < 1e-11);
            assert!(distance(part.covariance(t), whole.covariance(row)) < 1e-11);
        }
    }
    close(whole.log_likelihood(), total, 1e-12, "log-likelihood");
}

#[test]
fn rows_that_miss_a_few_of_many_columns_are_exact() {
    let random = &mut seeded(18);
    for form in [Form::Diagonal, Form::Full] {
        let mut system = cases::system(3, 40, 1, form, random);
        // Rows that miss the first column lose all sight of the last state.
        (1..40).for_each(|column| system.observation[(column, 2)] = 0.0);
        let mut table = Table::draw(&system, &[7], random).with_gaps(0.1, 0.0, random);
        table.values[80] = f64::NAN;
        assert_exact(&system, table.data(), 1e-9);
    }
}
