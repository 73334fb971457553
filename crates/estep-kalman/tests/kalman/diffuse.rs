//! Diffuse states and entries that vary with time.

use std::f64::consts::TAU;

use estep_kalman::{Data, Error, Field, Kalman, Matrix, Noise, System, Varying};
use rand::RngExt;

use crate::cases::{self, FORMS, Form, Table, close, distance, seeded};
use crate::oracle::Joint;

/// The oracle's arithmetic has 32 digits, which leaves this start about 12.
pub(crate) const VAGUE: f64 = 1e20;

/// The system that the oracle takes in place of one with diffuse states.
pub(crate) fn vague(model: &Kalman) -> System {
    let mut system = model.system().clone();
    model.system().diffuse.iter().for_each(|&i| system.initial_covariance[(i, i)] = VAGUE);
    system
}

/// Compares a mean and a variance, which must be infinite just where the oracle's is vague. Returns
/// whether it is finite.
#[track_caller]
fn assert_marginal(joint: &Joint, variable: usize, mean: f64, variance: f64) -> bool {
    let expected = joint.covariance(variable, variable);
    assert_eq!(variance.is_finite(), expected < 1e-8 * VAGUE, "variable {variable}");
    if variance.is_finite() {
        close(mean, joint.mean(variable), 1e-6, "a mean");
        close(variance, expected, 1e-6, "a variance");
    }
    variance.is_finite()
}

#[track_caller]
fn assert_state(joint: &Joint, t: usize, means: &[f64], covariance: &[f64]) {
    let k = means.len();
    let is_known =
        |&i: &usize| assert_marginal(joint, joint.state(t, i), means[i], covariance[i * k + i]);
    let known: Vec<usize> = (0..k).filter(is_known).collect();
    for (&i, &j) in known.iter().flat_map(|i| known.iter().map(move |j| (i, j))) {
        let expected = joint.covariance(joint.state(t, i), joint.state(t, j));
        let unit = (covariance[i * k + i] * covariance[j * k + j]).sqrt().max(1.0);
        close(
            covariance[i * k + j] / unit,
            expected / unit,
            1e-6,
            &format!("a covariance at row {t}"),
        );
    }
}

/// `joint` is the prior of `all` the rows. The last is left out of the data, and is forecast.
fn assert_agrees(model: &Kalman, all: Data<'_>, mut joint: Joint) {
    let (k, rows) = (model.states(), all.rows() - 1);
    let data = all.slice(0..rows).unwrap();
    let (filtered, smoothed) = (model.filter(data).unwrap(), model.smooth(data).unwrap());
    let (predicted, filled) = (model.predictions(data).unwrap(), model.fill(data).unwrap());
    let (mut online, mut sum) = (model.online(), 0.0);
    for t in 0..rows {
        for j in 0..model.columns() {
            assert_marginal(
                &joint,
                joint.cell(t, j),
                predicted.means[(t, j)],
                predicted.variances[(t, j)],
            );
        }
        joint.observe(t, data.row(t));
        sum += online.observe(data.row(t), data.input(t)).unwrap();
        assert_state(&joint, t, online.mean(), online.covariance());
        assert_state(&joint, t, filtered.means().row(t), filtered.covariance(t));
    }
    let cells = data.values().iter().filter(|value| !value.is_nan()).count();
    let determined = cells.min(model.system().diffuse.len());
    let expected = joint.log_likelihood + 0.5 * determined as f64 * VAGUE.ln();
    let by_row = predicted.log_densities.iter().sum();
    for found in [sum, by_row, model.log_likelihood(data).unwrap(), smoothed.log_likelihood()] {
        close(found, expected, 1e-7, "the log-likelihood");
    }
    for t in 0..rows {
        assert_state(&joint, t, smoothed.means().row(t), smoothed.covariance(t));
        for (j, cell) in (0..model.columns()).map(|j| (j, joint.cell(t, j))) {
            match joint.covariance(cell, cell) < 1e-8 * VAGUE {
                true => close(filled[(t, j)], joint.mean(cell), 1e-6, "a filled cell"),
                false => assert!(filled[(t, j)].is_nan()),
            }
        }
    }
    let ahead = model.forecast(data, 1, all.input(rows)).unwrap();
    for j in 0..model.columns() {
        let (mean, variance) = (ahead.means[(0, j)], ahead.variances[(0, j)]);
        assert_eq!(assert_marginal(&joint, joint.cell(rows, j), mean, variance), !mean.is_nan());
    }
    for (t, i, j) in (1..rows).filter(|_| cells >= k).map(|t| (t, t % k, t / 2 % k)) {
        let expected = joint.covariance(joint.state(t, i), joint.state(t - 1, j));
        close(smoothed.lag_covariance(t).unwrap()[i * k + j], expected, 1e-6, "a lag covariance");
    }
}

