//! The filter one row at a time.

use std::borrow::Cow;

use estep_numeric::limits::require_finite;
use estep_numeric::{Data, Error, Result};

use super::marginals::{Marginals, Spread, add_signal_variances, require_finite_states};
use crate::model::{Kalman, move_to};
use crate::recursion::diffuse::DiffuseStart;
use crate::recursion::filter::{FILTER_VECTORS, filter_means};
use crate::recursion::row_reader::RowReader;
use crate::recursion::step::{GAINS, Given, LINK, Step, Stepper};
use crate::recursion::track::Track;
use crate::tiles::{Quad, Tile, ZERO, element, split_mut};

/// A Kalman filter that is fed one row at a time. Once it has seen a row and any diffuse states are
/// determined, it allocates nothing.
///
/// A row that is refused leaves the belief as it was.
#[derive(Clone, Debug)]
pub struct Online<'a> {
    /// The model at the latest row that was observed or predicted.
    pub(super) model: Cow<'a, Kalman>,
    pub(super) state: Box<State>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub(super) rows: usize,
    /// Whether a row may allocate where that saves time.
    pub(super) may_allocate: bool,
    /// The belief, as it is reported.
    mean: Vec<f64>,
    covariance: Vec<f64>,
    /// The filtered mean m, and the factor S of the filtered covariance S Sᵀ. While the diffuse start
    /// is active, both are conditional on the diffuse vector δ being 0.
    filtered: Vec<Quad>,
    factor: Vec<Tile>,
    start: DiffuseStart,
    /// The value of `DiffuseStart::log_density` after the latest row.
    start_log_density: f64,
    /// Whether the latest row left the covariance as it was.
    is_settled: bool,
    reader: RowReader,
    /// The latest step of the covariance recursion. `matrices` holds its `LINK` matrices for the
    /// smoother, and then its `GAINS` matrices for the filter.
    step: Step,
    matrices: Vec<Tile>,
    stepper: Stepper,
    /// Room for a row of a track, for the vectors of the filter, and for three matrices.
    slot: Vec<f64>,
    vectors: Vec<Quad>,
    work: Vec<Tile>,
}

impl Kalman {
    /// A filter at the start of a sequence.
    pub fn online(&self) -> Online<'_> {
        let t = self.tiling;
        let mut state = State {
            mean: self.system.initial_mean.clone(),
            covariance: self.system.initial_covariance.as_slice().to_vec(),
            filtered: vec![ZERO; t.n],
            factor: t.zeros(1),
            reader: RowReader::with_room(self),
            matrices: t.zeros(LINK + GAINS),
            slot: vec![0.0; t.stride()],
            vectors: vec![ZERO; FILTER_VECTORS * t.n],
            work: t.zeros(3),
            ..State::default()
        };
        state.stepper.resize(t);
        state.start.reset(self, false);
        if state.start.is_active {
            state.start.solve(t);
        }
        self.system
            .diffuse
            .iter()
            .for_each(|i| state.covariance[i * (self.states() + 1)] = f64::INFINITY);
        Online { model: Cow::Borrowed(self), state: Box::new(state) }
    }

    /// The filter after the last of the `data`, whose last sequence a `track` has just filtered.
    pub(super) fn resume(&self, data: Data<'_>, mut track: Track) -> Online<'_> {
        let (t, mut online) = (self.tiling, self.online());
        let state = &mut *online.state;
        state.filtered.copy_from_slice(&track.vectors[..t.n]);
        state.factor.copy_from_slice(&track.steps.link(self, data, track.last_step).1[..t.area()]);
        (state.rows, state.start) = (data.rows(), track.start);
        state.report(self);
        online
    }
}

impl Online<'_> {
    /// The same filter with its own copy of the model, to keep or to send to another thread.
    pub fn into_owned(self) -> Online<'static> {
        Online { model: Cow::Owned(self.model.into_owned()), state: self.state }
    }

    /// Takes in the next row, with NaN for missing cells, and its inputs if the model has any.
    /// Returns its log-density given the rows before it.
    pub fn observe(&mut self, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let rows = self.state.rows;
        let data = Data::from_rows(row, row.len()).map_err(|error| error.after_rows(rows))?;
        data.require_columns(self.model.columns())?;
        self.model.require_inputs(inputs, rows, 1)?;
        move_to(&mut self.model, rows, inputs)?;
        self.state.update(&self.model, row, inputs)
    }

    /// The mean of the latest state given the rows so far, or of the first state before any row.
    pub fn mean(&self) -> &[f64] {
        &self.state.mean
    }

    /// The K × K covariance that goes with [`Self::mean`].
    pub fn covariance(&self) -> &[f64] {
        &self.state.covariance
    }
}

