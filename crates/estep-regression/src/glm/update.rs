//! The statistics and the M-step: a step in ln θ, and then one in the coefficients.

use estep_family::scalar::{ColumnPrior, NO_WEIGHT};
use estep_family::{Diagnostic, Family, Merge, Prior, Strip};

use super::kernels::{self, Cells};
use super::{Glm, Response, SHAPE_LIMITS};
use crate::derivatives::{Derivatives, Design, single_row};
use crate::newton::{CoefficientPrior, LogitStep};

/// θ stops at this multiple of the mean count. Counts are then Poisson to a millionth of their
/// variance, and the gradient is still large enough for θ to come down again.
const POISSON_LIKE: f64 = 1e6;

/// The statistics of [`Glm`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct GlmStatistics {
    /// The [`kernels::Totals`] of each predictor in turn.
    totals: Vec<f64>,
    /// For each linear predictor, the gradient with respect to its coefficients, the derivative of that
    /// gradient with respect to ln θ, and the curvature.
    pub(super) derivatives: Derivatives,
}

impl Merge for GlmStatistics {
    fn merge(&mut self, other: Self) {
        self.totals.merge(other.totals);
        self.derivatives.merge(other.derivatives);
    }
}

impl GlmStatistics {
    pub(super) fn totals(&self, index: usize) -> kernels::Totals {
        self.totals.as_chunks().0[index]
    }
}

/// Some rows, with a strip for each input and for each column.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) count: usize,
    pub(super) inputs: &'a [Strip],
    pub(super) columns: &'a [Strip],
}

impl Glm {
    pub(super) fn empty(&self) -> GlmStatistics {
        let count = self.predictors.len();
        let derivatives = Derivatives::zero(self.input_columns(), 2 * count, count);
        GlmStatistics { totals: vec![0.0; 4 * count], derivatives }
    }

    /// Evaluates linear predictor number `index` into `room`, and returns it with the responses of its
    /// column.
    pub(super) fn cells<'a>(&self, index: usize, rows: Rows<'a>, room: &'a mut Strip) -> Cells<'a> {
        self.predictors.evaluate(index, rows.inputs, rows.count, room);
        let (values, shape) = (&rows.columns[index % self.columns], self.shape(index));
        Cells { response: self.response, shape, rows: rows.count, values, predictor: room }
    }

    pub(super) fn room(&self) -> usize {
        4 + Design::strips(self.input_columns())
    }

    /// Adds the rows to the totals, gradients and curvatures of every predictor. `weights` has a strip for
    /// each state if `by_state` is set, and otherwise one for each column, as the prior's
    /// pseudo-observation needs.
    pub(super) fn add(
        &self,
        rows: Rows,
        (weights, by_state): (&[Strip], bool),
        room: &mut [Strip],
        sums: &mut GlmStatistics,
    ) {
        let [predictor, room @ ..] = room else { return };
        let Some((terms, room)) = room.split_first_chunk_mut() else { return };
        let Some(mut design) = sums.derivatives.begin(rows.inputs, weights, rows.count, room)
        else {
            return;
        };
        for (index, totals) in sums.totals.chunks_exact_mut(4).enumerate() {
            let weights =
                &weights[if by_state { index / self.columns } else { index % self.columns }];
            let found = kernels::derivatives(self.cells(index, rows, predictor), weights, terms);
            totals.iter_mut().zip(found).for_each(|(total, term)| *total += term);
            let gradients = &terms[..if self.shapes.is_empty() { 1 } else { 2 }];
            sums.derivatives.add_gradients(&design, 2 * index, gradients);
            sums.derivatives.add_curvature(&mut design, index, &terms[2]);
        }
    }

    /// The prior includes one pseudo-observation of small weight, at the mean of the inputs. Returns its
    /// response and its weight in one column. They have the same form as in the family with no inputs.
    pub(super) fn pseudo_cell(&self, column: usize, prior: &Prior) -> (f64, f64) {
        match self.response {
            Response::Bernoulli => (0.5, 2.0 * prior.pseudo_count()),
            Response::Poisson | Response::NegativeBinomial => {
                ColumnPrior { prior, state: 0, column }.pseudo_row()
            }
        }
    }

    /// Calls `work` with the prior's pseudo-observation as a block of one row, and its weight in each
    /// column.
    fn with_pseudo_row<T>(&self, prior: &Prior, work: impl FnOnce(Rows, &[Strip]) -> T) -> T {
        let (values, weights): (Vec<_>, Vec<_>) =
            (0..self.columns).map(|column| self.pseudo_cell(column, prior)).unzip();
        let inputs = single_row(&self.coefficient_prior(prior).means);
        work(
            Rows { count: 1, inputs: &inputs, columns: &single_row(&values) },
            &single_row(&weights),
        )
    }

    fn add_pseudo_row(&self, prior: &Prior, sums: &mut GlmStatistics) {
        self.with_pseudo_row(prior, |row, weights| {
            self.add(row, (weights, false), &mut vec![Strip::default(); self.room()], sums);
        });
    }

    pub(super) fn coefficient_prior(&self, prior: &Prior) -> CoefficientPrior {
        CoefficientPrior::new(prior, 0, self.input_columns())
    }

