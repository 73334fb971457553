//! Forward-backward at temperature 0, where the posterior is certain of the best path.

use std::ops::Range;

use estep_logspace::strip::{BLOCK, Strip};
use estep_numeric::parallel::Pieces;
use estep_numeric::{Merge, Result};

use crate::block::{Buffers, blocks};
use crate::chain::Trellis;
use crate::posterior::{Expectation, Goal, Path, Posterior, SpellCounts, Task, Visit};

pub(crate) fn count<S: Merge + Send>(
    trellis: Trellis<'_>,
    Path { states: path, log_joint }: Path,
    task: &Task<'_, S>,
) -> Result<Expectation<S>> {
    let states = trellis.states;
    let counted = if task.goal == Goal::Smooth { path.len() } else { 0 };
    let sum = Pieces::new(counted, 16 * BLOCK).sum(|rows| {
        let mut sum = (task.zero)();
        trellis.sequences.buffers.with(|buffers| {
            show_path(trellis, &path, rows, buffers, &mut |block| (task.add)(&mut sum, block));
        });
        Result::<_>::Ok(sum)
    })?;
    let mut counts = Expectation { objective: log_joint, ..Expectation::zero(states, sum) };
    let has_spells = trellis.chain.spells().is_some();
    counts.spells = vec![SpellCounts::default(); if has_spells { states } else { 0 }];
    for rows in trellis.sequences.iter().take(counted) {
        counts.initial[path[rows.start]] += 1.0;
        let mut spells = path[rows].chunk_by(|a, b| a == b).peekable();
        while let Some(spell) = spells.next() {
            let (state, next) = (spell[0], spells.peek());
            match has_spells {
                true => counts.spells[state].add(spell.len(), next.is_none(), 1.0),
                false => counts.transitions[state * (states + 1)] += (spell.len() - 1) as f64,
            }
            next.iter().for_each(|next| counts.transitions[state * states + next[0]] += 1.0);
        }
    }
    Ok(counts)
}

/// Gives `visit` some rows of a path, as posteriors that are all 0 or 1.
fn show_path(
    trellis: Trellis<'_>,
    path: &[usize],
    rows: Range<usize>,
    buffers: &mut Buffers,
    visit: &mut Visit,
) {
    let Trellis { chain, sequences, states, .. } = trellis;
    for rows in blocks(rows) {
        buffers.block.select(rows.clone());
        chain.transitions.load::<false>(states, &mut buffers.block, &mut buffers.transitions);
        let strips = Strip::reuse(&mut buffers.states, states);
        let moves = Strip::reuse(&mut buffers.moves, buffers.transitions.len());
        strips.iter_mut().chain(&mut *moves).for_each(|strip| strip.fill(0.0));
        let mut starts = sequences.starts_in(rows.clone()).peekable();
        for (slot, row) in rows.enumerate() {
            strips[path[row]][slot] = 1.0;
            if !moves.is_empty() && starts.next_if_eq(&row).is_none() {
                moves[path[row - 1] * states + path[row]][slot] = 1.0;
            }
        }
        visit(Posterior::in_buffers(buffers, states));
    }
}
