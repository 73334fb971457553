//! Linear predictors η = a + bᵀu, as every regression and logit holds them.

use std::ops::Range;

use estep_family::faer::Mat;
use estep_family::{Coordinates, Error, Field, FieldSpec, Result, Strip};
use estep_numeric::limits::LARGEST;
use estep_numeric::strips::Residual;

/// The most numbers in the statistics, of which every thread holds a few copies.
const MAX_SUMS: f64 = 1e7;

/// A set of linear predictors that share the same U regressors.
#[derive(Clone, Debug)]
pub(crate) struct Predictors {
    /// For each predictor in turn, its a and then its b.
    values: Vec<f64>,
    /// For each of the 1 + U terms (the intercept, then the coefficients), whether it is fixed in all
    /// predictors.
    pub(crate) fixed: Vec<bool>,
    /// The mean and the standard deviation of each regressor at the latest M-step. They are not parameters,
    /// and nothing in an E-step depends on them.
    pub(crate) centre: Vec<f64>,
    pub(crate) spread: Vec<f64>,
}

impl Predictors {
    pub(crate) fn zero(count: usize, regressors: usize) -> Self {
        Self {
            values: vec![0.0; count * (1 + regressors)],
            fixed: vec![false; 1 + regressors],
            centre: vec![0.0; regressors],
            spread: vec![1.0; regressors],
        }
    }

    /// From the intercepts, and then fields of coefficients whose first axes are the intercepts'.
    pub(crate) fn from_fields(fields: &[&Field]) -> Result<Self> {
        let (shape, count) = (&fields[0].shape, fields[0].values.len());
        for field in fields {
            let refuse = |reason| Err(Error::parameter(field.spec.name, reason));
            if !field.shape.starts_with(shape) {
                return refuse(format!("its shape must begin with the intercepts', {shape:?}"));
            }
            if let Some(bad) = field.values.iter().find(|x| !(-LARGEST..=LARGEST).contains(*x)) {
                return refuse(format!("the value {bad:e} is not within ±{LARGEST:e}"));
            }
        }
        let width = |field: &Field| field.values.len() / count;
        let row = |i: usize| fields.iter().flat_map(move |f| &f.values[i * width(f)..][..width(f)]);
        let fixed: Vec<bool> = fields.iter().flat_map(|f| vec![f.fixed; width(f)]).collect();
        let (values, regressors) = ((0..count).flat_map(row).copied().collect(), fixed.len() - 1);
        Ok(Self { values, fixed, ..Self::zero(0, regressors) })
    }

    /// The same with one more regressor, whose coefficient is 1 and stays so.
    pub(crate) fn with_offset(&self) -> Self {
        let row = |index: usize| self.row(index).iter().copied().chain([1.0]);
        Self {
            values: (0..self.len()).flat_map(row).collect(),
            fixed: [&self.fixed[..], &[true]].concat(),
            ..Self::zero(0, self.regressors() + 1)
        }
    }

    /// These `terms` of every predictor as a field. Term 0 is the intercept.
    pub(crate) fn to_field(&self, spec: FieldSpec, shape: &[usize], terms: Range<usize>) -> Field {
        let values = (0..self.len()).flat_map(|index| &self.row(index)[terms.clone()]);
        spec.array(shape, values.copied().collect()).fixed_if(self.fixed[terms.start])
    }

    /// Appends `entry(index, term)` in the order of the fields: the intercepts, the coefficients of
    /// the first `inputs`, and those of any others.
    pub(crate) fn list(
        &self,
        inputs: usize,
        entry: &dyn Fn(usize, usize) -> f64,
        out: &mut Vec<f64>,
    ) {
        for terms in [0..1, 1..1 + inputs, 1 + inputs..self.fixed.len()] {
            (0..self.len())
                .for_each(|index| out.extend(terms.clone().map(|term| entry(index, term))));
        }
    }

    /// The intercepts, in rows of this `width`.
    pub(crate) fn intercepts(&self, width: usize) -> Mat<f64> {
        Mat::from_fn(self.len() / width, width, |i, j| self.row(i * width + j)[0])
    }

    /// The b of some predictors, a row for each.
    pub(crate) fn coefficients(&self, indices: Range<usize>) -> Mat<f64> {
        Mat::from_fn(indices.len(), self.regressors(), |i, j| self.row(indices.start + i)[1 + j])
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len() / self.fixed.len()
    }

