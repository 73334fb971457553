//! What each step of the filter leaves for the smoother.

use estep_logspace::simd::{MAX_LANES, Simd};

use super::algebra::{BELIEF, K};

/// The number of vectors in a link.
const VECTORS: usize = 2 * BELIEF + K * K + 1;

/// The storage of one step, in every lane.
pub(super) struct Link<'a> {
    /// The beliefs (m', S') and (W v, V).
    pub(super) filtered: &'a mut [f64],
    pub(super) backward: &'a mut [f64],
    /// J
    pub(super) smoother_gain: &'a mut [f64],
    /// 0 where the row begins a sequence, and 1 elsewhere.
    pub(super) continues: &'a mut [f64],
}

impl<'a> Link<'a> {
    /// Makes room for this many links.
    pub(super) fn reserve<S: Simd>(storage: &mut Vec<f64>, count: usize) {
        let length = MAX_LANES + count * VECTORS * S::F64_LANES;
        storage.resize(length.max(storage.len()), 0.0);
    }

    /// Link number `index`. Links are aligned, so that no vector lies across two cache lines.
    #[inline(always)]
    pub(super) fn at<S: Simd>(storage: &'a mut [f64], index: usize) -> Self {
        let (lanes, start) = (S::F64_LANES, storage.as_ptr().align_offset(8 * MAX_LANES));
        let link = &mut storage[start + index * VECTORS * lanes..][..VECTORS * lanes];
        let (filtered, rest) = link.split_at_mut(BELIEF * lanes);
        let (backward, rest) = rest.split_at_mut(BELIEF * lanes);
        let (smoother_gain, continues) = rest.split_at_mut(K * K * lanes);
        Self { filtered, backward, smoother_gain, continues }
    }
}
