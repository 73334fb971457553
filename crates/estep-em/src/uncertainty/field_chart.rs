//! Unconstrained coordinates (a chart) for a model with [`Model::gradient`], chosen by the domain of each
//! field. An entry is one number of a field, and entries are indexed across all fields in order.
//!
//! | domain | coordinate |
//! | --- | --- |
//! | positive | ln x |
//! | probability | ln p/(1 − p) |
//! | simplex | ln pᵢ/p₀, against the largest |
//! | covariance | see [`Covariances`] |
//! | real | in standard deviations of the noise; for a coefficient, per standard deviation of its regressor |
//!
//! The coordinates do not depend on the units of the data, and a step of 1 in any of them is large.

use std::ops::Range;

use super::covariances::{Covariances, root, singular};
use super::regressors::{Regressors, regressor_axis};
use super::{FlatOutcome, Withheld};
use crate::{Axis, Chart, Described, Domain, Field, Model, Parameters, Prior, Result, Role};

/// If the likelihood is flat in a probability, the probability is reported as on the boundary when it is
/// within this distance of its bound, and otherwise as not identified.
const RARE: f64 = 0.1;

/// Some coordinates, with the entries that they move.
enum Block {
    /// One coordinate, which adds a multiple of itself to each entry.
    Linear(Vec<(usize, f64)>),
    Log(usize),
    Logit(usize),
    /// A row of probabilities, and those of its entries that have a coordinate.
    Simplex(Range<usize>, Vec<usize>),
    Covariances(Covariances),
}

pub(super) struct FieldChart {
    origin: Parameters,
    blocks: Vec<Block>,
}

impl FieldChart {
    /// The chart in which the entries that are not `withheld` move, and the outcome for each
    /// coordinate if the likelihood is flat along it. Entries of singular covariances are added to
    /// `withheld`. `offsets` has the place of each field's first entry.
    pub(super) fn new(
        origin: &Parameters,
        offsets: &[usize],
        withheld: &mut [Option<Withheld>],
        prior: &Prior,
    ) -> (Self, Vec<FlatOutcome>) {
        for (field, &first) in origin.fields.iter().zip(offsets) {
            for entry in singular(field).flat_map(|at| with_locations(origin, offsets, first + at))
            {
                withheld[entry] = withheld[entry].or(Some(Withheld::Boundary));
            }
        }
        let (mut blocks, mut flat_outcomes) = (Vec::new(), Vec::new());
        for (number, field) in origin.fields.iter().enumerate() {
            let first = offsets[number];
            let (value, is_free) =
                (|entry| field.values[entry - first], |e: usize| withheld[e].is_none());
            let free = (first..first + field.values.len()).filter(|&entry| is_free(entry));
            let mut if_flat = |entries, reason| flat_outcomes.push(FlatOutcome { entries, reason });
            match field.spec.domain {
                _ if field.fixed => {}
                Domain::Real => {
                    for terms in directions(origin, number, offsets, prior) {
                        if is_free(terms[0].0) {
                            if_flat(
                                terms.iter().map(|term| term.0).collect(),
                                Withheld::Unidentified,
                            );
                            blocks.push(Block::Linear(terms));
                        }
                    }
                }
                Domain::Positive => {
                    for entry in free.filter(|&entry| value(entry) > 0.0) {
                        if_flat(vec![entry], Withheld::Boundary);
                        blocks.push(Block::Log(entry));
                    }
                }
                Domain::Probability => {
                    for entry in free.filter(|&entry| value(entry) > 0.0 && value(entry) < 1.0) {
                        let is_rare = value(entry).min(1.0 - value(entry)) < RARE;
                        if_flat(
                            vec![entry],
                            if is_rare { Withheld::Boundary } else { Withheld::Unidentified },
                        );
                        blocks.push(Block::Logit(entry));
                    }
                }
                Domain::Simplex => {
                    let width = field.shape[field.shape.len() - 1];
                    for row in free.step_by(width).map(|start| start..start + width) {
                        let mut moving: Vec<usize> =
                            row.clone().filter(|&e| value(e) > 0.0).collect();
                        moving.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
                        moving.pop();
                        for &entry in &moving {
                            match value(entry) < RARE {
                                true => if_flat(vec![entry], Withheld::Boundary),
                                false => if_flat(row.clone().collect(), Withheld::Unidentified),
                            }
                        }
                        blocks.push(Block::Simplex(row, moving));
                    }
                }
                Domain::Covariance => {
                    let Some(covariances) = Covariances::new(field, first, &is_free) else {
                        continue;
                    };
                    for entries in covariances.entries() {
                        let all = entries
                            .into_iter()
                            .flat_map(|entry| with_locations(origin, offsets, entry));
                        if_flat(all.collect(), Withheld::Boundary);
                    }
                    blocks.push(Block::Covariances(covariances));
                }
                Domain::Shape | Domain::Input => {}
            }
        }
        (Self { origin: origin.clone(), blocks }, flat_outcomes)
    }

