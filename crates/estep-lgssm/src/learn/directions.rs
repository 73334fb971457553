//! The changes that a fit may make to the coefficients of an equation, and the gradient along each.
//!
//! With n rows, regressors z and residuals w of covariance Σ, a change Δ in the coefficients adds
//! `n tr Σ⁻¹(Δ E[z wᵀ] − ½ Δ E[z zᵀ] Δᵀ)` to the expected complete-data log-likelihood. The directions
//! are scaled so that the quadratic term is ½ |step|², with a `Metric` in place of Σ. If the metric is
//! the model's noise covariance, the gradient in these coordinates is therefore also the M-step. With
//! entries held or shared, that M-step is the generalised least squares of the R package MARSS.

use std::ops::Range;

use estep_em::{Position, Result};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::product;
use estep_numeric::moments::RegressionMoments;
use estep_numeric::regression::{COLLINEAR, varies};
use faer::{Mat, MatRef};

use crate::model::equation::Equation;
use crate::model::{Lgssm, LgssmField, System};

/// A target's coefficients can be learned only if its standardised weight is below this in every linear
/// combination of targets that has no noise.
const UNINVOLVED: f64 = 1e-12;

/// The covariance that stands in for Σ when steps are scaled: the model's own noise in an M-step, and
/// the inverse information from `metrics` in a quasi-Newton step.
pub(super) enum Metric {
    Dense(Mat<f64>),
    Variances(Vec<f64>),
}

impl Metric {
    /// The model's noise itself.
    pub(super) fn of(model: &Lgssm, noise: LgssmField) -> Self {
        let side = model.sides(noise)[0];
        match model.factor(noise) {
            Some(_) => Self::Dense(Mat::from_fn(side, side, |i, j| model.entry(noise, [i, j]))),
            None => Self::Variances((0..side).map(|i| model.entry(noise, [i, i])).collect()),
        }
    }

    pub(super) fn entry(&self, i: usize, j: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix[(i, j)],
            Self::Variances(variances) => variances[i] * f64::from(i == j),
        }
    }

    /// A square root of the metric among some `variables`, restricted to the column space of their
    /// `noise` covariance, so that no step enters a direction that has no noise.
    pub(super) fn root(&self, variables: &[usize], noise: &Factor) -> Mat<f64> {
        let pivots: Vec<usize> = noise.pivots().iter().map(|&pivot| variables[pivot]).collect();
        let among =
            Mat::from_fn(pivots.len(), pivots.len(), |i, j| self.entry(pivots[i], pivots[j]));
        noise.extend(Factor::new(among.as_ref()).root())
    }
}

/// Each field of coefficients that is learned, with its columns among the regressors and the offset.
fn parts(model: &Lgssm, equation: Equation, regressors: usize) -> Vec<(LgssmField, Range<usize>)> {
    let states = model.states().min(regressors);
    let fields = [equation.state, equation.input, Some(equation.offset)];
    let columns = [0..states, states..regressors, regressors..regressors + 1];
    let present =
        fields.into_iter().zip(columns).filter_map(|(field, columns)| Some((field?, columns)));
    present.filter(|(field, _)| model.is_free(*field)).collect()
}

/// Whether each regressor's coefficients are learned, and then the offset.
pub(super) fn free_columns(model: &Lgssm, equation: Equation, regressors: usize) -> Vec<bool> {
    let parts = parts(model, equation, regressors);
    (0..=regressors).map(|column| parts.iter().any(|part| part.1.contains(&column))).collect()
}

pub(super) fn has_ties(model: &Lgssm, equation: Equation) -> bool {
    let mut fields = equation.state.into_iter().chain(equation.input).chain([equation.offset]);
    fields.any(|field| model.is_tied(field))
}

/// Adds changes, which have a row for each target, to the fields that are learned.
pub(super) fn apply(
    model: &Lgssm,
    equation: Equation,
    changes: MatRef<'_, f64>,
    system: &mut System,
) {
    for (field, columns) in parts(model, equation, changes.ncols() - 1) {
        if let Some(mut coefficients) = system.field_mut(field) {
            coefficients += changes.subcols(columns.start, columns.len());
        }
    }
}

/// Free parameters that must be solved for together, each with the entries that share it, and the W
/// that whitens their Gram matrix: W Gram Wᵀ = I.
struct Group {
    entries: Vec<Vec<Position>>,
    whitener: Mat<f64>,
}

enum Basis {
    /// With no entries held or shared: Δ = `left` X `right`, where X holds the steps, `left` is a
    /// square root of the metric, and `right` whitens the regressors.
    Whole {
        left: Mat<f64>,
        right: Mat<f64>,
    },
    Entries(Vec<Group>),
}

