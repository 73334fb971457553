//! The signal and the latent dimensions of a state-space model.

use estep_model::Result;
use estep_model::estep_lgssm::Lgssm;
use estep_report::{Document, Figure, Plot, Style};

use crate::timeline::dots;
use crate::{MAX_COLUMNS, Subject, first_of};

const MAX_LATENTS: usize = 6;

/// One column's rows, as a background.
pub(crate) fn with_rows(subject: &Subject, column: usize) -> Plot {
    let plot = subject.strip(&subject.schema.heading(column)).height(160);
    let style = Style::grey().thin().named("data");
    dots(plot, 0..subject.data.rows(), style, &|row| subject.data.row(row)[column])
}

pub(crate) fn draw(page: &mut Document, subject: &Subject, model: &Lgssm) -> Result<()> {
    let (data, notes) = (subject.data, subject.strip_notes());
    let signal = subject.model.signal(data)?;
    let plot = |j: usize| {
        let (means, variances) = (signal.means.col_as_slice(j), signal.variances.col_as_slice(j));
        let style = Style::series(1).named("smoothed signal");
        subject.banded(with_rows(subject, j), style, &|row| [means[row], variances[row]])
    };
    page.figure(
        &Figure::new().with_all((0..data.columns().min(MAX_COLUMNS)).map(plot)),
        &format!(
            "The data, and the signal that the smoothed state implies, in a band of two standard \
             deviations.{}{notes}",
            first_of(MAX_COLUMNS, data.columns(), "columns")
        ),
    );
    drop(signal);

    let states = model.smooth(data)?;
    let plot = |k: usize| {
        let moments = |row| [states.means()[(row, k)], states.covariance(row)[(k, k)]];
        subject.banded(subject.strip(&format!("latent {k}")), Style::series(0), &moments)
    };
    page.figure(
        &Figure::new().with_all((0..model.states().min(MAX_LATENTS)).map(plot)),
        &format!(
            "The smoothed state, in a band of two standard deviations.{}{notes}",
            first_of(MAX_LATENTS, model.states(), "dimensions")
        ),
    );
    Ok(())
}
