//! A validated model, with the factors that inference needs.

use estep_em::Result;
use faer::Mat;

use crate::factor::Factor;
use crate::field::Equation;
use crate::panel::{Line, Panel, Residual};
use crate::sensors::Sensors;
use crate::tiles::{Tile, Tiling};
use crate::{LgssmField, Noise, System, validate};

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
    /// Indexed by [`LgssmField`].
    fixed: [bool; LgssmField::ALL.len()],
    /// If acceleration guessed these parameters, the model that it went on from.
    pub(crate) extrapolated_from: Option<Box<Self>>,
    /// The size of the matrices in the recursions: enough for the state, and for a reduced row.
    pub(crate) tiling: Tiling,
    /// A, in tiles.
    pub(crate) transition: Vec<Tile>,
    pub(crate) initial_noise: Shock,
    pub(crate) transition_noise: Shock,
    /// The mean of a state, given the state before it and the input.
    pub(crate) next_state: Affine,
    /// The mean of a row, given the state and the input.
    pub(crate) reading: Affine,
    /// For rows with no missing cell.
    pub(crate) sensors: Sensors,
}

/// Noise that enters the state.
#[derive(Clone, Debug)]
pub(crate) struct Shock {
    pub(crate) factor: Factor,
    /// The covariance and the root of `factor`, in tiles.
    pub(crate) covariance: Vec<Tile>,
    pub(crate) root: Vec<Tile>,
}

impl Shock {
    fn new(field: LgssmField, covariance: &Mat<f64>, tiling: Tiling) -> Result<Self> {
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
    fn new(system: &System, equation: Equation, targets: usize) -> Self {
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
    pub(crate) fn drive(&self, i: usize, input: &[f64]) -> f64 {
        let terms = input.iter().enumerate().map(|(j, u)| self.weights[(i, self.states + j)] * u);
        terms.fold(self.offset[i], |sum, term| sum + term)
    }

    /// Element `i` of the image of (`state`, `input`).
    pub(crate) fn image(&self, i: usize, state: &[f64], input: &[f64]) -> f64 {
        self.drive(i, input)
            + self.weights.row(i).iter().zip(state).map(|(w, x)| w * x).sum::<f64>()
    }

    /// Subtracts element `i` of the image of `regressors`, which are the last of (x, u).
    pub(crate) fn subtract(&self, i: usize, target: &mut Line, regressors: &[Line], rows: usize) {
        let weights = self.weights.row(i).get(self.weights.ncols() - regressors.len()..);
        Residual { offset: self.offset[i], weights, scale: 1.0 }.apply(target, regressors, rows);
    }
}

impl Lgssm {
    /// The most states that a model may have.
    pub const MAX_STATES: usize = 256;

    /// Checks the shapes, and that each covariance is symmetric and positive semi-definite.
    pub fn new(mut system: System) -> Result<Self> {
        validate::system(&mut system)?;
        let (states, columns, _) = system.shape();
        let mut sensors = Sensors::default();
        sensors.select(&system, columns, |_| true, &mut Panel::default());
        if let Noise::Full(matrix) = &system.observation_noise {
            validate::semi_definite(
                LgssmField::ObservationNoise,
                matrix.as_ref(),
                sensors.factor(),
            )?;
        }
        let tiling = Tiling::new(states.max(columns.min(states + sensors.exact())));
        Ok(Self {
            fixed: Default::default(),
            extrapolated_from: None,
            tiling,
            transition: tiling.pack(states, states, |i, j| system.transition[(i, j)]),
            initial_noise: Shock::new(
                LgssmField::InitialCovariance,
                &system.initial_covariance,
                tiling,
            )?,
            transition_noise: Shock::new(
                LgssmField::TransitionNoise,
                &system.transition_noise,
                tiling,
            )?,
            next_state: Affine::new(&system, Equation::TRANSITION, states),
            reading: Affine::new(&system, Equation::OBSERVATION, columns),
            sensors,
            system,
        })
    }

    /// Other parameters, with the same fields fixed.
    pub(crate) fn with_system(&self, system: System) -> Result<Self> {
        Ok(Self { fixed: self.fixed, ..Self::new(system)? })
    }

    /// Holds a field at its value. EM gives the other fields their conditional optimum.
    #[must_use]
    pub fn fix(mut self, field: LgssmField) -> Self {
        self.fixed[field as usize] = true;
        self
    }

    /// Whether [`Self::fix`] holds this field.
    pub fn is_fixed(&self, field: LgssmField) -> bool {
        self.fixed[field as usize]
    }

    /// Whether EM learns this field.
    pub(crate) fn is_free(&self, field: LgssmField) -> bool {
        !self.is_fixed(field) && self.system.field(field).is_some()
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

    /// U, the number of control inputs.
    pub fn inputs(&self) -> usize {
        self.system.shape().2
    }

    /// The noise that enters the state at the first row of a sequence, or at a later one.
    pub(crate) fn shock(&self, first: bool) -> &Shock {
        if first { &self.initial_noise } else { &self.transition_noise }
    }

    /// The factor of a covariance field, unless it is stored as variances.
    pub(crate) fn factor(&self, field: LgssmField) -> Option<&Factor> {
        match (field, &self.system.observation_noise) {
            (LgssmField::InitialCovariance, _) => Some(&self.initial_noise.factor),
            (LgssmField::TransitionNoise, _) => Some(&self.transition_noise.factor),
            (LgssmField::ObservationNoise, Noise::Full(_)) => Some(self.sensors.factor()),
            _ => None,
        }
    }
}
