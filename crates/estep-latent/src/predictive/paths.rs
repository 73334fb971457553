//! The forecast of a model with lags, as a mixture of normals: one for each path of states.
//!
//! Student's t is a normal whose variance is divided by a gamma variate, so a path also picks that
//! variate, from the nodes of a quadrature. Paths multiply at each step. Once there would be too many,
//! those of one phase that are most alike are merged into one that has their mean and
//! covariance.

use std::collections::BinaryHeap;

use estep_family::parts::StudentT;
use estep_family::{Marginal, Result};
use estep_numeric::limits::require_finite;

use super::Emissions;
use crate::forecast::Origin;
use crate::lags::Lagged;
use crate::phases::{Phase, Phases};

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
pub(super) struct Paths<'a> {
    phases: Phases<'a>,
    /// For each phase, the paths that end in it: the probability of each, and the mean and the covariance
    /// of the latest P rows given it, where P is the number of lags.
    by_phase: Vec<Vec<(f64, Lagged)>>,
    accuracy: Accuracy,
}

impl<'a> Paths<'a> {
    pub(super) fn new(origin: Origin<'a>) -> Result<Self> {
        let (phases, known) = (Phases::new(origin), Lagged::known(origin.past)?);
        let by_phase = phases.all.iter().map(|phase| vec![(phase.probability, known.clone())]);
        Ok(Self { by_phase: by_phase.collect(), phases, accuracy: EXACT })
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

        self.phases.advance(next, states);
        let mut by_phase = Vec::new();
        for (phases, components) in self.phases.by_state().zip(&components) {
            let arrivals = Vec::from_iter(phases.iter().map(|phase| self.arriving(phase)));
            let are_too_many = arrivals.iter().map(Vec::len).sum::<usize>() > kept;
            let of_state: f64 = phases.iter().map(|phase| phase.probability).sum();
            for (phase, arriving) in phases.iter().zip(&arrivals) {
                // A state's phases share its paths in proportion to their probabilities.
                let share = if are_too_many { phase.probability / of_state } else { 1.0 };
                let mut paths = Vec::new();
                for (weight, before) in merged(arriving, (share * kept as f64).ceil() as usize) {
                    for (nodes, component) in components {
                        let predicted = before.predicted(component);
                        for &(share, inflation) in nodes {
                            let rows = predicted.clone().with_noise(component, inflation);
                            paths.push((weight * component.weight * share, rows));
                        }
                    }
                }
                by_phase.push(paths);
            }
            if are_too_many {
                self.accuracy = MERGED;
            }
        }
        for (j, marginal) in marginals.iter_mut().enumerate() {
            marginal.clear();
            for (weight, Lagged { mean, covariance }) in by_phase.iter().flatten() {
                let scale = require_finite(covariance[(j, j)].sqrt(), "the forecast")?;
                let law = StudentT { centre: mean[j], scale, degrees: f64::INFINITY };
                marginal.add(*weight, Box::new(law));
            }
        }
        self.by_phase = by_phase;
        Ok(())
    }

    /// The paths that can lead to a phase, each with the probability that it occurs and does so.
    fn arriving(&self, phase: &Phase) -> Vec<(f64, &Lagged)> {
        let moved = self.phases.sources(phase).iter().flat_map(|&(from, chance)| {
            self.by_phase[from].iter().map(move |(weight, rows)| (weight * chance, rows))
        });
        moved.filter(|&(weight, _)| weight > 0.0).collect()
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
