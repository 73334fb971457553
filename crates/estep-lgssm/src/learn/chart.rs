//! The coordinates of the quasi-Newton steps.
//!
//! Coefficients move along their `directions`. A covariance is Σ = F + E Eᵀ, with a floor F and any
//! matrix E, so a singular optimum is an ordinary point where columns of E are 0. With S the mean
//! square of n residuals, the slope in Σ is (n / 2) Σ⁻¹(S − Σ) Σ⁻¹.
//!
//! EM measures its steps by the noise, and so crawls where there is little. Here they are measured
//! by what the data can see of them, which `metrics` finds.

use estep_em::{Chart, Error, Prior, Result};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product, symmetric_eigen};
use estep_numeric::moments::RegressionMoments;
use faer::{Mat, MatRef};

use super::directions::{self, Directions};
use super::floors::{Floors, sandwich};
use super::lead_in::LeadIn;
use super::metrics::metrics;
use super::statistics::LgssmStatistics;
use crate::model::field::Equation;
use crate::model::ties::Block;
use crate::model::{Lgssm, LgssmField};

/// The share of the metric that is left to the noise. Below it, S − Σ is mostly rounding.
const LEAST_NOISE: f64 = 1e-8;
/// The same share of the noise's own variances, which keeps its factor whole.
const LEAST_KEPT: f64 = 1e-11;
/// A state's noise keeps this share of its size times the root of its metric. A slope divides the
/// rounding of the state by that noise, and so stays right to 10⁻⁵.
const LEAST_OF_STATE: f64 = 1e-11;
/// A chart is out of date once the floor of Q costs this many times what it should.
const STALE: f64 = 10.0;
/// No column of E starts below this share of the metric, since at 0 it has no slope, and would stay.
const SEED: f64 = 1e-10;

/// One [`Block`], as F + E Eᵀ with E = `excess` + `unit` X. A variance is a 1 × 1 matrix.
struct Spread {
    block: Block,
    floor: Mat<f64>,
    excess: Mat<f64>,
    unit: Mat<f64>,
}

impl Spread {
    /// The floor is the `wanted` one, and gives way where the covariance is already below that.
    /// The `metric` is a root, and `count` residuals are drawn from the block.
    fn new(
        block: Block,
        covariance: &Factor,
        wanted: &Mat<f64>,
        metric: Mat<f64>,
        count: f64,
    ) -> Result<Self> {
        let whitener = covariance.whitener();
        let (shares, rotation) = symmetric_eigen(sandwich(&whitener, wanted).as_ref())?;
        let axes = product(covariance.root(), rotation.as_ref());
        let along =
            product(rotation.transpose(), product(whitener.as_ref(), metric.as_ref()).as_ref());
        let scaled = |part: &dyn Fn(usize) -> f64| {
            Mat::from_fn(axes.nrows(), axes.ncols(), |i, j| axes[(i, j)] * part(j).sqrt())
        };
        let share = |j: usize| shares[j].clamp(0.0, 1.0);
        let excess = scaled(&|j| (1.0 - share(j)).max(SEED * along.row(j).squared_norm_l2()));
        let floor = outer_square(scaled(&share).as_ref());
        Ok(Self { block, floor, excess, unit: metric / (2.0 * count).sqrt() })
    }

    fn dimension(&self) -> usize {
        self.unit.ncols() * self.excess.ncols()
    }

    fn root(&self, steps: &[f64]) -> Mat<f64> {
        let steps = MatRef::from_column_major_slice(steps, self.unit.ncols(), self.excess.ncols());
        product(self.unit.as_ref(), steps) + &self.excess
    }
}

/// The variables whose covariance a block is.
fn distinct(block: &Block) -> &[usize] {
    match block {
        Block::Matrix(variables) => variables,
        Block::Variance(variables) => &variables[..1],
    }
}

fn among(variables: &[usize], entry: impl Fn(usize, usize) -> f64) -> Mat<f64> {
    Mat::from_fn(variables.len(), variables.len(), |i, j| entry(variables[i], variables[j]))
}

/// The slope of the log-likelihood in a block of a covariance.
fn slope(model: &Lgssm, noise: LgssmField, block: &Block, moments: &RegressionMoments) -> Mat<f64> {
    let (p, n) = (moments.regressors, moments.count);
    let surplus = |i: usize, j: usize| {
        let square = moments.entry(p + i, p + j) + n * moments.mean[p + i] * moments.mean[p + j];
        0.5 * (square - n * model.entry(noise, [i, j]))
    };
    let surplus = match block {
        Block::Matrix(variables) => among(variables, surplus),
        Block::Variance(variables) => {
            Mat::full(1, 1, variables.iter().map(|&i| surplus(i, i)).sum())
        }
    };
    let factor = Factor::new(among(distinct(block), |i, j| model.entry(noise, [i, j])).as_ref());
    factor.solve(factor.solve(surplus.as_ref()).transpose())
}

struct Part {
    equation: Equation,
    directions: Directions,
    spreads: Vec<Spread>,
}

/// The coordinates are those of each equation in turn, with its coefficients before its noise.
pub(super) struct LgssmChart {
    origin: Lgssm,
    parts: Vec<Part>,
    /// The share of the [`LeadIn`]'s floor that P has, and which follows A and Q.
    coupling: f64,
    /// The most nats that the floor of Q may cost.
    dearest: f64,
}

