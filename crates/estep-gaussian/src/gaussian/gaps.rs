//! Rows with some cells missing.
//!
//! Let m index the missing cells of a row and o the observed ones, and let Λ = Σ⁻¹. Given xₒ, the missing
//! cells are normal with covariance V = (Λₘₘ)⁻¹ and mean μₘ − V Λₘₒ (xₒ − μₒ). Once that conditional mean
//! is filled in, the kernels for complete rows apply. The marginal log-density of xₒ is that of the filled
//! row plus ½ ln det 2πV, and the expected scatter is that of the filled row plus V. For a diagonal Σ the
//! conditional mean is just μₘ, which the diagonal kernels substitute themselves.
//!
//! Every state does the same arithmetic on a row, but rows lack different cells. So here each lane of a
//! vector holds a state, where other kernels have a row.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, Weak};

use estep_family::faer::Mat;
use estep_family::{Block, Strip};
use estep_logspace::kernel;
use estep_logspace::simd::{self, Lanes, MAX_LANES, Simd};

use super::factors::Matrices;
use super::patterns::Patterns;

/// The most entries of V, of 64 bytes each, that are kept for the patterns of a block.
const MOST_KEPT: usize = 1 << 17;

/// A number for each of a few states.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct PerState(pub(super) [f64; MAX_LANES]);

impl PerState {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes::load(simd, &self.0, 0)
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, lanes: Lanes<S>) {
        lanes.store(&mut self.0, 0);
    }
}

/// Λ for all states. The same entry of up to [`MAX_LANES`] states is side by side.
#[derive(Debug)]
pub(super) struct Precisions {
    /// The number of states side by side. If it is less than a vector, the other lanes load the entries that
    /// follow, and their results are ignored.
    width: usize,
    groups: Vec<Vec<f64>>,
}

impl Precisions {
    pub(super) fn new(states: usize, columns: usize, of: impl Fn(usize) -> Mat<f64>) -> Self {
        let width = states.min(MAX_LANES);
        let group = |first: usize| {
            let mut entries = vec![1.0; columns * columns * width + MAX_LANES];
            for state in first..states.min(first + width) {
                let precision = of(state);
                let values = (0..columns).flat_map(|j| precision.col_as_slice(j));
                let places = entries[state - first..].iter_mut().step_by(width);
                places.zip(values).for_each(|(entry, value)| *entry = *value);
            }
            entries
        };
        Self { width, groups: (0..states).step_by(width).map(group).collect() }
    }

    /// Row i of one state's Λ, which has this many `columns`. It comes with the distance between its entries.
    #[inline]
    pub(super) fn row(&self, state: usize, i: usize, columns: usize) -> (&[f64], usize) {
        let first = i * columns * self.width + state % self.width;
        (&self.groups[state / self.width][first..], self.width)
    }
}

/// The rows of a block that have missing cells, and the conditional means of those cells, cached for the
/// latest parameters. A mixture needs them twice in succession: for the densities and then for the
/// statistics.
#[derive(Debug, Default)]
pub(crate) struct GapScratch {
    pub(super) patterns: Patterns,
    /// The selection of rows and the parameters for which these were computed.
    selection: u64,
    precisions: Weak<Precisions>,
    means: Vec<f64>,
    lanes: usize,
    /// One for each vector of states.
    conditionals: Vec<Conditional>,
    /// Room for three vectors of D numbers.
    room: Vec<PerState>,
}

/// The conditional distributions of a block's missing cells, for the states in one SIMD vector.
#[derive(Debug, Default)]
struct Conditional {
    /// μ
    means: Vec<PerState>,
    /// The conditional mean of each missing cell, and ½ ln det 2πV for each pattern.
    fills: Vec<PerState>,
    log_volumes: Vec<PerState>,
    /// The lower triangle of V for each pattern in turn, or only for the latest if they are too large to keep.
    covariances: Vec<PerState>,
}

/// The rows that lack the same cells.
pub(super) struct Gap<'a> {
    pub(super) slots: &'a [usize],
    pub(super) missing: &'a [usize],
    /// The lower triangle of V, row after row, for each of the `states`.
    pub(super) covariance: &'a [PerState],
    pub(super) states: Range<usize>,
}

impl GapScratch {
    pub(super) fn find(&mut self, block: &Block) {
        if self.selection != block.selection() {
            self.patterns.find(block);
            (self.selection, self.precisions) = (block.selection(), Weak::new());
        }
    }

