//! The M-step. Each of three changes has a lower bound on its gain in log-likelihood, and the one
//! with the highest bound is made.
//!
//! 1. The coefficients and a factor common to all variances, to their exact optimum.
//! 2. Each variance, to the mean square of its smoothed shocks.
//! 3. The cycle, the autoregression or the damping, towards the regression of each state on the one before.

use std::f64::consts::TAU;

use estep_em::{Error, Prior, Result};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::product;
use estep_numeric::regression::COLLINEAR;
use faer::{Mat, MatRef, RowRef};

use super::StructuralStatistics;
use crate::Structural;
use crate::layout::Block;
use crate::stationary::{damping_range, lyapunov};

/// A regression is taken to leave at least this share of the sum of squared standardised innovations
/// (the *misfit*), since less would be rounding.
const LEAST_LEFT: f64 = 1e-10;

/// A candidate model, and a lower bound on its gain in log-likelihood.
type Change = (Structural, f64);

pub(super) fn m_step(
    model: &Structural,
    statistics: &StructuralStatistics,
    prior: Option<&Prior>,
) -> Result<Structural> {
    if statistics.residual_degrees == 0.0 {
        return Err(Error::Data(format!(
            "the values are too few: a {} needs a sequence of more than {}",
            model.shape(),
            model.layout.diffuse()
        )));
    }
    let is_collapsed = statistics.is_collapsed(model, prior);
    if is_collapsed && prior.is_none() && model.can_scale() {
        return Err(Error::Collapsed { what: "the noise of the series".into() });
    }
    let mut best = regression_step(model, statistics, prior)?;
    if !is_collapsed {
        let dynamics =
            model.layout.blocks().filter_map(|block| dynamics_step(model, statistics, block));
        for other in dynamics.chain([variance_step(model, statistics)?]) {
            best = if other.1 > best.1 { other } else { best };
        }
    }
    Ok(best.0)
}

/// Generalised least squares for the coefficients that are not held.
pub(super) struct Regression {
    pub(super) free: Vec<usize>,
    /// A matrix W with W XᵀΣ⁻¹X Wᵀ = I, where X holds the free inputs and Σ is the covariance of the
    /// series. It has a row for each combination of coefficients that the data determine.
    pub(super) whitener: Mat<f64>,
}

impl Regression {
    pub(super) fn new(model: &Structural, statistics: &StructuralStatistics) -> Self {
        let (held, products) = (&model.held.coefficients, statistics.products());
        let free: Vec<usize> = (0..held.len()).filter(|&input| !held[input]).collect();
        let gram = Mat::from_fn(free.len(), free.len(), |i, j| products[(free[i], free[j])]);
        Self { whitener: Factor::with_tolerance(gram.as_ref(), COLLINEAR).whitener(), free }
    }

    /// The derivative along each row of W, which is also the step to the optimum.
    pub(super) fn gradient(&self, statistics: &StructuralStatistics) -> Vec<f64> {
        let residuals = statistics.products().col(statistics.products().ncols() - 1);
        let along = |row: RowRef<'_, f64>| {
            row.iter().zip(&self.free).map(|(w, &input)| w * residuals[input]).sum()
        };
        self.whitener.row_iter().map(along).collect()
    }

    pub(super) fn apply(&self, steps: &[f64], coefficients: &mut [f64]) {
        for (row, step) in self.whitener.row_iter().zip(steps) {
            self.free
                .iter()
                .zip(row.iter())
                .for_each(|(&input, w)| coefficients[input] += w * step);
        }
    }
}

impl Structural {
    /// Whether all variances may change by one factor.
    fn can_scale(&self) -> bool {
        self.values
            .variances
            .iter()
            .zip(&self.held.variances)
            .all(|(&variance, &held)| !held || variance == 0.0)
    }

    /// The maximum-likelihood factor for all variances, or 1 if they may not change together. It is the
    /// sum of squared standardised innovations, less the part `explained` by new coefficients, over the
    /// residual degrees of freedom.
    pub(super) fn best_scale(&self, statistics: &StructuralStatistics, explained: f64) -> f64 {
        let left = (statistics.misfit() - explained).max(LEAST_LEFT * statistics.misfit());
        if self.can_scale() { left / statistics.residual_degrees } else { 1.0 }
    }

    /// The gradient of the log-likelihood in A among the stationary states. `direct` is the part
    /// through the transitions. A also sets the initial covariance P = A P Aᵀ + Q. If the gradient in P
    /// is G, that adds 2 Λ A P, where Λ = AᵀΛ A + G. `start` is 2 G.
    pub(super) fn dynamics_gradient(&self, statistics: &StructuralStatistics) -> Mat<f64> {
        let [direct, _, start] = statistics.stationary();
        let carried = product(self.dynamics.as_ref(), self.stationary_covariance().as_ref());
        product(lyapunov(self.dynamics.transpose(), start).as_ref(), carried.as_ref()) + direct
    }
}

