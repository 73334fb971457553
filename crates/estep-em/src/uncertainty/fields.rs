//! The chart that the domains of a model's fields give, for a model with [`Model::gradient`].
//!
//! | domain | coordinate |
//! | --- | --- |
//! | positive | ln x |
//! | probability | ln p/(1 − p) |
//! | simplex | ln pᵢ/p₀, against the largest |
//! | covariance | see [`Spread`] |
//! | real | in deviations of the noise, for each deviation of a regressor about its mean |
//!
//! None has units, and a step of 1 is a large one whatever the data.

use std::ops::Range;

use super::regressors::Regressors;
use super::spread::{Spread, root, singular};
use super::{Edge, Withheld};
use crate::{Axis, Chart, Described, Domain, Field, Model, Parameters, Prior, Result};

/// A probability that the data do not pin down is at its bound if it is nearer to it than this.
const RARE: f64 = 0.1;

/// Some coordinates, with the entries that they move.
enum Block {
    /// One coordinate, which adds a multiple of itself to each entry.
    Linear(Vec<(usize, f64)>),
    Log(usize),
    Logit(usize),
    /// A row of probabilities, and those of its entries that have a coordinate.
    Simplex(Range<usize>, Vec<usize>),
    Spread(Spread),
}

pub(super) struct FieldChart {
    origin: Parameters,
    blocks: Vec<Block>,
}

impl FieldChart {
    /// The chart in which the entries that are not `withheld` move, and an edge for each coordinate.
    /// It withholds more where a covariance is singular. `firsts` has the first entry of each field.
    pub(super) fn new(
        origin: &Parameters,
        firsts: &[usize],
        withheld: &mut [Option<Withheld>],
        prior: &Prior,
    ) -> (Self, Vec<Edge>) {
        for (field, &first) in origin.fields.iter().zip(firsts) {
            for entry in singular(field).flat_map(|at| with_locations(origin, firsts, first + at)) {
                withheld[entry] = withheld[entry].or(Some(Withheld::Boundary));
            }
        }
        let (mut blocks, mut edges) = (Vec::new(), Vec::new());
        for (number, field) in origin.fields.iter().enumerate() {
            let first = firsts[number];
            let (value, is_free) =
                (|entry| field.values[entry - first], |e: usize| withheld[e].is_none());
            let free = (first..first + field.values.len()).filter(|&entry| is_free(entry));
            let mut edge = |entries, reason| edges.push(Edge { entries, reason });
            match field.spec.domain {
                _ if field.fixed => {}
                Domain::Real => {
                    for terms in directions(origin, number, firsts, prior) {
                        if is_free(terms[0].0) {
                            edge(terms.iter().map(|term| term.0).collect(), Withheld::Unidentified);
                            blocks.push(Block::Linear(terms));
                        }
                    }
                }
                Domain::Positive => {
                    for entry in free.filter(|&entry| value(entry) > 0.0) {
                        edge(vec![entry], Withheld::Boundary);
                        blocks.push(Block::Log(entry));
                    }
                }
                Domain::Probability => {
                    for entry in free.filter(|&entry| value(entry) > 0.0 && value(entry) < 1.0) {
                        let is_rare = value(entry).min(1.0 - value(entry)) < RARE;
                        edge(
                            vec![entry],
                            if is_rare { Withheld::Boundary } else { Withheld::Unidentified },
                        );
                        blocks.push(Block::Logit(entry));
                    }
                }
                Domain::Simplex => {
                    let width = field.shape[field.shape.len() - 1];
                    for row in free.step_by(width).map(|start| start..start + width) {
                        let mut own: Vec<usize> = row.clone().filter(|&e| value(e) > 0.0).collect();
                        own.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
                        own.pop();
                        for &entry in &own {
                            match value(entry) < RARE {
                                true => edge(vec![entry], Withheld::Boundary),
                                false => edge(row.clone().collect(), Withheld::Unidentified),
                            }
                        }
                        blocks.push(Block::Simplex(row, own));
                    }
                }
                Domain::Covariance => {
                    let Some(spread) = Spread::new(field, first, &is_free) else { continue };
                    for entries in spread.entries() {
                        let all =
                            entries.into_iter().flat_map(|own| with_locations(origin, firsts, own));
                        edge(all.collect(), Withheld::Boundary);
                    }
                    blocks.push(Block::Spread(spread));
                }
                Domain::Shape | Domain::Input => {}
            }
        }
        (Self { origin: origin.clone(), blocks }, edges)
    }