pub(super) struct Directions {
    noise: LgssmField,
    basis: Basis,
    /// The means of the regressors, and for each target whether its offset is free. If so, that
    /// target's regressors are centred, and the offset makes up the difference.
    centre: Vec<f64>,
    is_centred: Vec<bool>,
}

impl Directions {
    pub(super) fn new(
        model: &Lgssm,
        equation: Equation,
        moments: &RegressionMoments,
        metric: &Metric,
    ) -> Result<Self> {
        let (p, n, noise) = (moments.regressors, moments.count, equation.noise);
        let (targets, centre) = (model.sides(noise)[0], moments.mean[..p].to_vec());
        let mut is_centred = vec![false; targets];
        for positions in model.free_entries(equation.offset).iter().filter(|set| set.len() == 1) {
            is_centred[positions[0][0]] = true;
        }
        // `gram` is Σₜ zₐ z_b for two coefficients, each given as (target, regressor). A regressor is
        // centred if its target is, and the last regressor is the constant 1.
        let mean = |[i, a]: Position| {
            centre.get(a).map_or(1.0, |&mean| if is_centred[i] { 0.0 } else { mean })
        };
        let gram = |first: Position, second: Position| {
            let (a, b) = (first[1], second[1]);
            let scatter =
                if varies(moments, a) && varies(moments, b) { moments.entry(a, b) } else { 0.0 };
            scatter + n * mean(first) * mean(second)
        };
        let whitener = |gram: Mat<f64>| Factor::with_tolerance(gram.as_ref(), COLLINEAR).whitener();

        let all: Vec<usize> = (0..targets).collect();
        let basis = match model.factor(noise) {
            Some(factor) if !has_ties(model, equation) => {
                let free = free_columns(model, equation, p);
                let among_free = |a: usize, b: usize| {
                    if free[a] && free[b] { gram([0, a], [0, b]) } else { 0.0 }
                };
                let right = whitener(Mat::from_fn(p + 1, p + 1, among_free));
                Basis::Whole { left: metric.root(&all, factor), right }
            }
            factor => {
                let precision = factor.map(|factor| {
                    let root = metric.root(&all, factor);
                    let covariance = product(root.as_ref(), root.transpose());
                    Factor::new(covariance.as_ref()).solve(Mat::identity(targets, targets).as_ref())
                });
                let term = |first: Position, second: Position| match &precision {
                    Some(precision) => precision[(first[0], second[0])] * gram(first, second),
                    None if first[0] != second[0] => 0.0,
                    None => gram(first, second) / metric.entry(first[0], first[0]),
                };
                let group = |entries: Vec<Vec<Position>>| {
                    Lgssm::require_few(equation.state.unwrap_or(equation.offset), entries.len())?;
                    let whitener = whitener(Mat::from_fn(entries.len(), entries.len(), |a, b| {
                        entries[a]
                            .iter()
                            .flat_map(|&a| entries[b].iter().map(move |&b| term(a, b)))
                            .sum()
                    }));
                    Ok(Group { entries, whitener })
                };
                Basis::Entries(
                    coupled(model, equation, p).into_iter().map(group).collect::<Result<_>>()?,
                )
            }
        };
        Ok(Self { noise, basis, centre, is_centred })
    }

    pub(super) fn dimension(&self) -> usize {
        match &self.basis {
            Basis::Whole { left, right } => left.ncols() * right.nrows(),
            Basis::Entries(groups) => groups.iter().map(|group| group.whitener.nrows()).sum(),
        }
    }

    /// Appends the derivative of the log-likelihood along each direction, at a model with these
    /// moments. `sums` is the gradient in the coefficients, `Σ⁻¹ Σₜ E[w zᵀ]`. Any `more` is added to
    /// the part of it that belongs to the state's coefficients.
    pub(super) fn gradient(
        &self,
        model: &Lgssm,
        moments: &RegressionMoments,
        more: Option<&Mat<f64>>,
        out: &mut Vec<f64>,
    ) {
        let (p, n, targets) = (moments.regressors, moments.count, self.is_centred.len());
        let mut sums = Mat::from_fn(targets, p + 1, |i, a| match a < p {
            true if varies(moments, a) => moments.entry(p + i, a),
            true => 0.0,
            false => n * moments.mean[p + i],
        });
        match model.factor(self.noise) {
            Some(factor) => sums = factor.solve(sums.as_ref()),
            None => (0..targets).for_each(|i| {
                let (mut row, variance) = (sums.row_mut(i), model.entry(self.noise, [i, i]));
                row *= if variance > 0.0 { variance.recip() } else { 0.0 };
            }),
        }
        for (i, a) in (0..targets).flat_map(|i| (0..p).map(move |a| (i, a))) {
            let centre = if self.is_centred[i] { self.centre[a] } else { 0.0 };
            sums[(i, a)] += sums[(i, p)] * (moments.mean[a] - centre);
        }
        if let Some(more) = more {
            let mut of_states = sums.subcols_mut(0, more.ncols());
            of_states += more;
        }
        match &self.basis {
            Basis::Whole { left, right } => {
                let gradient =
                    product(product(left.transpose(), sums.as_ref()).as_ref(), right.transpose());
                out.extend(gradient.col_iter().flat_map(|column| column.iter()));
            }
            Basis::Entries(groups) => {
                for Group { entries, whitener } in groups {
                    let derivative =
                        |at: usize, _| entries[at].iter().map(|&[i, a]| sums[(i, a)]).sum();
                    let derivatives = Mat::from_fn(entries.len(), 1, derivative);
                    out.extend(product(whitener.as_ref(), derivatives.as_ref()).col(0).iter());
                }
            }
        }
    }

