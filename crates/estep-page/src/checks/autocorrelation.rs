//! What a column's residuals still have to do with those before them.

use estep_model::{ColumnType, Data, RowScores};
use estep_report::{Plot, Style};

use crate::Subject;

/// The lags that are shown, unless a season needs more, and the most for that.
const LAGS: usize = 24;
const MAX_LAGS: usize = 400;

pub(super) const CAPTION: &str = "The autocorrelation of the residuals within sequences. Under a \
    right model about 95% lie in the band. Bars beyond it are a memory or a season that the model \
    lacks, and dots beyond it are spells of calm and of unrest that it misses.";

/// For each lag from 1 that has enough pairs within sequences, the correlation and their number.
fn correlations(values: &[f64], data: Data<'_>, lags: usize) -> Vec<[f64; 2]> {
    let seen = || values.iter().filter(|value| !value.is_nan());
    let count = seen().count() as f64;
    let mean = seen().sum::<f64>() / count;
    let variance = seen().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    let (mut sums, mut pairs) = (vec![0.0; lags], vec![0.0; lags]);
    for rows in data.sequences() {
        let own: Vec<f64> = values[rows].iter().map(|value| value - mean).collect();
        for lag in 1..own.len().min(lags + 1) {
            let (mut sum, mut count) = (0.0, 0);
            for row in lag..own.len() {
                let product = own[row] * own[row - lag];
                if !product.is_nan() {
                    (sum, count) = (sum + product, count + 1);
                }
            }
            sums[lag - 1] += sum;
            pairs[lag - 1] += f64::from(count);
        }
    }
    let enough = pairs.iter().rposition(|&pairs| pairs >= count / 4.0 && variance > 0.0);
    let shown = 0..enough.map_or(0, |last| last + 1);
    shown.map(|lag| [sums[lag] / pairs[lag] / variance, pairs[lag]]).collect()
}

/// The residuals or, for bits and symbols, the codes less what was expected of them.
fn surprises(subject: &Subject, scores: &RowScores, column: usize) -> Vec<f64> {
    let symbols = |column| subject.schema.symbols_of(column).map_or(0, <[String]>::len);
    let mut codes: Vec<f64> =
        (0..subject.data.rows()).map(|row| subject.data.row(row)[column]).collect();
    let mut take = |factor: f64, expected: &[f64]| {
        codes.iter_mut().zip(expected).for_each(|(code, expected)| *code -= factor * expected);
    };
    match subject.model.column_type(column) {
        ColumnType::Binary => take(1.0, scores.fitted.col_as_slice(column)),
        ColumnType::Symbol => {
            let first: usize = (0..column).map(symbols).sum();
            for code in 0..symbols(column) {
                take(code as f64, scores.probabilities.col_as_slice(first + code));
            }
        }
        _ => return scores.residuals.col_as_slice(column).to_vec(),
    }
    codes
}

/// Nothing, if the sequences are too short.
pub(super) fn plot(subject: &Subject, scores: &RowScores, column: usize) -> Option<Plot> {
    let lags = (2 * subject.season()).clamp(LAGS, MAX_LAGS);
    let mut values = surprises(subject, scores, column);
    let own = correlations(&values, subject.data, lags);
    let lag = |index: usize| index as f64 + 1.0;
    let bound = |(index, [_, pairs]): (usize, &[f64; 2])| {
        let bound = 1.96 / pairs.sqrt();
        [-0.5, 0.499].map(|side| [lag(index) + side, -bound, bound])
    };
    let bars = own.iter().enumerate().map(|(index, own)| [lag(index), 0.0, own[0]]);
    let mut plot = Plot::new("lag", "autocorrelation")
        .title(subject.schema.heading(column))
        .height(150)
        .band(own.iter().enumerate().flat_map(bound), Style::grey())
        .bars(bars, 0.6, Style::series(0).named("of the residuals"));
    // The size of a surprise in a symbol depends on its chance, even under a right model.
    if !subject.model.column_type(column).is_nominal() {
        values.iter_mut().for_each(|value| *value = value.abs());
        let sizes = correlations(&values, subject.data, lags);
        let dots = sizes.iter().enumerate().map(|(index, own)| [lag(index), own[0]]);
        plot = plot.scatter(dots, Style::series(1).named("of their sizes"));
    }
    (!own.is_empty()).then_some(plot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_span_no_gap_and_no_end_of_a_sequence() {
        let values = [1.0, -1.0, 1.0, 1.0, -1.0, f64::NAN, -1.0];
        let data = Data::from_rows(&values, 1).unwrap().with_lengths(&[3, 4]).unwrap();
        assert_eq!(correlations(&values, data, 5), [[-1.0, 3.0], [1.0, 2.0]]);
    }
}
