//! The rows that may follow the last sequence.

use estep_model::{ColumnType, Error, Result};
use estep_report::{Document, Figure, Plot, Style};

use crate::timeline::{dots, place};
use crate::{MAX_COLUMNS, MAX_NAMED_STATES, Subject, Times, state_style};

/// The steps ahead: a tenth of the sequence within these bounds, or two seasons.
const STEPS: [usize; 2] = [10, 30];
const PROBABILITIES: [f64; 5] = [0.025, 0.25, 0.5, 0.75, 0.975];

/// `columns` are those to show, the best first.
pub(crate) fn draw(page: &mut Document, subject: &Subject, columns: &[usize]) {
    page.heading("Forecast");
    if let Err(error) = figure(page, subject, columns) {
        page.paragraph(&format!("There is none, as {error}."));
    }
}

fn figure(page: &mut Document, subject: &Subject, columns: &[usize]) -> Result<()> {
    let (model, last) = (&subject.model, subject.data.sequences().last().unwrap_or_default());
    let data = subject.data.slice(last.clone())?;
    let steps = (last.len() / 10).clamp(STEPS[0], STEPS[1]).max(2 * subject.season());
    let steps = steps.min(Times::LATER);
    let inputs = data.input(last.len() - 1).repeat(steps);
    let recent = last.end - last.len().min(4 * steps)..last.end;
    let strip = |title: &str| subject.strip_of(title, recent.start..last.end + steps);
    let ahead = |step: usize| place(last.end + step);

    // The quantiles of an angle depend on where the circle is cut.
    let has_quantiles = |&&column: &&usize| {
        let kind = model.column_type(column);
        !kind.is_nominal() && kind != ColumnType::Angle
    };
    let shown: Vec<_> = columns.iter().filter(has_quantiles).take(MAX_COLUMNS).collect();
    let mut plots: Vec<Plot> = Vec::new();
    let what = if !shown.is_empty() {
        let quantiles = model.forecast_quantiles(data, steps, &inputs, &PROBABILITIES)?;
        let is_empty = |step: &usize| shown.iter().any(|&&j| quantiles[0][(*step, j)].is_nan());
        if let Some(step) = (0..steps).find(is_empty) {
            return Err(Error::Data(format!("the rows do not determine step {}", step + 1)));
        }
        plots.extend(shown.into_iter().map(|&column| {
            let (value, colour) = (|row| subject.data.row(row)[column], Style::series(6));
            let at = |index: usize, step: usize| quantiles[index][(step, column)];
            let band = |low, high| {
                (0..steps).map(move |step| [ahead(step), at(low, step), at(high, step)])
            };
            let past = recent.clone().map(|row| [place(row), value(row)]);
            let plot =
                strip(&subject.schema.heading(column)).height(150).line(past, Style::pale().thin());
            dots(plot, recent.clone(), Style::grey().thin().named("data"), &value)
                .band(band(0, 4), colour.clone())
                .band(band(1, 3), colour.clone())
                .line((0..steps).map(|step| [ahead(step), at(2, step)]), colour.named("forecast"))
        }));
        "their median, in bands that hold 50% and 95%"
    } else if model.states() <= MAX_NAMED_STATES
        && let Some(states) = model.forecast(data, steps, &inputs)?.states
    {
        let plot = subject.strip_of("probability of each state", last.end..last.end + steps);
        plots.push((0..model.states()).fold(plot.y_range(0.0, 1.0), |plot, state| {
            let points = (0..steps).map(|step| [ahead(step), states[(step, state)]]);
            plot.line(points, state_style(state, subject))
        }));
        "the probabilities of their states"
    } else {
        page.paragraph("The states are too many to draw.");
        return Ok(());
    };
    let which = if last.start > 0 { " of the last sequence" } else { "" };
    let held = if inputs.is_empty() { "" } else { " The inputs keep their last values." };
    let caption = format!("The next {steps} rows{which}: {what}.{held}");
    page.figure(&Figure::new().with_all(plots), &caption);
    Ok(())
}
