//! A K × K matrix, laid out to multiply a different vector of K numbers in each lane. It is cut into
//! slabs of a few outputs. Each slab leaves out the inputs at either end whose entries are all zero,
//! so a banded chain costs less than a dense one.

use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::Strip;

pub(super) struct Slabs {
    /// The outputs in a slab, whose sums are held in registers together.
    pub(super) width: usize,
    slabs: Vec<Slab>,
}

pub(super) struct Slab {
    first_input: usize,
    /// `width` weights for each input from that one on.
    weights: Vec<f64>,
}

impl Slabs {
    /// From `entry(input, output)`, which is `None` where there is nothing to add.
    pub(super) fn new(
        states: usize,
        width: usize,
        entry: impl Fn(usize, usize) -> Option<f64>,
    ) -> Self {
        let entry = |input, output| if output < states { entry(input, output) } else { None };
        let slab = |first: usize| {
            let used = |&input: &usize| {
                (first..first + width).any(|output| entry(input, output).is_some())
            };
            let inputs = (0..states).find(used).unwrap_or(0)
                ..(0..states).rfind(used).map_or(0, |last| last + 1);
            let row = |input| {
                (first..first + width).map(move |output| entry(input, output).unwrap_or(0.0))
            };
            Slab { first_input: inputs.start, weights: inputs.flat_map(row).collect() }
        };
        Self { width, slabs: (0..states).step_by(width).map(slab).collect() }
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> std::slice::Iter<'_, Slab> {
        self.slabs.iter()
    }
}

impl Slab {
    /// Σᵢ inputs\[i\] · entry(i, j) at step `t`, for each output j. J must be the width.
    #[inline(always)]
    pub(super) fn product<S: Simd, const J: usize>(
        &self,
        simd: S,
        inputs: &[Strip],
        t: usize,
    ) -> [Lanes<S>; J] {
        let mut sums = [Lanes::splat(simd, 0.0); J];
        for (input, row) in inputs[self.first_input..].iter().zip(self.weights.as_chunks::<J>().0) {
            let input = input.load(simd, t);
            for j in 0..J {
                sums[j] = input.mul_add(row[j], sums[j]);
            }
        }
        sums
    }
}
