//! A K × K matrix whose rows are padded to whole SIMD vectors.

use estep_logspace::simd::{Lanes, MAX_LANES, Simd};

#[derive(Clone, Debug)]
pub(super) struct Square {
    entries: Vec<f64>,
    width: usize,
}

impl Square {
    pub(super) fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let width = size.next_multiple_of(MAX_LANES);
        let padded = |at| if at % width < size { entry(at / width, at % width) } else { 0.0 };
        Self { entries: (0..size * width).map(padded).collect(), width }
    }

    /// A padded row of zeros.
    pub(super) fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.width]
    }

    #[inline(always)]
    pub(super) fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.width..][..self.width]
    }

    #[inline(always)]
    pub(super) fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.entries[i * self.width..][..self.width]
    }

    /// Sets the padded row `out` to Σᵢ weightᵢ rowᵢ.
    #[inline(always)]
    pub(super) fn combine_rows<S: Simd>(
        &self,
        simd: S,
        weights: impl ExactSizeIterator<Item = f64> + Clone,
        out: &mut [f64],
    ) {
        for v in 0..weights.len().div_ceil(S::F64_LANES) {
            let mut sum = Lanes::splat(simd, 0.0);
            for (i, weight) in weights.clone().enumerate() {
                sum = Lanes::load(simd, self.row(i), v).mul_add(weight, sum);
            }
            sum.store(out, v);
        }
    }
}
