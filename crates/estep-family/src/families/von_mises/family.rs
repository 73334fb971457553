//! [`VonMises`] as a [`Family`].

use estep_logspace::strip::gather;
use estep_numeric::floor::log_prior_of_ratio;
use rand_distr::StandardNormal;

use super::kernels::{self, Points};
use super::law::Angle;
use super::{
    CONCENTRATIONS, DIRECTIONS, LARGEST_ANGLE, MOST_CONCENTRATION, VonMises, VonMisesStatistics,
};
use crate::optimism::assess_independent;
use crate::rand::RngExt;
use crate::special::{bessel, summit};
use crate::{
    Assessment, Block, ColumnSummary, ColumnType, Coordinates, Cost, Data, Error, Family, Merge,
    Moments, Prior, Random, Result, Sizes, StateLaw, Strip, unconditional,
};

/// The least κ that a fit gives. It differs from 0 by less than that many nats.
const LEAST_CONCENTRATION: f64 = 1e-12;

fn point(angle: f64) -> [f64; 2] {
    [angle.cos(), angle.sin()]
}

impl VonMises {
    /// Shows `visit` the cosines and sines of each column.
    fn for_each_column(
        &self,
        block: &mut Block<Vec<f64>>,
        mut visit: impl FnMut(usize, &[Strip; 2]),
    ) {
        block.with_scratch(|block, strips: &mut Vec<Strip>| {
            let strips = Strip::reuse(strips, 2 * self.columns);
            gather(strips, block.packed(), 2 * self.columns, block.indices());
            strips.as_chunks().0.iter().enumerate().for_each(|(column, pair)| visit(column, pair));
        });
    }

    /// The largest κ that leaves the variance 1/κ above the floor of a Gaussian.
    fn most_concentration(&self, at: usize, prior: &Prior) -> f64 {
        let floor = prior.columns()[at % self.columns].variance_floor();
        floor.max(ColumnSummary::arithmetic_floor(1.0)).recip()
    }

    /// μ is the direction of the mean point, and I₁(κ)/I₀(κ) the mean of cos(x − μ).
    fn best_pair(&self, at: usize, sums: &Points, prior: Option<&Prior>) -> Result<(f64, f64)> {
        let (mut direction, old) = self.pair(at);
        if sums.weight > 0.0 && !self.fixed_directions {
            direction = sums.mean[1].atan2(sums.mean[0]);
        }
        if sums.weight == 0.0 || self.fixed_concentrations {
            return Ok((direction, old));
        }
        let deficit = 0.5 * sums.scatter_about(point(direction)) / sums.weight;
        let most = prior.map_or(MOST_CONCENTRATION, |prior| self.most_concentration(at, prior));
        // Within a third of the answer.
        let start = (1.0 - deficit) * (0.5 + 1.5 * deficit) / deficit.max(f64::MIN_POSITIVE);
        match summit(|kappa| bessel(kappa).deficit - deficit, start, [LEAST_CONCENTRATION, most]) {
            MOST_CONCENTRATION => Err(Error::Collapsed {
                what: format!("the von Mises distribution of state {}", at / self.columns),
            }),
            concentration => Ok((direction, concentration)),
        }
    }
}

impl Family for VonMises {
    type Statistics = VonMisesStatistics;
    /// The cosine and the sine of each cell.
    type Packed = Vec<f64>;
    const COLUMN_TYPE: ColumnType = ColumnType::Angle;

