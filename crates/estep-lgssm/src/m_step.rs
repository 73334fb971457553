//! The M-step: one regression for each of the three equations.
//!
//! EM cannot move a coefficient or a covariance in a direction that has no noise. Those directions
//! are left out, so that rounding does not move them either.

use estep_em::linalg::{invert_lower, outer_square, symmetric_eigen};
use estep_em::{Error, Prior, Result, floor};
use faer::Mat;

use crate::e_step::Statistics;
use crate::factor::Factor;
use crate::field::Equation;
use crate::moments::Moments;
use crate::regression::Regression;
use crate::roughness::Roughness;
use crate::{Field, Lgssm, Noise, System};

/// A regression that leaves less than this share of a variance has explained all of it.
const EXPLAINED: f64 = 1e-13;
/// How far rounding may leave a covariance below the floor that it was raised to.
const SLACK: f64 = 1e-3;

pub(crate) fn m_step(
    model: &Lgssm,
    statistics: &Statistics,
    prior: Option<&Prior>,
) -> Result<Lgssm> {
    let Statistics { regressions, roughness } = statistics;
    let column_floors = prior.map(|prior| roughness.floors(prior));
    let state_floors = column_floors.as_deref().and_then(|floors| state_floors(model, floors));
    let mut update = Update { model, roughness, system: model.system.clone() };
    update.equation(Equation::INITIAL, &regressions.initial, state_floors.as_deref())?;
    update.equation(Equation::TRANSITION, &regressions.transition, state_floors.as_deref())?;
    update.equation(Equation::OBSERVATION, &regressions.observation, column_floors.as_deref())?;
    model.with_system(update.system).map_err(|error| match error {
        Error::Parameter { field, .. } => Error::Overflow(format!("the estimate of {field}")),
        other => other,
    })
}

/// Noise in every column bounds the likelihood. Where a column has none, its floor passes to the
/// states that it reads.
fn state_floors(model: &Lgssm, column_floors: &[f64]) -> Option<Vec<f64>> {
    let least = |state: usize| {
        let readings = model
            .sensors
            .exact_readings(model.states())
            .filter(|(_, weights)| weights[state] != 0.0);
        readings
            .map(|(column, weights)| column_floors[column] / weights[state].powi(2))
            .reduce(f64::min)
    };
    (model.sensors.exact() > 0)
        .then(|| (0..model.states()).map(|state| least(state).unwrap_or(0.0)).collect())
}

struct Update<'a> {
    model: &'a Lgssm,
    roughness: &'a Roughness,
    system: System,
}

