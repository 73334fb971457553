//! A field with its values.

use estep_numeric::limits::require_room;
use faer::{Mat, MatRef};

use super::{Axis, Domain, FieldSpec, Posterior, Ties};
use crate::{Covariance, Error, Result};

/// A named array of parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its name and domain.
    pub spec: FieldSpec,
    /// What each index runs over. Diagonal covariances hold only their variances, and so have one
    /// axis fewer than `spec` lists.
    pub axes: Vec<Axis>,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The numbers, with the last index running fastest.
    pub values: Vec<f64>,
    /// Whether a fit leaves it alone.
    pub fixed: bool,
    /// The entries that are held or shared, if it is not `fixed` as a whole.
    pub ties: Ties,
    /// How many of its [`Self::zeros`] a fit arrived at. The others are held.
    pub estimated_zeros: usize,
    /// The structure that it keeps, if [`FieldSpec::is_structured`].
    pub structure: Option<Covariance>,
    /// The columns of the data that it is about: those of [`Axis::Column`], or the one whose
    /// symbols it runs over.
    pub columns: Vec<usize>,
    /// Its place in [`super::Parameters::groups`], if it belongs to a group of columns.
    pub group: Option<usize>,
    /// The name of each value, if it runs over [`Axis::Term`].
    pub terms: Vec<String>,
    /// Its posterior, after variational Bayes.
    pub posterior: Option<Posterior>,
}

impl FieldSpec {
    /// This field with some values, the last index running fastest. A covariance may be given by
    /// its variances, with one axis fewer.
    pub fn array(self, shape: &[usize], values: Vec<f64>) -> Field {
        let axes: Vec<Axis> = self.axes.iter().copied().take(shape.len()).collect();
        let columns = match axes.iter().position(|&axis| axis == Axis::Column) {
            Some(index) => shape[index],
            None => usize::from(axes.contains(&Axis::Symbol) || axes.contains(&Axis::Term)),
        };
        Field {
            spec: self,
            axes,
            shape: shape.to_vec(),
            values,
            fixed: false,
            ties: Ties::default(),
            estimated_zeros: 0,
            structure: self.is_structured.then_some(Covariance::Full),
            columns: (0..columns).collect(),
            group: None,
            terms: Vec::new(),
            posterior: None,
        }
    }

    /// This field with the values of a vector.
    pub fn vector(self, values: &[f64]) -> Field {
        self.array(&[values.len()], values.to_vec())
    }

    /// This field with a value for each of some named terms.
    pub fn named(self, terms: impl IntoIterator<Item = (String, f64)>) -> Field {
        let (terms, values): (Vec<String>, Vec<f64>) = terms.into_iter().unzip();
        Field { terms, ..self.vector(&values) }
    }

    /// This field with the values of a matrix.
    pub fn matrix(self, matrix: MatRef<'_, f64>) -> Field {
        let values = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        self.array(&[matrix.nrows(), matrix.ncols()], values)
    }
}

impl Field {
    /// The same field, held or free.
    #[must_use]
    pub fn fixed_if(self, fixed: bool) -> Self {
        Self { fixed, ..self }
    }

    /// The same values, declared to have this structure.
    #[must_use]
    pub fn keeping(self, structure: Covariance) -> Self {
        Self { structure: Some(structure), ..self }
    }

    /// The same field, about the symbols of this column.
    #[must_use]
    pub fn of_column(self, column: usize) -> Self {
        Self { columns: vec![column], ..self }
    }

    /// The length of an axis, if the field has it.
    pub fn length(&self, axis: Axis) -> Option<usize> {
        self.axes
            .iter()
            .zip(&self.shape)
            .find(|(other, _)| **other == axis)
            .map(|(_, &length)| length)
    }