    /// Computes in every state the conditional mean and covariance V of each row's missing cells, given its
    /// observed cells. Calls `visit` with V for each pattern of missing cells.
    pub(super) fn condition(
        &mut self,
        block: &Block,
        (means, matrices): (&[f64], &Matrices),
        visit: &mut dyn FnMut(Gap<'_>),
    ) {
        self.find(block);
        if !block.has_gaps() {
            return;
        }
        let (columns, precisions, lanes) = (block.width(), matrices.precisions(), simd::lanes());
        let is_known = self.precisions.as_ptr() == Arc::as_ptr(precisions)
            && (self.means.as_slice(), self.lanes) == (means, lanes);
        (self.precisions, self.lanes) = (Arc::downgrade(precisions), lanes);
        means.clone_into(&mut self.means);
        self.conditionals.resize_with(matrices.len().div_ceil(lanes), Conditional::default);
        self.room.resize(3 * columns, PerState::default());
        for (v, means) in means.chunks(lanes * columns).enumerate() {
            let (conditional, first) = (&mut self.conditionals[v], v * lanes);
            conditional.means.resize(columns, PerState::default());
            for (lane, mean) in means.chunks(columns).enumerate() {
                conditional
                    .means
                    .iter_mut()
                    .zip(mean)
                    .for_each(|(means, &mean)| means.0[lane] = mean);
            }
            conditional.fills.resize(self.patterns.cells().len(), PerState::default());
            conditional.log_volumes.resize(self.patterns.iter().len(), PerState::default());
            condition(
                self,
                block,
                precisions,
                first..first + means.len() / columns,
                is_known,
                visit,
            );
        }
    }

    /// Writes one state's conditional means into the block's columns.
    pub(super) fn fill(&self, state: usize, block: &mut Block) {
        if block.has_gaps() {
            let (conditional, lane) = (&self.conditionals[state / self.lanes], state % self.lanes);
            let columns = block.columns();
            for (&(slot, column), fills) in self.patterns.cells().iter().zip(&conditional.fills) {
                columns[column][slot] = fills.0[lane];
            }
        }
    }

    /// Adds one state's ½ ln det 2πV to each partial row.
    pub(super) fn add_log_volumes(&self, state: usize, out: &mut Strip) {
        for (pattern, (slots, _)) in self.patterns.iter().enumerate() {
            let volume =
                self.conditionals[state / self.lanes].log_volumes[pattern].0[state % self.lanes];
            slots.iter().for_each(|&slot| out[slot] += volume);
        }
    }
}

/// Where row i of a lower triangle begins.
#[inline(always)]
pub(super) fn row_start(i: usize) -> usize {
    i * (i + 1) / 2
}

kernel! {
    /// Computes V, ½ ln det 2πV and the conditional means, for the `states` in one SIMD vector. `is_known`
    /// says that the last call had the same rows and parameters, in which case its results are reused.
    fn condition(simd, scratch: &mut GapScratch, block: &Block<'_>, precisions: &Precisions, states: Range<usize>, is_known: bool, visit: &mut (dyn FnMut(Gap<'_>) + '_)) {
        let GapScratch { patterns, conditionals, room, .. } = scratch;
        let entries: usize = patterns.iter().map(|(_, missing)| row_start(missing.len())).sum();
        let (keeps_all, mut first) = (entries * conditionals.len() <= MOST_KEPT, 0);
        let Conditional { means, fills, log_volumes, covariances } = &mut conditionals[states.start / S::F64_LANES];
        let (columns, width, mut fills) = (block.width(), precisions.width, fills.iter_mut());
        let precisions = &precisions.groups[states.start / width][states.start % width..];
        let (centred, room) = room.split_at_mut(columns);
        for ((slots, missing), log_volume) in patterns.iter().zip(log_volumes) {
            let (products, shifts) = room[..2 * missing.len()].split_at_mut(missing.len());
            let end = first + row_start(missing.len());
            covariances.resize(end.max(covariances.len()), PerState::default());
            let covariance = &mut covariances[first..end];
            first = if keeps_all { end } else { 0 };
            if !(is_known && keeps_all) {
                invert(
                    simd,
                    #[inline(always)]
                    |a, b| Lanes::load(simd, &precisions[(missing[a] * columns + missing[b]) * width..], 0),
                    covariance,
                    products,
                    (!is_known).then_some(log_volume),
                );
            }
            visit(Gap { slots, missing, covariance, states: states.clone() });
            for &slot in if is_known { &[] } else { slots } {
                for ((centred, mean), &x) in centred.iter_mut().zip(&*means).zip(block.row(slot)) {
                    centred.store(Lanes::splat(simd, x) - mean.load(simd));
                }
                missing.iter().for_each(|&j| centred[j] = PerState::default());
                // Λₘₒ (xₒ − μₒ), and then V times that.
                for (product, &i) in products.iter_mut().zip(missing) {
                    product.store(dot(simd, &precisions[i * columns * width..], width, centred));
                }
                multiply(simd, covariance, products, shifts);
                for ((&i, shift), fill) in missing.iter().zip(&*shifts).zip(&mut fills) {
                    fill.store(means[i].load(simd) - shift.load(simd));
                }
            }
        }
    }
}

