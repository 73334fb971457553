//! A draw x = μ + L z, from standard normal z and the Cholesky factor L.

use estep_family::faer::MatRef;
use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES};

/// The rows of L that are summed together.
const SLAB: usize = 2 * MAX_LANES;

/// One column of a slab, padded with zeros.
pub(super) type Column = [f64; SLAB];

/// The lower triangle L in the order in which [`multiply`] reads it: the last slab first.
pub(super) fn slabs(factor: MatRef<'_, f64>) -> Vec<Column> {
    let size = factor.nrows();
    let entry = move |i: usize, j: usize| if i < size { factor[(i, j)] } else { 0.0 };
    let slab = |first: usize| {
        (0..size.min(first + SLAB)).map(move |j| std::array::from_fn(|i| entry(first + i, j)))
    };
    (0..size).step_by(SLAB).rev().flat_map(slab).collect()
}

kernel! {
    /// Replaces z by L z. The last rows come first, so that no z is overwritten while it is needed.
    pub(super) fn multiply(simd, slabs: &[Column], z: &mut [f64]) {
        let mut rest = slabs;
        for first in (0..z.len()).step_by(SLAB).rev() {
            let (end, mut sums) = (z.len().min(first + SLAB), [Lanes::splat(simd, 0.0); SLAB]);
            for (column, &z) in rest[..end].iter().zip(&*z) {
                for v in 0..SLAB / S::F64_LANES {
                    sums[v] = Lanes::load(simd, column, v).mul_add(z, sums[v]);
                }
            }
            let mut totals = [0.0; SLAB];
            for v in 0..SLAB / S::F64_LANES {
                sums[v].store(&mut totals, v);
            }
            z[first..end].copy_from_slice(&totals[..end - first]);
            rest = &rest[end..];
        }
    }
}
