//! The state of each row, and the columns that tell the states apart.

use estep_model::faer::Mat;
use estep_model::{AnyModel, Beliefs, Data, Result};

use crate::{MAX_COLUMNS, MAX_NAMED_STATES};

/// Columns are compared on about this many rows, with their values put in this many quantile bins.
const SAMPLED_ROWS: usize = 1000;
const BINS: usize = 8;

pub(crate) struct States {
    /// The likeliest state of each row, or the likeliest path.
    pub(crate) path: Vec<usize>,
    /// The rows that each state has.
    pub(crate) rows: Vec<Vec<usize>>,
    /// rows × K, for an HMM with few enough states to draw.
    pub(crate) probabilities: Option<Mat<f64>>,
}

impl States {
    /// Nothing, unless the states are discrete.
    pub(crate) fn new(model: &AnyModel, data: Data<'_>) -> Result<Option<Self>> {
        let (path, probabilities) = match model {
            AnyModel::Mixture(model) => (model.predict(data)?, None),
            AnyModel::Hmm(model) if model.states() > MAX_NAMED_STATES => {
                (model.viterbi(data)?, None)
            }
            AnyModel::Hmm(_) => match model.smooth(data)? {
                Beliefs::Discrete { states, probabilities } => (states, Some(probabilities)),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let mut rows = vec![Vec::new(); model.states()];
        path.iter().enumerate().for_each(|(row, &state)| rows[state].push(row));
        Ok(Some(Self { path, rows, probabilities }))
    }

    /// Up to [`MAX_COLUMNS`] of the `columns`, by forward selection. Each step adds the column that
    /// most lowers the Brier score of a naive Bayes classifier of the state, on binned ranks. A
    /// difference in spread therefore counts like one in level, and a column that duplicates
    /// another comes late.
    pub(crate) fn separating(&self, data: Data<'_>, columns: &[usize]) -> Vec<usize> {
        let count = self.rows.len();
        if columns.len() <= MAX_COLUMNS || !(2..=MAX_NAMED_STATES).contains(&count) {
            return columns.iter().copied().take(MAX_COLUMNS).collect();
        }
        // Take equally many rows of each state, so that a rare state counts as much as a common
        // one.
        let some = |rows: &'_ Vec<usize>| {
            let stride = (rows.len() * count).div_ceil(SAMPLED_ROWS).max(1);
            rows.iter().copied().step_by(stride).collect::<Vec<_>>()
        };
        let rows: Vec<usize> = self.rows.iter().flat_map(some).collect();
        let mut left: Vec<_> =
            columns.iter().map(|&column| self.binned(data, &rows, column)).collect();
        let (mut chosen, mut odds) = (Vec::new(), vec![vec![1.0; count]; rows.len()]);
        for _ in 0..MAX_COLUMNS {
            let brier_score = |Binned { bins, probabilities, .. }: &Binned| -> f64 {
                let of_row = |(i, odds): (usize, &Vec<f64>)| {
                    let joint = |k: usize| odds[k] * probabilities[k][bins[i]];
                    1.0 - joint(self.path[rows[i]]) / (0..count).map(joint).sum::<f64>()
                };
                odds.iter().enumerate().map(of_row).map(|miss| miss * miss).sum()
            };
            let scores = left.iter().map(brier_score).enumerate();
            let best =
                left.remove(scores.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0));
            for (odds, &bin) in odds.iter_mut().zip(&best.bins) {
                (0..count).for_each(|k| odds[k] *= best.probabilities[k][bin]);
            }
            chosen.push(best.column);
        }
        chosen
    }

    fn binned(&self, data: Data<'_>, rows: &[usize], column: usize) -> Binned {
        let values = || rows.iter().map(|&row| data.row(row)[column]);
        let mut sorted: Vec<f64> = values().filter(|value| !value.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let bin = |value: f64| match value.is_nan() {
            true => BINS,
            false => sorted.partition_point(|&other| other < value) * BINS / sorted.len(),
        };
        let bins: Vec<usize> = values().map(bin).collect();
        let mut probabilities = vec![[0.5; BINS + 1]; self.rows.len()];
        rows.iter().zip(&bins).for_each(|(&row, &bin)| probabilities[self.path[row]][bin] += 1.0);
        for histogram in &mut probabilities {
            let total: f64 = histogram.iter().sum();
            *histogram = histogram.map(|count| count / total);
        }
        Binned { column, bins, probabilities }
    }
}

struct Binned {
    column: usize,
    /// The bin of each sampled row. The last bin is for missing cells.
    bins: Vec<usize>,
    /// p(bin | state)
    probabilities: Vec<[f64; BINS + 1]>,
}
