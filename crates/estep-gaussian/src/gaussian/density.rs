//! ln N(x; μ, Σ) = c − ½ |W (x − μ)|² for a block of rows. The constant c is −½ ln det 2πΣ, and the
//! whitener W is the inverse of the lower Cholesky factor of Σ.
//!
//! The mean is subtracted first. Expanding the square would suit a matrix product, but would lose
//! the digits of data that lie far from the origin.

use estep_family::Strip;
use estep_family::faer::MatRef;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

/// The most vectors of rows that share each load of a parameter.
const TILE: usize = 4;
/// The number of consecutive rows of W, called a slab, that share each load of the data.
const SLAB: usize = 4;

pub(super) type SlabColumn = [f64; SLAB];

/// The rows where each slab of W ends. The short slab comes first, where padding costs least.
#[inline(always)]
fn slab_ends(columns: usize) -> impl Iterator<Item = usize> {
    ((columns - 1) % SLAB + 1..columns + 1).step_by(SLAB)
}

/// The triangle W in the order in which [`dense`] reads it.
pub(super) fn slabs(whitener: MatRef<'_, f64>) -> Vec<SlabColumn> {
    let mut slabs = Vec::with_capacity(slab_ends(whitener.nrows()).sum());
    for end in slab_ends(whitener.nrows()) {
        let entry = |i: usize, j| (end + i).checked_sub(SLAB).map_or(0.0, |i| whitener[(i, j)]);
        slabs.extend((0..end).map(|j| std::array::from_fn(|i| entry(i, j))));
    }
    slabs
}

/// Sets `out` to c − ½ |W (x − μ)|² for each row, where c is the `constant` and `slabs` holds W. `centred`
/// is scratch space.
pub(super) fn dense(
    rows: usize,
    columns: &[Strip],
    mean: &[f64],
    slabs: &[SlabColumn],
    constant: f64,
    centred: &mut Vec<Tile>,
    out: &mut Strip,
) {
    let narrow =
        [small::<2>, small::<3>, small::<4>, small::<5>, small::<6>, small::<7>, small::<8>];
    match columns.len() {
        width @ 2..=8 => narrow[width - 2](rows, columns, mean, slabs, constant, out),
        width => {
            centred.resize(width, Tile::default());
            tiled(rows, columns, mean, slabs, constant, centred, out);
        }
    }
}

kernel! {
    /// D ≤ 8: at most two slabs, and x − μ stays in registers.
    fn small<const D: usize>(simd, rows: usize, columns: &[Strip], mean: &[f64], slabs: &[SlabColumn], constant: f64, out: &mut Strip) {
        let short = (D - 1) % SLAB + 1;
        let (columns, mean, slabs) = (&columns[..D], &mean[..D], &slabs[..if D > SLAB { short + D } else { D }]);
        let whitener = |i: usize, j: usize| match i.checked_sub(short) {
            Some(row) => slabs[short + j][row],
            None => slabs[j][SLAB - short + i],
        };
        for v in 0..Strip::vectors::<S>(rows) {
            let mut z = [Lanes::splat(simd, 0.0); D];
            for j in 0..D {
                let centred = columns[j].load(simd, v) - mean[j];
                for i in 0..D {
                    if i >= j {
                        z[i] = if j == 0 { centred * whitener(i, j) } else { centred.mul_add(whitener(i, j), z[i]) };
                    }
                }
            }
            let mut square = z[0] * z[0];
            for i in 1..D {
                square = z[i].mul_add(z[i], square);
            }
            out.store(v, square.mul_add(-0.5, constant));
        }
    }
}

/// x − μ in one column, for a tile of rows.
#[derive(Clone, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Tile([f64; TILE * MAX_LANES]);

kernel! {
    /// D > 8: for one tile of rows at a time, stores x − μ in `centred`, forms z = W (x − μ) slab by slab,
    /// and sums the squares of z.
    fn tiled(simd, rows: usize, columns: &[Strip], mean: &[f64], slabs: &[SlabColumn], constant: f64, centred: &mut [Tile], out: &mut Strip) {
        // With 16 registers, a wider tile spills its sums.
        let wide = if S::REGISTER_COUNT >= 32 { TILE } else { 2 };
        for tile in 0..Strip::vectors::<S>(rows).div_ceil(wide) {
            for ((column, &mean), centred) in columns.iter().zip(mean).zip(centred.iter_mut()) {
                for v in 0..wide {
                    (column.load(simd, tile * wide + v) - mean).store(&mut centred.0, v);
                }
            }
            let mut square = [Lanes::splat(simd, 0.0); TILE];
            let mut slabs = slabs;
            for end in slab_ends(columns.len()) {
                let mut z = [[Lanes::splat(simd, 0.0); TILE]; SLAB];
                for (w, centred) in slabs[..end.saturating_sub(SLAB)].iter().zip(centred.iter()) {
                    for i in 0..SLAB {
                        for v in 0..wide {
                            z[i][v] = Lanes::load(simd, &centred.0, v).mul_add(w[i], z[i][v]);
                        }
                    }
                }
                // The last columns of a slab form a triangle.
                for first in 0..SLAB {
                    let Some(j) = (end + first).checked_sub(SLAB) else { continue };
                    for i in first..SLAB {
                        for v in 0..wide {
                            z[i][v] = Lanes::load(simd, &centred[j].0, v).mul_add(slabs[j][i], z[i][v]);
                        }
                    }
                }
                for i in 0..SLAB {
                    for v in 0..wide {
                        square[v] = z[i][v].mul_add(z[i][v], square[v]);
                    }
                }
                slabs = &slabs[end..];
            }
            for v in 0..wide {
                out.store(tile * wide + v, square[v].mul_add(-0.5, constant));
            }
        }
    }
}

kernel! {
    /// c − ½ Σⱼ (xⱼ − μⱼ)² / σⱼ² for several states, which reuse the rows while they are in cache.
    /// With `GAPS`, a missing cell counts as its mean.
    pub(super) fn diagonal<const GAPS: bool>(simd, rows: usize, columns: &[Strip], means: &[f64], precisions: &[f64], constants: &[f64], out: &mut [Strip]) {
        const WIDE: usize = 6;
        let width = columns.len();
        for tile in 0..Strip::vectors::<S>(rows).div_ceil(WIDE) {
            for (state, (out, &constant)) in out.iter_mut().zip(constants).enumerate() {
                let parameters = means[state * width..].iter().zip(&precisions[state * width..]);
                let mut square = [Lanes::splat(simd, 0.0); WIDE];
                for (column, (&mean, &precision)) in columns.iter().zip(parameters) {
                    for v in 0..WIDE {
                        let centred = or_mean::<S, GAPS>(column.load(simd, tile * WIDE + v), mean) - mean;
                        square[v] = (centred * precision).mul_add(centred, square[v]);
                    }
                }
                for v in 0..WIDE {
                    out.store(tile * WIDE + v, square[v].mul_add(-0.5, constant));
                }
            }
        }
    }
}

/// x, or the mean where x is NaN.
#[inline(always)]
pub(super) fn or_mean<S: Simd, const GAPS: bool>(x: Lanes<S>, mean: f64) -> Lanes<S> {
    if GAPS { x.less_than(f64::INFINITY).select(x, mean) } else { x }
}
