//! The generic suite, default fits, and awkward data.

use estep_em::check;
use estep_hmm::faer::{Mat, mat};
use estep_hmm::rand::RngExt;
use estep_hmm::*;

use crate::support::{chain, normals, sticky};

fn suite<F: Family>(family: F, blueprint: Blueprint<F>) {
    let truth = Hmm::new(chain(family.states(), &mut seeded(1), sticky), family).unwrap();
    let mut sample = truth.sample(1800, &mut seeded(2)).unwrap();
    sample.values.iter_mut().step_by(23).for_each(|value| *value = f64::NAN);
    let data = sample.data().unwrap().with_lengths(&[700, 1, 1099]).unwrap();

    let start = Hmm::fit(blueprint.clone(), data, &Em::textbook(0)).unwrap().model;
    check::model(&start, data);
    check::coordinates(&start, data);
    check::recovers(&truth, &Hmm::fit(blueprint, data, &Em::default()).unwrap(), data);
    check::stays_fixed(&start.clone().fix(HmmField::Initial), data, |model| {
        model.chain().initial().to_vec()
    });
    check::stays_fixed(&start.clone().fix(HmmField::Transitions), data, |model| {
        model.chain().transitions().to_owned()
    });
    check::monotone_when_tempered(&start, data);
}

fn two_gaussians() -> Gaussian {
    Gaussian::new(
        mat![[0.0, 1.0], [2.0, -1.0]],
        vec![mat![[1.0, 0.5], [0.5, 2.0]], mat![[0.5, -0.2], [-0.2, 1.0]]],
        Covariance::Full,
    )
    .unwrap()
}

#[test]
fn gaussian_hmms_pass_the_suite() {
    suite(two_gaussians(), Gaussian::start(2, Covariance::Full));
}

#[test]
fn discrete_hmms_pass_the_suite() {
    suite(Poisson::new(mat![[1.0], [5.0], [12.0]]).unwrap(), Poisson::start(3));
    suite(Bernoulli::new(mat![[0.9, 0.1, 0.8], [0.2, 0.7, 0.3]]).unwrap(), Bernoulli::start(2));
    suite(
        Categorical::new(vec![mat![[0.7, 0.2, 0.05, 0.05], [0.05, 0.15, 0.3, 0.5]]]).unwrap(),
        Categorical::start(2),
    );
}

#[test]
fn hmms_that_emit_mixtures_pass_the_suite() {
    let components =
        Gaussian::new(mat![[0.0], [8.0], [4.0], [12.0]], vec![mat![[1.0]]; 4], Covariance::Full)
            .unwrap();
    let family = MixtureOf::new(mat![[0.6, 0.4], [0.3, 0.7]], components).unwrap();
    suite(family, MixtureOf::start(2, Gaussian::start(2, Covariance::Full)));
}

#[test]
fn units_seeds_and_threads_do_not_matter() {
    let truth = Hmm::new(chain(2, &mut seeded(1), sticky), two_gaussians()).unwrap();
    let fit = |data: Data<'_>, seed| {
        Hmm::fit(Gaussian::start(2, Covariance::Full), data, &Em::default().seed(seed))
    };
    let sample = truth.sample(400, &mut seeded(3)).unwrap();
    let data = sample.data().unwrap();
    check::unchanged_by_units(data, 1e-3, |data| fit(data, 0));
    assert_eq!(
        fit(data, 1).unwrap().model.viterbi(data),
        fit(data, 2).unwrap().model.viterbi(data)
    );

    let large = truth.sample(40_000, &mut seeded(4)).unwrap();
    check::threads_change_nothing(|| fit(large.data()?, 0));
    check::recovers(&truth, &fit(large.data().unwrap(), 0).unwrap(), large.data().unwrap());
}

