//! Fits to data that push a covariance towards zero, or a sum towards cancellation.

use estep_em::check::{self, close};
use estep_lgssm::LgssmField::{
    self, InitialCovariance, InitialMean, Observation, ObservationNoise, Transition,
};
use estep_lgssm::faer::{Mat, Side, mat};
use estep_lgssm::{Covariance, Data, Diagnostic, Em, Error, Fit, Lgssm, Noise, System, seeded};

use crate::cases::{self, STRUCTURES, Table};

fn quick_fit(states: usize, structure: Covariance, data: Data<'_>) -> Fit<Lgssm> {
    let fit = Lgssm::fit(
        Lgssm::start(states, structure),
        data,
        &Em::default().restarts(2).iterations(150),
    )
    .unwrap();
    if fit.diagnostics.is_empty() {
        check::monotone(&fit)
    } else {
        check::monotone_on_a_floor(&fit)
    }
    fit
}

fn holding(system: System, fields: &[LgssmField]) -> Lgssm {
    fields.iter().copied().fold(Lgssm::new(system).unwrap(), Lgssm::fix)
}

/// The moduli of the eigenvalues of a 2 × 2 transition multiply to this, in any basis.
fn decay(model: &Lgssm) -> f64 {
    model.system().transition.determinant()
}

fn rotation() -> System {
    System::new(
        mat![[0.9, -0.3], [0.3, 0.9]],
        Mat::identity(2, 2),
        mat![[1.0, 0.0], [0.5, 1.0]],
        Noise::Spherical(1.0),
    )
}

#[test]
fn constant_and_dependent_columns_leave_the_dynamics_alone() {
    let table = Table::draw(&rotation(), &[400], &mut seeded(20));
    let plain = quick_fit(2, Covariance::Full, table.data());
    let values: Vec<f64> = table
        .values
        .chunks(2)
        .flat_map(|row| [row[0], 7.5, row[1], row[0] + row[1], 0.0])
        .collect();
    let data = Data::from_rows(&values, 5).unwrap();
    let padded = quick_fit(2, Covariance::Full, data);
    close(decay(&padded.model), decay(&plain.model), 2e-3, "the dynamics");
    let means = padded.model.forecast(data, 1).unwrap().means;
    close(means[(0, 1)], 7.5, 1e-9, "the constant");
    close(means[(0, 3)], means[(0, 0)] + means[(0, 2)], 1e-6, "the total");

    for structure in [Covariance::Full, Covariance::Diagonal] {
        let unbounded = Lgssm::fit(Lgssm::start(2, structure), data, &Em::textbook(50));
        assert!(matches!(unbounded, Err(Error::Collapsed { .. })), "{unbounded:?}");
    }
}

#[test]
fn more_columns_than_rows_can_be_fitted() {
    let random = &mut seeded(21);
    let table = Table::draw(&cases::system(2, 40, 0, Covariance::Diagonal, random), &[15], random);
    for structure in STRUCTURES {
        let em = Em::default().restarts(2).iterations(150);
        let fit = Lgssm::fit(Lgssm::start(2, structure), table.data(), &em).unwrap();
        // Most directions of a full R end on their floor, and each adds its rounding to a fall.
        assert!(fit.largest_fall < 1e-7 * table.values.len() as f64, "{}", fit.largest_fall);
        assert!(fit.log_likelihood > fit.trace[0]);
        close(fit.log_likelihood, fit.trace[fit.iterations()], 1e-6, "the change of basis");
    }
}

#[test]
fn one_sequence_neither_collapses_its_initial_state_nor_stalls() {
    let table = Table::draw(&rotation(), &[300], &mut seeded(22));
    let fit = quick_fit(2, Covariance::Full, table.data());
    let system = fit.model.system();
    let room = (&system.initial_covariance - &system.transition_noise)
        .self_adjoint_eigenvalues(Side::Lower)
        .unwrap();
    assert!(fit.converged() && room[0].abs() < 1e-9, "{room:?}");
}

