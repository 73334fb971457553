//! [`Gamma`] as a [`Family`].

use std::f64::consts::TAU;

use estep_numeric::floor::log_prior_of_ratio;
use rand_distr::Distribution;

use super::sums::{self, Amounts};
use super::{Gamma, GammaStatistics, MEAN_LIMITS, SHAPE_LIMITS};
use crate::marginal::{Amount, Point};
use crate::optimism::assess_independent;
use crate::rand::RngExt;
use crate::special::{log_minus_digamma, stirling_error, summit};
use crate::stochastic::NO_WEIGHT;
use crate::{
    Assessment, Block, ColumnSummary, ColumnType, Coordinates, Cost, Data, Error, Family, Merge,
    Moments, Prior, Random, Result, StateLaw, Strip, unconditional,
};

/// ln(aᵃ e⁻ᵃ / Γ(a))
fn log_constant(shape: f64) -> f64 {
    0.5 * (shape / TAU).ln() - stirling_error(shape)
}

impl Gamma {
    /// The largest shape that leaves the variance μ²/a above the floor of a Gaussian.
    fn most_shape(&self, at: usize, mean: f64, prior: &Prior) -> f64 {
        let floor = prior.columns()[at % self.columns].variance_floor();
        let floor = floor.max(ColumnSummary::arithmetic_floor(mean));
        (mean / floor * mean).clamp(SHAPE_LIMITS[0], SHAPE_LIMITS[1])
    }

    fn log_prior_of_shape(&self, at: usize, (mean, shape): (f64, f64), prior: &Prior) -> f64 {
        log_prior_of_ratio(shape / self.most_shape(at, mean, prior), prior.observations())
    }

    /// μ = x̄, and then the a with ln a − ψ(a) = the mean deviance.
    fn best_pair(&self, at: usize, sums: &Amounts, prior: Option<&Prior>) -> Result<(f64, f64)> {
        let old = (self.means[at], self.shapes[at]);
        let mean = if self.fixed_means { old.0 } else { sums.mean };
        if self.fixed_shapes {
            return Ok((mean, old.1));
        }
        let deviance = sums.deviance_from(mean) / sums.weight;
        let start = 0.6 / deviance.max(f64::MIN_POSITIVE);
        let shape = summit(|shape| log_minus_digamma(shape) - deviance, start, SHAPE_LIMITS);
        let Some(prior) = prior else {
            let what = || format!("the gamma distribution of state {}", at / self.columns);
            let is_resolved = shape < SHAPE_LIMITS[1];
            return if is_resolved {
                Ok((mean, shape))
            } else {
                Err(Error::Collapsed { what: what() })
            };
        };
        let most = self.most_shape(at, mean, prior);
        if shape <= most {
            return Ok((mean, shape));
        }
        // On the floor the best mean is not quite x̄, so the old pair may be better.
        let value = |(mean, shape): (f64, f64)| {
            sums.weight * log_constant(shape) - shape * sums.deviance_from(mean)
                + self.log_prior_of_shape(at, (mean, shape), prior)
        };
        Ok(if value(old) > value((mean, most)) { old } else { (mean, most) })
    }

    /// Whether z is learned.
    fn is_open(&self, at: usize) -> bool {
        !self.fixed_zeros && self.zeros[at] > 0.0 && self.zeros[at] < 1.0
    }

    /// The weight that the prior adds to zeros and to positive values: none unless both occur.
    fn pseudo_count(&self, at: usize, prior: &Prior) -> Option<f64> {
        (prior.columns()[at % self.columns].range[0] <= 0.0).then(|| prior.pseudo_count())
    }

    fn best_zeros(&self, at: usize, sums: &Amounts, prior: Option<&Prior>) -> f64 {
        let total = sums.zeros + sums.weight;
        match prior.map_or(Some(0.0), |prior| self.pseudo_count(at, prior)) {
            _ if !self.is_open(at) => self.zeros[at],
            None => 0.0,
            Some(_) if total <= NO_WEIGHT => self.zeros[at],
            Some(extra) => (sums.zeros + extra) / (total + 2.0 * extra),
        }
    }
}

impl Family for Gamma {
    type Statistics = GammaStatistics;
    type Packed = ();
    const COLUMN_TYPE: ColumnType = ColumnType::Positive;

    fn states(&self) -> usize {
        self.means.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        let cells = self.means.len();
        let zeros = (cells - self.unused_zeros()).saturating_sub(self.held_zeros);
        let fields =
            [(self.fixed_means, cells), (self.fixed_shapes, cells), (self.fixed_zeros, zeros)];
        fields.iter().filter(|(is_fixed, _)| !is_fixed).map(|(_, count)| count).sum()
    }

    fn pack(&self, data: Data<'_>, (): &mut ()) -> Result<()> {
        for (at, &x) in data.values().iter().enumerate().filter(|(_, x)| **x <= 0.0) {
            let (row, column) = (at / self.columns, at % self.columns);
            if x < 0.0 {
                return Err(Error::cell(row, column, format!("{x} is not an amount (0 or more)")));
            }
            if !self.has_zeros(column) {
                let reason = "0 is impossible: the model has no mass at 0 in this column";
                return Err(Error::cell(row, column, reason.to_owned()));
            }
        }
        Ok(())
    }

    fn log_densities(&self, block: &mut Block, out: &mut [Strip]) {
        let rows = block.len();
        out.fill(Strip::default());
        for (column, values) in block.columns().iter().enumerate() {
            for (strip, at) in out.iter_mut().zip((column..).step_by(self.columns)) {
                let (mean, shape, zero) = self.cell(at);
                let constant = log_constant(shape) - mean.ln() + (-zero).ln_1p();
                sums::add_log_densities(rows, values, mean, shape, constant, zero.ln(), strip);
            }
        }
    }