#[test]
fn states_that_differ_only_in_what_follows_are_found() {
    let transitions = mat![
        [0.7, 0.3, 0.0, 0.0],
        [0.0, 0.5, 0.5, 0.0],
        [0.0, 0.0, 0.0, 1.0],
        [1.0, 0.0, 0.0, 0.0]
    ];
    let emissions = mat![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]];
    let truth = Hmm::new(
        Chain::new(&[1.0, 0.0, 0.0, 0.0], transitions).unwrap(),
        Categorical::new(vec![emissions]).unwrap(),
    )
    .unwrap();
    let sample = truth.sample(200, &mut seeded(5)).unwrap();
    for seed in 0..3 {
        let fit =
            Hmm::fit(Categorical::start(4), sample.data().unwrap(), &Em::default().seed(seed))
                .unwrap();
        check::recovers(&truth, &fit, sample.data().unwrap());
    }
}

#[test]
fn a_state_far_from_all_data_keeps_its_parameters() {
    let sample =
        normals(chain(2, &mut seeded(1), sticky), 3.0).sample(300, &mut seeded(6)).unwrap();
    let family =
        Gaussian::new(mat![[0.5], [2.0], [1e4]], vec![mat![[1.0]]; 3], Covariance::Full).unwrap();
    let start = Hmm::new(chain(3, &mut seeded(1), sticky), family).unwrap();
    for em in [Em::default(), Em::textbook(10)] {
        let fit = em.refine(start.clone(), sample.data().unwrap()).unwrap();
        check::monotone(&fit);
        assert_eq!(
            (fit.model.family().means()[(2, 0)], fit.model.family().covariance(2)),
            (1e4, Mat::identity(1, 1))
        );
    }
}

#[test]
fn awkward_data_give_a_monotone_fit_or_a_typed_error() {
    let mut fitted = 0;
    for seed in 0..120 {
        let random = &mut seeded(seed);
        let lengths: Vec<usize> = (0..random.random_range(1..5))
            .map(|_| [1, 2, 7, 60][random.random_range(0..4)])
            .collect();
        let (columns, states, kind) =
            (random.random_range(1..5), random.random_range(1..5), seed % 4);
        let (levels, gaps) = (
            [1, 2, 5, 1000][random.random_range(0..4)],
            [0.0, 0.1, 0.7][random.random_range(0..3)],
        );
        let (scale, offset) =
            (10f64.powi(random.random_range(-8..10)), [0.0, 1e6][random.random_range(0..2)]);
        let mut cell = || {
            let level = f64::from(random.random_range(0..levels));
            let value =
                [scale * (level + offset), level * scale.max(1.0), level % 2.0, level % 7.0]
                    [kind as usize];
            if random.random_bool(gaps) { f64::NAN } else { value }
        };
        let values: Vec<f64> =
            (0..lengths.iter().sum::<usize>() * columns).map(|_| cell()).collect();
        let data = Data::from_rows(&values, columns).unwrap().with_lengths(&lengths).unwrap();
        let prior = seed % 3 > 0;
        let em = Em::default()
            .prior(prior)
            .restarts(2)
            .search(seed % 5 == 0)
            .iterations(30)
            .temperature([1.0, 1.0, 0.0, 0.5, 1.0, 1.0, 3.0][seed as usize % 7]);
        let structure =
            [Covariance::Full, Covariance::Diagonal, Covariance::Tied, Covariance::Spherical]
                [random.random_range(0..4)];
        let outcome = match kind {
            0 => usable(Hmm::fit(Gaussian::start(states, structure), data, &em), data),
            1 => usable(Hmm::fit(Poisson::start(states), data, &em), data),
            2 => usable(Hmm::fit(Bernoulli::start(states), data, &em), data),
            _ => usable(Hmm::fit(Categorical::start(states), data, &em), data),
        };
        match outcome {
            Ok(()) => fitted += 1,
            Err(Error::TooFewRows { .. } | Error::Collapsed { .. }) if !prior => {}
            Err(Error::Data(_)) if data.observed_rows() == 0 => {}
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
    assert!(fitted > 90, "only {fitted} fits");
}

fn usable<F: Family>(fit: Result<Fit<Hmm<F>>>, data: Data<'_>) -> Result<()> {
    let fit = fit?;
    check::monotone(&fit);
    assert!(
        fit.model.smooth(data)?.is_all_finite()
            && fit.model.forecast(data, 2)?.variances.is_all_finite()
    );
    fit.model.viterbi(data).map(drop)
}
