//! The parameterisation in which the quasi-Newton steps are taken. A *chart* is a set of local
//! coordinates around one model, scaled so that the Hessian of the log-likelihood is roughly −I.
//!
//! Coefficients move along their `directions`. A covariance is written Σ = F + E Eᵀ, with a lower bound
//! F (its *floor*) and an unconstrained matrix E. So a singular optimum is an interior point, where
//! some columns of E are 0. With S the expected mean square of n residuals, the gradient in Σ is
//! (n / 2) Σ⁻¹(S − Σ) Σ⁻¹.
//!
//! EM scales its steps by the noise covariance, so it is slow where the noise is small. Here steps are
//! scaled by the *metric* instead: the inverse of the information in the observed data, which `metrics`
//! finds.

use estep_em::{Chart, Error, Prior, Result};
use estep_kalman::Statistics;
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product, symmetric_eigen};
use estep_numeric::moments::RegressionMoments;
use faer::{Mat, MatRef};

use super::directions::{self, Directions};
use super::floors::{Floors, sandwich};
use super::lead_in::LeadIn;
use super::metrics::metrics;
use crate::model::equation::Equation;
use crate::model::ties::Block;
use crate::model::{Lgssm, LgssmField};

/// The noise stays above this share of the metric. Below it, S − Σ is mostly rounding.
const LEAST_NOISE: f64 = 1e-8;
/// It also stays above this share of its current variances, so that its Cholesky factor keeps its rank.
const LEAST_KEPT: f64 = 1e-11;
/// A state's noise variance stays above this share of the state's root mean square times the square
/// root of its metric. The gradient divides the state's rounding error by that variance, and this bound
/// keeps the gradient accurate to 10⁻⁵.
const LEAST_OF_STATE: f64 = 1e-11;
/// A chart is rebuilt once the log-likelihood that is lost to the floor of Q has grown by this factor.
const STALE: f64 = 10.0;
/// No column of E starts below this share of the metric. At 0 its gradient is 0, so it would stay there.
const SEED: f64 = 1e-10;

/// One [`Block`], as F + E Eᵀ with F = `floor` and E = `excess` + `unit` X, where X holds the chart's
/// coordinates. A variance is a 1 × 1 matrix.
struct NoiseBlock {
    block: Block,
    floor: Mat<f64>,
    excess: Mat<f64>,
    unit: Mat<f64>,
}

impl NoiseBlock {
    /// Splits the current `covariance` into F + E Eᵀ. In the basis where the covariance is I and the
    /// `wanted` floor is diagonal, with the entries `shares`, F is that floor capped at 1 and E Eᵀ is
    /// the rest. `metric` is a square root of the metric, and `count` is the number of residuals that
    /// have this covariance.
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

/// The variables that index a block's matrix. A shared variance is represented by its first variable.
fn distinct(block: &Block) -> &[usize] {
    match block {
        Block::Matrix(variables) => variables,
        Block::Variance(variables) => &variables[..1],
    }
}

fn among(variables: &[usize], entry: impl Fn(usize, usize) -> f64) -> Mat<f64> {
    Mat::from_fn(variables.len(), variables.len(), |i, j| entry(variables[i], variables[j]))
}

/// The gradient of the log-likelihood in a block Σ of a covariance, by Fisher's identity: Σ⁻¹ `surplus`
/// Σ⁻¹, where `surplus` = (n / 2) (S − Σ) and S is the expected mean square of the n residuals.
fn noise_gradient(
    model: &Lgssm,
    noise: LgssmField,
    block: &Block,
    moments: &RegressionMoments,
) -> Mat<f64> {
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
    blocks: Vec<NoiseBlock>,
}

/// The coordinates are those of each equation in turn, with its coefficients before its noise.
pub(super) struct LgssmChart {
    origin: Lgssm,
    parts: Vec<Part>,
    /// The weight in P of the [`LeadIn`]'s floor Φ: P = `coupling` Φ + E Eᵀ. Through Φ, P changes with
    /// A and Q. It is 0 if P's floor is held constant.
    coupling: f64,
    /// The most nats that the floor of Q may cost.
    most_floor_cost: f64,
}

impl LgssmChart {
    pub(super) fn new(
        model: &Lgssm,
        statistics: &Statistics,
        prior: Option<&Prior>,
    ) -> Result<Self> {
        let floors = prior.map(|prior| Floors::new(model, statistics, prior));
        let least = LeadIn::of(model).floor(&model.system);
        let divisor = floors.as_ref().map(|floors| floors.divisor(&least)).transpose()?.flatten();
        let share = divisor.map_or(0.0, f64::recip);
        let coupling = if model.transition_factor().others().is_empty() { share } else { 0.0 };

        let mut parts = Vec::new();
        for (equation, metric) in Equation::ALL.into_iter().zip(metrics(model, statistics)) {
            let (moments, noise) = (equation.moments(statistics), equation.noise);
            if moments.count == 0.0 {
                continue;
            }
            let mut blocks = Vec::new();
            for block in model.blocks(noise) {
                let variables = distinct(&block);
                let factor =
                    Factor::new(among(variables, |i, j| model.entry(noise, [i, j])).as_ref());
                if factor.rank() == 0 {
                    continue;
                }
                let mut wanted = among(variables, |i, j| LEAST_NOISE * metric.entry(i, j));
                for (place, &i) in variables.iter().enumerate() {
                    let variance = model.entry(noise, [i, i]);
                    let floor =
                        floors.as_ref().map_or(0.0, |floors| floors.of(noise, &block, i, variance));
                    wanted[(place, place)] += floor.max(LEAST_KEPT * variance);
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
                blocks.push(NoiseBlock::new(block, &factor, &wanted, root, count)?);
            }
            let directions = Directions::new(model, equation, moments, &metric)?;
            parts.push(Part { equation, directions, blocks });
        }
        let chart = Self { origin: model.clone(), parts, coupling, most_floor_cost: 0.0 };
        let usual = LEAST_NOISE * statistics.transition.count * model.states() as f64;
        Ok(Self {
            most_floor_cost: STALE * usual.max(chart.cost_of_floor(model, statistics)),
            ..chart
        })
    }

    /// The log-likelihood that is lost to the floor F of Q, to first order: −tr(Γ F), where Γ is the
    /// gradient in Q.
    fn cost_of_floor(&self, model: &Lgssm, statistics: &Statistics) -> f64 {
        let transitions = self.parts.iter().filter(|part| part.equation == Equation::TRANSITION);
        let cost = |NoiseBlock { block, floor, .. }: &NoiseBlock| {
            let gradient =
                noise_gradient(model, LgssmField::TransitionNoise, block, &statistics.transition);
            -product(gradient.as_ref(), floor.as_ref()).diagonal().column_vector().sum()
        };
        transitions.flat_map(|part| &part.blocks).map(cost).sum()
    }
}

impl Chart<Lgssm> for LgssmChart {
    fn dimension(&self) -> usize {
        let blocks = self.parts.iter().flat_map(|part| &part.blocks).map(NoiseBlock::dimension);
        self.parts.iter().map(|part| part.directions.dimension()).chain(blocks).sum()
    }

