//! Kernels that work on many rows at once, given as one strip per variable.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::{BLOCK, Strip, sum};

/// Makes a strip hold the entries of a row of a matrix.
#[inline]
pub fn load(strip: &mut Strip, values: &[f64]) {
    strip[..values.len()].copy_from_slice(values);
    strip.clear_tail(values.len());
}

/// y ← Σⱼ weightⱼ xⱼ
#[inline]
pub fn combine(y: &mut Strip, weights: &[f64], x: &[Strip], rows: usize) {
    Residual { scale: -1.0, ..Residual::of(weights) }.apply_to_zero(y, x, rows);
    y.clear_tail(rows);
}

/// y ← scale · (y − offset − Σⱼ weightⱼ xⱼ)
#[derive(Clone, Copy)]
pub struct Residual<'a> {
    /// Subtracted from every row.
    pub offset: f64,
    /// One for each strip of x.
    pub weights: &'a [f64],
    /// Multiplies the difference.
    pub scale: f64,
}

impl<'a> Residual<'a> {
    /// y ← y − Σⱼ weightⱼ xⱼ
    #[inline]
    pub fn of(weights: &'a [f64]) -> Self {
        Self { offset: 0.0, weights, scale: 1.0 }
    }

    /// Replaces the first `rows` values of y.
    #[inline]
    pub fn apply(self, y: &mut Strip, x: &[Strip], rows: usize) {
        subtract::<true>(&self, y, x, rows);
    }

    /// The same, as if those values were 0.
    #[inline]
    pub fn apply_to_zero(self, y: &mut Strip, x: &[Strip], rows: usize) {
        subtract::<false>(&self, y, x, rows);
    }
}

kernel! {
    fn subtract<const READS_Y: bool>(simd, residual: &Residual<'_>, y: &mut Strip, x: &[Strip], rows: usize) {
        let vectors = rows.div_ceil(S::F64_LANES);
        let whole = vectors / 8 * 8;
        for first in (0..whole).step_by(8) {
            subtract_vectors::<S, 8, READS_Y>(simd, residual, y, x, first);
        }
        for first in whole..vectors {
            subtract_vectors::<S, 1, READS_Y>(simd, residual, y, x, first);
        }
    }
}

#[inline(always)]
fn subtract_vectors<S: Simd, const COUNT: usize, const READS_Y: bool>(
    simd: S,
    residual: &Residual<'_>,
    y: &mut Strip,
    x: &[Strip],
    first: usize,
) {
    let start = (first * S::F64_LANES).min(BLOCK - COUNT * S::F64_LANES);
    let span = start..start + COUNT * S::F64_LANES;
    let mut sums = [Lanes::splat(simd, -residual.offset); COUNT];
    for index in 0..if READS_Y { COUNT } else { 0 } {
        sums[index] += Lanes::load(simd, &y[span.clone()], index);
    }
    for (strip, &weight) in x.iter().zip(residual.weights) {
        for index in 0..COUNT {
            sums[index] =
                Lanes::load(simd, &strip[span.clone()], index).mul_add(-weight, sums[index]);
        }
    }
    for index in 0..COUNT {
        (sums[index] * residual.scale).store(&mut y[span.clone()], index);
    }
}

kernel! {
    /// The sum of the squares in a strip whose tail is clear.
    pub fn sum_of_squares(simd, strip: &Strip, rows: usize) -> f64 {
        let mut sums = [Lanes::splat(simd, 0.0); 4];
        for vector in 0..Strip::vectors::<S>(rows) {
            let x = strip.load(simd, vector);
            sums = [sums[1], sums[2], sums[3], x.mul_add(x, sums[0])];
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
    }
}

kernel! {
    /// Subtracts the mean from the values, and returns it.
    pub fn centre(simd, strip: &mut Strip, rows: usize) -> f64 {
        strip.clear_tail(rows);
        let mean = sum(strip, rows) / rows as f64;
        for vector in 0..Strip::vectors::<S>(rows) {
            strip.store(vector, strip.load(simd, vector) - mean);
        }
        mean
    }
}

kernel! {
    /// Sets `means` to the weighted means, and each x to √w (x − mean). Returns Σw.
    pub fn centre_by_weights(simd, strips: &mut [Strip], weights: &Strip, rows: usize, means: &mut [f64]) -> f64 {
        let (mut total, mut roots) = (Lanes::splat(simd, 0.0), Strip::default());
        for vector in 0..Strip::vectors::<S>(rows) {
            total += weights.load(simd, vector);
            roots.store(vector, weights.load(simd, vector).sqrt());
        }
        let total = total.sum();
        for (strip, mean) in strips.iter_mut().zip(means).filter(|_| total > 0.0) {
            let mut sum = Lanes::splat(simd, 0.0);
            for vector in 0..Strip::vectors::<S>(rows) {
                sum = strip.load(simd, vector).mul_add(weights.load(simd, vector), sum);
            }
            *mean = sum.sum() / total;
            for vector in 0..Strip::vectors::<S>(rows) {
                strip.store(vector, (strip.load(simd, vector) - *mean) * roots.load(simd, vector));
            }
        }
        total
    }
}
