//! Short and long eruptions, and the observed states that a Markov chain makes of them.

use estep_em::Data;

use crate::numeric::{column, median};

/// The fewest training rows that a pair of eruption classes needs to get a separate Gaussian.
pub(super) const FEWEST_ROWS: usize = 10;

/// The threshold, and whether each eruption reaches it: 3 minutes, unless that is near one end of
/// the durations.
pub(super) fn is_long(data: Data<'_>) -> (f64, Vec<bool>) {
    let durations = column(data, 0);
    let share =
        durations.iter().filter(|&&duration| duration >= 3.0).count() as f64 / data.rows() as f64;
    let threshold = if (0.2..=0.8).contains(&share) { 3.0 } else { median(&durations) };
    (threshold, durations.iter().map(|&duration| duration >= threshold).collect())
}

/// The number of states, and each row's. With one lag the state is the eruption's class. With two,
/// a class is divided by the class before it, unless one of its halves would be rare; the first
/// row's state is then unknown.
pub(super) fn observed_states(
    data: Data<'_>,
    lags: usize,
    training_rows: usize,
) -> (usize, Vec<Option<usize>>) {
    let long = is_long(data).1;
    let count = |pair: [bool; 2]| long[..training_rows].windows(2).filter(|w| w == &pair).count();
    let divided = [false, true]
        .map(|now| lags > 1 && count([false, now]).min(count([true, now])) >= FEWEST_ROWS);
    let [short_states, long_states] = divided.map(|divided| 1 + usize::from(divided));
    let state = |t: usize| {
        let half = divided[usize::from(long[t])] && long[t.checked_sub(1)?];
        Some(if long[t] { short_states } else { 0 } + usize::from(half))
    };
    (short_states + long_states, (0..long.len()).map(state).collect())
}