    /// Each block with its coordinates at a point.
    fn at<'a>(&'a self, mut at: &'a [f64]) -> impl Iterator<Item = (&'a Block, &'a [f64])> {
        self.blocks
            .iter()
            .map(move |block| (block, at.split_off(..block.dimension()).unwrap_or_default()))
    }

    fn values(&self, at: &[f64]) -> Vec<f64> {
        let fields = self.origin.fields.iter();
        let mut values: Vec<f64> = fields.flat_map(|field| &field.values).copied().collect();
        for (block, steps) in self.at(at).filter(|(_, steps)| steps.iter().any(|&step| step != 0.0))
        {
            match *block {
                Block::Linear(ref terms) => {
                    terms.iter().for_each(|&(entry, weight)| values[entry] += weight * steps[0]);
                }
                Block::Log(entry) => values[entry] *= steps[0].exp(),
                Block::Logit(entry) => {
                    let odds = values[entry] * steps[0].exp();
                    values[entry] = odds / (odds + (1.0 - values[entry]));
                }
                Block::Simplex(ref row, ref moving) => {
                    moving.iter().zip(steps).for_each(|(&entry, step)| values[entry] *= step.exp());
                    let total: f64 = values[row.clone()].iter().sum();
                    values[row.clone()].iter_mut().for_each(|value| *value /= total);
                }
                Block::Covariances(ref covariances) => covariances.set(steps, &mut values),
            }
        }
        values
    }

    fn parameters(&self, at: &[f64]) -> Parameters {
        let mut moved = self.origin.clone();
        let slots = moved.fields.iter_mut().flat_map(|field| &mut field.values);
        slots.zip(self.values(at)).for_each(|(slot, value)| *slot = value);
        moved
    }

    /// The gradient in the coordinates, by the chain rule from the gradient in the entries.
    fn chain_rule(&self, at: &[f64], in_entries: &[f64]) -> Vec<f64> {
        let (values, mut gradient) = (self.values(at), Vec::with_capacity(at.len()));
        let in_log = |entry: usize| values[entry] * in_entries[entry];
        for (block, steps) in self.at(at) {
            match *block {
                Block::Linear(ref terms) => {
                    gradient.push(
                        terms.iter().map(|&(entry, weight)| weight * in_entries[entry]).sum(),
                    );
                }
                Block::Log(entry) => gradient.push(in_log(entry)),
                Block::Logit(entry) => gradient.push(in_log(entry) * (1.0 - values[entry])),
                Block::Simplex(ref row, ref moving) => {
                    let total: f64 = row.clone().map(in_log).sum();
                    gradient
                        .extend(moving.iter().map(|&entry| in_log(entry) - values[entry] * total));
                }
                Block::Covariances(ref covariances) => {
                    covariances.chain_rule(steps, in_entries, &mut gradient)
                }
            }
        }
        gradient
    }
}

impl Block {
    fn dimension(&self) -> usize {
        match self {
            Self::Simplex(_, moving) => moving.len(),
            Self::Covariances(covariances) => covariances.dimension(),
            _ => 1,
        }
    }
}

