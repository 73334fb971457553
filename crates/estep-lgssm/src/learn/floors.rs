//! The default prior: flat, but with a floor under each covariance that could collapse.
//!
//! A floor is lowered wherever the current covariance is already below it. The current parameters
//! are then always allowed, so an update cannot lower the likelihood.

use estep_em::{ColumnSummary, Prior, Result};
use estep_kalman::Statistics;
use estep_numeric::factor::Factor;
use estep_numeric::floor;
use estep_numeric::linalg::{outer_square, product, symmetric_eigen};
use faer::Mat;

use crate::model::ties::Block;
use crate::model::{Lgssm, LgssmField, System};

/// How far rounding may leave the initial covariance below the floor that it was raised to.
const SLACK: f64 = 1e-6;

// If a variance is on its floor, a rounding error e in it changes the log-likelihood of a row by about
// e / floor. Each share below sets a floor high enough for that to pass as rounding in the EM loop.

/// The floor of each column in a full R, as a share of that column's noise variance. It is multiplied
/// by the number of columns.
const LEAST_KEPT: f64 = 1e-11;
/// The floor as a share of the noise variance, in a column that is a linear function of the others.
/// Such a column is sure to reach its floor.
const DEPENDENT: f64 = 1e-8;
/// The floor of column i as a share of (Σⱼ |Cᵢⱼ| √Qⱼⱼ)², the size of the terms of C Q Cᵀ, which may
/// cancel.
const STATE_NOISE: f64 = 1e-9;
/// The floor as a share of the column's variance, since the regressions add the noise variance to sums
/// of that size.
const SIGNAL: f64 = f64::EPSILON;
/// The floor as a share of the column's squared mean, since the offset is rounded in proportion to that
/// mean.
const OFFSET: f64 = 1e-24;

pub(crate) struct Floors<'a> {
    /// The last model that EM accepted, rather than one that acceleration extrapolated.
    pub(super) current: &'a Lgssm,
    /// The least noise variance of each column.
    columns: Vec<f64>,
    /// The part of each column's floor that is needed against floating-point rounding alone.
    rounding: Vec<f64>,
    prior: &'a Prior,
    /// The sample sizes for P and for Q: the numbers of initial states and of transitions.
    counts: (f64, f64),
}

impl<'a> Floors<'a> {
    pub(crate) fn new(model: &'a Lgssm, statistics: &Statistics, prior: &'a Prior) -> Self {
        let current = model.extrapolated_from.as_deref().unwrap_or(model);
        let system = &current.system;
        let rounding = |(i, column): (usize, &ColumnSummary)| {
            let term =
                |j| system.observation[(i, j)].abs() * system.transition_noise[(j, j)].sqrt();
            let terms: f64 = (0..current.states()).map(term).sum();
            (STATE_NOISE * terms.powi(2))
                .max(SIGNAL * column.spread.powi(2))
                .max(OFFSET * column.mean.powi(2))
        };
        let rounding: Vec<f64> = prior.columns().iter().enumerate().map(rounding).collect();
        Self {
            current,
            columns: prior
                .variance_floors()
                .iter()
                .zip(&rounding)
                .map(|(a, b)| a.max(*b))
                .collect(),
            rounding,
            prior,
            counts: (statistics.initial.count, statistics.transition.count),
        }
    }

    /// The floor of a column whose noise has this `variance`, in a covariance of this `size`.
    pub(crate) fn column(&self, column: usize, size: usize, variance: f64) -> f64 {
        // A common trend can make columns look dependent, so the noise sets the scale.
        let dependent = self.prior.joint_floors()[column].min(DEPENDENT * variance);
        self.columns[column].max(dependent).max(LEAST_KEPT * size as f64 * variance)
    }

    /// The floor of a noise variance that these columns share: the lowest of their floors, but at least
    /// the largest of their `rounding` floors. It is never above the current variance.
    pub(crate) fn variance(&self, columns: &[usize]) -> f64 {
        let current = self.current.system.observation_noise.entry(columns[0], columns[0]);
        let least = columns.iter().map(|&i| self.columns[i]).fold(f64::INFINITY, f64::min);
        columns.iter().map(|&i| self.rounding[i]).fold(least, f64::max).min(current)
    }

    /// The floor of one variable in a block of a covariance, where it has this `variance`.
    pub(crate) fn of(
        &self,
        field: LgssmField,
        block: &Block,
        variable: usize,
        variance: f64,
    ) -> f64 {
        match (field, block) {
            (LgssmField::ObservationNoise, Block::Variance(columns)) => self.variance(columns),
            (LgssmField::ObservationNoise, Block::Matrix(columns)) => {
                self.column(variable, columns.len(), variance)
            }
            _ => self.state(variable).min(self.current.entry(field, [variable; 2])),
        }
    }