#[test]
fn many_sequences_that_start_alike_get_a_tight_initial_state() {
    let system = System {
        initial_covariance: Mat::<f64>::identity(2, 2) * 0.02,
        observation_noise: Noise::Spherical(0.01),
        ..rotation()
    };
    let table = Table::draw(&system, &[3; 400], &mut seeded(23));
    let start = holding(rotation(), &[Observation]);
    let [with_prior, without] = [true, false]
        .map(|prior| Em::textbook(60).prior(prior).refine(start.clone(), table.data()).unwrap());
    close(with_prior.log_likelihood, without.log_likelihood, 1e-9, "the prior's effect");
}

#[test]
fn a_start_below_the_floors_still_climbs() {
    let system =
        System { observation_noise: Noise::Full(mat![[1e-14, 0.0], [0.0, 1.0]]), ..rotation() };
    let table = Table::draw(&system, &[100], &mut seeded(24));
    let values: Vec<f64> =
        table.values.chunks(2).flat_map(|row| [row[0], row[1], row[0]]).collect();
    for structure in [Covariance::Full, Covariance::Diagonal] {
        let start = System {
            observation: mat![[1.0, 0.0], [0.5, 1.0], [1.0, 0.0]],
            observation_noise: Noise::nearest(
                mat![[1e-12, 0., 0.], [0., 1., 0.], [0., 0., 1e-12]],
                structure,
            )
            .unwrap(),
            initial_covariance: Mat::<f64>::identity(2, 2) * 1e-3,
            ..rotation()
        };
        let fit = Em::textbook(10)
            .prior(true)
            .refine(Lgssm::new(start).unwrap(), Data::from_rows(&values, 3).unwrap())
            .unwrap();
        check::monotone(&fit);
    }
}

#[test]
fn a_companion_form_keeps_its_structure_and_finds_the_least_squares_fit() {
    let companion = |first: [f64; 2]| {
        System::new(
            mat![[first[0], first[1]], [1.0, 0.0]],
            mat![[1.0, 0.0], [0.0, 0.0]],
            mat![[1.0, 0.0]],
            Noise::Full(mat![[0.0]]),
        )
    };
    let y = Table::draw(&companion([0.6, 0.25]), &[2000], &mut seeded(25)).values;
    let lagged = |a: usize, b: usize| (2..2000).map(|t| y[t - a] * y[t - b]).sum::<f64>();
    let determinant = lagged(1, 1) * lagged(2, 2) - lagged(1, 2).powi(2);
    let first = (lagged(2, 2) * lagged(0, 1) - lagged(1, 2) * lagged(0, 2)) / determinant;

    let data = Data::from_rows(&y, 1).unwrap();
    for fixed in [&[][..], &[InitialMean, InitialCovariance]] {
        let fit = Em::default()
            .iterations(50)
            .refine(holding(companion([0.1, 0.1]), fixed), data)
            .unwrap();
        check::monotone(&fit);
        let system = fit.model.system();
        assert_eq!((system.transition[(1, 0)], system.transition[(1, 1)]), (1.0, 0.0));
        assert_eq!((system.transition_noise[(0, 1)], system.transition_noise[(1, 1)]), (0.0, 0.0));
        assert_eq!(
            (&system.observation, system.observation_noise.entry(0, 0)),
            (&mat![[1.0, 0.0]], 0.0)
        );
        close(system.transition[(0, 0)], first, 3e-3, "the first coefficient");
    }
    let unbounded = Em::textbook(5).refine(holding(companion([0.1, 0.1]), &[]), data);
    assert_eq!(unbounded.unwrap_err(), Error::Collapsed { what: "initial_covariance".into() });
}

