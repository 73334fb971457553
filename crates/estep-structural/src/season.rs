//! Whether a series plainly has a season.

use estep_em::Data;

/// The rows that are looked at, and the longest period.
const ROWS: usize = 5000;
const LONGEST: usize = 366;
/// The least number of whole periods that show a pattern.
const LEAST_PERIODS: usize = 3;

/// The period of a seasonal pattern that explains at least half of the variance of the first
/// differences, if there is one. The data must have one column, and only the first sequence is used.
///
/// For each period in turn, the differences are regressed on seasonal dummies, and BIC chooses among
/// the periods. A stochastic cycle may look seasonal over a few turns, but an AR(2) predicts such a
/// cycle just as well. So BIC must also prefer the dummies in a regression that includes the two
/// previous values.
pub fn clear_season(data: Data<'_>) -> Option<usize> {
    let rows = data.sequences().next().filter(|_| data.columns() == 1)?;
    let series = &data.values()[..rows.end.min(ROWS)];
    let changes: Vec<f64> = series.windows(2).map(|y| y[1] - y[0]).collect();
    let seen = || changes.iter().enumerate().filter(|(_, change)| !change.is_nan());
    let count = seen().count();
    let misfit = |period: usize| {
        let mut phases = vec![(0.0, 0.0); period];
        for (row, change) in seen() {
            let (count, mean) = &mut phases[row % period];
            *count += 1.0;
            *mean += (change - *mean) / *count;
        }
        seen().map(|(row, change)| (change - phases[row % period].1).powi(2)).sum::<f64>()
    };
    // A noise-free pattern also fits at each multiple of its period, up to rounding. The lower bound on
    // the unexplained share makes those fits equal, so that BIC picks the shortest period.
    let (whole, n) = (misfit(1), count as f64);
    let shares = (1..=LONGEST.min(count / LEAST_PERIODS))
        .map(|period| (period, (misfit(period) / whole).max(1e-12)));
    let bic = |&(period, share): &(usize, f64)| n * share.ln() + period as f64 * n.ln();
    let (period, share) = shares.min_by(|a, b| bic(a).total_cmp(&bic(b)))?;
    let is_clear = share * (n - 1.0) / (n - period as f64) < 0.5 && bic(&(period, share)) < -10.0;
    let size: f64 = seen().map(|(_, change)| change * change).sum();
    let is_no_cycle = || {
        let [without, with] = [1, period].map(|period| innovations(series, period));
        n * (with / without).ln() + (period - 1) as f64 * n.ln() < 0.0
    };
    (period > 1 && is_clear && whole > 1e-12 * size && is_no_cycle()).then_some(period)
}

/// The residual sum of squares when a value is regressed on seasonal dummies and on the two values
/// before it. The seasonal means are removed first, and then the two lags by Gram–Schmidt.
fn innovations(series: &[f64], period: usize) -> f64 {
    let whole = series.windows(3).enumerate().filter(|(_, y)| y.iter().all(|y| !y.is_nan()));
    let mut rows: Vec<_> = whole.map(|(row, y)| (row % period, [y[0], y[1], y[2]])).collect();
    let mut phases = vec![(0.0, [0.0; 3]); period];
    for (phase, y) in &rows {
        let (count, means) = &mut phases[*phase];
        *count += 1.0;
        (0..3).for_each(|j| means[j] += (y[j] - means[j]) / *count);
    }
    rows.iter_mut().for_each(|(phase, y)| (0..3).for_each(|j| y[j] -= phases[*phase].1[j]));
    let dot = |rows: &[(usize, [f64; 3])], i: usize, j: usize| -> f64 {
        rows.iter().map(|(_, y)| y[i] * y[j]).sum()
    };
    for (i, j) in [(0, 1), (0, 2), (1, 2)] {
        let coefficient = dot(&rows, i, j) / dot(&rows, i, i).max(f64::MIN_POSITIVE);
        rows.iter_mut().for_each(|(_, y)| y[j] -= coefficient * y[i]);
    }
    dot(&rows, 2, 2)
}
