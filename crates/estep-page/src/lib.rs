#![doc = include_str!("../README.md")]

mod checks;
mod effects;
mod forecast;
mod images;
mod latent;
mod profile;
mod scatter;
mod selection;
mod series;
mod spells;
mod states;
mod structural;
mod timeline;

pub use estep_model;
use estep_model::{
    AnyModel, Axis, Data, Described, Domain, Error, Grid, Parameters, Result, Schema, Selection,
    Summary,
};
use estep_report::{Document, Figure, Matrix, Plot, Style, Table};
use states::States;
pub use timeline::Times;

/// Figures show at most this many of the columns, and the legend this many of the states.
const MAX_COLUMNS: usize = 4;
const MAX_NAMED_STATES: usize = 18;
/// With more states than the legend can name, fitted densities are drawn only if rows × states is
/// at most this.
const MAX_NUMBERS: usize = 1 << 25;
/// A smaller matrix of states reads well enough as a table.
const LEAST_SHADED: usize = 4;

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

impl Subject<'_> {
    /// The columns that hold quantities rather than categories.
    fn quantities(&self) -> Vec<usize> {
        (0..self.data.columns()).filter(|&j| !self.model.column_type(j).is_nominal()).collect()
    }

    /// Whether the order of the rows matters.
    fn is_series(&self) -> bool {
        !matches!(self.model, AnyModel::Mixture(_)) || self.model.lags() > 0
    }

    /// The rows in the longest season, or 0.
    fn season(&self) -> usize {
        let AnyModel::Structural(model) = &self.model else { return 0 };
        model.shape().seasons.iter().map(|season| season.period.ceil() as usize).max().unwrap_or(0)
    }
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
        data.require_dense("the page")?;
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
        page.facts(summary.facts().iter().map(|fact| [&*fact[0], &fact[1]]));
        if let Some(warning) = summary.warning() {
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
        self.figures(&mut page, &subject)?;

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

    /// The hidden states, the checks and the forecast. Pixels are not shown one by one.
    fn figures(&self, page: &mut Document, subject: &Subject) -> Result<()> {
        let (data, shows_values) = (subject.data, self.image.is_none());
        let mut columns = Vec::from_iter((0..data.columns()).filter(|_| shows_values));
        let mut marginals = Vec::new();
        match &subject.model {
            AnyModel::Structural(model) => {
                structural::draw(page.heading("Components"), subject, model)?
            }
            AnyModel::Lgssm(model) => latent::draw(page.heading("Hidden states"), subject, model)?,
            _ => {}
        }
        if let Some(states) = States::new(&subject.model, data)? {
            let quantities = if shows_values { subject.quantities() } else { Vec::new() };
            let best = states.separating(data, &quantities);
            page.section("Hidden states", |page| {
                if let AnyModel::Hmm(model) = &subject.model {
                    columns = states.separating(data, &columns);
                    series::draw(page, subject, &states, &columns);
                    if let Some(laws) = model.durations() {
                        spells::draw(page, data, &states.path, laws);
                    }
                }
                scatter::draw(page, subject, &states, &best, quantities.len());
                let is_affordable =
                    states.rows.len() <= MAX_NAMED_STATES.max(MAX_NUMBERS / data.rows());
                if shows_values && is_affordable {
                    marginals = subject.model.marginals(data)?;
                    profile::draw(page, subject, &marginals);
                }
                Ok::<(), Error>(())
            })?;
            effects::draw(page, subject, &states);
        }
        if shows_values {
            let table = self.summary.classes().and_then(|classes| classes.table.as_ref());
            checks::draw(page, subject, &marginals, table);
            if subject.is_series() {
                forecast::draw(page, subject, &columns);
            }
        }
        Ok(())
    }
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

/// A table, and a shaded matrix too if it runs from states to states on one scale.
fn parameter(page: &mut Document, grid: &Grid) {
    let is_square = grid.axes == [Some(Axis::State); 2] && grid.omitted == [0, 0];
    let is_on_one_scale = matches!(grid.domain, Domain::Simplex | Domain::Real);
    if is_square && is_on_one_scale && grid.rows.len() >= LEAST_SHADED {
        let value = |i, j| (grid.values[(i, j)] * 1e3).round() / 1e3;
        let matrix = Matrix::new(&grid.rows, &grid.columns, value).title(&grid.title);
        page.figure(&Figure::new().with(matrix), grid.about);
    }
    let cells = grid.cells();
    page.table(
        &cells[1..].iter().fold(Table::new(&cells[0]), Table::row).folding().note(grid.about),
    );
}

/// Plots side by side. One alone takes the whole width.
fn figure(plots: Vec<Plot>) -> Figure {
    let is_alone = plots.len() == 1;
    Figure::new().with_all(plots.into_iter().map(|plot| if is_alone { plot.wide() } else { plot }))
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
