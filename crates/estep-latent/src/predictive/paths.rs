//! The forecast of a model with lags, as a mixture of normals: one for each path of states.
//!
//! Student's t is a normal whose variance is divided by a gamma variate, so a path also picks that
//! variate, from the nodes of a quadrature. Paths multiply at each step. Once there would be too many,
//! those that are most alike are merged into one that has their mean and covariance.

use std::collections::BinaryHeap;

use estep_family::parts::{Past, StudentT};
use estep_family::{Marginal, Result};
use estep_numeric::limits::require_finite;

use super::Emissions;
use crate::lags::Lagged;

/// How finely a step is computed.
#[derive(Clone, Copy, PartialEq)]
struct Accuracy {
    /// The most paths after the step, unless each state would then have fewer than [`LEAST_KEPT`] before it.
    paths: usize,
    /// The spacing of the quadrature, and the least weight of a node relative to the largest.
    spacing: f64,
    least_weight: f64,
}

/// Used until paths first have to be merged. The quadrature is then accurate to about 10⁻⁹.
const EXACT: Accuracy = Accuracy { paths: 8192, spacing: 0.6, least_weight: 1e-10 };
/// Used once paths have been merged, when merging would undo the accuracy of a finer quadrature.
const MERGED: Accuracy = Accuracy { paths: 1024, spacing: 1.1, least_weight: 1e-5 };
const LEAST_KEPT: usize = 16;
/// Fewer paths are kept if their covariances would hold more numbers than this.
const MOST_NUMBERS: usize = 1 << 24;

/// The paths so far.
pub(super) struct Paths {
    /// The probability of each path, and the state that it ends in.
    ends: Vec<(f64, usize)>,
    /// The mean and the covariance of the latest P rows, given each path, where P is the number of lags.
    rows: Vec<Lagged>,
    accuracy: Accuracy,
}

impl Paths {
    pub(super) fn new(belief: Option<&[f64]>, past: &Past) -> Result<Self> {
        let ends: Vec<_> = belief.unwrap_or(&[1.0]).iter().copied().zip(0..).collect();
        Ok(Self { rows: vec![Lagged::known(past)?; ends.len()], ends, accuracy: EXACT })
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
        let (states, accuracy) = (family.states(), self.accuracy);
        let components_of = |state| {
            let components = family.law(state, inputs).autoregression().into_iter();
            Vec::from_iter(components.map(|ar| (nodes(ar.degrees_of_freedom, accuracy), ar)))
        };
        let components: Vec<_> = (0..states).map(components_of).collect();
        let branches: usize = components.iter().flatten().map(|(nodes, _)| nodes.len()).sum();
        let numbers = branches * (family.lags() * marginals.len()).pow(2);
        let kept = (accuracy.paths / branches).max(LEAST_KEPT).min(MOST_NUMBERS / numbers).max(1);

        let (mut ends, mut rows) = (Vec::new(), Vec::new());
        for (state, components) in components.iter().enumerate() {
            // In a mixture, `next` has only one row.
            let arrives =
                |&(p, from): &(f64, usize)| p * next[(from * states + state) % next.len()];
            let arriving = self.ends.iter().map(arrives).zip(&self.rows);
            let arriving: Vec<_> = arriving.filter(|&(weight, _)| weight > 0.0).collect();
            if arriving.len() > kept {
                self.accuracy = MERGED;
            }
            for (weight, before) in merged(&arriving, kept) {
                for (nodes, component) in components {
                    let predicted = before.predicted(component);
                    for &(share, inflation) in nodes {
                        ends.push((weight * component.weight * share, state));
                        rows.push(predicted.clone().with_noise(component, inflation));
                    }
                }
            }
        }
        for (j, marginal) in marginals.iter_mut().enumerate() {
            marginal.clear();
            for (&(weight, _), Lagged { mean, covariance }) in ends.iter().zip(&rows) {
                let scale = require_finite(covariance[(j, j)].sqrt(), "the forecast")?;
                let law = StudentT { centre: mean[j], scale, degrees: f64::INFINITY };
                marginal.add(weight, Box::new(law));
            }
        }
        (self.ends, self.rows) = (ends, rows);
        Ok(())
    }
}