    pub(super) fn log_prior_density(&self, prior: &Prior) -> f64 {
        let coefficient_prior = self.coefficient_prior(prior);
        self.with_pseudo_row(prior, |row, weights| {
            let term = |index: usize| {
                let (mut predictor, mut density) = (Strip::default(), Strip::default());
                kernels::add_log_densities(self.cells(index, row, &mut predictor), &mut density);
                weights[index % self.columns][0] * density[0]
                    + coefficient_prior.log_density(&self.outcomes(index))
            };
            (0..self.predictors.len()).map(term).sum()
        })
    }

    /// The coefficient rows that express one predictor as a logit with two outcomes, failure and success. A
    /// negative binomial count is y successes and θ failures with the logit η − ln θ, so failure has the
    /// intercept ln θ. For other responses that intercept is 0.
    fn outcomes(&self, index: usize) -> Vec<Vec<f64>> {
        let mut failure = vec![0.0; 1 + self.input_columns()];
        failure[0] = self.shape(index).ln();
        vec![failure, self.predictors.row(index).to_vec()]
    }

    /// Sets up the Newton step for predictor `index` as a logit with two outcomes, of which the first is
    /// the reference. A Poisson regression uses the same solver, marked by `is_poisson`.
    fn logit_step<'a>(
        &'a self,
        index: usize,
        derivatives: &'a Derivatives,
        gradient: Vec<f64>,
    ) -> LogitStep<'a> {
        LogitStep {
            derivatives,
            rows: self.outcomes(index),
            gradients: vec![Vec::new(), gradient],
            first_pair: index,
            reference: 0,
            is_poisson: self.response == Response::Poisson,
            predictors: &self.predictors,
        }
    }

    /// A generalised M-step. For each predictor it takes a damped Newton step in ln θ, if θ is free, and
    /// then one in the coefficients.
    pub(super) fn improved(&self, statistics: &GlmStatistics, prior: Option<&Prior>) -> Self {
        let (mut next, mut sums) = (self.clone(), statistics.clone());
        if statistics.derivatives.origin.is_empty() {
            return next;
        }
        (next.predictors.centre, next.predictors.spread) = statistics.derivatives.scales();
        prior.into_iter().for_each(|prior| self.add_pseudo_row(prior, &mut sums));
        let coefficient_prior = prior.map(|prior| self.coefficient_prior(prior));
        for index in (0..self.predictors.len()).filter(|&i| statistics.totals(i)[0] > NO_WEIGHT) {
            if let Some(shape) = next.shapes.get_mut(index).filter(|_| !self.fixed_shapes) {
                *shape = next_shape(*shape, sums.totals(index));
            }
            // The sums were taken at the old θ. The gradient is corrected to first order for the change
            // `moved` in ln θ. The curvature changes by at most the factor exp |moved|, so the step is
            // divided by that.
            let moved = (next.shape(index) / self.shape(index)).ln();
            let [gradient, drift] =
                [0, 1].map(|which| sums.derivatives.gradient(2 * index + which));
            let gradient = gradient.iter().zip(drift).map(|(g, drift)| g + moved * drift).collect();
            let logit_step = next.logit_step(index, &sums.derivatives, gradient);
            let changes =
                logit_step.step(coefficient_prior.as_ref(), (-moved.abs()).exp()).swap_remove(1);
            next.predictors.change(index, |term, value| value + changes[term]);
        }
        next
    }

    /// A diagnostic for each state and column with separation, where only the prior keeps the coefficients
    /// finite.
    pub(super) fn separated(&self, statistics: &GlmStatistics, prior: &Prior) -> Vec<Diagnostic> {
        if statistics.derivatives.origin.is_empty() {
            return Vec::new();
        }
        let (coefficient_prior, mut pseudo) = (self.coefficient_prior(prior), self.empty());
        pseudo.derivatives.origin.clone_from(&statistics.derivatives.origin);
        self.add_pseudo_row(prior, &mut pseudo);
        let is_separated = |&index: &usize| {
            let [weight, successes, ..] = statistics.totals(index);
            let failures =
                weight - if self.response == Response::Bernoulli { successes } else { 0.0 };
            self.logit_step(
                index,
                &statistics.derivatives,
                pseudo.derivatives.gradient(2 * index).to_vec(),
            )
            .is_separated(&[failures, successes], &coefficient_prior)
        };
        let found = (0..self.predictors.len()).filter(is_separated);
        let place = |index: usize| (Some(index / self.columns), Some(index % self.columns));
        found.map(place).map(|(state, column)| Diagnostic::Separated { state, column }).collect()
    }
}

/// Newton's step in ln θ, shortened to at most ½. Over that distance no term of the log-likelihood
/// changes its derivative or its curvature by more than a small factor.
fn next_shape(old: f64, [weight, total, derivative, second_derivative]: kernels::Totals) -> f64 {
    let step = derivative
        / ((-second_derivative).max(0.0) + 2.0 * derivative.abs()).max(f64::MIN_POSITIVE);
    let most = (POISSON_LIKE * (1.0 + total / weight)).min(SHAPE_LIMITS[1]);
    (old * step.exp()).clamp(SHAPE_LIMITS[0], most.max(old))
}
