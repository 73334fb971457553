//! Question 2(a): which kind of model suits the geyser.

mod candidates;
mod classes;
mod plots;

use anyhow::Result;
use estep_em::faer::Mat;
use estep_hmm::{Covariance, Data, Gaussian, Hmm, Model};
use estep_mixture::Mixture;
use estep_report::{Figure, Matrix, Plot, Style};
use rayon::prelude::*;

use self::candidates::{Candidate, Outcome};
use self::classes::{FEWEST_ROWS, observed_states};
use crate::eruptions::plot_states;
use crate::inputs::{File, Inputs};
use crate::numeric::{argmax, best_matching, column, deviation};
use crate::results::Results;

pub(crate) fn run(inputs: &Inputs, results: &mut Results) -> Result<()> {
    let data = inputs[&File::Geyser].data();
    plots::explore(data, results);

    // 200 of the course's 295.
    let training_rows = data.rows() * 40 / 59;
    let outcomes =
        Candidate::ALL.par_iter().map(|candidate| candidate.evaluate(data, training_rows));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    results.at("geyser").note("training_rows", training_rows);
    for (candidate, outcome) in Candidate::ALL.iter().zip(&outcomes) {
        let slack = candidate.slack();
        results
            .at(format!("geyser.{}", candidate.key()))
            .note("name", candidate.name())
            .note("class", candidate.class())
            .note("size", candidate.size().unwrap_or(1))
            .note("spiked", outcome.spike_credit > 0.0)
            .count("parameters", outcome.score.parameters)
            .pin_within("log_likelihood", outcome.score.log_likelihood, slack)
            .pin_within("bic", outcome.bic(), 2.0 * slack);
        let recorder = results.at(format!("geyser.{}", candidate.key()));
        match candidate {
            // On the first rows five states have rival optima, and rounding decides which is found.
            Candidate::Hmm(5) => recorder.note("held_out", outcome.held_out),
            _ => recorder.pin_within("held_out", outcome.held_out, 5.0 * slack),
        };
    }
    results.figure("geyser-models", draw_scores(&outcomes));

    let hmms: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| Some((outcome.hmm.as_ref()?, outcome.bic())))
        .collect();
    let three = hmms.iter().find(|(hmm, _)| hmm.states() == 3).map_or(hmms[0].0, |found| found.0);
    let best = hmms[argmax(hmms.iter().map(|(_, bic)| -bic))].0;
    let mut figure = draw_hmm(Figure::new(), three, data)?;
    if best.states() != 3 {
        figure = draw_hmm(figure.row(""), best, data)?;
    }
    results.figure("geyser-states", figure);
    describe(three, results);
    compare_with_pairs(three, data, training_rows, results)?;
    spike(data, results)
}

fn draw_scores(outcomes: &[Outcome]) -> Figure {
    let panel = |label: &str, score: fn(&Outcome) -> f64| {
        let axes =
            Plot::new(label, "").height(285).y_names(Candidate::ALL.iter().rev().map(|c| c.name()));
        let rows = Candidate::ALL.iter().zip(outcomes).rev().zip(0..);
        rows.fold(axes, |plot, ((candidate, outcome), row)| {
            plot.scatter(
                [[score(outcome), f64::from(row)]],
                Style::series(candidate.colour()).bold(),
            )
        })
    };
    Figure::new()
        .with(panel("BIC (lower is better)", Outcome::bic))
        .with(panel("held-out nats (higher is better)", |outcome| outcome.held_out))
}

fn draw_hmm(figure: Figure, hmm: &Hmm<Gaussian>, data: Data<'_>) -> Result<Figure> {
    let (states, transitions) = (hmm.states(), hmm.chain().transitions());
    let named = |word: &'static str| (1..=states).map(move |state| format!("{word} {state}"));
    let rounded = |from, to| (100.0 * transitions[(from, to)]).round() / 100.0;
    Ok(figure
        .with(
            plot_states(data, &hmm.viterbi(data)?, hmm.family())
                .title(format!("HMM with {states} states")),
        )
        .with(Matrix::new(named("from"), named("to"), rounded).title("Transition probabilities")))
}

fn describe(hmm: &Hmm<Gaussian>, results: &mut Results) {
    let (means, transitions) = (hmm.family().means(), hmm.chain().transitions());
    for state in 0..hmm.states() {
        let scope = results.at(format!("geyser.hmm_3.state_{}", state + 1));
        let scope = scope.pin_within("duration", means[(state, 0)], 0.01).pin_within(
            "wait",
            means[(state, 1)],
            0.01,
        );
        (0..hmm.states()).fold(scope, |scope, to| {
            scope.pin_within(&format!("to_{}", to + 1), transitions[(state, to)], 0.01)
        });
    }
}

/// On how many rows the HMM's best path is the observed state of the chain on pairs.
fn compare_with_pairs(
    hmm: &Hmm<Gaussian>,
    data: Data<'_>,
    training_rows: usize,
    results: &mut Results,
) -> Result<()> {
    let (path, (states, labels)) = (hmm.viterbi(data)?, observed_states(data, 2, training_rows));
    let shared = |i, j| path.iter().zip(&labels).filter(|&row| row == (&i, &Some(j))).count();
    let partners = best_matching(states.max(hmm.states()), |i, j| -(shared(i, j) as f64));
    results
        .at("geyser.pairs")
        .note("fewest_rows", FEWEST_ROWS)
        .count("states", states)
        .count("known", labels.iter().flatten().count())
        .count("agreeing", partners.iter().enumerate().map(|(i, &j)| shared(i, j)).sum());
    Ok(())
}

/// Shows that the likelihood has no maximum: one Gaussian for all the data, and one that narrows
/// onto the commonest duration.
fn spike(data: Data<'_>, results: &mut Results) -> Result<()> {
    let durations = column(data, 0);
    let ties = |value: f64| durations.iter().filter(|&&duration| duration == value).count();
    let commonest = durations[argmax(durations.iter().map(|&value| ties(value) as f64))];
    let share = ties(commonest) as f64 / data.rows() as f64;
    let wide = candidates::normal(data)?;
    let score = |width: f64| -> Result<f64> {
        let (means, covariance) = (wide.family().means(), wide.family().covariance(0));
        let means =
            Mat::from_fn(2, 2, |k, j| if (k, j) == (1, 0) { commonest } else { means[(0, j)] });
        let variances = [width * width, covariance[(1, 1)]];
        let narrow = Mat::from_fn(2, 2, |i, j| if i == j { variances[i] } else { 0.0 });
        let gaussians = Gaussian::new(means, vec![covariance, narrow], Covariance::Full)?;
        Ok(Mixture::new(&[1.0 - share, share], gaussians)?.log_likelihood(data)?)
    };
    let narrowest = 10f64.powf(deviation(&durations).log10().round() - 12.0);
    results
        .at("geyser.spike")
        .pin("duration", commonest)
        .count("ties", ties(commonest))
        .note("whole_minutes", [2.0, 3.0, 4.0].map(ties).iter().sum::<usize>())
        .note("width", narrowest)
        .pin("log_likelihood", score(narrowest)?)
        .pin("gain_per_decade", score(narrowest)? - score(10.0 * narrowest)?)
        .pin("expected_gain", ties(commonest) as f64 * 10f64.ln());
    Ok(())
}