/// The weights and the values of 1/u, for a gamma variate u with mean 1 and shape ν/2, where ν is
/// `degrees`. They come from the trapezoid rule in t = ln u, whose density is proportional to exp(ν (t −
/// eᵗ) / 2).
fn nodes(degrees: f64, Accuracy { spacing, least_weight, .. }: Accuracy) -> Vec<(f64, f64)> {
    if degrees.is_infinite() {
        return vec![(1.0, 1.0)];
    }
    let step = spacing / (1.0 + 0.25 * degrees).sqrt();
    let node = |log: f64| ((0.5 * degrees * (log - log.exp_m1())).exp(), (-log).exp());
    let side = |first: u32, step: f64| {
        let nodes = (first..).map(move |index| node(f64::from(index) * step));
        nodes.take_while(move |&(weight, _)| weight > least_weight)
    };
    let nodes: Vec<_> = side(0, step).chain(side(1, -step)).collect();
    let total: f64 = nodes.iter().map(|(weight, _)| weight).sum();
    nodes.into_iter().map(|(weight, inflation)| (weight / total, inflation)).collect()
}

/// At most `most` paths, with their weights. All the paths begin in one group. The group whose members
/// differ most is cut in two until there are that many, and each group is then pooled.
fn merged(paths: &[(f64, &Lagged)], most: usize) -> Vec<(f64, Lagged)> {
    if paths.len() <= most {
        return paths.iter().map(|&(weight, rows)| (weight, rows.clone())).collect();
    }
    // For each variable, the mean and the log standard deviation of every path.
    let of_variable = |i: usize| {
        let log_deviation =
            |rows: &Lagged| 0.5 * rows.covariance[(i, i)].max(f64::MIN_POSITIVE).ln();
        Vec::from_iter(paths.iter().map(|(_, rows)| [rows.mean[i], log_deviation(rows)]))
    };
    let features: Vec<_> = (0..paths[0].1.mean.nrows()).map(of_variable).collect();
    // The priority of a group's best cut, the number of members below that cut, and the members.
    let group = |mut members: Vec<usize>| {
        let weight: f64 = members.iter().map(|&path| paths[path].0).sum();
        let (mut widest, mut cut) = (0.0, None);
        for values in &features {
            let average = |term: &dyn Fn([f64; 2]) -> [f64; 2]| {
                members.iter().fold([0.0; 2], |sums, &path| {
                    let (share, terms) = (paths[path].0 / weight, term(values[path]));
                    [sums[0] + share * terms[0], sums[1] + share * terms[1]]
                })
            };
            // Means are compared in units of the group's typical standard deviation.
            let centre = average(&|pair| pair);
            let unit = centre[1].exp();
            let variances = average(&|[mean, log_deviation]| {
                [((mean - centre[0]) / unit).powi(2), (log_deviation - centre[1]).powi(2)]
            });
            for kind in 0..2 {
                let has_side = |above: bool| {
                    members.iter().any(|&path| (values[path][kind] > centre[kind]) == above)
                };
                if variances[kind] > widest && has_side(true) && has_side(false) {
                    (widest, cut) = (variances[kind], Some((values, kind, centre[kind])));
                }
            }
        }
        let is_above =
            |&path: &usize| cut.is_some_and(|(values, kind, at)| values[path][kind] > at);
        let above: Vec<usize> = members.extract_if(.., |path| is_above(path)).collect();
        let below = members.len();
        members.extend(above);
        // Pooling keeps the first two moments, so its error grows as weight × variance². Positive
        // floats sort as their bits do.
        ((weight.sqrt() * widest).to_bits(), below, members)
    };
    let mut groups = BinaryHeap::from([group((0..paths.len()).collect())]);
    while groups.len() < most && groups.peek().is_some_and(|(priority, ..)| *priority > 0) {
        let Some((_, below, mut members)) = groups.pop() else { break };
        groups.extend([group(members.split_off(below)), group(members)]);
    }
    let pool = |(.., members): (u64, usize, Vec<usize>)| {
        let members: Vec<_> = members.into_iter().map(|path| paths[path]).collect();
        (members.iter().map(|(weight, _)| weight).sum(), Lagged::pooled(&members))
    };
    groups.into_iter().map(pool).collect()
}
