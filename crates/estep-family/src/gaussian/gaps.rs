//! Rows with some cells missing.
//!
//! With m the missing cells and Λ = Σ⁻¹, they are normal given the rest, with covariance
//! V = (Λₘₘ)⁻¹ and mean μₘ − V Λₘₒ (xₒ − μₒ). Once that mean is written in, the usual kernels
//! apply: the marginal log-density is theirs plus ½ ln det 2πV, and the scatter is theirs plus V.

use std::f64::consts::TAU;
use std::ops::Range;

use super::Gaussian;
use super::factors::Spread;
use crate::faer::Mat;
use crate::{Block, Strip};

/// The partial rows of a block, and room to condition on them.
#[derive(Debug, Default)]
pub(crate) struct GapScratch {
    /// Each row's slot and its part of `missing`, sorted so that equal patterns are neighbours.
    rows: Vec<(usize, Range<usize>)>,
    missing: Vec<usize>,
    /// x − μ for one row, with 0 where it is missing.
    centred: Vec<f64>,
    conditional: Vec<f64>,
    pull: Vec<f64>,
}

/// The distribution of a row's missing cells under one state.
pub(super) struct Gap<'a> {
    pub(super) slot: usize,
    pub(super) missing: &'a [usize],
    /// V, row after row.
    pub(super) covariance: &'a [f64],
    /// ½ ln det 2πV
    pub(super) log_volume: f64,
}

impl GapScratch {
    pub(super) fn find(&mut self, block: &Block) {
        self.rows.clear();
        self.missing.clear();
        for &slot in &block.workspace.partial {
            let (row, start) = (block.data.row(block.indices()[slot]), self.missing.len());
            self.missing.extend((0..row.len()).filter(|&j| row[j].is_nan()));
            self.rows.push((slot, start..self.missing.len()));
        }
        let pattern = |(_, cells): &(usize, Range<usize>)| &self.missing[cells.clone()];
        self.rows.sort_unstable_by(|a, b| pattern(a).cmp(pattern(b)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes the state's conditional means into the block's columns, and tells `visit` about each
    /// gap. Under a diagonal covariance each missing cell is a gap of its own.
    pub(super) fn fill(
        &mut self,
        gaussian: &Gaussian,
        state: usize,
        block: &mut Block,
        mut visit: impl FnMut(Gap<'_>),
    ) {
        let mean = gaussian.mean(state);
        let Spread::Dense(matrices) = &gaussian.spread else {
            return self.fill_independent(gaussian, state, block.columns(), visit);
        };
        let (mut pattern, mut log_volume): (&[usize], _) = (&[], 0.0);
        for (slot, cells) in &self.rows {
            let (missing, precision) = (&self.missing[cells.clone()], matrices[state].precision());
            if missing != pattern {
                pattern = missing;
                log_volume = invert_block(precision, missing, &mut self.conditional);
            }
            let row = block.data.row(block.indices()[*slot]);
            self.centred.clear();
            self.centred.extend(
                row.iter().zip(mean).map(|(x, mean)| if x.is_nan() { 0.0 } else { x - mean }),
            );
            self.pull.clear();
            self.pull
                .extend(missing.iter().map(|&j| dot(precision.col_as_slice(j), &self.centred)));
            let columns = block.columns();
            for (&j, covariances) in
                missing.iter().zip(self.conditional.chunks_exact(missing.len()))
            {
                columns[j][*slot] = mean[j] - dot(covariances, &self.pull);
            }
            visit(Gap { slot: *slot, missing, covariance: &self.conditional, log_volume });
        }
    }

    fn fill_independent(
        &mut self,
        gaussian: &Gaussian,
        state: usize,
        columns: &mut [Strip],
        mut visit: impl FnMut(Gap<'_>),
    ) {
        if self.is_empty() {
            return;
        }
        let log_volumes = &mut self.pull;
        log_volumes.clear();
        log_volumes.extend((0..columns.len()).map(|j| TAU * gaussian.variance(state, j)));
        estep_logspace::ln(log_volumes);
        for (slot, cells) in &self.rows {
            for &j in &self.missing[cells.clone()] {
                columns[j][*slot] = gaussian.mean(state)[j];
                let covariance = &[gaussian.variance(state, j)];
                visit(Gap {
                    slot: *slot,
                    missing: &[j],
                    covariance,
                    log_volume: 0.5 * log_volumes[j],
                });
            }
        }
    }
}

#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums = a
        .iter()
        .zip(b)
        .fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    a_rest
        .iter()
        .zip(b_rest)
        .fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, (a, b)| sum + a * b)
}

/// Sets `inverse` to V = (Λₘₘ)⁻¹ by Gauss-Jordan sweeps, and returns ½ ln det 2πV.
fn invert_block(precision: &Mat<f64>, missing: &[usize], inverse: &mut Vec<f64>) -> f64 {
    let n = missing.len();
    inverse.clear();
    for &i in missing {
        inverse.extend(missing.iter().map(|&j| precision[(j, i)]));
    }
    let mut log_volume = 0.0;
    for k in 0..n {
        // Only rounding could take a pivot of a definite matrix this low.
        let pivot =
            inverse[k * n + k].max(f64::EPSILON * precision[(missing[k], missing[k])]).recip();
        log_volume += 0.5 * (TAU * pivot).ln();
        inverse[k * n + k] = 1.0;
        inverse[k * n..][..n].iter_mut().for_each(|entry| *entry *= pivot);
        for i in (0..n).filter(|&i| i != k) {
            let factor = std::mem::take(&mut inverse[i * n + k]);
            for j in 0..n {
                inverse[i * n + j] -= factor * inverse[k * n + j];
            }
        }
    }
    log_volume
}