/// The longest sequences go on after the filter has forgotten its start.
#[test]
fn a_diffuse_start_is_the_limit_of_a_vague_one() {
    for seed in 0..60 {
        let (random, index) = (&mut seeded(seed), seed as usize);
        let (k, d) = (1 + index % 5, 1 + index / 5 % 3);
        let rows = [12, 12, if k < 3 { 70 } else { 12 }, 2][index % 4];
        let mut system = cases::system(k, d, index % 2, FORMS[index % 3], random);
        // Nearly a rotation, so that the first state is not forgotten before it is seen. It is
        // stable, or the oracle would lose its digits.
        let turn = cases::uniform(k, k, random);
        let entry = |i, j| 0.3 * (turn[(i, j)] - turn[(j, i)]) + 0.8 * f64::from(i == j);
        system.transition = Matrix::from_fn(k, k, entry);
        system.transition_noise = cases::covariance(k, k - index % 3 / 2, random);
        let table = Table::draw(&system, &[rows + 1], random).with_gaps(0.25, 0.15, random);
        system.diffuse = (0..k).filter(|&i| i == 0 || random.random_bool(0.7)).collect();
        let model = Kalman::new(system).unwrap();
        println!("seed {seed}");
        assert_agrees(&model, table.data(), Joint::new(&vague(&model), table.data(), 0..rows + 1));
    }
}

#[test]
fn the_filter_forgets_a_diffuse_start_and_settles() {
    let walk = System::new([[1.0]], [[1.0]], [[1.0]], Noise::Spherical(1.0));
    let table =
        Table::draw(&System { initial_mean: vec![1e6], ..walk.clone() }, &[121], &mut seeded(0));
    let model = Kalman::new(System { diffuse: vec![0], ..walk }).unwrap();
    assert_agrees(&model, table.data(), Joint::new(&vague(&model), table.data(), 0..121));
    let smoothed = model.smooth(table.data()).unwrap();
    assert_eq!(smoothed.covariance(70).as_ptr(), smoothed.covariance(71).as_ptr());
}

/// The first rows determine these states only in exact arithmetic.
#[test]
fn slow_harmonics_lose_no_digits() {
    let (k, rows) = (9, 400);
    let angle = |state: usize| TAU * state.div_ceil(2) as f64 / 365.25;
    let transition = Matrix::from_fn(k, k, |i, j| match i.div_ceil(2) == j.div_ceil(2) {
        true if i == j => angle(i).cos(),
        true => angle(i).sin() * if i < j { 1.0 } else { -1.0 },
        false => 0.0,
    });
    let loadings = Matrix::from_fn(1, k, |_, j| f64::from(j == 0 || j % 2 == 1));
    let system = System::new(transition, Matrix::zeros(k, k), loadings, Noise::Spherical(1.0));
    let model = Kalman::new(System { diffuse: (0..k).collect(), ..system }).unwrap();
    let values = Vec::from_iter((0..rows).map(|t| 1e6 + 3.0 * (angle(3) * f64::from(t)).cos()));
    let smoothed = model.smooth(Data::from_rows(&values, 1).unwrap()).unwrap();
    assert!(distance(smoothed.means().row(0), &[1e6, 0., 0., 3., 0., 0., 0., 0., 0.]) < 1e-6);
}

pub(crate) const MATRICES: [Field; 4] =
    [Field::Transition, Field::TransitionNoise, Field::Observation, Field::ObservationNoise];

#[test]
fn each_row_may_have_different_matrices() {
    for index in 1..48 {
        let (random, k, d) = (&mut seeded(index as u64), 1 + index % 5, 1 + index / 2 % 6);
        let fields = Vec::from_iter((0..4).filter(|i| index >> i & 1 == 1).map(|i| MATRICES[i]));
        let mut base = cases::system(k, d, 1, FORMS[index / 16 % 2], random);
        base.diffuse = (0..k).filter(|_| index > 24).collect();
        let (model, mut systems, table) = cases::varying(base, &fields, 10, random);
        let table = table.with_gaps(0.2, 0.1, random);
        systems[0].initial_covariance = vague(&model).initial_covariance;
        println!("case {index}");
        assert_agrees(&model, table.data(), Joint::by_row(&|t| &systems[t], table.data(), 0..10));
    }
}

