//! The properties that every [`Model`] should have, for use in tests. Each panics if it fails.

mod gradient;
mod listing;

use std::fmt::Debug;

pub use gradient::{chart, gradient};
pub use listing::{coordinates, described};

use crate::{Data, Em, Expectation, Fit, Model, Prior, Result, Start};

/// The share of the objective by which an update may fall through rounding.
const ROUNDING: f64 = 1e-9;

/// Runs the checks that need only a model and data: the objective never falls, statistics merged over
/// sequences give the same fit as the whole data, the coordinates round-trip, any chart has the right
/// gradient, and the thread count changes no bit. The data need two sequences or more, and `model` should
/// be some way from the optimum.
#[track_caller]
pub fn model<M: Model>(model: &M, data: Data<'_>) {
    for prior in [false, true] {
        let fit = Em::textbook(20).prior(prior).refine(model.clone(), data).unwrap();
        monotone(&fit);
        assert!(fit.trace[20] > fit.trace[0], "EM gained nothing");
        close(fit.log_likelihood, fit.model.log_likelihood(data).unwrap(), 1e-11, "log-likelihood");
    }
    monotone(&Em::default().iterations(40).refine(model.clone(), data).unwrap());
    split_equals_whole(model, data);
    listing::becomes(model, model, data);
    chart(model, data);

    #[cfg(feature = "rayon")]
    threads_change_nothing(|| Em::default().iterations(5).refine(model.clone(), data));
}

/// The trace is finite, and no update fell by more than rounding, even if it was then rejected.
#[track_caller]
pub fn monotone<M>(fit: &Fit<M>) {
    falls_at_most(fit, ROUNDING);
}

/// [`monotone`] for data that press a variance onto its floor, where rounding costs more. Such a
/// covariance has a condition number of 10⁸ or more, which leaves its determinant 8 digits, and the
/// last bit of a mean may be 10⁻³ of the deviation about it.
#[track_caller]
pub fn monotone_on_a_floor<M>(fit: &Fit<M>) {
    falls_at_most(fit, 1e-6);
}

/// The terms of an objective may cancel, so some nats for each observation are allowed too.
#[track_caller]
fn falls_at_most<M>(fit: &Fit<M>, per_observation: f64) {
    assert!(fit.log_likelihood.is_finite() && fit.trace.iter().all(|x| x.is_finite()));
    let allowed = (ROUNDING * fit.trace[fit.iterations()].abs())
        .max(per_observation * fit.score().observations);
    assert!(fit.largest_fall <= allowed, "an update falls by {}", fit.largest_fall);
    for (update, pair) in fit.trace.windows(2).enumerate() {
        let fall = pair[0] - pair[1];
        assert!(fall <= ROUNDING * pair[0].abs().max(1.0), "update {} falls by {fall}", update + 1);
    }
}

/// EM is monotone at any temperature, 0 included.
#[track_caller]
pub fn monotone_when_tempered<M: Model>(model: &M, data: Data<'_>) {
    for temperature in [0.0, 0.5, 2.0] {
        let em = Em::textbook(8).prior(true).temperature(temperature);
        monotone(&em.refine(model.clone(), data).unwrap());
    }
}

/// Fitting from the merged statistics of each sequence gives the fit of the whole.
#[track_caller]
fn split_equals_whole<M: Model>(model: &M, data: Data<'_>) {
    assert!(data.sequences().count() > 1, "one sequence cannot be split");
    let em = Em::textbook(3).prior(true);
    let split = em.refine_with(model.clone(), &Prior::new(data), |model, temperature| {
        Expectation::merged(
            data.sequences().map(|rows| model.expectation(data.slice(rows)?, temperature)),
        )
    });
    let whole = em.refine(model.clone(), data).unwrap();
    for (&split, &whole) in split.unwrap().trace.iter().zip(&whole.trace) {
        close(split, whole, 1e-10, "split against whole");
    }
}

/// `fit` gives the same trace, bit for bit, on one thread and on three.
#[cfg(feature = "rayon")]
#[track_caller]
pub fn threads_change_nothing<M: Send>(fit: impl Fn() -> Result<Fit<M>> + Sync) {
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(&fit).unwrap().trace
    });
    assert_eq!(one, three, "the thread count changed the trace");
}

/// Runs `test` on a pool of one thread, which a thread-local setting then reaches.
#[cfg(feature = "rayon")]
pub fn on_one_thread(test: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(test);
}

/// On `sample`, drawn from `truth`, the default fit scores at least as well as the truth, and no
/// better than its number of parameters explains: twice the gain is about χ² (Wilks).
#[track_caller]
pub fn recovers<M: Start>(truth: &M, fit: &Fit<M>, sample: Data<'_>) {
    monotone(fit);
    let gain = fit.log_likelihood - truth.log_likelihood(sample).unwrap();
    let most = 10.0 + truth.parameters() as f64;
    assert!((-0.1..most).contains(&gain), "the fit gains {gain} on the truth");
}

/// EM leaves `field` of `model` as it is, bit for bit, and still gains on the other fields.
#[track_caller]
pub fn stays_fixed<M: Model, T: PartialEq + Debug>(
    model: &M,
    data: Data<'_>,
    field: impl Fn(&M) -> T,
) {
    for em in [Em::textbook(10), Em::default().iterations(20)] {
        let fit = em.refine(model.clone(), data).unwrap();
        monotone(&fit);
        assert_eq!(field(&fit.model), field(model), "a fixed field moved");
        assert!(fit.trace[fit.iterations()] > fit.trace[0], "EM gained nothing");
    }
}

/// Changing the units and origins of the columns changes the log-likelihood that `fit` reaches
/// only by the Jacobian, to within `tolerance` nats.
#[track_caller]
pub fn unchanged_by_units<M>(
    data: Data<'_>,
    tolerance: f64,
    fit: impl Fn(Data<'_>) -> Result<Fit<M>>,
) {
    let original = fit(data).unwrap().log_likelihood;
    let lengths: Vec<usize> = data.sequences().map(|rows| rows.len()).collect();
    for changes in [[(1e-8, 0.0), (1e9, 0.0), (1.0, 5.0)], [(1.0, 1e9), (1e-6, -3.0), (1e3, 0.0)]] {
        let change = |cell: usize| changes[cell % data.columns() % changes.len()];
        let cells = || data.values().iter().enumerate();
        let values: Vec<f64> =
            cells().map(|(cell, x)| x * change(cell).0 + change(cell).1).collect();
        let jacobian: f64 =
            cells().filter(|(_, x)| !x.is_nan()).map(|(cell, _)| f64::ln(change(cell).0)).sum();
        let changed =
            Data::from_rows(&values, data.columns()).and_then(|data| data.with_lengths(&lengths));
        let found = fit(changed.unwrap()).unwrap().log_likelihood + jacobian;
        assert!((found - original).abs() < tolerance, "{changes:?} gives {found}, not {original}");
    }
}

/// `got` is within `tolerance` of `want`, relative to the larger of |want| and 1.
#[track_caller]
pub fn close(got: f64, want: f64, tolerance: f64, what: &str) {
    assert!((got - want).abs() <= tolerance * want.abs().max(1.0), "{what}: {got}, not {want}");
}
