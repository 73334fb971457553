//! Paths from the posterior, by forward filtering and backward sampling:
//! p(sₜ₋₁ = i | sₜ = j, x) ∝ αₜ₋₁(i) Aᵢⱼ.
//!
//! All the draws go back together, so that each of those distributions is worked out once.

use estep_numeric::Result;
use estep_numeric::limits::require_room;

use super::edges::Edges;
use super::filter::filter_each;
use super::reader::Reader;
use crate::block::blocks;
use crate::chain::Trellis;

/// A distribution to draw from, as the running sums of its unnormalised probabilities.
#[derive(Clone, Default)]
struct Cumulative(Vec<f64>);

impl Cumulative {
    fn set(&mut self, log_odds: impl Iterator<Item = f64>) {
        self.0.clear();
        self.0.extend(log_odds);
        let (top, mut sum) = (self.0.iter().copied().fold(f64::MIN, f64::max), 0.0);
        for entry in &mut self.0 {
            sum += (*entry - top).exp();
            *entry = sum;
        }
    }

    #[inline]
    fn draw(&self, uniform: f64) -> usize {
        // The target is below the total, so the first sum above it belongs to a possible outcome.
        let target = uniform.clamp(0.0, 1.0 - f64::EPSILON) * self.0[self.0.len() - 1];
        (0..self.0.len() - 1).fold(0, |below, at| below + usize::from(self.0[at] <= target))
    }
}

pub(crate) fn sample_paths(
    trellis: Trellis<'_>,
    draws: usize,
    uniform: &mut dyn FnMut() -> f64,
) -> Result<Vec<usize>> {
    let (rows, states) = (trellis.sequences.rows, trellis.states);
    require_room("draws", rows, draws.saturating_add(states))?;
    let mut log_alphas = Vec::with_capacity(rows * states);
    filter_each(trellis, &mut |_, _, belief| log_alphas.extend(&belief.log_alpha[..states]))?;

    let (mut paths, mut current) = (vec![0; draws * rows], vec![0; draws]);
    // The distribution of the state before each state, and the row that it was last worked out for.
    let (mut before, mut known_at) = (vec![Cumulative::default(); states], vec![0; states]);
    let (mut last, mut is_last) = (Cumulative::default(), true);
    let edges = Edges::for_maxima(trellis.chain);
    trellis.sequences.buffers.with(|buffers| {
        let mut reader = Reader::new(trellis, &edges, buffers);
        for block in blocks(0..rows).rev() {
            reader.select(block.clone())?;
            for (slot, row) in block.enumerate().rev() {
                if std::mem::replace(&mut is_last, reader.starts[slot]) {
                    last.set(log_alphas[row * states..][..states].iter().copied());
                    current.fill_with(|| last.draw(uniform()));
                }
                for (path, &state) in paths.chunks_exact_mut(rows).zip(&current) {
                    path[row] = state;
                }
                if reader.starts[slot] {
                    continue;
                }
                reader.enter(slot);
                let (edges, log_alpha) = (&*reader.edges, &log_alphas[(row - 1) * states..]);
                for state in &mut current {
                    if std::mem::replace(&mut known_at[*state], row) != row {
                        let arriving = edges.arriving(*state);
                        before[*state].set(arriving.map(|(from, _, log)| log_alpha[from] + log));
                    }
                    *state = edges.source(*state, before[*state].draw(uniform()));
                }
            }
        }
        Ok(paths)
    })
}