#[test]
fn a_row_whose_matrices_cannot_be_is_refused() {
    let varying = |field, position| {
        let system = System::new(
            Matrix::identity(2),
            Matrix::identity(2),
            [[1.0, 0.0]],
            Noise::Spherical(1.0),
        );
        Kalman::new(System { varying: vec![Varying { field, position, input: 0 }], ..system })
    };
    let data = Data::from_rows(&[0.0; 3], 1).unwrap().with_inputs(&[0.5, 0.5, -2.0], 1).unwrap();
    for (field, position, reason) in [
        (Field::TransitionNoise, [0, 1], "row 2, input 0: transition_noise: it is not positive"),
        (Field::ObservationNoise, [0, 0], "row 2, input 0: observation_noise: variance 0 is neg"),
        (Field::Observation, [1, 0], "observation: it has no entry (1, 0)"),
        (Field::InitialMean, [0, 0], "initial_mean: only A, Q, C and R"),
    ] {
        let refusal = varying(field, position).and_then(|model| model.smooth(data)).unwrap_err();
        assert!(refusal.to_string().starts_with(reason), "{refusal}");
    }
}

/// More cells with no noise than there are states, or than there is noise in the states.
#[test]
fn a_cell_that_is_known_beforehand_adds_nothing_or_is_impossible() {
    for seed in 0..600 {
        let (random, k, noises) = (&mut seeded(seed), 1 + seed as usize % 3, seed as usize / 3 % 2);
        let mut system = cases::system(k, k + 2, 0, Form::Full, random);
        system.observation_noise = Noise::Full(cases::covariance(k + 2, noises, random));
        system.transition_noise = cases::covariance(k, k - seed as usize / 6 % 2, random);
        let table = Table::draw(&system, &[40], random);
        let data = table.data();
        let expected = Kalman::new(system.clone()).unwrap().smooth(data).unwrap();

        let entry = [system.transition[(0, 0)]; 40];
        let varying = vec![Varying { field: Field::Transition, position: [0, 0], input: 0 }];
        let varying = Kalman::new(System { varying, ..system.clone() }).unwrap();
        let found = varying.smooth(data.with_inputs(&entry, 1).unwrap()).unwrap();
        close(found.log_likelihood(), expected.log_likelihood(), 1e-9, &format!("seed {seed}"));
        assert!(
            distance(found.means().as_slice(), expected.means().as_slice()) < 1e-6,
            "seed {seed}"
        );

        let diffuse = Kalman::new(System { diffuse: (0..k).collect(), ..system }).unwrap();
        let found = diffuse.smooth(data).unwrap();
        assert!(
            distance(found.means().as_slice(), expected.means().as_slice()) < 1e-6,
            "seed {seed}"
        );
        let mut wrong = table.values.clone();
        wrong[2 * (k + 2) + k + 1] += 0.01;
        let refused = diffuse.log_likelihood(Data::from_rows(&wrong, k + 2).unwrap());
        assert_eq!(refused, Err(Error::Impossible { row: 2 }), "seed {seed}");
    }
}

/// With fewer noise-free cells than states, only several rows together show the rounding in the mean.
#[test]
fn rounding_does_not_build_up_where_cells_are_redundant() {
    for seed in 0..800 {
        let (random, k) = (&mut seeded(seed), 2 + seed as usize % 5);
        let d = 2 + seed as usize / 5 % (k - 1);
        let mut system = cases::system(k, d, 0, Form::Diagonal, random);
        system.transition = Matrix::from_fn(k, k, |i, j| 0.8 * system.transition[(i, j)]);
        system.observation_noise = Noise::Diagonal(vec![0.0; d]);
        system.transition_noise = cases::covariance(k, d - 1, random);
        system.initial_covariance = system.transition_noise.clone();
        let model = Kalman::new(system).unwrap();
        let (mut sampler, mut online, mut values) = (model.sampler(), model.online(), Vec::new());
        for _ in 0..300 {
            let row = sampler.draw(&[], &mut cases::normal(random)).unwrap().to_vec();
            online.observe(&row, &[]).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            values.extend(row);
        }
        let filtered = model.filter(Data::from_rows(&values, d).unwrap()).unwrap();
        for mean in [online.mean(), filtered.means().row(299)] {
            assert!(distance(mean, sampler.state()) < 1e-6, "seed {seed}");
        }
    }
}
