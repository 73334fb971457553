//! Subspace identification, and the basis in which a fit comes out.

use estep_em::check::{self, close};
use estep_lgssm::faer::{Mat, mat};
use estep_lgssm::{Covariance, Em, Lgssm, Model, Noise, Ssid, System, seeded};

use crate::cases::{self, Table};

fn rotation(observation: Mat<f64>) -> System {
    System::new(
        mat![[0.9, -0.3], [0.3, 0.9]],
        Mat::<f64>::identity(2, 2) * 0.1,
        observation,
        Noise::Spherical(0.5),
    )
}

#[test]
fn ssid_finds_the_dynamics_with_few_columns_many_columns_gaps_or_short_sequences() {
    let random = &mut seeded(30);
    for (columns, lengths, missing) in [
        (3, &[8000][..], 0.0),
        (1, &[20_000], 0.0),
        (3, &[8000], 0.3),
        (3, &[8; 1500], 0.05),
        (60, &[3000], 0.1),
    ] {
        let truth = rotation(cases::uniform(columns, 2, random) * 2.0);
        let table = Table::draw(&truth, lengths, random).with_gaps(missing, 0.0, random);
        let found = Ssid::new(2).structure(Covariance::Diagonal).identify(table.data()).unwrap();
        let a = &found.model.system().transition;
        close(a[(0, 0)] + a[(1, 1)], 1.8, 0.02, "the trace of A");
        close(a.determinant(), 0.9, 0.03, "the determinant of A");
        assert!(
            found.singular_values[1] > 4.0 * found.singular_values[2],
            "{:?}",
            found.singular_values
        );
    }
}

#[test]
fn plain_ho_kalman_factors_the_raw_lag_covariances() {
    let truth = System::new(mat![[0.8]], mat![[0.36]], mat![[3.0]], Noise::Spherical(2.0));
    let table = Table::draw(&truth, &[50_000], &mut seeded(31));
    let found =
        Ssid::new(1).lag(4).offset(false).standardise(false).identify(table.data()).unwrap();
    // The Hankel matrix is 9 · 0.8 v vᵀ, with vᵢ = 0.8ⁱ.
    close(
        found.singular_values[0],
        7.2 * (0..4).map(|i| 0.64f64.powi(i)).sum::<f64>(),
        0.05,
        "the singular value",
    );
    let system = found.model.system();
    close(system.observation[(0, 0)].abs(), 3.0, 0.03, "C");
    close(system.observation_noise.entry(0, 0), 2.0, 0.1, "R");
    assert_eq!((found.singular_values.len(), &system.observation_offset), (4, &None));
}

#[test]
fn one_row_sequences_are_factor_analysis() {
    let random = &mut seeded(32);
    let truth = rotation(cases::uniform(6, 2, random) * 2.0);
    let table = Table::draw(&truth, &[1; 500], random);
    let fit = Lgssm::fit(
        Lgssm::start(2, Covariance::Diagonal),
        table.data(),
        &Em::default().restarts(1).iterations(100),
    )
    .unwrap();
    assert!(fit.log_likelihood > Lgssm::new(truth).unwrap().log_likelihood(table.data()).unwrap());
}

#[test]
fn a_fit_comes_out_in_the_same_basis_from_any_start() {
    let random = &mut seeded(33);
    let table = Table::draw(&rotation(cases::uniform(4, 2, random) * 2.0), &[400], random);
    let fit = |values: &Table, restarts| {
        Lgssm::fit(
            Lgssm::start(2, Covariance::Diagonal),
            values.data(),
            &Em::default().restarts(restarts),
        )
        .unwrap()
        .model
    };
    // Columns in reverse order start from another basis.
    let reversed = Table {
        values: table.values.chunks(4).flat_map(|row| row.iter().rev().copied()).collect(),
        ..table.clone()
    };
    let (model, other) = (fit(&table, 1), fit(&reversed, 6));
    assert!(
        (model.system().observation.reverse_rows() - &other.system().observation).norm_max() < 2e-3
    );

    let states = model.smooth(table.data()).unwrap();
    let centre = |i| states.means().col(i).sum() / 400.0;
    let moment = |i, j| {
        (0..400)
            .map(|t| {
                states.covariance(t)[(i, j)]
                    + (states.means()[(t, i)] - centre(i)) * (states.means()[(t, j)] - centre(j))
            })
            .sum::<f64>()
    };
    assert!((Mat::from_fn(2, 2, moment) / 400.0 - Mat::<f64>::identity(2, 2)).norm_max() < 1e-9);
}

#[test]
fn the_default_fit_finds_a_random_walk_with_drift() {
    let walk = System::new(mat![[1.0]], mat![[0.2]], mat![[1.0]], Noise::Spherical(1.0));
    let truth = Lgssm::new(System { transition_offset: Some(vec![2.0]), ..walk }).unwrap();
    let sample = truth.sample(500, &mut seeded(34)).unwrap();
    let data = sample.data().unwrap();
    let fit =
        Lgssm::fit(Lgssm::start(1, Covariance::Full), data, &Em::default().restarts(1)).unwrap();
    check::recovers(&truth, &fit, data);
    close(fit.model.smooth(data).unwrap().means().sum() / 500.0, 0.0, 1e-9, "the mean state");
}

#[test]
fn the_origin_of_the_inputs_does_not_change_the_fit() {
    let random = &mut seeded(35);
    let table = Table::draw(&cases::system(2, 4, 2, Covariance::Full, random), &[300], random);
    let [near, far, farther] = [0.0, 100.0, 1e6].map(|origin| {
        let table = Table {
            inputs: table.inputs.iter().map(|input| input + origin).collect(),
            ..table.clone()
        };
        Lgssm::fit(Lgssm::start(2, Covariance::Diagonal), table.data(), &Em::default().restarts(1))
            .unwrap()
            .log_likelihood
    });
    assert!((far - near).abs() < 0.01 && (farther - near).abs() < 0.01, "{near}, {far}, {farther}");
}
