//! Densities and statistics of a block: the kernels, with the corrections for missing cells.

use estep_family::parts::NO_WEIGHT;
use estep_family::{Block, Strip};

use super::density::Tile;
use super::factors::{Covariances, Diagonal, Matrices};
use super::gaps::{Gap, GapScratch};
use super::statistics::WeightedMoments;
use super::{Gaussian, GaussianStatistics, density, scatter};

/// The buffers of the kernels.
#[derive(Default)]
pub(super) struct Scratch {
    strips: Vec<Strip>,
    numbers: Vec<f64>,
    tiles: Vec<Tile>,
    gaps: GapScratch,
}

impl Gaussian {
    /// Each log-density in two parts: −δ/2, with δ the squared Mahalanobis distance of the cells that
    /// are present, and −½ ln det 2πΣ of those cells. With no `constants`, only the first.
    pub(crate) fn exponents(&self, block: &mut Block, out: &mut [Strip], constants: &mut [Strip]) {
        block.with_scratch(|block, Scratch { tiles, numbers: zeros, gaps, .. }| {
            gaps.find(block);
            match &self.sigmas {
                Covariances::Diagonal(diagonal) => {
                    zeros.clear();
                    zeros.resize(out.len(), 0.0);
                    let (rows, precisions) = (block.len(), &diagonal.precisions);
                    let columns = block.columns();
                    density::diagonal::<true>(rows, columns, &self.means, precisions, zeros, out);
                    for (state, strip) in constants.iter_mut().enumerate() {
                        strip.fill(diagonal.constants[state]);
                        let logs = &diagonal.logs[state * self.columns..];
                        let cells = gaps.patterns.cells().iter();
                        cells.for_each(|&(slot, column)| strip[slot] += 0.5 * logs[column]);
                    }
                }
                Covariances::Dense(matrices) => {
                    gaps.condition(block, (&self.means, matrices), &mut |_| ());
                    for (state, (matrix, out)) in matrices.iter().zip(out).enumerate() {
                        gaps.fill(state, block);
                        if let Some(strip) = constants.get_mut(state) {
                            strip.fill(matrix.constant);
                            gaps.add_log_volumes(state, strip);
                        }
                        let (rows, mean, slabs) = (block.len(), self.mean(state), &matrix.slabs);
                        density::dense(rows, block.columns(), mean, slabs, 0.0, tiles, out);
                    }
                }
            }
        });
    }

    /// Adds the rows with their `weights`, and the variance of their missing cells with `gap_weights`.
    pub(crate) fn add(
        &self,
        block: &mut Block,
        weights: &[Strip],
        gap_weights: &[Strip],
        statistics: &mut GaussianStatistics,
    ) {
        let (weights, states) = ([weights, gap_weights], &mut statistics.states);
        block.with_scratch(|block, scratch| match &self.sigmas {
            Covariances::Diagonal(diagonal) => {
                self.add_diagonal(diagonal, block, scratch, weights, states)
            }
            Covariances::Dense(matrices) => {
                self.add_dense(matrices, block, scratch, weights, states)
            }
        });
    }

    pub(super) fn diagonal_densities(
        &self,
        diagonal: &Diagonal,
        block: &mut Block,
        scratch: &mut Scratch,
        out: &mut [Strip],
    ) {
        let kernel =
            if block.has_gaps() { density::diagonal::<true> } else { density::diagonal::<false> };
        kernel(
            block.len(),
            block.columns(),
            &self.means,
            &diagonal.precisions,
            &diagonal.constants,
            out,
        );
        scratch.gaps.find(block);
        for &(slot, column) in scratch.gaps.patterns.cells() {
            for (state, strip) in out.iter_mut().enumerate() {
                strip[slot] += 0.5 * diagonal.logs[state * self.columns + column];
            }
        }
    }

    pub(super) fn dense_densities(
        &self,
        matrices: &Matrices,
        block: &mut Block,
        scratch: &mut Scratch,
        out: &mut [Strip],
    ) {
        let Scratch { tiles, gaps, .. } = scratch;
        gaps.condition(block, (&self.means, matrices), &mut |_| ());
        for (state, (matrix, strip)) in matrices.iter().zip(out).enumerate() {
            gaps.fill(state, block);
            density::dense(
                block.len(),
                block.columns(),
                self.mean(state),
                &matrix.slabs,
                matrix.constant,
                tiles,
                strip,
            );
            gaps.add_log_volumes(state, strip);
        }
    }

