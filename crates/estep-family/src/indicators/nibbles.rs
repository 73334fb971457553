//! Binary columns in groups of four, called nibbles. Indicator 16 g + c means that columns 4 g to 4 g + 3
//! hold the bits of the code c, lowest bit first. Where ones lie close together, as in images, this makes a
//! row's list of indicators up to four times shorter.

use estep_logspace::kernel;

use super::{IndicatorTable, Indicators, Quad};
use crate::{BLOCK, Block, Data, Merge, Strip};

const BITS: usize = 4;
const CODES: usize = 1 << BITS;
/// The table for nibbles is larger than that for single columns. Each of its entries costs a block about
/// this many additions.
const COST: usize = 3;

/// Whether the shorter lists of nibbles save more additions than their table costs, to judge by a few
/// rows. Nibbles have no code for a missing cell, so data with one never use them.
pub(crate) fn pay_off(data: Data<'_>) -> bool {
    let rows = (0..data.rows()).step_by(data.rows().div_ceil(16));
    let spared = |cells: &[f64]| cells.iter().filter(|&&x| x == 1.0).count().saturating_sub(1);
    let spared: usize = rows.clone().flat_map(|row| data.row(row).chunks(BITS)).map(spared).sum();
    let table = CODES * data.columns().div_ceil(BITS);
    !data.has_missing() && spared * data.rows().min(BLOCK) > COST * table * rows.len()
}

impl IndicatorTable {
    /// The table for the nibbles of the first `columns` indicators. The entry for a code is the sum of this
    /// table's entries for the columns in which the code has a 1.
    pub(crate) fn of_nibbles(&self, columns: usize) -> Self {
        let mut sums = Self::zeros(CODES * columns.div_ceil(BITS), self.states());
        for (sums, terms) in sums.groups.iter_mut().zip(&self.groups) {
            let quads = terms.len() / self.indicators;
            for (sums, terms) in sums.chunks_mut(CODES * quads).zip(terms.chunks(BITS * quads)) {
                // The codes whose highest bit is this one are the codes before, with one more term.
                for (bit, terms) in terms.chunks(quads).enumerate() {
                    let (without, with) = sums.split_at_mut(quads << bit);
                    for ((sum, less), term) in
                        with.iter_mut().zip(without).zip(terms.iter().cycle())
                    {
                        *sum = *less;
                        sum.merge(*term);
                    }
                }
            }
        }
        sums
    }
}

impl Block<'_, Indicators> {
    /// [`Self::count`] for lists of nibbles, into a table that begins with the single columns.
    pub(crate) fn count_nibbles(&mut self, weights: &[Strip], counts: &mut IndicatorTable) {
        let shape = (CODES * self.data.columns.div_ceil(BITS), counts.states());
        self.with_scratch(|block, nibbles: &mut IndicatorTable| {
            if (nibbles.indicators, nibbles.states()) != shape {
                *nibbles = IndicatorTable::zeros(shape.0, shape.1);
            }
            block.count(weights, nibbles);
            for (nibbles, sums) in nibbles.groups.iter_mut().zip(&mut counts.groups) {
                empty(nibbles, sums.len() / counts.indicators, sums);
            }
        });
    }
}

kernel! {
    /// Adds the count of each code to every column in which the code has a 1, and sets it back to 0.
    fn empty(_simd, nibbles: &mut [Quad], quads: usize, sums: &mut [Quad]) {
        for (counts, sums) in nibbles.chunks_exact_mut(CODES * quads).zip(sums.chunks_exact_mut(BITS * quads)) {
            for quad in 0..quads {
                let mut by_code = [Quad::default(); CODES];
                for code in 1..CODES {
                    by_code[code] = std::mem::take(&mut counts[code * quads + quad]);
                }
                sums[3 * quads + quad].merge(drop_top_bit::<8>(&mut by_code));
                sums[2 * quads + quad].merge(drop_top_bit::<4>(&mut by_code));
                sums[quads + quad].merge(drop_top_bit::<2>(&mut by_code));
                sums[quad].merge(by_code[1]);
            }
        }
    }
}

/// Adds the count of each code whose highest bit is `TOP` to the code without it. Returns their sum.
#[inline(always)]
fn drop_top_bit<const TOP: usize>(counts: &mut [Quad; CODES]) -> Quad {
    let mut sum = counts[TOP];
    for code in 1..TOP {
        let count = counts[TOP + code];
        sum.merge(count);
        counts[code].merge(count);
    }
    sum
}
