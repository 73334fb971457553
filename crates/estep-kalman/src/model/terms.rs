//! The terms of the equations, in the forms that inference uses.

use estep_em::{Random, Result};
use estep_logspace::strip::Strip;
use estep_numeric::factor::Factor;
use estep_numeric::strips::Residual;
use faer::{Mat, RowRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::field::{Equation, LgssmField};
use super::system::System;
use super::validate;
use crate::tiles::{Tile, Tiling};

/// Noise that enters the state.
#[derive(Clone, Debug)]
pub(crate) struct Disturbance {
    pub(crate) factor: Factor,
    /// The covariance and the root of `factor`, in tiles.
    pub(crate) covariance: Vec<Tile>,
    pub(crate) root: Vec<Tile>,
}

impl Disturbance {
    pub(crate) fn new(field: LgssmField, covariance: &Mat<f64>, tiling: Tiling) -> Result<Self> {
        let factor = Factor::new(covariance.as_ref());
        validate::semi_definite(field, covariance.as_ref(), &factor)?;
        let root = tiling.pack(covariance.nrows(), factor.rank(), |i, j| factor.root()[(i, j)]);
        let covariance =
            tiling.pack(covariance.nrows(), covariance.ncols(), |i, j| covariance[(i, j)]);
        Ok(Self { factor, covariance, root })
    }
}

/// The map (x, u) ↦ weights · (x, u) + offset, with absent fields filled in by zeros.
#[derive(Clone, Debug)]
pub(crate) struct Affine {
    pub(crate) weights: Mat<f64>,
    pub(crate) offset: Vec<f64>,
    states: usize,
}

impl Affine {
    pub(crate) fn new(system: &System, equation: Equation, targets: usize) -> Self {
        let (states, _, inputs) = system.shape();
        let mut weights = Mat::zeros(targets, states + inputs);
        for (field, first) in [(equation.state, 0), (equation.input, states)] {
            if let Some(part) = field.and_then(|field| system.field(field)) {
                weights.subcols_mut(first, part.ncols()).copy_from(part);
            }
        }
        let offset = system.field(equation.offset);
        Self {
            weights,
            offset: (0..targets).map(|i| offset.map_or(0.0, |o| o[(i, 0)])).collect(),
            states,
        }
    }

    /// Element `i` of the image of (0, `input`).
    #[inline]
    pub(crate) fn intercept(&self, i: usize, input: &[f64]) -> f64 {
        let own = input.iter().take(self.weights.ncols() - self.states);
        let terms = own.enumerate().map(|(j, u)| self.weights[(i, self.states + j)] * u);
        terms.fold(self.offset[i], |sum, term| sum + term)
    }

    /// Element `i` of the image of (`state`, `input`).
    pub(crate) fn image(&self, i: usize, state: RowRef<'_, f64>, input: &[f64]) -> f64 {
        self.intercept(i, input)
            + self.weights.row(i).iter().zip(state.iter()).map(|(w, x)| w * x).sum::<f64>()
    }

    /// Subtracts element `i` of the image of `regressors`, which are the last of (x, u).
    pub(crate) fn subtract(&self, i: usize, target: &mut Strip, regressors: &[Strip], rows: usize) {
        let weights = self.weights.row(i).get(self.weights.ncols() - regressors.len()..);
        Residual { offset: self.offset[i], weights, scale: 1.0 }.apply(target, regressors, rows);
    }
}

/// Adds a draw from N(0, L Lᵀ).
pub(crate) fn add_noise(values: &mut [f64], factor: &Factor, random: &mut Random) {
    for column in factor.root().col_iter() {
        let source: f64 = random.sample(StandardNormal);
        values.iter_mut().zip(column.iter()).for_each(|(value, weight)| *value += weight * source);
    }
}
