//! A vector of `f64` with ordinary operators, and run-time dispatch for kernels written in it.
//!
//! Everything that a kernel calls with vectors must be `#[inline(always)]`, closures included.
//! A call that is not inlined is compiled without the vector instructions, and runs some 50 times
//! slower with the same result.

use std::cell::Cell;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::sync::LazyLock;

pub use pulp::{Arch, Scalar, Simd, WithSimd};
#[cfg(target_arch = "x86_64")]
pub use pulp::{f64x4, x86::V3 as Avx2};

/// The most lanes that any instruction set has.
pub const MAX_LANES: usize = 8;

/// Defines a function whose body is compiled once per instruction set, and picks one at run time.
///
/// The first argument names the instruction set, whose type is `S`; callers leave it out.
/// Lifetimes in the other arguments' types are written `'_`.
///
/// ```
/// use estep_logspace::{kernel, simd::Lanes};
///
/// kernel! {
///     fn sum_of_squares(simd, values: &[f64]) -> f64 {
///         let mut sum = Lanes::splat(simd, 0.0);
///         for chunk in values.chunks(S::F64_LANES) {
///             let x = Lanes::load_padded(simd, chunk, 0.0);
///             sum = x.mul_add(x, sum);
///         }
///         sum.sum()
///     }
/// }
/// assert_eq!(sum_of_squares(&[1.0, 2.0, 3.0]), 14.0);
/// ```
#[macro_export]
macro_rules! kernel {
    (
        $(#[$meta:meta])*
        $vis:vis fn $name:ident $(<$(const $size:ident: $kind:ty),+>)?
        ($simd:ident $(, $arg:ident: $type:ty)* $(,)?) $(-> $output:ty)? $body:block
    ) => {
        $(#[$meta])*
        $vis fn $name $(<$(const $size: $kind),+>)? ($($arg: $type),*) $(-> $output)? {
            struct Call<T $($(, const $size: $kind)+)?>(T);
            $crate::kernel!(@call [$($($size: $kind),+)?] $simd ($($arg: $type),*) ($($output)?) $body);
            $crate::simd::instruction_set().dispatch(Call::<_ $($(, $size)+)?>(($($arg,)*)))
        }
    };
    (@call [$($size:ident: $kind:ty),*] $simd:ident ($($arg:ident: $type:ty),*) ($($output:ty)?) $body:block) => {
        #[allow(unused_parens)]
        impl<$(const $size: $kind),*> $crate::simd::WithSimd for Call<($($type,)*) $(, $size)*> {
            type Output = ($($output)?);
            #[inline(always)]
            fn with_simd<S: $crate::simd::Simd>(self, $simd: S) -> Self::Output {
                let ($($arg,)*) = self.0;
                $body
            }
        }
    };
}

thread_local! {
    static OVERRIDE: Cell<Option<Arch>> = const { Cell::new(None) };
}

/// The instruction sets that this CPU has, narrowest first.
fn available() -> Vec<Arch> {
    let mut sets = vec![Arch::Scalar];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    sets.push(Arch::new());
    sets.dedup_by_key(|set| set.dispatch(Width));
    sets
}

struct Width;

impl WithSimd for Width {
    type Output = usize;
    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F64_LANES
    }
}

/// The instruction set that kernels run on: the widest that this CPU has, or the widest with at
/// most as many lanes as the environment variable `ESTEP_LANES` says.
#[inline]
pub fn instruction_set() -> Arch {
    static WIDEST: LazyLock<Arch> = LazyLock::new(|| {
        let cap = std::env::var("ESTEP_LANES").ok().and_then(|text| text.parse().ok());
        let allowed = |set: &Arch| set.dispatch(Width) <= cap.unwrap_or(MAX_LANES);
        available().into_iter().rfind(allowed).unwrap_or(Arch::Scalar)
    });
    OVERRIDE.get().unwrap_or_else(|| *WIDEST)
}

/// AVX2 and FMA, if [`instruction_set`] includes them.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn avx2() -> Option<Avx2> {
    match instruction_set() {
        Arch::V3(simd) => Some(simd),
        Arch::V4(simd) => Some(*simd),
        _ => None,
    }
}

/// Prefetches the address `ahead` items past the start of `items`, which may be out of bounds. The hardware
/// prefetcher does not predict bursts of a few kilobytes, so each burst would miss the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T>(items: &[T], ahead: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        let item = items.as_ptr().wrapping_add(ahead);
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(item.cast());
    }
}