impl LgssmChart {
    pub(super) fn new(
        model: &Lgssm,
        statistics: &LgssmStatistics,
        prior: Option<&Prior>,
    ) -> Result<Self> {
        let floors = prior.map(|prior| Floors::new(model, statistics, prior));
        let least = LeadIn::of(model).floor(&model.system);
        let divisor = floors.as_ref().map(|floors| floors.divisor(&least)).transpose()?.flatten();
        let share = divisor.map_or(0.0, f64::recip);
        let coupling = if model.transition_noise.factor.others().is_empty() { share } else { 0.0 };

        let mut parts = Vec::new();
        for (equation, metric) in Equation::ALL.into_iter().zip(metrics(model, statistics)) {
            let (moments, noise) = (statistics.of(equation), equation.noise);
            if moments.count == 0.0 {
                continue;
            }
            let mut spreads = Vec::new();
            for block in model.blocks(noise) {
                let variables = distinct(&block);
                let factor =
                    Factor::new(among(variables, |i, j| model.entry(noise, [i, j])).as_ref());
                if factor.rank() == 0 {
                    continue;
                }
                let mut wanted = among(variables, |i, j| LEAST_NOISE * metric.entry(i, j));
                for (place, &i) in variables.iter().enumerate() {
                    let own = model.entry(noise, [i, i]);
                    let floor =
                        floors.as_ref().map_or(0.0, |floors| floors.of(noise, &block, i, own));
                    wanted[(place, place)] += floor.max(LEAST_KEPT * own);
                    if equation == Equation::TRANSITION {
                        let square = moments.mean[i].powi(2) + moments.entry(i, i) / moments.count;
                        wanted[(place, place)] +=
                            LEAST_OF_STATE * (square * metric.entry(i, i)).sqrt();
                    }
                }
                if noise == LgssmField::InitialCovariance {
                    wanted = wanted * f64::from(coupling == 0.0) + &least * share;
                }
                let copies = if let Block::Variance(all) = &block { all.len() } else { 1 };
                let (root, count) =
                    (metric.root(variables, &factor), moments.count * copies as f64);
                spreads.push(Spread::new(block, &factor, &wanted, root, count)?);
            }
            let directions = Directions::new(model, equation, moments, &metric)?;
            parts.push(Part { equation, directions, spreads });
        }
        let chart = Self { origin: model.clone(), parts, coupling, dearest: 0.0 };
        let usual = LEAST_NOISE * statistics.transition.count * model.states() as f64;
        Ok(Self { dearest: STALE * usual.max(chart.cost_of_floor(model, statistics)), ..chart })
    }

    /// The nats that Q would gain without its floor, to first order.
    fn cost_of_floor(&self, model: &Lgssm, statistics: &LgssmStatistics) -> f64 {
        let own = self.parts.iter().filter(|part| part.equation == Equation::TRANSITION);
        let cost = |Spread { block, floor, .. }: &Spread| {
            let slope = slope(model, LgssmField::TransitionNoise, block, &statistics.transition);
            -product(slope.as_ref(), floor.as_ref()).diagonal().column_vector().sum()
        };
        own.flat_map(|part| &part.spreads).map(cost).sum()
    }
}

impl Chart<Lgssm> for LgssmChart {
    fn dimension(&self) -> usize {
        let spreads = self.parts.iter().flat_map(|part| &part.spreads).map(Spread::dimension);
        self.parts.iter().map(|part| part.directions.dimension()).chain(spreads).sum()
    }

    fn model(&self, mut at: &[f64]) -> Result<Lgssm> {
        let (origin, mut system) = (&self.origin, self.origin.system.clone());
        let mut next = |count: usize| at.split_off(..count).unwrap_or_default();
        for Part { equation, directions, spreads } in &self.parts {
            let changes = directions.changes(next(directions.dimension()));
            directions::apply(origin, *equation, changes.as_ref(), &mut system);
            for spread in spreads {
                let covariance =
                    outer_square(spread.root(next(spread.dimension())).as_ref()) + &spread.floor;
                spread.block.set(&mut system, equation.noise, covariance.as_ref());
            }
        }
        if self.coupling > 0.0 {
            let lead_in = LeadIn::of(origin);
            let change = lead_in.floor(&system) - lead_in.floor(&origin.system);
            system.initial_covariance += change * self.coupling;
        }
        let model = origin.with_system(system)?;
        match model.ranks() == origin.ranks() {
            true => Ok(model),
            false => Err(Error::Collapsed { what: "a covariance".into() }),
        }
    }

    fn gradient(&self, at: &[f64], model: &Lgssm, statistics: &LgssmStatistics) -> Vec<f64> {
        let (mut gradient, mut owed) = (Vec::with_capacity(at.len()), None);
        for Part { equation, directions, spreads } in &self.parts {
            // What A and Q owe to the floor of P, which comes just before them.
            let (moments, more): (_, Option<[Mat<f64>; 3]>) =
                (statistics.of(*equation), owed.take());
            directions.slopes(model, moments, more.as_ref().map(|[in_a, ..]| in_a), &mut gradient);
            for spread in spreads {
                let mut slope = slope(model, equation.noise, &spread.block, moments);
                if let Some([_, in_q, _]) = &more {
                    slope += among(distinct(&spread.block), |i, j| in_q[(i, j)]);
                }
                if *equation == Equation::INITIAL && self.coupling > 0.0 {
                    owed =
                        Some(LeadIn::of(model).pass_on(&model.system, &(&slope * self.coupling)));
                }
                let root = spread.root(&at[gradient.len()..][..spread.dimension()]);
                let slopes = product(
                    product(spread.unit.transpose(), slope.as_ref()).as_ref(),
                    root.as_ref(),
                );
                gradient.extend(
                    slopes.col_iter().flat_map(|column| column.iter().map(|own| 2.0 * own)),
                );
            }
        }
        gradient
    }

    /// Not once the metric has shrunk so far that the floor of Q holds the climb back.
    fn serves(&self, _: &[f64], model: &Lgssm, statistics: &LgssmStatistics) -> bool {
        self.cost_of_floor(model, statistics) <= self.dearest
    }
}
