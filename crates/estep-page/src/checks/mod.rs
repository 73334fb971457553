//! Figures that show where a model does not fit.

mod autocorrelation;
mod histogram;
mod quantiles;

use estep_model::{ColumnType, RowScores, StateMarginals, TableFit, seeded};
use estep_report::{Document, Figure, Plot, Style};

use crate::{Subject, extent, figure};

/// The most columns that are checked.
const MAX_CHECKED: usize = 6;

/// `marginals` are empty unless the states are discrete.
pub(crate) fn draw(
    page: &mut Document,
    subject: &Subject,
    marginals: &[StateMarginals],
    table: Option<&TableFit>,
) {
    let (quantities, is_series) = (subject.quantities(), subject.is_series());
    if quantities.is_empty() && !is_series && table.is_none() {
        return;
    }
    page.heading("Does it fit?");
    if let Some(table) = table {
        patterns(page, table);
    }
    if quantities.is_empty() && !is_series {
        return;
    }
    let mut scores = match subject.model.score_rows(subject.data) {
        Ok(scores) => scores,
        Err(error) => {
            page.paragraph(&format!("There are no residuals, as {error}."));
            return;
        }
    };
    // Residuals of counts are randomised. A weighted row stands for many rows, which one random
    // draw cannot represent, so weighted data keep their mid-point residuals.
    let is_randomised = subject.data.weights().is_none();
    if is_randomised {
        scores.randomise(&mut seeded(0));
    }

    let shown = least_normal(&scores, &quantities);
    let which = match quantities.len() {
        count if count > shown.len() => {
            format!(" These {MAX_CHECKED} of {count} columns have the least normal residuals.")
        }
        _ => String::new(),
    };
    if !shown.is_empty() {
        if !marginals.is_empty() {
            let plots = shown.iter().map(|&column| histogram::plot(subject, marginals, column));
            page.figure(
                &figure(plots.collect()),
                &format!("{}{which}", histogram::caption(marginals.len())),
            );
        }
        let has_counts = shown.iter().any(|&j| subject.model.column_type(j) == ColumnType::Count);
        let plots = shown.iter().map(|&column| quantiles::plot(subject, &scores, column));
        page.figure(
            &figure(plots.collect()),
            &format!("{}{which}", quantiles::caption(is_series, is_randomised && has_counts)),
        );
    }
    if is_series {
        let nominal =
            (0..subject.data.columns()).filter(|column| quantities.binary_search(column).is_err());
        let columns = shown.iter().copied().chain(nominal).take(MAX_CHECKED);
        let plots: Vec<_> =
            columns.filter_map(|column| autocorrelation::plot(subject, &scores, column)).collect();
        if !plots.is_empty() {
            page.figure(&figure(plots), autocorrelation::CAPTION);
        }
    }
}

/// The `columns`, in order, whose residuals are furthest from standard normal by Neyman's smooth
/// test: Σₙ (Σ Heₙ(z))² / (n! N) over the first four Hermite polynomials.
fn least_normal(scores: &RowScores, columns: &[usize]) -> Vec<usize> {
    if columns.len() <= MAX_CHECKED {
        return columns.to_vec();
    }
    let misfit = |&column: &usize| {
        let (mut sums, mut count) = ([0.0; 4], f64::MIN_POSITIVE);
        for &z in scores.residuals.col_as_slice(column).iter().filter(|z| !z.is_nan()) {
            let terms = [z, z * z - 1.0, z * (z * z - 3.0), z * z * (z * z - 6.0) + 3.0];
            (0..4).for_each(|n| sums[n] += terms[n]);
            count += 1.0;
        }
        let squares = sums.iter().zip([1.0, 2.0, 6.0, 24.0]).map(|(sum, norm)| sum * sum / norm);
        (squares.sum::<f64>() / count, column)
    };
    let mut misfits: Vec<_> = columns.iter().map(misfit).collect();
    misfits.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut worst: Vec<_> = misfits.iter().take(MAX_CHECKED).map(|worst| worst.1).collect();
    worst.sort_unstable();
    worst
}

/// The count of each pattern of answers against that which latent classes expect.
fn patterns(page: &mut Document, table: &TableFit) {
    let (_, top) = extent(table.counts.iter().flatten().copied());
    // The root of a Poisson count has a standard deviation of about 1/2.
    let roots = || (0..=64).map(|step| top.sqrt() * f64::from(step) / 64.0);
    let band =
        roots().map(|root| [root, (root - 1.0).max(0.0), root + 1.0].map(|edge| edge * edge));
    let plot = Plot::new("expected rows", "rows").wide().height(280).root_x().root_y();
    let plot = plot
        .band(band, Style::grey())
        .line([[0.0; 2], [top; 2]], Style::ink().thin())
        .scatter(table.counts.iter().copied(), Style::series(0));
    page.figure(
        &Figure::new().with(plot),
        "Each pattern of answers that occurs, against the count that the model expects. If the items \
         are independent within each state, about 95% lie in the band.",
    );
}
