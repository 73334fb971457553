//! The transition matrix for one time step, laid out with one destination state in each SIMD lane.
//!
//! An edge is one transition into each state of a vector. In a dense chain, edge number i comes from
//! state i in every lane. A sparse chain lists only its nonzero transitions, with the state that each
//! comes from, so that a step costs time in proportion to their number.

use std::ops::Range;

use estep_logspace::simd::{self, Lanes, MAX_LANES, Simd};
use estep_logspace::strip::Strip;
use estep_logspace::{kernel, ln};
use estep_numeric::{Error, Result};

use crate::chain::Chain;
use crate::softmax::CUTOFF;

/// The transitions at a temperature T. Every row of K numbers is padded to whole vectors.
#[derive(Clone, Debug)]
pub(super) struct Edges {
    pub(super) states: usize,
    pub(super) lanes: usize,
    /// 1 / T
    pub(super) sharpness: f64,
    /// ln p(s₁) / T
    pub(super) initial: Vec<f64>,
    /// The edges into each vector of states. There is at least one.
    pub(super) into: Vec<Range<usize>>,
    /// A vector of ln A / T for each edge, with −∞ in the lanes that have no such transition.
    logs: Vec<f64>,
    /// The states that each edge comes from. It is empty if the chain is dense.
    sources: Vec<[u16; MAX_LANES]>,
    /// The rows of A^(1/T), if the chain is dense and the edges are for sums.
    pub(super) probabilities: Vec<f64>,
}

impl Edges {
    /// For sums over the paths. A term costs an exponential unless the chain is dense.
    pub(super) fn for_sums(chain: Chain<'_>, temperature: f64) -> Self {
        let mut edges = Self::new(chain, temperature, 2);
        if edges.is_dense() {
            edges.probabilities = vec![0.0; edges.logs.len()];
            exponentiate(&mut edges);
        }
        edges
    }

    /// For Viterbi. A term costs only an addition and a comparison, so the sparse layout is used only for
    /// very sparse chains.
    pub(super) fn for_maxima(chain: Chain<'_>) -> Self {
        Self::new(chain, 1.0, 8)
    }

