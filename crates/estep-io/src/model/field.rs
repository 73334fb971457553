use estep_mixture::faer::{Mat, MatRef};

use super::Axis;

/// A vector, a matrix or a stack of matrices in a model file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its name. A categorical model has one field `probabilities` for each column.
    pub name: &'static str,
    /// What each index runs over.
    pub axes: Vec<Axis>,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The numbers, with the last index running fastest.
    pub values: Vec<f64>,
}

impl Field {
    /// The axes are filled in by `ModelFile::new`.
    pub(super) fn vector(name: &'static str, values: &[f64]) -> Self {
        Self { name, axes: Vec::new(), shape: vec![values.len()], values: values.to_vec() }
    }

    pub(super) fn matrix(name: &'static str, matrix: MatRef<'_, f64>) -> Self {
        let values = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Self { name, axes: Vec::new(), shape: vec![matrix.nrows(), matrix.ncols()], values }
    }

    pub(super) fn stack(name: &'static str, matrices: impl Iterator<Item = Mat<f64>>) -> Self {
        let mut stack = Self { name, axes: Vec::new(), shape: vec![0; 3], values: Vec::new() };
        for matrix in matrices {
            stack.shape = vec![stack.shape[0] + 1, matrix.nrows(), matrix.ncols()];
            stack.values.extend(Self::matrix(name, matrix.as_ref()).values);
        }
        stack
    }

    /// The matrices of a stack, or the one matrix. A vector is a single row.
    pub fn matrices(&self) -> impl Iterator<Item = MatRef<'_, f64>> {
        let (rows, columns) = match self.shape[..] {
            [.., rows, columns] => (rows, columns),
            _ => (1, self.values.len()),
        };
        self.values
            .chunks(rows * columns)
            .map(move |values| MatRef::from_row_major_slice(values, rows, columns))
    }

    pub(super) fn to_matrix(&self) -> Mat<f64> {
        self.matrices().next().expect("no field is empty").to_owned()
    }
}
