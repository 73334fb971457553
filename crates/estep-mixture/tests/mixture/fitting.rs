//! The generic suite, the search, acceleration and the callback.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use estep_em::check::{self, close};
use estep_mixture::faer::{Mat, mat};
use estep_mixture::*;

use crate::support::*;

fn suite<F: Family>(truth: &Mixture<F>, blueprint: Blueprint<F>) -> (Mixture<F>, Vec<f64>) {
    let columns = truth.family().columns();
    let mut values = truth.sample(900, &mut seeded(1)).unwrap().values;
    punch_holes(&mut values, columns, 0.05, &mut seeded(2));
    let data = Data::from_rows(&values, columns).unwrap().with_lengths(&[300, 1, 599]).unwrap();
    let start = Mixture::fit(blueprint.clone(), data, &Em::textbook(0)).unwrap().model;
    check::model(&start, data);
    check::coordinates(&start, data);
    check::recovers(truth, &Mixture::fit(blueprint, data, &Em::default()).unwrap(), data);
    check::stays_fixed(&start.clone().fix(MixtureField::Weights), data, |model| {
        model.weights().to_vec()
    });
    check::monotone_when_tempered(&start, data);
    (start, values)
}

fn stays_fixed<F: Family>(
    start: &(Mixture<F>, Vec<f64>),
    fix: impl Fn(F) -> F,
    field: impl Fn(&F) -> Mat<f64>,
) {
    let (model, values) = start;
    let fixed = Mixture::new(model.weights(), fix(model.family().clone())).unwrap();
    assert!(fixed.parameters() < model.parameters());
    check::stays_fixed(
        &fixed,
        Data::from_rows(values, model.family().columns()).unwrap(),
        |model| field(model.family()),
    );
}

#[test]
fn gaussian_mixtures_pass_the_suite() {
    for structure in STRUCTURES {
        let start =
            suite(&gaussians(3, 3, structure, 2.5, &mut seeded(3)), Gaussian::start(3, structure));
        stays_fixed(
            &start,
            |family| family.fix(GaussianField::Means),
            |family| family.means().to_owned(),
        );
        stays_fixed(
            &start,
            |family| family.fix(GaussianField::Covariances),
            |family| family.covariance(1),
        );
    }
}

#[test]
fn discrete_mixtures_pass_the_suite() {
    let rates = Poisson::new(mat![[1.0, 6.0], [5.0, 0.5]]).unwrap();
    let start = suite(&Mixture::new(&[0.3, 0.7], rates).unwrap(), Poisson::start(2));
    stays_fixed(
        &start,
        |family| family.fix(PoissonField::Rates),
        |family| family.rates().to_owned(),
    );

    let bits = Bernoulli::new(mat![[0.9, 0.1, 0.8, 0.6], [0.2, 0.7, 0.3, 0.1]]).unwrap();
    let start = suite(&Mixture::new(&[0.3, 0.7], bits).unwrap(), Bernoulli::start(2));
    stays_fixed(
        &start,
        |family| family.fix(BernoulliField::Probabilities),
        Bernoulli::probabilities,
    );

    let symbols = Categorical::new(vec![mat![[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]; 3]).unwrap();
    let start = suite(&Mixture::new(&[0.3, 0.7], symbols).unwrap(), Categorical::start(2));
    stays_fixed(
        &start,
        |family| family.fix(CategoricalField::Probabilities),
        |family| family.probabilities(2).to_owned(),
    );
}

#[test]
fn units_seeds_and_threads_do_not_matter() {
    let truth = gaussians(3, 3, Covariance::Full, 3.0, &mut seeded(4));
    let fit = |data: Data<'_>, structure, seed| {
        Mixture::fit(Gaussian::start(3, structure), data, &Em::default().seed(seed))
    };
    let sample = truth.sample(400, &mut seeded(5)).unwrap();
    let data = sample.data().unwrap();
    for structure in [Covariance::Full, Covariance::Diagonal, Covariance::Tied] {
        check::unchanged_by_units(data, 1e-3, |data| fit(data, structure, 0));
    }
    let states = |seed| fit(data, Covariance::Full, seed).unwrap().model.predict(data).unwrap();
    assert_eq!(states(1), states(2));

    let large = truth.sample(60_000, &mut seeded(6)).unwrap();
    check::threads_change_nothing(|| fit(large.data()?, Covariance::Full, 0));
}

