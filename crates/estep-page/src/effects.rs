//! Plots of each state's mean against the inputs, and of the states' probabilities against the
//! covariates.

use std::collections::BTreeSet;

use estep_model::estep_mixture::{Family, Logits};
use estep_model::{AnyFamily, Axis, Data};
use estep_report::{Document, Plot, Style};

use crate::scatter::MAX_DOTS;
use crate::states::States;
use crate::{MAX_COLUMNS, MAX_NAMED_STATES, Subject, extent, figure, first_of, state_style};

const MAX_PLOTS: usize = 6;
const CURVE_POINTS: usize = 64;

pub(crate) fn draw(page: &mut Document, subject: &Subject, states: &States) {
    let Some(family) = subject.model.family().filter(|f| f.states() <= MAX_NAMED_STATES) else {
        return;
    };
    if family.input_columns() + family.lags() > 0 {
        regressions(page, subject, family, states);
    }
    if let Some(logits) = subject.model.logits().filter(|_| family.states() > 1) {
        state_probabilities(page, subject, logits);
    }
}

/// The mean of each of `count` variables over some rows, NaN aside.
fn means(count: usize, rows: &[usize], value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mean = |j: usize| {
        let present = rows.iter().map(|&row| value(row, j)).filter(|x| !x.is_nan());
        let (sum, count) = present.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
        sum / count
    };
    (0..count).map(mean).collect()
}

/// `height` as variable `j` runs over a range, and the others stay `at` their values.
fn curve(
    at: &[f64],
    j: usize,
    (low, high): (f64, f64),
    height: impl Fn(&[f64]) -> f64,
) -> Vec<[f64; 2]> {
    let mut at = at.to_vec();
    let point = |step: usize| {
        at[j] = low + (high - low) * step as f64 / CURVE_POINTS as f64;
        [at[j], height(&at)]
    };
    (0..=CURVE_POINTS).map(point).collect()
}

/// Regressor `j` of a row whose sequence began at row `first`: an input, or a cell of an earlier row.
fn regressor(data: Data<'_>, inputs: usize, (row, first): (usize, usize), j: usize) -> f64 {
    let Some(cell) = j.checked_sub(inputs) else { return data.input(row)[j] };
    let earlier = row.checked_sub(1 + cell / data.columns()).filter(|&earlier| earlier >= first);
    earlier.map_or(f64::NAN, |earlier| data.row(earlier)[cell % data.columns()])
}

fn regressions(page: &mut Document, subject: &Subject, family: &AnyFamily, states: &States) {
    let Subject { schema, data, parameters, .. } = *subject;
    let (inputs, mut names) = (family.input_columns(), schema.input_headings());
    names.truncate(inputs);
    for lag in 1..=family.lags() {
        names.extend(schema.headings().iter().map(|name| format!("{name}[t-{lag}]")));
    }
    let firsts: Vec<usize> =
        data.sequences().flat_map(|rows| vec![rows.start; rows.len()]).collect();
    let value = |row: usize, j: usize| regressor(data, inputs, (row, firsts[row]), j);
    let (rows, stride) = (&states.rows, states.path.len().div_ceil(MAX_DOTS));
    let centres: Vec<_> = rows.iter().map(|rows| means(names.len(), rows, value)).collect();

    let plot = |(column, j): (usize, usize)| {
        // A column of symbols has a mean for each symbol, which shifts the later columns.
        let entry: usize = (0..column).map(|earlier| family.symbols(earlier).unwrap_or(1)).sum();
        let mut plot = Plot::new(&names[j], schema.heading(column));
        for (state, rows) in rows.iter().enumerate() {
            let dots =
                rows.iter().step_by(stride).map(|&row| [value(row, j), data.row(row)[column]]);
            plot = plot.scatter(dots, state_style(state, subject).thin());
        }
        for (state, rows) in rows.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let range = extent(rows.iter().map(|&row| value(row, j)));
            let mean = |at: &[f64]| family.law(state, at).moments().means[entry];
            plot = plot.line(curve(&centres[state], j, range, mean), Style::series(state).bold());
        }
        plot
    };
    let is_regressor = |axis: &Axis| matches!(axis, Axis::Input | Axis::Lag);
    let coefficients = parameters.fields.iter().filter(|field| field.axes.iter().any(is_regressor));
    let columns: BTreeSet<usize> =
        coefficients.flat_map(|field| field.columns.iter().copied()).collect();
    // An offset alone has no coefficients.
    if columns.is_empty() {
        return;
    }
    let pairs = columns.iter().flat_map(|&column| (0..names.len()).map(move |j| (column, j)));
    let others =
        if names.len() > 1 { ", with the others at their means in that state" } else { "" };
    let first = first_of(MAX_PLOTS, columns.len() * names.len(), "pairs");
    page.heading("Regressions").figure(
        &figure(pairs.take(MAX_PLOTS).map(plot).collect()),
        &format!("The rows, and the mean of each state against a regressor{others}.{first}"),
    );
}

fn state_probabilities(page: &mut Document, subject: &Subject, logits: &Logits) {
    let Subject { schema, data, .. } = *subject;
    let (names, count) = (schema.input_headings(), logits.covariates());
    let centre = means(names.len(), &Vec::from_iter(0..data.rows()), |row, j| data.input(row)[j]);
    let (sources, states) = logits.intercepts().shape();
    let plot = |(j, source): (usize, usize)| {
        let range = extent((0..data.rows()).map(|row| data.input(row)[j]));
        let label = if sources == 1 { "weight".to_owned() } else { format!("from state {source}") };
        (0..states).fold(Plot::new(&names[j], label).y_range(0.0, 1.0), |plot, state| {
            let probability = |at: &[f64]| logits.probabilities(at)[(source, state)];
            plot.line(curve(&centre, j, range, probability), state_style(state, subject))
        })
    };
    let shown = (MAX_PLOTS / sources).clamp(1, MAX_COLUMNS);
    let covariates = (names.len() - count..names.len()).take(shown);
    let pairs = covariates.flat_map(|j| (0..sources).map(move |source| (j, source)));
    let what = if sources == 1 { "weight of" } else { "probability of moving to" };
    let others = if count > 1 { ", with the others at their means" } else { "" };
    page.heading("Covariates").figure(
        &figure(pairs.map(plot).collect()),
        &format!(
            "The {what} each state against a covariate{others}.{}",
            first_of(shown, count, "covariates")
        ),
    );
}
