//! Discrete rows as lists of the indicators that are on. Densities and counts then cost one
//! vector addition per listed indicator, with the states across the lanes.

use estep_em::parallel;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd, prefetch};
use estep_logspace::strip::{SLOTS, gather, scatter};

use crate::block::Scratch;
use crate::{Block, Data, Merge, Result, Strip};

const CHUNK_ROWS: usize = 1024;

/// The packed data of the Bernoulli and categorical families.
#[derive(Debug, Default)]
pub struct Indicators {
    chunks: Vec<Chunk>,
}

#[derive(Debug, Default)]
struct Chunk {
    /// Row r lists `on[bounds[r]..bounds[r + 1]]`.
    bounds: Vec<usize>,
    on: Vec<u32>,
}

impl Indicators {
    /// `list` appends the indicators of a row.
    pub(crate) fn refill(
        &mut self,
        data: Data<'_>,
        list: impl Fn(usize, &mut Vec<u32>) -> Result<()> + Sync,
    ) -> Result<()> {
        let fill = |index: usize, mut chunk: Chunk| {
            chunk.on.clear();
            chunk.bounds.clear();
            chunk.bounds.push(0);
            for row in index * CHUNK_ROWS..data.rows().min((index + 1) * CHUNK_ROWS) {
                chunk.on.reserve(data.columns());
                list(row, &mut chunk.on)?;
                chunk.bounds.push(chunk.on.len());
            }
            Ok(chunk)
        };
        if data.rows() <= CHUNK_ROWS {
            // An online filter comes here for every row, and must not allocate.
            let chunk = fill(0, self.chunks.pop().unwrap_or_default())?;
            self.chunks.clear();
            self.chunks.push(chunk);
        } else {
            let chunks = parallel::map(data.rows().div_ceil(CHUNK_ROWS), |index| {
                fill(index, Chunk::default())
            });
            self.chunks = chunks.into_iter().collect::<Result<_>>()?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn of(&self, row: usize) -> &[u32] {
        let (chunk, at) = (&self.chunks[row / CHUNK_ROWS], row % CHUNK_ROWS);
        &chunk.on[chunk.bounds[at]..chunk.bounds[at + 1]]
    }
}

impl Block<'_, Indicators> {
    /// out[k][i] = Σ table[m][k], over the indicators m of row i.
    pub(crate) fn look_up(&mut self, table: &IndicatorTable, out: &mut [Strip]) {
        self.with_scratch(|block, Scratch { numbers: by_row, .. }| {
            for (group, out) in table.groups.iter().zip(out.chunks_mut(GROUP)) {
                let lines = group.len() / table.indicators;
                by_row.resize(block.len() * GROUP, 0.0);
                let kernel = if lines == 1 { look_up::<1> } else { look_up::<2> };
                kernel(block.packed(), block.indices(), group, by_row);
                gather(out, by_row, lines * MAX_LANES, &SLOTS[..block.len()]);
            }
        });
    }

    /// counts[m][k] += weights[k][i], for the indicators m of row i.
    pub(crate) fn count(&mut self, weights: &[Strip], counts: &mut IndicatorTable) {
        self.with_scratch(|block, Scratch { numbers: by_row, .. }| {
            for (group, weights) in counts.groups.iter_mut().zip(weights.chunks(GROUP)) {
                let lines = group.len() / counts.indicators;
                // The lanes that no state has must add nothing.
                by_row.clear();
                by_row.resize(block.len() * lines * MAX_LANES, 0.0);
                scatter(weights, by_row, lines * MAX_LANES, &SLOTS[..block.len()]);
                let kernel = if lines == 1 { count::<1> } else { count::<2> };
                kernel(block.packed(), block.indices(), by_row, group);
            }
        });
    }
}

/// The states that one pass over a row's list serves.
const GROUP: usize = 2 * MAX_LANES;
/// How many indicators ahead the lists are fetched.
const AHEAD: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(align(64))]
struct Line([f64; MAX_LANES]);

/// A number for each indicator and state.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct IndicatorTable {
    indicators: usize,
    /// For each group of states, one or two lines per indicator.
    groups: Vec<Vec<Line>>,
}

impl IndicatorTable {
    pub(crate) fn zeros(indicators: usize, states: usize) -> Self {
        let lines = |first: usize| (states - first).min(GROUP).div_ceil(MAX_LANES);
        let groups = (0..states)
            .step_by(GROUP)
            .map(|first| vec![Line::default(); indicators * lines(first)]);
        Self { indicators, groups: groups.collect() }
    }

    #[inline]
    fn line(&self, indicator: usize, state: usize) -> usize {
        let lines = if self.groups[state / GROUP].len() > self.indicators { 2 } else { 1 };
        indicator * lines + state % GROUP / MAX_LANES
    }

    #[inline]
    pub(crate) fn get(&self, indicator: usize, state: usize) -> f64 {
        self.groups[state / GROUP][self.line(indicator, state)].0[state % MAX_LANES]
    }

    #[inline]
    pub(crate) fn set(&mut self, indicator: usize, state: usize, value: f64) {
        let line = self.line(indicator, state);
        self.groups[state / GROUP][line].0[state % MAX_LANES] = value;
    }
}

impl Merge for Line {
    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, term)| *sum += term);
    }
}

impl Merge for IndicatorTable {
    fn merge(&mut self, other: Self) {
        self.groups.merge(other.groups);
    }
}

#[inline(always)]
fn add<S: Simd, const LINES: usize>(simd: S, sums: &mut [Line; LINES], terms: &[Line; LINES]) {
    for line in 0..LINES {
        for v in 0..MAX_LANES / S::F64_LANES {
            let sum = Lanes::load(simd, &sums[line].0, v) + Lanes::load(simd, &terms[line].0, v);
            sum.store(&mut sums[line].0, v);
        }
    }
}

kernel! {
    fn look_up<const LINES: usize>(simd, indicators: &Indicators, rows: &[usize], table: &[Line], by_row: &mut [f64]) {
        let table = table.as_chunks::<LINES>().0;
        for (&row, sums) in rows.iter().zip(by_row.as_chunks_mut().0.as_chunks_mut::<LINES>().0) {
            // Two sums, so that an addition need not wait for the one before.
            let (mut even, mut odd) = ([Line::default(); LINES], [Line::default(); LINES]);
            let (pairs, last) = indicators.of(row).as_chunks();
            for pair @ &[first, second] in pairs {
                prefetch(pair, AHEAD);
                add(simd, &mut even, &table[first as usize]);
                add(simd, &mut odd, &table[second as usize]);
            }
            if let [last] = last {
                add(simd, &mut even, &table[*last as usize]);
            }
            add(simd, &mut even, &odd);
            *sums = std::array::from_fn(|line| even[line].0);
        }
    }
}

kernel! {
    fn count<const LINES: usize>(simd, indicators: &Indicators, rows: &[usize], by_row: &[f64], counts: &mut [Line]) {
        let counts = counts.as_chunks_mut::<LINES>().0;
        for (&row, weights) in rows.iter().zip(by_row.as_chunks().0.as_chunks::<LINES>().0) {
            let weights = std::array::from_fn(|line| Line(weights[line]));
            for &indicator in indicators.of(row) {
                add(simd, &mut counts[indicator as usize], &weights);
            }
        }
    }
}
