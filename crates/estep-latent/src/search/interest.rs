//! Which rows a fit explains badly, and so should be in the subsample for its moves.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use estep_em::Interest;
use estep_family::Data;

/// The sampling priorities of rows that have these `states` and `log_densities`, given each state's share
/// of all rows. Densities of different sets of columns are not comparable, so a row's log-density is
/// compared with the mean over the rows that have the same state and the same pattern of missing cells.
pub fn interest(
    data: Data<'_>,
    states: &[usize],
    log_densities: &[f64],
    shares: &[f64],
) -> Vec<Interest> {
    let mut kinds = HashMap::new();
    let mut kind = |row: usize| {
        if !data.has_missing() {
            return states[row];
        }
        let mut gaps = DefaultHasher::new();
        data.row(row).iter().for_each(|value| value.is_nan().hash(&mut gaps));
        let next = kinds.len();
        *kinds.entry((states[row], gaps.finish())).or_insert(next)
    };
    let peers: Vec<usize> = (0..data.rows()).map(&mut kind).collect();
    let mut sums = vec![(0.0, 0.0); kinds.len().max(shares.len())];
    for (&kind, log_density) in peers.iter().zip(log_densities) {
        sums[kind] = (sums[kind].0 + log_density, sums[kind].1 + 1.0);
    }
    let rate = |row: usize| {
        let (sum, count) = sums[peers[row]];
        Interest {
            surprise: sum / count - log_densities[row],
            rarity: shares[states[row]].max(f64::EPSILON).recip(),
        }
    };
    (0..data.rows()).map(rate).collect()
}

/// The share of the rows that each of `count` states has.
pub fn shares_of(states: &[usize], count: usize) -> Vec<f64> {
    let mut shares = vec![0.0; count];
    states.iter().for_each(|&state| shares[state] += 1.0 / states.len() as f64);
    shares
}
