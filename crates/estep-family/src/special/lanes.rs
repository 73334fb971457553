//! Special functions of a vector of numbers, for use in kernels.

use estep_logspace::simd::{Lanes, Simd};

/// From here on Stirling's series is good to 13 digits. Smaller arguments are shifted up by this much.
pub const SHIFT: usize = 8;

/// |x|
#[inline(always)]
pub fn magnitude<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.max(x * -1.0)
}

/// ln u, given also x = u − 1 computed without cancellation. Near u = 1, x corrects the rounding error of
/// u, so that the result is as accurate as `ln_1p(x)`.
#[inline(always)]
pub fn log_near_one<S: Simd>(u: Lanes<S>, x: Lanes<S>) -> Lanes<S> {
    u.ln_normal() + magnitude(x).less_than(0.5).select((x - (u - 1.0)) / u, 0.0)
}

/// The polynomial in x with these coefficients, the constant first.
#[inline(always)]
pub fn series<S: Simd>(simd: S, x: Lanes<S>, terms: [f64; 5]) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, terms[4]);
    for i in (0..4).rev() {
        sum = sum.mul_add(x, terms[i]);
    }
    sum
}

/// R(z) = ln Γ(z) − z ln z + z − ½ ln 2π, the log-gamma function without the large terms of Stirling's
/// formula.
#[inline(always)]
pub fn gamma_remainder<S: Simd>(simd: S, z: Lanes<S>) -> Lanes<S> {
    let is_small = z.less_than(SHIFT as f64);
    let (far, near) = (is_small.select(z + SHIFT as f64, z), is_small.select(z, 1.0));
    let (inverse, log) = (Lanes::splat(simd, 1.0) / far, far.ln_normal());
    let terms = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];
    let remainder = series(simd, inverse * inverse, terms) * inverse - log * 0.5;
    if !is_small.any() {
        return remainder;
    }
    // Γ(z) = Γ(z + n) / (z (z + 1) .. (z + n − 1))
    let mut product = near;
    for i in 1..SHIFT {
        product = product * (near + i as f64);
    }
    let back = far * log - near * near.ln_normal() - product.ln_normal() - SHIFT as f64;
    remainder + is_small.select(back, 0.0)
}
