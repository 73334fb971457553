//! Rows of counts without their zeros, for the densities that are linear in the counts.
//!
//! A table here has a number for each column and state. It is stored column after column, with the
//! states side by side, so one nonzero count costs a few vector operations.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use estep_logspace::strip::sum;

use crate::counts::{check_count, log_factorial};
use crate::{Block, Data, Error, Merge, Result, Strip};

/// The nonzero counts of some data, whether those are dense or sparse.
#[derive(Debug, Default)]
pub struct SparseCounts {
    /// The column and the count of each cell that is neither 0 nor missing.
    columns: Vec<u32>,
    counts: Vec<f64>,
    rows: Vec<CountsOfRow>,
}

#[derive(Debug)]
struct CountsOfRow {
    cells: std::ops::Range<usize>,
    total: f64,
    /// The term of the log-density that depends on no parameter.
    log_base: f64,
}

impl SparseCounts {
    /// Checks and lists the counts. The log-density of a row with the total n has the constant term
    /// `log_factor(n)` − Σⱼ ln xⱼ!.
    pub(crate) fn refill(&mut self, data: Data<'_>, log_factor: fn(f64) -> f64) -> Result<()> {
        let Self { columns, counts, rows } = self;
        columns.clear();
        counts.clear();
        rows.clear();
        if data.is_sparse() {
            columns.reserve_exact(data.stored_cells());
            counts.reserve_exact(data.stored_cells());
        }
        for row in 0..data.rows() {
            let first = counts.len();
            match data.sparse_row(row).filter(|(_, values)| !values.contains(&0.0)) {
                Some((stored, values)) => {
                    columns.extend_from_slice(stored);
                    counts.extend_from_slice(values);
                }
                None => data.stored(row).filter(|(_, x)| x.abs() > 0.0).for_each(|(column, x)| {
                    columns.push(column as u32);
                    counts.push(x);
                }),
            }
            let (mut total, mut logs) = (0.0, 0.0);
            for (&column, &x) in columns[first..].iter().zip(&counts[first..]) {
                check_count(x).map_err(|reason| Error::cell(row, column as usize, reason))?;
                (total, logs) = (total + x, logs + log_factorial(x));
            }
            let log_base = log_factor(total) - logs;
            rows.push(CountsOfRow { cells: first..counts.len(), total, log_base });
        }
        Ok(())
    }

    /// The sum of the counts in a row.
    pub(crate) fn total(&self, row: usize) -> f64 {
        self.rows[row].total
    }

    #[inline(always)]
    fn cells(&self, row: &CountsOfRow) -> impl Iterator<Item = (&u32, &f64)> {
        self.columns[row.cells.clone()].iter().zip(&self.counts[row.cells.clone()])
    }
}

/// The room for one column's states. Its padding is kept short, since a table seldom fits in the cache. The
/// widest vectors may then reach into the next column, where they add 0 or read what is not used.
#[inline]
fn stride(states: usize) -> usize {
    states.next_multiple_of(4).max(MAX_LANES)
}

/// A table of zeros, with room for such a vector after its last column.
fn zeros(states: usize, columns: usize) -> Vec<f64> {
    vec![0.0; (columns + 1) * stride(states)]
}

/// The table that has `entry(state, column)`.
pub(crate) fn table(
    states: usize,
    columns: usize,
    entry: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let mut table = zeros(states, columns);
    for (column, entries) in (0..columns).zip(table.chunks_exact_mut(stride(states))) {
        (0..states).for_each(|state| entries[state] = entry(state, column));
    }
    table
}

/// The weighted sums of some counts.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct WeightedCounts {
    /// Σw x, as a table.
    counts: Vec<f64>,
    /// Σw for each state.
    pub(crate) weights: Vec<f64>,
}

impl WeightedCounts {
    pub(crate) fn zeros(states: usize, columns: usize) -> Self {
        Self { counts: zeros(states, columns), weights: vec![0.0; states] }
    }

    /// Σw x in one state and column.
    #[inline]
    pub(crate) fn count(&self, state: usize, column: usize) -> f64 {
        self.counts[column * stride(self.weights.len()) + state]
    }

    /// Σw x over all columns, for each state.
    pub(crate) fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.weights.len()];
        for column in self.counts.chunks_exact(stride(self.weights.len())) {
            totals.iter_mut().zip(column).for_each(|(total, count)| *total += count);
        }
        totals
    }

    #[inline]
    pub(crate) fn count_mut(&mut self, state: usize, column: usize) -> &mut f64 {
        &mut self.counts[column * stride(self.weights.len()) + state]
    }
}

impl Merge for WeightedCounts {
    fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.weights.merge(other.weights);
    }
}

