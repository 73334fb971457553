//! What the scaled recursions do differently when each row has its own transitions, which come as
//! a strip for each pair of states.

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, Simd};
use estep_logspace::strip::Strip;

use super::frame::Frame;

/// Σᵢ inputs\[i\] · entry(i, j) at step `t`, for the J outputs j from `first` on.
/// Entry (i, j) is strip `i * strides[0] + j * strides[1]` of the transitions.
#[inline(always)]
pub(super) fn product<S: Simd, const J: usize>(
    simd: S,
    (transitions, strides): (&[Strip], [usize; 2]),
    first: usize,
    inputs: &[Strip],
    t: usize,
) -> [Lanes<S>; J] {
    let mut sums = [Lanes::splat(simd, 0.0); J];
    for (i, input) in inputs.iter().enumerate() {
        let input = input.load(simd, t);
        for j in 0..J {
            if first + j < inputs.len() {
                let entry = &transitions[i * strides[0] + (first + j) * strides[1]];
                sums[j] = input.mul_add(entry.load(simd, t), sums[j]);
            }
        }
    }
    sums
}

kernel! {
    /// After the backward recursion, sets `moves` to ξₜ(i, j) = αₜ₋₁(i) Aᵢⱼ uₜ(j) and adds their sums
    /// to the first K rows of `counts`.
    ///
    /// The next row gets the sum of uₜ over the starts of sequences. The last row gets its sum over
    /// all steps, which as α sums to 1 bounds the uses of the floor, whichever entries were small.
    pub(super) fn count(simd, frame: &Frame<'_>, moves: &mut [Strip], counts: &mut [f64]) {
        let (states, slots) = (frame.emissions.len(), frame.block.slots());
        for (from, before) in frame.before[..states].iter().enumerate() {
            for (to, u) in frame.emissions.iter().enumerate() {
                let (pair, mut sum) = (from * states + to, Lanes::splat(simd, 0.0));
                let (transition, moves) = (&frame.transitions[pair], &mut moves[pair]);
                for v in 0..Strip::vectors::<S>(slots) {
                    let xi = before.load(simd, v) * u.load(simd, v) * transition.load(simd, v);
                    moves.store(v, xi);
                    sum += xi;
                }
                moves.clear_tail(slots);
                counts[pair] += sum.sum();
            }
        }
        for (to, u) in frame.emissions.iter().enumerate() {
            let (mut at_starts, mut everywhere) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
            for v in 0..Strip::vectors::<S>(slots) {
                at_starts = u.load(simd, v).mul_add(frame.before[states].load(simd, v), at_starts);
                everywhere += u.load(simd, v);
            }
            counts[states * states + to] += at_starts.sum();
            counts[(states + 1) * states + to] += everywhere.sum();
        }
    }
}
