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

/// The coefficients of (eʳ − 1 − r) / r², the constant first. They are its Taylor series, cut to degree 9 by
/// Chebyshev economisation on |r| ≤ ½ ln 2, which leaves an error of about 10⁻¹⁷ in eʳ.
const EXP_SERIES: [f64; 10] = [
    0.500_000_000_000_000_1,
    0.166_666_666_666_666_7,
    0.041_666_666_666_624_13,
    0.008_333_333_333_326_136,
    0.001_388_888_891_721_154,
    1.984_126_987_481_751_5e-4,
    2.480_152_129_975_092_3e-5,
    2.755_725_540_441_76e-6,
    2.762_008_649_146_451_4e-7,
    2.510_521_516_564_936_8e-8,
];

impl<S: Simd> Lanes<S> {
    /// eˣ in each lane, and exactly 0 below −708.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let overflow = Self::splat(self.simd, 710.0).less_than(self);
        overflow.select(f64::INFINITY, self.exp_above(UNDERFLOW))
    }

    /// eˣ, or 0 below `cutoff`, for lanes of at most 710 and a cutoff of at least −708.
    ///
    /// eˣ = 2ⁿ eʳ, with n = round(x / ln 2) and a polynomial in r = x − n ln 2.
    #[inline(always)]
    pub fn exp_above(self, cutoff: f64) -> Self {
        let simd = self.simd;
        let underflow = self.less_than(cutoff);
        if S::IS_SCALAR {
            let x = self.sum();
            return Self::splat(simd, if x < cutoff { 0.0 } else { x.exp() });
        }
        const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
        let n = self.mul_add(LOG2_E, ROUND) - ROUND;
        let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, self));
        // 2eʳ · 2ⁿ⁻¹, because 2ⁿ alone overflows just before eˣ does.
        // The even and odd terms are summed apart, which halves the chain of dependent operations.
        let square = r * r;
        let (mut even, mut odd) =
            (Self::splat(simd, 2.0 * EXP_SERIES[8]), Self::splat(simd, 2.0 * EXP_SERIES[9]));
        for half in (0..4).rev() {
            even = even.mul_add(square, 2.0 * EXP_SERIES[2 * half]);
            odd = odd.mul_add(square, 2.0 * EXP_SERIES[2 * half + 1]);
        }
        let series = odd.mul_add(r, even).mul_add(square, r + r) + 2.0;
        let biased = n + (UPPER_WORD + EXPONENT_BIAS - 1.0);
        let power = cast(simd.wrapping_dyn_shl_u32s(cast(biased.raw), simd.splat_u32s(20)));
        underflow.select(0.0, series * self.with(power))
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
    ///
    /// ln x = n ln 2 + 2 atanh s, with x = 2ⁿ m, m in [√½, √2] and s = (m − 1) / (m + 1).
    #[inline(always)]
    pub fn ln_normal(self) -> Self {
        let simd = self.simd;
        if S::IS_SCALAR {
            return Self::splat(simd, self.sum().ln());
        }
        let exponent_bits = simd.splat_f64s(f64::INFINITY);
        let fraction_bits = simd.splat_f64s(f64::from_bits((1 << 52) - 1));
        let exponent = cast(simd.and_f64s(self.raw, exponent_bits));
        let exponent = cast(simd.wrapping_dyn_shr_u32s(exponent, simd.splat_u32s(20)));
        let n = self.with(simd.or_f64s(exponent, simd.splat_f64s(UPPER_WORD)));
        let n = n - (UPPER_WORD + EXPONENT_BIAS);
        let fraction = simd.and_f64s(self.raw, fraction_bits);
        let m = self.with(simd.or_f64s(fraction, simd.splat_f64s(1.0)));

        let low = m.less_than(SQRT_2);
        let (n, m) = (low.select(n, n + 1.0), low.select(m, m * 0.5));
        let s = (m - 1.0) / (m + 1.0);
        let square = s * s;
        let mut series = Self::splat(simd, 2.0 / 21.0);
        for power in (1..10).rev() {
            series = series.mul_add(square, 2.0 / f64::from(2 * power + 1));
        }
        let small = (series * square).mul_add(s, n * LN_2_LOW);
        n.mul_add(LN_2_HIGH, s.mul_add(2.0, small))
    }
}
