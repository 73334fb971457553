//! The lengths of the decoded spells, against the law that was fitted to them.

use estep_model::Data;
use estep_model::estep_hmm::durations::Duration;
use estep_report::{Document, Plot, Style};

use crate::{MAX_NAMED_STATES, figure};

/// The most bars in a plot.
const BARS: usize = 40;

pub(crate) fn draw(page: &mut Document, data: Data<'_>, path: &[usize], laws: &[Duration]) {
    if laws.len() > MAX_NAMED_STATES {
        return;
    }
    let mut lengths = vec![Vec::new(); laws.len()];
    for rows in data.sequences() {
        // The last spell of a sequence is cut short.
        let ended = path[rows].chunk_by(|a, b| a == b).rev().skip(1);
        ended.for_each(|spell| lengths[spell[0]].push(spell.len()));
    }
    let plots =
        laws.iter().zip(&lengths).enumerate().filter(|(_, (_, lengths))| !lengths.is_empty());
    let plots = Vec::from_iter(plots.map(|(state, (&law, lengths))| plot(state, law, lengths)));
    if !plots.is_empty() {
        page.figure(
            &figure(plots),
            "The lengths of the spells on the most probable path, and the numbers that the fitted law \
             expects. The last spell of each sequence is left out. Where states overlap, that path \
             misses some short spells.",
        );
    }
}

fn plot(state: usize, law: Duration, lengths: &[usize]) -> Plot {
    let usual = (law.mean() + 3.0 * law.deviation()) as usize;
    let longest = lengths.iter().copied().max().unwrap_or(1);
    let longest = longest.max(usual.min(2 * longest));
    let width = longest.div_ceil(BARS);
    let mut counts = vec![0.0; longest.div_ceil(width)];
    lengths.iter().for_each(|length| counts[(length - 1) / width] += 1.0);
    let centre = |bar: usize| (bar * width) as f64 + 0.5 * (width + 1) as f64;
    let logs = law.log_probabilities(counts.len() * width);
    let expected = logs.chunks(width).map(|logs| logs.iter().map(|log| log.exp()).sum::<f64>());
    let expected = expected.enumerate().map(|(bar, p)| [centre(bar), p * lengths.len() as f64]);
    let bars = counts.iter().enumerate().map(|(bar, &count)| [centre(bar), 0.0, count]);
    Plot::new("rows in a spell", "spells")
        .title(format!("state {state}"))
        .bars(bars, 0.9 * width as f64, Style::series(state))
        .line(expected, Style::ink())
}
