//! The M-step: one regression for each of the three equations.
//!
//! EM cannot move a coefficient or a covariance in a direction that has no noise. Those directions
//! are left out, so that rounding does not move them either.

use estep_em::{ColumnSummary, Error, Prior, Result};
use estep_kalman::Statistics;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::outer_square;
use estep_numeric::moments::RegressionMoments;
use estep_numeric::regression::Regression;
use faer::{Mat, MatRef};

use super::directions::{self, Directions, Metric};
use super::floors::Floors;
use super::lead_in::LeadIn;
use crate::model::equation::Equation;
use crate::model::ties::Block;
use crate::model::{Lgssm, LgssmField, System};

/// A regression that leaves less than this share of a variance has explained all of it.
const EXPLAINED: f64 = 1e-13;

pub(crate) fn m_step(
    model: &Lgssm,
    statistics: &Statistics,
    prior: Option<&Prior>,
) -> Result<Lgssm> {
    model.require_learnable()?;
    let floors = prior.map(|prior| Floors::new(model, statistics, prior));
    let mut update = Update { model, statistics, floors, system: model.system.clone() };
    for equation in Equation::ALL {
        update.equation(equation, equation.moments(statistics))?;
    }
    update.keep_initial_floor()?;
    model.with_system(update.system).map_err(|error| match error {
        Error::Parameter { field, .. } => Error::Overflow(format!("the estimate of {field}")),
        other => other,
    })
}

struct Update<'a> {
    model: &'a Lgssm,
    statistics: &'a Statistics,
    floors: Option<Floors<'a>>,
    system: System,
}

