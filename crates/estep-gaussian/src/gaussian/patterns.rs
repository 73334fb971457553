//! The partial rows of a block, grouped by which cells they lack.

use std::ops::Range;

use estep_family::{BLOCK, Block};
use estep_logspace::kernel;

/// The bits of a key that hold a slot.
const SLOT: u64 = BLOCK.next_power_of_two() as u64 - 1;

#[derive(Debug, Default)]
pub(super) struct Patterns {
    /// Each pattern's part of `slots` and of `missing`.
    parts: Vec<[Range<usize>; 2]>,
    slots: Vec<usize>,
    missing: Vec<usize>,
    cells: Vec<(usize, usize)>,
    /// A bit for each cell of the block, set if it is missing.
    masks: Vec<u64>,
    /// For each partial row, a hash of its mask in the high bits and its slot in the low bits. Sorting
    /// these puts rows with equal patterns next to each other.
    keys: Vec<u64>,
}

impl Patterns {
    pub(super) fn find(&mut self, block: &Block) {
        let Self { parts, slots, missing, cells, masks, keys } = self;
        let words = block.width().div_ceil(64);
        masks.resize(if block.has_gaps() { block.len() * words } else { masks.len() }, 0);
        keys.clear();
        hash(block, masks, keys);
        keys.sort_unstable();
        slots.clear();
        slots.extend(keys.iter().map(|key| (key & SLOT) as usize));

        parts.clear();
        missing.clear();
        cells.clear();
        let (mask, mut done) = (|slot: usize| &masks[slot * words..][..words], 0);
        for rows in slots.chunk_by(|&a, &b| mask(a).iter().eq(mask(b))) {
            let first = missing.len();
            for (word, mut bits) in mask(rows[0]).iter().copied().enumerate() {
                while bits != 0 {
                    missing.push(64 * word + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
            }
            rows.iter().for_each(|&slot| cells.extend(missing[first..].iter().map(|&j| (slot, j))));
            parts.push([done..done + rows.len(), first..missing.len()]);
            done += rows.len();
        }
    }

    /// The slots of each pattern's rows, and the columns that they lack.
    #[inline]
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (&[usize], &[usize])> {
        let parts = self.parts.iter().cloned();
        parts.map(|[slots, missing]| (&self.slots[slots], &self.missing[missing]))
    }

    /// The slot and column of each missing cell, in the same order.
    #[inline]
    pub(super) fn cells(&self) -> &[(usize, usize)] {
        &self.cells
    }
}

kernel! {
    /// Sets the mask of each partial row, and appends its key.
    fn hash(_simd, block: &Block<'_>, masks: &mut [u64], keys: &mut Vec<u64>) {
        let words = block.width().div_ceil(64);
        for &slot in block.partial() {
            let (row, mut hash) = (block.row(slot), 0);
            for (mask, values) in masks[slot * words..].iter_mut().zip(row.chunks(64)) {
                let mut bits = 0;
                for (bit, x) in values.iter().enumerate() {
                    bits |= u64::from(x.is_nan()) << bit;
                }
                (*mask, hash) = (bits, (hash ^ bits).wrapping_mul(0x9E37_79B9_7F4A_7C15));
            }
            keys.push(hash & !SLOT | slot as u64);
        }
    }
}
