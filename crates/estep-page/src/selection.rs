//! The information criteria of several fits.

use estep_model::{Candidate, Selection};
use estep_report::{Document, Figure, Plot, Style, Table};

type Criterion = fn(&Candidate) -> f64;

pub(crate) fn draw(page: &mut Document, selection: &Selection) {
    let point = |one: &Candidate, value: Criterion| [one.spec.states as f64, value(one)];
    let mut curves: Vec<(_, Criterion)> =
        vec![("BIC", |one| one.score.bic()), ("AIC", |one| one.score.aic())];
    if selection.best().icl.is_some() {
        curves.push(("ICL", |one| one.icl.unwrap_or(f64::NAN)));
    }
    let corrected: Criterion = Candidate::corrected_bic;
    if selection.is_corrected() {
        curves.push(("corrected BIC", corrected));
    }
    let mut plot = Plot::new("K", "criterion (lower is better)").wide();
    for (index, (name, value)) in curves.into_iter().enumerate() {
        let points = || selection.candidates().iter().map(|one| point(one, value));
        plot = plot
            .line(points(), Style::series(index).named(name))
            .scatter(points(), Style::series(index));
    }
    plot = plot.scatter([point(selection.best(), corrected)], Style::ink().bold().named("best"));
    page.figure(&Figure::new().with(plot), "The information criteria for each K.");

    let cells = selection.cells();
    let rows = cells[1..].iter().zip(selection.candidates());
    page.table(&rows.fold(Table::new(&cells[0]).folding(), |table, (row, one)| {
        if selection.is_best(one) { table.marked_row(row) } else { table.row(row) }
    }));
    for note in selection.notes() {
        page.paragraph(note);
    }
}
