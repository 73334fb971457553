//! Forecasts, signals and samples against the dense joint Gaussian.

use estep_kalman::{Kalman, System};

use crate::cases::{self, Form, Table, close, normal, seeded};
use crate::diffuse::vague;
use crate::oracle::Joint;

#[test]
fn the_signal_is_that_of_the_smoothed_states() {
    let random = &mut seeded(7);
    let system = System { diffuse: vec![1], ..cases::system(2, 3, 1, Form::Full, random) };
    let table = Table::draw(&system, &[90, 4], random).with_gaps(0.01, 0.0, random);
    let (model, data) = (Kalman::new(system).unwrap(), table.data());
    let (states, signal) = (model.smooth(data).unwrap(), model.smooth_signal(data).unwrap());
    for (row, j) in (0..94).map(|row| (row, row % 3)) {
        let mean = model.signal(j, states.means().row(row), data.input(row));
        close(signal.means[(row, j)], mean, 1e-12, "the mean");
        let (c, v) = (model.system().observation.row(j), states.covariance(row));
        let variance = (0..4).map(|at| c[at / 2] * v[at] * c[at % 2]).sum();
        close(signal.variances[(row, j)], variance, 1e-12, "the variance");
    }
}

#[test]
fn forecasts_continue_the_last_sequence() {
    let random = &mut seeded(8);
    let system = cases::system(3, 2, 2, Form::Full, random);
    let mut table = Table::draw(&system, &[5, 12], random);
    table.values[13 * 2..].fill(f64::NAN);
    let joint = Joint::given(&system, table.data(), 5..17);

    let future = table.inputs.split_off(13 * 2);
    table.values.truncate(13 * 2);
    table.lengths[1] = 8;
    let forecast = Kalman::new(system).unwrap().forecast(table.data(), 4, &future).unwrap();
    for (step, column) in (0..4).flat_map(|step| [(step, 0), (step, 1)]) {
        let cell = joint.cell(8 + step, column);
        close(forecast.means[(step, column)], joint.mean(cell), 1e-11, "mean");
        close(forecast.variances[(step, column)], joint.covariance(cell, cell), 1e-11, "variance");
    }
}

/// Checks the means and covariances of `draws` against `variables` of `joint`, to five standard errors.
#[track_caller]
fn assert_distributed(draws: &[Vec<f64>], joint: &Joint, variables: &[usize]) {
    let count = draws.len() as f64;
    for (i, &a) in variables.iter().enumerate() {
        let error = |draw: &Vec<f64>| (draw[i] - joint.mean(a)) / joint.covariance(a, a).sqrt();
        assert!(
            draws.iter().map(error).sum::<f64>().abs() < 5.0 * count.sqrt(),
            "the mean of variable {i}"
        );
        for (j, &b) in variables.iter().enumerate() {
            let found = draws
                .iter()
                .map(|draw| (draw[i] - joint.mean(a)) * (draw[j] - joint.mean(b)))
                .sum::<f64>()
                / count;
            let deviation = (2.0 * joint.covariance(a, a) * joint.covariance(b, b) / count).sqrt();
            assert!(
                (found - joint.covariance(a, b)).abs() < 5.0 * deviation,
                "the covariance of variables {i} and {j}"
            );
        }
    }
}

#[test]
fn samples_have_the_moments_of_the_prior_and_of_the_posterior() {
    let random = &mut seeded(9);
    for structure in [Form::Full, Form::Diagonal] {
        let system = System {
            transition_noise: cases::covariance(2, 1, random),
            ..cases::system(2, 2, 1, structure, random)
        };
        let table = Table::draw(&system, &[4], random).with_gaps(0.2, 0.0, random);
        let (model, data) = (Kalman::new(system.clone()).unwrap(), table.data());

        let prior = Joint::new(&system, data, 0..4);
        let draws: Vec<_> = (0..5000)
            .map(|_| {
                let mut sampler = model.sampler();
                let draw = |input| sampler.draw(input, &mut normal(random)).unwrap().to_vec();
                table.inputs.chunks(1).flat_map(draw).collect()
            })
            .collect();
        assert_distributed(
            &draws,
            &prior,
            &(0..8).map(|at| prior.cell(at / 2, at % 2)).collect::<Vec<_>>(),
        );

        for diffuse in [vec![], vec![0, 1]] {
            let model = Kalman::new(System { diffuse, ..system.clone() }).unwrap();
            let posterior = Joint::given(&vague(&model), data, 0..4);
            let draw =
                |_| model.sample_posterior(data, &mut normal(random)).unwrap().as_slice().to_vec();
            let states: Vec<_> = (0..8).map(|at| posterior.state(at / 2, at % 2)).collect();
            assert_distributed(&Vec::from_iter((0..5000).map(draw)), &posterior, &states);
        }
    }
}