impl Update<'_> {
    /// Enforces the lower bound on P; see `lead_in`. The bound depends on A and Q, so their estimates
    /// change a little too.
    fn keep_initial_floor(&mut self) -> Result<()> {
        let (model, lead_in) = (self.model, LeadIn::of(self.model));
        let Some(floors) = &self.floors else { return Ok(()) };
        let Some(divisor) = floors.divisor(&lead_in.floor(&floors.current.system))? else {
            return Ok(());
        };
        if lead_in.is_empty() && !model.is_tied(LgssmField::TransitionNoise) {
            return floors.pool(&mut self.system, divisor);
        }
        let estimate = self.system.initial_covariance.clone();
        let left = &estimate - lead_in.floor(&self.system) / divisor;
        if Factor::new(left.as_ref()).others().is_empty() {
            return Ok(());
        }
        let (excess, moments) =
            lead_in.impute(&model.system, &estimate, divisor, self.statistics)?;
        for field in
            [LgssmField::Transition, LgssmField::TransitionInput, LgssmField::TransitionOffset]
        {
            if let Some((mut new, old)) =
                self.system.field_mut(field).zip(model.system.field(field))
            {
                new.copy_from(old);
            }
        }
        self.equation(Equation::TRANSITION, &moments)?;
        self.system.initial_covariance = excess + lead_in.floor(&self.system) / divisor;
        Ok(())
    }

    /// The M-step of one equation: least squares for its free coefficients, and then each block of its
    /// noise covariance from the expected squares of the new residuals.
    fn equation(&mut self, equation: Equation, moments: &RegressionMoments) -> Result<()> {
        if moments.count == 0.0 {
            return Ok(());
        }
        let (model, p, noise) = (self.model, moments.regressors, equation.noise);
        let (regression, changes);
        if directions::has_ties(model, equation) {
            let (free, mut steps) =
                (Directions::new(model, equation, moments, &Metric::of(model, noise))?, Vec::new());
            free.gradient(model, moments, None, &mut steps);
            changes = free.changes(&steps);
            regression = Regression::with_changes(moments, changes.transpose().to_owned());
        } else {
            regression = Regression::new(moments, &directions::free_columns(model, equation, p));
            let found = &regression.changes;
            let has_noise = |i: usize| model.system.observation_noise.entry(i, i) > 0.0;
            changes = match model.factor(noise) {
                Some(factor) => factor.extend(
                    Mat::from_fn(factor.rank(), p + 1, |i, j| found[(j, factor.pivots()[i])])
                        .as_ref(),
                ),
                None => Mat::from_fn(found.ncols(), p + 1, |i, j| {
                    if has_noise(i) { found[(j, i)] } else { 0.0 }
                }),
            };
        }
        directions::apply(model, equation, changes.as_ref(), &mut self.system);

        for block in model.blocks(noise) {
            match (&block, model.factor(noise).filter(|_| !model.is_tied(noise))) {
                (Block::Variance(variables), _) => {
                    self.variance(noise, &block, variables, &regression)?
                }
                (Block::Matrix(variables), Some(whole)) => {
                    self.covariance(noise, &block, variables, whole, &regression)?
                }
                (Block::Matrix(variables), None) => {
                    let old = Mat::from_fn(variables.len(), variables.len(), |i, j| {
                        model.entry(noise, [variables[i], variables[j]])
                    });
                    self.covariance(
                        noise,
                        &block,
                        variables,
                        &Factor::new(old.as_ref()),
                        &regression,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Updates the covariance among a block's `variables`, whose current Cholesky factor is `old`. Only
    /// the covariance of that factor's pivots is estimated. The other variables stay the same linear
    /// functions of the pivots, so the rank cannot grow.
    fn covariance(
        &mut self,
        field: LgssmField,
        block: &Block,
        variables: &[usize],
        old: &Factor,
        regression: &Regression<'_>,
    ) -> Result<()> {
        let pivots: &[usize] = &Vec::from_iter(old.pivots().iter().map(|&pivot| variables[pivot]));
        if pivots.is_empty() {
            return Ok(());
        }
        let mut estimate = regression.covariance(pivots);
        if let Some(floors) = &self.floors {
            estimate = floors.raise(field, pivots, estimate)?;
        }
        // Rounding can leave the estimate indefinite, and its factor drops that part.
        let new = Factor::new(estimate.as_ref());
        let is_left = |(column, &i): (usize, &usize)| {
            !self.is_rounding(field, regression, pivots[i], new.root()[(i, column)].powi(2))
        };
        let is_whole = new.rank() == pivots.len() && new.pivots().iter().enumerate().all(is_left);
        if !is_whole
            && self.floors.is_none()
            && (field == LgssmField::ObservationNoise || self.model.exact_readings() > 0)
        {
            return Err(Error::Collapsed { what: field.name().into() });
        }
        let covariance = outer_square(old.extend(new.root()).as_ref());
        block.set(&mut self.system, field, covariance.as_ref());
        Ok(())
    }

    /// The variance that rounding alone could leave in a column. It follows from the root mean square
    /// of the terms C x + E u + d that the column's mean is added up from.
    fn rounding(&self, column: usize) -> f64 {
        let (moments, system) = (&self.statistics.observation, self.model.kalman.system());
        let size = |j: usize| {
            (moments.mean[j].powi(2) + moments.entry(j, j) / moments.count.max(1.0)).sqrt()
        };
        let of_inputs = system.observation_input.iter().flat_map(|weights| weights.row(column));
        let weights = system.observation.row(column).iter().chain(of_inputs);
        let terms: f64 = weights.enumerate().map(|(j, weight)| weight.abs() * size(j)).sum();
        let offset = system.observation_offset.as_ref().map_or(0.0, |offset| offset[column]);
        ColumnSummary::arithmetic_floor(offset.abs() + terms)
    }

    fn is_rounding(
        &self,
        field: LgssmField,
        regression: &Regression<'_>,
        i: usize,
        variance: f64,
    ) -> bool {
        let of_values = if field == LgssmField::ObservationNoise { self.rounding(i) } else { 0.0 };
        variance <= of_values.max(EXPLAINED * regression.old_covariance(i, i))
    }

    /// One variance for some uncorrelated `variables`.
    fn variance(
        &mut self,
        field: LgssmField,
        block: &Block,
        variables: &[usize],
        regression: &Regression<'_>,
    ) -> Result<()> {
        if self.model.entry(field, [variables[0]; 2]) == 0.0 {
            return Ok(());
        }
        let total: f64 = variables.iter().map(|&i| regression.variance(i)).sum();
        let estimate = (total / variables.len() as f64).max(0.0);
        let is_needed = field == LgssmField::ObservationNoise || self.model.exact_readings() > 0;
        let variance = match &self.floors {
            Some(floors) => estimate.max(floors.of(field, block, variables[0], estimate)),
            None if is_needed
                && variables.iter().any(|&i| self.is_rounding(field, regression, i, estimate)) =>
            {
                return Err(Error::Collapsed { what: field.name().into() });
            }
            None => estimate,
        };
        block.set(&mut self.system, field, MatRef::from_ref(&variance));
        Ok(())
    }
}
