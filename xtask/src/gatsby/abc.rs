//! Question 2(b): an HMM for the ABC string, by counting and by Baum-Welch.

use anyhow::Result;
use estep_em::faer::Mat;
use estep_hmm::{Categorical, Chain, Data, Em, Hmm, Model, Search};
use estep_report::{Figure, Matrix, Plot, Style};
use rayon::prelude::*;

use crate::inputs::{File, Inputs};
use crate::numeric::{best_matching, distance, largest, likeliest};
use crate::results::Results;

const LETTERS: [&str; 3] = ["A", "B", "C"];
/// What each state emits: an A of a run, a B, the A just after a B, and a C.
const EMITS: [usize; 4] = [0, 1, 0, 2];
/// The transitions of the pattern A+ B+ A C.
const PATTERN: [(usize, usize); 6] = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 3), (3, 0)];

pub(crate) fn run(inputs: &Inputs, results: &mut Results) -> Result<()> {
    let data = inputs[&File::Abc].data();
    let counted = count(data, results)?;

    let fits = (1..=6).into_par_iter().map(|k| baum_welch(k, data)).collect::<Result<Vec<_>>>()?;
    let mut bics = Vec::new();
    for model in &fits {
        let (k, score) = (model.states(), model.score(data)?);
        // Spare states can be used in many nearly equal ways.
        let slack = if k <= 4 { 0.001 } else { 0.2 };
        results
            .at(format!("abc.states_{k}"))
            .note("states", k)
            .count("parameters", score.parameters)
            .pin_within("log_likelihood", score.log_likelihood, slack)
            .pin_within("bic", score.bic(), 2.0 * slack);
        bics.push([k as f64, score.bic()]);
    }
    let learned = &fits[3];
    results
        .at("abc")
        .pin("log_likelihood", learned.log_likelihood(data)?)
        .note("difference", difference(&counted, learned));

    let states = |word: &'static str| (1..=4).map(move |state| format!("{word} {state}"));
    let (transitions, emissions) =
        (counted.chain().transitions(), counted.family().probabilities(0));
    let matrices = Figure::new()
        .with(
            Matrix::new(states("from"), states("to"), |i, j| transitions[(i, j)])
                .title("Transitions"),
        )
        .with(Matrix::new(states("state"), LETTERS, |i, j| emissions[(i, j)]).title("Emissions"));
    let bic = Plot::new("hidden states", "BIC (lower is better)")
        .height(150)
        .line(bics.clone(), Style::series(0))
        .scatter(bics, Style::series(0).bold());
    results.figure("abc-model", matrices);
    results.figure("abc-states", Figure::new().with(bic));
    Ok(())
}

fn baum_welch(k: usize, data: Data<'_>) -> Result<Hmm<Categorical>> {
    // BEGIN fit
    // With three states the best optimum is so narrow that two searches in five miss it.
    let seeds = if k == 3 { 8 } else { 1 };
    let search = |seed| Em::default().search(Search::Thorough).seed(seed);
    let found =
        likeliest((0..seeds).map(|seed| Hmm::fit(Categorical::start(k), data, &search(seed))))?;
    let best = Em::default().prior(false).refine(found, data)?;
    // END
    Ok(best.model)
}

/// Reads the states off the string, and counts their transitions.
fn count(data: Data<'_>, results: &mut Results) -> Result<Hmm<Categorical>> {
    let symbols: Vec<_> = data.values().iter().map(|&code| code as usize).collect();
    let state = |t: usize| match symbols[t] {
        0 if t > 0 && symbols[t - 1] == 1 => 2,
        symbol => [0, 1, 3][symbol],
    };
    let path: Vec<usize> = (0..symbols.len()).map(state).collect();
    let counts = |from, to| path.windows(2).filter(|pair| pair == &[from, to]).count();
    let leaving = |from| (0..4).map(|to| counts(from, to)).sum::<usize>();
    let ratio = |from, to| match leaving(from) {
        0 => 0.25,
        total => counts(from, to) as f64 / total as f64,
    };
    let initial = [0, 1, 2, 3].map(|state| f64::from(state == path[0]));
    let emissions = Mat::from_fn(4, 3, |state, symbol| f64::from(EMITS[state] == symbol));
    let model = Hmm::new(
        Chain::new(&initial, Mat::from_fn(4, 4, ratio))?,
        Categorical::new(vec![emissions])?,
    )?;

    for (from, to) in PATTERN {
        results
            .at("abc.count")
            .count(&format!("from_{}_to_{}", from + 1, to + 1), counts(from, to));
    }
    let text: String = symbols.iter().take(400).map(|&symbol| LETTERS[symbol]).collect();
    let in_pattern: usize = PATTERN.iter().map(|&(from, to)| counts(from, to)).sum();
    results
        .at("abc")
        .note("words", text.split_inclusive('C').collect::<Vec<_>>())
        .count("exceptions", path.len() - 1 - in_pattern)
        .count("first_state", path[0] + 1)
        .pin("counted.by_hand", path.windows(2).map(|pair| ratio(pair[0], pair[1]).ln()).sum())
        .pin("counted.library", model.log_likelihood(data)?)
        .note("counted.viterbi_agrees", model.viterbi(data)? == path);
    Ok(model)
}

/// The largest difference between two models' probabilities, once their states are matched.
fn difference(ours: &Hmm<Categorical>, theirs: &Hmm<Categorical>) -> f64 {
    let emissions = |i: usize, j: usize| {
        let (a, b) = (ours.family().probabilities(0), theirs.family().probabilities(0));
        distance(a.row(i).iter(), b.row(j).iter())
    };
    let (a, b) = (ours.chain().transitions(), theirs.chain().transitions());
    // Two states emit A, and the chance of staying tells them apart.
    let partner = best_matching(4, |i, j| emissions(i, j) + (a[(i, i)] - b[(j, j)]).abs());
    let row = |i: usize| largest((0..4).map(|j| (a[(i, j)] - b[(partner[i], partner[j])]).abs()));
    largest((0..4).flat_map(|i| [row(i), emissions(i, partner[i])]))
}
