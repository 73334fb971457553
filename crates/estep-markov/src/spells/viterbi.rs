//! The most probable segmentation: the forward recursion in logarithms, with the best term in place of
//! each sum. Ages are dropped by the rule of [`super::ages`], and of those beyond the cut only the best
//! is kept.

use std::ops::Range;

use estep_numeric::limits::require_room;
use estep_numeric::{Error, Result, parallel};

use super::ages::NEGLIGIBLE;
use super::forward::{densest_within_reach, read};
use super::hazards::{LEAST_HAZARD, cut};
use crate::block::{Buffers, blocks};
use crate::chain::{Spells, Trellis};
use crate::duration::Duration;
use crate::posterior::Path;

pub(crate) fn viterbi(trellis: Trellis<'_>, spells: Spells<'_>) -> Result<Path> {
    let sequences = trellis.sequences;
    require_room("rows", sequences.longest, trellis.states)?;
    let parts = parallel::map(sequences.groups.len(), |group| {
        sequences
            .buffers
            .with(|buffers| decode(trellis, spells, sequences.groups[group].clone(), buffers))
    });
    let mut path = Path { states: Vec::with_capacity(sequences.rows), log_joint: 0.0 };
    for part in parts {
        let part = part?;
        path.states.extend(part.states);
        path.log_joint += part.log_joint;
    }
    Ok(path)
}

/// The first of the choices with the largest score.
fn best(choices: impl Iterator<Item = (usize, f64)>) -> (usize, f64) {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    choices.fold((0, f64::NEG_INFINITY), better)
}

/// The best paths that are in one state at the latest row.
struct Candidates {
    duration: Duration,
    /// See [`Duration::log_hazards`] and [`cut`].
    hazards: Vec<[f64; 2]>,
    cut: Option<usize>,
    /// Each age of the spell, the youngest first, with the log joint density of its best path.
    spells: Vec<(usize, f64)>,
}

impl Candidates {
    /// The age with the best score, and that score.
    fn leader(&self) -> (usize, f64) {
        best(self.spells.iter().copied())
    }

    /// The age at which it is best to end the spell now, and the score of doing so. The others go on,
    /// and those that cannot matter are dropped.
    fn end_or_go_on(&mut self) -> (usize, f64) {
        let oldest = self.spells.last().map_or(0, |spell| spell.0);
        if self.hazards.len() < oldest {
            self.hazards = self.duration.log_hazards(2 * oldest + 32);
            self.hazards.iter_mut().for_each(|logs| logs[0] = logs[0].max(LEAST_HAZARD.ln()));
            self.cut = cut(&self.hazards);
        }
        let ended = |&(age, score): &(usize, f64)| (age, score + self.hazards[age - 1][0]);
        let ending = best(self.spells.iter().map(ended));
        let (top, margin) = (self.leader().1, NEGLIGIBLE.ln());
        let matters =
            |spell: &(usize, f64)| spell.1 > top + margin || ended(spell).1 > ending.1 + margin;
        self.spells.truncate(self.spells.iter().rposition(matters).map_or(0, |last| last + 1));
        if let Some(cut) = self.cut.filter(|&cut| cut < self.spells.len()) {
            let tail = best(self.spells.drain(cut..));
            self.spells.push(tail);
        }
        for (age, score) in &mut self.spells {
            (*age, *score) = (*age + 1, *score + self.hazards[*age - 1][1]);
        }
        ending
    }
}

/// The best path through some whole sequences.
fn decode(
    trellis: Trellis<'_>,
    spells: Spells<'_>,
    rows: Range<usize>,
    buffers: &mut Buffers,
) -> Result<Path> {
    let (states, logs) = (trellis.states, Vec::from_iter(spells.matrix.iter().map(|p| p.ln())));
    let new =
        |&duration| Candidates { duration, hazards: Vec::new(), cut: None, spells: Vec::new() };
    let mut candidates: Vec<Candidates> = spells.durations.iter().map(new).collect();
    // For each row and state, the state and the length of the best spell before one that begins there.
    let mut before: Vec<[u32; 2]> = Vec::with_capacity(rows.len() * states);
    let (mut endings, mut tops, mut log_joint) = (vec![(0, 0.0); states], vec![0.0; states], 0.0);
    // The state and the age of the best spell that is under way. Its score is 0.
    let leader = |candidates: &[Candidates]| {
        let state = best(candidates.iter().map(|state| state.leader().1).enumerate()).0;
        [state as u32, candidates[state].leader().0 as u32]
    };
    let mut densities = vec![0.0; states];
    for block in blocks(rows.clone()) {
        let (starts, strips) = read(trellis, block.clone(), buffers);
        for (slot, row) in block.enumerate() {
            densities.iter_mut().zip(strips).for_each(|(density, strip)| *density = strip[slot]);
            if starts[slot] {
                before.extend(std::iter::repeat_n(leader(&candidates), states));
                candidates
                    .iter_mut()
                    .zip(spells.initial)
                    .for_each(|(state, p)| state.spells = vec![(1, p.ln())]);
            } else {
                endings
                    .iter_mut()
                    .zip(&mut candidates)
                    .for_each(|(ending, state)| *ending = state.end_or_go_on());
                for (to, state) in candidates.iter_mut().enumerate() {
                    let (from, score) = best(
                        (0..states).map(|from| (from, endings[from].1 + logs[from * states + to])),
                    );
                    before.push([from as u32, endings[from].0 as u32]);
                    state.spells.insert(0, (1, score));
                }
            }
            tops.iter_mut().zip(&candidates).for_each(|(top, state)| *top = state.leader().1);
            let densest =
                densest_within_reach(&tops, &densities).ok_or(Error::Impossible { row })?;
            let scores =
                tops.iter().zip(&densities).map(|(top, density)| top + (density - densest));
            let top = best(scores.enumerate()).1;
            for (state, density) in candidates.iter_mut().zip(&densities) {
                state
                    .spells
                    .iter_mut()
                    .for_each(|(_, score)| *score = *score + (density - densest) - top);
            }
            log_joint += densest + top;
        }
    }

    let (mut path, mut end, mut spell) = (vec![0; rows.len()], rows.len(), leader(&candidates));
    while end > 0 {
        let [state, length] = spell.map(|number| number as usize);
        path[end - length..end].fill(state);
        end -= length;
        spell = before[end * states + state];
    }
    Ok(Path { states: path, log_joint })
}
