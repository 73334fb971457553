//! The parameters as labelled tables.

use estep_io::{Axis, Field, Kind, ModelFile};
use estep_mixture::{Covariance, faer::Mat};

use crate::output::{counted, rounded};

/// A table shows at most this much; the model file has the rest.
const MAX_ROWS: usize = 24;
const MAX_COLUMNS: usize = 10;
const MAX_GRIDS: usize = 16;

pub(crate) struct Grid {
    pub(crate) title: String,
    pub(crate) rows: Vec<String>,
    pub(crate) columns: Vec<String>,
    pub(crate) values: Mat<f64>,
    /// Whether the values are probabilities or correlations, which have no units.
    pub(crate) is_unitless: bool,
}

impl Grid {
    /// The header and the rows, cut to a readable size.
    pub(crate) fn cells(&self) -> Vec<Vec<String>> {
        let more = |count: usize, shown: usize| {
            (count > shown).then(|| format!("({} more)", count - shown))
        };
        let names = self
            .columns
            .iter()
            .take(MAX_COLUMNS)
            .cloned()
            .chain(more(self.columns.len(), MAX_COLUMNS));
        let mut cells = vec![std::iter::once(self.title.clone()).chain(names).collect()];
        let digits: Vec<_> =
            self.values.col_iter().take(MAX_COLUMNS).map(|column| digits(column.iter())).collect();
        for (name, row) in self.rows.iter().zip(self.values.row_iter()).take(MAX_ROWS) {
            let text = |(&value, &digits)| {
                if self.is_unitless { format!("{value:.4}") } else { rounded(value, digits) }
            };
            cells.push(
                std::iter::once(name.clone()).chain(row.iter().zip(&digits).map(text)).collect(),
            );
        }
        cells.extend(more(self.rows.len(), MAX_ROWS).map(|more| vec![more]));
        cells
    }
}

/// Five digits, and more where the values differ only in later ones.
fn digits<'a>(values: impl Iterator<Item = &'a f64>) -> usize {
    let (low, high) = values
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)));
    let hidden = if high > low { (high.abs().max(low.abs()) / (high - low)).log10() } else { 0.0 };
    (hidden as usize + 4).clamp(5, 15)
}

pub(crate) fn grids(file: &ModelFile) -> Vec<Grid> {
    file.fields().iter().take(MAX_GRIDS).flat_map(|field| field_grids(file, field)).collect()
}

/// What to say if [`grids`] leaves some out.
pub(crate) fn omission(file: &ModelFile) -> Option<String> {
    let more = file.fields().len().saturating_sub(MAX_GRIDS);
    (more > 0).then(|| format!("The model file has {}.", counted(more, "more table")))
}

fn field_grids(file: &ModelFile, field: &Field) -> Vec<Grid> {
    let labels = |index: usize| labels(file, field.axes[index], field.shape[index]);
    let matrices: Vec<_> = field.matrices().collect();
    let is_unitless = matches!(
        field.name,
        "weights" | "initial" | "transitions" | "probabilities" | "component_weights"
    );
    let grid = |title: &str, rows, columns, values| Grid {
        title: title.to_owned(),
        rows,
        columns,
        values,
        is_unitless,
    };
    let is_correlated = matches!(file.structure(), Some(Covariance::Full | Covariance::Tied));
    match field.axes[..] {
        [_] => vec![grid(field.name, vec![String::new()], labels(0), matrices[0].to_owned())],
        [_, Axis::Symbol(column)] if file.schema().columns > 1 => {
            vec![grid(
                &file.schema().headings()[column],
                labels(0),
                labels(1),
                matrices[0].to_owned(),
            )]
        }
        [Axis::Column, Axis::Column] if !is_correlated => {
            let variances = matrices[0].diagonal().column_vector().transpose().as_mat().to_owned();
            vec![grid(field.name, vec!["variance".to_owned()], labels(0), variances)]
        }
        [_, _] => vec![grid(field.name, labels(0), labels(1), matrices[0].to_owned())],
        // Covariances read better as standard deviations and correlations.
        _ => {
            let (states, names) = (matrices.len(), labels(1));
            let deviations = Mat::from_fn(states, names.len(), |k, j| matrices[k][(j, j)].sqrt());
            let pairs = (0..names.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
            let pairs: Vec<_> = pairs.take(MAX_COLUMNS + 1).collect();
            let correlations = Mat::from_fn(states, pairs.len(), |k, pair| {
                let (i, j) = pairs[pair];
                matrices[k][(i, j)] / deviations[(k, i)] / deviations[(k, j)]
            });
            let pair_names =
                pairs.iter().map(|&(i, j)| format!("{} ~ {}", names[i], names[j])).collect();
            let mut grids = vec![grid("standard deviations", labels(0), names, deviations)];
            if is_correlated && (1..=MAX_COLUMNS).contains(&pairs.len()) {
                grids.push(Grid {
                    is_unitless: true,
                    ..grid("correlations", labels(0), pair_names, correlations)
                });
            }
            grids
        }
    }
}

fn labels(file: &ModelFile, axis: Axis, count: usize) -> Vec<String> {
    let numbered = |noun: &str| (0..count).map(|index| format!("{noun} {index}")).collect();
    let each = file.components().unwrap_or(1);
    match axis {
        Axis::State if file.kind() == Kind::Lgssm => numbered("latent"),
        Axis::State => numbered("state"),
        Axis::Component => numbered("component"),
        Axis::StateComponent => {
            (0..count).map(|i| format!("state {}.{}", i / each, i % each)).collect()
        }
        Axis::Column => file.schema().headings(),
        Axis::Symbol(column) => file.schema().symbols[column].clone(),
        Axis::Input => file.schema().input_headings(),
    }
}
