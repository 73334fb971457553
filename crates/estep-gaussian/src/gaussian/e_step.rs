//! Densities and statistics of a block: the kernels, with the corrections for missing cells.

use estep_family::parts::NO_WEIGHT;
use estep_family::{Block, Strip};

use super::density::Tile;
use super::factors::{Covariances, Dense, Diagonal, Matrices};
use super::gaps::{Gap, GapScratch, row_start};
use super::statistics::WeightedMoments;
use super::tied::{Discriminants, PooledSums};
use super::{Gaussian, GaussianStatistics, density, scatter};

/// The buffers of the kernels.
#[derive(Default)]
struct Scratch {
    strips: Vec<Strip>,
    numbers: Vec<f64>,
    tiles: Vec<Tile>,
    gaps: GapScratch,
    discriminants: Discriminants,
}

impl Gaussian {
    /// Sets `out` to the log-densities. Each is the sum of −δ/2, with δ the squared Mahalanobis distance of
    /// the cells that are present, and the constant −½ ln det 2πΣ of those cells.
    ///
    /// If `constants` is given, `out` gets only −δ/2, and the constants are written to those strips. If it
    /// is given but empty, the constants are dropped.
    pub(crate) fn densities(
        &self,
        block: &mut Block,
        out: &mut [Strip],
        mut constants: Option<&mut [Strip]>,
    ) {
        let (rows, share) = (block.len(), f64::from(constants.is_none()));
        for (state, strip) in constants.iter_mut().flat_map(|strips| strips.iter_mut().enumerate())
        {
            strip.fill(self.factored.constant(state));
        }
        block.with_scratch(|block, Scratch { strips, numbers, tiles, gaps, discriminants }| {
            gaps.find(block);
            let matrices = match &self.factored {
                Covariances::Dense(matrices) => matrices,
                Covariances::Diagonal(diagonal) => {
                    numbers.clear();
                    numbers.extend(diagonal.constants.iter().map(|constant| share * constant));
                    let kernel = if block.has_gaps() {
                        density::diagonal::<true>
                    } else {
                        density::diagonal::<false>
                    };
                    kernel(rows, block.columns(), &self.means, &diagonal.precisions, numbers, out);
                    let logs = diagonal.logs.chunks(self.columns);
                    for (strip, logs) in constants.unwrap_or(out).iter_mut().zip(logs) {
                        gaps.patterns
                            .cells()
                            .iter()
                            .for_each(|&(slot, j)| strip[slot] += 0.5 * logs[j]);
                    }
                    return;
                }
            };
            let mut about = |mean: &[f64], matrix: &Dense, block: &mut Block, out: &mut Strip| {
                density::dense(
                    rows,
                    block.columns(),
                    mean,
                    &matrix.slabs,
                    share * matrix.constant,
                    tiles,
                    out,
                );
            };
            if let Some(matrix) = matrices.shared().filter(|_| !block.has_gaps())
                && discriminants.prepare(self, matrix)
            {
                let mut common = Strip::default();
                about(&discriminants.centre, matrix, block, &mut common);
                return discriminants.apply(block, &common, strips, out);
            }
            gaps.condition(block, (&self.means, matrices), &mut |_| ());
            for (state, (matrix, strip)) in matrices.iter().zip(&mut *out).enumerate() {
                gaps.fill(state, block);
                about(self.mean(state), matrix, block, strip);
            }
            for (state, strip) in constants.unwrap_or(out).iter_mut().enumerate() {
                gaps.add_log_volumes(state, strip);
            }
        });
    }

    /// Adds the rows to the statistics with their `weights`. If the covariance is tied, it first tries the
    /// faster way of one pooled scatter matrix for all the states.
    pub(super) fn add_rows(
        &self,
        block: &mut Block,
        weights: &[Strip],
        statistics: &mut GaussianStatistics,
    ) {
        if let Covariances::Dense(matrices) = &self.factored
            && self.structure.is_tied()
            && matrices.shared().is_some()
            && !block.has_gaps()
            && let Some(sums) = block.with_scratch(|block, Scratch { strips, .. }| {
                self.pooled_sums(block, weights, strips)
            })
        {
            return PooledSums::add(&mut statistics.pooled, sums);
        }
        self.add(block, weights, weights, statistics);
    }

    /// Adds the rows to each state with their `weights`, and the variance of their missing cells with `gap_weights`.
    pub(crate) fn add(
        &self,
        block: &mut Block,
        weights: &[Strip],
        gap_weights: &[Strip],
        statistics: &mut GaussianStatistics,
    ) {
        let (weights, states) = ([weights, gap_weights], &mut statistics.states);
        block.with_scratch(|block, scratch| match &self.factored {
            Covariances::Diagonal(diagonal) => {
                self.add_diagonal(diagonal, block, scratch, weights, states)
            }
            Covariances::Dense(matrices) => {
                self.add_dense(matrices, block, scratch, weights, states)
            }
        });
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

/// Adds Σw V to each state's imputed scatter, for the rows with one pattern of missing cells. V is the
/// conditional covariance of the missing cells given the observed ones.
fn impute(gap: &Gap, weights: &[Strip], states: &mut [WeightedMoments]) {
    for (lane, state) in gap.states.clone().enumerate() {
        let weight: f64 = gap.slots.iter().map(|&slot| weights[state][slot]).sum();
        states[state].partial += weight;
        let (columns, imputed) = (states[state].shift.len(), states[state].imputed_mut());
        for (a, &i) in gap.missing.iter().enumerate() {
            let row = &mut imputed[i * columns..];
            for (&j, entry) in gap.missing[..=a].iter().zip(&gap.covariance[row_start(a)..]) {
                row[j] += weight * entry.0[lane];
            }
        }
    }
}

/// Adds a block to the `moments` of a state. `sums` holds Σw, Σw d and Σw d dᵀ for d = x − `mean`, the
/// state's current mean. If centring those sums would lose too many digits, `sum_about` recomputes them
/// about the block's own weighted mean. `centre` is scratch space.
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
