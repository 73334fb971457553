//! EM against the textbook update, and the generic suite.

use estep_em::check::{self, close};
use estep_lgssm::faer::linalg::solvers::DenseSolveCore;
use estep_lgssm::faer::{Mat, MatRef};
use estep_lgssm::rand::RngExt;
use estep_lgssm::{Covariance, Data, Em, Lgssm, LgssmField, Model, Noise, System, seeded};

use crate::cases::{self, STRUCTURES, Table};
use crate::oracle::Joint;

/// A field as a matrix, with no columns if it is absent.
fn field(system: &System, field: LgssmField) -> Mat<f64> {
    let (d, k) = system.observation.shape();
    let column =
        |values: &[f64]| MatRef::from_column_major_slice(values, values.len(), 1).to_owned();
    match field {
        LgssmField::Transition => system.transition.clone(),
        LgssmField::TransitionNoise => system.transition_noise.clone(),
        LgssmField::Observation => system.observation.clone(),
        LgssmField::ObservationNoise => {
            Mat::from_fn(d, d, |i, j| system.observation_noise.entry(i, j))
        }
        LgssmField::InitialMean => column(&system.initial_mean),
        LgssmField::InitialCovariance => system.initial_covariance.clone(),
        LgssmField::TransitionOffset => {
            system.transition_offset.as_deref().map_or(Mat::zeros(k, 0), column)
        }
        LgssmField::ObservationOffset => {
            system.observation_offset.as_deref().map_or(Mat::zeros(d, 0), column)
        }
        LgssmField::TransitionInput => system.transition_input.clone().unwrap_or(Mat::zeros(k, 0)),
        LgssmField::ObservationInput => {
            system.observation_input.clone().unwrap_or(Mat::zeros(d, 0))
        }
    }
}

/// A variable of the joint Gaussian, or a known number.
#[derive(Clone, Copy)]
enum Term {
    Variable(usize),
    Known(f64),
}

/// The terms of an equation at row t, regressors first, or none if the row does not count.
type Terms<'a> = &'a dyn Fn(&Joint, usize, usize) -> Option<Vec<Term>>;

/// Checks one equation of `updated` against the normal equations in raw moments.
fn assert_regression(
    (model, fixed): (&Lgssm, &[LgssmField]),
    updated: &System,
    data: Data<'_>,
    fields: &[LgssmField],
    noise: LgssmField,
    terms: Terms,
) {
    let (mut moments, mut count) = (None::<Mat<f64>>, 0.0);
    for rows in data.sequences() {
        let joint = Joint::given(model.kalman().system(), data, rows.clone());
        for terms in rows.enumerate().filter_map(|(t, row)| terms(&joint, t, row)) {
            let mean = |term| match term {
                Term::Variable(variable) => joint.mean(variable),
                Term::Known(value) => value,
            };
            let second =
                Mat::from_fn(terms.len(), terms.len(), |i, j| match (terms[i], terms[j]) {
                    (Term::Variable(a), Term::Variable(b)) => {
                        joint.covariance(a, b) + joint.mean(a) * joint.mean(b)
                    }
                    (a, b) => mean(a) * mean(b),
                });
            moments = Some(moments.map_or(second.clone(), |sum| sum + &second));
            count += 1.0;
        }
    }
    let moments = moments.unwrap() / count;

    let columns = |system: &System| -> Vec<(bool, Vec<f64>)> {
        let of = |&name: &LgssmField| {
            field(system, name)
                .col_iter()
                .map(|c| (fixed.contains(&name), c.iter().copied().collect()))
                .collect::<Vec<_>>()
        };
        fields.iter().flat_map(of).collect()
    };
    let (old, new) = (columns(model.system()), columns(updated));
    let (p, targets) = (old.len(), old[0].1.len());
    // The residual is this matrix times the terms.
    let mut residual = Mat::from_fn(targets, p + targets, |i, j| match old.get(j) {
        Some((fixed, column)) => -column[i] * f64::from(*fixed),
        None => f64::from(j - p == i),
    });
    let free: Vec<usize> = (0..p).filter(|&j| !old[j].0).collect();
    let choose = Mat::from_fn(p + targets, free.len(), |i, j| f64::from(free[j] == i));
    let gram = choose.transpose() * &moments * &choose;
    residual -=
        &residual * &moments * &choose * gram.partial_piv_lu().inverse() * choose.transpose();
    for (i, j) in (0..targets).flat_map(|i| (0..p).map(move |j| (i, j))) {
        close(new[j].1[i], -residual[(i, j)], 1e-9, "a coefficient");
    }

    let structure = if noise == LgssmField::ObservationNoise {
        updated.observation_noise.structure()
    } else {
        Covariance::Full
    };
    let expected = if fixed.contains(&noise) {
        field(model.system(), noise)
    } else {
        &residual * &moments * residual.transpose()
    };
    let (expected, found) = (Noise::nearest(expected, structure).unwrap(), field(updated, noise));
    for (i, j) in (0..targets).flat_map(|i| (0..targets).map(move |j| (i, j))) {
        close(found[(i, j)], expected.entry(i, j), 1e-9, noise.name());
    }
}