impl Block<'_, SparseCounts> {
    /// Sets `out[k][i]` to the constant term of row i, plus Σⱼ xⱼ `table[j][k]`.
    pub(crate) fn linear_log_densities(&self, table: &[f64], out: &mut [Strip]) {
        log_densities(self.indices(), self.packed, table, out);
    }

    /// Adds the rows to the sums, with the weight `weights[k][i]` for row i in state k.
    pub(crate) fn add_counts(&self, weights: &[Strip], sums: &mut WeightedCounts) {
        add_counts(self.indices(), self.packed, weights, &mut sums.counts);
        for (total, weights) in sums.weights.iter_mut().zip(weights) {
            *total += sum(weights, self.len());
        }
    }
}

/// The most vectors of states that one walk over the cells of a row serves.
const GROUP: usize = 4;

kernel! {
    /// Sets `out[k]` to each row's constant term plus Σⱼ xⱼ tⱼₖ, where t is the `table`, j a column and k a
    /// state. Each SIMD lane holds a state.
    fn log_densities(simd, rows: &[usize], counts: &SparseCounts, table: &[f64], out: &mut [Strip]) {
        let (stride, mut lanes) = (stride(out.len()), [0.0; GROUP * MAX_LANES]);
        for (slot, row) in rows.iter().map(|&row| &counts.rows[row]).enumerate() {
            for (group, states) in out.chunks_mut(GROUP * S::F64_LANES).enumerate() {
                let table = &table[group * GROUP * S::F64_LANES..];
                match states.len().div_ceil(S::F64_LANES) {
                    1 => gather::<S, 1>(simd, counts, row, table, stride, &mut lanes),
                    2 => gather::<S, 2>(simd, counts, row, table, stride, &mut lanes),
                    3 => gather::<S, 3>(simd, counts, row, table, stride, &mut lanes),
                    _ => gather::<S, GROUP>(simd, counts, row, table, stride, &mut lanes),
                }
                states.iter_mut().zip(&lanes).for_each(|(strip, sum)| strip[slot] = *sum);
            }
        }
    }
}

/// The log-densities of one row in the first `N` vectors of states.
#[inline(always)]
fn gather<S: Simd, const N: usize>(
    simd: S,
    counts: &SparseCounts,
    row: &CountsOfRow,
    table: &[f64],
    stride: usize,
    out: &mut [f64],
) {
    let mut sums = [Lanes::splat(simd, row.log_base); N];
    for (&column, &x) in counts.cells(row) {
        let entries = &table[column as usize * stride..][..N * S::F64_LANES];
        for (v, sum) in sums.iter_mut().enumerate() {
            *sum = Lanes::load(simd, entries, v).mul_add(x, *sum);
        }
    }
    for (v, sum) in sums.into_iter().enumerate() {
        sum.store(out, v);
    }
}

kernel! {
    /// Adds Σᵢ wᵢₖ xᵢⱼ over the rows i to the entry of `sums` for column j and state k.
    fn add_counts(simd, rows: &[usize], counts: &SparseCounts, weights: &[Strip], sums: &mut [f64]) {
        let stride = stride(weights.len());
        for (slot, row) in rows.iter().map(|&row| &counts.rows[row]).enumerate() {
            for (group, states) in weights.chunks(GROUP * S::F64_LANES).enumerate() {
                let mut lanes = [0.0; GROUP * MAX_LANES];
                lanes.iter_mut().zip(states).for_each(|(weight, strip)| *weight = strip[slot]);
                let sums = &mut sums[group * GROUP * S::F64_LANES..];
                match states.len().div_ceil(S::F64_LANES) {
                    1 => scatter::<S, 1>(simd, counts, row, &lanes, stride, sums),
                    2 => scatter::<S, 2>(simd, counts, row, &lanes, stride, sums),
                    3 => scatter::<S, 3>(simd, counts, row, &lanes, stride, sums),
                    _ => scatter::<S, GROUP>(simd, counts, row, &lanes, stride, sums),
                }
            }
        }
    }
}

/// Adds one row, which has these `weights`, to the sums of the first `N` vectors of states.
#[inline(always)]
fn scatter<S: Simd, const N: usize>(
    simd: S,
    counts: &SparseCounts,
    row: &CountsOfRow,
    weights: &[f64],
    stride: usize,
    sums: &mut [f64],
) {
    for (&column, &x) in counts.cells(row) {
        let sums = &mut sums[column as usize * stride..][..N * S::F64_LANES];
        for v in 0..N {
            Lanes::load(simd, weights, v).mul_add(x, Lanes::load(simd, sums, v)).store(sums, v);
        }
    }
}
