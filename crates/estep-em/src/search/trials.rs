//! The trial runs on one set of rows, the best optima that they found, and the final runs.

use estep_numeric::parallel;
use rand::RngExt;

use super::is_about_the_start;
use super::rule::Rule;
use super::trial::{Optimum, Rival, TrialData};
use crate::run::{Run, Runner};
use crate::stopping::FEWEST_UPDATES;
use crate::survey::Stage;
use crate::tuning::{BATCH, LEADERS, PRECISION, TRIAL_UPDATES};
use crate::{Diagnostic, Effort, Em, Error, Fit, Result, Search, Start, Stop};

/// Makes the start with a given number, and says under which prior its trial begins.
pub(super) type Starts<'a, M> = dyn Fn(usize) -> Result<(M, Stage)> + Sync + 'a;

pub(super) struct Trials<'a, M: Start> {
    em: &'a Em,
    data: TrialData<'a, M>,
    pub(super) rule: Rule,
    /// The best few distinct optima, best first.
    leaders: Vec<Optimum<M>>,
    /// The number of later runs that have converged to the best optimum since it was found.
    returns: usize,
    /// The score of every optimum so far.
    scores_seen: Vec<f64>,
    /// The best optimum of the last round that had not been seen before, with its score.
    pub(super) best_new: Option<(f64, M)>,
    pub(super) starts: usize,
    pub(super) moves: usize,
    pub(super) interrupted: bool,
    first_error: Option<Error>,
}

impl<'a, M: Start> Trials<'a, M> {
    pub(super) fn new(em: &'a Em, data: TrialData<'a, M>, effort: &Effort) -> Self {
        // A variational fit is given more states than it needs, so fewer runs are made for each.
        let patience =
            if em.variational { (effort.patience / 2).max(2 * BATCH) } else { effort.patience };
        let effort = &Effort { patience, ..*effort };
        Self {
            em,
            rule: Rule::new(em.search, effort, data.observations, data.prior.row_weight()),
            data,
            leaders: Vec::new(),
            returns: 0,
            scores_seen: Vec::new(),
            best_new: None,
            starts: 0,
            moves: 0,
            interrupted: false,
            first_error: None,
        }
    }

    /// Runs the winner of the trials on a subsample, and its close rivals, on these rows.
    ///
    /// The winner may have a redundant state, which EM would be slow to move to a cluster that the
    /// subsample missed. So if the winner has not converged after a few updates, its first `moves` are
    /// tried.
    pub(super) fn continue_from(
        &mut self,
        subsample: Trials<M>,
        moves: impl Fn(&M) -> Result<Vec<M>>,
    ) -> Result<()> {
        // Sampling error may have put these leaders in the wrong order.
        let close = subsample.best_score() - subsample.rule.sampling_error;
        let contenders = subsample.leaders.partition_point(|leader| leader.score >= close);
        let contenders = contenders.min(self.rule.patience / BATCH).max(1);
        (self.starts, self.moves, self.interrupted) =
            (subsample.starts, subsample.moves, subsample.interrupted);
        let mut models: Vec<M> =
            subsample.leaders.into_iter().map(|leader| leader.run.point.model).collect();
        self.run(1, FEWEST_UPDATES, &|_| Ok((models[0].clone(), Stage::Final)))?;
        let is_done = self.leaders.first().is_none_or(|best| best.run.stop != Stop::OutOfUpdates);
        if let Some(winner) = self.best().filter(|_| !is_done && !self.interrupted) {
            models[0] = winner.clone();
            let moves = moves(winner)?;
            self.run_round(&moves[..moves.len().min(BATCH)], None)?;
        }
        for (rank, model) in models.iter().enumerate().skip(usize::from(is_done)) {
            if self.leaders.is_empty() || (rank < contenders && !self.interrupted) {
                self.run(1, TRIAL_UPDATES, &|_| Ok((model.clone(), Stage::Final)))?;
            }
        }
        self.rule.restart();
        // If the winner has no close rival, the runs that came back to it on the subsample still count.
        self.returns = self.returns.max(if contenders > 1 { 0 } else { subsample.returns });
        self.require_any()
    }

    fn best_score(&self) -> f64 {
        self.leaders.first().map_or(f64::NEG_INFINITY, |best| best.score)
    }

    pub(super) fn best(&self) -> Option<&M> {
        self.leaders.first().map(|best| &best.run.point.model)
    }

    /// Whether the search may end early at a settled fit: at least as many runs have come back to it as
    /// there are leaders. A thorough search never ends early.
    pub(super) fn agree(&self) -> bool {
        !self.rule.is_thorough && self.returns >= self.leaders.len()
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.rule.runs_left(self.returns) > 0 && !self.interrupted
    }

    /// The error of the first run, if no run has succeeded.
    pub(super) fn require_any(&mut self) -> Result<()> {
        let error = self.first_error.take().filter(|_| self.leaders.is_empty());
        error.map_or(Ok(()), Err)
    }

