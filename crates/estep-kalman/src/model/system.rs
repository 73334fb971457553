//! The parameters of a model.

use super::field::Field;
use crate::Matrix;

/// The parameters of a model with K states, D observed columns and U inputs:
///
/// ```text
/// x₁ ~ N(μ, P)
/// xₜ = A xₜ₋₁ + B uₜ + b + N(0, Q)
/// yₜ = C xₜ   + E uₜ + d + N(0, R)
/// ```
///
/// An absent offset or input matrix is zero. Q, R and P may be singular.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// A, K × K.
    pub transition: Matrix,
    /// Q, K × K.
    pub transition_noise: Matrix,
    /// C, D × K.
    pub observation: Matrix,
    /// R, D × D.
    pub observation_noise: Noise,
    /// μ, the mean of the state at the first row of a sequence.
    pub initial_mean: Vec<f64>,
    /// P, K × K.
    pub initial_covariance: Matrix,
    /// b, of length K.
    pub transition_offset: Option<Vec<f64>>,
    /// d, of length D.
    pub observation_offset: Option<Vec<f64>>,
    /// B, K × U.
    pub transition_input: Option<Matrix>,
    /// E, D × U.
    pub observation_input: Option<Matrix>,
    /// The states of which nothing is known before the first row. Their rows and columns of P
    /// are not used. The log-likelihood is the limit of ln p + (d / 2) ln κ, if these states have
    /// variance κ and the data determine d combinations of them.
    pub diffuse: Vec<usize>,
    /// The entries that vary with time. B and E, if there are any, still take the first U inputs.
    pub varying: Vec<Varying>,
}

/// The covariance R of the observation noise.
#[derive(Clone, Debug, PartialEq)]
pub enum Noise {
    /// Any covariance.
    Full(Matrix),
    /// One variance per column. Time and memory are then linear in the number of columns.
    Diagonal(Vec<f64>),
    /// The same variance in every column.
    Spherical(f64),
}

/// An entry of A, Q, C or R whose value at each row is one of that row's inputs. The A and Q of row t
/// are those of the transition from xₜ₋₁ to xₜ. In Q and R, entry (j, i) takes the same value as (i,
/// j).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Varying {
    /// The matrix.
    pub field: Field,
    /// The row and the column of the entry.
    pub position: [usize; 2],
    /// The number of the input.
    pub input: usize,
}

impl Noise {
    /// The covariance of the noise in columns `i` and `j`.
    #[inline]
    pub fn entry(&self, i: usize, j: usize) -> f64 {
        match self {
            Self::Full(matrix) => matrix[(i, j)],
            _ if i != j => 0.0,
            Self::Diagonal(variances) => variances[i],
            Self::Spherical(variance) => *variance,
        }
    }
}

impl System {
    /// A system with A, Q, C and R alone, whose first state is standard normal.
    pub fn new(
        transition: impl Into<Matrix>,
        transition_noise: impl Into<Matrix>,
        observation: impl Into<Matrix>,
        observation_noise: Noise,
    ) -> Self {
        let transition = transition.into();
        Self {
            initial_mean: vec![0.0; transition.rows()],
            initial_covariance: Matrix::identity(transition.rows()),
            transition,
            transition_noise: transition_noise.into(),
            observation: observation.into(),
            observation_noise,
            transition_offset: None,
            observation_offset: None,
            transition_input: None,
            observation_input: None,
            diffuse: Vec::new(),
            varying: Vec::new(),
        }
    }

    /// K, D and U.
    #[inline]
    pub(crate) fn shape(&self) -> (usize, usize, usize) {
        let inputs = self.transition_input.as_ref().or(self.observation_input.as_ref());
        (self.transition.rows(), self.observation.rows(), inputs.map_or(0, Matrix::columns))
    }

    /// The entries of a field that is present, row after row, and its shape. A vector is one
    /// column, and so are the variances of an R that is not full.
    #[inline]
    pub(super) fn entries(&mut self, field: Field) -> Option<(&mut [f64], [usize; 2])> {
        fn matrix(matrix: &mut Matrix) -> (&mut [f64], [usize; 2]) {
            let shape = [matrix.rows(), matrix.columns()];
            (&mut matrix.entries, shape)
        }
        fn vector(values: &mut [f64]) -> (&mut [f64], [usize; 2]) {
            let shape = [values.len(), 1];
            (values, shape)
        }
        match field {
            Field::Transition => Some(matrix(&mut self.transition)),
            Field::TransitionNoise => Some(matrix(&mut self.transition_noise)),
            Field::Observation => Some(matrix(&mut self.observation)),
            Field::ObservationNoise => Some(match &mut self.observation_noise {
                Noise::Full(covariance) => matrix(covariance),
                Noise::Diagonal(variances) => vector(variances),
                Noise::Spherical(variance) => vector(std::slice::from_mut(variance)),
            }),
            Field::InitialMean => Some(vector(&mut self.initial_mean)),
            Field::InitialCovariance => Some(matrix(&mut self.initial_covariance)),
            Field::TransitionOffset => self.transition_offset.as_deref_mut().map(vector),
            Field::ObservationOffset => self.observation_offset.as_deref_mut().map(vector),
            Field::TransitionInput => self.transition_input.as_mut().map(matrix),
            Field::ObservationInput => self.observation_input.as_mut().map(matrix),
        }
    }
}
