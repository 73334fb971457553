//! Sequences drawn from the model.

use std::borrow::Cow;

use estep_em::{Data, Random, Result};
use estep_numeric::limits::require_room;
use faer::{Mat, RowRef};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::beliefs::require_finite_states;
use crate::model::terms::add_noise;
use crate::model::{Lgssm, LgssmField};

/// A sequence drawn from a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The hidden states, one row per row.
    pub states: Mat<f64>,
    /// The observations, row after row, as [`estep_em::Data::from_rows`] takes them.
    pub values: Vec<f64>,
    inputs: Vec<f64>,
}

impl Sample {
    /// The rows as one sequence of data, with the inputs that they were drawn for.
    pub fn data(&self) -> Result<Data<'_>> {
        let rows = self.states.nrows().max(1);
        Data::from_rows(&self.values, self.values.len() / rows)?
            .with_inputs(&self.inputs, self.inputs.len() / rows)
    }
}

/// Draws a sequence one row at a time, in constant memory. A diffuse state starts at its entry of μ.
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: Cow<'a, Lgssm>,
    rows: usize,
    state: Vec<f64>,
    next: Vec<f64>,
    row: Vec<f64>,
}

impl Lgssm {
    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<'_> {
        let state = self.system.initial_mean.clone();
        Sampler {
            model: Cow::Borrowed(self),
            rows: 0,
            next: state.clone(),
            state,
            row: vec![0.0; self.columns()],
        }
    }

    /// One sequence of `rows` rows.
    pub fn sample(&self, rows: usize, random: &mut Random) -> Result<Sample> {
        self.sample_with_inputs(rows, &[], random)
    }

    /// [`Self::sample`], given the inputs, one row after another.
    pub fn sample_with_inputs(
        &self,
        rows: usize,
        inputs: &[f64],
        random: &mut Random,
    ) -> Result<Sample> {
        let (states, columns, each) = (self.states(), self.columns(), self.input_columns());
        self.require_inputs(inputs, 0, rows)?;
        require_room("rows", rows, states + columns)?;
        let mut sample = Sample {
            states: Mat::zeros(rows, states),
            values: Vec::with_capacity(rows * columns),
            inputs: inputs.to_vec(),
        };
        let mut sampler = self.sampler();
        for row in 0..rows {
            sample.values.extend(sampler.draw_with_inputs(&inputs[row * each..][..each], random)?);
            sample.states.row_mut(row).copy_from(RowRef::from_slice(sampler.state()));
        }
        Ok(sample)
    }
}

impl Sampler<'_> {
    /// The same sampler with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Sampler<'static> {
        let Self { model, rows, state, next, row } = self;
        Sampler { model: Cow::Owned(model.into_owned()), rows, state, next, row }
    }

    /// The next row. Unstable dynamics overflow in the end, which is an error.
    pub fn draw(&mut self, random: &mut Random) -> Result<&[f64]> {
        self.draw_with_inputs(&[], random)
    }

    /// [`Self::draw`] for a model with inputs.
    pub fn draw_with_inputs(&mut self, inputs: &[f64], random: &mut Random) -> Result<&[f64]> {
        self.model.require_inputs(inputs, self.rows, 1)?;
        let model = self.model.at(inputs).map_err(|error| error.after_rows(self.rows))?;
        if self.rows > 0 {
            self.next.iter_mut().enumerate().for_each(|(i, x)| {
                *x = model.transition_mean.image(i, RowRef::from_slice(&self.state), inputs)
            });
        }
        add_noise(&mut self.next, &model.disturbance(self.rows == 0).factor, random);
        std::mem::swap(&mut self.state, &mut self.next);
        self.rows += 1;

        self.row
            .iter_mut()
            .enumerate()
            .for_each(|(i, y)| *y = model.signal(i, RowRef::from_slice(&self.state), inputs));
        if let Some(factor) = model.factor(LgssmField::ObservationNoise) {
            add_noise(&mut self.row, factor, random);
        } else {
            for (i, y) in self.row.iter_mut().enumerate() {
                *y += model.system.observation_noise.entry(i, i).sqrt()
                    * random.sample::<f64, _>(StandardNormal);
            }
        }
        require_finite_states(&self.row)?;
        Ok(&self.row)
    }

    /// The state behind the latest row.
    pub fn state(&self) -> &[f64] {
        &self.state
    }
}