/// Σⱼ aⱼ bⱼ, where the vectors aⱼ begin `stride` numbers apart.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], stride: usize, b: &[PerState]) -> Lanes<S> {
    // Four sums, so that an addition need not wait for the one before.
    let (mut sums, (fours, rest)) = ([Lanes::splat(simd, 0.0); 4], b.as_chunks::<4>());
    for (index, four) in fours.iter().enumerate() {
        let a = &a[4 * index * stride..];
        for j in 0..4 {
            sums[j] = Lanes::load(simd, &a[j * stride..], 0).mul_add(four[j].load(simd), sums[j]);
        }
    }
    for (j, b) in (4 * fours.len()..).zip(rest) {
        sums[0] = Lanes::load(simd, &a[j * stride..], 0).mul_add(b.load(simd), sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// out = V x, for the symmetric V with this lower `triangle`.
#[inline(always)]
fn multiply<S: Simd>(simd: S, triangle: &[PerState], x: &[PerState], out: &mut [PerState]) {
    for i in 0..x.len() {
        let (row, factor) = (&triangle[row_start(i)..][..=i], x[i].load(simd));
        let mut sum = row[i].load(simd) * factor;
        for ((entry, x), out) in row.iter().zip(x).zip(&mut out[..i]) {
            sum = entry.load(simd).mul_add(x.load(simd), sum);
            out.store(entry.load(simd).mul_add(factor, out.load(simd)));
        }
        out[i].store(sum);
    }
}

/// Sets `triangle` to the lower triangle of V = (Λₘₘ)⁻¹, and any `log_volume` to ½ ln det 2πV. `column` is
/// room for one column of V.
///
/// The symmetric sweep operator, applied to each pivot of a matrix A in turn, gives −A⁻¹. Here A = −Λₘₘ.
#[inline(always)]
fn invert<S: Simd>(
    simd: S,
    precision: impl Fn(usize, usize) -> Lanes<S>,
    triangle: &mut [PerState],
    column: &mut [PerState],
    mut log_volume: Option<&mut PerState>,
) {
    let (n, zero, one) = (column.len(), Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    for i in 0..n {
        for (j, entry) in triangle[row_start(i)..][..=i].iter_mut().enumerate() {
            entry.store(zero - precision(i, j));
        }
    }
    let mut sum = zero;
    for k in 0..n {
        let place = |i: usize| row_start(i.max(k)) + i.min(k);
        for (i, entry) in column.iter_mut().enumerate() {
            entry.store(triangle[place(i)].load(simd));
        }
        // Only rounding could take a pivot of a definite matrix this low.
        let inverse = one / (zero - column[k].load(simd)).max(precision(k, k) * f64::EPSILON);
        if let Some(log_volume) = &mut log_volume {
            sum += (inverse * TAU).ln();
            log_volume.store(sum * 0.5);
        }
        let mut rows = &mut *triangle;
        for i in 0..n {
            let (row, factor);
            ((row, rows), factor) = (rows.split_at_mut(i + 1), column[i].load(simd) * inverse);
            for (entry, other) in row.iter_mut().zip(&*column) {
                entry.store(other.load(simd).mul_add(factor, entry.load(simd)));
            }
        }
        for (i, entry) in column.iter().enumerate() {
            triangle[place(i)].store(zero - entry.load(simd) * inverse);
        }
        triangle[place(k)].store(inverse);
    }
}
