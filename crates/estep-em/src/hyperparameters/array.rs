//! The values of one hyperparameter.

use estep_numeric::linalg::cholesky;
use faer::Mat;

use crate::{Error, Result};

/// A number, or an array that is broadcast as in NumPy: it may lack leading axes, and an axis of length 1
/// stands for any length.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl From<f64> for Array {
    fn from(value: f64) -> Self {
        Self { shape: Vec::new(), values: vec![value] }
    }
}

impl From<Vec<f64>> for Array {
    fn from(values: Vec<f64>) -> Self {
        Self { shape: vec![values.len()], values }
    }
}

impl Array {
    /// From the length of each axis, and the values with the last index running fastest.
    pub fn new(shape: &[usize], values: Vec<f64>) -> Result<Self> {
        let cells = shape.iter().try_fold(1, |cells: usize, &length| cells.checked_mul(length));
        if cells != Some(values.len()) {
            let reason = format!("{} values do not fill the shape {shape:?}", values.len());
            return Err(Error::parameter("prior", reason));
        }
        Ok(Self { shape: shape.to_vec(), values })
    }

    /// The length of each axis. A number has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The values, with the last index running fastest.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The value at an index into any shape that this is broadcast to.
    #[inline]
    pub fn at(&self, index: &[usize]) -> f64 {
        let index = &index[index.len() - self.shape.len()..];
        let place = |place, (&i, &length): (&usize, &usize)| place * length + i.min(length - 1);
        self.values[index.iter().zip(&self.shape).fold(0, place)]
    }

    /// Whether each `side` × `side` matrix that it is broadcast to is symmetric, and has its eigenvalues above
    /// the `least` once its diagonal is scaled to 1.
    pub(super) fn has_eigenvalues_above(&self, least: f64, side: usize) -> bool {
        let rank = self.shape.len();
        (0..self.shape[..rank.saturating_sub(2)].iter().product()).all(|matrix| {
            let entry = |i, j| self.at(&[matrix, i, j]);
            let deviation = |i: usize| entry(i, i).abs().sqrt().max(1e-150);
            let scaled = Mat::from_fn(side, side, |i, j| {
                entry(i, j) / deviation(i) / deviation(j) - f64::from(i == j) * least
            });
            (&scaled - scaled.transpose()).norm_max() <= 1e-6 && cholesky(scaled.as_ref()).is_some()
        })
    }

    /// Whether it can be broadcast to this shape.
    pub(super) fn fits(&self, shape: &[usize]) -> bool {
        let mut lengths = self.shape.iter().rev().zip(shape.iter().rev());
        self.shape.len() <= shape.len()
            && lengths.all(|(&given, &needed)| given == 1 || given == needed)
    }
}