    /// The matrices of a stack, or the one matrix. A vector is a single row.
    pub fn matrices(&self) -> impl Iterator<Item = MatRef<'_, f64>> {
        let (rows, columns) = match self.shape[..] {
            [.., rows, columns] => (rows, columns),
            _ => (1, self.values.len()),
        };
        let matrix = move |values| MatRef::from_row_major_slice(values, rows, columns);
        self.values.chunks((rows * columns).max(1)).map(matrix)
    }

    /// The first of [`Self::matrices`].
    pub fn to_matrix(&self) -> Mat<f64> {
        self.matrices().next().map_or_else(Mat::new, |matrix| matrix.to_owned())
    }

    /// Whether it is a covariance that holds only its variances.
    pub fn is_diagonal(&self) -> bool {
        self.spec.domain == Domain::Covariance && self.axes.len() + 1 == self.spec.axes.len()
    }

    /// Entry (i, j) of one matrix of a covariance, however it is held.
    pub fn covariance(&self, matrix: usize, i: usize, j: usize) -> f64 {
        let side = self.side();
        match self.is_diagonal() {
            true if i == j => self.values[matrix * side + i],
            true => 0.0,
            false => self.values[(matrix * side + i) * side + j],
        }
    }

    /// The same field with all the axes of its `spec`: a diagonal covariance gains its zeros.
    #[must_use]
    pub fn dense(&self) -> Self {
        match self.is_diagonal() {
            true => self.with_entries(false, |matrix, i, j| self.covariance(matrix, i, j)),
            false => self.clone(),
        }
    }

    /// The nearest covariances with this structure: averaged over the states (tied) or over the
    /// columns (spherical), without their correlations, or as [`FieldSpec::projection`] says.
    pub(super) fn nearest(&self, structure: Covariance) -> Result<Self> {
        self.require_shape()?;
        let (matrices, side) = (self.stack().iter().product(), self.side());
        if !structure.is_diagonal() {
            require_room(self.spec.name, matrices * side, side)?;
        }
        // Average the differences from the first term, so that the mean of equal terms is exact.
        let mean = |count: usize, term: &dyn Fn(usize) -> f64| {
            term(0) + (0..count).map(|index| term(index) - term(0)).sum::<f64>() / count as f64
        };
        let spherical: Vec<f64> =
            (0..matrices).map(|k| mean(side, &|j| self.covariance(k, j, j))).collect();
        let alone = |k, i, j| {
            if structure.is_spherical() { spherical[k] } else { self.covariance(k, i, j) }
        };
        let is_diagonal = structure.is_diagonal();
        let nearest = if structure.simplest(matrices, side).is_coupled() {
            let matrix = |k| match is_diagonal {
                true => Mat::from_fn(side, 1, |j, _| alone(k, j, j)),
                false => Mat::from_fn(side, side, |i, j| alone(k, i, j)),
            };
            let refusal =
                || Error::parameter(self.spec.name, format!("it cannot be {}", structure.name()));
            let found = self.spec.projection.ok_or_else(refusal)?.0(
                structure,
                &Vec::from_iter((0..matrices).map(matrix)),
            );
            self.with_entries(is_diagonal, |k, i, j| found[k][(i, if is_diagonal { 0 } else { j })])
        } else if structure.simplest(matrices, side).is_tied() {
            self.with_entries(is_diagonal, |_, i, j| mean(matrices, &|k| alone(k, i, j)))
        } else {
            self.with_entries(is_diagonal, alone)
        };
        let is_unchanged = || match (self.is_diagonal(), nearest.is_diagonal()) {
            (true, true) => self.values == nearest.values,
            _ => self.dense().values == nearest.dense().values,
        };
        if (self.fixed || !self.ties.is_empty()) && !is_unchanged() {
            let reason = format!("it cannot be held and also made {}", structure.name());
            return Err(Error::parameter(self.spec.name, reason));
        }
        Ok(nearest.keeping(structure))
    }

    /// Refuses values that do not fill the axes of the `spec`.
    pub(super) fn require_shape(&self) -> Result<()> {
        let Self { spec, shape, values, .. } = self;
        let may_be_diagonal = self.structure.is_some_and(Covariance::is_diagonal);
        let rank = spec.axes.len() - usize::from(may_be_diagonal && self.is_diagonal());
        let is_matrix = spec.domain == Domain::Covariance && !self.is_diagonal();
        let cells = shape.iter().try_fold(1, |cells: usize, &length| cells.checked_mul(length));
        let reason = match shape[..] {
            _ if shape.len() != rank || self.axes.len() != rank => {
                format!("it has {} axes, and needs {rank}", shape.len())
            }
            _ if values.is_empty() => "there are no values".to_owned(),
            _ if cells != Some(values.len()) => {
                format!("{} values do not fill the shape {shape:?}", values.len())
            }
            _ if self.axes.contains(&Axis::Term) && self.terms.len() != values.len() => {
                "each value needs a name".to_owned()
            }
            [.., rows, columns] if is_matrix && rows != columns => {
                format!("a covariance is square, not {rows} by {columns}")
            }
            _ => return self.require_posterior(),
        };
        Err(Error::parameter(spec.name, reason))
    }

    fn side(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The axes that count the matrices of a covariance.
    fn stack(&self) -> &[usize] {
        &self.shape[..self.spec.axes.len() - 2]
    }

    fn with_entries(&self, diagonal: bool, entry: impl Fn(usize, usize, usize) -> f64) -> Self {
        let (stack, side, sides) = (self.stack(), self.side(), if diagonal { 1 } else { 2 });
        let mut values = Vec::new();
        for matrix in 0..stack.iter().product() {
            for i in 0..side {
                let columns = if diagonal { i..i + 1 } else { 0..side };
                values.extend(columns.map(|j| entry(matrix, i, j)));
            }
        }
        Self {
            axes: [&self.axes[..stack.len()], &[self.axes[stack.len()]; 2][..sides]].concat(),
            shape: [stack, &[side; 2][..sides]].concat(),
            values,
            columns: self.columns.clone(),
            terms: Vec::new(),
            posterior: None,
            ties: self.ties.clone(),
            ..*self
        }
    }
}
