//! The forecast of a model with lags, as a mixture of normals: one for each path of states.
//!
//! Student's noise is normal given its gamma weight, so a path also picks that, from a quadrature.
//! Paths multiply at each step. Once there are too many, those that are most alike are merged, which
//! keeps their mean and covariance.

use std::collections::BinaryHeap;

use estep_family::parts::{Bell, Past};
use estep_family::{Marginal, Result};
use estep_numeric::limits::require_finite;

use super::Emissions;
use crate::lags::Lagged;

/// The paths that a step may make without any having been merged.
const EXACT_PATHS: usize = 4096;
/// The paths that each state keeps all the same, unless they would need more than `MOST_NUMBERS`.
const LEAST_KEPT: usize = 128;
const MOST_NUMBERS: usize = 1 << 24;

/// The probability of a path, and the latest P rows given it.
type Path = (f64, Lagged);

/// The paths that end in each state.
pub(super) struct Paths(Vec<Vec<Path>>);

impl Paths {
    pub(super) fn new(belief: Option<&[f64]>, past: &Past) -> Result<Self> {
        let known = Lagged::known(past)?;
        Ok(Self(belief.unwrap_or(&[1.0]).iter().map(|&p| vec![(p, known.clone())]).collect()))
    }

    /// Moves on a row with the probabilities that [`crate::linkage::Linkage::next`] gives, and sets
    /// `marginals` to those of that row.
    pub(super) fn advance(
        &mut self,
        family: &dyn Emissions,
        next: &[f64],
        inputs: &[f64],
        marginals: &mut [Marginal],
    ) -> Result<()> {
        let states = family.states();
        let parts_of = |state| {
            let parts = family.law(state, inputs).autoregression().into_iter();
            Vec::from_iter(parts.map(|part| (stretches(part.degrees_of_freedom), part)))
        };
        let parts: Vec<_> = (0..states).map(parts_of).collect();
        let branches = parts.iter().flatten().map(|part| part.0.len()).sum::<usize>() * states;
        let numbers = branches * (family.lags() * marginals.len()).pow(2);
        let kept = (EXACT_PATHS / branches).max(LEAST_KEPT).min(MOST_NUMBERS / numbers).max(1);

        marginals.iter_mut().for_each(Marginal::clear);
        let mut later = Vec::new();
        for (state, parts) in parts.iter().enumerate() {
            let mut own = Vec::new();
            for (paths, moves) in self.0.iter().zip(next.chunks(states).cycle()) {
                for ((before, lagged), (stretches, part)) in pairs(paths, parts) {
                    let weight = before * moves[state] * part.weight;
                    let possible = stretches.iter().filter(|(share, _)| weight * share > 0.0);
                    own.extend(
                        possible.map(|&(share, by)| (weight * share, lagged.advanced(part, by))),
                    );
                }
            }
            for (weight, Lagged { mean, covariance }) in &own {
                for (j, marginal) in marginals.iter_mut().enumerate() {
                    let scale = require_finite(covariance[(j, j)].sqrt(), "the forecast")?;
                    let law = Bell { centre: mean[j], scale, degrees: f64::INFINITY };
                    marginal.add(*weight, Box::new(law));
                }
            }
            later.push(merged(own, kept));
        }
        self.0 = later;
        Ok(())
    }
}

fn pairs<'a, A, B>(a: &'a [A], b: &'a [B]) -> impl Iterator<Item = (&'a A, &'a B)> {
    a.iter().flat_map(move |a| b.iter().map(move |b| (a, b)))
}

/// The probabilities and the values of 1/u, for u a gamma variate of mean 1 and shape ν/2. The
/// trapezoid rule in ln u gives them, to about 1e-9.
fn stretches(degrees: f64) -> Vec<(f64, f64)> {
    if degrees.is_infinite() {
        return vec![(1.0, 1.0)];
    }
    let step = 0.6 / (1.0 + 0.25 * degrees).sqrt();
    let node = |log: f64| ((0.5 * degrees * (log - log.exp_m1())).exp(), (-log).exp());
    let side = |first: u32, step: f64| {
        (first..).map(move |index| node(f64::from(index) * step)).take_while(|own| own.0 > 1e-10)
    };
    let nodes: Vec<_> = side(0, step).chain(side(1, -step)).collect();
    let total: f64 = nodes.iter().map(|node| node.0).sum();
    nodes.into_iter().map(|(weight, stretch)| (weight / total, stretch)).collect()
}

/// At most `most` paths. From one cell of them all, the least uniform cell is cut in two until there
/// are that many, and each cell is then pooled.
fn merged(paths: Vec<Path>, most: usize) -> Vec<Path> {
    if paths.len() <= most {
        return paths;
    }
    let features = |(_, own): &Path| {
        let variance = |i: usize| own.covariance[(i, i)].max(f64::MIN_POSITIVE);
        (0..own.mean.nrows()).map(|i| [own.mean[i], 0.5 * variance(i).ln()]).collect()
    };
    let features: Vec<Vec<[f64; 2]>> = paths.iter().map(features).collect();
    // A cell's members, ordered so that it is cut after the first few, behind the gain of that cut.
    let cell = |mut members: Vec<usize>| {
        let weight: f64 = members.iter().map(|&path| paths[path].0).sum();
        let average = |value: &dyn Fn(&[[f64; 2]]) -> f64| -> f64 {
            members.iter().map(|&path| paths[path].0 / weight * value(&features[path])).sum()
        };
        let mut widest = (0.0, (0, 0), 0.0);
        for i in 0..features[0].len() {
            // Means differ in units of the cell's typical deviation.
            let centre = [0, 1].map(|kind| average(&|own| own[i][kind]));
            for (kind, unit) in [centre[1].exp(), 1.0].into_iter().enumerate() {
                let spread = average(&|own| ((own[i][kind] - centre[kind]) / unit).powi(2));
                let is_cut = |above: bool| {
                    members.iter().any(|&path| (features[path][i][kind] > centre[kind]) == above)
                };
                if spread > widest.0 && is_cut(true) && is_cut(false) {
                    widest = (spread, (i, kind), centre[kind]);
                }
            }
        }
        let (spread, (i, kind), centre) = widest;
        let is_above = |path: &usize| features[*path][i][kind] > centre;
        members.sort_by_key(is_above);
        let below = members.partition_point(|path| !is_above(path));
        // Pooling is right to second order, so its error goes as weight × spread². The bits of
        // positive numbers are in their order.
        ((weight.sqrt() * spread).to_bits(), below, members)
    };
    let mut cells = BinaryHeap::from([cell((0..paths.len()).collect())]);
    while cells.len() < most && cells.peek().is_some_and(|worst| worst.0 > 0) {
        let Some((_, below, mut members)) = cells.pop() else { break };
        cells.extend([cell(members.split_off(below)), cell(members)]);
    }
    let pool = |(.., members): (u64, usize, Vec<usize>)| {
        let (weights, parts): (Vec<_>, Vec<_>) = members.iter().map(|&i| paths[i].clone()).unzip();
        (weights.iter().sum(), Lagged::pooled(&weights, &parts))
    };
    cells.into_iter().map(pool).collect()
}
