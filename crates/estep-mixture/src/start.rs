//! Starts and moves for the search.

use estep_em::Hyperparameter::WeightCounts;
use estep_em::{Effort, Interest, Moves, Problem, Start};
use estep_latent::{Assigner, effort, interest, shares_of, window};

use crate::faer::Mat;
use crate::rand::RngExt;
use crate::{Data, Family, Logits, Mixture, Random, Result};

impl<F: Family> Mixture<F> {
    fn assigner<'a>(&'a self, problem: &'a Problem<Self>) -> Assigner<'a, F> {
        let Problem { data, prepared, prior, .. } = *problem;
        let (packed, sequential) = (&prepared.packed, self.is_by_subject);
        Assigner { family: &self.family, data, packed, prior, sequential }
    }

    /// The mixture of a family that was fitted to these shares of the rows.
    fn linked(&self, problem: &Problem<Self>, shares: &Mat<f64>, family: F) -> Self {
        let Problem { data, prior, .. } = *problem;
        let count =
            |_, state| (0..data.rows()).map(|row| shares[(row, state)] * data.weight(row)).sum();
        let weights = self.weights.update(count, Some(prior.pseudo_counts(WeightCounts)));
        match &self.logits {
            Some(logits) => self.with_logits(logits.flattened(&weights, prior), family),
            None => self.with_weights(weights, family),
        }
    }

    /// The mixture that is fitted to whole subjects. With the probability `stray` a subject goes to any
    /// state, and otherwise to the one that has the largest share of a random one of its rows.
    fn with_whole_subjects(
        &self,
        problem: &Problem<Self>,
        shares: &Mat<f64>,
        stray: f64,
        random: &mut Random,
    ) -> Result<Self> {
        let mut path = Vec::new();
        for rows in problem.data.sequences() {
            let row = shares.row(random.random_range(rows.clone()));
            let largest = (0..self.states()).max_by(|&a, &b| row[a].total_cmp(&row[b]));
            let state = largest.filter(|_| !random.random_bool(stray));
            path.resize(rows.end, state.unwrap_or_else(|| random.random_range(0..self.states())));
        }
        let (shares, family) = self.assigner(problem).along(&path, random)?;
        Ok(self.linked(problem, &shares, family))
    }
}

impl<F: Family> Start for Mixture<F> {
    fn window(&self) -> usize {
        if self.family.lags() == 0 && !self.is_by_subject { 1 } else { window(&self.family) }
    }

    fn effort(&self, data: Data<'_>) -> Effort {
        let [per_row, per_update] = self.logits().map_or([0.0; 2], Logits::cost);
        let effort =
            effort(&self.family, data, per_row + 4.0 * self.states() as f64, per_update + 3000.0);
        // The class of a subject is nearly certain, so EM ends sooner, and at more different optima.
        Effort { patience: effort.patience * if self.is_by_subject { 4 } else { 1 }, ..effort }
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        let (shares, family) = self.assigner(problem).start(index, random)?;
        // Clusters of rows may cut across subjects, so later starts keep each subject whole.
        if self.is_by_subject && index > 0 {
            return self.with_whole_subjects(problem, &shares, 0.0, random);
        }
        Ok(self.linked(problem, &shares, family))
    }

    fn moves(&self, problem: &Problem<Self>, random: &mut Random) -> Result<Moves<Self>> {
        let link = |shares: &_, family| self.linked(problem, shares, family);
        let posterior = problem.prepared.posterior(self)?;
        let mut moves = self.assigner(problem).moves(&posterior, &[], random, link)?;
        if self.is_by_subject {
            // Those moves are estimated from single rows. Keep the best, and then move whole subjects.
            moves.settled = false;
            moves.starts.truncate(1);
            for stray in [0.25, 0.5] {
                moves.starts.extend(self.with_whole_subjects(problem, &posterior, stray, random));
            }
        }
        Ok(moves)
    }

    fn interest(&self, data: Data<'_>, prepared: &Self::Prepared<'_>) -> Result<Vec<Interest>> {
        let (mut states, mut logs) = (vec![0; data.rows()], vec![0.0; data.rows()]);
        prepared.visit(self, 0.0, |rows, winners, totals| {
            for (slot, row) in rows.enumerate() {
                states[row] = winners.iter().position(|won| won[slot] == 1.0).unwrap_or(0);
                logs[row] = totals[slot];
            }
        })?;
        if self.is_by_subject {
            logs = prepared.packed.along(&self.family, data, &states);
        }
        let counted = self.logits().map(|_| shares_of(&states, self.states()));
        Ok(interest(data, &states, &logs, counted.as_deref().unwrap_or(self.weights())))
    }
}
