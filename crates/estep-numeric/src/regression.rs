//! Least squares from [`RegressionMoments`], on any subset of the regressors.

use crate::linalg::product;
use faer::Mat;

use crate::factor::Factor;
use crate::moments::RegressionMoments;

/// A regressor counts as collinear, and keeps its old coefficient, if the other regressors leave less than
/// this fraction of its variance unexplained.
pub const COLLINEAR: f64 = 1e-12;
/// A regressor whose deviation is below this share of its mean is a constant.
const CONSTANT: f64 = 1e-14;

/// Whether a variable is a regressor that is not constant.
pub fn varies(moments: &RegressionMoments, i: usize) -> bool {
    i < moments.regressors
        && moments.entry(i, i) > moments.count * (CONSTANT * moments.mean[i]).powi(2)
}

/// The regression of the current residuals, which gives the changes to the coefficients.
pub struct Regression<'a> {
    moments: &'a RegressionMoments,
    /// One row per regressor, and a last one for the offset; one column per target.
    pub changes: Mat<f64>,
    /// Cov(regressors, residuals) − Cov(regressors) changes / 2, laid out like `changes`.
    half_explained: Mat<f64>,
    /// The mean of the new residuals.
    bias: Vec<f64>,
}

impl<'a> Regression<'a> {
    /// `is_free` says which coefficients may change, with the offset's last.
    pub fn new(moments: &'a RegressionMoments, is_free: &[bool]) -> Self {
        let (p, count) = (moments.regressors, moments.count);
        let targets = moments.mean.len() - p;
        // The offset is the coefficient of one more regressor, which is always 1.
        let mean = |i: usize| if i < p { moments.mean[i] } else { 1.0 };
        let varies: Vec<bool> = (0..=p).map(|i| varies(moments, i)).collect();
        let covariance = Mat::from_fn(p + 1, p + 1, |i, j| {
            if varies[i] && varies[j] { moments.entry(i, j) / count } else { 0.0 }
        });
        let cross = Mat::from_fn(p + 1, targets, |i, j| {
            if varies[i] { moments.entry(i, p + j) / count } else { 0.0 }
        });

        // Means far from 0 would make the uncentred regressors look collinear. So take as the anchor the
        // free regressor with the largest mean²/variance (the constant 1, if the offset is free), and
        // subtract from each other regressor the multiple of the anchor that makes its mean 0.
        let steadiness = |i: usize| mean(i).powi(2) / covariance[(i, i)].max(0.0);
        let candidates = (0..=p).filter(|&i| is_free[i] && mean(i) != 0.0);
        let anchor = candidates.max_by(|&i, &j| steadiness(i).total_cmp(&steadiness(j)));
        let basis = Mat::from_fn(p + 1, p + 1, |i, j| match anchor {
            _ if !is_free[i] => 0.0,
            Some(anchor) if j == anchor && i != anchor => -mean(i) / mean(anchor),
            _ => f64::from(i == j),
        });
        let mut gram =
            product(product(basis.as_ref(), covariance.as_ref()).as_ref(), basis.transpose());
        let mut right = product(basis.as_ref(), cross.as_ref());
        let mut bias = moments.mean[p..].to_vec();
        if let Some(anchor) = anchor {
            gram[(anchor, anchor)] += mean(anchor).powi(2);
            (0..targets).for_each(|j| right[(anchor, j)] += mean(anchor) * bias[j]);
        }
        let solution = Factor::with_tolerance(gram.as_ref(), COLLINEAR).solve(right.as_ref());
        if let Some(anchor) = anchor {
            (0..targets).for_each(|j| bias[j] -= mean(anchor) * solution[(anchor, j)]);
        }
        let changes = product(basis.transpose(), solution.as_ref());
        let half_explained = cross - 0.5 * product(covariance.as_ref(), changes.as_ref());
        Self { moments, changes, half_explained, bias }
    }

    /// The residuals after some `changes` that were found in another way.
    pub fn with_changes(moments: &'a RegressionMoments, changes: Mat<f64>) -> Self {
        let (p, targets) = (moments.regressors, changes.ncols());
        let entry =
            |i, j| if varies(moments, i) { moments.entry(i, j) / moments.count } else { 0.0 };
        let covariance =
            Mat::from_fn(p + 1, p + 1, |i, j| if varies(moments, j) { entry(i, j) } else { 0.0 });
        let half_explained = Mat::from_fn(p + 1, targets, |i, j| entry(i, p + j))
            - 0.5 * product(covariance.as_ref(), changes.as_ref());
        let shift =
            |j| (0..p).map(|i| moments.mean[i] * changes[(i, j)]).sum::<f64>() + changes[(p, j)];
        let bias = (0..targets).map(|j| moments.mean[p + j] - shift(j)).collect();
        Self { moments, changes, half_explained, bias }
    }

    /// The covariance of two of the old residuals.
    pub fn old_covariance(&self, i: usize, j: usize) -> f64 {
        let p = self.moments.regressors;
        self.moments.entry(p + i, p + j) / self.moments.count
    }

    /// The mean square of one of the new residuals.
    pub fn variance(&self, i: usize) -> f64 {
        let explained: f64 = self
            .changes
            .col(i)
            .iter()
            .zip(self.half_explained.col(i).iter())
            .map(|(a, b)| a * b)
            .sum();
        self.old_covariance(i, i) - 2.0 * explained + self.bias[i].powi(2)
    }

    /// The mean of r rᵀ, where r holds the new residuals of these `targets`. It is not centred.
    pub fn covariance(&self, targets: &[usize]) -> Mat<f64> {
        let explained = product(self.changes.transpose(), self.half_explained.as_ref());
        Mat::from_fn(targets.len(), targets.len(), |i, j| {
            let (i, j) = (targets[i], targets[j]);
            self.old_covariance(i, j) - (explained[(i, j)] + explained[(j, i)])
                + self.bias[i] * self.bias[j]
        })
    }
}

#[cfg(test)]
mod tests {
    use estep_logspace::strip::Strip;

    use super::*;
    use crate::Merge;

    #[test]
    fn weighted_rows_far_from_zero_give_the_weighted_line() {
        let rows: Vec<[f64; 3]> = (0..40)
            .map(|t| {
                [f64::from(t), 2.0 * f64::from(t) + f64::from(t * t % 7), f64::from(t % 3) / 2.0]
            })
            .collect();
        let mut halves = [(); 2].map(|()| RegressionMoments::new(1, 1, true));
        for (index, block) in rows.chunks(7).enumerate() {
            let mut strips = [Strip::default(), Strip::default()];
            let mut weights = Strip::default();
            for (slot, &[x, y, weight]) in block.iter().enumerate() {
                (strips[0][slot], strips[1][slot], weights[slot]) = (1e9 + x, y, weight);
            }
            halves[index % 2].add_weighted_rows(&mut strips, &weights, block.len(), &mut [0.0; 2]);
        }
        let [mut moments, other] = halves;
        moments.merge(other);
        let regression = Regression::new(&moments, &[true, true]);

        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            rows.iter().map(|&[x, y, w]| w * term(x, y)).sum::<f64>()
        };
        let total = sum(&|_, _| 1.0);
        let (x0, y0) = (sum(&|x, _| x) / total, sum(&|_, y| y) / total);
        let slope = sum(&|x, y| (x - x0) * (y - y0)) / sum(&|x, _| (x - x0).powi(2));
        let variance = sum(&|x, y| (y - y0 - slope * (x - x0)).powi(2)) / total;
        assert!((regression.changes[(0, 0)] - slope).abs() < 1e-7);
        assert!((regression.variance(0) - variance).abs() < 1e-5);
    }
}
