//! [`Independent`] and its fields.

use std::sync::OnceLock;

use estep_em::Posterior;

use super::contract::Scalar;
use crate::faer::{Mat, MatRef};
use crate::within::require_within;
use crate::{Blueprint, Described, Error, FieldSpec, Parameters, Result};

/// p(x | k) = Πⱼ p(xⱼ | k), with a distribution `S` for each state k and column j.
#[derive(Clone, Debug)]
pub struct Independent<S> {
    pub(super) columns: usize,
    /// K × D, row after row.
    pub(super) cells: Vec<S>,
    /// The values of each field, in the same layout.
    pub(super) fields: Vec<Vec<f64>>,
    pub(super) fixed: Vec<bool>,
    /// For each field, the structural zeros that were given, apart from its [`Self::unused`] ones.
    pub(super) held_zeros: Vec<usize>,
    /// The variational posterior of the rates, if the first field holds such.
    pub(super) posterior: Option<Posterior>,
    /// For the log-linear form ln p(x) = a + b x − ln x!, the sum Σⱼ aⱼ of each state, and the table of the
    /// coefficients b. They are computed when sparse rows first need them.
    pub(super) linear_terms: OnceLock<(Vec<f64>, Vec<f64>)>,
}

impl<S: Scalar> Independent<S> {
    /// From a K × D matrix for each field. Optional fields at the end may be left out.
    pub fn from_matrices(matrices: &[Mat<f64>]) -> Result<Self> {
        let fields =
            S::FIELDS.iter().zip(matrices).map(|(spec, matrix)| spec.matrix(matrix.as_ref()));
        Self::from_parameters(&Parameters::of_family(S::NAME, fields.collect()))
    }

    /// A family with this many states, to be fitted.
    pub fn start(states: usize) -> Blueprint<Self> {
        Blueprint::new(states, |states, data| {
            let matrices =
                S::RANGES.iter().map(|range| Mat::full(states, data.columns(), range.start));
            Self::from_matrices(&Vec::from_iter(matrices))
        })
    }

    /// The K × D values of field number `index`.
    pub fn matrix(&self, index: usize) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(
            &self.fields[index],
            self.cells.len() / self.columns,
            self.columns,
        )
    }

    /// The same family, in which a fit leaves field number `index` alone.
    #[must_use]
    pub fn fix_field(mut self, index: usize) -> Self {
        self.fixed[index] = true;
        self
    }

    /// The parameters of one state and column.
    pub(super) fn values(&self, cell: usize) -> S::Values {
        let mut values = S::Values::default();
        values
            .as_mut()
            .iter_mut()
            .zip(&self.fields)
            .for_each(|(value, field)| *value = field[cell]);
        values
    }

    /// The same family with other parameters, given for each state and column in turn.
    pub(super) fn with(&self, values: &[S::Values]) -> Self {
        let field = |index: usize| values.iter().map(|values| values.as_ref()[index]).collect();
        Self {
            columns: self.columns,
            cells: values.iter().copied().map(S::new).collect(),
            fields: (0..S::FIELDS.len()).map(field).collect(),
            fixed: self.fixed.clone(),
            held_zeros: self.held_zeros.clone(),
            posterior: None,
            linear_terms: OnceLock::new(),
        }
    }

    /// The same rates as the mean of this posterior.
    pub(super) fn with_posterior(mut self, posterior: Option<Posterior>) -> Self {
        let Some((posterior, rate)) = posterior.zip(S::RATE) else { return self };
        for (cell, &rows) in
            self.cells.iter_mut().zip(&posterior.rows).filter(|_| posterior.is_averaged)
        {
            (rate.average)(cell, rows);
        }
        Self { posterior: Some(posterior), ..self }
    }

    /// The number of an optional field's values that lie in columns where it is 0 in every state. They
    /// are not parameters.
    pub(super) fn unused(&self, index: usize) -> usize {
        let matrix = self.matrix(index);
        let columns = matrix.col_iter().take_while(|_| S::FIELDS[index].is_optional);
        matrix.nrows() * columns.filter(|column| column.iter().all(|&value| value == 0.0)).count()
    }

    /// The numbers of the fields that the family has: all but those that are optional, free and unused.
    pub(super) fn listed(&self) -> impl Iterator<Item = usize> {
        (0..S::FIELDS.len())
            .filter(|&index| self.fixed[index] || self.unused(index) < self.cells.len())
    }
}

impl<S: Scalar> Described for Independent<S> {
    const NAME: &'static str = S::NAME;
    const FIELDS: &'static [FieldSpec] = S::FIELDS;

    fn to_parameters(&self) -> Parameters {
        let field = |index: usize| {
            let field = S::FIELDS[index]
                .matrix(self.matrix(index))
                .fixed_if(self.fixed[index])
                .with_posterior(self.posterior.clone());
            match S::RANGES[index].has_structural_zeros() {
                true => field.with_held_zeros(self.held_zeros[index] + self.unused(index)),
                false => field,
            }
        };
        Parameters::of_family(S::NAME, self.listed().map(field).collect())
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let first = parameters.field(&S::FIELDS[0])?;
        let (mut fields, mut fixed, mut held_zeros) = (Vec::new(), Vec::new(), Vec::new());
        for (spec, range) in S::FIELDS.iter().zip(S::RANGES) {
            let field = match parameters.optional(spec)? {
                None if spec.is_optional => {
                    &spec.array(&first.shape, vec![0.0; first.values.len()])
                }
                _ => parameters.field(spec)?,
            };
            if field.shape != first.shape {
                let reason = format!("there must be one for each of the {}", first.spec.name);
                return Err(Error::parameter(spec.name, reason));
            }
            require_within(field, range.limits)?;
            fields.push(field.values.clone());
            fixed.push(field.fixed);
            held_zeros.push(if range.has_structural_zeros() { field.held_zeros() } else { 0 });
        }
        let mut family = Self {
            columns: first.shape[1],
            cells: Vec::new(),
            fields,
            fixed,
            held_zeros,
            posterior: None,
            linear_terms: OnceLock::new(),
        };
        family.cells = (0..first.values.len()).map(|cell| S::new(family.values(cell))).collect();
        for index in 0..S::FIELDS.len() {
            family.held_zeros[index] =
                family.held_zeros[index].saturating_sub(family.unused(index));
        }
        Ok(family.with_posterior(first.posterior.clone()))
    }
}
