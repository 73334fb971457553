//! Rows that depend on those before them.

use estep_numeric::linalg::product;

use crate::faer::{Col, ColRef, Mat};
use crate::{Data, Diagnostic, Error, Family, Prior, Result, Rows};

/// xₜ = `constant` + `coefficients` · (xₜ₋₁, xₜ₋₂, ..) + noise, in one component of a state.
#[derive(Clone, Debug)]
pub struct Autoregression {
    /// The share of the component in its state.
    pub weight: f64,
    /// The mean of each column if the rows before are 0.
    pub constant: Vec<f64>,
    /// D × P·D
    pub coefficients: Mat<f64>,
    /// The scale matrix of the noise, which is Student's t.
    pub scale: Mat<f64>,
    /// Its ν, which is infinite if it is normal.
    pub degrees_of_freedom: f64,
    /// The row that stands for each of those before the first of a sample.
    pub level: Vec<f64>,
}

impl Autoregression {
    /// The covariance of the noise over its scale, unless the tails are too heavy for one.
    pub(crate) fn inflation(&self) -> Option<f64> {
        (self.degrees_of_freedom > 2.0).then(|| (1.0 - 2.0 / self.degrees_of_freedom).recip())
    }
}

/// Whether each row lacks any cell of the `lags` rows before it in its sequence.
pub fn conditioned(data: Data<'_>, lags: usize) -> impl Iterator<Item = bool> {
    data.sequences().flat_map(move |rows| {
        rows.scan(0, move |whole: &mut usize, row| {
            let has_gap = data.has_missing() && data.row(row).iter().any(|x| x.is_nan());
            Some(std::mem::replace(whole, if has_gap { 0 } else { *whole + 1 }) < lags)
        })
    })
}

/// See [`estep_em::Model::observations`].
pub fn observations(family: &impl Family, data: Data<'_>) -> f64 {
    if family.lags() == 0 {
        return data.observations();
    }
    let rows = conditioned(data, family.lags()).enumerate();
    rows.filter(|&(row, is_given)| !is_given && !data.is_blank(row)).count() as f64
}

/// The rows with values that are left out of the likelihood only because of a gap before them.
pub fn rows_after_gaps(family: &impl Family, data: Data<'_>) -> usize {
    if family.lags() == 0 || !data.has_missing() {
        return 0;
    }
    let later = data.sequences().flat_map(|rows| rows.skip(family.lags()));
    later.filter(|&row| !data.is_blank(row)).count() - observations(family, data) as usize
}

/// The diagnostic for that many [`rows_after_gaps`], if there are any.
pub fn left_out(rows: usize, prior: &Prior) -> Option<Diagnostic> {
    (rows > 0).then(|| Diagnostic::RowsAfterGaps { rows, total: prior.observed_rows() })
}

/// The consecutive rows that a subsample keeps together. Most of them have their lags with them.
pub fn window(family: &impl Family) -> usize {
    estep_em::tuning::WINDOW + 4 * family.lags()
}

/// The latest rows of a sequence, up to the number that a family's next row depends on.
#[derive(Clone, Debug)]
pub struct Past {
    /// The latest first.
    values: Vec<f64>,
    columns: usize,
    lags: usize,
}

impl Past {
    /// Replaces the latest row.
    pub(crate) fn amend(&mut self, row: &[f64]) {
        self.values[..row.len()].copy_from_slice(row);
    }

    /// Before the first row.
    pub fn new(family: &impl Family) -> Self {
        Self { values: Vec::new(), columns: family.columns(), lags: family.lags() }
    }

    /// After these rows, the latest first.
    pub(crate) fn of(family: &impl Family, values: &[f64]) -> Self {
        Self { values: values.to_vec(), ..Self::new(family) }
    }

    /// After the last sequence of data that suit the family.
    pub fn after(family: &impl Family, data: Data<'_>) -> Self {
        let (mut past, last) = (Self::new(family), data.sequences().last().unwrap_or_default());
        past.values.extend(last.rev().take(past.lags).flat_map(|row| data.row(row)));
        past
    }