#[test]
fn an_update_is_the_textbook_one_whichever_fields_are_fixed() {
    let random = &mut seeded(11);
    for case in 0..30 {
        let (k, d, u) = (1 + case % 5, 1 + case % 4, case % 2 * 2);
        let mut system = cases::system(k, d, u, STRUCTURES[case % 3], random);
        if case % 4 == 3 {
            // Noise this small makes the E-step add up square roots.
            system.transition_noise *= 1e-9;
        }
        let table =
            Table::draw(&cases::system(k, d, u, Covariance::Full, random), &[9, 1, 7], random)
                .with_gaps(0.2, 0.1, random);
        let fixed = LgssmField::ALL.into_iter().filter(|_| case > 4 && random.random_bool(0.35));
        let fixed: Vec<_> = fixed.collect();
        let (model, data) =
            (fixed.iter().copied().fold(Lgssm::new(system).unwrap(), Lgssm::fix), table.data());
        let fit = Em::textbook(1).refine(model.clone(), data).unwrap();

        let state = |joint: &Joint, t| {
            (0..k).map(|i| Term::Variable(joint.state(t, i))).collect::<Vec<_>>()
        };
        let known = |row| {
            data.input(row)
                .iter()
                .chain(&[1.0])
                .map(|&value| Term::Known(value))
                .collect::<Vec<_>>()
        };
        let cells = |joint: &Joint, t| (0..d).map(|i| Term::Variable(joint.cell(t, i))).collect();
        let assert = |fields: &[LgssmField], noise, terms: Terms| {
            assert_regression((&model, &fixed), fit.model.system(), data, fields, noise, terms)
        };
        assert(&[LgssmField::InitialMean], LgssmField::InitialCovariance, &|joint, t, _| {
            (t == 0).then(|| [vec![Term::Known(1.0)], state(joint, 0)].concat())
        });
        assert(
            &[LgssmField::Transition, LgssmField::TransitionInput, LgssmField::TransitionOffset],
            LgssmField::TransitionNoise,
            &|joint, t, row| {
                (t > 0).then(|| [state(joint, t - 1), known(row), state(joint, t)].concat())
            },
        );
        assert(
            &[LgssmField::Observation, LgssmField::ObservationInput, LgssmField::ObservationOffset],
            LgssmField::ObservationNoise,
            &|joint, t, row| {
                (!data.is_blank(row))
                    .then(|| [state(joint, t), known(row), cells(joint, t)].concat())
            },
        );
    }
}

#[test]
fn passes_the_generic_suite() {
    let random = &mut seeded(12);
    for (structure, lengths) in
        STRUCTURES.into_iter().zip([&[4500, 1, 300][..], &[60, 90, 1], &[10; 30]])
    {
        let table = Table::draw(&cases::system(2, 3, 1, structure, random), lengths, random)
            .with_gaps(0.01, 0.01, random);
        let model = Lgssm::new(cases::system(2, 3, 1, structure, random)).unwrap();
        check::model(&model, table.data());
        check::coordinates(&model, table.data());
    }
}

#[test]
fn fixed_fields_stay() {
    let random = &mut seeded(13);
    let table = Table::draw(&cases::system(2, 3, 1, Covariance::Full, random), &[60, 40], random);
    let model = Lgssm::new(cases::system(2, 3, 1, Covariance::Full, random)).unwrap();
    for name in LgssmField::ALL {
        check::stays_fixed(&model.clone().fix(name), table.data(), |model| {
            field(model.system(), name)
        });
    }
}

#[test]
fn the_default_fit_recovers_its_own_samples() {
    let random = &mut seeded(14);
    for (k, d, u, structure, lengths) in [
        (2, 3, 0, Covariance::Full, &[600][..]),
        (3, 1, 0, Covariance::Full, &[800]),
        (2, 6, 2, Covariance::Diagonal, &[200, 100]),
        (1, 3, 0, Covariance::Spherical, &[4; 100]),
    ] {
        let system =
            System { transition_offset: None, ..cases::system(k, d, u, structure, random) };
        let table = Table::draw(&system, lengths, random).with_gaps(0.005, 0.005, random);
        let fit = Lgssm::fit(
            Lgssm::start(k, structure),
            table.data(),
            &Em::default().restarts(4).iterations(100),
        )
        .unwrap();
        check::recovers(&Lgssm::new(system).unwrap(), &fit, table.data());
        close(fit.log_likelihood, fit.trace[fit.iterations()], 1e-9, "the change of basis");
    }
}

#[test]
fn units_and_offsets_change_neither_the_start_nor_the_fit() {
    let random = &mut seeded(15);
    let table = Table::draw(&cases::system(2, 3, 0, Covariance::Full, random), &[50; 6], random)
        .with_gaps(0.02, 0.0, random);
    check::unchanged_by_units(table.data(), 1e-4, |data| {
        Em::textbook(0).refine(Lgssm::ssid(data, 2)?, data)
    });
    for structure in [Covariance::Full, Covariance::Diagonal] {
        check::unchanged_by_units(table.data(), 0.02, |data| {
            Lgssm::fit(Lgssm::start(2, structure), data, &Em::default().restarts(4))
        });
    }
}

#[cfg(feature = "serde")]
#[test]
fn statistics_survive_serialisation() {
    let random = &mut seeded(17);
    let model = Lgssm::new(cases::system(2, 3, 1, Covariance::Diagonal, random)).unwrap();
    let table = Table::draw(model.system(), &[30, 1], random).with_gaps(0.1, 0.1, random);
    let here = model.expectation(table.data(), 1.0).unwrap();
    let there: estep_lgssm::Expectation<_> =
        serde_json::from_str(&serde_json::to_string(&here).unwrap()).unwrap();
    let prior = estep_lgssm::Prior::new(table.data());
    let [a, b] = [here, there]
        .map(|expectation| model.m_step(&expectation.statistics, Some(&prior)).unwrap());
    assert_eq!(a.system(), b.system());
}