    /// The most likely covariance above the floor of `field`, given the `estimate` of its block
    /// among `variables`.
    pub(crate) fn raise(
        &self,
        field: LgssmField,
        variables: &[usize],
        estimate: Mat<f64>,
    ) -> Result<Mat<f64>> {
        let size = variables.len();
        let floors: Vec<f64> = match field {
            LgssmField::ObservationNoise => {
                (0..size).map(|i| self.column(variables[i], size, estimate[(i, i)])).collect()
            }
            _ if self.current.exact_readings() == 0 => return Ok(estimate),
            _ => variables.iter().map(|&state| self.state(state)).collect(),
        };
        let floor = Mat::from_fn(size, size, |i, j| if i == j { floors[i] } else { 0.0 });
        if Factor::new((&estimate - &floor).as_ref()).rank() == size {
            return Ok(estimate);
        }

        let current = self.current.system.field(field).expect("covariances are present");
        let current = Factor::new(
            Mat::from_fn(size, size, |i, j| current[(variables[i], variables[j])]).as_ref(),
        );
        raise_above(&estimate, &floor, &current)
    }

    /// The floor of a state's noise variance. It is 0 if every column has observation noise, since that
    /// already bounds the likelihood. A column with no noise and the loading c on this state passes on
    /// its own floor divided by c², and the smallest of these is used.
    fn state(&self, state: usize) -> f64 {
        let reduction = self.current.kalman.reduction();
        let exact = &reduction.observed()[reduction.scales().len()..];
        let loadings = (reduction.rank()..).map(|reading| reduction.loading(reading, state));
        let floors = (exact.iter().zip(loadings).filter(|(_, loading)| *loading != 0.0))
            .map(|(&column, loading)| self.columns[column] / loading.powi(2));
        floors.reduce(f64::min).unwrap_or(0.0)
    }

    /// The divisor n in the constraint P ⪰ `least` / n, or `None` if P is not constrained. It is the
    /// number of sequences, or as much more as the current P needs to satisfy the constraint.
    pub(crate) fn divisor(&self, least: &Mat<f64>) -> Result<Option<f64>> {
        let (current, (first_rows, later_rows)) = (self.current, self.counts);
        let initial = current.initial_factor();
        if !current.is_free(LgssmField::InitialCovariance)
            || !initial.others().is_empty()
            || later_rows == 0.0
        {
            return Ok(None);
        }
        let root = product(initial.whitener().as_ref(), Factor::new(least.as_ref()).root());
        let (ratios, _) = symmetric_eigen(outer_square(root.as_ref()).as_ref())?;
        let largest = ratios.last().copied().filter(|&ratio| ratio > (1.0 + SLACK) * first_rows);
        Ok(Some(largest.unwrap_or(first_rows)))
    }

    /// Makes P ⪰ Q / n for n sequences, as if the first state followed an unknown one. Otherwise
    /// P shrinks towards 0 without end, and R follows, so that the density of the first row is unbounded.
    ///
    /// The constrained maximum is found in the basis where the estimates of P and of Q / `divisor` are
    /// both diagonal and add up to I, so that they have the variances 1 − s and s, for s in `shares`.
    /// Where s exceeds ½ the constraint is violated, and both variances become their mean, weighted by
    /// the numbers of first and of later rows. If Q is fixed, only P is raised.
    pub(crate) fn pool(&self, system: &mut System, divisor: f64) -> Result<()> {
        let (current, (first_rows, later_rows)) = (self.current, self.counts);
        let (noise, floor) = (current.transition_factor(), &system.transition_noise / divisor);
        let sum = Factor::new((&floor + &system.initial_covariance).as_ref());
        if sum.rank() == 0 {
            return Ok(());
        }
        let (shares, rotation) = symmetric_eigen(sandwich(&sum.whitener(), &floor).as_ref())?;
        let gap = |j: usize| (2.0 * shares[j] - 1.0).max(0.0).sqrt();
        let axes = product(sum.root(), rotation.as_ref());
        let gaps = noise.extend(
            Mat::from_fn(noise.rank(), shares.len(), |i, j| axes[(noise.pivots()[i], j)] * gap(j))
                .as_ref(),
        );
        let gaps = outer_square(gaps.as_ref());
        let mut lowered = 0.0;
        if current.is_free(LgssmField::TransitionNoise) {
            lowered = first_rows / (first_rows + later_rows);
            system.transition_noise -= &gaps * (lowered * divisor);
        }
        system.initial_covariance += gaps * (1.0 - lowered);
        Ok(())
    }
}

/// The most likely covariance above a floor, which is lowered where it exceeds the `current` one.
fn raise_above(estimate: &Mat<f64>, floor: &Mat<f64>, current: &Factor) -> Result<Mat<f64>> {
    // In a basis where the current covariance is I and the floor is diagonal, cap the floor at 1.
    let whitener = current.whitener();
    let (floors, rotation) = symmetric_eigen(sandwich(&whitener, floor).as_ref())?;
    let floors: Vec<f64> = floors.iter().map(|floor| floor.clamp(LEAST_KEPT, 1.0)).collect();
    let raised = floor::raise(
        sandwich(&product(rotation.transpose(), whitener.as_ref()), estimate).as_ref(),
        &floors,
    )?;
    let back = product(current.root(), rotation.as_ref());
    Ok(outer_square(product(back.as_ref(), Factor::new(raised.as_ref()).root()).as_ref()))
}

/// a m aᵀ
pub(super) fn sandwich(a: &Mat<f64>, m: &Mat<f64>) -> Mat<f64> {
    product(product(a.as_ref(), m.as_ref()).as_ref(), a.transpose())
}
