//! The parameters of a model.

use estep_kalman::{Matrix, Varying};
use faer::{Mat, MatMut, MatRef};

use super::LgssmField;
use super::noise::Noise;

/// The parameters of a model with K states, D observed columns and U inputs:
///
/// ```text
/// x₁ ~ N(μ, P)
/// xₜ = A xₜ₋₁ + B uₜ + b + N(0, Q)
/// yₜ = C xₜ   + E uₜ + d + N(0, R)
/// ```
///
/// An absent offset or input matrix is zero, and is not learned.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// A, K × K.
    pub transition: Mat<f64>,
    /// Q, K × K. It may be singular.
    pub transition_noise: Mat<f64>,
    /// C, D × K.
    pub observation: Mat<f64>,
    /// R, D × D. It may be singular.
    pub observation_noise: Noise,
    /// μ, the mean of the state at the first row of a sequence.
    pub initial_mean: Vec<f64>,
    /// P, K × K. It may be singular.
    pub initial_covariance: Mat<f64>,
    /// b, of length K.
    pub transition_offset: Option<Vec<f64>>,
    /// d, of length D.
    pub observation_offset: Option<Vec<f64>>,
    /// B, K × U.
    pub transition_input: Option<Mat<f64>>,
    /// E, D × U.
    pub observation_input: Option<Mat<f64>>,
}

impl System {
    /// A system with no offsets and no inputs, whose first state is standard normal.
    pub fn new(
        transition: Mat<f64>,
        transition_noise: Mat<f64>,
        observation: Mat<f64>,
        observation_noise: Noise,
    ) -> Self {
        let states = transition.nrows();
        Self {
            transition,
            transition_noise,
            observation,
            observation_noise,
            initial_mean: vec![0.0; states],
            initial_covariance: Mat::identity(states, states),
            transition_offset: None,
            observation_offset: None,
            transition_input: None,
            observation_input: None,
        }
    }

    /// The same parameters as the filter takes them, with these diffuse states and varying entries.
    pub(super) fn for_filter(
        &self,
        diffuse: Vec<usize>,
        varying: Vec<Varying>,
    ) -> estep_kalman::System {
        let plain = |matrix: &Mat<f64>| {
            Matrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)])
        };
        estep_kalman::System {
            transition: plain(&self.transition),
            transition_noise: plain(&self.transition_noise),
            observation: plain(&self.observation),
            observation_noise: match &self.observation_noise {
                Noise::Full(matrix) => estep_kalman::Noise::Full(plain(matrix)),
                Noise::Diagonal(variances) => estep_kalman::Noise::Diagonal(variances.clone()),
                Noise::Spherical(variance) => estep_kalman::Noise::Spherical(*variance),
            },
            initial_mean: self.initial_mean.clone(),
            initial_covariance: plain(&self.initial_covariance),
            transition_offset: self.transition_offset.clone(),
            observation_offset: self.observation_offset.clone(),
            transition_input: self.transition_input.as_ref().map(plain),
            observation_input: self.observation_input.as_ref().map(plain),
            diffuse,
            varying,
        }
    }

    /// The numbers that a field holds, if it is present. A vector is one column.
    pub(crate) fn field(&self, field: LgssmField) -> Option<MatRef<'_, f64>> {
        let column = |values| MatRef::from_column_major_slice(values, <[f64]>::len(values), 1);
        match field {
            LgssmField::Transition => Some(self.transition.as_ref()),
            LgssmField::TransitionNoise => Some(self.transition_noise.as_ref()),
            LgssmField::Observation => Some(self.observation.as_ref()),
            LgssmField::ObservationNoise => Some(match &self.observation_noise {
                Noise::Full(matrix) => matrix.as_ref(),
                Noise::Diagonal(variances) => column(variances),
                Noise::Spherical(variance) => column(std::slice::from_ref(variance)),
            }),
            LgssmField::InitialMean => Some(column(&self.initial_mean)),
            LgssmField::InitialCovariance => Some(self.initial_covariance.as_ref()),
            LgssmField::TransitionOffset => self.transition_offset.as_deref().map(column),
            LgssmField::ObservationOffset => self.observation_offset.as_deref().map(column),
            LgssmField::TransitionInput => self.transition_input.as_ref().map(Mat::as_ref),
            LgssmField::ObservationInput => self.observation_input.as_ref().map(Mat::as_ref),
        }
    }

    pub(crate) fn field_mut(&mut self, field: LgssmField) -> Option<MatMut<'_, f64>> {
        fn column(values: &mut [f64]) -> MatMut<'_, f64> {
            MatMut::from_column_major_slice_mut(values, values.len(), 1)
        }
        match field {
            LgssmField::Transition => Some(self.transition.as_mut()),
            LgssmField::TransitionNoise => Some(self.transition_noise.as_mut()),
            LgssmField::Observation => Some(self.observation.as_mut()),
            LgssmField::ObservationNoise => Some(match &mut self.observation_noise {
                Noise::Full(matrix) => matrix.as_mut(),
                Noise::Diagonal(variances) => column(variances),
                Noise::Spherical(variance) => column(std::slice::from_mut(variance)),
            }),
            LgssmField::InitialMean => Some(column(&mut self.initial_mean)),
            LgssmField::InitialCovariance => Some(self.initial_covariance.as_mut()),
            LgssmField::TransitionOffset => self.transition_offset.as_deref_mut().map(column),
            LgssmField::ObservationOffset => self.observation_offset.as_deref_mut().map(column),
            LgssmField::TransitionInput => self.transition_input.as_mut().map(Mat::as_mut),
            LgssmField::ObservationInput => self.observation_input.as_mut().map(Mat::as_mut),
        }
    }

    /// Sets an entry that the field holds, and in a covariance its mirror image.
    pub(crate) fn set(&mut self, field: LgssmField, [i, j]: [usize; 2], value: f64) {
        let Some(mut values) = self.field_mut(field) else { return };
        match values.shape() {
            _ if !field.is_covariance() => values[(i, j)] = value,
            (rows, 1) if i == j => values[(i.min(rows - 1), 0)] = value,
            (_, 1) => {}
            _ => (values[(i, j)], values[(j, i)]) = (value, value),
        }
    }

    /// K, D and U.
    pub(crate) fn shape(&self) -> (usize, usize, usize) {
        let inputs = self.transition_input.as_ref().or(self.observation_input.as_ref());
        (self.transition.nrows(), self.observation.nrows(), inputs.map_or(0, Mat::ncols))
    }
}

/// One of the filter's matrices, as faer's.
pub(crate) fn view(matrix: &Matrix) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(matrix.as_slice(), matrix.rows(), matrix.columns())
}
