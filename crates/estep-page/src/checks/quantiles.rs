//! A column's residuals against the quantiles of the standard normal.

use std::f64::consts::TAU;

use estep_model::{RowScores, normal_quantile};
use estep_report::{Plot, Style};

use crate::Subject;

/// A point is left out if its tail probability differs from that of the previous point by less than
/// this fraction.
const SPACING: f64 = 0.02;

pub(super) fn caption(is_series: bool, is_drawn: bool) -> String {
    let given = if is_series { ", given the rows before it" } else { "" };
    let drawn =
        if is_drawn { " A count covers a range of scores, from which one is drawn." } else { "" };
    format!(
        "Quantile plot of the residuals. A residual is the normal score of a value in its fitted \
         distribution{given}, so under a right model the points follow the line, mostly within the \
         band. Ends that rise more steeply are tails that the model makes too thin.{drawn}"
    )
}

/// Pairs of a mid-rank and a residual, for each distinct residual. The mid-rank is the share of the
/// weight below the residual plus half of the share at it. Residuals of counts use mid-points too,
/// so ties do not show as steps.
fn ranked(mut cells: Vec<[f64; 2]>, total: f64) -> Vec<[f64; 2]> {
    cells.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let (mut below, mut points) = (0.0, Vec::<[f64; 2]>::new());
    for ties in cells.chunk_by(|a, b| a[0] == b[0]) {
        let weight: f64 = ties.iter().map(|cell| cell[1]).sum();
        let share = (below + 0.5 * weight) / total;
        let room = SPACING * share.min(1.0 - share);
        if points.last().is_none_or(|last| share - last[0] >= room) {
            points.push([share, ties[0][0]]);
        }
        below += weight;
    }
    points
}

pub(super) fn plot(subject: &Subject, scores: &RowScores, column: usize) -> Plot {
    let residuals = scores.residuals.col_as_slice(column).iter().enumerate();
    let cells = residuals.map(|(row, &residual)| [residual, subject.data.weight(row)]);
    let cells: Vec<_> = cells.filter(|[value, weight]| !value.is_nan() && *weight > 0.0).collect();
    let total = cells.iter().map(|cell| cell[1]).sum();
    let (mut dots, mut band) = (Vec::new(), Vec::new());
    for [share, residual] in ranked(cells, total) {
        let z = normal_quantile(share);
        // The standard error of a sample quantile is √(p (1 − p) / N) / φ(z).
        let spread = 1.96 * (share * (1.0 - share) / total * TAU).sqrt() * (0.5 * z * z).exp();
        dots.push([z, residual]);
        band.push([z, z - spread, z + spread]);
    }
    let line: Vec<_> = band.first().into_iter().chain(band.last()).map(|end| [end[0]; 2]).collect();
    Plot::new("normal quantile", "residual")
        .title(subject.schema.heading(column))
        .band(band, Style::grey())
        .line(line, Style::ink().thin())
        .scatter(dots, Style::series(0).thin())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_share_their_middle_rank_and_the_ends_are_never_thinned() {
        let cells = vec![[2.0, 1.0], [-1.0, 3.0], [2.0, 4.0]];
        assert_eq!(ranked(cells, 8.0), [[1.5 / 8.0, -1.0], [5.5 / 8.0, 2.0]]);
        let many = ranked((0..20_000).map(|i| [i.into(), 1.0]).collect(), 20_000.0);
        let kept = |value: i32| many.iter().any(|point| point[1] == f64::from(value));
        assert!(many.len() < 700 && (0..40).chain(19_960..20_000).all(kept));
    }
}