/// The number of lanes of [`instruction_set`].
pub fn lanes() -> usize {
    instruction_set().dispatch(Width)
}

/// Runs `test` once for each instruction set of this CPU, the scalar fallback included.
///
/// The choice holds for the calling thread alone.
pub fn on_each_instruction_set(mut test: impl FnMut()) {
    for set in available() {
        let before = OVERRIDE.replace(Some(set));
        test();
        OVERRIDE.set(before);
    }
}

/// `S::F64_LANES` numbers that are worked on together.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<S: Simd> {
    pub(crate) simd: S,
    pub(crate) raw: S::f64s,
}

impl<S: Simd> Lanes<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self { simd, raw: simd.splat_f64s(value) }
    }

    /// Vector number `index` of `values`, which starts at `index * S::F64_LANES`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64], index: usize) -> Self {
        Self { simd, raw: S::as_simd_f64s(values).0[index] }
    }

    /// Overwrites vector number `index` of `values`.
    #[inline(always)]
    pub fn store(self, values: &mut [f64], index: usize) {
        S::as_mut_simd_f64s(values).0[index] = self.raw;
    }

    /// At most one vector of values, with `padding` in the lanes left over.
    #[inline(always)]
    pub fn load_padded(simd: S, values: &[f64], padding: f64) -> Self {
        let mut padded = [padding; MAX_LANES];
        padded[..values.len()].copy_from_slice(values);
        Self::load(simd, &padded, 0)
    }

    /// Writes the first `values.len()` lanes.
    #[inline(always)]
    pub(crate) fn store_partial(self, values: &mut [f64]) {
        let mut padded = [0.0; MAX_LANES];
        self.store(&mut padded, 0);
        values.copy_from_slice(&padded[..values.len()]);
    }

    #[inline(always)]
    pub(crate) fn with(self, raw: S::f64s) -> Self {
        Self { simd: self.simd, raw }
    }

    /// self · factor + term, fused where the CPU can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        let simd = self.simd;
        self.with(simd.mul_add_e_f64s(self.raw, factor.raw(simd), term.raw(simd)))
    }

    /// The larger in each lane; unspecified for NaN.
    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        let other = self.with(other.raw(self.simd));
        if S::IS_SCALAR {
            // `f64::max` spends instructions on NaN.
            return self.less_than(other).select(other, self);
        }
        self.with(self.simd.max_f64s(self.raw, other.raw))
    }

    /// The lanes in which self < other.
    #[inline(always)]
    pub fn less_than(self, other: impl Operand<S>) -> Mask<S> {
        let simd = self.simd;
        Mask { simd, raw: simd.less_than_f64s(self.raw, other.raw(simd)) }
    }

    /// The square root in each lane.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f64s(self.raw))
    }

    /// The largest of the lanes; unspecified for NaN.
    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.simd.reduce_max_f64s(self.raw)
    }

    /// The sum over the lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.raw)
    }
}

/// A truth value for each lane.
#[derive(Clone, Copy, Debug)]
pub struct Mask<S: Simd> {
    simd: S,
    raw: S::m64s,
}

impl<S: Simd> Mask<S> {
    /// Whether any lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.select(1.0, 0.0).sum() > 0.0
    }

    /// `yes` in the true lanes and `no` in the others.
    #[inline(always)]
    pub fn select(self, yes: impl Operand<S>, no: impl Operand<S>) -> Lanes<S> {
        let simd = self.simd;
        Lanes { simd, raw: simd.select_f64s(self.raw, yes.raw(simd), no.raw(simd)) }
    }
}

/// A vector, or a number that stands for itself in every lane.
pub trait Operand<S: Simd>: Copy {
    /// The vector register.
    fn raw(self, simd: S) -> S::f64s;
}

impl<S: Simd> Operand<S> for Lanes<S> {
    #[inline(always)]
    fn raw(self, _: S) -> S::f64s {
        self.raw
    }
}

impl<S: Simd> Operand<S> for f64 {
    #[inline(always)]
    fn raw(self, simd: S) -> S::f64s {
        simd.splat_f64s(self)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd, O: Operand<S>> $trait<O> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: O) -> Self {
                self.with(self.simd.$instruction(self.raw, other.raw(self.simd)))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd, O: Operand<S>> AddAssign<O> for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: O) {
        *self = *self + other;
    }
}