    pub(crate) fn regressors(&self) -> usize {
        self.centre.len()
    }

    /// Refuses statistics that are too large for memory. They hold this many matrices of cross-products of the
    /// intercept and the regressors.
    pub(crate) fn require_room(field: &'static str, squares: f64, regressors: usize) -> Result<()> {
        let numbers = squares * ((1 + regressors) as f64).powi(2);
        if numbers <= MAX_SUMS {
            return Ok(());
        }
        let limit = format!("the limit is {MAX_SUMS:e}");
        Err(Error::parameter(
            field,
            format!("an update would need {numbers:.1e} sums, and {limit}"),
        ))
    }

    /// The number of terms in one predictor that are not fixed.
    pub(crate) fn free_terms(&self) -> usize {
        self.fixed.iter().filter(|fixed| !**fixed).count()
    }

    /// The intercept a of one predictor, followed by its coefficients b.
    pub(crate) fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.fixed.len()..][..self.fixed.len()]
    }

    /// Sets the terms of one predictor that are not fixed to `new(term, old value)`.
    pub(crate) fn change(&mut self, index: usize, mut new: impl FnMut(usize, f64) -> f64) {
        let row = self.values[index * self.fixed.len()..].iter_mut().zip(&self.fixed);
        for (term, (value, _)) in row.enumerate().filter(|(_, (_, fixed))| !**fixed) {
            *value = new(term, *value).clamp(-LARGEST, LARGEST);
        }
    }

    /// Sets the free coefficients of one predictor to 0, and a free intercept so that η is `level` where the
    /// regressors are `at`.
    pub(crate) fn flatten(&mut self, index: usize, level: f64, at: &[f64]) {
        self.change(index, |_, _| 0.0);
        let held = self.at(index, at);
        self.change(index, |term, _| if term == 0 { level - held } else { 0.0 });
    }

    /// η for one row.
    pub(crate) fn at(&self, index: usize, regressors: &[f64]) -> f64 {
        let row = self.row(index);
        row[1..].iter().zip(regressors).fold(row[0], |sum, (b, u)| sum + b * u)
    }

    /// Sets `out` to η for a block of rows.
    pub(crate) fn evaluate(
        &self,
        index: usize,
        regressors: &[Strip],
        rows: usize,
        out: &mut Strip,
    ) {
        Residual { scale: -1.0, ..self.residual(index) }.apply_to_zero(out, regressors, rows);
    }

    /// The operation that subtracts η from a strip.
    pub(crate) fn residual(&self, index: usize) -> Residual<'_> {
        let row = self.row(index);
        Residual { offset: row[0], ..Residual::of(&row[1..]) }
    }

    /// The predictors with these indices.
    pub(crate) fn selected(&self, indices: impl Iterator<Item = usize>) -> Self {
        let values = indices.flat_map(|index| self.row(index)).copied().collect();
        Self { values, ..self.clone() }
    }

    /// The coordinates for acceleration, where changes in each η are measured in `unit(index)`. The intercept is
    /// a poor measure of change if the regressors are far from 0, so it gets no unit. The value of η at the
    /// mean of the regressors is listed as well, and is measured instead.
    pub(crate) fn coordinates(&self, out: &mut Coordinates, unit: impl Fn(usize) -> f64) {
        for index in 0..self.len() {
            let (row, unit) = (self.row(index), unit(index));
            out.push(self.at(index, &self.centre), unit);
            for term in (0..row.len()).filter(|&term| !self.fixed[term]) {
                let spread = term.checked_sub(1).map_or(0.0, |j| self.spread[j]);
                out.push(row[term], if spread > 0.0 { unit / spread } else { 0.0 });
            }
        }
    }

    /// [`Self::coordinates`] of log means or logits. The unit is 1, or more for a predictor that varies by more
    /// than that over the rows.
    pub(crate) fn logit_coordinates(&self, out: &mut Coordinates) {
        let terms = |index: usize| self.row(index)[1..].iter().zip(&self.spread);
        self.coordinates(out, |index| {
            terms(index).fold(1.0, |unit: f64, (b, s)| unit.hypot(b * s))
        });
    }

    pub(crate) fn with_coordinates(&self, values: &mut dyn Iterator<Item = f64>) -> Self {
        let mut moved = self.clone();
        for index in 0..self.len() {
            values.next();
            moved.change(index, |_, old| values.next().filter(|x| x.is_finite()).unwrap_or(old));
        }
        moved
    }
}
