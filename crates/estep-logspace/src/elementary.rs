//! exp and ln on vectors. A single lane uses the standard library, which is faster without FMA.

use std::f64::consts::{LOG2_E, SQRT_2};

use bytemuck::cast;

use crate::simd::{Lanes, Simd};

/// ln 2 in two parts. The first has 21 trailing zero bits, so its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3DEA_39EF_3579_3C76);

/// Below this, exp would be subnormal.
const UNDERFLOW: f64 = -708.0;

/// In 2²⁰ + n the integer n sits at the bottom of the upper 32 bits, where a 32-bit shift reaches it.
const UPPER_WORD: f64 = (1 << 20) as f64;
const EXPONENT_BIAS: f64 = 1023.0;

/// The coefficients of 2eʳ, the constant first. They are its Taylor series, cut to degree 11 by Chebyshev
/// economisation on |r| ≤ ½ ln 2, which leaves an error of about 10⁻¹⁷ in eʳ.
const TWICE_EXP: [f64; 12] = [
    2.0,
    2.0,
    2.0 * 0.500_000_000_000_000_1,
    2.0 * 0.166_666_666_666_666_7,
    2.0 * 0.041_666_666_666_624_13,
    2.0 * 0.008_333_333_333_326_136,
    2.0 * 0.001_388_888_891_721_154,
    2.0 * 1.984_126_987_481_751_5e-4,
    2.0 * 2.480_152_129_975_092_3e-5,
    2.0 * 2.755_725_540_441_76e-6,
    2.0 * 2.762_008_649_146_451_4e-7,
    2.0 * 2.510_521_516_564_936_8e-8,
];

/// The coefficients of 2 (atanh s − s) / s³, as a series in s².
const ATANH_SERIES: [f64; 10] = [
    2. / 3.,
    2. / 5.,
    2. / 7.,
    2. / 9.,
    2. / 11.,
    2. / 13.,
    2. / 15.,
    2. / 17.,
    2. / 19.,
    2. / 21.,
];

impl<S: Simd> Lanes<S> {
    /// eˣ in each lane, and exactly 0 below −708.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let overflow = Self::splat(self.simd, 710.0).less_than(self);
        overflow.select(f64::INFINITY, self.exp_above(UNDERFLOW))
    }

    /// eˣ, or 0 below `cutoff`, for lanes of at most 710 and a cutoff of at least −708.
    #[inline(always)]
    pub fn exp_above(self, cutoff: f64) -> Self {
        exp_above([self], cutoff)[0]
    }

    /// ln x in each lane.
    #[inline(always)]
    pub fn ln(self) -> Self {
        if S::IS_SCALAR {
            return self.ln_normal();
        }
        const LIFT: f64 = (1u64 << 54) as f64;
        let subnormal = self.less_than(f64::MIN_POSITIVE);
        let lifted = subnormal.select(self * LIFT, self).ln_normal();
        let finite = subnormal.select(lifted - 54.0 * std::f64::consts::LN_2, lifted);
        let positive = self.less_than(f64::INFINITY).select(finite, self);
        let other = self.less_than(0.0).select(f64::NAN, self - f64::INFINITY);
        Self::splat(self.simd, 0.0).less_than(self).select(positive, other)
    }

    /// [`Self::ln`] for lanes that are known to be positive, finite and not subnormal.
    #[inline(always)]
    pub fn ln_normal(self) -> Self {
        ln_normal([self])[0]
    }
}