    /// Each block with its share of a point.
    fn at<'a>(&'a self, mut at: &'a [f64]) -> impl Iterator<Item = (&'a Block, &'a [f64])> {
        self.blocks
            .iter()
            .map(move |own| (own, at.split_off(..own.dimension()).unwrap_or_default()))
    }

    fn values(&self, at: &[f64]) -> Vec<f64> {
        let fields = self.origin.fields.iter();
        let mut values: Vec<f64> = fields.flat_map(|field| &field.values).copied().collect();
        for (block, steps) in self.at(at).filter(|own| own.1.iter().any(|&step| step != 0.0)) {
            match *block {
                Block::Linear(ref terms) => {
                    terms.iter().for_each(|&(entry, weight)| values[entry] += weight * steps[0]);
                }
                Block::Log(entry) => values[entry] *= steps[0].exp(),
                Block::Logit(entry) => {
                    let odds = values[entry] * steps[0].exp();
                    values[entry] = odds / (odds + (1.0 - values[entry]));
                }
                Block::Simplex(ref row, ref own) => {
                    own.iter().zip(steps).for_each(|(&entry, step)| values[entry] *= step.exp());
                    let total: f64 = values[row.clone()].iter().sum();
                    values[row.clone()].iter_mut().for_each(|value| *value /= total);
                }
                Block::Spread(ref spread) => spread.set(steps, &mut values),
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

    /// The chain rule, from the `slopes` in the entries.
    fn pull_back(&self, at: &[f64], slopes: &[f64]) -> Vec<f64> {
        let (values, mut gradient) = (self.values(at), Vec::with_capacity(at.len()));
        let in_log = |entry: usize| values[entry] * slopes[entry];
        for (block, steps) in self.at(at) {
            match *block {
                Block::Linear(ref terms) => {
                    gradient
                        .push(terms.iter().map(|&(entry, weight)| weight * slopes[entry]).sum());
                }
                Block::Log(entry) => gradient.push(in_log(entry)),
                Block::Logit(entry) => gradient.push(in_log(entry) * (1.0 - values[entry])),
                Block::Simplex(ref row, ref own) => {
                    let total: f64 = row.clone().map(in_log).sum();
                    gradient.extend(own.iter().map(|&entry| in_log(entry) - values[entry] * total));
                }
                Block::Spread(ref spread) => spread.pull_back(steps, slopes, &mut gradient),
            }
        }
        gradient
    }
}

impl Block {
    fn dimension(&self) -> usize {
        match self {
            Self::Simplex(_, own) => own.len(),
            Self::Spread(spread) => spread.dimension(),
            _ => 1,
        }
    }
}

/// An entry of a covariance. If it is a variance, also the means and the coefficients of its state and
/// column, whose errors would only echo the floor that it has collapsed onto.
fn with_locations(origin: &Parameters, firsts: &[usize], entry: usize) -> Vec<usize> {
    let number = firsts.partition_point(|&first| first <= entry) - 1;
    let (noise, at) = (&origin.fields[number], entry - firsts[number]);
    let side = noise.shape[noise.shape.len() - 1];
    let cell = if noise.is_diagonal() { at } else { at / side };
    let mut entries = vec![entry];
    for (field, first) in origin.fields.iter().zip(firsts) {
        if cell % side == at % side
            && noise_of(origin, field).is_some_and(|own| std::ptr::eq(own, noise))
        {
            let width: usize = field.shape[2..].iter().product();
            entries.extend((first + cell * width..).take(width));
        }
    }
    entries
}

/// The covariances of the columns that a field gives the means of.
fn noise_of<'a>(origin: &'a Parameters, field: &Field) -> Option<&'a Field> {
    let is_noise = |own: &&Field| {
        let is_alike = own.group == field.group && own.axes.get(..2) == field.axes.get(..2);
        own.spec.domain == Domain::Covariance && is_alike
    };
    origin.fields.iter().find(is_noise).filter(|_| field.spec.domain == Domain::Real)
}

/// The entries and the weights of each coordinate of a real field.
fn directions(
    origin: &Parameters,
    number: usize,
    firsts: &[usize],
    prior: &Prior,
) -> Vec<Vec<(usize, f64)>> {
    let field = &origin.fields[number];
    let regressors = Regressors::of(origin, number, prior);
    let (mixes, width) = (regressors.whitener(), regressors.means.len());
    let columns = if field.axes.get(1) == Some(&Axis::Column) { field.shape[1] } else { 1 };
    let noise = noise_of(origin, field);

    let mut all = Vec::new();
    for state in 0..field.values.len() / (width * columns) {
        let root = noise.and_then(|noise| root(noise, state));
        for j in 0..columns {
            let shifts: Vec<(usize, f64)> = match (&root, noise) {
                (Some(root), _) => (j..columns).map(|i| (i, root[(i, j)])).collect(),
                (None, Some(noise)) => vec![(j, noise.covariance(state, j, j).sqrt())],
                // The terms of a regression with no noise are logarithms or logits.
                _ if field.spec.is_optional || field.columns.is_empty() => vec![(j, 1.0)],
                _ => vec![(j, prior.columns()[field.columns[j]].spread)],
            };
            for mix in mixes.row_iter() {
                let mut terms = Vec::new();
                for &(i, shift) in &shifts {
                    let (cell, mut level) = (state * columns + i, 0.0);
                    for (term, &weight) in mix.iter().enumerate().filter(|own| *own.1 != 0.0) {
                        terms.push((firsts[number] + cell * width + term, shift * weight));
                        level += shift * weight * regressors.means[term];
                    }
                    terms.extend(regressors.intercepts.map(|own| (firsts[own] + cell, -level)));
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
        let mut slopes = Vec::new();
        model.gradient(statistics, &mut slopes);
        self.pull_back(at, &slopes)
    }
}