impl Update<'_> {
    fn equation(
        &mut self,
        equation: Equation,
        moments: &Moments,
        floors: Option<&[f64]>,
    ) -> Result<()> {
        if moments.count == 0.0 {
            return Ok(());
        }
        let (model, p) = (self.model, moments.regressors);
        let states = model.states().min(p);
        let parts = [
            (equation.state, 0..states),
            (equation.input, states..p),
            (Some(equation.offset), p..p + 1),
        ];
        let parts = parts
            .map(|(field, regressors)| (field.filter(|&field| model.is_free(field)), regressors));
        let is_free: Vec<bool> = parts
            .iter()
            .flat_map(|(field, regressors)| regressors.clone().map(|_| field.is_some()))
            .collect();
        let regression = Regression::new(moments, &is_free);

        let (factor, found) = (model.factor(equation.noise), &regression.changes);
        let has_noise = |i: usize| model.system.observation_noise.entry(i, i) > 0.0;
        let changes =
            match factor {
                Some(factor) => factor.extend(
                    Mat::from_fn(factor.rank(), p + 1, |i, j| found[(j, factor.pivots()[i])])
                        .as_ref(),
                ),
                None => Mat::from_fn(found.ncols(), p + 1, |i, j| {
                    if has_noise(i) { found[(j, i)] } else { 0.0 }
                }),
            };
        for (field, regressors) in parts {
            if let Some(mut coefficients) = field.and_then(|field| self.system.field_mut(field)) {
                coefficients += changes.subcols(regressors.start, regressors.len());
            }
        }

        if !model.is_free(equation.noise) {
            return Ok(());
        }
        match factor {
            Some(factor) => self.covariance(equation.noise, factor, &regression, floors),
            None => self.variances(&regression, floors),
        }
    }

    fn covariance(
        &mut self,
        field: Field,
        old: &Factor,
        regression: &Regression<'_>,
        floors: Option<&[f64]>,
    ) -> Result<()> {
        let pivots = old.pivots();
        if pivots.is_empty() {
            return Ok(());
        }
        let mut estimate = regression.covariance(pivots);
        if let Some(floors) = floors {
            let floors = self.attainable(old, pivots.iter().map(|&i| floors[i]).collect())?;
            estimate = floor::raise(estimate.as_ref(), &floors)?;
        }
        // Rounding can leave the estimate indefinite, and its factor drops that part.
        let new = Factor::new(estimate.as_ref());
        let is_left = |(column, &i): (usize, &usize)| {
            !self.is_rounding(field, regression, pivots[i], new.root()[(i, column)].powi(2))
        };
        let is_whole = new.rank() == pivots.len() && new.pivots().iter().enumerate().all(is_left);
        if !is_whole
            && floors.is_none()
            && (field == Field::ObservationNoise || self.model.sensors.exact() > 0)
        {
            return Err(Error::Collapsed { what: field.name().into() });
        }
        let covariance = outer_square(old.extend(new.root()).as_ref());
        self.system.field_mut(field).expect("covariances are present").copy_from(covariance);
        Ok(())
    }

    /// Lowers the floors as far as a start that is below them needs, so that the trace cannot fall.
    fn attainable(&self, old: &Factor, mut floors: Vec<f64>) -> Result<Vec<f64>> {
        let whitener = invert_lower(old.triangle().as_ref());
        if !self.model.extrapolated && floor::total_ratio(whitener.as_ref(), &floors) > 1.0 + SLACK
        {
            let (ratios, _) =
                symmetric_eigen(floor::whitened(whitener.as_ref(), &floors).as_ref())?;
            if let Some(largest) = ratios.last().filter(|&&largest| largest > 1.0 + SLACK) {
                floors.iter_mut().for_each(|floor| *floor /= largest);
            }
        }
        Ok(floors)
    }

    fn is_rounding(
        &self,
        field: Field,
        regression: &Regression<'_>,
        i: usize,
        variance: f64,
    ) -> bool {
        let of_values =
            if field == Field::ObservationNoise { self.roughness.rounding(i) } else { 0.0 };
        variance <= of_values.max(EXPLAINED * regression.old_covariance(i, i))
    }

    /// A diagonal or spherical R.
    fn variances(&mut self, regression: &Regression<'_>, floors: Option<&[f64]>) -> Result<()> {
        let settle = |old: f64, columns: std::ops::Range<usize>| {
            let estimate =
                columns.clone().map(|i| regression.variance(i)).sum::<f64>() / columns.len() as f64;
            match floors
                .map(|floors| floors[columns.clone()].iter().copied().fold(f64::INFINITY, f64::min))
            {
                _ if old == 0.0 => Ok(0.0),
                Some(floor) => {
                    Ok(estimate.max(if self.model.extrapolated { floor } else { floor.min(old) }))
                }
                None if columns.clone().all(|i| {
                    self.is_rounding(Field::ObservationNoise, regression, i, estimate)
                }) =>
                {
                    Err(Error::Collapsed { what: Field::ObservationNoise.name().into() })
                }
                None => Ok(estimate),
            }
        };
        let (noise, columns) = (&self.model.system.observation_noise, self.model.columns());
        self.system.observation_noise = match noise {
            Noise::Spherical(old) => Noise::Spherical(settle(*old, 0..columns)?),
            _ => Noise::Diagonal(
                (0..columns).map(|i| settle(noise.entry(i, i), i..i + 1)).collect::<Result<_>>()?,
            ),
        };
        Ok(())
    }
}
