//! The autocorrelation of a column's residuals.

use estep_model::{ColumnType, Data, RowScores};
use estep_report::{Plot, Style};

use crate::Subject;

/// The number of lags shown by default, and the most when a long season calls for more.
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
        let centred: Vec<f64> = values[rows].iter().map(|value| value - mean).collect();
        for lag in 1..centred.len().min(lags + 1) {
            let (mut sum, mut count) = (0.0, 0);
            for row in lag..centred.len() {
                let product = centred[row] * centred[row - lag];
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
fn residuals(subject: &Subject, scores: &RowScores, column: usize) -> Vec<f64> {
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
    let mut values = residuals(subject, scores, column);
    let by_lag = correlations(&values, subject.data, lags);
    let lag = |index: usize| index as f64 + 1.0;
    let bound = |(index, [_, pairs]): (usize, &[f64; 2])| {
        let bound = 1.96 / pairs.sqrt();
        [-0.5, 0.499].map(|side| [lag(index) + side, -bound, bound])
    };
    let bars = by_lag.iter().enumerate().map(|(index, pair)| [lag(index), 0.0, pair[0]]);
    let mut plot = Plot::new("lag", "autocorrelation")
        .title(subject.schema.heading(column))
        .height(150)
        .band(by_lag.iter().enumerate().flat_map(bound), Style::grey())
        .bars(bars, 0.6, Style::series(0).named("of the residuals"));
    // For a symbol, the size of a residual depends on its predicted probability, so sizes are
    // autocorrelated even under the right model.
    if !subject.model.column_type(column).is_nominal() {
        values.iter_mut().for_each(|value| *value = value.abs());
        let sizes = correlations(&values, subject.data, lags);
        let dots = sizes.iter().enumerate().map(|(index, pair)| [lag(index), pair[0]]);
        plot = plot.scatter(dots, Style::series(1).named("of their sizes"));
    }
    (!by_lag.is_empty()).then_some(plot)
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
