//! Chosen priors and variational Bayes, in every model that has them.

use estep_em::check::{close, monotone};
use estep_model::estep_family::rand::RngExt;
use estep_model::*;

use crate::sources::{remote, sequences};
use crate::support::{Case, case};

fn prior(terms: &str) -> PriorChoice {
    terms.parse().unwrap()
}

fn latent_cases() -> impl Iterator<Item = Case> {
    Case::all().filter(|case| case.spec.kind.emission().is_some())
}

fn field(model: &AnyModel, name: &str) -> Vec<f64> {
    let fields = model.to_parameters().fields;
    fields.into_iter().find(|field| field.spec.name == name).unwrap().values
}

/// Plain updates, which report any fall, and accelerated ones.
fn runs(em: impl Fn(Em) -> Em) -> [Em; 2] {
    [Em::textbook(12).prior(true), Em::default().iterations(30)].map(em)
}

#[test]
fn the_log_posterior_never_falls() {
    let priors = [
        "counts=3",
        "sticky=40",
        "ridge=0.3",
        "shrink=60",
        "floor=1.5",
        "ridge=0.1,shrink=20,squares=9,scatter_rows=12",
        "mean=1,mean_rows=25,scatter=4",
        "rate_counts=30,rate_rows=8",
    ];
    let mut used = [0; 8];
    for case in latent_cases() {
        let start = case.start();
        for (terms, used) in priors.iter().zip(&mut used) {
            for em in runs(|em| em.prior(prior(terms))) {
                match start.clone().refine(case.data(), &em) {
                    Ok(fit) => {
                        println!("{terms}");
                        monotone(&fit);
                        *used += 1;
                    }
                    Err(error) => {
                        let is_refused = |reason| error.to_string().contains(reason);
                        assert!(
                            is_refused("no parameter") || is_refused("for Gaussian means"),
                            "{error}"
                        );
                    }
                }
            }
        }
    }
    assert!(used.iter().all(|&fits| fits >= 10), "{used:?}");
}

#[test]
fn each_term_gives_its_closed_form() {
    let (values, labels) = ([0.0, 2.0, 4.0, 10.0, 20.0], [0, 0, 0, 1, 1].map(Some));
    let data = Data::from_rows(&values, 1).unwrap().with_labels(&labels).unwrap();
    // The scatters are 8 and 50, and the pooled variance is 58 / 5.
    for (kind, terms, name, expected) in [
        ("gaussian-mixture", "ridge=1", "covariances", vec![8.0 / 3.0 + 1.0, 26.0]),
        ("gaussian-mixture", "shrink=5", "covariances", vec![66.0 / 8.0, 108.0 / 7.0]),
        ("gaussian-mixture", "floor=4", "covariances", vec![4.0, 25.0]),
        ("gaussian-mixture", "squares=2,scatter_rows=2", "covariances", vec![2.0, 13.0]),
        ("gaussian-mixture", "mean=6,mean_rows=1", "means", vec![3.0, 12.0]),
        ("gaussian-mixture", "mean=6,mean_rows=1", "covariances", vec![20.0 / 3.0, 52.0]),
        ("gaussian-mixture", "counts=2.5", "weights", vec![0.55, 0.45]),
        (
            "gaussian-hmm",
            "counts=1,sticky=4",
            "transitions",
            vec![7.0 / 9.0, 2.0 / 9.0, 1.0 / 7.0, 6.0 / 7.0],
        ),
        ("poisson-mixture", "rate_counts=4,rate_rows=2", "rates", vec![2.0, 8.5]),
    ] {
        let em = Em::textbook(3).prior(prior(terms));
        let fit = Spec::new(kind.parse().unwrap(), 2).fit(data, &em).unwrap();
        for (found, expected) in field(&fit.model, name).into_iter().zip(expected) {
            close(found, expected, 1e-12, terms);
        }
    }
}