#[test]
fn singular_noise_keeps_its_rank() {
    let random = &mut seeded(26);
    let system = System {
        transition_noise: cases::covariance(3, 2, random),
        observation_noise: Noise::Full(cases::covariance(3, 2, random)),
        ..cases::system(3, 3, 0, Covariance::Full, random)
    };
    let table = Table::draw(&system, &[40; 8], random).with_gaps(0.05, 0.05, random);
    for em in [Em::textbook(30), Em::default().iterations(30)] {
        let fit = em.refine(Lgssm::new(system.clone()).unwrap(), table.data()).unwrap();
        check::monotone(&fit);
        assert!(fit.log_likelihood > fit.trace[0] + 1.0);
        let values =
            fit.model.system().transition_noise.self_adjoint_eigenvalues(Side::Lower).unwrap();
        assert!(values[0].abs() < 1e-13 * values[2] && values[1] > 1e-3, "{values:?}");
    }
}

/// The level is 1e9 and climbs by 1e4 noise deviations a step, and all of that is in the state.
#[test]
fn a_steep_trend_far_from_zero_keeps_its_small_noise() {
    let trend = |level: f64, drift: f64, noise: f64| System {
        initial_mean: vec![level],
        transition_offset: Some(vec![drift]),
        ..System::new(
            mat![[1.0]],
            mat![[noise]],
            mat![[1.0], [1.0]],
            Noise::Full(mat![[noise, 0.0], [0.0, noise]]),
        )
    };
    let fit = |level: f64, drift: f64| {
        let table = Table::draw(&trend(level, drift, 1.0), &[1000], &mut seeded(27));
        let start = holding(trend(level, drift + 3.0, 10.0), &[Transition, Observation]);
        Em::textbook(40).prior(true).refine(start, table.data()).unwrap()
    };
    let (near, far) = (fit(0.0, 0.0), fit(1e9, 1e4));
    close(far.log_likelihood, near.log_likelihood, 1e-7, "log-likelihood");
    close(
        far.model.system().observation_noise.entry(0, 0),
        near.model.system().observation_noise.entry(0, 0),
        1e-5,
        "R",
    );
}

#[test]
fn states_far_from_zero_are_not_taken_for_collinear() {
    let fit = |level: f64| {
        let shifted = |system: System| System {
            initial_mean: vec![level, -2.0 * level],
            transition_offset: Some(
                (0..2)
                    .map(|i| {
                        level
                            * ([1.0, -2.0][i] - system.transition[(i, 0)]
                                + 2.0 * system.transition[(i, 1)])
                    })
                    .collect(),
            ),
            ..system
        };
        let table = Table::draw(&shifted(rotation()), &[300], &mut seeded(28));
        let start = shifted(System { transition: Mat::<f64>::identity(2, 2) * 0.5, ..rotation() });
        Em::textbook(20)
            .refine(holding(start, &[Observation, ObservationNoise]), table.data())
            .unwrap()
            .model
    };
    assert!((&fit(1e9).system().transition - &fit(0.0).system().transition).norm_max() < 1e-6);
}

#[test]
fn a_vague_start_can_be_fitted() {
    let trend = |noise: f64, vague: f64| System {
        initial_covariance: Mat::<f64>::identity(2, 2) * vague,
        ..System::new(
            mat![[1., 1.], [0., 1.]],
            mat![[noise, 0.], [0., 0.1 * noise]],
            mat![[1., 0.]],
            Noise::Spherical(noise),
        )
    };
    let mut table = Table::draw(&trend(1.0, 1.0), &[150, 1, 30], &mut seeded(29));
    table.values[..3].fill(f64::NAN);
    let fit = |vague| {
        let start =
            holding(trend(3.0, vague), &[Transition, Observation, InitialMean, InitialCovariance]);
        let fit = Em::textbook(30).refine(start, table.data()).unwrap();
        check::monotone(&fit);
        fit.model.system().transition_noise.clone()
    };
    assert!((fit(1e12) - fit(1e7)).norm_max() < 1e-6);
}

