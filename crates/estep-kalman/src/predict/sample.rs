//! Sequences drawn from the model.

use std::borrow::Cow;

use estep_numeric::Result;

use super::marginals::require_finite_states;
use crate::model::terms::add_noise;
use crate::model::{Field, Kalman, move_to};

/// Draws a sequence one row at a time, in constant memory. A diffuse state starts at its entry of μ.
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: Cow<'a, Kalman>,
    rows: usize,
    state: Vec<f64>,
    next: Vec<f64>,
    row: Vec<f64>,
}

impl Kalman {
    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<'_> {
        let (state, row) = (self.system.initial_mean.clone(), vec![0.0; self.columns()]);
        Sampler { model: Cow::Borrowed(self), rows: 0, next: state.clone(), state, row }
    }
}

impl Sampler<'_> {
    /// The same sampler with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Sampler<'static> {
        let Self { model, rows, state, next, row } = self;
        Sampler { model: Cow::Owned(model.into_owned()), rows, state, next, row }
    }

    /// The next row, given its inputs if the model has any. `normal` must give independent standard
    /// normal numbers. Unstable dynamics overflow in the end, which is an error.
    pub fn draw(&mut self, inputs: &[f64], normal: &mut dyn FnMut() -> f64) -> Result<&[f64]> {
        self.model.require_inputs(inputs, self.rows, 1)?;
        move_to(&mut self.model, self.rows, inputs)?;
        let (model, system) = (&*self.model, &self.model.system);
        for (i, next) in self.next.iter_mut().enumerate().take_while(|_| self.rows > 0) {
            *next = system.transition_mean().at(i, &self.state, inputs);
        }
        let noise = if self.rows == 0 { Field::InitialCovariance } else { Field::TransitionNoise };
        model.factor(noise).inspect(|factor| add_noise(&mut self.next, factor, normal));
        std::mem::swap(&mut self.state, &mut self.next);
        self.rows += 1;

        let correlated = model.factor(Field::ObservationNoise);
        for (i, cell) in self.row.iter_mut().enumerate() {
            *cell = system.observation_mean().at(i, &self.state, inputs);
            if correlated.is_none() {
                *cell += system.observation_noise.entry(i, i).sqrt() * normal();
            }
        }
        correlated.inspect(|factor| add_noise(&mut self.row, factor, normal));
        require_finite_states(&self.row)?;
        Ok(&self.row)
    }

    /// The state behind the latest row.
    pub fn state(&self) -> &[f64] {
        &self.state
    }
}
