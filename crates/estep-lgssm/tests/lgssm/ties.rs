//! Entries that are held or shared, and the quasi-Newton finish, against a direct maximisation.

use estep_em::{Described, check};
use estep_lgssm::LgssmField::{self, *};
use estep_lgssm::faer::{Mat, mat};
use estep_lgssm::{
    Covariance, Data, Em, Fit, Lgssm, Model, Noise, Position, Result, System, seeded,
};

use crate::cases::{self, Table};

fn nudge(system: &mut System, field: LgssmField, [i, j]: Position, step: f64) {
    let symmetric = |matrix: &mut Mat<f64>| {
        matrix[(i, j)] += step;
        matrix[(j, i)] = matrix[(i, j)];
    };
    match (field, &mut system.observation_noise) {
        (Transition, _) => system.transition[(i, j)] += step,
        (Observation, _) => system.observation[(i, j)] += step,
        (TransitionNoise, _) => symmetric(&mut system.transition_noise),
        (ObservationNoise, Noise::Full(matrix)) => symmetric(matrix),
        (ObservationNoise, Noise::Diagonal(variances)) => variances[i] += step,
        (ObservationOffset, _) => system.observation_offset.as_mut().unwrap()[i] += step,
        _ => unreachable!("no test frees {field:?}"),
    }
}

/// A search that only compares log-likelihoods, along each of the `free` numbers, gains nothing.
#[track_caller]
pub(crate) fn assert_is_the_maximum(
    fit: &Fit<Lgssm>,
    data: Data<'_>,
    free: &[(LgssmField, Vec<Position>)],
    rebuild: &dyn Fn(System) -> Result<Lgssm>,
) {
    assert!(fit.converged());
    let (mut best, mut height) = (fit.model.system().clone(), fit.log_likelihood);
    for step in [0.1, 0.03, 0.01, 0.003, 0.001].into_iter().flat_map(|step| [step, -step]) {
        for (field, places) in free {
            let mut system = best.clone();
            places.iter().for_each(|&place| nudge(&mut system, *field, place, step));
            let reached = rebuild(system.clone()).and_then(|model| model.log_likelihood(data));
            if let Some(reached) = reached.ok().filter(|&reached| reached > height) {
                (best, height) = (system, reached);
            }
        }
    }
    assert!(height - fit.log_likelihood < 1e-4, "{height} is above {}", fit.log_likelihood);
}

/// Two factors with equal dynamics and independent noise, behind a lower triangle of loadings.
fn factors(structure: Covariance) -> (Lgssm, Table) {
    let random = &mut seeded(5);
    let noise = mat![[0.5, 0.0, 0.0], [0.0, 0.5, 0.0], [0.0, 0.0, 0.8]];
    let system = System {
        observation_offset: Some(vec![100.0, -3.0, -3.0]),
        ..System::new(
            mat![[0.7, 0.1], [0.0, 0.7]],
            mat![[1.0, 0.0], [0.0, 0.6]],
            mat![[1.0, 0.0], [0.5, 1.0], [-0.4, 0.8]],
            Noise::nearest(noise, structure).unwrap(),
        )
    };
    let table = Table::draw(&system, &[150, 100], random).with_gaps(0.1, 0.02, random);
    let tie = || {
        let model = Lgssm::new(system)?.fix(InitialMean).fix(InitialCovariance);
        let model =
            model.fix_entries(Transition, &[[1, 0]])?.share(Transition, &[[0, 0], [1, 1]])?;
        let model = model.fix_entries(Observation, &[[0, 0], [0, 1], [1, 1]])?;
        let model = model.fix_off_diagonal(TransitionNoise)?.fix_off_diagonal(ObservationNoise)?;
        model
            .share(ObservationNoise, &[[0, 0], [1, 1]])?
            .share(ObservationOffset, &[[1, 0], [2, 0]])
    };
    (tie().unwrap(), table)
}

