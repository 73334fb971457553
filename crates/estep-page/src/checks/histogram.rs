//! A column's histogram under the counts that the model expects.

use estep_model::{ColumnType, StateMarginals};
use estep_report::{Plot, Style};

use crate::{MAX_NAMED_STATES, Subject, extent, state_style};

const MAX_BINS: f64 = 60.0;
/// The points of a curve in each bin, unless the values are counts.
const POINTS: usize = 3;

pub(super) fn caption(states: usize) -> String {
    let slices = match states {
        1 => "",
        _ => {
            " States that lie side by side under one smooth slope, or bumps that the bars lack, \
              suggest that extra states are making up for a family of the wrong shape."
        }
    };
    format!(
        "The values of each column under the fitted density. Heights are on a square-root scale, \
         which shows the tails.{slices}"
    )
}

struct Bins {
    edges: Vec<f64>,
    /// Whether they widen from 0 on, and so are even on a square-root scale.
    is_widening: bool,
}

impl Bins {
    /// For values with their weights, of which there is at least one.
    fn new(cells: &[[f64; 2]], column_type: ColumnType) -> Self {
        let (low, high) = extent(cells.iter().map(|cell| cell[0]));
        let total: f64 = cells.iter().map(|cell| cell[1]).sum();
        let count = (2.0 * total.max(cells.len() as f64).sqrt()).min(MAX_BINS).ceil();
        let is_whole = cells.iter().all(|cell| cell[0].fract() == 0.0) && high - low < 1e15;

        let small: f64 = cells.iter().filter(|cell| cell[0] < high / 8.0).map(|cell| cell[1]).sum();
        let is_size = matches!(column_type, ColumnType::Count | ColumnType::Positive);
        if is_size && small > total / 2.0 && (!is_whole || high > count) {
            let edge = |index: usize| match (index as f64 / count).powi(2) {
                share if is_whole => (share * (high + 1.0)).ceil() - 0.5,
                // Start just below 0, so that the first bin includes any point mass at 0.
                0.0 => -1e-9 * high,
                share => share * high,
            };
            let mut edges: Vec<f64> = (0..=count as usize).map(edge).collect();
            edges.dedup();
            return Self { edges, is_widening: true };
        }

        // Use a round bin width, so that with rounded data every bin covers equally many possible
        // values.
        let least = (high - low) / count;
        let round = |least: f64| {
            let unit = 10f64.powf(least.log10().floor());
            let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| 1.3 * factor * unit >= least);
            factor.unwrap_or(10.0) * unit
        };
        let (first, width) = if is_whole {
            let width = round(least.max(1.0));
            ((low / width).floor() * width - 0.5, width)
        } else if least == 0.0 {
            (low - 0.05 * low.abs(), 0.1 * low.abs())
        } else if column_type == ColumnType::Angle {
            (low, least * (1.0 + 1e-9))
        } else {
            (((low / round(least)).floor() - 1e-6) * round(least), round(least))
        };
        let count = (((high - first) / width) as usize).min(2 * MAX_BINS as usize) + 1;
        let edges = (0..=count).map(|index| first + index as f64 * width).collect();
        Self { edges, is_widening: false }
    }

    fn counts(&self, cells: &[[f64; 2]]) -> Vec<f64> {
        let inner = &self.edges[1..self.edges.len() - 1];
        let mut counts = vec![0.0; inner.len() + 1];
        for &[value, weight] in cells {
            counts[inner.partition_point(|&edge| edge <= value)] += weight;
        }
        counts
    }
}

pub(super) fn plot(subject: &Subject, marginals: &[StateMarginals], column: usize) -> Plot {
    let (data, column_type) = (subject.data, subject.model.column_type(column));
    let cells = (0..data.rows()).map(|row| [data.row(row)[column], data.weight(row)]);
    let cells: Vec<_> = cells.filter(|[value, weight]| !value.is_nan() && *weight > 0.0).collect();
    let name = subject.schema.heading(column);
    if cells.is_empty() {
        return Plot::new(name, "rows");
    }
    let bins = Bins::new(&cells, column_type);
    let (counts, Bins { edges, is_widening }) = (bins.counts(&cells), bins);
    let mut plot = match is_widening {
        true => Plot::new(name, "rows per unit").root_x().root_y(),
        false => Plot::new(name, "rows").root_y(),
    };
    // A square-root scale has no place for the half bin below a count of 0.
    let shift = if is_widening { -edges[0] } else { 0.0 };
    let point = |[low, high]: [f64; 2], rows: f64| {
        [0.5 * (low + high) + shift, if is_widening { rows / (high - low) } else { rows }]
    };
    for (bin, &rows) in edges.windows(2).zip(&counts).filter(|(_, rows)| **rows > 0.0) {
        let [middle, height] = point([bin[0], bin[1]], rows);
        // Rounding must not carry the first bar below 0.
        let width = (bin[1] - bin[0]) * (1.0 - 1e-9);
        plot = plot.bars([[middle, 0.0, height]], width, Style::pale().named("data"));
    }

    // Each curve is the expected count in a sliding window one bin wide, so it is on the same scale
    // as the bars.
    let each = if column_type == ColumnType::Count { 1 } else { POINTS };
    let between = |index: usize| match (index / each, index % each) {
        (bin, 0) => edges[bin],
        (bin, part) => edges[bin] + (edges[bin + 1] - edges[bin]) * part as f64 / each as f64,
    };
    let fine: Vec<f64> = (0..=each * counts.len()).map(between).collect();
    let curve = |rows: &[f64]| -> Vec<_> {
        rows.iter().enumerate().map(|(i, &rows)| point([fine[i], fine[i + each]], rows)).collect()
    };
    let (total, mut sums) = (counts.iter().sum::<f64>(), vec![0.0; fine.len() - each]);
    for (state, StateMarginals { share, columns, .. }) in marginals.iter().enumerate() {
        let below: Vec<f64> = fine.iter().map(|&x| columns[column].distribution(x)).collect();
        let within = |i: usize| total * share * (below[i + each] - below[i]).max(0.0);
        let rows: Vec<f64> = (0..sums.len()).map(within).collect();
        sums.iter_mut().zip(&rows).for_each(|(sum, rows)| *sum += rows);
        if (2..=MAX_NAMED_STATES).contains(&marginals.len()) {
            plot = plot.line(curve(&rows), state_style(state, subject));
        }
    }
    plot.line(curve(&sums), Style::ink().thin().named("fitted density"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_hold_every_weight_and_treat_rounded_values_alike() {
        let cells =
            |value: fn(f64) -> f64| Vec::from_iter((0..400).map(|i| [value(i.into()), 2.0]));
        for (cells, column_type, is_widening) in [
            (cells(|i| (i % 200.0) / 10.0 + 30.0), ColumnType::Real, false),
            (cells(|i| i % 80.0), ColumnType::Count, false),
            (cells(|i| (i / 60.0).exp().floor() - 1.0), ColumnType::Count, true),
            (cells(|i| (i / 60.0).exp_m1()), ColumnType::Positive, true),
            (cells(|_| 2.5), ColumnType::Real, false),
        ] {
            let bins = Bins::new(&cells, column_type);
            let ((low, high), counts) =
                (extent(cells.iter().map(|cell| cell[0])), bins.counts(&cells));
            assert!(bins.edges[0] < low && high <= bins.edges[counts.len()], "{:?}", bins.edges);
            assert_eq!((counts.iter().sum::<f64>(), bins.is_widening), (800.0, is_widening));
            assert!(is_widening || counts.iter().all(|&count| count == counts[0]), "{counts:?}");
        }
    }
}
