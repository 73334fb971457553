//! One order for the states, whichever start found them.

use crate::{ColumnType, Family, Moments};

/// The states by ascending mean of the first column. Ties are broken by the later columns, and then by
/// descending `tie_break`. Before they are compared, means are rounded to a hundredth of a standard
/// deviation.
pub fn canonical_order<F: Family>(family: &F, tie_break: impl Fn(usize) -> f64) -> Vec<usize> {
    let moments: Vec<_> = (0..family.states()).map(|state| family.moments(state)).collect();
    let mut keys = vec![Vec::new(); moments.len()];
    let nominal = Moments::types(family).into_iter().map(ColumnType::is_nominal);
    for (column, is_nominal) in nominal.enumerate().take(moments[0].means.len()) {
        let lowest = moments.iter().map(|m| m.means[column]).fold(f64::INFINITY, f64::min);
        // Heavy tails may leave a state with no variance.
        let finite = |variance: f64| if variance.is_finite() { variance } else { 0.0 };
        let mut variances: Vec<f64> = moments.iter().map(|m| finite(m.variances[column])).collect();
        variances.sort_by(f64::total_cmp);
        // The standard deviation of a rare symbol is near 0, so probabilities get a fixed scale.
        let deviation = if is_nominal { 0.5 } else { variances[(variances.len() - 1) / 2].sqrt() };
        let step = (0.01 * deviation).max(1e-200);
        for (key, state) in keys.iter_mut().zip(&moments) {
            key.push(((state.means[column] - lowest) / step).round());
        }
    }
    let mut order: Vec<usize> = (0..moments.len()).collect();
    order.sort_by(|&a, &b| {
        let first_difference =
            keys[a].iter().zip(&keys[b]).map(|(x, y)| x.total_cmp(y)).find(|order| order.is_ne());
        first_difference.unwrap_or_else(|| tie_break(b).total_cmp(&tie_break(a)))
    });
    order
}
