//! Rows with some cells missing.
//!
//! With m the missing cells and Λ = Σ⁻¹, they are normal given the rest, with covariance
//! V = (Λₘₘ)⁻¹ and mean μₘ − V Λₘₒ (xₒ − μₒ). Once that mean is written in, the usual kernels
//! apply: the marginal log-density is theirs plus ½ ln det 2πV, and the scatter is theirs plus V.
//! For a diagonal Σ that mean is just μₘ, which its kernels put in by themselves.
//!
//! Rows differ in their gaps but states do not, so here the states lie across the lanes.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, Weak};

use estep_family::faer::Mat;
use estep_family::{Block, Strip};
use estep_logspace::kernel;
use estep_logspace::simd::{self, Lanes, MAX_LANES, Simd};

use super::factors::Matrices;
use super::patterns::Patterns;

/// The rows of one pattern that share each load of a parameter.
const TILE: usize = 4;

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
    /// How many are. If it is less than a vector, the other lanes read on and mean nothing.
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
}

/// The partial rows of a block, and their conditional means under the last family that asked.
/// A mixture wants these twice in a row, for the densities and then for the statistics.
#[derive(Debug, Default)]
pub(crate) struct GapScratch {
    pub(super) patterns: Patterns,
    /// The workspace's selection, and the parameters, that all this is about.
    selection: u64,
    precisions: Weak<Precisions>,
    means: Vec<f64>,
    lanes: usize,
    /// One for each vector of states.
    conditionals: Vec<Conditional>,
    /// x − μ and Λₘₒ (xₒ − μₒ) for a tile of rows, with room for D each.
    tiles: Vec<[PerState; TILE]>,
    covariance: Vec<PerState>,
}

#[derive(Debug, Default)]
struct Conditional {
    /// μ
    means: Vec<PerState>,
    /// The conditional mean of each missing cell, and ½ ln det 2πV for each pattern.
    fills: Vec<PerState>,
    log_volumes: Vec<PerState>,
}

/// The rows that lack the same cells.
pub(super) struct Gap<'a> {
    pub(super) slots: &'a [usize],
    pub(super) missing: &'a [usize],
    /// V, row after row, for each of the `states`.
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

    /// Conditions every state on the partial rows, and shows `visit` each pattern's V.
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
        self.tiles.resize(2 * columns, [PerState::default(); TILE]);
        for (v, means) in means.chunks(lanes * columns).enumerate() {
            let (own, first) = (&mut self.conditionals[v], v * lanes);
            own.means.resize(columns, PerState::default());
            for (lane, mean) in means.chunks(columns).enumerate() {
                own.means.iter_mut().zip(mean).for_each(|(means, &mean)| means.0[lane] = mean);
            }
            own.fills.resize(self.patterns.cells().len(), PerState::default());
            own.log_volumes.resize(self.patterns.iter().len(), PerState::default());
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
            let (own, lane) = (&self.conditionals[state / self.lanes], state % self.lanes);
            let columns = block.columns();
            for (&(slot, column), fills) in self.patterns.cells().iter().zip(&own.fills) {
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

kernel! {
    /// One vector of states. V is not kept, as all patterns together could take much memory.
    fn condition(simd, scratch: &mut GapScratch, block: &Block<'_>, precisions: &Precisions, states: Range<usize>, is_known: bool, visit: &mut (dyn FnMut(Gap<'_>) + '_)) {
        let GapScratch { patterns, conditionals, tiles, covariance, .. } = scratch;
        let Conditional { means, fills, log_volumes } = &mut conditionals[states.start / S::F64_LANES];
        let (columns, width, mut done) = (block.width(), precisions.width, 0);
        let precisions = &precisions.groups[states.start / width][states.start % width..];
        let (centred, pulls) = tiles.split_at_mut(columns);
        for ((slots, missing), log_volume) in patterns.iter().zip(log_volumes) {
            covariance.resize(missing.len() * missing.len(), PerState::default());
            invert(
                simd,
                #[inline(always)]
                |a, b| Lanes::load(simd, &precisions[(missing[a] * columns + missing[b]) * width..], 0),
                missing.len(),
                covariance,
                (!is_known).then_some(log_volume),
            );
            visit(Gap { slots, missing, covariance, states: states.clone() });
            if is_known {
                continue;
            }
            for slots in slots.chunks(TILE) {
                // In a short tile the other rows are stale, and their results are dropped.
                for (r, &slot) in slots.iter().enumerate() {
                    for ((centred, mean), &x) in centred.iter_mut().zip(&*means).zip(block.row(slot)) {
                        centred[r].store(Lanes::splat(simd, x) - mean.load(simd));
                    }
                }
                for &j in missing {
                    centred[j] = [PerState::default(); TILE];
                }
                for (pulls, &i) in pulls.iter_mut().zip(missing) {
                    let row = &precisions[i * columns * width..];
                    let sums = dots(simd, centred, #[inline(always)] |j| Lanes::load(simd, &row[j * width..], 0));
                    for r in 0..TILE {
                        pulls[r].store(sums[r]);
                    }
                }
                for (a, &i) in missing.iter().enumerate() {
                    let row = &covariance[a * missing.len()..];
                    let shifts = dots(simd, &pulls[..missing.len()], #[inline(always)] |b| row[b].load(simd));
                    for r in 0..TILE {
                        if r < slots.len() {
                            fills[done + r * missing.len() + a].store(means[i].load(simd) - shifts[r]);
                        }
                    }
                }
                done += slots.len() * missing.len();
            }
        }
    }
}

/// Σⱼ factor(j) · tile\[j\], for each row of the tile.
#[inline(always)]
fn dots<S: Simd>(
    simd: S,
    tile: &[[PerState; TILE]],
    factor: impl Fn(usize) -> Lanes<S>,
) -> [Lanes<S>; TILE] {
    let mut sums = [Lanes::splat(simd, 0.0); TILE];
    for (j, values) in tile.iter().enumerate() {
        let factor = factor(j);
        for r in 0..TILE {
            sums[r] = values[r].load(simd).mul_add(factor, sums[r]);
        }
    }
    sums
}

/// Sets `inverse` to V = (Λₘₘ)⁻¹ by Gauss-Jordan sweeps, and any `log_volume` to ½ ln det 2πV.
#[inline(always)]
fn invert<S: Simd>(
    simd: S,
    precision: impl Fn(usize, usize) -> Lanes<S>,
    n: usize,
    inverse: &mut [PerState],
    mut log_volume: Option<&mut PerState>,
) {
    let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    for i in 0..n {
        for j in 0..n {
            inverse[i * n + j].store(precision(i, j));
        }
    }
    let mut sum = zero;
    for k in 0..n {
        // Only rounding could take a pivot of a definite matrix this low.
        let pivot = one / inverse[k * n + k].load(simd).max(precision(k, k) * f64::EPSILON);
        if let Some(log_volume) = &mut log_volume {
            sum += (pivot * TAU).ln();
            log_volume.store(sum * 0.5);
        }
        inverse[k * n + k].store(one);
        for entry in &mut inverse[k * n..][..n] {
            entry.store(entry.load(simd) * pivot);
        }
        for i in (0..n).filter(|&i| i != k) {
            let factor = zero - inverse[i * n + k].load(simd);
            inverse[i * n + k].store(zero);
            for j in 0..n {
                let entry =
                    inverse[k * n + j].load(simd).mul_add(factor, inverse[i * n + j].load(simd));
                inverse[i * n + j].store(entry);
            }
        }
    }
}
