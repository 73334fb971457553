//! The softmax across the strips, for each row of a block.

use super::Strip;
use crate::elementary::{exp_above, ln_normal};
use crate::kernel;
use crate::simd::Lanes;

/// The vectors of rows that are worked on together, so that the CPU need not wait for any one result.
const TILE: usize = 4;

/// The terms exp((ℓₖ + offsetₖ − top) / T) of each row, where ℓₖ is its value in strip k and top is its
/// largest ℓₖ + offsetₖ. A row whose values are all −∞ has terms of 0.
#[derive(Clone, Copy, Debug)]
pub struct Softmax<'a> {
    /// One for each strip, or none if all are 0.
    pub offsets: &'a [f64],
    /// T, which is positive.
    pub temperature: f64,
    /// A term whose logarithm is below this becomes 0. It is at least −708.
    pub cutoff: f64,
}

impl Softmax<'_> {
    /// With no offsets, and a temperature of 1.
    pub const fn above(cutoff: f64) -> Self {
        Self { offsets: &[], temperature: 1.0, cutoff }
    }

    /// Replaces the values by their terms, and sets `tops`.
    pub fn terms(&self, strips: &mut [Strip], rows: usize, tops: &mut Strip) {
        softmax::<false, false>(self, strips, rows, tops);
    }

    /// Replaces the values by their terms divided by the sum of those. `scratch` is overwritten.
    pub fn shares(&self, strips: &mut [Strip], rows: usize, scratch: &mut Strip) {
        softmax::<true, false>(self, strips, rows, scratch);
    }

    /// [`Self::shares`], which also sets `totals` to T ln Σₖ exp((ℓₖ + offsetₖ) / T).
    pub fn shares_and_totals(&self, strips: &mut [Strip], rows: usize, totals: &mut Strip) {
        softmax::<true, true>(self, strips, rows, totals);
    }
}

kernel! {
    fn softmax<const DIVIDES: bool, const ADDS_LOG: bool>(simd, settings: &Softmax<'_>, strips: &mut [Strip], rows: usize, tops: &mut Strip) {
        let Softmax { offsets, temperature, cutoff } = *settings;
        let offset = |k: usize| offsets.get(k).copied().unwrap_or(0.0);
        let (sharpness, one) = (1.0 / temperature, Lanes::splat(simd, 1.0));
        for tile in 0..Strip::vectors::<S>(rows).div_ceil(TILE) {
            let first = tile * TILE;
            let mut top = [Lanes::splat(simd, f64::NEG_INFINITY); TILE];
            for (k, strip) in strips.iter().enumerate() {
                for v in 0..TILE {
                    top[v] = top[v].max(strip.load(simd, first + v) + offset(k));
                }
            }
            for v in 0..TILE {
                tops.store(first + v, top[v]);
                top[v] = top[v].max(f64::MIN);
            }
            let mut sums = [Lanes::splat(simd, 0.0); TILE];
            for (k, strip) in strips.iter_mut().enumerate() {
                let mut logs = top;
                for v in 0..TILE {
                    logs[v] = (strip.load(simd, first + v) + offset(k) - top[v]) * sharpness;
                }
                for (v, term) in exp_above(logs, cutoff).into_iter().enumerate() {
                    strip.store(first + v, term);
                    sums[v] += term;
                }
            }
            if !DIVIDES {
                continue;
            }
            // The largest term is 1, unless all are 0.
            let mut scales = sums;
            for v in 0..TILE {
                sums[v] = sums[v].max(1.0);
                scales[v] = one / sums[v];
            }
            for (v, log) in ln_normal(sums).into_iter().enumerate().filter(|_| ADDS_LOG) {
                tops.store(first + v, log.mul_add(temperature, tops.load(simd, first + v)));
            }
            for strip in strips.iter_mut() {
                for v in 0..TILE {
                    strip.store(first + v, strip.load(simd, first + v) * scales[v]);
                }
            }
        }
    }
}
