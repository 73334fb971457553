//! The properties that every [`Family`] should have, for use in tests beside those of
//! [`estep_em::check`], and helpers for testing a family without a model. Each panics if it fails.

use std::f64::consts::TAU;

use crate::block::Packed;
use crate::faer::Mat;
use crate::rand::RngExt;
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
            // Five standard errors of a mean of draws with the variance `spread`. The second term allows
            // for an outcome so rare that it was hardly drawn.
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

/// The marginals of each state agree with its samples: at each of a few quantiles, the share of the samples
/// below it is the stated probability. A family that gives none passes.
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
        for (j, marginal) in all.iter().enumerate().filter(|(_, marginal)| !marginal.is_empty()) {
            let is_angle = family.column_type(j) == ColumnType::Angle;
            let centre = if is_angle { marginal.mean() } else { 0.0 };
            let near_centre =
                |x: f64| if is_angle { x - TAU * ((x - centre) / TAU).round() } else { x };
            for probability in [0.05, 0.3, 0.6, 0.95] {
                let at = match family.symbols(j) {
                    Some(count) => (probability * count as f64).floor(),
                    None => marginal.quantile(probability),
                };
                let draws = rows[j..].iter().step_by(columns).map(|&x| near_centre(x));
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

/// On every instruction set, a row has the `expected` log-density in state 0, to 9 digits.
#[track_caller]
pub fn density(family: &impl Family, row: &[f64], expected: f64) {
    // The copies fill some vectors and part of another.
    let values = row.repeat(11);
    estep_logspace::simd::on_each_instruction_set(|| {
        let table = log_densities(family, Data::from_rows(&values, row.len()).unwrap()).unwrap();
        table
            .col(0)
            .iter()
            .for_each(|&found| estep_em::check::close(found, expected, 1e-9, "density"));
    });
}

/// In the first column of state 0, each value has the quantile residual that is paired with it, and the
/// quantiles invert the distribution function.
#[track_caller]
pub fn residuals(family: &impl Family, pairs: &[(f64, f64)]) {
    use estep_em::check::close;

    let mut marginal = Marginal::new(family.column_type(0));
    family.law(0, &[]).marginals(&vec![f64::NAN; family.columns()], &mut |column, weight, law| {
        marginal.add(weight * f64::from(column == 0), law);
    });
    pairs
        .iter()
        .for_each(|&(x, z)| close(marginal.residual(x), z, 2e-9, &format!("the residual of {x}")));
    for p in [1e-9, 0.025, 0.45, 0.5, 0.55, 1.0 - 1e-9] {
        let (x, what) = (marginal.quantile(p), format!("the quantile at {p}"));
        if family.column_type(0) == ColumnType::Count {
            let [before, after] = [-0.5, 0.5].map(|half| marginal.distribution(x + half));
            assert!(x.fract() == 0.0 && before < p && p <= after + 1e-14, "{what} is {x}");
            close(marginal.density(x), after - before, 1e-12, &what);
        } else if family.column_type(0) == ColumnType::Real || ![0.0, 1.0].contains(&x) {
            // Quantiles may round to the ends of a range.
            close(marginal.residual(x), crate::normal_quantile(p), 1e-7, &what);
        }
    }
}

/// Rows drawn from each state in turn, with this share of their cells missing, and random rows × K weights
/// for them. If any cells are missing, so is all of row 5.
pub fn weighted_rows(family: &impl Family, rows: usize, missing: f64) -> (Vec<f64>, Mat<f64>) {
    let (mut random, mut values) = (seeded(1), vec![0.0; rows * family.columns()]);
    for (index, row) in values.chunks_mut(family.columns()).enumerate() {
        family.sample(index % family.states(), &mut random, row);
        let is_blank = missing > 0.0 && index == 5;
        row.iter_mut()
            .filter(|_| is_blank || random.random_bool(missing))
            .for_each(|x| *x = f64::NAN);
    }
    (values, Mat::from_fn(rows, family.states(), |_, _| random.random()))
}

/// The family after one M-step with no prior, on rows that have these rows × K `weights`.
#[track_caller]
pub fn updated<F: Family>(family: &F, data: Data<'_>, weights: &Mat<f64>) -> F {
    let statistics = Packed::new(family, data).unwrap().statistics(family, data, weights.as_ref());
    family.update(&statistics, None).unwrap()
}

/// A row with each symbol replaced by the indicators of its column's symbols.
fn entries<F: Family>(family: &F, row: &[f64]) -> Vec<f64> {
    let expand = |(column, &x): (usize, &f64)| match family.symbols(column) {
        Some(count) => (0..count).map(|symbol| f64::from(symbol as f64 == x)).collect(),
        None => vec![x],
    };
    row.iter().enumerate().flat_map(expand).collect()
}