#[test]
fn moves_find_what_a_start_misses() {
    let centres = Mat::from_fn(16, 2, |state, column| 5.0 * [state / 4, state % 4][column] as f64);
    let family =
        Gaussian::new(centres, vec![Mat::identity(2, 2); 16], Covariance::Spherical).unwrap();
    let truth = Mixture::new(&weights(16), family).unwrap();
    let sample = truth.sample(800, &mut seeded(7)).unwrap();
    let data = sample.data().unwrap();
    let fit = |em: Em| {
        Mixture::fit(Gaussian::start(16, Covariance::Spherical), data, &em.restarts(1)).unwrap()
    };
    let unlucky = (0..50).find(|&seed| {
        fit(Em::default().seed(seed).search(false)).log_likelihood
            < truth.log_likelihood(data).unwrap()
    });
    check::recovers(
        &truth,
        &fit(Em::default().seed(unlucky.expect("some start ends in a poor optimum"))),
        data,
    );
}

#[test]
fn a_rare_distant_cluster_survives_subsampling() {
    let family =
        Gaussian::new(mat![[0.0], [5.0], [200.0]], vec![mat![[1.0]]; 3], Covariance::Full).unwrap();
    let truth = Mixture::new(&[0.5, 0.4999, 0.0001], family).unwrap();
    let sample = truth.sample(150_000, &mut seeded(8)).unwrap();
    let data = sample.data().unwrap();
    check::recovers(
        &truth,
        &Mixture::fit(Gaussian::start(3, Covariance::Full), data, &Em::default()).unwrap(),
        data,
    );
}

#[test]
fn acceleration_fits_the_death_notices_in_under_a_hundred_e_steps() {
    // Days with 0 to 9 notices in The Times, 1910-12 (Hasselblad 1969).
    let days = [162.0, 267.0, 271.0, 185.0, 111.0, 61.0, 27.0, 8.0, 3.0, 1.0];
    let notices: Vec<f64> = (0..10).map(f64::from).collect();
    let data = Data::from_rows(&notices, 1).unwrap().with_weights(&days).unwrap();
    let start = Mixture::new(&[0.3, 0.7], Poisson::new(mat![[1.0], [2.5]]).unwrap()).unwrap();
    let fast = Em::default().refine(start.clone(), data).unwrap();
    let plain = Em::default().accelerate(false).iterations(10_000).refine(start, data).unwrap();
    assert!(fast.converged() && plain.converged() && fast.e_steps < 100 && plain.e_steps > 500);
    for fit in [fast, plain] {
        check::monotone(&fit);
        assert!((fit.log_likelihood + 1989.94586).abs() < 1e-4, "{}", fit.log_likelihood);
    }
}

#[test]
fn the_callback_can_stop_a_fit_at_any_stage() {
    let sample = gaussians(3, 2, Covariance::Full, 1.5, &mut seeded(9))
        .sample(500, &mut seeded(10))
        .unwrap();
    let data = sample.data().unwrap();
    for in_search in [true, false] {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&calls);
        let em = Em::default().on_update(move |progress| {
            let stop = progress.search.is_some() == in_search
                && counter.fetch_add(1, Ordering::Relaxed) >= 2;
            if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let fit = Mixture::fit(Gaussian::start(3, Covariance::Full), data, &em).unwrap();
        assert!(fit.stop == Stop::Interrupted && calls.load(Ordering::Relaxed) < 8);
        close(fit.log_likelihood, fit.model.log_likelihood(data).unwrap(), 1e-12, "log-likelihood");
    }
}

#[test]
fn running_out_of_updates_is_not_an_error() {
    let model = gaussians(3, 2, Covariance::Full, 1.0, &mut seeded(11));
    let sample = model.sample(300, &mut seeded(12)).unwrap();
    for em in [Em::default().iterations(3), Em::default().iterations(3).tolerance(0.0)] {
        let fit = Mixture::fit(Gaussian::start(3, Covariance::Full), sample.data().unwrap(), &em)
            .unwrap();
        assert_eq!((fit.stop, fit.iterations()), (Stop::OutOfUpdates, 3));
        assert_eq!(
            fit.score().bic().round(),
            fit.model.score(sample.data().unwrap()).unwrap().bic().round()
        );
    }
}