    fn add_diagonal(
        &self,
        diagonal: &Diagonal,
        block: &mut Block,
        scratch: &mut Scratch,
        [weights, gap_weights]: [&[Strip]; 2],
        states: &mut [WeightedMoments],
    ) {
        scratch.gaps.find(block);
        for &(slot, column) in scratch.gaps.patterns.cells() {
            for (state, (moments, weights)) in states.iter_mut().zip(gap_weights).enumerate() {
                moments.imputed_mut()[column] +=
                    weights[slot] * diagonal.variances[state * self.columns + column];
            }
        }
        let kernel =
            if block.has_gaps() { scatter::diagonal::<true> } else { scatter::diagonal::<false> };
        let size = 1 + 2 * self.columns;
        scratch.numbers.resize(self.columns + states.len() * size, 0.0);
        let (centre, sums) = scratch.numbers.split_at_mut(self.columns);
        kernel(block.len(), block.columns(), [&self.means; 2], weights, sums);
        for (state, (moments, sums)) in
            states.iter_mut().zip(sums.chunks_exact_mut(size)).enumerate()
        {
            absorb(moments, self.mean(state), sums, centre, |centre, sums| {
                kernel(
                    block.len(),
                    block.columns(),
                    [centre, self.mean(state)],
                    &weights[state..=state],
                    sums,
                );
            });
        }
    }

    fn add_dense(
        &self,
        matrices: &Matrices,
        block: &mut Block,
        scratch: &mut Scratch,
        [weights, gap_weights]: [&[Strip]; 2],
        states: &mut [WeightedMoments],
    ) {
        let (Scratch { strips, numbers, gaps, .. }, columns) = (scratch, self.columns);
        gaps.condition(block, (&self.means, matrices), &mut |gap| {
            impute(&gap, gap_weights, states)
        });
        numbers.resize(1 + 2 * columns + columns * columns, 0.0);
        let (centre, sums) = numbers.split_at_mut(columns);
        for (state, (moments, weights)) in states.iter_mut().zip(weights).enumerate() {
            gaps.fill(state, block);
            let mut sum_about = |centre: &[f64], sums: &mut [f64]| {
                scatter::dense(block.len(), block.columns(), centre, weights, strips, sums)
            };
            sum_about(self.mean(state), sums);
            absorb(moments, self.mean(state), sums, centre, sum_about);
        }
    }
}

/// Adds Σw V for the rows of one pattern.
fn impute(gap: &Gap, weights: &[Strip], states: &mut [WeightedMoments]) {
    for (lane, state) in gap.states.clone().enumerate() {
        let weight: f64 = gap.slots.iter().map(|&slot| weights[state][slot]).sum();
        states[state].partial += weight;
        let (columns, imputed) = (states[state].shift.len(), states[state].imputed_mut());
        for (a, &i) in gap.missing.iter().enumerate() {
            for (&j, entry) in
                gap.missing[..=a].iter().zip(&gap.covariance[a * gap.missing.len()..])
            {
                imputed[i * columns + j] += weight * entry.0[lane];
            }
        }
    }
}

/// Adds a block to the moments of a state, given the block's sums about the state's current mean.
fn absorb(
    moments: &mut WeightedMoments,
    mean: &[f64],
    sums: &mut [f64],
    centre: &mut [f64],
    mut sum_about: impl FnMut(&[f64], &mut [f64]),
) {
    let (weight, columns) = (sums[0], mean.len());
    if weight <= NO_WEIGHT {
        return;
    }
    centre.fill(0.0);
    if moments.would_cancel(weight, &sums[1..][..columns], &sums[1 + columns..]) {
        (0..columns).for_each(|j| centre[j] = mean[j] + sums[1 + j] / weight);
        sum_about(centre, sums);
        (0..columns).for_each(|j| centre[j] -= mean[j]);
    }
    let (offset, second) = sums[1..].split_at_mut(columns);
    let inverse = weight.recip();
    offset.iter_mut().for_each(|first| *first *= inverse);
    moments.add(weight, offset, centre, second);
}
