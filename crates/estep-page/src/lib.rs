#![doc = include_str!("../README.md")]

mod clusters;
mod effects;
mod images;
mod selection;
mod series;
mod structural;
mod times;

pub use estep_model;
use estep_model::{
    AnyModel, Axis, Data, Described, Domain, Error, Grid, Parameters, Result, Schema, Selection,
    Summary,
};
use estep_report::{Document, Figure, Matrix, Plot, Style};
pub use times::Times;

/// Figures show at most this many of the columns, and the legend this many of the states.
const MAX_COLUMNS: usize = 4;
const MAX_NAMED_STATES: usize = 18;
/// The most rows or columns of a matrix that is drawn.
const MAX_SIDE: usize = 64;

/// The page about the model in a [`Summary`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Page<'a> {
    summary: &'a Summary,
    data: Data<'a>,
    selection: Option<&'a Selection>,
    image: Option<[usize; 2]>,
    times: Option<Times<'a>>,
}

/// What the figures are about.
struct Subject<'a> {
    model: AnyModel,
    parameters: &'a Parameters,
    schema: &'a Schema,
    data: Data<'a>,
    times: Option<Times<'a>>,
}

impl<'a> Page<'a> {
    /// The page for a model and some data that suit it.
    pub fn new(summary: &'a Summary, data: Data<'a>) -> Self {
        Self { summary, data, selection: None, image: None, times: None }
    }

    /// The same, after a comparison of the fits among which the model was the best.
    pub fn with_selection(self, selection: &'a Selection) -> Self {
        Self { selection: Some(selection), ..self }
    }

    /// The same for rows that are images of this size, filled row by row.
    pub fn with_images(self, rows: usize, columns: usize) -> Self {
        Self { image: Some([rows, columns]), ..self }
    }

    /// The same with labels for the rows of a series.
    pub fn with_times(self, times: Times<'a>) -> Self {
        Self { times: Some(times), ..self }
    }

    /// The text of the page, which has no scripts and loads nothing.
    pub fn html(&self) -> Result<String> {
        let Self { summary, data, times, .. } = *self;
        let (parameters, schema) = (summary.parameters(), summary.schema());
        let subject = Subject {
            model: AnyModel::from_parameters(parameters)?,
            parameters,
            schema,
            data,
            times,
        };
        let mut page = Document::new(match self.selection {
            Some(_) => format!("Choosing K for a {}", parameters.name()),
            None => summary.title(),
        });
        if let Some(selection) = self.selection {
            selection::draw(&mut page, selection);
            page.heading(&format!("The best: {}", summary.title()));
        }
        page.table(&html_table(&summary.facts()));
        for warning in summary.warnings() {
            page.paragraph(&format!("Warning: {warning}."));
        }
        if let Some([rows, columns]) = self.image {
            data.require_columns(subject.model.columns())?;
            if rows.checked_mul(columns) != Some(data.columns()) {
                let reason = format!("{rows}x{columns} does not fit {} columns", data.columns());
                return Err(Error::parameter("shape", reason));
            }
            images::draw(page.heading("States as images"), &subject, columns);
        }
        let is_structural = matches!(subject.model, AnyModel::Structural(_));
        let heading = if is_structural { "Components" } else { "Hidden states" };
        hidden_states(page.heading(heading), &subject, self.image.is_none())?;

        page.heading("Parameters");
        let is_in_images =
            |grid: &Grid| self.image.is_some() && grid.axes.contains(&Some(Axis::Column));
        for grid in summary.grids().iter().filter(|grid| !is_in_images(grid)) {
            parameter(&mut page, grid);
        }
        if let Some(note) = summary.omission() {
            page.paragraph(&note);
        }
        if let Some(fit) = summary.fit() {
            convergence(page.heading("Convergence"), &fit.trace);
        }
        Ok(page.html())
    }
}

fn hidden_states(page: &mut Document, subject: &Subject, shows_values: bool) -> Result<()> {
    let states = match &subject.model {
        AnyModel::Mixture(model) => model.predict(subject.data)?,
        AnyModel::Hmm(model) => {
            let path = model.viterbi(subject.data)?;
            series::decoded(page, subject, &path, shows_values);
            path
        }
        AnyModel::Structural(model) => return structural::draw(page, subject, model),
        AnyModel::Lgssm(model) => {
            series::latent(page, subject, model, &model.smooth(subject.data)?);
            return Ok(());
        }
    };
    clusters::draw(page, subject, &states, shows_values);
    effects::draw(page, subject, &states);
    Ok(())
}

fn convergence(page: &mut Document, trace: &[f64]) {
    let points = trace.iter().enumerate().map(|(update, &objective)| [update as f64, objective]);
    let mut plot =
        Plot::new("update", "objective (nats)").wide().line(points.clone(), Style::ink());
    if trace.len() <= 50 {
        plot = plot.scatter(points, Style::ink());
    }
    page.figure(
        &Figure::new().with(plot),
        "The log-likelihood, with any log prior, along the run that gave this fit.",
    );
}

fn html_table(cells: &[Vec<String>]) -> estep_report::Table {
    cells[1..].iter().fold(estep_report::Table::new(&cells[0]), estep_report::Table::row)
}

/// Values on a common scale are drawn, and the others listed.
fn parameter(page: &mut Document, grid: &Grid) {
    let (rows, columns) = grid.values.shape();
    let is_on_one_scale = match grid.domain {
        Domain::Probability | Domain::Simplex => grid.axes[0].is_some(),
        Domain::Real => grid.axes == [Some(Axis::State); 2],
        _ => false,
    };
    if !is_on_one_scale || rows == 1 || columns == 1 || grid.omitted != [0, 0] {
        page.table(&html_table(&grid.cells()));
    } else {
        let matrix = Matrix::new(&grid.rows, &grid.columns, |i, j| {
            (grid.values[(i, j)] * 1e3).round() / 1e3
        })
        .title(&grid.title);
        page.figure(&Figure::new().with(matrix), grid.about);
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

fn state_style(state: usize, subject: &Subject) -> Style {
    let style = Style::series(state);
    if subject.model.states() <= MAX_NAMED_STATES {
        style.named(format!("state {state}"))
    } else {
        style
    }
}

/// The rows that each state has.
fn rows_by_state(states: &[usize], count: usize) -> Vec<Vec<usize>> {
    let mut rows = vec![Vec::new(); count];
    states.iter().enumerate().for_each(|(row, &state)| rows[state].push(row));
    rows
}
