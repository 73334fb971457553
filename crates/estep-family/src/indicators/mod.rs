//! Discrete rows in one-hot coding, each stored as the list of its indicators that equal 1. Log-densities
//! and weighted counts then cost one SIMD addition per listed indicator, with a state in each lane.

pub(crate) mod nibbles;

use estep_logspace::kernel;
use estep_logspace::simd::{MAX_LANES, prefetch};
use estep_logspace::strip::{SLOTS, gather, scatter};
use estep_numeric::parallel;

use crate::{BLOCK, Block, Data, Merge, Result, Strip};

const CHUNK_ROWS: usize = 1024;

/// The packed data of the Bernoulli and categorical families.
#[derive(Debug, Default)]
pub struct Indicators {
    chunks: Vec<Chunk>,
    /// Whether the lists are of [`nibbles`].
    pub(crate) has_nibbles: bool,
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
    fn of(&self, row: usize) -> &[u32] {
        let (chunk, at) = (&self.chunks[row / CHUNK_ROWS], row % CHUNK_ROWS);
        &chunk.on[chunk.bounds[at]..chunk.bounds[at + 1]]
    }
}

impl Block<'_, Indicators> {
    /// Calls `work` with the indicator list of each row, and with an aligned buffer that holds `GROUP`
    /// numbers for each row.
    fn with_lists(&mut self, work: impl FnOnce(&[&[u32]], &mut [f64])) {
        self.with_scratch(|block, numbers: &mut Vec<f64>| {
            let mut lists = [&[][..]; BLOCK];
            lists.iter_mut().zip(block.indices()).for_each(|(on, &row)| *on = block.packed.of(row));
            numbers.resize(block.len() * GROUP + MAX_LANES, 0.0);
            let aligned = numbers.as_ptr().align_offset(64) % MAX_LANES;
            work(&lists[..block.len()], &mut numbers[aligned..]);
        });
    }

    /// out[k][i] = Σ table[m][k], over the indicators m of row i.
    pub(crate) fn look_up(&mut self, table: &IndicatorTable, out: &mut [Strip]) {
        self.with_lists(|lists, by_row| {
            for (group, out) in table.groups.iter().zip(out.chunks_mut(GROUP)) {
                let quads = out.len().div_ceil(QUAD);
                let kernel = [look_up::<1>, look_up::<2>, look_up::<3>, look_up::<4>][quads - 1];
                kernel(lists, group, by_row);
                gather(out, by_row, quads * QUAD, &SLOTS[..lists.len()]);
            }
        });
    }

    /// counts[m][k] += weights[k][i], for the indicators m of row i.
    pub(crate) fn count(&mut self, weights: &[Strip], counts: &mut IndicatorTable) {
        self.with_lists(|lists, by_row| {
            for (group, weights) in counts.groups.iter_mut().zip(weights.chunks(GROUP)) {
                let quads = weights.len().div_ceil(QUAD);
                scatter(weights, by_row, quads * QUAD, &SLOTS[..lists.len()]);
                let kernel = [count::<1>, count::<2>, count::<3>, count::<4>][quads - 1];
                kernel(lists, by_row, group);
            }
        });
    }
}

/// The states that one pass over a row's list serves.
const GROUP: usize = 4 * QUAD;
/// Tables are padded to this many states. Wider vectors would take more of the cache.
const QUAD: usize = 4;
/// The prefetch distance in the lists, in indicators.
const AHEAD: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(align(32))]
struct Quad([f64; QUAD]);

/// A number for each indicator and state.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct IndicatorTable {
    indicators: usize,
    /// For each group of states, up to four quads per indicator.
    groups: Vec<Vec<Quad>>,
}

impl IndicatorTable {
    pub(crate) fn zeros(indicators: usize, states: usize) -> Self {
        let quads = |first: usize| (states - first).min(GROUP).div_ceil(QUAD);
        let groups = (0..states)
            .step_by(GROUP)
            .map(|first| vec![Quad::default(); indicators * quads(first)]);
        Self { indicators, groups: groups.collect() }
    }

    #[inline]
    fn quad(&self, indicator: usize, state: usize) -> usize {
        let quads = self.groups[state / GROUP].len() / self.indicators;
        indicator * quads + state % GROUP / QUAD
    }

    #[inline]
    pub(crate) fn get(&self, indicator: usize, state: usize) -> f64 {
        self.groups[state / GROUP][self.quad(indicator, state)].0[state % QUAD]
    }

    #[inline]
    pub(crate) fn set(&mut self, indicator: usize, state: usize, value: f64) {
        let quad = self.quad(indicator, state);
        self.groups[state / GROUP][quad].0[state % QUAD] = value;
    }

    /// The number of states, padded to whole quads.
    fn states(&self) -> usize {
        self.groups.iter().map(|group| QUAD * group.len() / self.indicators).sum()
    }
}

impl Merge for Quad {
    #[inline(always)]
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
fn add<const QUADS: usize>(sums: &mut [Quad; QUADS], terms: &[Quad; QUADS]) {
    for quad in 0..QUADS {
        sums[quad] = Quad(std::array::from_fn(|lane| sums[quad].0[lane] + terms[quad].0[lane]));
    }
}

kernel! {
    /// Sets each row's entries of `by_row` to the sum of the `table` entries of the row's indicators, for
    /// one group of up to 4 × `QUADS` states.
    fn look_up<const QUADS: usize>(_simd, lists: &[&[u32]], table: &[Quad], by_row: &mut [f64]) {
        let table = table.as_chunks::<QUADS>().0;
        for (list, sums) in lists.iter().zip(by_row.as_chunks_mut().0.as_chunks_mut::<QUADS>().0) {
            // Two sums, so that an addition need not wait for the one before.
            let (mut even, mut odd) = ([Quad::default(); QUADS], [Quad::default(); QUADS]);
            let (pairs, last) = list.as_chunks();
            for pair @ &[first, second] in pairs {
                prefetch(pair, AHEAD);
                add(&mut even, &table[first as usize]);
                add(&mut odd, &table[second as usize]);
            }
            if let [last] = last {
                add(&mut even, &table[*last as usize]);
            }
            add(&mut even, &odd);
            *sums = std::array::from_fn(|quad| even[quad].0);
        }
    }
}

kernel! {
    /// Adds each row's weights in `by_row` to the `counts` of each of the row's indicators, for one group
    /// of up to 4 × `QUADS` states.
    fn count<const QUADS: usize>(_simd, lists: &[&[u32]], by_row: &[f64], counts: &mut [Quad]) {
        let counts = counts.as_chunks_mut::<QUADS>().0;
        for (&list, weights) in lists.iter().zip(by_row.as_chunks().0.as_chunks::<QUADS>().0) {
            let weights = std::array::from_fn(|quad| Quad(weights[quad]));
            for &indicator in list {
                add(&mut counts[indicator as usize], &weights);
            }
        }
    }
}