impl State {
    /// Takes in the next row, for which `model` holds the matrices, and returns its log-density.
    pub(super) fn update(&mut self, model: &Kalman, row: &[f64], inputs: &[f64]) -> Result<f64> {
        let (t, first) = (model.tiling, self.rows == 0);
        let (reader, slot) = (&mut self.reader, &mut self.slot);
        let downdated =
            self.may_allocate.then(|| reader.downdate(model, first, [row, inputs], slot)).flatten();
        let has_new_readings = downdated.is_some() || reader.select(model, row);
        let omitted = downdated.unwrap_or_else(|| reader.reduce(model, first, [row, inputs], slot));
        let is_new = has_new_readings || !self.step.steady || model.is_varying();
        let (readings, vectors) = (&self.reader.readings, &mut self.vectors);
        let (link, gains) = self.matrices.split_at_mut(LINK * t.area());
        // `self.step` is cleared until the row is accepted, so that after a refusal the next row does
        // not reuse these gains as steady-state ones.
        let mut step = std::mem::take(&mut self.step);
        if is_new {
            step = self.stepper.step(
                &Given { model, first, readings, previous: &self.factor },
                link,
                gains,
            );
        }
        vectors[..t.n].copy_from_slice(&self.filtered);
        let of_readings = filter_means(model, readings, step, gains, &mut self.slot, vectors)
            .map_err(|_| Error::Impossible { row: self.rows })?;
        let mut log_density = require_finite(omitted + of_readings, "the log-likelihood")?;
        let factor = &link[..t.area()];
        for quad in vectors[..t.n].iter().chain(factor.as_flattened().iter().take_while(|_| is_new))
        {
            require_finite_states(&quad.0.map(|value| value * value))?;
        }

        (self.step, self.rows) = (step, self.rows + 1);
        self.is_settled = !is_new && !self.start.is_active;
        self.filtered.copy_from_slice(&vectors[..t.n]);
        self.factor.copy_from_slice(factor);
        if self.start.is_active {
            self.start.update(model, readings, gains, &vectors[2 * t.n..]);
            self.start.solve(t);
            let before = std::mem::replace(&mut self.start_log_density, self.start.log_density());
            log_density = omitted + step.log_peak + (self.start_log_density - before);
            self.start.try_to_end(model, factor, &mut self.filtered);
        }
        self.report(model);
        require_finite(log_density, "the log-likelihood")
    }

    /// Brings the reported belief up to date.
    fn report(&mut self, model: &Kalman) {
        let (t, states, start) = (model.tiling, model.states(), &self.start);
        self.mean.iter_mut().enumerate().for_each(|(i, mean)| *mean = element(&self.filtered, i));
        if self.is_settled {
            return;
        }
        let [covariance, spread] = split_mut(&mut self.work, t.area());
        t.product_transposed(covariance, &self.factor, &self.factor);
        if start.is_active {
            start.apply(t, &start.effect, &mut self.mean, spread);
            t.add_product_transposed(covariance, spread, spread);
        }
        t.write_symmetric(covariance, states, &mut self.covariance);
        for i in (0..states).take_while(|_| start.is_active) {
            if !start.determines(t, &start.effect, [(i, 1.0)].into_iter()) {
                self.covariance[i * (states + 1)] = f64::INFINITY;
            }
        }
    }

    /// Writes the one-step-ahead mean and variance of the next row, for which `model` holds the
    /// matrices, to row `at` of `out`. If `at` is not 0, row `at` − 1 of `out` must hold the prediction
    /// of the latest row, since its variances are copied in a steady state.
    ///
    /// A column with the row c of C and the noise variance r has the variance |c A S|² + |c √Q|² + r,
    /// where S Sᵀ is the filtered covariance. While the diffuse start is active, |c A M L|² is added,
    /// where M is the effect of the diffuse vector δ on the filtered mean and L Lᵀ is the covariance of
    /// δ.
    pub(super) fn predict(
        &mut self,
        model: &Kalman,
        inputs: &[f64],
        out: &mut Marginals,
        at: usize,
    ) -> Result<()> {
        let (t, system, first, start) = (model.tiling, &model.system, self.rows == 0, &self.start);
        let ([effect, root, transposed], state) =
            (split_mut(&mut self.work, t.area()), &mut self.slot);
        model.write_intercept(first, inputs, state);
        t.add_image(state, &model.transition, &self.filtered);

        let columns = model.columns();
        let (earlier, variances) =
            out.variances.entries[..(at + 1) * columns].split_at_mut(at * columns);
        if self.is_settled && at > 0 {
            variances.copy_from_slice(&earlier[(at - 1) * columns..]);
        } else {
            (0..columns).for_each(|i| variances[i] = system.observation_noise.entry(i, i));
            let mut add = |root: &[Tile]| {
                t.transpose(transposed, root);
                add_signal_variances(model, Spread::Root(transposed), &mut self.vectors, variances);
            };
            add(&model.disturbance(first).root);
            t.product(root, &model.transition, &self.factor);
            add(root);
            if start.is_active {
                match first {
                    true => effect.copy_from_slice(&start.effect),
                    false => t.product(effect, &model.transition, &start.effect),
                }
                start.apply(t, effect, state, root);
                add(root);
            }
            require_finite(variances.iter().sum(), "the forecast")?;
            for i in (0..columns).take_while(|_| start.is_active) {
                if !start.determines(
                    t,
                    effect,
                    system.observation.row(i).iter().copied().enumerate(),
                ) {
                    variances[i] = f64::INFINITY;
                }
            }
        }
        for (i, mean) in out.means.row_mut(at).iter_mut().enumerate() {
            *mean = require_finite(system.observation_mean().at(i, state, inputs), "the forecast")?;
        }
        Ok(())
    }
}