/// An entry of a covariance. If it is a variance, also the means and the coefficients of its state and
/// column, whose errors would reflect only the floor of a collapsed variance.
fn with_locations(origin: &Parameters, offsets: &[usize], entry: usize) -> Vec<usize> {
    let number = offsets.partition_point(|&first| first <= entry) - 1;
    let (noise, at) = (&origin.fields[number], entry - offsets[number]);
    let side = noise.shape[noise.shape.len() - 1];
    let cell = if noise.is_diagonal() { at } else { at / side };
    let mut entries = vec![entry];
    for (field, first) in origin.fields.iter().zip(offsets) {
        if cell % side == at % side
            && noise_of(origin, field).is_some_and(|found| std::ptr::eq(found, noise))
        {
            let width: usize = field.shape[2..].iter().product();
            entries.extend((first + cell * width..).take(width));
        }
    }
    entries
}

/// The covariance field that goes with a field of means or coefficients: the one with the same group,
/// states and columns.
fn noise_of<'a>(origin: &'a Parameters, field: &Field) -> Option<&'a Field> {
    let is_noise = |other: &&Field| {
        let is_alike = other.group == field.group && other.axes.get(..2) == field.axes.get(..2);
        other.spec.domain == Domain::Covariance && is_alike
    };
    origin.fields.iter().find(is_noise).filter(|_| field.spec.domain == Domain::Real)
}

/// For each coordinate of a real field, the (entry, weight) pairs by which one unit of it moves the
/// parameters. A unit shifts a state's mean by one column of the Cholesky factor of its noise, per unit of
/// a whitened regressor. Any learned intercept moves too, so that the fit at the regressors' mean is
/// unchanged.
fn directions(
    origin: &Parameters,
    number: usize,
    offsets: &[usize],
    prior: &Prior,
) -> Vec<Vec<(usize, f64)>> {
    let field = &origin.fields[number];
    let regressors = Regressors::of(origin, number, prior);
    let (whitener, width) = (regressors.whitener(), regressors.means.len());
    let columns = if field.axes.get(1) == Some(&Axis::Column) { field.shape[1] } else { 1 };
    let noise = noise_of(origin, field);
    let is_regression = field.spec.role == Role::Intercepts || regressor_axis(field).is_some();

    let mut all = Vec::new();
    for state in 0..field.values.len() / (width * columns) {
        let root = noise.and_then(|noise| root(noise, state));
        for j in 0..columns {
            let shifts: Vec<(usize, f64)> = match (&root, noise) {
                (Some(root), _) => (j..columns).map(|i| (i, root[(i, j)])).collect(),
                (None, Some(noise)) => vec![(j, noise.covariance(state, j, j).sqrt())],
                // A regression with no noise term predicts logarithms or logits, which have no units.
                _ if is_regression || field.columns.is_empty() => vec![(j, 1.0)],
                _ => vec![(j, prior.columns()[field.columns[j]].spread)],
            };
            for combination in whitener.row_iter() {
                let mut terms = Vec::new();
                for &(i, shift) in &shifts {
                    let (cell, mut level) = (state * columns + i, 0.0);
                    for (term, &weight) in
                        combination.iter().enumerate().filter(|(_, weight)| **weight != 0.0)
                    {
                        terms.push((offsets[number] + cell * width + term, shift * weight));
                        level += shift * weight * regressors.means[term];
                    }
                    terms.extend(
                        regressors.intercepts.map(|number| (offsets[number] + cell, -level)),
                    );
                }
                all.push(terms);
            }
        }
    }
    all
}

impl<M: Model + Described> Chart<M> for FieldChart {
    fn dimension(&self) -> usize {
        self.blocks.iter().map(Block::dimension).sum()
    }

    fn model(&self, at: &[f64]) -> Result<M> {
        M::from_parameters(&self.parameters(at))
    }

    fn gradient(&self, at: &[f64], model: &M, statistics: &M::Statistics) -> Vec<f64> {
        let mut in_entries = Vec::new();
        model.gradient(statistics, &mut in_entries);
        self.chain_rule(at, &in_entries)
    }
}
