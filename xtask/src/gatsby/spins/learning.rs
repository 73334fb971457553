//! Parts (b) and (c): EM from the printed parameters, from random ones and from SSID.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::rand::RngExt;
use estep_lgssm::{Data, Em, Lgssm, Model, Ssid, seeded};
use estep_report::Style;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::{
    OPENING, SENSORS, STATES, curves, known_first_state, overfitting, printed, with_noises,
};
use crate::numeric::{argmax, largest, largest_fall, least, least_eigenvalue, median};
use crate::results::Results;

const RANDOM_STARTS: u64 = 10;
pub(super) const SHORT: usize = 50;
pub(super) const LONG: usize = 2000;
const LAG: usize = 10;
/// The updates after which the test file is scored. They are dense enough to draw.
pub(super) const STOPS: [usize; 23] = [
    0, 1, 2, 3, 4, 5, 7, 10, 14, 20, 27, 37, 50, 70, 100, 140, 200, 300, 450, 700, 1000, 1400, LONG,
];

pub(super) struct Run {
    /// The training log-likelihood after each update.
    pub(super) train: Vec<f64>,
    /// The test log-likelihood at each of the [`STOPS`].
    pub(super) test: Vec<f64>,
    /// The log-likelihood of the [`OPENING`] training steps alone, at the same stops.
    opening: Vec<f64>,
    /// The model at the same stops.
    models: Vec<Lgssm>,
    pub(super) style: Style,
}

impl Run {
    fn new(mut model: Lgssm, style: Style, train: Data<'_>, test: Data<'_>) -> Result<Self> {
        let mut run = Self {
            train: vec![model.log_likelihood(train)?],
            test: Vec::new(),
            opening: Vec::new(),
            models: Vec::new(),
            style,
        };
        for stop in STOPS {
            let updates = stop + 1 - run.train.len();
            // BEGIN learn
            let fit = Em::textbook(updates).refine(model, train)?;
            run.train.extend(&fit.trace[1..]);
            run.test.push(fit.model.log_likelihood(test)?);
            // END
            run.opening.push(fit.model.log_likelihood(train.slice(0..OPENING)?)?);
            run.models.push(fit.model.clone());
            model = fit.model;
        }
        Ok(run)
    }

    fn record(&self, key: &str, updates: usize, results: &mut Results) {
        results
            .at(format!("spins.{key}"))
            .pin("train", self.train[updates])
            .pin("test", self.test[stop(updates)]);
    }

    /// The smallest modulus of an eigenvalue of A: the share that the fastest-decaying direction of
    /// the state keeps in one step.
    fn least_memory(&self, updates: usize) -> f64 {
        least_eigenvalue(&self.models[stop(updates)].system().transition)
    }
}

/// The place of `updates` among the [`STOPS`].
pub(super) fn stop(updates: usize) -> usize {
    STOPS.partition_point(|&stop| stop < updates)
}

/// A has normal entries of deviation 1/4, which keeps it stable as a rule; C has standard ones.
fn random_start(seed: u64) -> Result<Lgssm> {
    let mut random = seeded(seed);
    let mut normal = |rows, scale: f64| {
        Mat::from_fn(rows, STATES, |_, _| scale * random.sample::<f64, _>(StandardNormal))
    };
    with_noises(normal(STATES, 0.25), 1.0, normal(SENSORS, 1.0))
}

fn ssid(train: Data<'_>, results: &mut Results) -> Result<Lgssm> {
    // BEGIN ssid
    let ssid = Ssid::new(STATES).lag(LAG).offset(false).standardise(false);
    let identified = ssid.identify(train)?;
    // END
    let values = identified.singular_values.iter().take(STATES + 2).zip(1..);
    values.fold(results.at("spins.hankel").note("lag", LAG), |scope, (&value, rank)| {
        scope.pin(&format!("value_{rank}"), value)
    });
    Ok(known_first_state(identified.model))
}

/// Records which part of the dynamics the runs on a plateau have missed, and the score of a model
/// that is built without it.
fn explain_plateaus(random: &[Run], train: Data<'_>, results: &mut Results) -> Result<()> {
    for (run, number) in random.iter().zip(1..) {
        results.at(format!("spins.random_{number}.em_{SHORT}")).pin_within(
            "least_memory",
            run.least_memory(SHORT),
            1e-4,
        );
    }
    let ssid = Ssid::new(STATES - 1).lag(LAG).offset(false).standardise(false);
    let smaller =
        Em::textbook(SHORT).refine(known_first_state(ssid.identify(train)?.model), train)?;
    results
        .at("spins.plateau")
        .pin("printed_memory", least_eigenvalue(&printed()?.system().transition))
        .pin("three_states", smaller.log_likelihood);
    Ok(())
}

pub(super) fn compare_starts(train: Data<'_>, test: Data<'_>, results: &mut Results) -> Result<()> {
    let mut starts = Vec::new();
    for seed in 1..=RANDOM_STARTS {
        starts.push((random_start(seed)?, Style::grey().thin().named("EM from random starts")));
    }
    starts.push((ssid(train, results)?, Style::series(1).named("EM from SSID")));
    starts.push((printed()?, Style::series(0).named("EM from the printed parameters")));
    let runs = starts.into_par_iter().map(|(model, style)| Run::new(model, style, train, test));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let [random @ .., from_ssid, from_printed] = &runs[..] else {
        unreachable!("there are 12 runs")
    };

    for updates in [1, 2, 10, SHORT, 100, 1000, LONG] {
        from_printed.record(&format!("em_{updates}"), updates, results);
    }
    from_ssid.record("ssid", 0, results);
    for updates in [SHORT, LONG] {
        from_ssid.record(&format!("ssid_em_{updates}"), updates, results);
        for (run, number) in random.iter().zip(1..) {
            run.record(&format!("random_{number}.em_{updates}"), updates, results);
        }
    }
    let peak = argmax(from_printed.test.iter().copied());
    let at = |updates: usize| random.iter().map(|run| run.train[updates]).collect::<Vec<_>>();
    let finals = || runs.iter().map(|run| run.train[LONG]);
    let overfitted =
        runs.iter().filter(|run| run.test[stop(LONG)] < largest(run.test.iter().copied()) - 0.5);
    results
        .at("spins.learning")
        .note("long", LONG)
        .note("runs", runs.len())
        .note("fall", largest(runs.iter().map(|run| largest_fall(&run.train))))
        .count("peak_updates", STOPS[peak])
        .pin("peak_test", from_printed.test[peak])
        .count("past_their_peak", overfitted.count())
        .pin("random_start", median(&at(0)))
        .pin("random_after_1", median(&at(1)))
        .note("opening", OPENING)
        .pin("opening_gain", from_printed.opening[stop(LONG)] - from_printed.opening[stop(100)])
        .pin("final_spread", largest(finals()) - least(finals()));

    explain_plateaus(random, train, results)?;
    overfitting::measure(&runs[argmax(finals())].models[stop(LONG)], train, test, results)?;
    curves::draw(&runs, train, test, results)
}
