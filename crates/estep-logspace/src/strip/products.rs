//! Sums over the rows of a block. The strips' tails must be clear; see [`Strip::clear_tail`].

use super::Strip;
use crate::kernel;
use crate::simd::{Lanes, Simd};

kernel! {
    /// Σₙ a\[n\]
    pub fn sum(simd, a: &Strip, rows: usize) -> f64 {
        // Four sums take turns, so that an addition need not wait for the one before.
        let mut sums = [Lanes::splat(simd, 0.0); 4];
        for v in 0..Strip::vectors::<S>(rows) {
            sums = [sums[1], sums[2], sums[3], sums[0] + a.load(simd, v)];
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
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
        let (a, out, diagonal) = (&a[i..], &mut out[i * b.len()..], lower.then_some(i));
        i += match (a.len(), S::REGISTER_COUNT >= 32) {
            (4.., true) => slab::<S, 4, 4>(simd, a, b, rows, diagonal, out),
            (4.., false) => slab::<S, 4, 2>(simd, a, b, rows, diagonal, out),
            (2.., _) => slab::<S, 2, 4>(simd, a, b, rows, diagonal, out),
            _ => slab::<S, 1, 4>(simd, a, b, rows, diagonal, out),
        };
    }
}

/// I rows of the result, in tiles of I × J. If the first row meets the `diagonal` in some column, the rows
/// end at the diagonal. Returns I.
#[inline(always)]
fn slab<S: Simd, const I: usize, const J: usize>(
    simd: S,
    a: &[Strip],
    b: &[Strip],
    rows: usize,
    diagonal: Option<usize>,
    out: &mut [f64],
) -> usize {
    let (stride, triangle) = (b.len(), diagonal.filter(|&first| I == 4 && first + I <= b.len()));
    let end = triangle.or(diagonal.map(|first| first + I)).unwrap_or(stride).min(stride);
    for first in (0..end).step_by(J) {
        tile::<S, I, J, false>(simd, a, &b[first..end], rows, &mut out[first..], stride);
    }
    if let Some(first) = triangle {
        tile::<S, I, I, true>(simd, a, &b[first..], rows, &mut out[first..], stride);
    }
    I
}

/// I × J sums that are held in registers, or with `LOWER` those with j ≤ i.
#[inline(always)]
fn tile<S: Simd, const I: usize, const J: usize, const LOWER: bool>(
    simd: S,
    a: &[Strip],
    b: &[Strip],
    rows: usize,
    out: &mut [f64],
    stride: usize,
) {
    // A short tile repeats its last strip.
    let (a, right): (_, [&Strip; J]) = (&a[..I], std::array::from_fn(|j| &b[j.min(b.len() - 1)]));
    let mut sums = [[Lanes::splat(simd, 0.0); J]; I];
    for v in 0..Strip::vectors::<S>(rows) {
        for i in 0..I {
            for j in 0..if LOWER { i + 1 } else { J } {
                sums[i][j] = a[i].load(simd, v).mul_add(right[j].load(simd, v), sums[i][j]);
            }
        }
    }
    for i in 0..I {
        let out = &mut out[i * stride..][..J.min(b.len())];
        // Add one number at a time. A vector load of values that were just stored one by one would
        // stall the CPU (store forwarding fails).
        for j in 0..if LOWER { i + 1 } else { J } {
            if j < out.len() {
                out[j] += sums[i][j].sum();
            }
        }
    }
}