    /// The changes that these steps make: a row for each target, and a last column for the offset.
    pub(super) fn changes(&self, mut steps: &[f64]) -> Mat<f64> {
        let p = self.centre.len();
        let mut changes = Mat::zeros(self.is_centred.len(), p + 1);
        match &self.basis {
            Basis::Whole { left, right } => {
                let steps = MatRef::from_column_major_slice(steps, left.ncols(), right.nrows());
                changes = product(product(left.as_ref(), steps).as_ref(), right.as_ref());
            }
            Basis::Entries(groups) => {
                for Group { entries, whitener } in groups {
                    let of_group = steps.split_off(..whitener.nrows()).unwrap_or_default();
                    for (positions, weights) in entries.iter().zip(whitener.col_iter()) {
                        let change =
                            weights.iter().zip(of_group).map(|(weight, step)| weight * step).sum();
                        positions.iter().for_each(|&[i, a]| changes[(i, a)] = change);
                    }
                }
            }
        }
        for i in (0..changes.nrows()).filter(|&i| self.is_centred[i]) {
            changes[(i, p)] -= (0..p).map(|a| changes[(i, a)] * self.centre[a]).sum::<f64>();
        }
        changes
    }
}

/// The entries of each free parameter, in groups that can be solved for separately. EM cannot move
/// the coefficients of a target that is part of a combination with no noise, so those are left out.
fn coupled(model: &Lgssm, equation: Equation, regressors: usize) -> Vec<Vec<Vec<Position>>> {
    let (noise, targets) = (equation.noise, model.sides(equation.noise)[0]);
    let mut can_move: Vec<bool> = (0..targets).map(|i| model.entry(noise, [i, i]) > 0.0).collect();
    if let Some(factor) = model.factor(noise) {
        let weights = factor.extend(Mat::identity(factor.rank(), factor.rank()).as_ref());
        let deviation = |i: usize| model.entry(noise, [i, i]).sqrt();
        for &other in factor.others() {
            can_move[other] = false;
            for (&pivot, weight) in factor.pivots().iter().zip(weights.row(other).iter()) {
                can_move[pivot] &= weight.abs() * deviation(pivot) <= UNINVOLVED * deviation(other);
            }
        }
    }
    let shifted = |(field, columns): (LgssmField, Range<usize>)| {
        let shift = move |positions: Vec<Position>| {
            positions.iter().map(|&[i, j]| [i, columns.start + j]).collect()
        };
        model.free_entries(field).into_iter().map(shift)
    };
    let mut entries: Vec<Vec<Position>> =
        parts(model, equation, regressors).into_iter().flat_map(shifted).collect();
    entries.retain(|positions| positions.iter().all(|position| can_move[position[0]]));

    // If the noise is uncorrelated, two targets need a joint solution only if they share a coefficient.
    // `leaders` labels the sets of targets that are linked in that way.
    let is_correlated = model.factor(noise).is_some();
    let mut leaders: Vec<usize> = (0..targets).map(|i| if is_correlated { 0 } else { i }).collect();
    for positions in entries.iter().filter(|positions| positions.len() > 1) {
        let merged: Vec<usize> = positions.iter().map(|position| leaders[position[0]]).collect();
        leaders
            .iter_mut()
            .filter(|leader| merged.contains(leader))
            .for_each(|leader| *leader = merged[0]);
    }
    let mut groups = vec![Vec::new(); targets];
    entries.into_iter().for_each(|positions| groups[leaders[positions[0][0]]].push(positions));
    groups.retain(|group| !group.is_empty());
    groups
}
