//! The sufficient statistics of a regression, centred so that large offsets cost no digits.

use crate::Merge;
use estep_logspace::strip::{BLOCK, Strip, add_lower_products};

use crate::strips::{centre, centre_by_weights, sum_of_squares};

/// The most rows that are added at once. One more slot of a strip is needed for the mean.
pub const BLOCK_ROWS: usize = BLOCK - 1;

/// The weighted mean and scatter matrix of v = (regressors, residuals), where the residuals are those of
/// the current model.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RegressionMoments {
    /// The total weight of the rows.
    pub count: f64,
    /// The number of variables that are regressors.
    pub regressors: usize,
    /// The mean of each variable.
    pub mean: Vec<f64>,
    /// Cross-products between two variables that both have at least this index are not stored.
    dense: usize,
    /// The lower triangle of Σ (v − mean)(v − mean)ᵀ: the first `dense` entries of each row, and
    /// then the rest of the diagonal.
    scatter: Vec<f64>,
}

impl RegressionMoments {
    /// The moments of no rows. Products of different residuals are kept only if they are `correlated`.
    pub fn new(regressors: usize, residuals: usize, correlated: bool) -> Self {
        let size = regressors + residuals;
        let dense = if correlated { size } else { regressors };
        Self {
            count: 0.0,
            regressors,
            mean: vec![0.0; size],
            dense,
            scatter: vec![0.0; size * dense + size - dense],
        }
    }

    /// Adds rows that are given as one strip per variable, and overwrites the strips.
    pub fn add_rows(&mut self, strips: &mut [Strip], rows: usize) {
        // Pooling m old rows with n new ones adds (m n / (m + n)) d dᵀ to the scatter, where d is the
        // difference of their means. That term is added as one more row, √(m n / (m + n)) d.
        let share = rows as f64 / (self.count + rows as f64);
        let weight = (self.count * share).sqrt();
        for (strip, mean) in strips.iter_mut().zip(&mut self.mean) {
            let gap = centre(strip, rows) - *mean;
            strip[rows] = weight * gap;
            strip.clear_tail(rows + 1);
            *mean += share * gap;
        }
        self.count += rows as f64;
        self.add_products(strips, rows + 1);
    }

    /// [`Self::add_rows`] for up to a whole block, with a weight for each row, such as the posterior of
    /// a hidden state. All tails must be clear. `gaps` is room for a number for each variable.
    pub fn add_weighted_rows(
        &mut self,
        strips: &mut [Strip],
        weights: &Strip,
        rows: usize,
        gaps: &mut [f64],
    ) {
        let total = centre_by_weights(strips, weights, rows, gaps);
        if total == 0.0 {
            return;
        }
        self.add_products(strips, rows);
        gaps.iter_mut().zip(&self.mean).for_each(|(gap, old)| *gap -= old);
        self.add_gaps(gaps, total);
    }

    fn add_products(&mut self, strips: &[Strip], rows: usize) {
        let (products, squares) = self.scatter.split_at_mut(strips.len() * self.dense);
        add_lower_products(strips, &strips[..self.dense], rows, products);
        for (square, strip) in squares.iter_mut().zip(&strips[self.dense..]) {
            *square += sum_of_squares(strip, rows);
        }
    }

    /// Pools with rows of total weight `count` whose mean is `self.mean + gaps`: updates the count and the
    /// mean, and adds the between-group term to the scatter. The caller adds the within-group scatter.
    fn add_gaps(&mut self, gaps: &[f64], count: f64) {
        let share = count / (self.count + count);
        let weight = self.count * share;
        self.add_scatter(|i, j| weight * gaps[i] * gaps[j]);
        self.mean.iter_mut().zip(gaps).for_each(|(mean, gap)| *mean += share * gap);
        self.count += count;
    }

    /// Adds `term(i, j)` to each entry of the scatter that is kept, with j ≤ i.
    pub fn add_scatter(&mut self, term: impl Fn(usize, usize) -> f64) {
        for i in 0..self.mean.len() {
            let row = &mut self.scatter[i * self.dense..][..i.min(self.dense)];
            row.iter_mut().enumerate().for_each(|(j, entry)| *entry += term(i, j));
            self.add_entry(i, i, term(i, i));
        }
    }

    /// Adds to one entry of the scatter that is kept.
    #[inline]
    pub fn add_entry(&mut self, i: usize, j: usize, term: f64) {
        let at = self.place(i, j);
        self.scatter[at] += term;
    }

    #[inline]
    fn place(&self, i: usize, j: usize) -> usize {
        match i.min(j).checked_sub(self.dense) {
            Some(beyond) => self.mean.len() * self.dense + beyond,
            None => i.max(j) * self.dense + i.min(j),
        }
    }

    /// An entry of the scatter that is kept.
    #[inline]
    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.scatter[self.place(i, j)]
    }

    /// The scatter among the first `size` variables, divided by the count.
    #[cfg(feature = "faer")]
    pub fn covariance(&self, size: usize) -> faer::Mat<f64> {
        faer::Mat::from_fn(size, size, |i, j| self.entry(i, j) / self.count)
    }
}

impl Merge for RegressionMoments {
    fn merge(&mut self, other: Self) {
        if other.count == 0.0 {
            return;
        }
        let gaps: Vec<f64> =
            other.mean.iter().zip(&self.mean).map(|(new, old)| new - old).collect();
        self.scatter.merge(other.scatter);
        self.add_gaps(&gaps, other.count);
    }
}
