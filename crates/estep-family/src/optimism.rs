//! Optimism: how much lower the log-likelihood of a normal density would be on new rows than on those that it
//! was fitted to. The search subtracts it when it compares fits.
//!
//! A multivariate normal density is a product of regressions, of each column on those before it. With q
//! coefficients and n rows, one of them loses n (n + 1) (n − 2) / (2 (n − q − 1) (n − q − 2)) − n/2 nats on new
//! rows in expectation. Over D columns that adds up to n D (D + 3) / (2 (n − D − 2)). The loss is infinite for
//! few rows, so each column of each state is charged the least of three: that of its regression, that of using
//! only its variance in the state, and that of using the variance of the whole column.
//!
//! A variance that has collapsed onto tied values says nothing about the spread. Such rows are scored with the
//! weighted median of the states' variances instead. A component that sits on tied values inside a wider
//! cluster is then ranked below a fit without it, but a distant cluster of duplicates, or a value that most rows
//! have, still wins. A narrow component on distinct values is not penalised.

use estep_em::Sharing::{Equal, Identity, Variable};

use crate::{Assessment, ColumnSummary, Covariance, Diagnostic, Prior};

/// A variance counts as collapsed onto tied values if the variance floor is more than this fraction of it.
/// For values rounded to steps of Δ the floor is Δ²/12, and with a variance below twice the floor a single
/// rounded value has a probability near 1.
const TIED: f64 = 0.5;

/// The residual of a regression for one column of one state.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    /// Its variance.
    pub variance: f64,
    /// The share of the variance that the floor accounts for.
    pub floor_share: f64,
    /// The number of coefficients, with the intercept.
    pub coefficients: f64,
}

/// One column of one state.
#[derive(Debug)]
pub struct ColumnFit {
    /// The weight of the rows in which it is not missing.
    pub weight: f64,
    /// Its regression on the columns before it.
    pub given_earlier: Residual,
    /// Its regression on an intercept alone.
    pub alone: Residual,
}

/// The optimism and diagnostics of a fit, and for each state the smallest effective number of rows among
/// its columns. `states` has each state's total weight, and `cells` the K × D fits of the columns.
/// `regressors` is the number of further coefficients in each column's mean, if the family is a regression.
pub fn assess_columns(
    states: &[f64],
    cells: &[Vec<ColumnFit>],
    form: Covariance,
    regressors: usize,
    prior: &Prior,
) -> (Assessment, Vec<f64>) {
    let mut assessment = Assessment { optimism: vec![0.0; states.len()], ..Default::default() };
    let (columns, row, inputs) = (cells[0].len(), prior.row_weight(), regressors as f64);
    let [volume, shape, orientation] = form.letters();
    let mut collapsed = vec![Vec::new(); states.len()];
    let mut everywhere = Vec::new();
    let mut few = vec![false; states.len()];

    for (j, column) in prior.columns().iter().enumerate() {
        let spherical = shape == Identity;
        let peers = if spherical { prior.columns() } else { std::slice::from_ref(column) };
        let mean =
            |of: fn(&ColumnSummary) -> f64| peers.iter().map(of).sum::<f64>() / peers.len() as f64;
        let (whole, level) = (mean(|c| c.variance), mean(|c| c.level_variance()));
        let median = |of: fn(&ColumnFit) -> Residual| {
            let variances =
                states.iter().zip(cells).map(|(weight, fits)| (of(&fits[j]).variance, *weight));
            weighted_median(variances.collect()).max(level)
        };
        let median = [median(|cell| cell.given_earlier), median(|cell| cell.alone)];
        let pooled: f64 = cells.iter().map(|fits| fits[j].weight).sum();
        let is_tied = |fits: &Vec<ColumnFit>| fits[j].given_earlier.floor_share > TIED;
        let always_tied = cells.iter().all(is_tied);

        for (k, cell) in cells.iter().map(|fits| &fits[j]).enumerate() {
            // The rows from which a variance is estimated. One that is shared by all states has all their
            // rows, less a degree of freedom for each coefficient of the other states.
            let shared = pooled / row - (states.len() - 1) as f64 * (1.0 + inputs);
            let rows_behind = |alone: f64| match [volume, shape, orientation] {
                [_, Variable, _] | [_, _, Variable] => alone,
                [Variable, ..] => (alone - 1.0 - inputs) * columns as f64 + 1.0 + inputs,
                _ => shared,
            };
            // With a shared orientation, the coefficients on earlier columns are estimated from the rows of
            // all states, and only the mean from those of this one.
            let excess = |weight: f64, coefficients: f64| match orientation {
                Equal => excess_per_row(rows_behind(weight / row), 1.0 + inputs)
                    .max(excess_per_row(shared, coefficients + inputs)),
                _ => excess_per_row(rows_behind(weight / row), coefficients + inputs),
            };
            let given = cell.given_earlier;
            // The log-likelihood lost per row, in nats, if the fitted residual variance is replaced by this
            // wider one.
            let widened = |variance: f64| {
                let ratio = (variance / given.variance).max(1.0);
                0.5 * (ratio.ln() + given.floor_share.min(1.0) * (1.0 - ratio.recip()))
            };
            let width = |residual: Residual, median: f64| {
                let tied = residual.floor_share > TIED;
                widened(if tied { median.max(residual.variance) } else { residual.variance })
            };
            let widths = [width(given, median[0]), width(cell.alone, median[1]), widened(whole)];
            // The optimism of this column in this state if its parameters were estimated from rows of total
            // `weight`: the least of the three charges described at the top of this file.
            let loss_with = |weight: f64| {
                let regression = widths[0] + excess(weight, given.coefficients);
                cell.weight * regression.min(widths[1] + excess(weight, 1.0)).min(widths[2])
            };
            let loss = loss_with(cell.weight);
            assessment.optimism[k] += loss;
            assessment.uneven_credit +=
                loss_with(cell.weight.min(pooled / states.len() as f64)) - loss;

            let has_few = excess(cell.weight, given.coefficients).is_infinite();
            if has_few || given.floor_share > TIED {
                assessment.spike_credit += loss;
            }
            if has_few {
                few[k] |= column.variance > 0.0;
            } else if given.floor_share > TIED && !always_tied {
                collapsed[k].push(j);
            }
        }
        if always_tied && pooled > 0.0 {
            everywhere.push(j);
        }
    }

    let least = |cells: &Vec<ColumnFit>| {
        cells.iter().map(|cell| cell.weight / row).fold(f64::MAX, f64::min)
    };
    let effective_rows: Vec<f64> = cells.iter().map(least).collect();
    let found = &mut assessment.diagnostics;
    for (state, columns) in collapsed.into_iter().enumerate() {
        let rows = effective_rows[state];
        found.extend(few[state].then_some(Diagnostic::FewRows { state, rows }));
        found.extend(
            (!columns.is_empty()).then_some(Diagnostic::Collapsed { state: Some(state), columns }),
        );
    }
    found.extend(
        (!everywhere.is_empty())
            .then_some(Diagnostic::Collapsed { state: None, columns: everywhere }),
    );
    (assessment, effective_rows)
}

