//! Sparse rows, for a scalar family whose log-density is linear in the count.
//!
//! With ln p(x) = a + b x − ln x!, a row has the log-density Σⱼ aⱼ + Σⱼ (bⱼ xⱼ − ln xⱼ!). The first
//! sum is the same for all rows, and the second runs over the nonzero counts alone.

use std::borrow::Cow;

use super::contract::Scalar;
use super::independent::Independent;
use crate::sparse_counts::{SparseCounts, WeightedCounts, table};
use crate::{Block, Data, Merge, Strip};

/// The statistics of an [`Independent`] family. Dense rows add to one part, and sparse rows to the other.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CellSums<T> {
    /// The sums of each state and column, row after row.
    pub(super) dense: Option<Vec<T>>,
    pub(super) sparse: Option<WeightedCounts>,
}

impl<T: Merge> Merge for CellSums<T> {
    fn merge(&mut self, other: Self) {
        fn add<M: Merge>(sum: &mut Option<M>, term: Option<M>) {
            match (sum, term) {
                (Some(sum), Some(term)) => sum.merge(term),
                (sum @ None, term) => *sum = term,
                (Some(_), None) => {}
            }
        }
        add(&mut self.dense, other.dense);
        add(&mut self.sparse, other.sparse);
    }
}

impl<S: Scalar> Independent<S> {
    /// Whether these data are sparse, and within the range of the log-linear form.
    pub(super) fn is_linear_in(data: Data<'_>) -> bool {
        let is_within = |limit| (0..data.rows()).all(|row| data.stored(row).all(|x| x.1 <= limit));
        data.is_sparse() && S::LOG_LINEAR.is_some_and(|form| is_within(form.up_to))
    }

    pub(super) fn sparse_log_densities(&self, block: &Block<SparseCounts>, out: &mut [Strip]) {
        let form = S::LOG_LINEAR.expect("only a log-linear family packs sparse rows");
        let (constants, coefficients) = self.linear_terms.get_or_init(|| {
            let of_state = |cells: &[S]| cells.iter().map(|cell| (form.terms)(cell)[0]).sum();
            let coefficient = |k, j| (form.terms)(&self.cells[k * self.columns + j])[1];
            let constants = self.cells.chunks(self.columns).map(of_state).collect();
            (constants, table(out.len(), self.columns, coefficient))
        });
        block.linear_log_densities(coefficients, out);
        for (strip, constant) in out.iter_mut().zip(constants) {
            strip[..block.len()].iter_mut().for_each(|density| *density += constant);
        }
    }

    /// The sums of each state and column, over both dense and sparse rows.
    pub(super) fn totals<'a>(&self, sums: &'a CellSums<S::Sums>) -> Cow<'a, [S::Sums]> {
        let none = || vec![S::Sums::default(); self.cells.len()].into();
        let mut totals = sums.dense.as_deref().map_or_else(none, Cow::from);
        if let Some((counts, form)) = sums.sparse.as_ref().zip(S::LOG_LINEAR) {
            for (state, of_state) in totals.to_mut().chunks_mut(self.columns).enumerate() {
                for (column, total) in of_state.iter_mut().enumerate() {
                    total.merge((form.sums)(counts.weights[state], counts.count(state, column)));
                }
            }
        }
        totals
    }
}
