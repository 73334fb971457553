//! Borrowed, validated observations.

use std::ops::Range;

use crate::limits::{LARGEST, require_inputs, require_room, too_large};
use crate::sparse::SparseRows;
use crate::{Error, Part, Result, parallel};

/// Observations in rows, with what else is known about each row. NaN is a missing value.
///
/// ```
/// # use estep_numeric::Data;
/// let values = [1.0, 2.0, 3.0, f64::NAN, 5.0, 6.0];
/// let data = Data::from_rows(&values, 2)?.with_lengths(&[2, 1])?;
/// assert_eq!(data.sequences().collect::<Vec<_>>(), [0..2, 2..3]);
/// # Ok::<(), estep_numeric::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    cells: Cells<'a>,
    rows: usize,
    columns: usize,
    /// Empty for a single sequence.
    lengths: &'a [usize],
    weights: Option<&'a [f64]>,
    labels: Option<&'a [Option<usize>]>,
    inputs: &'a [f64],
    input_columns: usize,
    has_missing: bool,
    observed_rows: usize,
    observations: f64,
}

#[derive(Clone, Copy, Debug)]
enum Cells<'a> {
    /// Row after row.
    Dense(&'a [f64]),
    /// The rows of a matrix from this one on.
    Sparse(&'a SparseRows<'a>, usize),
}

impl<'a> Data<'a> {
    /// One sequence of rows, stored one after another with `columns` values each.
    ///
    /// Values beyond ±1e100, infinities among them, are refused.
    pub fn from_rows(values: &'a [f64], columns: usize) -> Result<Self> {
        if values.is_empty() || columns == 0 {
            return Err(Error::Data("the data are empty".into()));
        }
        if !values.len().is_multiple_of(columns) {
            let count = values.len();
            return Err(Error::Data(format!("{count} values do not fill rows of {columns}")));
        }
        let rows = values.len() / columns;
        let pieces = parallel::Pieces::new(rows, (1 << 17) / columns);
        let (missing_cells, blank_rows) = pieces.sum(|rows| count_gaps(values, columns, rows))?;
        let observed_rows = rows - blank_rows;
        Ok(Self {
            has_missing: missing_cells > 0,
            observed_rows,
            observations: observed_rows as f64,
            ..Self::complete(Cells::Dense(values), rows, columns)
        })
    }

    /// One sequence of the rows of a sparse matrix.
    ///
    /// The Bernoulli, Poisson and multinomial families visit only the cells that are stored. Anything
    /// else gives the same results as on dense rows, from a dense copy that it makes once.
    pub fn from_sparse(matrix: &'a SparseRows<'a>) -> Result<Self> {
        matrix.check()?;
        Ok(Self::complete(Cells::Sparse(matrix, 0), matrix.rows(), matrix.columns()))
    }

    /// Rows with no missing cell.
    fn complete(cells: Cells<'a>, rows: usize, columns: usize) -> Self {
        Self {
            cells,
            rows,
            columns,
            lengths: &[],
            weights: None,
            labels: None,
            inputs: &[],
            input_columns: 0,
            has_missing: false,
            observed_rows: rows,
            observations: rows as f64,
        }
    }

    /// Splits the rows into independent sequences of these lengths.
    pub fn with_lengths(self, lengths: &'a [usize]) -> Result<Self> {
        if let Some(index) = lengths.iter().position(|&length| length == 0) {
            return Err(Error::Data(format!("sequence {index} has no rows")));
        }
        let total = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        self.require_rows("rows in the sequence lengths", total)?;
        Ok(Self { lengths, ..self })
    }

