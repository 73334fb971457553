//! Column-wise storage for a block of a few hundred rows. A strip holds one variable for every row of the
//! block, so that each SIMD vector covers several rows.

mod products;
mod softmax;
#[cfg(target_arch = "x86_64")]
mod tiles;
mod transpose;

use std::ops::{Deref, DerefMut};

pub use products::{add_lower_products, add_products, sum};
pub use softmax::Softmax;
pub use transpose::{gather, scatter};

use crate::simd::{Lanes, MAX_LANES, Simd};

/// The most rows in a block. It is a multiple of the number of rows that any kernel takes per iteration,
/// and it is not a power of two, so that strips do not compete for the same cache sets.
pub const BLOCK: usize = 288;

/// The indices 0, 1, .., `BLOCK` − 1: the `rows` argument of `gather` and `scatter` for consecutive rows.
pub const SLOTS: [usize; BLOCK] = {
    let (mut slots, mut slot) = ([0; BLOCK], 0);
    while slot < BLOCK {
        (slots[slot], slot) = (slot, slot + 1);
    }
    slots
};

/// One number for each row of a block.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Strip([f64; BLOCK]);

/// Access by SIMD vector, for use in kernels.
impl Strip {
    /// Vector number `index`.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, index: usize) -> Lanes<S> {
        Lanes::load(simd, &self.0, index)
    }

    /// Overwrites vector number `index`.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, index: usize, lanes: Lanes<S>) {
        lanes.store(&mut self.0, index);
    }

    /// The number of vectors that cover `rows` rows.
    #[inline(always)]
    pub fn vectors<S: Simd>(rows: usize) -> usize {
        rows.min(BLOCK).div_ceil(S::F64_LANES)
    }

    /// Zeroes the tail: the entries from index `rows` to the end of that SIMD vector. Sums over whole
    /// vectors are then sums over the first `rows` entries.
    #[inline]
    pub fn clear_tail(&mut self, rows: usize) {
        if !rows.is_multiple_of(MAX_LANES) {
            self.0[rows..rows.next_multiple_of(MAX_LANES)].fill(0.0);
        }
    }

    /// The first `count` strips of a buffer, which grows if it must.
    pub fn reuse(buffer: &mut Vec<Self>, count: usize) -> &mut [Self] {
        if buffer.len() < count {
            buffer.resize(count, Self::default());
        }
        &mut buffer[..count]
    }
}

impl Default for Strip {
    fn default() -> Self {
        Self([0.0; BLOCK])
    }
}

impl Deref for Strip {
    type Target = [f64; BLOCK];
    #[inline(always)]
    fn deref(&self) -> &[f64; BLOCK] {
        &self.0
    }
}

impl DerefMut for Strip {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; BLOCK] {
        &mut self.0
    }
}
