//! Discrete rows as lists of the indicators that are on. Densities and counts then cost one
//! vector addition per listed indicator, with the states across the lanes.

use estep_em::parallel;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

use crate::{Data, Merge, Result, Strip};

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
    /// `list` gets a row's index and room for one indicator per column, and returns how many it wrote.
    pub(crate) fn refill(
        &mut self,
        data: Data<'_>,
        list: impl Fn(usize, &mut [u32]) -> Result<usize> + Sync,
    ) -> Result<()> {
        let fill = |index: usize, mut chunk: Chunk| {
            chunk.bounds.clear();
            chunk.bounds.push(0);
            let mut end = 0;
            for row in index * CHUNK_ROWS..data.rows().min((index + 1) * CHUNK_ROWS) {
                chunk.on.resize(chunk.on.len().max(end + data.columns()), 0);
                end += list(row, &mut chunk.on[end..][..data.columns()])?;
                chunk.bounds.push(end);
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

    /// out[k][i] = Σ table[m][k], over the indicators m of row `rows[i]`.
    pub(crate) fn look_up(&self, rows: &[usize], table: &IndicatorCounts, out: &mut [Strip]) {
        for (group, out) in table.groups.iter().zip(out.chunks_mut(GROUP)) {
            match group.len() / table.indicators {
                1 => look_up::<1>(self, rows, group, out),
                _ => look_up::<2>(self, rows, group, out),
            }
        }
    }

    /// counts[m][k] += weights[k][i], for the indicators m of row `rows[i]`.
    pub(crate) fn count(&self, rows: &[usize], weights: &[Strip], counts: &mut IndicatorCounts) {
        for (group, weights) in counts.groups.iter_mut().zip(weights.chunks(GROUP)) {
            match group.len() / counts.indicators {
                1 => count::<1>(self, rows, weights, group),
                _ => count::<2>(self, rows, weights, group),
            }
        }
    }
}

/// The states that one pass over a row's list serves.
const GROUP: usize = 2 * MAX_LANES;
/// The rows that are transposed at once, between a strip per state and lines per row.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(align(64))]
struct Line([f64; MAX_LANES]);

/// A number for each indicator and state: the statistics of the discrete families.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct IndicatorCounts {
    indicators: usize,
    /// For each group of states, one or two lines per indicator.
    groups: Vec<Vec<Line>>,
}

impl IndicatorCounts {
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

impl Merge for IndicatorCounts {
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
    fn look_up<const LINES: usize>(simd, indicators: &Indicators, rows: &[usize], table: &[Line], out: &mut [Strip]) {
        let table = table.as_chunks::<LINES>().0;
        let mut by_row = [[Line::default(); LINES]; BATCH];
        for (batch, rows) in rows.chunks(BATCH).enumerate() {
            for (&row, sums) in rows.iter().zip(&mut by_row) {
                // Two sums, so that an addition need not wait for the one before.
                let (mut even, mut odd) = ([Line::default(); LINES], [Line::default(); LINES]);
                let (pairs, last) = indicators.of(row).as_chunks();
                for &[first, second] in pairs {
                    add(simd, &mut even, &table[first as usize]);
                    add(simd, &mut odd, &table[second as usize]);
                }
                if let [last] = last {
                    add(simd, &mut even, &table[*last as usize]);
                }
                add(simd, &mut even, &odd);
                *sums = even;
            }
            for (state, strip) in (0..LINES * MAX_LANES).zip(out.iter_mut()) {
                let strip = &mut strip.as_chunks_mut::<BATCH>().0[batch];
                for slot in 0..BATCH {
                    strip[slot] = by_row[slot][state / MAX_LANES].0[state % MAX_LANES];
                }
            }
        }
    }
}

kernel! {
    fn count<const LINES: usize>(simd, indicators: &Indicators, rows: &[usize], weights: &[Strip], counts: &mut [Line]) {
        let counts = counts.as_chunks_mut::<LINES>().0;
        let mut by_row = [[Line::default(); LINES]; BATCH];
        for (batch, rows) in rows.chunks(BATCH).enumerate() {
            for (state, strip) in (0..LINES * MAX_LANES).zip(weights) {
                let strip = &strip.as_chunks::<BATCH>().0[batch];
                for slot in 0..BATCH {
                    by_row[slot][state / MAX_LANES].0[state % MAX_LANES] = strip[slot];
                }
            }
            for (&row, &weights) in rows.iter().zip(&by_row) {
                for &indicator in indicators.of(row) {
                    add(simd, &mut counts[indicator as usize], &weights);
                }
            }
        }
    }
}
