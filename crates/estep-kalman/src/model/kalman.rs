//! A checked system, with the factors that inference needs.

use std::borrow::Cow;
use std::sync::OnceLock;

use estep_numeric::factor::Factor;
use estep_numeric::{Data, Error, Part, Result, limits};

use super::field::Field;
use super::gaps::{MissingNoise, Precision};
use super::reduction::Reduction;
use super::system::{Noise, System, Varying};
use super::terms::Disturbance;
use super::validate;
use crate::Matrix;
use crate::tiles::{Tile, Tiling};

/// The filter, the smoother and the forecast of one [`System`].
#[derive(Clone, Debug)]
pub struct Kalman {
    pub(crate) system: System,
    input_columns: usize,
    /// Whether each [`Field`] has an entry that varies.
    varies: [bool; Field::ALL.len()],
    /// The size of the matrices in the recursions: enough for the state, and for a row's readings (its
    /// collapsed observation vector; see `Reduction`).
    pub(crate) tiling: Tiling,
    /// A, in tiles.
    pub(crate) transition: Vec<Tile>,
    initial_noise: Disturbance,
    /// If there are diffuse states, P with the finite variances that the filter gives them.
    padded_initial_noise: Option<Disturbance>,
    transition_noise: Disturbance,
    /// The reduction of a row with no missing cell.
    pub(crate) reduction: Reduction,
    precision: OnceLock<Precision>,
}

impl Kalman {
    /// The most states that a model may have.
    pub const MAX_STATES: usize = validate::MAX_STATES;

    /// Checks the shapes, and that each covariance is symmetric and positive semi-definite.
    pub fn new(mut system: System) -> Result<Self> {
        validate::system(&mut system)?;
        let (states, columns, inputs) = system.shape();
        let (mut varies, mut input_columns) = ([false; Field::ALL.len()], inputs);
        for entry in &system.varying {
            varies[entry.field as usize] = true;
            input_columns = input_columns.max(entry.input + 1);
        }
        let mut reduction = Reduction::default();
        reduction.select_complete(&system)?;
        // An R that varies may leave further cells without noise at some rows.
        let exact =
            reduction.exact() + usize::from(varies[Field::ObservationNoise as usize]) * states;
        let t = Tiling::new(states.max(columns.min(states + exact)));

        let (mut initial_noise, mut transition_noise) = <(Disturbance, Disturbance)>::default();
        initial_noise.set(Field::InitialCovariance, &system.initial_covariance, t)?;
        transition_noise.set(Field::TransitionNoise, &system.transition_noise, t)?;
        let mut padded_initial_noise = (!system.diffuse.is_empty()).then(Disturbance::default);
        if let Some(noise) = &mut padded_initial_noise {
            noise.set(Field::InitialCovariance, &padded_covariance(&system, &reduction), t)?;
        }
        let mut transition = Vec::new();
        t.pack(&mut transition, [states, states], |i, j| system.transition[(i, j)]);
        Ok(Self {
            system,
            input_columns,
            varies,
            tiling: t,
            transition,
            initial_noise,
            padded_initial_noise,
            transition_noise,
            reduction,
            precision: OnceLock::new(),
        })
    }

    /// The parameters.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// K, the dimension of the state.
    #[inline]
    pub fn states(&self) -> usize {
        self.system.transition.rows()
    }

    /// D, the number of observed columns.
    #[inline]
    pub fn columns(&self) -> usize {
        self.system.observation.rows()
    }

    /// The number of inputs in a row: the U of B and E, or more if entries vary with later ones.
    pub fn input_columns(&self) -> usize {
        self.input_columns
    }

    /// Whether an entry of this field varies with time.
    #[inline]
    pub fn varies(&self, field: Field) -> bool {
        self.varies[field as usize]
    }

    /// Whether an entry of any field varies with time.
    #[inline]
    pub(crate) fn is_varying(&self) -> bool {
        !self.system.varying.is_empty()
    }

    /// Whether an entry of C or R varies with time.
    #[inline]
    pub(crate) fn observation_varies(&self) -> bool {
        self.varies(Field::Observation) || self.varies(Field::ObservationNoise)
    }

    /// The entries of one field that vary.
    pub(crate) fn varying(&self, field: Field) -> impl Iterator<Item = &Varying> {
        self.system.varying.iter().filter(move |entry| entry.field == field)
    }

    /// The Cholesky factor of Q, of P, or of an R that is full. Its interface is unstable.
    pub fn factor(&self, field: Field) -> Option<&Factor> {
        match (field, &self.system.observation_noise) {
            (Field::InitialCovariance, _) => Some(&self.initial_noise.factor),
            (Field::TransitionNoise, _) => Some(&self.transition_noise.factor),
            (Field::ObservationNoise, Noise::Full(_)) => Some(self.reduction.factor()),
            _ => None,
        }
    }

    /// How a row with no missing cell is reduced to readings. Its interface is unstable.
    pub fn reduction(&self) -> &Reduction {
        &self.reduction
    }

    /// The noise that the filter adds to the state at the first row of a sequence, or at a later one.
    #[inline]
    pub(crate) fn disturbance(&self, first: bool) -> &Disturbance {
        match first {
            true => self.padded_initial_noise.as_ref().unwrap_or(&self.initial_noise),
            false => &self.transition_noise,
        }
    }

