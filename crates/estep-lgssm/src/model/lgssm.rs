//! A validated model, with its filter and the fields that it holds fixed.

use std::sync::Arc;

use estep_em::{Result, Ties};
use estep_kalman::{Kalman, Varying};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::{outer_square, product};
use faer::{ColRef, MatRef};

use super::{LgssmField, Noise, System, view};

/// What a model keeps while its parameters change. The arrays are indexed by [`LgssmField`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Structure {
    fixed: [bool; LgssmField::ALL.len()],
    pub(crate) ties: [Ties; LgssmField::ALL.len()],
    /// Whether a fit may change the basis of the state between iterations.
    pub(crate) may_change_basis: bool,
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
    /// If these parameters were extrapolated to accelerate EM, the model that they were extrapolated
    /// from.
    pub(crate) extrapolated_from: Option<Box<Self>>,
    pub(crate) kalman: Arc<Kalman>,
}

impl Lgssm {
    /// The most states that a model may have.
    pub const MAX_STATES: usize = Kalman::MAX_STATES;

    /// Checks the shapes, and that each covariance is symmetric and positive semi-definite.
    pub fn new(system: System) -> Result<Self> {
        Self::build(system, Vec::new(), Vec::new(), Arc::default())
    }

    pub(super) fn build(
        mut system: System,
        diffuse: Vec<usize>,
        varying: Vec<Varying>,
        structure: Arc<Structure>,
    ) -> Result<Self> {
        let kalman = Arc::new(Kalman::new(system.for_filter(diffuse, varying))?);
        // The filter has made the covariances exactly symmetric, and cleared the diffuse part of P.
        let checked = kalman.system();
        system.transition_noise.copy_from(view(&checked.transition_noise));
        system.initial_covariance.copy_from(view(&checked.initial_covariance));
        if let (Noise::Full(noise), estep_kalman::Noise::Full(symmetric)) =
            (&mut system.observation_noise, &checked.observation_noise)
        {
            noise.copy_from(view(symmetric));
        }
        Ok(Self { system, structure, extrapolated_from: None, kalman })
    }

    /// Other parameters, with the same fields fixed, states diffuse and entries varying.
    pub(crate) fn with_system(&self, system: System) -> Result<Self> {
        let (diffuse, varying) = (self.diffuse_states().to_vec(), self.varying().to_vec());
        Self::build(system, diffuse, varying, self.structure.clone())
    }

    /// The equivalent system for the state T x, where `forward` is T and `back` is T⁻¹.
    pub(crate) fn in_basis(&self, forward: MatRef<'_, f64>, back: MatRef<'_, f64>) -> System {
        let old = &self.system;
        let vector = |values: &Vec<f64>| {
            product(forward, ColRef::from_slice(values).as_mat()).col_as_slice(0).to_vec()
        };
        let covariance = |factor: &Factor| outer_square(product(forward, factor.root()).as_ref());
        System {
            transition: product(product(forward, old.transition.as_ref()).as_ref(), back),
            transition_noise: covariance(self.transition_factor()),
            transition_offset: old.transition_offset.as_ref().map(vector),
            transition_input: old
                .transition_input
                .as_ref()
                .map(|weights| product(forward, weights.as_ref())),
            observation: product(old.observation.as_ref(), back),
            initial_mean: vector(&old.initial_mean),
            initial_covariance: covariance(self.initial_factor()),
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
        !self.is_fixed(field) && !self.kalman.varies(field) && self.system.field(field).is_some()
    }

    pub(crate) fn free_fields(&self) -> impl Iterator<Item = LgssmField> {
        LgssmField::ALL.into_iter().filter(|&field| self.is_free(field))
    }

    /// The parameters.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// The filter of `estep-kalman` for these parameters.
    pub fn kalman(&self) -> &Kalman {
        &self.kalman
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
        self.kalman.input_columns()
    }

    /// The factor of a covariance field, unless it is stored as variances.
    pub(crate) fn factor(&self, field: LgssmField) -> Option<&Factor> {
        self.kalman.factor(field)
    }

    /// The factor of Q.
    pub(crate) fn transition_factor(&self) -> &Factor {
        self.factor(LgssmField::TransitionNoise).expect("Q is a full matrix")
    }

    /// The factor of P.
    pub(crate) fn initial_factor(&self) -> &Factor {
        self.factor(LgssmField::InitialCovariance).expect("P is a full matrix")
    }

    /// The number of directions in which R has no noise.
    pub(crate) fn exact_readings(&self) -> usize {
        self.kalman.reduction().exact()
    }

    /// The dimension of R's null space, and the ranks of Q and P.
    pub(crate) fn ranks(&self) -> [usize; 3] {
        [self.exact_readings(), self.transition_factor().rank(), self.initial_factor().rank()]
    }
}