    /// The chain counts as sparse if at most one in `sparsity` of its transitions is nonzero.
    fn new(chain: Chain<'_>, temperature: f64, sparsity: usize) -> Self {
        let (states, lanes) = (chain.states(), simd::lanes());
        let matrix = chain.transitions.constant().unwrap_or_default();
        let nonzero = matrix.iter().filter(|&&p| p > 0.0).count();
        let is_dense = matrix.is_empty() || nonzero * sparsity > states * states;
        let (mut logs, mut sources, mut into) = (Vec::new(), Vec::new(), Vec::new());
        for first in (0..states).step_by(lanes) {
            let start = logs.len() / lanes;
            let mut end = start + if is_dense { states } else { 1 };
            let mut next = [start; MAX_LANES];
            logs.resize(end * lanes, 0.0);
            for (from, row) in matrix.chunks(states).enumerate() {
                let row = &row[first..states.min(first + lanes)];
                if is_dense {
                    logs[(start + from) * lanes..][..row.len()].copy_from_slice(row);
                    continue;
                }
                for (lane, &probability) in row.iter().enumerate().filter(|(_, p)| **p > 0.0) {
                    end = end.max(next[lane] + 1);
                    logs.resize(end * lanes, 0.0);
                    sources.resize(end, [0; MAX_LANES]);
                    logs[next[lane] * lanes + lane] = probability;
                    sources[next[lane]][lane] = from as u16;
                    next[lane] += 1;
                }
            }
            sources.resize(if is_dense { 0 } else { end }, [0; MAX_LANES]);
            into.push(start..end);
        }
        let mut initial = chain.initial.to_vec();
        initial.resize(into.len() * lanes, 0.0);
        let sharpness = temperature.recip();
        for probabilities in [&mut logs, &mut initial] {
            ln(probabilities);
            probabilities.iter_mut().for_each(|log| *log *= sharpness);
        }
        Self { states, lanes, sharpness, initial, into, logs, sources, probabilities: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn is_dense(&self) -> bool {
        self.sources.is_empty()
    }

    /// The number of edges times the lanes.
    pub(super) fn size(&self) -> usize {
        self.logs.len()
    }

    /// Sets a dense chain's transition matrix to that of one time step, row `slot` of a block. Strip
    /// `i * K + j` holds ln P(i → j) for each row. These are divided by the temperature.
    pub(super) fn load(&mut self, strips: &[Strip], slot: usize) {
        for (from, strips) in strips.chunks(self.states).enumerate() {
            for (v, strips) in strips.chunks(self.lanes).enumerate() {
                let edge = &mut self.logs[(v * self.states + from) * self.lanes..];
                edge.iter_mut().zip(strips).for_each(|(log, of)| *log = of[slot] * self.sharpness);
            }
        }
        if !self.probabilities.is_empty() {
            exponentiate(self);
        }
    }

    /// The state that transition number `index` into a state comes from.
    #[inline(always)]
    pub(super) fn source(&self, to: usize, index: usize) -> usize {
        if self.is_dense() {
            return index;
        }
        usize::from(self.sources[self.into[to / self.lanes].start + index][to % self.lanes])
    }

    /// Each transition into a state: where it comes from, its place among all the lanes of all the
    /// edges, and its logarithm.
    pub(super) fn arriving(&self, to: usize) -> impl Iterator<Item = (usize, usize, f64)> {
        let (edges, lane) = (self.into[to / self.lanes].clone(), to % self.lanes);
        let places = edges.map(move |edge| edge * self.lanes + lane).enumerate();
        places.map(move |(index, place)| (self.source(to, index), place, self.logs[place]))
    }

    /// Calls `visit(index, ln αᵢ + ln Aᵢⱼ)` for each edge into vector `v` of the states. The index
    /// counts from the first such edge. `log_alpha` has exactly K entries.
    #[inline(always)]
    pub(super) fn for_each_term<S: Simd>(
        &self,
        simd: S,
        v: usize,
        log_alpha: &[f64],
        mut visit: impl FnMut(usize, Lanes<S>),
    ) {
        if self.is_dense() {
            let size = log_alpha.len() * S::F64_LANES;
            let logs = &self.logs[v * size..][..size];
            for from in 0..log_alpha.len() {
                visit(from, Lanes::load(simd, logs, from) + log_alpha[from]);
            }
            return;
        }
        let Range { start, end } = self.into[v];
        let sources = &self.sources[start..end];
        let logs = &self.logs[start * S::F64_LANES..][..sources.len() * S::F64_LANES];
        for index in 0..sources.len() {
            let mut gathered = [0.0; MAX_LANES];
            for lane in 0..S::F64_LANES {
                gathered[lane] = log_alpha[usize::from(sources[index][lane])];
            }
            visit(index, Lanes::load(simd, logs, index) + Lanes::load(simd, &gathered, 0));
        }
    }

    /// Adds each lane of `values` to the entry of `sums` for the state that it comes from.
    #[inline(always)]
    pub(super) fn add_by_source<S: Simd>(
        &self,
        (v, edge): (usize, usize),
        values: Lanes<S>,
        sums: &mut [f64],
    ) {
        if self.is_dense() {
            sums[edge - v * self.states] += values.sum();
            return;
        }
        let mut lanes = [0.0; MAX_LANES];
        values.store(&mut lanes, 0);
        for lane in 0..S::F64_LANES {
            sums[usize::from(self.sources[edge][lane])] += lanes[lane];
        }
    }
}

kernel! {
    /// Sets the probabilities of a dense chain from its logarithms.
    fn exponentiate(simd, edges: &mut Edges) {
        let vectors = edges.into.len();
        for v in 0..vectors {
            for from in 0..edges.states {
                let log = Lanes::load(simd, &edges.logs, v * edges.states + from);
                log.exp_above(CUTOFF).store(&mut edges.probabilities, from * vectors + v);
            }
        }
    }
}

/// Refuses varying transitions into these rows whose logarithms came out as NaN.
pub(super) fn require_numbers(strips: &[Strip], rows: Range<usize>) -> Result<()> {
    for strip in strips {
        let logs = &strip[..rows.len()];
        if logs.iter().fold(false, |any, log| any | log.is_nan()) {
            let row = rows.start + logs.iter().take_while(|log| !log.is_nan()).count();
            let reason = format!("the log-odds of a move into row {row} are NaN or +∞");
            return Err(Error::parameter("transitions", reason));
        }
    }
    Ok(())
}
