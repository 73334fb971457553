//! Matrices that are mostly zeros.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::limits::{LARGEST, too_large};
use crate::{Error, Result};

/// A matrix in compressed sparse row (CSR) form, for [`Data::from_sparse`](crate::Data::from_sparse).
/// A cell that is not stored is 0, and none can be missing.
///
/// ```
/// # use estep_numeric::{Data, SparseRows};
/// let mut counts = SparseRows::new(1000);
/// counts.push([(7, 2.0), (950, 1.0)]);
/// counts.push([(3, 1.0)]);
/// let data = Data::from_sparse(&counts)?;
/// assert_eq!((data.rows(), data.columns()), (2, 1000));
/// # Ok::<(), estep_numeric::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SparseRows<'a> {
    columns: usize,
    /// Row r has the cells `starts[r]..starts[r + 1]` of the next two lists.
    starts: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
    /// All cells, row after row. It is made only if some code asks for whole rows.
    #[cfg_attr(feature = "serde", serde(skip))]
    dense: OnceLock<Vec<f64>>,
}

impl PartialEq for SparseRows<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.columns, &self.starts, &self.indices, &self.values)
            == (other.columns, &other.starts, &other.indices, &other.values)
    }
}

impl<'a> SparseRows<'a> {
    /// A matrix with this many columns, and no rows yet.
    pub fn new(columns: usize) -> Self {
        Self::from_csr(columns, vec![0], Vec::new(), Vec::new())
    }

    /// From SciPy's `indptr`, `indices` and `data`, borrowed or owned. Row r has the cells
    /// `starts[r]..starts[r + 1]` of `indices` and `values`, in ascending order of their columns.
    pub fn from_csr(
        columns: usize,
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
    ) -> Self {
        let (starts, indices, values) = (starts.into(), indices.into(), values.into());
        Self { columns, starts, indices, values, dense: OnceLock::new() }
    }

    /// Adds a row, given the column and the value of its cells in ascending order of their columns.
    pub fn push(&mut self, cells: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in cells {
            self.indices.to_mut().push(column);
            self.values.to_mut().push(value);
        }
        self.starts.to_mut().push(self.values.len());
        self.dense.take();
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether anything has needed the zeros too, so that a dense copy is now held.
    pub fn has_dense_copy(&self) -> bool {
        self.dense.get().is_some()
    }

    /// The columns and the values of one row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let cells = self.starts[row]..self.starts[row + 1];
        (&self.indices[cells.clone()], &self.values[cells])
    }

    /// The number of cells that are stored before this row.
    pub(crate) fn start(&self, row: usize) -> usize {
        self.starts[row]
    }

    pub(crate) fn dense(&self) -> &[f64] {
        self.dense.get_or_init(|| {
            let mut dense = vec![0.0; self.rows() * self.columns];
            for (row, cells) in dense.chunks_exact_mut(self.columns).enumerate() {
                let (columns, values) = self.row(row);
                columns.iter().zip(values).for_each(|(&j, &value)| cells[j as usize] = value);
            }
            dense
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.rows() == 0 || self.columns == 0 {
            return Err(Error::Data("the data are empty".into()));
        }
        let ends = [self.indices.len(), self.values.len()];
        if !self.starts.is_sorted() || ends != [self.starts[self.rows()]; 2] {
            let reason = "the starts of the sparse rows must rise to the number of their cells";
            return Err(Error::Data(reason.into()));
        }
        for row in 0..self.rows() {
            let (columns, values) = self.row(row);
            let is_within = columns.last().is_none_or(|&last| (last as usize) < self.columns);
            if !(is_within && columns.is_sorted_by(|a, b| a < b)) {
                return Err(Error::Data(format!(
                    "the columns of sparse row {row} must ascend, and be below {}",
                    self.columns
                )));
            }
            if let Some(at) = values.iter().position(|x| !(-LARGEST..=LARGEST).contains(x)) {
                let reason = match values[at].is_nan() {
                    true => "a sparse matrix cannot have missing values; use a dense one".into(),
                    false => too_large(values[at]),
                };
                return Err(Error::cell(row, columns[at] as usize, reason));
            }
        }
        Ok(())
    }
}
