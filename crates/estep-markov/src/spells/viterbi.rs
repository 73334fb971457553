//! The most probable segmentation: the forward recursion in logarithms, with the best term in place of
//! each sum. Ages are dropped by the rule of [`super::ages`].

use std::ops::Range;

use estep_numeric::limits::require_room;
use estep_numeric::{Result, parallel};

use super::ages::{LEAST_HAZARD, NEGLIGIBLE};
use super::forward::{densest_within_reach, for_each_row};
use crate::block::Buffers;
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

/// The first of the largest values, with its place.
fn best(values: impl Iterator<Item = f64>) -> (usize, f64) {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.enumerate().fold((0, f64::NEG_INFINITY), better)
}

/// The best paths that are in one state at the latest row.
struct Candidates {
    duration: Duration,
    /// See [`Duration::log_hazards`].
    hazards: Vec<[f64; 2]>,
    /// The log joint density of the best path for each age of its spell, from age 1 on.
    scores: Vec<f64>,
}

impl Candidates {
    /// The age at which it is best to end the spell now, and the score of doing so. The others go on,
    /// and those that cannot matter are dropped.
    fn end_or_go_on(&mut self) -> (usize, f64) {
        if self.hazards.len() < self.scores.len() {
            self.hazards = self.duration.log_hazards(2 * self.scores.len() + 32);
            self.hazards.iter_mut().for_each(|logs| logs[0] = logs[0].max(LEAST_HAZARD.ln()));
        }
        let (index, ending) =
            best(self.scores.iter().zip(&self.hazards).map(|(score, logs)| score + logs[0]));
        let (top, margin) = (best(self.scores.iter().copied()).1, NEGLIGIBLE.ln());
        let matters = |(&score, logs): (&f64, &[f64; 2])| {
            score > top + margin || score + logs[0] > ending + margin
        };
        let kept =
            self.scores.iter().zip(&self.hazards).rposition(matters).map_or(0, |last| last + 1);
        self.scores.truncate(kept);
        self.scores.iter_mut().zip(&self.hazards).for_each(|(score, logs)| *score += logs[1]);
        (index + 1, ending)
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
    let new = |&duration| Candidates { duration, hazards: Vec::new(), scores: Vec::new() };
    let mut candidates: Vec<Candidates> = spells.durations.iter().map(new).collect();
    // For each row and state, the state and the length of the best spell before one that begins there.
    let mut before: Vec<[u32; 2]> = Vec::with_capacity(rows.len() * states);
    let (mut endings, mut tops, mut log_joint) = (vec![(0, 0.0); states], vec![0.0; states], 0.0);
    // The state and the age of the best spell that is under way. Its score is 0.
    let leader = |candidates: &[Candidates]| {
        let each = candidates.iter().map(|state| best(state.scores.iter().copied()));
        let state = best(each.clone().map(|(_, score)| score)).0;
        [state as u32, 1 + best(candidates[state].scores.iter().copied()).0 as u32]
    };
    for_each_row(
        trellis,
        rows.clone(),
        (&mut buffers.block, &mut buffers.states),
        |_, is_start, densities| {
            if is_start {
                before.extend(std::iter::repeat_n(leader(&candidates), states));
                candidates
                    .iter_mut()
                    .zip(spells.initial)
                    .for_each(|(state, p)| state.scores = vec![p.ln()]);
            } else {
                endings
                    .iter_mut()
                    .zip(&mut candidates)
                    .for_each(|(ending, state)| *ending = state.end_or_go_on());
                for (to, state) in candidates.iter_mut().enumerate() {
                    let (from, score) =
                        best((0..states).map(|from| endings[from].1 + logs[from * states + to]));
                    before.push([from as u32, endings[from].0 as u32]);
                    state.scores.insert(0, score);
                }
            }
            tops.iter_mut()
                .zip(&candidates)
                .for_each(|(top, state)| *top = best(state.scores.iter().copied()).1);
            let densest = densest_within_reach(&tops, densities)?;
            let top =
                best(tops.iter().zip(densities).map(|(top, density)| top + (density - densest))).1;
            for (state, density) in candidates.iter_mut().zip(densities) {
                state
                    .scores
                    .iter_mut()
                    .for_each(|score| *score = *score + (density - densest) - top);
            }
            log_joint += densest + top;
            Some(())
        },
    )?;

    let (mut path, mut end, mut spell) = (vec![0; rows.len()], rows.len(), leader(&candidates));
    while end > 0 {
        let [state, length] = spell.map(|number| number as usize);
        path[end - length..end].fill(state);
        end -= length;
        spell = before[end * states + state];
    }
    Ok(Path { states: path, log_joint })
}
