//! Observations that are held, rather than borrowed.

use std::ops::Range;

use faer::mat::AsMatRef;

use crate::{Data, Result, SparseRows};

/// What a [`Data`] borrows. A field that is left empty is absent.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Rows {
    /// The values, row after row.
    pub values: Vec<f64>,
    /// The values as a sparse matrix, in place of `values`.
    pub sparse: Option<SparseRows<'static>>,
    /// The number of values in a row.
    pub columns: usize,
    /// See [`Data::with_lengths`].
    pub lengths: Vec<usize>,
    /// See [`Data::with_weights`].
    pub weights: Vec<f64>,
    /// See [`Data::with_labels`].
    pub labels: Vec<Option<usize>>,
    /// See [`Data::with_inputs`].
    pub inputs: Vec<f64>,
    /// The number of inputs in a row.
    pub input_columns: usize,
}

impl Rows {
    /// One sequence of rows, with `columns` values each.
    pub fn new(values: Vec<f64>, columns: usize) -> Self {
        Self { values, columns, ..Self::default() }
    }

    /// One sequence with a copy of the rows of a matrix, which may be stored in any order.
    pub fn from_matrix(matrix: impl AsMatRef<T = f64, Rows = usize, Cols = usize>) -> Self {
        let matrix = matrix.as_mat_ref();
        let mut values = vec![0.0; matrix.nrows() * matrix.ncols()];
        faer::MatMut::from_row_major_slice_mut(&mut values, matrix.nrows(), matrix.ncols())
            .copy_from(matrix);
        Self::new(values, matrix.ncols())
    }

    /// One sequence of the rows of a sparse matrix.
    pub fn from_sparse(matrix: SparseRows<'static>) -> Self {
        Self { columns: matrix.columns(), sparse: Some(matrix), ..Self::default() }
    }

    /// A copy of some `pieces` of the data, in which each is a sequence.
    pub(crate) fn of_pieces(data: Data<'_>, pieces: impl Iterator<Item = Range<usize>>) -> Self {
        let (columns, input_columns) = (data.columns(), data.input_columns());
        let sparse = data.is_sparse().then(|| SparseRows::new(columns));
        let mut copy = Self { columns, input_columns, sparse, ..Self::default() };
        for piece in pieces.filter(|piece| !piece.is_empty()) {
            copy.lengths.push(piece.len());
            for row in piece {
                match &mut copy.sparse {
                    Some(matrix) => matrix.push(data.stored(row).map(|(j, x)| (j as u32, x))),
                    None => copy.values.extend(data.row(row)),
                }
                copy.inputs.extend(data.input(row));
                copy.weights.extend(data.weights().map(|weights| weights[row]));
                copy.labels.extend(data.labels().map(|labels| labels[row]));
            }
        }
        copy
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.sparse.as_ref().map_or(self.values.is_empty(), |matrix| matrix.rows() == 0)
    }

    /// The rows, checked and borrowed.
    pub fn data(&self) -> Result<Data<'_>> {
        let dense = || Data::from_rows(&self.values, self.columns);
        let data = self.sparse.as_ref().map_or_else(dense, Data::from_sparse)?;
        let mut data = data.with_inputs(&self.inputs, self.input_columns)?;
        if !self.lengths.is_empty() {
            data = data.with_lengths(&self.lengths)?;
        }
        if !self.labels.is_empty() {
            data = data.with_labels(&self.labels)?;
        }
        if !self.weights.is_empty() {
            data = data.with_weights(&self.weights)?;
        }
        Ok(data)
    }
}