    /// Writes B u + b, or μ at a first row: the part of a state's prediction that does not depend
    /// on the state before it.
    #[inline]
    pub(crate) fn write_intercept(&self, first: bool, inputs: &[f64], intercept: &mut [f64]) {
        let (initial, later) = (&self.system.initial_mean, self.system.transition_mean());
        for i in 0..self.states() {
            intercept[i] = if first { initial[i] } else { later.intercept(i, inputs) };
        }
    }

    /// The inverse of R, if R is full, non-singular and constant. It is computed when first needed.
    pub(crate) fn precision(&self) -> Option<&Precision> {
        let reduction = &self.reduction;
        (reduction.is_correlated() && reduction.exact() == 0 && !self.observation_varies())
            .then(|| self.precision.get_or_init(|| Precision::new(reduction)))
    }

    /// The noise in these `missing` cells given that in the others, if R is full.
    pub(crate) fn missing_noise(&self, missing: &[usize]) -> Option<MissingNoise> {
        let Noise::Full(noise) = &self.system.observation_noise else { return None };
        (!missing.is_empty())
            .then(|| MissingNoise::new(noise, self.reduction.exact(), self.precision(), missing))
    }

    /// Gives the time-varying entries their values at a row with these inputs, and refactors what
    /// depends on them, reusing the storage. An error names row 0, so the caller must add the true row
    /// number.
    pub(crate) fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        for index in 0..self.system.varying.len() {
            let Varying { field, position: [i, j], input } = self.system.varying[index];
            let Some((entries, [_, columns])) = self.system.entries(field) else { continue };
            // A diagonal R is stored as one column.
            entries[i * columns + j.min(columns - 1)] = inputs[input];
            if field.is_covariance() && i != j {
                entries[j * columns + i] = inputs[input];
            }
            if field == Field::Transition {
                *self.tiling.entry_mut(&mut self.transition, i, j) = inputs[input];
            }
        }
        self.refactor().map_err(|error| {
            let varying = &self.system.varying;
            let is_named = |entry: &&Varying| {
                matches!(error, Error::Parameter { field, .. } if field == entry.field.name())
            };
            let part = Part::Input(varying.iter().find(is_named).unwrap_or(&varying[0]).input);
            Error::Value { row: 0, part, reason: error.to_string() }
        })
    }

    #[inline]
    fn refactor(&mut self) -> Result<()> {
        for field in [Field::TransitionNoise, Field::ObservationNoise] {
            if self.varies(field)
                && let Some((entries, [_, columns])) = self.system.entries(field)
            {
                validate::variances(field, entries, columns)?;
            }
        }
        if self.varies(Field::TransitionNoise) {
            let noise = &self.system.transition_noise;
            self.transition_noise.set(Field::TransitionNoise, noise, self.tiling)?;
        }
        if self.observation_varies() {
            self.reduction.select_complete(&self.system)?;
            let exact = self.reduction.exact();
            if self.columns().min(self.states() + exact) > 4 * self.tiling.n {
                let reason = format!("it leaves {exact} cells without noise, more than the states");
                return Err(Error::parameter(Field::ObservationNoise.name(), reason));
            }
        }
        Ok(())
    }

    pub(crate) fn require_data(&self, data: Data<'_>) -> Result<()> {
        validate::require_unannotated(data)?;
        data.require_columns(self.columns())?;
        let (needed, found) = (self.input_columns, data.input_columns());
        if needed == found {
            return Ok(());
        }
        Err(Error::Data(format!("the model has {needed} inputs, but the data have {found}")))
    }

    /// Checks the inputs of `count` rows, numbered from `first`, that come without observations.
    pub(crate) fn require_inputs(&self, inputs: &[f64], first: usize, count: usize) -> Result<()> {
        limits::require_inputs(inputs, count, self.input_columns)
            .map_err(|error| error.after_rows(first))
    }
}

/// Makes `model` the one at a row with these inputs. A model that varies is copied the first time.
#[inline]
pub(crate) fn move_to(model: &mut Cow<'_, Kalman>, row: usize, inputs: &[f64]) -> Result<()> {
    match model.is_varying() {
        true => model.to_mut().set_inputs(inputs).map_err(|error| error.after_rows(row)),
        false => Ok(()),
    }
}

/// P with a finite variance for each diffuse state, in addition to its infinite one. The diffuse limit
/// does not depend on this finite part. The state's variance in Q is used, which helps the filter to
/// reach its steady state. If a cell has no observation noise, the finite part must be positive.
fn padded_covariance(system: &System, reduction: &Reduction) -> Matrix {
    let positive = |variance: f64| Some(variance).filter(|&variance| variance > 0.0);
    let largest = system.transition_noise.as_slice().iter().copied().fold(0.0, f64::max);
    let fallback = if reduction.exact() > 0 { positive(largest).unwrap_or(1.0) } else { 0.0 };
    let mut covariance = system.initial_covariance.clone();
    for &i in &system.diffuse {
        covariance[(i, i)] = positive(system.transition_noise[(i, i)]).unwrap_or(fallback);
    }
    covariance
}
