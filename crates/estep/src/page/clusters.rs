//! The rows, coloured by their most probable state.

use estep_io::{FamilyKind, ModelFile, Table};
use estep_report::{Document, Figure, Plot, Style};

use super::{MAX_COLUMNS, MAX_SIDE, extent, first_of, rows_by_state, state_style};

/// More dots than this hide where they are dense.
const MAX_DOTS: usize = 4000;
const MAX_BINS: f64 = 60.0;

/// With `shows_values`, amounts are plotted. Otherwise, and for symbols and bits, rows are counted.
pub(super) fn draw(
    page: &mut Document,
    file: &ModelFile,
    table: &Table,
    states: &[usize],
    shows_values: bool,
) {
    let (rows, columns) = (rows_by_state(states, file.states()), file.schema().columns);
    let shown = columns.min(MAX_COLUMNS);
    let first = first_of(shown, columns, "columns");
    let amounts = matches!(file.kind().family(), Some(FamilyKind::Gaussian | FamilyKind::Poisson));
    if !amounts || !shows_values {
        let counts =
            rows.iter().enumerate().take(MAX_SIDE).map(|(state, rows)| [state, rows.len()]);
        page.table(
            &counts.fold(estep_report::Table::new(["state", "rows"]), estep_report::Table::row),
        );
        return;
    }
    if columns > 1 {
        let stride = states.len().div_ceil(MAX_DOTS);
        let dots: Vec<_> =
            rows.iter().map(|rows| rows.iter().copied().step_by(stride).collect()).collect();
        let which = if stride > 1 { format!("One row in {stride}") } else { "The rows".to_owned() };
        let pairs = (0..shown).flat_map(|y| (0..y).map(move |x| [x, y]));
        let figure = Figure::new().with_all(pairs.map(|pair| scatter(file, table, &dots, pair)));
        let ellipses = if file.field("covariances").is_some() {
            " Ellipses are at two standard deviations."
        } else {
            ""
        };
        page.figure(&figure, &format!("{which}, coloured by state.{ellipses}{first}"));
    }
    let figure =
        Figure::new().with_all((0..shown).map(|column| histogram(file, table, &rows, column)));
    page.figure(&figure, &format!("The values of each column, stacked by state.{first}"));
}

fn scatter(file: &ModelFile, table: &Table, rows: &[Vec<usize>], pair: [usize; 2]) -> Plot {
    let (names, columns) = (file.schema().headings(), file.schema().columns);
    let mut plot = Plot::new(&names[pair[0]], &names[pair[1]]);
    if columns == 2 {
        plot = plot.wide().height(380);
    }
    for (state, rows) in rows.iter().enumerate() {
        let points = rows.iter().map(|row| pair.map(|j| table.values()[row * columns + j]));
        let style = state_style(state, file);
        plot = plot.scatter(points, if table.rows() > 500 { style.thin() } else { style });
    }
    let Some((means, covariances)) = file.field("means").zip(file.field("covariances")) else {
        return plot;
    };
    for (component, (mean, covariance)) in
        means.values.chunks(columns).zip(covariances.matrices()).enumerate()
    {
        let style = Style::series(component / file.components().unwrap_or(1)).bold();
        plot = plot.ellipse(
            pair.map(|j| mean[j]),
            pair.map(|i| pair.map(|j| covariance[(i, j)])),
            style,
        );
    }
    plot
}

fn histogram(file: &ModelFile, table: &Table, rows: &[Vec<usize>], column: usize) -> Plot {
    let columns = file.schema().columns;
    let values = || {
        table.values()[column..].iter().step_by(columns).copied().filter(|value| !value.is_nan())
    };
    let mut plot = Plot::new(&file.schema().headings()[column], "rows");
    if columns == 1 {
        plot = plot.wide();
    }
    let (mut low, high) = extent(values());
    if low > high {
        return plot;
    }
    let bins = (2.0 * (table.rows() as f64).sqrt()).min(MAX_BINS).ceil();
    let mut width = (high - low) / bins;
    // Bins of whole numbers must each cover as many of them.
    if width == 0.0 || values().all(|value| value.fract() == 0.0) {
        (low, width) = (low - 0.5, ((high - low + 1.0) / bins).ceil());
    }
    let mut tops = vec![0.0; bins as usize];
    for (state, rows) in rows.iter().enumerate() {
        let bottoms = tops.clone();
        for value in rows
            .iter()
            .map(|row| table.values()[row * columns + column])
            .filter(|value| !value.is_nan())
        {
            tops[(((value - low) / width) as usize).min(bottoms.len() - 1)] += 1.0;
        }
        let bars =
            (0..tops.len()).map(|bin| [low + (bin as f64 + 0.5) * width, bottoms[bin], tops[bin]]);
        plot = plot.bars(bars.filter(|bar| bar[2] > bar[1]), width, state_style(state, file));
    }
    plot
}
