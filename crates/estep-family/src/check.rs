//! The properties that every [`Family`] should have, for use in tests beside those of
//! [`estep_em::check`]. Each panics if it fails.

use std::f64::consts::TAU;

use crate::{ColumnType, Data, Family, Marginal, Moments, log_densities, seeded};

/// The rows drawn from each state.
const DRAWS: usize = 4000;

/// Runs all the checks. The states of `family` should differ, and the data should suit it.
#[track_caller]
pub fn family<F: Family>(family: &F, data: Data<'_>) {
    reordered(family, data);
    moments(family, data.input(0));
    marginals(family, data.input(0));
}

/// Reordering moves each state's density to its new place. A family that cannot reorder passes.
#[track_caller]
pub fn reordered<F: Family>(family: &F, data: Data<'_>) {
    // With three states or more, this order differs from its inverse.
    let order: Vec<usize> = (1..family.states()).chain([0]).collect();
    let Some(moved) = family.reordered(&order) else { return };
    assert_eq!(moved.parameters(), family.parameters(), "reordering changed what is free");
    let [old, new] = [family, &moved].map(|family| log_densities(family, data).unwrap());
    for (state, &source) in order.iter().enumerate() {
        for (&new, &old) in new.col(state).iter().zip(old.col(source).iter()) {
            let is_same = new == old || (new - old).abs() <= 1e-11 * old.abs().max(1.0);
            assert!(is_same, "state {source} has the density {old}, and as state {state} {new}");
        }
    }
}

/// The moments of each state are those of its samples, to within five standard errors. An infinite
/// variance passes.
#[track_caller]
pub fn moments<F: Family>(family: &F, inputs: &[f64]) {
    let (mut random, mut row) = (seeded(0), vec![0.0; family.columns()]);
    let types = Moments::types(family);
    for state in 0..family.states() {
        let law = family.law(state, inputs);
        let stated = law.moments();
        let mut offsets = vec![Vec::new(); stated.means.len()];
        for _ in 0..DRAWS {
            law.draw(&[], &mut random, &mut row);
            let entries = entries(family, &row);
            assert_eq!(entries.len(), offsets.len(), "there is not one mean for each entry");
            for ((offsets, x), mean) in offsets.iter_mut().zip(entries).zip(&stated.means) {
                offsets.push(x - mean);
            }
        }
        for (entry, (offsets, &variance)) in offsets.iter().zip(&stated.variances).enumerate() {
            let is_angle = types[entry] == ColumnType::Angle;
            let term = |x: f64, power: i32| match power {
                1 if is_angle => x.sin(),
                _ if is_angle => (2.0 * (0.5 * x).sin()).powi(power),
                _ => x.powi(power),
            };
            let [first, second, fourth] = [1, 2, 4]
                .map(|power| offsets.iter().map(|&x| term(x, power)).sum::<f64>() / DRAWS as f64);
            // The second term allows for an outcome so rare that it was hardly drawn.
            let allowed = |spread: f64| 5.0 * (spread / DRAWS as f64).sqrt() + 5.0 / DRAWS as f64;
            let place = format!("entry {entry} of state {state}");
            assert!(first.abs() <= allowed(variance), "the mean of {place} is off by {first}");
            assert!(
                variance == f64::INFINITY || (second - variance).abs() <= allowed(fourth),
                "the variance of {place} is {second}, not {variance}"
            );
        }
    }
}

/// The marginals of each state are those of its samples: each of a few quantiles has the share of
/// them below it that it should. A family that gives none passes.
#[track_caller]
pub fn marginals<F: Family>(family: &F, inputs: &[f64]) {
    let (mut random, columns) = (seeded(0), family.columns());
    let (blank, mut rows) = (vec![f64::NAN; columns], vec![0.0; DRAWS * columns]);
    let regressors =
        [&inputs[..family.input_columns()], &vec![1.0; family.lags() * columns]].concat();
    for state in 0..family.states() {
        let mut all = Vec::from_iter((0..columns).map(|j| Marginal::new(family.column_type(j))));
        let law = family.law(state, &regressors);
        law.marginals(&blank, &mut |j, weight, law| all[j].add(weight, law));
        for row in rows.chunks_mut(columns) {
            law.draw(&[], &mut random, row);
        }
        for (j, marginal) in all.iter().enumerate().filter(|own| !own.1.is_empty()) {
            let is_angle = family.column_type(j) == ColumnType::Angle;
            let centre = if is_angle { marginal.mean() } else { 0.0 };
            let turned = |x: f64| if is_angle { x - TAU * ((x - centre) / TAU).round() } else { x };
            for probability in [0.05, 0.3, 0.6, 0.95] {
                let at = match family.symbols(j) {
                    Some(count) => (probability * count as f64).floor(),
                    None => marginal.quantile(probability),
                };
                let draws = rows[j..].iter().step_by(columns).map(|&x| turned(x));
                let halves: f64 = draws.map(|x| f64::from(x < at) + f64::from(x <= at)).sum();
                let (found, stated) = (0.5 * halves / DRAWS as f64, marginal.distribution(at));
                let allowed = 5.0 * ((stated * (1.0 - stated) * DRAWS as f64).abs().sqrt() + 1.0);
                assert!(
                    (found - stated).abs() * DRAWS as f64 <= allowed,
                    "column {j} of state {state} is below {at} with probability {found}, not {stated}"
                );
            }
        }
    }
}

/// A row with each symbol replaced by the indicators of its column's symbols.
fn entries<F: Family>(family: &F, row: &[f64]) -> Vec<f64> {
    let expand = |(column, &x): (usize, &f64)| match family.symbols(column) {
        Some(count) => (0..count).map(|symbol| f64::from(symbol as f64 == x)).collect(),
        None => vec![x],
    };
    row.iter().enumerate().flat_map(expand).collect()
}
