//! The terms of the equations, in the forms that inference uses.

use estep_logspace::strip::Strip;
use estep_numeric::Result;
use estep_numeric::factor::Factor;
use estep_numeric::slices::{add_scaled, dot};
use estep_numeric::strips::Residual;

use super::field::Field;
use super::system::System;
use super::validate;
use crate::Matrix;
use crate::tiles::{Tile, Tiling};

/// Noise that enters the state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disturbance {
    pub(crate) factor: Factor,
    /// The covariance and its factor, in tiles.
    pub(crate) covariance: Vec<Tile>,
    pub(crate) root: Vec<Tile>,
}

impl Disturbance {
    /// Takes on the covariance that `field` holds, in the same storage.
    pub(super) fn set(&mut self, field: Field, covariance: &Matrix, tiling: Tiling) -> Result<()> {
        let (size, factor) = (covariance.rows(), &mut self.factor);
        factor.refactor(size, |i, j| covariance[(j, i)]);
        tiling.pack(&mut self.root, [size, factor.rank()], |i, j| factor.column(j)[i]);
        tiling.pack(&mut self.covariance, [size, size], |i, j| covariance[(i, j)]);
        validate::semi_definite(field, covariance, factor)
    }
}

/// The mean of the transition or of the observation, as a function of the state x and the inputs u.
#[derive(Clone, Copy)]
pub(crate) struct Affine<'a> {
    pub(crate) state: &'a Matrix,
    input: Option<&'a Matrix>,
    offset: Option<&'a [f64]>,
}

impl System {
    /// A x + B u + b
    #[inline]
    pub(crate) fn transition_mean(&self) -> Affine<'_> {
        let (input, offset) = (self.transition_input.as_ref(), self.transition_offset.as_deref());
        Affine { state: &self.transition, input, offset }
    }

    /// C x + E u + d
    #[inline]
    pub(crate) fn observation_mean(&self) -> Affine<'_> {
        let (input, offset) = (self.observation_input.as_ref(), self.observation_offset.as_deref());
        Affine { state: &self.observation, input, offset }
    }
}

impl Affine<'_> {
    /// Element `i` of the mean where x = 0.
    #[inline]
    pub(crate) fn intercept(self, i: usize, inputs: &[f64]) -> f64 {
        let effect = |weights: &Matrix| dot(weights.row(i), &inputs[..weights.columns()]);
        self.offset.map_or(0.0, |offset| offset[i]) + self.input.map_or(0.0, effect)
    }

    /// Element `i` of the mean.
    #[inline]
    pub(crate) fn at(self, i: usize, state: &[f64], inputs: &[f64]) -> f64 {
        self.intercept(i, inputs) + dot(self.state.row(i), &state[..self.state.columns()])
    }

    /// Subtracts element `i` of the mean from many rows. With no `states`, that is the intercept.
    pub(crate) fn subtract(
        self,
        i: usize,
        target: &mut Strip,
        [states, inputs]: [&[Strip]; 2],
        rows: usize,
    ) {
        let offset = self.offset.map_or(0.0, |offset| offset[i]);
        if offset != 0.0 || !states.is_empty() {
            Residual { offset, ..Residual::of(self.state.row(i)) }.apply(target, states, rows);
        }
        if let Some(weights) = self.input {
            Residual::of(weights.row(i)).apply(target, inputs, rows);
        }
    }
}

/// Adds a draw from the normal distribution whose covariance has this factor.
pub(crate) fn add_noise(values: &mut [f64], factor: &Factor, normal: &mut dyn FnMut() -> f64) {
    (0..factor.rank()).for_each(|j| add_scaled(values, normal(), factor.column(j)));
}