#[test]
fn a_prior_for_each_state_keeps_their_order() {
    let values = [0.0, 0.3, -0.2, 0.1, 9.0, 9.4, 8.8, 9.1];
    let means = Array::new(&[2, 1], vec![9.0, 0.0]).unwrap();
    let chosen = Hyperparameters::default().with(Hyperparameter::Mean, means).unwrap();
    let em = Em::default().prior(chosen.with(Hyperparameter::MeanRows, 2.0).unwrap());
    for seed in 0..6 {
        let spec = Spec::new("gaussian-mixture".parse().unwrap(), 2);
        let fit = spec.fit(Data::from_rows(&values, 1).unwrap(), &em.clone().seed(seed)).unwrap();
        let means = field(&fit.model, "means");
        assert!(means[0] > 8.9 && means[1] < 0.1, "seed {seed}: {means:?}");
    }
}

#[test]
fn a_bad_prior_is_named() {
    for (terms, complaint) in [
        ("ridge=-1", "ridge: -1.0 is not a number from 0"),
        ("counts=inf", "counts: inf is not"),
        ("shrink=NaN", "shrink: NaN is not"),
        ("sticky=much", "sticky: \"much\" is not a number"),
        ("ridge=1,ridge=2", "ridge: it is given twice"),
        ("rige=1", "\"rige\" is not one of ridge,"),
        ("strong", "\"strong\" is not weak, none, auto"),
    ] {
        let error = terms.parse::<PriorChoice>().unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    let two_ridges = Hyperparameters::default().with(Hyperparameter::Ridge, vec![1.0; 2]).unwrap();
    let variational = Em::default().variational(true);
    for (kind, em, complaint) in [
        (
            "gaussian-mixture",
            Em::default().prior(two_ridges),
            "ridge: its shape is [2], which does not fit [3]",
        ),
        ("gaussian-mixture", Em::default().prior(prior("sticky=1")), "sticky: this model has no"),
        ("gaussian-mixture", Em::default().prior(prior("sticks=1")), "for variational Bayes"),
        ("lgssm", Em::default().prior(prior("auto")), "auto is for mixtures and HMMs"),
        ("student-hmm", variational.clone(), "not for student"),
        ("gaussian-hmm", variational.clone().prior(false), "needs the default prior"),
        (
            "gaussian-hmm",
            variational.clone().prior(prior("counts=0")),
            "counts: variational Bayes needs more than 0",
        ),
        ("gaussian-hmm", variational.clone().prior(prior("scatter=1")), "scatter: "),
        ("gaussian-hmm", variational.prior(prior("scatter_rows=2")), "more than 2, not 2"),
    ] {
        let case = case(kind);
        let error = case.spec.fit(case.data(), &em).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn the_bound_never_falls_and_is_the_same_through_bytes() {
    let mut fitted = 0;
    for case in latent_cases() {
        let (start, source) = (case.start(), remote(&sequences(&case)));
        let dataset = Dataset::of(&source).unwrap();
        for terms in ["weak", "sticks=0.5", "ridge=0.2,shrink=9"] {
            for em in runs(|em| em.variational(true).prior(prior(terms))) {
                let Ok(fit) = start.clone().refine(case.data(), &em) else { continue };
                println!("{terms}");
                monotone(&fit);
                let there = dataset.refine(start.clone(), &em).unwrap();
                close(there.trace[3], fit.trace[3], 1e-9, "the bound elsewhere");
                close(
                    fit.log_likelihood,
                    fit.model.log_likelihood(case.data()).unwrap(),
                    1e-11,
                    "at the mean",
                );

                let file = ModelFile::unnamed(&fit.model).unwrap().with_prior(&fit.hyperparameters);
                let read = ModelFile::parse("the model", file.to_json(None).as_bytes()).unwrap();
                assert_eq!(read.prior(), &fit.hyperparameters);
                assert_eq!(
                    read.model::<AnyModel>().unwrap().to_parameters(),
                    fit.model.to_parameters()
                );
                assert!(read.parameters().is_variational());
                fitted += 1;
            }
        }
    }
    assert!(fitted >= 80, "{fitted}");
}

#[test]
fn spare_states_are_emptied() {
    for kind in ["gaussian-mixture", "gaussian-hmm", "bernoulli-hmm", "categorical-mixture"] {
        let mut case = case(kind);
        case.spec.states = 3;
        let truth = case.spec.fit(case.data(), &Em::default()).unwrap().model;
        let mut sampler = truth.sampler();
        let (mut random, mut values) = (seeded(5), vec![0.0; 1500 * case.columns]);
        for row in values.chunks_mut(case.columns) {
            row.copy_from_slice(sampler.draw(&[], &mut random).unwrap());
        }
        case.spec.states = 8;
        let data = Data::from_rows(&values, case.columns).unwrap();
        let fit = case.spec.fit(data, &Em::default().variational(true)).unwrap();
        let in_use = Summary::new(&fit).states_in_use().unwrap();
        assert_eq!(in_use.iter().filter(|&&is| is).count(), 3, "{kind}");
    }
}

#[test]
fn credible_intervals_are_the_textbook_ones() {
    let values = [1.0, 2.0, 3.0, 4.0, 10.0];
    let data = Data::from_rows(&values, 1).unwrap();
    // The figures are SciPy's, for t(7), invgamma(3.5, scale=27), gamma(22) / 6 and beta(4, 3).
    let bits = [1.0, 0.0, 1.0, 1.0, 0.0];
    let normal = "mean=4,mean_rows=1,squares=4,scatter_rows=2";
    for (kind, data, terms, field, expected) in [
        ("gaussian-mixture", data, normal, 1, [1.851749788, 6.148250212, 1.341640786]),
        ("gaussian-mixture", data, normal, 2, [3.838733266, 24.915220089, 8.818163074]),
        (
            "poisson-mixture",
            data,
            "rate_counts=2,rate_rows=1",
            1,
            [2.482289757, 5.040073882, 0.78173596],
        ),
        (
            "bernoulli-mixture",
            Data::from_rows(&bits, 1).unwrap(),
            "counts=1",
            1,
            [0.271338373, 0.846838882, 0.174963553],
        ),
    ] {
        let em = Em::default().variational(true).prior(prior(terms));
        let fit = Spec::new(kind.parse().unwrap(), 1).fit(data, &em).unwrap();
        let found = Intervals::credible(&fit.model.to_parameters(), 0.9).unwrap();
        for (found, expected) in [found.lower, found.upper, found.deviations].iter().zip(expected) {
            close(found.fields[field].values[0], expected, 1e-8, kind);
        }
    }
}

#[test]
fn the_automatic_prior_helps_few_rows_whatever_their_units() {
    let mut random = seeded(3);
    let mut cell =
        |at: usize| (at / 12 % 2 * 2) as f64 + (0..4).map(|_| random.random::<f64>()).sum::<f64>();
    let values: Vec<f64> = (0..12 * 1050).map(&mut cell).collect();
    let scaled: Vec<f64> =
        values.iter().zip([1e-6, 1.0, 1e6].iter().cycle()).map(|(x, unit)| x * unit).collect();
    let held_out = |values: &[f64], terms| {
        let [few, many] =
            [&values[..12 * 50], &values[12 * 50..]].map(|part| Data::from_rows(part, 12).unwrap());
        let spec = Spec::new("gaussian-mixture".parse().unwrap(), 2);
        spec.fit(few, &Em::default().prior(prior(terms)))
            .unwrap()
            .model
            .log_likelihood(many)
            .unwrap()
            / 1000.0
    };
    let tuned = held_out(&values, "auto");
    let plain = held_out(&values, "weak");
    assert!(tuned > plain + 1.0, "{tuned} against {plain}");
    close(held_out(&scaled, "auto"), tuned, 1e-6, "in other units");
}