/// The assessment of a family of independent columns, by a normal approximation, which is accurate where a
/// distribution is narrow. Each of the K × D `cells` has a weight, a variance, and the least variance that
/// floating-point arithmetic can resolve.
pub(crate) fn assess_independent(cells: &[[f64; 3]], prior: &Prior) -> Assessment {
    let floors = prior.variance_floors();
    let fit = |(&[weight, variance, least], floor): (&[f64; 3], &f64)| {
        let variance = variance.clamp(1e-300, 1e250);
        let floor_share = floor.max(least) / variance;
        let alone = Residual { variance, floor_share, coefficients: 1.0 };
        ColumnFit { weight, given_earlier: alone, alone }
    };
    let states = cells.chunks(floors.len());
    let weights = states.clone().map(|state| state.iter().map(|cell| cell[0]).fold(0.0, f64::max));
    let fits: Vec<Vec<_>> =
        states.map(|state| state.iter().zip(&floors).map(fit).collect()).collect();
    let form = Covariance::Diagonal.simplest(fits.len(), floors.len());
    assess_columns(&Vec::from_iter(weights), &fits, form, 0, prior).0
}

/// The median of (value, weight) pairs. A tie goes to the greater value.
fn weighted_median(mut pairs: Vec<(f64, f64)>) -> f64 {
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut left = 0.5 * pairs.iter().map(|pair| pair.1).sum::<f64>();
    let median = pairs.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    median.map_or(0.0, |pair| pair.0)
}

/// The optimism per row of a normal linear regression with q coefficients that was fitted to n rows, less
/// the asymptotic value (q + 1) / n that AIC charges. It is infinite for n ≤ q + 2.
fn excess_per_row(n: f64, q: f64) -> f64 {
    if n <= q + 2.0 {
        return f64::INFINITY;
    }
    0.5 * ((n + 1.0) * (n - 2.0) / ((n - q - 1.0) * (n - q - 2.0)) - 1.0) - (q + 1.0) / n
}