/// The polynomial with these `coefficients`, the constant first, at each of `N` vectors.
///
/// Each step of Horner's rule would wait for the one before. So the vectors take turns, and four terms at a
/// time are summed apart (Estrin's scheme). The number of coefficients is even.
#[inline(always)]
fn polynomial<S: Simd, const N: usize, const TERMS: usize>(
    x: [Lanes<S>; N],
    coefficients: [f64; TERMS],
) -> [Lanes<S>; N] {
    let (mut square, mut fourth, mut sum) = (x, x, x);
    for v in 0..N {
        square[v] = x[v] * x[v];
        fourth[v] = square[v] * square[v];
    }
    for first in (0..TERMS).step_by(4).rev() {
        let c = &coefficients[first..];
        for v in 0..N {
            let mut cubic = x[v].mul_add(c[1], c[0]);
            if c.len() > 2 {
                cubic = x[v].mul_add(c[3], c[2]).mul_add(square[v], cubic);
            }
            sum[v] = if c.len() <= 4 { cubic } else { sum[v].mul_add(fourth[v], cubic) };
        }
    }
    sum
}

/// [`Lanes::exp_above`] for several vectors, which is faster than one after another.
///
/// eˣ = 2ⁿ eʳ, with n = round(x / ln 2) and a polynomial in r = x − n ln 2.
#[inline(always)]
pub(crate) fn exp_above<S: Simd, const N: usize>(
    mut x: [Lanes<S>; N],
    cutoff: f64,
) -> [Lanes<S>; N] {
    const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
    let simd = x[0].simd;
    if S::IS_SCALAR {
        return x.map(|x| Lanes::splat(simd, if x.sum() < cutoff { 0.0 } else { x.sum().exp() }));
    }
    let (mut r, mut power) = (x, x);
    for v in 0..N {
        let n = x[v].mul_add(LOG2_E, ROUND) - ROUND;
        r[v] = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x[v]));
        // 2eʳ · 2ⁿ⁻¹, because 2ⁿ alone overflows just before eˣ does.
        let biased = n + (UPPER_WORD + EXPONENT_BIAS - 1.0);
        power[v] = n.with(cast(simd.wrapping_dyn_shl_u32s(cast(biased.raw), simd.splat_u32s(20))));
    }
    let series = polynomial(r, TWICE_EXP);
    for v in 0..N {
        x[v] = x[v].less_than(cutoff).select(0.0, series[v] * power[v]);
    }
    x
}

/// [`Lanes::ln_normal`] for several vectors.
///
/// ln x = n ln 2 + 2 atanh s, with x = 2ⁿ m, m in [√½, √2] and s = (m − 1) / (m + 1).
#[inline(always)]
pub(crate) fn ln_normal<S: Simd, const N: usize>(mut x: [Lanes<S>; N]) -> [Lanes<S>; N] {
    let simd = x[0].simd;
    if S::IS_SCALAR {
        return x.map(|x| Lanes::splat(simd, x.sum().ln()));
    }
    let exponent_bits = simd.splat_f64s(f64::INFINITY);
    let fraction_bits = simd.splat_f64s(f64::from_bits((1 << 52) - 1));
    let (mut n, mut s, mut square) = (x, x, x);
    for v in 0..N {
        let exponent = cast(simd.and_f64s(x[v].raw, exponent_bits));
        let exponent = cast(simd.wrapping_dyn_shr_u32s(exponent, simd.splat_u32s(20)));
        let exponent = x[v].with(simd.or_f64s(exponent, simd.splat_f64s(UPPER_WORD)));
        let exponent = exponent - (UPPER_WORD + EXPONENT_BIAS);
        let fraction = simd.and_f64s(x[v].raw, fraction_bits);
        let m = x[v].with(simd.or_f64s(fraction, simd.splat_f64s(1.0)));

        let low = m.less_than(SQRT_2);
        let m = low.select(m, m * 0.5);
        (n[v], s[v]) = (low.select(exponent, exponent + 1.0), (m - 1.0) / (m + 1.0));
        square[v] = s[v] * s[v];
    }
    let series = polynomial(square, ATANH_SERIES);
    for v in 0..N {
        let small = (series[v] * square[v]).mul_add(s[v], n[v] * LN_2_LOW);
        x[v] = n[v].mul_add(LN_2_HIGH, s[v].mul_add(2.0, small));
    }
    x
}