/// Change 1: generalised least squares for the coefficients, with a common factor s of the variances
/// concentrated out. The gain is exactly ½ (`misfit` − `left` / s − n ln s), where `misfit` and `left`
/// are the sums of squared standardised innovations with the old and the new coefficients, and n is the
/// residual degrees of freedom.
fn regression_step(
    model: &Structural,
    statistics: &StructuralStatistics,
    prior: Option<&Prior>,
) -> Result<Change> {
    let (regression, mut values) = (Regression::new(model, statistics), model.values.clone());
    let steps = regression.gradient(statistics);
    regression.apply(&steps, &mut values.coefficients);
    let (misfit, explained) = (statistics.misfit(), steps.iter().map(|step| step * step).sum());
    let scale =
        model.best_scale(statistics, explained).max(statistics.least_scale(model, prior).min(1.0));
    values.variances.iter_mut().for_each(|variance| *variance *= scale);
    let left = (misfit - explained).max(0.0);
    let gain = 0.5 * (misfit - left / scale - statistics.residual_degrees * scale.ln());
    Ok((model.with_values(values)?, gain))
}

/// Change 2: the EM update of each free variance, q ← q (1 + g), where g = q Σ (r² − N) / n over its n
/// disturbances. The expected complete-data log-likelihood gains (n / 2) (g − ln(1 + g)).
fn variance_step(model: &Structural, statistics: &StructuralStatistics) -> Result<Change> {
    let (mut values, mut gain) = (model.values.clone(), 0.0);
    for (term, variance) in values.variances.iter_mut().enumerate() {
        let count = statistics.shocks[term];
        if !model.held.variances[term] && count > 0.0 {
            let growth =
                (2.0 * *variance * statistics.derivative(term) / count).max(LEAST_LEFT - 1.0);
            *variance *= 1.0 + growth;
            gain += 0.5 * count * (growth - growth.ln_1p());
        }
    }
    Ok((model.with_values(values)?, gain))
}

/// Change 3: a generalised EM step for one block of stationary states. The stationary initial
/// covariance depends on A, so the M-step has no closed form. The score is scaled as in the regression
/// of xₜ on xₜ₋₁, and the step is halved until the expected complete-data log-likelihood rises. Returns
/// `None` if it never does, or if the block cannot change.
fn dynamics_step(
    model: &Structural,
    statistics: &StructuralStatistics,
    block: &Block,
) -> Option<Change> {
    let of_block =
        |matrix: MatRef<'_, f64>| matrix.get(block.states.clone(), block.states.clone()).to_owned();
    let [direct, moments, start] = statistics.stationary().map(of_block);
    let (gradient, variance) = (
        of_block(model.dynamics_gradient(statistics).as_ref()),
        model.values.variances[block.term],
    );
    let is_cycle = model.layout.cycle.as_ref().is_some_and(|cycle| cycle.term == block.term);
    // A damped slope is an autoregression of order 1.
    let is_slope = model.layout.damped_slope.as_ref().is_some_and(|slope| slope.term == block.term);
    let held = if is_slope { &model.held.damping } else { &model.held.autoregression };
    if variance == 0.0 || (!is_cycle && held[0]) {
        return None;
    }
    let candidate = |length: f64| {
        let mut values = model.values.clone();
        if let Some(cycle) = model.cycle().filter(|_| is_cycle) {
            let step = length * variance / trace(&moments);
            let [turn, shrink] = cycle.derivatives(gradient.as_ref());
            if !model.held.cycle[0] {
                values.cycle[0] = TAU / (cycle.frequency() + step * turn / cycle.damping.powi(2));
            }
            values.cycle[1] += if model.held.cycle[1] { 0.0 } else { step * shrink };
        } else {
            let step = Factor::new(moments.as_ref()).solve(gradient.subrows(0, 1).transpose());
            let lags = if is_slope { &mut values.damping } else { &mut values.autoregression };
            for (lag, coefficient) in lags.iter_mut().enumerate() {
                let [least, most] =
                    if is_slope { damping_range(*coefficient) } else { [f64::MIN, f64::MAX] };
                *coefficient =
                    (*coefficient + length * variance * step[(lag, 0)]).clamp(least, most);
            }
        }
        model.with_values(values).ok()
    };

    // `first` is Σ E[x₁ x₁ᵀ] over the sequences. `of_start` is the expected log-density of those first
    // states under a given initial covariance, up to a constant.
    let before = of_block(model.stationary_covariance().as_ref());
    let first = &before * statistics.sequences
        + product(product(before.as_ref(), start.as_ref()).as_ref(), before.as_ref());
    let of_start = |covariance: &Mat<f64>| {
        let factor = Factor::new(covariance.as_ref());
        let logs: f64 = factor.triangle().diagonal().column_vector().iter().map(|x| x.ln()).sum();
        let density = -statistics.sequences * logs - 0.5 * trace(&factor.solve(first.as_ref()));
        (factor.rank() == covariance.nrows()).then_some(density)
    };
    (0..20).filter_map(|halvings| candidate(0.5f64.powi(halvings))).find_map(|new| {
        let change = of_block((&new.dynamics - &model.dynamics).as_ref());
        let net = &direct - product(change.as_ref(), moments.as_ref()) * (0.5 / variance);
        let gain = trace(&product(net.as_ref(), change.transpose()))
            + of_start(&of_block(new.stationary_covariance().as_ref()))?
            - of_start(&before)?;
        (gain > 0.0).then_some((new, gain))
    })
}

fn trace(matrix: &Mat<f64>) -> f64 {
    matrix.diagonal().column_vector().iter().sum()
}