    fn zero(&self) -> GammaStatistics {
        GammaStatistics(vec![Amounts::default(); self.means.len()])
    }

    fn accumulate(&self, block: &mut Block, weights: &[Strip], statistics: &mut GammaStatistics) {
        let rows = block.len();
        for (column, values) in block.columns().iter().enumerate() {
            for (weights, at) in weights.iter().zip((column..).step_by(self.columns)) {
                statistics.0[at].merge(sums::amounts(rows, values, weights));
            }
        }
    }

    fn update(&self, statistics: &GammaStatistics, prior: Option<&Prior>) -> Result<Self> {
        let cell = |(at, sums): (usize, &Amounts)| {
            let (mean, shape) = match sums.weight > 0.0 {
                true => self.best_pair(at, sums, prior)?,
                false => (self.means[at], self.shapes[at]),
            };
            Ok((mean, shape, self.best_zeros(at, sums, prior)))
        };
        let cells: Vec<_> = statistics.0.iter().enumerate().map(cell).collect::<Result<_>>()?;
        Ok(self.with(cells.into_iter()))
    }

    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, at) in row.iter_mut().zip(state * self.columns..) {
            let (mean, shape, zero) = self.cell(at);
            let amounts = rand_distr::Gamma::new(shape, shape.recip());
            // A small shape gives draws that underflow, which are not the mass at 0.
            let amount = mean * amounts.map_or(1.0, |amounts| amounts.sample(random));
            *value = if random.random_bool(zero) { 0.0 } else { amount.max(f64::MIN_POSITIVE) };
        }
    }

    fn moments(&self, state: usize) -> Moments {
        let cells = (state * self.columns..).take(self.columns).map(|at| self.cell(at));
        let moments = |(mean, shape, zero): (f64, f64, f64)| {
            ((1.0 - zero) * mean, (1.0 - zero) * mean * mean * (shape.recip() + zero))
        };
        let (means, variances) = cells.map(moments).unzip();
        Moments { means, variances }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, at) in (0..self.columns).zip(state * self.columns..) {
                let (mean, shape, zero) = self.cell(at);
                add(column, zero, Box::new(Point(0.0)));
                add(column, 1.0 - zero, Box::new(Amount { mean, shape }));
            }
        })
    }

    fn gradient(&self, sums: &GammaStatistics, out: &mut Vec<f64>) {
        let each = || sums.0.iter().enumerate().map(|(at, own)| (own, self.cell(at)));
        out.extend(
            each()
                .map(|(own, (mean, shape, _))| shape * own.weight * (own.mean / mean - 1.0) / mean),
        );
        out.extend(each().map(|(own, (mean, shape, _))| {
            own.weight * log_minus_digamma(shape) - own.deviance_from(mean)
        }));
        let ratio = |count: f64, p: f64| if p > 0.0 { count / p } else { 0.0 };
        let zeros =
            each().map(|(own, (.., zero))| ratio(own.zeros, zero) - ratio(own.weight, 1.0 - zero));
        if self.lists_zeros() {
            out.extend(zeros);
        }
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let term = |at: usize| {
            let (mean, shape, zero) = self.cell(at);
            let extra = self.pseudo_count(at, prior).filter(|_| self.is_open(at));
            let floor =
                (!self.fixed_shapes).then(|| self.log_prior_of_shape(at, (mean, shape), prior));
            floor.unwrap_or(0.0) + extra.map_or(0.0, |extra| extra * (zero * (1.0 - zero)).ln())
        };
        (0..self.means.len()).map(term).sum()
    }

    /// ln μ, ln a and arcsin √z, each in units of what one row tells of it.
    fn coordinates(&self, out: &mut Coordinates) {
        for (mean, shape, zero) in (0..self.means.len()).map(|at| self.cell(at)) {
            out.push(mean.ln(), shape.sqrt().recip());
            out.push(shape.ln(), 1.0);
            out.push(zero.sqrt().asin(), 0.5);
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.with((0..self.means.len()).map(|at| {
            let (mean, shape, zero) = self.cell(at);
            let mut next = |is_free: bool| values.next().filter(|_| is_free);
            let within = |[least, most]: [f64; 2]| move |log: f64| log.exp().clamp(least, most);
            let open = |angle: f64| angle.sin().powi(2).clamp(1e-290, 1.0 - f64::EPSILON);
            (
                next(!self.fixed_means).map_or(mean, within(MEAN_LIMITS)),
                next(!self.fixed_shapes).map_or(shape, within(SHAPE_LIMITS)),
                next(self.is_open(at)).map_or(zero, open),
            )
        })))
    }

    fn assess(&self, statistics: &GammaStatistics, prior: &Prior) -> Assessment {
        if self.fixed_shapes {
            return Assessment::default();
        }
        let cells = self.means.iter().zip(&self.shapes).zip(&statistics.0);
        let cell = |((&mean, shape), sums): ((&f64, &f64), &Amounts)| {
            [sums.weight, mean, mean / shape * mean]
        };
        assess_independent(&cells.map(cell).collect::<Vec<_>>(), prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let cells = order.iter().flat_map(|&state| (state * self.columns..).take(self.columns));
        Some(self.with(cells.map(|at| self.cell(at))))
    }

    fn cost(&self) -> Cost {
        Cost::new(12.0 * self.means.len() as f64, 2500.0 * self.means.len() as f64)
    }
}