    /// Runs the next batch of starts, but no more than `most`.
    pub(super) fn run_starts(&mut self, most: usize, draw: &Starts<M>) -> Result<()> {
        let (drawn, count) = (self.starts, most.min(self.data.batch));
        self.starts += count;
        self.run(count, TRIAL_UPDATES, &|index| draw(drawn + index)).map(drop)
    }

    /// Runs starts that are near an optimum already. They do not use up the patience.
    pub(super) fn run_given(&mut self, starts: &[M]) -> Result<()> {
        if !starts.is_empty() {
            self.run(starts.len(), TRIAL_UPDATES, &|index| {
                Ok((starts[index].clone(), Stage::Final))
            })?;
            self.rule.restart();
        }
        Ok(())
    }

    /// Runs the `moves` in batches, and fills the last batch with new starts if it can `draw` any.
    /// Ends as soon as a batch beats the best fit, and says whether one did.
    pub(super) fn run_round(&mut self, moves: &[M], draw: Option<&Starts<M>>) -> Result<bool> {
        let new_starts = if draw.is_some() { BATCH - moves.len() % BATCH } else { 0 };
        let (total, drawn, mut first) = (moves.len() + new_starts, self.starts, 0);
        self.best_new = None;
        while first < total && self.can_go_on() {
            let end = total.min(first + self.data.batch.min(self.rule.runs_left(self.returns)));
            self.moves += end.min(moves.len()).saturating_sub(first);
            self.starts = drawn + end.saturating_sub(moves.len());
            // The stronger prior smooths away some optima that are slightly higher, so a thorough search
            // does without it in half of its batches. Taking turns would keep step with the rounds, and
            // some kinds of move would never run without it.
            let is_plain =
                self.rule.is_thorough && crate::seeded((self.starts + self.moves) as u64).random();
            // On large data it would change nothing.
            let stage = if is_plain || self.data.batch == 1 { Stage::Final } else { Stage::Trial };
            let start = |index: usize| match (first + index).checked_sub(moves.len()).zip(draw) {
                Some((number, draw)) if is_plain => Ok((draw(drawn + number)?.0, stage)),
                Some((number, draw)) => draw(drawn + number),
                None => Ok((moves[first + index].clone(), stage)),
            };
            if self.run(end - first, TRIAL_UPDATES, &start)? {
                return Ok(true);
            }
            first = end;
        }
        Ok(false)
    }

    /// What the next trials have to beat, unless they are all to run to their end.
    fn rival(&self) -> Option<Rival> {
        // A run that is crossing a plateau looks hopeless, and would be abandoned wrongly. Moves can make
        // up for that, so until a move has been tried the first starts all run to their end.
        let is_early = self.data.batch > 1 && self.starts <= self.rule.patience + 1;
        if is_early && self.em.search != Search::None && self.moves == 0 {
            return None;
        }
        // The longest run among the leaders shows how long a good run may take on these data.
        let longest = self.leaders.iter().map(|leader| leader.run.e_steps).max()?;
        self.leaders.first().map(|best| Rival {
            score: best.score,
            merit: best.run.point.merit(),
            gain_on_release: best.gain_on_release,
            horizon: if self.rule.is_thorough { TRIAL_UPDATES } else { longest },
        })
    }