    /// Makes each row count as if it occurred `weight` times. For mixtures.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        self.require_rows("weights", weights.len())?;
        if let Some(row) = weights.iter().position(|weight| !(0.0..=LARGEST).contains(weight)) {
            let reason = match weights[row] {
                weight if weight.is_nan() => "the weight is missing".into(),
                weight if weight < 0.0 => format!("the weight {weight} is negative"),
                weight => too_large(weight),
            };
            return Err(Error::Value { row, part: Part::Weight, reason });
        }
        let counted = || (0..self.rows()).filter(|&row| weights[row] > 0.0 && !self.is_blank(row));
        let (observed_rows, observations) =
            (counted().count(), counted().map(|row| weights[row]).sum());
        Ok(Self { weights: Some(weights), observed_rows, observations, ..self })
    }

    /// Gives the state of each row where it is known. For mixtures and HMMs.
    pub fn with_labels(self, labels: &'a [Option<usize>]) -> Result<Self> {
        self.require_rows("labels", labels.len())?;
        Ok(Self { labels: Some(labels), ..self })
    }

    /// Gives each row `columns` inputs, none of them missing. Any covariates are the last of them.
    pub fn with_inputs(self, inputs: &'a [f64], columns: usize) -> Result<Self> {
        require_inputs(inputs, self.rows(), columns)?;
        Ok(Self { inputs, input_columns: columns, ..self })
    }

    /// The same rows, each with a weight of 1.
    pub fn unweighted(self) -> Self {
        let observed_rows = (0..self.rows()).filter(|&row| !self.is_blank(row)).count();
        Self { weights: None, observed_rows, observations: observed_rows as f64, ..self }
    }

    /// Some of the rows as one sequence, with their weights, labels and inputs.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if rows.is_empty() || rows.end > self.rows() {
            return Err(Error::Data(format!("{rows:?} is no range within {} rows", self.rows())));
        }
        let cells = |width: usize| rows.start * width..rows.end * width;
        let mut slice = match self.cells {
            Cells::Dense(values) => Self::from_rows(&values[cells(self.columns)], self.columns)?,
            Cells::Sparse(matrix, first) => {
                Self::complete(Cells::Sparse(matrix, first + rows.start), rows.len(), self.columns)
            }
        };
        if let Some(weights) = self.weights {
            slice = slice.with_weights(&weights[rows.clone()])?;
        }
        let labels = self.labels.map(|labels| &labels[rows.clone()]);
        Self { labels, ..slice }
            .with_inputs(&self.inputs[cells(self.input_columns)], self.input_columns)
    }

    fn require_rows(&self, what: &str, count: usize) -> Result<()> {
        if count == self.rows() {
            return Ok(());
        }
        Err(Error::Data(format!(
            "there are {count} {what}, but the data have {} rows",
            self.rows()
        )))
    }

    /// Refuses data whose rows do not have a model's number of columns.
    pub fn require_columns(&self, columns: usize) -> Result<()> {
        if columns == self.columns {
            return Ok(());
        }
        Err(Error::Data(format!(
            "the model has {columns} columns, but the data have {}",
            self.columns
        )))
    }

    /// The number of rows, blank ones included.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values in a row.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All values, row after row. Sparse data make a dense copy for this: see [`Self::require_dense`].
    #[inline]
    pub fn values(&self) -> &'a [f64] {
        match self.cells {
            Cells::Dense(values) => values,
            Cells::Sparse(matrix, first) => {
                &matrix.dense()[first * self.columns..][..self.rows * self.columns]
            }
        }
    }

    /// Whether the data come from a sparse matrix.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        matches!(self.cells, Cells::Sparse(..))
    }

    /// The columns and the values that one row stores, if the data are sparse.
    #[inline]
    pub fn sparse_row(&self, row: usize) -> Option<(&'a [u32], &'a [f64])> {
        let Cells::Sparse(matrix, first) = self.cells else { return None };
        Some(matrix.row(first + row))
    }

    /// The column and the value of each cell that a row stores, in order. That is every cell of dense
    /// data. The others are 0.
    #[inline]
    pub fn stored(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let (columns, values) = self.sparse_row(row).unwrap_or_default();
        let dense = if self.is_sparse() { &[][..] } else { self.row(row) };
        let sparse = columns.iter().zip(values).map(|(&column, &value)| (column as usize, value));
        dense.iter().copied().enumerate().chain(sparse)
    }

    /// The values of one row. Unlike [`Self::row`], it fills in the zeros of that row alone.
    pub fn dense_row(&self, row: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.columns];
        self.stored(row).for_each(|(column, x)| values[column] = x);
        values
    }

    /// The number of [stored](Self::stored) cells in all rows.
    pub fn stored_cells(&self) -> usize {
        match self.cells {
            Cells::Dense(values) => values.len(),
            Cells::Sparse(matrix, first) => matrix.start(first + self.rows) - matrix.start(first),
        }
    }

    /// Refuses sparse data whose dense copy would not fit in memory. Code that reads
    /// [`Self::values`] or [`Self::row`] asks this first, and says `what` needs them.
    pub fn require_dense(&self, what: &str) -> Result<()> {
        match self.cells {
            Cells::Sparse(matrix, _)
                if !matrix.has_dense_copy()
                    && require_room("data", matrix.rows(), self.columns).is_err() =>
            {
                let (rows, columns) = (matrix.rows(), self.columns);
                Err(Error::Data(format!(
                    "{what} needs dense rows, and the sparse {rows} × {columns} matrix would then \
                     take {:.1} GB",
                    8e-9 * rows as f64 * columns as f64
                )))
            }
            _ => Ok(()),
        }
    }

    /// The values as a rows × columns matrix.
    #[cfg(feature = "faer")]
    pub fn matrix(&self) -> faer::MatRef<'a, f64> {
        faer::MatRef::from_row_major_slice(self.values(), self.rows(), self.columns)
    }

    /// The values of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.values()[row * self.columns..][..self.columns]
    }

    /// The rows of each sequence, in order.
    pub fn sequences(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let whole = self.lengths.is_empty().then(|| self.rows());
        whole.into_iter().chain(self.lengths.iter().copied()).scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// The row weights, if there are any.
    #[inline]
    pub fn weights(&self) -> Option<&'a [f64]> {
        self.weights
    }

    /// The weight of one row: 1 unless weights were given.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The known states, if there are any.
    #[inline]
    pub fn labels(&self) -> Option<&'a [Option<usize>]> {
        self.labels
    }

    /// Whether the state of any row is known.
    pub fn has_labels(&self) -> bool {
        self.labels.is_some_and(|labels| labels.iter().any(Option::is_some))
    }

    /// The number of control inputs in a row.
    #[inline]
    pub fn input_columns(&self) -> usize {
        self.input_columns
    }

    /// All control inputs, row after row.
    #[inline]
    pub fn inputs(&self) -> &'a [f64] {
        self.inputs
    }

    /// The control inputs of one row.
    #[inline]
    pub fn input(&self, row: usize) -> &'a [f64] {
        &self.inputs[row * self.input_columns..][..self.input_columns]
    }

    /// Whether any cell is missing.
    #[inline]
    pub fn has_missing(&self) -> bool {
        self.has_missing
    }

    /// Whether every cell of this row is missing.
    #[inline]
    pub fn is_blank(&self, row: usize) -> bool {
        self.has_missing && self.row(row).iter().all(|value| value.is_nan())
    }

    /// The number of rows with at least one value and a positive weight.
    pub fn observed_rows(&self) -> usize {
        self.observed_rows
    }

    /// The total weight of the rows with at least one value.
    pub fn observations(&self) -> f64 {
        self.observations
    }
}

/// The numbers of missing cells and of blank rows among `rows`.
fn count_gaps(values: &[f64], columns: usize, rows: Range<usize>) -> Result<(usize, usize)> {
    let values = &values[rows.start * columns..rows.end * columns];
    // No early exit, so that the usual case is one vectorised pass.
    if values.iter().fold(true, |plain, value| plain & (value.abs() <= LARGEST)) {
        return Ok((0, 0));
    }
    let (mut missing_cells, mut blank_rows) = (0, 0);
    for (row, cells) in rows.zip(values.chunks_exact(columns)) {
        if let Some(column) = cells.iter().position(|value| value.abs() > LARGEST) {
            return Err(Error::cell(row, column, too_large(cells[column])));
        }
        let missing = cells.iter().filter(|value| value.is_nan()).count();
        missing_cells += missing;
        blank_rows += usize::from(missing == columns);
    }
    Ok((missing_cells, blank_rows))
}