#[test]
fn a_fit_keeps_its_ties_and_is_the_best_that_has_them() {
    let mut free = vec![
        (Transition, vec![[0, 0], [1, 1]]),
        (Transition, vec![[0, 1]]),
        (ObservationNoise, vec![[0, 0], [1, 1]]),
        (ObservationNoise, vec![[2, 2]]),
        (ObservationOffset, vec![[0, 0]]),
        (ObservationOffset, vec![[1, 0], [2, 0]]),
    ];
    free.extend([[1, 0], [2, 0], [2, 1]].map(|place| (Observation, vec![place])));
    free.extend([[0, 0], [1, 1]].map(|place| (TransitionNoise, vec![place])));
    for structure in [Covariance::Full, Covariance::Diagonal] {
        let (model, table) = factors(structure);
        check::model(&model, table.data());
        check::coordinates(&model, table.data());
        assert_eq!(model.parameters(), free.len());
        let saved = Lgssm::from_parameters(&model.to_parameters()).unwrap();
        assert_eq!(saved.to_parameters(), model.to_parameters());

        for em in [Em::default(), Em::default().accelerate(false).iterations(5000)] {
            let fit = em.refine(saved.clone(), table.data()).unwrap();
            let System {
                transition: a,
                transition_noise: q,
                observation: c,
                observation_noise: r,
                ..
            } = fit.model.system();
            let zeros = [a[(1, 0)], q[(0, 1)], c[(0, 1)], r.entry(0, 2), c[(1, 1)] - 1.0];
            assert_eq!((zeros, a[(0, 0)], r.entry(0, 0)), ([0.0; 5], a[(1, 1)], r.entry(1, 1)));
            assert_is_the_maximum(&fit, table.data(), &free, &Lgssm::new);
        }
    }
}

#[test]
fn only_the_changes_of_basis_that_keep_the_ties_are_taken_off_the_count() {
    let system = cases::system(2, 3, 0, Covariance::Diagonal, &mut seeded(1));
    let free = Lgssm::new(System { transition_noise: Mat::identity(2, 2), ..system }).unwrap();
    // Some basis makes any Q diagonal, but none makes a whole row of C zero.
    let diagonal = free.clone().fix_off_diagonal(TransitionNoise).unwrap();
    assert_eq!(diagonal.parameters(), free.parameters());
    let mut system = free.system().clone();
    system.observation.row_mut(2).fill(0.0);
    let unread = Lgssm::new(system).unwrap().fix_entries(Observation, &[[2, 0], [2, 1]]).unwrap();
    assert_eq!(unread.parameters(), free.parameters() - 2);
}

#[test]
fn ties_that_cannot_be_kept_are_refused() {
    let model =
        || Lgssm::new(cases::system(2, 2, 0, Covariance::Spherical, &mut seeded(1))).unwrap();
    for (outcome, reason) in [
        (model().fix_entries(Transition, &[[0, 2]]), "no entry (0, 2)"),
        (model().share(Transition, &[[0, 0], [1, 1]]), "differs"),
        (model().fix_entries(TransitionNoise, &[[0, 0]]), "all held or all learned"),
        (model().fix_entries(ObservationNoise, &[[0, 0]]), "spherical"),
        (model().fix_entries(InitialCovariance, &[[0, 0]]), "whole"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_fit_converges_where_the_best_noise_is_singular() {
    // Differences that are positively correlated leave no room for observation noise.
    let smooth = System::new(
        mat![[1.0, 1.0], [0.0, 0.6]],
        mat![[0.0, 0.0], [0.0, 1.0]],
        mat![[1.0, 0.0]],
        Noise::Spherical(0.0),
    );
    let table = Table::draw(&smooth, &[200], &mut seeded(2));
    let walk = |noise| {
        let system = System::new(mat![[1.0]], mat![[1.0]], mat![[1.0]], Noise::Spherical(noise));
        Lgssm::new(system).unwrap().diffuse(&[0]).unwrap().fix(Transition).fix(Observation)
    };
    let best = Em::default().refine(walk(0.0), table.data()).unwrap().log_likelihood;
    let fit = Em::default().refine(walk(1.0), table.data()).unwrap();
    assert!(fit.converged() && (fit.log_likelihood - best).abs() < 1e-4, "{fit:?}, not {best}");
    let plain = Em::textbook(100).refine(walk(1.0), table.data()).unwrap();
    assert!(plain.log_likelihood < best - 0.1 && plain.e_steps == 101);

    // With every field free, the floor of P keeps the first rows from becoming spikes.
    let start = Lgssm::start(2, Covariance::Full);
    let free = Lgssm::fit(start, table.data(), &Em::default()).unwrap();
    let truth = Lgssm::new(smooth).unwrap().log_likelihood(table.data()).unwrap();
    assert!(free.converged() && (0.0..10.0).contains(&(free.log_likelihood - truth)), "{free:?}");
}