    fn states(&self) -> usize {
        self.directions.len() / self.columns
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn parameters(&self) -> usize {
        Sizes::new(self.states(), self.columns).free(&[
            (DIRECTIONS, self.fixed_directions),
            (CONCENTRATIONS, self.fixed_concentrations),
        ])
    }

    fn pack(&self, data: Data<'_>, points: &mut Vec<f64>) -> Result<()> {
        if let Some(at) = data.values().iter().position(|x| x.abs() > LARGEST_ANGLE) {
            let x = data.values()[at];
            let reason =
                format!("{x} is not an angle in radians (from -4π to 4π); degrees are π/180 each");
            return Err(Error::cell(at / self.columns, at % self.columns, reason));
        }
        points.clear();
        points.extend(data.values().iter().flat_map(|&x| point(x)));
        Ok(())
    }

    fn log_densities(&self, block: &mut Block<Vec<f64>>, out: &mut [Strip]) {
        let rows = block.len();
        out.fill(Strip::default());
        self.for_each_column(block, |column, angles| {
            for (strip, at) in out.iter_mut().zip((column..).step_by(self.columns)) {
                let ((direction, kappa), constant) = (self.pair(at), self.constants[at]);
                kernels::add_log_densities(rows, angles, point(direction), kappa, constant, strip);
            }
        });
    }

    fn zero(&self) -> VonMisesStatistics {
        VonMisesStatistics(vec![Points::default(); self.directions.len()])
    }

    fn accumulate(
        &self,
        block: &mut Block<Vec<f64>>,
        weights: &[Strip],
        sums: &mut VonMisesStatistics,
    ) {
        let rows = block.len();
        self.for_each_column(block, |column, angles| {
            for (weights, at) in weights.iter().zip((column..).step_by(self.columns)) {
                sums.0[at].merge(kernels::points(rows, angles, weights));
            }
        });
    }

    fn update(&self, sums: &VonMisesStatistics, prior: Option<&Prior>) -> Result<Self> {
        let pairs = sums.0.iter().enumerate().map(|(at, sums)| self.best_pair(at, sums, prior));
        Ok(self.with(pairs.collect::<Result<Vec<_>>>()?.into_iter()))
    }

    /// Half of x − μ has the density exp(−u), with u = 2κ sin². The direction of a normal point with
    /// variances 1 and 1/(1 + 4κ) has the density 1/(1 + 2u), and two in three of those are accepted
    /// (Kent, Ganeiber and Mardia).
    fn sample(&self, state: usize, random: &mut Random, row: &mut [f64]) {
        for (value, at) in row.iter_mut().zip(state * self.columns..) {
            let (direction, kappa) = self.pair(at);
            let angle = loop {
                let [x, y]: [f64; 2] = [(); 2].map(|()| random.sample(StandardNormal));
                let half = (y / (1.0 + 4.0 * kappa).sqrt()).atan2(x.abs());
                let u = 2.0 * kappa * half.sin().powi(2);
                if random.random::<f64>() < (0.5 + u) * (0.5 - u).exp() {
                    break direction + 2.0 * half;
                }
            };
            *value = angle.sin().atan2(angle.cos());
        }
    }

    fn moments(&self, state: usize) -> Moments {
        let pairs = (state * self.columns..).take(self.columns).map(|at| self.pair(at));
        let (means, variances) =
            pairs.map(|(direction, kappa)| (direction, 2.0 * bessel(kappa).deficit)).unzip();
        Moments { means, variances }
    }

    fn law(&self, state: usize, _inputs: &[f64]) -> Box<dyn StateLaw + '_> {
        unconditional(self, state, move |add| {
            for (column, at) in (0..self.columns).zip(state * self.columns..) {
                let ((direction, concentration), constant) = (self.pair(at), self.constants[at]);
                add(column, 1.0, Box::new(Angle { direction, concentration, constant }));
            }
        })
    }

    fn gradient(&self, sums: &VonMisesStatistics, out: &mut Vec<f64>) {
        let each = || sums.0.iter().enumerate().map(|(at, own)| (own, self.pair(at)));
        out.extend(each().map(|(own, (direction, kappa))| {
            kappa * own.weight * (own.mean[1] * direction.cos() - own.mean[0] * direction.sin())
        }));
        out.extend(each().map(|(own, (direction, kappa))| {
            own.weight * bessel(kappa).deficit - 0.5 * own.scatter_about(point(direction))
        }));
    }

    fn log_prior(&self, prior: &Prior) -> f64 {
        let free = self.concentrations.iter().enumerate().filter(|_| !self.fixed_concentrations);
        let ratios = free.map(|(at, kappa)| kappa / self.most_concentration(at, prior));
        ratios.map(|ratio| log_prior_of_ratio(ratio, prior.observations())).sum()
    }

    /// The point in the direction μ at the distance arsinh κ, which has no seam at ±π or at κ = 0.
    fn coordinates(&self, out: &mut Coordinates) {
        for (direction, kappa) in (0..self.directions.len()).map(|at| self.pair(at)) {
            out.extend(point(direction).map(|axis| axis * kappa.asinh()), 1.0);
        }
    }

    fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Result<Self> {
        Ok(self.with((0..self.directions.len()).map(|at| {
            let (direction, kappa) = self.pair(at);
            let Some((x, y)) = values.next().zip(values.next()) else { return (direction, kappa) };
            let moved = x.hypot(y).sinh().min(MOST_CONCENTRATION);
            (
                if self.fixed_directions { direction } else { y.atan2(x) },
                if self.fixed_concentrations { kappa } else { moved },
            )
        })))
    }

    fn assess(&self, sums: &VonMisesStatistics, prior: &Prior) -> Assessment {
        if self.fixed_concentrations {
            return Assessment::default();
        }
        let cell = |(at, sums): (usize, &Points)| {
            [sums.weight, self.directions[at], 2.0 * bessel(self.concentrations[at]).deficit]
        };
        assess_independent(&sums.0.iter().enumerate().map(cell).collect::<Vec<_>>(), prior)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let cells = order.iter().flat_map(|&state| (state * self.columns..).take(self.columns));
        Some(self.with(cells.map(|at| self.pair(at))))
    }

    fn cost(&self) -> Cost {
        let cells = self.directions.len() as f64;
        Cost::new(3.0 * self.columns as f64 + 2.5 * cells, 2500.0 * cells)
    }
}
