//! The most probable path: δₜ(j) = maxᵢ [δₜ₋₁(i) + ln Aᵢⱼ] + ln p(xₜ | j).

use std::ops::Range;

use estep_logspace::kernel;
use estep_logspace::simd::{Lanes, MAX_LANES, Simd};
use estep_logspace::strip::Strip;
use estep_numeric::limits::require_room;
use estep_numeric::{Error, Result, parallel};

use super::edges::Edges;
use super::forward::add_densities;
use super::reader::{Reader, padded};
use crate::block::blocks;
use crate::chain::Trellis;
use crate::posterior::Path;

/// δ is shifted back to a maximum of 0 only when its maximum has fallen below this. Shifting at every row
/// would lengthen the chain of dependent operations, and at this size a rounding error is still under
/// 10⁻¹³.
const LOWEST: f64 = -256.0;
/// The low bits of 2⁵² + n are the integer n, so a count that starts here needs no conversion.
const INTEGER_BITS: f64 = (1u64 << 52) as f64;

pub(crate) fn viterbi(trellis: Trellis<'_>) -> Result<Path> {
    let (edges, sequences) = (&Edges::for_maxima(trellis.chain), trellis.sequences);
    // Backtracking stores a 16-bit back-pointer, a quarter of an `f64`, for each state at each row.
    require_room("rows", sequences.longest, trellis.states / 4)?;
    let parts = parallel::map(sequences.groups.len(), |group| {
        let rows = sequences.groups[group].clone();
        sequences.buffers.with(|buffers| decode(Reader::new(trellis, edges, buffers), rows))
    });
    let mut path = Path { states: Vec::with_capacity(sequences.rows), log_joint: 0.0 };
    for part in parts {
        let (states, log_joint) = part?;
        path.states.extend(states.into_iter().map(usize::from));
        path.log_joint += log_joint;
    }
    Ok(path)
}

/// The forward pass over some whole sequences.
struct Decoder {
    /// δ less `offset`, and room for the next δ before its densities are added. Both are padded.
    delta: Vec<f64>,
    predicted: Vec<f64>,
    offset: f64,
    /// For each row and state, the number of the transition by which the best path arrives.
    arrivals: Vec<u16>,
    /// The best last state of each sequence that has ended, with the row after it. The first entry
    /// only marks where the first sequence starts.
    ends: Vec<(usize, usize)>,
}

/// The first state with the largest δ.
fn best_state(delta: &[f64]) -> usize {
    (1..delta.len()).fold(0, |best, k| if delta[k] > delta[best] { k } else { best })
}

/// The best path through some whole sequences, and its ln p(x, s).
fn decode(mut reader: Reader<'_>, rows: Range<usize>) -> Result<(Vec<u16>, f64)> {
    let states = reader.trellis.states;
    let zeros = vec![0.0; padded(states)];
    let mut decoder = Decoder {
        delta: zeros.clone(),
        predicted: zeros,
        offset: 0.0,
        arrivals: vec![0; rows.len() * states + MAX_LANES],
        ends: Vec::new(),
    };
    for block in blocks(rows.clone()) {
        reader.read(block.clone())?;
        advance(&mut decoder, &mut reader, block.start - rows.start, block.len())
            .map_err(|slot| Error::Impossible { row: block.start + slot })?;
    }
    let last = best_state(&decoder.delta[..states]);
    decoder.ends.push((last, rows.len()));

    let (mut path, edges) = (vec![0; rows.len()], &*reader.edges);
    for pair in decoder.ends.windows(2) {
        let (first, (mut state, end)) = (pair[0].1, pair[1]);
        for row in (first..end).rev() {
            path[row] = state as u16;
            state = edges.source(state, usize::from(decoder.arrivals[row * states + state]));
        }
    }
    Ok((path, decoder.offset + decoder.delta[last]))
}

kernel! {
    /// Takes in the `count` rows of a block, which follow `done` others, or gives the slot of an
    /// impossible one.
    fn advance(simd, decoder: &mut Decoder, reader: &mut Reader<'_>, done: usize, count: usize) -> Result<(), usize> {
        let (states, mut densest) = (reader.trellis.states, Strip::default());
        for v in 0..Strip::vectors::<S>(count) {
            let mut top = Lanes::splat(simd, f64::MIN);
            for strip in &reader.buffers.states[..states] {
                top = top.max(strip.load(simd, v));
            }
            densest.store(v, top);
        }
        // A known K unrolls the loops, which for a few states cost more than the arithmetic.
        match states {
            2 => advance_rows(simd, 2, decoder, reader, done, &densest[..count]),
            3 => advance_rows(simd, 3, decoder, reader, done, &densest[..count]),
            4 => advance_rows(simd, 4, decoder, reader, done, &densest[..count]),
            _ => advance_rows(simd, states, decoder, reader, done, &densest[..count]),
        }
    }
}

/// `densest` has the largest log-density of each row, which is taken out of the others.
#[inline(always)]
fn advance_rows<S: Simd>(
    simd: S,
    states: usize,
    decoder: &mut Decoder,
    reader: &mut Reader<'_>,
    done: usize,
    densest: &[f64],
) -> Result<(), usize> {
    let (vectors, width) = (states.div_ceil(S::F64_LANES), padded(states));
    let (delta, predicted) = (&mut decoder.delta[..width], &mut decoder.predicted[..width]);
    let (arrivals, mut offset) = (&mut decoder.arrivals[done * states..], decoder.offset);
    let never = Lanes::splat(simd, f64::NEG_INFINITY);
    for slot in 0..densest.len() {
        reader.enter(slot);
        let edges = &*reader.edges;
        let densities = &reader.buffers.log_densities[slot * width..][..width];
        if reader.starts[slot] {
            let best = best_state(&delta[..states]);
            offset += delta[best];
            decoder.ends.push((best, done + slot));
            predicted[..edges.initial.len()].copy_from_slice(&edges.initial);
        } else {
            // The lanes past the last state run into the next row, which overwrites them.
            let arrivals = &mut arrivals[slot * states..][..vectors * S::F64_LANES];
            for v in 0..vectors {
                let mut index = Lanes::splat(simd, INTEGER_BITS);
                let (mut best, mut arrival, mut lanes) = (never, index, [0.0; MAX_LANES]);
                edges.for_each_term(
                    simd,
                    v,
                    &delta[..states],
                    #[inline(always)]
                    |_, term| {
                        arrival = best.less_than(term).select(index, arrival);
                        best = best.max(term);
                        index += 1.0;
                    },
                );
                best.store(predicted, v);
                arrival.store(&mut lanes, 0);
                for lane in 0..S::F64_LANES.min(states) {
                    arrivals[v * S::F64_LANES + lane] = lanes[lane].to_bits() as u16;
                }
            }
        }
        let mut top = never;
        for v in 0..vectors {
            let density = Lanes::load(simd, densities, v) - densest[slot];
            let joint = Lanes::load(simd, predicted, v) + density;
            joint.store(delta, v);
            top = top.max(joint);
        }
        if top.largest() > LOWEST {
            offset += densest[slot];
            continue;
        }
        offset += add_densities(simd, edges, densities, predicted);
        delta.copy_from_slice(predicted);
        if !offset.is_finite() {
            return Err(slot);
        }
    }
    decoder.offset = offset;
    Ok(())
}
