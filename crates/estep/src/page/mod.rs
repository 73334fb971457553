//! The page of `--report`.

mod clusters;
mod images;
mod series;

use anyhow::Result;
use estep_io::{Kind, ModelFile, Table};
use estep_report::{Document, Figure, Matrix, Plot, Style};

use crate::{
    args::Shape,
    commands::Fitted,
    engine::Beliefs,
    summary::{self, Comparison, Facts, Grid},
};

/// Figures show at most this many of the columns, and the legend this many of the states.
const MAX_COLUMNS: usize = 4;
const MAX_NAMED_STATES: usize = 18;
/// The most rows or columns of a matrix that is drawn.
const MAX_SIDE: usize = 64;

pub(crate) fn fit(
    fitted: &Fitted,
    facts: &Facts,
    table: &Table,
    shape: Option<Shape>,
) -> Result<Document> {
    let mut page = Document::new(summary::title(&fitted.file));
    describe(&mut page, fitted, facts, table, shape)?;
    Ok(page)
}

pub(crate) fn select(
    comparison: &Comparison,
    facts: &Facts,
    table: &Table,
    shape: Option<Shape>,
) -> Result<Document> {
    let best = comparison.best;
    let mut page = Document::new(format!("Choosing K for a {}", best.file.kind()));
    type Criterion = fn(&Fitted) -> f64;
    let point = |fitted: &Fitted, value: Criterion| [fitted.file.states() as f64, value(fitted)];
    let mut curves: Vec<(_, Criterion)> =
        vec![("BIC", |f| f.fit.score().bic()), ("AIC", |f| f.fit.score().aic())];
    let corrected: Criterion = |f| f.fit.corrected_bic();
    if comparison.is_corrected() {
        curves.push(("corrected BIC", corrected));
    }
    let mut plot = Plot::new("K", "criterion (lower is better)").wide();
    for (index, (name, value)) in curves.into_iter().enumerate() {
        let points = || comparison.fits.iter().map(|fitted| point(fitted, value));
        plot = plot
            .line(points(), Style::series(index).named(name))
            .scatter(points(), Style::series(index));
    }
    plot = plot.scatter([point(best, corrected)], Style::ink().bold().named("best"));
    page.figure(&Figure::new().with(plot), "The information criteria for each K.");

    let cells = comparison.cells();
    let rows = cells[1..].iter().zip(comparison.fits);
    page.table(&rows.fold(estep_report::Table::new(&cells[0]), |table, (row, fitted)| {
        if comparison.is_best(fitted) { table.marked_row(row) } else { table.row(row) }
    }));
    for note in comparison.notes() {
        page.paragraph(note);
    }
    page.heading(&format!("The best: {}", summary::title(&best.file)));
    describe(&mut page, best, facts, table, shape)?;
    Ok(page)
}

fn describe(
    page: &mut Document,
    fitted: &Fitted,
    facts: &Facts,
    table: &Table,
    shape: Option<Shape>,
) -> Result<()> {
    let file = &fitted.file;
    page.table(&html_table(facts));
    if let Some(shape) = shape {
        page.heading("States as images");
        images::draw(page, file, shape);
    }
    page.heading("Hidden states");
    match fitted.fit.model.smoothed(table.data()?).map_err(|error| table.explain(error))? {
        Beliefs::Gaussian(states) => series::latent(page, file, table, &states)?,
        Beliefs::Discrete { states, .. } => {
            if matches!(file.kind(), Kind::Hmm(_)) {
                series::decoded(page, file, table, &states, shape.is_none());
            }
            clusters::draw(page, file, table, &states, shape.is_none());
        }
    }
    page.heading("Parameters");
    summary::grids(file)
        .iter()
        .filter(|grid| shape.is_none() || grid.columns != file.schema().headings())
        .for_each(|grid| parameter(page, grid));

    if let Some(note) = summary::omission(file) {
        page.paragraph(&note);
    }

    let trace =
        fitted.fit.trace.iter().enumerate().map(|(update, &objective)| [update as f64, objective]);
    let mut plot = Plot::new("update", "objective (nats)").wide().line(trace.clone(), Style::ink());
    if trace.len() <= 50 {
        plot = plot.scatter(trace, Style::ink());
    }
    page.heading("Convergence").figure(
        &Figure::new().with(plot),
        "The log-likelihood, with any log prior, along the run that gave this fit.",
    );
    Ok(())
}

fn html_table(cells: &[Vec<String>]) -> estep_report::Table {
    cells[1..].iter().fold(estep_report::Table::new(&cells[0]), estep_report::Table::row)
}

/// Values on a common scale are drawn, and the others listed.
fn parameter(page: &mut Document, grid: &Grid) {
    let (rows, columns) = grid.values.shape();
    let caption = match grid.title.as_str() {
        "transitions" => {
            "The probability of moving from the state of each row to that of each column."
        }
        "transition" => {
            "A: how much of each latent dimension (column) carries into each (row) at the next step."
        }
        "correlations" => "",
        _ if grid.is_unitless && rows > 1 => "The probabilities in each state.",
        _ => "",
    };
    if caption.is_empty() || rows.max(columns) > MAX_SIDE {
        page.table(&html_table(&grid.cells()));
    } else {
        let matrix = Matrix::new(&grid.rows, &grid.columns, |i, j| {
            (grid.values[(i, j)] * 1e3).round() / 1e3
        })
        .title(&grid.title);
        page.figure(&Figure::new().with(matrix), caption);
    }
}

/// The least and the greatest, NaN aside.
fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}

/// A sentence for a caption, if only some are shown.
fn first_of(shown: usize, count: usize, things: &str) -> String {
    if count > shown {
        format!(" The first {shown} of {count} {things} are shown.")
    } else {
        String::new()
    }
}

fn state_style(state: usize, file: &ModelFile) -> Style {
    let style = Style::series(state);
    if file.states() <= MAX_NAMED_STATES { style.named(format!("state {state}")) } else { style }
}

/// The rows that each state has.
fn rows_by_state(states: &[usize], count: usize) -> Vec<Vec<usize>> {
    let mut rows = vec![Vec::new(); count];
    states.iter().enumerate().for_each(|(row, &state)| rows[state].push(row));
    rows
}
