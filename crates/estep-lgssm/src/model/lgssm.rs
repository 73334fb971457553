//! A validated model, with the factors that inference needs.

use std::sync::Arc;

use estep_em::{Data, Error, Result, Ties};
use estep_numeric::factor::Factor;
use estep_numeric::limits;
use estep_numeric::linalg::{outer_square, product};
use faer::RowRef;
use faer::{ColRef, MatRef};

use super::field::{Equation, LgssmField};
use super::noise::Noise;
use super::reduction::Reduction;
use super::system::System;
use super::terms::{Affine, Disturbance};
use super::validate;
use super::varying::Varying;
use crate::tiles::{Tile, Tiling};

/// What a model keeps while its parameters change. The arrays are indexed by [`LgssmField`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Structure {
    fixed: [bool; LgssmField::ALL.len()],
    pub(crate) ties: [Ties; LgssmField::ALL.len()],
    pub(crate) diffuse: Vec<usize>,
    pub(crate) varying: Vec<Varying>,
    pub(crate) varies: [bool; LgssmField::ALL.len()],
    /// The inputs up to the last that an entry varies with.
    pub(crate) inputs: usize,
    /// Whether a fit may move the state to any basis on its way.
    pub(crate) has_any_basis: bool,
}

/// A linear-Gaussian state-space model. [`System`] gives its equations.
///
/// ```
/// use estep_lgssm::{Data, Lgssm, Noise, System, faer::mat};
///
/// // A random walk seen through noise, with the third reading lost.
/// let model = Lgssm::new(System::new(mat![[1.0]], mat![[0.1]], mat![[1.0]], Noise::Spherical(0.5)))?;
/// let states = model.smooth(Data::from_rows(&[1.0, 1.2, f64::NAN, 1.9], 1)?)?;
/// assert!(states.covariance(2)[(0, 0)] > states.covariance(1)[(0, 0)]);
/// # Ok::<(), estep_lgssm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lgssm {
    pub(crate) system: System,
    pub(crate) structure: Arc<Structure>,
    /// If acceleration guessed these parameters, the model that it went on from.
    pub(crate) extrapolated_from: Option<Box<Self>>,
    /// The size of the matrices in the recursions: enough for the state, and for a reduced row.
    pub(crate) tiling: Tiling,
    /// A, in tiles.
    pub(crate) transition: Vec<Tile>,
    pub(crate) initial_noise: Disturbance,
    pub(crate) transition_noise: Disturbance,
    /// The mean of a state, given the state before it and the input.
    pub(crate) transition_mean: Affine,
    /// The mean of a row, given the state and the input.
    pub(crate) observation_mean: Affine,
    /// The reduction of a row with no missing cell.
    pub(crate) reduction: Reduction,
}

impl Lgssm {
    /// The most states that a model may have.
    pub const MAX_STATES: usize = validate::MAX_STATES;

    /// Checks the shapes, and that each covariance is symmetric and positive semi-definite.
    pub fn new(mut system: System) -> Result<Self> {
        validate::system(&mut system)?;
        let (states, columns, _) = system.shape();
        let mut reduction = Reduction::default();
        reduction.select(&system, columns, |_| true, &mut Vec::new());
        if let Noise::Full(matrix) = &system.observation_noise {
            validate::semi_definite(
                LgssmField::ObservationNoise,
                matrix.as_ref(),
                reduction.factor(),
            )?;
        }
        let tiling = Tiling::new(states.max(columns.min(states + reduction.exact())));
        Ok(Self {
            structure: Arc::default(),
            extrapolated_from: None,
            tiling,
            transition: tiling.pack(states, states, |i, j| system.transition[(i, j)]),
            initial_noise: Disturbance::new(
                LgssmField::InitialCovariance,
                &system.initial_covariance,
                tiling,
            )?,
            transition_noise: Disturbance::new(
                LgssmField::TransitionNoise,
                &system.transition_noise,
                tiling,
            )?,
            transition_mean: Affine::new(&system, Equation::TRANSITION, states),
            observation_mean: Affine::new(&system, Equation::OBSERVATION, columns),
            reduction,
            system,
        })
    }

    /// Other parameters, with the same fields fixed.
    pub(crate) fn with_system(&self, system: System) -> Result<Self> {
        Ok(Self { structure: self.structure.clone(), ..Self::new(system)? })
    }

