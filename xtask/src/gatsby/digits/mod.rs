//! Question 1: a mixture of Bernoulli distributions for binary images.

mod boundary;
mod coding;
mod formulas;
mod restarts;
mod textbook;

use std::f64::consts::LN_2;

use anyhow::Result;
use estep_em::faer::Mat;
use estep_em::rand::RngExt;
use estep_mixture::{Bernoulli, Data, Em, Mixture, Model, Search};
use estep_report::{Figure, Pixels, Plot, Style};
use rayon::prelude::*;

use self::textbook::Parameters;
use crate::inputs::{File, Inputs};
use crate::numeric::{distance, largest, largest_fall, likeliest, mean, numbered};
use crate::results::Results;

/// The numbers of components that the sheet asks for.
const ASKED: [usize; 5] = [2, 3, 4, 7, 10];
/// The sizes between them are fitted too, to locate the shortest code.
const MOST_COMPONENTS: usize = 10;
const MOST_UPDATES: usize = 500;
/// Runs are compared only over this many updates. Later, rounding in probabilities near 0 or 1 can
/// decide when a run leaves a plateau.
const COMPARED_UPDATES: usize = 4;

type Digits = Mixture<Bernoulli>;

pub(crate) fn run(inputs: &Inputs, results: &mut Results) -> Result<()> {
    let data = inputs[&File::Digits].data();
    results.at("digits").pin("ink", mean(data.values()));
    results.figure("digits", draw_both_ways(data));
    formulas::check(data, results)?;

    let best = (1..=MOST_COMPONENTS).into_par_iter().map(|k| best_fit(k, data));
    let best = best.collect::<Result<Vec<_>>>()?;
    let asked: Vec<_> = best.iter().filter(|model| ASKED.contains(&model.states())).collect();
    for model in &best {
        let (k, score) = (model.states(), model.score(data)?);
        let slack = slack(k);
        results
            .at(format!("digits.k{k}"))
            .note("k", k)
            .note("asked", ASKED.contains(&k))
            .count("parameters", score.parameters)
            .pin_within("nats", score.log_likelihood, slack)
            .pin_within("bits", -score.log_likelihood / LN_2, slack / LN_2)
            .pin_within("bic", score.bic(), 2.0 * slack)
            .note("bic_bits", score.bic() / (2.0 * LN_2));
    }
    results.figure("components", asked.iter().copied().fold(Figure::new(), draw_components));

    run_textbook(data, results)?;
    coding::measure(&best, data, results)?;
    restarts::compare(&asked, data, results)
}

fn best_fit(k: usize, data: Data<'_>) -> Result<Digits> {
    // BEGIN fit
    // With many components, one search in ten ends just short of the best optimum.
    let seeds = if k > 7 { 2 } else { 1 };
    let search = |seed| Em::default().search(Search::Thorough).seed(seed);
    let found =
        likeliest((0..seeds).map(|seed| Mixture::fit(Bernoulli::start(k), data, &search(seed))))?;
    let best = Em::default().prior(false).refine(found, data)?;
    // END
    Ok(best.model)
}

/// How far another CPU may end from this one's best fit, in nats. With many components the last
/// bits of a sum can send the search to another of many nearly equal optima.
fn slack(k: usize) -> f64 {
    if k <= 4 { 0.01 } else { 0.5 }
}

/// One run of the handed-in code for each K, and the library's from the same start.
fn run_textbook(data: Data<'_>, results: &mut Results) -> Result<()> {
    let mut traces = Plot::new("updates", "log-likelihood (nats)").wide().log_x();
    let (mut falls, mut differences) = (Vec::new(), Vec::new());
    let mut components = Figure::new();
    for (index, k) in ASKED.into_iter().enumerate() {
        let (theta, trace) = textbook::em(k, &images(data), MOST_UPDATES, uniform(0));
        components = draw_components(components, &to_model(&theta)?);
        let (start, updates) =
            (textbook::random_start(k, data.columns(), uniform(0)), trace.len() - 1);
        let library = Em::textbook(COMPARED_UPDATES).refine(to_model(&start)?, data)?;
        falls.push(largest_fall(&trace));
        differences.push(distance(&trace, &library.trace));
        results
            .at(format!("digits.k{k}.single"))
            .pin("nats", trace[updates])
            .note("updates", updates);

        let style = Style::series(index);
        traces = traces
            .line(numbered(1, trace[1..].iter().copied()), style.clone().named(format!("K = {k}")))
            .label([updates as f64, trace[updates]], k.to_string());
    }
    results
        .at("digits.textbook")
        .note("fall", largest(falls))
        .note("compared", COMPARED_UPDATES)
        .note("difference", largest(differences));
    results.figure("digit-traces", Figure::new().with(traces));
    results.figure("listed-components", components);
    Ok(())
}

fn uniform(seed: u64) -> impl FnMut() -> f64 {
    let mut random = estep_em::seeded(seed);
    move || random.random()
}

fn images(data: Data<'_>) -> Vec<&[f64]> {
    data.values().chunks(data.columns()).collect()
}

fn to_model(Parameters { pi, p }: &Parameters) -> Result<Digits> {
    Ok(Mixture::new(pi, Bernoulli::new(Mat::from_fn(p.len(), p[0].len(), |k, d| p[k][d]))?)?)
}

/// Row `k` of P.
fn pixels(model: &Digits, k: usize) -> Vec<f64> {
    model.family().probabilities().row(k).iter().copied().collect()
}

/// The components, heaviest first.
fn by_weight(model: &Digits) -> Vec<usize> {
    let mut order: Vec<_> = (0..model.states()).collect();
    order.sort_by(|&a, &b| model.weights()[b].total_cmp(&model.weights()[a]));
    order
}

fn image(values: Vec<f64>) -> Pixels {
    let side = values.len().isqrt();
    Pixels::new(values, side)
}

/// Adds a row: each component's probabilities, over its weight.
fn draw_components(figure: Figure, model: &Digits) -> Figure {
    let component = |k| image(pixels(model, k)).title(format!("{:.2}", model.weights()[k]));
    figure
        .row(format!("K = {}", model.states()))
        .with_all(by_weight(model).into_iter().map(component))
}

fn draw_both_ways(data: Data<'_>) -> Figure {
    let (first, side) = (&images(data)[..10], data.columns().isqrt());
    let transposed = |x: &[f64]| (0..x.len()).map(|d| x[d % side * side + d / side]).collect();
    Figure::new()
        .row("Read by rows")
        .with_all(first.iter().map(|x| image(x.to_vec())))
        .row("Read by columns")
        .with_all(first.iter().map(|x| image(transposed(x))))
}