/// Only one mixture of the two levels is ever seen, so another keeps its variance of 1e12.
#[test]
fn a_state_that_stays_vague_does_not_swamp_the_noise() {
    let random = &mut seeded(19);
    for structure in [Covariance::Full, Covariance::Diagonal] {
        let levels = |noise: f64, vague: f64| System {
            initial_covariance: Mat::<f64>::identity(2, 2) * vague,
            ..System::new(
                Mat::identity(2, 2),
                Mat::<f64>::identity(2, 2) * noise,
                mat![[1.0, 0.75], [2.0, 1.5]],
                Noise::nearest(Mat::<f64>::identity(2, 2) * noise, structure).unwrap(),
            )
        };
        let table =
            Table::draw(&levels(1e-4, 1e-4), &[200, 20], random).with_gaps(0.03, 0.02, random);
        let [vague, moderate] = [1e12, 100.0].map(|variance| {
            let start = holding(
                levels(3e-4, variance),
                &[Transition, Observation, InitialMean, InitialCovariance],
            );
            let fit = Em::textbook(15).refine(start, table.data()).unwrap();
            let system = fit.model.system();
            [
                system.transition_noise[(0, 0)],
                system.transition_noise[(0, 1)],
                system.observation_noise.entry(1, 1),
            ]
        });
        (0..3).for_each(|i| close(vague[i] / moderate[i], 1.0, 1e-5, "the noise"));
    }
}

fn collapsed(fit: &Fit<Lgssm>) -> Vec<usize> {
    let columns = |diagnostic: &Diagnostic| match diagnostic {
        Diagnostic::Collapsed { state: None, columns } => columns.clone(),
        other => panic!("{other}"),
    };
    fit.diagnostics.iter().flat_map(columns).collect()
}

#[test]
fn columns_without_noise_are_reported() {
    let table = Table::draw(&rotation(), &[100], &mut seeded(18));
    let with = |extra: &dyn Fn(f64, &[f64]) -> f64| -> Vec<f64> {
        let rows = table.values.chunks(2).enumerate();
        rows.flat_map(|(t, row)| [row[0], row[1], extra(t as f64, row)]).collect()
    };
    for (name, values, structure) in [
        ("years", with(&|t, _| 1871.0 + t), Covariance::Full),
        ("years", with(&|t, _| 1871.0 + t), Covariance::Diagonal),
        ("timestamps", with(&|t, _| 1.7e9 + 60.0 * t), Covariance::Full),
        ("a constant", with(&|_, _| 7.5), Covariance::Diagonal),
        ("a total", with(&|_, row| row[0] + row[1]), Covariance::Full),
    ] {
        for states in 1..=3 {
            let fit = quick_fit(states, structure, Data::from_rows(&values, 3).unwrap());
            assert_eq!(collapsed(&fit), [2], "{name}, {structure:?}, {states} states");
        }
    }
}

#[test]
fn no_start_takes_the_noise_below_the_rounding_of_the_data() {
    let steps: Vec<f64> = (0..400).map(|t| (1.2 * (0.02 * f64::from(t)).sin()).round()).collect();
    for structure in STRUCTURES {
        let fit = quick_fit(2, structure, Data::from_rows(&steps, 1).unwrap());
        close(fit.model.system().observation_noise.entry(0, 0), 1.0 / 12.0, 1e-9, "R");
    }
}

/// The best R is 0 in the first two, and the variance of rounding in the last.
#[test]
fn noise_that_is_all_in_the_state_or_all_rounding_is_no_collapse() {
    let walk = System::new(mat![[0.95]], mat![[4.0]], mat![[1.0]], Noise::Spherical(0.0));
    let exact = Table::draw(&walk, &[200], &mut seeded(17)).values;
    let rounded = exact.iter().map(|value| value.round()).collect();
    let wave = (0..200).map(|t| (10.0 * (0.37 * f64::from(t)).sin()).round()).collect();
    for values in [exact, rounded, wave] {
        let fit = quick_fit(2, Covariance::Full, Data::from_rows(&values, 1).unwrap());
        assert_eq!(collapsed(&fit), [0; 0]);
    }
}
