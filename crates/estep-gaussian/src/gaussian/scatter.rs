//! Weighted sums of 1, d and d dᵀ over a block of rows, where d = x − centre.
//!
//! Each kernel overwrites `sums`, for each state, with Σw, then Σw d, then either the diagonal of
//! Σw d dᵀ or its D × D matrix, of which only the lower triangle is meaningful.

use estep_family::Strip;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::add_lower_products;

use super::density::or_mean;

pub(super) fn dense(
    rows: usize,
    columns: &[Strip],
    centre: &[f64],
    weights: &Strip,
    scratch: &mut Vec<Strip>,
    sums: &mut [f64],
) {
    // Sixteen registers hold the sums of the first three columns, or those of one later column.
    let passes =
        [small::<0, 3>, small::<3, 4>, small::<4, 5>, small::<5, 6>, small::<6, 7>, small::<7, 8>];
    match columns.len() {
        2 => small::<0, 2>(rows, columns, centre, weights, sums),
        width @ 3..=8 => {
            passes[..width - 2].iter().for_each(|pass| pass(rows, columns, centre, weights, sums))
        }
        width => tiled(rows, columns, centre, weights, Strip::reuse(scratch, width + 1), sums),
    }
}

kernel! {
    /// The sums of the columns i from `FIRST` to D − 1, all in registers. The matrix has `columns.len()` columns.
    fn small<const FIRST: usize, const D: usize>(simd, rows: usize, columns: &[Strip], centre: &[f64], weights: &Strip, sums: &mut [f64]) {
        let (width, columns, centre, zero) = (columns.len(), &columns[..D], &centre[..D], Lanes::splat(simd, 0.0));
        let (mut total, mut first, mut second) = (zero, [zero; D], [[zero; D]; D]);
        for v in 0..Strip::vectors::<S>(rows) {
            let w = weights.load(simd, v);
            total += w;
            for i in FIRST..D {
                let weighted = w * (columns[i].load(simd, v) - centre[i]);
                first[i] += weighted;
                for j in 0..i + 1 {
                    second[i][j] = weighted.mul_add(columns[j].load(simd, v) - centre[j], second[i][j]);
                }
            }
        }
        if FIRST == 0 {
            sums[0] = total.sum();
        }
        for i in FIRST..D {
            sums[1 + i] = first[i].sum();
            for j in 0..i + 1 {
                sums[1 + width + i * width + j] = second[i][j].sum();
            }
        }
    }
}

kernel! {
    /// With aⱼ = √w dⱼ, the second sums are the products of the strips aⱼ with each other.
    fn tiled(simd, rows: usize, columns: &[Strip], centre: &[f64], weights: &Strip, scratch: &mut [Strip], sums: &mut [f64]) {
        let [roots, scaled @ ..] = scratch else { return };
        sums.fill(0.0);
        let mut total = Lanes::splat(simd, 0.0);
        for v in 0..Strip::vectors::<S>(rows) {
            total += weights.load(simd, v);
            roots.store(v, weights.load(simd, v).sqrt());
        }
        sums[0] = total.sum();
        if sums[0] == 0.0 {
            return;
        }
        for (j, (column, scaled)) in columns.iter().zip(scaled.iter_mut()).enumerate() {
            // Four sums take turns, so that an addition need not wait for the one before.
            let (centre, mut first) = (centre[j], [Lanes::splat(simd, 0.0); 4]);
            for v in 0..Strip::vectors::<S>(rows) {
                let a = (column.load(simd, v) - centre) * roots.load(simd, v);
                scaled.store(v, a);
                first = [first[1], first[2], first[3], a.mul_add(roots.load(simd, v), first[0])];
            }
            sums[1 + j] = ((first[0] + first[1]) + (first[2] + first[3])).sum();
        }
        add_lower_products(scaled, scaled, rows, &mut sums[1 + columns.len()..]);
    }
}

kernel! {
    /// Several states at once, which reuse a few columns while those are in cache.
    /// With `GAPS`, a missing cell counts as its state's mean.
    pub(super) fn diagonal<const GAPS: bool>(simd, rows: usize, columns: &[Strip], centres_and_means: [&[f64]; 2], weights: &[Strip], sums: &mut [f64]) {
        let mut j = 0;
        while j < columns.len() {
            j += match columns.len() - j {
                1 => diagonal_tile::<S, 1, GAPS>(simd, rows, columns, j, centres_and_means, weights, sums),
                2 | 3 => diagonal_tile::<S, 2, GAPS>(simd, rows, columns, j, centres_and_means, weights, sums),
                _ => diagonal_tile::<S, 4, GAPS>(simd, rows, columns, j, centres_and_means, weights, sums),
            };
        }
    }
}

/// Sets Σw, Σw d and Σw d² in every state, for the J columns from `start` on. Returns J.
#[inline(always)]
fn diagonal_tile<S: Simd, const J: usize, const GAPS: bool>(
    simd: S,
    rows: usize,
    columns: &[Strip],
    start: usize,
    [centres, means]: [&[f64]; 2],
    weights: &[Strip],
    sums: &mut [f64],
) -> usize {
    let (width, columns, zero) = (columns.len(), &columns[start..][..J], Lanes::splat(simd, 0.0));
    for (state, weights) in weights.iter().enumerate() {
        let (centre, mean) =
            (&centres[state * width + start..][..J], &means[state * width + start..][..J]);
        let (mut total, mut first, mut second) = (zero, [zero; J], [zero; J]);
        for v in 0..Strip::vectors::<S>(rows) {
            let w = weights.load(simd, v);
            total += w;
            for j in 0..J {
                let centred = or_mean::<S, GAPS>(columns[j].load(simd, v), mean[j]) - centre[j];
                first[j] += w * centred;
                second[j] = (w * centred).mul_add(centred, second[j]);
            }
        }
        let sums = &mut sums[state * (1 + 2 * width)..];
        sums[0] = total.sum();
        for j in 0..J {
            sums[1 + start + j] = first[j].sum();
            sums[1 + width + start + j] = second[j].sum();
        }
    }
    J
}
