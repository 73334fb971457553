//! States drawn as images.

use estep_io::{Axis, FamilyKind, ModelFile};
use estep_report::{Document, Figure, Pixels};

use super::{extent, first_of};
use crate::{args::Shape, output::rounded};

const MAX_IMAGES: usize = 64;

/// The means, rates or probabilities of each state, or the loadings of each latent dimension.
pub(super) fn draw(page: &mut Document, file: &ModelFile, shape: Shape) {
    let field = file
        .fields()
        .iter()
        .find(|field| field.axes.len() == 2 && field.axes.contains(&Axis::Column));
    let Some((field, values)) = field.and_then(|field| Some((field, field.matrices().next()?)))
    else {
        return;
    };
    let values = if field.axes[0] == Axis::Column { values.transpose() } else { values };
    let (white, black) = match file.kind().family() {
        Some(FamilyKind::Bernoulli) => (0.0, 1.0),
        _ => extent(field.values.iter().copied()),
    };
    let image = |(state, row): (usize, _)| {
        let row: estep_mixture::faer::RowRef<f64> = row;
        let title = file.field("weights").map_or(format!("{state}"), |weights| {
            format!("{state}: {:.0}%", 100.0 * weights.values[state])
        });
        Pixels::new(row.iter().copied(), shape.columns).range(white, black).title(title)
    };
    let figure = Figure::new().with_all(values.row_iter().enumerate().take(MAX_IMAGES).map(image));
    let [white, black] = [white, black].map(|value| rounded(value, 3));
    let (name, first) = (field.name, first_of(MAX_IMAGES, values.nrows(), "states"));
    page.figure(
        &figure,
        &format!("The {name} of each state, from {white} (white) to {black} (black).{first}"),
    );
}
