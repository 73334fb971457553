//! Exercise 1: a sum or an integral of a product is the product of the sums or integrals.

use std::f64::consts::{PI, TAU};

use anyhow::Result;

use crate::inputs::Inputs;
use crate::numeric::tuples;
use crate::results::Results;

pub(crate) fn run(_: &Inputs, results: &mut Results) -> Result<()> {
    let (values, factors) = (4, 8);
    let f = |m: usize, a: usize| 0.5 + ((m + 1) as f64 * (a + 1) as f64).sin();
    // BEGIN sums
    let term = |a: Vec<usize>| (0..factors).map(|m| f(m, a[m])).product::<f64>();
    let long: f64 = tuples(values, factors).map(term).sum();
    let sum = |m: usize| (0..values).map(|a| f(m, a)).sum::<f64>();
    let short: f64 = (0..factors).map(sum).product();
    // END
    results
        .at("sums")
        .count("values", values)
        .count("factors", factors)
        .count("terms", tuples(values, factors).count())
        .pin("long", long)
        .pin("short", short);
    integrals(results);
    Ok(())
}

/// On a grid along the axes the two sides would agree by 1.1 alone, so this grid is turned.
fn integrals(results: &mut Results) {
    const STEP: f64 = 0.3;
    const TURN: [[f64; 3]; 3] = [[2.0, 3.0, 6.0], [3.0, -6.0, 2.0], [6.0, 2.0, -3.0]];
    let f: [fn(f64) -> f64; 3] =
        [|x| (-x * x).exp(), |x| x.cosh().powi(-2), |x| x * x * (-x * x / 2.0).exp()];
    let grid: Vec<f64> = (-45..=45).map(|i| STEP * f64::from(i)).collect();

    let integrand = |cell: Vec<usize>| {
        // The rows of TURN are orthogonal, and of length 7.
        let x = |m: usize| (0..3).map(|j| TURN[m][j] / 7.0 * grid[cell[j]]).sum();
        (0..3).map(|m| f[m](x(m))).product::<f64>()
    };
    let volume = tuples(grid.len(), 3).map(integrand).sum::<f64>() * STEP.powi(3);
    let along = |f: &fn(f64) -> f64| grid.iter().map(|&x| f(x) * STEP).sum::<f64>();
    results
        .at("integrals")
        .count("points", grid.len().pow(3))
        .pin("volume", volume)
        .pin("product", f.iter().map(along).product())
        .pin("exact", PI.sqrt() * 2.0 * TAU.sqrt());
}