    /// The same distribution for the state `forward` x, where `back` is the inverse of that.
    pub(crate) fn in_basis(&self, forward: MatRef<'_, f64>, back: MatRef<'_, f64>) -> System {
        let old = &self.system;
        let vector = |values: &Vec<f64>| {
            product(forward, ColRef::from_slice(values).as_mat()).col_as_slice(0).to_vec()
        };
        let covariance =
            |own: &Disturbance| outer_square(product(forward, own.factor.root()).as_ref());
        System {
            transition: product(product(forward, old.transition.as_ref()).as_ref(), back),
            transition_noise: covariance(&self.transition_noise),
            transition_offset: old.transition_offset.as_ref().map(vector),
            transition_input: old
                .transition_input
                .as_ref()
                .map(|own| product(forward, own.as_ref())),
            observation: product(old.observation.as_ref(), back),
            initial_mean: vector(&old.initial_mean),
            initial_covariance: covariance(&self.initial_noise),
            ..old.clone()
        }
    }

    /// Holds a field at its value. EM gives the other fields their conditional optimum.
    #[must_use]
    pub fn fix(mut self, field: LgssmField) -> Self {
        Arc::make_mut(&mut self.structure).fixed[field as usize] = true;
        self
    }

    /// Whether [`Self::fix`] holds this field.
    pub(crate) fn is_fixed(&self, field: LgssmField) -> bool {
        self.structure.fixed[field as usize]
    }

    /// Whether EM learns this field.
    pub(crate) fn is_free(&self, field: LgssmField) -> bool {
        !self.is_fixed(field)
            && !self.structure.varies[field as usize]
            && self.system.field(field).is_some()
    }

    pub(crate) fn free_fields(&self) -> impl Iterator<Item = LgssmField> {
        LgssmField::ALL.into_iter().filter(|&field| self.is_free(field))
    }

    /// The parameters.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// K, the dimension of the state.
    pub fn states(&self) -> usize {
        self.system.shape().0
    }

    /// D, the number of observed columns.
    pub fn columns(&self) -> usize {
        self.system.shape().1
    }

    /// The number of inputs in a row: the U of B and E, or more if entries vary with later ones.
    pub fn input_columns(&self) -> usize {
        self.system.shape().2.max(self.structure.inputs)
    }

    /// One column of C x + E u + d: the mean of a row, given its state and its input.
    pub fn signal(&self, column: usize, state: RowRef<'_, f64>, input: &[f64]) -> f64 {
        let varying = self.structure.varying.iter();
        let own =
            varying.filter(|own| own.field == LgssmField::Observation && own.position[0] == column);
        let change = |&Varying { position: [i, j], input: at, .. }: &Varying| {
            (input[at] - self.system.observation[(i, j)]) * state[j]
        };
        self.observation_mean.image(column, state, input) + own.map(change).sum::<f64>()
    }

    /// The noise that enters the state at the first row of a sequence, or at a later one.
    pub(crate) fn disturbance(&self, first: bool) -> &Disturbance {
        if first { &self.initial_noise } else { &self.transition_noise }
    }

    /// The factor of a covariance field, unless it is stored as variances.
    pub(crate) fn factor(&self, field: LgssmField) -> Option<&Factor> {
        match (field, &self.system.observation_noise) {
            (LgssmField::InitialCovariance, _) => Some(&self.initial_noise.factor),
            (LgssmField::TransitionNoise, _) => Some(&self.transition_noise.factor),
            (LgssmField::ObservationNoise, Noise::Full(_)) => Some(self.reduction.factor()),
            _ => None,
        }
    }

    /// How many directions of R have no noise, and the ranks of Q and P.
    pub(crate) fn ranks(&self) -> [usize; 3] {
        [
            self.reduction.exact(),
            self.transition_noise.factor.rank(),
            self.initial_noise.factor.rank(),
        ]
    }

    pub(crate) fn require_data(&self, data: Data<'_>) -> Result<()> {
        validate::unannotated(data)?;
        data.require_columns(self.columns())?;
        if data.input_columns() == self.input_columns() {
            return Ok(());
        }
        let (needed, found) = (self.input_columns(), data.input_columns());
        Err(Error::Data(format!("the model has {needed} inputs, but the data have {found}")))
    }

    /// Checks the inputs of `count` rows, numbered from `first`, that come without observations.
    pub(crate) fn require_inputs(&self, inputs: &[f64], first: usize, count: usize) -> Result<()> {
        limits::require_inputs(inputs, count, self.input_columns())
            .map_err(|error| error.after_rows(first))
    }
}
