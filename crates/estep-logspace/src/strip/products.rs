//! Sums over the rows of a block. The strips' tails must be clear; see [`Strip::clear_tail`].

use super::Strip;
use crate::kernel;
use crate::simd::{Lanes, Simd};

kernel! {
    /// Σₙ a\[n\]
    pub fn sum(simd, a: &Strip, rows: usize) -> f64 {
        let mut sum = Lanes::splat(simd, 0.0);
        for v in 0..Strip::vectors::<S>(rows) {
            sum += a.load(simd, v);
        }
        sum.sum()
    }
}

kernel! {
    /// out\[i\]\[j\] += Σₙ aᵢ\[n\] bⱼ\[n\], with `out` stored row after row.
    pub fn add_products(simd, a: &[Strip], b: &[Strip], rows: usize, out: &mut [f64]) {
        products(simd, a, b, rows, false, out);
    }
}

kernel! {
    /// [`add_products`] for j ≤ i. Some other entries may change too.
    pub fn add_lower_products(simd, a: &[Strip], b: &[Strip], rows: usize, out: &mut [f64]) {
        products(simd, a, b, rows, true, out);
    }
}

#[inline(always)]
fn products<S: Simd>(simd: S, a: &[Strip], b: &[Strip], rows: usize, lower: bool, out: &mut [f64]) {
    let mut i = 0;
    while i < a.len() {
        let height = if a.len() - i >= 4 { 4 } else { 1 };
        let used = if lower { &b[..b.len().min(i + height)] } else { b };
        let out = &mut out[i * b.len()..];
        match (height, S::REGISTER_COUNT >= 32) {
            (4, true) => slab::<S, 4, 4>(simd, &a[i..], used, rows, out, b.len()),
            (4, false) => slab::<S, 4, 2>(simd, &a[i..], used, rows, out, b.len()),
            _ => slab::<S, 1, 4>(simd, &a[i..], used, rows, out, b.len()),
        }
        i += height;
    }
}

/// I rows of the result, from tiles of I × J sums held in registers.
#[inline(always)]
fn slab<S: Simd, const I: usize, const J: usize>(
    simd: S,
    a: &[Strip],
    b: &[Strip],
    rows: usize,
    out: &mut [f64],
    stride: usize,
) {
    let a = &a[..I];
    for first in (0..b.len()).step_by(J) {
        // A short last tile repeats its last strip.
        let tile: [&Strip; J] = std::array::from_fn(|j| &b[(first + j).min(b.len() - 1)]);
        let mut sums = [[Lanes::splat(simd, 0.0); J]; I];
        for v in 0..Strip::vectors::<S>(rows) {
            for i in 0..I {
                for j in 0..J {
                    sums[i][j] = a[i].load(simd, v).mul_add(tile[j].load(simd, v), sums[i][j]);
                }
            }
        }
        for i in 0..I {
            let out = &mut out[i * stride + first..][..J.min(b.len() - first)];
            // Add one number at a time. A vector load of values that were just stored one by one would
            // stall the CPU (store forwarding fails).
            for j in 0..J {
                if j < out.len() {
                    out[j] += sums[i][j].sum();
                }
            }
        }
    }
}
