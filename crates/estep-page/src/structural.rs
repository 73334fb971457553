//! A series with its components.

use estep_model::Result;
use estep_model::estep_structural::{Components, Structural, Transform};
use estep_report::{Document, Figure, Style};

use crate::Subject;
use crate::latent::with_rows;

pub(crate) fn draw(page: &mut Document, subject: &Subject, model: &Structural) -> Result<()> {
    let Components { means, variances, .. } = model.smooth(subject.data)?;
    let part = |plot, index: usize, style, transform: Transform| {
        let (means, variances) = (means.col_as_slice(index), variances.col_as_slice(index));
        subject.banded_through(plot, style, &|row| [means[row], variances[row]], &|x| {
            transform.invert(x)
        })
    };
    let mut drifting = subject.schema.input_headings().into_iter().skip(model.coefficients().len());
    let transform = model.shape().transform;
    let mut figure = Figure::new().with(part(
        with_rows(subject, 0),
        0,
        Style::series(0).named("level"),
        transform,
    ));
    for (index, name) in model.component_names().into_iter().enumerate().skip(1) {
        let input = name.starts_with("drift").then(|| drifting.next()).flatten();
        let title = input.map_or(name, |input| format!("coefficient of {input}"));
        figure = figure.with(part(
            subject.strip(&title).height(100),
            index,
            Style::series(0),
            Transform::None,
        ));
    }
    let scale = match transform {
        Transform::Log => " All but the level are parts of the logarithm, where 0.01 is about 1%.",
        _ => "",
    };
    page.figure(
        &figure,
        &format!(
            "The series with its level, and the other components, each in a band of two standard \
             deviations. The irregular is what remains.{scale}{}",
            subject.strip_notes()
        ),
    );
    Ok(())
}
