//! The phases of a forecast. Given its phase, a row's successors are in states that do not depend on the
//! earlier rows. A phase is a state, and with durations also the step at which its spell began.

use std::ops::Range;

use crate::forecast::Origin;
use crate::linkage::row_of;

/// The oldest spells of a state go on as one phase, if each is less probable than this.
const NEGLIGIBLE: f64 = 1e-16;

#[derive(Clone, Debug)]
pub(crate) struct Phase {
    pub(crate) state: usize,
    pub(crate) probability: f64,
    /// The step at which the spell began, unless it was under way at the origin.
    first_step: Option<usize>,
    /// Its part of [`Phases::moves`].
    moves: Range<usize>,
}

/// The phases that the latest row may be in, in the order of their states, the oldest first.
pub(crate) struct Phases<'a> {
    origin: Origin<'a>,
    steps: usize,
    pub(crate) all: Vec<Phase>,
    /// The probabilities of the phases of the row before.
    pub(crate) before: Vec<f64>,
    moves: Vec<(usize, f64)>,
}

impl<'a> Phases<'a> {
    /// Those of the row before the forecast. With no belief there is one, which stands for the start.
    pub(crate) fn new(origin: Origin<'a>) -> Self {
        let phase =
            |(state, &probability)| Phase { state, probability, first_step: None, moves: 0..0 };
        let all = origin.belief.unwrap_or(&[1.0]).iter().enumerate().map(phase).collect();
        Self { origin, steps: 0, all, before: Vec::new(), moves: Vec::new() }
    }

    /// The phases of the row before that lead to this one, each with the chance that it does.
    pub(crate) fn sources(&self, phase: &Phase) -> &[(usize, f64)] {
        &self.moves[phase.moves.clone()]
    }

    /// The phases of each state in turn.
    pub(crate) fn by_state(&self) -> impl Iterator<Item = &[Phase]> {
        self.all.chunk_by(|a, b| a.state == b.state)
    }

    /// The chance that the spell of a phase ends after the latest row. Without durations it is 1.
    fn ending(&self, phase: &Phase, states: usize) -> f64 {
        let chances = match phase.first_step {
            Some(first) => row_of(self.origin.hazards, self.steps - first - 1, states),
            None if self.origin.belief.is_some() => row_of(self.origin.endings, self.steps, states),
            None => &[],
        };
        chances.get(phase.state).map_or(1.0, |chance| chance.min(1.0))
    }

    /// Moves on a row, with the probabilities that [`crate::linkage::Linkage::next`] gives.
    pub(crate) fn advance(&mut self, next: &[f64], states: usize) {
        let earlier = std::mem::take(&mut self.all);
        let endings = Vec::from_iter(earlier.iter().map(|phase| self.ending(phase, states)));
        self.before.splice(.., earlier.iter().map(|phase| phase.probability));
        self.moves.clear();
        for state in 0..states {
            for (from, phase) in earlier.iter().enumerate() {
                if phase.state == state && endings[from] < 1.0 {
                    self.push(state, phase.first_step, [(from, 1.0 - endings[from])]);
                }
            }
            // If the state does not depend on the one before, `next` has only one row.
            let moving = |from: usize| next[(earlier[from].state * states + state) % next.len()];
            let moves = (0..earlier.len()).map(|from| (from, endings[from] * moving(from)));
            self.push(state, Some(self.steps), moves);
        }
        self.steps += 1;
    }

    fn push(
        &mut self,
        state: usize,
        first_step: Option<usize>,
        moves: impl IntoIterator<Item = (usize, f64)>,
    ) {
        let start = self.moves.len();
        self.moves.extend(moves);
        let probability = self.moves[start..].iter().map(|&(from, p)| self.before[from] * p).sum();
        let phase = Phase { state, probability, first_step, moves: start..self.moves.len() };
        match self.all.last_mut() {
            Some(older)
                if older.state == state && older.probability.max(probability) < NEGLIGIBLE =>
            {
                (older.probability, older.moves.end) =
                    (older.probability + probability, phase.moves.end);
            }
            _ => self.all.push(phase),
        }
    }
}
