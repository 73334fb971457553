//! The filter one row at a time.

use std::borrow::Cow;

use estep_em::{Data, Error, Result};
use estep_logspace::strip::Strip;
use estep_numeric::limits::require_finite;
use faer::MatRef;

use super::beliefs::require_finite_states;
use crate::diffuse::Filter;
use crate::kalman::filter::{FILTER_VECTORS, filter_means};
use crate::kalman::reduce::set_intercept;
use crate::kalman::scratch::Scratch;
use crate::kalman::step::{GAINS, Given, LINK, Step, Stepper};
use crate::model::Lgssm;
use crate::model::reduction::Readings;
use crate::tiles::{Quad, Tile, ZERO, element, element_mut};

/// A Kalman filter that is fed one row at a time. If the model [`Lgssm::is_constant`], it allocates
/// nothing once it is made.
///
/// A row that is refused leaves the belief as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    pub(crate) model: Cow<'a, Lgssm>,
    pub(crate) rows: usize,
    /// The belief, as a mean, a covariance and its factor.
    mean: Vec<f64>,
    covariance: Vec<f64>,
    pub(crate) factor: Vec<Tile>,
    /// Which cells `scratch` and `readings` are set up for.
    observed: Vec<bool>,
    scratch: Scratch,
    readings: Readings,
    /// The latest step, with its link and gains.
    step: Step,
    matrices: Vec<Tile>,
    stepper: Stepper,
    /// A row of a track, and the vectors of the filter.
    slot: Vec<f64>,
    vectors: Vec<Quad>,
    /// What takes their place if the model is not constant.
    pub(crate) by_row: Option<Box<Filter>>,
}

impl Lgssm {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let (t, (states, columns, _)) = (self.tiling, self.system.shape());
        let mut online = Online {
            model: Cow::Borrowed(self),
            rows: 0,
            mean: self.system.initial_mean.clone(),
            covariance: self
                .system
                .initial_covariance
                .col_iter()
                .flat_map(|column| column.iter().copied())
                .collect(),
            factor: t.zeros(1),
            observed: vec![true; columns],
            scratch: Scratch::default(),
            readings: Readings::default(),
            step: Step::default(),
            matrices: t.zeros(LINK + GAINS),
            stepper: Stepper::default(),
            slot: vec![0.0; t.stride()],
            vectors: vec![ZERO; FILTER_VECTORS * t.n],
            by_row: (!self.is_constant()).then(|| Box::new(self.first_filter())),
        };
        self.structure
            .diffuse
            .iter()
            .for_each(|i| online.covariance[i * (states + 1)] = f64::INFINITY);
        // A complete row needs the most room.
        online.stepper.resize(t);
        Strip::reuse(&mut online.scratch.buffer, columns + states + self.reduction.exact());
        online.select();
        online
    }
}

impl Online<'_> {
    /// The same filter with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Online<'static> {
        let Self {
            model,
            rows,
            mean,
            covariance,
            factor,
            observed,
            scratch,
            readings,
            step,
            matrices,
            stepper,
            slot,
            vectors,
            by_row,
        } = self;
        let model = Cow::Owned(model.into_owned());
        Online {
            model,
            rows,
            mean,
            covariance,
            factor,
            observed,
            scratch,
            readings,
            step,
            matrices,
            stepper,
            slot,
            vectors,
            by_row,
        }
    }

    /// Takes in the next row, with NaN for missing cells, and returns its log-density given the
    /// rows before it.
    pub fn observe(&mut self, row: &[f64]) -> Result<f64> {
        self.observe_with_inputs(row, &[])
    }

    /// [`Self::observe`] for a model with inputs.
    pub fn observe_with_inputs(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let (model, t, first) = (&*self.model, self.model.tiling, self.rows == 0);
        let data = Data::from_rows(row, row.len()).map_err(|error| error.after_rows(self.rows))?;
        data.require_columns(model.columns())?;
        model.require_inputs(inputs, self.rows, 1)?;
        if let Some(before) = &self.by_row {
            let mut filter = before.clone();
            model.advance(&mut filter, first, row, inputs).map_err(|e| e.after_rows(self.rows))?;
            let (moments, gain) = (
                filter.moments(&model.every_state()),
                filter.log_likelihood() - before.log_likelihood(),
            );
            require_finite_states(&[gain, moments.means.iter().sum(), moments.covariance.sum()])?;
            self.covariance = moments.entries().collect();
            (self.mean, self.by_row, self.rows) = (moments.means, Some(filter), self.rows + 1);
            return Ok(gain);
        }
        if row.iter().zip(&self.observed).any(|(value, &observed)| value.is_nan() == observed) {
            self.observed
                .iter_mut()
                .zip(row)
                .for_each(|(observed, value)| *observed = !value.is_nan());
            self.select();
        }

        let (model, slot, vectors) = (&*self.model, &mut self.slot, &mut self.vectors);
        slot.fill(0.0);
        vectors.fill(ZERO);
        set_intercept(model, first, inputs, slot);
        if !first {
            self.mean.iter().enumerate().for_each(|(i, &value)| *element_mut(vectors, i) = value);
        }
        let Scratch { buffer, reduction } = &mut self.scratch;
        let observed = reduction.observed();
        let (cells, readings) =
            Strip::reuse(buffer, observed.len() + self.readings.count).split_at_mut(observed.len());
        for (cell, &column) in cells.iter_mut().zip(observed) {
            cell[0] = row[column] - model.observation_mean.intercept(column, inputs);
            cell.clear_tail(1);
        }
        let omitted = reduction.reduce(cells, readings, 1);
        slot[4 * t.n..].iter_mut().zip(readings).for_each(|(value, reading)| *value = reading[0]);

        let (link, gains) = self.matrices.split_at_mut(LINK * t.area());
        let is_new = !self.step.steady;
        if is_new {
            let given = Given { model, first, readings: &self.readings, previous: &self.factor };
            self.step = self.stepper.step(&given, link, gains);
        }
        // Until the row is accepted, the step is not one that the belief has taken.
        let step = std::mem::take(&mut self.step);
        let log_density = filter_means(model, &self.readings, step, gains, slot, vectors)
            .map_err(|_| Error::Impossible { row: self.rows })?;
        let log_density = require_finite(omitted + log_density, "the log-likelihood")?;
        let factor = &link[..t.area()];
        for quad in vectors[..t.n].iter().chain(factor.as_flattened()) {
            require_finite_states(&quad.0.map(|value| value * value))?;
        }

        (self.step, self.rows) = (step, self.rows + 1);
        self.mean.iter_mut().enumerate().for_each(|(i, value)| *value = element(vectors, i));
        if is_new {
            self.factor.copy_from_slice(factor);
            let states = model.states();
            for (at, entry) in self.covariance.iter_mut().enumerate() {
                *entry = (0..states)
                    .map(|k| t.entry(factor, at % states, k) * t.entry(factor, at / states, k))
                    .sum();
            }
        }
        Ok(log_density)
    }

    fn select(&mut self) {
        let (model, Scratch { buffer, reduction }) = (&*self.model, &mut self.scratch);
        reduction.select(
            &model.system,
            model.reduction.exact(),
            |column| self.observed[column],
            buffer,
        );
        reduction.describe(model.states(), model.tiling, &mut self.readings);
        self.step = Step::default();
    }

    /// The mean of the latest state given the rows so far, or of the first state before any row.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The covariance that goes with [`Self::mean`].
    pub fn covariance(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.covariance, self.mean.len(), self.mean.len())
    }
}
