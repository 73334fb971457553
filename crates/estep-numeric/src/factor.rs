//! Cholesky factors of covariances that may be singular.

#[cfg(feature = "faer")]
mod matrices;

use estep_logspace::kernel;

use crate::slices::{add_scaled, dot};

/// Threshold pivoting: the next pivot is the first variable whose unexplained fraction of variance is above
/// this multiple of the largest such fraction. The order then seldom changes between updates, so that
/// acceleration can extrapolate the factors.
const PIVOT_SHARE: f64 = 0.01;

/// A pivoted Cholesky factor, L Lᵀ = Σ. The pivots are the variables that were eliminated, and the others
/// are linear functions of them. L has one column per pivot, and is triangular in the order of the pivots.
#[derive(Clone, Debug, Default)]
pub struct Factor {
    /// The pivots, then the candidates that the pivots determine, then the other variables.
    order: Vec<usize>,
    rank: usize,
    /// L by columns, with the variables in their own order.
    columns: Vec<f64>,
    /// The share of each variable's variance that the pivots leave unexplained.
    unexplained: Vec<f64>,
}

impl Factor {
    /// The share of a variance that rounding could leave in a matrix of this size.
    pub fn rounding(size: usize) -> f64 {
        16.0 * f64::EPSILON * size as f64
    }

    /// Factors the `size` × `size` covariance with these entries, and takes as 0 what rounding alone
    /// could leave of a variance.
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut factor = Self::default();
        factor.refactor(size, entry);
        factor
    }

    /// [`Self::from_fn`] in the same storage.
    pub fn refactor(&mut self, size: usize, entry: impl Fn(usize, usize) -> f64) {
        self.order.clear();
        self.order.extend(0..size);
        self.eliminate(entry, size, 0, Self::rounding(size));
    }

    /// Factors anew, in the same storage, with pivots from the first `candidates` of `order` and
    /// at least `least_rank` of them. `order` becomes the pivots, the other candidates and the rest.
    pub fn select(
        &mut self,
        entry: impl Fn(usize, usize) -> f64,
        order: &mut [usize],
        candidates: usize,
        least_rank: usize,
    ) {
        self.order.clear();
        self.order.extend_from_slice(order);
        self.eliminate(entry, candidates, least_rank, Self::rounding(order.len()));
        order.copy_from_slice(&self.order);
    }

    /// Pivoted Cholesky factorisation, one column at a time, with pivots from the first `candidates` of
    /// `order`. It stops when it has `least_rank` pivots and no candidate has more than the fraction
    /// `tolerance` of its variance unexplained, or when no candidate of positive variance is left.
    fn eliminate(
        &mut self,
        entry: impl Fn(usize, usize) -> f64,
        candidates: usize,
        least_rank: usize,
        tolerance: f64,
    ) {
        let size = self.order.len();
        self.unexplained.clear();
        self.unexplained.extend((0..size).map(|i| f64::from(entry(i, i) > 0.0)));
        self.columns.clear();
        self.columns.reserve(size * size);
        self.rank = 0;
        while self.rank < candidates {
            let open = &mut self.order[self.rank..candidates];
            let best = open.iter().map(|&i| self.unexplained[i]).fold(0.0, f64::max);
            if best <= tolerance && self.rank >= least_rank {
                break;
            }
            let needed = (PIVOT_SHARE * best).max(tolerance);
            let next = open.iter().position(|&i| self.unexplained[i] > needed);
            let Some(next) = next.or_else(|| open.iter().position(|&i| entry(i, i) > 0.0)) else {
                break;
            };
            open[..=next].rotate_right(1);
            let pivot = open[0];

            self.columns.extend((0..size).map(|i| entry(i, pivot)));
            let (earlier, column) = self.columns.split_at_mut(self.rank * size);
            remove_explained(column, earlier, pivot);
            let deviation = column[pivot].max(tolerance * entry(pivot, pivot)).sqrt();
            for &i in &self.order[..self.rank] {
                column[i] = 0.0;
            }
            column[pivot] = deviation;
            self.rank += 1;
            for &i in &self.order[self.rank..] {
                column[i] /= deviation;
                if entry(i, i) > 0.0 {
                    self.unexplained[i] -= column[i] * column[i] / entry(i, i);
                }
            }
        }
    }

    /// The number of pivots.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The variables that carry all the variance, in the order of elimination.
    #[inline]
    pub fn pivots(&self) -> &[usize] {
        &self.order[..self.rank]
    }

    /// The variables that are not pivots.
    #[inline]
    pub fn others(&self) -> &[usize] {
        &self.order[self.rank..]
    }

    /// Column `j` of L, with an entry for every variable.
    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.columns[j * self.order.len()..][..self.order.len()]
    }

    /// Replaces b by the solution of Σ x = b that is zero outside the pivots.
    pub fn solve_in_place(&self, b: &mut [f64]) {
        // A column of L is zero at the earlier pivots, so whole columns can be used both ways.
        for (j, &pivot) in self.pivots().iter().enumerate() {
            let whitened = b[pivot] / self.column(j)[pivot];
            add_scaled(b, -whitened, self.column(j));
            b[pivot] = whitened;
        }
        self.others().iter().for_each(|&other| b[other] = 0.0);
        for (j, &pivot) in self.pivots().iter().enumerate().rev() {
            let whitened = std::mem::take(&mut b[pivot]);
            b[pivot] = (whitened - dot(self.column(j), b)) / self.column(j)[pivot];
        }
    }
}

kernel! {
    /// column −= Σⱼ Lⱼ Lⱼ[pivot], over the `earlier` columns Lⱼ.
    fn remove_explained(_simd, column: &mut [f64], earlier: &[f64], pivot: usize) {
        for source in earlier.chunks_exact(column.len()) {
            let weight = source[pivot];
            for (entry, &value) in column.iter_mut().zip(source) {
                *entry -= weight * value;
            }
        }
    }
}