    fn model(&self, mut at: &[f64]) -> Result<Lgssm> {
        let (origin, mut system) = (&self.origin, self.origin.system.clone());
        let mut next = |count: usize| at.split_off(..count).unwrap_or_default();
        for Part { equation, directions, blocks } in &self.parts {
            let changes = directions.changes(next(directions.dimension()));
            directions::apply(origin, *equation, changes.as_ref(), &mut system);
            for noise_block in blocks {
                let covariance =
                    outer_square(noise_block.root(next(noise_block.dimension())).as_ref())
                        + &noise_block.floor;
                noise_block.block.set(&mut system, equation.noise, covariance.as_ref());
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

    fn gradient(&self, at: &[f64], model: &Lgssm, statistics: &Statistics) -> Vec<f64> {
        let (mut gradient, mut through_floor) = (Vec::with_capacity(at.len()), None);
        for Part { equation, directions, blocks } in &self.parts {
            // The floor of P depends on A and Q. So the gradient in P, from the initial equation, is
            // passed on by the chain rule to the transition equation, which comes next.
            let (moments, more): (_, Option<[Mat<f64>; 3]>) =
                (equation.moments(statistics), through_floor.take());
            directions.gradient(
                model,
                moments,
                more.as_ref().map(|[in_a, ..]| in_a),
                &mut gradient,
            );
            for noise_block in blocks {
                let mut in_noise =
                    noise_gradient(model, equation.noise, &noise_block.block, moments);
                if let Some([_, in_q, _]) = &more {
                    in_noise += among(distinct(&noise_block.block), |i, j| in_q[(i, j)]);
                }
                if *equation == Equation::INITIAL && self.coupling > 0.0 {
                    through_floor = Some(
                        LeadIn::of(model).chain_rule(&model.system, &(&in_noise * self.coupling)),
                    );
                }
                let root = noise_block.root(&at[gradient.len()..][..noise_block.dimension()]);
                let in_steps = product(
                    product(noise_block.unit.transpose(), in_noise.as_ref()).as_ref(),
                    root.as_ref(),
                );
                gradient.extend(
                    in_steps.col_iter().flat_map(|column| column.iter().map(|entry| 2.0 * entry)),
                );
            }
        }
        gradient
    }

    /// The chart must be rebuilt once its floor of Q costs too much log-likelihood. That happens if the
    /// metric, which set the floor, has shrunk a great deal since.
    fn serves(&self, _: &[f64], model: &Lgssm, statistics: &Statistics) -> bool {
        self.cost_of_floor(model, statistics) <= self.most_floor_cost
    }
}