    /// Runs `count` trials side by side, and says whether one of them beat the best fit.
    fn run(&mut self, count: usize, updates: usize, start: &Starts<M>) -> Result<bool> {
        // Trials always use the prior. Without it, a symbol or a transition that is absent from a subsample
        // would get probability 0.
        let updates = if self.interrupted { 0 } else { self.em.iterations.min(updates) };
        let tolerance = self.em.tolerance.max(self.rule.tolerance / self.data.observations);
        let em = self.em.clone().iterations(updates).tolerance(tolerance);
        let (data, rule, rival) = (&self.data, &self.rule, self.rival());
        let outcomes = parallel::map(count, |index| data.trial(start(index)?, &em, rule, rival));

        let (same, mut gained) = (self.rule.same_optimum(), false);
        for outcome in outcomes {
            let found = match outcome {
                Ok(found) => found,
                Err(error) if is_about_the_start(&error) => {
                    self.rule.record(self.best_score(), updates as f64 * self.data.cost);
                    self.first_error.get_or_insert(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            self.interrupted |= found.run.stop == Stop::Interrupted;
            let lead = self.leaders.first().map_or(f64::INFINITY, |best| found.score - best.score);
            if lead > same {
                (gained, self.returns) = (true, 0);
            } else {
                self.returns += usize::from(lead >= -same);
            }
            if self.scores_seen.iter().all(|score| (score - found.score).abs() > same) {
                self.scores_seen.push(found.score);
                if self.best_new.as_ref().is_none_or(|&(score, _)| found.score > score) {
                    self.best_new = Some((found.score, found.run.point.model.clone()));
                }
            }
            let cycles = found.run.e_steps as f64 * self.data.cost;
            self.add_leader(found, same);
            self.rule.record(self.best_score(), cycles);
        }
        Ok(gained)
    }

    /// Two runs that end within `same` nats count as one optimum. The later takes the place of the earlier
    /// only if it is clearly higher, so that rounding decides nothing.
    fn add_leader(&mut self, found: Optimum<M>, same: f64) {
        let is_same = |leader: &Optimum<M>| (leader.score - found.score).abs() <= same;
        let is_outdone = |leader: &Optimum<M>| {
            found.score > leader.score + PRECISION * self.rule.tolerance
                && found.wasted_states <= leader.wasted_states
        };
        if !self.leaders.iter().filter(|leader| is_same(leader)).all(is_outdone) {
            return;
        }
        self.leaders.retain(|leader| !is_same(leader));
        let rank = self.leaders.partition_point(|leader| leader.score > found.score);
        self.leaders.insert(rank, found);
        // The best fit with no wasted state stays, and if possible one with no thin state, since it may be
        // preferred in the end.
        let whole = self.leaders.iter().enumerate().filter(|(_, leader)| leader.wasted_states == 0);
        let sound = whole.min_by_key(|(_, leader)| leader.is_thin).map(|(rank, _)| rank);
        if self.leaders.len() > LEADERS {
            self.leaders.remove(if sound == Some(LEADERS) { LEADERS - 1 } else { LEADERS });
        }
    }

    /// Runs the best optimum on with the caller's settings. The other leaders follow if the search
    /// is thorough, or if that run fails or ends below them.
    pub(super) fn finish(mut self) -> Result<Fit<M>> {
        let (em, prior, same) = (self.em, self.data.prior, self.rule.same_optimum());
        let mut leaders = std::mem::take(&mut self.leaders);
        let (mut finished, mut unfinished) = (Vec::<Optimum<M>>::new(), Vec::new());
        // A fit with a duplicate or nearly empty state is a good basis for moves, but a poor result. So in
        // this final ranking each such state costs one nat per observation.
        let worth =
            |found: &Optimum<M>| found.score - found.wasted_states as f64 * self.data.observations;
        leaders.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        for leader in leaders {
            let to_beat = finished.first().map_or(f64::NEG_INFINITY, worth);
            let may_win = self.rule.is_thorough || to_beat < worth(&leader) - same;
            if !finished.is_empty() && (self.interrupted || !may_win) {
                unfinished.push(leader);
                continue;
            }
            let runner = Runner::new(em, em.has_prior().then_some(prior))
                .giving_up_below(to_beat, em.iterations);
            let outcome = self.data.with_e_steps(|steps| match em.has_prior() {
                _ if self.interrupted => Ok(leader.run),
                true if !leader.run.gave_up => runner.resume(leader.run, steps),
                _ => runner.resume_under_new_prior(leader.run, steps),
            });
            match outcome {
                Ok(run) => {
                    self.interrupted |= run.stop == Stop::Interrupted;
                    // Of two runs to one optimum the earlier stays, so that rounding decides nothing.
                    let found = self.data.rank(run);
                    let lead = (worth(&found) - to_beat) / self.data.observations;
                    let place = if lead > em.tolerance / PRECISION { 0 } else { finished.len() };
                    finished.insert(place, found);
                }
                Err(error) if is_about_the_start(&error) => {
                    self.first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        self.leaders = finished;
        self.require_any()?;

        let Optimum { run: mut best, is_thin, .. } = self.leaders.remove(0);
        if self.interrupted {
            best.stop = Stop::Interrupted;
        }
        let has_levelled_off = |other: &&Optimum<M>| matches!(other.run.trace[..], [.., a, b] if b - a < self.rule.tolerance);
        let runner_up = (self.leaders.iter().chain(&unfinished))
            .filter(has_levelled_off)
            .filter(|_| em.temperature == 1.0 && !best.point.has_chosen_prior)
            .map(|other| other.run.point.data_term)
            .find(|&other| other < best.point.data_term - same);
        let into_fit =
            |run: Run<M>| self.data.with_e_steps(|steps| run.into_fit(em, Some(prior), steps));
        let mut fit = into_fit(best)?;
        // Under its prior a thin state may widen into an ordinary one. The fit has then left the optimum
        // that won, and may be below another.
        let is_shrunk = |found: &Diagnostic| matches!(found, Diagnostic::Shrunk { .. });
        if is_thin && !self.interrupted && !fit.diagnostics.iter().any(is_shrunk) {
            let is_better = |other: &Optimum<M>| {
                !other.is_thin
                    && other.wasted_states == 0
                    && other.run.point.data_term > fit.log_likelihood
            };
            if let Some(other) = self.leaders.into_iter().find(is_better) {
                fit = into_fit(other.run)?;
            }
        }
        let runner_up = runner_up.filter(|&other| other < fit.log_likelihood);
        Ok(Fit { starts: self.starts, moves: self.moves, runner_up, ..fit })
    }
}