    /// Takes in the next row.
    pub fn push(&mut self, row: &[f64]) {
        if self.lags > 0 {
            self.values.splice(0..0, row.iter().copied());
            self.values.truncate(self.lags * self.columns);
        }
    }

    /// Lends `work` these rows followed by one more, as data. Its errors count from that one.
    pub fn before<T>(
        &self,
        (row, inputs, label): (&[f64], &[f64], Option<usize>),
        work: impl FnOnce(Data<'_>) -> Result<T>,
    ) -> Result<T> {
        let labels = [label];
        let alone = Data::from_rows(row, row.len())?.with_labels(&labels)?;
        let alone = alone.with_inputs(inputs, inputs.len())?;
        let earlier = self.values.len() / self.columns;
        if earlier == 0 || row.len() != self.columns {
            return work(alone);
        }
        let values = self.values.rchunks(self.columns).flatten().chain(row);
        let rows = Rows {
            labels: std::iter::repeat_n(None, earlier).chain(labels).collect(),
            inputs: inputs.repeat(earlier + 1),
            input_columns: inputs.len(),
            ..Rows::new(values.copied().collect(), self.columns)
        };
        work(rows.data()?).map_err(|mut error| {
            if let Error::Value { row, .. } | Error::Impossible { row } = &mut error {
                *row = 0;
            }
            error
        })
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }
}

/// The mean and the covariance of the latest P rows, the latest first.
#[derive(Clone)]
pub(crate) struct Lagged {
    pub(crate) mean: Col<f64>,
    pub(crate) covariance: Mat<f64>,
}

impl Lagged {
    pub(crate) fn known(past: &Past) -> Result<Self> {
        let (size, lags) = (past.lags * past.columns, past.lags);
        if past.values.len() < size || past.values.iter().any(|x| x.is_nan()) {
            return Err(Error::Data(format!(
                "with {lags} lags, a forecast needs that many rows with no missing cell at the end of \
                 the sequence"
            )));
        }
        Ok(Self {
            mean: ColRef::from_slice(&past.values).to_owned(),
            covariance: Mat::zeros(size, size),
        })
    }

    /// Those of a mixture, whose weights need not add up to 1. With no weight, those of the first part.
    pub(crate) fn pooled(weights: &[f64], parts: &[Self]) -> Self {
        let (total, mut pooled) = (weights.iter().sum::<f64>(), parts[0].clone());
        let possible = || weights.iter().zip(parts).filter(|(weight, _)| **weight > 0.0);
        if total > 0.0 {
            let mean = |i: usize| possible().map(|(w, part)| w / total * part.mean[i]).sum();
            pooled.mean = Col::from_fn(pooled.mean.nrows(), mean);
            let spread = |part: &Self, i: usize| part.mean[i] - pooled.mean[i];
            pooled.covariance = Mat::from_fn(pooled.mean.nrows(), pooled.mean.nrows(), |i, j| {
                let term =
                    |part: &Self| part.covariance[(i, j)] + spread(part, i) * spread(part, j);
                possible().map(|(w, part)| w / total * term(part)).sum()
            });
        }
        pooled
    }

    /// One row later. The noise has the covariance `stretch` times its scale.
    pub(crate) fn advanced(&self, step: &Autoregression, stretch: f64) -> Self {
        let (a, columns, size) =
            (step.coefficients.as_ref(), step.constant.len(), self.mean.nrows());
        let (mean, cross) = (product(a, self.mean.as_mat()), product(a, self.covariance.as_ref()));
        let own = product(cross.as_ref(), a.transpose());
        Self {
            mean: Col::from_fn(size, |i| match i.checked_sub(columns) {
                None => step.constant[i] + mean[(i, 0)],
                Some(i) => self.mean[i],
            }),
            covariance: Mat::from_fn(size, size, |i, j| {
                match [i, j].map(|index| index.checked_sub(columns)) {
                    [None, None] => own[(i, j)] + stretch * step.scale[(i, j)],
                    [None, Some(j)] => cross[(i, j)],
                    [Some(i), None] => cross[(j, i)],
                    [Some(i), Some(j)] => self.covariance[(i, j)],
                }
            }),
        }
    }
}
