//! Rows that depend on those before them: which of them count, and their moments in a forecast.

use estep_family::faer::{Col, ColRef, Mat};
use estep_family::parts::{Past, conditioned};
use estep_family::{Autoregression, Data, Diagnostic, Error, Family, Prior, Result};
use estep_numeric::linalg::product;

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

/// The consecutive rows that a subsample keeps together. The first P rows of a window serve only as
/// lags, so the window grows with P.
pub fn window(family: &impl Family) -> usize {
    crate::tuning::WINDOW + 4 * family.lags()
}

/// The mean and the covariance of the latest P rows, the latest first.
#[derive(Clone)]
pub(crate) struct Lagged {
    pub(crate) mean: Col<f64>,
    pub(crate) covariance: Mat<f64>,
}

impl Lagged {
    pub(crate) fn known(past: &Past) -> Result<Self> {
        let (size, lags) = (past.values().len(), past.lags());
        if !past.is_complete() {
            return Err(Error::Data(format!(
                "with {lags} lags, a forecast needs that many rows with no missing cell at the end of \
                 the sequence"
            )));
        }
        Ok(Self {
            mean: ColRef::from_slice(past.values()).to_owned(),
            covariance: Mat::zeros(size, size),
        })
    }

    /// The moments of a mixture, whose weights need not add up to 1. If they are all 0, the first part.
    pub(crate) fn pooled(parts: &[(f64, &Self)]) -> Self {
        let (total, mut pooled) = (parts.iter().map(|(w, _)| w).sum::<f64>(), parts[0].1.clone());
        let possible = || parts.iter().filter(|(weight, _)| *weight > 0.0);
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

    /// The mean and the covariance of the latest P rows after one step of the autoregression, before the
    /// noise is added. With z the stacked rows, the new row is c + A z, where c is the `constant` and A the
    /// `coefficients` of `step`. The other rows shift back by one lag.
    pub(crate) fn predicted(&self, step: &Autoregression) -> Self {
        let (a, columns, size) =
            (step.coefficients.as_ref(), step.constant.len(), self.mean.nrows());
        let (mean, cross) = (product(a, self.mean.as_mat()), product(a, self.covariance.as_ref()));
        let latest = product(cross.as_ref(), a.transpose());
        Self {
            mean: Col::from_fn(size, |i| match i.checked_sub(columns) {
                None => step.constant[i] + mean[(i, 0)],
                Some(i) => self.mean[i],
            }),
            covariance: Mat::from_fn(size, size, |i, j| {
                match [i, j].map(|index| index.checked_sub(columns)) {
                    [None, None] => latest[(i, j)],
                    [None, Some(j)] => cross[(i, j)],
                    [Some(i), None] => cross[(j, i)],
                    [Some(i), Some(j)] => self.covariance[(i, j)],
                }
            }),
        }
    }

    /// Adds noise to the latest row, whose covariance is `inflation` times its scale matrix.
    pub(crate) fn with_noise(mut self, step: &Autoregression, inflation: f64) -> Self {
        for (j, scales) in step.scale.col_iter().enumerate() {
            let entries = self.covariance.col_as_slice_mut(j).iter_mut().zip(scales.iter());
            entries.for_each(|(entry, scale)| *entry += inflation * scale);
        }
        self
    }
}
