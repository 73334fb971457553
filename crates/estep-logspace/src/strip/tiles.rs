//! Transposes of 4 × 4 tiles in AVX registers. Each function returns the number of rows that it
//! has done, or `None` if it does not apply.

use std::arch::x86_64::__m256d;

use bytemuck::{cast, cast_ref};

use super::{BLOCK, Strip};
use crate::simd::{Avx2, avx2, prefetch};

/// [`super::gather`]. The last tile of columns overlaps the one before it.
pub(super) fn gather(
    columns: &mut [Strip],
    table: &[f64],
    stride: usize,
    rows: &[usize],
) -> Option<usize> {
    let simd = avx2().filter(|_| columns.len() >= 4)?;
    let (width, ahead, fours) = (columns.len(), rows.len() * stride, rows.as_chunks().0);
    simd.vectorize(
        #[inline(always)]
        move || {
            for (index, &[a, b, c, d]) in (0..BLOCK / 4).zip(fours) {
                let row = |row: usize| &table[row * stride..][..width];
                let (a, b, c, d) = (row(a), row(b), row(c), row(d));
                for start in (0..width.div_ceil(4)).map(|tile| (4 * tile).min(width - 4)) {
                    let load = |row: &[f64]| {
                        let cells =
                            row[start..].first_chunk::<4>().expect("the tile is in the row");
                        prefetch(cells, ahead);
                        // Loading the four values as bytes keeps the compiler from splitting the load.
                        *cast_ref::<_, [u8; 32]>(cells)
                    };
                    let tile = transpose(simd, cast([load(a), load(b), load(c), load(d)]));
                    for (column, cells) in columns[start..start + 4].iter_mut().zip(tile) {
                        column.as_chunks_mut::<4>().0[index] = cast(cells);
                    }
                }
            }
        },
    );
    Some(4 * fours.len())
}

/// [`super::scatter`] for four columns.
pub(super) fn scatter(
    columns: [&[f64; BLOCK]; 4],
    table: &mut [f64],
    stride: usize,
    rows: &[usize],
) -> Option<usize> {
    let (simd, fours) = (avx2()?, rows.as_chunks::<4>().0);
    simd.vectorize(
        #[inline(always)]
        move || {
            for (index, four) in (0..BLOCK / 4).zip(fours) {
                let load =
                    |j: usize| *cast_ref::<_, [u8; 32]>(&columns[j].as_chunks::<4>().0[index]);
                let tile = transpose(simd, cast([load(0), load(1), load(2), load(3)]));
                for i in 0..4 {
                    let at = four[i] * stride;
                    table[at..at + 4].copy_from_slice(&cast::<_, [f64; 4]>(tile[i]));
                }
            }
        },
    );
    Some(4 * fours.len())
}

#[inline(always)]
fn transpose(Avx2 { avx, .. }: Avx2, [a, b, c, d]: [__m256d; 4]) -> [__m256d; 4] {
    let even = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpacklo_pd(c, d));
    let odd = (avx._mm256_unpackhi_pd(a, b), avx._mm256_unpackhi_pd(c, d));
    [
        avx._mm256_permute2f128_pd::<0x20>(even.0, even.1),
        avx._mm256_permute2f128_pd::<0x20>(odd.0, odd.1),
        avx._mm256_permute2f128_pd::<0x31>(even.0, even.1),
        avx._mm256_permute2f128_pd::<0x31>(odd.0, odd.1),
    ]
}
